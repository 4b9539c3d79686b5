//! Brings a value into a nested region.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Graph, Node, Region, Value};

/// Adds the entries that carry a value inward, and remembers them so that each is added once.
#[derive(Debug, Default)]
pub(crate) struct Router {
    routed: HashMap<(Value, Region), Value>,
}

impl Router {
    /// What `value` is called in `region`, or `None` if `region` is not inside the value's own.
    pub(crate) fn route(
        &mut self,
        graph: &mut Graph,
        value: Value,
        region: Region,
    ) -> Option<Value> {
        self.route_if(graph, value, region, |_, _| true)
    }

    /// Like [`Router::route`], if `allows` agrees that the value enters this node of its own region.
    pub(super) fn route_if(
        &mut self,
        graph: &mut Graph,
        value: Value,
        region: Region,
        allows: impl Fn(&Graph, Node) -> bool,
    ) -> Option<Value> {
        let home = graph.region_of(value);
        let mut path: SmallVec<[Region; 8]> = SmallVec::new();
        let mut at = region;
        let mut carried = loop {
            if at == home {
                if path
                    .last()
                    .and_then(|&inner| graph.owner(inner))
                    .is_some_and(|node| !allows(graph, node))
                {
                    return None;
                }
                break value;
            }
            if let Some(&known) =
                self.routed.get(&(value, at)).filter(|&&known| graph.has_value(known))
            {
                break known;
            }
            path.push(at);
            at = graph.parent(graph.owner(at)?);
        };
        for &inner in path.iter().rev() {
            let owner = graph.owner(inner)?;
            let input = graph.add_entry(owner, carried);
            for &sibling in graph.regions(owner) {
                self.routed.insert((value, sibling), graph.entry_argument(sibling, input));
            }
            carried = graph.entry_argument(inner, input);
        }
        Some(carried)
    }
}
