//! Memory as separate objects, each with its bounds and its lifetime.
//!
//! An address is a plain 64-bit number that carries its provenance: the high half names the object,
//! and the low half is an offset from the middle of its range. So provenance survives whatever a
//! program does with the number, and an address up to 2 GiB astray still knows its object.
//! Where pointers have 32 bits, the program sees those of `pages.rs`, which stand for these.

use std::collections::VecDeque;

use super::error::{Error, ErrorKind, Result, fail};
use super::image::{Image, Word};
use super::pages::{PAGE, Pages};
use crate::ir::{Graph, Node, Type};

/// The low half of the address of an object's first byte, which is also the largest object.
const MIDDLE: u64 = 1 << 31;
/// An object's name is its index, below a count of the objects that had that index before.
const INDICES: u32 = 1 << 24;
/// The count does not start from 0, so that ordinary data does not look like an address.
const FIRST_COUNT: u32 = 11;
/// The most bytes in all live objects.
const CAPACITY: u64 = 1 << 31;
/// Indices rest this long before they are used again, so that their counts wrap seldom.
const RESTING: usize = 251;
/// Names stay below this, so that an address is positive.
const NAMES: u32 = 1 << 31;
/// A free object keeps so many bytes, for the next small one that gets its index.
const KEPT_BYTES: usize = 256;
/// An access below this is taken for one to a field behind a null pointer.
const NULL_PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Free,
    Stack,
    Heap,
    /// The variadic arguments of a call.
    Arguments,
    /// A global variable, or something of the C library's.
    Global(Option<Node>),
    Constant(Node),
    /// The function at this index of the program.
    Function(usize),
    /// A variable that is defined elsewhere.
    Missing(Node),
}

struct Object {
    name: u32,
    role: Role,
    image: Image,
}

pub(super) struct Memory<'g> {
    graph: &'g Graph,
    objects: Vec<Object>,
    free: VecDeque<u32>,
    used: u64,
    pages: Option<Box<Pages>>,
}

