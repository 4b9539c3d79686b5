//! Writes a tape, instruction by instruction.
//!
//! Operands of the wrong class or length are a bug in the caller, and panic.

use std::ops::Range;

use hashbrown::HashMap;

use super::code::{Code, Inst, Placement, Site, Tables};
use super::op::{ClearOp, Input, Op, Opening, Pattern};
use super::register::Class::{self, Clear, ClearBits, Int, Secret, SecretBits};
use super::register::{Array, Reg, WORD};
use crate::ir::Location;

/// The machine loads bit constants word by word. Wider ones come from a vector of `c`.
const WIDEST_BIT_CONSTANT: u32 = 16 * WORD;

/// A program for MP-SPDZ on virtual registers, each written once.
///
/// Emit in any order that respects data flow: dead instructions are removed, and the rest is
/// reordered within each basic block. Each party's inputs, the printing, and memory accesses that
/// may overlap keep their order.
#[derive(Clone, Debug)]
pub(crate) struct Tape {
    pub(super) code: Code,
    pub(super) tables: Tables,
    site: Site,
    sites: HashMap<Option<Location>, Site>,
    /// The constants and patterns in `ci`.
    fixed: HashMap<Reg, Op>,
    /// The variables of each branch and loop that has not ended.
    open: Vec<Vec<Reg>>,
}

impl Default for Tape {
    fn default() -> Self {
        Tape {
            code: Code::default(),
            tables: Tables { locations: vec![None], ..Tables::default() },
            site: 0,
            sites: HashMap::from([(None, 0)]),
            fixed: HashMap::new(),
            open: Vec::new(),
        }
    }
}

impl Tape {
    /// The instructions so far.
    pub(crate) fn len(&self) -> usize {
        self.code.len()
    }

    /// Makes `location` the source of the instructions that follow.
    pub(crate) fn locate(&mut self, location: Option<Location>) {
        let locations = &mut self.tables.locations;
        if locations[self.site as usize] != location {
            self.site = *self.sites.entry(location).or_insert_with(|| {
                locations.push(location);
                locations.len() as Site - 1
            });
        }
    }

    fn emit(&mut self, op: Op, results: &[Reg], args: &[Reg]) {
        self.code.push(Inst { op, results, args, site: self.site });
    }

    fn make(&mut self, op: Op, class: Class, lanes: u32, args: &[Reg]) -> Reg {
        let result = self.tables.vector(class, lanes);
        self.emit(op, &[result], args);
        if class == Int && op.is_recomputable() {
            self.fixed.insert(result, op);
        }
        result
    }

    fn vectors(&mut self, count: usize, class: Class, lanes: u32) -> Vec<Reg> {
        (0..count).map(|_| self.tables.vector(class, lanes)).collect()
    }

    /// Emits `op` on `args`, which have the classes `from` and equally many lanes.
    #[track_caller]
    fn map<const N: usize>(&mut self, op: Op, to: Class, args: [Reg; N], from: [Class; N]) -> Reg {
        for (arg, class) in args.into_iter().zip(from) {
            expect(arg, class, args[0].lanes());
        }
        self.make(op, to, args[0].lanes(), &args)
    }
}

/// Constants, and arithmetic in `s`, `c` and `ci`. All of it wraps at 2^64.
impl Tape {
    /// `value` in every lane. In `sb` it is 0 or 1. There are no constants in `cb`.
    pub(crate) fn constant(&mut self, class: Class, value: i64, lanes: u32) -> Reg {
        assert!(class != ClearBits && (class != SecretBits || matches!(value, 0 | 1)));
        match class {
            Int if i32::try_from(value).is_err() => {
                let clear = self.constant(Clear, value, lanes);
                self.convert(clear, Int)
            }
            SecretBits if lanes > WIDEST_BIT_CONSTANT => {
                let clear = self.constant(Clear, value, lanes);
                let bits = self.clear_to_bits(clear, 1);
                self.convert(bits[0], SecretBits)
            }
            _ => self.make(Op::Constant(value), class, lanes, &[]),
        }
    }

