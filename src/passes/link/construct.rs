//! Runs constructors at compile time, and makes what they leave the variables' first contents.
//!
//! Only those run that can affect the function at hand. The others belong to the rest of the
//! program, and may do what they like.

use hashbrown::HashSet;

use super::{contents, retire};
use crate::analysis::closed::{check, reached};
use crate::interp;
use crate::ir::{Graph, Library, Node, NodeKind, Refusal, Traits};

/// The most steps of the interpreter that the constructors may take together.
const STEPS: u64 = 1 << 28;

/// Prepares a program for calls of `function` that no loader precedes.
pub(crate) fn construct(graph: &mut Graph, function: Node) -> Result<(), Refusal> {
    let schedule = graph.constructors()?;
    if schedule.tables.is_empty() {
        return Ok(());
    }
    let steps = schedule.functions.iter().flat_map(|&it| steps(graph, it)).collect();
    let steps = affecting(graph, function, steps);
    for symbol in reached(graph, steps.iter().copied()) {
        check(graph, symbol)?;
        if Library::imported_by(graph, symbol) == Some(Library::Environment) {
            let what = format!("a constructor that calls `{}`", graph.symbol_name(symbol));
            return Err(Refusal::new(graph, symbol, what));
        }
    }
    let objects = interp::construct(graph, &steps, STEPS).map_err(|error| Refusal {
        what: format!("a constructor that does not run at compile time ({})", error.message()),
        line: error.line().cloned().or_else(|| steps.iter().find_map(|&it| graph.source_line(it))),
    })?;
    graph.relink(|graph| {
        contents::install(graph, &objects);
        retire(graph, &schedule.tables);
    });
    Ok(())
}

/// The functions that `constructor` does nothing but call, as that of a C++ file does with the
/// initializer of each variable, or else itself.
fn steps(graph: &Graph, constructor: Node) -> Vec<Node> {
    let step = |node: Node| graph.callee(node).filter(|_| graph.inputs(node).len() == 3);
    let is_defined = |&callee: &Node| !matches!(graph.kind(callee), NodeKind::Import(_));
    let body = graph.regions(constructor).first().filter(|_| check(graph, constructor).is_ok());
    let calls = body.map(|&body| graph.top_down(body).into_iter());
    let steps = calls.and_then(|calls| calls.map(|it| step(it).filter(is_defined)).collect());
    steps.unwrap_or_else(|| vec![constructor])
}

/// Something that one function may leave for another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Variable(Node),
    Random,
}

/// The `steps` that share a state with `function`, directly or through each other, in order.
fn affecting(graph: &Graph, function: Node, steps: Vec<Node>) -> Vec<Node> {
    let state = |node: Node| match graph.kind(node) {
        NodeKind::Delta(symbol) if !symbol.traits.contains(Traits::CONSTANT) => {
            Some(State::Variable(node))
        }
        _ => (Library::imported_by(graph, node)? == Library::Random).then_some(State::Random),
    };
    let states = |root: Node| reached(graph, [root]).into_iter().filter_map(state);
    let mut shared: HashSet<State> = states(function).collect();
    let mut others: Vec<(usize, Vec<State>)> =
        steps.iter().map(|&step| states(step).collect()).enumerate().rev().collect();
    let mut chosen = Vec::new();
    loop {
        let before = chosen.len();
        others.retain(|(index, own)| {
            let affects = own.iter().any(|state| shared.contains(state));
            if affects {
                shared.extend(own);
                chosen.push(*index);
            }
            !affects
        });
        if chosen.len() == before {
            break;
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|index| steps[index]).collect()
}
