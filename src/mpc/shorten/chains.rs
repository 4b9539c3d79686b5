//! Turns chains of steps into trees and parallel prefixes.
//!
//! A node whose one operand arrives after the others is a [`Step`] on that operand. Steps compose
//! without their running value, so a chain is kept as a stack of composed spans, merged like the
//! digits of a counter whenever a span is no earlier than the one below it. Each link's value is
//! the stack folded from the top. If only the last is used, what stays live is a tree; if all are,
//! it is Sklansky's prefix network. A link is replaced only where that makes it earlier.
//!
//! The spans of a minimum or maximum remember who won each merge. A choice on a link's own
//! comparison, such as the index of the minimum, then follows the same matches.

use std::iter::successors;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::link::{Old, steps};
use super::step::{Family, Step};
use crate::ir::deeper;
use crate::mpc::circuit::{Circuit, Op, Word};

pub(super) fn balance(old: &Circuit) -> Circuit {
    let mut chains = Chains::default();
    for word in old.words() {
        if let (Some(_), &Op::Select(test, yes, no)) =
            (old.extremum_of(&old[word].op), &old[word].op)
        {
            chains.matches.entry(test).or_default().push(Match { word, arms: [yes, no] });
        }
    }
    let uses = &old.use_counts();
    old.rebuild(|new, copies, word, op| {
        chains.rewrite(Old { circuit: old, uses, copies }, new, word, op)
    })
}

/// A minimum or maximum of the old circuit, and its two arms.
#[derive(Clone, Copy)]
struct Match {
    word: Word,
    arms: [Word; 2],
}

type SpanId = usize;

/// Consecutive steps of a chain, composed.
#[derive(Clone, Copy)]
struct Span {
    step: Step,
    /// The place of the last step in its chain.
    last: u32,
    /// The two spans that it was merged from, and the bit that says that the later one won.
    merge: Option<(SpanId, SpanId, Word)>,
}

/// A chain up to some link: the top of its stack.
#[derive(Clone, Copy)]
struct Link {
    span: SpanId,
    below: Option<usize>,
    family: Family,
    /// The most rounds that one step has taken.
    latency: u32,
    /// Whether every step so far was a bare minimum or maximum.
    is_tournament: bool,
}

/// What goes along with the entrants of a tournament, from some place on.
struct Payload {
    /// The old word of the link that it has reached.
    link: Word,
    /// What goes with every entrant before the place `first`.
    initial: Word,
    first: u32,
    entrants: Vec<Word>,
    winners: HashMap<SpanId, Word>,
}

#[derive(Default)]
struct Chains {
    spans: Vec<Span>,
    links: Vec<Link>,
    /// By old word: its link, the span of its whole chain, and its new word.
    ends: HashMap<Word, (Link, SpanId, Word)>,
    /// By the old word of the comparison: its minimum, its maximum or both.
    matches: HashMap<Word, SmallVec<[Match; 2]>>,
    /// By the old word of the latest choice.
    payloads: HashMap<Word, Payload>,
}

impl Chains {
    fn rewrite(&mut self, old: Old, new: &mut Circuit, word: Word, op: &Op) -> Option<Word> {
        let circuit = old.circuit;
        if matches!(op, Op::EndIf | Op::Repeat(_)) {
            // Their words may have been made in the block.
            (self.ends, self.payloads) = Default::default();
        }
        if circuit[word].public || !matches!(op, Op::Select(..) | Op::Mul(..) | Op::Logic(..)) {
            return None;
        }
        let plain = new.copy_of(&circuit[word], op.clone());
        let ways =
            [Some(plain), self.payload(old, new, word), self.link(old, new, word, new[plain].time)];
        ways.into_iter().flatten().min_by_key(|&way| new[way].time)
    }

    /// Continues a chain with `word`, which would otherwise be ready at `time`.
    fn link(&mut self, old: Old, new: &mut Circuit, word: Word, time: u32) -> Option<Word> {
        if let Some(&(_, _, value)) = self.ends.get(&word) {
            return Some(value);
        }
        let (x, steps) = steps(old, new, word)?;
        let mut link = None;
        for step in steps.into_iter().flatten() {
            let before = link.or(self
                .ends
                .get(&x)
                .map(|end| end.0)
                .filter(|link| suits(link.family, step.family)));
            let before = before.unwrap_or_else(|| self.start(old.copy(x)));
            link = Some(self.push(new, before, step, time - new[old.copy(x)].time.min(time)));
        }
        let (link, mut whole) = (link?, link?.span);
        for below in successors(link.below, |&below| self.links[below].below).collect::<Vec<_>>() {
            whole = self.merge(new, self.links[below].span, whole);
        }
        let value = self.spans[whole].step.value;
        self.ends.insert(word, (link, whole, value));
        Some(value)
    }

