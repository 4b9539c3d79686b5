//! Interned types, and their sizes in memory.

use std::fmt;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;

use super::typing::is_data;
use super::{Int, Layout, limits, spelled};

/// A type interned in a graph's [`Types`]. The associated constants are valid in every graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u32);

impl Type {
    /// A memory state.
    pub const MEM: Type = Type(0);
    /// The I/O state.
    pub const IO: Type = Type(1);
    /// A pointer into address space 0.
    pub const PTR: Type = Type(2);
    /// A truth value, which is also the predicate of a two-way choice.
    pub const I1: Type = Type(3);
    /// An 8-bit integer.
    pub const I8: Type = Type(4);
    /// A 16-bit integer.
    pub const I16: Type = Type(5);
    /// A 32-bit integer.
    pub const I32: Type = Type(6);
    /// A 64-bit integer.
    pub const I64: Type = Type(7);

    /// Whether values of this type order effects instead of carrying data.
    pub fn is_state(self) -> bool {
        self == Type::MEM || self == Type::IO
    }
}

/// What a [`Type`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TypeKind {
    /// A memory state.
    Mem,
    /// The I/O state.
    Io,
    /// The predicate of a choice among three or more arms. Two arms are chosen by an `i1`.
    Control(u32),
    /// An integer of this many bits.
    Int(u32),
    /// A floating-point number.
    Float(FloatKind),
    /// A pointer into this address space.
    Pointer(u32),
    /// This many elements, one after the other.
    Array(u64, Type),
    /// This many scalar lanes.
    Vector(u32, Type),
    /// A record.
    Struct(StructType),
    /// What a symbol holds if it is a function. No value has this type.
    Function(Signature),
    /// A type known only by name, such as a struct that is declared but not defined.
    Opaque(Box<str>),
}

impl TypeKind {
    /// The name of a named struct or an opaque type.
    pub fn name(&self) -> Option<&str> {
        match self {
            TypeKind::Struct(record) => record.name.as_deref(),
            TypeKind::Opaque(name) => Some(name),
            _ => None,
        }
    }

    /// The types that this one is made of.
    fn parts(&self) -> impl Iterator<Item = Type> {
        let (list, last) = match self {
            TypeKind::Array(_, of) | TypeKind::Vector(_, of) => (&[][..], Some(*of)),
            TypeKind::Struct(record) => (&record.fields[..], None),
            TypeKind::Function(signature) => (&signature.params[..], signature.result),
            _ => (&[][..], None),
        };
        list.iter().copied().chain(last)
    }
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum FloatKind {
    /// IEEE binary16.
    Half,
    /// The 16-bit "brain" format.
    BFloat,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
    /// The x87's extended precision.
    #[strum(serialize = "x86_fp80")]
    X87,
    /// IEEE binary128.
    Fp128,
    /// PowerPC's pair of doubles.
    #[strum(serialize = "ppc_fp128")]
    DoubleDouble,
}

impl FloatKind {
    /// The width of the encoding.
    pub fn bits(self) -> u32 {
        match self {
            FloatKind::Half | FloatKind::BFloat => 16,
            FloatKind::Float => 32,
            FloatKind::Double => 64,
            FloatKind::X87 => 80,
            FloatKind::Fp128 | FloatKind::DoubleDouble => 128,
        }
    }
}

/// The fields of a record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    /// Records with different names are different types.
    pub name: Option<Box<str>>,
    /// The fields' types.
    pub fields: Vec<Type>,
    /// Whether the fields follow each other without padding.
    pub packed: bool,
}

/// What a function takes and returns, besides the two states that every function does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters' types.
    pub params: Vec<Type>,
    /// The result's type, if there is a result.
    pub result: Option<Type>,
    /// Whether a call may pass further arguments.
    pub variadic: bool,
}

/// A type's place in memory. Sizes saturate, so an absurd type is too big, never small.
#[derive(Clone, Debug)]
struct Shape {
    store_size: u64,
    align: u64,
    offsets: Vec<u64>,
}

