//! Runs bytecode as MP-SPDZ's machines would, but in one process and with no secrecy.
//!
//! A register of class `s` holds three random summands. One of class `c` or `ci` holds what each
//! party has there, since a private output and a party's number differ between them. Local
//! instructions work lane by lane in the machine's order, and bit instructions mask only what the
//! machine masks, so that overlapping operands and stray high bits go as wrong as they would there.

mod bits;
mod cell;
mod rounds;

use std::io;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::cell::Cell;
use super::bytecode::{Decoded, Instruction, Opcode, notes_on};
use super::register::Class::{self, Clear, ClearBits, Int, Secret, SecretBits};
use super::{Compiled, Tally};
use crate::interp::{InputError, Inputs, show_real};
use crate::ir::Location;
use crate::mpc;

/// What a finished run has cost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    /// Each line of the output that is a real, and where it was printed.
    pub(crate) reals: Vec<(usize, Option<Location>)>,
    /// The communicating instructions executed.
    pub(crate) rounds: u64,
    pub(crate) tally: Tally,
    /// The bits that each round has opened.
    #[cfg(test)]
    pub(crate) opened: Vec<Vec<bool>>,
}

/// Why a simulated run stopped.
#[derive(Debug, thiserror::Error)]
#[error("{fault}")]
pub(crate) struct RunError {
    pub(crate) fault: Fault,
    /// The source of the instruction at fault.
    pub(crate) location: Option<Location>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Crash(mpc::Error),
    #[error("the simulation has not ended after {0} instructions")]
    Endless(u64),
    #[error("division by zero")]
    DivisionByZero,
    #[error("address {0} is outside the memory")]
    OutsideMemory(i64),
    #[error("the tape is malformed: it reads {}{} before writing it", .0.name(), .1)]
    Unwritten(Class, usize),
    #[error("the tape is malformed: {0}")]
    Malformed(&'static str),
}

type Outcome<T = ()> = Result<T, Fault>;

pub(super) fn run(
    tape: &Compiled,
    inputs: &mut Inputs,
    seed: u64,
    out: &mut dyn io::Write,
) -> Result<Run, RunError> {
    let fail = |at: usize, fault: Fault| RunError { fault, location: tape.location(at) };
    let program = Decoded::new(&tape.bytecode)
        .map_err(|at| fail(at, Fault::Malformed("an instruction cannot be decoded")))?;
    let mut machine = Machine {
        tape,
        inputs,
        next_fields: vec![0; tape.records.len()],
        out,
        random: ChaCha8Rng::seed_from_u64(seed),
        registers: tape.figures.registers.map(|count| vec![None; count as usize]),
        memory: Default::default(),
        orders: Vec::new(),
        next: 0,
        rounds: 0,
        lines: 0,
        reals: Vec::new(),
        #[cfg(test)]
        opened: Vec::new(),
    };
    for instruction in program.iter() {
        if let Some((class, _)) = direct_access(instruction.opcode) {
            let (memory, end) = (
                &mut machine.memory[class as usize],
                instruction.args[1] as usize + instruction.size,
            );
            let zero = if class == Secret { Cell::Shares([0; 3]) } else { Cell::Common(0) };
            memory.resize(end.max(memory.len()), zero);
        }
    }
    let (mut tally, mut steps) = (Tally::default(), 0);
    while let Some(instruction) = program.get(machine.next) {
        let at = machine.next;
        if steps == tape.step_limit {
            return Err(fail(at, Fault::Endless(steps)));
        }
        tally.count(instruction);
        steps += 1;
        machine.next += 1;
        machine.execute(instruction).map_err(|fault| fail(at, fault))?;
    }
    Ok(Run {
        rounds: machine.rounds,
        reals: machine.reals,
        tally,
        #[cfg(test)]
        opened: machine.opened,
    })
}

/// For a load or store at a fixed address, its class and whether it stores.
fn direct_access(opcode: Opcode) -> Option<(Class, bool)> {
    use Opcode::*;
    let class = match opcode {
        Ldms | Stms => Secret,
        Ldmc | Stmc => Clear,
        Ldmint | Stmint => Int,
        Ldmsb | Stmsb => SecretBits,
        Ldmcb | Stmcb => ClearBits,
        _ => return None,
    };
    Some((class, matches!(opcode, Stms | Stmc | Stmint | Stmsb | Stmcb)))
}

struct Machine<'a> {
    tape: &'a Compiled,
    inputs: &'a mut Inputs,
    /// Which field of each kind of record is read next.
    next_fields: Vec<usize>,
    out: &'a mut dyn io::Write,
    random: ChaCha8Rng,
    registers: [Vec<Option<Cell>>; Class::COUNT],
    memory: [Vec<Cell>; Class::COUNT],
    /// The secret permutations, by their handles.
    orders: Vec<Vec<usize>>,
    /// The number of the next instruction.
    next: usize,
    rounds: u64,
    /// How many lines are printed.
    lines: usize,
    reals: Vec<(usize, Option<Location>)>,
    #[cfg(test)]
    opened: Vec<Vec<bool>>,
}

