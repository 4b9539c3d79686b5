//! The functions of the C and C++ libraries and of LLVM that rivus knows by name, and their effects.

use std::ops::Range;

use super::{Graph, Node, NodeKind};

/// What an imported function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    /// Nothing: it is a hint. Its result, if any, may be 0.
    Hint,
    /// It gives its first argument.
    Identity,
    Abs,
    /// `memcmp`.
    CompareBytes,
    /// `strcmp` and `strncmp`.
    CompareStrings,
    Length,
    /// Any other function that works on its operands alone.
    Plain,
    /// `malloc` and `new`.
    Allocate,
    /// `calloc`.
    AllocateZeros,
    /// Any other way to get a block of the heap.
    AllocateOtherwise,
    Free,
    /// It saves or restores the stack.
    Stack,
    /// It prints its arguments on the standard output.
    Print,
    /// Any other function that formats or writes text.
    Write,
    /// It sets or advances the sequence of `rand`.
    Random,
    /// It asks about the process's surroundings.
    Environment,
    /// It has a function called after `main`, with or without an argument.
    AtExit,
    /// It sets up or ends C++'s streams, which any file that includes `<iostream>` does.
    Streams,
    Exit,
    Abort,
}

/// Which of the program's own code a library function may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callbacks {
    None,
    /// A hook that the program supplies, such as `_write`, but never `main`.
    Hooks,
    Any,
}

impl Library {
    /// The name under which [`Library::Allocate`] gets room to record a call of `atexit`.
    pub(crate) const EXIT_ENTRY: &str = "atexit.entry";

    /// The function called `name`.
    pub(crate) fn named(name: &str) -> Option<Library> {
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return Some(match intrinsic.split('.').collect::<Vec<_>>()[..] {
                ["assume" | "prefetch" | "donothing" | "lifetime" | "invariant", ..]
                | ["experimental", "noalias", ..]
                | ["is", "constant", ..] => Library::Hint,
                ["expect" | "threadlocal", ..] => Library::Identity,
                ["stacksave" | "stackrestore", ..] => Library::Stack,
                _ => return None,
            });
        }
        Some(match name {
            "rv_loop_bound" => Library::Hint,
            "abs" | "labs" | "llabs" => Library::Abs,
            "memcmp" | "bcmp" => Library::CompareBytes,
            "strcmp" | "strncmp" => Library::CompareStrings,
            "strlen" => Library::Length,
            "exp" | "memchr" | "pow" | "sqrt" | "strcat" | "strchr" | "strcpy" | "strncpy"
            | "strrchr" => Library::Plain,
            "malloc" | "_Znwm" | "_Znam" | "_Znwj" | "_Znaj" | Library::EXIT_ENTRY => {
                Library::Allocate
            }
            "calloc" => Library::AllocateZeros,
            "realloc" | "aligned_alloc" | "posix_memalign" => Library::AllocateOtherwise,
            _ if name.starts_with("_Znw") || name.starts_with("_Zna") => Library::AllocateOtherwise,
            _ if name == "free" || name.starts_with("_Zdl") || name.starts_with("_Zda") => {
                Library::Free
            }
            "printf" | "puts" | "putchar" | "rv_output" => Library::Print,
            "fprintf" | "fputc" | "fputs" | "fwrite" | "snprintf" | "sprintf" => Library::Write,
            "rand" | "random" | "srand" | "srandom" => Library::Random,
            "getenv" => Library::Environment,
            "atexit" | "__cxa_atexit" => Library::AtExit,
            "_ZNSt8ios_base4InitC1Ev" | "_ZNSt8ios_base4InitD1Ev" => Library::Streams,
            "exit" => Library::Exit,
            "abort" | "__assert_fail" | "__assert_rtn" => Library::Abort,
            _ => return None,
        })
    }

    /// The function that a system's headers have turned into `name`, and the arguments that they have
    /// added to check the size of a buffer.
    pub(crate) fn plain(name: &str) -> (&str, Range<usize>) {
        // Apple's give some functions a label in assembly, such as `_fputs$UNIX2003`.
        let name = name.strip_prefix("\u{1}_").and_then(|it| it.split('$').next()).unwrap_or(name);
        let plain = name.strip_prefix("__").and_then(|it| it.strip_suffix("_chk")).unwrap_or("");
        match plain {
            "printf" | "vprintf" => (plain, 0..1),
            "fprintf" | "vfprintf" => (plain, 1..2),
            "sprintf" | "vsprintf" => (plain, 1..3),
            "snprintf" | "vsnprintf" => (plain, 2..4),
            "strcpy" | "stpcpy" | "strcat" => (plain, 2..3),
            "memcpy" | "memmove" | "memset" | "strncpy" | "strncat" => (plain, 3..4),
            _ => (name, 0..0),
        }
    }

    /// The function that `node` imports.
    pub(crate) fn imported_by(graph: &Graph, node: Node) -> Option<Library> {
        let NodeKind::Import(symbol) = graph.kind(node) else { return None };
        graph.types().signature(symbol.ty).and_then(|_| Library::named(graph.text(symbol.name)))
    }

    pub(crate) fn callbacks(self) -> Callbacks {
        use Library::*;
        match self {
            Hint | Identity | Abs | CompareBytes | CompareStrings | Length | Plain | Stack => {
                Callbacks::None
            }
            Allocate | AllocateZeros | AllocateOtherwise | Free | Print | Write => Callbacks::Hooks,
            Random | Environment | AtExit | Streams | Exit | Abort => Callbacks::Any,
        }
    }
}
