//! Lets the tasks of `dataflow` use streams on ports side by side.
//!
//! Elsewhere a loop follows all that came before it on any such stream, since a reply may come only
//! after its request.

use hashbrown::{HashMap, HashSet};
use petgraph::unionfind::UnionFind;

use super::locals::Local;
use crate::analysis::memory::touches;
use crate::hls::lower::free_of_ports;
use crate::ir::{Graph, Node, Op, Region};

/// `locals` are the queues between those tasks.
pub(super) fn free(kernel: &mut Graph, locals: &[&Local]) {
    let (mut teams, mut tasks) = (UnionFind::new(locals.len()), HashMap::new());
    for (index, local) in locals.iter().enumerate() {
        local
            .phases
            .iter()
            .for_each(|it| _ = teams.union(*tasks.entry(it.node).or_insert(index), index));
    }
    let inner: HashSet<Node> = locals.iter().flat_map(|it| &it.touches).map(|it| it.node).collect();
    let regions: indexmap::IndexSet<Region> = locals.iter().map(|it| it.region).collect();
    for region in regions {
        // The team whose first loop has followed all earlier steps, while only its own have come since.
        let mut running = None;
        for node in kernel.top_down(region) {
            let may_use_port = |it: Node| {
                matches!(kernel.op(it), Some(Op::Call(_)))
                    || !inner.contains(&it) && touches(kernel, it).iter().any(|it| it.ordered)
            };
            let within = kernel.regions(node).iter().flat_map(|&it| kernel.nodes_within(it));
            let is_idle = !within.chain([node]).any(may_use_port);
            let team =
                tasks.get(&node).filter(|_| kernel.op(node).is_none()).map(|&it| teams.find(it));
            if kernel.op(node).is_none() && running.is_some() && (team == running || is_idle) {
                free_of_ports(kernel, node);
            } else if kernel.op(node).is_none() || !is_idle {
                running = team;
            }
        }
    }
}
