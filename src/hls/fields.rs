//! Gives the top function a parameter for each field of the structs that it takes by value, and a
//! result that is the whole struct, whatever the calling convention made of them.
//!
//! The new function packs the fields and calls the old one. The program's own calls reach it through
//! an adapter that does the reverse, so that a simulation sees what the circuit does.

use super::memory::{alignment, is_restricted};
use crate::ir::{
    Access, BinaryOp, BuildError, Builder, CastOp, Constant, Copied, Field, FieldKind, Flags,
    Graph, Int, Node, Op, Record, Records, Signature, StructType, Type, TypeKind, Value,
};
use crate::passes::link;

type Built<T = ()> = Result<T, BuildError>;

/// The most bytes in a result. A larger struct is written to a memory.
const MOST_RESULT_BYTES: u32 = 128;

/// The function that takes the place and the name of `top`, or else `top`.
pub(super) fn spread(graph: &mut Graph, top: Node) -> Built<Node> {
    let signature = graph.symbol(top).and_then(|it| graph.types().signature(it.ty)).cloned();
    let (Some(mut records), Some(old)) = (graph.records(top), signature) else { return Ok(top) };
    records.result.take_if(|it| it.size > MOST_RESULT_BYTES);
    let mut next = 0;
    let mut is_apt = |it: &Record| {
        let follows = std::mem::replace(&mut next, it.carriers.end) <= it.carriers.start;
        follows
            && it.carriers.start + usize::from(it.is_indirect) <= it.carriers.end
            && next <= old.params.len()
            && it
                .fields
                .iter()
                .all(|field| !field.bits.is_empty() && field.bits.end.div_ceil(8) <= it.size)
    };
    if !records.result.iter().chain(&records.parameters).all(&mut is_apt) {
        return Err(BuildError::new("the note `records` does not suit the function"));
    }
    let is_idle = records.result.is_none() && records.parameters.is_empty();
    if is_idle {
        Ok(top)
    } else {
        graph.relink(|graph| Plan::new(graph, top, old, records)?.apply(graph))
    }
}

/// Where a parameter of the new function comes from.
#[derive(Clone, Copy)]
enum Origin {
    Parameter(usize),
    /// A record among the parameters, and a field of it.
    Field(usize, usize),
}

struct Plan {
    top: Node,
    old: Signature,
    records: Records,
    parameters: Vec<(Origin, Type)>,
    result: Option<Type>,
}

impl Plan {
    fn new(graph: &mut Graph, top: Node, old: Signature, records: Records) -> Built<Plan> {
        let b = &mut Builder::new(graph);
        let mut parameters = Vec::new();
        for (index, &ty) in old.params.iter().enumerate() {
            let carries = |it: &Record| it.carriers.contains(&index);
            match records.parameters.iter().enumerate().find(|(_, it)| carries(it)) {
                Some((number, record)) if record.carriers.start == index => {
                    for (at, field) in record.fields.iter().enumerate() {
                        parameters.push((Origin::Field(number, at), type_of(b, field)?));
                    }
                }
                None if !records.result.as_ref().is_some_and(carries) => {
                    parameters.push((Origin::Parameter(index), ty));
                }
                _ => {}
            }
        }
        let result =
            records.result.as_ref().map(|it| whole_type(b, it)).transpose()?.or(old.result);
        Ok(Plan { top, old, records, parameters, result })
    }

    fn apply(&self, graph: &mut Graph) -> Built<Node> {
        let (name, address) = (graph.symbol_name(self.top).to_owned(), graph.output(self.top, 0));
        let users = graph.users(address).to_vec();
        let inner = graph.intern(&format!("packed {name}"));
        graph.symbol_mut(self.top).expect("a function has a symbol").name = inner;
        let is_record = |it: &Copied| {
            self.records.parameters.iter().any(|own| own.carriers.contains(&it.argument))
        };
        let copied = graph.attributes(self.top).copied();
        if !copied.is_empty() && copied.iter().all(is_record) {
            // Its one caller gives it copies already.
            link::share_arguments(graph, self.top);
        }
        let line = graph.source_line(self.top);
        let b = &mut Builder::new(graph);
        line.inspect(|line| b.locate(&line.file, line.line, line.column));
        let types: Vec<Type> = self.parameters.iter().map(|it| it.1).collect();
        let new = b.function(&name, &types, self.result, |b, given| self.call_old(b, given))?;
        let adapter = b.function(
            &format!("adapted {name}"),
            &self.old.params,
            self.old.result,
            |b, given| self.call_new(b, new, given),
        )?;
        b.export(new)?;
        users.into_iter().for_each(|user| graph.set_origin(user, adapter));

        let new = graph.producer(new).expect("it is a function's address");
        let is_restricted = |&index: &usize| matches!(self.parameters[index].0, Origin::Parameter(old) if is_restricted(graph, self.top, old));
        let restricted: Vec<usize> = (0..types.len()).filter(is_restricted).collect();
        graph.restrict_parameters(new, &restricted);
        Ok(new)
    }

