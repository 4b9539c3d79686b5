//! Cuts an instruction that is too wide for the registers, or for a round, into ones that fit.
//!
//! Most are cut by lanes, and each piece writes part of the result. Three registers per class are
//! then enough for everything but an edaBit, a real, a permutation or stored shares, whose parts
//! are all needed at once.

use smallvec::SmallVec;

use crate::mpc::tape::code::{Code, Inst, Site, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::{Class, Reg, WORD};

/// Two arguments and a result.
pub(super) const ALWAYS_ENOUGH: u32 = 3;
/// Each piece costs some hundred bytes here, with its spills and reloads.
const MOST_PIECES: u64 = 1 << 22;

/// The distinct registers of each class that `operands` take at once.
pub(in crate::mpc::tape) fn demand(operands: impl Iterator<Item = Reg>) -> [u32; Class::COUNT] {
    tally(operands, Reg::cells)
}

fn tally(operands: impl Iterator<Item = Reg>, weight: impl Fn(Reg) -> u32) -> [u32; Class::COUNT] {
    let mut operands: SmallVec<[Reg; 8]> = operands.collect();
    operands.sort_unstable();
    operands.dedup();
    let mut sums = [0u32; Class::COUNT];
    for reg in operands {
        sums[reg.class() as usize] = sums[reg.class() as usize].saturating_add(weight(reg));
    }
    sums
}

/// The lowest limit on registers that `code` can be cut to.
pub(in crate::mpc::tape) fn least_registers(code: &Code) -> u32 {
    let least = |inst: Inst<'_>| {
        let uncut = demand(inst.operands()).into_iter().max().unwrap_or(0);
        let uncut = if matches!(inst.op, Op::Shuffle | Op::Invert) { ALWAYS_ENOUGH } else { uncut };
        let at_once = match inst.op {
            Op::EdaBit => inst.results.len() as u32 - 1,
            Op::Input(input) => input.lanes(),
            Op::PrintReal => uncut,
            Op::Permute { .. } | Op::Recall | Op::Keep => uncut,
            _ => 0,
        };
        uncut.min(ALWAYS_ENOUGH).max(at_once)
    };
    code.iter().map(least).max().unwrap_or(0)
}

/// What a step takes of what is limited.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    registers: [u32; Class::COUNT],
    values: u32,
}

impl Load {
    pub(super) fn with(self, other: Load) -> Load {
        let sum = |class: usize| self.registers[class].saturating_add(other.registers[class]);
        Load {
            registers: std::array::from_fn(sum),
            values: self.values.saturating_add(other.values),
        }
    }
}

/// `u32::MAX` is no limit.
#[derive(Clone, Copy)]
pub(in crate::mpc::tape) struct Limits {
    /// Registers of each class.
    pub(in crate::mpc::tape) registers: u32,
    /// Values in a round.
    pub(in crate::mpc::tape) values: u32,
}

impl Limits {
    pub(super) fn is_none(self) -> bool {
        self.registers == u32::MAX && self.values == u32::MAX
    }

    pub(super) fn load(self, inst: Inst<'_>) -> Load {
        if self.is_none() {
            return Load::default();
        }
        Load {
            registers: demand(inst.operands()),
            values: inst.kind().map_or(0, |_| inst.results[0].cells()),
        }
    }

    pub(super) fn allow(self, load: Load) -> bool {
        load.values <= self.values && load.registers.iter().all(|&used| used <= self.registers)
    }

    /// How many rows fit into one step of a product with the matrix `b`, which has `inner` rows.
    pub(super) fn rows_at_once(self, b: Reg, inner: u32) -> u32 {
        let columns = b.lanes() / inner;
        (self.registers.saturating_sub(b.lanes()) / (inner + columns)).min(self.values / columns)
    }

