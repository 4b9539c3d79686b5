//! Functions, and the calls between them.

use super::attributes::Notes;
use super::kernel::LONG;
use super::memory::copy_all;
use super::pool::{Place, reduce, with};
use super::{Context, Generator, Result};
use crate::ir::{
    BinaryOp, Builder, Condition, Constant, Flags, Op, StructType, Traits, Type, TypeKind, Value,
};

/// The most statements that one call site may run in one call of its function.
const CALL_COST: u64 = 3000;
/// How many calls deep a recursion goes at most.
const RECURSION: u64 = 4;

#[derive(Clone)]
pub(super) struct Function {
    address: Value,
    /// Integers, and structs of them.
    values: Vec<Type>,
    /// What a last parameter points to.
    pointee: Option<(Place, Passing)>,
    result: Option<Type>,
    /// Whether a first parameter says how much deeper to go.
    is_recursive: bool,
    context: Context,
    cost: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Plain,
    /// Beside a second pointer, which may be the same.
    Paired,
    /// `byval`: the callee has a copy of its own.
    Copied,
    /// `noalias`: the caller makes a copy, and takes it back afterwards.
    Restricted,
}

impl Function {
    fn params(&self) -> Vec<Type> {
        let depth = self.is_recursive.then_some(Type::I32);
        depth
            .into_iter()
            .chain(self.values.clone())
            .chain(vec![Type::PTR; self.pointers()])
            .collect()
    }

    fn pointers(&self) -> usize {
        self.pointee.map_or(0, |(_, passing)| 1 + usize::from(passing == Passing::Paired))
    }

    /// What the function, and each call of it, says of the pointer.
    fn notes(&self, b: &Builder) -> Notes {
        let key = format!("param.{}", self.params().len() - 1);
        match self.pointee {
            Some((place, Passing::Copied)) => {
                let types = b.graph().types();
                let size = place.count * types.size(place.ty);
                let text = format!("byval([{size} x i8]) align {}", types.align(place.ty));
                vec![(key.clone(), text), (key + ".byval", size.to_string())]
            }
            Some((_, Passing::Restricted)) => vec![(key, "noalias".into())],
            _ => Vec::new(),
        }
    }

    fn traits(&self) -> Traits {
        match self.pointee {
            Some((_, Passing::Copied)) => Traits::FIXED_FRAME,
            _ => Traits::empty(),
        }
    }
}

