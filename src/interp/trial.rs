//! A call of any function on made-up inputs, and all that can be seen of it.
//!
//! What the program imports and the C library lacks is stood in for. Addresses in the outcome do
//! not depend on how the program is laid out, so that two programs can be compared.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::error::{Error, ErrorKind, Result, Stop, fail};
use super::image::{Image, Word, narrow_width};
use super::machine::{Machine, is_in_library};
use super::memory::{Memory, Role};
use super::start::with_machine;
use super::{Intercepted, Interpreter};
use crate::ir::{Builtin, Constant, Graph, Int, Node, NodeKind, Traits, Type};

/// The size of what an unknown function's pointer leads to.
const UNKNOWN_BLOCK: u64 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Argument {
    Bytes(Vec<u8>),
    Poison,
    /// A block, and an offset in it.
    Pointer(usize, usize),
}

/// An object that the caller has made, or new contents for the variable `name`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Block {
    pub name: Option<String>,
    pub bytes: Vec<u8>,
    /// The offsets that hold a pointer, each with the block that it leads to.
    pub links: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Trial {
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
    /// Whether the call is made twice, to show what the first one leaves for the second.
    pub repeats: bool,
    /// Decides what unknown functions and the parties give.
    pub seed: u64,
    /// How many objects are made first, to move all others.
    pub padding: usize,
    pub steps: u64,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub results: Vec<Image>,
    pub status: Option<u32>,
    pub printed: Vec<u8>,
    /// The calls of unknown functions that may have effects.
    pub calls: Vec<String>,
    /// What unknown functions gave.
    pub answers: Vec<String>,
    /// The blocks, then the exported variables, each with its name.
    pub memory: Vec<(Option<String>, Image)>,
    /// Whether a `freeze` had a choice, so that another outcome would be as right.
    pub is_arbitrary: bool,
}

impl Trial {
    /// Calls `function`. Also gives the steps that it took.
    pub(crate) fn run(&self, graph: &Graph, function: Node) -> (Result<Outcome, Error>, u64) {
        let (log, mut printed, steps) = (RefCell::default(), Vec::new(), Cell::new(0));
        let mut run = Interpreter::new(graph).step_limit(self.steps);
        for import in graph.nodes(graph.root()).filter(|&node| is_unknown(graph, node)) {
            let log = &log;
            run = run.intercept(graph.symbol_name(import), move |call| {
                self.stand_in(graph, import, call, log)
            });
        }
        let mut memory = Memory::new(graph);
        let padded = (0..self.padding).try_for_each(|_| memory.allocate(Role::Heap, 0).map(drop));
        let outcome = padded.and_then(|()| {
            with_machine(run, memory, &mut printed, |machine| {
                machine.library.has_one_stream = true;
                let outcome = machine.try_out(self, function);
                steps.set(self.steps - machine.fuel);
                outcome
            })
        });
        let Outcome { calls, answers, .. } = log.take();
        (outcome.map(|it| Outcome { printed, calls, answers, ..it }), steps.get())
    }

    fn stand_in(
        &self,
        graph: &Graph,
        import: Node,
        call: &mut Intercepted,
        log: &RefCell<Outcome>,
    ) -> Result<Option<Int>, Error> {
        let (symbol, mut log) = (graph.symbol(import).expect("it is imported"), log.borrow_mut());
        let shown = call.arguments.iter().map(|argument| match argument.to_u64() {
            Some(number) if call.memory.is_address(number) => "a pointer".to_owned(),
            _ => argument.to_string(),
        });
        let text = format!("{}({})", graph.text(symbol.name), Vec::from_iter(shown).join(", "));
        let is_visible = !symbol.traits.intersects(Traits::NO_IO | Traits::ALLOCATES);
        let mut hasher = DefaultHasher::new();
        (self.seed, &text, is_visible.then_some(log.calls.len())).hash(&mut hasher);
        log.calls.extend(is_visible.then(|| text.clone()));
        let Some(ty) = graph.types().signature(symbol.ty).and_then(|it| it.result) else {
            return Ok(None);
        };
        let Some(width) = narrow_width(graph.types(), ty) else {
            return fail(ErrorKind::Unsupported, "an unknown function can give only a scalar");
        };
        let bits = match self.seed % 3 {
            _ if ty == Type::PTR => {
                call.memory.allocate_bytes(Role::Heap, &[0; UNKNOWN_BLOCK as usize])?
            }
            0 => hasher.finish() % 8,
            1 => hasher.finish() % 100,
            _ => hasher.finish(),
        };
        let result = Int::new(width, bits.into());
        log.answers.extend((ty != Type::PTR).then(|| format!("{text} gives {result}")));
        Ok(Some(result))
    }
}

/// Whether `node` imports a function that a trial stands in for.
pub(crate) fn is_unknown(graph: &Graph, node: Node) -> bool {
    let name = graph.symbol_name(node);
    match Builtin::imported_by(graph, node) {
        Some(builtin) => matches!(builtin, Builtin::Input { .. } | Builtin::OutputTo),
        None => {
            matches!(graph.kind(node), NodeKind::Import(_))
                && graph.is_function(node)
                && !name.starts_with("llvm.")
                && !is_in_library(name)
        }
    }
}

