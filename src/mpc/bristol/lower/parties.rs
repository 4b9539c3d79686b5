//! The inputs and outputs of the network, and the output that tells whether a run stops.

use std::collections::BTreeMap;

use crate::bits::{Bit, Gates, Number};
use crate::ir::Notation;
use crate::mpc::Error;
use crate::mpc::bristol::layout::{Layout, OUTPUT_BITS};
use crate::mpc::circuit::{Field, Place, Read};

/// Gates, with their inputs and outputs in the order of the layout.
pub(in crate::mpc::bristol) struct Network {
    pub gates: Gates,
    pub inputs: Vec<Bit>,
    pub outputs: Vec<Bit>,
    pub layout: Layout,
}

#[derive(Default)]
struct Party {
    records: usize,
    values: Vec<Value>,
}

struct Value {
    /// Its record and its row there, since the inputs of a record take turns.
    turn: (usize, usize),
    field: Field,
    bits: Vec<Bit>,
}

#[derive(Default)]
pub(super) struct Parties {
    parties: BTreeMap<u32, Party>,
    outputs: Vec<Bit>,
    layout: Layout,
    /// Whether the run has stopped by now, in one bit, and the number of the reason.
    has_stopped: Number,
    reason: Number,
}

impl Parties {
    /// Comes ahead of the values of `read`.
    pub(super) fn start(&mut self, read: Read) {
        self.parties.entry(read.party).or_default().records +=
            usize::from(read.place != Place::Later);
    }

    pub(super) fn input(&mut self, gates: &mut Gates, read: Read, row: usize) -> Number {
        let (party, field) = (self.parties.entry(read.party).or_default(), read.field);
        let bits = Vec::from_iter((0..field.width).map(|_| gates.input(0, false)));
        party.values.push(Value { turn: (party.records, row), field, bits: bits.clone() });
        Number { bits, signed: field.signed }
    }

    /// After a stop an output is 0, since what it would hold might show any secret.
    pub(super) fn output(&mut self, gates: &mut Gates, value: &Number, notation: Notation) {
        let goes_on = !self.has_stopped.bit(0);
        self.outputs.extend((0..OUTPUT_BITS).map(|place| gates.and(goes_on, value.bit(place))));
        self.layout.outputs.push(notation);
    }

    /// Fails if every run stops.
    pub(super) fn stop_if(
        &mut self,
        gates: &mut Gates,
        when: Bit,
        why: &Error,
    ) -> Result<(), Error> {
        let is_first = gates.and(when, !self.has_stopped.bit(0));
        if when == Bit::TRUE {
            return Err(why.clone());
        } else if is_first == Bit::FALSE {
            return Ok(());
        }
        let stops = &mut self.layout.stops;
        let index = stops.iter().position(|it| it == why).unwrap_or_else(|| {
            stops.push(why.clone());
            stops.len() - 1
        });
        self.has_stopped.bits = vec![gates.xor(self.has_stopped.bit(0), is_first)];
        let marked = |place: usize| {
            let mark = if (index as u64 + 1) >> place & 1 == 1 { is_first } else { Bit::FALSE };
            gates.xor(self.reason.bit(place), mark)
        };
        self.reason.bits = (0..OUTPUT_BITS).map(marked).collect();
        Ok(())
    }

    pub(super) fn finish(self, gates: Gates) -> Result<Network, Error> {
        let Parties { parties, mut outputs, mut layout, reason, .. } = self;
        let mut inputs = Vec::new();
        for (number, mut party) in parties {
            party.values.sort_by_key(|value| value.turn);
            for Value { field, bits, .. } in party.values {
                layout.inputs.entry(number).or_default().push(field);
                inputs.extend(bits);
            }
        }
        outputs.extend(reason.bits);
        match (inputs.is_empty(), outputs.is_empty()) {
            (true, _) => Err(Error::new("a circuit needs an input, and the program reads none")),
            (_, true) => Err(Error::new("a circuit needs an output, and the program has none")),
            _ => Ok(Network { gates, inputs, outputs, layout }),
        }
    }
}
