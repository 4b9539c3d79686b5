//! The operations that take states. One that is known only by what it may touch gives the same in
//! both functions if it gets the same.

use std::rc::Rc;

use super::trace::{Access, Effect, Spot, around};
use super::{Position, Progress, Result, Walker, Words, stuck};
use crate::ir::{Attribute, Builtin, Node, Op, Traits, Type};
use crate::prove::judge::Fact;
use crate::prove::model::{Cell, Contents, Function, NAME, Place, Sort, Word};
use crate::prove::programs::{BEFORE, Reach};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How many of the leader's effects are tried for one of the follower.
const MOST_CANDIDATES: usize = 4;

/// How far from the last match they are looked for.
const WINDOW: usize = 128;

/// What an effect may do.
#[derive(Default)]
struct Footprint {
    reads: Vec<Place>,
    writes: Vec<Place>,
    has_io: bool,
}

impl Walker<'_> {
    pub(super) fn impure(&mut self, node: Node, op: &Op) -> Result {
        let (graph, operands, io) = (self.graph(), self.operands(node), self.state.io);
        let is_plain = || op.takes_anchor() && graph.ty(graph.input(node, 0)) == Type::PTR;
        let mut results = Words::new();
        match *op {
            Op::Split(_) | Op::Join => {}
            Op::Hardware(_) => return stuck(node, "it is a circuit"),
            Op::Alloca { .. } if operands.is_empty() => results.push(self.variable(node)),
            Op::Load(ty, access) if is_plain() => {
                results.push(self.load(node, ty, access.align, operands[0])?)
            }
            Op::Store(access) if is_plain() => {
                self.store(node, access.align, operands[0], operands[1])?
            }
            Op::Unreachable => {
                self.need(node, io, self.judge.model.no, "it may get to `unreachable`")?
            }
            Op::Progress => match self.at.progress {
                Progress::Counts => self.add_event(self.judge.model.nowhere, false),
                Progress::Doubted => self.has_doubted = true,
                Progress::Void => {}
            },
            Op::Call(_) => results = self.call(node, op, operands)?,
            _ => results = self.effect(node, op, operands)?,
        }
        let mut results = results.into_iter();
        for &output in graph.outputs(node) {
            let word = match graph.ty(output) {
                Type::MEM => self.judge.model.plain(self.judge.model.start),
                Type::IO if self.state.io != io => self.judge.model.plain(self.state.io),
                Type::IO => self.input(node, graph.inputs(node).len() - 1),
                _ => results.next().expect("each output has a value"),
            };
            self.set(output, word);
        }
        Ok(())
    }

    fn add_event(&mut self, what: Term, may_free: bool) {
        self.state.io =
            self.judge.model.call(Function::Event { may_free }, NAME, &[self.state.io, what]);
    }

    fn call(&mut self, call: Node, op: &Op, mut operands: Words) -> Result<Words> {
        let (graph, callee) = (self.graph(), self.graph().callee(call));
        if [Some(call), callee].into_iter().flatten().any(|it| {
            graph.attributes(it).has(Attribute::ReturnsTwice)
                || graph.symbol(it).is_some_and(|it| it.traits.contains(Traits::RETURNS_TWICE))
        }) {
            return stuck(call, "a call may return twice");
        }
        self.need_stated(call, call, &operands[1..], None)?;
        let results: Words = match self.plan.callee(self.programs, self.side, call) {
            Some((_, lambda)) => {
                self.check_open_call(call, lambda)?;
                let (frame, within) =
                    (self.plan.frames.within(self.at.frame, call, 0), self.at.within);
                let call = self.plan.frames.within(self.at.call, call, 0);
                let at = Position {
                    frame,
                    call,
                    called_within: within,
                    progress: Progress::Counts,
                    ..self.at
                };
                self.moved(at, |this| this.function(lambda, &operands[1..]))?.into_iter().collect()
            }
            None => {
                // A bound speaks of the loop that it is in.
                if callee.and_then(|it| Builtin::imported_by(graph, it)) == Some(Builtin::LoopBound)
                {
                    let iteration = self.judge.model.iteration(self.at.within);
                    operands.push(self.judge.model.plain(iteration));
                }
                // Each call that freezes poison picks by itself.
                let summary = self.programs.effects(self.side, call);
                if summary.freezes && !summary.has_io {
                    operands.push(self.pick(call, operands[0], Sort::Bits(NAME)));
                }
                self.effect(call, op, operands)?
            }
        };
        self.need_stated(call, call, &[], results.first().copied()).map(|()| results)
    }

    /// A call that is looked into has no twin. It may say what the leader's calls of that name do.
    fn check_open_call(&mut self, call: Node, callee: Node) -> Result {
        let (programs, name) = (self.programs, self.graph().symbol_name(callee));
        let calls = self.trace.open_calls.entry(name.to_owned()).or_default();
        if self.leads {
            // The second function leads too, while it guesses at a loop.
            calls.extend((self.side == BEFORE).then_some(call));
            return Ok(());
        }
        let mut objections = calls.iter().map(|&old| programs.new_claim_at(Some(old), call));
        let objection = match programs.is_edit {
            _ if calls.is_empty() => programs.new_claim_at(None, call),
            true => objections.collect::<Option<Vec<_>>>().and_then(|mut all| all.pop()),
            false => objections.find_map(|it| it),
        };
        objection.map_or(Ok(()), |it| stuck(call, it))
    }

    fn effect(&mut self, node: Node, op: &Op, operands: Words) -> Result<Words> {
        let attributes = self.graph().attributes(node);
        let copied = attributes.copied().iter().map(|it| (it.argument, it.size));
        let alignments =
            (0..operands.len()).filter(|_| op.takes_anchor()).map(|it| attributes.alignment(it));
        let details = format!(
            "{:?} {:?} {}",
            Vec::from_iter(copied),
            Vec::from_iter(alignments),
            operands.len()
        );
        let details = self.judge.model.text_number(details);
        let (function, spot) =
            (self.judge.model.function_of(self.side, node, op, details), self.spot(node));
        match self.leads {
            true => Ok(self.lead_effect(node, op, function, spot, operands)),
            false => self.follow_effect(node, function, spot, &operands),
        }
    }

    fn lead_effect(
        &mut self,
        node: Node,
        op: &Op,
        function: Function,
        spot: Spot,
        operands: Words,
    ) -> Words {
        let Footprint { reads, writes, has_io } = self.footprint(node, op, spot, &operands);
        let (graph, model) = (self.graph(), &mut self.judge.model);
        let mut terms: Vec<Term> = operands.iter().flat_map(|operand| operand.parts()).collect();
        terms.push(if reads.is_empty() { model.start } else { self.state.memory });
        terms.push(if has_io { self.state.io } else { model.start });
        let cause = model.part(function, 4, NAME, &terms);
        let callee = graph.callee(node).and_then(|callee| graph.symbol(callee));
        let allocates = has_io && callee.is_some_and(|it| it.traits.contains(Traits::ALLOCATES));
        let outputs =
            graph.outputs(node).iter().map(|&it| graph.ty(it)).filter(|ty| !ty.is_state());
        let results = Words::from_iter((0..).zip(outputs).map(|(index, ty)| {
            let (sort, index) = (model.sort(self.side, ty), model.int(NAME, index));
            let mut result = model.result(Function::Outcome, sort, &[cause, index]);
            if allocates && sort == Sort::Pointer {
                result.origin = model.call(Function::Allocation, NAME, &[cause]);
            }
            result
        }));
        self.state.memory = model.change(self.state.memory, &writes, cause);
        match op {
            _ if !op.takes_anchor() || writes.is_empty() => {}
            Op::MemSet { .. } => model.explain(self.state.memory, Contents::Filled(operands[1])),
            Op::MemCopy { .. } => model.explain(self.state.memory, Contents::Copied(operands[1])),
            _ => {}
        }
        if has_io {
            self.add_event(cause, writes.contains(&Place::Open));
        }
        let (operands, after) = (operands.to_vec(), self.state);
        let effect = Effect {
            spot,
            function,
            operands,
            reads,
            writes: !writes.is_empty(),
            has_io,
            results: results[..].into(),
            after,
        };
        self.trace.effects.push(Rc::new(effect));
        self.trace.written.extend(writes);
        results
    }

    fn footprint(&mut self, node: Node, op: &Op, spot: Spot, operands: &[Word]) -> Footprint {
        let graph = self.graph();
        let is_plain =
            |count: usize| graph.inputs(node).take(count).all(|it| graph.ty(it) == Type::PTR);
        match op {
            Op::MemSet { volatile: false } if is_plain(1) => Footprint {
                writes: vec![self.range(node, spot, operands, 0)],
                ..Footprint::default()
            },
            Op::MemCopy { volatile: false, .. } if is_plain(2) => {
                let [to, from] = [0, 1].map(|index| self.range(node, spot, operands, index));
                Footprint { reads: vec![from], writes: vec![to], has_io: false }
            }
            _ if op.takes_anchor() => {
                Footprint { reads: vec![Place::All], writes: vec![Place::All], has_io: false }
            }
            Op::Load(_, access) | Op::Store(access) if access.atomic.is_none() && is_plain(1) => {
                let object = vec![Place::Object(operands[0].origin)];
                Footprint { reads: object.clone(), writes: object, has_io: true }
            }
            _ => {
                let summary = self.programs.effects(self.side, node);
                let (reads, mut writes) =
                    (self.places(&summary.reads), self.places(&summary.writes));
                // The first program's callee may write what the second one's has no need to.
                if self.programs.has_hidden
                    && (summary.calls_back
                        || graph.callee(node).is_some_and(|it| !graph.regions(it).is_empty()))
                {
                    writes.push(Place::Hidden);
                }
                Footprint { reads, writes, has_io: summary.has_io }
            }
        }
    }

    /// The bytes that a copy or fill touches through an operand. It writes through the first.
    fn range(&mut self, node: Node, spot: Spot, operands: &[Word], index: usize) -> Place {
        let pointer = operands[index];
        let length = self.judge.model.terms.constant(operands[2].bits);
        let Some(size) = length.filter(|&size| size > 0) else {
            return Place::Object(pointer.origin);
        };
        let (cell, align) = (
            Cell::new(pointer, size, Sort::Memory),
            self.graph().attributes(node).alignment(index),
        );
        let access = Access {
            spot,
            pointer,
            cell,
            align: align.unwrap_or(1),
            is_write: index == 0,
            value: pointer,
        };
        let claim = self.judge.model.is_proper(pointer);
        self.judge.facts.push(Fact { guard: spot.guard, time: spot.time, claim });
        self.record(access);
        Place::Cell(cell)
    }

    fn places(&mut self, reach: &Reach) -> Vec<Place> {
        let is_apart =
            |&&symbol: &&usize| !reach.is_open || self.programs.symbols[symbol].is_private;
        let symbols = reach.variables.iter().filter(is_apart);
        let objects = symbols.map(|&symbol| Place::Object(self.judge.model.symbol_origin(symbol)));
        reach.is_open.then_some(Place::Open).into_iter().chain(objects).collect()
    }

    fn follow_effect(
        &mut self,
        node: Node,
        function: Function,
        spot: Spot,
        operands: &[Word],
    ) -> Result<Words> {
        let (all, next) = (&self.trace.effects, self.index.next_effect);
        let kept = self.index.effects.get(&spot.site).copied();
        let kept = kept.filter(|&at| self.programs.is_edit && all[at].function == function);
        let near = around(self.index.by_function.get(&function), next, WINDOW);
        let mut candidates =
            Vec::from_iter(kept.into_iter().chain(near.filter(|&at| Some(at) != kept)));
        self.judge.model.steps += candidates.len() as u64 / 4;
        let is_call = matches!(self.programs.graphs[self.side].op(node), Some(Op::Call(_)));
        let is_symbol = |word: Word| self.judge.model.symbol_of(word.origin).is_some();
        let is_other = |callee: Word| {
            is_call && callee != operands[0] && is_symbol(callee) && is_symbol(operands[0])
        };
        candidates.retain(|&at| {
            at < self.at.horizon.effects
                && !all[at].operands.first().is_some_and(|&it| is_other(it))
        });
        candidates.sort_by_cached_key(|&at| {
            let effect = &all[at];
            let is_elsewhere = effect.has_io && effect.spot.before.io != spot.before.io;
            (
                Some(at) != kept,
                is_elsewhere,
                effect.operands != operands,
                at < next,
                at.abs_diff(next),
            )
        });
        let mut reason = "it has a call or other effect that it did not have";
        let mut tried = 0;
        for at in candidates {
            let effect = self.trace.effects[at].clone();
            if tried == MOST_CANDIDATES || self.judge.plainly(effect.spot.guard) == Some(false) {
                continue;
            }
            match self.join(&effect, spot, operands) {
                Ok(())
                    if let Some(it) =
                        self.programs.new_claim_at(Some(effect.spot.site.1), node) =>
                {
                    return stuck(node, it);
                }
                Ok(()) => {
                    self.index.next_effect = at + 1;
                    return Ok(effect.results[..].into());
                }
                Err(why) if tried == 0 => reason = why,
                Err(_) => {}
            }
            tried += 1;
        }
        stuck(node, reason)
    }

    /// Goes on from the end of the leader's `effect`, if the follower's is the same.
    fn join(
        &mut self,
        effect: &Effect,
        spot: Spot,
        operands: &[Word],
    ) -> std::result::Result<(), &'static str> {
        let (judge, before) = (&mut self.judge, effect.spot.before);
        judge.stand_at(
            if effect.has_io { spot.before.io } else { spot.time },
            self.at.horizon.facts,
        );
        let is_timely = match effect.has_io {
            true => judge.same(before.io, spot.before.io),
            false => {
                judge.has_come(effect.spot.time)
                    && (effect.reads.is_empty() && !effect.writes
                        || judge.outlives(before.io, spot.before.io))
            }
        };
        if !is_timely || !judge.holds(effect.spot.guard) {
            return Err("a call or other effect may happen at another time");
        }
        if !effect.operands.iter().zip(operands).all(|(&old, &new)| judge.refines(old, new)) {
            return Err("a call or other effect may get other operands");
        }
        if effect.writes || !effect.reads.is_empty() {
            let places = judge.differences(before.memory, spot.before.memory);
            if places
                .iter()
                .any(|&place| effect.reads.iter().any(|&it| judge.model.may_overlap(place, it)))
            {
                return Err("a call or other effect may find other values in memory");
            }
            if effect.writes || places.is_empty() {
                self.state.memory = self.spoiled(effect.after.memory, &places);
            }
        }
        if effect.has_io {
            self.state.io = effect.after.io;
        }
        Ok(())
    }

    /// `memory`, with anything at all in these places.
    pub(super) fn spoiled(&mut self, memory: Term, places: &[Place]) -> Term {
        let model = &mut self.judge.model;
        let (unknown, iteration) = (model.unknown(), model.iteration(self.at.within));
        let cause = model.call(unknown, NAME, &[iteration]);
        model.change(memory, places, cause)
    }
}
