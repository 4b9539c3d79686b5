//! The parties' private inputs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::num::IntErrorKind;
use std::path::PathBuf;

/// What each party feeds a program, in order: decimal integers with white space between them.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    folder: Option<PathBuf>,
    parties: BTreeMap<u32, Party>,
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
}

impl Inputs {
    /// Party N's values are in `folder/Input-PN-0`, which is opened when it is first needed.
    pub fn from_folder(folder: impl Into<PathBuf>) -> Inputs {
        Inputs { folder: Some(folder.into()), parties: BTreeMap::new() }
    }

    /// Party N's values are `values[N]`.
    pub fn from_values(values: &[Vec<i64>]) -> Inputs {
        let party = |(number, values): (u32, &Vec<i64>)| {
            let text = values.iter().map(|value| format!("{value}\n")).collect();
            (number, Party::new(format!("Input-P{number}-0"), text))
        };
        Inputs { folder: None, parties: (0..).zip(values).map(party).collect() }
    }

    /// The next value of `party`, which must fit an integer of `width` bits, at most 64. An
    /// unsigned value of 64 bits comes back as its bit pattern.
    pub fn read(&mut self, party: u32, width: u32, signed: bool) -> Result<i64, InputError> {
        let source = match (self.parties.entry(party), &self.folder) {
            (Entry::Occupied(open), _) => open.into_mut(),
            (Entry::Vacant(new), Some(folder)) => {
                let path = folder.join(format!("Input-P{party}-0"));
                let origin = path.display().to_string();
                let text = std::fs::read_to_string(&path).map_err(|error| {
                    InputError(format!("cannot read party {party}'s input {origin}: {error}"))
                })?;
                new.insert(Party::new(origin, text))
            }
            (Entry::Vacant(_), None) => {
                return Err(InputError(format!("party {party} has been given no input")));
            }
        };
        source.read(party, width.clamp(1, 64), signed)
    }
}

impl Party {
    fn new(origin: String, text: String) -> Party {
        Party { origin, text, offset: 0, taken: 0 }
    }

    fn read(&mut self, party: u32, width: u32, signed: bool) -> Result<i64, InputError> {
        let rest = self.text[self.offset..].trim_start_matches('\u{feff}').trim_start();
        let start = self.text.len() - rest.len();
        let position = self.taken + 1;
        let Some(word) = rest.split_whitespace().next() else {
            return Err(InputError(format!(
                "{} is too short: the program needs value {position} of party {party}, \
                 and there are only {}",
                self.origin, self.taken
            )));
        };
        let value = parse(word, width, signed).map_err(|problem| {
            let line = self.text[..start].split('\n').count();
            let column = self.text[..start].chars().rev().take_while(|&c| c != '\n').count() + 1;
            let shown = word[..word.floor_char_boundary(40)].escape_debug();
            InputError(format!(
                "{}:{line}:{column}: value {position} of party {party}, `{shown}`, {problem}",
                self.origin
            ))
        })?;
        (self.offset, self.taken) = (start + word.len(), position);
        Ok(value)
    }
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
        // `1,234` could be one value or two, and MP-SPDZ reads it as neither.
        Err(_) if word.contains([',', ';']) => {
            Err("holds a comma or semicolon; put only white space between values".to_owned())
        }
        Err(_) => Err("is not a decimal integer".to_owned()),
    }
}
