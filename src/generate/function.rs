//! The module: its imports, variables and functions, and the calls between them.

use super::memory::cells;
use super::pool::{Place, reduce, resize, with};
use super::{Context, Generator, Result};
use crate::interp::Inputs;
use crate::ir::{BinaryOp, Builder, Condition, Constant, Flags, Op, Traits, Type, TypeKind, Value};

/// How many values the volatile table holds.
pub(super) const UNKNOWNS: u64 = 8;
/// The most statements that one call site may run in one call of its function.
const CALL_COST: u64 = 3000;
/// How many calls deep a recursion goes at most.
const RECURSION: u64 = 4;

/// The addresses that every function can use.
#[derive(Default)]
pub(super) struct Library {
    pub output: Value,
    pub loop_bound: Value,
    pub reveal: Option<Value>,
    pub unknowns: Value,
    pub parties: Vec<Party>,
    functions: Vec<Function>,
}

/// A party's values all have one type, so they suit the program whichever path it takes.
pub(super) struct Party {
    pub input: Value,
    pub reads: u64,
    width: u32,
    signed: bool,
}

#[derive(Clone)]
struct Function {
    address: Value,
    integers: Vec<Type>,
    /// What a last parameter points to.
    pointee: Option<Place>,
    result: Option<Type>,
    /// Whether a first parameter says how much deeper to go.
    is_recursive: bool,
    context: Context,
    cost: u64,
}

impl Function {
    fn params(&self) -> Vec<Type> {
        let depth = self.is_recursive.then_some(Type::I32);
        depth
            .into_iter()
            .chain(self.integers.clone())
            .chain(self.pointee.map(|_| Type::PTR))
            .collect()
    }
}

