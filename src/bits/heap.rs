//! Sums and products of many numbers, by carry-save addition.

use std::cmp::Reverse;

use super::gates::Arrivals;
use super::{Bit, Gates, Number};

/// A sum modulo 2 to its width, as a column of bits for each place.
#[derive(Clone, Debug)]
pub(crate) struct Heap {
    columns: Vec<Vec<Bit>>,
    /// How often each place's weight is added besides.
    constant: Vec<i64>,
}

impl Heap {
    pub(crate) fn new(width: usize) -> Heap {
        Heap { columns: vec![Vec::new(); width], constant: vec![0; width] }
    }

    /// Adds `bit` times 2 to the `place`, or subtracts it.
    pub(crate) fn add_bit(&mut self, bit: Bit, place: usize, subtract: bool) {
        let Some(constant) = self.constant.get_mut(place) else { return };
        // `-bit` is `!bit - 1`, which spares the sign extension.
        *constant -= i64::from(subtract);
        match bit.negated_if(subtract) {
            Bit::FALSE => {}
            Bit::TRUE => *constant += 1,
            bit => self.columns[place].push(bit),
        }
    }

    /// Adds `number` times `scale`.
    pub(crate) fn add(&mut self, number: &Number, scale: i128) {
        for (shift, subtract) in Heap::digits(scale) {
            for (bit, place, negative) in number.weighted() {
                self.add_bit(bit, shift + place, subtract != negative);
            }
        }
    }

    /// Adds `a` times `b` times `scale`.
    pub(crate) fn add_product(&mut self, gates: &mut Gates, a: &Number, b: &Number, scale: i128) {
        for (shift, subtract) in Heap::digits(scale) {
            for (x, x_place, x_negative) in a.weighted() {
                let room = self.columns.len().saturating_sub(shift + x_place);
                for (y, y_place, y_negative) in b.weighted().take(room) {
                    self.add_bit(
                        gates.and(x, y),
                        shift + x_place + y_place,
                        subtract ^ x_negative ^ y_negative,
                    );
                }
            }
        }
    }

    /// The fewest powers of two that give `scale`, each with whether it is subtracted.
    pub(crate) fn digits(mut scale: i128) -> impl Iterator<Item = (usize, bool)> {
        std::iter::from_fn(move || {
            let place = (scale != 0).then(|| scale.trailing_zeros())?;
            let subtract = scale >> place & 3 == 3;
            scale += if subtract { 1 << place } else { -1 << place };
            Some((place as usize, subtract))
        })
    }

    pub(crate) fn sum(self, gates: &mut Gates) -> Vec<Bit> {
        let [a, b] = self.two_rows(gates);
        gates.add(&a, &b, Bit::FALSE, false)
    }

    /// The sum with one and gate for each carry, however deep that is.
    pub(crate) fn frugal_sum(self, gates: &mut Gates) -> Vec<Bit> {
        let (mut constant, mut carries) = (0, Vec::new());
        let place = |(mut column, own): (Vec<Bit>, i64)| {
            constant = (constant >> 1) + own;
            column.append(&mut carries);
            let sum;
            (sum, carries) = gates.add_column(column, constant & 1 == 1);
            sum
        };
        self.columns.into_iter().zip(self.constant).map(place).collect()
    }

    /// Whether the sum is 0, without a carry chain: if it is, each place carries exactly when one
    /// of its two bits is set.
    pub(crate) fn sums_to_zero(self, gates: &mut Gates) -> Bit {
        let [a, b] = self.two_rows(gates);
        let mut carry = Bit::FALSE;
        let clear = a.into_iter().zip(b).map(|(a, b)| {
            let odd = gates.xor(a, b);
            let clear = !gates.xor(odd, carry);
            carry = gates.or(a, b);
            clear
        });
        let clear: Vec<Bit> = clear.collect();
        gates.all(clear)
    }

    /// Adds up the earliest bits of each column until at most two are left.
    fn two_rows(self, gates: &mut Gates) -> [Vec<Bit>; 2] {
        let mut rows = [Vec::new(), Vec::new()];
        let (width, mut constant, mut carries) = (self.columns.len(), 0, Vec::new());
        for (place, mut column) in self.columns.into_iter().enumerate() {
            constant = (constant >> 1) + self.constant[place];
            column.extend((constant & 1 == 1).then_some(Bit::TRUE));
            column.append(&mut carries);
            if place + 1 == width {
                column = vec![column.into_iter().fold(Bit::FALSE, |sum, bit| gates.xor(sum, bit))];
            }
            let mut queue: Arrivals = column.into_iter().map(|bit| gates.arrival(bit)).collect();
            while queue.len() > 2 {
                // Ending on one bit would take in the latest, and carries would ripple.
                let third = queue.len().is_multiple_of(2);
                let [a, b, c] =
                    [true, true, third].map(|take| if take { pop(&mut queue) } else { Bit::FALSE });
                let odd = gates.xor(a, b);
                carries.extend(Some(gates.select(odd, c, a)).filter(|&carry| carry != Bit::FALSE));
                let sum = gates.xor(odd, c);
                queue.push(gates.arrival(sum));
            }
            rows.iter_mut().for_each(|row| row.push(pop(&mut queue)));
        }
        rows
    }
}

fn pop(queue: &mut Arrivals) -> Bit {
    queue.pop().map_or(Bit::FALSE, |Reverse((_, bit))| bit)
}
