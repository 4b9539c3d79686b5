//! The parties' private inputs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::num::IntErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::diagnostic::excerpt;
use crate::ir::Notation;

/// What each party feeds a program, in order: decimal numbers with white space between them.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    folder: Option<PathBuf>,
    parties: BTreeMap<u32, Party>,
    /// How many parties the run has, if that is known.
    count: Option<u32>,
    /// What `rv_store` has been given.
    kept: Vec<i64>,
    /// Whether that goes to the folder when the run ends.
    is_saving: bool,
}

/// An input that is missing or does not suit the program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

#[derive(Clone, Debug)]
struct Party {
    /// What messages call the text.
    origin: String,
    text: String,
    offset: usize,
    taken: usize,
    /// The first character that was passed over, and that is no white space to MP-SPDZ or to C.
    oddity: Option<(usize, char)>,
    /// The first real that MP-SPDZ reads otherwise than C, and how.
    misread: Option<(usize, &'static str)>,
}

impl Inputs {
    /// As many as `rivus.h` has files for.
    pub(crate) const MOST_PARTIES: u32 = 64;

    /// These are read as a party's values are.
    pub(crate) const PUBLIC: u32 = u32::MAX;
    const STORED: u32 = u32::MAX - 1;

    /// Party N's values are in `folder/Input-PN-0`, which is opened when it is first needed.
    pub fn from_folder(folder: impl Into<PathBuf>) -> Inputs {
        Inputs { folder: Some(folder.into()), ..Inputs::default() }
    }

    /// Party N's values are `values[N]`.
    pub fn from_values(values: &[Vec<i64>]) -> Inputs {
        let party = |(number, values): (u32, &Vec<i64>)| {
            let text = values.iter().map(|value| format!("{value}\n")).collect();
            (number, Party::new(format!("Input-P{number}-0"), text))
        };
        Inputs { parties: (0..).zip(values).map(party).collect(), ..Inputs::default() }
    }

    /// Has [`Inputs::warnings`] tell the files of parties past `count` from those left unread.
    pub(crate) fn limit_parties(&mut self, count: u32) {
        self.count = Some(count);
    }

    /// Whether a run that ends well writes what it stores to `Stored` in the folder, in the clear.
    pub fn saving(self, is_saving: bool) -> Inputs {
        Inputs { is_saving, ..self }
    }

    /// The next number that an earlier run has stored.
    pub(crate) fn recall(&mut self) -> Result<i64, InputError> {
        self.read(Inputs::STORED, 64, true)
    }

    pub(crate) fn keep(&mut self, value: i64) {
        self.kept.push(value);
    }

    pub(crate) fn save(&self) -> Result<(), InputError> {
        let folder = self.folder.as_ref().filter(|_| self.is_saving && !self.kept.is_empty());
        let Some(folder) = folder else { return Ok(()) };
        let (path, text) = (
            file_of(folder, Inputs::STORED),
            String::from_iter(self.kept.iter().map(|value| format!("{value}\n"))),
        );
        let draft = path.with_extension("new");
        std::fs::write(&draft, text)
            .and_then(|()| std::fs::rename(&draft, &path))
            .map_err(|error| InputError(format!("cannot write {}: {error}", path.display())))
    }

    /// The next value of `party`, which must fit an integer of `width` bits, at most 64. An
    /// unsigned value of 64 bits comes back as its bit pattern.
    pub fn read(&mut self, party: u32, width: u32, signed: bool) -> Result<i64, InputError> {
        self.of(party)?.read(party, |word| parse(word, width.clamp(1, 64), signed))
    }

    /// The bits of the next value of `party`, whatever its type.
    pub(crate) fn read_bits(
        &mut self,
        party: u32,
        width: u32,
        signed: bool,
        notation: Notation,
    ) -> Result<u64, InputError> {
        match notation {
            Notation::Integer => self.read(party, width, signed).map(i64::cast_unsigned),
            Notation::Fixed(point) => self.read_fixed(party, width, point).map(i64::cast_unsigned),
            Notation::Float if width == 32 => {
                self.read_real(party).map(|it: f32| it.to_bits().into())
            }
            Notation::Float => self.read_real(party).map(f64::to_bits),
        }
    }

