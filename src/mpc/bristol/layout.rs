//! What the wires at a circuit's edges mean.

use std::collections::BTreeMap;

use crate::ir::Notation;
use crate::mpc::Error;
use crate::mpc::circuit::Field;

/// Every output is as wide as what `rv_output` and `rv_output_real` take.
pub(super) const OUTPUT_BITS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// The values of each party that gives any.
    pub inputs: BTreeMap<u32, Vec<Field>>,
    pub outputs: Vec<Notation>,
    /// Why a run may stop. If there is a reason, a last output gives its number from 1, or else 0.
    pub stops: Vec<Error>,
}

impl Layout {
    pub(super) fn input_widths(&self) -> Vec<usize> {
        let width = |fields: &Vec<Field>| fields.iter().map(|it| usize::from(it.width)).sum();
        self.inputs.values().map(width).collect()
    }
}
