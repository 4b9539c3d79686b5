//! Builds products as `bind_op` asks, and tells `allocation` what they consist of.

use hashbrown::HashSet;

use super::products::{Operand, multiply_in};
use crate::analysis::induction::known_int;
use crate::hls::pragmas::{self, Directive, Note, Operator};
use crate::hls::timing::{Clock, PIECES, REGISTERS};
use crate::ir::{Graph, Hardware, Logic, Node, Op, Value};

/// The most registers behind a product.
const MOST_LATENCY: u32 = 64;

pub(super) struct Multipliers<'a> {
    clock: Clock<'a>,
    bindings: Vec<(Note, Operator)>,
    are_counted: bool,
}

impl<'a> Multipliers<'a> {
    /// Settles each `bind_op` that no product can follow.
    pub fn new(graph: &mut Graph, clock: Clock<'a>) -> Self {
        let (notes, mut bindings) = (pragmas::of_functions(graph), Vec::new());
        for note in &notes {
            let Directive::Operator(operator) = &note.directive else { continue };
            let Operator { operation, is_dsp, latency } = operator;
            match &**operation {
                "mul" if *is_dsp == Some(true) && clock.device.dsp().is_none() => {
                    note.site.refuse(graph, "the device has no DSP blocks")
                }
                "mul" if *latency > Some(MOST_LATENCY) => {
                    note.site.refuse(graph, &format!("a latency is at most {MOST_LATENCY}"))
                }
                "mul" => bindings.push((note.clone(), operator.clone())),
                "add" | "sub" | "fadd" | "fsub" | "dadd" | "dsub"
                    if *is_dsp != Some(true) && latency.is_none() =>
                {
                    note.site.honour(graph)
                }
                _ => note
                    .site
                    .refuse(graph, "rivus has a choice only for `mul`, the product of integers"),
            }
        }
        let are_counted = notes.iter().any(|it| matches!(it.directive, Directive::Allocation(..)));
        Multipliers { clock, bindings, are_counted }
    }

    /// What takes the place of the product `node`.
    pub fn multiply(&self, logic: &mut Logic, node: Node, factors: [Operand; 2]) -> Value {
        let is_shift = |it: &Operand| {
            known_int(logic.graph, it.value)
                .and_then(|it| it.to_u64())
                .is_some_and(u64::is_power_of_two)
        };
        let binding = self.bindings.iter().rfind(|it| it.0.covers(logic.graph, node));
        let binding = binding.filter(|_| !factors.iter().any(is_shift));
        let product = multiply_in(logic, self.clock, factors, binding.and_then(|it| it.1.is_dsp));
        if self.are_counted {
            count_pieces(logic.graph, product, factors.map(|it| it.value));
        }
        let Some((note, operator)) = binding else { return product };
        note.site.honour(logic.graph);
        let Some(latency @ 1..) = operator.latency else { return product };
        let held = logic.value(Op::Freeze, &[product]);
        let node = logic.graph.producer(held).expect("it has just been made");
        logic.graph.set_note(node, REGISTERS, &latency.to_string()).expect("it is in the graph");
        held
    }
}

fn count_pieces(graph: &mut Graph, product: Value, factors: [Value; 2]) {
    let (mut pieces, mut pending, mut seen) =
        (Vec::new(), vec![product], HashSet::<Value>::from_iter(factors));
    while let Some(value) = pending.pop() {
        match graph.producer(value).filter(|_| seen.insert(value)) {
            Some(node) if matches!(graph.hardware(node), Some(Hardware::Product(_))) => {
                pieces.push(node)
            }
            node => pending.extend(node.into_iter().flat_map(|it| graph.inputs(it))),
        }
    }
    for &piece in &pieces {
        graph.set_note(piece, PIECES, &pieces.len().to_string()).expect("it is in the graph");
    }
}
