//! Functions and global variables as the linker sees them.

use super::{Name, Type};

/// The name and declared properties of a function or global variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Unique in the graph.
    pub name: Name,
    /// A function type, or the type of a variable's contents.
    pub ty: Type,
    /// The pointer type of the symbol's address.
    pub pointer: Type,
    /// What passes may assume, and what they must respect.
    pub traits: Traits,
    /// The alignment in bytes, or 0 for that of the type.
    pub align: u32,
}

impl Symbol {
    /// A symbol in address space 0, with no traits.
    pub fn new(name: Name, ty: Type) -> Symbol {
        Symbol { name, ty, pointer: Type::PTR, traits: Traits::empty(), align: 0 }
    }
}

bitflags::bitflags! {
    /// Properties of a [`Symbol`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Traits: u32 {
        /// The variable is never written.
        const CONSTANT = 1;
        /// The linker may choose another definition, or none, so the body says nothing for sure.
        const INTERPOSABLE = 1 << 1;
        /// Each thread has its own copy of the variable.
        const THREAD_LOCAL = 1 << 2;
        /// The function must not be inlined, unless a back end cannot call.
        const NO_INLINE = 1 << 3;
        /// The function should be inlined whatever its size.
        const ALWAYS_INLINE = 1 << 4;
        /// The function can return more than once, like `setjmp`.
        const RETURNS_TWICE = 1 << 5;
        /// The function reads no memory that the program can reach.
        const NO_READ = 1 << 6;
        /// The function writes no memory that the program can reach.
        const NO_WRITE = 1 << 7;
        /// The function always returns, and has no effect other than on the program's memory.
        const NO_IO = 1 << 8;
        /// The function's result points to memory that nothing else does, like `malloc`'s.
        const ALLOCATES = 1 << 9;
        /// A call is more than its operands: the function reads its own frame or variadic
        /// arguments, or its parameters are copied (`byval`). It keeps its signature and is not
        /// inlined.
        const FIXED_FRAME = 1 << 10;
        /// Other modules that need the symbol have it from elsewhere, like a C++ inline function.
        /// So its export may go once nothing in the graph uses it.
        const DISCARDABLE = 1 << 11;
    }
}
