//! Moves words between lanes, in either domain.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::Emitter;
use crate::bits::Bit;
use crate::mpc::circuit::{Op, View, Word};
use crate::mpc::tape::{Class, Pattern, Reg};

/// A view of the ring with up to this many rows is a strided copy for each.
const MOST_ROWS_PICKED: u32 = 8;
/// Moving this many bits one by one takes about as much of the tape as a shuffle does.
const MOST_BITS_MOVED: usize = 512;

impl Emitter<'_> {
    /// An operation of the ring that is not lane by lane.
    pub(super) fn across_lanes(&mut self, word: Word) -> Reg {
        let (circuit, lanes) = (self.circuit, self.circuit[word].lanes);
        let mut whole = |of: Word| match circuit[word].public {
            true => self.operand(of, circuit[of].lanes),
            false => self.secret(of, circuit[of].lanes),
        };
        match circuit[word].op {
            Op::View(of, _) if circuit.value(of).is_some() => self.operand(of, lanes),
            Op::View(of, ref view) => {
                let source = whole(of);
                self.view(source, view)
            }
            Op::Concat(ref parts) if !circuit[word].public => {
                let parts: Vec<Reg> = parts.iter().map(|&part| whole(part)).collect();
                self.tape.concat(&parts)
            }
            Op::Concat(ref parts) => {
                let parts: Vec<Vec<Reg>> = parts.iter().map(|&part| vec![whole(part)]).collect();
                let positions = self.positions_of(word);
                self.tape.shuffle(&parts, positions)[0]
            }
            Op::Gather(of, _) => {
                let (source, positions) = (whole(of), self.positions_of(word));
                self.tape.shuffle(&[vec![source]], positions)[0]
            }
            Op::Invert(index) => {
                let positions = whole(index);
                self.tape.invert(positions, lanes)
            }
            Op::Prefix(of) => {
                let source = whole(of);
                self.tape.prefix_sums(source)
            }
            Op::Total(of) => {
                let (source, run) = (whole(of), circuit[of].lanes / lanes);
                let (zero, sums) =
                    (self.tape.constant(Class::Secret, 0, 1), self.tape.prefix_sums(source));
                let sums = self.tape.concat(&[zero, sums]);
                let [before, after] =
                    [0, run].map(|first| self.tape.pick(sums, first, run as i32, lanes));
                self.tape.sub(after, before)
            }
            Op::Lane => self.positions(&View::run(0, lanes, 1)),
            ref op => unreachable!("the plan does not put {op:?} in the ring"),
        }
    }

    /// The lanes of an `s` or a `c` at the positions of `view`.
    pub(super) fn view(&mut self, source: Reg, view: &View) -> Reg {
        let (count, stride) =
            view.axes.last().map_or((1, 1), |axis| (axis.count, axis.stride as i32));
        if count == view.len() && stride == 1 {
            return source.part(view.start as u32, count);
        }
        if source.class() == Class::Clear || view.len() / count > MOST_ROWS_PICKED {
            let positions = self.positions(view);
            return self.tape.shuffle(&[vec![source]], positions)[0];
        }
        let row = |lane: u32| self.tape.pick(source, view.position(lane) as u32, stride, count);
        let rows: Vec<Reg> = (0..view.len()).step_by(count as usize).map(row).collect();
        self.tape.concat(&rows)
    }

    /// The positions of `view`, as a `c`.
    fn positions(&mut self, view: &View) -> Reg {
        let (tape, lanes) = (&mut self.tape, view.len());
        let (mut sum, mut repeat) = (None, 1);
        for axis in view.axes.iter().rev() {
            if axis.stride != 0 {
                let base = if sum.is_none() { view.start as i32 } else { 0 };
                let part = tape.pattern(
                    Pattern { base, step: axis.stride as i32, repeat, wrap: axis.count },
                    lanes,
                );
                sum = Some(sum.map_or(part, |sum| tape.add(sum, part)));
            }
            repeat *= axis.count;
        }
        match sum {
            Some(sum) => tape.convert(sum, Class::Clear),
            None => tape.constant(Class::Clear, view.start, lanes),
        }
    }

    /// Where each lane of a view, a gather or a concatenation is, among the lanes of its sources.
    fn positions_of(&mut self, word: Word) -> Reg {
        let node = &self.circuit[word];
        match node.op {
            Op::View(_, ref view) => self.positions(view),
            Op::Gather(_, index) => self.operand(index, node.lanes),
            _ => self.positions(&View::run(0, node.lanes, 1)),
        }
    }

    /// The low `width` bits of a view, a gather or a concatenation.
    pub(super) fn move_bits(&mut self, word: Word, width: usize) -> Vec<Bit> {
        let (circuit, op) = (self.circuit, &self.circuit[word].op);
        let sources: Vec<Word> =
            op.operands().take(if let Op::Gather(..) = op { 1 } else { usize::MAX }).collect();
        let numbers: Vec<_> = sources.iter().map(|&source| self.number(source)).collect();
        // A plane is one bit of every source. Only those that differ, and are not constant, move.
        let plane =
            |place: usize| numbers.iter().map(|number| number.bit(place)).collect::<Vec<_>>();
        let is_constant = |bits: &[Bit]| {
            [Bit::FALSE, Bit::TRUE].iter().any(|value| bits.iter().all(|bit| bit == value))
        };
        let planes: IndexSet<Vec<Bit>, DefaultHashBuilder> =
            (0..width).map(plane).filter(|bits| !is_constant(bits)).collect();
        let lanes: Vec<u32> = sources.iter().map(|&source| circuit[source].lanes).collect();
        let is_few = circuit[word].lanes as usize * planes.len() <= MOST_BITS_MOVED;
        let moved: Vec<Reg> = match op {
            _ if planes.is_empty() => Vec::new(),
            Op::View(_, view) if view.is_whole_words() => planes
                .iter()
                .map(|bits| self.wire(bits[0], 1).part(view.start as u32, view.len()))
                .collect(),
            Op::View(_, view) if is_few => {
                let singles =
                    |bit: Bit| (0..view.len()).map(move |lane| (bit, view.position(lane) as u32));
                planes.iter().map(|bits| self.rearrange(singles(bits[0]))).collect()
            }
            Op::Concat(_) if is_few => {
                let singles =
                    |(&bit, &lanes): (&Bit, &u32)| (0..lanes).map(move |lane| (bit, lane));
                planes
                    .iter()
                    .map(|bits| self.rearrange(bits.iter().zip(&lanes).flat_map(singles)))
                    .collect()
            }
            _ => {
                let source = |(at, &lanes): (usize, &u32)| {
                    planes.iter().map(|bits| self.wire(bits[at], lanes)).collect()
                };
                let (sources, positions): (Vec<_>, _) =
                    (lanes.iter().enumerate().map(source).collect(), self.positions_of(word));
                self.tape.shuffle(&sources, positions)
            }
        };
        let leaf = |(bits, reg): (&Vec<Bit>, Reg)| {
            self.leaf(reg, bits.iter().map(|&bit| self.gates.time(bit)).fold(0, u32::max))
        };
        let moved: Vec<Bit> = planes.iter().zip(moved).map(leaf).collect();
        (0..width)
            .map(plane)
            .map(|bits| planes.get_index_of(&bits).map_or(bits[0], |at| moved[at]))
            .collect()
    }

    /// A vector of the given lanes of other bits.
    fn rearrange(&mut self, lanes: impl Iterator<Item = (Bit, u32)>) -> Reg {
        let singles: Vec<Reg> = lanes.map(|(bit, lane)| self.single(bit, lane)).collect();
        if singles.len() <= 64 {
            self.tape.compose(&singles)
        } else {
            self.tape.transpose(&singles)[0]
        }
    }
}
