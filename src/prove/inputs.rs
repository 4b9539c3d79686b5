//! Made-up inputs for a function: small numbers, extreme ones, its own constants, and the solver's.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::judge::{Input, Lead};
use crate::interp::{Argument, Block, Trial};
use crate::ir::{
    Attribute, FloatKind, Graph, Node, NodeKind, Op, Subject, Traits, Type, TypeKind, mask,
};

/// The largest variable that gets made-up contents.
const MOST_BYTES: u64 = 1 << 16;
/// The bytes behind a parameter as a rule, and behind a pointer that is stored there.
const BLOCK_BYTES: usize = 1024;
const INNER_BLOCK_BYTES: usize = 256;
/// Only so many bytes at the start of a block hold pointers, and only so many levels of blocks.
const POINTER_BYTES: usize = 64;
const POINTER_DEPTH: u32 = 2;
/// The first trials are plain, for a counterexample that is easy to read. From these on, a pointer
/// may lead into the middle of a block or share one, and may be null.
const FIRST_ODD_TRIAL: usize = 4;
const FIRST_NULL_TRIAL: usize = 8;

/// What the numbers of one trial are like.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Small,
    Mixed,
    Wild,
}

pub(super) struct Inventor<'g> {
    graph: &'g Graph,
    function: Node,
    parameters: &'g [Type],
    /// The constants in both functions.
    constants: Vec<u64>,
    /// The types that the function and its callees load.
    loaded: Vec<Type>,
    /// The variables that the function names, and that any caller may have written.
    variables: Vec<Node>,
    random: ChaCha8Rng,
    style: Style,
}