    /// The first instruction by which `code` would have been cut into too many pieces.
    pub(in crate::mpc::tape) fn overwhelmed_by(self, code: &Code) -> Option<Inst<'_>> {
        let mut total = 0;
        code.iter().filter(|&inst| !self.allow(self.load(inst))).find(|inst| {
            let cells = match inst.op {
                Op::MatMul { inner } => 2 * u64::from(inner) * u64::from(inst.results[0].lanes()),
                _ => inst.operands().map(|reg| u64::from(reg.cells())).sum(),
            };
            let values = inst.kind().map_or(0, |_| inst.results[0].cells() / self.values);
            total += (cells / u64::from(self.registers)).max(values.into());
            total > MOST_PIECES
        })
    }

    /// Appends to `out` instructions that fit and together do what `inst` does. Those that
    /// communicate depend on none of the others.
    #[inline]
    pub(super) fn cut(self, inst: Inst<'_>, tables: &mut Tables, out: &mut Code) {
        if self.is_none() {
            return out.push(inst);
        }
        Cutter { limits: self, tables, out, site: inst.site }.emit(
            inst.op,
            inst.results,
            inst.args,
        );
    }
}

struct Cutter<'a> {
    limits: Limits,
    tables: &'a mut Tables,
    out: &'a mut Code,
    site: Site,
}

/// The starts and lengths of pieces of `size` that make up `total`.
fn pieces(total: u32, size: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..total).step_by(size as usize).map(move |start| (start, size.min(total - start)))
}

fn parts(regs: &[Reg], start: u32, lanes: u32) -> Vec<Reg> {
    regs.iter().map(|reg| reg.part(start, lanes)).collect()
}

