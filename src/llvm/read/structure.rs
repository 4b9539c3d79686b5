//! Arranges the blocks of a function into sequences, branches and loops, each block once.
//!
//! The walk keeps the edges that it has come to but not yet followed. A block is *ready* when all
//! edges into it are among these and it belongs to the loop at hand.
//! - If all open edges go to one ready block, the sequence goes on with it.
//! - If none goes to a ready block, the sequence ends, and hands them to the one around it.
//! - Otherwise each of them sets a selector, and a branch on that has an arm for each target.
//!
//! Where many targets wait, as in a long switch that falls through, that would be quadratic. Their
//! edges then set a *label* once, and the branches on it have one arm for all that still wait.
//!
//! A [ladder](super::ladder) is cut by putting off the blocks that would nest too deep, until the
//! walk is back in the sequence of their loop or function.
//!
//! A loop's body is a sequence whose open edges set another selector, which says whether to repeat.

use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::smallvec;

use super::cfg::{Action, EdgeId, Function, Instruction, LoopHints, Operand, Var};
use super::loops::Loops;
use super::open::{Exit, Open, Target, Way};
use crate::ir::limits::REGION_DEPTH;
use crate::ir::{BinaryOp, Int, Location, MatchTable, Notes, Op, Type, Types, deeper};

/// The most targets that get an arm each although they are not ready.
const MOST_WAITING: usize = 12;

/// One step of a sequence. Sequences are known by their index; the function's own is 0.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// The instructions of a block.
    Block(usize),
    /// The copies on an edge.
    Copies(EdgeId),
    Set(Var, Operand),
    Instruction(Box<Instruction>),
    Branch {
        predicate: Operand,
        arms: Range<usize>,
        location: Option<Location>,
    },
    Loop(Loop),
}

#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub body: usize,
    pub repeat: Operand,
    /// An edge whose copies happen only if the loop repeats.
    pub back_edge: Option<EdgeId>,
    pub hints: LoopHints,
    /// Whether no edge leaves the loop.
    pub is_endless: bool,
}

/// The branches and loops nest deeper than the limit.
pub(super) struct TooDeep;

/// With `rungs`, branches nest about that deep at most within each loop.
pub(super) fn structure(
    types: &mut Types,
    function: &mut Function,
    loops: Loops,
    rungs: Option<usize>,
) -> Result<Vec<Vec<Step>>, TooDeep> {
    let mut walk = Walk {
        dead_end: vec![false; function.blocks.len()],
        types,
        function,
        loops,
        sequences: vec![Vec::new()],
        depth: 0,
        level: None,
        label: None,
        rungs: rungs.unwrap_or(usize::MAX),
        floor: 0,
        put_off: BTreeSet::new(),
    };
    walk.find_dead_ends();
    let open = walk.block(0, 0)?;
    let returns = walk.go_on(0, open)?;
    returns.ways.values().for_each(|way| walk.make_copies(way));
    Ok(walk.sequences)
}

struct Walk<'a> {
    types: &'a mut Types,
    function: &'a mut Function,
    loops: Loops,
    /// The blocks with one edge into them from which every path ends in `unreachable`.
    dead_end: Vec<bool>,
    sequences: Vec<Vec<Step>>,
    depth: usize,
    /// The loop at hand.
    level: Option<usize>,
    label: Option<Var>,
    rungs: usize,
    /// The depth of the body of the loop at hand.
    floor: usize,
    /// Its targets that are ready, but wait until the walk is back at that depth.
    put_off: BTreeSet<Target>,
}

