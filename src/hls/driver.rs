//! The C header for a circuit on AXI: its registers, and two functions that make a call.

use std::fmt::{self, Write};

use super::memory::Memories;
use super::verilog::{Boundary, Port, Register, plain};

const TEMPLATE: &str = include_str!("driver.h");

pub(super) fn write(
    boundary: &Boundary,
    registers: &[Register],
    memories: &Memories,
) -> Result<String, fmt::Error> {
    let shared = memories.list.iter().zip(&boundary.memories).find(|it| it.0.tag == 0);
    let base = shared.map(|(_, usage)| format!("{}_base", usage.stem));
    let base = base.filter(|base| registers.iter().any(|it| it.port.name == *base));
    let is_address = |port: &Port| {
        base.is_some()
            && boundary.numbers.iter().any(|(index, it)| it == port && memories.is_address(*index))
    };
    let upper = boundary.module.to_uppercase();
    let [mut offsets, mut arguments, mut results, mut checks, mut writes, mut reads] =
        [const { String::new() }; 6];
    for Register { port, offset } in registers {
        let (name, bits) = (&port.name, port.width);
        // Two names may differ only in their case.
        let is_unique =
            registers.iter().filter(|it| it.port.name.eq_ignore_ascii_case(name)).count() == 1;
        let place =
            format!("{upper}_{}", if is_unique { name.to_uppercase() } else { name.clone() });
        writeln!(
            offsets,
            "#define {place} {offset:#04x} /* {bits} bits, {} */",
            if port.is_input { "set" } else { "read" }
        )?;
        let fields: &mut String = if port.is_input { &mut arguments } else { &mut results };
        match bits {
            _ if is_address(port) => writeln!(fields, "  uint64_t {name}; /* an address */"),
            ..=64 => writeln!(fields, "  uint{}_t {name};", bits.next_power_of_two().max(8)),
            _ => writeln!(fields, "  uint32_t {name}[{}];", bits.div_ceil(32)),
        }?;
        for word in 0..bits.div_ceil(32) {
            let at = if word == 0 { place.clone() } else { format!("{place} + {}", 4 * word) };
            let (own, read) = (
                format!("{}->{name}", if port.is_input { "in" } else { "out" }),
                format!("{upper}_READ(registers, {at})"),
            );
            let value = match (&base, bits, word) {
                (Some(base), ..) if is_address(port) => {
                    writeln!(
                        checks,
                        "  if ({own} && ({own} <= in->{base} || {own} - in->{base} > INT32_MAX)) return -1;"
                    )?;
                    format!("{own} ? {own} - in->{base} : 0")
                }
                (_, 65.., _) => format!("{own}[{word}]"),
                (.., 0) => own.clone(),
                _ => format!("{own} >> 32"),
            };
            match (port.is_input, bits, word) {
                (true, ..) => {
                    writeln!(writes, "  {upper}_WRITE(registers, {at}, (uint32_t)({value}));")
                }
                (_, ..=64, 1) => writeln!(reads, "  {own} |= (uint64_t){read} << 32;"),
                _ => writeln!(reads, "  {value} = {read};"),
            }?;
        }
    }
    for variable in shared.iter().flat_map(|(memory, _)| &memory.variables) {
        let name = plain(&variable.name);
        writeln!(
            offsets,
            "#define {upper}_AT_{name} {:#x} /* where `{name}` lies, from the base */",
            variable.start
        )?;
    }
    if arguments.is_empty() {
        arguments += "  char none;\n";
    }
    let parts = [
        ("OFFSETS", offsets),
        ("ARGUMENTS", arguments),
        ("RESULTS", results),
        ("CHECKS", checks),
        ("WRITES", writes),
        ("READS", reads),
    ];
    // Names from the source go in last, and hold no comment.
    let named =
        TEMPLATE.split("TOP_").map(|it| it.replace("top_", &format!("{}_", boundary.module)));
    let text = named.collect::<Vec<_>>().join(&format!("{upper}_"));
    Ok(parts.iter().fold(text, |text, (key, part)| text.replace(&format!("/*{key}*/\n"), part)))
}
