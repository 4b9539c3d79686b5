//! Gives each function its verdict: by a proof, or else by tests.

use hashbrown::{HashMap, HashSet};

use super::judge::{Effort, Oracle};
use super::programs::{AFTER, BEFORE, Programs, same_type};
use super::proofs::{Budget, Proof, prove_all, uses_of};
use super::tester::{Patience, Tally, Tester, compare_at_start};
use super::verdict::{Finding, Mismatch, Tests, Verdict};
use crate::analysis::calls::lambdas;
use crate::interp::is_unknown;
use crate::ir::{Graph, Linkage, Node, NodeKind, Traits, Use};

/// A quick round settles most functions, and spares the wrong ones a long search for a proof.
const ROUNDS: [(Budget, Patience); 2] = [
    (
        Budget { fixed: 50_000, per_node: 100, effort: Effort::Light },
        Patience { trials: 64, steps: 4_000_000 },
    ),
    (
        Budget { fixed: 2_000_000, per_node: 1_000, effort: Effort::Full },
        Patience { trials: 400, steps: 200_000_000 },
    ),
];

/// Tells for each function of `after` whether it refines that of `before`. Both must be valid.
///
/// They must export the same functions, with the same types. Others may come and go. An
/// exported variable gets a finding only if it has changed.
pub fn check(before: &Graph, after: &Graph) -> Result<Vec<Finding>, Mismatch> {
    compare_interfaces([before, after])?;
    compare_exports([before, after])?;
    let programs = Programs::new([before, after], false);
    let (mut oracle, mut found) = (Oracle::default(), Vec::<Finding>::new());
    for (budget, patience) in ROUNDS {
        let wrong = found.into_iter().filter(|it| matches!(it.verdict, Verdict::Wrong(_)));
        let wrong: HashMap<String, Verdict> = wrong.map(|it| (it.function, it.verdict)).collect();
        let proofs = prove_all(&programs, budget, &mut oracle, |name| wrong.contains_key(name));
        found = findings(&programs, &proofs, patience, |name| wrong.get(name).cloned());
        if !found.iter().any(|it| matches!(it.verdict, Verdict::Tested(_))) {
            break;
        }
    }
    found.extend(changed_variables(&programs));
    Ok(found)
}

/// What other code can rely on being there. The tables that the loader reads are not that.
fn exports(graph: &Graph) -> impl Iterator<Item = Node> {
    graph.results(graph.root()).filter_map(|it| graph.symbol_node(it)).filter(|&node| {
        graph.symbol(node).is_some_and(|it| !it.traits.contains(Traits::DISCARDABLE))
            && graph.attributes(node).linkage() != Linkage::Appending
    })
}

fn compare_exports([before, after]: [&Graph; 2]) -> Result<(), Mismatch> {
    let kept: HashSet<&str> = exports(after).map(|it| after.symbol_name(it)).collect();
    let lost = exports(before).map(|it| before.symbol_name(it)).find(|it| !kept.contains(it));
    lost.map_or(Ok(()), |it| Err(Mismatch::Export { symbol: it.to_owned() }))
}

/// A verdict on each exported variable that is not as it was.
fn changed_variables(programs: &Programs) -> Vec<Finding> {
    let graph = programs.graphs[BEFORE];
    let is_changed = |node: &Node| {
        matches!(graph.kind(*node), NodeKind::Delta(_))
            && programs.symbols[programs.numbers[BEFORE][node]].nodes[AFTER].is_none()
    };
    let finding = |node: Node| {
        let name = graph.symbol_name(node);
        Finding { function: name.to_owned(), verdict: compare_at_start(programs.graphs, name) }
    };
    exports(graph).filter(is_changed).map(finding).collect()
}

/// The functions that other code can call, or else those that nothing calls, by their names.
fn interface(graph: &Graph) -> Vec<(&str, Node)> {
    let exports: HashSet<Node> = exports(graph).collect();
    let is_entry = |&node: &Node| match graph.results(graph.root()).len() {
        0 => graph.users(graph.output(node, 0)).is_empty(),
        _ => exports.contains(&node),
    };
    lambdas(graph)
        .into_iter()
        .filter(is_entry)
        .map(|node| (graph.symbol_name(node), node))
        .collect()
}

