//! Operations in the ring of 2^64.

use super::{Emitter, Timed};
use crate::mpc::Error;
use crate::mpc::circuit::{Op, Term, Word};
use crate::mpc::tape::{Class, Opening, Reg};

impl Emitter<'_> {
    /// The register of a word in the ring. A constant fills `lanes` clear lanes.
    pub(super) fn operand(&mut self, word: Word, lanes: u32) -> Reg {
        match self.circuit.value(word) {
            Some(value) => self.tape.constant(Class::Clear, value as i64, lanes),
            None => self.ring[word.index()].expect("the plan puts the word in the ring").reg,
        }
    }

    /// The same, as a secret register.
    pub(super) fn secret(&mut self, word: Word, lanes: u32) -> Reg {
        let reg = self.operand(word, lanes);
        self.as_secret(reg)
    }

    pub(super) fn as_secret(&mut self, reg: Reg) -> Reg {
        if reg.class() == Class::Secret { reg } else { self.tape.convert(reg, Class::Secret) }
    }

    pub(super) fn time(&self, word: Word) -> u32 {
        self.ring[word.index()].map_or(0, |timed| timed.time).max(self.start)
    }

    pub(super) fn in_ring(&mut self, word: Word) -> Timed {
        let node = &self.circuit[word];
        let (lanes, time) =
            (node.lanes, node.op.operands().map(|operand| self.time(operand)).fold(0, u32::max));
        let product =
            |scale: i64, word: Word, times: Word| Term { scale, word, times: Some(times) };
        let (reg, sends) = match node.op {
            Op::Sum { constant, ref terms } => self.sum(constant, terms, lanes),
            Op::Mul(a, b) => self.sum(0, &[product(1, a, b)], lanes),
            Op::Select(bit, yes, no) => self.sum(
                0,
                &[product(1, bit, yes), product(-1, bit, no), Term::scaled(1, no)],
                lanes,
            ),
            Op::Pick(ref pairs) => self.sum(
                0,
                &pairs.iter().map(|&(bit, word)| product(1, bit, word)).collect::<Vec<_>>(),
                lanes,
            ),
            Op::Matmul { a, b, batch, inner } => (self.matmul([a, b], batch, inner), true),
            Op::Truncate(of, by) => {
                let secret = self.secret(of, lanes);
                (self.tape.truncate(secret, by), true)
            }
            Op::InRing(of) => (self.operand(of, lanes), false),
            Op::Random => (self.tape.random(lanes), false),
            Op::Shuffle(ref columns) => {
                let rows = lanes / columns.len() as u32;
                let columns = Vec::from_iter(columns.iter().map(|&it| self.secret(it, rows)));
                let all = self.tape.concat(&columns);
                (self.tape.permute(all, rows), true)
            }
            Op::Order(of) => (self.open_order(of), true),
            Op::PublicInput => (self.tape.public_input(), false),
            Op::Echo(own) => {
                let own = self.operand(own, lanes);
                let shared = self.tape.share(0, own);
                (self.tape.open(shared, Opening::Deliberate), true)
            }
            Op::Recall(place) => {
                let reason = Error::new("this party has no stored shares");
                let (place, line) =
                    (self.int(place), node.location.map(|at| self.graph.resolve(at)));
                (self.tape.recall(place, lanes, &reason.at(line)), false)
            }
            _ if node.public => (self.in_clear(word), false),
            _ => (self.across_lanes(word), false),
        };
        Timed {
            reg: if node.public { reg } else { self.as_secret(reg) },
            time: time + u32::from(sends),
        }
    }

    fn open_order(&mut self, of: Word) -> Reg {
        let lanes = self.circuit[of].lanes;
        if !self.circuit.is_bit(of) {
            let places = self.secret(of, lanes);
            return self.tape.open(places, Opening::Order);
        }
        let bits = self.wire(self.number(of).bit(0), lanes);
        self.tape.open_bits(bits, Opening::Order)
    }

    /// The sum, and whether it takes a round. All its products of secrets are one dot product.
    pub(super) fn sum(&mut self, mut constant: i64, terms: &[Term], lanes: u32) -> (Reg, bool) {
        let (mut pairs, mut parts) = (Vec::new(), Vec::new());
        for term in terms {
            let (mut scale, mut factors) = (term.scale, smallvec::SmallVec::<[Reg; 2]>::new());
            for word in [term.word].into_iter().chain(term.times) {
                match self.circuit.value(word) {
                    Some(value) => scale = scale.wrapping_mul(value as i64),
                    None => factors.push(self.operand(word, lanes)),
                }
            }
            match factors[..] {
                [a, b] if a.class() == Class::Secret && b.class() == Class::Secret => {
                    pairs.push([self.tape.mul_constant(a, scale), b])
                }
                [a, b] => parts.push((scale, self.tape.mul(a, b))),
                [a] => parts.push((scale, a)),
                _ => constant = constant.wrapping_add(scale),
            }
        }
        if !pairs.is_empty() {
            parts.push((1, self.tape.dot(&pairs)));
        }
        (self.weighted_sum(constant, &parts, lanes), !pairs.is_empty())
    }

    pub(super) fn weighted_sum(&mut self, constant: i64, parts: &[(i64, Reg)], lanes: u32) -> Reg {
        let mut total: Option<Reg> = None;
        for &(scale, reg) in parts {
            total = Some(match total {
                Some(total) if scale == -1 => self.tape.sub(total, reg),
                _ => {
                    let scaled = self.tape.mul_constant(reg, scale);
                    total.map_or(scaled, |total| self.tape.add(total, scaled))
                }
            });
        }
        match total {
            Some(total) => self.tape.add_constant(total, constant),
            None => self.tape.constant(Class::Clear, constant, lanes),
        }
    }

    fn matmul(&mut self, factors: [Word; 2], batch: u32, inner: u32) -> Reg {
        let [a, b] = factors.map(|word| self.secret(word, self.circuit[word].lanes));
        let (a_size, b_size) = (a.lanes() / batch, b.lanes() / batch);
        // Many short dot products are one on vectors.
        if (a_size, b_size) == (inner, inner) && batch > inner {
            let pairs: Vec<_> = (0..inner)
                .map(|at| [a, b].map(|all| self.tape.pick(all, at, inner as i32, batch)))
                .collect();
            return self.tape.dot(&pairs);
        }
        let product = |at: u32| {
            self.tape.matmul(
                a.part(at * a_size, a_size),
                b.part(at * b_size, b_size),
                a_size / inner,
                inner,
                b_size / inner,
            )
        };
        let products: Vec<Reg> = (0..batch).map(product).collect();
        self.tape.concat(&products)
    }
}
