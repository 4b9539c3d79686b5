//! A test that is a shell command.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{self, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::outcome::{Error, Progress};
use super::search::Search;
use crate::interp::Inputs;
use crate::ir::Graph;
use crate::{llvm, text};

/// Runs the command `$0`, and ends all that it has started as soon as standard input closes. That
/// happens when the test is over or out of time, and when this process dies in whatever way.
const GUARD: &str =
    r#"exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & exec sh -c "$0" sh "$1" 3<&-"#;
/// How many times as long as the first input a candidate may take, and the least that it may.
const SLOWDOWN: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(1);
/// How many of its last lines are quoted when the test does not show the fault.
const QUOTED_LINES: usize = 10;

/// The text in which a command gets its candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The graph's own.
    Rvsdg,
    /// LLVM IR.
    Ll,
}

impl Format {
    /// `graph` in this format.
    pub fn write(self, graph: &Graph) -> Result<String, Error> {
        match self {
            Format::Rvsdg => Ok(text::print(graph)),
            Format::Ll => llvm::write(graph).map_err(|error| Error::Unwritable(error.to_string())),
        }
    }
}

/// A line for `sh` that gets a candidate's path, and exits with 0 while that shows the fault.
///
/// The path is `$1`. It is added to the end of a line that does not mention it.
#[derive(Clone, Debug)]
pub struct Command {
    line: String,
    format: Format,
    timeout: Option<Duration>,
    timeouts: Cell<u64>,
}

impl Command {
    /// How long the first input may take, unless [`Command::timeout`] says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

    /// A test by this line, or by the program at this path.
    pub fn new(line: &str, format: Format) -> Command {
        let line = match Path::new(line) {
            path if path.is_file() => {
                let path = Path::new(".").join(path).display().to_string();
                format!("'{}' \"$1\"", path.replace('\'', r"'\''"))
            }
            _ if ["$1", "${1", "$@"].iter().any(|it| line.contains(it)) => line.to_owned(),
            _ => format!("{} \"$1\"", line.trim_end()),
        };
        Command { line, format, timeout: None, timeouts: Cell::new(0) }
    }

    /// Sets how long each run may take. By default a candidate has ten times as long as the first
    /// input took, and at least a second. One that takes longer does not show the fault.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Command {
        Command { timeout: Some(timeout), ..self }
    }

    /// How many candidates have run out of time.
    pub fn timeouts(&self) -> u64 {
        self.timeouts.get()
    }

    /// Like [`reduce`](super::reduce), with this as the test.
    pub fn reduce(&self, graph: &Graph, watch: impl FnMut(Progress)) -> Result<Graph, Error> {
        let folder = tempfile::Builder::new().prefix("rivus-").tempdir()?;
        let took = self.run_first(folder.path(), graph)?;
        let limit = self.timeout.unwrap_or((took * SLOWDOWN).max(LEAST_TIME));
        let shows_fault = |candidate: &Graph| {
            let Ok(text) = self.format.write(candidate) else { return Ok(false) };
            let status = self.run(folder.path(), &text, limit)?;
            self.timeouts.update(|count| count + u64::from(status.is_none()));
            Ok(status.is_some_and(|status| status.success()))
        };
        Search::new(graph.clone(), Inputs::default()).run(shows_fault, watch)
    }

    /// How long the test takes to show the fault on the first input.
    fn run_first(&self, folder: &Path, graph: &Graph) -> Result<Duration, Error> {
        let (text, limit) =
            (self.format.write(graph)?, self.timeout.unwrap_or(Self::DEFAULT_TIMEOUT));
        let start = Instant::now();
        let status = self.run(folder, &text, limit)?.ok_or(Error::Hangs { limit })?;
        if status.success() {
            return Ok(start.elapsed());
        }
        let log = String::from_utf8_lossy(&fs::read(folder.join("log"))?).into_owned();
        let lines = log.lines().skip(log.lines().count().saturating_sub(QUOTED_LINES));
        let quoted: String = lines.map(|line| format!("\n  | {line}")).collect();
        Err(match status.code() {
            Some(126 | 127) => {
                io::Error::other(format!("the shell cannot start it{quoted}")).into()
            }
            _ => Error::NoFault {
                detail: format!(": it must exit with 0, and ends with {status}{quoted}"),
            },
        })
    }

    /// How the command ends on a candidate, unless it runs out of time.
    fn run(&self, folder: &Path, text: &str, limit: Duration) -> io::Result<Option<ExitStatus>> {
        let name = if self.format == Format::Ll { "candidate.ll" } else { "candidate.rvsdg" };
        let (path, log) = (folder.join(name), File::create(folder.join("log"))?);
        fs::write(&path, text)?;
        let mut shell = process::Command::new("sh");
        shell.args(["-c", GUARD, &self.line]).arg(path);
        shell.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let mut child = spawn_apart(&mut shell)?;
        let (lifeline, (sender, receiver)) = (child.stdin.take(), mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait()));
        let status = receiver.recv_timeout(limit).ok();
        drop(lifeline);
        status.transpose()
    }
}

/// In a process group of its own, which is all that [`GUARD`] ends.
#[cfg(unix)]
fn spawn_apart(command: &mut process::Command) -> io::Result<process::Child> {
    std::os::unix::process::CommandExt::process_group(command, 0).spawn()
}

#[cfg(not(unix))]
fn spawn_apart(_: &mut process::Command) -> io::Result<process::Child> {
    Err(io::Error::other("a test command needs a Unix system"))
}