impl<'g> Memory<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let null = Object { name: 0, role: Role::Free, image: Image::default() };
        let pages = (graph.types().size(Type::PTR) < 8).then(Box::default);
        Memory { graph, objects: vec![null], free: VecDeque::new(), used: 0, pages }
    }

    /// The bytes in a pointer.
    pub fn pointer_size(&self) -> usize {
        if self.pages.is_some() { 4 } else { 8 }
    }

    /// How far all later objects move if an empty one is made first.
    pub fn stride(&self) -> u64 {
        if self.pages.is_some() { PAGE } else { 1 << 32 }
    }

    /// The address with provenance that the program's `address` stands for.
    #[inline]
    fn widened(&self, address: u64) -> u64 {
        let found = self.pages.as_ref().and_then(|pages| pages.find(address));
        found.map_or(address, |(narrow, wide)| wide.wrapping_add(address).wrapping_sub(narrow))
    }

    /// The address of a new object. Its bytes are undefined on the stack and heap, and otherwise 0.
    pub fn allocate(&mut self, role: Role, size: u64) -> Result<u64, Error> {
        if size > CAPACITY - self.used {
            let message = format!("{size} more bytes would pass the limit of {CAPACITY} in all");
            return fail(ErrorKind::SpaceLimit, message);
        }
        let index = match self.free.len() > RESTING {
            true => self.free.pop_front().map_or(0, |index| index as usize),
            false if self.objects.len() < INDICES as usize => {
                let name = FIRST_COUNT * INDICES + self.objects.len() as u32;
                self.objects.push(Object { name, role, image: Image::default() });
                self.objects.len() - 1
            }
            false => return fail(ErrorKind::SpaceLimit, format!("there are {INDICES} objects")),
        };
        let Object { name, role: old, image } = &mut self.objects[index];
        if size as usize > image.bytes.capacity() {
            *image = Image::zeroed(size as usize);
        }
        image.bytes.resize(size as usize, 0);
        image.unknown.resize(size as usize, 0);
        if let Role::Stack | Role::Heap = role {
            image.unknown.fill(0xff);
        }
        (*old, self.used) = (role, self.used + size);
        let wide = u64::from(*name) << 32 | MIDDLE;
        match self.pages.as_mut().map_or(Some(wide), |pages| pages.place(wide, size)) {
            Some(address) => Ok(address),
            None => fail(ErrorKind::SpaceLimit, "the objects do not fit addresses of 32 bits"),
        }
    }

    /// A new object that holds `bytes`.
    pub fn allocate_bytes(&mut self, role: Role, bytes: &[u8]) -> Result<u64, Error> {
        let address = self.allocate(role, bytes.len() as u64)?;
        self.write_bytes(address, bytes).map(|()| address)
    }

    /// Ends the life of an object that [`Memory::allocate`] gave.
    pub fn release(&mut self, address: u64) {
        let index = (self.widened(address) >> 32) as u32 % INDICES;
        let object = &mut self.objects[index as usize];
        self.pages.iter_mut().for_each(|pages| pages.release(address, object.image.len() as u64));
        self.used -= object.image.len() as u64;
        let name = ((object.name + INDICES) % NAMES).max(FIRST_COUNT * INDICES + index);
        (object.role, object.name) = (Role::Free, name);
        for bytes in [&mut object.image.bytes, &mut object.image.unknown] {
            bytes.clear();
            bytes.shrink_to(KEPT_BYTES);
        }
        self.free.push_back(index);
    }

    /// The address of the first byte of the object that `address` is derived from.
    pub fn start_of(&self, address: u64) -> u64 {
        match &self.pages {
            Some(pages) => pages.find(address).map_or(0, |(start, _)| start),
            None => wide_start_of(address),
        }
    }

    /// Whether `number` looks like the address of a byte in an object, which may be gone.
    pub fn is_address(&self, number: u64) -> bool {
        let number = self.widened(number);
        let name = (number >> 32) as u32;
        (FIRST_COUNT * INDICES..NAMES).contains(&name)
            && (1..self.objects.len()).contains(&((name % INDICES) as usize))
            && number.abs_diff(wide_start_of(number)) <= MIDDLE / 2
    }

    /// The role and size of the object that starts at `address`.
    pub fn object_at(&self, address: u64) -> Option<(Role, u64)> {
        let (index, _) = self.locate(address, 0).filter(|&(_, offset)| offset == 0)?;
        Some((self.objects[index].role, self.objects[index].image.len() as u64))
    }

    /// The contents of an object that [`Memory::allocate`] gave, even if they are constant.
    pub fn contents(&mut self, address: u64) -> &mut Image {
        let index = (self.widened(address) >> 32) as usize % INDICES as usize;
        &mut self.objects[index].image
    }

    #[inline]
    fn locate(&self, address: u64, size: u64) -> Option<(usize, usize)> {
        let address = self.widened(address);
        let (name, offset) = ((address >> 32) as u32, (address ^ MIDDLE) as u32 as u64);
        let index = (name % INDICES) as usize;
        let object = self.objects.get(index).filter(|object| object.name == name)?;
        (offset.checked_add(size)? <= object.image.len() as u64).then_some((index, offset as usize))
    }

    /// The object that holds the `size` bytes at `address`, and their offset in it.
    #[inline]
    pub fn get(&self, address: u64, size: u64) -> Option<(&Image, usize)> {
        self.locate(address, size).map(|(index, offset)| (&self.objects[index].image, offset))
    }

    #[inline]
    pub fn get_mut(&mut self, address: u64, size: u64) -> Option<(&mut Image, usize)> {
        let (index, offset) = self.locate(address, size)?;
        let object = &mut self.objects[index];
        (!matches!(object.role, Role::Constant(_))).then_some((&mut object.image, offset))
    }

    pub fn readable(&self, address: u64, size: u64) -> Result<(&Image, usize), Error> {
        self.get(address, size).ok_or_else(|| self.refusal("read", address, size))
    }

    pub fn writable(&mut self, address: u64, size: u64) -> Result<(&mut Image, usize), Error> {
        if self.get_mut(address, size).is_none() {
            return Err(self.refusal("write", address, size));
        }
        Ok(self.get_mut(address, size).expect("the bytes were just found"))
    }

    pub fn read(&self, address: u64, size: u64) -> Result<Image, Error> {
        self.readable(address, size).map(|(image, at)| image.part(at, size as usize))
    }

    pub fn write(&mut self, address: u64, part: &Image) -> Result<(), Error> {
        self.writable(address, part.len() as u64).map(|(image, at)| image.set_part(at, part))
    }

    /// Bytes that must all be defined.
    pub fn read_bytes(&self, address: u64, size: u64) -> Result<&[u8], Error> {
        if size == 0 {
            return Ok(&[]);
        }
        let (image, at) = self.readable(address, size)?;
        let range = at..at + size as usize;
        if image.unknown[range.clone()].iter().any(|&unknown| unknown != 0) {
            return fail(ErrorKind::Poison, "the call reads bytes that are poison or undefined");
        }
        Ok(&image.bytes[range])
    }

    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        if !bytes.is_empty() {
            let (image, at) = self.writable(address, bytes.len() as u64)?;
            image.fill(at, bytes.len(), Word::known(0));
            image.bytes[at..at + bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// A defined number of up to eight bytes.
    pub fn read_number(&self, address: u64, size: u64) -> Result<u64, Error> {
        self.read_bytes(address, size)?;
        self.readable(address, size).map(|(image, at)| image.word(at, size as usize).bits)
    }

    pub fn write_number(&mut self, address: u64, size: usize, number: u64) -> Result<(), Error> {
        self.write_bytes(address, &number.to_le_bytes()[..size])
    }

    pub fn read_pointer(&self, address: u64) -> Result<u64, Error> {
        self.read_number(address, self.pointer_size() as u64)
    }

    pub fn write_pointer(&mut self, address: u64, pointer: u64) -> Result<(), Error> {
        self.write_number(address, self.pointer_size(), pointer)
    }

    /// The bytes before the first 0, or the first `limit` if that is fewer.
    pub fn read_string(&self, address: u64, limit: u64) -> Result<&[u8], Error> {
        let rest = self.get(address, 0).map_or(&[][..], |(image, at)| &image.bytes[at..]);
        let length = rest.iter().zip(0..limit).take_while(|&(&byte, _)| byte != 0).count();
        Ok(&self.read_bytes(address, limit.min(length as u64 + 1))?[..length])
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), Error> {
        if size == 0 { Ok(()) } else { self.write(to, &self.read(from, size)?) }
    }

    pub fn fill(&mut self, to: u64, size: u64, byte: Word) -> Result<(), Error> {
        if size == 0 {
            return Ok(());
        }
        self.writable(to, size).map(|(image, at)| image.fill(at, size as usize, byte))
    }

    #[cold]
    fn refusal(&self, access: &str, address: u64, size: u64) -> Error {
        let wide = self.widened(address);
        let (name, offset) = ((wide >> 32) as u32, (wide ^ MIDDLE) as i32);
        let symbol = |node: Node| self.graph.symbol_name(node);
        let access = format!("{access} of {size} byte{}", if size == 1 { "" } else { "s" });
        let refuse = |problem: &str| Error::new(ErrorKind::Memory, format!("{access} {problem}"));
        let object = match self.objects.get((name % INDICES) as usize) {
            _ if address < NULL_PAGE => return refuse("through a null pointer"),
            Some(object) if object.name == name && object.role != Role::Free => object,
            Some(_) if name % INDICES != 0 => {
                return refuse("in an object that was freed, or whose function has returned");
            }
            _ => return refuse(&format!("at {address:#x}, which is in no object")),
        };
        let what = match object.role {
            Role::Missing(node) => {
                let message = format!("the variable `{}` is not defined", symbol(node));
                return Error::new(ErrorKind::Unsupported, message);
            }
            Role::Constant(node) if self.locate(address, size).is_some() => {
                return refuse(&format!("to the constant `{}`", symbol(node)));
            }
            Role::Global(Some(node)) | Role::Constant(node) => format!("`{}`", symbol(node)),
            Role::Function(_) => return refuse("in a function"),
            Role::Stack => "a local variable".to_owned(),
            Role::Heap => "a heap block".to_owned(),
            Role::Arguments => "the variadic arguments".to_owned(),
            Role::Global(None) | Role::Free => "an object".to_owned(),
        };
        let length = object.image.len();
        refuse(&format!("is out of bounds: offset {offset} in {what} of size {length}"))
    }
}

/// The start of the object that an address of 64 bits is derived from.
pub(super) fn wide_start_of(address: u64) -> u64 {
    address >> 32 << 32 | MIDDLE
}
