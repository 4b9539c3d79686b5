//! Lays a function's regions out as [`Code`].
//!
//! States take no slot and no instruction: the top-down order already honours them. An entry shares
//! its origin's slot, so only gamma outputs and the variables that a loop changes are moved.

use hashbrown::{HashMap, HashSet};

use super::link::Program;
use crate::interp::code::{CallSite, Code, Instruction, Slot, Term};
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::{Image, Word, narrow_width, word_count};
use crate::interp::quick::Quick;
use crate::ir::{Access, Builtin, Constant, Graph, Node, Op, Region, Traits, Value, deeper, mask};

/// The most words in one frame.
const FRAME_WORDS: usize = 1 << 24;

pub(super) fn compile(program: &Program, lambda: Node) -> Result<Code, Error> {
    let (graph, body) = (program.graph, program.graph.body(lambda));
    let symbols = || graph.inputs(lambda).filter_map(|address| graph.symbol_node(address));
    let mut compiler = Compiler {
        graph,
        code: Code::default(),
        next: 0,
        known: HashMap::new(),
        counts_loops: symbols().any(|n| Builtin::imported_by(graph, n) == Some(Builtin::LoopBound)),
        reuses_slots: !symbols().filter_map(|node| graph.symbol(node)).any(|symbol| {
            symbol.traits.contains(Traits::RETURNS_TWICE)
                || graph.text(symbol.name).ends_with("setjmp")
        }),
        iteration: None,
    };
    let own = graph.arguments(body).len() - graph.inputs(lambda).len();
    graph.arguments(body)[..own].iter().try_for_each(|&param| compiler.allocate(param))?;
    compiler.code.parameter_words = compiler.next;
    compiler.constants(program, lambda)?;
    compiler.region(body)?;
    let result = graph.result(body, 0);
    compiler.code.result_words = compiler.words(result).len();
    compiler.emit(lambda, Instruction::Return(compiler.slot(result)));
    Ok(compiler.code)
}

struct Compiler<'g> {
    graph: &'g Graph,
    code: Code,
    /// The first slot that is free.
    next: usize,
    /// The slot of each constant that is one word.
    known: HashMap<(u64, u64), Slot>,
    counts_loops: bool,
    /// A region's slots are free when it ends, unless a `longjmp` can come back into it.
    reuses_slots: bool,
    iteration: Option<Slot>,
}

