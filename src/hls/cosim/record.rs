//! Turns a call that the interpreter made into the bench's input, and keeps what must come of it.

use std::io::{self, Write};

use num_bigint::BigUint;

use super::overlap::{Sequel, Window};
use super::space::{Fixed, Space, widest_word};
use crate::hls::Circuit;
use crate::hls::memory::{Memory, Numbering, Place, little_endian};
use crate::interp::{Image, Observed};

/// The flags of a cell of the bench: it is in an object, and the host must write it.
const EXISTS: u32 = 1 << 24;
const IS_NEW: u32 = 1 << 25;

/// A circuit that takes more cycles than this for each step of the interpreter, besides waiting for
/// memory, is taken never to end. The widest divider has fewer stages.
const CYCLES_PER_STEP: u64 = 4096;

/// A parameter or a variable of a memory, and where its object is in the bench's.
pub(super) struct View {
    pub memory: usize,
    pub name: String,
    pub first: i64,
    /// Where it points.
    pub base: i64,
    pub beyond: i64,
}

/// What is known of one call.
pub(super) struct Call {
    pub views: Vec<View>,
    pub result: Option<Image>,
    /// The offset of each pointer in the result, with the numbers by which the circuit may give it.
    pub pointers: Vec<(usize, Vec<u64>)>,
    pub pointer_size: usize,
    /// The writes to the console. A message that the circuit lacks has no address.
    pub printed: Vec<(Option<usize>, u64)>,
    /// The size of the bench's memory.
    pub bytes: u64,
    pub steps: u64,
    /// Whether it leaves poison in its result or in memory.
    pub is_poisoned: bool,
    pub fails: bool,
}

/// The memories whose variables other code can reach, with their numbers.
pub(super) fn open_memories(circuit: &Circuit) -> impl Iterator<Item = (usize, &Memory)> {
    circuit.memories.list.iter().enumerate().filter(|(_, memory)| memory.place != Place::Chip)
}

/// Writes the calls of one run, in order.
pub(super) struct Recorder<'a, W> {
    circuit: &'a Circuit,
    latency: u32,
    space: Space,
    sequel: Sequel,
    /// What each memory with a host port holds. A byte is given to it only if it differs.
    held: Vec<Option<Image>>,
    pub out: W,
}

impl<'a, W: Write> Recorder<'a, W> {
    pub fn new(circuit: &'a Circuit, latency: u32, out: W) -> Self {
        let held = circuit.memories.list.iter().map(|memory| {
            let image = || Image {
                bytes: memory.contents.clone(),
                unknown: vec![0; memory.contents.len()],
            };
            (memory.place == Place::Hosted).then(image)
        });
        let (space, sequel) = Default::default();
        Recorder { circuit, latency, space, sequel, held: held.collect(), out }
    }

    /// The globals of `observed` are the variables of the circuit's open memories, in order.
    pub fn record(&mut self, mut observed: Observed) -> io::Result<Call> {
        let circuit = self.circuit;
        let word = widest_word(&circuit.memories);
        let starts = self.space.place(&observed, fixed(circuit, &observed).as_ref(), word);
        let numbering = Numbering::with_bytes(observed.pointer_size);
        let views = views(circuit, &observed, &starts);
        let pointers = observed.result.iter().flat_map(|result| observed.pointers(result));
        let spelled = |(at, (object, offset)): (_, (usize, _))| {
            (at, spellings(circuit, numbering, &views, starts[object] as i64, offset))
        };
        let pointers = pointers.map(spelled).chain(nulls(circuit, &observed)).collect();
        if circuit.memories.shared().is_some() {
            translate_pointers(&mut observed, &starts);
        }
        let cells = self.cells(&observed, &starts, &views);
        self.write(&observed, &views, &cells)?;

        let mut images =
            observed.objects.values().map(|object| &object.after).chain(&observed.result);
        let is_poisoned = images.any(|image| {
            image.bytes.iter().zip(&image.unknown).any(|(bits, unknown)| bits & unknown != 0)
        });
        let (printed, bytes, steps) =
            (printed(circuit, &observed), cells.len() as u64, observed.steps);
        let Observed { result, pointer_size, fails, .. } = observed;
        let call = Call {
            views,
            result,
            pointers,
            pointer_size,
            printed,
            bytes,
            steps,
            is_poisoned,
            fails,
        };
        self.write_outcome(&call)?;
        Ok(call)
    }

