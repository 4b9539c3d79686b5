//! Sends an access of a split memory to its banks.

use std::collections::BTreeMap;

use super::{HALF, Lowering};
use crate::analysis::affine::{Affine, Atom};
use crate::hls::memory::{Bank, Cut, Digit};
use crate::ir::BinaryOp::{Add, Mul, UDiv, URem};
use crate::ir::{Flags, Node, Value, Words};

/// What an access asks of one memory.
pub(super) struct Turn {
    pub memory: usize,
    /// Which bank that is.
    pub bank: u64,
    pub index: Value,
    pub enable: Value,
}

impl Lowering<'_> {
    /// Those of the old `node` and pointer, for the word at `index` of a memory that may be split.
    pub(super) fn turns(
        &mut self,
        (node, pointer): (Node, Value),
        memory: usize,
        index: Value,
        enable: Value,
    ) -> Vec<Turn> {
        let Some(route) = self.layout.route(node, pointer, memory) else {
            return vec![Turn { memory, bank: 0, index, enable }];
        };
        let (picked, index) = self.place((node, pointer), memory, index);
        let is_sure = route.banks.iter().all(|bank| bank.number == route.banks[0].number);
        let turn = |bank: &Bank| {
            let is_picked =
                if is_sure { self.new.int(1, 1) } else { self.new.equals(picked, bank.number) };
            Turn {
                memory: bank.memory,
                bank: bank.number,
                index: self.new.fit(index, self.memories.list[bank.memory].index_bits()),
                enable: self.new.gated(enable, is_picked),
            }
        };
        route.banks.iter().map(turn).collect()
    }

    /// The one of `words`, each from its bank, that is at `index` of the whole.
    pub(super) fn bank_word(
        &mut self,
        access: (Node, Value),
        memory: usize,
        index: Value,
        words: Vec<(u64, Value)>,
    ) -> Value {
        let mut level = BTreeMap::from_iter(words);
        let picked = (level.len() > 1).then(|| self.place(access, memory, index).0);
        for bit in 0.. {
            let Some(picked) = picked.filter(|_| level.len() > 1) else { break };
            let is_odd = self.new.bits(picked, bit, 1);
            for (bank, word) in std::mem::take(&mut level) {
                let even = level.entry(bank / 2).or_insert(word);
                *even = self.new.choose(is_odd, word, *even);
            }
        }
        level.into_values().next().expect("an access reaches a bank")
    }

    /// The bank of the word at `index`, and its index there.
    fn place(
        &mut self,
        (node, pointer): (Node, Value),
        memory: usize,
        index: Value,
    ) -> (Value, Value) {
        let route = self.layout.route(node, pointer, memory).expect("the memory is split");
        let cuts = &self.memories.list[memory].banking.as_ref().expect("the memory is split").cuts;
        let (mut digits, mut within) = (Vec::new(), self.new.fit(index, HALF));
        for (at, cut) in cuts.iter().enumerate() {
            let (round, turn) = match &route.form {
                Some((digits, _)) => self.digit(&digits[at]),
                None => (self.new.int(HALF, 0), self.new.with(UDiv, within, cut.granule)),
            };
            within = self.new.with(URem, within, cut.granule);
            let [more, bank] = [UDiv, URem].map(|op| self.new.with(op, turn, cut.banks));
            digits.push((self.new.op(Add, round, more), bank));
        }
        let mut place =
            (self.new.int(HALF, 0), route.form.as_ref().map_or(within, |it| self.spell(&it.1)));
        for (at, (round, bank)) in digits.into_iter().enumerate().rev() {
            let size = Cut::share(cuts[at].granule, &cuts[at + 1..]);
            let (others, start) =
                (self.new.with(Mul, place.0, cuts[at].banks), self.new.with(Mul, round, size));
            place = (self.new.op(Add, bank, others), self.new.op(Add, start, place.1));
        }
        place
    }

    /// Its round, and its turn with no more bits than that can have.
    fn digit(&mut self, digit: &Digit) -> (Value, Value) {
        let turn = self.spell(&digit.turn);
        let turn = self.new.fit(turn, digit.last_turn.max(1).ilog2() + 1);
        (self.spell(&digit.round), self.new.fit(turn, HALF))
    }

    fn spell(&mut self, form: &Affine) -> Value {
        let Lowering { new, parts, iterations, .. } = self;
        form.spell(new, (HALF, Flags::empty()), |logic, atom| match atom {
            Atom::One => logic.int(HALF, 1),
            Atom::Iteration(theta) => iterations[&theta],
            Atom::Value(value, signed) => logic.resize(&parts[&value][0], HALF, signed),
        })
    }
}