impl Machine<'_> {
    /// The register `offset` after `first`.
    fn get(&self, class: Class, first: i32, offset: usize) -> Outcome<Cell> {
        let register = (first as usize).wrapping_add(offset);
        match self.registers[class as usize].get(register) {
            Some(&Some(cell)) => Ok(cell),
            _ => Err(Fault::Unwritten(class, register)),
        }
    }

    fn set(&mut self, class: Class, first: i32, offset: usize, cell: Cell) -> Outcome {
        let Some(register) = self.registers[class as usize].get_mut(first as usize + offset) else {
            return Err(Fault::Malformed("it uses more registers than it reports"));
        };
        *register = Some(cell);
        Ok(())
    }

    /// A clear value that all parties must agree on.
    fn public(&self, class: Class, first: i32, offset: usize) -> Outcome<u64> {
        self.get(class, first, offset)?.common()
    }

    fn secret(&self, first: i32, offset: usize) -> Outcome<u64> {
        Ok(self.get(Secret, first, offset)?.shares()?.into_iter().fold(0, u64::wrapping_add))
    }

    fn share(&mut self, first: i32, offset: usize, value: u64) -> Outcome {
        let (a, b) = (self.random.next_u64(), self.random.next_u64());
        self.set(Secret, first, offset, Cell::Shares([a, b, value.wrapping_sub(a).wrapping_sub(b)]))
    }

    fn execute(&mut self, instruction: Instruction<'_>) -> Outcome {
        use Opcode::*;
        let Instruction { opcode, size, args } = instruction;
        match opcode {
            Reqbl | Active | Use | UseInp | UseEdabit | Check | PrintFloatPrec => {}
            // Only the reason for a crash is text, and the caller gets that as an error.
            PrintStr => {}
            Jmp => self.jump(args[0]),
            Jmpnz if self.public(Int, args[0], 0)? != 0 => self.jump(args[1]),
            Jmpeqz if self.public(Int, args[0], 0)? == 0 => self.jump(args[1]),
            Jmpnz | Jmpeqz => {}
            Crash if self.public(Int, args[0], 0)? == 0 => {}
            Crash => {
                let reason = notes_on(&self.tape.notes.reasons, self.next - 1).next();
                let reason = reason.ok_or(Fault::Malformed("a crash has no reason"))?;
                return Err(Fault::Crash(self.tape.reasons[reason as usize].clone()));
            }
            PrintRegPlain => write!(self.out, "{}", self.public(Clear, args[0], 0)? as i64)?,
            PrintChar => self.write(&[args[0] as u8])?,
            CondPrintPlain | CondPrintStr => self.print_where(instruction)?,
            Concats => {
                let lanes = args[1..]
                    .chunks(2)
                    .flat_map(|part| (0..part[0] as usize).map(|lane| (part[1], lane)));
                for (to, (part, lane)) in lanes.enumerate() {
                    self.set(Secret, args[0], to, self.get(Secret, part, lane)?)?;
                }
            }
            Prefixsums => {
                let mut sum = Cell::Shares([0; 3]);
                for lane in 0..size {
                    sum = sum.zip(self.get(Secret, args[1], lane)?, u64::wrapping_add)?;
                    self.set(Secret, args[0], lane, sum)?;
                }
            }
            Incint => {
                let base = self.public(Int, args[1], 0)?;
                for lane in 0..size {
                    let step = (lane as i32 / args[3] % args[4]).wrapping_mul(args[2]);
                    self.set(Int, args[0], lane, Cell::Common(base.wrapping_add(step as u64)))?;
                }
            }
            Ldmsi | Stmsi | Ldmci | Stmci => {
                let class = if matches!(opcode, Ldmsi | Stmsi) { Secret } else { Clear };
                for lane in 0..size {
                    let address = self.public(Int, args[1], lane)?;
                    self.transfer(class, matches!(opcode, Stmsi | Stmci), args[0], lane, address)?;
                }
            }
            Ldmsbi | Stmsbi => {
                let address = self.public(Int, args[1], 0)?;
                for word in 0..size {
                    self.transfer(
                        SecretBits,
                        opcode == Stmsbi,
                        args[0],
                        word,
                        address + word as u64,
                    )?;
                }
            }
            Randomfulls => {
                for lane in 0..size {
                    let value = self.random.next_u64();
                    self.share(args[0], lane, value)?;
                }
            }
            Pubinput => {
                let value = self.inputs.read(Inputs::PUBLIC, 64, true)?;
                self.set(Clear, args[0], 0, Cell::Common(value as u64))?;
            }
            Readfileshare => {
                for lane in 0..size {
                    let value = self.inputs.recall()?;
                    self.share(args[2], lane, value as u64)?;
                }
            }
            Writefileshare => {
                for lane in 0..size {
                    let value = self.secret(args[1], lane)?;
                    self.inputs.keep(value as i64);
                }
            }
            Gensecshuffle => {
                let mut order = Vec::from_iter(0..args[1] as usize);
                order.shuffle(&mut self.random);
                self.set(Int, args[0], 0, Cell::Common(self.orders.len() as u64))?;
                self.orders.push(order);
            }
            Delshuffle => {
                let handle = self.public(Int, args[0], 0)?;
                self.orders[handle as usize] = Vec::new();
            }
            Applyshuffle | Open | Muls | Dotprods | Matmuls | Privateoutput | Inputmixed | Ands
            | Reveal | Inputb | Inputpersonal | TruncPr => {
                self.rounds += 1;
                self.round(instruction)?;
            }
            _ => match direct_access(opcode) {
                Some((class, stores)) => {
                    for lane in 0..size {
                        self.transfer(class, stores, args[0], lane, args[1] as u64 + lane as u64)?;
                    }
                }
                None if opcode >= Xors || matches!(opcode, Dabit | Edabit) => {
                    self.bits(instruction)?
                }
                None => {
                    for lane in 0..size {
                        let (class, cell) = self.lane(opcode, args, lane)?;
                        self.set(class, args[0], lane, cell)?;
                    }
                }
            },
        }
        Ok(())
    }

    fn write(&mut self, text: &[u8]) -> Outcome {
        self.lines += text.iter().filter(|&&byte| byte == b'\n').count();
        Ok(self.out.write_all(text)?)
    }

    fn jump(&mut self, offset: i32) {
        self.next = self.next.wrapping_add_signed(offset as isize);
    }

    fn transfer(
        &mut self,
        class: Class,
        stores: bool,
        first: i32,
        lane: usize,
        address: u64,
    ) -> Outcome {
        let Some(&stored) = self.memory[class as usize].get(address as usize) else {
            return Err(Fault::OutsideMemory(address as i64));
        };
        if !stores {
            return self.set(class, first, lane, stored);
        }
        self.memory[class as usize][address as usize] = self.get(class, first, lane)?;
        Ok(())
    }

    /// Prints at all parties or at one, if the condition is not zero there.
    fn print_where(&mut self, Instruction { opcode, args, .. }: Instruction<'_>) -> Outcome {
        let party = match self.get(Clear, args[0], 0)? {
            Cell::Common(0) => return Ok(()),
            Cell::Common(_) => 0,
            Cell::Private { party, own: 1, others: 0 } => party,
            _ => return Err(Fault::Malformed("a private output is not for one party")),
        };
        if opcode == Opcode::CondPrintStr {
            let text = args[1].to_le_bytes().into_iter().take_while(|&byte| byte != 0);
            return self.write(&text.collect::<Vec<_>>());
        }
        let value = self.get(Clear, args[1], 0)?.around(party)?[0] as i64;
        match self.public(Clear, args[2], 0)? as i32 {
            0 => write!(self.out, "{value}")?,
            power => {
                // In two steps, since the power alone may be out of range.
                let real = [power / 2, power - power / 2]
                    .iter()
                    .fold(value as f64, |all, &it| all * 2f64.powi(it));
                write!(self.out, "{}", show_real(real))?;
                self.reals.push((self.lines, self.tape.location(self.next - 1)));
            }
        }
        Ok(())
    }

    /// One lane of the result of an arithmetic instruction, and its class.
    fn lane(&self, opcode: Opcode, args: &[i32], lane: usize) -> Outcome<(Class, Cell)> {
        use Opcode::*;
        let arg = |class, position: usize| self.get(class, args[position], lane);
        let immediate = |position: usize| Cell::Common(args[position] as u64);
        let with =
            |class, other, op: fn(u64, u64) -> u64| Ok((class, arg(class, 1)?.zip(other, op)?));
        let both = |class, op: fn(u64, u64) -> u64| with(class, arg(class, 2)?, op);
        let lift = |clear: Cell| clear.shares().map(Cell::Shares);
        match opcode {
            Ldi => Ok((Clear, immediate(1))),
            Ldint => Ok((Int, immediate(1))),
            Ldsi => Ok((Secret, lift(immediate(1))?)),
            Nplayers => Ok((Int, Cell::Common(self.tape.figures.parties.into()))),
            Playerid => Ok((Int, Cell::Party)),
            Movs => Ok((Secret, arg(Secret, 1)?)),
            Movc => Ok((Clear, arg(Clear, 1)?)),
            Movint => Ok((Int, arg(Int, 1)?)),
            Convint => Ok((Clear, arg(Int, 1)?)),
            Convmodp => Ok((Int, arg(Clear, 1)?)),
            Picks => Ok((Secret, self.get(Secret, args[1] + args[2] + args[3] * lane as i32, 0)?)),
            Adds => both(Secret, u64::wrapping_add),
            Addm => with(Secret, lift(arg(Clear, 2)?)?, u64::wrapping_add),
            Addsi => with(Secret, lift(immediate(2))?, u64::wrapping_add),
            Addc => both(Clear, u64::wrapping_add),
            Addci => with(Clear, immediate(2), u64::wrapping_add),
            Addint => both(Int, u64::wrapping_add),
            Subs => both(Secret, u64::wrapping_sub),
            Subml => with(Secret, lift(arg(Clear, 2)?)?, u64::wrapping_sub),
            Submr => Ok((Secret, lift(arg(Clear, 1)?)?.zip(arg(Secret, 2)?, u64::wrapping_sub)?)),
            Subc => both(Clear, u64::wrapping_sub),
            Subint => both(Int, u64::wrapping_sub),
            Mulm => with(Secret, arg(Clear, 2)?, u64::wrapping_mul),
            Mulsi => with(Secret, immediate(2), u64::wrapping_mul),
            Mulc => both(Clear, u64::wrapping_mul),
            Mulci => with(Clear, immediate(2), u64::wrapping_mul),
            Mulint => both(Int, u64::wrapping_mul),
            Andc => both(Clear, |a, b| a & b),
            Orc => both(Clear, |a, b| a | b),
            Xorc => both(Clear, |a, b| a ^ b),
            Shlci => with(Clear, immediate(2), |a, amount| a.unbounded_shl(amount as u32)),
            Shrci => with(Clear, immediate(2), |a, amount| a.unbounded_shr(amount as u32)),
            Floordivc if arg(Clear, 2)?.common()? == 0 => Err(Fault::DivisionByZero),
            Floordivc => both(Clear, |a, b| (a as i64).wrapping_div(b as i64) as u64),
            Ltc => both(Int, |a, b| ((a as i64) < b as i64).into()),
            Eqc => Ok((Int, arg(Int, 1)?.equals(arg(Int, 2)?)?)),
            _ => unreachable!("{opcode} does not work lane by lane"),
        }
    }
}
