//! Variadic arguments.
//!
//! Clang spells `va_arg` out for the target, with a path for registers and one for the stack. So
//! `va_start` marks every register as used, and all the arguments lie in one object, like a stack.

use super::Call;
use crate::interp::code::CallSite;
use crate::interp::error::{Error, Result};
use crate::interp::image::Image;
use crate::interp::machine::Machine;
use crate::interp::memory::{Memory, Role};
use crate::ir::{Attribute, Graph, Type};

/// What a `va_list` is.
#[derive(Clone, Copy)]
pub(super) struct Convention {
    /// A list with no registers left, and where in it the address of the next argument goes.
    spent: &'static [u8],
    next: u64,
}

impl Convention {
    pub fn of(graph: &Graph) -> Convention {
        const X86_64: [u8; 24] = *b"\x30\0\0\0\xb0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
        let triple =
            |it| if let Attribute::Triple(name) = it { Some(graph.text(name)) } else { None };
        let triple = graph.module_attributes().whole().find_map(triple).unwrap_or("x86_64");
        match triple.split('-').next() {
            _ if graph.types().size(Type::PTR) == 4 => Convention { spent: &[0; 4], next: 0 },
            _ if triple.contains("windows") => Convention { spent: &[0; 8], next: 0 },
            Some("x86_64") => Convention { spent: &X86_64, next: 8 },
            Some("aarch64") if !triple.contains("apple") => Convention { spent: &[0; 32], next: 0 },
            _ => Convention { spent: &[0; 8], next: 0 },
        }
    }
}

/// Reads arguments in order.
pub(super) struct Arguments {
    address: u64,
    /// Each takes a multiple of so many bytes.
    slot: u64,
}

impl Arguments {
    pub fn at(address: u64, memory: &Memory) -> Arguments {
        Arguments { address, slot: memory.pointer_size() as u64 }
    }

    /// The address of the next argument.
    pub fn next(&mut self, size: u64, align: u64) -> u64 {
        let spare = align.max(self.slot) - 1;
        let address = self.address.wrapping_add(spare) & !spare;
        self.address = address.wrapping_add(size.next_multiple_of(self.slot));
        address
    }
}

impl Machine<'_, '_> {
    /// A new local object with the arguments of a call, from the `first`.
    pub(in crate::interp::machine) fn pack_arguments(
        &mut self,
        site: &CallSite,
        first: usize,
    ) -> Result<u64, Error> {
        let (types, mut end, mut parts) =
            (self.graph.types(), Arguments::at(0, &self.memory), Vec::new());
        for (index, value) in self.arguments(site).enumerate().skip(first) {
            let (image, align) = match site.copied.iter().find(|copied| copied.argument == index) {
                Some(copied) => (
                    self.memory.read(self.number(value, "an address is")?, copied.size)?,
                    copied.align,
                ),
                None => (self.image(value), types.align(self.graph.ty(value))),
            };
            parts.push((end.next(image.len() as u64, align), image));
        }
        let area = self.local(Role::Arguments, end.address, false)?;
        parts.iter().try_for_each(|(offset, image)| self.memory.write(area + offset, image))?;
        Ok(area)
    }

    /// The `va_arg` operation.
    pub(in crate::interp::machine) fn next_argument(
        &mut self,
        list: u64,
        ty: Type,
    ) -> Result<Image, Error> {
        let (types, place) = (self.graph.types(), list.wrapping_add(self.library.convention.next));
        let mut arguments = Arguments::at(self.memory.read_pointer(place)?, &self.memory);
        let address = arguments.next(types.size(ty), types.align(ty));
        self.memory.write_pointer(place, arguments.address)?;
        self.memory.read(address, types.store_size(ty))
    }
}

pub(super) fn start(call: &mut Call) -> Result<u64> {
    let (list, area) = (call.arg(0)?, call.machine.frame().arguments);
    let Convention { spent, next } = call.machine.library.convention;
    call.memory().write_bytes(list, spent)?;
    call.memory().write_pointer(list + next, area)?;
    Ok(0)
}

pub(super) fn copy(call: &mut Call) -> Result<u64> {
    let ([to, from], size) = (call.args()?, call.machine.library.convention.spent.len());
    call.memory().copy(to, from, size as u64)?;
    Ok(0)
}

/// The arguments in the `va_list` that is the call's argument at `index`.
pub(super) fn listed(call: &Call, index: usize) -> Result<Arguments> {
    let (list, Convention { spent, next }) = (call.arg(index)?, call.machine.library.convention);
    let memory = &call.machine.memory;
    let is_plain = spent.len() == memory.pointer_size();
    Ok(Arguments::at(
        if is_plain { list } else { memory.read_pointer(list.wrapping_add(next))? },
        memory,
    ))
}