    fn start(&mut self, x: Word) -> Link {
        self.spans.push(Span { step: Step::reset(Word::ONE, x), last: 0, merge: None });
        Link {
            span: self.spans.len() - 1,
            below: None,
            family: Family::Keep,
            latency: 0,
            is_tournament: true,
        }
    }

    fn push(&mut self, new: &mut Circuit, mut top: Link, step: Step, latency: u32) -> Link {
        self.spans.push(Span { step, last: self.spans[top.span].last + 1, merge: None });
        let span = self.spans.len() - 1;
        top.latency = top.latency.max(latency);
        top.is_tournament &=
            matches!(step.family, Family::Extremum { .. }) && step.factor == Word::ZERO;
        if step.family != Family::Keep {
            top.family = step.family;
        } else if self.spans[top.span].step.family != Family::Keep
            && self.spans[top.span].step.reset == Word::ZERO
        {
            // A reset joins the step before it at the price of a select, and no comparison.
            return Link { span: self.merge(new, top.span, span), ..top };
        }
        while let Some(below) = top.below.map(|below| self.links[below]) {
            let [low, high] = [below.span, top.span].map(|span| self.spans[span].step.time(new));
            if low > high.max(step.time(new)) + top.latency / 2 {
                break;
            }
            top = Link { span: self.merge(new, below.span, top.span), below: below.below, ..top };
        }
        self.links.push(top);
        Link { span, below: Some(self.links.len() - 1), ..top }
    }

    fn merge(&mut self, new: &mut Circuit, low: SpanId, high: SpanId) -> SpanId {
        let (step, wins) = self.spans[low].step.then(new, &self.spans[high].step);
        self.spans.push(Span {
            step,
            last: self.spans[high].last,
            merge: wins.map(|wins| (low, high, wins)),
        });
        self.spans.len() - 1
    }

    /// If `word` is a choice on the comparison of a tournament's link, what goes with its winner.
    fn payload(&mut self, old: Old, new: &mut Circuit, word: Word) -> Option<Word> {
        let Op::Select(test, yes, no) = old.circuit[word].op else { return None };
        if old.circuit.entrants(word).is_some() {
            return None;
        }
        let mut found = self.matches.get(&test)?.clone();
        found.retain(|found| {
            self.link(old, new, found.word, new[old.copy(test)].time + 1).is_some()
        });
        let found = *found.iter().max_by_key(|found| self.spans[self.ends[&found.word].1].last)?;
        let (link, whole, _) = self.ends[&found.word];
        let Family::Extremum { strict, .. } = link.family else { return None };
        if !link.is_tournament {
            return None;
        }
        let (holder, held, entrant) =
            if strict { (found.arms[1], no, yes) } else { (found.arms[0], yes, no) };
        let place = self.spans[whole].last;
        let follows = |payload: &Payload| {
            payload.link == holder && payload.first + payload.entrants.len() as u32 == place
        };
        let mut payload = self.payloads.remove(&held).filter(follows).unwrap_or_else(|| Payload {
            link: holder,
            initial: old.copy(held),
            first: place,
            entrants: Vec::new(),
            winners: HashMap::new(),
        });
        payload.link = found.word;
        payload.entrants.push(old.copy(entrant));
        let winner = self.winner(new, &mut payload, whole);
        self.payloads.insert(word, payload);
        Some(winner)
    }

    fn winner(&self, new: &mut Circuit, payload: &mut Payload, span: SpanId) -> Word {
        let Span { last, merge, .. } = self.spans[span];
        let Some(place) = last.checked_sub(payload.first) else { return payload.initial };
        let Some((low, high, wins)) = merge else { return payload.entrants[place as usize] };
        if let Some(&known) = payload.winners.get(&span) {
            return known;
        }
        let [low, high] = [low, high].map(|span| deeper(|| self.winner(new, payload, span)));
        *payload.winners.entry(span).or_insert(new.select(wins, high, low))
    }
}

fn suits(chain: Family, step: Family) -> bool {
    // A clamp has no room for a reset.
    let resets = ![chain, step].iter().any(|family| matches!(family, Family::Clamp(_)));
    chain == step || (resets && (chain == Family::Keep || step == Family::Keep))
}