impl Machine<'_, '_> {
    fn try_out(&mut self, trial: &Trial, function: Node) -> Result<Outcome, Error> {
        let (mut outcome, mut blocks) = (Outcome::default(), Vec::new());
        match self.call_on(trial, function, &mut blocks, &mut outcome.results) {
            Err(Stop::Exit(status)) => outcome.status = Some(status),
            ending => _ = self.conclude(ending.map(|()| None))?,
        }
        let graph = self.graph;
        let exports = graph.results(graph.root()).filter_map(|export| graph.symbol_node(export));
        let is_variable = |&node: &Node| match graph.kind(node) {
            NodeKind::Delta(it) => !it.traits.contains(Traits::CONSTANT),
            _ => false,
        };
        let variables = exports
            .filter(is_variable)
            .map(|node| (Some(graph.symbol_name(node).to_owned()), self.address_of(node)));
        let own = blocks
            .iter()
            .zip(&trial.blocks)
            .filter(|it| it.1.name.is_none())
            .map(|it| (None, *it.0));
        // Nothing sees what a program leaves when it ends.
        if outcome.status.is_none() && graph.symbol_name(function) != "main" {
            let contents = |address: u64| {
                self.memory.get(address, 0).map(|it| it.0.clone()).unwrap_or_default()
            };
            outcome.memory =
                own.chain(variables).map(|(name, address)| (name, contents(address))).collect();
        }
        let images =
            outcome.results.iter_mut().chain(outcome.memory.iter_mut().map(|it| &mut it.1));
        images.for_each(|image| self.rename_objects(image, &blocks));
        Ok(Outcome { is_arbitrary: self.library.has_frozen, ..outcome })
    }

    fn address_of(&self, symbol: Node) -> u64 {
        self.program.address(self.graph.output(symbol, 0)).unwrap_or(0)
    }

    fn call_on(
        &mut self,
        trial: &Trial,
        function: Node,
        blocks: &mut Vec<u64>,
        results: &mut Vec<Image>,
    ) -> Result {
        let (graph, types) = (self.graph, self.graph.types());
        self.call_each(&graph.constructors().map_err(Error::from)?.functions)?;
        for block in &trial.blocks {
            let variable = block.name.as_ref().and_then(|name| graph.find_symbol(name));
            blocks.push(match variable {
                Some(variable) => self.address_of(variable),
                None => self.memory.allocate(Role::Heap, block.bytes.len() as u64)?,
            });
        }
        for (block, &address) in trial.blocks.iter().zip(&*blocks) {
            self.memory.write_bytes(address, &block.bytes)?;
            for &(offset, to) in &block.links {
                self.memory.write_pointer(address + offset as u64, blocks[to])?;
            }
        }
        let function =
            self.program.functions.iter().find(|it| it.node == function).expect("it is linked");
        let (code, signature) = (self.code_of(function)?, self.signature(function.ty));
        let mut words = Vec::new();
        for (argument, &ty) in trial.arguments.iter().zip(&signature.params) {
            let image = match argument {
                &Argument::Pointer(block, offset) => {
                    Image::from_words([Word::known(blocks[block] + offset as u64)].into_iter(), 8)
                }
                Argument::Poison => Image::of(types, ty, &Constant::Poison),
                Argument::Bytes(bytes) => {
                    Image { bytes: bytes.clone(), unknown: vec![0; bytes.len()] }
                }
            };
            words.extend(image.words());
        }
        if function.name == "main" && signature.params.starts_with(&[Type::I32, Type::PTR]) {
            words = self.main_arguments(&["main".to_owned()])?;
        }
        for _ in 0..=u8::from(trial.repeats) {
            let result = self.call_with(code, &words)?;
            results.extend(signature.result.map(|ty| {
                let is_narrow = narrow_width(types, ty).is_some();
                let words = result.iter().map(|&word| if is_narrow { word.spread() } else { word });
                Image::from_words(words, types.store_size(ty) as usize)
            }));
        }
        if function.name == "main" { self.leave() } else { Ok(()) }
    }

    /// Gives each address in `image` a form that says only what both programs must agree on.
    fn rename_objects(&self, image: &mut Image, blocks: &[u64]) {
        let size = self.memory.pointer_size();
        for at in (0..image.len() / size).map(|index| size * index) {
            let word = image.word(at, size);
            if word.unknown != 0 || !self.memory.is_address(word.bits) {
                continue;
            }
            let (start, mut hasher) = (self.memory.start_of(word.bits), DefaultHasher::new());
            match self.memory.object_at(start) {
                Some((Role::Global(Some(node)), _)) => {
                    (self.graph.symbol_name(node), word.bits.wrapping_sub(start)).hash(&mut hasher)
                }
                Some((Role::Function(index), _)) => {
                    self.program.functions[index].name.hash(&mut hasher)
                }
                _ => blocks
                    .iter()
                    .position(|&it| it == start)
                    .map(|block| (block, word.bits.wrapping_sub(start)))
                    .hash(&mut hasher),
            }
            image.set_word(at, size, Word::known(hasher.finish() >> 2));
        }
    }
}
