//! What attributes and linkages mean.
//!
//! They are stored as notes, in LLVM's spelling, so that they are written as they were read. Each
//! list of notes gets its meaning once, when it is interned: the two cannot disagree, and all other
//! code sees only [`Attribute`]s. Words that rivus treats alike share a variant.

mod edit;
mod spelling;

pub(super) use self::spelling::decode;
pub(crate) use self::spelling::{attribute_keywords, attribute_words};
use super::{Graph, Name, Node, Traits};

/// The key of a note for each promise that the reader has left out of a node or a function.
pub(crate) const UNMODELLED: &str = "unmodelled";

/// Something that is said of a symbol, a call, a parameter, a loop or the whole program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Attribute {
    /// Advice to a code generator or linker, which changes no result.
    Hint,
    /// A fact that no pass needs, or that the symbol's traits hold.
    Promise,
    /// Which registers or stack slots carry a value.
    Passing,

    /// The value is neither poison nor undefined.
    NoUndef,
    /// While the function runs, no other pointer leads to what this one does.
    NoAlias,
    /// The pointer is a multiple of this.
    Align(u64),
    /// The callee gets its own copy of this many bytes.
    ByVal(u64),
    /// The parameter is a piece of the caller's frame.
    CallerFrame(Name),

    /// The function waits for no other thread.
    NoSync,
    NoReturn,
    /// The function's accesses go through its arguments.
    ArgumentMemory,
    NoInline,
    AlwaysInline,
    /// The function is not to be optimized.
    OptNone,
    /// The function keeps a frame pointer.
    FramePointer,
    /// No call may be copied.
    NoDuplicate,
    /// No two calls may be merged.
    NoMerge,
    /// A call depends on which threads make it together, and so on its place in the control flow.
    Convergent,
    /// The body is assembly, with no frame.
    Naked,
    ReturnsTwice,
    /// The function is yet to be split where it suspends.
    Coroutine,
    /// Rounding modes and floating-point exceptions matter.
    StrictFloats,
    /// Denormal numbers may count as zero, in this way.
    FlushesDenormals(Name),
    /// There may be an object at address 0.
    NullIsValid,
    /// The callee is not the library's function of that name.
    NoBuiltin,
    /// Within the function, these library functions are not to be assumed or called.
    NoBuiltins(Name),
    /// A way to generate code, such as a sanitizer, that holds for a function as a whole.
    Mode(Name),
    /// Something that the function's code must not do.
    Restraint(Name),
    /// Something that the function's code may do, such as assume that there is no NaN.
    Licence(Name),
    /// The processor's features, each after `+` or `-`, with commas between.
    Features(Name),
    /// The bits of the widest vector that must be passed whole.
    VectorWidth(u32),

    Linkage(Linkage),
    /// No other shared library supplies the symbol.
    Local,
    /// The symbol may share its address with another.
    UnnamedAddress,
    ThreadLocal,
    /// The variable may be written before the program starts.
    ExternallyInitialized,
    Section(Section),

    /// The source asks for something to be done to the loop.
    Pragma,

    /// The program's target.
    Triple(Name),
    /// Another shared library may supply any symbol that is not [`Attribute::Local`].
    SemanticInterposition,
    /// Assembly outside all functions adds to what runs before or after `main`.
    StartupAssembly,

    /// A `"key"="value"` that rivus does not know.
    UnknownSetting(Name),
    /// A keyword that rivus does not know.
    Unknown(Name),
}

/// How the linker treats a symbol. These are LLVM's linkages of the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Linkage {
    External,
    Internal,
    Private,
    AvailableExternally,
    Linkonce,
    LinkonceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

/// What the loader does with a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Plain,
    /// It calls the functions listed there before `main`, those of low priority first.
    Constructors(i64),
    /// It calls them after `main`, in the opposite order.
    Destructors(i64),
    /// It runs something from there, in a way that rivus does not model.
    Startup(Name),
}

/// What an attribute is said of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Whole,
    Result,
    Parameter(usize),
}

/// How far a symbol's definition can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Definition {
    /// It is the one that the program uses.
    Exact,
    /// The linker may pick another translation of the same source. This one can be copied, but may
    /// have been optimized, so what it is seen to do or return need not hold of the other.
    Equivalent,
    /// The linker may pick anything.
    Replaceable,
}

/// An argument that points to a value, of which the callee gets its own copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copied {
    pub argument: usize,
    pub size: u64,
    pub align: u64,
    /// The alignment that the original is sure to have.
    pub stated: u64,
}

/// The meaning of one list of notes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    whole: Vec<Attribute>,
    parts: Vec<(Subject, Attribute)>,
    copied: Vec<Copied>,
}

impl Attributes {
    pub(super) const NONE: &Attributes =
        &Attributes { whole: Vec::new(), parts: Vec::new(), copied: Vec::new() };

    fn new(list: impl Iterator<Item = (Subject, Attribute)>) -> Attributes {
        let mut this = Attributes::default();
        for (subject, attribute) in list {
            match subject {
                Subject::Whole if this.has(attribute) => {}
                Subject::Whole => this.whole.push(attribute),
                _ if attribute == Attribute::Promise => {}
                _ => this.parts.push((subject, attribute)),
            }
        }
        for &part in &this.parts {
            if let (Subject::Parameter(argument), Attribute::ByVal(size)) = part {
                let stated = this.alignment(argument);
                let (align, stated) = (stated.unwrap_or(8), stated.unwrap_or(1));
                this.copied.push(Copied { argument, size, align, stated });
            }
        }
        this
    }

