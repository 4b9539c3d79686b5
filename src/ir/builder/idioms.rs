//! Shapes that most front ends need: a counted loop, and the addresses of elements and fields.

use std::ops::Range;

use super::{Builder, Result};
use crate::ir::{BinaryOp, Condition, Flags, Op, Type, Value};

impl Builder<'_> {
    /// A loop over the signed integers of `range`, which may be empty. `body` gets the counter and
    /// the variables, and gives their next values. Their last values are returned.
    ///
    /// ```
    /// use rivus::ir::{BinaryOp, Builder, Graph, Type};
    ///
    /// let mut graph = Graph::default();
    /// let params = [Type::PTR, Type::I64];
    /// Builder::new(&mut graph).function("sum", &params, Some(Type::I32), |b, params| {
    ///     let (start, zero) = (b.int(Type::I64, 0)?, b.int(Type::I32, 0)?);
    ///     let sums = b.counted(start..params[1], &[zero], |b, i, sums| {
    ///         let address = b.element(Type::I32, params[0], i)?;
    ///         let term = b.load(Type::I32, address)?;
    ///         Ok(vec![b.binary(BinaryOp::Add, sums[0], term)?])
    ///     })?;
    ///     Ok(Some(sums[0]))
    /// })?;
    /// # Ok::<(), rivus::ir::BuildError>(())
    /// ```
    pub fn counted(
        &mut self,
        Range { start, end }: Range<Value>,
        initial: &[Value],
        mut body: impl FnMut(&mut Self, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let ty = self.type_of(start)?;
        self.type_of(end)?;
        let mut run = |this: &mut Self| {
            let last = this.finite_theta(&[&[start], initial].concat(), |this, variables| {
                let mut next = body(this, variables[0], &variables[1..])?;
                let one = this.int(ty, 1)?;
                // An `i1` has no 1 among its signed values.
                let flags = if ty == Type::I1 { Flags::empty() } else { Flags::NSW };
                next.insert(0, this.op(Op::Binary(BinaryOp::Add), flags, &[variables[0], one])?[0]);
                Ok((this.compare(Condition::Slt, next[0], end)?, next))
            })?;
            Ok(last[1..].to_vec())
        };
        let known = |value| self.graph.constant_bits(self.graph.source(value))?.to_i64();
        if known(start).zip(known(end)).is_some_and(|(start, end)| start < end) {
            return run(self);
        }
        let runs = self.compare(Condition::Slt, start, end)?;
        self.gamma(runs, |this, arm| if arm == 1 { run(this) } else { Ok(initial.to_vec()) })
    }

    /// The address of an element in an array of `ty`s at `base`. `index` is signed, and must stay
    /// within the object.
    pub fn element(&mut self, ty: Type, base: Value, index: Value) -> Result<Value> {
        Ok(self.op(Op::Gep(ty), Flags::INBOUNDS, &[base, index])?[0])
    }

    /// The address of a field in the struct of type `ty` at `base`.
    pub fn field(&mut self, ty: Type, base: Value, index: u32) -> Result<Value> {
        let (first, index) = (self.int(Type::I32, 0)?, self.int(Type::I32, index.into())?);
        Ok(self.op(Op::Gep(ty), Flags::INBOUNDS, &[base, first, index])?[0])
    }
}
