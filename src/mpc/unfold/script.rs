//! A region laid out for running many times: its nodes in order, on numbered slots.

use hashbrown::HashMap;

use super::integer::IntegerOp;
use super::pointer::Gep;
use super::value::Val;
use crate::ir::{Constant, Graph, Location, Node, NodeKind, Op, Region, Type, Value, deeper};

pub(super) struct Script {
    /// The arguments come first.
    pub slots: usize,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
}

pub(super) enum Operand {
    Slot(u32),
    Constant(Val),
}

pub(super) struct Step {
    pub node: Node,
    /// The node's own location, or else that of the nearest node around it.
    pub location: Option<Location>,
    pub action: Action,
    pub operands: Vec<Operand>,
    pub first_output: u32,
}

pub(super) enum Action {
    Integer(IntegerOp),
    Gep(Gep),
    Load(Type),
    Store(Type),
    Other(Op),
    Gamma(Gamma),
    Theta(Script),
}

pub(super) struct Gamma {
    pub arms: Vec<Script>,
    /// Whether an arm calls or loops, and so must not run unless it is taken.
    pub is_heavy: bool,
}

impl Script {
    pub(super) fn new(graph: &Graph, region: Region, around: Option<Location>) -> Script {
        let mut slots: HashMap<Value, u32> =
            graph.arguments(region).iter().copied().zip(0..).collect();
        let mut steps = Vec::new();
        for node in graph.top_down(region) {
            let first_output = slots.len() as u32;
            slots.extend(graph.outputs(node).iter().copied().zip(first_output..));
            let location = graph.location(node).or(around);
            let Some((action, inputs)) = prepare(graph, node, location) else { continue };
            let operands = inputs.into_iter().map(|value| operand(graph, &slots, value)).collect();
            steps.push(Step { node, location, action, operands, first_output });
        }
        let results = graph.results(region).map(|value| operand(graph, &slots, value)).collect();
        Script { slots: slots.len(), steps, results }
    }

    fn is_heavy(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Gamma(gamma) => gamma.is_heavy,
            action => matches!(action, Action::Theta(_) | Action::Other(Op::Call(_))),
        })
    }
}

fn operand(graph: &Graph, slots: &HashMap<Value, u32>, value: Value) -> Operand {
    match graph.constant_bits(value) {
        Some(bits) => Operand::Constant(Val::Known(bits.clone())),
        None => Operand::Slot(slots[&value]),
    }
}

/// What to do for `node`, and on which values. Nodes run in order, so states need nothing done.
fn prepare(graph: &Graph, node: Node, location: Option<Location>) -> Option<(Action, Vec<Value>)> {
    let script = |&region: &Region| deeper(|| Script::new(graph, region, location));
    let mut inputs: Vec<Value> = graph.inputs(node).collect();
    let action = match graph.kind(node) {
        NodeKind::Simple(op) => {
            inputs.retain(|&value| !graph.ty(value).is_state());
            match op {
                Op::Const(_, Constant::Bits(_) | Constant::Undef | Constant::Poison) => {
                    return None;
                }
                Op::Split(_) | Op::Join | Op::Progress | Op::Fence(_) => return None,
                Op::Load(ty, _) => Action::Load(*ty),
                Op::Store(_) => Action::Store(graph.ty(inputs[1])),
                Op::Gep(_) if graph.types().is_pointer(graph.ty(graph.output(node, 0))) => {
                    let address = graph.address(node)?;
                    inputs = [address.base]
                        .into_iter()
                        .chain(address.terms.iter().map(|term| term.0))
                        .collect();
                    Action::Gep(Gep::new(graph, &address))
                }
                _ => IntegerOp::of(graph, node)
                    .map_or_else(|| Action::Other(op.clone()), Action::Integer),
            }
        }
        NodeKind::Theta => Action::Theta(script(&graph.body(node))),
        _ => {
            let arms: Vec<Script> = graph.regions(node).iter().map(script).collect();
            Action::Gamma(Gamma { is_heavy: arms.iter().any(Script::is_heavy), arms })
        }
    };
    Some((action, inputs))
}
