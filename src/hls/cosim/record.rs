//! Turns a call that the interpreter made into the bench's input, and keeps what must come of it.

use std::io::{self, Write};

use num_bigint::BigUint;

use crate::hls::Circuit;
use crate::hls::memory::Place;
use crate::interp::{Image, Observed};

/// Objects start at multiples of this in the bench's memory, so no word lies in two.
const WORD: usize = 8;

/// A circuit that takes more cycles than this for each step of the interpreter, besides waiting for
/// memory, is taken never to end. The widest divider has fewer stages.
const CYCLES_PER_STEP: u64 = 4096;

/// Where a memory is in the bench's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    pub first: i64,
    /// Its word 0.
    pub base: i64,
    pub beyond: i64,
}

/// What is known of one call.
pub(super) struct Call {
    /// For each memory that lies in an object.
    pub windows: Vec<Option<Window>>,
    pub result: Option<Image>,
    /// The writes to the console. A message that the circuit lacks has no address.
    pub printed: Vec<(Option<usize>, u64)>,
    /// The size of all its objects.
    pub bytes: u64,
    pub steps: u64,
    /// Whether it leaves poison in its result or in memory.
    pub is_poisoned: bool,
}

/// Writes the call to `out`. The globals of `observed` are those of the circuit, in order.
pub(super) fn record(
    circuit: &Circuit,
    mut observed: Observed,
    gives_pointer: bool,
    latency: u32,
    out: &mut impl Write,
) -> io::Result<Call> {
    let mut globals = observed.globals.iter().copied();
    let address = |place: &Place| match place {
        Place::Parameter(index) => {
            Some(word(&observed.arguments[*index].bytes)).filter(|&at| at != 0)
        }
        Place::Global(_) => globals.next(),
        Place::Console | Place::Chip(_) => None,
    };
    let addresses: Vec<Option<u64>> =
        circuit.memories.list.iter().map(|memory| &memory.place).map(address).collect();
    let (mut starts, mut bytes) = (Vec::new(), 0);
    for object in &observed.objects {
        starts.push(bytes as i64);
        bytes += object.before.bytes.len().next_multiple_of(WORD);
    }
    let window = |address: &Option<u64>| {
        let (index, offset) = observed.locate((*address)?)?;
        let (first, size) = (starts[index], observed.objects[index].before.bytes.len() as i64);
        Some(Window { first, base: first + offset, beyond: first + size })
    };
    let windows: Vec<Option<Window>> = addresses.iter().map(window).collect();
    translate_pointers(circuit, &mut observed, &addresses, gives_pointer);

    let size = bytes as u64 + circuit.memories.list.iter().map(|memory| memory.size()).sum::<u64>();
    let limit =
        (observed.steps + 1).saturating_mul(size + CYCLES_PER_STEP).saturating_mul(latency.into());
    writeln!(out, "{bytes:x} {limit:x}")?;
    for Window { first, base, beyond } in windows.iter().map(|window| window.unwrap_or_default()) {
        writeln!(out, "{first:x} {base:x} {beyond:x}")?;
    }
    for object in &observed.objects {
        let (before, after) = (&object.before.bytes, &object.after);
        for (index, byte) in before.iter().enumerate() {
            writeln!(out, "{byte:02x}{:02x}{:02x}", after.bytes[index], !after.unknown[index])?;
        }
        (before.len()..before.len().next_multiple_of(WORD)).try_for_each(|_| writeln!(out, "0"))?;
    }
    for (index, _) in &circuit.interface.numbers {
        writeln!(out, "{:x}", BigUint::from_bytes_le(&observed.arguments[*index].bytes))?;
    }
    let printed = printed(circuit, &observed);
    let mut images = observed.objects.iter().map(|object| &object.after).chain(&observed.result);
    let is_poisoned = images.any(|image| {
        image.bytes.iter().zip(&image.unknown).any(|(bits, unknown)| bits & unknown != 0)
    });
    Ok(Call {
        windows,
        result: observed.result,
        printed,
        bytes: bytes as u64,
        steps: observed.steps,
        is_poisoned,
    })
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(WORD).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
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

/// Rewrites the interpreter's addresses, in memory and in the result, as the circuit's pointers.
fn translate_pointers(
    circuit: &Circuit,
    observed: &mut Observed,
    addresses: &[Option<u64>],
    gives_pointer: bool,
) {
    let extent = |(address, tag): (&Option<u64>, u64)| {
        let object = &observed.objects[observed.locate((*address)?)?.0];
        Some((object.address..=object.address + object.before.bytes.len() as u64, (*address)?, tag))
    };
    let extents: Vec<_> = addresses.iter().zip(1..).filter_map(extent).collect();
    let images =
        observed.objects.iter_mut().flat_map(|object| [&mut object.before, &mut object.after]);
    let images = images
        .filter(|_| circuit.memories.shares_pointers)
        .chain(observed.result.iter_mut().filter(|_| gives_pointer));
    for bytes in images.flat_map(|image| image.bytes.chunks_exact_mut(WORD)) {
        let address = word(bytes);
        let holders = extents.iter().filter(|(object, ..)| object.contains(&address));
        if let Some((_, base, tag)) = holders.min_by_key(|(_, base, _)| address.wrapping_sub(*base))
        {
            bytes.copy_from_slice(
                &(tag << 32).wrapping_add(address.wrapping_sub(*base)).to_le_bytes(),
            );
        }
    }
}
