//! The command line: arguments, files and exit codes.
//!
//! Results go to standard output, and everything else to standard error. The exit status is 0 when
//! the job is done, 1 for bad input or a failed check, and 2 for bad usage.

mod analyze;
mod input;
mod mpc;
mod opt;
mod output;
mod run;

use std::error::Error;
use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// An error's text is all that the user sees of it.
type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// An RVSDG optimizer for hardware synthesis and secure computation.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Opt(opt::Opt),
    Analyze(analyze::Analyze),
    Run(run::Run),
    Mpc(mpc::Mpc),
}

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Opt(opt) => opt.run(),
        Command::Analyze(analyze) => analyze.run(),
        Command::Run(run) => run.run(),
        Command::Mpc(mpc) => mpc.run(),
    };
    match outcome.map_err(|error| error.downcast::<clap::Error>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Ok(usage)) => usage.exit(),
        Err(Err(error)) if is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(Err(error)) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Bad usage that only shows once the arguments are put together.
fn usage(message: impl std::fmt::Display) -> Box<dyn Error> {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).into()
}

/// A reader that has seen enough, such as `head`, is no failure.
fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
