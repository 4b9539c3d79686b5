//! Reads what the bench printed, and names the first thing that is not as in C.

use num_bigint::{BigInt, BigUint};

use super::record::{Call, Window};
use crate::hls::Circuit;
use crate::hls::error::{Error, Result};
use crate::hls::memory::{Memory, Place};

/// The cycles of all calls, if each did what it did in the interpreter.
pub(super) fn judge(circuit: &Circuit, calls: &[Call], log: &str) -> Result<u64> {
    let mut lines = log.lines().filter_map(|line| line.strip_prefix('@'));
    let mut cycles = 0;
    for (number, call) in (1..).zip(calls) {
        let judge = Judge { circuit, call };
        cycles += judge.call(&mut lines).map_err(|fault| {
            let error = Error::new(format!("in call {number} of `{}`, {fault}", circuit.top));
            judge.likely_cause().into_iter().fold(error, Error::with_help)
        })?;
    }
    Ok(cycles)
}

struct Judge<'a> {
    circuit: &'a Circuit,
    call: &'a Call,
}

impl Judge<'_> {
    fn call<'l>(
        &self,
        lines: &mut impl Iterator<Item = &'l str>,
    ) -> std::result::Result<u64, String> {
        let mut printed = self.call.printed.iter();
        for line in lines {
            let (event, rest) = line.split_once(' ').unwrap_or((line, ""));
            let numbers: Vec<i128> =
                rest.split(' ').map_while(|number| number.parse().ok()).collect();
            return Err(match (event, &numbers[..]) {
                ("print", &[address, number]) => match printed.next() {
                    Some(&wanted) if wanted == (Some(address as usize), number as u64) => continue,
                    Some(&(Some(other), wanted)) if other == address as usize => {
                        format!("the circuit prints {number}, and the C {wanted}")
                    }
                    _ => "the circuit prints a message that the C does not".to_owned(),
                },
                ("done", _) if printed.len() > 0 => "the circuit prints less than the C".to_owned(),
                ("done", &[cycles, ..]) => return self.result(rest).map(|()| cycles as u64),
                ("differs", &[at, ref bytes @ ..]) => self.difference(at as i64, bytes),
                ("read" | "write", &[memory, index]) => {
                    format!(
                        "the circuit {event}s `{}[{index}]`, which is out of bounds",
                        self.memory(memory as usize).name
                    )
                }
                ("overlap", &[memory, at]) => self.overlap(memory as usize, at as i64),
                ("unknown", _) => format!("the port `{rest}` is unknown (X)"),
                ("stuck", &[cycle]) => format!(
                    "the circuit is in deadlock: no token has moved since about cycle {}",
                    cycle.max(0)
                ),
                ("endless", &[cycles]) => {
                    format!("the circuit has not finished after {cycles} cycles")
                }
                _ => format!("the test bench says `{line}`"),
            });
        }
        Err("the simulator stopped".to_owned())
    }

    fn memory(&self, number: usize) -> &Memory {
        &self.circuit.memories.list[number]
    }

    fn windows(&self) -> impl Iterator<Item = (usize, Window)> + Clone {
        self.call
            .windows
            .iter()
            .enumerate()
            .filter_map(|(number, window)| Some((number, (*window)?)))
    }

    /// The memories that reach the byte `at`, with its offset in each, the nearest first.
    fn holders(&self, at: i64) -> Vec<(usize, i64)> {
        let holding =
            self.windows().filter(|(_, window)| (window.first..window.beyond).contains(&at));
        let mut holders: Vec<_> =
            holding.map(|(number, window)| (number, at - window.base)).collect();
        holders.sort_by_key(|&(_, offset)| offset as u64);
        holders
    }

    fn cell(&self, (number, offset): (usize, i64)) -> String {
        let memory = self.memory(number);
        format!("`{}[{}]`", memory.name, offset.div_euclid(memory.word as i64))
    }

    /// `line` ends with the result.
    fn result(&self, line: &str) -> std::result::Result<(), String> {
        let Some(wanted) = &self.call.result else { return Ok(()) };
        let given: BigUint = line
            .rsplit(' ')
            .next()
            .and_then(|number| number.parse().ok())
            .ok_or("the result is unknown (X)")?;
        let mut bytes = given.to_bytes_le();
        bytes.resize(wanted.bytes.len(), 0);
        if bytes
            .iter()
            .zip(&wanted.bytes)
            .zip(&wanted.unknown)
            .all(|((a, b), unknown)| (a ^ b) & !unknown == 0)
        {
            return Ok(());
        }
        let [given, wanted] =
            [&bytes, &wanted.bytes].map(|bytes| BigInt::from_signed_bytes_le(bytes));
        Err(format!("the circuit returns {given}, and the C {wanted}"))
    }

    /// `bytes` has each of the 8 bytes around `at` as it is, then as it should be.
    fn difference(&self, at: i64, bytes: &[i128]) -> String {
        let Some(&holder) = self.holders(at).first() else {
            return "the C writes to an object that the circuit has no port for".to_owned();
        };
        let word = self.memory(holder.0).word as usize;
        let [given, wanted] = [0, 1].map(|side| {
            let own =
                bytes.iter().skip(side).step_by(2).skip(at as usize % 8 / word * word).take(word);
            BigInt::from_signed_bytes_le(&own.map(|&byte| byte as u8).collect::<Vec<_>>())
        });
        format!("the circuit leaves {given} in {}, and the C {wanted}", self.cell(holder))
    }

    fn overlap(&self, memory: usize, at: i64) -> String {
        let (own, others): (Vec<_>, Vec<_>) =
            self.holders(at).into_iter().partition(|holder| holder.0 == memory);
        let cells: Vec<String> =
            own.into_iter().chain(others).take(2).map(|holder| self.cell(holder)).collect();
        format!("pointers overlap: {} are one place, which is written", cells.join(" and "))
    }

    /// Which promise of the circuit's interface the call may have broken.
    fn likely_cause(&self) -> Option<String> {
        let name = |number: usize| &self.memory(number).name;
        let pairs = self
            .windows()
            .flat_map(|a| self.windows().filter(move |b| a.0 < b.0).map(move |b| (a, b)));
        let shared = pairs.into_iter().find(|(a, b)| a.1.first == b.1.first);
        let is_null = |&number: &usize| {
            matches!(self.memory(number).place, Place::Parameter(_))
                && self.call.windows[number].is_none()
        };
        let is_askew = |(number, window): &(usize, Window)| {
            window.base % self.memory(*number).word as i64 != 0
        };
        if let Some(((a, _), (b, _))) = shared {
            Some(format!(
                "`{}` and `{}` point into one object, but each is a memory of its own; \
                 pass one pointer and an index",
                name(a),
                name(b)
            ))
        } else if let Some(number) = (0..self.call.windows.len()).find(is_null) {
            Some(format!(
                "`{}` points to no object, but a pointer parameter is never null",
                name(number)
            ))
        } else if let Some((number, _)) = self.windows().find(is_askew) {
            Some(format!(
                "`{}` must be aligned to its words of {} bytes",
                name(number),
                self.memory(number).word
            ))
        } else {
            let help = "a pointer in memory must lead into one of the circuit's memories";
            self.circuit.memories.shares_pointers.then(|| help.to_owned())
        }
    }
}