    /// A `ci` vector of `pattern` (`incint`). For a base known only at run time, add a broadcast.
    pub(crate) fn pattern(&mut self, pattern: Pattern, lanes: u32) -> Reg {
        assert!(pattern.repeat > 0 && pattern.wrap > 0);
        let Pattern { base, step, repeat, wrap } = pattern;
        let (repeat, wrap) = (repeat.min(lanes), wrap.min(lanes.div_ceil(repeat)));
        // The machine works patterns out in 32 bits.
        if step.checked_mul(wrap as i32 - 1).and_then(|reach| reach.checked_add(base)).is_none() {
            let positions = self.pattern(Pattern { base: 0, step: 1, repeat, wrap }, lanes);
            let offsets = self.mul_constant(positions, step.into());
            return self.add_constant(offsets, base.into());
        }
        let (number, _) = self.tables.patterns.insert_full(Pattern { base, step, repeat, wrap });
        self.make(Op::Pattern(number as u32), Int, lanes, &[])
    }

    /// A single `s`, `c` or `ci` in each of `lanes` lanes.
    pub(crate) fn broadcast(&mut self, value: Reg, lanes: u32) -> Reg {
        assert!(value.lanes() == 1 && !value.class().is_bits());
        match value.class() {
            _ if lanes == 1 => value,
            Secret => self.pick(value, 0, 0, lanes),
            Clear => {
                let int = self.convert(value, Int);
                let ints = self.broadcast(int, lanes);
                self.convert(ints, Clear)
            }
            _ => self.make(Op::Broadcast, Int, lanes, &[value]),
        }
    }

    /// The sum of any mix of `s` and `c`, or of two `ci`.
    pub(crate) fn add(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        self.make(Op::Add, mixed(a, b), a.lanes(), &[a, b])
    }

    /// The difference of any mix of `s` and `c`, or of two `ci`.
    pub(crate) fn sub(&mut self, a: Reg, b: Reg) -> Reg {
        self.make(Op::Sub, mixed(a, b), a.lanes(), &[a, b])
    }

    /// The product of any mix of `s` and `c`, or of two `ci`. That of two `s` takes a round.
    pub(crate) fn mul(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        let op = if b.class() == Secret { Op::Dot } else { Op::Mul };
        self.make(op, mixed(a, b), a.lanes(), &[a, b])
    }

    /// `a + value`, in `s`, `c` or `ci`.
    pub(crate) fn add_constant(&mut self, a: Reg, value: i64) -> Reg {
        match (a.class(), i32::try_from(value)) {
            (_, Ok(0)) => a,
            (Secret | Clear, Ok(value)) => {
                self.make(Op::AddImmediate(value), a.class(), a.lanes(), &[a])
            }
            _ => {
                let constant = self.clear_constant_for(a, value);
                self.add(a, constant)
            }
        }
    }

    /// `a * value`, in `s`, `c` or `ci`. This is also the shift left by a constant.
    pub(crate) fn mul_constant(&mut self, a: Reg, value: i64) -> Reg {
        let shift = if i32::try_from(value).is_ok() { 0 } else { value.trailing_zeros() as u8 };
        match (a.class(), i32::try_from(value >> shift)) {
            _ if value == 1 => a,
            (Secret | Clear, Ok(factor)) => {
                self.make(Op::Scale { factor, shift }, a.class(), a.lanes(), &[a])
            }
            _ => {
                let constant = self.clear_constant_for(a, value);
                self.mul(a, constant)
            }
        }
    }

    fn clear_constant_for(&mut self, a: Reg, value: i64) -> Reg {
        self.constant(if a.class() == Int { Int } else { Clear }, value, a.lanes())
    }

    /// `op` on two `c`.
    pub(crate) fn clear(&mut self, op: ClearOp, a: Reg, b: Reg) -> Reg {
        self.map(Op::Clear(op), Clear, [a, b], [Clear; 2])
    }

    /// A `c` shifted right by less than 64 bits, with zeros shifted in.
    pub(crate) fn shift_right(&mut self, a: Reg, amount: u32) -> Reg {
        assert!(amount < WORD);
        self.map(Op::ShiftRightImmediate(amount as u8), Clear, [a], [Clear])
    }

    /// 1 where the signed `ci` `a` is less than `b`, and 0 elsewhere.
    pub(crate) fn less(&mut self, a: Reg, b: Reg) -> Reg {
        self.map(Op::Less, Int, [a, b], [Int; 2])
    }

    /// 1 where two `ci` are equal, and 0 elsewhere.
    pub(crate) fn equal(&mut self, a: Reg, b: Reg) -> Reg {
        self.map(Op::Equal, Int, [a, b], [Int; 2])
    }

