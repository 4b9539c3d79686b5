//! A function as it is parsed: blocks of instructions that read and write variables.
//!
//! An SSA value is a variable with one write. A phi is one that is written on the edges into its
//! block, and a promoted stack slot one that is written anywhere.

use smallvec::SmallVec;

use super::constant::Term;
use crate::ir::{Constant, Flags, Int, Location, Name, Notes, Op, Type, Types};
use crate::llvm::flow::Flow;
use crate::llvm::lex::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Var(pub u32);

impl Var {
    pub const MEM: Var = Var(0);
    pub const IO: Var = Var(1);
    /// What the function returns.
    pub const RESULT: Var = Var(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Variable {
    /// The type that its uses give it.
    pub ty: Option<Type>,
    pub name: Option<Name>,
    /// Whether a loop may read what an earlier iteration wrote without a write before the loop.
    pub is_cell: bool,
    /// Whether it stands for a stack slot.
    pub is_slot: bool,
    pub reads: u32,
    /// Where it is first used.
    pub used_at: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Var(Var),
    /// An index into [`Function::constants`].
    Constant(u32),
}

pub(super) type Operands = SmallVec<[Operand; 3]>;

#[derive(Clone, Debug)]
pub(super) enum Action {
    Op(Op),
    Copy,
    /// The life of the stack slot that is the operand starts.
    Lifetime,
    Nothing,
}

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub action: Action,
    /// Without states.
    pub operands: Operands,
    pub result: Option<Var>,
    pub flags: Flags,
    pub notes: Notes,
    pub location: Option<Location>,
    /// Where its opcode is.
    pub span: Span,
}

impl Instruction {
    pub fn new(action: Action, operands: &[Operand]) -> Instruction {
        Instruction {
            action,
            operands: operands.into(),
            result: None,
            flags: Flags::empty(),
            notes: Notes::NONE,
            location: None,
            span: 0..0,
        }
    }
}

/// What a loop's metadata says.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LoopHints {
    pub notes: Notes,
    pub must_progress: bool,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub instructions: Vec<Instruction>,
    /// Picks the edge, if there are several.
    pub predicate: Option<Operand>,
    pub edges: SmallVec<[Edge; 2]>,
    /// Where the terminator comes from.
    pub location: Option<Location>,
    /// About the loop that the terminator closes or, on a made-up header, that it opens.
    pub hints: LoopHints,
    /// Whether this is a header that stands for the several entries of a loop.
    pub is_made_up: bool,
}

/// A block, and the index of one of its edges.
pub(super) type EdgeId = (usize, usize);

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub target: usize,
    /// These happen all at once.
    pub copies: Vec<(Var, Operand)>,
}

impl Edge {
    pub fn to(target: usize) -> Edge {
        Edge { target, copies: Vec::new() }
    }
}

#[derive(Default)]
pub(super) struct Function {
    /// The entry, then the empty block that every `ret` jumps to, then the rest.
    pub blocks: Vec<Block>,
    pub variables: Vec<Variable>,
    pub constants: Vec<Term>,
    pub params: Vec<Var>,
}

impl Function {
    pub const EXIT: usize = 1;

    pub fn new(result: Option<Type>) -> Function {
        let mut function = Function { blocks: vec![Block::default(); 2], ..Function::default() };
        for ty in [Some(Type::MEM), Some(Type::IO), result] {
            function.variable(ty);
        }
        function
    }

    pub fn variable(&mut self, ty: Option<Type>) -> Var {
        self.variables.push(Variable { ty, ..Variable::default() });
        Var(self.variables.len() as u32 - 1)
    }

    pub fn constant(&mut self, term: Term) -> Operand {
        self.constants.push(term);
        Operand::Constant(self.constants.len() as u32 - 1)
    }

    /// A variable that picks among `arms` arms.
    pub fn selector(&mut self, types: &mut Types, arms: usize) -> Var {
        self.variable(Some(types.predicate(arms as u32)))
    }

    /// The constant that makes `selector` pick `arm`.
    pub fn arm(&mut self, selector: Var, arm: usize) -> Operand {
        let ty = self.variables[selector.index()].ty.expect("a selector has a type");
        let bits = Int::new(if ty == Type::I1 { 1 } else { 32 }, arm as i128);
        self.constant(Term::data(ty, Constant::Bits(bits)))
    }

    /// The constant that `operand` is, if it is.
    pub fn term(&self, operand: Operand) -> Option<&Term> {
        let Operand::Constant(index) = operand else { return None };
        Some(&self.constants[index as usize])
    }

    /// The same, if it holds no address.
    pub fn data(&self, operand: Operand) -> Option<&Constant> {
        self.term(operand)?.as_data()
    }

    pub fn flow(&self) -> Flow {
        Flow::new(self.blocks.len(), |block, edge| Some(self.blocks[block].edges.get(edge)?.target))
    }
}
