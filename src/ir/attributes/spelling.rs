//! The words of LLVM 14 to 22, and the attribute that each stands for.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::{Attribute, Attributes, Section, Subject};
use crate::ir::Name;

/// The priority of a constructor that states none.
const LAST_PRIORITY: i64 = 65535;

/// How a word becomes an attribute.
#[derive(Clone, Copy)]
enum Reading {
    Is(Attribute),
    /// From its whole spelling.
    Named(fn(Name) -> Attribute),
    /// From its argument, in [`with_argument`].
    Parsed,
}

use Reading::{Is, Named, Parsed};

/// What may stand on a function, a call, a parameter or a result.
#[rustfmt::skip]
const KEYWORDS: &[(Reading, &str)] = &[
    (Is(Attribute::Hint), "alignstack builtin cold coro_elide_safe \
        coro_only_destroy_when_complete hot hybrid_patchable inlinehint jumptable minsize \
        nocf_check nonlazybind optdebug optforfuzzing optsize skipprofile uwtable"),
    (Is(Attribute::Promise), "allocalign allockind allocptr allocsize captures dead_on_return \
        dead_on_unwind dereferenceable dereferenceable_or_null immarg \
        inaccessiblemem_or_argmemonly inaccessiblememonly initializes mustprogress nocallback \
        nocapture nocreateundeforpoison nodivergencesource nofpclass nofree nonnull norecurse \
        nounwind range readnone readonly returned speculatable willreturn writable \
        writeonly"),
    (Is(Attribute::Passing), "addrspace byref elementtype inreg nest noext signext sret \
        swiftasync swiftself zeroext"),
    (Named(Attribute::CallerFrame), "inalloca preallocated swifterror"),
    (Named(Attribute::Mode), "disable_sanitizer_instrumentation fn_ret_thunk_extern noprofile \
        nosanitize_bounds nosanitize_coverage safestack sanitize_address sanitize_alloc_token \
        sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_numerical_stability \
        sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type \
        shadowcallstack ssp sspreq sspstrong vscale_range"),
    (Named(Attribute::Restraint), "noimplicitfloat noredzone speculative_load_hardening"),
    (Is(Attribute::AlwaysInline), "alwaysinline"),
    (Is(Attribute::ArgumentMemory), "argmemonly"),
    (Is(Attribute::Convergent), "convergent"),
    (Is(Attribute::Coroutine), "presplitcoroutine"),
    (Is(Attribute::Naked), "naked"),
    (Is(Attribute::NoAlias), "noalias"),
    (Is(Attribute::NoBuiltin), "nobuiltin"),
    (Is(Attribute::NoDuplicate), "noduplicate"),
    (Is(Attribute::NoReturn), "noreturn"),
    (Is(Attribute::NoInline), "noinline"),
    (Is(Attribute::NoMerge), "nomerge"),
    (Is(Attribute::NoSync), "nosync"),
    (Is(Attribute::NoUndef), "noundef"),
    (Is(Attribute::NullIsValid), "null_pointer_is_valid"),
    (Is(Attribute::OptNone), "optnone"),
    (Is(Attribute::ReturnsTwice), "returns_twice"),
    (Is(Attribute::StrictFloats), "strictfp"),
    (Parsed, "align byval memory"),
];

/// What else may stand in the head of a symbol.
#[rustfmt::skip]
const CLAUSES: &[(Reading, &str)] = &[
    (Is(Attribute::Hint), "code_model comdat default dllexport dllimport dso_preemptable \
        local_unnamed_addr no_sanitize_address no_sanitize_hwaddress partition \
        sanitize_address_dyninit"),
    (Is(Attribute::Local), "dso_local hidden protected"),
    (Is(Attribute::ExternallyInitialized), "externally_initialized"),
    (Is(Attribute::ThreadLocal), "thread_local"),
    (Is(Attribute::UnnamedAddress), "unnamed_addr"),
    (Named(Attribute::Mode), "gc"),
    (Parsed, "section"),
];

