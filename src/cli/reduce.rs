//! `rivus reduce`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rivus::reduce::{Command, Error, Format, Progress};

use super::input::{Input, extension};
use super::{Result, TICK, examples, output, scratch, usage};

/// Shrink a program while a test still shows its fault
///
/// Every candidate is a valid graph, in the format of OUT. OUT always holds the smallest so far, so
/// an interrupt loses nothing.
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus reduce big.c --test ./still-wrong.sh -o small.rvsdg",
    "rivus reduce big.ll --test 'rivus opt \"$1\" 2>&1 | grep -q panicked' -o small.ll",
]))]
pub struct Reduce {
    #[command(flatten)]
    input: Input,
    /// A shell command that gets a candidate's path, last or as $1, and exits with 0 while that
    /// shows the fault
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    test: String,
    /// The .rvsdg or .ll file to write, or `-` for .rvsdg on standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// How long one run of the test may take [default: 30 for the first, then ten times what that
    /// took]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Reduce {
    pub fn run(self) -> Result {
        let (graph, path) = (self.input.load()?, &self.output);
        let format = format_of(path)?;
        output::protect(Path::new(&self.test));
        output::check_target(path)?;
        check_folder(path)?;
        scratch::open()?;
        let command =
            self.timeout.into_iter().fold(Command::new(&self.test, format), Command::timeout);
        let mut meter = Meter::new(graph.node_count());
        let mut is_kept = path != "-" && (path.is_file() || !path.exists());
        let save = |graph: &_| output::write(path, format.write(graph)?);
        let reduced = command.reduce(&graph, |progress| {
            meter.show(progress);
            if is_kept
                && progress.is_new
                && let Err(error) = save(progress.best)
            {
                meter.bar.suspend(|| output::warn(error));
                is_kept = false;
            }
        });
        meter.bar.finish_and_clear();
        let reduced = reduced.map_err(with_help)?;
        save(&reduced)?;
        meter.conclude(reduced.node_count(), command.timeouts());
        Ok(())
    }
}

fn format_of(path: &Path) -> Result<Format> {
    match extension(path).as_deref() {
        None | Some("rvsdg") => Ok(Format::Rvsdg),
        Some("ll") => Ok(Format::Ll),
        Some(_) => Err(usage(format!("{} ends in neither .rvsdg nor .ll", path.display()))),
    }
}

/// A reduction is long, so it should not find at its end that it has nowhere to go.
fn check_folder(path: &Path) -> Result {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    match folder.filter(|folder| !folder.is_dir()) {
        Some(it) => {
            Err(format!("cannot write {}: there is no folder {}", path.display(), it.display())
                .into())
        }
        None if path.is_dir() => {
            Err(format!("cannot write {}: it is a folder", path.display()).into())
        }
        None => Ok(()),
    }
}

fn with_help(error: Error) -> String {
    match error {
        Error::Hangs { .. } => format!(
            "{error}\n  help: --timeout allows more; if the fault is a hang, have the test end it \
             with `timeout`"
        ),
        _ => error.to_string(),
    }
}

fn command(text: &str) -> std::result::Result<String, &'static str> {
    (!text.trim().is_empty()).then(|| text.to_owned()).ok_or("the command is empty")
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("that is no number of seconds above 0")
}

/// Shows progress: in one line on a terminal, and elsewhere in a line for each quarter that goes.
struct Meter {
    bar: ProgressBar,
    first: usize,
    logged: usize,
    tests: u64,
}

impl Meter {
    fn new(nodes: usize) -> Meter {
        let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        let bar = bar.with_message("testing the input").with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(TICK);
        Meter { bar, first: nodes, logged: nodes, tests: 0 }
    }

    fn show(&mut self, Progress { best, tests, .. }: Progress) {
        let nodes = best.node_count();
        let message = format!("{nodes} of {} nodes left after {tests} tests", self.first);
        // Without a terminal, a line tells of each quarter that goes.
        if self.bar.is_hidden() && 4 * nodes < 3 * self.logged {
            output::note(format_args!("{message}\n"));
            self.logged = nodes;
        }
        self.bar.set_message(message);
        self.tests = tests;
    }

    fn conclude(&self, nodes: usize, timeouts: u64) {
        let Meter { first, tests, .. } = self;
        output::note(format_args!("reduced {first} nodes to {nodes} in {tests} tests\n"));
        if timeouts > 0 {
            output::warn(format_args!(
                "the test ran out of time on {timeouts} candidates, which were passed over; \
                 --timeout allows more"
            ));
        }
        if nodes == 0 {
            output::warn("the test exits with 0 even on an empty program");
        }
    }
}
