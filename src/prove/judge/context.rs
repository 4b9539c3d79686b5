//! The conditions under which a question is asked, and what plainly follows from them.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::BinaryOp::And;
use crate::prove::model::Model;
use crate::prove::solve::Term;

/// A set of frames. The last bit stands for all that have no bit of their own.
pub(super) type Frames = u128;
pub(super) const LAST_FRAME: u32 = Frames::BITS - 1;

/// A frame, for as long as it is not left.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Stamp {
    depth: usize,
    serial: u64,
}

struct Frame {
    serial: u64,
    first_literal: usize,
    /// The frames that contradict each other, if some up to this one do.
    conflict: Option<Frames>,
}

/// A stack of frames, each with one assumption.
#[derive(Default)]
pub(super) struct Context {
    frames: Vec<Frame>,
    serial: u64,
    known: HashMap<Term, (bool, Frames)>,
    /// The keys of `known`, oldest first.
    pub literals: Vec<Term>,
    /// For each term, those that may say more once it is known.
    watchers: HashMap<Term, SmallVec<[Term; 2]>>,
}

pub(super) fn stripped(model: &Model, term: Term) -> (Term, bool) {
    model.terms.as_not(term).map_or((term, true), |inner| (inner, false))
}

impl Context {
    /// The bit of the newest frame.
    pub fn newest(&self) -> Frames {
        1 << self.frames.len().min(LAST_FRAME as usize)
    }

    /// The frame that an answer lasts as long as, if it rests on these.
    pub fn stamp(&self, frames: Frames) -> Stamp {
        let depth = match frames.checked_ilog2().unwrap_or(0) {
            LAST_FRAME => self.frames.len(),
            depth => depth as usize,
        };
        Stamp { depth, serial: self.frames[..depth].last().map_or(0, |frame| frame.serial) }
    }

    pub fn is_open(&self, stamp: Stamp) -> bool {
        stamp.depth == 0
            || self.frames.get(stamp.depth - 1).is_some_and(|it| it.serial == stamp.serial)
    }

    pub fn conflict(&self) -> Option<Frames> {
        self.frames.last()?.conflict
    }

    pub fn value(&self, model: &Model, term: Term) -> Option<(bool, Frames)> {
        if let Some(bits) = model.terms.constant(term) {
            return Some((bits == 1, 0));
        }
        let (atom, sign) = stripped(model, term);
        self.known.get(&atom).map(|&(value, frames)| (value == sign, frames))
    }

    pub fn push(&mut self, model: &mut Model, assumption: Term) {
        self.serial += 1;
        let (first_literal, conflict) = (self.literals.len(), self.conflict());
        self.frames.push(Frame { serial: self.serial, first_literal, conflict });
        let mut pending = vec![(assumption, true, self.newest())];
        while let Some((term, value, frames)) = pending.pop().filter(|_| self.conflict().is_none())
        {
            model.steps += 1;
            match self.value(model, term) {
                Some((known, _)) if known == value => {}
                Some((_, others)) => {
                    self.frames.last_mut().expect("it was just pushed").conflict =
                        Some(frames | others);
                }
                None => {
                    let (atom, sign) = stripped(model, term);
                    self.known.insert(atom, (value == sign, frames));
                    self.literals.push(atom);
                    let watchers = self.watchers.get(&atom).cloned().unwrap_or_default();
                    for term in watchers.into_iter().chain([atom]) {
                        self.take_apart(model, term, &mut pending);
                    }
                }
            }
        }
    }

    pub fn pop(&mut self) {
        let frame = self.frames.pop().expect("a frame was pushed");
        self.literals.drain(frame.first_literal..).for_each(|atom| _ = self.known.remove(&atom));
    }

    /// Lists what the value of `term`, if it is known, says of its operands.
    fn take_apart(&mut self, model: &Model, term: Term, pending: &mut Vec<(Term, bool, Frames)>) {
        let Some(&(value, frames)) = self.known.get(&term) else { return };
        if let Some((a, b)) = model.terms.as_binary(And, term) {
            for (operand, other) in [(a, b), (b, a)] {
                match self.value(model, other) {
                    _ if value => pending.push((operand, true, frames)),
                    Some((true, others)) => pending.push((operand, false, frames | others)),
                    Some((false, _)) => {}
                    None => self.watch(model, other, term),
                }
            }
        } else if let Some([condition, yes, no]) = model.as_choice(term) {
            match self.value(model, condition) {
                Some((holds, others)) => {
                    pending.push((if holds { yes } else { no }, value, frames | others))
                }
                None => self.watch(model, condition, term),
            }
            for (arm, picks) in [(yes, true), (no, false)] {
                if let Some((_, others)) = self.value(model, arm).filter(|it| it.0 != value) {
                    pending.push((condition, !picks, frames | others));
                }
            }
        }
    }

    fn watch(&mut self, model: &Model, operand: Term, watcher: Term) {
        let watchers = self.watchers.entry(stripped(model, operand).0).or_default();
        if !watchers.contains(&watcher) {
            watchers.push(watcher);
        }
    }
}
