//! Finds what number each value is when `main` runs.
//!
//! That number can take the value's place without changing what the rest of the program does, which
//! zero seldom can.

use hashbrown::HashMap;

use crate::interp::{Inputs, Intercepted, Interpreter};
use crate::ir::{
    Constant, Graph, Int, NodeKind, Op, Router, Signature, Symbol, Type, TypeKind, Value,
};

const PROBE: &str = "rivus.probe";
/// Longer runs are cut short. What they have shown by then still counts.
const STEPS: u64 = 3_000_000;

/// The numbers that an integer is the first time, the second time and the last time.
pub(super) type History = [Int; 3];

/// The history of each of these integers that the run gets to.
pub(super) fn observe(graph: &Graph, inputs: &Inputs, values: &[Value]) -> HashMap<Value, History> {
    let (mut seen, mut times) = (HashMap::new(), vec![0; values.len()]);
    if graph.find_symbol("main").is_none() || graph.find_symbol(PROBE).is_some() {
        return seen;
    }
    let record = |call: &mut Intercepted| {
        if let [index, number] = call.arguments()
            && let Some(index) = index.to_u64()
        {
            let (value, time) = (values[index as usize], &mut times[index as usize]);
            let history = seen.entry(value).or_insert_with(|| [number; 3].map(Int::clone));
            history[*time..].fill(number.clone());
            *time = (*time + 1).min(2);
        }
        Ok(None)
    };
    let probed = with_probes(graph, values);
    let run = Interpreter::new(&probed).inputs(inputs.clone()).step_limit(STEPS);
    // A program that is being reduced may well end in a fault.
    let _ = run.intercept(PROBE, record).run("main", &[], &mut std::io::sink());
    seen
}

/// A copy of `graph` that passes each value to the probe, after its index.
fn with_probes(graph: &Graph, values: &[Value]) -> Graph {
    let (mut graph, mut router) = (graph.clone(), Router::default());
    let signature = Signature { params: vec![Type::I32], result: None, variadic: true };
    let ty = graph.types_mut().intern(TypeKind::Function(signature));
    let symbol = Symbol::new(graph.intern(PROBE), ty);
    let probe = graph.add_symbol(graph.root(), NodeKind::Import, symbol);
    let probe = graph.output(probe, 0);
    for (index, &value) in (0..).zip(values) {
        let region = graph.region_of(value);
        let callee = router.route(&mut graph, probe, region).expect("the root is around all");
        let [mem, io] = [Type::MEM, Type::IO]
            .map(|state| graph.add_value(region, Op::Const(state, Constant::Undef), &[]));
        let index = graph.add_int(region, Type::I32, index);
        let defined = graph.add_value(region, Op::Freeze, &[value]);
        graph.add_op(region, Op::Call(ty), &[callee, index, defined, mem, io]);
    }
    graph
}