    /// The same lanes in another class: `ci` to `c`, `c` to `ci`, `c` to `s`, `cb` to `sb`, or `cb`
    /// to a `ci` of 0 or 1 for each bit.
    pub(crate) fn convert(&mut self, a: Reg, to: Class) -> Reg {
        match (a.class(), to) {
            (Int, Clear) | (Clear, Int) => self.make(Op::Convert, to, a.lanes(), &[a]),
            (Clear, Secret) => {
                let zero = self.constant(Secret, 0, a.lanes());
                self.add(zero, a)
            }
            (ClearBits, SecretBits) => {
                let a = self.trim(a);
                self.make(Op::Convert, to, a.lanes(), &[a])
            }
            (ClearBits, Int) => self.make(Op::BitsToInts, to, a.lanes(), &[a]),
            _ => panic!("{a:?} does not convert to {to:?}"),
        }
    }

    /// The lanes `first`, `first + stride` and so on of an `s` vector, `lanes` of them.
    pub(crate) fn pick(&mut self, a: Reg, first: u32, stride: i32, lanes: u32) -> Reg {
        expect(a, Secret, a.lanes());
        let reach = stride.unsigned_abs() * (lanes - 1);
        let span = a.part(if stride < 0 { first - reach } else { first }, reach + 1);
        if stride == 1 || lanes == 1 {
            return span;
        }
        self.make(Op::Pick(stride), Secret, lanes, &[span])
    }

    /// `s` vectors, one after the other.
    pub(crate) fn concat(&mut self, parts: &[Reg]) -> Reg {
        let mut runs: Vec<Reg> = Vec::new();
        for &part in parts {
            expect(part, Secret, part.lanes());
            match runs.last_mut() {
                Some(run)
                    if run.vector() == part.vector() && run.span().end == part.span().start =>
                {
                    let lanes = run.lanes() + part.lanes();
                    *run = self.tables.whole(part).part(run.span().start, lanes);
                }
                _ => runs.push(part),
            }
        }
        match runs[..] {
            [run] => run,
            _ => self.make(Op::Concat, Secret, runs.iter().map(|run| run.lanes()).sum(), &runs),
        }
    }

    /// For each lane of an `s` vector, its sum with all lanes before it.
    pub(crate) fn prefix_sums(&mut self, a: Reg) -> Reg {
        self.map(Op::PrefixSums, Secret, [a], [Secret])
    }

    /// Lane by lane, the sum of the products of pairs of `s`, for the traffic of one product.
    pub(crate) fn dot(&mut self, pairs: &[[Reg; 2]]) -> Reg {
        let (factors, lanes) = (pairs.as_flattened(), pairs[0][0].lanes());
        factors.iter().for_each(|&factor| expect(factor, Secret, lanes));
        self.make(Op::Dot, Secret, lanes, factors)
    }

    /// The product of row-major `s` matrices. With one row and one column it is the dot product of
    /// two vectors.
    pub(crate) fn matmul(&mut self, a: Reg, b: Reg, rows: u32, inner: u32, columns: u32) -> Reg {
        expect(a, Secret, rows * inner);
        expect(b, Secret, inner * columns);
        self.make(Op::MatMul { inner }, Secret, rows * columns, &[a, b])
    }
}

/// Bits.
impl Tape {
    /// The exclusive or of an `sb` with an `sb` or a `cb`.
    pub(crate) fn xor(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        let b = if b.class() == ClearBits { self.convert(b, SecretBits) } else { b };
        self.map(Op::Xor, SecretBits, [a, b], [SecretBits; 2])
    }

    pub(crate) fn not(&mut self, a: Reg) -> Reg {
        self.map(Op::Not, SecretBits, [a], [SecretBits])
    }

    /// The and of an `sb` with a `cb`, or with an `sb`, which takes a round.
    pub(crate) fn and(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        if b.class() == SecretBits {
            return self.map(Op::And, SecretBits, [a, b], [SecretBits; 2]);
        }
        let b = self.trim(b);
        self.map(Op::AndClear, SecretBits, [a, b], [SecretBits, ClearBits])
    }

    /// One `sb` word from up to 64 single bits, the lowest first (`bitcoms`).
    pub(crate) fn compose(&mut self, bits: &[Reg]) -> Reg {
        assert!(bits.len() <= WORD as usize);
        bits.iter().for_each(|&bit| expect(bit, SecretBits, 1));
        let bits: Vec<Reg> = bits.iter().map(|&bit| self.trim(bit)).collect();
        match bits[..] {
            [bit] => bit,
            _ => self.make(Op::Compose, SecretBits, bits.len() as u32, &bits),
        }
    }

