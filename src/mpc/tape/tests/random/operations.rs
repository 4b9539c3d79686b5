//! The operations of random tapes, each with what it must give.

use super::{Generator, Value};
use crate::mpc::tape::Class::{Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::{ClearOp, Opening, Reg, Tape};

impl Generator {
    pub(super) fn arithmetic(&mut self, lanes: u32) {
        let (left, right) = self.any(&[
            (Secret, Secret),
            (Secret, Clear),
            (Clear, Secret),
            (Clear, Clear),
            (Int, Int),
        ]);
        let (a, b, number) = (self.value(left, lanes), self.value(right, lanes), self.number());
        let (reg, op): (Reg, &dyn Fn(i64, i64) -> i64) = match self.below(5) {
            0 => (self.tape.add(a.reg, b.reg), &i64::wrapping_add),
            1 => (self.tape.sub(a.reg, b.reg), &i64::wrapping_sub),
            2 => (self.tape.mul(a.reg, b.reg), &i64::wrapping_mul),
            3 => (self.tape.add_constant(a.reg, number), &|a, _| a.wrapping_add(number)),
            _ => (self.tape.mul_constant(a.reg, number), &|a, _| a.wrapping_mul(number)),
        };
        self.zip(reg, &a, &b, op);
    }

    pub(super) fn clear(&mut self, lanes: u32) {
        use ClearOp::*;
        let (a, op, amount) =
            (self.value(Clear, lanes), self.any(&[And, Or, Xor, Divide]), self.below(64));
        let b = match op {
            Divide => {
                let divisor = self.number() | 1;
                self.constant(Clear, divisor, lanes)
            }
            _ => self.value(Clear, lanes),
        };
        let reg = self.tape.clear(op, a.reg, b.reg);
        self.zip(reg, &a, &b, |a, b| match op {
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Divide => a.wrapping_div(b),
        });
        let reg = self.tape.share(amount % 3, a.reg);
        self.keep(reg, a.lanes.clone());
        let reg = self.tape.shift_right(a.reg, amount);
        self.zip(reg, &a, &a, |a, _| (a as u64 >> amount) as i64);
        let (a, b) = (self.value(Int, lanes), self.value(Int, lanes));
        let (less, equal) = (self.tape.less(a.reg, b.reg), self.tape.equal(a.reg, b.reg));
        self.zip(less, &a, &b, |a, b| (a < b).into());
        self.zip(equal, &a, &b, |a, b| (a == b).into());
    }

    pub(super) fn rearrange(&mut self, lanes: u32) {
        match self.below(5) {
            4 => self.shuffle(lanes),
            0 => {
                let stride = self.any(&[-2, -1, 0, 1, 3i32]);
                let reach = stride.unsigned_abs() * (lanes - 1);
                let (a, first) =
                    (self.value(Secret, reach + 2), if stride < 0 { reach } else { 1 });
                let reg = self.tape.pick(a.reg, first, stride, lanes);
                self.keep(
                    reg,
                    (0..lanes as i32).map(|lane| a.lanes[(first as i32 + lane * stride) as usize]),
                );
            }
            1 => {
                let parts = [lanes, 1, 2].map(|lanes| self.value(Secret, lanes));
                let reg = self.tape.concat(&parts.each_ref().map(|part| part.reg));
                self.keep(reg, parts.into_iter().flat_map(|part| part.lanes));
            }
            2 => {
                let a = self.value(Secret, lanes);
                let reg = self.tape.prefix_sums(a.reg);
                self.keep(reg, (1..=a.lanes.len()).map(|end| sum(a.lanes[..end].iter().copied())));
            }
            _ => {
                let (from, to) = self.any(&[
                    (Clear, Secret),
                    (ClearBits, Int),
                    (SecretBits, ClearBits),
                    (Int, Clear),
                ]);
                self.convert(from, to, lanes);
            }
        }
    }

    fn shuffle(&mut self, lanes: u32) {
        let (class, planes) =
            self.any(&[(Secret, 1), (Clear, 1), (SecretBits, 1), (SecretBits, 3)]);
        let sources = [lanes + 1, lanes]
            .map(|lanes| (0..planes).map(|_| self.value(class, lanes)).collect::<Vec<_>>());
        let positions = self.pattern(2 * lanes as i32, -2, lanes);
        let regs = sources.each_ref().map(|source| source.iter().map(|plane| plane.reg).collect());
        let clear = self.tape.convert(positions.reg, Clear);
        for (plane, reg) in self.tape.shuffle(&regs, clear).into_iter().enumerate() {
            let all = [&sources[0][plane].lanes[..], &sources[1][plane].lanes].concat();
            self.keep(reg, positions.lanes.iter().map(|&at| all[at as usize]));
        }
        let namer = |lane: i64| {
            positions.lanes.iter().rposition(|&at| at == lane).map_or(0, |at| at as i64 + 1)
        };
        let reg = self.tape.invert(clear, 2 * lanes);
        self.keep(reg, (0..2 * i64::from(lanes)).map(namer));
    }

    pub(super) fn products(&mut self, lanes: u32) {
        if self.below(2) == 0 {
            let terms = self.any(&[1, 1, 2, 7]);
            let pairs: Vec<[Value; 2]> =
                (0..terms).map(|_| [(); 2].map(|()| self.value(Secret, lanes))).collect();
            let reg = self.tape.dot(&pairs.iter().map(|[a, b]| [a.reg, b.reg]).collect::<Vec<_>>());
            let lane = |lane: usize| {
                sum(pairs.iter().map(|[a, b]| a.lanes[lane].wrapping_mul(b.lanes[lane])))
            };
            self.keep(reg, (0..lanes as usize).map(lane));
            return;
        }
        let [rows, inner, columns] = [(); 3].map(|()| self.any(&[1, 1, 2, 5, 9]));
        let (a, b) = (self.value(Secret, rows * inner), self.value(Secret, inner * columns));
        let reg = self.tape.matmul(a.reg, b.reg, rows, inner, columns);
        let term = |cell: u32, k: u32| {
            a.lanes[(cell / columns * inner + k) as usize]
                .wrapping_mul(b.lanes[(k * columns + cell % columns) as usize])
        };
        self.keep(reg, (0..rows * columns).map(|cell| sum((0..inner).map(|k| term(cell, k)))));
    }

    pub(super) fn bits(&mut self, lanes: u32) {
        let other = self.any(&[SecretBits, SecretBits, ClearBits]);
        let (a, b) = (self.value(SecretBits, lanes), self.value(other, lanes));
        let (reg, op): (Reg, fn(i64, i64) -> i64) = match self.below(9) {
            0 => (self.tape.xor(a.reg, b.reg), |a, b| a ^ b),
            1 => (self.tape.not(a.reg), |a, _| a ^ 1),
            2..=4 => (self.tape.and(a.reg, b.reg), |a, b| a & b),
            choice => return self.regroup_bits(choice, a),
        };
        self.zip(reg, &a, &b, op);
    }

    fn regroup_bits(&mut self, choice: u32, a: Value) {
        let lanes = a.reg.lanes();
        let picked = [0, self.below(lanes) as usize, lanes as usize - 1];
        match choice {
            5 => {
                let bits = self.tape.decompose(a.reg);
                picked.into_iter().for_each(|lane| drop(self.keep(bits[lane], [a.lanes[lane]])));
            }
            6 => {
                let bits: Vec<Value> =
                    (0..lanes.min(64)).map(|_| self.value(SecretBits, 1)).collect();
                let reg = self.tape.compose(&bits.iter().map(|bit| bit.reg).collect::<Vec<_>>());
                self.keep(reg, bits.iter().map(|bit| bit.lanes[0]));
            }
            7 => {
                let count = if lanes > 20 { self.any(&[1, 3]) } else { self.any(&[1, 3, 66]) };
                let rows: Vec<Value> = (0..count).map(|_| self.value(SecretBits, lanes)).collect();
                let columns =
                    self.tape.transpose(&rows.iter().map(|row| row.reg).collect::<Vec<_>>());
                for lane in picked {
                    self.keep(columns[lane], rows.iter().map(|row| row.lanes[lane]));
                }
            }
            _ => {
                let word = self.value(ClearBits, lanes.min(64));
                let reg = self.tape.word_to_int(word.reg);
                self.keep(reg, [word.lanes.iter().rev().fold(0, |number, bit| number << 1 | bit)]);
            }
        }
    }

    pub(super) fn bit_to_ring(&mut self, lanes: u32) {
        let bit = self.value(SecretBits, lanes);
        let tape = &mut self.tape;
        let (mask, mask_bit) = tape.dabit(lanes);
        let masked = tape.xor(bit.reg, mask_bit);
        let opened = tape.open(masked, Opening::Masked);
        let opened = tape.convert(opened, Int);
        let opened = tape.convert(opened, Clear);
        let (either, both) = (tape.add(mask, opened), tape.mul(mask, opened));
        let twice = tape.mul_constant(both, 2);
        let reg = tape.sub(either, twice);
        self.keep(reg, bit.lanes);
    }

    pub(super) fn ring_to_bits(&mut self, lanes: u32) {
        let (a, width) = (self.value(Secret, lanes), self.any(&[1, 2, self.widest]));
        let splits = self.below(2) == 0 && self.may_split;
        let tape = &mut self.tape;
        let bits = if splits {
            let summands = tape.split(a.reg, width);
            let [x, y, z] =
                [0, 1, 2].map(|which| summands.iter().map(|bits| bits[which]).collect::<Vec<_>>());
            let partial = add_bits(tape, &x, &y);
            add_bits(tape, &partial, &z)
        } else {
            let (mask, mask_bits) = tape.edabit(width, lanes);
            let masked = tape.sub(a.reg, mask);
            let masked = tape.mul_constant(masked, 1 << (64 - width));
            let opened = tape.open(masked, Opening::Masked);
            let opened = tape.shift_right(opened, 64 - width);
            let opened = tape.clear_to_bits(opened, width);
            let opened: Vec<Reg> =
                opened.into_iter().map(|bits| tape.convert(bits, SecretBits)).collect();
            add_bits(tape, &opened, &mask_bits)
        };
        for bit in [0, width / 2, width - 1] {
            self.keep(bits[bit as usize], a.lanes.iter().map(|value| value >> bit & 1));
        }
    }
}

fn sum(terms: impl Iterator<Item = i64>) -> i64 {
    terms.fold(0, i64::wrapping_add)
}

/// A ripple-carry adder.
fn add_bits(tape: &mut Tape, a: &[Reg], b: &[Reg]) -> Vec<Reg> {
    let mut carry = tape.constant(SecretBits, 0, a[0].lanes());
    let digit = |(&a, &b): (&Reg, &Reg)| {
        let (x, y) = (tape.xor(a, carry), tape.xor(b, carry));
        let both = tape.and(x, y);
        carry = tape.xor(carry, both);
        tape.xor(x, b)
    };
    a.iter().zip(b).map(digit).collect()
}
