//! The module as a whole: its imports and variables, `main`, and the function `kernel`.

use super::kernel::LONG;
use super::memory::cells;
use super::pool::{Axis, Place, resize, with};
use super::sorts::Order;
use super::{Context, Generator, Result};
use crate::interp::Inputs;
use crate::ir::{BinaryOp, Builder, Constant, Flags, Op, Type, TypeKind, Value};

/// How many values the volatile table holds.
pub(super) const UNKNOWNS: u64 = 8;
/// The elements that a pointer to `kernel` may be past its array's start.
const SLACK: u64 = 3;

/// The addresses that every function can use.
#[derive(Default)]
pub(super) struct Library {
    pub output: Value,
    pub loop_bound: Value,
    pub reveal: Option<Value>,
    pub unknowns: Value,
    pub parties: Vec<Party>,
    pub order: Option<Order>,
}

/// A party's values all have one type, so they suit the program whichever path it takes.
pub(super) struct Party {
    pub input: Value,
    pub reads: u64,
    width: u32,
    signed: bool,
}

/// The arrays that the kernels share, all of one shape.
#[derive(Clone, Copy)]
struct Arrays {
    ty: Type,
    length: u64,
    count: usize,
}

/// A function of pointers into the arrays, a count and a number.
#[derive(Clone, Copy)]
struct Kernel {
    address: Value,
    is_restricted: bool,
    count: Axis,
}

