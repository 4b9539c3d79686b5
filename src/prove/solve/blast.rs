//! Makes gates of a term, and decides them by a diagram if that stays small, or else by SAT.
//!
//! Gates and diagrams are kept from one question to the next, for the same question at the next
//! width shares nearly all of them.

use hashbrown::HashMap;

use super::term::{Cone, Form, Model, Term, Terms};
use super::{Answer, Budget};
use crate::bits::{Bit, Diagrams, Gates};
use crate::ir::{BinaryOp, Condition};
use crate::prove::words::{Algebra, Operator};

/// After each failure, diagrams are passed over twice as often, up to 2 to this many times.
const MOST_DOUBLINGS: u32 = 10;
/// A diagram is given up after as many steps as the last search took, within these limits.
const FEWEST_STEPS: u64 = 30_000;
const MOST_STEPS: u64 = 1_000_000;
/// Everything is dropped once there are this many gates and nodes, so that the tables stay in
/// cache.
const MOST_KEPT: usize = 1 << 16;
/// A level holds a bit's place above its variable's number.
const PLACE_SHIFT: u32 = 20;
/// Variables of one bit steer the others, so they come first.
const STEERING: u32 = 64;

#[derive(Default)]
pub(super) struct Blaster {
    network: Network,
    /// How many diagrams in a row were given up, and how many questions now go straight to SAT.
    failures: u32,
    skips: u32,
    last_search: u64,
}

#[derive(Default)]
struct Network {
    gates: Gates,
    diagrams: Diagrams,
    /// The bits of each variable, by its number and whether it has only one.
    inputs: HashMap<(u32, bool), Vec<Bit>>,
    levels: HashMap<usize, u32>,
}

impl Blaster {
    /// Forgets how diagrams and searches have fared.
    pub(super) fn start_afresh(&mut self) {
        (self.failures, self.skips, self.last_search) = (0, 0, 0);
    }

    pub(super) fn check(&mut self, terms: &Terms, budget: &mut Budget, cone: &Cone) -> Answer {
        if self.network.gates.len() + self.network.diagrams.len() > MOST_KEPT {
            self.network = Network::default();
        }
        let before = self.network.gates.len();
        let mut words: Vec<Vec<Bit>> = Vec::with_capacity(cone.0.len());
        for (term, places) in &cone.0 {
            let operand = |index: usize| places.get(index).map_or(&[][..], |&place| &words[place]);
            let word = self.network.word(terms, *term, [0, 1, 2].map(operand));
            budget.charge(4 + word.len().max(operand(0).len()) as u64 / 4);
            words.push(word);
        }
        budget.charge((self.network.gates.len() - before) as u64);
        let goal = words[words.len() - 1][0];
        let set = match () {
            () if goal == Bit::FALSE => Some(None),
            () if budget.is_spent() => None,
            () => self.by_diagram(goal, budget).or_else(|| self.by_search(goal, budget)),
        };
        match set {
            None => Answer::Unknown,
            Some(None) => Answer::Never,
            Some(Some(levels)) => Answer::When(model(&levels)),
        }
    }

    fn by_diagram(&mut self, goal: Bit, budget: &mut Budget) -> Option<Option<Vec<u32>>> {
        if self.skips > 0 {
            self.skips -= 1;
            return None;
        }
        let Network { gates, diagrams, .. } = &mut self.network;
        let steps = self.last_search.clamp(FEWEST_STEPS, MOST_STEPS);
        diagrams.steps = steps;
        let answer = diagrams.satisfy(gates, goal);
        budget.charge(steps - diagrams.steps);
        self.failures = if answer.is_some() { 0 } else { self.failures + 1 };
        self.skips = (1 << self.failures.min(MOST_DOUBLINGS)) - 1;
        answer
    }

    fn by_search(&mut self, goal: Bit, budget: &mut Budget) -> Option<Option<Vec<u32>>> {
        let search = self.network.gates.satisfy(goal, budget.0.div_ceil(Budget::CONFLICT));
        self.last_search = (search.conflicts + 2) * Budget::CONFLICT + search.gates * 32;
        budget.charge(self.last_search);
        if search.answer.is_none() {
            budget.charge(u64::MAX);
        }
        let levels = |inputs: Vec<usize>| inputs.iter().map(|i| self.network.levels[i]).collect();
        search.answer.map(|inputs| inputs.map(levels))
    }
}

fn model(levels: &[u32]) -> Model {
    let mut model = Model::new();
    for level in levels.iter().map(|level| level - 1) {
        *model.entry(level % (1 << PLACE_SHIFT)).or_default() |=
            1 << ((level >> PLACE_SHIFT) % STEERING);
    }
    model
}

fn constant(width: usize, bits: u64) -> Vec<Bit> {
    (0..width).map(|place| Bit::from(bits >> place & 1 == 1)).collect()
}