#[derive(Clone, Debug)]
struct TypeData {
    shape: Shape,
    depth: usize,
    is_valid: bool,
    /// How many older types have the same name.
    serial: u32,
}

/// The types of a graph.
#[derive(Clone, Debug)]
pub struct Types {
    layout: Layout,
    table: IndexMap<TypeKind, TypeData, DefaultHashBuilder>,
    /// The last serial given out for each name.
    names: HashMap<Box<str>, u32>,
}

impl Types {
    pub(super) fn new(layout: Layout) -> Self {
        let mut types = Types { layout, table: IndexMap::default(), names: HashMap::new() };
        let fixed = [TypeKind::Mem, TypeKind::Io, TypeKind::Pointer(0)];
        for kind in fixed.into_iter().chain([1, 8, 16, 32, 64].map(TypeKind::Int)) {
            types.intern(kind);
        }
        types
    }

    /// The target's data layout.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Interns `kind`.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if let Some(ty) = self.find(&kind) {
            return ty;
        }
        let lanes = if let TypeKind::Vector(lanes, _) = kind { Some(lanes) } else { None };
        let serial = kind.name().map_or(0, |name| {
            *self.names.entry(name.into()).and_modify(|last| *last += 1).or_insert(0)
        });
        let data = TypeData {
            shape: self.shape_of(&kind),
            depth: self.depth_of(&kind),
            is_valid: self.check(&kind).is_ok(),
            serial,
        };
        let ty = Type(self.table.insert_full(kind, data).0 as u32);
        // Comparisons and address arithmetic yield these, and typing cannot intern.
        if let Some(lanes) = lanes {
            self.intern(TypeKind::Vector(lanes, Type::I1));
            self.intern(TypeKind::Vector(lanes, Type::PTR));
        }
        ty
    }

    /// Interns `kind`, or says why there can be no such type.
    pub(crate) fn try_intern(&mut self, kind: TypeKind) -> Result<Type, String> {
        self.check(&kind).map(|()| self.intern(kind))
    }

    /// Why no node can have the type `ty`, if none can.
    pub(super) fn check_interned(&self, ty: Type) -> Result<(), String> {
        match self.table.get_index(ty.0 as usize) {
            Some((_, data)) if data.is_valid => Ok(()),
            Some((kind, _)) => self.check(kind),
            None => Err("the type is not in the graph".to_owned()),
        }
    }

    fn check(&self, kind: &TypeKind) -> Result<(), String> {
        kind.parts().try_for_each(|part| self.check_interned(part))?;
        use TypeKind::{Control, Float, Pointer, Vector};
        let is_scalar =
            |ty: Type| matches!(self.kind(ty), TypeKind::Int(_) | Float(_) | Pointer(_));
        Err(match *kind {
            TypeKind::Int(width) if !(1..=Int::MAX_WIDTH).contains(&width) => {
                format!("an integer has 1 to {} bits", Int::MAX_WIDTH)
            }
            Control(arms) if !(3..=limits::ARMS).contains(&arms) => {
                format!("a control type has 3 to {} arms; an i1 chooses between two", limits::ARMS)
            }
            Vector(lanes, of) if !(1..=limits::LANES).contains(&lanes) || !is_scalar(of) => {
                format!("a vector has 1 to {} integers, floats or pointers", limits::LANES)
            }
            _ if !kind.parts().all(|part| is_data(self, part)) => {
                "a state or function cannot be part of a type".to_owned()
            }
            _ if self.depth_of(kind) > limits::TYPE_DEPTH => {
                format!("types nest more than {} deep", limits::TYPE_DEPTH)
            }
            _ => return Ok(()),
        })
    }

    /// Every type, each after those that it is made of.
    pub fn iter(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.table.len() as u32).map(Type)
    }

    /// How deeply types nest in `ty`.
    pub(crate) fn depth(&self, ty: Type) -> usize {
        self.table[ty.0 as usize].depth
    }

    fn depth_of(&self, kind: &TypeKind) -> usize {
        kind.parts().map(|part| self.table[part.0 as usize].depth + 1).max().unwrap_or(0)
    }

    pub(super) fn find(&self, kind: &TypeKind) -> Option<Type> {
        self.table.get_index_of(kind).map(|index| Type(index as u32))
    }

    /// The integer type of `width` bits.
    pub fn int(&mut self, width: u32) -> Type {
        self.intern(TypeKind::Int(width))
    }

    /// The type that chooses among `arms` arms.
    pub fn predicate(&mut self, arms: u32) -> Type {
        if arms == 2 { Type::I1 } else { self.intern(TypeKind::Control(arms)) }
    }

    /// The type of a function that is not variadic.
    pub fn function(&mut self, params: &[Type], result: Option<Type>) -> Type {
        self.intern(TypeKind::Function(Signature {
            params: params.into(),
            result,
            variadic: false,
        }))
    }

    /// What `ty` is.
    pub fn kind(&self, ty: Type) -> &TypeKind {
        self.table.get_index(ty.0 as usize).expect("the type belongs to this graph").0
    }

    /// The width of an integer type.
    pub fn width(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Int(width) = self.kind(ty) { Some(*width) } else { None }
    }

    /// The bits of an integer or a float.
    pub(crate) fn number_width(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Float(kind) = self.kind(ty) { Some(kind.bits()) } else { self.width(ty) }
    }

    /// Among how many arms a predicate type chooses.
    pub fn arms(&self, ty: Type) -> Option<u32> {
        match *self.kind(ty) {
            TypeKind::Int(1) => Some(2),
            TypeKind::Control(arms) => Some(arms),
            _ => None,
        }
    }

    /// The signature of a function type.
    pub fn signature(&self, ty: Type) -> Option<&Signature> {
        if let TypeKind::Function(signature) = self.kind(ty) { Some(signature) } else { None }
    }

    /// Whether `ty` is a pointer.
    pub fn is_pointer(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Pointer(_))
    }

    /// A vector's lane count and lane type; any other type is its own lane.
    pub fn lanes(&self, ty: Type) -> (Option<u32>, Type) {
        match *self.kind(ty) {
            TypeKind::Vector(lanes, lane) => (Some(lanes), lane),
            _ => (None, ty),
        }
    }

    /// The bits in a scalar or a vector. A control value counts as 32.
    pub fn bits(&self, ty: Type) -> Option<u64> {
        self.bits_of(self.kind(ty))
    }

    /// How many elements an array, vector or struct has.
    pub fn element_count(&self, ty: Type) -> Option<u64> {
        match self.kind(ty) {
            TypeKind::Array(count, _) => Some(*count),
            TypeKind::Vector(lanes, _) => Some(u64::from(*lanes)),
            TypeKind::Struct(record) => Some(record.fields.len() as u64),
            _ => None,
        }
    }

    /// The type and byte offset of an element of an array, vector or struct.
    pub fn element(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        if index >= self.element_count(ty)? {
            return None;
        }
        match *self.kind(ty) {
            TypeKind::Struct(ref record) => {
                Some((record.fields[index as usize], self.shape(ty).offsets[index as usize]))
            }
            TypeKind::Array(_, element) => {
                Some((element, index.saturating_mul(self.size(element))))
            }
            TypeKind::Vector(_, lane) => Some((lane, index * self.bits(lane)? / 8)),
            _ => None,
        }
    }

    /// The index of the last field of the struct `ty` that starts at or before `offset`.
    pub(crate) fn field_before(&self, ty: Type, offset: u64) -> Option<u64> {
        (self.shape(ty).offsets.partition_point(|&start| start <= offset) as u64).checked_sub(1)
    }

    /// The bytes that a load or store of `ty` touches.
    pub fn store_size(&self, ty: Type) -> u64 {
        self.shape(ty).store_size
    }

    /// The bytes from one `ty` to the next in an array.
    pub fn size(&self, ty: Type) -> u64 {
        round_up(self.store_size(ty), self.align(ty))
    }

    /// The alignment of `ty`, in bytes.
    pub fn align(&self, ty: Type) -> u64 {
        self.shape(ty).align
    }

    /// `ty` as messages and the `.rvsdg` text spell it. A named type is only its name.
    pub fn display(&self, ty: Type) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(ty, f))
    }

    pub(crate) fn display_list(&self, types: impl Iterator<Item = Type>) -> String {
        types.map(|ty| self.display(ty).to_string()).collect::<Vec<_>>().join(", ")
    }

    fn shape(&self, ty: Type) -> &Shape {
        &self.table[ty.0 as usize].shape
    }

    fn bits_of(&self, kind: &TypeKind) -> Option<u64> {
        match *kind {
            TypeKind::Int(width) => Some(width.into()),
            TypeKind::Control(_) => Some(32),
            TypeKind::Float(format) => Some(format.bits().into()),
            TypeKind::Pointer(space) => Some(self.layout.pointer_bits(space).into()),
            TypeKind::Vector(lanes, lane) => self.bits(lane)?.checked_mul(lanes.into()),
            _ => None,
        }
    }

    fn shape_of(&self, kind: &TypeKind) -> Shape {
        let bits = self.bits_of(kind).unwrap_or(0);
        let (store_size, align) = match *kind {
            TypeKind::Struct(ref record) => return self.struct_shape(record),
            TypeKind::Array(count, of) => (self.size(of).saturating_mul(count), self.align(of)),
            TypeKind::Pointer(space) => (bits.div_ceil(8), self.layout.pointer(space).1),
            TypeKind::Float(_) => (bits / 8, self.layout.align('f', bits)),
            TypeKind::Vector(..) => (bits.div_ceil(8), self.layout.align('v', bits)),
            _ => (bits.div_ceil(8), self.layout.int_align(bits)),
        };
        Shape { store_size, align, offsets: Vec::new() }
    }

    fn struct_shape(&self, record: &StructType) -> Shape {
        let (mut end, mut align, mut offsets) = (0, 1, Vec::new());
        for &field in &record.fields {
            let field_align = if record.packed { 1 } else { self.align(field) };
            let offset = round_up(end, field_align);
            offsets.push(offset);
            end = offset.saturating_add(self.size(field));
            align = align.max(field_align);
        }
        Shape { store_size: round_up(end, align), align, offsets }
    }

    fn write(&self, ty: Type, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[Type]| self.display_list(types.iter().copied());
        match self.kind(ty) {
            TypeKind::Mem => f.write_str("mem"),
            TypeKind::Io => f.write_str("io"),
            TypeKind::Control(arms) => write!(f, "ctl{arms}"),
            TypeKind::Int(width) => write!(f, "i{width}"),
            TypeKind::Float(format) => write!(f, "{format}"),
            TypeKind::Pointer(0) => f.write_str("ptr"),
            TypeKind::Pointer(space) => write!(f, "ptr{space}"),
            TypeKind::Array(count, of) => write!(f, "[{count} x {}]", self.display(*of)),
            TypeKind::Vector(lanes, of) => write!(f, "<{lanes} x {}>", self.display(*of)),
            TypeKind::Struct(StructType { name: Some(name), .. }) | TypeKind::Opaque(name) => {
                write!(f, "${}", spelled(name, self.table[ty.0 as usize].serial))
            }
            TypeKind::Struct(StructType { fields, packed, .. }) => {
                write!(f, "{}{{{}}}", if *packed { "packed " } else { "" }, list(fields))
            }
            TypeKind::Function(Signature { params, result, variadic }) => {
                let more = match (variadic, params.is_empty()) {
                    (false, _) => "",
                    (true, true) => "...",
                    (true, false) => ", ...",
                };
                write!(f, "fn({}{more})", list(params))?;
                result.map_or(Ok(()), |result| write!(f, " -> {}", self.display(result)))
            }
        }
    }
}

fn round_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