pub(super) fn compare_interfaces(graphs: [&Graph; 2]) -> Result<(), Mismatch> {
    if graphs.iter().any(|graph| graph.is_hardware()) {
        return Err(Mismatch::Circuit);
    }
    let [old, new] = graphs.map(|graph| graph.types().layout());
    if (old.is_big_endian(), old.pointer_bits(0)) != (new.is_big_endian(), new.pointer_bits(0)) {
        return Err(Mismatch::Layout);
    }
    let defined = graphs.map(|graph| {
        HashMap::<_, _>::from_iter(lambdas(graph).into_iter().map(|it| (graph.symbol_name(it), it)))
    });
    let interfaces = graphs.map(interface);
    let [before, after] = [BEFORE, AFTER].map(|side| {
        let names = interfaces[side].iter().map(|it| it.0);
        Vec::from_iter(
            names.filter(|name| !defined[1 - side].contains_key(name)).map(str::to_owned),
        )
    });
    if !before.is_empty() || !after.is_empty() {
        return Err(Mismatch::Names { before, after });
    }
    for &(name, _) in interfaces.iter().flatten() {
        let types = [BEFORE, AFTER]
            .map(|side| graphs[side].symbol(defined[side][name]).expect("it is a function").ty);
        if !same_type(graphs, types[BEFORE], types[AFTER]) {
            let [before, after] =
                [BEFORE, AFTER].map(|side| graphs[side].types().display(types[side]).to_string());
            return Err(Mismatch::Type { function: name.to_owned(), before, after });
        }
    }
    Ok(())
}

/// Tests what is neither proved nor `known`, callers first.
///
/// A function that only its own program calls may differ on inputs that no call passes. So it is
/// wrong only if one of its callers is.
pub(super) fn findings(
    programs: &Programs,
    proofs: &[Proof],
    patience: Patience,
    known: impl Fn(&str) -> Option<Verdict>,
) -> Vec<Finding> {
    let called: HashSet<usize> = proofs
        .iter()
        .flat_map(|it| it.callees.iter().filter(move |&&callee| callee != it.symbol))
        .copied()
        .collect();
    let graph = programs.graphs[BEFORE];
    let exports: HashSet<Node> =
        graph.results(graph.root()).filter_map(|it| graph.symbol_node(it)).collect();
    let (mut suspects, mut findings) = (HashSet::<usize>::new(), Vec::new());
    for proof in proofs.iter().rev() {
        let shared = &programs.symbols[proof.symbol];
        let is_entry = shared.nodes[BEFORE].is_some_and(|it| {
            exports.contains(&it)
                || proof.gap.is_some() && is_handed_out(graph, it, &exports)
                || graph.users(graph.output(it, 0)).is_empty() && !called.contains(&proof.symbol)
        });
        let is_suspect = suspects.contains(&proof.symbol);
        let test = |reason: String| {
            let old = shared.nodes[BEFORE].filter(|_| is_entry || is_suspect);
            let tester = old.map(|old| Tester::new(programs.graphs, [old, proof.function]));
            match tester.map_or(Ok(Tally::default()), |tester| tester.run(&proof.leads, patience)) {
                Ok(Tally { tried, agreed }) => Verdict::Tested(Tests { reason, tried, agreed }),
                Err(counterexample) => Verdict::Wrong(counterexample),
            }
        };
        let verdict =
            known(shared.name).unwrap_or_else(|| proof.gap.clone().map_or(Verdict::Proved, test));
        if is_suspect || matches!(verdict, Verdict::Wrong(_)) {
            suspects.extend(&proof.callees);
        }
        findings.push(Finding { function: shared.name.to_owned(), verdict });
    }
    findings.reverse();
    findings
}

/// Whether other code gets the address of `function`: as a result, an argument, or in a variable.
fn is_handed_out(graph: &Graph, function: Node, exports: &HashSet<Node>) -> bool {
    uses_of(graph, function).into_iter().any(|user| match user {
        Use::Input(_, 0) => false,
        Use::Input(call, _) => graph.callee(call).is_some_and(|it| is_unknown(graph, it)),
        Use::Result(region, _) => graph.owner(region).is_some_and(|it| exports.contains(&it)),
    })
}
