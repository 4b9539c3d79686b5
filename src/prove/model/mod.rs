//! What the nodes of both programs compute, as terms in one table.
//!
//! Equal terms are one term, so code that is congruent needs no proof. What the solver has no
//! operator for is an unknown [`Function`] of its operands: floats, loads, calls, and the states.

mod bytes;
mod fold;
mod meaning;
mod memory;
mod place;
mod word;

use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use smallvec::SmallVec;

pub(super) use self::memory::{Contents, Step};
pub(super) use self::place::{Cell, Extent, Place};
pub(super) use self::word::Word;
use super::programs::Programs;
use super::solve::{Form, Term, Terms};
use super::words::Algebra;
use crate::ir::{BinaryOp, Flags, Op, Type};

/// The width of terms that only name something: a state, or the origin of a pointer.
pub(super) const NAME: u32 = 32;

/// One place where a loop runs. An outer loop has a lower number, and 0 is the function's body.
pub(super) type Loop = u32;

/// What a value is, as far as terms tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    /// An integer or float of at most 64 bits.
    Bits(u32),
    Pointer,
    /// A value of the type with this number, whose bits are only a name for it.
    Other(u32),
    Memory,
    Io,
}

/// A variable, or the result of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Object {
    /// The number of a symbol, or of a function's own variable.
    pub number: u32,
    pub is_local: bool,
    /// Whether only pointers with this very origin lead to it.
    pub is_private: bool,
    /// Whether the second program cannot read it.
    pub is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Function {
    Parameter {
        index: u32,
        is_restricted: bool,
    },
    /// What something is when an iteration starts: any iteration inside the loop, and the last
    /// one after it.
    Variable(Loop, u32),
    /// `iteration ->` anything.
    Unknown(u32),
    /// `iteration? ->` the origin of an object.
    Object(Object),
    /// `call, index ->` one of its results.
    Outcome,
    /// `call ->` the origin of a new object.
    Allocation,
    /// `origin ->` where it starts.
    Address,
    /// `operands... ->` what the operation with this number gives.
    Operation(u32),
    /// `iteration, operands... ->` one of the values that a `freeze` may pick.
    Frozen(u32),
    /// What stands for the bits of `undef`.
    Undef,
    /// `a, b ->` whether the exact result, signed or not, fits.
    Fits(BinaryOp, bool),
    /// `origin, address ->` whether it is in that object, or just behind it.
    Inside,
    /// Either state, when the function starts.
    Start,
    /// `io, what ->` the I/O state after it.
    Event {
        may_free: bool,
    },
    /// `memory, address ->` the value there.
    Load(Sort),
    /// `memory, origin, address, value... ->` the memory after a store of so many bytes.
    Store(Sort, u32),
    /// `memory, what ->` that memory, with whatever it leaves in the places with this number.
    Change(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Application {
    pub function: Function,
    /// Which of a [`Word`]'s terms it is.
    pub part: u8,
    pub width: u32,
    pub operands: SmallVec<[Term; 4]>,
}

/// An operation in a form that both programs share.
#[derive(PartialEq, Eq, Hash)]
struct Operation {
    op: Op,
    flags: Flags,
    details: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy)]
struct Traits {
    /// The loop with the highest number on which the term depends.
    newest: Loop,
    /// Whether it is a constant, or a choice among constants.
    is_table: bool,
}

type Set<T> = IndexSet<T, DefaultHashBuilder>;

pub(super) struct Model<'p> {
    pub programs: &'p Programs<'p>,
    pub terms: Terms,
    pub yes: Term,
    pub no: Term,
    /// The origin of all that is no pointer.
    pub nowhere: Term,
    pub start: Term,
    pub pointer_bits: u32,
    /// The work that was done besides making terms.
    pub steps: u64,
    /// The variables of the function itself, by their numbers.
    pub locals: Vec<Extent>,
    /// For each variable of `terms`, what it stands for.
    applications: Set<Application>,
    traits: Vec<Traits>,
    /// The loop around each loop.
    parents: Vec<Loop>,
    unknowns: u32,
    operations: Set<Operation>,
    texts: Set<String>,
    type_numbers: HashMap<(usize, Type), u32>,
    places: Set<Rc<[Place]>>,
    contents: HashMap<Term, Contents>,
    reads: HashMap<(Term, Cell), Word>,
    tables: HashMap<Form, Term>,
}