    /// The body of the new function.
    fn call_old(&self, b: &mut Builder, given: &[Value]) -> Built<Option<Value>> {
        let slots = self.records.parameters.iter().map(|record| self.slot(b, record));
        let slots: Vec<Value> = slots.collect::<Built<_>>()?;
        let mut arguments = vec![None; self.old.params.len()];
        for (&(origin, _), &value) in self.parameters.iter().zip(given) {
            match origin {
                Origin::Parameter(index) => {
                    b.name(value, &self.name_of(b.graph(), index))?;
                    arguments[index] = Some(value);
                }
                Origin::Field(number, at) => {
                    let record = &self.records.parameters[number];
                    let name = self.name_of(b.graph(), record.carriers.start);
                    let name = name.split('.').next().unwrap_or_default();
                    b.name(slots[number], name)?;
                    b.name(value, &format!("{name}{}", record.fields[at].path))?;
                    put_field(b, slots[number], &record.fields[at], value)?;
                }
            }
        }
        let result =
            self.records.result.as_ref().map(|it| Ok((it, self.slot(b, it)?))).transpose()?;
        for (record, slot) in self.records.parameters.iter().zip(slots).chain(result) {
            for (index, offset) in self.pieces(b.graph(), record) {
                let piece = if record.is_indirect {
                    Ok(slot)
                } else {
                    get(b, slot, offset, self.old.params[index])
                };
                arguments[index] = Some(piece?);
            }
        }
        let arguments: Vec<Value> = arguments.into_iter().flatten().collect();
        let returned = b.call(b.graph().output(self.top, 0), &arguments)?;
        let (Some((record, slot)), Some(ty)) = (result, self.result) else { return Ok(returned) };
        returned.filter(|_| !record.is_indirect).map(|it| put(b, slot, 0, it)).transpose()?;
        match &record.fields[..] {
            [only] => get_field(b, slot, only).map(Some),
            _ => get(b, slot, 0, ty).map(Some),
        }
    }

    /// The body of the adapter.
    fn call_new(&self, b: &mut Builder, new: Value, given: &[Value]) -> Built<Option<Value>> {
        let mut slots = Vec::new();
        for record in &self.records.parameters {
            let slot = self.slot(b, record)?;
            for (index, offset) in self.pieces(b.graph(), record) {
                match record.is_indirect {
                    true => copy(b, slot, given[index], record),
                    false => put(b, slot, offset, given[index]),
                }?;
            }
            slots.push(slot);
        }
        let argument = |&(origin, _): &(Origin, Type)| match origin {
            Origin::Parameter(index) => Ok(given[index]),
            Origin::Field(number, at) => {
                get_field(b, slots[number], &self.records.parameters[number].fields[at])
            }
        };
        let arguments: Vec<Value> = self.parameters.iter().map(argument).collect::<Built<_>>()?;
        let returned = b.call(new, &arguments)?;
        let (Some(record), Some(whole)) = (&self.records.result, returned) else {
            return Ok(returned);
        };
        let slot = self.slot(b, record)?;
        match &record.fields[..] {
            [only] => put_field(b, slot, only, whole),
            _ => put(b, slot, 0, whole),
        }?;
        if record.is_indirect {
            copy(b, given[record.carriers.start], slot, record)?;
        }
        self.old.result.map(|ty| get(b, slot, 0, ty)).transpose()
    }

    fn name_of(&self, graph: &Graph, index: usize) -> String {
        let name = graph.name(graph.arguments(graph.body(self.top))[index]);
        let name = name.map(|it| graph.text(it)).filter(|it| !it.starts_with('.'));
        name.map_or(format!("arg{index}"), str::to_owned)
    }

    /// The carriers of `record`, each with its offset.
    fn pieces(&self, graph: &Graph, record: &Record) -> Vec<(usize, u64)> {
        let (types, mut end) = (graph.types(), 0u64);
        let place = |index: usize| {
            let offset = end.next_multiple_of(types.align(self.old.params[index]));
            end = offset + types.size(self.old.params[index]);
            (index, offset)
        };
        record.carriers.clone().map(place).collect()
    }

    /// A local for `record`, with zeros for its bit-fields. A convention may pass more than its bytes.
    fn slot(&self, b: &mut Builder, record: &Record) -> Built<Value> {
        let words = u64::from(record.size).div_ceil(8) + u64::from(!record.is_indirect);
        let ty = b.ty(TypeKind::Array(words, Type::I64))?;
        let slot = b.value(Op::Alloca { ty, align: 16 }, &[])?;
        let is_whole =
            |it: &Field| it.bits.start.is_multiple_of(8) && it.bits.end.is_multiple_of(8);
        for field in record.fields.iter().filter(|&it| !is_whole(it)) {
            let (offset, ty) = room(b, field)?;
            b.int(ty, 0).and_then(|zero| put(b, slot, offset, zero))?;
        }
        Ok(slot)
    }
}

fn type_of(b: &mut Builder, field: &Field) -> Built<Type> {
    field.width().map_or(Ok(Type::PTR), |width| b.ty(TypeKind::Int(width)))
}