/// The keys of attributes in quotes.
#[rustfmt::skip]
const SETTINGS: &[(Reading, &str)] = &[
    (Is(Attribute::Hint), "alloc-family alloc-variant-zeroed bss-section \
        correctly-rounded-divide-sqrt-fp-math darwin-stkchk-strong-link data-section \
        disable-tail-calls dontcall-error dontcall-warn fentry-call frame-pointer-is-omitted \
        function-inline-cost-multiplier implicit-section-name indirect-tls-seg-refs \
        modular-format no-trapping-math no_callee_saved_registers no_caller_saved_registers \
        patchable-function patchable-function-entry patchable-function-prefix \
        prefer-vector-width reciprocal-estimates relro-section rodata-section \
        sample-profile-suffix-elision-policy stack-protector-buffer-size stackrealign target-abi \
        target-cpu trap-func-name tune-cpu uniform-work-group-size vector-function-abi-variant \
        warn-stack-size zero-call-used-regs"),
    (Named(Attribute::Mode), "branch-protection-pauth-lr branch-target-enforcement \
        guarded-control-stack ptrauth-auth-traps ptrauth-calls ptrauth-indirect-gotos \
        ptrauth-returns sign-return-address sign-return-address-key split-stack \
        use-sample-profile use-soft-float"),
    (Named(Attribute::Restraint), "no-inline-line-tables no-jump-tables no-stack-arg-probe \
        probe-stack stack-probe-size"),
    (Parsed, "approx-func-fp-math denormal-fp-math denormal-fp-math-f32 frame-pointer \
        less-precise-fpmad min-legal-vector-width no-infs-fp-math no-nans-fp-math \
        no-signed-zeros-fp-math target-features unsafe-fp-math"),
];

/// The words that are followed by their argument, with only a space between.
const LEADING: [&str; 6] = ["align", "cc", "code_model", "gc", "partition", "section"];

/// How the names of sections start from which a loader runs code.
const STARTUP_SECTIONS: [&str; 8] =
    [".init", ".fini", ".preinit", ".ctors", ".dtors", ".CRT$", "__mod_init", "__mod_term"];

/// The keywords that may stand on a function, a call, a parameter or a result.
pub(crate) fn attribute_keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().flat_map(|row| row.1.split(' '))
}

/// Each attribute in a list of them, with its argument.
pub(crate) fn attribute_words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        let (mut depth, mut is_quoted) = (0, false);
        let end = text.char_indices().find(|&(at, c)| {
            is_quoted ^= c == '"';
            match c {
                _ if is_quoted => {}
                '(' | '{' => depth += 1,
                ')' | '}' => depth -= 1,
                _ if depth > 0 => {}
                ',' => return true,
                _ if c.is_whitespace() => {
                    let (before, after) = (text[..at].trim_end(), text[at..].trim_start());
                    let awaits = before.ends_with('=') || LEADING.contains(&before);
                    return !(awaits || after.starts_with(['=', '(']));
                }
                _ => {}
            }
            false
        });
        let word;
        (word, text) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        (!word.is_empty()).then_some(word)
    })
}

/// What a list of notes means. Keys that are not LLVM's mean nothing.
pub(in crate::ir) fn decode(
    pairs: &[(&str, &str)],
    intern: &mut dyn FnMut(&str) -> Name,
) -> Attributes {
    let mut list = Vec::new();
    for &(key, text) in pairs {
        match subject(key) {
            Some(subject) => list.extend(
                attribute_words(text).map(|word| (subject, meaning(pairs, key, word, intern))),
            ),
            None => list.extend(of_note(key, text, intern).map(|it| (Subject::Whole, it))),
        }
    }
    Attributes::new(list.into_iter())
}

/// What the note under `key` speaks of, if it is a list of attributes.
pub(super) fn subject(key: &str) -> Option<Subject> {
    match key {
        "attributes" | "linkage" | "prefix" | "unnamed" | "suffix" => Some(Subject::Whole),
        "result" => Some(Subject::Result),
        _ => key.strip_prefix("param.")?.parse().ok().map(Subject::Parameter),
    }
}

/// The meaning of a note that is not a list of attributes.
fn of_note(key: &str, text: &str, intern: &mut dyn FnMut(&str) -> Name) -> Option<Attribute> {
    match key {
        "cc" => Some(Attribute::Passing),
        "loop" => Some(Attribute::Pragma),
        "attached" => attribute_words(text)
            .find(|word| word.starts_with("gc "))
            .map(|collector| Attribute::Mode(intern(collector))),
        "header" if text.starts_with("target") => {
            Some(Attribute::Triple(intern(text.split('"').nth(1)?)))
        }
        "header" if text.starts_with("module") => {
            let mut words = text.split(['"', ' ', ',']).flat_map(|it| it.split("\\22"));
            words
                .any(|word| is_startup(word.trim_start_matches("\\09")))
                .then_some(Attribute::StartupAssembly)
        }
        "trailer" => {
            let (_, value) = text.split_once("!\"SemanticInterposition\"")?;
            (!value.contains("i32 0")).then_some(Attribute::SemanticInterposition)
        }
        _ => None,
    }
}

