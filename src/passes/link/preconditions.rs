//! Drops the checks for undefined behaviour that Rust's `core` has when debug assertions are on.
//!
//! They test addresses as numbers, which a back end's addresses need not be. Safe code never fails
//! one.

use super::calls::{operands, settle};
use crate::analysis::calls::{Callers, lambdas};
use crate::ir::Graph;

pub(super) fn drop_checks(graph: &mut Graph) {
    let mut checks = lambdas(graph);
    checks.retain(|&function| is_check(graph.symbol_name(function)));
    for check in checks {
        for call in Callers::of(graph, check).calls {
            let (_, states) = operands(graph, call);
            settle(graph, call, None, states);
        }
    }
}

/// Both of Rust's manglings spell the function so. The older has the crate in two ways.
fn is_check(name: &str) -> bool {
    name.contains("18precondition_check") && (name.contains("4core") || name.contains("$core.."))
}
