//! The C header for a circuit on AXI: its registers, and two functions that make a call.

use super::memory::{Memories, Place};
use super::verilog::{Boundary, Port, Register, plain};

const TEMPLATE: &str = include_str!("driver.h");

pub(super) fn write(boundary: &Boundary, registers: &[Register], memories: &Memories) -> String {
    let driver = Driver::new(boundary, registers, memories);
    let each = |is_input: bool, line: &dyn Fn(&Register) -> String| -> String {
        registers.iter().filter(|it| it.port.is_input == is_input).map(line).collect()
    };
    let arguments = each(true, &|it| driver.field(&it.port));
    let parts = [
        ("OFFSETS", driver.offsets()),
        // C has no empty structs.
        ("ARGUMENTS", if arguments.is_empty() { "  char none;\n".into() } else { arguments }),
        ("RESULTS", each(false, &|it| driver.field(&it.port))),
        ("CHECKS", each(true, &|it| driver.check(&it.port))),
        ("WRITES", each(true, &|it| driver.writes(&it.port))),
        ("READS", each(false, &|it| driver.reads(&it.port))),
    ];
    // Names from the source go in last, and hold no comment.
    let named =
        TEMPLATE.split("TOP_").map(|it| it.replace("top_", &format!("{}_", boundary.module)));
    let text = named.collect::<Vec<_>>().join(&format!("{}_", driver.prefix));
    parts.iter().fold(text, |text, (key, part)| text.replace(&format!("/*{key}*/\n"), part))
}

struct Driver<'a> {
    boundary: &'a Boundary,
    registers: &'a [Register],
    memories: &'a Memories,
    /// What the names of the macros start with.
    prefix: String,
    /// The register that holds the bus address of the shared memory, if there is one.
    base: Option<String>,
}

impl<'a> Driver<'a> {
    fn new(boundary: &'a Boundary, registers: &'a [Register], memories: &'a Memories) -> Self {
        let mut all = memories.list.iter().zip(&boundary.memories);
        let shared = all.find(|(memory, _)| memory.place == Place::Shared);
        let base = shared.map(|(_, usage)| format!("{}_base", usage.stem));
        let base = base.filter(|base| registers.iter().any(|it| it.port.name == *base));
        Driver { boundary, registers, memories, prefix: boundary.module.to_uppercase(), base }
    }

    /// The macros for the registers, and for the variables in the shared memory.
    fn offsets(&self) -> String {
        let registers = self.registers.iter().map(|Register { port, offset }| {
            let (name, verb) = (self.place(port, 0), if port.is_input { "set" } else { "read" });
            format!("#define {name} {offset:#04x} /* {} bits, {verb} */\n", port.width)
        });
        let variables = self.memories.shared().into_iter().flat_map(|it| &it.variables).map(|it| {
            let (prefix, name, start) = (&self.prefix, plain(&it.name), it.start);
            format!(
                "#define {prefix}_AT_{name} {start:#x} /* where `{name}` lies, from the base */\n"
            )
        });
        registers.chain(variables).collect()
    }

    /// The offset of one of the 32-bit words of `port`.
    fn place(&self, port: &Port, word: u32) -> String {
        // Two names may differ only in their case.
        let alike =
            self.registers.iter().filter(|it| it.port.name.eq_ignore_ascii_case(&port.name));
        let name = if alike.count() == 1 { port.name.to_uppercase() } else { port.name.clone() };
        match word {
            0 => format!("{}_{name}", self.prefix),
            _ => format!("{}_{name} + {}", self.prefix, 4 * word),
        }
    }

    /// What `port` is counted from, if it is an address in the shared memory.
    fn base_of(&self, port: &Port) -> Option<&str> {
        let mut numbers = self.boundary.numbers.iter();
        let is_address = numbers.any(|(index, it)| it == port && self.memories.is_address(*index));
        self.base.as_deref().filter(|_| is_address)
    }

    fn field(&self, port: &Port) -> String {
        let (name, bits) = (&port.name, port.width);
        if self.base_of(port).is_some() {
            format!("  uint64_t {name}; /* an address */\n")
        } else if is_array(port) {
            format!("  uint32_t {name}[{}];\n", words(port).len())
        } else {
            format!("  uint{}_t {name};\n", bits.next_power_of_two().max(8))
        }
    }

    /// Refuses an address that is neither null nor within reach of its base.
    fn check(&self, port: &Port) -> String {
        let Some(base) = self.base_of(port) else { return String::new() };
        let (own, base) = (format!("in->{}", port.name), format!("in->{base}"));
        format!("  if ({own} && ({own} <= {base} || {own} - {base} > INT32_MAX)) return -1;\n")
    }

    fn writes(&self, port: &Port) -> String {
        let own = format!("in->{}", port.name);
        let write = |word| {
            let value = match self.base_of(port) {
                Some(base) => format!("{own} ? {own} - in->{base} : 0"),
                None if is_array(port) => format!("{own}[{word}]"),
                None if word == 0 => own.clone(),
                None => format!("{own} >> 32"),
            };
            let (prefix, at) = (&self.prefix, self.place(port, word));
            format!("  {prefix}_WRITE(registers, {at}, (uint32_t)({value}));\n")
        };
        words(port).map(write).collect()
    }

    fn reads(&self, port: &Port) -> String {
        let own = format!("out->{}", port.name);
        let read = |word| {
            let value = format!("{}_READ(registers, {})", self.prefix, self.place(port, word));
            match word {
                _ if is_array(port) => format!("  {own}[{word}] = {value};\n"),
                0 => format!("  {own} = {value};\n"),
                _ => format!("  {own} |= (uint64_t){value} << 32;\n"),
            }
        };
        words(port).map(read).collect()
    }
}

fn words(port: &Port) -> std::ops::Range<u32> {
    0..port.width.div_ceil(32)
}

/// Whether `port` is too wide for any integer of C.
fn is_array(port: &Port) -> bool {
    port.width > u64::BITS
}
