//! A call of any function on made-up inputs, and all that can be seen of it.
//!
//! What the program imports and the C library lacks is stood in for. Addresses in the outcome do
//! not depend on how the program is laid out, so that two programs can be compared.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::take;

use super::Interpreter;
use super::error::{Error, ErrorKind, Result, Stop};
use super::image::{Image, Word, narrow_width};
use super::machine::Machine;
use super::memory::{Memory, Role};
use super::outside::{Call, Outside, Printed, is_unknown};
use super::start::with_machine;
use crate::ir::{Constant, Graph, Linkage, Node, NodeKind, Traits, Type};

/// The most calls in progress.
const DEPTH: usize = 1 << 14;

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
    /// Whether what is not specified, such as where objects lie, goes another way than usual.
    pub is_contrary: bool,
    /// Whether unknown functions look at all the memory that they can reach.
    pub is_watched: bool,
    pub steps: u64,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub results: Vec<Image>,
    pub status: Option<u32>,
    pub printed: Vec<u8>,
    /// The calls of unknown functions that may have effects.
    pub calls: Vec<Call>,
    /// What unknown functions gave.
    pub answers: Vec<String>,
    /// The blocks, then the exported variables, each with its name.
    pub memory: Vec<(String, Image)>,
    /// Whether a `freeze` had a choice, so that another outcome would be as right.
    pub is_arbitrary: bool,
    /// Whether the run was given up, so that only its calls and what it printed count.
    pub is_cut_short: bool,
}

impl Trial {
    /// Calls `function`, or with none only starts the program. Also gives the steps that it took.
    pub(crate) fn run(
        &self,
        graph: &Graph,
        function: Option<Node>,
    ) -> (Result<Outcome, Error>, u64) {
        let outside = RefCell::new(Outside::new(self.seed, self.steps, self.is_watched));
        let (mut printed, mut steps) = (Printed::default(), 0);
        let mut run = Interpreter::new(graph).step_limit(self.steps);
        for import in graph.nodes(graph.root()).filter(|&node| is_unknown(graph, node)) {
            let outside = &outside;
            run = run.intercept(graph.symbol_name(import), move |call| {
                outside.borrow_mut().stand_in(graph, import, call)
            });
        }
        let mut memory = Memory::new(graph);
        let padded = (0..self.padding()).try_for_each(|_| memory.allocate(Role::Heap, 0).map(drop));
        let outcome = padded.and_then(|()| {
            with_machine(run, memory, &mut printed, |machine| {
                machine.library.has_one_stream = true;
                machine.library.is_contrary = self.is_contrary;
                machine.depth_limit = DEPTH;
                let outcome = machine.try_out(self, function, &outside);
                steps = self.steps - machine.fuel;
                outcome
            })
        });
        let steps = steps + outside.borrow().spent + printed.0.len() as u64;
        (outcome.map(|it| Outcome { printed: printed.0, ..it }), steps)
    }

    /// How many objects are made first, to move all others.
    fn padding(&self) -> usize {
        if self.is_contrary { 3 } else { 0 }
    }
}

/// The variables that other code can name, each with whether it is constant.
pub(crate) fn shared_variables(graph: &Graph) -> impl Iterator<Item = (Node, bool)> {
    let exports = graph.results(graph.root()).filter_map(|export| graph.symbol_node(export));
    exports.filter_map(|node| match graph.kind(node) {
        NodeKind::Delta(it) if graph.attributes(node).linkage() != Linkage::Appending => {
            Some((node, it.traits.contains(Traits::CONSTANT)))
        }
        _ => None,
    })
}

impl Machine<'_, '_> {
    fn try_out(
        &mut self,
        trial: &Trial,
        function: Option<Node>,
        outside: &RefCell<Outside>,
    ) -> Result<Outcome, Error> {
        let (mut outcome, mut blocks) = (Outcome::default(), Vec::new());
        let ending = self.set_up(trial, &mut blocks).and_then(|()| {
            outside.borrow_mut().places = self.places(trial, &blocks, function.is_none());
            function.map_or(Ok(()), |it| self.call_on(trial, it, &blocks, &mut outcome.results))
        });
        let is_limit =
            |kind| matches!(kind, ErrorKind::StepLimit | ErrorKind::SpaceLimit | ErrorKind::Output);
        match ending {
            Err(Stop::Exit(status)) => outcome.status = Some(status),
            Err(Stop::Error(error)) if is_limit(error.kind()) => outcome.is_cut_short = true,
            ending => _ = self.conclude(ending.map(|()| None))?,
        }
        let outside = &mut *outside.borrow_mut();
        (outcome.calls, outcome.answers) = (take(&mut outside.calls), take(&mut outside.answers));
        // Nothing sees what a program leaves when it ends.
        if outcome.status.is_none()
            && function.is_none_or(|it| self.graph.symbol_name(it) != "main")
        {
            let contents = |address: u64| {
                self.memory.get(address, 0).map(|it| it.0.clone()).unwrap_or_default()
            };
            outcome.memory =
                outside.places.iter().map(|it| (it.0.clone(), contents(it.1))).collect();
        }
        let seen = outcome.calls.iter_mut().flat_map(|it| &mut it.memory);
        for image in
            outcome.memory.iter_mut().chain(seen).map(|it| &mut it.1).chain(&mut outcome.results)
        {
            self.rename_objects(image, &blocks);
        }
        Ok(Outcome { is_arbitrary: self.library.has_frozen, ..outcome })
    }

    /// The names and addresses of the caller's blocks and of the exported variables.
    fn places(&self, trial: &Trial, blocks: &[u64], has_constants: bool) -> Vec<(String, u64)> {
        let graph = self.graph;
        let variables = shared_variables(graph).filter(|it| has_constants || !it.1);
        let variables =
            variables.map(|(it, _)| (format!("@{}", graph.symbol_name(it)), self.address_of(it)));
        let own = (0..blocks.len()).filter(|&it| trial.blocks[it].name.is_none());
        own.map(|it| (format!("block {it}"), blocks[it])).chain(variables).collect()
    }

    fn address_of(&self, symbol: Node) -> u64 {
        self.program.address(self.graph.output(symbol, 0)).unwrap_or(0)
    }

    /// Runs the constructors, and makes the blocks.
    fn set_up(&mut self, trial: &Trial, blocks: &mut Vec<u64>) -> Result {
        let graph = self.graph;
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
        Ok(())
    }

    fn call_on(
        &mut self,
        trial: &Trial,
        function: Node,
        blocks: &[u64],
        results: &mut Vec<Image>,
    ) -> Result {
        let types = self.graph.types();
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
