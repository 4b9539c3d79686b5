//! Each circuit against the machine's arithmetic, with inputs that arrive at random times.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

struct Bench {
    gates: Gates,
    values: Vec<bool>,
    rng: ChaCha8Rng,
}

impl Bench {
    fn new(seed: u64) -> Bench {
        Bench { gates: Gates::default(), values: vec![false], rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    /// A number with a random value, often an extreme one, and some constant bits.
    fn number(&mut self, max_width: usize, signed: bool) -> (Number, i128) {
        let ones = [0.0, 0.1, 0.5, 0.5, 0.9, 1.0][self.rng.random_range(0..6)];
        let bits = (0..self.rng.random_range(1..=max_width)).map(|_| {
            let value = self.rng.random_bool(ones);
            if self.rng.random_bool(0.1) {
                return Bit::from(value);
            }
            self.values.push(value);
            self.gates.input(self.rng.random_range(0..4), false)
        });
        let number = Number { bits: bits.collect(), signed };
        let value = self.read(&number);
        (number, value)
    }

    fn bit(&mut self, bit: Bit) -> bool {
        while self.values.len() < self.gates.len() {
            let get = |bit: Bit| self.values[bit.gate()] != bit.is_negated();
            self.values.push(match self.gates.gate(self.values.len()) {
                Gate::And(a, b) => get(a) && get(b),
                Gate::Xor(a, b) => get(a) != get(b),
                gate => panic!("{gate:?} has no value"),
            });
        }
        self.values[bit.gate()] != bit.is_negated()
    }

    fn read(&mut self, number: &Number) -> i128 {
        let weight = |(bit, place, negative)| {
            i128::from(self.bit(bit)) * if negative { -1i128 << place } else { 1i128 << place }
        };
        number.weighted().map(weight).sum()
    }
}

#[test]
fn sums_products_and_comparisons_are_exact() {
    for seed in 0..400 {
        let mut bench = Bench::new(seed);
        let max_width = [3, 40][seed as usize / 4 % 2];
        let (a, x) = bench.number(max_width, seed & 1 == 1);
        let (b, y) = bench.number(max_width, seed & 2 == 2);
        let (less, equal) = (bench.gates.less(&a, &b), bench.gates.equal(&a, &b));
        assert_eq!((bench.bit(less), bench.bit(equal)), (x < y, x == y), "seed {seed}");

        let [p, q, constant] = [0; 3].map(|_| bench.rng.random_range(-99..99));
        let width = bench.rng.random_range(1..=max_width + 24);
        let mut heap = Heap::new(width);
        heap.add(&a, p);
        heap.add(&Number::constant(constant), 1);
        heap.add_product(&mut bench.gates, &a, &b, q);
        let expected = (x * p + constant + x * y * q).rem_euclid(1 << width);
        let sum = Number::unsigned(heap.clone().sum(&mut bench.gates));
        assert_eq!(bench.read(&sum), expected, "seed {seed}");

        let error = bench.rng.random_range(0..2) << bench.rng.random_range(0..width);
        heap.add(&Number::constant(error - expected), 1);
        let is_zero = heap.sums_to_zero(&mut bench.gates);
        assert_eq!(bench.bit(is_zero), error == 0, "seed {seed}");
    }
}

#[test]
fn division_is_exact() {
    for seed in 0..150 {
        let mut bench = Bench::new(seed);
        let (a, x) = bench.number(64, false);
        let (b, y) = bench.number([5, 64][seed as usize % 2], false);
        if y > 0 {
            let (quotient, rest) =
                bench.gates.divide_in_digits(&a.bits, &b.bits, 1 + seed as usize % 3);
            let by_constant = bench.gates.divide_by(&a, y as u64);
            let found =
                [quotient, rest, by_constant].map(|bits| bench.read(&Number::unsigned(bits)));
            assert_eq!(found, [x / y, x % y, x / y], "seed {seed}");
        }
    }
}

#[test]
fn depth_is_logarithmic_and_a_late_bit_passes_few_gates() {
    let mut gates = Gates::default();
    let [a, mut b] =
        [0; 2].map(|_| Number::unsigned((0..32).map(|_| gates.input(0, false)).collect()));
    let sum = gates.add(&a.bits, &b.bits, Bit::FALSE, false);
    assert_eq!(sum.iter().map(|&bit| gates.time(bit)).max(), Some(5));
    let (less, equal) = (gates.less(&a, &b), gates.equal(&a, &b));
    assert_eq!((gates.time(less), gates.time(equal)), (6, 5));
    b.bits[17] = gates.input(20, false);
    let less = gates.less(&a, &b);
    assert_eq!(gates.time(less), 22);
}
