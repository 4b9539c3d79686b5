//! What a circuit will take of its device, and how long, with no other tool.

mod logic;
mod storage;

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

use super::functions;
use super::memory::Memories;
use super::pragmas::Medium;
use super::schedule::Schedule;
use super::timing::Clock;
use super::verilog::Boundary;
use crate::device::{Device, levels};
use crate::diagnostic::counted;
use crate::ir::Graph;

/// Up to these sizes, a RAM is made of flip-flops, or of LUTs if the device can.
const FEW_BITS: u64 = 96;
const FEW_WORDS: u64 = 128;

/// The area and the speed of a circuit, from its device's table.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Look-up tables, with those that are small memories.
    pub luts: u64,
    /// Flip-flops.
    pub flip_flops: u64,
    /// Multiplier blocks.
    pub dsps: u64,
    /// Blocks of RAM, of the device's smallest kind.
    pub rams: u64,
    /// The nanoseconds of the longest path between registers.
    pub clock_period: f64,
    /// The cycles of a call, if every loop has a known count. Each branch takes its slowest arm.
    pub cycles: Option<u64>,
}

/// A part's share. Several small parts may fit in one LUT.
#[derive(Clone, Copy, Default)]
struct Area {
    luts: f64,
    flip_flops: u64,
    dsps: u64,
    rams: u64,
}

impl Area {
    fn new(luts: impl Into<f64>, flip_flops: impl Into<u64>) -> Area {
        Area { luts: luts.into(), flip_flops: flip_flops.into(), ..Area::default() }
    }
}

impl AddAssign for Area {
    fn add_assign(&mut self, other: Area) {
        self.luts += other.luts;
        self.flip_flops += other.flip_flops;
        self.dsps += other.dsps;
        self.rams += other.rams;
    }
}

/// A queue: a register, two with a mux, or a small RAM with two pointers.
fn buffer(device: &Device, slots: u32, bits: u32) -> Area {
    let pointer = levels(slots, 2);
    let mut area = Area::new(3 + 4 * pointer, 2 + 2 * pointer);
    area += match slots {
        1 => Area::new(0, bits),
        2 => Area::new(bits, 2 * bits),
        _ => array(device, (slots.into(), bits), 1, None),
    };
    area
}

/// Words that are written, and read at so many ports, in the `medium` that is asked for or else in
/// whatever the device has for their size.
fn array(device: &Device, (words, bits): (u64, u32), ports: u32, medium: Option<Medium>) -> Area {
    let (ram, size) = (device.ram(), words * u64::from(bits));
    let reading = (size * u64::from(ports)) as f64 / f64::from(device.lut_inputs() - 2);
    let usual = match ram.lut_bits {
        _ if words == 1 => return Area::new(0, bits),
        0 if size <= FEW_BITS => Medium::Registers,
        1.. if words <= FEW_WORDS => Medium::Luts,
        _ => Medium::Blocks,
    };
    match medium.unwrap_or(usual) {
        Medium::Registers => Area::new(reading, size),
        Medium::Luts => {
            let deep = words.next_multiple_of(1 << (device.lut_inputs() - 1)) as f64;
            Area::new(deep * f64::from(bits * ports) / f64::from(ram.lut_bits), bits * ports)
        }
        Medium::Blocks => Area { rams: ram.blocks(words, bits), ..Area::default() },
    }
}

impl Estimate {
    pub(super) fn of_time(graph: &Graph, schedule: &Schedule) -> Estimate {
        let pace = &schedule.plans[graph.body(functions(graph)[0])].pace;
        // From picoseconds to nanoseconds, rounded down to a tenth.
        let clock_period = f64::from(schedule.longest / 100) / 10.0;
        Estimate {
            clock_period,
            cycles: pace.duration.map(|it| it.saturating_add(1)),
            ..Estimate::default()
        }
    }

    pub(super) fn add_area(
        &mut self,
        graph: &Graph,
        memories: &Memories,
        boundary: &Boundary,
        clock: Clock,
    ) {
        let counter = logic::Counter::new(graph, clock);
        let mut area = counter.total();
        for (memory, usage) in
            memories.list.iter().zip(&boundary.memories).filter(|it| !it.1.is_idle())
        {
            area += storage::memory(&counter, memory, usage);
        }
        for fifo in memories.fifos.iter().filter(|it| !boundary.memories[it.tail].is_idle()) {
            area += buffer(clock.device, fifo.depth, fifo.bits);
        }
        boundary.registers.iter().for_each(|it| area += storage::registers(clock.device, it));
        (self.luts, self.flip_flops) = (area.luts.round() as u64, area.flip_flops);
        (self.dsps, self.rams) = (area.dsps, area.rams);
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.luts, "LUT"),
            (self.flip_flops, "flip-flop"),
            (self.dsps, "DSP"),
            (self.rams, "RAM"),
        ];
        write!(
            f,
            "{}, {} ns",
            parts.map(|(count, what)| counted(count, what)).join(", "),
            self.clock_period
        )?;
        self.cycles
            .iter()
            .try_for_each(|&cycles| write!(f, ", {} a call", counted(cycles, "cycle")))
    }
}
