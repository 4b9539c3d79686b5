//! Builds the body of a lambda from a function whose blocks are arranged into sequences.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::cfg::{Action, Block, EdgeId, Function, Instruction, Operand, Var};
use super::constant::{Form, Term, add_checked};
use super::link::Addresses;
use super::structure::{Loop, Step};
use super::variables::{Content, Variables};
use crate::ir::{
    Constant, Graph, Location, Node, Op, StructType, Traits, Type, TypeKind, Value, Values, deeper,
};
use crate::llvm::lex::{Result, Span, invalid};

pub(super) fn construct(
    graph: &mut Graph,
    addresses: &mut Addresses,
    lambda: Node,
    function: Function,
    sequences: &[Vec<Step>],
    must_progress: bool,
) -> Result<()> {
    let Function { blocks, variables, constants, params } = function;
    let body = graph.body(lambda);
    let arguments = graph.arguments(body).to_vec();
    let returns = variables[Var::RESULT.index()].ty.map(|_| Var::RESULT);
    let mut construction = Construction {
        room: vec![Room::default(); variables.len()],
        variables: Variables::new(graph, body, variables, constants.len()),
        addresses,
        lambda,
        blocks: &blocks,
        constants: &constants,
        sequences,
        symbols: HashMap::new(),
        must_progress,
    };
    for (var, argument) in params.into_iter().chain([Var::MEM, Var::IO]).zip(arguments) {
        construction.define(var, argument)?;
    }
    construction.sequence(0)?;
    let mut variables = construction.variables;
    for var in returns.into_iter().chain([Var::MEM, Var::IO]) {
        let result = variables.read(var);
        variables.graph.push_result(body, result);
    }
    variables.finish();
    Ok(())
}

/// How many bytes from an address on are plainly there.
#[derive(Clone, Copy, Default)]
struct Room {
    bytes: u64,
    is_writable: bool,
}

struct Construction<'a> {
    variables: Variables<'a>,
    addresses: &'a mut Addresses,
    lambda: Node,
    blocks: &'a [Block],
    constants: &'a [Term],
    sequences: &'a [Vec<Step>],
    /// The variables that hold the addresses of symbols.
    symbols: HashMap<usize, Var>,
    room: Vec<Room>,
    /// Whether the function promises that all its loops end or have an effect.
    must_progress: bool,
}