impl Compiler<'_> {
    fn reserve(&mut self, words: usize) -> Result<Slot, Error> {
        if words > FRAME_WORDS - self.next {
            let message = format!("the function's values take more than {} bytes", 8 * FRAME_WORDS);
            return fail(ErrorKind::SpaceLimit, message);
        }
        self.next += words;
        self.code.frame_words = self.code.frame_words.max(self.next);
        Ok((self.next - words) as Slot)
    }

    fn allocate(&mut self, value: Value) -> Result<(), Error> {
        let slot = self.reserve(word_count(self.graph.types(), self.graph.ty(value)))?;
        self.code.slots.insert(value, slot);
        Ok(())
    }

    fn slot(&self, value: Value) -> Slot {
        self.code.slots[&value]
    }

    fn share(&mut self, value: Value, with: Value) {
        self.code.slots.insert(value, self.slot(with));
    }

    fn words(&self, value: Value) -> std::ops::Range<Slot> {
        let first = self.slot(value);
        first..first + word_count(self.graph.types(), self.graph.ty(value)) as Slot
    }

    fn emit(&mut self, node: Node, instruction: Instruction) -> usize {
        self.code.instructions.push(instruction);
        self.code.nodes.push(node);
        self.code.nodes.len() - 1
    }

    fn here(&self) -> u32 {
        self.code.nodes.len() as u32
    }

    fn constants(&mut self, program: &Program, lambda: Node) -> Result<(), Error> {
        let (graph, body, types) = (self.graph, self.graph.body(lambda), self.graph.types());
        self.known_word(Word::known(0))?;
        for (input, address) in graph.inputs(lambda).enumerate() {
            let slot = self.known_word(Word::known(program.address(address).unwrap_or(0)))?;
            self.code.slots.insert(graph.entry_argument(body, input), slot);
        }
        for node in graph.nodes_within(body) {
            let Some(&Op::Const(ty, ref constant)) = graph.op(node) else { continue };
            let Some(width) = narrow_width(types, ty) else {
                self.allocate(graph.output(node, 0))?;
                if !ty.is_state() {
                    self.code.constants.extend(Image::of(types, ty, constant).words());
                }
                continue;
            };
            let slot = self.known_word(match constant {
                Constant::Poison => Word::poison(node),
                Constant::Undef => Word { bits: 0, unknown: mask(width) },
                _ => Word::known(constant.as_bits().and_then(|bits| bits.to_u64()).unwrap_or(0)),
            })?;
            self.code.slots.insert(graph.output(node, 0), slot);
        }
        Ok(())
    }

    fn known_word(&mut self, word: Word) -> Result<Slot, Error> {
        if let Some(&slot) = self.known.get(&(word.bits, word.unknown)) {
            return Ok(slot);
        }
        let slot = self.reserve(1)?;
        self.known.insert((word.bits, word.unknown), slot);
        self.code.constants.push(word);
        Ok(slot)
    }

    fn region(&mut self, region: Region) -> Result<(), Error> {
        for node in self.graph.top_down(region) {
            match self.graph.op(node) {
                Some(Op::Const(..)) => {}
                Some(op) => {
                    self.graph
                        .outputs(node)
                        .iter()
                        .try_for_each(|&output| self.allocate(output))?;
                    if !matches!(op, Op::Split(_) | Op::Join | Op::Progress | Op::Fence(_)) {
                        let instruction = self.simple(node, op).unwrap_or(Instruction::General);
                        self.emit(node, instruction);
                    }
                }
                None if self.graph.is_gamma(node) => deeper(|| self.gamma(node))?,
                None => deeper(|| self.theta(node))?,
            }
        }
        Ok(())
    }

    fn free_from(&mut self, mark: usize) {
        if self.reuses_slots {
            self.next = mark;
        }
    }

    fn gamma(&mut self, gamma: Node) -> Result<(), Error> {
        let graph = self.graph;
        graph.outputs(gamma).iter().try_for_each(|&output| self.allocate(output))?;
        let (mark, choice) = (self.next, self.emit(gamma, Instruction::General));
        let (mut targets, mut jumps) = (Vec::new(), Vec::new());
        for &arm in graph.regions(gamma) {
            if !targets.is_empty() {
                jumps.push(self.emit(gamma, Instruction::General));
            }
            targets.push(self.here());
            for (&argument, origin) in graph.arguments(arm).iter().zip(graph.inputs(gamma).skip(1))
            {
                self.share(argument, origin);
            }
            self.region(arm)?;
            for (&output, result) in graph.outputs(gamma).iter().zip(graph.results(arm)) {
                self.copy(gamma, self.words(output).zip(self.words(result)));
            }
            self.free_from(mark);
        }
        for jump in jumps {
            self.code.instructions[jump] = Instruction::Jump(self.here());
        }
        let predicate = self.slot(graph.input(gamma, 0));
        self.code.instructions[choice] = Instruction::Switch { predicate, targets: targets.into() };
        Ok(())
    }

    fn theta(&mut self, theta: Node) -> Result<(), Error> {
        let graph = self.graph;
        for var in graph.loop_vars(theta) {
            if var.is_invariant() {
                self.share(var.argument, var.initial);
            } else {
                self.allocate(var.argument)?;
                self.copy(theta, self.words(var.argument).zip(self.words(var.initial)));
            }
            self.share(var.output, var.argument);
        }
        let (mark, outer) = (self.next, self.iteration);
        self.iteration = self.counts_loops.then(|| self.reserve(1)).transpose()?;
        let zero = self.known[&(0, 0)];
        self.copy(theta, self.iteration.map(|count| (count, zero)));
        let target = self.here();
        if let Some(count) = self.iteration {
            self.emit(theta, Instruction::Count(count));
        }
        self.region(graph.body(theta))?;
        let condition = self.next_iteration(theta)?;
        self.emit(theta, Instruction::Branch { condition, when: true, target });
        self.iteration = outer;
        self.free_from(mark);
        Ok(())
    }

    /// Moves all next values into place at once, and returns where the condition then is.
    fn next_iteration(&mut self, theta: Node) -> Result<Slot, Error> {
        let varying = self.graph.loop_vars(theta).filter(|var| !var.is_invariant());
        let mut moves: Vec<(Slot, Slot)> =
            varying.flat_map(|var| self.words(var.argument).zip(self.words(var.next))).collect();
        let written: HashSet<Slot> = moves.iter().map(|&(to, _)| to).collect();
        let mut condition = self.slot(self.graph.repeat(theta));
        for from in moves.iter_mut().map(|(_, from)| from).chain([&mut condition]) {
            if written.contains(from) {
                let saved = self.reserve(1)?;
                self.copy(theta, [(saved, std::mem::replace(from, saved))]);
            }
        }
        self.copy(theta, moves);
        Ok(condition)
    }

    fn copy(&mut self, node: Node, moves: impl IntoIterator<Item = (Slot, Slot)>) {
        for (to, from) in moves {
            self.emit(node, Instruction::Move { to, from });
        }
    }

    /// The instruction for the usual case of `node`, if there is one.
    fn simple(&self, node: Node, op: &Op) -> Option<Instruction> {
        let (graph, types) = (self.graph, self.graph.types());
        let width = |value: Value| narrow_width(types, graph.ty(value));
        let narrow = |value: Value| width(value).map(|_| self.slot(value));
        let input = |index: usize| narrow(graph.inputs(node).nth(index)?);
        let to = || narrow(graph.output(node, 0));
        Some(match *op {
            Op::Call(ty) => Instruction::Call(Box::new(CallSite {
                node,
                ty,
                callee: self.slot(graph.input(node, 0)),
                arguments: graph.inputs(node).skip(1).flat_map(|value| self.words(value)).collect(),
                copied: graph.attributes(node).copied().into(),
                result: types.signature(ty)?.result.map(|_| self.slot(graph.output(node, 0))),
                iteration: self.iteration,
            })),
            Op::Alloca { ty, .. } if graph.inputs(node).len() == 0 => {
                Instruction::Alloca { to: to()?, size: types.size(ty) }
            }
            Op::Load(ty, Access { align, .. }) => {
                let mask = mask(narrow_width(types, ty)?);
                Instruction::Load {
                    to: to()?,
                    at: input(0)?,
                    size: types.store_size(ty) as u8,
                    align,
                    mask,
                }
            }
            Op::Store(Access { align, .. }) => {
                let size = width(graph.input(node, 1))?.div_ceil(8) as u8;
                Instruction::Store { at: input(0)?, value: input(1)?, size, align }
            }
            Op::Select => Instruction::Select {
                to: to()?,
                condition: input(0)?,
                yes: input(1)?,
                no: input(2)?,
            },
            Op::Match(ref table) => {
                let cases = table.cases.iter().map(|(case, arm)| Some((case.to_u64()?, *arm)));
                let mut cases: Box<[_]> = cases.collect::<Option<_>>()?;
                cases.sort_unstable();
                Instruction::Match { to: to()?, key: input(0)?, cases, default: table.default }
            }
            Op::Gep(_) => {
                let address = graph.address(node)?;
                let term = |&(index, stride): &(Value, u64)| {
                    Some(Term { index: self.slot(index), spare: 64 - width(index)?, stride })
                };
                let terms = address.terms.iter().map(term).collect::<Option<_>>()?;
                Instruction::Gep { to: to()?, base: input(0)?, offset: address.offset, terms }
            }
            _ => {
                let (quick, a) = (Quick::of(graph, node)?, input(0)?);
                Instruction::Scalar { quick, to: to()?, a, b: input(1).unwrap_or(a) }
            }
        })
    }
}
