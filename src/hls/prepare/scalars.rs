//! Keeps each scalar variable on the chip in a local while a function runs.
//!
//! The function reads it at its start, and writes it back at its end and around the calls that use
//! it too. Promotion then makes plain values of all its other accesses.

use hashbrown::{HashMap, HashSet};

use crate::analysis::calls::lambdas;
use crate::analysis::flow::handed_on;
use crate::hls::memory::Reach;
use crate::ir::{Access, Flags, Graph, Logic, Node, NodeKind, Op, Type, Use, Value};
use crate::passes::Pass;

pub(super) const SCALARS: Pass = Pass::plain("scalars", "keeps scalar variables in locals", run);

/// With fewer accesses than this, and none in a loop, a local would only add some.
const FEW: usize = 3;

fn run(graph: &mut Graph) {
    let exports: HashSet<Node> =
        graph.results(graph.root()).filter_map(|it| graph.symbol_node(it)).collect();
    let mut calls = HashMap::<Node, Vec<(Node, Node)>>::new();
    for node in
        graph.nodes_within(graph.root()).filter(|&it| matches!(graph.op(it), Some(Op::Call(_))))
    {
        let (Some(callee), Some(caller)) = (graph.callee(node), graph.enclosing_symbol(node))
        else {
            return;
        };
        calls.entry(caller).or_default().push((node, callee));
    }
    let functions = lambdas(graph);
    for variable in graph.nodes(graph.root()).collect::<Vec<_>>() {
        let NodeKind::Delta(symbol) = graph.kind(variable) else { continue };
        let (ty, reach) = (symbol.ty, Reach::of(graph, variable, exports.contains(&variable)));
        let is_scalar = ty == Type::PTR || graph.types().width(ty).is_some();
        let is_on_chip = matches!(reach, Reach::Private | Reach::Hosted);
        let Some(accesses) =
            (is_scalar && is_on_chip).then(|| accesses(graph, variable, ty)).flatten()
        else {
            continue;
        };
        let mut users = HashSet::new();
        for &function in &functions {
            let inner =
                calls.get(&function).into_iter().flatten().filter(|it| users.contains(&it.1));
            let inner: Vec<Node> = inner.map(|it| it.0).collect();
            let own: Vec<Node> = accesses
                .iter()
                .copied()
                .filter(|&it| graph.enclosing_symbol(it) == Some(function))
                .collect();
            users.extend((!own.is_empty() || !inner.is_empty()).then_some(function));
            let repeats =
                own.iter().any(|&it| graph.ancestors(it).any(|around| graph.is_theta(around)));
            if (own.len() >= FEW + 2 * inner.len() || repeats && own.len() > inner.len())
                && graph.parent(function) == graph.root()
            {
                keep_local(graph, function, (variable, ty), &own, &inner);
            }
        }
    }
}

/// The loads and stores of `variable`, unless it is used in any other way.
fn accesses(graph: &Graph, variable: Node, ty: Type) -> Option<Vec<Node>> {
    let (mut found, mut pending) = (Vec::new(), vec![graph.output(variable, 0)]);
    while let Some(address) = pending.pop() {
        for &user in graph.users(address) {
            match user {
                Use::Result(region, _) if region == graph.root() => {}
                Use::Input(node, 0) if let Some(op) = graph.op(node) => {
                    let is_whole = match *op {
                        Op::Load(loaded, access) => loaded == ty && !access.is_ordered(),
                        Op::Store(access) => {
                            graph.ty(graph.input(node, 1)) == ty && !access.is_ordered()
                        }
                        _ => false,
                    };
                    found.push(is_whole.then_some(node)?);
                }
                _ => pending.extend(handed_on(graph, user)?),
            }
        }
    }
    Some(found)
}

fn keep_local(
    graph: &mut Graph,
    function: Node,
    (variable, ty): (Node, Type),
    own: &[Node],
    calls: &[Node],
) {
    let body = graph.body(function);
    let (align, is_written) = (
        graph.types().align(ty) as u32,
        own.iter().any(|&it| matches!(graph.op(it), Some(Op::Store(_)))),
    );
    let access = Access { align, volatile: false, atomic: None };
    let (home, local) =
        (graph.output(variable, 0), graph.add_value(body, Op::Alloca { ty, align }, &[]));
    let name = graph.symbol(variable).map(|symbol| symbol.name);
    graph.set_name(local, name);
    let mut logic = Logic::new(graph, body);
    // Copies one to the other after `state`, and ahead of these users of it.
    let copy = |logic: &mut Logic, [from, to]: [Value; 2], state: Value, users: Vec<Use>| {
        logic.region = logic.graph.region_of(state);
        let loaded = logic.node(Op::Load(ty, access), Flags::empty(), &[from, state]);
        let stored = logic.value(Op::Store(access), &[to, loaded[0], loaded[1]]);
        users.into_iter().for_each(|user| logic.graph.set_origin(user, stored));
    };
    let arguments = logic.graph.arguments(body).iter().copied();
    let mut starts: Vec<Value> = arguments.filter(|&it| logic.graph.ty(it) == Type::MEM).collect();
    let mut ends = vec![Use::Result(body, logic.graph.results(body).len() as u32 - 2)];
    for &call in calls {
        starts.push(logic.graph.output(call, logic.graph.outputs(call).len() - 2));
        ends.push(Use::Input(call, logic.graph.inputs(call).len() as u32 - 2));
    }
    for state in starts {
        let users = logic.graph.users(state).to_vec();
        copy(&mut logic, [home, local], state, users);
    }
    for user in ends.into_iter().filter(|_| is_written) {
        let state = logic.graph.origin(user);
        copy(&mut logic, [local, home], state, vec![user]);
    }
    for &node in own {
        logic.region = logic.graph.parent(node);
        let address = logic.here(local);
        logic.graph.set_origin(Use::Input(node, 0), address);
    }
}