    /// The next value of `party`, as C reads a `float` or a `double`.
    pub(crate) fn read_real<F: FromStr>(&mut self, party: u32) -> Result<F, InputError> {
        self.of(party)?
            .read(party, |word| parse_real(word).and(word.parse().map_err(|_| String::new())))
    }

    /// The same as MP-SPDZ reads it, for a float of this width: always through a `double`.
    pub(crate) fn read_double(&mut self, party: u32, width: u32) -> Result<f64, InputError> {
        let source = self.of(party)?;
        let both = |word: &str| Ok((parse_real(word)?, word.parse::<f32>(), word.len()));
        let (value, single, length) = source.read(party, both)?;
        let problem = match value {
            0.0 if value.is_sign_negative() => Some("-0 as 0"),
            _ if width == 32 && single != Ok(value as f32) => {
                Some("this as the neighbouring float; give 9 digits")
            }
            _ => None,
        };
        source.misread = source.misread.or(problem.map(|it| (source.offset - length, it)));
        Ok(value)
    }

    /// The next value of `party` in fixed point, with `point` of its `width` bits after the point.
    pub(crate) fn read_fixed(
        &mut self,
        party: u32,
        width: u32,
        point: u8,
    ) -> Result<i64, InputError> {
        self.of(party)?.read(party, |word| {
            let (scaled, limit) = (
                (parse_real(word)? * (1u64 << point) as f64).round(),
                (1u64 << (width - 1)) as f64,
            );
            let beyond = || {
                format!(
                    "is outside the range of `--fixed {point}`, below {} in size",
                    1u64 << (width - 1) >> point
                )
            };
            (-limit..limit).contains(&scaled).then_some(scaled as i64).ok_or_else(beyond)
        })
    }

    fn of(&mut self, party: u32) -> Result<&mut Party, InputError> {
        Ok(match (self.parties.entry(party), &self.folder) {
            (Entry::Occupied(open), _) => open.into_mut(),
            (Entry::Vacant(new), Some(folder)) => new.insert(Party::open(folder, party)?),
            (Entry::Vacant(_), None) => {
                return Err(InputError(format!("{} has been given no input", owner(party))));
            }
        })
    }

    /// The files in `folder` that the parties' values would be read from, if they exist.
    pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
        (0..Inputs::MOST_PARTIES)
            .chain([Inputs::PUBLIC, Inputs::STORED])
            .map(|party| file_of(folder, party))
    }

    /// What the user should know once a run is over: values that it has left unread, and spellings
    /// that real parties would refuse.
    pub fn warnings(&self) -> Vec<String> {
        // A program that reads nothing has no business with the folder.
        let folder = self.folder.as_ref().filter(|_| !self.parties.is_empty());
        let of_party = |number: u32| match (self.parties.get(&number), self.count) {
            (Some(party), _) => Some(party.warnings(number)),
            (None, Some(count)) if (count..Inputs::MOST_PARTIES).contains(&number) => {
                let file = Some(file_of(folder?, number)).filter(|file| file.exists())?;
                let file = file.display();
                Some(vec![format!("{file} is not read: the run has only {count} parties")])
            }
            (None, _) => Some(Party::open(folder?, number).ok()?.warnings(number)),
        };
        (0..Inputs::MOST_PARTIES).chain([Inputs::PUBLIC]).filter_map(of_party).flatten().collect()
    }
}

impl Party {
    fn new(origin: String, text: String) -> Party {
        Party { origin, text, offset: 0, taken: 0, oddity: None, misread: None }
    }

    fn open(folder: &Path, party: u32) -> Result<Party, InputError> {
        let path = file_of(folder, party);
        let origin = path.display().to_string();
        let text = std::fs::read_to_string(&path).map_err(|error| {
            InputError(format!("cannot read {}'s input {origin}: {error}", owner(party)))
        })?;
        Ok(Party::new(origin, text))
    }

