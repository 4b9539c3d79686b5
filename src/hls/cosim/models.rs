//! What the test bench does at each port, in each cycle. A read sees the writes of earlier cycles only.

use std::fmt::{Result, Write};

use crate::hls::Circuit;
use crate::hls::interface::Protocol;
use crate::hls::memory::{Memory, Place};
use crate::hls::verilog::{Register, SIDES, Usage, channels, lanes};

/// The declarations that the models need, and their statements.
#[derive(Default)]
pub(super) struct Models {
    pub declarations: String,
    pub statements: String,
    /// What is done before and after the next call's memory is loaded, if that call runs already.
    pub run_on: String,
    pub resume: String,
}

impl Models {
    pub fn new(circuit: &Circuit) -> std::result::Result<Models, std::fmt::Error> {
        let mut models = Models::default();
        let memories = circuit.memories.list.iter().zip(&circuit.boundary.memories).enumerate();
        for (number, (memory, usage)) in
            memories.filter(|(_, it)| it.0.is_outside() && !it.1.is_idle())
        {
            match memory.protocol {
                Protocol::Handshake => models.handshake(number, memory, usage),
                Protocol::Bram => models.block_ram(number, memory, usage),
                Protocol::Wire => models.wire(number, memory, usage),
                Protocol::Axi => models.slave(number, memory, usage),
                Protocol::Stream if usage.loads.is_empty() => models.sink(number, memory, usage),
                Protocol::Stream => models.source(number, memory, usage),
            }?;
        }
        let hosted =
            circuit.memories.list.iter().enumerate().filter(|it| it.1.place == Place::Hosted);
        for (number, _) in hosted {
            writeln!(models.run_on, "          pass_over({number});")?;
        }
        circuit.boundary.registers.iter().try_for_each(|it| models.processor(circuit, it))?;
        Ok(models)
    }

    fn handshake(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        let (out, stem, word) = (&mut self.statements, &usage.stem, memory.word);
        let moves =
            |port: &str| format!("    if (is_live && {stem}_{port}_valid && {stem}_{port}_ready)");
        if !usage.loads.is_empty() {
            writeln!(out, "{} ask({number}, {word}, {stem}_read_address);", moves("read"))?;
            writeln!(
                out,
                "    answer({number}); {stem}_answer_valid <= go; {stem}_answer_data <= word;"
            )?;
            writeln!(out, "    roll; {stem}_read_ready <= go && has_room({number});")?;
        }
        if !usage.stores.is_empty() {
            let (written, moves) =
                (format!("{stem}_write_address, {stem}_write_data"), moves("write"));
            match memory.place {
                Place::Console => writeln!(out, "{moves} print({written});"),
                _ => {
                    writeln!(out, "{moves} write({number}, {word}, {written}, {stem}_write_mask);")
                }
            }?;
            writeln!(out, "    roll; {stem}_write_ready <= go;")?;
        }
        Ok(())
    }

    /// A port that does not read gives noise.
    fn block_ram(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        let (out, word, bits) = (&mut self.statements, memory.word, 8 * memory.word as u32);
        let name = |port: usize| format!("{}_{}", usage.stem, SIDES[port]);
        for port in (0..2).filter(|&port| !usage.readers[port].is_empty()) {
            let own = name(port);
            let reads = if usage.writes_at(memory, port) {
                format!(" && !{own}_mask")
            } else {
                String::new()
            };
            writeln!(self.declarations, "  reg [{}:0] {own}__late;", bits * memory.latency - 1)?;
            writeln!(out, "    roll; word = {{WORD/4{{random}}}};")?;
            writeln!(
                out,
                "    if (is_live && {own}_enable{reads}) read({number}, {word}, {own}_address);"
            )?;
            writeln!(out, "    {own}__late = {{{own}__late, word[{}:0]}};", bits - 1)?;
            writeln!(out, "    {own}_word <= {own}__late >> {};", bits * (memory.latency - 1))?;
        }
        for own in (0..2).filter(|&port| usage.writes_at(memory, port)).map(name) {
            let written = format!("{own}_address, {own}_data");
            match memory.place {
                Place::Console => {
                    writeln!(out, "    if (is_live && {own}_enable) print({written});")
                }
                _ => writeln!(
                    out,
                    "    if (is_live && {own}_enable) write({number}, {word}, {written}, {own}_mask);"
                ),
            }?;
        }
        Ok(())
    }

    fn wire(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        let (stem, word) = (&usage.stem, memory.word);
        writeln!(
            self.statements,
            "    if (is_live && {stem}_out_valid) write({number}, {word}, 0, {stem}_out, -1);"
        )
    }

    fn slave(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        let (out, bus, lanes) =
            (&mut self.statements, format!("m_axi_{}", usage.stem), lanes(memory));
        let burst = |way: &str| {
            format!("{number}, {lanes}, {bus}_{way}addr, {bus}_{way}len, {bus}_{way}size")
        };
        writeln!(out, "    {{{bus}_rid, {bus}_rresp, {bus}_bid, {bus}_bresp}} <= 0;")?;
        writeln!(
            out,
            "    if (is_live && {bus}_arvalid && {bus}_arready) ask_burst({});",
            burst("ar")
        )?;
        writeln!(
            out,
            "    answer({number}); {{{bus}_rvalid, {bus}_rlast}} <= {{go, is_last}}; {bus}_rdata <= word;"
        )?;
        writeln!(out, "    roll; {bus}_arready <= go && has_room({number});")?;
        writeln!(
            out,
            "    if (is_live && {bus}_awvalid && {bus}_awready) take_burst({});",
            burst("aw")
        )?;
        writeln!(
            out,
            "    if (is_live && {bus}_wvalid && {bus}_wready) take_beat({number}, {bus}_wdata, {bus}_wstrb);"
        )?;
        writeln!(out, "    acknowledge({number}, {lanes}); {bus}_bvalid <= go;")?;
        writeln!(out, "    roll; {bus}_awready <= go; roll; {bus}_wready <= go;")
    }