impl<'g> Inventor<'g> {
    pub fn new(graphs: [&'g Graph; 2], functions: [Node; 2]) -> Inventor<'g> {
        let (graph, function) = (graphs[0], functions[0]);
        let signature = graph.symbol(function).and_then(|it| graph.types().signature(it.ty));
        let (mut constants, mut loaded, mut variables) = (Vec::new(), Vec::new(), Vec::new());
        for (side, graph) in graphs.into_iter().enumerate() {
            for symbol in reached(graph, functions[side]) {
                variables.extend((side == 0 && is_anyones(graph, symbol)).then_some(symbol));
                for node in graph.regions(symbol).iter().flat_map(|&body| graph.nodes_within(body))
                {
                    match graph.op(node) {
                        Some(Op::Const(_, constant)) => {
                            constants.extend(constant.as_bits().and_then(|it| it.to_i64()))
                        }
                        Some(Op::Match(table)) => {
                            constants.extend(table.cases.iter().filter_map(|it| it.0.to_i64()))
                        }
                        Some(&Op::Load(ty, _)) if side == 0 => loaded.push(ty),
                        _ => {}
                    }
                }
            }
        }
        constants.sort_unstable();
        constants.dedup();
        Inventor {
            graph,
            function,
            parameters: &signature.expect("it is a function").params,
            constants: constants.into_iter().map(|it| it as u64).collect(),
            loaded,
            variables: if graph.symbol_name(function) == "main" { Vec::new() } else { variables },
            random: ChaCha8Rng::seed_from_u64(0),
            style: Style::Small,
        }
    }

    /// Whether all trials would be the same, but for what unknown functions give.
    pub fn is_idle(&self) -> bool {
        self.variables.is_empty()
            && (self.parameters.is_empty() || self.graph.symbol_name(self.function) == "main")
    }

    pub fn trial(&mut self, number: usize, lead: Option<&Lead>) -> Trial {
        self.style = [Style::Small, Style::Mixed, Style::Small, Style::Wild][number % 4];
        let repeats = number % 5 == 4 && self.graph.symbol_name(self.function) != "main";
        let mut trial = Trial { seed: number as u64, repeats, ..Trial::default() };
        if self.graph.symbol_name(self.function) == "main"
            && self.parameters.starts_with(&[Type::I32, Type::PTR])
        {
            return trial;
        }
        for (index, &ty) in self.parameters.iter().enumerate() {
            let argument = self.argument(number, index, ty, &mut trial.blocks);
            trial.arguments.push(argument);
        }
        for variable in self.variables.clone().into_iter().filter(|_| !number.is_multiple_of(3)) {
            let ty = self.graph.symbol(variable).expect("it is a variable").ty;
            let name = Some(self.graph.symbol_name(variable).to_owned());
            trial.blocks.push(Block { name, bytes: self.value(ty), links: Vec::new() });
        }
        lead.into_iter().flatten().for_each(|&(input, bits)| follow(&mut trial, input, bits));
        trial
    }

    fn argument(
        &mut self,
        number: usize,
        index: usize,
        ty: Type,
        blocks: &mut Vec<Block>,
    ) -> Argument {
        let attributes = self.graph.attributes(self.function);
        let has =
            |index: usize, attribute| attributes.part_has(Subject::Parameter(index), attribute);
        if number >= 32 && self.random.random_ratio(1, 16) && !has(index, Attribute::NoUndef) {
            return Argument::Poison;
        }
        if ty != Type::PTR {
            return Argument::Bytes(self.value(ty));
        }
        let promises = self
            .graph
            .note(self.graph.notes(self.function), &format!("param.{index}"))
            .unwrap_or("");
        let may_be_null = !["nonnull", "dereferenceable(", "byval", "sret"]
            .iter()
            .any(|it| promises.contains(it));
        let may_share = attributes.copied().is_empty()
            && !(0..self.parameters.len()).any(|it| has(it, Attribute::NoAlias));
        let step = attributes.alignment(index).unwrap_or(
            if self.loaded.iter().any(|&it| self.graph.types().align(it) > 4) { 8 } else { 4 },
        );
        match self.random.random_range(0..16) {
            0 if number >= FIRST_NULL_TRIAL && may_be_null => Argument::Bytes(self.value(ty)),
            1..=5 if number >= FIRST_ODD_TRIAL && may_share && !blocks.is_empty() => {
                Argument::Pointer(0, self.random.random_range(0..4) * step as usize)
            }
            choice => {
                let size = if number % 8 == 6 { MOST_BYTES as usize } else { BLOCK_BYTES };
                let offset = match choice {
                    6..10 if number >= FIRST_ODD_TRIAL => [1, 2, 3, 64][choice - 6] * step as usize,
                    _ => 0,
                };
                Argument::Pointer(self.block(size, POINTER_DEPTH, blocks), offset)
            }
        }
    }

    /// Adds a block of values of a type that is loaded. Pointers lead to blocks down to a `depth`.
    fn block(&mut self, size: usize, depth: u32, blocks: &mut Vec<Block>) -> usize {
        let (index, mut block) = (blocks.len(), Block::default());
        blocks.push(Block::default());
        let ty =
            self.pick_loaded().filter(|&ty| self.graph.types().size(ty) > 0).unwrap_or(Type::I32);
        let has_pointers = self.loaded.contains(&Type::PTR);
        while block.bytes.len() < size {
            let at = block.bytes.len();
            let is_pointer = has_pointers
                && at < POINTER_BYTES
                && at % 8 == 0
                && (ty == Type::PTR || self.random.random());
            if is_pointer && depth > 0 {
                block.links.push((at, self.block(INNER_BLOCK_BYTES, depth - 1, blocks)));
            }
            block.bytes.extend(self.value(if is_pointer { Type::PTR } else { ty }));
            block.bytes.resize(
                block.bytes.len().next_multiple_of(self.graph.types().align(ty) as usize),
                0,
            );
        }
        blocks[index] = block;
        index
    }

    fn pick_loaded(&mut self) -> Option<Type> {
        (!self.loaded.is_empty())
            .then(|| self.loaded[self.random.random_range(0..self.loaded.len())])
    }

    /// The bytes of some value of type `ty`. Its pointers are null.
    fn value(&mut self, ty: Type) -> Vec<u8> {
        let types = self.graph.types();
        let mut bytes = vec![0; types.store_size(ty) as usize];
        let bits = match *types.kind(ty) {
            TypeKind::Int(width) => self.number(width.min(64)),
            TypeKind::Control(arms) => self.random.random_range(0..arms).into(),
            TypeKind::Float(FloatKind::Float) => (self.float() as f32).to_bits().into(),
            TypeKind::Float(FloatKind::Double) => self.float().to_bits(),
            _ => 0,
        };
        bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        if matches!(types.kind(ty), TypeKind::Int(65..)) && self.style == Style::Wild {
            let whole = types.bits(ty).unwrap_or(0) as usize / 8;
            self.random.fill(&mut bytes[..whole]);
        }
        for (part, offset) in (0..).map_while(|index| types.element(ty, index)) {
            bytes[offset as usize..]
                .iter_mut()
                .zip(self.value(part))
                .for_each(|(byte, value)| *byte = value);
        }
        bytes
    }

    fn number(&mut self, width: u32) -> u64 {
        let (random, top) = (&mut self.random, 1u64 << (width - 1));
        let bits = match (self.style, random.random_range(0..8)) {
            (Style::Small, _) | (Style::Mixed, 0..4) => random.random_range(0..10),
            (_, 4 | 5) if !self.constants.is_empty() => {
                let constant = self.constants[random.random_range(0..self.constants.len())];
                constant.wrapping_add_signed([0, 0, 1, -1][random.random_range(0..4)])
            }
            (Style::Mixed, 6) => random.random_range(-100..100i64) as u64,
            (_, 0 | 1 | 7) => [0, 1, !0, top, top - 1][random.random_range(0..5)],
            _ => {
                random.random::<u64>()
                    >> [0, random.random_range(0..64)][usize::from(random.random::<bool>())]
            }
        };
        bits & mask(width)
    }

    fn float(&mut self) -> f64 {
        match (self.style, self.random.random_range(0..8)) {
            (Style::Wild, 0..3) => {
                [0.0, -0.0, 1e30, -1e-30, f64::INFINITY, f64::NAN][self.random.random_range(0..6)]
            }
            (Style::Small, 0..4) => self.random.random_range(0..10).into(),
            _ => self.random.random_range(-10.0..10.0),
        }
    }
}

fn follow(trial: &mut Trial, input: Input, bits: u64) {
    let (Input::Parameter(index) | Input::Memory(index, ..)) = input;
    let bytes = match (input, &mut trial.arguments[index]) {
        (Input::Parameter(_), Argument::Bytes(bytes)) if bytes.len() <= 8 => Some(&mut bytes[..]),
        (Input::Memory(_, offset, size), &mut Argument::Pointer(block, start)) => {
            let start = start.checked_add_signed(offset as isize);
            start.and_then(|at| {
                trial.blocks[block].bytes.get_mut(at..at.checked_add(size as usize)?)
            })
        }
        _ => None,
    };
    bytes.into_iter().flatten().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value);
}

/// `function`, and all symbols that it leads to.
pub(super) fn reached(graph: &Graph, function: Node) -> Vec<Node> {
    let mut symbols: indexmap::IndexSet<Node> = [function].into();
    let mut next = 0;
    while let Some(&symbol) = symbols.get_index(next) {
        symbols.extend(graph.inputs(symbol).filter_map(|input| graph.symbol_node(input)));
        next += 1;
    }
    symbols.into_iter().collect()
}

/// Whether `node` is an exported variable that may hold any numbers.
fn is_anyones(graph: &Graph, node: Node) -> bool {
    let NodeKind::Delta(symbol) = graph.kind(node) else { return false };
    !symbol.traits.contains(Traits::CONSTANT)
        && graph.inputs(node).len() == 0
        && graph.types().size(symbol.ty) <= MOST_BYTES
        && graph.results(graph.root()).any(|export| graph.symbol_node(export) == Some(node))
}
