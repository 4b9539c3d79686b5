//! The module around a circuit that puts it on AXI: registers for its calls, and a master for each memory.

use std::fmt::Write;

use super::boundary::{BUS_ADDRESS, Boundary, Register, Usage};
use super::{Port, module_head, range};
use crate::hls::interface::Protocol;
use crate::hls::memory::{Memories, Memory, Place};

/// The bytes in the narrowest bus.
pub(in crate::hls) const LANES: u32 = 4;

/// The bytes in a beat of a memory's master.
pub(in crate::hls) fn lanes(memory: &Memory) -> u32 {
    LANES.max(memory.word as u32)
}

fn prefixed(prefix: &str, signals: &[(&str, bool, u32)]) -> Vec<Port> {
    signals
        .iter()
        .map(|&(name, is_input, bits)| Port::new(&format!("{prefix}_{name}"), is_input, bits))
        .collect()
}

#[rustfmt::skip]
fn slave_ports(address: u32) -> Vec<Port> {
    prefixed("s_axi_control", &[
        ("awvalid", true, 1), ("awready", false, 1), ("awaddr", true, address),
        ("wvalid", true, 1), ("wready", false, 1), ("wdata", true, 32), ("wstrb", true, 4),
        ("bvalid", false, 1), ("bready", true, 1), ("bresp", false, 2),
        ("arvalid", true, 1), ("arready", false, 1), ("araddr", true, address),
        ("rvalid", false, 1), ("rready", true, 1), ("rdata", false, 32), ("rresp", false, 2),
    ])
}

#[rustfmt::skip]
fn master_ports(memory: &Memory, usage: &Usage) -> Vec<Port> {
    let (prefix, lanes) = (format!("m_axi_{}", usage.stem), lanes(memory));
    let request = |channel: &str| {
        let own = [("valid", false, 1), ("ready", true, 1), ("id", false, 1), ("addr", false, BUS_ADDRESS),
            ("len", false, 8), ("size", false, 3), ("burst", false, 2), ("cache", false, 4), ("prot", false, 3)];
        own.map(|(name, is_input, bits)| Port::new(&format!("{prefix}_{channel}{name}"), is_input, bits))
    };
    let others = prefixed(&prefix, &[
        ("rvalid", true, 1), ("rready", false, 1), ("rid", true, 1), ("rdata", true, 8 * lanes),
        ("rresp", true, 2), ("rlast", true, 1),
        ("wvalid", false, 1), ("wready", true, 1), ("wdata", false, 8 * lanes), ("wstrb", false, lanes),
        ("wlast", false, 1),
        ("bvalid", true, 1), ("bready", false, 1), ("bid", true, 1), ("bresp", true, 2),
    ]);
    request("ar").into_iter().chain(request("aw")).chain(others).collect()
}

/// Those of the outermost module.
pub(in crate::hls) fn outer_ports(boundary: &Boundary, memories: &Memories) -> Vec<Port> {
    if boundary.registers.is_none() {
        return boundary.ports.clone();
    }
    let mut ports = boundary.ports[..2].to_vec();
    ports.extend(["irq", "idle"].map(|name| Port::new(name, false, 1)));
    ports.extend(slave_ports(boundary.register_bits()));
    let masters = || boundary.reached_by(memories, Protocol::Axi);
    ports.extend(masters().flat_map(|(memory, usage)| master_ports(memory, usage)));
    let inner = inner_ports(boundary, memories);
    ports.extend(boundary.ports[2..].iter().filter(|it| !inner.contains(it)).cloned());
    ports
}

/// Those of the circuit that end within the wrapper.
fn inner_ports(boundary: &Boundary, memories: &Memories) -> Vec<Port> {
    let count = 6
        + boundary.numbers.len()
        + usize::from(boundary.result_bits > 0)
        + usize::from(!boundary.failures.is_empty());
    let served = [Protocol::Axi, Protocol::Wire]
        .into_iter()
        .flat_map(|it| boundary.reached_by(memories, it));
    let signals = served.flat_map(|(memory, usage)| usage.named(usage.signals(memory)));
    boundary.ports[2..count].iter().cloned().chain(signals).collect()
}

fn names(ports: &[Port]) -> String {
    let lines =
        ports.chunks(6).map(|line| line.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", "));
    lines.collect::<Vec<_>>().join(",\n    ")
}

pub(super) fn write(
    boundary: &Boundary,
    registers: &[Register],
    memories: &Memories,
) -> Result<String, std::fmt::Error> {
    let Boundary { module, ports, .. } = boundary;
    let mut text = module_head(module, &outer_ports(boundary, memories));
    let is_set = |port: &Port| registers.iter().any(|it| it.port == *port && port.is_input);
    for port in inner_ports(boundary, memories).iter().filter(|it| !is_set(it)) {
        writeln!(text, "  wire {}{};", range(port.width), port.name)?;
    }
    for Register { port, .. } in registers {
        writeln!(text, "  reg {}{};", range(port.width), held(port))?;
    }
    let masters: Vec<_> = boundary.reached_by(memories, Protocol::Axi).collect();
    let (count, bits) = (masters.len(), boundary.register_bits());
    writeln!(
        text,
        "  wire [{count}:0] are_quiet, have_failed;\n  wire writes;\n  reg [31:0] value;"
    )?;
    writeln!(text, "  assign {{are_quiet[{count}], have_failed[{count}]}} = 2'b10;")?;
    writeln!(
        text,
        "  wire [{}:0] are_busy;\n  assign are_busy[{} +: 2] = 2'd0;",
        2 * count + 1,
        2 * count
    )?;
    writeln!(text, "  {module}_core core (\n    {}\n  );", names(ports))?;
    let error = if boundary.failures.is_empty() { "32'd0" } else { "error" };
    writeln!(
        text,
        "  {module}_control #({bits}) control (\n    clock, reset, irq, idle, start_valid, start_ready, \
         done_valid, done_ready,\n    {error}, &are_quiet, |have_failed, writes, value,\n    {}\n  );",
        names(&slave_ports(bits))
    )?;
    for (number, (memory, usage)) in masters.into_iter().enumerate() {
        master(&mut text, module, memory, usage, (number, count))?;
    }
    register_file(&mut text, registers, bits)?;
    Ok(text + "endmodule\n")
}

