//! Runs the plan of a fork-join.
//!
//! The body needs the running value of each scan, and a scan needs operands from the body. So the
//! body is rehearsed once for each scan, in the order of the stages, with any value for those that
//! are still to come. Words are shared, so this adds none that are used. Reduces join after the
//! real run.

use super::lanes::{Collision, Counter, Mark};
use super::tree::Join;
use crate::analysis::{self, ForkJoin, Operator, Recurrence, ReduceKind, Stage, StageKind};
use crate::ir::{BinaryOp, Flags, Int};
use crate::mpc::circuit::{Axis, Range, View, Word};
use crate::mpc::unfold::integer::Typed;
use crate::mpc::unfold::script::{Script, Step};
use crate::mpc::unfold::value::Val;
use crate::mpc::unfold::{Flow, Frame, Unfolder, Vals};

/// A theta and its plan.
#[derive(Clone, Copy)]
pub(crate) struct Nest<'n> {
    pub step: &'n Step,
    pub body: &'n Script,
    pub plan: &'n ForkJoin,
}

impl Unfolder<'_> {
    /// Runs `count` iterations, in `lanes` lanes.
    pub(super) fn run_stages(
        &mut self,
        nest: Nest,
        initial: &[Val],
        lanes: u32,
        count: Word,
    ) -> Flow<Vals> {
        let (level, outer) = (self.lanes.shape.len(), self.lanes.count());
        let thread = self.circuit.positions(&View::new(
            0,
            [Axis { count: outer, stride: 0 }, Axis { count: lanes, stride: 1 }],
        ));
        let (mask, colliding) = (self.circuit.less(thread, count), self.lanes.colliding.len());
        self.open_level(nest.plan, lanes);
        let (mut entering, mut outputs) =
            (self.stepped(nest, initial, thread)?, self.stepped(nest, initial, count)?);
        let touches = self.lanes.touches.len();
        let left = self.within(Frame::Lanes(mask), |this| {
            if level == 0 {
                this.open_scratch();
            }
            for (at, stage) in nest.plan.stages.iter().enumerate() {
                if let StageKind::Scan(_) = &stage.kind {
                    let operands = this.rehearse(|this| {
                        this.run_for(nest.body, &entering, &nest.body.operands[at..=at])
                    })?;
                    this.scan_stage(
                        nest.step,
                        stage,
                        &operands[0],
                        mask,
                        [&mut entering, &mut outputs],
                    )?;
                }
            }
            this.run_and_join(nest, &entering, count, mask, &mut outputs)?;
            this.close_windows(|window| window.level > level)?;
            this.check_conflicts(nest.plan, touches)?;
            if level == 0 { this.close_scratch(count, &outputs) } else { Ok(Vec::new()) }
        })?;
        self.at(nest.step);
        self.lanes.shape.pop();
        self.lanes.path.pop();
        self.lanes.colliding.truncate(colliding);
        self.apply_updates(level)?;
        self.put_back(left)?;
        Ok(outputs)
    }

    fn open_level(&mut self, plan: &ForkJoin, count: u32) {
        let lanes = &mut self.lanes;
        for update in &plan.updates {
            let (operator, level) = (update.operator, lanes.shape.len());
            let collision = |access| Collision { access, operator, level };
            lanes.colliding.extend([update.load, update.store].map(collision));
        }
        lanes.started += 1;
        lanes.shape.push(count);
        lanes.path.push(lanes.started);
    }

    /// The variables, with those that gain the same in each iteration moved on by `steps`.
    fn stepped(
        &mut self,
        Nest { step, plan, .. }: Nest,
        initial: &[Val],
        steps: Word,
    ) -> Flow<Vals> {
        let variable = |(var, value): (usize, &Val)| {
            let width = self.variable_width(step, var);
            let (by, unit) = match plan.reduce(var).map(|reduce| &reduce.kind) {
                _ if var == plan.counted.thread => (plan.counted.step, Word::ONE),
                Some(&ReduceKind::Induction(analysis::Step::Constant(by))) => (by, Word::ONE),
                Some(&ReduceKind::Induction(analysis::Step::Input { index, factor })) => {
                    (factor, self.exact(&initial[index], self.variable_width(step, index), true)?)
                }
                _ => return Ok(value.clone()),
            };
            let units = self.circuit.mul(steps, unit, None);
            if !self.is_number(value) {
                return self.advance(value, &self.of_word(units, 64), 64, by);
            }
            let by = Val::Known(Int::new(width, by.into()));
            let distance = self.binary(
                BinaryOp::Mul,
                Flags::empty(),
                width,
                &self.of_word(units, width),
                &by,
            )?;
            self.binary(BinaryOp::Add, Flags::empty(), width, value, &distance)
        };
        initial.iter().enumerate().map(variable).collect()
    }

    /// Runs `body` for its result. All that stays of it are the inputs and the draws, for the next
    /// run to take.
    fn rehearse<T>(&mut self, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let (mut lanes, journal): (Mark, _) = (self.lanes.mark(), self.memory.mark());
        self.lanes.is_rehearsal = true;
        let result = body(self)?;
        self.lanes.keep_given(&mut lanes);
        self.lanes.restore(lanes);
        self.memory.undo(journal);
        Ok(result)
    }

    /// Gives each lane the values that the variables of a scan enter it with.
    fn scan_stage(
        &mut self,
        step: &Step,
        stage: &Stage,
        operands: &[Val],
        mask: Word,
        [entering, outputs]: [&mut Vals; 2],
    ) -> Flow<()> {
        let recurrence = stage.kind.recurrence().expect("a scan has a recurrence");
        self.at(step);
        let (shape, summary) =
            (self.lanes.shape.clone(), self.lift_lanes(recurrence, operands, mask)?);
        let (count, lanes) = (shape[shape.len() - 1], self.lanes.count());
        let summaries =
            self.scan(Join::Recurrence(recurrence), summary.clone(), [lanes / count, count])?;
        let initial = self.state_of(step, stage, entering);
        for (&var, (after, width)) in
            stage.vars.iter().zip(self.apply_words(recurrence, &[summaries], &initial)?)
        {
            let [first, after] = [self.word(&entering[var])?, self.word(&after)?];
            let (before, last) = self.shifted(first, after, [lanes / count, count]);
            if recurrence.operator() == Some(Operator::Add)
                && self.circuit.is_bit(summary[0])
                && self.circuit[before].range.fits(width, true)
                && shape.len() == 1
            {
                self.lanes.counters.push(Counter { before, adds: summary[0], first });
            }
            (entering[var], outputs[var]) =
                (self.of_word(before, width), self.of_word(last, width));
        }
        Ok(())
    }

    fn run_and_join(
        &mut self,
        nest: Nest,
        entering: &[Val],
        count: Word,
        mask: Word,
        outputs: &mut Vals,
    ) -> Flow<()> {
        let Nest { step, body, plan } = nest;
        let mut operands = self.iterate_for(step, body, entering, &body.operands)?;
        let results = operands.pop().expect("the results come last");
        for (stage, operands) in plan.stages.iter().zip(operands) {
            let StageKind::Reduce(recurrence) = &stage.kind else { continue };
            let summary = self.lift_lanes(recurrence, &operands, mask)?;
            let initial = self.state_of(step, stage, entering);
            let promise =
                summary.first().and_then(|&term| self.promise_of(recurrence, term, &initial[0]));
            let parts = self.reduce_in_parts(Join::Recurrence(recurrence), summary)?;
            let mut state = self.apply_words(recurrence, &parts, &initial)?;
            if let (Some(promise), Val::Word(sum)) = (promise, &mut state[0].0) {
                let range = self.circuit[*sum].range.intersect(promise).unwrap_or(promise);
                *sum = self.circuit.restrict(*sum, range);
            }
            stage.vars.iter().zip(state).for_each(|(&var, (value, _))| outputs[var] = value);
        }
        for reduce in plan.reduces.iter().filter(|reduce| matches!(reduce.kind, ReduceKind::Last)) {
            outputs[reduce.var] = self.map_words(&results[1 + reduce.var], &mut |this, word| {
                this.last_lane(word, count)
            })?;
        }
        Ok(())
    }

    /// The range of a secret sum that never wraps, if its terms and its start need no wrapping
    /// either.
    fn promise_of(
        &self,
        recurrence: &Recurrence,
        term: Word,
        (start, width): &Typed,
    ) -> Option<Range> {
        if !recurrence.is_exact || *width > 64 || self.circuit[term].public {
            return None;
        }
        let (range, mut words) = (Range::of_type(*width, true), vec![term]);
        words.extend(if let &Val::Word(word) = self.merged(start) { Some(word) } else { None });
        // Negated, the least number would look like itself.
        let fits = |&word: &Word| self.circuit[word].range.is_within(range);
        (words.iter().all(fits) && self.circuit[term].range.lo > range.lo).then_some(range)
    }

    /// What `word` is in the last of `count` iterations.
    pub(super) fn last_lane(&mut self, word: Word, count: Word) -> Word {
        let (all, lanes) = (self.lanes.count(), self.lanes.shape[self.lanes.shape.len() - 1]);
        let firsts = View::run(0, all / lanes, lanes.into());
        match self.circuit.value(count) {
            _ if self.circuit[word].lanes < all => word,
            Some(count) => self.circuit.view(word, View { start: count as i64 - 1, ..firsts }),
            None => {
                let firsts = self.circuit.positions(&firsts);
                let lasts = self.circuit.linear(-1, &[(1, firsts), (1, count)], None);
                self.circuit.gather(word, lasts)
            }
        }
    }

    /// The summary of each iteration. A lane outside `mask` has that of none.
    fn lift_lanes(
        &mut self,
        recurrence: &Recurrence,
        operands: &[Val],
        mask: Word,
    ) -> Flow<Vec<Word>> {
        let (lifted, none) =
            (self.lift(recurrence, operands)?, self.expand(|words| recurrence.identity(words))?);
        let masked = |((value, width), (none, _)): (Typed, Typed)| {
            let value = self.choose(mask, &value, &none, Some(width))?;
            self.word(&value)
        };
        lifted.into_iter().zip(none).map(masked).collect()
    }

    fn apply_words(
        &mut self,
        recurrence: &Recurrence,
        parts: &[Vec<Word>],
        before: &[Typed],
    ) -> Flow<Vec<Typed>> {
        let parts: Vec<_> =
            parts.iter().map(|part| self.typed_words(part, &recurrence.summary_widths())).collect();
        self.apply_parts(recurrence, &parts, before)
    }
}
