//! The state of a run, and the loop that takes over where the plain instructions leave off.

mod call;
mod compile;
mod effect;
mod host;
mod intercept;
mod link;
mod pure;
mod watch;

pub(crate) use self::host::show_real;
use std::io::Write;

pub(super) use self::host::{Library, is_in_library};
pub(super) use self::link::Program;
pub(crate) use self::link::initial_bytes;
use super::code::{Code, Instruction};
use super::error::{Error, ErrorKind, Result, Stop, fail};
use super::image::{Image, Word, narrow_width, word_count};
use super::inputs::Inputs;
use super::intercept::Hook;
use super::memory::{Memory, Role};
use super::watch::{Observed, Watch};
use crate::ir::{Graph, Node, Value, mask};

pub(super) struct Machine<'m, 'a> {
    pub graph: &'m Graph,
    pub program: &'m Program<'m>,
    pub memory: Memory<'m>,
    /// The words of all frames. Those past the last frame are left over from earlier calls.
    pub stack: Vec<Word>,
    pub frames: Vec<Frame<'m>>,
    /// The objects that die with their frames, oldest first.
    pub locals: Vec<Local>,
    pub fuel: u64,
    pub step_limit: u64,
    /// The most calls in progress.
    pub depth_limit: usize,
    pub inputs: Inputs,
    pub out: &'m mut dyn Write,
    pub hooks: Vec<Hook<'a>>,
    pub watch: Option<Watch<'a>>,
    /// The record of the watched call that is running.
    pub observed: Option<Observed>,
    pub library: Library,
}

#[derive(Clone, Copy)]
pub(super) struct Frame<'m> {
    pub code: &'m Code,
    /// The instruction after the one that is running.
    pub pc: usize,
    /// Where the frame starts in the stack, and in the locals.
    pub base: usize,
    pub first_local: usize,
    /// Where in the stack the caller wants the result.
    pub result: Option<usize>,
    /// The address of the variadic arguments.
    pub arguments: u64,
    /// The fuel when the call began, which no other call shares.
    pub born: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Local {
    pub address: u64,
    /// Whether it is an array of run-time length, which can die before its frame does.
    pub is_dynamic: bool,
}