impl Generator<'_> {
    pub(super) fn module(&mut self, b: &mut Builder) -> Result<Inputs> {
        self.context = self.top();
        self.choose_palette(b)?;
        self.imports(b)?;
        let has_kernels = self.options.memory && self.below(100) < self.options.kernels.into();
        let arrays = has_kernels.then(|| self.shape_of_arrays(b)).transpose()?;
        self.globals(b, arrays)?;
        let mut size = self.options.size / if has_kernels { 2 } else { 1 };
        for index in 0..if self.options.calls { self.below(4) } else { 0 } {
            let share = 1 + self.below((size / 3 + 1).into()) as u32;
            size = size.saturating_sub(share);
            self.functions(b, &format!("f{index}"), share)?;
        }
        for is_before in [true, false] {
            if self.options.attributes && !self.pool.places.is_empty() && self.one_in(8) {
                self.around_main(b, is_before)?;
            }
        }
        let apart = arrays.filter(|_| self.options.calls && self.one_in(2));
        let kernel = apart.map(|arrays| self.kernel_function(b, arrays)).transpose()?;
        let has_sorts = self.options.sorts && self.options.memory;
        self.library.order = has_sorts.then(|| self.order_of_rows(b)).transpose()?;
        let main = b.function("main", &[], Some(Type::I32), |b, _| {
            self.scoped(self.top(), |this| this.main(b, size, arrays, kernel))
        })?;
        b.export(main)?;
        let parties = std::mem::take(&mut self.library.parties);
        let values = |party: &Party| {
            let read = |_| self.number(party.width).resize(64, party.signed).to_i64().unwrap_or(0);
            (0..party.reads).map(read).collect()
        };
        Ok(Inputs::from_values(&parties.iter().map(values).collect::<Vec<_>>()))
    }

    /// The context of `main`.
    pub(super) fn top(&self) -> Context {
        Context {
            repeats: 1,
            may_print: true,
            may_touch_memory: self.options.memory,
            may_write: true,
            ..Context::default()
        }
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

    fn shape_of_arrays(&mut self, b: &mut Builder) -> Result<Arrays> {
        let width = self.choose(&[8, 16, 32, 32, 64]).min(self.options.max_width.max(1));
        let ty = if self.one_in(8) { self.int_type() } else { b.ty(TypeKind::Int(width))? };
        self.palette.extend([ty; 2]);
        let lengths: &[u64] = if self.options.secrets { &[16, 24, 32] } else { &[24, 48, 64] };
        Ok(Arrays { ty, length: self.choose(lengths), count: self.choose(&[1, 2, 2, 3, 3]) })
    }

    /// Small variables, and those of the arrays that are not left for `main` to hold.
    fn globals(&mut self, b: &mut Builder, arrays: Option<Arrays>) -> Result<()> {
        for index in 0..if self.options.memory { self.below(4) } else { 0 } {
            let (shape, is_writable) = (self.shape(b)?, !self.one_in(4));
            self.global(b, &format!("g{index}"), shape, is_writable)?;
        }
        let Some(Arrays { ty, length, count }) = arrays else { return Ok(()) };
        for name in &["a", "b", "c"][..count] {
            if !self.one_in(4) {
                self.global(b, name, (ty, length), true)?;
            }
        }
        Ok(())
    }

    fn kernel_function(&mut self, b: &mut Builder, arrays: Arrays) -> Result<Kernel> {
        let is_restricted = self.options.attributes && self.one_in(2);
        let params = [vec![Type::PTR; arrays.count], vec![Type::I32, arrays.ty]].concat();
        let context = Context { may_print: !self.options.secrets && self.one_in(4), ..self.top() };
        let (low, high) = (self.below(2) as i64, self.choose(&[2, 4, 5, 16]));
        let mut count = Axis { value: Value::default(), low, high, is_public: true };
        // Nothing else may lead to what a `noalias` pointer does.
        let mut hidden = (Vec::new(), Vec::new());
        if is_restricted || !self.one_in(4) {
            hidden = (std::mem::take(&mut self.pool.places), std::mem::take(&mut self.functions));
        }
        let address = b.function("kernel", &params, Some(Type::I64), |b, params| {
            self.scoped(context, |this| {
                let (pointers, numbers) = params.split_at(arrays.count);
                let (ty, length) = (arrays.ty, arrays.length - SLACK);
                let array = |&address| Place { address, ty, count: length, is_writable: true };
                this.pool.places.extend(pointers.iter().map(array));
                this.pool.integers.extend(numbers);
                count.value = numbers[0];
                this.pool.counts.push(count);
                this.kernel(b, this.options.size / 2)?;
                this.digest(b, Type::I64).map(Some)
            })
        })?;
        self.pool.places.extend(hidden.0);
        self.functions.extend(hidden.1);
        let note = |index| (format!("param.{index}"), "noalias".to_owned());
        self.annotate(b, address, (0..arrays.count).filter(|_| is_restricted).map(note).collect());
        if !self.one_in(4) {
            b.export(address)?;
        }
        Ok(Kernel { address, is_restricted, count })
    }

    fn call_kernel(&mut self, b: &mut Builder, kernel: Kernel, arrays: &[Place]) -> Result<()> {
        let (mut arguments, turn) = (Vec::new(), self.below(3) as usize);
        let may_overlap = self.options.aliasing && !kernel.is_restricted && self.one_in(2);
        for index in turn..turn + arrays.len() {
            let array =
                if may_overlap { self.choose(arrays) } else { arrays[index % arrays.len()] };
            let offset = b.int(Type::I64, self.choose(&[0, 0, 1, SLACK]).into())?;
            arguments.push(b.op(Op::Gep(array.ty), Flags::INBOUNDS, &[array.address, offset])?[0]);
        }
        let Axis { low, high, .. } = kernel.count;
        arguments.push(b.int(Type::I32, self.choose(&[low, high - 1, high, high]).into())?);
        arguments.push(self.integer(b, arrays[0].ty)?);
        self.pool.integers.extend(b.call(kernel.address, &arguments)?);
        Ok(())
    }

    fn main(
        &mut self,
        b: &mut Builder,
        size: u32,
        arrays: Option<Arrays>,
        kernel: Option<Kernel>,
    ) -> Result<Option<Value>> {
        for _ in 0..3 + self.below(3) {
            let unknown = self.unknown(b)?;
            self.pool.integers.push(unknown);
        }
        let given = self.pool.integers.len();
        self.locals(b)?;
        let arrays = arrays.map_or(Ok(Vec::new()), |arrays| self.arrays_of_main(b, arrays))?;
        let variables = self.pool.places.clone();
        let before = self.below((size + 1).into()) as u32;
        self.statements(b, before)?;
        match kernel {
            Some(kernel) => {
                (0..=self.below(2)).try_for_each(|_| self.call_kernel(b, kernel, &arrays))?
            }
            None if arrays.is_empty() => {}
            None => self.kernel(b, self.options.size / 2)?,
        }
        if let Some(order) = self.library.order {
            (0..self.choose(&[1, 1, 2, 3])).try_for_each(|_| self.sort(b, order))?;
        }
        for _ in 0..self.functions.len() {
            let value = self.call(b)?;
            self.pool.integers.extend(value);
        }
        self.statements(b, size - before)?;
        for value in self.pool.integers.split_off(given) {
            if b.graph().users(value).is_empty() || self.one_in(2) {
                self.print(b, value)?;
            }
        }
        for variable in variables.into_iter().filter(|place| place.is_writable) {
            if !self.one_in(if variable.count < LONG { 4 } else { 10 }) {
                self.show(b, variable)?;
            }
        }
        b.int(Type::I32, 0).map(Some)
    }

    /// All the shared arrays, with their contents.
    fn arrays_of_main(&mut self, b: &mut Builder, shape: Arrays) -> Result<Vec<Place>> {
        let mut arrays = self.places_where(|place| place.count >= LONG);
        for &array in &arrays {
            if self.one_in(if self.options.secrets { 1 } else { 4 }) {
                self.fill(b, array)?;
            }
        }
        while arrays.len() < shape.count {
            let whole = b.ty(TypeKind::Array(shape.length, shape.ty))?;
            let (address, count) = (b.alloca(whole)?, shape.length);
            let array = Place { address, ty: shape.ty, count, is_writable: true };
            self.fill(b, array)?;
            self.pool.places.push(array);
            arrays.push(array);
        }
        Ok(arrays)
    }

    /// Prints what a variable holds, or a checksum of it.
    pub(super) fn show(&mut self, b: &mut Builder, place: Place) -> Result<()> {
        let add = |b: &mut Builder, sum: Value, ty: Type, address: Value| {
            let value = b.load(ty, address).and_then(|value| resize(b, value, Type::I64, false))?;
            let scaled = with(b, Op::Binary(BinaryOp::Mul), sum, 31)?;
            b.binary(BinaryOp::Add, scaled, value)
        };
        if place.count >= LONG && self.one_in(2) {
            let print = |this: &mut Self, b: &mut Builder, address: Value, _: &[Value]| {
                let value = b.load(place.ty, address)?;
                this.print(b, value).map(|()| Vec::new())
            };
            return self.each_element(b, place, &[], print).map(drop);
        }
        let mut sum = b.int(Type::I64, 0)?;
        if place.count >= LONG {
            sum = self.each_element(b, place, &[sum], |_, b, address, sum| {
                Ok(vec![add(b, sum[0], place.ty, address)?])
            })?[0];
        } else {
            for cell in cells(b, place)? {
                sum = add(b, sum, cell.ty, cell.address)?;
            }
        }
        self.print(b, sum)
    }
}
