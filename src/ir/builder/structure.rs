//! Builds gammas and thetas. A state enters one only if it is used there, and leaves it only if it
//! has changed.

use slotmap::Key;

use super::{BuildError, Builder, Place, Result, too_deep};
use crate::ir::verify::same_types;
use crate::ir::{Flags, Node, Op, Region, Type, Value, Values, deeper, limits};

const STATES: [Type; 2] = [Type::MEM, Type::IO];

impl Builder<'_> {
    /// A choice by an `i1` or a control value. `arm` is called with the index of each arm, false
    /// before true, and gives its results. Those of the arm that runs are returned.
    pub fn gamma(
        &mut self,
        predicate: Value,
        mut arm: impl FnMut(&mut Self, usize) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let ty = self.type_of(predicate)?;
        if self.graph.types.arms(ty).is_none() {
            let ty = self.graph.types.display(ty);
            return Err(BuildError(format!("a predicate is an i1 or a control value, not {ty}")));
        }
        let predicate = self.bring(predicate)?;
        let (gamma, before) = (self.graph.add_gamma(self.place.region, predicate), self.place);
        let built = self.arms(gamma, &mut arm);
        self.finish(gamma, "gamma", built).inspect_err(|_| self.place = before)
    }

    fn arms(
        &mut self,
        gamma: Node,
        arm: &mut impl FnMut(&mut Self, usize) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let mut ends = Vec::new();
        for (index, region) in self.graph.regions(gamma).to_vec().into_iter().enumerate() {
            ends.push(self.within(region, |this| {
                arm(this, index).and_then(|results| this.give(&results)).map(|()| this.place)
            })?);
        }
        let results: Values = self.graph.results(self.graph.body(gamma)).collect();
        let outputs =
            results.iter().map(|&v| self.graph.push_output(gamma, self.graph.ty(v))).collect();
        for ty in STATES {
            if ends.iter_mut().any(|end| end.state(ty) != self.place.state(ty)) {
                for end in &mut ends {
                    self.within(end.region, |this| this.give(end.state(ty).as_slice()))?;
                }
                *self.place.state(ty) = Some(self.graph.push_output(gamma, ty));
            }
        }
        Ok(outputs)
    }

    /// A do-while loop, which is kept even if nothing needs it, because it may never end. `body`
    /// gets the variables, and gives the condition for repeating and their next values. Their last
    /// values are returned.
    pub fn theta(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<(Value, Vec<Value>)>,
    ) -> Result<Vec<Value>> {
        self.finite_theta(initial, |this, variables| {
            this.op(Op::Progress, Flags::empty(), &[])?;
            body(this, variables)
        })
    }

    /// Like [`Builder::theta`], with the promise that the loop ends, so that passes may remove it.
    pub fn finite_theta(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<(Value, Vec<Value>)>,
    ) -> Result<Vec<Value>> {
        let initial = self.bring_all(initial)?;
        let (theta, mut before) = (self.graph.add_theta(self.place.region), self.place);
        for &value in &initial {
            // Until the body has been built, a variable must not pass for an invariant.
            let index = self.graph.add_entry(theta, value);
            self.graph.set_next(theta, index, Value::null());
        }
        let built = self.within(self.graph.body(theta), |this| {
            let variables = this.graph.arguments(this.place.region).to_vec();
            let (repeat, next) = body(this, &variables)?;
            let (repeat, next) = (this.bring(repeat)?, this.bring_all(&next)?);
            let expected =
                [Type::I1].into_iter().chain(variables.iter().map(|&v| this.graph.ty(v)));
            let what = "condition and next values";
            same_types(
                this.graph,
                what,
                [repeat].into_iter().chain(next.iter().copied()),
                &expected.collect::<Vec<_>>(),
            )
            .map_err(|problem| BuildError(format!("invalid `theta`: {problem}")))?;
            this.graph.set_repeat(theta, repeat);
            for (index, next) in next.into_iter().enumerate() {
                this.graph.set_next(theta, index, next);
            }
            this.carry_states(theta, &mut before).map(|()| before)
        });
        self.place = self.finish(theta, "theta", built)?;
        Ok(self.graph.outputs(theta)[..initial.len()].to_vec())
    }

    /// Turns each state that the body has changed into a loop variable, and updates `outside`.
    fn carry_states(&mut self, theta: Node, outside: &mut Place) -> Result<()> {
        for ty in STATES {
            if let (Some(old), Some(new)) = (*outside.state(ty), *self.place.state(ty))
                && old != new
            {
                let argument = self.bring(old)?;
                let (_, index) = self.graph.entry_input(argument).expect("it was routed in");
                self.graph.set_next(theta, index, new);
                *outside.state(ty) = Some(self.graph.output(theta, index));
            }
        }
        Ok(())
    }

    /// Runs `build` with `region`, of a node in the current one, as the place.
    pub(super) fn within<T>(
        &mut self,
        region: Region,
        build: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outer, owner) =
            (self.place, self.graph.owner(region).expect("the region is a node's"));
        if outer.depth >= limits::REGION_DEPTH {
            return Err(too_deep());
        }
        if self.graph.arm_index(region) == 0 {
            self.graph.set_location(owner, self.location);
        }
        self.place = Place { region, depth: outer.depth + 1, ..outer };
        self.open.insert(owner);
        let built = deeper(|| build(self));
        self.open.remove(&owner);
        self.place = outer;
        built
    }

    /// Adds results to the current region.
    pub(super) fn give(&mut self, results: &[Value]) -> Result<()> {
        for result in self.bring_all(results)? {
            self.graph.push_result(self.place.region, result);
        }
        Ok(())
    }
}