impl Generator<'_> {
    /// One function, or a recursive group of one or two.
    pub(super) fn functions(&mut self, b: &mut Builder, name: &str, size: u32) -> Result<()> {
        let mut function = self.signature(b)?;
        let (params, result) = (function.params(), function.result);
        self.cost = 0;
        if function.is_recursive {
            let types = vec![b.function_type(&params, result)?; 1 + self.below(2) as usize];
            function.address = b.recursive(&types, |b, group| {
                let member = |index: usize| {
                    let next =
                        Function { address: group[(index + 1) % group.len()], ..function.clone() };
                    let size = size.div_ceil(group.len() as u32);
                    b.function(&format!("{name}.{index}"), &params, result, |b, params| {
                        self.body(b, &next, params, size)
                    })
                };
                (0..group.len()).map(member).collect()
            })?[0];
        } else {
            function.address = b.function(name, &params, result, |b, params| {
                self.body(b, &function, params, size)
            })?;
        }
        let remarks = (function.traits(), function.notes(b));
        self.describe(b, function.address, function.context, remarks)?;
        function.cost = (self.cost + 1) * if function.is_recursive { RECURSION } else { 1 };
        self.functions.push(function);
        Ok(())
    }

    fn signature(&mut self, b: &mut Builder) -> Result<Function> {
        let context = Context {
            may_touch_memory: self.options.memory && !self.one_in(3),
            may_print: !self.options.secrets && self.one_in(2),
            may_write: !self.one_in(4),
            ..self.top()
        };
        let is_recursive = self.options.recursion && self.one_in(3);
        let has_pointee =
            context.may_touch_memory && !self.pool.places.is_empty() && !self.one_in(3);
        let pointee = has_pointee.then(|| {
            let place = self.place();
            let is_plain = is_recursive || place.count >= LONG || !context.may_write;
            match self.below(4) {
                0 if self.options.structs && !is_plain => (place, Passing::Copied),
                1 if self.options.attributes && !is_plain => (place, Passing::Restricted),
                2 if self.options.aliasing => (place, Passing::Paired),
                _ => (place, Passing::Plain),
            }
        });
        Ok(Function {
            address: Value::default(),
            values: (0..=self.below(3)).map(|_| self.value_type(b)).collect::<Result<_>>()?,
            pointee,
            result: (!self.one_in(6)).then(|| self.value_type(b)).transpose()?,
            is_recursive,
            context,
            cost: 0,
        })
    }

    fn value_type(&mut self, b: &mut Builder) -> Result<Type> {
        if !(self.options.structs && self.one_in(6)) {
            return Ok(self.int_type());
        }
        let fields = vec![self.int_type(), self.int_type()];
        b.ty(TypeKind::Struct(StructType { name: None, fields, packed: false }))
    }

    /// An integer from `field`, or a struct of them.
    fn assemble(
        &mut self,
        b: &mut Builder,
        ty: Type,
        field: fn(&mut Self, &mut Builder, Type) -> Result,
    ) -> Result {
        let TypeKind::Struct(record) = b.graph().types().kind(ty).clone() else {
            return field(self, b, ty);
        };
        let mut whole = b.constant(ty, self.choose(&[Constant::Poison, Constant::Undef]))?;
        for (index, ty) in (0..).zip(record.fields) {
            let part = field(self, b, ty)?;
            whole = b.value(Op::Insert([index].into()), &[whole, part])?;
        }
        Ok(whole)
    }

    /// Brings an integer into scope, or the fields of a struct.
    fn take_apart(&mut self, b: &mut Builder, value: Value) -> Result<()> {
        let Some(count) = b.graph().types().element_count(b.graph().ty(value)) else {
            self.pool.integers.push(value);
            return Ok(());
        };
        for index in 0..count as u32 {
            self.pool.integers.push(b.value(Op::Extract([index].into()), &[value])?);
        }
        Ok(())
    }

    /// The body of a function like `like`, which it calls if that is recursive.
    fn body(
        &mut self,
        b: &mut Builder,
        like: &Function,
        params: &[Value],
        size: u32,
    ) -> Result<Option<Value>> {
        self.scoped(like.context, |this| {
            let (values, address) = params.split_at(params.len() - like.pointers());
            values.iter().try_for_each(|&value| this.take_apart(b, value))?;
            if let Some((place, passing)) = like.pointee {
                let is_own = matches!(passing, Passing::Copied | Passing::Restricted);
                let is_writable = (place.is_writable || is_own) && like.context.may_write;
                let places = Vec::from_iter(address.iter().map(|&address| Place {
                    address,
                    is_writable,
                    ..place
                }));
                this.pool.places.extend(&places);
                this.between_accesses(b, places[0], |this, b, _| {
                    let cell = this.cell(b, Place { count: 1, ..places[places.len() - 1] })?;
                    this.touch(b, cell, true)
                })?;
            }
            this.locals(b)?;
            let before = this.below((size + 1).into()) as u32;
            this.statements(b, before)?;
            if like.is_recursive {
                this.recurse(b, like, params[0])?;
            }
            this.statements(b, size - before)?;
            like.result.map(|ty| this.assemble(b, ty, Self::digest)).transpose()
        })
    }

    fn recurse(&mut self, b: &mut Builder, callee: &Function, depth: Value) -> Result<()> {
        let goes_deeper = with(b, Op::Compare(Condition::Sgt), depth, 0)?;
        let results = b.gamma(goes_deeper, |b, arm| match arm {
            0 => callee.result.iter().map(|&ty| self.assemble(b, ty, Self::integer)).collect(),
            _ => {
                let depth = with(b, Op::Binary(BinaryOp::Sub), depth, 1)?;
                self.scoped(self.context, |this| this.invoke(b, callee, Some(depth), false))
                    .map(Vec::from_iter)
            }
        })?;
        results.into_iter().try_for_each(|result| self.take_apart(b, result))
    }

    pub(super) fn call(&mut self, b: &mut Builder) -> Result<Option<Value>> {
        let Context { repeats, may_print, may_touch_memory, may_write, .. } = self.context;
        let suits = |f: &&Function| {
            f.cost * repeats <= CALL_COST
                && (may_print || !f.context.may_print)
                && (!f.context.may_touch_memory
                    || may_touch_memory && (may_write || !f.context.may_write))
        };
        let callees: Vec<Function> = self.functions.iter().filter(suits).cloned().collect();
        if callees.is_empty() {
            return self.arithmetic(b).map(Some);
        }
        let callee = self.choose(&callees);
        self.cost += callee.cost * repeats;
        let depth = match callee.is_recursive {
            false => None,
            true if self.options.secrets || self.one_in(2) => {
                Some(b.int(Type::I32, self.below(RECURSION).into())?)
            }
            true => Some(self.integer(b, Type::I32).and_then(|value| reduce(b, value, RECURSION))?),
        };
        let is_indirect = self.options.aliasing && self.one_in(6);
        let result = self.invoke(b, &callee, depth, is_indirect)?;
        result.into_iter().try_for_each(|result| self.take_apart(b, result)).map(|()| None)
    }

    fn invoke(
        &mut self,
        b: &mut Builder,
        callee: &Function,
        depth: Option<Value>,
        is_indirect: bool,
    ) -> Result<Option<Value>> {
        let mut operands = Vec::from_iter([callee.address].into_iter().chain(depth));
        if is_indirect {
            let slot = b.alloca(Type::PTR)?;
            b.store(slot, callee.address)?;
            operands[0] = b.load(Type::PTR, slot)?;
        }
        for &ty in &callee.values {
            operands.push(self.assemble(b, ty, Self::integer)?);
        }
        let Some((wanted, passing)) = callee.pointee else {
            return self.call_with(b, callee, &operands);
        };
        let place = self.like(wanted);
        if passing == Passing::Paired {
            operands.push(if self.one_in(3) { self.like(wanted) } else { place }.address);
        }
        self.between_accesses(b, place, |this, b, _| {
            if passing != Passing::Restricted {
                return this.call_with(b, callee, &[&operands[..], &[place.address]].concat());
            }
            let whole = b.ty(TypeKind::Array(place.count, place.ty))?;
            let copy = Place { address: b.alloca(whole)?, ..place };
            copy_all(b, copy, place.address)?;
            let result = this.call_with(b, callee, &[&operands[..], &[copy.address]].concat())?;
            if place.is_writable {
                copy_all(b, place, copy.address)?;
            }
            Ok(result)
        })
    }

    fn call_with(
        &mut self,
        b: &mut Builder,
        callee: &Function,
        operands: &[Value],
    ) -> Result<Option<Value>> {
        let op = Op::Call(b.function_type(&callee.params(), callee.result)?);
        let result = b.op(op, Flags::empty(), operands)?.pop();
        let call = b.graph().nodes(b.region()).next_back().expect("the call is the newest node");
        self.notes.push((call, callee.notes(b)));
        Ok(result)
    }

    /// A place that can be passed instead of `wanted`, or else that itself.
    fn like(&mut self, wanted: Place) -> Place {
        let found = self.place_like(wanted.ty, wanted.count).filter(|place| place.is_writable);
        self.as_allowed(Place { count: wanted.count, ..found.unwrap_or(wanted) })
    }
}
