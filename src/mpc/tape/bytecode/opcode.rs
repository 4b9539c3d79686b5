//! The instructions that rivus writes, as MP-SPDZ 0.4.2 numbers and lays them out.

macro_rules! opcodes {
    ($($name:ident = $code:literal $layout:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(strum::FromRepr, strum::Display)]
        #[cfg_attr(test, derive(strum::VariantArray))]
        #[strum(serialize_all = "snake_case")]
        #[repr(u16)]
        pub(in crate::mpc::tape) enum Opcode {
            $($name = $code,)*
        }

        impl Opcode {
            /// A letter for each argument: `s`, `c`, `i`, `b` and `d` for a register of class `s`,
            /// `c`, `ci`, `sb` and `cb`, `n` for 32 bits and `l` for 64. If there is a `*`, a count
            /// of the arguments comes first, and the letters after it repeat.
            pub(super) fn layout(self) -> &'static str {
                match self {
                    $(Opcode::$name => $layout,)*
                }
            }
        }
    };
}

opcodes! {
    Ldi = 0x01 "cn",
    Ldsi = 0x02 "sn",
    Ldmc = 0x03 "cl",
    Ldms = 0x04 "sl",
    Stmc = 0x05 "cl",
    Stms = 0x06 "sl",
    Ldmci = 0x07 "ci",
    Ldmsi = 0x08 "si",
    Stmci = 0x09 "ci",
    Stmsi = 0x0a "si",
    Movc = 0x0b "cc",
    Movs = 0x0c "ss",
    Reqbl = 0x12 "n",
    Use = 0x17 "nnl",
    UseInp = 0x18 "nnl",
    Crash = 0x1b "i",
    Addc = 0x20 "ccc",
    Adds = 0x21 "sss",
    Addm = 0x22 "ssc",
    Addci = 0x23 "ccn",
    Addsi = 0x24 "ssn",
    Subc = 0x25 "ccc",
    Subs = 0x26 "sss",
    Subml = 0x27 "ssc",
    Submr = 0x28 "scs",
    Prefixsums = 0x2d "ss",
    Picks = 0x2e "ssnn",
    Concats = 0x2f "s*ns",
    Mulc = 0x30 "ccc",
    Mulm = 0x31 "ssc",
    Mulci = 0x32 "ccn",
    Mulsi = 0x33 "ssn",
    Floordivc = 0x3b "ccc",
    Dabit = 0x58 "sb",
    Edabit = 0x59 "s*b",
    Randomfulls = 0x5d "s",
    Andc = 0x70 "ccc",
    Xorc = 0x71 "ccc",
    Orc = 0x72 "ccc",
    Shlci = 0x82 "ccn",
    Shrci = 0x83 "ccn",
    Jmp = 0x90 "n",
    Jmpnz = 0x91 "in",
    Jmpeqz = 0x92 "in",
    Ltc = 0x95 "iii",
    Eqc = 0x97 "iii",
    Ldint = 0x9a "in",
    Addint = 0x9b "iii",
    Subint = 0x9c "iii",
    Mulint = 0x9d "iii",
    Open = 0xa5 "n*cs",
    Muls = 0xa6 "*nsss",
    // Each group starts with its own length, which is no register.
    Dotprods = 0xa8 "*s",
    TruncPr = 0xa9 "*ssnn",
    Matmuls = 0xaa "*sssnnn",
    Privateoutput = 0xad "*nncs",
    Check = 0xaf "",
    PrintRegPlain = 0xb3 "c",
    PrintChar = 0xb4 "n",
    PrintStr = 0xb5 "n",
    Pubinput = 0xb6 "c",
    Writefileshare = 0xbd "i*s",
    Readfileshare = 0xbe "ii*s",
    CondPrintStr = 0xbf "cn",
    Convint = 0xc0 "ci",
    Convmodp = 0xc1 "icnn",
    Ldmint = 0xca "il",
    Stmint = 0xcb "il",
    Movint = 0xd0 "ii",
    Incint = 0xd1 "iinnn",
    PrintFloatPrec = 0xe0 "n",
    CondPrintPlain = 0xe1 "ccc",
    Nplayers = 0xe2 "i",
    Playerid = 0xe4 "i",
    UseEdabit = 0xe5 "nnl",
    Active = 0xe9 "n",
    // A group starts with its kind, which may add registers and a number.
    Inputmixed = 0xf2 "*n",
    Inputpersonal = 0xf5 "*nnsc",
    Gensecshuffle = 0xfb "in",
    Applyshuffle = 0xfc "*nssnin",
    Delshuffle = 0xfd "i",
    Xors = 0x200 "*nbbb",
    Bitdecs = 0x203 "b*b",
    Bitcoms = 0x204 "b*b",
    Ldbits = 0x20a "bnn",
    Ands = 0x20b "*nbbb",
    Trans = 0x20c "n*b",
    Andm = 0x20e "nbbd",
    Nots = 0x20f "nbb",
    Notcb = 0x212 "ndd",
    Reveal = 0x214 "*ndb",
    Ldmcb = 0x217 "dl",
    Stmcb = 0x218 "dl",
    Xorcb = 0x219 "nddd",
    Shrcbi = 0x21d "ddn",
    Shlcbi = 0x21e "ddn",
    Convcintvec = 0x21f "c*d",
    Convcbit = 0x230 "id",
    Convcbitvec = 0x231 "nid",
    Ldmsb = 0x240 "bl",
    Stmsb = 0x241 "bl",
    Ldmsbi = 0x242 "bi",
    Stmsbi = 0x243 "bi",
    Movsb = 0x244 "nbb",
    Inputb = 0x246 "*nnnb",
    Split = 0x248 "ns*b",
    Convcbit2s = 0x249 "nbd",
}

/// An instruction starts with 64 bits: its vector size, above this many for its opcode.
pub(super) const OPCODE_BITS: u32 = 10;

/// The kinds of groups in `inputmixed`.
pub(in crate::mpc::tape) const INTEGER: u32 = 0;
pub(in crate::mpc::tape) const FIXED: u32 = 1;
pub(in crate::mpc::tape) const FLOAT: u32 = 2;

/// The layout of a group of that kind.
pub(in crate::mpc::tape) fn input_layout(kind: i32) -> &'static str {
    match kind.cast_unsigned() {
        FIXED => "nsnn",
        FLOAT => "nssssnn",
        _ => "nsn",
    }
}
