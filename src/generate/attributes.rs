//! Attributes and linkages that are true of what they stand on, and constructors.

use super::{Context, Generator, Result};
use crate::ir::{Builder, Constant, Op, StructType, Traits, Type, TypeKind, Value};

/// Notes, as the reader of LLVM IR leaves them.
pub(super) type Notes = Vec<(String, String)>;

/// None of these changes what a function does, and each forbids something to some pass.
const ATTRIBUTES: [(&str, Traits); 9] = [
    ("noinline", Traits::NO_INLINE),
    ("alwaysinline", Traits::ALWAYS_INLINE),
    ("noinline optnone", Traits::NO_INLINE),
    ("noduplicate", Traits::NO_INLINE),
    ("convergent", Traits::empty()),
    ("nomerge", Traits::empty()),
    ("ssp", Traits::empty()),
    ("null_pointer_is_valid", Traits::empty()),
    ("\"no-builtins\" cold", Traits::empty()),
];

const LINKAGES: [(&str, Traits); 3] = [
    ("weak", Traits::INTERPOSABLE),
    ("weak_odr", Traits::empty()),
    ("linkonce_odr", Traits::DISCARDABLE),
];

impl Generator<'_> {
    /// Gives a function, whose body has this context, its traits and notes besides these.
    pub(super) fn describe(
        &mut self,
        b: &mut Builder,
        function: Value,
        context: Context,
        (mut traits, mut notes): (Traits, Notes),
    ) -> Result<()> {
        if self.options.attributes && self.one_in(3) {
            let (words, meaning) = self.choose(&ATTRIBUTES);
            notes.push(("attributes".into(), words.into()));
            traits |= meaning;
        } else if self.one_in(2) {
            traits |= self.choose(&[Traits::NO_INLINE, Traits::ALWAYS_INLINE]);
        }
        // With secrets, any loop may call `rv_loop_bound`.
        if self.options.attributes && !(context.may_print || self.options.secrets) && self.one_in(2)
        {
            traits |= Traits::NO_IO;
            traits.set(Traits::NO_WRITE, !(context.may_touch_memory && context.may_write));
            traits.set(Traits::NO_READ, !context.may_touch_memory);
        }
        self.link(b, function, (traits, notes))
    }

    /// Gives a symbol these traits and notes, and perhaps exports it with some linkage.
    pub(super) fn link(
        &mut self,
        b: &mut Builder,
        symbol: Value,
        (mut traits, mut notes): (Traits, Notes),
    ) -> Result<()> {
        if self.one_in(4) {
            b.export(symbol)?;
            if self.options.attributes && self.one_in(2) {
                let (linkage, meaning) = self.choose(&LINKAGES);
                notes.push(("linkage".into(), linkage.into()));
                traits |= meaning;
            }
        }
        self.annotate(b, symbol, notes);
        b.set_traits(symbol, traits)
    }

    /// Puts notes on the symbol at `address`, once the graph is built.
    pub(super) fn annotate(&mut self, b: &Builder, address: Value, notes: Notes) {
        self.notes.extend(b.graph().symbol_node(address).map(|node| (node, notes)));
    }

    /// A list of one or two functions that run before `main`, or of one that runs after it.
    pub(super) fn around_main(&mut self, b: &mut Builder, is_before: bool) -> Result<()> {
        let list = if is_before { "ctors" } else { "dtors" };
        let context = Context { may_print: !is_before, ..self.top() };
        let mut functions = Vec::new();
        // LLVM leaves the order of equal priorities open.
        let priorities = self.choose(&[[65535, 200], [101, 65535]]);
        let count = 1 + usize::from(is_before && self.one_in(2));
        for (index, &priority) in priorities[..count].iter().enumerate() {
            let size = 1 + self.below(4) as u32;
            let function = b.function(&format!("{list}.{index}"), &[], None, |b, _| {
                self.scoped(context, |this| this.startup(b, size)).map(|()| None)
            })?;
            functions.push((priority, function));
        }
        let fields = vec![Type::I32, Type::PTR, Type::PTR];
        let row = b.ty(TypeKind::Struct(StructType { name: None, fields, packed: false }))?;
        let table = b.ty(TypeKind::Array(functions.len() as u64, row))?;
        let address = b.global(&format!("llvm.global_{list}"), table, |b| {
            let mut rows = Vec::new();
            for (priority, function) in functions {
                let (priority, null) =
                    (b.int(Type::I32, priority)?, b.constant(Type::PTR, Constant::Zero)?);
                rows.push(b.value(Op::Aggregate(row), &[priority, function, null])?);
            }
            b.value(Op::Aggregate(table), &rows)
        })?;
        self.annotate(b, address, vec![("linkage".into(), "appending".into())]);
        b.export(address)
    }

    /// A body that leaves its mark on a variable, or prints one.
    fn startup(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let place = self.place();
        let cell = self.cell(b, place)?;
        let old = b.load(cell.ty, cell.address)?;
        self.pool.integers.push(old);
        self.statements(b, size)?;
        let new = self.digest(b, cell.ty)?;
        if cell.is_writable {
            b.store(cell.address, new)?;
        }
        if self.context.may_print { self.print(b, new) } else { Ok(()) }
    }
}
