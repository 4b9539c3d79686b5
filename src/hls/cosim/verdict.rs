//! Reads what the bench printed, and names the first thing that is not as in C.

use num_bigint::{BigInt, BigUint};

use super::record::{Call, View};
use crate::error::{Error, Result};
use crate::hls::Circuit;
use crate::hls::memory::{Memory, Place, little_endian};

/// The cycles of all calls and the `error` of the last, if each did what it did in the interpreter.
pub(super) fn judge(circuit: &Circuit, calls: &[Call], log: &str) -> Result<(u64, u32)> {
    let mut lines = log.lines().filter_map(|line| line.strip_prefix('@'));
    let (mut cycles, mut error) = (0, 0);
    for (number, call) in (1..).zip(calls) {
        let mut judge = Judge { circuit, call, help: None };
        let own;
        (own, error) = judge.call(&mut lines).map_err(|fault| {
            let error = Error::new(format!("in call {number} of `{}`, {fault}", circuit.top));
            judge.help.into_iter().fold(error, Error::with_help)
        })?;
        cycles += own;
    }
    Ok((cycles, error))
}

struct Judge<'a> {
    circuit: &'a Circuit,
    call: &'a Call,
    /// What to do about the fault, if that is known.
    help: Option<String>,
}

impl Judge<'_> {
    fn call<'l>(
        &mut self,
        lines: &mut impl Iterator<Item = &'l str>,
    ) -> Result<(u64, u32), String> {
        let (mut printed, mut done) = (self.call.printed.iter(), None);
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
                ("done", &[_, 0, ..]) if self.call.fails => {
                    "the C fails, and the circuit does not".to_owned()
                }
                ("done", &[_, line, ..]) if line != 0 && !self.call.fails => {
                    format!("the circuit fails at line {line}, and the C does not")
                }
                ("done", _) if printed.len() > 0 => "the circuit prints less than the C".to_owned(),
                ("done", &[cycles, error, ..]) => {
                    done = Some(self.result(rest).map(|()| (cycles as u64, error as u32)));
                    continue;
                }
                ("same", _) if let Some(done) = done => return done,
                ("differs", &[at, ref bytes @ ..]) => self.difference(at as i64, bytes),
                ("read" | "write", &[memory, offset]) => {
                    let Memory { name, element, .. } = self.memory(memory as usize);
                    let index = offset.div_euclid((*element).into());
                    format!("the circuit {event}s `{name}[{index}]`, which is out of bounds")
                }
                ("overlap", &[own, other, at]) => {
                    let (fault, help) = self.overlap([own, other].map(|m| m as usize), at as i64);
                    self.help = Some(help);
                    fault
                }
                ("burst", &[address, beats]) => {
                    format!(
                        "the circuit's burst of {beats} beats at {address:#x} breaks the rules of AXI"
                    )
                }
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

    /// The nearest parameter or variable that reaches the byte `at`, in this memory or in any.
    fn view(&self, at: i64, memory: Option<usize>) -> Option<&View> {
        let views = self.call.views.iter().filter(|view| memory.is_none_or(|m| m == view.memory));
        let holding = views.filter(|view| (view.first..view.beyond).contains(&at));
        holding.min_by_key(|view| (at - view.base) as u64)
    }

    /// What the byte `at` is called in a memory, and its offset from there.
    fn name(&self, memory: usize, at: i64) -> (&str, i64) {
        let view = self.view(at, Some(memory));
        view.map_or((&self.memory(memory).name, at), |view| (&view.name, at - view.base))
    }

    fn cell(&self, memory: usize, at: i64) -> String {
        let (name, offset) = self.name(memory, at);
        format!("`{name}[{}]`", offset.div_euclid(self.memory(memory).element as i64))
    }

    /// `line` ends with the result.
    fn result(&self, line: &str) -> Result<(), String> {
        let Some(wanted) = &self.call.result else { return Ok(()) };
        let given: BigUint = line
            .rsplit(' ')
            .next()
            .and_then(|number| number.parse().ok())
            .ok_or("the result is unknown (X)")?;
        let mut bytes = given.to_bytes_le();
        bytes.resize(wanted.bytes.len(), 0);
        let (mut wanted, size) = (wanted.clone(), self.call.pointer_size);
        for (at, spellings) in &self.call.pointers {
            let given = little_endian(&bytes[*at..at + size]);
            let nearest = spellings.iter().min_by_key(|spelling| spelling.abs_diff(given));
            nearest.inspect(|number| {
                wanted.bytes[*at..at + size].copy_from_slice(&number.to_le_bytes()[..size])
            });
        }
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
        let shared = self.circuit.memories.list.iter().position(|it| it.place == Place::Shared);
        let Some(memory) = self.view(at, None).map(|view| view.memory).or(shared) else {
            return "the C writes to an object that the circuit has no port for".to_owned();
        };
        let word = self.memory(memory).element as usize;
        let [given, wanted] = [0, 1].map(|side| {
            let own =
                bytes.iter().skip(side).step_by(2).skip(at as usize % 8 / word * word).take(word);
            BigInt::from_signed_bytes_le(&own.map(|&byte| byte as u8).collect::<Vec<_>>())
        });
        format!("the circuit leaves {given} in {}, and the C {wanted}", self.cell(memory, at))
    }

    /// The fault of two memories that touch one byte, and what to do about it.
    fn overlap(&self, memories: [usize; 2], at: i64) -> (String, String) {
        let [[own, other], [a, b]] =
            [memories.map(|m| self.cell(m, at)), memories.map(|m| self.name(m, at).0.to_owned())];
        let help = format!(
            "`{a}` and `{b}` are memories of their own; one serves both if neither is `restrict`, \
             and a call in the file passes pointers into one array"
        );
        (format!("pointers overlap: {own} and {other} are one place, which is written"), help)
    }
}