impl Construction<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.variables.graph
    }

    fn sequence(&mut self, sequence: usize) -> Result<()> {
        for step in &self.sequences[sequence] {
            match *step {
                Step::Block(block) => {
                    let mut instructions = self.blocks[block].instructions.iter();
                    instructions.try_for_each(|instruction| self.instruction(instruction))?;
                }
                Step::Instruction(ref instruction) => self.instruction(instruction)?,
                Step::Copies(edge) => self.copies(edge)?,
                Step::Set(selector, arm) => {
                    let arm = self.content(arm)?;
                    self.variables.write(selector, arm);
                }
                Step::Branch { predicate, ref arms, location } => {
                    let (predicate, region) = (self.value(predicate)?, self.variables.region());
                    let node = self.graph().add_gamma(region, predicate);
                    self.graph().set_location(node, location);
                    let gamma = self.variables.add_structure(node);
                    for (index, arm) in arms.clone().enumerate() {
                        self.variables.enter(gamma, index);
                        deeper(|| self.sequence(arm))?;
                        self.variables.leave(gamma);
                    }
                }
                Step::Loop(ref repeated) => deeper(|| self.theta(repeated))?,
            }
        }
        Ok(())
    }

    fn copies(&mut self, (block, edge): EdgeId) -> Result<()> {
        let copies = &self.blocks[block].edges[edge].copies;
        let contents = copies.iter().map(|&(_, from)| self.content(from));
        for (content, &(to, _)) in contents.collect::<Result<Vec<_>>>()?.into_iter().zip(copies) {
            self.variables.write(to, content);
        }
        Ok(())
    }

    fn theta(&mut self, &Loop { body, repeat, back_edge, hints, is_endless }: &Loop) -> Result<()> {
        let region = self.variables.region();
        let node = self.graph().add_theta(region);
        self.graph().set_location(node, hints.location);
        self.graph().set_notes(node, hints.notes);
        let theta = self.variables.add_structure(node);
        self.variables.enter(theta, 0);
        let carried =
            back_edge.map_or(&[][..], |(from, edge)| &self.blocks[from].edges[edge].copies);
        for &(var, _) in carried {
            // The write tells later reads that the loop changes the variable.
            let argument = self.variables.read(var);
            self.variables.write(var, Content::Value(argument));
        }
        if is_endless || !(hints.must_progress || self.must_progress) {
            let mut progress = Instruction::new(Action::Op(Op::Progress), &[]);
            progress.location = hints.location;
            self.instruction(&progress)?;
        }
        self.sequence(body)?;
        let repeat = self.value(repeat)?;
        self.graph().set_repeat(node, repeat);
        for &(var, next) in carried {
            let next = self.value(next)?;
            self.variables.override_next(theta, var, next);
        }
        self.variables.leave(theta);
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match (&instruction.action, instruction.result) {
            (Action::Op(op), _) => self.operation(op, instruction),
            (Action::Copy, Some(to)) => self.copy(to, instruction.operands[0]),
            (Action::Copy | Action::Lifetime | Action::Nothing, _) => Ok(()),
        }
    }

    fn copy(&mut self, to: Var, from: Operand) -> Result<()> {
        let content = self.content(from)?;
        let variable = self.variables.table[to.index()].clone();
        if !variable.is_cell {
            self.room[to.index()] = self.room_at(from);
        }
        match (&content, from) {
            (&Content::Value(value), Operand::Var(from)) => {
                // A source variable's name says more than that of a temporary.
                let temporary = self.variables.table[from.index()].name;
                let graph = self.graph();
                let is_fresh = graph.producer(value).is_some() && graph.name(value) == temporary;
                if variable.is_cell && is_fresh && graph.constant(value).is_none() {
                    graph.set_name(value, variable.name.or(temporary));
                }
                self.check(to, self.variables.graph.ty(value))?;
            }
            (_, Operand::Constant(index)) => self.check(to, self.constants[index as usize].ty)?,
            (Content::Constant(_), Operand::Var(_)) => {}
        }
        self.variables.write(to, content);
        Ok(())
    }

    fn operation(&mut self, op: &Op, instruction: &Instruction) -> Result<()> {
        let mut operands = Values::new();
        for &operand in &instruction.operands {
            operands.push(self.value(operand)?);
        }
        if let (Some(part), Some(result)) = (self.known_part(op, &operands), instruction.result) {
            return self.define(result, part);
        }
        for &state in self.states(op, instruction, &operands) {
            operands.push(self.variables.read(state));
        }
        let node = self.add(op.clone(), &operands, instruction.location, &instruction.span)?;
        self.graph().set_flags(node, instruction.flags);
        self.graph().set_notes(node, instruction.notes);
        let mut data = Values::new();
        for output in Values::from_slice(self.graph().outputs(node)) {
            match self.graph().ty(output) {
                Type::MEM => self.variables.write(Var::MEM, Content::Value(output)),
                Type::IO => self.variables.write(Var::IO, Content::Value(output)),
                _ => data.push(output),
            }
        }
        let Some(result) = instruction.result else { return Ok(()) };
        self.room[result.index()] = match *op {
            Op::Alloca { ty, .. } if operands.is_empty() => {
                Room { bytes: self.graph().types().size(ty), is_writable: true }
            }
            Op::Gep(ty) => self.room_after(ty, self.room_at(instruction.operands[0]), {
                let indices = instruction.operands[1..].iter();
                indices.map(|&index| self.term(index)).collect::<SmallVec<[_; 4]>>()
            }),
            _ => Room::default(),
        };
        if let [value] = data[..] {
            return self.define(result, value);
        }
        // LLVM returns two results as a struct.
        let fields = data.iter().map(|&value| self.variables.graph.ty(value)).collect();
        let pair = TypeKind::Struct(StructType { name: None, fields, packed: false });
        let pair = Op::Aggregate(self.graph().types_mut().intern(pair));
        let pair = self.add(pair, &data, instruction.location, &instruction.span)?;
        self.define(result, self.variables.graph.output(pair, 0))
    }

    /// The part that `op` extracts from an aggregate made in this region.
    fn known_part(&self, op: &Op, operands: &[Value]) -> Option<Value> {
        let (Op::Extract(path), graph) = (op, &*self.variables.graph) else { return None };
        let whole = graph.producer(operands[0])?;
        let is_pair = matches!(graph.op(whole), Some(&Op::Aggregate(ty))
            if matches!(graph.types().kind(ty), TypeKind::Struct(_)));
        graph.inputs(whole).nth(path[0] as usize).filter(|_| is_pair && path.len() == 1)
    }

    fn add(
        &mut self,
        op: Op,
        operands: &[Value],
        at: Option<Location>,
        span: &Span,
    ) -> Result<Node> {
        let region = self.variables.region();
        let node = add_checked(self.graph(), region, op, operands, span)?;
        self.graph().set_location(node, at);
        Ok(node)
    }

    /// The states that `op` takes. The anchor is left out where it plainly cannot trap.
    fn states(&self, op: &Op, instruction: &Instruction, operands: &[Value]) -> &'static [Var] {
        let graph = &*self.variables.graph;
        let fits = |place: usize, bytes: Option<u64>, writes: bool| {
            let room = self.room_at(instruction.operands[place]);
            bytes.is_some_and(|bytes| bytes <= room.bytes) && (room.is_writable || !writes)
        };
        let size = |ty: Type| Some(graph.types().store_size(ty));
        let length = || graph.constant_bits(operands[2])?.to_u64();
        let is_safe = match *op {
            Op::Binary(op) if op.is_division() => {
                let is_safe = graph.constant_bits(operands[1]).is_some_and(|divisor| {
                    !(divisor.is_zero() || op.is_signed() && divisor.to_i64() == Some(-1))
                });
                return if is_safe { &[] } else { &[Var::IO] };
            }
            Op::Progress | Op::Unreachable => return &[Var::IO],
            Op::Alloca { .. } => return if operands.is_empty() { &[] } else { &[Var::MEM] },
            _ if op.is_pure() => return &[],
            _ if !op.takes_anchor() => false,
            Op::Load(ty, _) => fits(0, size(ty), false),
            Op::Store(_) => fits(0, size(graph.ty(operands[1])), true),
            Op::MemCopy { .. } => fits(0, length(), true) && fits(1, length(), false),
            _ => fits(0, length(), true),
        };
        if is_safe { &[Var::MEM] } else { &[Var::MEM, Var::IO] }
    }

    fn term(&self, operand: Operand) -> Option<&Term> {
        if let Operand::Constant(index) = operand {
            self.constants.get(index as usize)
        } else {
            None
        }
    }

    fn room_at(&self, address: Operand) -> Room {
        match address {
            Operand::Var(var) => self.room[var.index()],
            Operand::Constant(index) => self.room_of(&self.constants[index as usize]),
        }
    }

    fn room_of(&self, address: &Term) -> Room {
        let graph = &*self.variables.graph;
        match address.form {
            Form::Symbol(index) => match graph.symbol(self.addresses.node(index)) {
                Some(symbol) if !graph.is_replaceable(self.addresses.node(index)) => Room {
                    bytes: graph.types().size(symbol.ty),
                    is_writable: !symbol.traits.contains(Traits::CONSTANT),
                },
                _ => Room::default(),
            },
            Form::Op(ref it) => match it.op {
                Op::Gep(ty) => self.room_after(
                    ty,
                    self.room_of(&it.operands[0]),
                    it.operands[1..].iter().map(Some),
                ),
                _ => Room::default(),
            },
            Form::Data(_) => Room::default(),
        }
    }

    /// What is left of `room` after a `gep` on `ty`. Indices that are not constant leave nothing.
    fn room_after<'t>(
        &self,
        mut ty: Type,
        room: Room,
        indices: impl IntoIterator<Item = Option<&'t Term>>,
    ) -> Room {
        let types = self.variables.graph.types();
        let bytes = indices.into_iter().enumerate().try_fold(room.bytes, |left, (level, index)| {
            let index = u64::try_from(index?.as_data()?.as_bits()?.to_i64()?).ok()?;
            let offset;
            (ty, offset) = match level {
                0 => (ty, types.size(ty).checked_mul(index)?),
                _ => types.element(ty, index)?,
            };
            left.checked_sub(offset)
        });
        Room { bytes: bytes.unwrap_or(0), ..room }
    }

    fn check(&self, var: Var, ty: Type) -> Result<()> {
        let (variable, types) = (&self.variables.table[var.index()], self.variables.graph.types());
        match variable.ty {
            Some(used) if used != ty => invalid(
                variable.used_at.clone(),
                format_args!("this value is {}, not {}", types.display(ty), types.display(used)),
            ),
            _ => Ok(()),
        }
    }

    fn define(&mut self, var: Var, value: Value) -> Result<()> {
        self.check(var, self.variables.graph.ty(value))?;
        if let name @ Some(_) = self.variables.table[var.index()].name {
            self.graph().set_name(value, name);
        }
        self.variables.write(var, Content::Value(value));
        Ok(())
    }

    fn content(&mut self, operand: Operand) -> Result<Content> {
        match self.term(operand).and_then(Term::as_data) {
            None | Some(Constant::Bytes(_) | Constant::Elements(_)) => {
                self.value(operand).map(Content::Value)
            }
            Some(small) => Ok(Content::Constant(small.clone())),
        }
    }

    fn value(&mut self, operand: Operand) -> Result<Value> {
        match operand {
            Operand::Var(var) => Ok(self.variables.read(var)),
            Operand::Constant(index) => self.evaluate(&self.constants[index as usize]),
        }
    }

    fn evaluate(&mut self, term: &Term) -> Result<Value> {
        match term.form {
            Form::Data(ref data) => Ok(self.variables.constant(term.ty, data.clone())),
            Form::Symbol(index) => {
                let var = *self.symbols.entry(index).or_insert_with(|| {
                    let address = self.addresses.pass(self.variables.graph, index, self.lambda);
                    self.variables.given(address)
                });
                Ok(self.variables.read(var))
            }
            Form::Op(ref operation) => {
                let operands = operation.operands.iter().map(|operand| self.evaluate(operand));
                let operands = operands.collect::<Result<Values>>()?;
                let region = self.variables.region();
                operation.add(self.graph(), region, &operands, term.ty)
            }
        }
    }
}
