//! Turns regions into blocks in the plainest way: a gamma is a branch and a join, a theta a
//! do-while loop.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::Writer;
use super::code::{Code, Edge, End, Instruction, Local, Operand, Role, Test};
use crate::ir::{
    BinaryOp, Condition, Constant, Graph, Int, MatchTable, Node, NodeKind, Op, Region, Type,
    TypeKind, Use, Value, deeper,
};
use crate::llvm::notes;
use crate::llvm::types::{Shape, Ty};

/// The most nodes that are moved out from between two branches.
const LONGEST_GAP: usize = 64;

pub(super) fn flatten<'g>(writer: &mut Writer<'g>, lambda: Node) -> Code<'g> {
    let (graph, body) = (writer.graph, writer.graph.body(lambda));
    let mut code = Code::default();
    let at = Some(Place::Block(code.add_block()));
    writer.bind_symbols(lambda);
    let mut flat = Flattening {
        writer,
        graph,
        code,
        at,
        slots: Vec::new(),
        tests: HashMap::new(),
        parts: HashMap::new(),
        spins: 0,
    };
    for &param in graph.arguments(body).iter().take_while(|&&it| !graph.ty(it).is_state()) {
        let local = flat.local_for(param, Role::Value, 0);
        flat.code.params.push(local);
    }
    flat.region(body);
    if let Some(block) = flat.block() {
        let result = graph.results(body).next().filter(|&it| !graph.ty(it).is_state());
        flat.code.blocks[block].end = End::Return(result.map(|it| flat.operand(it)));
    }
    flat.code.blocks[0].instructions.splice(..0, flat.slots);
    flat.code.may_spin = flat.spins > 0;
    flat.code
}

/// Where the next instruction goes.
#[derive(Clone, Copy)]
enum Place {
    Block(usize),
    /// An edge of a branch, which gets a block only if there is an instruction for it.
    Edge(usize, usize),
}

struct Flattening<'w, 'g> {
    writer: &'w mut Writer<'g>,
    graph: &'g Graph,
    code: Code<'g>,
    /// Nowhere, after `unreachable`.
    at: Option<Place>,
    /// The allocations that go into the entry block.
    slots: Vec<Instruction<'g>>,
    /// The predicates that a branch can test without computing them.
    tests: HashMap<Local, Test<'g>>,
    /// The struct that a value is part of, for operations with two results.
    parts: HashMap<Operand, (Operand, usize)>,
    /// How many `progress` nodes there have been.
    spins: usize,
}