impl<'m> Machine<'m, '_> {
    /// Runs until only `floor` frames are left.
    pub fn run_down_to(&mut self, floor: usize) -> Result {
        while self.frames.len() > floor {
            let frame = self.frames.last_mut().expect("there is a frame");
            let (code, words) = (frame.code, &mut self.stack[frame.base..]);
            let pc = code.run(frame.pc, words, &mut self.memory, &mut self.fuel);
            frame.pc = pc + 1;
            match self.step(&code.instructions[pc], code.nodes[pc]) {
                Err(Stop::Unwound) if self.frames.len() > floor => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Instruction, node: Node) -> Result {
        let Some(fuel) = self.fuel.checked_sub(1) else {
            let message = format!("the program has not ended after {} steps", self.step_limit);
            return fail(ErrorKind::StepLimit, message);
        };
        self.fuel = fuel;
        let base = self.frame().base;
        match *instruction {
            Instruction::Call(ref site) => self.call(site)?,
            Instruction::Return(first) => {
                let (first, count) = (base + first as usize, self.frame().code.result_words);
                if let Some(to) = self.frame().result {
                    self.stack.copy_within(first..first + count, to);
                }
                self.unwind_to(self.frames.len() - 1);
            }
            Instruction::Alloca { to, size } => {
                self.stack[base + to as usize] =
                    Word::known(self.local(Role::Stack, size, false)?);
            }
            Instruction::Branch { condition: slot, .. }
            | Instruction::Switch { predicate: slot, .. } => {
                self.defined(self.stack[base + slot as usize], "a branch depends on")?;
                return fail(ErrorKind::Trap, "a control value picks no arm");
            }
            _ => match self.graph.op(node).expect("moves and jumps are always plain") {
                op if op.is_pure() => self.pure(node, op)?,
                op => self.effect(node, op)?,
            },
        }
        Ok(())
    }

    pub fn frame(&self) -> &Frame<'m> {
        self.frames.last().expect("a function is running")
    }

    /// The node that is running.
    pub fn node(&self) -> Option<Node> {
        self.frames.last().map(|frame| frame.code.nodes[frame.pc.saturating_sub(1)])
    }

    /// The innermost node that is running and not part of a library, or else the innermost.
    pub fn blamed(&self) -> Option<Node> {
        let graph = self.graph;
        let mut nodes = self.frames.iter().rev().map(|it| it.code.nodes[it.pc.saturating_sub(1)]);
        let line = |node: Node| graph.ancestors(node).find_map(|it| graph.location(it));
        nodes.find(|&node| !line(node).is_some_and(|at| graph.is_in_library(at))).or(self.node())
    }

    /// Ends all calls but the oldest `depth`.
    pub fn unwind_to(&mut self, depth: usize) {
        if let Some(oldest) = self.frames.get(depth) {
            for local in self.locals.drain(oldest.first_local..) {
                self.memory.release(local.address);
            }
        }
        self.frames.truncate(depth);
    }

    /// A new object that lives as long as the newest frame.
    pub fn local(&mut self, role: Role, size: u64, is_dynamic: bool) -> Result<u64, Error> {
        let address = self.memory.allocate(role, size)?;
        self.locals.push(Local { address, is_dynamic });
        Ok(address)
    }

    fn position(&self, value: Value) -> usize {
        self.frame().base + self.frame().code.slots[&value] as usize
    }

    /// The word of a narrow value.
    pub fn word(&self, value: Value) -> Word {
        self.stack[self.position(value)]
    }

    pub fn set_word(&mut self, value: Value, word: Word) {
        let position = self.position(value);
        self.stack[position] = word;
    }

    /// Any value of the running function, as it would lie in memory.
    pub fn image(&self, value: Value) -> Image {
        let (types, ty) = (self.graph.types(), self.graph.ty(value));
        let words = &self.stack[self.position(value)..][..word_count(types, ty)];
        let is_narrow = narrow_width(types, ty).is_some();
        let words = words.iter().map(|&word| if is_narrow { word.spread() } else { word });
        Image::from_words(words, types.store_size(ty) as usize)
    }

    /// Sets an output of `node`. Poison is put down to an operand's origin, or else to the node.
    pub fn set_image(&mut self, node: Node, output: usize, image: &Image) {
        let (graph, value) = (self.graph, self.graph.output(node, output));
        let width = |value: Value| narrow_width(graph.types(), graph.ty(value));
        let Some(own_width) = width(value) else {
            let position = self.position(value);
            return self.stack[position..].iter_mut().zip(image.words()).for_each(|(s, w)| *s = w);
        };
        let mut word = image.word(0, image.len()).masked(mask(own_width));
        if word.is_poison() {
            let mut operands =
                graph.inputs(node).filter(|&v| width(v).is_some()).map(|v| self.word(v));
            word = operands.find(|word| word.is_poison()).unwrap_or(Word::poison(node));
        }
        self.set_word(value, word);
    }

    /// The bits of a word whose value matters. `usage` starts the complaint.
    pub fn defined(&self, word: Word, usage: &str) -> Result<u64, Error> {
        if word.unknown == 0 {
            return Ok(word.bits);
        }
        let origin = word.origin().filter(|&node| self.graph.has_node(node));
        let what = match origin.and_then(|node| Some((self.graph.op(node)?, node))) {
            Some((op, node)) => match self.graph.location(node).and(self.graph.source_line(node)) {
                Some(line) => format!("poison from the `{}` at {line}", op.name()),
                None => format!("poison from the operation `{}`", op.name()),
            },
            None if word.is_poison() => "poison".to_owned(),
            None => "an undefined value, such as that of an uninitialized variable".to_owned(),
        };
        fail(ErrorKind::Poison, format!("{usage} {what}"))
    }
}
