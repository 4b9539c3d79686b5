//! Old values, forms and addresses as new ones, and the slots that hold them for each lane.

use super::{Axis, Emitter, Slot, WIDTH, place};
use crate::analysis::affine::{Affine, Atom, Located};
use crate::analysis::nest::holds;
use crate::hls::parallel::survey::is_made_outside;
use crate::ir::{
    Access, BinaryOp, Condition, Constant, Flags, Intrinsic, Node, Op, Type, TypeKind, Value, Words,
};

impl Emitter<'_> {
    /// Where the old `value` comes from, past the loops and branches that only hand it on.
    pub(super) fn origin(&self, value: Value) -> Value {
        let (old, source) = (self.old, self.old.source(value));
        let theta = old.producer(source).filter(|&node| old.is_theta(node));
        let passed = theta.and_then(|it| {
            old.loop_vars(it).find(|var| var.output == source && var.is_invariant())
        });
        passed.map_or(source, |var| self.origin(var.initial))
    }

    /// What the old `value` is now, in this region or one around it.
    pub(super) fn get(&mut self, value: Value) -> Value {
        let (old, value) = (self.old, self.origin(value));
        match (old.ty(value), old.constant(value)) {
            (Type::MEM, _) => self.memory,
            (Type::IO, _) => self.io,
            (ty, Some(constant)) => self.new.value(Op::Const(ty, constant.clone()), &[]),
            (Type::PTR, None) if let Some(at) = self.counter(value) => self.address(&at),
            (_, None) if let Some(at) = self.counter(value) => {
                let form = self.translate(&at.offset);
                let wide = self.spell(&form, at.bits < WIDTH);
                let own = self.new.fit(wide, at.bits);
                self.name_after(own, value);
                own
            }
            _ => self.scope.values.get(&value).copied().unwrap_or(value),
        }
    }

    pub(super) fn name_after(&mut self, new: Value, old: Value) {
        let graph = &mut *self.new.graph;
        if graph.constant(new).is_none() {
            graph.set_name(new, graph.name(new).or(self.old.name(old)));
        }
    }

    /// The form of a loop variable, if it can be computed from that.
    pub(super) fn counter(&self, variable: Value) -> Option<Located> {
        let at = self.survey.counters.get(&variable)?;
        let has_base = at.base == variable || self.is_at_hand(at.base);
        (has_base && self.can_spell(&at.offset)).then(|| at.clone())
    }

    /// Whether the old `value` is there for all lanes alike.
    pub(super) fn is_at_hand(&self, value: Value) -> bool {
        self.scope.strips.first().is_none_or(|&theta| !holds(self.old, theta, value))
    }

    pub(super) fn can_spell(&self, form: &Affine) -> bool {
        self.scope.strips.first().is_none_or(|&theta| is_made_outside(self.old, theta, form))
    }

    /// An old form in new values and axes.
    pub(super) fn translate(&mut self, form: &Affine) -> Affine {
        form.substituted(|atom| match atom {
            Atom::Iteration(theta) => self.scope.iterations.get(&theta).cloned(),
            Atom::Value(value, signed) => {
                let new = Atom::Value(self.get(value), signed);
                self.scope.ranges.extend(self.survey.range(atom).map(|range| (new, range)));
                Some(Affine::of(new, 1))
            }
            Atom::One => None,
        })
    }

    /// A new form where the code at hand is on its axes.
    pub(super) fn placed(&self, form: &Affine) -> Affine {
        form.substituted(|atom| self.scope.places.get(&atom).cloned())
    }

    /// Computes a new form, which must not wrap around if it `is_exact`.
    pub(super) fn spell(&mut self, form: &Affine, is_exact: bool) -> Value {
        let flags = if is_exact { Flags::NSW } else { Flags::empty() };
        self.placed(form).spell(&mut self.new, (WIDTH, flags), |logic, atom| match atom {
            Atom::Value(value, signed) => logic.resize(&value, WIDTH, signed),
            _ => unreachable!("a new form has only values"),
        })
    }

    /// Whether a new form is at least 0. Lanes share all but the comparison.
    pub(super) fn holds(&mut self, form: &Affine) -> Value {
        let (varying, constant) = self.placed(form).without_constant();
        let (sum, least) = (self.spell(&varying, true), self.new.int(WIDTH, -constant));
        self.new.compare(Condition::Sge, &sum, &least)
    }

    /// The greater of `form` and 0. It is used only as far as one past `last`, if there is that.
    pub(super) fn at_least_zero(&mut self, form: &Affine, last: Option<i128>) -> Affine {
        let both = [self.spell(form, true), self.new.int(WIDTH, 0)];
        let atom = Atom::Value(self.new.value(Op::Intrinsic(Intrinsic::SMax), &both), true);
        self.scope.ranges.extend(last.map(|last| (atom, (0, last + 1))));
        Affine::of(atom, 1)
    }

    /// The greatest multiple of `strip` up to `form`, which is from 0 to `last`.
    pub(super) fn rounded_down(&mut self, form: &Affine, strip: u64, last: Option<i128>) -> Affine {
        let (wide, strip) = (self.spell(form, true), i128::from(strip));
        let narrow = last.map_or(wide, |last| self.new.fit(wide, last.max(strip).ilog2() + 1));
        let strips = Atom::Value(self.new.with(BinaryOp::UDiv, narrow, strip), false);
        self.scope.ranges.extend(last.map(|last| (strips, (0, last / strip))));
        Affine::of(strips, strip)
    }

    /// Whether the old `theta` goes as far as this `iteration`, which is at least 0.
    pub(super) fn has_iteration(&mut self, theta: Node, iteration: &Affine) -> Value {
        self.scope.iterations.insert(theta, iteration.clone());
        let room = self.translate(self.survey.bound(theta).expect("the loop has a bound"));
        self.holds(&room)
    }

    /// Something that stands for an unknown from 0 up to `last`, and is never computed.
    pub(super) fn unknown(&mut self, last: i128) -> Atom {
        let atom = Atom::Value(self.new.value(Op::Const(Type::I64, Constant::Undef), &[]), true);
        self.scope.ranges.insert(atom, (0, last));
        atom
    }

    /// Where an old pointer with this form leads.
    pub(super) fn address(&mut self, at: &Located) -> Value {
        let (base, offset) = (self.get(at.base), self.translate(&at.offset));
        self.displaced(base, &offset, at.is_exact)
    }

    /// The address so many bytes beyond `base`. Its steps show how well it is aligned.
    pub(super) fn displaced(&mut self, base: Value, bytes: &Affine, is_exact: bool) -> Value {
        let bytes = self.placed(bytes);
        let unit = 1 << bytes.divisor().trailing_zeros().min(3);
        let ty = self.new.int_type(8 * unit);
        let index = self.spell(&bytes.over(unit.into()), is_exact);
        let index = self.new.fit(index, 8 * self.old.types().size(Type::PTR) as u32);
        let flags = if is_exact { Flags::INBOUNDS } else { Flags::empty() };
        self.new.node(Op::Gep(ty), flags, &[base, index])[0]
    }

    /// The address of an old load or store, unless it must be computed as it was.
    pub(super) fn address_of(&mut self, node: Node) -> Option<Value> {
        if let Some(cell) = self.scope.cells.get(&node).cloned() {
            return Some(self.element(&cell));
        }
        let at = &self.survey.accesses.get(&node)?.at;
        self.in_tile(node).or_else(|| self.is_spelled(at).then(|| self.address(at)))
    }

    /// Whether an old address can be computed from its form.
    pub(super) fn is_spelled(&self, at: &Located) -> bool {
        self.is_at_hand(at.base) && self.can_spell(&at.offset)
    }

    /// A new local array.
    pub(super) fn array(&mut self, ty: Type, count: u64, name: Option<&str>) -> Value {
        let graph = &mut *self.new.graph;
        let (align, name) = (graph.types().align(ty) as u32, name.map(|it| graph.intern(it)));
        let ty = graph.types_mut().intern(TypeKind::Array(count, ty));
        let array = self.new.value(Op::Alloca { ty, align }, &[]);
        self.new.graph.set_name(array, name);
        array
    }

    /// A slot for the old `value` along `axes`. Lanes are its last subscript, which banks can follow.
    pub(super) fn slot(&mut self, value: Value, axes: &[Axis]) -> Slot {
        let name = self.old.name(value).map_or("lanes", |name| self.old.text(name));
        self.slot_of(self.old.ty(value), name, axes)
    }

    pub(super) fn slot_of(&mut self, ty: Type, name: &str, axes: &[Axis]) -> Slot {
        let array = self.array(ty, axes.iter().map(|axis| axis.count).product(), Some(name));
        Slot { array, ty, index: place(axes) }
    }

    /// The address of the element at hand.
    pub(super) fn element(&mut self, slot: &Slot) -> Value {
        let index = self.spell(&slot.index, true);
        let index = self.new.fit(index, 8 * self.old.types().size(Type::PTR) as u32);
        self.new.node(Op::Gep(slot.ty), Flags::INBOUNDS, &[slot.array, index])[0]
    }

    pub(super) fn read(&mut self, slot: &Slot) -> Value {
        let address = self.element(slot);
        self.load(slot.ty, address, self.new.graph.types().align(slot.ty) as u32)
    }

    pub(super) fn write(&mut self, slot: &Slot, value: Value) {
        let address = self.element(slot);
        self.store(address, value, self.new.graph.types().align(slot.ty) as u32);
    }

    /// Loads `slot` from an address with this alignment, or stores it `back` there.
    pub(super) fn exchange(&mut self, slot: &Slot, (address, align): (Value, u32), back: bool) {
        if back {
            let value = self.read(slot);
            self.store(address, value, align);
        } else {
            let value = self.load(slot.ty, address, align);
            self.write(slot, value);
        }
    }

    pub(super) fn load(&mut self, ty: Type, address: Value, align: u32) -> Value {
        let op = Op::Load(ty, Access::plain(align));
        let outputs = self.new.node(op, Flags::empty(), &[address, self.memory, self.io]);
        self.memory = outputs[1];
        outputs[0]
    }

    pub(super) fn store(&mut self, address: Value, value: Value, align: u32) {
        let op = Op::Store(Access::plain(align));
        self.memory = self.new.value(op, &[address, value, self.memory, self.io]);
    }
}