impl Walk<'_> {
    /// A failed assertion need not leave its loop, nor make the code after it an arm.
    fn find_dead_ends(&mut self) {
        let (flow, blocks) = (&self.loops.flow, &self.function.blocks);
        let (mut doomed, mut returns) = (vec![false; blocks.len()], vec![false; blocks.len()]);
        for &block in flow.order.iter().rev() {
            let mut edges = blocks[block].edges.iter();
            doomed[block] = block != Function::EXIT && edges.all(|edge| doomed[edge.target]);
        }
        let mut pending = vec![Function::EXIT];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut returns[block], true) {
                pending.extend(flow.predecessors[block].iter().map(|&(from, _)| from));
            }
        }
        for &block in &flow.order {
            if let [(from, _)] = flow.predecessors[block][..]
                && doomed[block]
                && (returns[from] || self.dead_end[from])
            {
                self.dead_end[block] = true;
                self.loops.around[block] = self.loops.innermost(from);
            }
        }
    }

    /// Extends `sequence` for as long as a block is ready.
    fn go_on(&mut self, sequence: usize, mut open: Open) -> Result<Open, TooDeep> {
        while self.can_go_on(&mut open) {
            let is_wide = open.has_labels || open.ways.len() - open.ready.len() > MOST_WAITING;
            open = if open.ways.len() > 1 && is_wide {
                let ready = std::mem::take(&mut open.ready);
                self.dispatch_on_label(sequence, open, &ready)?
            } else if open.ways.len() > 1 {
                self.dispatch(sequence, open)?
            } else {
                let Some((Target::Forward(rank), way)) = open.ways.pop_first() else { break };
                self.make_copies(&way);
                match self.loops.flow.order[rank] {
                    block if self.loops.is_header[block] => self.repeat(sequence, block)?,
                    block => self.block(sequence, block)?,
                }
            };
        }
        self.gather_if_alone(sequence, &mut open);
        Ok(open)
    }

    fn can_go_on(&mut self, open: &mut Open) -> bool {
        match self.depth - self.floor {
            0 => open.ready.extend(std::mem::take(&mut self.put_off)),
            nested if nested > self.rungs => self.put_off.extend(open.ready.drain(..)),
            _ => {}
        }
        !open.ready.is_empty()
    }

    fn block(&mut self, sequence: usize, block: usize) -> Result<Open, TooDeep> {
        self.sequences[sequence].push(Step::Block(block));
        self.make_true_stay(block);
        let data = &self.function.blocks[block];
        let Some(predicate) = data.predicate else {
            return Ok(if data.edges.is_empty() {
                Open::default()
            } else {
                self.follow(sequence, (block, 0))
            });
        };
        let live = data.edges.iter().filter(|edge| !self.dead_end[edge.target]).count();
        let arms = self.branch(sequence, predicate, data.edges.len(), data.location);
        let mut open = Open::default();
        for (edge, arm) in arms.enumerate() {
            let mut inner = self.follow(arm, (block, edge));
            // The only arm that comes back stays empty, and its blocks follow the branch.
            if live != 1 || self.dead_end[self.function.blocks[block].edges[edge].target] {
                inner = self.nested(|walk| walk.go_on(arm, inner))?;
            }
            self.merge(&mut open, inner);
        }
        Ok(open)
    }

    /// Turns a loop's test round if need be, so that it can also be the condition to repeat.
    fn make_true_stay(&mut self, block: usize) {
        let data = &self.function.blocks[block];
        let ([no, yes], Some(Operand::Var(test))) = (&data.edges[..], data.predicate) else {
            return;
        };
        let stays = |to: usize| {
            Some(to) == self.level
                || self.loops.around[to] == self.level && !self.loops.flow.goes_back(block, to)
        };
        if data.is_made_up || stays(yes.target) || !stays(no.target) {
            return;
        }
        let is_private = self.function.variables[test.index()].reads == 1;
        let data = &mut self.function.blocks[block];
        data.edges.swap(0, 1);
        let definition = data.instructions.iter_mut().rfind(|it| it.result == Some(test));
        match definition.filter(|_| is_private).map(|it| &mut it.action) {
            Some(Action::Op(Op::Compare(condition))) => *condition = condition.negated(),
            Some(Action::Op(Op::Match(table))) => {
                table.default ^= 1;
                table.cases.iter_mut().for_each(|(_, arm)| *arm ^= 1);
            }
            _ => {
                let negated = self.function.variable(Some(Type::I1));
                let operands = [Operand::Var(test), self.function.arm(negated, 1)];
                let mut not = Instruction::new(Action::Op(Op::Binary(BinaryOp::Xor)), &operands);
                let data = &mut self.function.blocks[block];
                (not.result, not.location) = (Some(negated), data.location);
                data.instructions.push(not);
                data.predicate = Some(Operand::Var(negated));
            }
        }
    }

    /// Branches on a new selector, with an arm for each target.
    fn dispatch(&mut self, sequence: usize, open: Open) -> Result<Open, TooDeep> {
        let selector = self.function.selector(self.types, open.ways.len());
        let mut ways: Vec<(Target, Way)> = open.ways.into_iter().collect();
        // In the order of the arms that set it, the selector may equal their predicate.
        ways.sort_by_cached_key(|(_, way)| way.exits.iter().map(|exit| exit.sequence).min());
        for (index, (_, way)) in ways.iter().enumerate() {
            self.set(way, selector, index);
        }
        self.enter_arms(sequence, selector, ways, Open::default())
    }

    /// Branches on the label, with an arm for each of `targets` and one for all others.
    fn dispatch_on_label(
        &mut self,
        sequence: usize,
        mut open: Open,
        targets: &[Target],
    ) -> Result<Open, TooDeep> {
        let label = *self.label.get_or_insert_with(|| self.function.variable(Some(Type::I32)));
        for (target, way) in open.take_exits() {
            self.make_copies(&way);
            self.set(&way, label, target.label());
        }
        let ways: Vec<(Target, Way)> =
            targets.iter().filter_map(|it| open.ways.remove_entry(it)).collect();
        open.has_labels = !open.ways.is_empty();
        let arms = ways.len() + usize::from(open.has_labels);
        let cases =
            ways.iter().zip(0..).map(|(way, arm)| (Int::new(32, way.0.label() as i128), arm));
        let (ty, default) = (self.types.predicate(arms as u32), arms as u32 - 1);
        let table = Box::new(MatchTable { ty, cases: cases.collect(), default });
        let mut choice = Instruction::new(Action::Op(Op::Match(table)), &[Operand::Var(label)]);
        let selector = *choice.result.insert(self.function.variable(Some(ty)));
        self.sequences[sequence].push(Step::Instruction(Box::new(choice)));
        self.enter_arms(sequence, selector, ways, open)
    }

    /// Adds a branch whose arms go on with `ways`. If `rest` is not empty, the last arm is for it.
    fn enter_arms(
        &mut self,
        sequence: usize,
        selector: Var,
        ways: Vec<(Target, Way)>,
        mut rest: Open,
    ) -> Result<Open, TooDeep> {
        let location = self.sequences[sequence].iter().rev().find_map(|step| match step {
            Step::Branch { location, .. } => Some(*location),
            Step::Loop(repeated) => Some(repeated.hints.location),
            _ => None,
        });
        let count = ways.len() + usize::from(rest.has_labels);
        let arms = self.branch(sequence, Operand::Var(selector), count, location.flatten());
        for (arm, (target, mut way)) in arms.zip(ways) {
            self.gather(arm, &mut way);
            let inner = self.only(target, way);
            let inner = self.nested(|walk| walk.go_on(arm, inner))?;
            self.merge(&mut rest, inner);
        }
        Ok(rest)
    }

    fn repeat(&mut self, sequence: usize, header: usize) -> Result<Open, TooDeep> {
        let body = self.new_sequences(1).start;
        let floor = std::mem::replace(&mut self.floor, self.depth + 1);
        let outer = (self.level.replace(header), floor, std::mem::take(&mut self.put_off));
        let mut open = self.nested(|walk| {
            let open = walk.block(body, header)?;
            let open = walk.go_on(body, open)?;
            let targets: Vec<Target> = open.ways.keys().copied().collect();
            if open.has_labels { walk.dispatch_on_label(body, open, &targets) } else { Ok(open) }
        })?;
        (self.level, self.floor, self.put_off) = outer;
        let again = open.ways.remove(&Target::Repeat(header)).expect("a loop has a back edge");
        let (hints, is_endless) = (self.hints(header), open.ways.is_empty());
        let (repeat, back_edge) = match self.take_final_test(body, &again, &open) {
            Some(test) => (test, again.exits[0].edge),
            None => {
                let selector = self.function.selector(self.types, 2);
                self.make_copies(&again);
                self.set(&again, selector, 1);
                open.ways.values().for_each(|way| self.set(way, selector, 0));
                (Operand::Var(selector), None)
            }
        };
        self.sequences[sequence].push(Step::Loop(Loop {
            body,
            repeat,
            back_edge,
            hints,
            is_endless,
        }));
        self.gather_if_alone(sequence, &mut open);
        let ready = open.ways.iter().filter(|&(&target, way)| self.is_ready(target, way.edges));
        open.ready = ready.map(|(&target, _)| target).collect();
        Ok(open)
    }

    /// Removes the branch that ends a do-while loop, and returns its predicate.
    fn take_final_test(&mut self, body: usize, again: &Way, open: &Open) -> Option<Operand> {
        let Step::Branch { predicate, arms, .. } = self.sequences[body].last()?.clone() else {
            return None;
        };
        let is_bare = arms.len() == 2 && self.sequences[arms.clone()].iter().all(Vec::is_empty);
        (is_bare && open.ways.len() == 1 && again.exits[0].sequence == arms.start + 1).then(|| {
            self.sequences[body].pop();
            predicate
        })
    }

    fn hints(&self, header: usize) -> LoopHints {
        let (flow, blocks) = (&self.loops.flow, &self.function.blocks);
        let sources = flow.predecessors[header].iter().map(|&(from, _)| from);
        let latches = sources.filter(|&from| flow.goes_back(from, header));
        let mut all = latches.map(|from| blocks[from].hints);
        let mut hints = match blocks[header].is_made_up {
            true => blocks[header].hints,
            false => all.clone().min_by_key(|hints| hints.notes == Notes::NONE).unwrap_or_default(),
        };
        hints.must_progress &= all.all(|hints| hints.must_progress);
        hints.location = hints.location.or(blocks[header].location);
        hints
    }

    fn nested<T>(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Result<T, TooDeep>,
    ) -> Result<T, TooDeep> {
        if self.depth == REGION_DEPTH {
            return Err(TooDeep);
        }
        self.depth += 1;
        let result = deeper(|| inside(self));
        self.depth -= 1;
        result
    }

    fn new_sequences(&mut self, count: usize) -> Range<usize> {
        let start = self.sequences.len();
        self.sequences.resize(start + count, Vec::new());
        start..start + count
    }

    fn branch(
        &mut self,
        sequence: usize,
        predicate: Operand,
        arms: usize,
        location: Option<Location>,
    ) -> Range<usize> {
        let arms = self.new_sequences(arms);
        self.sequences[sequence].push(Step::Branch { predicate, arms: arms.clone(), location });
        arms
    }

    fn follow(&self, sequence: usize, (block, edge): EdgeId) -> Open {
        let (flow, to) = (&self.loops.flow, self.function.blocks[block].edges[edge].target);
        let is_back = flow.goes_back(block, to);
        let target = if is_back { Target::Repeat(to) } else { Target::Forward(flow.rank[to]) };
        let exit = Exit { sequence, edge: Some((block, edge)) };
        self.only(target, Way { exits: smallvec![exit], edges: 1 })
    }

    fn only(&self, target: Target, way: Way) -> Open {
        let mut open = Open::default();
        open.add(target, way, |target, edges| self.is_ready(target, edges));
        open
    }

    fn merge(&self, open: &mut Open, other: Open) {
        open.merge(other, |target, edges| self.is_ready(target, edges));
    }

    /// Whether the walk can go on at `target`, when this many edges into it are open.
    fn is_ready(&self, target: Target, edges: usize) -> bool {
        let Target::Forward(rank) = target else { return false };
        let flow = &self.loops.flow;
        let block = flow.order[rank];
        let next_source = flow.predecessors[block].get(edges);
        // The exit stays open to the end, since a way that is not open is taken never to come back.
        block != Function::EXIT
            && self.loops.around[block] == self.level
            && !self.put_off.contains(&target)
            && next_source.is_none_or(|&(from, _)| flow.goes_back(from, block))
    }

    fn gather_if_alone(&mut self, sequence: usize, open: &mut Open) {
        if open.ways.len() != 1 {
            return;
        }
        let Some((target, mut way)) = open.ways.pop_first() else { return };
        if open.has_labels {
            self.make_copies(&way);
            way.exits.clear();
        }
        self.gather(sequence, &mut way);
        *open = self.only(target, way);
    }

    /// Lets the end of `sequence`, which all exits of `way` lead to, stand for them.
    fn gather(&mut self, sequence: usize, way: &mut Way) {
        let edge = if let [exit] = way.exits[..] {
            exit.edge
        } else {
            self.make_copies(way);
            None
        };
        way.exits = smallvec![Exit { sequence, edge }];
    }

    fn make_copies(&mut self, way: &Way) {
        for exit in &way.exits {
            self.sequences[exit.sequence].extend(exit.edge.map(Step::Copies));
        }
    }

    fn set(&mut self, way: &Way, selector: Var, arm: usize) {
        let arm = self.function.arm(selector, arm);
        for exit in &way.exits {
            self.sequences[exit.sequence].push(Step::Set(selector, arm));
        }
    }
}
