//! A value as terms.

use smallvec::SmallVec;

use super::{Function, Model, NAME, Object, Operation, Sort};
use crate::ir::{Constant, Flags, Op, Type, TypeKind, deeper};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// The detail of an operation whose operands are only the bits of its words.
pub(super) const ON_BITS: u32 = u32::MAX;

/// The bits of a value are apart from what spoils them, so that flags do not get in their way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::prove) struct Word {
    pub bits: Term,
    /// What a pointer is derived from.
    pub origin: Term,
    /// Whether it is not poison.
    pub defined: Term,
    /// Whether each use may see other bits. `bits` is then only a name for the set of them.
    pub undef: Term,
}

impl Word {
    pub fn parts(self) -> [Term; 4] {
        [self.bits, self.origin, self.defined, self.undef]
    }

    pub fn of([bits, origin, defined, undef]: [Term; 4]) -> Word {
        Word { bits, origin, defined, undef }
    }
}

impl Model<'_> {
    pub fn sort(&mut self, side: usize, ty: Type) -> Sort {
        let types = self.programs.graphs[side].types();
        match (types.kind(ty), types.bits(ty)) {
            (TypeKind::Mem, _) => Sort::Memory,
            (TypeKind::Io, _) => Sort::Io,
            (TypeKind::Pointer(0), Some(..=64)) => Sort::Pointer,
            (TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Control(_), Some(bits @ ..=64)) => {
                Sort::Bits(bits as u32)
            }
            _ => Sort::Other(self.type_number(side, ty)),
        }
    }

    pub fn bits_in(&self, sort: Sort) -> u32 {
        match sort {
            Sort::Bits(width) => width,
            Sort::Pointer => self.pointer_bits,
            Sort::Other(_) | Sort::Memory | Sort::Io => NAME,
        }
    }

    /// A number that the types of both programs share if they differ only in names.
    pub fn type_number(&mut self, side: usize, ty: Type) -> u32 {
        if let Some(&number) = self.type_numbers.get(&(side, ty)) {
            return number;
        }
        let types = self.programs.graphs[side].types();
        let mut number = |ty: &Type| deeper(|| self.type_number(side, *ty));
        let text = match types.kind(ty) {
            TypeKind::Array(count, of) => format!("[{count} {}]", number(of)),
            TypeKind::Struct(it) => {
                format!("{} {:?}", it.packed, Vec::from_iter(it.fields.iter().map(number)))
            }
            TypeKind::Function(it) => {
                let all = Vec::from_iter(it.result.iter().chain(&it.params).map(number));
                format!("fn {} {} {all:?}", it.params.len(), it.variadic)
            }
            _ => types.display(ty).to_string(),
        };
        let number = self.text_number(text);
        *self.type_numbers.entry((side, ty)).or_insert(number)
    }

    pub fn text_number(&mut self, text: String) -> u32 {
        self.texts.insert_full(text).0 as u32
    }

    /// The function for an `op` with these `details`, such as the types of its operands.
    pub fn operation(&mut self, side: usize, op: &Op, flags: Flags, details: &[u32]) -> Function {
        let mut details = SmallVec::from_slice(details);
        let mut op = op.clone();
        // Types and names are keys of one graph, so numbers that both share take their place.
        if let Op::Opaque(text, _) = op {
            details.push(self.text_number(self.programs.graphs[side].text(text).to_owned()));
            op = Op::Join;
        } else if let Some(ty) = op.stated_type() {
            details.push(self.type_number(side, std::mem::replace(ty, Type::MEM)));
        }
        Function::Operation(self.operations.insert_full(Operation { op, flags, details }).0 as u32)
    }

    /// Whether the two operands of `function` can be exchanged.
    pub fn commutes(&self, function: Function) -> bool {
        match function {
            Function::Fits(op, _) => op.is_commutative(),
            Function::Operation(number) => {
                let Operation { op, details, .. } = &self.operations[number as usize];
                op.is_commutative() && details.contains(&ON_BITS)
            }
            _ => false,
        }
    }

    /// A value that is no pointer, and has these very bits.
    pub fn plain(&self, bits: Term) -> Word {
        Word { bits, origin: self.nowhere, defined: self.yes, undef: self.no }
    }

    /// The value that `function` gives, which may be poison.
    pub fn result(&mut self, function: Function, sort: Sort, operands: &[Term]) -> Word {
        let bits = self.part(function, 0, self.bits_in(sort), operands);
        let origin = if sort == Sort::Pointer {
            self.part(function, 1, NAME, operands)
        } else {
            self.nowhere
        };
        Word { bits, origin, defined: self.part(function, 2, 1, operands), undef: self.no }
    }

    /// Like [`Model::result`], for a value that may also have undefined bits.
    pub fn anything(&mut self, function: Function, sort: Sort, operands: &[Term]) -> Word {
        Word { undef: self.part(function, 3, 1, operands), ..self.result(function, sort, operands) }
    }

    pub fn undef(&mut self, sort: Sort) -> Word {
        let bits = self.call(Function::Undef, self.bits_in(sort), &[]);
        Word { undef: self.yes, ..self.plain(bits) }
    }

    pub fn constant(&mut self, side: usize, ty: Type, constant: &Constant) -> Word {
        let sort = self.sort(side, ty);
        let bits = match (constant, sort) {
            (Constant::Undef, _) => return self.undef(sort),
            (Constant::Poison, _) | (Constant::Zero, Sort::Pointer) => {
                self.int(self.bits_in(sort), 0)
            }
            (Constant::Bits(bits), Sort::Bits(width)) => {
                self.int(width, bits.to_u64().unwrap_or(0))
            }
            _ => {
                let op = Op::Const(ty, constant.clone());
                let function = self.operation(side, &op, Flags::empty(), &[]);
                self.call(function, self.bits_in(sort), &[])
            }
        };
        let defined = if *constant == Constant::Poison { self.no } else { self.yes };
        Word { defined, ..self.plain(bits) }
    }

    /// A pointer to the start of what has this `origin`.
    pub fn start_of(&mut self, origin: Term) -> Word {
        let bits = self.call(Function::Address, self.pointer_bits, &[origin]);
        Word { origin, ..self.plain(bits) }
    }

    pub fn symbol_origin(&mut self, symbol: usize) -> Term {
        let (shared, number) = (&self.programs.symbols[symbol], symbol as u32);
        let (is_private, is_hidden) = (shared.is_private, shared.is_hidden);
        let object = Function::Object(Object { number, is_local: false, is_private, is_hidden });
        // A second name may lead to any variable that is not private.
        self.part(object, u8::from(!shared.is_object), NAME, &[])
    }

    pub fn symbol(&mut self, symbol: usize) -> Word {
        let origin = self.symbol_origin(symbol);
        self.start_of(origin)
    }

    pub fn choose_word(&mut self, condition: Term, yes: Word, no: Word) -> Word {
        if yes == no {
            return yes;
        }
        let mut choose = |a: Term, b: Term| if a == b { a } else { self.choose(condition, a, b) };
        let (origin, defined) = (choose(yes.origin, no.origin), choose(yes.defined, no.defined));
        let undef = choose(yes.undef, no.undef);
        Word { bits: self.choose_bits(condition, yes.bits, no.bits), origin, defined, undef }
    }

    /// That `word` is one value, as a predicate or an address must be.
    pub fn is_proper(&mut self, word: Word) -> Term {
        if word.undef == self.no {
            return word.defined;
        }
        let is_fixed = self.not(word.undef);
        self.and(word.defined, is_fixed)
    }
}
