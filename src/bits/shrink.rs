//! Takes and gates out of a finished network.
//!
//! Each gate is read as a function of up to four bits before it. If one and gate between xors
//! computes that, as it does any spelling of a majority or a choice, and no more are then in use
//! than were, that form takes the gate's place. Products of the same two bits share one gate too,
//! whichever are negated.

use std::sync::LazyLock;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{Bit, Gate, Gates};

/// The truth table of each leaf.
const LEAVES: [u16; 4] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00];
/// The most gates that are read as one function.
const MOST_INNER: usize = 7;

/// Gates, by their places in the network.
type Places = SmallVec<[usize; 8]>;

/// `factors[0] & factors[1] ^ rest`, where each is the xor of the leaves that its bits name.
#[derive(Clone, Copy)]
struct Form {
    factors: [u8; 2],
    rest: u8,
}

/// The form of each truth table that has one, and is 0 where all leaves are.
static FORMS: LazyLock<HashMap<u16, Form>> = LazyLock::new(|| {
    let table = |set: u8| named(set, &LEAVES).fold(0, |table, leaf| table ^ leaf);
    let mut forms = HashMap::new();
    let sets = || 0..1u8 << LEAVES.len();
    for (a, b) in sets().flat_map(|a| sets().map(move |b| (a, b))) {
        for rest in sets() {
            forms
                .entry(table(a) & table(b) ^ table(rest))
                .or_insert(Form { factors: [a, b], rest });
        }
    }
    forms
});

fn named<T: Copy>(set: u8, leaves: &[T]) -> impl Iterator<Item = T> {
    leaves.iter().enumerate().filter(move |(at, _)| set >> at & 1 == 1).map(|(_, &leaf)| leaf)
}

/// Another way to compute a gate.
struct Rewrite {
    leaves: Places,
    form: Form,
    is_negated: bool,
}

impl Rewrite {
    fn ands(&self) -> usize {
        usize::from(self.form.factors[0] != 0)
    }

    fn operands(&self) -> Places {
        let Form { factors: [a, b], rest } = self.form;
        named(a | b | rest, &self.leaves).collect()
    }
}

struct Shrinker<'a> {
    gates: &'a Gates,
    uses: Vec<u32>,
    rewrites: HashMap<usize, Rewrite>,
}

impl Gates {
    /// A network for `outputs` with no more and gates, and what they are there. Its first gates
    /// after the constant are `inputs`, which must be all that this one has.
    pub(crate) fn shrunk(&self, inputs: &[Bit], outputs: &[Bit]) -> (Gates, Vec<Bit>) {
        let mut shrinker =
            Shrinker { gates: self, uses: self.use_counts(outputs), rewrites: HashMap::new() };
        (0..self.len()).for_each(|gate| shrinker.improve(gate));
        let mut copy = Copier::new(self.len(), inputs);
        for gate in (0..self.len()).filter(|&gate| shrinker.uses[gate] > 0) {
            copy.gate(gate, self.gate(gate), shrinker.rewrites.get(&gate));
        }
        let outputs = outputs.iter().map(|&bit| copy.bit(bit)).collect();
        (copy.new, outputs)
    }

    /// How many times `outputs` need each gate, directly or through others.
    pub(crate) fn use_counts(&self, outputs: &[Bit]) -> Vec<u32> {
        let mut uses = vec![0; self.len()];
        outputs.iter().for_each(|bit| uses[bit.gate()] += 1);
        for gate in (0..self.len()).rev() {
            if let (Some([a, b]), 1..) = (self.operands(gate), uses[gate]) {
                uses[a] += 1;
                uses[b] += 1;
            }
        }
        uses
    }

    fn operands(&self, gate: usize) -> Option<[usize; 2]> {
        match self.gate(gate) {
            Gate::And(a, b) | Gate::Xor(a, b) => Some([a.gate(), b.gate()]),
            Gate::False | Gate::Input { .. } => None,
        }
    }

    fn is_and(&self, gate: usize) -> bool {
        matches!(self.gate(gate), Gate::And(..))
    }

    fn truth_table(&self, bit: Bit, leaves: &[usize]) -> u16 {
        let of = |operand| self.truth_table(operand, leaves);
        let table = match (leaves.iter().position(|&it| it == bit.gate()), self.gate(bit.gate())) {
            (Some(leaf), _) => LEAVES[leaf],
            (_, Gate::And(a, b)) => of(a) & of(b),
            (_, Gate::Xor(a, b)) => of(a) ^ of(b),
            _ => unreachable!("the leaves cut every path"),
        };
        if bit.is_negated() { !table } else { table }
    }

    /// The leaf whose operands add the fewest new leaves, with those. An and gate or else the
    /// latest wins a tie.
    fn next_inner(&self, leaves: &[usize], inner: &[usize]) -> Option<(usize, Places)> {
        let opened = leaves.iter().filter_map(|&leaf| {
            let mut new = Places::from_slice(&self.operands(leaf)?);
            new.retain(|it| !leaves.contains(it) && !inner.contains(it));
            Some((leaf, new))
        });
        opened.min_by_key(|(leaf, new)| (new.len(), !self.is_and(*leaf), !leaf))
    }
}

