//! One region's pure integer operations as an e-graph. All else is a leaf, or a user outside.
//!
//! A class holds only terms that are exactly equal, in their poison too. That a class may be
//! replaced by another, but not the other way round, is a term of its own: [`Term::Refines`].

use std::cmp::Ordering;

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::{Graph, Node, Region, Use, Value};
use crate::rules::{Instruction, Known};

/// The key of a note on an operation that a back end wants left as it is.
pub(crate) const PINNED: &str = "rivus.pinned";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// An anchor has no width.
    Leaf {
        value: Value,
        width: u32,
    },
    Constant(Known),
    /// An anchor is the third operand of its division. Any other spare operand is class 0.
    Apply {
        instruction: Instruction<Id>,
        width: u32,
        is_anchored: bool,
    },
    /// `of` keeps the classes that one class refines from becoming one.
    Refines {
        of: usize,
        by: Id,
    },
}

impl Term {
    pub(super) fn apply(mut instruction: Instruction<Id>, width: u32, anchor: Option<Id>) -> Term {
        instruction.operands[instruction.opcode.arity()..].fill(anchor.unwrap_or_default());
        Term::Apply { instruction, width, is_anchored: anchor.is_some() }
    }

    /// All but the children. Instructions sort first.
    fn head(&self) -> (u8, u64, u64, Option<Value>) {
        match *self {
            Term::Apply { instruction, width, .. } => (
                0,
                instruction.opcode.set(),
                u64::from(instruction.flags.bits()) << 32 | u64::from(width),
                None,
            ),
            Term::Refines { of, .. } => (1, of as u64, 0, None),
            Term::Constant(known) => (2, known.bits, known.width.into(), None),
            Term::Leaf { value, .. } => (3, 0, 0, Some(value)),
        }
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Term) -> Ordering {
        (self.head(), self.children()).cmp(&(other.head(), other.children()))
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Term) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Language for Term {
    type Discriminant = std::mem::Discriminant<Term>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(self)
    }

    fn matches(&self, other: &Term) -> bool {
        self.head() == other.head() && self.len() == other.len()
    }

    fn children(&self) -> &[Id] {
        match self {
            Term::Apply { instruction, is_anchored: true, .. } => &instruction.operands,
            Term::Apply { instruction, .. } => instruction.operands(),
            Term::Refines { by, .. } => std::slice::from_ref(by),
            _ => &[],
        }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        let count = self.children().len();
        match self {
            Term::Apply { instruction, .. } => &mut instruction.operands[..count],
            Term::Refines { by, .. } => std::slice::from_mut(by),
            _ => &mut [],
        }
    }
}

/// What is known of a class without a look at its terms.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub width: u32,
    pub constant: Option<u64>,
    /// A value of the graph that is in the class.
    pub value: Option<Value>,
}

#[derive(Default)]
pub(super) struct Summaries;

impl Analysis<Term> for Summaries {
    type Data = Summary;

    fn make(egraph: &mut EGraph<Term, Self>, term: &Term, _: Id) -> Summary {
        match *term {
            Term::Leaf { value, width } => Summary { width, constant: None, value: Some(value) },
            Term::Constant(Known { width, bits }) => {
                Summary { width, constant: Some(bits), value: None }
            }
            Term::Apply { width, .. } => Summary { width, ..Summary::default() },
            Term::Refines { by, .. } => {
                Summary { width: egraph[by].data.width, ..Summary::default() }
            }
        }
    }

    /// No summary depends on more than the width of another, so no user needs to be told.
    fn merge(&mut self, to: &mut Summary, from: Summary) -> DidMerge {
        (to.constant, to.value) = (to.constant.or(from.constant), to.value.or(from.value));
        DidMerge(false, false)
    }
}

/// A node of the region that is in the e-graph.
pub(super) struct Member {
    pub node: Node,
    pub term: Term,
    pub class: Id,
    /// The users that are not members.
    pub outside: SmallVec<[Use; 2]>,
}

#[derive(Default)]
pub(super) struct Space {
    pub egraph: EGraph<Term, Summaries>,
    /// Each after its operands.
    pub members: Vec<Member>,
    /// How many classes the region made. Each has a greater number than its operands.
    pub original_size: usize,
}

/// The instruction that `node` is, if rules may work on it.
fn member(graph: &Graph, node: Node) -> Option<Instruction<Value>> {
    if graph.note(graph.notes(node), PINNED).is_some() {
        return None;
    }
    let instruction = Instruction::of(graph, node)?;
    let is_defined =
        |&value: &Value| graph.constant(value).is_none() || graph.constant_bits(value).is_some();
    let is_held = graph.is_speculatable(node) || graph.anchor(node).is_some();
    (is_held && instruction.operands().iter().all(is_defined)).then_some(instruction)
}

impl Space {
    /// There is none for a region without arithmetic.
    pub(super) fn of(graph: &Graph, region: Region) -> Option<Space> {
        graph.nodes(region).find_map(|node| member(graph, node))?;
        let (mut space, mut classes) = (Space::default(), HashMap::<Value, Id>::new());
        for node in graph.top_down(region) {
            let Some(old) = member(graph, node) else { continue };
            let width = |value: Value| graph.types().width(graph.ty(value)).unwrap_or(0);
            let mut class = |value: Value| {
                *classes.entry(value).or_insert_with(|| {
                    let known = graph.constant_bits(value).and_then(Known::of);
                    space.egraph.add(
                        known.map_or(Term::Leaf { value, width: width(value) }, Term::Constant),
                    )
                })
            };
            let instruction =
                Instruction::new(old.opcode, old.flags, |index| class(old.operands[index]));
            let output = graph.output(node, 0);
            let term = Term::apply(instruction, width(output), graph.anchor(node).map(class));
            let class = space.egraph.add(term);
            space.egraph[class].data.value.get_or_insert(output);
            classes.insert(output, class);
            let is_outside =
                |user: &Use| !matches!(*user, Use::Input(node, _) if member(graph, node).is_some());
            let outside = graph.users(output).iter().copied().filter(is_outside).collect();
            space.members.push(Member { node, term, class, outside });
        }
        space.original_size = space.size();
        Some(space)
    }

    pub(super) fn canonical(&self, term: Term) -> Term {
        term.map_children(|child| self.egraph.find(child))
    }

    /// More than any class's number.
    pub(super) fn size(&self) -> usize {
        self.egraph.nodes().len()
    }
}
