//! Tries to prove each function, callees first.
//!
//! A proof takes its callees to be right, and so stands only if theirs do. A callee that cannot be
//! proved by itself is looked into at each call, where more is known of its arguments.

use hashbrown::{HashMap, HashSet};

use super::judge::{Effort, Lead, Oracle};
use super::programs::{AFTER, BEFORE, Programs};
use super::walk::{self, Plan, Stuck, Tactic, can_inline};
use crate::analysis::flow::passed_to;
use crate::ir::{Graph, Node, Use};

/// The steps that one try at a function gets, besides those for each of its nodes.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub fixed: u64,
    pub per_node: u64,
    /// The most that is tried.
    pub effort: Effort,
}

/// How far the proof of a function of the second program has got.
pub(super) struct Proof {
    pub symbol: usize,
    pub function: Node,
    /// Whether an edit has left it as it was.
    pub is_untouched: bool,
    /// Why there is none.
    pub gap: Option<String>,
    pub leads: Vec<Lead>,
    /// The functions that it takes to be right.
    lemmas: Vec<usize>,
    /// The functions that it names in a call.
    pub callees: Vec<usize>,
}

/// No time is spent on a function that `is_wrong`.
pub(super) fn prove_all(
    programs: &Programs,
    budget: Budget,
    oracle: &mut Oracle,
    is_wrong: impl Fn(&str) -> bool,
) -> Vec<Proof> {
    let graph = programs.graphs[AFTER];
    let taken: Vec<usize> =
        programs.functions(AFTER).filter(|it| is_taken(graph, it.1)).map(|it| it.0).collect();
    let callees: HashMap<usize, Vec<usize>> =
        programs.functions(AFTER).map(|it| (it.0, callees(programs, it.1))).collect();
    let live = live(programs, &callees);
    let functions =
        programs.functions(AFTER).filter(|it| !programs.is_edit || live.contains(&it.0));
    let [constructors, destructors] = [graph.constructors(), graph.destructors()].map(|list| {
        list.into_iter()
            .flat_map(|it| it.functions)
            .map(|it| programs.numbers[AFTER][&it])
            .collect()
    });
    let opened = HashSet::new();
    let mut prover =
        Prover { callees, programs, budget, oracle, taken, constructors, destructors, opened };
    let mut proofs: Vec<Proof> = functions
        .map(|(symbol, node)| prover.prove(symbol, node, is_wrong(programs.symbols[symbol].name)))
        .collect();
    withdraw(programs, &mut proofs);
    prove_by_callers(programs, &prover.opened, &mut proofs);
    proofs
}

struct Prover<'a> {
    programs: &'a Programs<'a>,
    budget: Budget,
    oracle: &'a mut Oracle,
    /// The functions whose addresses are used as values.
    taken: Vec<usize>,
    /// Those that run before any other, and after `main`.
    constructors: Vec<usize>,
    destructors: Vec<usize>,
    /// The functions that each calls by name.
    callees: HashMap<usize, Vec<usize>>,
    opened: HashSet<usize>,
}

impl Prover<'_> {
    fn prove(&mut self, symbol: usize, function: Node, is_wrong: bool) -> Proof {
        let (programs, shared) = (self.programs, &self.programs.symbols[symbol]);
        let (callees, is_untouched) =
            (self.callees[&symbol].clone(), programs.is_untouched(function));
        let lemmas = callees.clone();
        let mut proof =
            Proof { symbol, function, is_untouched, gap: None, leads: Vec::new(), lemmas, callees };
        let is_as_it_was = is_untouched
            && programs.shares_all_of(function)
            && proof.callees.iter().all(|it| !self.opened.contains(it));
        proof.gap = match programs.stranger {
            _ if shared.nodes[BEFORE].is_none() => {
                Some("the first program has no such function".to_owned())
            }
            _ if is_wrong => Some("it is wrong".to_owned()),
            Some(name) => Some(format!("the programs differ in `{name}`")),
            _ if !programs.keeps_its_word(symbol) => {
                Some("it may do more than its attributes now say".to_owned())
            }
            _ if let Some(objection) = programs.new_claim_of(symbol, symbol) => Some(objection),
            _ if is_as_it_was => None,
            _ => self.walk(&mut proof).err().map(|stuck| explain(programs.graphs[AFTER], stuck)),
        };
        proof.lemmas.extend(self.taken.iter().filter(|_| shared.summary.calls_back));
        proof.lemmas.extend(self.constructors.iter().filter(|_| shared.is_open));
        proof.lemmas.extend(self.destructors.iter().filter(|_| shared.name == "main"));
        if proof.gap.is_some()
            && can_inline(programs, symbol)
            && !(shared.is_open && programs.is_edit)
        {
            self.opened.insert(symbol);
        }
        proof
    }

    fn walk(&mut self, proof: &mut Proof) -> Result<(), Stuck> {
        let programs = self.programs;
        let mut plans = Vec::from_iter(
            [true, false]
                .into_iter()
                .filter_map(|even| Plan::new(programs, proof.symbol, &self.opened, even)),
        );
        plans.dedup_by(|a, b| a.inlined == b.inlined);
        let mut last = Stuck { reason: "it is too large".into(), node: None };
        for effort in [Effort::Light, Effort::Fair, Effort::Full]
            .into_iter()
            .filter(|&it| it <= self.budget.effort)
        {
            for (index, plan) in
                plans.iter().enumerate().filter(|it| effort < Effort::Full || it.0 == 0)
            {
                let tactics = plan.tactics(programs);
                for (rank, tactic) in tactics.into_iter().enumerate() {
                    let (tactic, size) = (Tactic { effort, ..tactic }, plan.size() as u64);
                    let budget = self.budget.fixed + self.budget.per_node * size;
                    match walk::prove(
                        programs,
                        proof.symbol,
                        plan,
                        tactic,
                        budget,
                        self.oracle,
                        &mut proof.leads,
                    ) {
                        Ok(()) => {
                            let all = plan
                                .functions()
                                .flat_map(|function| &self.callees[&function])
                                .copied();
                            proof.lemmas = all.filter(|it| plan.may_call(*it)).collect();
                            return Ok(());
                        }
                        Err(stuck) if (index, rank) == (0, 0) => last = stuck,
                        Err(_) => {}
                    }
                }
            }
        }
        Err(last)
    }
}

