//! Loads the program that a command works on.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rivus::ir::{Graph, limits};
use rivus::{Diagnostic, text};

use super::Result;

type Parse = fn(&str, &str) -> std::result::Result<Graph, Box<Diagnostic>>;

/// The arguments that name a program.
#[derive(clap::Args)]
pub struct Input {
    /// A .ll or .rvsdg file, `-` for either on standard input, or anything that clang reads
    #[arg(value_name = "IN")]
    pub path: PathBuf,
}

impl Input {
    /// The program's graph. Warnings go to standard error.
    pub fn load(&self) -> Result<Graph> {
        self.load_by(text::parse)
    }

    /// Like [`Input::load`], but the nodes of a .rvsdg file know their lines, for later messages.
    pub fn load_with_lines(&self) -> Result<Graph> {
        self.load_by(text::parse_with_locations)
    }

    fn load_by(&self, parse: Parse) -> Result<Graph> {
        let name = self.path.display().to_string();
        Ok(parse(&name, &read(&self.path)?)?)
    }
}

/// The text of a file, or of standard input for `-`.
fn read(path: &Path) -> Result<String> {
    let limit = limits::INPUT_BYTES as u64;
    let mut text = String::new();
    let length = if path == "-" {
        io::stdin().take(limit + 1).read_to_string(&mut text).map(|length| length as u64)
    } else {
        File::open(path).and_then(|file| match file.metadata()?.len() {
            length if length > limit => Ok(length),
            _ => file.take(limit + 1).read_to_string(&mut text).map(|length| length as u64),
        })
    };
    match length {
        Ok(length) if length <= limit => Ok(text),
        Ok(_) => {
            Err(format!("{} is longer than the limit of {limit} bytes", path.display()).into())
        }
        Err(error) => Err(format!("cannot read {}: {error}", path.display()).into()),
    }
}