/// The name of the register that holds a signal.
fn held(port: &Port) -> String {
    if port.is_input { port.name.clone() } else { format!("{}__held", port.name) }
}

fn master(
    text: &mut String,
    module: &str,
    memory: &Memory,
    usage: &Usage,
    (number, count): (usize, usize),
) -> std::fmt::Result {
    let (stem, word, [reads, writes]) =
        (&usage.stem, memory.word, [&usage.loads, &usage.stores].map(|it| !it.is_empty()));
    // A side that the circuit lacks makes no requests, and what it gives goes nowhere.
    let unused = format!("{stem}__unused");
    if !(reads && writes) {
        writeln!(text, "  wire [{}:0] {unused};", 8 * word + 1)?;
    }
    let reading = match reads {
        true => format!(
            "{stem}_read_valid, {stem}_read_ready, {stem}_read_address, {stem}_answer_valid, {stem}_answer_data"
        ),
        false => format!("1'b0, {unused}[0], 32'd0, {unused}[1], {unused}[{}:2]", 8 * word + 1),
    };
    let writing = match writes {
        true => format!(
            "{stem}_write_valid, {stem}_write_ready, {stem}_write_address, {stem}_write_data, {stem}_write_mask"
        ),
        false => format!("1'b0, {unused}[0], 32'd0, {}'d0, {word}'d0", 8 * word),
    };
    // Only the requests of one side of one master keep their order on a bus.
    let others =
        |side: usize| format!("|(are_busy & ~({}'d1 << {}))", 2 * count + 2, 2 * number + side);
    let must_wait = if memory.is_volatile {
        format!("{{{}, {}}}", others(1), others(0))
    } else {
        "2'd0".into()
    };
    let [is_signed, is_ordered] = [memory.place != Place::Shared, reads && writes].map(u8::from);
    writeln!(
        text,
        "  {module}_master #({word}, {}, {is_signed}, {is_ordered}) {stem}__master (\n    \
         clock, reset, {stem}_base, are_quiet[{number}], have_failed[{number}], are_busy[{} +: 2], {must_wait},\n    {reading},\n    {writing},\n    {}\n  );",
        lanes(memory),
        2 * number,
        names(&master_ports(memory, usage))
    )
}

/// The bits of `port`'s register from `start` on, at most `count` of them, and how many those are.
fn slice(port: &Port, start: u32, count: u32) -> (String, u32) {
    let count = count.min(port.width - start);
    let part =
        if port.width == 1 { String::new() } else { format!("[{}:{start}]", start + count - 1) };
    (held(port) + &part, count)
}

fn register_file(text: &mut String, registers: &[Register], bits: u32) -> std::fmt::Result {
    let index = |channel: &str| format!("s_axi_control_{channel}addr[{}:2]", bits - 1);
    writeln!(text, "  always @(posedge clock) begin")?;
    for Register { port, offset } in registers {
        let (name, own) = (&port.name, held(port));
        for byte in (0..port.width.div_ceil(8)).filter(|_| port.is_input) {
            let ((part, count), at) = (slice(port, 8 * byte, 8), offset + byte);
            let is_written = format!(
                "writes && {} == {}'d{} && s_axi_control_wstrb[{}]",
                index("aw"),
                bits - 2,
                at / 4,
                at % 4
            );
            writeln!(
                text,
                "    if ({is_written}) {part} <= s_axi_control_wdata[{} +: {count}];",
                8 * (at % 4)
            )?;
        }
        match &**name {
            "result" => writeln!(text, "    if (done_valid) {own} <= result;"),
            _ if port.is_input => Ok(()),
            _ if name.ends_with("_out") => writeln!(text, "    if ({name}_valid) {own} <= {name};"),
            _ => writeln!(text, "    if (start_valid || {name}) {own} <= !start_valid;"),
        }?;
        writeln!(text, "    if (reset) {own} <= {}'d0;", port.width)?;
    }
    writeln!(text, "  end\n  always @* case ({})", index("ar"))?;
    for Register { port, offset } in registers {
        for word in 0..port.width.div_ceil(32) {
            let (part, count) = slice(port, 32 * word, 32);
            writeln!(
                text,
                "    {}'d{}: value = {};",
                bits - 2,
                offset / 4 + word,
                super::logic::extended(&part, count, 32)
            )?;
        }
    }
    writeln!(text, "    default: value = 32'd0;\n  endcase")
}
