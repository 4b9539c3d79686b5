//! The command line: arguments, files and exit codes.
//!
//! Results go to standard output, and everything else to standard error. The exit status is 0 when
//! the job is done, 1 for bad input or a failed check, and 2 for bad usage.

mod analyze;
mod check;
mod hls;
mod input;
mod machine;
mod mpc;
mod opt;
mod output;
mod page;
mod passes;
mod reduce;
mod rules;
mod run;
mod scratch;

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style, Styles};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use strum::VariantNames;

/// An error's text is all that the user sees of it.
type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// How often a progress bar is drawn, which is enough to look alive.
const TICK: Duration = Duration::from_millis(200);
const HEADING: Style = AnsiColor::Green.on_default().bold();
const LITERAL: Style = AnsiColor::Cyan.on_default().bold();
const STYLES: Styles = Styles::styled()
    .header(HEADING)
    .usage(HEADING)
    .literal(LITERAL)
    .placeholder(AnsiColor::Cyan.on_default());

/// An RVSDG optimizer for hardware synthesis and secure computation
#[derive(Parser)]
#[command(version, styles = STYLES, after_help = examples(&[
    "rivus opt kernel.c -o kernel.ll",
    "rivus mpc auction.c -o out --run --inputs Player-Data",
    "rivus hls fir.c --top fir -o out --cosim",
    "rivus help opt",
]))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Opt(opt::Opt),
    Analyze(analyze::Analyze),
    Run(run::Run),
    Check(check::Check),
    Mpc(mpc::Mpc),
    Hls(hls::Hls),
    Reduce(reduce::Reduce),
    Rules(rules::Rules),
    /// List the passes, and those of each level
    #[command(after_help = examples(&["rivus passes"]))]
    Passes,
    /// Write rivus.h and the headers for Vitis's types, to build a program with another compiler
    #[command(after_help = examples(&["rivus include headers && cc -I headers auction.c"]))]
    Include {
        /// The folder to write them to
        folder: PathBuf,
    },
    /// Print the script that makes a shell complete rivus's arguments
    #[command(after_help = examples(&[
        "rivus completions bash > ~/.local/share/bash-completion/completions/rivus",
        "rivus completions fish > ~/.config/fish/completions/rivus.fish",
    ]))]
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Opt(opt) => opt.run(),
        Command::Analyze(analyze) => analyze.run(),
        Command::Run(run) => run.run(),
        Command::Check(check) => check.run(),
        Command::Mpc(mpc) => mpc.run(),
        Command::Hls(hls) => hls.run(),
        Command::Reduce(reduce) => reduce.run(),
        Command::Rules(rules) => rules.run(),
        Command::Passes => passes::list(),
        Command::Include { folder } => include(&folder),
        Command::Completions { shell } => completions(shell),
    };
    scratch::close();
    match outcome.map_err(|error| error.downcast::<clap::Error>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Ok(usage)) => usage.exit(),
        Err(Err(error)) if is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(Err(error)) => {
            output::error(error);
            ExitCode::FAILURE
        }
    }
}

fn include(folder: &Path) -> Result {
    rivus::llvm::Clang::headers().try_for_each(|(name, text)| {
        let path = folder.join(name);
        output::create_folder(path.parent().expect("it is in the folder"))?;
        output::write(&path, text)
    })
}

fn completions(shell: Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "rivus", &mut script);
    output::print(script)
}

/// The end of a command's help.
fn examples(lines: &[&str]) -> String {
    format!("{HEADING}Examples:{HEADING:#}\n  {}", lines.join("\n  "))
}

/// Takes the name of a variant, and lists them all in the help.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

/// Bad usage that only shows once the arguments are put together.
fn usage(message: impl std::fmt::Display) -> Box<dyn Error> {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n"))
        .with_cmd(&Arguments::command())
        .into()
}

/// A reader that has seen enough, such as `head`, is no failure.
fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