impl Cutter<'_> {
    fn emit(&mut self, op: Op, results: &[Reg], args: &[Reg]) {
        let inst = Inst { op, results, args, site: self.site };
        if self.limits.allow(self.limits.load(inst)) {
            return self.out.push(inst);
        }
        match op {
            Op::Concat => {
                let mut start = 0;
                for &arg in args {
                    self.emit(Op::Move, &parts(results, start, arg.lanes()), &[arg]);
                    start += arg.lanes();
                }
            }
            Op::Input(input) if input.is_spelled() => {
                for (lane, field) in self.tables.values(input, results[0]) {
                    self.out.push(Inst { results: &parts(results, lane, field.lanes()), ..inst });
                }
            }
            Op::Permute { .. } => self.out.push(inst),
            Op::Pick(stride) => self.pick(results[0], args[0], stride),
            Op::PrefixSums => self.prefix_sums(results[0], args[0]),
            Op::MatMul { inner } => self.matmul(results[0], args[0], args[1], inner),
            Op::Compose => self.compose(results[0], args),
            Op::Decompose => self.few_results_at_a_time(inst),
            Op::Transpose => self.transpose(results, args),
            _ => self.by_lanes(inst),
        }
    }

    fn make(&mut self, op: Op, like: Reg, args: &[Reg]) -> Reg {
        let result = self.tables.vector(like.class(), like.lanes());
        self.emit(op, &[result], args);
        result
    }

    fn by_lanes(&mut self, inst: Inst<'_>) {
        let first = inst.operands().next().expect("only operands take registers");
        let counts = tally(inst.operands(), |_| 1);
        let per_round = inst.kind().map_or(u32::MAX, |_| self.limits.values);
        // The cells that each operand may have, among the classes of bits or among the others.
        let room = |bits: bool| {
            let counts =
                Class::ALL.into_iter().zip(counts).filter(|(class, _)| class.is_bits() == bits);
            let shares = counts.filter_map(|(_, count)| self.limits.registers.checked_div(count));
            shares.min().map(|cells| cells.min(per_round))
        };
        let plain = room(false).unwrap_or(u32::MAX);
        let size = match room(true) {
            Some(words) => words.min(plain / WORD).max(1).saturating_mul(WORD),
            None => plain.max(1),
        };
        if size < first.lanes() {
            for (start, lanes) in pieces(first.lanes(), size) {
                let skipped = first.class().cells(start);
                let op = match inst.op {
                    Op::Load { array, offset } => Op::Load { array, offset: offset + skipped },
                    Op::Store { array, offset } => Op::Store { array, offset: offset + skipped },
                    op => op,
                };
                self.emit(op, &parts(inst.results, start, lanes), &parts(inst.args, start, lanes));
            }
        } else if inst.op == Op::Dot {
            let terms = inst.args.chunks((self.limits.registers as usize - 1) / 2 * 2);
            let sums = terms.map(|terms| self.make(Op::Dot, first, terms)).collect();
            self.fold(Op::Add, first, sums);
        } else if plain < first.lanes() {
            self.within_a_word(inst, first.lanes(), plain);
        } else {
            self.few_results_at_a_time(inst);
        }
    }

    /// Combines one or more `values` into `result`.
    fn fold(&mut self, op: Op, result: Reg, mut values: Vec<Reg>) {
        let last = values.pop().expect("there is a value");
        match values.into_iter().reduce(|sum, value| self.make(op, result, &[sum, value])) {
            Some(sum) => self.emit(op, &[result], &[sum, last]),
            None => self.emit(Op::Move, &[result], &[last]),
        }
    }

    /// Cuts a conversion between a word of bits and as many ring elements as it has lanes.
    fn within_a_word(&mut self, inst: Inst<'_>, total: u32, size: u32) {
        let mut fields = vec![Vec::new(); inst.results.len()];
        for (start, lanes) in pieces(total, size) {
            let args: Vec<Reg> = (inst.args.iter())
                .map(|&arg| match arg.class() {
                    Class::ClearBits => {
                        self.make(Op::Field(start as u8), arg.part(0, lanes), &[arg])
                    }
                    _ => arg.part(start, lanes),
                })
                .collect();
            let mut results: Vec<Reg> = Vec::new();
            for (position, &result) in inst.results.iter().enumerate() {
                if !result.class().is_bits() {
                    results.push(result.part(start, lanes));
                } else if inst.results[..position].last() == Some(&result) {
                    results.push(results[position - 1]);
                } else {
                    results.push(self.tables.vector(result.class(), lanes));
                    fields[position].push(results[position]);
                }
            }
            self.emit(inst.op, &results, &args);
        }
        for (&word, fields) in
            inst.results.iter().zip(fields).filter(|(_, fields)| !fields.is_empty())
        {
            self.join_fields(word, &fields);
        }
    }

    /// Makes `word` from two or more narrower ones, the lowest first.
    fn join_fields(&mut self, word: Reg, fields: &[Reg]) {
        if word.class() == Class::SecretBits {
            let bits: Vec<Reg> = fields.iter().flat_map(|&field| self.decompose(field)).collect();
            return self.emit(Op::Compose, &[word], &bits);
        }
        let mut low = fields[0];
        for &field in &fields[1..] {
            let lanes = low.lanes() + field.lanes();
            let joined =
                if lanes == word.lanes() { word } else { self.tables.vector(word.class(), lanes) };
            self.emit(Op::Append, &[joined], &[low, field]);
            low = joined;
        }
    }

    fn decompose(&mut self, word: Reg) -> Vec<Reg> {
        let bits = self.tables.single_bits(word.lanes());
        self.emit(Op::Decompose, &bits, &[word]);
        bits
    }

    /// Repeats an instruction that has many results. Each time, all but a few go to one register.
    fn few_results_at_a_time(&mut self, inst: Inst<'_>) {
        assert!(
            matches!(inst.op, Op::Decompose | Op::Split | Op::ClearToBits),
            "{inst:?} cannot be cut"
        );
        let like = inst.results[0];
        let kept = self.limits.registers - 1 - u32::from(inst.op == Op::Decompose);
        let group = if inst.op == Op::Split { 3 } else { 1 };
        for (start, count) in pieces(inst.results.len() as u32, kept) {
            let wanted = start as usize..(start + count) as usize;
            let unused = self.tables.vector(like.class(), like.lanes());
            let mut results = vec![unused; wanted.end.next_multiple_of(group)];
            results[wanted.clone()].copy_from_slice(&inst.results[wanted]);
            self.out.push(Inst { results: &results, ..inst });
        }
    }

    fn compose(&mut self, word: Reg, bits: &[Reg]) {
        let zero = self.make(Op::Constant(0), bits[0], &[]);
        let mut fields = Vec::new();
        for (start, count) in pieces(word.lanes(), self.limits.registers - 2) {
            let mut args = vec![zero; start as usize];
            args.extend(&bits[start as usize..][..count as usize]);
            fields.push(self.make(Op::Compose, word, &args));
        }
        self.fold(Op::Xor, word, fields);
    }

    fn transpose(&mut self, columns: &[Reg], rows: &[Reg]) {
        if rows.len().max(columns.len()) > WORD as usize {
            for (row, height) in pieces(rows.len() as u32, WORD) {
                for (column, width) in pieces(columns.len() as u32, WORD) {
                    let results = parts(&columns[column as usize..][..width as usize], row, height);
                    let args = parts(&rows[row as usize..][..height as usize], column, width);
                    self.emit(Op::Transpose, &results, &args);
                }
            }
            return;
        }
        let bits: Vec<Vec<Reg>> = rows.iter().map(|&row| self.decompose(row)).collect();
        for (lane, &column) in columns.iter().enumerate() {
            self.emit(
                Op::Compose,
                &[column],
                &bits.iter().map(|row| row[lane]).collect::<Vec<_>>(),
            );
        }
    }

    fn pick(&mut self, result: Reg, source: Reg, stride: i32) {
        let gap = stride.unsigned_abs();
        // `n` lanes reach over `(n - 1) * gap + 1` of the source.
        for (start, lanes) in pieces(result.lanes(), (self.limits.registers - 2) / (gap + 1) + 1) {
            let (skipped, reach) = (start * gap, (lanes - 1) * gap + 1);
            let from = if stride < 0 { source.lanes() - skipped - reach } else { skipped };
            self.emit(Op::Pick(stride), &[result.part(start, lanes)], &[source.part(from, reach)]);
        }
    }

    fn prefix_sums(&mut self, result: Reg, source: Reg) {
        // A piece, its sums and the total so far are live at once.
        for (start, lanes) in pieces(result.lanes(), self.limits.registers / 3) {
            let (piece, values) = (result.part(start, lanes), source.part(start, lanes));
            if start == 0 {
                self.emit(Op::PrefixSums, &[piece], &[values]);
                continue;
            }
            let sums = self.make(Op::PrefixSums, piece, &[values]);
            let carried = self.make(Op::Pick(0), piece, &[result.lane(start - 1)]);
            self.emit(Op::Add, &[piece], &[sums, carried]);
        }
    }

    /// Cuts by rows or, if the second factor is one column, along the rows as well.
    fn matmul(&mut self, result: Reg, a: Reg, b: Reg, inner: u32) {
        let (rows, columns) = (a.lanes() / inner, b.lanes() / inner);
        let at_once = self.limits.rows_at_once(b, inner);
        if at_once > 0 {
            for (row, count) in pieces(rows, at_once) {
                let piece = result.part(row * columns, count * columns);
                self.emit(Op::MatMul { inner }, &[piece], &[a.part(row * inner, count * inner), b]);
            }
            return;
        }
        assert_eq!(columns, 1, "a wide matrix is taken apart before it is cut");
        for row in 0..rows {
            let sums = pieces(inner, (self.limits.registers - 1) / 2).map(|(start, length)| {
                let factors = [a.part(row * inner + start, length), b.part(start, length)];
                self.make(Op::MatMul { inner: length }, result.lane(row), &factors)
            });
            let sums = sums.collect();
            self.fold(Op::Add, result.lane(row), sums);
        }
    }
}
