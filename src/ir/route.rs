//! Brings a value into a nested region.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Graph, Node, Region, Use, Value};

/// How many of a value's users are looked at for an entry to share.
const USERS: usize = 4;

/// Adds the entries that carry a value inward, and remembers them so that each is added once.
#[derive(Debug, Default)]
pub(crate) struct Router {
    routed: HashMap<(Value, Region), Value>,
    shares: bool,
}

impl Router {
    /// A router that also takes the entries that are there already. It leaves those of a theta,
    /// which may be about to vary.
    pub(crate) fn sharing() -> Router {
        Router { shares: true, ..Router::default() }
    }

    /// What `value` is called in `region`, or `None` if `region` is not inside the value's own.
    pub(crate) fn route(
        &mut self,
        graph: &mut Graph,
        value: Value,
        region: Region,
    ) -> Option<Value> {
        self.route_if(graph, value, region, |_, _| true)
    }

    /// Like [`Router::route`], if `allows` agrees that the value enters this node of its own
    /// region.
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
            let known = self.shares.then(|| shared_entry(graph, owner, carried)).flatten();
            let input = known.unwrap_or_else(|| graph.add_entry(owner, carried));
            for &sibling in graph.regions(owner) {
                self.routed.insert((value, sibling), graph.entry_argument(sibling, input));
            }
            carried = graph.entry_argument(inner, input);
        }
        Some(carried)
    }
}

fn shared_entry(graph: &Graph, node: Node, value: Value) -> Option<usize> {
    let first = u32::from(graph.is_gamma(node));
    let entry = |user: &Use| match *user {
        Use::Input(user, input) if user == node && input >= first => Some(input as usize),
        _ => None,
    };
    graph.users(value).iter().take(USERS).find_map(entry).filter(|_| !graph.is_theta(node))
}
