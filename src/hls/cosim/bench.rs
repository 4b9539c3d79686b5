//! Fills the test bench in for one circuit.

use super::Bench;
use super::models::Models;
use super::record::Call;
use super::space::widest_word;
use crate::hls::Circuit;
use crate::hls::interface::Protocol;
use crate::hls::verilog::{Port, outer_ports, range};

const TEMPLATE: &str = include_str!("bench.v");

/// Where the bench's memory starts on a bus: above 4 GiB, and just short of a page's end.
const ORIGIN: u64 = 0x1_0000_0fc0;

pub(super) fn write(circuit: &Circuit, bench: &Bench, calls: &[Call]) -> String {
    let (boundary, ports) = (&circuit.boundary, outer_ports(&circuit.boundary, &circuit.memories));
    let models = Models::new(circuit).expect("a string takes any text");
    let arguments = |file: &str, condition: &str| {
        let set = |(_, Port { name, .. }): &(_, _)| {
            format!("      count = $fscanf({file}, \"%h\", number); {condition}{name} <= number;\n")
        };
        boundary.numbers.iter().map(set).collect::<String>()
    };
    let core = if boundary.registers.is_some() { "circuit.core" } else { "circuit" };
    let moves = circuit.verilog.pulses.iter().map(|signals| {
        let paths: Vec<String> = signals.iter().map(|signal| format!("{core}.{signal}")).collect();
        format!("\n        || {}", paths.join(" && "))
    });
    // Names from the source go in last, and hold no comment.
    TEMPLATE
        .replace("TOP_", &format!("{}_", boundary.module))
        .replace("/*SETTINGS*/", &(settings(circuit, bench, calls, &ports) + &models.declarations))
        .replace("/*ARGUMENTS*/", &arguments("file", "if (!OVERLAPS) "))
        .replace("/*EARLY*/\n", &arguments("ahead", ""))
        .replace("/*RUN_ON*/\n", &models.run_on)
        .replace("/*RESUME*/\n", &models.resume)
        .replace("/*UNKNOWNS*/", &unknowns(&ports))
        .replace("/*PORTS*/", &models.statements)
        .replace("/*HOSTS*/", &hosts(circuit))
        .replace("/*MOVES*/", &format!("0{}", moves.collect::<String>()))
        .replace("/*ERROR*/", if boundary.failures.is_empty() { "0" } else { "error" })
        .replace("/*RESULT*/", if boundary.result_bits > 0 { "result" } else { "0" })
}

fn settings(circuit: &Circuit, bench: &Bench, calls: &[Call], ports: &[Port]) -> String {
    let (boundary, memories) = (&circuit.boundary, &circuit.memories.list);
    let [latency, bus_latency] = bench.latencies(circuit);
    let has_bus = memories.iter().any(|memory| memory.protocol == Protocol::Axi);
    let slowest =
        if has_bus { 4 * bus_latency } else { latency.max(circuit.report.memory_latency) } as usize;
    let loads: usize = boundary.memories.iter().map(|usage| usage.loads.len()).sum();
    // A shift register must not start at 0.
    let seed = bench.stalls.map_or(0, |seed| seed.wrapping_mul(0x9e37_79b9)) | 1 << 31;
    let most = |count: fn(&Call) -> u64| calls.iter().map(count).max().unwrap_or(0);
    let word = widest_word(&circuit.memories);
    let has_elements = memories.iter().rev().map(|it| if it.word > it.element { '1' } else { '0' });
    let mut text = format!(
        "  localparam BYTES = {}, PRINTS = {}, MEMORIES = {}, HOSTS = {}, RESTORING = {};\n  \
         localparam LATENCY = {latency}, BUS_LATENCY = {bus_latency}, PATIENCE = {}, STALLS = {}, SEED = 32'd{seed};\n  \
         localparam [63:0] ORIGIN = 64'h{:x};\n  \
         localparam WORD = {word}, OVERLAPS = {};\n  localparam [MEMORIES:0] HAS_ELEMENTS = {}'b0{};\n",
        most(|call| call.bytes),
        most(|call| call.printed.len() as u64),
        memories.len(),
        hosted(circuit).count(),
        memories.iter().map(|memory| memory.contents.len()).max().unwrap_or(0),
        1000 + (4 + 16 * loads) * slowest
            + 8 * boundary
                .registers
                .iter()
                .flatten()
                .map(|it| it.port.width as usize)
                .sum::<usize>(),
        u8::from(bench.stalls.is_some()),
        ORIGIN / word * word + u64::from(bench.stalls.unwrap_or(0)) % word,
        u8::from(circuit.memories.overlap.is_some()),
        memories.len() + 1,
        String::from_iter(has_elements),
    );
    for port in ports.iter().filter(|port| port.name != "clock") {
        text += &format!(
            "  {} {}{};\n",
            if port.is_input { "reg" } else { "wire" },
            range(port.width),
            port.name
        );
    }
    let names: Vec<&str> = ports.iter().map(|port| &*port.name).collect();
    text + &format!("  {} circuit ({});\n", boundary.module, names.join(", "))
}

/// A `valid` is never unknown, and neither is what goes with it while it is true, but for bytes
/// that are not written.
fn unknowns(ports: &[Port]) -> String {
    let has = |name: &str| ports.iter().any(|port| port.name == name);
    let check = |name: &str| {
        let (stem, last) = name.rsplit_once('_').unwrap_or(("done", name));
        let guards = [
            format!("{name}_valid"),
            format!("{stem}_valid"),
            format!("{stem}_{}", if last == "data" { "mask" } else { "enable" }),
            format!("{stem}_{}valid", &last[..2]),
            format!("{stem}_{}valid", &last[..1]),
        ];
        let is_control = ["valid", "ready", "enable"].iter().any(|it| last.ends_with(it));
        let guard = guards.iter().find(|it| !is_control && has(it)).map(|it| format!("{it} && "));
        let guard = guard.unwrap_or_default()
            + if name == "result" && has("error") { "error == 0 && " } else { "" };
        let complaint = format!("begin $display(\"@unknown {name}\"); fail; end");
        let mask = format!("{stem}_{}", if last == "data" { "mask" } else { "wstrb" });
        let is_masked = matches!(last, "data" | "wdata") && has(&mask);
        let written = if is_masked {
            format!("if (^masked({name}, {mask}) === 1'bx) ")
        } else {
            String::new()
        };
        format!("      if (!failed && {guard}^{name} === 1'bx) {written}{complaint}\n")
    };
    let outputs = ports.iter().filter(|port| !port.is_input && !port.name.ends_with("_host_word"));
    format!(
        "`ifndef VERILATOR\n{}`endif",
        outputs.map(|port| check(&port.name)).collect::<String>()
    )
}

/// The numbers of the memories that have a host port.
fn hosted(circuit: &Circuit) -> impl Iterator<Item = usize> {
    let (memories, usages) = (&circuit.memories.list, &circuit.boundary.memories);
    (0..memories.len()).filter(|&number| usages[number].has_host_port(&memories[number]))
}

/// The host ports are served one after another.
fn hosts(circuit: &Circuit) -> String {
    let serve = |(turn, number): (usize, usize)| {
        let (stem, word) =
            (&circuit.boundary.memories[number].stem, circuit.memories.list[number].word);
        format!(
            "    lanes = 0; if (served == {turn}) serve({number}, {word}, {stem}_host_word);\n    \
             {stem}_host_address <= place; {stem}_host_mask <= lanes; {stem}_host_data <= word;\n"
        )
    };
    hosted(circuit).enumerate().map(serve).collect()
}
