//! Finds a Verilog simulator, and runs the test bench in it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

/// A program that simulates Verilog.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Simulator {
    /// Starts at once, and finds unknown values.
    Icarus,
    /// Takes seconds to build a model, which then runs about a hundred times as fast.
    Verilator,
}

pub(super) fn folder_error(error: std::io::Error) -> Error {
    Error::new(format!("cannot use a temporary folder: {error}"))
}

impl Simulator {
    /// The one that is `wanted`, or else the better one for a long or short run that is installed.
    pub(super) fn choose(wanted: Option<Simulator>, is_long: bool) -> Result<Simulator> {
        let choices = match wanted {
            Some(wanted) => vec![wanted],
            None if is_long => vec![Simulator::Verilator, Simulator::Icarus],
            None => vec![Simulator::Icarus, Simulator::Verilator],
        };
        choices.iter().copied().find(|choice| choice.is_installed()).ok_or_else(|| {
            let programs: Vec<&str> = choices.iter().map(|choice| choice.program()).collect();
            let help = format!(
                "install it with `apt install {}`, or the like on your system",
                programs[0]
            );
            Error::new(format!("the simulation needs `{}` on the PATH", programs.join("` or `")))
                .with_help(help)
        })
    }

    fn program(self) -> &'static str {
        match self {
            Simulator::Icarus => "iverilog",
            Simulator::Verilator => "verilator",
        }
    }

    fn is_installed(self) -> bool {
        Command::new(self.program()).arg("-V").stdin(Stdio::null()).output().is_ok()
    }

    /// Runs the module `top` of `bench.v` and `circuit.v` in `folder`, and gives what it prints.
    pub(super) fn run(self, folder: &Path, top: &str, waves: bool) -> Result<String> {
        let mut build = Command::new(self.program());
        build.args(waves.then_some("-DWAVES")).args(["circuit.v", "bench.v"]);
        let mut model = match self {
            Simulator::Icarus => {
                build.args(["-g2005", "-s", top, "-o", "model"]);
                let mut model = Command::new("vvp");
                model.args(["-n", "model"]);
                model
            }
            Simulator::Verilator => {
                fs::write(folder.join("main.cpp"), include_str!("main.cpp"))
                    .map_err(folder_error)?;
                build.args([
                    "main.cpp",
                    "--cc",
                    "--exe",
                    "--build",
                    "--top-module",
                    top,
                    "--prefix",
                    "Vbench",
                ]);
                // Make refuses a folder with a space in its path, which these relative names never
                // use.
                build.args([
                    "-Wno-fatal",
                    "-Wno-lint",
                    "--unroll-count",
                    "8",
                    "-MAKEFLAGS",
                    "OPT_FAST=-O1 OPT_GLOBAL=-O0 CURDIR=.",
                ]);
                build.args(waves.then_some("--trace"));
                Command::new(folder.join("obj_dir/Vbench"))
            }
        };
        output(&mut build, folder)?;
        output(&mut model, folder)
    }
}

fn output(command: &mut Command, folder: &Path) -> Result<String> {
    let program = command.get_program().display().to_string();
    // The tools' own temporary files go there too, by a name that needs no quotes.
    command.envs(["TMPDIR", "TMP"].map(|name| (name, ".")));
    let done = command.current_dir(folder).stdin(Stdio::null()).output();
    let done = done.map_err(|error| Error::new(format!("cannot run `{program}`: {error}")))?;
    if done.status.success() {
        return Ok(String::from_utf8_lossy(&done.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&done.stderr);
    let lines: Vec<&str> = complaint.lines().take(20).collect();
    Err(Error::new(format!("`{program}` failed ({}):\n{}", done.status, lines.join("\n"))))
}