impl<'p> Model<'p> {
    pub fn new(programs: &'p Programs<'p>) -> Model<'p> {
        let mut terms = Terms::default();
        let (yes, no, nowhere) = (terms.truth(true), terms.truth(false), terms.int(NAME, 0));
        let mut model = Model {
            programs,
            terms,
            yes,
            no,
            nowhere,
            start: nowhere,
            pointer_bits: programs.graphs[0].types().layout().pointer_bits(0).min(64),
            steps: 0,
            locals: Vec::new(),
            applications: Set::default(),
            traits: Vec::new(),
            parents: vec![0],
            unknowns: 0,
            operations: Set::default(),
            texts: Set::default(),
            type_numbers: HashMap::new(),
            places: Set::default(),
            contents: HashMap::new(),
            reads: HashMap::new(),
            tables: HashMap::new(),
        };
        model.start = model.call(Function::Start, NAME, &[]);
        model
    }

    /// All the work so far.
    pub fn work(&self) -> u64 {
        self.steps + self.terms.work
    }

    pub fn call(&mut self, function: Function, width: u32, operands: &[Term]) -> Term {
        self.part(function, 0, width, operands)
    }

    pub fn part(&mut self, function: Function, part: u8, width: u32, operands: &[Term]) -> Term {
        let application = Application { function, part, width, operands: operands.into() };
        let number = self.applications.insert_full(application).0;
        self.terms.variable(number as u32, width)
    }

    pub fn application(&self, term: Term) -> Option<&Application> {
        let Form::Variable(number) = self.terms[term] else { return None };
        Some(&self.applications[number as usize])
    }

    pub fn function(&self, term: Term) -> Option<Function> {
        self.application(term).map(|application| application.function)
    }

    /// The operands of an operator or a function.
    pub fn operands(&self, term: Term) -> &[Term] {
        self.application(term).map_or_else(|| self.terms.operands(term), |it| &it.operands)
    }

    /// A function that was not used before.
    pub fn unknown(&mut self) -> Function {
        self.unknowns += 1;
        Function::Unknown(self.unknowns)
    }

    pub fn add_loop(&mut self, parent: Loop) -> Loop {
        self.parents.push(parent);
        self.parents.len() as Loop - 1
    }

    /// A term that tells the iterations of a loop apart.
    pub fn iteration(&mut self, of: Loop) -> Term {
        if of == 0 { self.nowhere } else { self.call(Function::Variable(of, u32::MAX), NAME, &[]) }
    }

    /// Whether `term` may differ between the iterations of a loop.
    pub fn varies(&mut self, term: Term, within: Loop) -> bool {
        if self.traits(term).newest < within {
            return false;
        }
        let (mut pending, mut seen) = (vec![term], hashbrown::HashSet::new());
        while let Some(term) = pending.pop() {
            let newest = self.traits[term.0 as usize].newest;
            if newest < within || !seen.insert(term) {
                continue;
            }
            self.steps += 1;
            let around = |&inner: &Loop| (inner > within).then(|| self.parents[inner as usize]);
            if std::iter::successors(Some(newest), around).any(|it| it == within) {
                return true;
            }
            pending.extend(self.operands(term));
        }
        false
    }

    fn traits(&mut self, term: Term) -> Traits {
        while self.traits.len() <= term.0 as usize {
            let next = Term(self.traits.len() as u32);
            let of = |operand: &Term| self.traits[operand.0 as usize];
            let newest = match self.function(next) {
                Some(Function::Variable(within, _)) => within,
                _ => self.operands(next).iter().map(|it| of(it).newest).max().unwrap_or(0),
            };
            let is_table = self.terms.constant(next).is_some()
                || self.as_choice(next).is_some_and(|it| it[1..].iter().all(|it| of(it).is_table));
            self.traits.push(Traits { newest, is_table });
        }
        self.traits[term.0 as usize]
    }
}