/// The type of a result: that of its only field, or else its fields and the bytes between them.
fn whole_type(b: &mut Builder, record: &Record) -> Built<Type> {
    if let [only] = &record.fields[..] {
        return type_of(b, only);
    }
    let (mut fields, mut done) = (Vec::new(), 0);
    // An integer of an odd size would be padded, so it comes byte by byte.
    let is_even =
        |it: &&Field| it.bits.start.is_multiple_of(8) && matches!(it.bits.len(), 16 | 32 | 64);
    for field in record.fields.iter().filter(is_even) {
        fields.extend((done..field.bits.start).step_by(8).map(|_| Type::I8));
        fields.push(if field.kind == FieldKind::Pointer { Type::PTR } else { room(b, field)?.1 });
        done = field.bits.end;
    }
    fields.extend((done..8 * record.size).step_by(8).map(|_| Type::I8));
    b.ty(TypeKind::Struct(StructType { name: None, fields, packed: true }))
}

/// The offset of the bytes that hold `field`, and an integer type of their size.
fn room(b: &mut Builder, field: &Field) -> Built<(u64, Type)> {
    let (first, end) = (field.bits.start / 8, field.bits.end.div_ceil(8));
    Ok((first.into(), b.ty(TypeKind::Int(8 * (end - first)))?))
}

fn get_field(b: &mut Builder, slot: Value, field: &Field) -> Built<Value> {
    let (offset, ty) = room(b, field)?;
    let Some(width) = field.width() else { return get(b, slot, offset, Type::PTR) };
    let (bytes, shift) = (get(b, slot, offset, ty)?, b.int(ty, (field.bits.start % 8).into())?);
    let value = b.binary(BinaryOp::LShr, bytes, shift)?;
    resize(b, value, width, false)
}

fn put_field(b: &mut Builder, slot: Value, field: &Field, mut value: Value) -> Built {
    let (offset, ty) = room(b, field)?;
    let bits = 8 * b.graph().types().store_size(ty) as u32;
    if field.kind != FieldKind::Pointer {
        value = resize(b, value, bits, matches!(field.kind, FieldKind::Signed(_)))?;
    }
    if field.bits.len() < bits as usize {
        let shift =
            b.constant(ty, Constant::Bits(Int::new(bits, (field.bits.start % 8).into())))?;
        let (own, others) = (b.binary(BinaryOp::Shl, value, shift)?, get(b, slot, offset, ty)?);
        value = b.binary(BinaryOp::Or, own, others)?;
    }
    put(b, slot, offset, value)
}

fn resize(b: &mut Builder, value: Value, width: u32, is_signed: bool) -> Built<Value> {
    let (from, ty) = (b.graph().types().width(b.graph().ty(value)), b.ty(TypeKind::Int(width))?);
    let cast = CastOp::resizing(from.unwrap_or(width), width, is_signed);
    cast.map_or(Ok(value), |cast| b.cast(cast, value, ty))
}

fn at(b: &mut Builder, slot: Value, offset: u64) -> Built<(Value, Access)> {
    let index = b.int(Type::I32, offset.into())?;
    Ok((b.element(Type::I8, slot, index)?, Access::plain(alignment(8, offset) as u32)))
}

/// The parts of an aggregate, with their offsets. Accessed one by one, they can stay in registers.
fn parts(b: &Builder, ty: Type) -> Option<Vec<(Type, u64)>> {
    let types = b.graph().types();
    let is_whole = matches!(types.kind(ty), TypeKind::Struct(_) | TypeKind::Array(..));
    is_whole.then(|| (0..).map_while(|index| types.element(ty, index)).collect())
}

fn get(b: &mut Builder, slot: Value, offset: u64, ty: Type) -> Built<Value> {
    if let Some(parts) = parts(b, ty) {
        let parts = parts.into_iter().map(|(ty, inner)| get(b, slot, offset + inner, ty));
        return parts.collect::<Built<Vec<_>>>().and_then(|it| b.value(Op::Aggregate(ty), &it));
    }
    at(b, slot, offset).and_then(|(address, access)| b.value(Op::Load(ty, access), &[address]))
}

fn put(b: &mut Builder, slot: Value, offset: u64, value: Value) -> Built {
    if let Some(parts) = parts(b, b.graph().ty(value)) {
        return parts.into_iter().zip(0..).try_for_each(|((_, inner), index)| {
            let part = b.value(Op::Extract([index].into()), &[value])?;
            put(b, slot, offset + inner, part)
        });
    }
    let (address, access) = at(b, slot, offset)?;
    b.op(Op::Store(access), Flags::empty(), &[address, value]).map(drop)
}

fn copy(b: &mut Builder, to: Value, from: Value, record: &Record) -> Built {
    let (op, size) =
        (Op::MemCopy { overlap: false, volatile: false }, b.int(Type::I32, record.size.into())?);
    b.op(op, Flags::empty(), &[to, from, size]).map(drop)
}