/// The functions that can run. A pass may leave any other in pieces, for `dne` to sweep.
fn live(programs: &Programs, callees: &HashMap<usize, Vec<usize>>) -> HashSet<usize> {
    let graph = programs.graphs[AFTER];
    let is_entry =
        |it: &usize| programs.symbols[*it].is_open || graph.results(graph.root()).len() == 0;
    let mut pending: Vec<usize> = callees.keys().copied().filter(is_entry).collect();
    let mut live = HashSet::new();
    while let Some(function) = pending.pop() {
        pending.extend(
            live.insert(function).then(|| callees.get(&function)).flatten().into_iter().flatten(),
        );
    }
    live
}

fn explain(graph: &Graph, Stuck { reason, node }: Stuck) -> String {
    let line = node.filter(|&it| graph.symbol(it).is_none()).and_then(|it| graph.source_line(it));
    line.map_or_else(|| reason.to_string(), |line| format!("{reason}, at {line}"))
}

/// The functions with bodies that a `function` of the second program calls by name.
fn callees(programs: &Programs, function: Node) -> Vec<usize> {
    let graph = programs.graphs[AFTER];
    let callees = graph.nodes_within(graph.body(function)).filter_map(|node| graph.callee(node));
    let mut callees: Vec<usize> = callees
        .filter(|&it| graph.is_function(it) && !graph.regions(it).is_empty())
        .map(|it| programs.numbers[AFTER][&it])
        .collect();
    callees.sort_unstable();
    callees.dedup();
    callees
}

/// Whether the address of `function` is used other than to call it or to export it.
fn is_taken(graph: &Graph, function: Node) -> bool {
    uses_of(graph, function).into_iter().any(|user| match user {
        Use::Input(node, 0) => graph.callee(node).is_none(),
        Use::Result(region, _) => region != graph.root(),
        Use::Input(..) => true,
    })
}

/// Where the address of `symbol` ends up, past the ports that pass it on.
pub(super) fn uses_of(graph: &Graph, symbol: Node) -> Vec<Use> {
    let (mut pending, mut seen) = (vec![graph.output(symbol, 0)], HashSet::new());
    let mut uses = Vec::new();
    while let Some(address) = pending.pop() {
        for &user in graph.users(address) {
            let ports = passed_to(graph, user);
            uses.extend(ports.is_empty().then_some(user));
            pending.extend(ports.into_iter().filter(|&port| seen.insert(port)));
        }
    }
    uses
}

/// Takes back each proof that rests on a function without one.
fn withdraw(programs: &Programs, proofs: &mut [Proof]) {
    let mut users: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, proof) in proofs.iter().enumerate() {
        proof.lemmas.iter().for_each(|&lemma| users.entry(lemma).or_default().push(index));
    }
    let mut pending: Vec<usize> =
        proofs.iter().filter(|it| it.gap.is_some()).map(|it| it.symbol).collect();
    while let Some(symbol) = pending.pop() {
        for &user in users.get(&symbol).into_iter().flatten() {
            if proofs[user].gap.is_none() {
                proofs[user].gap = Some(format!(
                    "it may call `{}`, which is not proved",
                    programs.symbols[symbol].name
                ));
                pending.push(proofs[user].symbol);
            }
        }
    }
}

/// Closes the gap of each function that proved callers have looked into at all its calls.
fn prove_by_callers(programs: &Programs, opened: &HashSet<usize>, proofs: &mut [Proof]) {
    let mut is_vouched_for: HashMap<usize, bool> = HashMap::new();
    for proof in proofs.iter_mut().rev() {
        let is_closed = opened.contains(&proof.symbol) && !programs.symbols[proof.symbol].is_open;
        if is_closed && is_vouched_for.get(&proof.symbol) == Some(&true) {
            proof.gap = None;
        }
        for &callee in &proof.callees {
            *is_vouched_for.entry(callee).or_insert(true) &= proof.gap.is_none();
        }
    }
}
