//! Chooses the machine's instructions for allocated code.
//!
//! The machine sizes each register file by the highest register that it sees written, and each
//! memory by the highest direct address. It finds those from an instruction's vector size, which
//! is therefore given even where execution ignores it.

use std::ops::Range;

use super::opcode::Opcode::{self, *};
use super::opcode::{FIXED, FLOAT, INTEGER};
use super::writer::{Jump, Writer};
use super::{Notes, frame};
use crate::arith::PARTS;
use crate::ir::Notation;
use crate::mpc::tape::allocate::Allocation;
use crate::mpc::tape::assemble::{Form, Shape};
use crate::mpc::tape::code::{Inst, Tables};
use crate::mpc::tape::count::Counts;
use crate::mpc::tape::op::{ClearOp, Input, Kind, Op, Pattern, TRUNCATED_BITS};
use crate::mpc::tape::register::Class::{self, Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::register::{Reg, WORD};

/// By class.
const LOADS: [Opcode; 5] = [Ldms, Ldmc, Ldmint, Ldmsb, Ldmcb];
const STORES: [Opcode; 5] = [Stms, Stmc, Stmint, Stmsb, Stmcb];

/// Returns the bytes, how many instructions they hold, and the notes on them.
pub(in crate::mpc::tape) fn encode(
    allocation: &Allocation,
    counts: &Counts,
    tables: &Tables,
    parties: Option<u32>,
) -> (Vec<u8>, usize, Notes) {
    let mut encoder = Encoder {
        allocation,
        tables,
        out: Writer::default(),
        notes: Notes::default(),
        jumps: Vec::new(),
        loops: Vec::new(),
        crashes: Vec::new(),
    };
    encoder.out.bytes.reserve(4 * allocation.places.len() + 8 * allocation.code.len());
    frame::pin_machine(&mut encoder.out, &allocation.code, tables, parties);
    frame::announce(&mut encoder.out, counts);
    encoder.reserve_memory();
    for step in allocation.code.steps() {
        let first = allocation.code.get(step.start);
        if encoder.notes.sites.last().map_or(0, |&(_, site)| site) != first.site {
            encoder.notes.sites.push((encoder.out.count, first.site));
        }
        match first.kind() {
            Some(Kind::Permute) => encoder.permute(step),
            Some(kind) => encoder.round(kind, step),
            None => encoder.local(first, allocation.places_of(step.start)),
        }
    }
    frame::stop(&mut encoder.out, &mut encoder.notes, encoder.crashes, tables);
    (encoder.out.bytes, encoder.out.count, encoder.notes)
}

struct Encoder<'a> {
    allocation: &'a Allocation,
    tables: &'a Tables,
    out: Writer,
    notes: Notes,
    /// For each open arm, the jump to its end; and for each open loop, its start.
    jumps: Vec<Jump>,
    loops: Vec<usize>,
    /// The jump of each crash, and its reason.
    crashes: Vec<(u32, Jump)>,
}

