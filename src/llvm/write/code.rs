//! A function on its way out: blocks of instructions.
//!
//! Until [`super::ssa`] has run, a gamma's output and a loop variable are *variables*, which edges
//! assign. An edge can then be redirected without regard for dominance.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::ir::{Flags, Int, MatchTable, Name, Node, Notes, Op};
use crate::llvm::flow::Flow;
use crate::llvm::types::Ty;

/// An index into [`Code::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Local(pub u32);

impl Local {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into the module's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fixed(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Local(Local),
    Fixed(Fixed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A parameter, or the result of an instruction or a phi.
    Value,
    Variable,
    /// A variable that always equals this predicate, but is assigned a constant by each arm of a
    /// branch on it. It lets a second branch be threaded, and is never written out.
    Shadow(Operand),
}

#[derive(Clone, Debug)]
pub(super) struct LocalData {
    pub ty: Ty,
    pub name: Option<Name>,
    pub role: Role,
    /// The block that defines it.
    pub home: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Instruction<'g> {
    pub op: Cow<'g, Op>,
    pub operands: SmallVec<[Operand; 3]>,
    pub result: Option<Local>,
    pub flags: Flags,
    pub notes: Notes,
    /// The type that each operand is written with, once [`super::spell`] has run.
    pub types: SmallVec<[Ty; 3]>,
    /// What is allocated, indexed or called.
    pub subject: Option<Ty>,
}

impl<'g> Instruction<'g> {
    pub fn new(op: Cow<'g, Op>, operands: &[Operand], result: Option<Local>) -> Self {
        let (flags, notes, types) = (Flags::empty(), Notes::NONE, SmallVec::new());
        Instruction { op, operands: operands.into(), result, flags, notes, types, subject: None }
    }
}

/// How a branch picks its arm.
#[derive(Clone, Debug)]
pub(super) struct Test<'g> {
    pub key: Operand,
    /// Maps the key to the arm. Without it, the key is the arm.
    pub table: Option<&'g MatchTable>,
    /// Whether the two arms are exchanged.
    pub is_negated: bool,
    /// A shadow that holds the arm.
    pub hint: Option<Local>,
    /// The arms that some key picks, which are those with an edge.
    pub arms: SmallVec<[u32; 2]>,
}

impl Test<'_> {
    /// The edge for an arm of the table, or for a key if there is no table.
    pub fn edge(&self, arm: u32) -> Option<usize> {
        self.arms.binary_search(&(arm ^ u32::from(self.is_negated))).ok()
    }

    pub fn edge_for_key(&self, key: &Int) -> Option<usize> {
        self.edge(self.table.map_or(key.to_u64().unwrap_or(0) as u32, |table| table.arm(key)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Edge {
    pub target: usize,
    /// These happen all at once.
    pub copies: Vec<(Local, Operand)>,
    /// The theta that repeats by this edge.
    pub repeats: Option<Node>,
}

#[derive(Clone, Debug, Default)]
pub(super) enum End<'g> {
    #[default]
    Unreachable,
    Return(Option<Operand>),
    Jump,
    Branch(Box<Test<'g>>),
}

#[derive(Clone, Debug)]
pub(super) struct Phi {
    pub result: Local,
    /// One for each of the block's predecessors.
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block<'g> {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction<'g>>,
    pub end: End<'g>,
    pub edges: SmallVec<[Edge; 2]>,
    /// The block starts a loop, and no edge may bypass it.
    pub is_header: bool,
    /// Its place in the order of the graph's regions. Only an edge that repeats goes backwards.
    pub position: usize,
}

impl End<'_> {
    pub fn operand(&mut self) -> Option<&mut Operand> {
        match self {
            End::Return(value) => value.as_mut(),
            End::Branch(test) => Some(&mut test.key),
            End::Unreachable | End::Jump => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Code<'g> {
    pub blocks: Vec<Block<'g>>,
    pub locals: Vec<LocalData>,
    pub params: Vec<Local>,
    /// Whether some loop gets its several entries back.
    pub is_irreducible: bool,
    /// Whether some loop may never end.
    pub may_spin: bool,
    /// Whether there are stack slots.
    pub has_frame: bool,
}

impl Code<'_> {
    pub fn local(&mut self, ty: Ty, name: Option<Name>, role: Role, home: usize) -> Local {
        self.locals.push(LocalData { ty, name, role, home });
        Local(self.locals.len() as u32 - 1)
    }

    pub fn add_block(&mut self) -> usize {
        self.blocks.push(Block { position: self.blocks.len(), ..Block::default() });
        self.blocks.len() - 1
    }

    /// `operand`, or what it shadows.
    pub fn real(&self, operand: Operand) -> Operand {
        match operand {
            Operand::Local(local) if let Role::Shadow(real) = self.locals[local.index()].role => {
                real
            }
            _ => operand,
        }
    }

    pub fn flow(&self) -> Flow {
        Flow::new(self.blocks.len(), |block, edge| Some(self.blocks[block].edges.get(edge)?.target))
    }
}
