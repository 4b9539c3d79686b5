//! The functions of the C and C++ libraries and of LLVM that rivus knows by name, and their
//! effects.

use std::ops::Range;

use super::{Attribute, Graph, Node, NodeKind, Op, source_name};

/// What an imported function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    /// Nothing: it is a hint. Its result, if any, may be 0.
    Hint,
    /// `memcmp`.
    CompareBytes,
    /// `strcmp` and `strncmp`.
    CompareStrings,
    Length,
    /// Any other function that works on its operands alone.
    Plain,
    /// [`Library::OUTSIDE`].
    Outside,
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
    /// It asks about the process's surroundings, or opens a file there.
    Environment,
    /// It has a function called after `main`, with or without an argument.
    AtExit,
    /// It sets up or ends C++'s streams, which any file that includes `<iostream>` does.
    Streams,
    Exit,
    /// It never returns, since the program has gone wrong.
    Fail,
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

    /// The name of the test whether an address is past the end of its object, for those who know
    /// that. To say no is always right.
    pub(crate) const OUTSIDE: &str = "rivus.outside";

    /// The function called `name`.
    pub(crate) fn named(name: &str) -> Option<Library> {
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return Some(match intrinsic.split('.').collect::<Vec<_>>()[..] {
                [
                    "assume" | "prefetch" | "donothing" | "lifetime" | "invariant" | "sideeffect",
                    ..,
                ]
                | ["var", "annotation", ..]
                | ["experimental", "noalias", ..]
                | ["is", "constant", ..] => Library::Hint,
                ["expect" | "threadlocal", ..] => Library::Plain,
                ["trap" | "debugtrap" | "ubsantrap"] => Library::Fail,
                ["stacksave" | "stackrestore", ..] => Library::Stack,
                _ => return None,
            });
        }
        Some(match name {
            "rv_loop_bound" => Library::Hint,
            _ if name.starts_with(Library::OUTSIDE) => Library::Outside,
            "memcmp" | "bcmp" => Library::CompareBytes,
            "strcmp" | "strncmp" => Library::CompareStrings,
            "strlen" => Library::Length,
            "abs" | "labs" | "llabs" | "exp" | "memchr" | "pow" | "sqrt" | "strcat" | "strchr"
            | "strcpy" | "strncpy" | "strrchr" => Library::Plain,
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
            "getenv" | "fopen" | "fopen64" | "system" => Library::Environment,
            _ if name.starts_with("_ZNSt14basic_ofstream") => Library::Environment,
            "atexit" | "__cxa_atexit" => Library::AtExit,
            "_ZNSt8ios_base4InitC1Ev" | "_ZNSt8ios_base4InitD1Ev" => Library::Streams,
            "exit" | "_exit" | "_Exit" | "quick_exit" => Library::Exit,
            "abort"
            | "__assert_fail"
            | "__assert_rtn"
            | "__cxa_allocate_exception"
            | "__cxa_pure_virtual" => Library::Fail,
            _ => return None,
        })
    }

    /// What the function of this name does to arithmetic that no back end can follow.
    pub(crate) fn floating_state(name: &str) -> Option<&'static str> {
        match name {
            "__errno_location" | "__error" | "__errno" | "_errno" => Some("`errno`"),
            "fesetround" | "fegetround" | "llvm.set.rounding" | "llvm.get.rounding"
            | "llvm.flt.rounds" => Some("a change or a test of the rounding mode"),
            _ if name.starts_with("llvm.experimental.constrained.") => {
                Some("arithmetic with another rounding mode, or with exceptions,")
            }
            "__mulsc3" | "__muldc3" | "__divsc3" | "__divdc3" => {
                Some("a complex product or quotient without `--clang-arg=-fcx-limited-range`")
            }
            "fetestexcept" | "feclearexcept" | "feraiseexcept" | "fegetenv" | "fesetenv" => {
                Some("an exception flag of `fenv.h`")
            }
            _ => None,
        }
    }

    /// Whether the intrinsic of this name, after `llvm.`, looks at the frame of the function that
    /// calls it.
    pub(crate) fn reads_frame(intrinsic: &str) -> bool {
        [
            "va_start",
            "frameaddress",
            "returnaddress",
            "addressofreturnaddress",
            "localescape",
            "eh.",
        ]
        .iter()
        .any(|prefix| intrinsic.starts_with(prefix))
    }

    /// The function that a system's headers have turned into `name`, and the arguments that they
    /// have added to check the size of a buffer.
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
        let name = graph.types().signature(symbol.ty).map(|_| graph.text(symbol.name))?;
        let fails = || {
            graph.attributes(node).has(Attribute::NoReturn)
                && !name.contains("longjmp")
                && !name.ends_with("_exit")
        };
        Library::named(name).or_else(|| fails().then_some(Library::Fail))
    }

    /// Whether `node` is a call of [`Library::Fail`].
    pub(crate) fn fails(graph: &Graph, node: Node) -> bool {
        matches!(graph.op(node), Some(Op::Call(_)))
            && graph.callee(node).and_then(|callee| Library::imported_by(graph, callee))
                == Some(Library::Fail)
    }

    /// What has happened if the [`Library::Fail`] of this name is called.
    pub(crate) fn failure(name: &str) -> String {
        let plain = source_name(name);
        match &*plain {
            "abort" => "the program aborts".into(),
            _ if name.starts_with("__assert") => "an assertion fails".into(),
            _ if name.starts_with("llvm.") => "the program traps".into(),
            "__cxa_allocate_exception" | "__cxa_throw" | "__cxa_rethrow" => {
                "an exception is thrown".into()
            }
            _ if let Some(kind) = plain.strip_prefix("std::__throw_") => {
                format!("an exception is thrown: {kind}")
            }
            _ if name.contains("panic") => format!("the program panics in `{plain}`"),
            _ => format!("`{plain}` is called, which never returns"),
        }
    }

    pub(crate) fn callbacks(self) -> Callbacks {
        use Library::*;
        match self {
            Hint | CompareBytes | CompareStrings | Length | Plain | Outside | Stack => {
                Callbacks::None
            }
            Allocate | AllocateZeros | AllocateOtherwise | Free | Print | Write => Callbacks::Hooks,
            Random | Environment | AtExit | Streams | Exit | Fail => Callbacks::Any,
        }
    }
}
