//! A region laid out for running many times: its nodes in order, on numbered slots.

use hashbrown::{HashMap, HashSet};

use super::integer::IntegerOp;
use super::pointer::Gep;
use super::value::Val;
use crate::analysis::{ForkJoins, Stage};
use crate::ir::{Constant, Graph, Location, Node, NodeKind, Op, Region, Type, Value, deeper};

pub(super) struct Script {
    /// The arguments come first.
    pub slots: usize,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
    /// For the body of a loop, what each stage of its plan takes from an iteration.
    pub operands: Vec<Vec<Operand>>,
    /// For that of a loop that is not counted, the steps that its test depends on, if all are on
    /// integers.
    pub control: Option<Vec<usize>>,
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
    pub(super) fn new(
        graph: &Graph,
        plans: &ForkJoins,
        region: Region,
        around: Option<Location>,
    ) -> Script {
        let mut slots: HashMap<Value, u32> =
            graph.arguments(region).iter().copied().zip(0..).collect();
        let mut steps = Vec::new();
        for node in graph.top_down(region) {
            let first_output = slots.len() as u32;
            slots.extend(graph.outputs(node).iter().copied().zip(first_output..));
            let location = graph.location(node).or(around);
            let Some((action, inputs)) = prepare(graph, plans, node, location) else { continue };
            let operands = inputs.into_iter().map(|value| operand(graph, &slots, value)).collect();
            steps.push(Step { node, location, action, operands, first_output });
        }
        let results = graph.results(region).map(|value| operand(graph, &slots, value)).collect();
        let theta = graph.owner(region).filter(|&owner| graph.is_theta(owner));
        let of_stage = |stage: &Stage| {
            let values = stage.kind.recurrence().into_iter().flat_map(|it| &it.operands);
            values.map(|&value| operand(graph, &slots, value)).collect()
        };
        let operands =
            theta.into_iter().flat_map(|theta| plans.stages(theta)).map(of_stage).collect();
        let mut script = Script { slots: slots.len(), steps, results, operands, control: None };
        script.control =
            theta.filter(|&theta| plans.get(theta).is_none()).and_then(|_| script.control());
        script
    }

    fn control(&self) -> Option<Vec<usize>> {
        let (mut pending, mut seen, mut steps) =
            (vec![&self.results[0]], HashSet::new(), Vec::new());
        while let Some(operand) = pending.pop() {
            let &Operand::Slot(slot) = operand else { continue };
            match self.results.get(slot as usize + 1) {
                _ if !seen.insert(slot) => {}
                Some(next) => pending.push(next),
                None => {
                    let at =
                        self.steps.binary_search_by_key(&slot, |step| step.first_output).ok()?;
                    matches!(self.steps[at].action, Action::Integer(_)).then(|| steps.push(at))?;
                    pending.extend(&self.steps[at].operands);
                }
            }
        }
        steps.sort_unstable();
        Some(steps)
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
fn prepare(
    graph: &Graph,
    plans: &ForkJoins,
    node: Node,
    location: Option<Location>,
) -> Option<(Action, Vec<Value>)> {
    let script = |&region: &Region| deeper(|| Script::new(graph, plans, region, location));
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
