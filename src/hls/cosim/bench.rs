//! Fills the test bench in for one circuit.

use super::Bench;
use crate::hls::Circuit;
use crate::hls::memory::Place;
use crate::hls::verilog::range;

const TEMPLATE: &str = include_str!("bench.v");

/// The bench's text. Its memory holds so many bytes.
pub(super) fn write(circuit: &Circuit, bench: &Bench, bytes: u64) -> String {
    let interface = &circuit.interface;
    let arguments = interface.numbers.iter().map(|(_, port)| {
        format!("      count = $fscanf(file, \"%h\", number); {} <= number;\n", port.name)
    });
    let moves =
        circuit.verilog.pulses.iter().map(|channel| {
            format!("\n        || circuit.{channel}_valid && circuit.{channel}_ready")
        });
    // Names from the source go in last, and hold no comment.
    TEMPLATE
        .replace("TOP_", &format!("{}_", interface.module))
        .replace("/*SETTINGS*/", &settings(circuit, bench, bytes))
        .replace("/*ARGUMENTS*/", &arguments.collect::<String>())
        .replace("/*UNKNOWNS*/", &unknowns(circuit))
        .replace("/*PORTS*/", &ports(circuit))
        .replace("/*HOSTS*/", &hosts(circuit))
        .replace("/*MOVES*/", &format!("0{}", moves.collect::<String>()))
        .replace("/*ERROR*/", if interface.failures.is_empty() { "0" } else { "error" })
        .replace("/*RESULT*/", if interface.has_result { "result" } else { "0" })
}

fn settings(circuit: &Circuit, bench: &Bench, bytes: u64) -> String {
    let (interface, latency) = (&circuit.interface, bench.latency(circuit));
    // A shift register must not start at 0.
    let seed = bench.stalls.map_or(0, |seed| seed.wrapping_mul(0x9e37_79b9)) | 1 << 31;
    let mut text = format!(
        "  localparam BYTES = {bytes}, MEMORIES = {}, LATENCY = {latency}, \
         PATIENCE = {},\n    STALLS = {}, HOSTS = {}, RESTORING = {}, SEED = 32'd{seed};\n",
        circuit.memories.list.len(),
        1000 + 4 * latency as usize
            + 16 * interface.memories.iter().map(|usage| usage.loads.len()).sum::<usize>()
                * latency as usize,
        u8::from(bench.stalls.is_some()),
        hosted(circuit).count(),
        circuit.memories.list.iter().map(|memory| memory.contents.len()).max().unwrap_or(0),
    );
    for port in interface.ports.iter().filter(|port| port.name != "clock") {
        text += &format!(
            "  {} {}{};\n",
            if port.is_input { "reg" } else { "wire" },
            range(port.width),
            port.name
        );
    }
    let names: Vec<&str> = interface.ports.iter().map(|port| &*port.name).collect();
    text + &format!("  {} circuit ({});\n", interface.module, names.join(", "))
}

/// A `valid` is never unknown, and neither is what goes with it while it is true.
fn unknowns(circuit: &Circuit) -> String {
    let outputs = circuit.interface.ports.iter().filter(|port| !port.is_input);
    let outputs = outputs.filter(|port| !port.name.ends_with("_host_word"));
    let check = |name: &str| {
        let guard = match name.rsplit_once('_') {
            None if name == "result" && !circuit.interface.failures.is_empty() => {
                "done_valid && error == 0 && ".to_owned()
            }
            None => "done_valid && ".to_owned(),
            Some((_, "valid" | "ready")) => String::new(),
            Some((channel, _)) => format!("{channel}_valid && "),
        };
        let complaint = format!("begin $display(\"@unknown {name}\"); fail; end");
        format!("      if (!failed && {guard}^{name} === 1'bx) {complaint}\n")
    };
    format!(
        "`ifndef VERILATOR\n{}`endif",
        outputs.map(|port| check(&port.name)).collect::<String>()
    )
}

/// The numbers of the memories that have a host port.
fn hosted(circuit: &Circuit) -> impl Iterator<Item = usize> {
    let (memories, usages) = (&circuit.memories.list, &circuit.interface.memories);
    (0..memories.len()).filter(|&number| usages[number].has_host_port(&memories[number]))
}

/// The host ports are served one after another.
fn hosts(circuit: &Circuit) -> String {
    let serve = |(turn, number): (usize, usize)| {
        let (stem, word) =
            (&circuit.interface.memories[number].stem, circuit.memories.list[number].word);
        format!(
            "    lanes = 0; if (served == {turn}) serve({number}, {word}, {stem}_host_word);\n    \
             {stem}_host_address <= place; {stem}_host_mask <= lanes; {stem}_host_data <= word;\n"
        )
    };
    hosted(circuit).enumerate().map(serve).collect()
}

/// A read sees the writes of earlier cycles only.
fn ports(circuit: &Circuit) -> String {
    let mut text = String::new();
    let memories = circuit.memories.list.iter().zip(&circuit.interface.memories).enumerate();
    for (number, (memory, usage)) in memories.filter(|(_, (memory, _))| memory.is_outside()) {
        let (stem, word) = (&usage.stem, memory.word);
        let moves = |port: &str| {
            format!("    if (!reset && !failed && {stem}_{port}_valid && {stem}_{port}_ready)")
        };
        if !usage.loads.is_empty() {
            text += &format!("{} read({number}, {word}, {stem}_read_address);\n", moves("read"));
            text += &format!(
                "    answer({number}); {stem}_answer_valid <= go; {stem}_answer_data <= word;\n"
            );
            let has_room = format!("tails[{number}] - heads[{number}] < RING - 1");
            text += &format!("    roll; {stem}_read_ready <= go && {has_room};\n");
        }
        if !usage.stores.is_empty() {
            let written = format!("{stem}_write_address, {stem}_write_data");
            text += &match memory.place {
                Place::Console => {
                    format!("{} $display(\"@print %0d %0d\", {written});\n", moves("write"))
                }
                _ => format!(
                    "{} write({number}, {word}, {written}, {stem}_write_mask);\n",
                    moves("write")
                ),
            };
            text += &format!("    roll; {stem}_write_ready <= go;\n");
        }
    }
    text
}