impl Encoder<'_> {
    /// Tells the machine how much memory to keep.
    fn reserve_memory(&mut self) {
        for class in [Secret, Clear, SecretBits] {
            if let Some(last) = self.tables.memory[class as usize].checked_sub(1)
                && self.allocation.registers[class as usize] > 0
            {
                self.out.long(LOADS[class as usize], 1, &[0], last.into());
            }
        }
    }

    fn round(&mut self, kind: Kind, step: Range<usize>) {
        let allocation = self.allocation;
        let members = step.map(|index| (allocation.code.get(index), allocation.places_of(index)));
        let (form, _) = Shape::of_all(members.clone().map(|(inst, _)| inst)).best();
        let size = if let Form::Uniform(size) = form { size } else { 1 };
        let (opcode, head): (_, &[u32]) = match (kind, form) {
            (Kind::Product, Form::Sized) => (Muls, &[]),
            (Kind::Product, Form::Uniform(_)) => (Dotprods, &[]),
            (Kind::Product, Form::Matrices) => (Matmuls, &[]),
            (Kind::And, _) => (Ands, &[]),
            (Kind::Truncate, _) => (TruncPr, &[]),
            // Protocols with active security must check their work around the opening.
            (Kind::Open, _) => (Open, &[1]),
            (Kind::OpenBits, _) => (Reveal, &[]),
            (Kind::OpenTo, _) => (Privateoutput, &[]),
            (Kind::Share, _) => (Inputpersonal, &[]),
            (Kind::Input, _) => (Inputmixed, &[]),
            (Kind::InputBits, _) => (Inputb, &[]),
            (Kind::Permute, _) => unreachable!("it takes several instructions"),
        };
        self.out.list(opcode, size, head);
        for (inst, at) in members {
            let lanes = inst.results[0].lanes();
            match (inst.op, form) {
                (Op::MatMul { inner }, _) => self.matmul(inst, at, inner, form),
                (Op::OpenTo(party, _) | Op::Share(party), _) => {
                    self.out.extend([lanes, party, at[0], at[1]])
                }
                (Op::Input(input), Form::Sized) => {
                    self.notes.inputs.push((self.out.count - 1, input));
                    self.out.extend([input.party, lanes, 0, at[0]]);
                }
                (Op::Input(input), _) if input.is_spelled() => {
                    let tables = self.tables;
                    tables
                        .values(input, inst.results[0])
                        .for_each(|(lane, field)| self.input(field, at[0] + lane));
                }
                (_, Form::Sized) => self.out.extend([lanes].into_iter().chain(at.iter().copied())),
                _ => (0..lanes)
                    .step_by(size as usize)
                    .for_each(|lane| self.group(inst.op, form, at, lane)),
            }
        }
    }

    fn permute(&mut self, step: Range<usize>) {
        let allocation = self.allocation;
        let members =
            step.map(|index| match (allocation.code.get(index), allocation.places_of(index)) {
                (Inst { op: Op::Permute { rows }, args, .. }, &[to, handle, from]) => {
                    (rows, args[0].lanes(), [to, handle, from])
                }
                _ => unreachable!("a round has one kind"),
            });
        for (rows, lanes, [to, handle, _]) in members.clone() {
            // The machine does not see that `applyshuffle` writes these.
            self.out.fixed(Ldsi, lanes, &[to, 0]);
            self.out.fixed(Gensecshuffle, 1, &[handle, rows]);
        }
        self.out.list(Applyshuffle, 1, &[]);
        for (rows, lanes, [to, handle, from]) in members.clone() {
            let column = |first: u32| [rows, to + first, from + first, 1, handle, 0];
            self.out.extend((0..lanes).step_by(rows as usize).flat_map(column));
        }
        members.for_each(|(_, _, [_, handle, _])| self.out.fixed(Delshuffle, 1, &[handle]));
    }

    /// Writes the group for the lanes of a member from `lane` on.
    fn group(&mut self, op: Op, form: Form, at: &[u32], lane: u32) {
        let registers = at.iter().map(|first| first + lane);
        match (op, form) {
            (Op::Input(input), _) => self.input(input, at[0] + lane),
            // With so many bits, the machine takes the way that is never far off.
            (Op::Truncate(by), _) => self.out.extend(registers.chain([TRUNCATED_BITS, by.into()])),
            (Op::Dot, Form::Matrices) => self.out.extend(registers.chain([1; 3])),
            (Op::Dot, _) => self.out.extend([at.len() as u32 + 1].into_iter().chain(registers)),
            _ => self.out.extend(registers),
        }
    }

    fn input(&mut self, input: Input, at: u32) {
        self.notes.inputs.push((self.out.count - 1, input));
        match input.notation {
            Notation::Integer => self.out.extend([INTEGER, at]),
            Notation::Fixed(point) => self.out.extend([FIXED, at, point.into()]),
            Notation::Float => self.out.extend([FLOAT, at, at + 1, at + 2, at + 3, PARTS[0]]),
        }
        self.out.extend([input.party]);
    }

    fn matmul(&mut self, inst: Inst<'_>, at: &[u32], inner: u32, form: Form) {
        let (rows, columns) = (inst.args[0].lanes() / inner, inst.args[1].lanes() / inner);
        if form == Form::Matrices {
            return self.out.extend([at[0], at[1], at[2], rows, inner, columns]);
        }
        for cell in 0..rows * columns {
            let (a, b) = (at[1] + cell / columns * inner, at[2] + cell % columns);
            self.out.extend([2 * inner + 2, at[0] + cell]);
            self.out.extend((0..inner).flat_map(|k| [a + k, b + k * columns]));
        }
    }

    /// Writes `inst`, whose operands start at the registers `at`.
    fn local(&mut self, inst: Inst<'_>, at: &[u32]) {
        let Some(first) = inst.operands().next().filter(|_| !inst.op.is_control()) else {
            return self.control(inst.op, at);
        };
        let (class, lanes) = (first.class(), first.lanes());
        let by_class = |secret, clear| if class == Secret { secret } else { clear };
        let address = |array, offset: u32| u64::from(self.tables.array(array).base + offset);
        let out = &mut self.out;
        match inst.op {
            Op::Constant(value) => self.constant(first, at[0], value),
            Op::Pattern(number) => {
                self.pattern(self.tables.patterns[number as usize], first.span(), at[0])
            }
            Op::Move | Op::Assign => self.copy(first, at[0], at[1]),
            Op::Add | Op::Sub | Op::Mul => out.fixed(arithmetic(inst), lanes, at),
            Op::AddImmediate(value) => {
                out.fixed(by_class(Addsi, Addci), lanes, &[at[0], at[1], value as u32])
            }
            Op::Scale { factor, shift } => self.scale(first, at[0], at[1], factor, shift.into()),
            Op::Clear(op) => out.fixed(clear(op), lanes, at),
            Op::ShiftRightImmediate(amount) => {
                out.fixed(Shrci, lanes, &[at[0], at[1], amount.into()])
            }
            Op::Less => out.fixed(Ltc, lanes, at),
            Op::Equal => out.fixed(Eqc, lanes, at),
            Op::Convert if class == Clear => out.fixed(Convint, lanes, at),
            Op::Convert if class == Int => out.fixed(Convmodp, lanes, &[at[0], at[1], 1, 64]),
            Op::Pick(stride) => {
                let start = if stride < 0 { at[1] + inst.args[0].lanes() - 1 } else { at[1] };
                out.fixed(Picks, lanes, &[at[0], start, 0, stride as u32]);
            }
            Op::Concat => {
                out.list(Concats, lanes, &at[..1]);
                out.extend(
                    inst.args.iter().zip(&at[1..]).flat_map(|(part, &at)| [part.lanes(), at]),
                );
            }
            Op::PrefixSums => out.fixed(Prefixsums, lanes, at),
            Op::DaBit => out.fixed(Dabit, lanes, at),
            Op::EdaBit => out.list(Edabit, lanes, at),
            Op::Random => out.fixed(Randomfulls, lanes, at),
            Op::PublicInput => out.fixed(Pubinput, 1, at),
            Op::Recall => {
                // Nor does it see that `readfileshare` writes these.
                out.fixed(Ldsi, lanes, &[at[0], 0]);
                out.fixed(Ldint, 1, &[at[1], 0]);
                out.list(Readfileshare, lanes, &[at[2], at[1], at[0]]);
            }
            Op::Keep => out.list(Writefileshare, inst.args[1].lanes(), at),
            Op::PrintDigits => out.fixed(PrintRegPlain, 1, at),
            Op::Load { array, offset } => {
                out.long(LOADS[class as usize], first.cells(), at, address(array, offset))
            }
            Op::Store { array, offset } => {
                out.long(STORES[class as usize], first.cells(), at, address(array, offset))
            }
            Op::Gather { .. } if class == SecretBits => out.fixed(Ldmsbi, 1, at),
            Op::Scatter { .. } if class == SecretBits => out.fixed(Stmsbi, first.cells(), at),
            Op::Gather { .. } => out.fixed(by_class(Ldmsi, Ldmci), lanes, at),
            Op::Scatter { .. } => out.fixed(by_class(Stmsi, Stmci), lanes, at),
            Op::Reload(address) => {
                out.long(LOADS[class as usize], first.cells(), at, address.into())
            }
            Op::Spill(address) => {
                out.long(STORES[class as usize], first.cells(), at, address.into())
            }
            Op::Print => {
                out.fixed(PrintRegPlain, 1, at);
                out.fixed(PrintChar, 1, &[b'\n'.into()]);
            }
            Op::PrintReal => {
                /// Enough to tell any two `float`s apart.
                const DIGITS: u32 = 9;
                for (&when, text) in at.iter().zip([b"-\0\0\0", b"nan\0", b"inf\0"]) {
                    out.fixed(CondPrintStr, 1, &[when, u32::from_le_bytes(*text)]);
                }
                out.fixed(PrintFloatPrec, 1, &[DIGITS]);
                out.fixed(CondPrintPlain, 1, &at[3..]);
                out.fixed(PrintChar, 1, &[b'\n'.into()]);
            }
            Op::PrintAt(party) => self.print_at(party, at),
            Op::Crash(reason) => self.crashes.push((reason, out.jump(Jmpnz, at))),
            _ => self.bits(inst, lanes, at),
        }
    }

    fn bits(&mut self, inst: Inst<'_>, lanes: u32, at: &[u32]) {
        let (results, args) = at.split_at(inst.results.len());
        let out = &mut self.out;
        match inst.op {
            // The machine works through the groups in order, so they may depend on each other.
            Op::Xor if out.is_in(Xors) => out.extend([lanes, at[0], at[1], at[2]]),
            Op::Xor => out.list(Xors, 1, &[lanes, at[0], at[1], at[2]]),
            Op::Not => out.fixed(Nots, 1, &[lanes, at[0], at[1]]),
            Op::AndClear => out.fixed(Andm, 1, &[lanes, at[0], at[1], at[2]]),
            Op::Convert => out.fixed(Convcbit2s, 1, &[lanes, at[0], at[1]]),
            Op::BitsToInts => out.fixed(Convcbitvec, 1, &[lanes, at[0], at[1]]),
            Op::WordToInt => out.fixed(Convcbit, 1, at),
            Op::Compose => out.list(Bitcoms, 1, at),
            Op::Decompose => out.list(Bitdecs, 1, &[args, results].concat()),
            Op::Transpose => out.list(Trans, 1, &[&[results.len() as u32], at].concat()),
            Op::ClearToBits => out.list(Convcintvec, lanes, &[args, results].concat()),
            Op::Split => out.list(Split, lanes, &[&[3], args, results].concat()),
            Op::Field(0) => self.mask_clear_bits(lanes, at[0], at[1]),
            Op::Field(start) => {
                out.fixed(Shrcbi, 1, &[at[0], at[1], start.into()]);
                self.mask_clear_bits(lanes, at[0], at[0]);
            }
            Op::Append => {
                out.fixed(Shlcbi, 1, &[at[0], at[2], inst.args[0].lanes()]);
                out.fixed(Xorcb, 1, &[lanes, at[0], at[0], at[1]]);
            }
            op => unreachable!("{op:?} is not a local operation"),
        }
    }

    fn control(&mut self, op: Op, condition: &[u32]) {
        let out = &mut self.out;
        self.notes.scopes.extend(op.is_control().then_some((out.count, op)));
        match op {
            Op::Check => out.fixed(Check, 1, &[]),
            Op::PrintByte(byte) => out.fixed(PrintChar, 1, &[byte.into()]),
            Op::If(_) => self.jumps.push(out.jump(Jmpeqz, condition)),
            Op::Loop(_) => self.loops.push(out.label()),
            Op::EndLoop => {
                let back = out.jump(Jmpnz, condition);
                out.aim(back, self.loops.pop().expect("scopes nest"));
            }
            _ => {
                let past_arm = self.jumps.pop().expect("scopes nest");
                if op == Op::Else {
                    self.jumps.push(out.jump(Jmp, &[]));
                }
                let here = out.label();
                out.aim(past_arm, here);
            }
        }
    }

    fn constant(&mut self, result: Reg, at: u32, value: i64) {
        let lanes = result.lanes();
        let (load, add) = match result.class() {
            Secret => (Ldsi, Addsi),
            Clear => (Ldi, Addci),
            Int => return self.out.fixed(Ldint, lanes, &[at, value as u32]),
            _ => {
                for word in 0..result.cells() {
                    self.out.fixed(Ldbits, 1, &[at + word, WORD.min(lanes - word * WORD), 0]);
                }
                if value == 1 {
                    self.out.fixed(Nots, 1, &[lanes, at, at]);
                }
                return;
            }
        };
        // Immediates are signed, so the high half makes up for a negative low half.
        let low = value as i32;
        let high = (value.wrapping_sub(low.into()) >> 32) as i32;
        if high == 0 {
            return self.out.fixed(load, lanes, &[at, low as u32]);
        }
        self.out.fixed(load, lanes, &[at, high as u32]);
        self.scale(result, at, at, 1, 32);
        if low != 0 {
            self.out.fixed(add, lanes, &[at, at, low as u32]);
        }
    }

    fn scale(&mut self, result: Reg, to: u32, mut from: u32, factor: i32, mut shift: u32) {
        let (lanes, secret) = (result.lanes(), result.class() == Secret);
        if factor != 1 || shift == 0 {
            self.out.fixed(if secret { Mulsi } else { Mulci }, lanes, &[to, from, factor as u32]);
            from = to;
        }
        while shift > 0 {
            let step = if secret { shift.min(30) } else { shift };
            let (opcode, operand) = if secret { (Mulsi, 1 << step) } else { (Shlci, step) };
            self.out.fixed(opcode, lanes, &[to, from, operand]);
            (from, shift) = (to, shift - step);
        }
    }

    /// `incint` starts at a pattern's first lane. Up to two runs lead there from any other.
    fn pattern(
        &mut self,
        Pattern { base, step, repeat, wrap }: Pattern,
        lanes: Range<u32>,
        mut at: u32,
    ) {
        let mut lane = lanes.start;
        while lane < lanes.end {
            let position = lane / repeat % wrap;
            let run = match (lane % repeat, position) {
                (0, 0) => u32::MAX,
                (0, _) => (wrap - position).saturating_mul(repeat),
                (repeated, _) => repeat - repeated,
            };
            let run = run.min(lanes.end - lane);
            self.out.fixed(Ldint, 1, &[at, (base + position as i32 * step) as u32]);
            if run > 1 {
                self.out.fixed(Incint, run, &[at, at, step as u32, repeat.min(run), wrap.min(run)]);
            }
            (lane, at) = (lane + run, at + run);
        }
    }

    fn copy(&mut self, result: Reg, to: u32, from: u32) {
        let lanes = result.lanes();
        match result.class() {
            _ if to == from => {}
            SecretBits => self.out.fixed(Movsb, result.cells(), &[lanes, to, from]),
            ClearBits => self.mask_clear_bits(lanes, to, from),
            class => self.out.fixed([Movs, Movc, Movint][class as usize], lanes, &[to, from]),
        }
    }

    /// The machine can neither copy nor mask clear bits, but inverting them twice does both.
    fn mask_clear_bits(&mut self, lanes: u32, to: u32, from: u32) {
        self.out.fixed(Notcb, 1, &[lanes, to, from]);
        self.out.fixed(Notcb, 1, &[lanes, to, to]);
    }

    fn print_at(&mut self, party: u32, at: &[u32]) {
        let &[me, wanted, is_me, exponent, value] = at else {
            unreachable!("there are four scratch registers")
        };
        self.out.fixed(Playerid, 1, &[me]);
        self.out.fixed(Ldint, 1, &[wanted, party]);
        self.out.fixed(Eqc, 1, &[me, me, wanted]);
        self.out.fixed(Convint, 1, &[is_me, me]);
        self.out.fixed(Ldi, 1, &[exponent, 0]);
        self.out.fixed(CondPrintPlain, 1, &[is_me, value, exponent]);
        self.out.fixed(CondPrintStr, 1, &[is_me, b'\n'.into()]);
    }
}

fn arithmetic(inst: Inst<'_>) -> Opcode {
    let classes: (Class, Class) = (inst.args[0].class(), inst.args[1].class());
    match (inst.op, classes) {
        (Op::Add, (Secret, Secret)) => Adds,
        (Op::Add, (Secret, _)) => Addm,
        (Op::Add, (Clear, _)) => Addc,
        (Op::Add, _) => Addint,
        (Op::Sub, (Secret, Secret)) => Subs,
        (Op::Sub, (Secret, _)) => Subml,
        (Op::Sub, (_, Secret)) => Submr,
        (Op::Sub, (Clear, _)) => Subc,
        (Op::Sub, _) => Subint,
        (_, (Secret, _)) => Mulm,
        (_, (Clear, _)) => Mulc,
        _ => Mulint,
    }
}

fn clear(op: ClearOp) -> Opcode {
    match op {
        ClearOp::And => Andc,
        ClearOp::Or => Orc,
        ClearOp::Xor => Xorc,

        ClearOp::Divide => Floordivc,
    }
}
