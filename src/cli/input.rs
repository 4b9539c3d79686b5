//! Loads the program that a command works on.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rivus::ir::{Graph, limits};
use rivus::{Diagnostic, llvm, text};

use super::{Result, output, scratch};

type Parse = fn(&str, &str) -> std::result::Result<Graph, Box<Diagnostic>>;

/// The arguments that name a program.
#[derive(clap::Args)]
pub struct Input {
    /// A .ll or .rvsdg file, `-` for either on standard input, or anything that clang reads
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    /// A folder in which clang looks for headers
    #[arg(short = 'I', value_name = "DIR", help_heading = "Clang")]
    include_dirs: Vec<PathBuf>,
    /// A macro for clang to define
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Clang")]
    defines: Vec<String>,
    /// The clang to run [default: the one on the PATH]
    #[arg(long, value_name = "PATH", help_heading = "Clang")]
    clang: Option<PathBuf>,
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
        let (path, name) = (&self.path, self.path.display());
        match extension(path).as_deref() {
            Some("rvsdg") => Ok(parse(&name.to_string(), &read(path)?)?),
            Some("ll") => read_llvm(&name.to_string(), &read(path)?),
            _ if path == "-" => match read(path)? {
                text if has_version_line(&text) => Ok(parse("<stdin>", &text)?),
                text => read_llvm("<stdin>", &text),
            },
            _ => read_llvm(&format!("<clang's output for {name}>"), &self.compile()?),
        }
    }

    fn compile(&self) -> Result<String> {
        fs::metadata(&self.path).map_err(|error| unreadable(&self.path, error))?;
        let mut clang = llvm::Clang::default();
        clang.path.clone_from(&self.clang);
        clang.include_dirs.clone_from(&self.include_dirs);
        clang.defines.clone_from(&self.defines);
        scratch::open()?;
        let (text, headers) = clang.compile_with_headers(&self.path)?;
        headers.iter().chain([&self.path]).for_each(|path| output::protect(path));
        Ok(text)
    }
}

/// In lower case, since some systems pay no heed to it.
pub fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}

fn read_llvm(name: &str, text: &str) -> Result<Graph> {
    let module = llvm::read(name, text)?;
    for warning in &module.warnings {
        output::warn(warning);
    }
    Ok(module.graph)
}

/// Both formats have `;` comments, and no LLVM IR starts with this word.
fn has_version_line(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim_start);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(';'))
        .is_some_and(|line| line.starts_with("rvsdg"))
}

fn unreadable(path: &Path, error: io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// The text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    output::protect(if path == "-" { Path::new("/dev/stdin") } else { path });
    let limit = limits::INPUT_BYTES as u64;
    let mut bytes = Vec::new();
    let length = if path == "-" {
        io::stdin().take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64)
    } else {
        File::open(path).and_then(|file| match file.metadata()?.len() {
            length if length > limit => Ok(length),
            _ => file.take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64),
        })
    };
    match length {
        Ok(length) if length <= limit => decode(bytes).map_err(|problem| {
            format!("{} is not text in UTF-8: {problem}", path.display()).into()
        }),
        Ok(_) => {
            Err(format!("{} is longer than the limit of {limit} bytes", path.display()).into())
        }
        Err(error) => Err(unreadable(path, error).into()),
    }
}

/// The text that `bytes` are, or what is wrong with them. As in LLVM, a comment may hold any byte.
fn decode(bytes: Vec<u8>) -> std::result::Result<String, String> {
    match bytes[..] {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            return Err("it is LLVM bitcode, which is read if the file's name ends in .bc".into());
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err("it is in UTF-16".into()),
        _ => {}
    }
    String::from_utf8(bytes).or_else(|error| {
        for (line, number) in error.as_bytes().split(|&byte| byte == b'\n').zip(1..) {
            let Some(chunk) = line.utf8_chunks().next() else { continue };
            let mut outside_strings = chunk.valid().split('"').step_by(2);
            if let [byte, ..] = chunk.invalid()
                && !outside_strings.any(|part| part.contains(';'))
            {
                let column = chunk.valid().chars().count() + 1;
                return Err(format!("line {number}, column {column} has the byte {byte:#04x}"));
            }
        }
        Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
    })
}
