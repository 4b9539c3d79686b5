//! Streams and files, as a test bench uses them. It may read the user's files, but what it writes
//! stays in memory.
//!
//! No command is run either. The `diff` with which a bench checks its results is worked out here.

use std::fs;
use std::io::{self, Write};

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;

use super::{Call, Plain};
use crate::interp::error::{Error, ErrorKind, Result, fail};

pub(super) const STDOUT: u64 = 1;
pub(super) const STDERR: u64 = 2;
/// What `fopen` gives first.
const FIRST: u64 = STDERR + 1;
/// The most bytes in all files that a run has opened.
const CAPACITY: u64 = 1 << 28;
pub(super) const EOF: u64 = u64::MAX;

#[derive(Default)]
pub(in crate::interp) struct Files {
    /// By the names that the program has used.
    files: IndexMap<String, File, DefaultHashBuilder>,
    /// Those that are closed are `None`.
    streams: Vec<Option<Stream>>,
    bytes: u64,
}

struct File {
    contents: Vec<u8>,
    is_written: bool,
}

struct Stream {
    file: usize,
    /// Where the next byte is read from. A stream that writes has none, and appends.
    position: Option<usize>,
    has_met_end: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Read,
    Write,
    Append,
}

impl Files {
    /// One for each file that the user will not find.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let written = self.files.iter().filter(|(_, file)| file.is_written);
        written
            .map(|(name, _)| format!("what the program wrote to `{name}` was kept only in memory"))
    }

    /// A new stream, or 0 if there is no such file to read.
    pub(super) fn open(&mut self, name: &[u8], mode: Mode) -> Result<u64> {
        let name = String::from_utf8_lossy(name);
        let known = if mode == Mode::Write { None } else { self.find(&name)? };
        let file = match known {
            None if mode == Mode::Read => return Ok(0),
            None => self.add(&name, Vec::new()),
            Some(file) => file,
        };
        self.files[file].is_written |= mode != Mode::Read;
        let position = (mode == Mode::Read).then_some(0);
        self.streams.push(Some(Stream { file, position, has_met_end: false }));
        Ok(FIRST + self.streams.len() as u64 - 1)
    }

    pub(super) fn close(&mut self, stream: u64) -> Option<()> {
        self.slot(stream)?.take().map(drop)
    }

    /// Says whether `stream` is open for writing.
    fn append(&mut self, stream: u64, bytes: &[u8]) -> Result<bool> {
        let Some(&mut Some(Stream { file, position: None, .. })) = self.slot(stream) else {
            return Ok(false);
        };
        self.reserve(bytes.len() as u64)?;
        self.files[file].contents.extend(bytes);
        Ok(true)
    }

    fn slot(&mut self, stream: u64) -> Option<&mut Option<Stream>> {
        self.streams.get_mut(usize::try_from(stream.checked_sub(FIRST)?).ok()?)
    }

    /// Only regular files are read, since others may have no end.
    fn find(&mut self, name: &str) -> Result<Option<usize>> {
        if let Some(file) = self.files.get_index_of(plain_name(name)) {
            return Ok(Some(file));
        }
        let Some(found) = fs::metadata(name).ok().filter(|it| it.is_file()) else {
            return Ok(None);
        };
        self.reserve(found.len())?;
        Ok(fs::read(name).ok().map(|contents| self.add(name, contents)))
    }

    fn add(&mut self, name: &str, contents: Vec<u8>) -> usize {
        let file = File { contents, is_written: false };
        let (index, old) = self.files.insert_full(plain_name(name).to_owned(), file);
        self.bytes = self.bytes.saturating_sub(old.map_or(0, |it| it.contents.len() as u64));
        index
    }

    fn reserve(&mut self, bytes: u64) -> Result {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > CAPACITY {
            return fail(ErrorKind::SpaceLimit, format!("the files have over {CAPACITY} bytes"));
        }
        Ok(())
    }
}

fn plain_name(name: &str) -> &str {
    name.trim_start_matches("./")
}

pub(super) fn find(name: &str) -> Option<Plain> {
    Some(match name {
        "fopen" | "fopen64" => open,
        "fclose" => |c| match c.arg(0)? {
            STDOUT | STDERR => Ok(0),
            stream => {
                c.machine.library.files.close(stream).map_or_else(|| no_stream(c), |()| Ok(0))
            }
        },
        "feof" => |c| {
            let stream = c.arg(0)?;
            match c.machine.library.files.slot(stream) {
                Some(Some(stream)) => Ok(stream.has_met_end.into()),
                _ => no_stream(c),
            }
        },
        "fgetc" | "getc" => |c| Ok(take(c, 0, |_| 1)?.first().map_or(EOF, |&byte| byte.into())),
        "fgets" => read_line,
        "fread" => |c| {
            let [to, size, count] = c.args()?;
            let bytes = take(c, 3, |_| size.saturating_mul(count))?;
            c.memory().write_bytes(to, &bytes)?;
            Ok(bytes.len() as u64 / size.max(1))
        },
        "system" => compare,
        _ => return None,
    })
}

