//! Makes the source's names safe and distinct as Verilog identifiers.
//!
//! Every name but the module's ends in a suffix or a number, so only that one can be a keyword.

use hashbrown::HashSet;

pub(super) const FIXED_PORTS: [&str; 8] =
    ["clock", "reset", "start_valid", "start_ready", "done_valid", "done_ready", "result", "error"];

/// No stem is longer than this.
const LONGEST: usize = 100;

/// The reserved words of SystemVerilog, as which Verilator reads a file, and those that Icarus
/// adds.
const KEYWORDS: &str = "\
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic \
    before begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell \
    chandle checker class clocking cmos config const constraint context continue cover covergroup \
    coverpoint cross deassign default defparam design disable dist do edge else end endcase \
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface \
    endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable \
    endtask enum event eventually expect export extends extern final first_match for force \
    foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff ifnone \
    ignore_bins illegal_bins implements implies import incdir include initial inout input inside \
    instance int integer interconnect interface intersect join join_any join_none large let \
    liblist library local localparam logic longint macromodule mailbox matches medium modport \
    module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or \
    output package packed parameter pmos posedge primitive priority process program property \
    protected pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc \
    randcase randsequence rcmos real realtime ref reg reject_on release repeat restrict return \
    rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with \
    scalared semaphore sequence shortint shortreal showcancelled signed small soft solve specify \
    specparam static std string strong strong0 strong1 struct super supply0 supply1 \
    sync_accept_on sync_reject_on table tagged task this throughout time timeprecision timeunit \
    tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union unique unique0 \
    unsigned until until_with untyped use uwire var vectored virtual void wait wait_order wand \
    weak weak0 weak1 while wildcard wire with within wone wor wreal xnor xor";

/// Letters, digits and single underscores, with a letter first.
pub(in crate::hls) fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut plain = words.collect::<Vec<_>>().join("_");
    plain.truncate(LONGEST);
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("v{plain}") }
}

/// The function's own name, if that can be a module's. Verilator lets no port share it.
pub(super) fn module(name: &str) -> String {
    let name = name.split('(').next().filter(|it| !it.is_empty()).unwrap_or(name).trim();
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_fine =
        is_word && name.len() <= LONGEST && name.starts_with(|c: char| !c.is_ascii_digit());
    let name = if is_fine { name.to_owned() } else { plain(name) };
    let mut taken = KEYWORDS.split(' ').chain(FIXED_PORTS);
    if taken.any(|word| word == name) { name + "_top" } else { name }
}

/// The identifiers in use.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    serial: usize,
}

impl Names {
    /// A stem like `name` that is free with each of these suffixes.
    pub fn stem(&mut self, name: &str, suffixes: &[&str]) -> String {
        let (plain, mut stem) = (plain(name), plain(name));
        while suffixes.iter().any(|suffix| self.taken.contains(&format!("{stem}{suffix}"))) {
            self.serial += 1;
            stem = format!("{plain}_{}", self.serial);
        }
        self.taken.extend(suffixes.iter().map(|suffix| format!("{stem}{suffix}")));
        stem
    }

    /// `name` and a number. It is free alone, and as the stem of a channel.
    pub fn numbered(&mut self, name: &str) -> String {
        self.serial += 1;
        self.stem(&format!("{}_{}", plain(name), self.serial), &["", "_valid", "_ready"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_keeps_its_name_if_it_can() {
        let names = ["fir", "_Z3firPi", "begin", "clock", "größe", "9.x", "interface"].map(module);
        let safe = ["fir", "_Z3firPi", "begin_top", "clock_top", "gr_e", "v9_x", "interface_top"];
        assert_eq!(names, safe);
    }

    #[test]
    fn stems_differ_with_their_suffixes() {
        let mut names = Names::default();
        assert_eq!(names.stem("a", &["_write_data"]), "a");
        assert_eq!(names.stem("a.write", &["_data"]), "a_write_1");
        assert_eq!(names.numbered("*/ $x"), "x_2");
    }
}