    /// Each lane of an `sb` vector as a single bit (`bitdecs`).
    pub(crate) fn decompose(&mut self, a: Reg) -> Vec<Reg> {
        expect(a, SecretBits, a.lanes());
        if a.lanes() == 1 {
            return vec![a];
        }
        let bits = self.tables.single_bits(a.lanes());
        for (bits, start) in bits.chunks(WORD as usize).zip((0..).step_by(WORD as usize)) {
            self.emit(Op::Decompose, bits, &[a.part(start, bits.len() as u32)]);
        }
        bits
    }

    /// An `sb` vector for each lane of the `rows`, with a lane for each row (`trans`).
    pub(crate) fn transpose(&mut self, rows: &[Reg]) -> Vec<Reg> {
        rows.iter().for_each(|&row| expect(row, SecretBits, rows[0].lanes()));
        let columns = self.vectors(rows[0].lanes() as usize, SecretBits, rows.len() as u32);
        self.emit(Op::Transpose, &columns, rows);
        columns
    }

    /// The low `bits` bits of a `c` vector, each as a `cb` vector (`convcintvec`).
    pub(crate) fn clear_to_bits(&mut self, a: Reg, bits: u32) -> Vec<Reg> {
        expect(a, Clear, a.lanes());
        assert!((1..=WORD).contains(&bits));
        let results = self.vectors(bits as usize, ClearBits, a.lanes());
        self.emit(Op::ClearToBits, &results, &[a]);
        results
    }

    /// The `ci` that up to 64 `cb` lanes spell, with zeros above them (`convcbit`).
    pub(crate) fn word_to_int(&mut self, a: Reg) -> Reg {
        expect(a, ClearBits, a.lanes().min(WORD));
        let a = self.trim(a);
        self.make(Op::WordToInt, Int, 1, &[a])
    }

    /// For each of the low `bits` bits, that bit of three binary numbers whose sum is the `s` vector
    /// `a`. Only three-party replicated sharing can do this.
    pub(crate) fn split(&mut self, a: Reg, bits: u32) -> Vec<[Reg; 3]> {
        expect(a, Secret, a.lanes());
        assert!((1..=WORD).contains(&bits));
        let results = self.vectors(3 * bits as usize, SecretBits, a.lanes());
        self.emit(Op::Split, &results, &[a]);
        results.as_chunks().0.to_vec()
    }

    /// Random bits, as an `s` and as an `sb` vector.
    pub(crate) fn dabit(&mut self, lanes: u32) -> (Reg, Reg) {
        let results = [Secret, SecretBits].map(|class| self.tables.vector(class, lanes));
        self.emit(Op::DaBit, &results, &[]);
        results.into()
    }

    /// An `s` vector whose low `bits` bits are random, and those bits as `sb` vectors. Its higher
    /// bits may be anything, which lets draws of different lengths come from one batch.
    pub(crate) fn edabit(&mut self, bits: u32, lanes: u32) -> (Reg, Vec<Reg>) {
        assert!((1..=WORD).contains(&bits));
        let mut results = vec![self.tables.vector(Secret, lanes)];
        results.extend(self.vectors(bits as usize, SecretBits, lanes));
        self.emit(Op::EdaBit, &results, &[]);
        (results.remove(0), results)
    }

    /// `a` with zeros in the rest of its last word, for the instructions that do not mask it.
    fn trim(&mut self, a: Reg) -> Reg {
        let end = a.span().end;
        if !a.class().is_bits() || end.is_multiple_of(WORD) || end == self.tables.whole(a).lanes() {
            return a;
        }
        if a.class() == ClearBits {
            return self.make(Op::Field(0), ClearBits, a.lanes(), &[a]);
        }
        let inverse = self.not(a);
        self.not(inverse)
    }
}

/// Inputs, openings and printing.
impl Tape {
    /// A party's next `lanes` values, as an `s` vector.
    pub(crate) fn input(&mut self, input: Input, lanes: u32) -> Reg {
        self.make(Op::Input(input), Secret, lanes, &[])
    }

    /// A party's next value, as an `sb` word with a lane for each of its bits.
    pub(crate) fn input_bits(&mut self, input: Input) -> Reg {
        assert!(u32::from(input.width) <= WORD);
        self.make(Op::Input(input), SecretBits, input.width.into(), &[])
    }