pub(super) fn put(call: &mut Call, stream: u64, bytes: &[u8]) -> Result<u64> {
    let written = match stream {
        STDOUT => call.machine.out.write_all(bytes),
        STDERR if call.machine.library.has_one_stream => call.machine.out.write_all(bytes),
        STDERR => io::stderr().write_all(bytes),
        _ if call.machine.library.files.append(stream, bytes)? => Ok(()),
        _ => return no_stream(call),
    };
    Ok(written.map(|()| bytes.len() as u64).map_err(Error::output)?)
}

fn no_stream<T>(call: &Call) -> Result<T> {
    fail(ErrorKind::Memory, format!("`{}` is given no open stream", call.name))
}

fn open(call: &mut Call) -> Result<u64> {
    let (name, letters) = (call.string(0)?, call.string(1)?);
    let mode = match &letters[..] {
        b"r" | b"rb" | b"rt" => Mode::Read,
        b"w" | b"wb" | b"wt" => Mode::Write,
        b"a" | b"ab" | b"at" => Mode::Append,
        _ => {
            let message = format!("a file cannot be opened as `{}`", letters.escape_ascii());
            return fail(ErrorKind::Unsupported, message);
        }
    };
    call.machine.library.files.open(&name, mode)
}

/// Shows `reader` the rest of the stream that is the argument at `index`. It says how many bytes it
/// takes, and whether it has looked for one more than there are.
pub(super) fn read<T>(
    call: &mut Call,
    index: usize,
    reader: impl FnOnce(&[u8]) -> (T, usize, bool),
) -> Result<T> {
    let (stream, files) = (call.arg(index)?, &mut call.machine.library.files);
    let Some(&mut Some(Stream { file, position: Some(start), has_met_end })) = files.slot(stream)
    else {
        return no_stream(call);
    };
    let (result, taken, meets_end) = reader(files.files[file].contents.get(start..).unwrap_or(&[]));
    let (position, has_met_end) = (Some(start + taken), has_met_end || meets_end);
    *files.slot(stream).expect("it is open") = Some(Stream { file, position, has_met_end });
    Ok(result)
}

/// As many bytes as are `wanted`, or as there are.
fn take(call: &mut Call, index: usize, wanted: impl FnOnce(&[u8]) -> u64) -> Result<Vec<u8>> {
    read(call, index, |rest| {
        let wanted = wanted(rest);
        let taken = wanted.min(rest.len() as u64) as usize;
        (rest[..taken].to_vec(), taken, wanted > taken as u64)
    })
}

fn read_line(call: &mut Call) -> Result<u64> {
    let (to, room) = (call.arg(0)?, call.signed(1)?);
    let Ok(room) = u64::try_from(room - 1) else { return Ok(0) };
    let end = |rest: &[u8]| rest.iter().position(|&byte| byte == b'\n');
    let line = take(call, 2, |rest| end(rest).map_or(room, |end| room.min(end as u64 + 1)))?;
    if line.is_empty() && room > 0 {
        return Ok(0);
    }
    call.memory().write_bytes(to, &[&line[..], &[0]].concat())?;
    Ok(to)
}

/// `system`, for a `diff` of two files. Gives the status as `wait` does.
fn compare(call: &mut Call) -> Result<u64> {
    let command = String::from_utf8_lossy(&call.string(0)?).into_owned();
    let (options, words): (Vec<&str>, Vec<&str>) =
        command.split_whitespace().partition(|word| word.starts_with('-'));
    let is_plain = command.chars().all(|it| it.is_alphanumeric() || " ./_-".contains(it))
        && options.iter().all(|it| matches!(*it, "--brief" | "-q" | "-w"));
    let (&["diff", first, second], true) = (&words[..], is_plain) else {
        return fail(ErrorKind::Unsupported, format!("the command `{command}` cannot be run"));
    };
    let files = &mut call.machine.library.files;
    let (Some(a), Some(b)) = (files.find(first)?, files.find(second)?) else { return Ok(2 << 8) };
    let [a, b] = [a, b].map(|file| &files.files[file].contents);
    if a == b || options.contains(&"-w") && without_spaces(a).eq(without_spaces(b)) {
        return Ok(0);
    }
    put(call, STDOUT, format!("Files {first} and {second} differ\n").as_bytes()).map(|_| 1 << 8)
}

fn without_spaces(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect())
}
