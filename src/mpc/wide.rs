//! Replaces each integer of more than 64 bits by its limbs, since a word of the ring has no more.

use hashbrown::{HashMap, HashSet};

use super::Error;
use crate::analysis::calls::lambdas;
use crate::arith::{Formula, LIMB, Operation, Target, limbs};
use crate::ir::{Access, BinaryOp, CastOp, Flags, Graph, Logic, Node, Op, Type, Value, Values};
use crate::passes::Pipeline;
use crate::passes::catalog::{CNE, DNE, FOLD};
use crate::passes::split::Splitter;

/// A product of wider ones would take more gates than a tape holds.
const WIDEST: u32 = 1024;

impl Target for Logic<'_> {
    fn rescale(&mut self, word: &Value, by: u32, bits: u32) -> Value {
        self.value(Op::Rescale { by: by as u8, bits: bits as u8 }, &[*word])
    }
}

pub(super) fn split(graph: &mut Graph) -> Result<(), Error> {
    let mut wide = Wide::default();
    lambdas(graph).into_iter().for_each(|it| wide.split_region(graph, graph.body(it)));
    if wide.has_split {
        Pipeline::of(&[DNE, FOLD, CNE, DNE]).run(graph)?;
    }
    Ok(())
}

#[derive(Default)]
struct Wide {
    /// The limbs of what has been put together.
    limbs: HashMap<Value, Vec<Value>>,
    /// The nodes that do so, which are left for calls and aggregates.
    glue: HashSet<Node>,
    has_split: bool,
}

impl Splitter for Wide {
    fn has_parts(&self, graph: &Graph, value: Value) -> bool {
        graph.types().width(graph.ty(value)).is_some_and(|it| (LIMB + 1..=WIDEST).contains(&it))
    }

    fn parts(&mut self, graph: &mut Graph, value: Value) -> Vec<Value> {
        let mut logic = Logic::new(graph, graph.region_of(value));
        let cut = || {
            limbs(logic.width(value)).map(|(start, bits)| logic.bits(value, start, bits)).collect()
        };
        self.limbs.get(&value).cloned().unwrap_or_else(cut)
    }

    fn whole(&mut self, graph: &mut Graph, old: Value, parts: &[Value]) -> Value {
        let mut logic = Logic::new(graph, graph.region_of(old));
        let width = logic.width(old);
        let placed = Vec::from_iter(
            parts.iter().zip(limbs(width)).map(|(&it, at)| logic.placed(it, at.0, width)),
        );
        let whole = logic.tree(BinaryOp::Or, &placed).expect("there is a limb");
        let mut pending = vec![whole];
        while let Some(node) = pending.pop().and_then(|it| graph.producer(it)) {
            self.glue.insert(node);
            pending.extend(graph.inputs(node).filter(|it| !parts.contains(it)));
        }
        self.limbs.insert(whole, parts.to_vec());
        whole
    }

    fn split(&mut self, logic: &mut Logic, node: Node, op: Op) -> Option<Vec<Vec<Value>>> {
        let graph = &*logic.graph;
        let (inputs, outputs): (Values, _) =
            (graph.inputs(node).collect(), graph.outputs(node).to_vec());
        let data = Vec::from_iter(inputs.iter().copied().filter(|&it| !graph.ty(it).is_state()));
        let width = |value: Value| graph.types().width(graph.ty(value)).filter(|&it| it <= WIDEST);
        let formula = match op {
            _ if self.glue.contains(&node) => return None,
            Op::Load(_, access) if !access.is_ordered() => {
                return Some(self.load(logic, &inputs, width(outputs[0])?));
            }
            Op::Store(access) if !access.is_ordered() => return Some(self.store(logic, inputs)),
            Op::Freeze => {
                let limbs = self.parts(logic.graph, inputs[0]);
                return Some(vec![
                    limbs.into_iter().map(|it| logic.value(Op::Freeze, &[it])).collect(),
                ]);
            }
            _ if let Some(operation) = Operation::of(graph, node) => operation.on_limbs(),
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select
            | Op::Intrinsic(_) => {
                let widths: Vec<u32> = data.iter().copied().map(width).collect::<Option<_>>()?;
                Formula::of_integers(&op, &widths, width(outputs[0])?)?.on_limbs().into()
            }
            _ => return None,
        };
        self.has_split = true;
        let mut operands = Vec::new();
        for value in data {
            let is_wide = self.has_parts(logic.graph, value);
            operands.extend(if is_wide {
                self.parts(logic.graph, value)
            } else {
                vec![logic.as_integer(value)]
            });
        }
        let mut results = formula.apply(logic, &operands).into_iter();
        let mut share = |&output: &Value| match self.has_parts(logic.graph, output) {
            true => results.by_ref().take(limbs(logic.width(output)).count()).collect(),
            false => {
                Vec::from_iter(results.next().map(|it| logic.recast(it, logic.graph.ty(output))))
            }
        };
        Some(outputs.iter().map(&mut share).collect())
    }
}

impl Wide {
    fn load(&mut self, logic: &mut Logic, inputs: &[Value], width: u32) -> Vec<Vec<Value>> {
        let (mut operands, mut values) = (Values::from_slice(inputs), Vec::new());
        for (start, bits) in limbs(width) {
            operands[0] = beyond(logic, inputs[0], start);
            let ty = logic.int_type(bits);
            let outputs = logic.node(Op::Load(ty, Access::plain(1)), Flags::empty(), &operands);
            values.push(outputs[0]);
            operands[1] = outputs[1];
        }
        self.has_split = true;
        vec![values, vec![operands[1]]]
    }

    fn store(&mut self, logic: &mut Logic, mut operands: Values) -> Vec<Vec<Value>> {
        let (base, width) = (operands[0], logic.width(operands[1]));
        for (limb, (start, _)) in self.parts(logic.graph, operands[1]).into_iter().zip(limbs(width))
        {
            (operands[0], operands[1]) = (beyond(logic, base, start), limb);
            operands[2] = logic.value(Op::Store(Access::plain(1)), &operands);
        }
        self.has_split = true;
        vec![vec![operands[2]]]
    }
}

/// The address of the limb that starts at this bit.
fn beyond(logic: &mut Logic, base: Value, start: u32) -> Value {
    let offset = logic.int(64, start / 8);
    logic.node(Op::Gep(Type::I8), Flags::INBOUNDS, &[base, offset])[0]
}