    /// Opens an `s` as a `c`, or an `sb` as a `cb`.
    ///
    /// A masked `s` is a sum or difference with an edaBit, which covers all bits that are left once
    /// the sum has been scaled. A masked `sb` is an exclusive or with a daBit. The mask is drawn in
    /// the same run of the loop body, and nothing opened so far depends on it.
    pub(crate) fn open(&mut self, a: Reg, why: Opening) -> Reg {
        match a.class() {
            Secret => self.map(Op::Open(why), Clear, [a], [Secret]),
            _ => self.map(Op::Open(why), ClearBits, [a], [SecretBits]),
        }
    }

    /// Opens an `s` to `party` alone. Compute on the `c` only for [`Tape::print_at`].
    pub(crate) fn open_to(&mut self, party: u32, a: Reg) -> Reg {
        self.map(Op::OpenTo(party), Clear, [a], [Secret])
    }

    /// Prints a single `c`, signed, on a line of its own.
    pub(crate) fn print(&mut self, value: Reg) {
        expect(value, Clear, 1);
        self.emit(Op::Print, &[], &[value]);
    }

    /// Like [`Tape::print`], at `party` alone.
    pub(crate) fn print_at(&mut self, party: u32, value: Reg) {
        expect(value, Clear, 1);
        let scratch = [Int, Int, Clear, Clear].map(|class| self.tables.vector(class, 1));
        self.emit(Op::PrintAt(party), &scratch, &[value]);
    }

    /// Stops the run if a single `ci` is not zero, before any later printing or deliberate opening.
    /// The simulator gives the `reason`.
    pub(crate) fn crash(&mut self, condition: Reg, reason: &str) {
        expect(condition, Int, 1);
        let reasons = &mut self.tables.reasons;
        if reasons.last().is_none_or(|last| last != reason) {
            reasons.push(reason.to_owned());
        }
        let reason = reasons.len() as u32 - 1;
        self.emit(Op::Crash(reason), &[], &[condition]);
    }
}

/// Memory.
impl Tape {
    /// A new array of `len` zeros, in `s` or in `c`.
    pub(crate) fn array(&mut self, class: Class, len: u32) -> Array {
        assert!(matches!(class, Secret | Clear));
        let base = self.tables.reserve(class, len);
        self.tables.arrays.push(Placement { class, base, len });
        Array(self.tables.arrays.len() as u32 - 1)
    }

    pub(crate) fn load(&mut self, array: Array, offset: u32, lanes: u32) -> Reg {
        let Placement { class, len, .. } = self.tables.array(array);
        assert!(offset + lanes <= len);
        self.make(Op::Load { array, offset }, class, lanes, &[])
    }

    pub(crate) fn store(&mut self, array: Array, offset: u32, value: Reg) {
        let Placement { class, len, .. } = self.tables.array(array);
        assert!(value.class() == class && offset + value.lanes() <= len);
        self.emit(Op::Store { array, offset }, &[], &[value]);
    }

    /// The cells at the `ci` `offsets`. The caller sees to it that they lie `within` the given
    /// range, or else within the array: the machine does not check.
    pub(crate) fn gather(&mut self, array: Array, offsets: Reg, within: Option<Range<u32>>) -> Reg {
        let (addresses, Range { start: from, end: to }) = self.addresses(array, offsets, within);
        let class = self.tables.array(array).class;
        self.make(Op::Gather { array, from, to }, class, offsets.lanes(), &[addresses])
    }

    /// Stores `value` where [`Tape::gather`] would load, lane after lane.
    pub(crate) fn scatter(
        &mut self,
        array: Array,
        offsets: Reg,
        within: Option<Range<u32>>,
        value: Reg,
    ) {
        expect(value, self.tables.array(array).class, offsets.lanes());
        let (addresses, Range { start: from, end: to }) = self.addresses(array, offsets, within);
        self.emit(Op::Scatter { array, from, to }, &[], &[value, addresses]);
    }

    fn addresses(
        &mut self,
        array: Array,
        offsets: Reg,
        within: Option<Range<u32>>,
    ) -> (Reg, Range<u32>) {
        expect(offsets, Int, offsets.lanes());
        let Placement { base, len, .. } = self.tables.array(array);
        let within = within.unwrap_or(0..len);
        assert!(!within.is_empty() && within.end <= len);
        // Fixed addresses stay one instruction, which can be recomputed instead of spilled.
        let addresses = match self.fixed.get(&offsets).filter(|_| base > 0) {
            Some(&Op::Constant(offset)) => {
                self.constant(Int, offset + i64::from(base), offsets.lanes())
            }
            Some(&Op::Pattern(number)) => {
                let pattern = self.tables.patterns[number as usize];
                self.pattern(
                    Pattern { base: pattern.base.wrapping_add_unsigned(base), ..pattern },
                    offsets.lanes(),
                )
            }
            _ => self.add_constant(offsets, base.into()),
        };
        (addresses, within)
    }
}

