//! Where each access of a loop goes from one iteration to the next, and how soon it is repeated.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::analysis::affine::{Affine, Atom, Forms};
use crate::analysis::memory::{Pointers, touches};
use crate::analysis::nest::{holds, is_regular};
use crate::ir::{Graph, Node};

/// One access of a loop, at any depth.
pub(crate) struct Footprint {
    pub node: Node,
    pub writes: bool,
    /// The variable or allocation that it is in, if that is known.
    pub object: Option<Node>,
    /// The bytes by which each iteration moves it, if that is a constant.
    pub stride: Option<i128>,
    /// The fewest iterations after which some access is at the same address.
    pub reuse: Option<i128>,
}

pub(crate) fn footprints(
    graph: &Graph,
    forms: &mut Forms,
    pointers: &Pointers,
    theta: Node,
) -> Vec<Footprint> {
    // The accesses of one track pass the same addresses, each with its own lead in iterations.
    let (mut found, mut tracks) = (Vec::new(), HashMap::<_, BTreeSet<i128>>::new());
    for touch in graph.nodes_within(graph.body(theta)).flat_map(|node| touches(graph, node)) {
        let at = forms.address(touch.pointer);
        let is_affine = !holds(graph, theta, at.base) && is_regular(graph, theta, &at.offset);
        let stride = is_affine.then(|| at.offset.coefficient(Atom::Iteration(theta)));
        let place = stride.filter(|&stride| stride != 0).and_then(|stride| {
            let lead = at.offset.coefficient(Atom::One).div_euclid(stride);
            let track = (at.base, at.offset.plus(-lead, &Affine::constant(stride))?);
            tracks.entry(track.clone()).or_default().insert(lead);
            Some((track, lead))
        });
        let (object, reuse) =
            (pointers.target(touch.pointer).object(), (stride == Some(0)).then_some(1));
        found.push((
            Footprint { node: touch.node, writes: touch.writes, object, stride, reuse },
            place,
        ));
    }
    let finish = |(mut footprint, place): (Footprint, Option<(_, i128)>)| {
        if let Some((track, lead)) = place {
            footprint.reuse = tracks[&track].range(..lead).next_back().map(|behind| lead - behind);
        }
        footprint
    };
    found.into_iter().map(finish).collect()
}
