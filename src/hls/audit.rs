//! Finds the intervals and the limits on operators that pragmas ask for, and that a schedule misses.

use hashbrown::HashSet;

use super::bind::Binding;
use super::memory::Memories;
use super::pragmas::{self, Kind};
use super::quotas::{Quota, quotas};
use super::report::describe;
use super::schedule::Schedule;
use crate::ir::{Graph, Node};

/// Notes them in the lowered `graph`.
pub(super) fn audit(
    graph: &mut Graph,
    memories: &Memories,
    schedule: &Schedule,
    binding: &Binding,
) {
    let thetas: Vec<Node> =
        graph.nodes_within(graph.root()).filter(|&it| graph.is_theta(it)).collect();
    for theta in thetas {
        let pace = &schedule.plans[graph.body(theta)].pace;
        if pragmas::interval(graph, theta).is_some_and(|asked| pace.interval > asked.into()) {
            let limit = pace.limit.map(|it| format!(", set by {}", describe(graph, memories, it)));
            let reason =
                format!("the least interval is {}{}", pace.interval, limit.unwrap_or_default());
            pragmas::refuse(graph, theta, Kind::Pipeline, &reason);
        }
    }
    for quota in quotas(graph) {
        let Some((note, name)) = &quota.asked else { continue };
        let count = operators(&quota, binding);
        let reason = match quota.kind {
            None => format!("rivus shares no operator for `{name}`"),
            _ if count <= quota.copies => continue,
            _ => format!(
                "`{name}` takes {count} operators and not {}, since the clock or the schedule keeps some from sharing",
                quota.copies
            ),
        };
        note.site.refuse(graph, &reason);
    }
}

fn operators(quota: &Quota, binding: &Binding) -> u32 {
    let operator = |&user: &Node| match (binding.units.get(user), binding.callees.get(user)) {
        (None, None) => Err(user),
        shared => Ok(shared),
    };
    quota.users.iter().map(operator).collect::<HashSet<_>>().len() as u32
}
