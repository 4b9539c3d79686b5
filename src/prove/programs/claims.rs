//! What the second program states that the first does not, and that no proof shows to be true.
//!
//! A false attribute is undefined behaviour. Most have no meaning as terms, so they are compared as
//! words: one that may harm must have been there before.

use super::{AFTER, BEFORE, Programs};
use crate::ir::{Attribute, Graph, Node, NodeKind, Op, Subject, Traits, UNMODELLED};

/// The promises of a function that hold of all that it calls.
const INHERITED: [&str; 6] =
    ["mustprogress", "nocallback", "nofree", "nosync", "nounwind", "willreturn"];

const PROMISED: [(Traits, &str); 5] = [
    (Traits::CONSTANT, "constant"),
    (Traits::NO_READ, "no_read"),
    (Traits::NO_WRITE, "no_write"),
    (Traits::NO_IO, "no_io"),
    (Traits::ALLOCATES, "allocates"),
];

#[derive(Clone, Copy, PartialEq)]
struct Claim<'g> {
    subject: Subject,
    word: &'g str,
    attribute: Attribute,
}

/// Why there is no proof, if there is a claim in the way.
type Objection = Option<String>;

impl<'g> Programs<'g> {
    /// What is newly said of a `function`, or of a variable or import that it names. One without a
    /// twin is held against the function whose proof looks into it, the `root`.
    pub(in crate::prove) fn new_claim_of(&self, function: usize, root: usize) -> Objection {
        let (graph, lambda) = (self.graphs[AFTER], self.symbols[function].nodes[AFTER]?);
        let named = graph.inputs(lambda).filter_map(|it| self.symbol_at(AFTER, it));
        let mut others = named
            .filter_map(|it| self.symbols[it].nodes[BEFORE].zip(self.symbols[it].nodes[AFTER]));
        self.of_function(function, root)
            .or_else(|| others.find_map(|(old, new)| self.of_other(old, new)))
    }

    /// What the `new` call or access says that the `old` one does not.
    pub(in crate::prove) fn new_claim_at(&self, old: Option<Node>, new: Node) -> Objection {
        let [before, after] = self.graphs;
        if old.is_some_and(|it| self.is_edit && self.have_same_notes(it, new)) {
            return None;
        }
        let is_tail = |graph: &Graph, call| {
            graph.note(graph.notes(call), "tail").is_some_and(|it| it != "notail")
        };
        if is_tail(after, new)
            && !old.is_some_and(|it| is_tail(before, it))
            && has_frame(after, new)
        {
            return Some(unproved("tail"));
        }
        let (mut known, mut claims) =
            (old.map_or(Vec::new(), |it| claims(before, it)), claims(after, new));
        let callee =
            after.callee(new).map(|it| (it, self.symbols[self.numbers[AFTER][&it]].nodes[BEFORE]));
        let passing = match callee {
            Some((own, twin)) if twin.is_none() || old.is_none() => self::claims(after, own),
            _ => known.clone(),
        };
        if let Some(objection) = other_passing(&passing, &claims) {
            return Some(objection);
        }
        known.extend(
            old.and_then(|it| before.callee(it))
                .into_iter()
                .flat_map(|it| self::claims(before, it)),
        );
        claims.retain(|it| !matches!(it.attribute, Attribute::NoUndef | Attribute::Passing));
        first_new(&known, &claims, self.is_edit && callee.is_some_and(|it| it.1.is_none()))
    }

    /// What the reader has left out of these functions of the second program more often than of
    /// those of the first.
    pub(in crate::prove) fn new_omission(&self, functions: [&[(usize, Node)]; 2]) -> Objection {
        let [mut old, new] = [BEFORE, AFTER].map(|side| {
            let graph = self.graphs[side];
            Vec::from_iter(functions[side].iter().flat_map(|it| unmodelled(graph, it.1)))
        });
        let is_new = |word: &&str| {
            old.iter().position(|it| it == word).map(|at| old.swap_remove(at)).is_none()
        };
        new.into_iter().find(is_new).map(unproved)
    }

    fn have_same_notes(&self, old: Node, new: Node) -> bool {
        let [before, after] = self.graphs;
        before.read_notes(before.notes(old)).eq(after.read_notes(after.notes(new)))
    }

    fn of_function(&self, function: usize, root: usize) -> Objection {
        let ([before, after], shared) = (self.graphs, &self.symbols[function]);
        let lambda = shared.nodes[AFTER]?;
        if shared.nodes[BEFORE].is_some_and(|it| self.have_same_notes(it, lambda)) {
            return None;
        }
        let mut new = claims(after, lambda);
        // An edit may drop parameters.
        let forerunner = || before.find_symbol(shared.name).filter(|_| self.is_edit);
        let old = match (shared.nodes[BEFORE], shared.nodes[BEFORE].or_else(forerunner)) {
            (Some(twin), _) if let Some(objection) = other_passing(&claims(before, twin), &new) => {
                return Some(objection);
            }
            (_, Some(old)) => claims(before, old),
            (_, None) => {
                let mut all = claims(before, self.symbols[root].nodes[BEFORE]?);
                all.retain(|it| {
                    INHERITED.contains(&it.word)
                        || matches!(it.attribute, Attribute::Features(_) | Attribute::Licence(_))
                });
                all
            }
        };
        new.retain(|it| {
            !matches!(it.attribute, Attribute::NoUndef | Attribute::Passing)
                && !self.is_plain_to_see(function, it)
        });
        first_new(&old, &new, shared.nodes[BEFORE].is_none() && self.is_edit)
    }