    fn read<T>(
        &mut self,
        party: u32,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, InputError> {
        let rest = self.text[self.offset..].trim_start_matches(is_blank);
        let start = self.text.len() - rest.len();
        let (position, party) = (self.taken + 1, || owner(party));
        let Some(word) = words(rest).next() else {
            return Err(InputError(format!(
                "{} is too short: the program needs value {position} of {}, \
                 and there are only {}",
                self.origin,
                party(),
                self.taken
            )));
        };
        let value = parse(word).map_err(|problem| {
            let shown = excerpt(word).escape_debug();
            let place = self.place(start);
            InputError(format!("{place}: value {position} of {}, `{shown}`, {problem}", party()))
        })?;
        let mut skipped = self.text[self.offset..start].char_indices();
        let odd = skipped.find(|&(_, c)| !is_space(c)).map(|(at, c)| (self.offset + at, c));
        self.oddity = self.oddity.or(odd);
        (self.offset, self.taken) = (start + word.len(), position);
        Ok(value)
    }

    fn warnings(&self, party: u32) -> Vec<String> {
        let rest = self.text[self.offset..].trim_start_matches(is_blank);
        let unread = Some(words(rest).count()).filter(|&count| count > 0).map(|count| {
            let (place, all) = (self.place(self.text.len() - rest.len()), self.taken + count);
            format!(
                "{place}: the program reads only {} of the {all} values of {}",
                self.taken,
                owner(party)
            )
        });
        let odd = self.oddity.map(|(at, c)| {
            let what =
                if c == BYTE_ORDER_MARK { "a byte order mark" } else { "a space outside ASCII" };
            format!("{}: MP-SPDZ would refuse {what} (U+{:04X})", self.place(at), u32::from(c))
        });
        let misread =
            self.misread.map(|(at, how)| format!("{}: MP-SPDZ reads {how}", self.place(at)));
        odd.into_iter().chain(misread).chain(unread).collect()
    }

    /// The file, line and column of a byte.
    fn place(&self, offset: usize) -> String {
        let line = self.text[..offset].split('\n').count();
        let column = self.text[..offset].chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{}:{line}:{column}", self.origin)
    }
}

fn file_of(folder: &Path, party: u32) -> PathBuf {
    match party {
        Inputs::PUBLIC => folder.join("Public-Input"),
        Inputs::STORED => folder.join("Stored"),
        _ => folder.join(format!("Input-P{party}-0")),
    }
}

fn owner(party: u32) -> String {
    match party {
        Inputs::PUBLIC => "the public".to_owned(),
        Inputs::STORED => "the store".to_owned(),
        _ => format!("party {party}"),
    }
}

const BYTE_ORDER_MARK: char = '\u{feff}';

/// White space as C has it.
fn is_space(c: char) -> bool {
    c.is_ascii() && c.is_whitespace()
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == BYTE_ORDER_MARK
}

/// Only C's white space parts two values. Another space between digits may be grouping them.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).map(|word| word.trim_matches(is_blank)).filter(|word| !word.is_empty())
}

fn parse(word: &str, width: u32, signed: bool) -> Result<i64, String> {
    let least = if signed { -1i128 << (width - 1) } else { 0 };
    let greatest = least + (1 << width) - 1;
    match word.parse::<i128>().map_err(|error| *error.kind()) {
        Ok(value) if (least..=greatest).contains(&value) => Ok(value as i64),
        Ok(_) | Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            let sign = if signed { 'i' } else { 'u' };
            Err(format!("is outside the range of {sign}{width}, {least} to {greatest}"))
        }
        Err(_) => Err(malformed(word, "integer")),
    }
}

/// MP-SPDZ takes neither infinity nor NaN.
fn parse_real(word: &str) -> Result<f64, String> {
    match word.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err("is no finite number".to_owned()),
        Err(_) => Err(malformed(word, "number")),
    }
}

fn malformed(word: &str, kind: &str) -> String {
    // `1,234` could be one value or two, and MP-SPDZ reads it as neither.
    if word.contains([',', ';']) {
        "holds a comma or semicolon; put only white space between values".to_owned()
    } else if word.contains(is_blank) {
        "holds a no-break or other unusual space; write a number without spaces".to_owned()
    } else {
        format!("is not a decimal {kind}")
    }
}