/// The meaning of one `word` in the note `key` of `pairs`.
pub(super) fn meaning(
    pairs: &[(&str, &str)],
    key: &str,
    word: &str,
    intern: &mut dyn FnMut(&str) -> Name,
) -> Attribute {
    type Table = HashMap<&'static str, Reading>;
    fn table(rows: &[(Reading, &'static str)]) -> Table {
        rows.iter().flat_map(|&(it, words)| words.split(' ').map(move |word| (word, it))).collect()
    }
    static BARE: LazyLock<Table> = LazyLock::new(|| table(&[KEYWORDS, CLAUSES].concat()));
    static QUOTED: LazyLock<Table> = LazyLock::new(|| table(SETTINGS));

    let (table, (head, rest), unknown): (&Table, _, fn(Name) -> Attribute) = match word
        .strip_prefix('"')
    {
        Some(it) => (&QUOTED, it.split_once('"').unwrap_or((it, "")), Attribute::UnknownSetting),
        None => (&BARE, word.split_once(['(', ' ', '=']).unwrap_or((word, "")), Attribute::Unknown),
    };
    let known = match table.get(head) {
        Some(&Is(attribute)) => Some(attribute),
        Some(Named(attribute)) => Some(attribute(intern(word))),
        // The type's size is in a note of its own.
        Some(Parsed) if head == "byval" => {
            let size = pairs.iter().find(|pair| pair.0.strip_suffix(".byval") == Some(key));
            size.and_then(|pair| pair.1.parse().ok()).map(Attribute::ByVal)
        }
        Some(Parsed) => {
            with_argument(word, head, rest.trim_matches(['=', ' ', '"', '(', ')']), intern)
        }
        None if head.starts_with("no-builtin") => Some(Attribute::NoBuiltins(intern(head))),
        None => head.parse().ok().map(Attribute::Linkage),
    };
    known.unwrap_or_else(|| unknown(intern(head)))
}

fn with_argument(
    word: &str,
    head: &str,
    argument: &str,
    intern: &mut dyn FnMut(&str) -> Name,
) -> Option<Attribute> {
    Some(match (head, argument) {
        ("align", _) => {
            Attribute::Align(argument.parse().ok().filter(|it: &u64| it.is_power_of_two())?)
        }
        ("memory", _) if argument.starts_with("argmem") => Attribute::ArgumentMemory,
        ("memory", _) => Attribute::Promise,
        ("section", _) => Attribute::Section(section(argument, intern)),
        ("target-features", _) => Attribute::Features(intern(argument)),
        ("min-legal-vector-width", _) => Attribute::VectorWidth(argument.parse().ok()?),
        (_, "none" | "false" | "ieee" | "ieee,ieee") => Attribute::Hint,
        ("frame-pointer", _) => Attribute::FramePointer,
        _ if head.starts_with("denormal") => Attribute::FlushesDenormals(intern(word)),
        _ => Attribute::Licence(intern(head)),
    })
}

fn section(name: &str, intern: &mut dyn FnMut(&str) -> Name) -> Section {
    let priority = |table: &str| match name.strip_prefix(table)? {
        "" => Some(LAST_PRIORITY),
        suffix => suffix.strip_prefix('.')?.parse::<u32>().ok().map(i64::from),
    };
    match (priority(".init_array"), priority(".fini_array")) {
        (Some(priority), _) => Section::Constructors(priority),
        (_, Some(priority)) => Section::Destructors(priority),
        _ if name == ".preinit_array" => Section::Constructors(-1),
        _ if name.split(',').any(|it| is_startup(it.trim())) => Section::Startup(intern(name)),
        _ => Section::Plain,
    }
}

/// Names such as `.init.text` and `.initial` only look the part.
fn is_startup(section: &str) -> bool {
    let mut rests = STARTUP_SECTIONS.iter().filter_map(|start| section.strip_prefix(start));
    rests.any(|rest| {
        rest.is_empty()
            || rest.starts_with(['_', 'X'])
            || rest.strip_prefix('.').is_some_and(|number| number.parse::<u32>().is_ok())
    })
}