impl Network {
    fn variable(&mut self, number: u32, width: usize) -> Vec<Bit> {
        let bits = self.inputs.entry((number, width == 1)).or_default();
        while bits.len() < width {
            let place = if width == 1 { STEERING } else { bits.len() as u32 };
            let (input, level) = (self.gates.input(0, false), (place << PLACE_SHIFT | number) + 1);
            self.diagrams.declare(input, level);
            self.levels.insert(input.gate(), level);
            bits.push(input);
        }
        bits[..width].to_vec()
    }

    fn word(&mut self, terms: &Terms, term: Term, [a, b, c]: [&[Bit]; 3]) -> Vec<Bit> {
        let width = terms.width(term) as usize;
        let (operator, second) = match terms[term] {
            Form::Constant(bits) => return constant(width, bits),
            Form::Variable(number) => return self.variable(number, width),
            Form::Apply(operator, operands) => (operator, operands[1]),
        };
        let gates = &mut self.gates;
        let extended = |a: &[Bit], width: usize, fill: Bit| -> Vec<Bit> {
            a.iter().copied().chain(std::iter::repeat(fill)).take(width).collect()
        };
        match operator {
            Operator::Binary(op) => binary(gates, op, a, b, terms.constant(second)),
            Operator::Compare(Condition::Eq) => vec![gates.ripple_equal(a, b)],
            Operator::Compare(less) => vec![gates.ripple_less(a, b, less.is_signed())],
            Operator::Select => choose(gates, a[0], b, c),
            Operator::Resize => extended(a, width, Bit::FALSE),
            Operator::SignExtend => extended(a, width, a[a.len() - 1]),
            Operator::ProductWraps => {
                let [x, y] = [a, b].map(|word| extended(word, 2 * a.len(), Bit::FALSE));
                let product = gates.ripple_product(&x, &y);
                vec![!gates.ripple_equal(&product[a.len()..], &x[a.len()..])]
            }
            Operator::AtMostOneBit => {
                let (_, twice) = a.iter().fold((Bit::FALSE, Bit::FALSE), |(once, twice), &bit| {
                    let again = gates.and(once, bit);
                    (gates.or(once, bit), gates.or(twice, again))
                });
                vec![!twice]
            }
            Operator::LeadingZeros => zeros_before(gates, a.iter()),
            Operator::TrailingZeros => zeros_before(gates, a.iter().rev()),
        }
    }
}

fn choose(gates: &mut Gates, condition: Bit, yes: &[Bit], no: &[Bit]) -> Vec<Bit> {
    yes.iter().zip(no).map(|(&yes, &no)| gates.select(condition, yes, no)).collect()
}

/// How many of the last `bits` are clear.
fn zeros_before<'a>(gates: &mut Gates, bits: impl ExactSizeIterator<Item = &'a Bit>) -> Vec<Bit> {
    let width = bits.len();
    bits.zip((0..width as u64).rev()).fold(constant(width, width as u64), |count, (&bit, after)| {
        choose(gates, bit, &constant(width, after), &count)
    })
}

fn binary(gates: &mut Gates, op: BinaryOp, a: &[Bit], b: &[Bit], known: Option<u64>) -> Vec<Bit> {
    let pairs = a.iter().copied().zip(b.iter().copied());
    let bit =
        |place: Option<usize>, fill: Bit| *place.and_then(|place| a.get(place)).unwrap_or(&fill);
    match (op, known) {
        (BinaryOp::Add | BinaryOp::Sub, _) => gates.ripple(a, b, op == BinaryOp::Sub),
        (BinaryOp::Mul, Some(factor)) => gates.ripple_scale(a, factor),
        (BinaryOp::Mul, None) => gates.ripple_product(a, b),
        (BinaryOp::And, _) => pairs.map(|(a, b)| gates.and(a, b)).collect(),
        (BinaryOp::Or, _) => pairs.map(|(a, b)| gates.or(a, b)).collect(),
        (BinaryOp::Xor, _) => pairs.map(|(a, b)| gates.xor(a, b)).collect(),
        // Long division by 0 gives all ones and the dividend, as the operators do.
        (BinaryOp::UDiv, _) => gates.divide(a, b).0,
        (BinaryOp::URem, _) => gates.divide(a, b).1,
        (BinaryOp::Shl, Some(by)) => {
            (0..a.len()).map(|place| bit(place.checked_sub(by as usize), Bit::FALSE)).collect()
        }
        (BinaryOp::LShr | BinaryOp::AShr, Some(by)) => {
            let fill = if op == BinaryOp::AShr { a[a.len() - 1] } else { Bit::FALSE };
            (0..a.len()).map(|place| bit(Some(place + by as usize), fill)).collect()
        }
        _ => unreachable!("signed divisions and unknown shifts are split into cases"),
    }
}