    /// Those of the node as a whole.
    pub(crate) fn whole(&self) -> impl Iterator<Item = Attribute> + Clone {
        self.whole.iter().copied()
    }

    /// Those of the node, its parameters and its result.
    pub(crate) fn all(&self) -> impl Iterator<Item = Attribute> {
        self.whole().chain(self.parts.iter().map(|part| part.1))
    }

    /// Whether the node as a whole has `attribute`.
    pub(crate) fn has(&self, attribute: Attribute) -> bool {
        self.whole.contains(&attribute)
    }

    /// Whether a parameter or the result has `attribute`.
    pub(crate) fn part_has(&self, subject: Subject, attribute: Attribute) -> bool {
        self.parts.contains(&(subject, attribute))
    }

    /// Whether there is a keyword that may mean anything.
    pub(crate) fn has_unknown(&self) -> bool {
        self.all().any(|attribute| matches!(attribute, Attribute::Unknown(_)))
    }

    /// The alignment that is stated for a parameter.
    pub(crate) fn alignment(&self, parameter: usize) -> Option<u64> {
        self.parts.iter().find_map(|&part| match part {
            (Subject::Parameter(index), Attribute::Align(bytes)) if index == parameter => {
                Some(bytes)
            }
            _ => None,
        })
    }

    /// The `byval` parameters or arguments.
    pub(crate) fn copied(&self) -> &[Copied] {
        &self.copied
    }

    /// What is left of a function's `traits`, given these attributes of it or of a call.
    pub(crate) fn restrict(&self, traits: Traits) -> Traits {
        use Attribute::*;
        self.all().fold(traits, |traits, attribute| match attribute {
            // On the I/O state, a call is neither merged, moved nor removed.
            Convergent | NoMerge | StrictFloats | UnknownSetting(_) => traits - Traits::NO_IO,
            Unknown(_) => traits - Traits::NO_IO - Traits::NO_READ - Traits::NO_WRITE,
            // The copy is made before the callee starts.
            ByVal(_) | CallerFrame(_) => traits - Traits::NO_READ,
            _ => traits,
        })
    }

    pub(crate) fn linkage(&self) -> Linkage {
        let linkage = |it| if let Attribute::Linkage(linkage) = it { Some(linkage) } else { None };
        self.whole().find_map(linkage).unwrap_or(Linkage::External)
    }

    pub(crate) fn section(&self) -> Option<Section> {
        self.whole().find_map(|it| if let Attribute::Section(it) = it { Some(it) } else { None })
    }
}

impl Graph {
    /// What the notes on `node` mean.
    pub(crate) fn attributes(&self, node: Node) -> &Attributes {
        self.meaning(self.notes(node))
    }

    /// Each attribute of `node`, with what it is said of and the word that says it.
    pub(crate) fn spelled_attributes(
        &self,
        node: Node,
    ) -> impl Iterator<Item = (Subject, &str, Attribute)> {
        let words = self.read_notes(self.notes(node)).flat_map(|(key, text)| {
            let subject = spelling::subject(key).or((key == "cc").then_some(Subject::Whole));
            subject
                .into_iter()
                .flat_map(move |it| attribute_words(text).map(move |word| (it, key, word)))
        });
        let pairs = Vec::from_iter(self.read_notes(self.notes(node)));
        words.map(move |(subject, key, word)| match key {
            "cc" => (subject, word, Attribute::Passing),
            _ => (subject, word, spelling::meaning(&pairs, key, word, &mut |it| self.interned(it))),
        })
    }

    /// What the notes on the program as a whole mean.
    pub(crate) fn module_attributes(&self) -> &Attributes {
        self.meaning(self.module_notes())
    }

    /// How far the definition of the symbol `node` can be trusted.
    pub(crate) fn definition(&self, node: Node) -> Definition {
        let attributes = self.attributes(node);
        let by_linkage = match attributes.linkage() {
            Linkage::Internal | Linkage::Private | Linkage::External => Definition::Exact,
            Linkage::AvailableExternally | Linkage::LinkonceOdr | Linkage::WeakOdr => {
                Definition::Equivalent
            }
            Linkage::Linkonce | Linkage::Weak | Linkage::Common => Definition::Replaceable,
            Linkage::Appending | Linkage::ExternWeak => Definition::Replaceable,
        };
        let is_preempted = self.module_attributes().has(Attribute::SemanticInterposition)
            && !attributes.has(Attribute::Local)
            && !matches!(attributes.linkage(), Linkage::Internal | Linkage::Private);
        let is_replaceable = is_preempted
            || attributes.has(Attribute::ExternallyInitialized)
            || self.symbol(node).is_some_and(|it| it.traits.contains(Traits::INTERPOSABLE));
        if is_replaceable { Definition::Replaceable } else { by_linkage }
    }

    /// Whether the linker may put anything in the place of the symbol `node`.
    pub(crate) fn is_replaceable(&self, node: Node) -> bool {
        self.definition(node) == Definition::Replaceable
    }

    /// Whether the function around `node` has an attribute that passes `test`.
    pub(crate) fn is_under(&self, node: Node, test: impl Fn(Attribute) -> bool) -> bool {
        let function = self.may_have(&test).then(|| self.enclosing_symbol(node)).flatten();
        function.is_some_and(|function| self.attributes(function).whole().any(test))
    }

    /// Whether denormal numbers may count as zero where `node` is.
    pub(crate) fn flushes_denormals(&self, node: Node) -> bool {
        self.is_under(node, |it| matches!(it, Attribute::FlushesDenormals(_)))
    }
}