impl Generator<'_> {
    pub(super) fn module(&mut self, b: &mut Builder) -> Result<Inputs> {
        self.choose_palette(b)?;
        self.imports(b)?;
        for index in 0..if self.options.memory { self.below(4) } else { 0 } {
            let global = self.global(b, &format!("g{index}"))?;
            self.pool.places.push(global);
        }
        let mut size = self.options.size;
        for index in 0..if self.options.calls { self.below(4) } else { 0 } {
            let share = 1 + self.below((size / 3 + 1).into()) as u32;
            size = size.saturating_sub(share);
            self.functions(b, &format!("f{index}"), share)?;
        }
        let context = Context {
            depth: 0,
            repeats: 1,
            may_print: true,
            may_touch_memory: self.options.memory,
        };
        let main = b.function("main", &[], Some(Type::I32), |b, _| {
            self.scoped(context, |this| this.main(b, size))
        })?;
        b.export(main)?;
        let parties = std::mem::take(&mut self.library.parties);
        let values = |party: &Party| {
            let read = |_| self.number(party.width).resize(64, party.signed).to_i64().unwrap_or(0);
            (0..party.reads).map(read).collect()
        };
        Ok(Inputs::from_values(&parties.iter().map(values).collect::<Vec<_>>()))
    }

    fn imports(&mut self, b: &mut Builder) -> Result<()> {
        let import = |b: &mut Builder, name: &str, param: Type, result: Option<Type>| {
            b.function_type(&[param], result).and_then(|ty| b.import(name, ty))
        };
        self.library.output = import(b, "rv_output", Type::I64, None)?;
        if !self.options.secrets {
            let ty = b.ty(TypeKind::Array(UNKNOWNS, Type::I64))?;
            let contents = (0..UNKNOWNS).map(|_| Constant::Bits(self.number(64))).collect();
            self.library.unknowns = b.global("unknowns", ty, |b| b.constant(ty, contents))?;
            return Ok(());
        }
        self.library.loop_bound = import(b, "rv_loop_bound", Type::I32, None)?;
        let reveal =
            self.options.reveal.then(|| import(b, "rv_reveal", Type::I64, Some(Type::I64)));
        self.library.reveal = reveal.transpose()?;
        let mut kinds = vec![
            (8, true),
            (8, false),
            (16, true),
            (16, false),
            (32, true),
            (32, false),
            (64, true),
        ];
        for _ in 0..2 + self.below(2) {
            let (width, signed) = kinds.swap_remove(self.below(kinds.len() as u64) as usize);
            let (name, ty) = (
                format!("rv_input_{}{width}", if signed { 'i' } else { 'u' }),
                b.ty(TypeKind::Int(width))?,
            );
            let input = import(b, &name, Type::I32, Some(ty))?;
            self.library.parties.push(Party { input, reads: 0, width, signed });
        }
        Ok(())
    }

    fn main(&mut self, b: &mut Builder, size: u32) -> Result<Option<Value>> {
        for _ in 0..3 + self.below(3) {
            let unknown = self.unknown(b)?;
            self.pool.integers.push(unknown);
        }
        let given = self.pool.integers.len();
        self.locals(b)?;
        let variables = self.pool.places.clone();
        self.statements(b, size)?;
        for value in self.pool.integers.split_off(given) {
            if !self.one_in(4) {
                self.print(b, value)?;
            }
        }
        for variable in variables.into_iter().filter(|place| place.is_writable) {
            if !self.one_in(4) {
                let sum = checksum(b, variable)?;
                self.print(b, sum)?;
            }
        }
        b.int(Type::I32, 0).map(Some)
    }

    fn locals(&mut self, b: &mut Builder) -> Result<()> {
        (0..if self.context.may_touch_memory { self.below(3) } else { 0 })
            .try_for_each(|_| self.local(b))
    }

    /// One function, or a recursive group of one or two.
    fn functions(&mut self, b: &mut Builder, name: &str, size: u32) -> Result<()> {
        let mut function = self.signature();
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
        let traits = self.choose(&[
            Traits::empty(),
            Traits::empty(),
            Traits::NO_INLINE,
            Traits::ALWAYS_INLINE,
        ]);
        b.set_traits(function.address, traits)?;
        if self.one_in(4) {
            b.export(function.address)?;
        }
        function.cost = (self.cost + 1) * if function.is_recursive { RECURSION } else { 1 };
        self.library.functions.push(function);
        Ok(())
    }

    fn signature(&mut self) -> Function {
        let may_touch_memory = self.options.memory && !self.one_in(3);
        let may_print = !self.options.secrets && self.one_in(2);
        let has_pointee = may_touch_memory && !self.pool.places.is_empty() && self.one_in(2);
        Function {
            address: Value::default(),
            integers: (0..=self.below(3)).map(|_| self.int_type()).collect(),
            pointee: has_pointee.then(|| self.place()),
            result: (!self.one_in(6)).then(|| self.int_type()),
            is_recursive: self.options.recursion && self.one_in(3),
            context: Context { depth: 0, repeats: 1, may_print, may_touch_memory },
            cost: 0,
        }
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
            let (integers, address) =
                params.split_at(params.len() - usize::from(like.pointee.is_some()));
            this.pool.integers.extend(integers);
            this.pool
                .places
                .extend(like.pointee.map(|place| Place { address: address[0], ..place }));
            this.locals(b)?;
            let before = this.below((size + 1).into()) as u32;
            this.statements(b, before)?;
            if like.is_recursive {
                this.recurse(b, like, params[0])?;
            }
            this.statements(b, size - before)?;
            like.result.map(|ty| this.digest(b, ty)).transpose()
        })
    }

    fn recurse(&mut self, b: &mut Builder, callee: &Function, depth: Value) -> Result<()> {
        let goes_deeper = with(b, Op::Compare(Condition::Sgt), depth, 0)?;
        let results = b.gamma(goes_deeper, |b, arm| match arm {
            0 => callee.result.iter().map(|&ty| self.integer(b, ty)).collect(),
            _ => {
                let depth = with(b, Op::Binary(BinaryOp::Sub), depth, 1)?;
                let arguments = self.arguments(b, callee, Some(depth))?;
                b.call(callee.address, &arguments).map(Vec::from_iter)
            }
        })?;
        self.pool.integers.extend(results);
        Ok(())
    }

    pub(super) fn call(&mut self, b: &mut Builder) -> Result<Option<Value>> {
        let Context { repeats, may_print, may_touch_memory, .. } = self.context;
        let suits = |f: &&Function| {
            f.cost * repeats <= CALL_COST
                && (may_print || !f.context.may_print)
                && (may_touch_memory || !f.context.may_touch_memory)
        };
        let callees: Vec<Function> = self.library.functions.iter().filter(suits).cloned().collect();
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
        let mut operands = self.arguments(b, &callee, depth)?;
        if !(self.options.aliasing && self.one_in(6)) {
            return b.call(callee.address, &operands);
        }
        let slot = b.alloca(Type::PTR)?;
        b.store(slot, callee.address)?;
        operands.insert(0, b.load(Type::PTR, slot)?);
        let op = Op::Call(b.function_type(&callee.params(), callee.result)?);
        Ok(b.op(op, Flags::empty(), &operands)?.pop())
    }

    fn arguments(
        &mut self,
        b: &mut Builder,
        callee: &Function,
        depth: Option<Value>,
    ) -> Result<Vec<Value>> {
        let mut arguments = Vec::from_iter(depth);
        for &ty in &callee.integers {
            arguments.push(self.integer(b, ty)?);
        }
        if let Some(wanted) = callee.pointee {
            let found = self.place_like(wanted.ty, wanted.count);
            arguments.push(found.filter(|place| place.is_writable).unwrap_or(wanted).address);
        }
        Ok(arguments)
    }
}

fn checksum(b: &mut Builder, place: Place) -> Result {
    let mut sum = b.int(Type::I64, 0)?;
    for cell in cells(b, place)? {
        let value = b.load(cell.ty, cell.address)?;
        let (value, scaled) =
            (resize(b, value, Type::I64, false)?, with(b, Op::Binary(BinaryOp::Mul), sum, 31)?);
        sum = b.binary(BinaryOp::Add, scaled, value)?;
    }
    Ok(sum)
}
