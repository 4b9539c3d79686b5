//! Copies a region to where the builder is.

use super::{BuildError, Builder, Result, too_deep};
use crate::ir::verify::{check_node, same_types};
use crate::ir::{Node, Region, Type, Value, limits};

impl Builder<'_> {
    /// Copies the nodes of `region`, with their notes and lines, and returns the copies of its
    /// results. `arguments` take the place of all its arguments, the states too.
    pub fn copy(&mut self, region: Region, arguments: &[Value]) -> Result<Vec<Value>> {
        self.graph.check_code(region)?;
        let (graph, here) = (&*self.graph, self.place.region);
        let is_around = |owner| graph.ancestors(owner).any(|node| graph.parent(node) == region);
        if graph.owner(here).is_some_and(is_around)
            || graph.owner(region).is_some_and(|owner| self.open.contains(&owner))
        {
            return Err(BuildError::new(
                "the region holds the place of its copy, or is unfinished",
            ));
        }
        let height = graph.nodes(region).map(|node| graph.height(node)).max();
        if self.place.depth + height.unwrap_or(0) > limits::REGION_DEPTH {
            return Err(too_deep());
        }
        let invalid = |problem| BuildError(format!("invalid copy: {problem}"));
        let expected: Vec<Type> = graph.arguments(region).iter().map(|&it| graph.ty(it)).collect();
        let count = graph.nodes(region).count();
        let arguments = self.bring_all(arguments)?;
        same_types(self.graph, "arguments", arguments.iter().copied(), &expected)
            .map_err(invalid)?;
        self.graph.or_undo(here, |graph| {
            let results = graph.copy_region(region, here, &arguments);
            let copies: Vec<Node> = graph.nodes(here).rev().take(count).collect();
            let inner = copies.iter().flat_map(|&copy| graph.regions(copy));
            let mut all = inner.flat_map(|&it| graph.nodes_within(it)).chain(copies.clone());
            all.try_for_each(|node| check_node(graph, node)).map_err(invalid).map(|()| results)
        })
    }
}