/// Branches and loops. Code inside may read the registers of the code around it, not the reverse.
impl Tape {
    /// Starts the arm that runs if a single `ci` is not zero.
    pub(crate) fn begin_if(&mut self, condition: Reg) {
        expect(condition, Int, 1);
        self.emit(Op::If, &[], &[condition]);
    }

    /// Ends the first arm with its `results`, and starts the second, which every branch has.
    pub(crate) fn begin_else(&mut self, results: &[Reg]) {
        let variables = self.variables(results);
        self.open.push(variables);
        self.emit(Op::Else, &[], &[]);
    }

    /// Ends the second arm with its `results`, and returns those of the arm that ran.
    pub(crate) fn end_if(&mut self, results: &[Reg]) -> Vec<Reg> {
        let variables = self.open.pop().expect("a second arm has begun");
        self.assign(&variables, results);
        self.emit(Op::EndIf, &[], &[]);
        variables
    }

    /// Starts a loop whose body runs at least once, and returns its variables. `trips`, if known,
    /// serves to count rounds and preprocessing.
    pub(crate) fn begin_loop(&mut self, initial: &[Reg], trips: Option<u64>) -> Vec<Reg> {
        let variables = self.variables(initial);
        self.open.push(variables.clone());
        self.emit(Op::Loop(trips.and_then(|trips| trips.try_into().ok())), &[], &[]);
        variables
    }

    /// Ends the body, which runs again if the single `ci` `again` is not zero. Returns the
    /// variables, which from here on hold the last `next` values.
    pub(crate) fn end_loop(&mut self, again: Reg, next: &[Reg]) -> Vec<Reg> {
        expect(again, Int, 1);
        let variables = self.open.pop().expect("a loop has begun");
        // The variables are set one by one, so their old values are copied first.
        let own = variables.first().zip(variables.last());
        let own = own.map_or(0..0, |(first, last)| first.vector()..last.vector() + 1);
        let mut keep = |value: Reg, variable: Option<Reg>| {
            let value = self.trim(value);
            if own.contains(&value.vector()) && variable != Some(value) {
                return self.make(Op::Move, value.class(), value.lanes(), &[value]);
            }
            value
        };
        let again = keep(again, None);
        assert_eq!(variables.len(), next.len());
        let next: Vec<Reg> = next
            .iter()
            .zip(&variables)
            .map(|(&next, &variable)| keep(next, Some(variable)))
            .collect();
        self.assign(&variables, &next);
        self.emit(Op::EndLoop, &[], &[again]);
        variables
    }

    fn variables(&mut self, values: &[Reg]) -> Vec<Reg> {
        let variables: Vec<Reg> =
            values.iter().map(|value| self.tables.vector(value.class(), value.lanes())).collect();
        self.assign(&variables, values);
        variables
    }

    fn assign(&mut self, variables: &[Reg], values: &[Reg]) {
        assert_eq!(variables.len(), values.len());
        let values: Vec<Reg> = values.iter().map(|&value| self.trim(value)).collect();
        for (&variable, value) in variables.iter().zip(values) {
            expect(value, variable.class(), variable.lanes());
            if variable != value {
                self.emit(Op::Assign, &[variable], &[value]);
            }
        }
    }
}

#[track_caller]
fn expect(reg: Reg, class: Class, lanes: u32) {
    assert!(reg.class() == class && reg.lanes() == lanes, "{reg:?} is not {lanes} of {class:?}");
}

fn secret_first(a: Reg, b: Reg) -> (Reg, Reg) {
    if b.class() < a.class() { (b, a) } else { (a, b) }
}

/// The class of the result of arithmetic on `a` and `b`.
#[track_caller]
fn mixed(a: Reg, b: Reg) -> Class {
    let classes = (a.class(), b.class());
    let fit = matches!(classes, (Secret | Clear, Secret | Clear) | (Int, Int));
    assert!(fit && a.lanes() == b.lanes(), "no arithmetic combines {a:?} and {b:?}");
    a.class().min(b.class())
}