    /// Whether `claim` holds of a function because that calls nothing, and touches too little.
    fn is_plain_to_see(&self, function: usize, claim: &Claim) -> bool {
        let (graph, shared) = (self.graphs[AFTER], &self.symbols[function]);
        let is_quiet = |op: &Op| {
            op.is_pure()
                || op.takes_anchor()
                || matches!(op, Op::Alloca { .. } | Op::Split(_) | Op::Join | Op::Unreachable)
        };
        let is_leaf = |lambda: Node| {
            graph.nodes_within(graph.body(lambda)).all(|it| graph.op(it).is_none_or(is_quiet))
        };
        let is_kept = match claim.word {
            "memory(none)" | "readnone" => {
                shared.summary.reads.is_empty() && shared.summary.writes.is_empty()
            }
            "memory(read)" | "readonly" => shared.summary.writes.is_empty(),
            word => word == "norecurse" || INHERITED.contains(&word),
        };
        claim.subject == Subject::Whole && is_kept && shared.nodes[AFTER].is_some_and(is_leaf)
    }

    /// The same for a symbol that has no proof of its own.
    fn of_other(&self, old: Node, new: Node) -> Objection {
        let [before, after] = self.graphs;
        let (NodeKind::Import(was), NodeKind::Import(is)) = (before.kind(old), after.kind(new))
        else {
            return None;
        };
        let gained = PROMISED.iter().find(|it| (is.traits - was.traits).contains(it.0));
        let has_grown = !after.is_function(new)
            && !before.is_function(old)
            && (before.types().size(was.ty) < after.types().size(is.ty)
                || super::alignment(before, old) < super::alignment(after, new));
        let [old, new] = match self.have_same_notes(old, new) {
            true => Default::default(),
            false => [claims(before, old), claims(after, new)],
        };
        let objection = other_passing(&old, &new)
            .or_else(|| first_new(&old, &new, false))
            .or_else(|| gained.map(|it| unproved(it.1)))
            .or_else(|| {
                has_grown.then(|| "more size or alignment is taken for granted".to_owned())
            });
        objection.map(|it| format!("{it}, for `{}`", after.text(is.name)))
    }
}

/// What is said of `node` that may change what a program does.
fn claims(graph: &Graph, node: Node) -> Vec<Claim<'_>> {
    let is_symbol = graph.symbol(node).is_some();
    let dropped = unmodelled(graph, node).filter(|_| !is_symbol);
    let all = graph
        .spelled_attributes(node)
        .chain(dropped.map(|it| (Subject::Whole, it, Attribute::Promise)));
    let all = all.map(|(subject, word, attribute)| Claim { subject, word, attribute });
    all.filter(may_harm).collect()
}

fn unmodelled(graph: &Graph, node: Node) -> impl Iterator<Item = &str> {
    graph.read_notes(graph.notes(node)).filter(|it| it.0 == UNMODELLED).map(|it| it.1)
}

fn may_harm(claim: &Claim) -> bool {
    use Attribute::*;
    match claim.attribute {
        Promise | Passing | NoUndef | NoAlias | ByVal(_) | CallerFrame(_) | NoSync | NoReturn
        | ArgumentMemory | Naked | Coroutine | FlushesDenormals(_) | Licence(_) | Features(_)
        | UnknownSetting(_) | Unknown(_) => true,
        Align(_) => claim.subject != Subject::Whole,
        // These only forbid, or are compared where the symbols are paired.
        Hint
        | NoInline
        | AlwaysInline
        | OptNone
        | FramePointer
        | NoDuplicate
        | NoMerge
        | Convergent
        | ReturnsTwice
        | StrictFloats
        | NullIsValid
        | NoBuiltin
        | NoBuiltins(_)
        | Mode(_)
        | Restraint(_)
        | VectorWidth(_)
        | Linkage(_)
        | Local
        | UnnamedAddress
        | ThreadLocal
        | ExternallyInitialized
        | Section(_)
        | Pragma
        | Triple(_)
        | SemanticInterposition
        | StartupAssembly => false,
    }
}

fn first_new(old: &[Claim], new: &[Claim], is_renumbered: bool) -> Objection {
    let is_old = |claim: &Claim| {
        old.iter().any(|it| it.word == claim.word && (is_renumbered || it.subject == claim.subject))
    };
    new.iter().find(|it| !is_old(it)).map(|it| unproved(it.word))
}

/// Caller and callee must agree on these, so none may come or go.
fn other_passing(old: &[Claim], new: &[Claim]) -> Objection {
    let is_odd =
        |it: &&Claim| it.attribute == Attribute::Passing && old.contains(it) != new.contains(it);
    let odd = new.iter().chain(old).find(is_odd)?;
    Some(format!("values are passed in another way, with or without `{}`", odd.word))
}

fn unproved(word: &str) -> String {
    format!("`{word}` is new, and may not hold")
}

/// Whether the function around `call` has anything on its stack that a callee might see.
fn has_frame(graph: &Graph, call: Node) -> bool {
    graph.enclosing_symbol(call).is_some_and(|function| {
        graph.symbol(function).is_some_and(|it| it.traits.contains(Traits::FIXED_FRAME))
            || graph
                .nodes_within(graph.body(function))
                .any(|it| matches!(graph.op(it), Some(Op::Alloca { .. })))
    })
}
