//! A function as a flat list of instructions, and the loop that runs the plain ones.
//!
//! The loop handles only the usual case of each instruction, and cannot fail. It hands anything
//! else to the machine, which goes back to the instruction's node and does the job in full.

use hashbrown::HashMap;

use super::image::Word;
use super::memory::Memory;
use super::quick::Quick;
use crate::ir::{Copied, Node, Type, Value};

/// The index of a word in a call's frame.
pub(super) type Slot = u32;

pub(super) enum Instruction {
    Move {
        to: Slot,
        from: Slot,
    },
    Scalar {
        quick: Quick,
        to: Slot,
        a: Slot,
        b: Slot,
    },
    Select {
        to: Slot,
        condition: Slot,
        yes: Slot,
        no: Slot,
    },
    /// The cases are sorted.
    Match {
        to: Slot,
        key: Slot,
        cases: Box<[(u64, u32)]>,
        default: u32,
    },
    Gep {
        to: Slot,
        base: Slot,
        offset: i64,
        terms: Box<[Term]>,
    },
    Load {
        to: Slot,
        at: Slot,
        size: u8,
        align: u32,
        mask: u64,
    },
    Store {
        at: Slot,
        value: Slot,
        size: u8,
        align: u32,
    },
    /// Adds 1 to a loop's count of iterations.
    Count(Slot),
    Jump(u32),
    /// Goes to `target` if the condition is `when`.
    Branch {
        condition: Slot,
        when: bool,
        target: u32,
    },
    Switch {
        predicate: Slot,
        targets: Box<[u32]>,
    },
    Alloca {
        to: Slot,
        size: u64,
    },
    Call(Box<CallSite>),
    /// Gives the words from this one on to the caller.
    Return(Slot),
    /// Whatever the node says.
    General,
}

pub(super) struct Term {
    pub index: Slot,
    /// The bits of a word that the index leaves unused.
    pub spare: u32,
    pub stride: u64,
}

pub(super) struct CallSite {
    pub node: Node,
    pub ty: Type,
    pub callee: Slot,
    /// The words of all arguments.
    pub arguments: Box<[Slot]>,
    pub copied: Box<[Copied]>,
    pub result: Option<Slot>,
    /// The count of the enclosing loop, if the function has loop bounds to check.
    pub iteration: Option<Slot>,
}

#[derive(Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// The node that each instruction is for.
    pub nodes: Vec<Node>,
    /// The first word of each value. A frame starts with the parameters, then the constants.
    pub slots: HashMap<Value, Slot>,
    pub parameter_words: usize,
    pub constants: Vec<Word>,
    pub frame_words: usize,
    pub result_words: usize,
}

impl Code {
    /// Runs from `pc`, and returns the first instruction that is not plain or finds no fuel.
    pub fn run(
        &self,
        mut pc: usize,
        frame: &mut [Word],
        memory: &mut Memory,
        fuel: &mut u64,
    ) -> usize {
        let mut left = *fuel;
        while left > 0 {
            let Some(next) = self.instructions[pc].run(pc + 1, frame, memory) else { break };
            (pc, left) = (next, left - 1);
        }
        *fuel = left;
        pc
    }
}

impl Instruction {
    /// The instruction to go on with, or `None`, having done nothing.
    #[inline(always)]
    fn run(&self, next: usize, frame: &mut [Word], memory: &mut Memory) -> Option<usize> {
        let known =
            |slot: Slot| Some(frame[slot as usize]).filter(|w| w.unknown == 0).map(|w| w.bits);
        let (to, word) = match *self {
            Instruction::Move { to, from } => (to, frame[from as usize]),
            Instruction::Scalar { quick, to, a, b } => {
                (to, Word::known(quick.apply(known(a)?, known(b)?)?))
            }
            Instruction::Select { to, condition, yes, no } => {
                (to, frame[if known(condition)? == 1 { yes } else { no } as usize])
            }
            Instruction::Match { to, key, ref cases, default } => {
                let found = cases.binary_search_by_key(&known(key)?, |&(case, _)| case);
                (to, Word::known(found.map_or(default, |index| cases[index].1).into()))
            }
            Instruction::Gep { to, base, offset, ref terms } => {
                let base = known(base)?;
                let mut address = base.wrapping_add_signed(offset);
                for term in terms {
                    let index = (known(term.index)? << term.spare) as i64 >> term.spare;
                    address = address.wrapping_add(term.stride.wrapping_mul(index as u64));
                }
                (to, Word::known(Some(address).filter(|&address| !strays(base, address))?))
            }
            Instruction::Load { to, at, size, align, mask } => {
                let (image, offset) = memory.get(aligned(known(at)?, align)?, size.into())?;
                (
                    to,
                    Some(image.word(offset, size.into()).masked(mask))
                        .filter(|w| !w.is_poison())?,
                )
            }
            Instruction::Store { at, value, size, align } => {
                let (image, offset) = memory.get_mut(aligned(known(at)?, align)?, size.into())?;
                image.set_word(offset, size.into(), frame[value as usize].spread());
                return Some(next);
            }
            Instruction::Count(slot) => (slot, Word::known(known(slot)? + 1)),
            Instruction::Jump(target) => return Some(target as usize),
            Instruction::Branch { condition, when, target } => {
                return Some(if known(condition)? == u64::from(when) {
                    target as usize
                } else {
                    next
                });
            }
            Instruction::Switch { predicate, ref targets } => {
                return targets.get(known(predicate)? as usize).map(|&target| target as usize);
            }
            _ => return None,
        };
        frame[to as usize] = word;
        Some(next)
    }
}

/// `address`, if it is a multiple of `align`, which is a power of two.
pub(super) fn aligned(address: u64, align: u32) -> Option<u64> {
    (address as u32 & (align - 1) == 0).then_some(address)
}

/// Whether `address` is so far from `base` that it would name another object.
pub(super) fn strays(base: u64, address: u64) -> bool {
    (base ^ address) >> 32 != 0
}