    /// What the bench checks by itself. That leaves out the pointers in a result.
    fn write_outcome(&mut self, call: &Call) -> io::Result<()> {
        let (bytes, mut known) = call.result.as_ref().map_or_else(Default::default, |result| {
            (result.bytes.clone(), result.unknown.iter().map(|bits| !bits).collect::<Vec<u8>>())
        });
        let is_plain = |spellings: &[u64]| spellings == [0];
        for (at, _) in call.pointers.iter().filter(|it| !is_plain(&it.1)) {
            known[*at..at + call.pointer_size].fill(0);
        }
        let ports = (BigUint::from(1u8) << self.circuit.boundary.result_bits) - 1u8;
        let [wanted, known] = [bytes, known].map(|bytes| BigUint::from_bytes_le(&bytes));
        writeln!(
            self.out,
            "{wanted:x} {:x} {} {:x}",
            known & ports,
            u8::from(call.fails),
            call.printed.len()
        )?;
        call.printed.iter().try_for_each(|&(message, number)| {
            writeln!(self.out, "{:x}{number:016x}", message.unwrap_or(u32::MAX as usize))
        })
    }

    /// For each byte: its flags, what it is, what it must become, and which bits of that matter.
    fn cells(&mut self, observed: &Observed, starts: &[u64], views: &[View]) -> Vec<u32> {
        let mut cells = Vec::new();
        for (object, &start) in observed.objects.values().zip(starts) {
            let (before, after, start) = (&object.before.bytes, &object.after, start as usize);
            cells.resize(cells.len().max((start + before.len()).next_multiple_of(8)), 0);
            let own = &mut cells[start..][..before.len()];
            for (at, cell) in own.iter_mut().enumerate() {
                *cell = EXISTS
                    | u32::from_be_bytes([0, before[at], after.bytes[at], !after.unknown[at]]);
            }
            for view in views.iter().filter(|view| view.first == start as i64) {
                let Some(held) = &mut self.held[view.memory] else { continue };
                let differs = |&at: &usize| held.unknown[at] != 0 || held.bytes[at] != before[at];
                (0..before.len()).filter(differs).for_each(|at| own[at] |= IS_NEW);
                held.clone_from(after);
            }
        }
        cells
    }

    fn write(&mut self, observed: &Observed, views: &[View], cells: &[u32]) -> io::Result<()> {
        let (memories, out) = (&self.circuit.memories.list, &mut self.out);
        let bounds = |number: usize| match views.iter().find(|view| view.memory == number) {
            _ if memories[number].place == Place::Shared => (0, 0, cells.len() as i64),
            Some(view) => (view.first, view.base, view.beyond),
            None => (0, 0, 0),
        };
        let window = |number: usize| {
            let (first, base, beyond) = bounds(number);
            let own = cells[first as usize..beyond as usize].iter().map(|it| it.to_be_bytes());
            let (before, after) = own.map(|[_, before, after, _]| (before, after)).unzip();
            Window { base: base - first, before, after }
        };
        let goes_on =
            self.sequel.goes_on(self.circuit, window) && cells.iter().all(|it| it & IS_NEW == 0);
        let on_chip = memories.iter().filter(|memory| !memory.is_outside());
        let size = cells.len() as u64 + on_chip.map(|memory| memory.size).sum::<u64>();
        let limit = (observed.steps + 1).saturating_mul(size + CYCLES_PER_STEP);
        let limit = limit.saturating_mul(self.latency.into());
        writeln!(out, "{:x} {limit:x} {}", cells.len(), u8::from(goes_on))?;
        for (first, base, beyond) in (0..memories.len()).map(bounds) {
            writeln!(out, "{first:x} {base:x} {beyond:x}")?;
        }
        cells.iter().try_for_each(|cell| writeln!(out, "{cell:x}"))?;
        self.circuit.boundary.numbers.iter().try_for_each(|(index, _)| {
            writeln!(out, "{:x}", BigUint::from_bytes_le(&observed.arguments[*index].bytes))
        })
    }
}