    /// A circuit that asks whether a value waits must find one as long as the C does.
    fn source(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        if memory.stream.is_some() {
            writeln!(self.run_on, "          set_aside({number});")?;
            writeln!(self.resume, "          take_up({number});")?;
        }
        let (out, stem) = (&mut self.statements, &usage.stem);
        let may_stall = if memory.is_polled {
            "1".to_owned()
        } else {
            format!("(go || {stem}_tvalid && !{stem}_tready)")
        };
        writeln!(
            out,
            "    if (is_live && {stem}_tvalid && {stem}_tready) advance({});",
            turn(number, memory, 0)
        )?;
        writeln!(
            out,
            "    roll; locate({}); {stem}_tvalid <= is_there && {may_stall};",
            turn(number, memory, 0)
        )?;
        channels(memory).iter().try_for_each(|channel| {
            writeln!(
                out,
                "    get(here + {}, {}); {stem}_{} <= number;",
                channel.offset, channel.bits, channel.name
            )
        })
    }

    fn sink(&mut self, number: usize, memory: &Memory, usage: &Usage) -> Result {
        let (out, stem, turn) = (&mut self.statements, &usage.stem, turn(number, memory, 4));
        writeln!(
            out,
            "    if (is_live && {stem}_tvalid && {stem}_tready) begin\n      locate({turn});"
        )?;
        writeln!(
            out,
            "      make_room({number}, {});",
            memory.stream.as_ref().map_or(memory.word as u32, |it| it.size)
        )?;
        for channel in channels(memory) {
            writeln!(
                out,
                "      put(here + {}, {}, {stem}_{});",
                channel.offset, channel.bits, channel.name
            )?;
        }
        writeln!(out, "      advance({turn});\n    end\n    roll; {stem}_tready <= go;")
    }

    /// Makes each call as a driver would, and shows it to the bench as if there were no bus.
    fn processor(&mut self, circuit: &Circuit, registers: &[Register]) -> Result {
        let words = |is_input: bool| {
            let own = registers.iter().filter(move |it| it.port.is_input == is_input);
            own.flat_map(|it| (0..it.port.width.div_ceil(32)).map(move |word| (it, word)))
        };
        let memories = circuit.memories.list.iter().zip(&circuit.boundary.memories).enumerate();
        for (number, (_, usage)) in
            memories.filter(|(_, it)| it.0.protocol == Protocol::Axi && !it.1.is_idle())
        {
            writeln!(self.statements, "    {}_base = ORIGIN + base[{number}];", usage.stem)?;
        }
        let mut sets: Vec<(u32, String)> = words(true)
            .map(|(it, word)| (it.offset + 4 * word, format!("{} >> {}", it.port.name, 32 * word)))
            .collect();
        sets.extend([(Register::INTERRUPT, "1".to_owned()), (Register::CONTROL, "1".to_owned())]);
        let mut cases = [String::new(), String::new(), String::new()];
        for (step, (offset, value)) in sets.iter().enumerate() {
            writeln!(
                cases[0],
                "        {step}: begin s_axi_control_awaddr <= {offset}; s_axi_control_wdata <= {value}; end"
            )?;
        }
        let gets: Vec<_> = words(false).collect();
        for (step, (Register { port, offset }, word)) in gets.iter().enumerate() {
            let own = if *word == 0 { "0".to_owned() } else { format!("{}__got", port.name) };
            writeln!(cases[1], "        {step}: s_axi_control_araddr <= {};", offset + 4 * word)?;
            writeln!(
                cases[2],
                "        {step}: {}__got = {own} | s_axi_control_rdata << {};",
                port.name,
                32 * word
            )?;
        }
        let mut results = String::new();
        for Register { port, .. } in registers {
            let (name, range) = (&port.name, format!("[{}:0]", port.width - 1));
            writeln!(self.declarations, "  reg {range} {name} = 0, {name}__got;")?;
            match (port.is_input, name.ends_with("_valid")) {
                (true, _) => Ok(()),
                (false, true) => writeln!(
                    results,
                    "      {name} <= step == SETS + GETS + 1 && s_axi_control_rvalid && {name}__got;"
                ),
                (false, false) => writeln!(results, "      {name} <= {name}__got;"),
            }?;
        }
        writeln!(
            self.declarations,
            "  localparam SETS = {}, GETS = {};\n  integer step = -1;",
            sets.len(),
            gets.len()
        )?;
        writeln!(
            self.declarations,
            "  reg start_valid, start_ready = 0, done_valid = 0, done_ready;\n  reg [31:0] error;"
        )?;
        let [sets, addresses, values] = cases;
        let parts =
            [("SETS", sets), ("ADDRESSES", addresses), ("VALUES", values), ("RESULTS", results)];
        let fill = |text: String, (key, part): (&str, String)| {
            text.replace(&format!("/*{key}*/\n"), &part)
        };
        self.statements += &parts.into_iter().fold(include_str!("processor.v").to_owned(), fill);
        Ok(())
    }
}

/// What tells the bench's tasks where a stream's next value is. `counter` is the offset of the count
/// of such values in an `hls::stream`.
fn turn(number: usize, memory: &Memory, counter: u32) -> String {
    match &memory.stream {
        Some(queue) => {
            format!("{number}, {counter}, {}, {}, {}", queue.size, queue.start, queue.room)
        }
        None => format!("{number}, 0, {}, 0, 0", memory.word),
    }
}