impl<'g> Flattening<'_, 'g> {
    fn operand(&self, value: Value) -> Operand {
        self.writer.operands[value]
    }

    fn bind(&mut self, value: Value, operand: Operand) {
        self.writer.operands.insert(value, operand);
    }

    fn is_data(&self, value: Value) -> bool {
        !self.graph.ty(value).is_state()
    }

    fn local_for(&mut self, value: Value, role: Role, home: usize) -> Local {
        let ty = self.writer.lift(self.graph.ty(value));
        let local = self.code.local(ty, self.graph.name(value), role, home);
        self.bind(value, Operand::Local(local));
        local
    }

    fn block(&mut self) -> Option<usize> {
        if let Place::Edge(..) = self.at? {
            let (from, block) = (self.at?, self.code.add_block());
            self.jump(from, Edge { target: block, ..Edge::default() });
            self.at = Some(Place::Block(block));
        }
        let (Place::Block(block) | Place::Edge(block, _)) = self.at?;
        Some(block)
    }

    fn jump(&mut self, from: Place, edge: Edge) {
        match from {
            Place::Edge(block, index) => self.code.blocks[block].edges[index] = edge,
            Place::Block(block) => {
                self.code.blocks[block].end = End::Jump;
                self.code.blocks[block].edges.push(edge);
            }
        }
    }

    fn region(&mut self, region: Region) {
        for node in schedule(self.graph, region) {
            match self.graph.kind(node) {
                _ if self.at.is_none() => return,
                NodeKind::Simple(op) => self.simple(node, op),
                NodeKind::Gamma => deeper(|| self.gamma(node)),
                _ => deeper(|| self.theta(node)),
            };
        }
    }

    /// How to branch on `predicate`, which has this many arms.
    fn test(&self, predicate: Operand, arms: usize) -> Test<'g> {
        let key = self.code.real(predicate);
        let known = if let Operand::Local(local) = key { self.tests.get(&local) } else { None };
        let mut test = known.cloned().unwrap_or_else(|| Test {
            key,
            table: None,
            is_negated: false,
            hint: None,
            arms: (0..arms as u32).collect(),
        });
        if let Operand::Local(shadow) = predicate
            && key != predicate
        {
            test.hint = Some(shadow);
        }
        test
    }

    /// Ends the current block with a branch. Returns each arm that has an edge, with its place.
    fn branch(&mut self, predicate: Value, arms: usize) -> Option<Vec<(usize, Place)>> {
        let (test, block) = (self.test(self.operand(predicate), arms), self.block()?);
        let places =
            test.arms.iter().zip(0..).map(|(&arm, edge)| (arm as usize, Place::Edge(block, edge)));
        let places: Vec<_> = places.collect();
        self.code.blocks[block].edges.resize(places.len(), Edge::default());
        self.code.blocks[block].end = End::Branch(Box::new(test));
        Some(places)
    }

    fn gamma(&mut self, gamma: Node) -> Option<()> {
        let (graph, predicate) = (self.graph, self.graph.input(gamma, 0));
        let regions = graph.regions(gamma);
        let mut ends = Vec::new();
        for (arm, place) in self.branch(predicate, regions.len())? {
            for (&argument, origin) in
                graph.arguments(regions[arm]).iter().zip(graph.inputs(gamma).skip(1))
            {
                if self.is_data(argument) {
                    self.bind(argument, self.operand(origin));
                }
            }
            self.at = Some(place);
            self.region(regions[arm]);
            ends.extend(self.at.map(|end| (arm, end, Vec::new())));
        }
        self.at = ends.first().map(|&(_, end, _)| end);
        let (first, join) = (ends.first()?.0, self.code.blocks.len());
        for (index, &output) in graph.outputs(gamma).iter().enumerate() {
            if !self.is_data(output) {
                continue;
            }
            let result = |this: &Self, arm: usize| this.operand(graph.result(regions[arm], index));
            let (shadowed, real) = (result(self, first), self.code.real(result(self, first)));
            if ends.iter().all(|end| self.code.real(result(self, end.0)) == real) {
                self.bind(output, if ends.len() == 1 { shadowed } else { real });
                continue;
            }
            let variable = self.local_for(output, Role::Variable, join);
            for (arm, _, copies) in &mut ends {
                copies.push((variable, result(self, *arm)));
            }
        }
        if ends.len() == 1 {
            return Some(());
        }
        if let real @ Operand::Local(_) = self.code.real(self.operand(predicate))
            && graph.users(predicate).len() > 1
        {
            let shadow = self.local_for(predicate, Role::Shadow(real), join);
            for (arm, _, copies) in &mut ends {
                copies.push((shadow, self.writer.number(graph.ty(predicate), *arm as u32)));
            }
        }
        self.at = Some(Place::Block(self.code.add_block()));
        for (_, end, copies) in ends {
            self.jump(end, Edge { target: join, copies, repeats: None });
        }
        Some(())
    }

    fn theta(&mut self, theta: Node) -> Option<()> {
        let (graph, spins) = (self.graph, self.spins);
        let (from, header) = (self.at?, self.code.add_block());
        let is_irreducible = graph.note(graph.notes(theta), notes::IRREDUCIBLE).is_some();
        self.code.blocks[header].is_header = !is_irreducible;
        self.code.is_irreducible |= is_irreducible;
        let variables = || graph.loop_vars(theta).filter(|it| !graph.ty(it.initial).is_state());
        let (mut copies, mut carried) = (Vec::new(), Vec::new());
        for variable in variables() {
            let initial = self.operand(variable.initial);
            self.bind(variable.argument, initial);
            if !variable.is_invariant() {
                let local = self.local_for(variable.argument, Role::Variable, header);
                copies.push((local, initial));
                carried.push((local, variable.next));
            }
        }
        self.jump(from, Edge { target: header, copies, repeats: None });
        self.at = Some(Place::Block(header));
        self.region(graph.body(theta));
        if self.spins > spins {
            self.writer.spinning.insert(theta);
        }
        self.at?;
        for variable in variables() {
            self.bind(variable.output, self.operand(variable.next));
        }
        let places = self.branch(graph.repeat(theta), 2)?;
        self.at = places.iter().find(|&&(arm, _)| arm == 0).map(|&(_, place)| place);
        let &(_, again) = places.iter().find(|&&(arm, _)| arm == 1)?;
        let copies = carried.into_iter().map(|(local, next)| (local, self.operand(next))).collect();
        self.jump(
            again,
            Edge { target: header, copies, repeats: (!is_irreducible).then_some(theta) },
        );
        Some(())
    }

    fn simple(&mut self, node: Node, op: &'g Op) -> Option<()> {
        let graph = self.graph;
        let operands = graph.inputs(node).filter(|&it| self.is_data(it));
        let operands: SmallVec<[Operand; 4]> = operands.map(|it| self.operand(it)).collect();
        let outputs = graph.outputs(node);
        let outputs = &outputs[..outputs.iter().take_while(|&&it| self.is_data(it)).count()];
        let value = match op {
            Op::Split(_) | Op::Join => return Some(()),
            Op::Const(..) if outputs.is_empty() => return Some(()),
            Op::Progress => {
                self.spins += 1;
                return Some(());
            }
            Op::Unreachable => {
                self.block()?;
                self.at = None;
                return None;
            }
            _ if let Some(constant) = self.writer.fold_in_function(node, &operands) => constant,
            Op::Match(table) => self.choice(outputs[0], table, graph.input(node, 0))?,
            &Op::Aggregate(ty) => self.aggregate(ty, &operands)?,
            _ => return self.instruction(node, op, &operands, outputs),
        };
        self.bind(outputs[0], value);
        Some(())
    }

    fn instruction(
        &mut self,
        node: Node,
        op: &'g Op,
        operands: &[Operand],
        outputs: &[Value],
    ) -> Option<()> {
        let is_slot = matches!(op, Op::Alloca { .. }) && operands.is_empty();
        self.code.has_frame |= matches!(op, Op::Alloca { .. });
        let block = if is_slot { 0 } else { self.block()? };
        let result = match *outputs {
            [] => None,
            [output] => Some(self.local_for(output, Role::Value, block)),
            _ => {
                let fields =
                    outputs.iter().map(|&it| self.writer.lift(self.graph.ty(it))).collect();
                let pair = self.writer.types.intern(Shape::Struct(fields, false));
                Some(self.code.local(pair, None, Role::Value, block))
            }
        };
        let mut instruction = Instruction::new(Cow::Borrowed(op), operands, result);
        (instruction.flags, instruction.notes) = (self.graph.flags(node), self.graph.notes(node));
        if is_slot { &mut self.slots } else { &mut self.code.blocks[block].instructions }
            .push(instruction);
        match (op, outputs) {
            (Op::Binary(BinaryOp::Xor), &[output]) if self.graph.ty(output) == Type::I1 => {
                self.note_negation(result?, operands);
            }
            (_, [_, _]) => {
                let pair = Operand::Local(result?);
                for (index, &output) in outputs.iter().enumerate() {
                    let ty = self.writer.lift(self.graph.ty(output));
                    let part = self.emit(Op::Extract([index as u32].into()), &[pair], ty)?;
                    self.parts.insert(part, (pair, index));
                    self.bind(output, part);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn emit(&mut self, op: Op, operands: &[Operand], ty: Ty) -> Option<Operand> {
        let block = self.block()?;
        let result = self.code.local(ty, None, Role::Value, block);
        self.code.blocks[block].instructions.push(Instruction::new(
            Cow::Owned(op),
            operands,
            Some(result),
        ));
        Some(Operand::Local(result))
    }

    fn note_negation(&mut self, result: Local, operands: &[Operand]) {
        let is_true = |operand: Operand| self.writer.bits(operand).is_some_and(|bits| bits.bit(0));
        let Some(place) = operands.iter().position(|&it| is_true(it)) else { return };
        let mut test = self.test(operands[1 - place], 2);
        if test.table.is_none() && !test.is_negated {
            test.key = operands[1 - place];
        }
        (test.is_negated, test.hint) = (!test.is_negated, None);
        test.arms = test.arms.iter().rev().map(|arm| arm ^ 1).collect();
        self.tests.insert(result, test);
    }

    /// A `match` is computed only if something other than a branch reads it.
    fn choice(&mut self, output: Value, table: &'g MatchTable, key: Value) -> Option<Operand> {
        let (graph, ty, truth) =
            (self.graph, self.writer.lift(table.ty), self.writer.lift(Type::I1));
        let is_branch = |user: &Use| match *user {
            Use::Input(node, 0) => graph.is_gamma(node),
            Use::Result(region, 0) => graph.owner(region).is_some_and(|it| graph.is_theta(it)),
            _ => false,
        };
        let mut value = self.writer.number(table.ty, table.default);
        if graph.users(output).iter().all(is_branch) {
            value = Operand::Local(self.code.local(ty, None, Role::Value, 0));
        } else {
            for (case, arm) in table.cases.iter().filter(|it| it.1 != table.default) {
                let case = self.writer.data(graph.ty(key), Constant::Bits(Int::clone(case)));
                let is_case =
                    self.emit(Op::Compare(Condition::Eq), &[self.operand(key), case], truth)?;
                let arm = self.writer.number(table.ty, *arm);
                value = self.emit(Op::Select, &[is_case, arm, value], ty)?;
            }
        }
        if let Operand::Local(local) = value {
            let mut arms: SmallVec<[u32; 2]> =
                table.cases.iter().map(|it| it.1).chain([table.default]).collect();
            arms.sort_unstable();
            arms.dedup();
            let key = self.operand(key);
            self.tests.insert(
                local,
                Test { key, table: Some(table), is_negated: false, hint: None, arms },
            );
        }
        Some(value)
    }

    fn aggregate(&mut self, ty: Type, elements: &[Operand]) -> Option<Operand> {
        let lifted = self.writer.lift(ty);
        if let [first, second] = elements
            && let Some(&(pair @ Operand::Local(local), 0)) = self.parts.get(first)
            && self.parts.get(second) == Some(&(pair, 1))
            && self.code.locals[local.index()].ty == lifted
        {
            return Some(pair);
        }
        let mut whole = self.writer.data(ty, Constant::Poison);
        for (&element, index) in elements.iter().zip(0..) {
            whole = if let TypeKind::Vector(..) = self.graph.types().kind(ty) {
                let index = self.writer.number(Type::I32, index);
                self.emit(Op::InsertLane, &[whole, element, index], lifted)?
            } else {
                self.emit(Op::Insert([index].into()), &[whole, element], lifted)?
            };
        }
        Some(whole)
    }
}

/// The nodes of `region` top down. Where one gamma or theta decides the next branch, the nodes
/// between them go first if they can, since a jump can only be threaded past no instruction.
fn schedule(graph: &Graph, region: Region) -> Vec<Node> {
    let mut order = graph.top_down(region);
    put_loops_off(graph, &mut order);
    let is_predicate = |&value: &Value| graph.types().arms(graph.ty(value)).is_some();
    let mut predicates: SmallVec<[Value; 2]> = graph.results(region).filter(is_predicate).collect();
    let mut end = order.len();
    for index in (0..order.len()).rev() {
        let node = order[index];
        if graph.op(node).is_some() {
            continue;
        }
        let own = graph.is_gamma(node).then(|| graph.input(node, 0));
        let is_decided = |&it: &Value| graph.producer(it) == Some(node) || Some(it) == own;
        let run = &mut order[index..end];
        end = index;
        if (2..=LONGEST_GAP).contains(&run.len()) && predicates.iter().any(is_decided) {
            let mut later: HashSet<Node> = HashSet::from([node]);
            for &next in &run[1..] {
                if graph
                    .inputs(next)
                    .filter_map(|it| graph.producer(it))
                    .any(|it| later.contains(&it))
                {
                    later.insert(next);
                }
            }
            run.sort_by_key(|node| later.contains(node));
            end += run.len() - later.len();
        }
        predicates = own.into_iter().collect();
    }
    order
}

/// Moves each loop that takes no I/O state behind the effects that do not need it. It is promised
/// to end only if the program gets to it, and one of those may have come first and never come back.
fn put_loops_off(graph: &Graph, order: &mut [Node]) {
    let is_io = |value: Value| graph.ty(value) == Type::IO;
    let is_effect =
        |node: Node| graph.outputs(node).iter().any(|&it| is_io(it) && !graph.users(it).is_empty());
    let is_free_loop = |node: Node| {
        let mut inner = graph.regions(node).iter().flat_map(|&it| graph.nodes_within(it));
        graph.op(node).is_none()
            && !graph.inputs(node).any(is_io)
            && (graph.is_theta(node) || inner.any(|it| graph.is_theta(it)))
    };
    if !order.iter().any(|&it| is_effect(it)) || !order.iter().any(|&it| is_free_loop(it)) {
        return;
    }
    let producers = |node: Node| graph.inputs(node).filter_map(|it| graph.producer(it));
    // The place of the first effect that needs each node.
    let mut needed = HashMap::new();
    for (at, &node) in order.iter().enumerate().rev() {
        let first = if is_effect(node) { Some(at) } else { needed.get(&node).copied() };
        for (producer, first) in producers(node).zip(first.into_iter().cycle()) {
            needed.entry(producer).and_modify(|it| *it = first.min(*it)).or_insert(first);
        }
    }
    // How many effects go ahead of each node.
    let (mut follows, mut last) = (HashMap::<Node, usize>::new(), 0);
    let effects = Vec::from_iter((0..order.len()).filter(|&at| is_effect(order[at])));
    for (at, &node) in order.iter().enumerate() {
        let end = needed.get(&node).copied().unwrap_or(usize::MAX);
        let own = if is_free_loop(node) { effects.partition_point(|&it| it < end) } else { last };
        follows.insert(node, producers(node).map(|it| follows[&it]).fold(own, usize::max));
        last += usize::from(effects.get(last) == Some(&at));
    }
    order.sort_by_key(|node| follows[node]);
}