fn fixed(circuit: &Circuit, observed: &Observed) -> Option<Fixed> {
    let variables =
        open_memories(circuit).flat_map(|(_, m)| m.variables.iter().map(move |v| (m, v)));
    let shared =
        variables.zip(&observed.globals).filter(|((memory, _), _)| memory.place == Place::Shared);
    let starts = shared.map(|((_, variable), &address)| (address, variable.start)).collect();
    Some(Fixed { starts, end: circuit.memories.shared()?.size })
}

/// Those that lead into an object.
fn views(circuit: &Circuit, observed: &Observed, starts: &[u64]) -> Vec<View> {
    let (mut views, mut globals) = (Vec::new(), observed.globals.iter().copied());
    for (number, memory) in open_memories(circuit) {
        let parameters = memory.parameters.iter().map(|&index| {
            let port = circuit.boundary.numbers.iter().find(|port| port.0 == index);
            let name = port.and_then(|(_, port)| port.name.strip_suffix("_in"));
            (name.unwrap_or(&memory.name), little_endian(&observed.arguments[index].bytes))
        });
        let variables = memory.variables.iter().map(|variable| &*variable.name).zip(&mut globals);
        views.extend(parameters.chain(variables).filter_map(|(name, address)| {
            let (object, offset) = observed.locate(address)?;
            let (first, size) =
                (starts[object] as i64, observed.objects[object].before.bytes.len());
            let (base, beyond) = (first + offset, first + size as i64);
            Some(View { memory: number, name: name.to_owned(), first, base, beyond })
        }));
    }
    views
}

/// The pointers of the circuit that lead to `offset` in the object that starts at `first`.
fn spellings(
    circuit: &Circuit,
    numbering: Numbering,
    views: &[View],
    first: i64,
    offset: i64,
) -> Vec<u64> {
    let tagged = views.iter().filter(|view| view.first == first).filter_map(|view| {
        let tag = Some(circuit.memories.list[view.memory].tag).filter(|&tag| tag != 0)?;
        Some(numbering.base(tag) as i64 + first + offset - view.base)
    });
    let plain = circuit.memories.shared().map(|_| first + offset);
    tagged.chain(plain).map(|number| number as u64).collect()
}

/// A port's pointer comes back as its tag, even if the caller has passed null for it.
fn nulls(circuit: &Circuit, observed: &Observed) -> Vec<(usize, Vec<u64>)> {
    let is_null = |&index: &usize| little_endian(&observed.arguments[index].bytes) == 0;
    let absent =
        circuit.memories.list.iter().filter(|memory| memory.parameters.iter().any(is_null));
    let (size, numbering) = (observed.pointer_size, Numbering::with_bytes(observed.pointer_size));
    let spellings: Vec<u64> = absent.map(|memory| numbering.base(memory.tag)).chain([0]).collect();
    let words =
        observed.result.iter().flat_map(|result| result.bytes.chunks_exact(size).enumerate());
    words
        .filter(|(_, word)| little_endian(word) == 0)
        .map(|(at, _)| (size * at, spellings.clone()))
        .collect()
}

/// Rewrites the interpreter's addresses, in the objects and the arguments, as the shared memory's.
fn translate_pointers(observed: &mut Observed, starts: &[u64]) {
    let size = observed.pointer_size;
    let objects = observed.objects.values().flat_map(|object| [&object.before, &object.after]);
    let edits: Vec<_> =
        objects.chain(&observed.arguments).map(|image| observed.pointers(image)).collect();
    let objects =
        observed.objects.values_mut().flat_map(|object| [&mut object.before, &mut object.after]);
    for (image, edits) in objects.chain(&mut observed.arguments).zip(edits) {
        for (at, (object, offset)) in edits {
            let address = starts[object].wrapping_add_signed(offset);
            image.bytes[at..at + size].copy_from_slice(&address.to_le_bytes()[..size]);
        }
    }
}

fn printed(circuit: &Circuit, observed: &Observed) -> Vec<(Option<usize>, u64)> {
    let mut writes = Vec::new();
    for printed in &observed.printed {
        let address =
            circuit.memories.messages.iter().position(|message| *message == printed.texts);
        let numbers = if printed.numbers.is_empty() { &[0] } else { &printed.numbers[..] };
        writes.extend(numbers.iter().map(|&number| (address, number)));
    }
    writes
}