impl Shrinker<'_> {
    /// Tries ever greater sets of the gates that lead to `root`.
    fn improve(&mut self, root: usize) {
        let gates = self.gates;
        let Some([a, b]) = gates.operands(root).filter(|_| self.uses[root] > 0) else { return };
        if ![root, a, b].into_iter().any(|gate| gates.is_and(gate)) {
            return;
        }
        let (mut leaves, mut inner): (Places, Places) = (smallvec![a, b], smallvec![root]);
        while inner.len() < MOST_INNER
            && leaves.len() <= LEAVES.len()
            && let Some((leaf, new)) = gates.next_inner(&leaves, &inner)
        {
            leaves.retain(|it| *it != leaf);
            leaves.extend(new);
            inner.push(leaf);
            let ands = inner.iter().filter(|&&gate| gates.is_and(gate)).count();
            if let Some(rewrite) = self.rewrite(root, &leaves).filter(|it| it.ands() < ands) {
                self.adopt_unless_worse(root, rewrite);
            }
        }
    }

    fn rewrite(&self, root: usize, leaves: &Places) -> Option<Rewrite> {
        if leaves.len() > LEAVES.len() {
            return None;
        }
        let table = self.gates.truth_table(Bit::of_gate(root), leaves);
        let is_negated = table & 1 == 1;
        let form = *FORMS.get(&if is_negated { !table } else { table })?;
        Some(Rewrite { leaves: leaves.clone(), form, is_negated })
    }

    /// A tie counts too: it lets go of a shared gate, which its other user may then do without.
    fn adopt_unless_worse(&mut self, root: usize, rewrite: Rewrite) {
        let (ands, operands) = self.present(root);
        let added = rewrite.ands() + self.count(rewrite.operands(), true);
        if added <= ands + self.count(operands.clone(), false) {
            self.rewrites.insert(root, rewrite);
        } else {
            self.count(operands, true);
            self.count(rewrite.operands(), false);
        }
    }

    /// The and gates and the operands that `gate` has by now.
    fn present(&self, gate: usize) -> (usize, Places) {
        match self.rewrites.get(&gate) {
            Some(rewrite) => (rewrite.ands(), rewrite.operands()),
            None => (
                self.gates.is_and(gate).into(),
                self.gates.operands(gate).into_iter().flatten().collect(),
            ),
        }
    }

    /// Adds a use of each gate, or takes one away. Returns how many and gates come or go by that.
    fn count(&mut self, mut pending: Places, adds: bool) -> usize {
        let mut changed = 0;
        while let Some(gate) = pending.pop() {
            self.uses[gate] = if adds { self.uses[gate] + 1 } else { self.uses[gate] - 1 };
            if self.uses[gate] == u32::from(adds) {
                let (ands, operands) = self.present(gate);
                changed += ands;
                pending.extend(operands);
            }
        }
        changed
    }
}

struct Copier {
    new: Gates,
    copies: Vec<Bit>,
    /// The first operands of an and gate on each two gates.
    products: HashMap<[Bit; 2], [Bit; 2]>,
}

impl Copier {
    fn new(len: usize, inputs: &[Bit]) -> Copier {
        let (mut new, mut copies) = (Gates::default(), vec![Bit::FALSE; len]);
        inputs.iter().for_each(|bit| copies[bit.gate()] = new.input(0, false));
        Copier { new, copies, products: HashMap::new() }
    }

    fn bit(&self, old: Bit) -> Bit {
        self.copies[old.gate()].negated_if(old.is_negated())
    }

    fn gate(&mut self, index: usize, gate: Gate, rewrite: Option<&Rewrite>) {
        self.copies[index] = match (rewrite, gate) {
            (Some(rewrite), _) => self.rewritten(rewrite),
            (_, Gate::And(a, b)) => self.and(self.bit(a), self.bit(b)),
            (_, Gate::Xor(a, b)) => self.new.xor(self.bit(a), self.bit(b)),
            (_, Gate::False | Gate::Input { .. }) => return,
        };
    }

    fn rewritten(&mut self, Rewrite { leaves, form, is_negated }: &Rewrite) -> Bit {
        let [a, b, rest] = [form.factors[0], form.factors[1], form.rest].map(|set| {
            named(set, leaves).fold(Bit::FALSE, |sum, leaf| self.new.xor(sum, self.copies[leaf]))
        });
        let product = self.and(a, b);
        self.new.xor(product, rest).negated_if(*is_negated)
    }

    /// `!x & y` is `x & y ^ y`.
    fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (a, b) = (a.min(b), a.max(b));
        let [x, y] = *self.products.entry([a.plain(), b.plain()]).or_insert([a, b]);
        let mut product = self.new.and(x, y);
        if a != x {
            product = self.new.xor(product, y);
        }
        if b != y {
            product = self.new.xor(product, a);
        }
        product
    }
}
