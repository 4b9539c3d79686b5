//! Reads inputs, and has their owners check that they lie within their types.
//!
//! The ring takes any number, and every range rests on the type. So a value of the ring goes back to
//! its owner, who keeps a flag for each line that reads. Ahead of the next disclosure the owner
//! publishes the flags, and all stop if one is set. Bits need no check: only the type's are read.

use hashbrown::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::Emitter;
use crate::ir::Location;
use crate::mpc::circuit::{Circuit, Field, Op, Word};
use crate::mpc::plan::{Domain, Way};
use crate::mpc::tape::{Array, Class, ClearOp, Opening, Reg};
use crate::mpc::{Error, Trust};

/// The inputs that share a flag.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source {
    party: u32,
    field: Field,
    location: Option<Location>,
}

pub(super) struct Checks {
    /// Each is 0 while the owner has seen no bad value.
    flags: IndexMap<Source, Array>,
    unpublished: IndexSet<Source>,
    /// The markers that may lead to a disclosure: those that open a branch or loop that holds one,
    /// and those that repeat such a loop.
    exposed: HashSet<Word>,
}

impl Checks {
    pub(super) fn new(circuit: &Circuit) -> Checks {
        let (mut exposed, mut open, mut last) = (HashSet::new(), Vec::new(), Word::ZERO);
        for word in circuit.words() {
            match circuit[word].op {
                Op::If(_) | Op::Loop(_) => open.push(word),
                Op::EndIf => exposed.extend(open.pop().filter(|&start| start < last)),
                Op::Repeat(_)
                    if let Some(start) = open.pop()
                        && start < last =>
                {
                    exposed.extend([start, word])
                }
                ref op if op.discloses() => last = word,
                _ => {}
            }
        }
        Checks { flags: IndexMap::new(), unpublished: IndexSet::new(), exposed }
    }
}

impl Emitter<'_> {
    /// Emits all inputs of a basic block, so that one check covers them.
    pub(super) fn read_inputs(&mut self, block: &[Word]) {
        let circuit = self.circuit;
        let mut read: IndexMap<Source, Vec<Reg>> = IndexMap::new();
        for &word in block {
            let Op::Input { party, ref fields } = circuit[word].op else { continue };
            self.word(word);
            if self.trust != Trust::Protocol
                || self.plan.way(word, Domain::Ring) != Some(Way::Native)
            {
                continue;
            }
            // If no bit above its type matters, a value acts as if it were cast.
            let demand = self.plan.demand(word);
            let (all, stride) = (self.operand(word, 1), fields.len() as u32);
            for (first, &field) in (0..).zip(fields).filter(|(_, field)| field.width < demand) {
                let column = self.tape.pick(all, first, stride as i32, all.lanes() / stride);
                let source = Source { party, field, location: circuit[word].location };
                read.entry(source).or_default().push(column);
            }
        }
        for (source, values) in read {
            self.inspect(source, &values);
        }
        let exposes =
            |word: &Word| circuit[*word].op.discloses() || self.checks.exposed.contains(word);
        if block.iter().any(exposes) {
            self.publish();
        }
    }

    /// Has the owner of `values` set its flag if one lies outside its type.
    fn inspect(&mut self, source: Source, values: &[Reg]) {
        let tape = &mut self.tape;
        tape.locate(source.location);
        let values = tape.concat(values);
        let own = tape.hand_back(source.party, values);
        let raised = tape.add_constant(own, -source.field.range().lo as i64);
        let mut excess = tape.shift_right(raised, source.field.width.into());
        while excess.lanes() > 1 {
            let half = excess.lanes().div_ceil(2);
            let [low, high] = [0, excess.lanes() - half].map(|start| excess.part(start, half));
            excess = tape.clear(ClearOp::Or, low, high);
        }
        let flag = *self.checks.flags.entry(source).or_insert_with(|| tape.array(Class::Clear, 1));
        let earlier = tape.load(flag, 0, 1);
        let excess = tape.clear(ClearOp::Or, earlier, excess);
        tape.store(flag, 0, excess);
        self.checks.unpublished.insert(source);
    }

    fn publish(&mut self) {
        let sources = std::mem::take(&mut self.checks.unpublished);
        // An opening waits for every crash before it, so the crashes come last.
        let verdicts: Vec<Reg> = sources.iter().map(|&source| self.verdict(source)).collect();
        for (Source { party, field, location }, verdict) in sources.into_iter().zip(verdicts) {
            let (sign, range) = (if field.signed { 'i' } else { 'u' }, field.range());
            let message = format!(
                "party {party} has given a value outside the range of {sign}{}, {} to {}",
                field.width, range.lo, range.hi
            );
            let reason = Error::new(message).at(location.map(|at| self.graph.resolve(at)));
            self.tape.crash(verdict, &reason);
        }
    }

    /// Whether the flag is set, as a `ci` that all parties have. Its value stays with the owner.
    fn verdict(&mut self, source: Source) -> Reg {
        let tape = &mut self.tape;
        tape.require_semi_honest();
        tape.locate(source.location);
        let (flag, zero) =
            (tape.load(self.checks.flags[&source], 0, 1), tape.constant(Class::Int, 0, 1));
        let flag = tape.convert(flag, Class::Int);
        let is_clear = tape.equal(flag, zero);
        let is_set = tape.equal(is_clear, zero);
        let is_set = tape.convert(is_set, Class::Clear);
        let shared = tape.share(source.party, is_set);
        let opened = tape.open(shared, Opening::Deliberate);
        tape.convert(opened, Class::Int)
    }
}
