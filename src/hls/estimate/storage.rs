//! The area of memories, of what connects their accesses, and of the modules for AXI.

use super::logic::Counter;
use super::{Area, array, buffer};
use crate::device::Device;
use crate::hls::interface::Protocol;
use crate::hls::memory::Memory;
use crate::hls::pragmas::Medium;
use crate::hls::verilog::{LANES, Register, Usage, lanes};
use crate::ir::Hardware;

/// The inputs of LUTs and the flip-flops that Yosys finds in the parts of `axi.v`: the slave, one way
/// of a master without its data, and what keeps the two ways in order.
const CONTROL: [u32; 2] = [200, 75];
const WAY: [u32; 2] = [1100, 200];
const ORDER: [u32; 2] = [2600, 360];
/// What a way takes for each byte by which it is wider than the narrowest.
const LANE: [u32; 2] = [64, 4];

/// A ROM of up to so many words is logic.
const SMALL_ROM: u64 = 256;

fn fixed(device: &Device, [inputs, flip_flops]: [u32; 2]) -> Area {
    Area::new(inputs / (device.lut_inputs() - 1), flip_flops)
}

pub(super) fn registers(device: &Device, registers: &[Register]) -> Area {
    let bits: u32 = registers.iter().map(|register| register.port.width).sum();
    let mut area = fixed(device, CONTROL);
    area += fixed(device, [2 * bits, bits]);
    area
}

pub(super) fn memory(counter: &Counter, memory: &Memory, usage: &Usage) -> Area {
    let (graph, device, word) = (counter.graph, counter.clock.device, 8 * memory.word as u32);
    let data = if memory.store_slots > 0 { 1 } else { 2 };
    let addressed = if memory.store_slots > 0 { &usage.announcements } else { &usage.stores };
    let addresses = usage.readers.iter().chain([addressed]).map(|users| counter.choice(users, 1));
    let mut area =
        Area::new(addresses.sum::<f64>() + counter.choice(&usage.stores, data) + 1.0, 0u32);
    let queued = memory.store_slots * memory.address_bits;
    area += fixed(device, [2 * queued, queued]);
    for &load in &usage.loads {
        let Some(Hardware::Load { slots: slots @ 1.., check, forwards, .. }) = graph.hardware(load)
        else {
            continue;
        };
        let bits = counter.bits(graph.output(load, 1));
        area += buffer(device, slots, bits);
        area += Area::new(bits + 4, 2u32);
        area += fixed(device, [check.map_or(0, |_| 2 * queued), 0]);
        area += fixed(
            device,
            if forwards { [3, 1].map(|it| it * memory.store_slots * word) } else { [0; 2] },
        );
    }
    if memory.protocol == Protocol::Axi {
        let ways = [&usage.loads, &usage.stores].map(|users| !users.is_empty());
        for _ in ways.iter().filter(|&&it| it) {
            area += fixed(device, WAY);
            area += fixed(device, LANE.map(|it| it * (lanes(memory) - LANES)));
        }
        area += fixed(device, if ways == [true; 2] { ORDER } else { [0; 2] });
        area += if ways[1] { buffer(device, 32, 9 * lanes(memory)) } else { Area::default() };
    }
    if memory.is_held {
        // Its registers count as the parameters that they are. A host reads and writes each.
        let bits = if usage.has_host_port(memory) { word * memory.registers() as u32 } else { 0 };
        area += fixed(device, [5 * bits, bits.min(word)]);
    } else if !memory.is_outside() && memory.fifo.is_none() {
        area += cells(device, memory, usage);
    }
    area
}

fn cells(device: &Device, memory: &Memory, usage: &Usage) -> Area {
    let words = memory.size.div_ceil(memory.word);
    let ports = usage.readers.iter().filter(|loads| !loads.is_empty()).count() as u32;
    if !usage.stores.is_empty() || usage.has_host_port(memory) {
        return array(device, (words, 8 * memory.word as u32), ports.max(1), memory.storage.medium);
    }
    let first = memory.words().next().unwrap_or_default();
    let changing = memory.words().map(|word| word ^ &first).reduce(|all, own| all | own);
    let bits = changing.map_or(0, |it| it.count_ones() as u32);
    match memory.storage.medium.map_or(words <= SMALL_ROM, |it| it != Medium::Blocks) {
        true => Area::new(
            f64::from(bits * ports) * words as f64 / f64::from(1 << device.lut_inputs()),
            bits * ports,
        ),
        false => Area { rams: device.ram().blocks(words, bits), ..Area::default() },
    }
}
