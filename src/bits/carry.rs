//! Adders and comparators of logarithmic depth.
//!
//! A span of places either passes the carry that enters it, or decides the carry that leaves it.
//! Neighbouring spans are joined in the order that they become ready, which gives the shallowest
//! tree for the arrival times at hand. An adder then reads every prefix off that tree (Sklansky).

use std::ops::Range;

use super::{Bit, Gates, Number};

#[derive(Clone, Copy)]
struct Span {
    passes: Bit,
    /// The carry out, unless the span `passes`.
    carry: Bit,
}

impl Gates {
    /// The sum of two rows of one length, modulo 2 to that length, and then the carry out.
    pub(super) fn add(&mut self, a: &[Bit], b: &[Bit], carry_in: Bit, carry_out: bool) -> Vec<Bit> {
        let mut spans = self.spans(a, b, carry_in);
        let mut sum: Vec<Bit> = spans[1..].iter().map(|span| span.passes).collect();
        if carry_out {
            sum.push(Bit::FALSE);
        } else {
            spans.pop();
        }
        self.join_all(&mut spans, true);
        sum.iter().zip(spans).map(|(&bit, below)| self.xor(bit, below.carry)).collect()
    }

    pub(crate) fn less(&mut self, a: &Number, b: &Number) -> Bit {
        // `b + !a` carries when `a < b`. Flipping the signs makes signed order unsigned.
        let (width, signed) = a.common_width(b);
        let row = |number: &Number, flip: bool| -> Vec<Bit> {
            let is_sign = |at| signed && at + 1 == width;
            (0..width).map(|at| number.bit(at).negated_if(flip).negated_if(is_sign(at))).collect()
        };
        let mut spans = self.spans(&row(b, false), &row(a, true), Bit::FALSE);
        self.join_all(&mut spans, false);
        spans[width].carry
    }

    pub(crate) fn equal(&mut self, a: &Number, b: &Number) -> Bit {
        let same: Vec<Bit> =
            (0..a.common_width(b).0).map(|at| !self.xor(a.bit(at), b.bit(at))).collect();
        self.all(same)
    }

    /// The carry in, then a span for each place.
    fn spans(&mut self, a: &[Bit], b: &[Bit], carry_in: Bit) -> Vec<Span> {
        // Where the bits agree either is the carry; a constant one lets gates fold.
        let place = |(&a, &b): (&Bit, &Bit)| Span { passes: self.xor(a, b), carry: a.min(b) };
        let first = Span { passes: Bit::FALSE, carry: carry_in };
        [first].into_iter().chain(a.iter().zip(b).map(place)).collect()
    }

    /// Extends the last span, or with `prefixes` every span, down to the first.
    fn join_all(&mut self, spans: &mut [Span], prefixes: bool) {
        let mut groups: Vec<Range<usize>> = (0..spans.len()).map(|at| at..at + 1).collect();
        while groups.len() > 1 {
            let last = |group: &Range<usize>| spans[group.end - 1];
            let times: Vec<u32> =
                groups.windows(2).map(|pair| self.ready(last(&pair[0]), last(&pair[1]))).collect();
            let earliest = times.iter().copied().min();
            let (mut joined, mut at) = (Vec::new(), 0);
            while let Some(low) = groups.get(at).cloned() {
                let high =
                    groups.get(at + 1).filter(|_| times.get(at).copied() == earliest).cloned();
                at += 1 + usize::from(high.is_some());
                joined.push(low.start..high.as_ref().unwrap_or(&low).end);
                for place in high
                    .into_iter()
                    .flat_map(|high| if prefixes { high } else { high.end - 1..high.end })
                {
                    spans[place] = self.join(spans[low.end - 1], spans[place]);
                }
            }
            groups = joined;
        }
    }

    /// When two spans can be joined. Below a span that never passes, nothing is waited for.
    fn ready(&self, low: Span, high: Span) -> u32 {
        if high.passes == Bit::FALSE {
            return 0;
        }
        [low.passes, low.carry, high.passes, high.carry]
            .map(|bit| self.time(bit))
            .into_iter()
            .fold(0, u32::max)
    }

    fn join(&mut self, low: Span, high: Span) -> Span {
        Span {
            passes: self.and(low.passes, high.passes),
            carry: self.select(high.passes, low.carry, high.carry),
        }
    }
}
