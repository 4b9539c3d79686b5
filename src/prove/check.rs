//! Gives each function its verdict: by a proof, or else by tests.

use hashbrown::{HashMap, HashSet};

use super::judge::{Effort, Oracle};
use super::programs::{AFTER, BEFORE, Programs, same_type};
use super::proofs::{Budget, Proof, prove_all};
use super::tester::{Patience, Tally, Tester};
use super::verdict::{Finding, Mismatch, Tests, Verdict};
use crate::analysis::calls::lambdas;
use crate::ir::{Graph, Node, Traits};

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
/// They must export the same functions, with the same types. Others may come and go.
pub fn check(before: &Graph, after: &Graph) -> Result<Vec<Finding>, Mismatch> {
    compare_interfaces([before, after])?;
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
    Ok(found)
}

/// The functions that other code can call, or else those that nothing calls, by their names.
fn interface(graph: &Graph) -> Vec<(&str, Node)> {
    let exports: HashSet<Node> =
        graph.results(graph.root()).filter_map(|it| graph.symbol_node(it)).collect();
    let is_kept =
        |node: Node| graph.symbol(node).is_some_and(|it| !it.traits.contains(Traits::DISCARDABLE));
    let is_entry = |&node: &Node| match exports.is_empty() {
        true => graph.users(graph.output(node, 0)).is_empty(),
        false => exports.contains(&node) && is_kept(node),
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
