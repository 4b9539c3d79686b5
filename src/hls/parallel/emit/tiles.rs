//! Tiles: copies on the chip of the part of an outside array that some loops use again and again.
//!
//! A tile is opened as far out as its footprint is known and fits. It is filled with just the
//! elements that the loops read, and just those that they write go back.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::{Emitter, Slot, WIDTH};
use crate::analysis::affine::{Affine, Atom};
use crate::analysis::nest::is_around;
use crate::hls::memory::Scratch;
use crate::hls::outcome;
use crate::hls::parallel::design::Shape;
use crate::hls::parallel::footprint::{Dimension, Footprint, Use};
use crate::hls::parallel::polygon::Polygon;
use crate::hls::trips;
use crate::ir::{BinaryOp, Intrinsic, Node, Op, Region, Value};

/// A quarter of the block RAM of a middling FPGA.
const MOST_BYTES: i128 = 1 << 17;
const MOST_DIMENSIONS: usize = 4;
/// A tile must spare so many accesses for each element that it moves.
const LEAST_REUSE: f64 = 2.0;

pub(super) struct Tile {
    memory: usize,
    /// The old node after which it is closed, unless it is a strip's.
    last: Option<Node>,
    /// The first of its old accesses, and the index in it of each.
    model: Node,
    indices: HashMap<Node, Affine>,
    /// Its elements, by the atoms of the footprint's dimensions.
    cells: Slot,
    footprint: Footprint,
    /// How far a call is likely to go along each of those.
    likely: Vec<f64>,
}

/// The old nodes that a tile serves.
struct Span<'n> {
    region: Region,
    /// Those of the region that come before them, and they themselves.
    before: &'n [Node],
    nodes: &'n [Node],
    /// Which lanes of a strip there are, and how many of them there may be.
    lanes: Polygon,
    count: u64,
}

impl Emitter<'_> {
    pub(super) fn is_for_tile(&self, node: Node) -> bool {
        self.survey.memories_of(node).iter().any(|it| self.design.tiles.contains(it))
    }

    pub(super) fn is_in_tile(&self, node: Node) -> bool {
        self.scope.tiles.iter().any(|tile| tile.indices.contains_key(&node))
    }

    /// The address in its tile of an old load or store.
    pub(super) fn in_tile(&mut self, node: Node) -> Option<Value> {
        let tile = self.scope.tiles.iter().find(|tile| tile.indices.contains_key(&node))?;
        let (cells, index) = (tile.cells.clone(), tile.indices[&node].clone());
        let index = index.substituted(|atom| {
            let Atom::Iteration(theta) = atom else { return None };
            Some(self.first_place(theta).add(1, &self.scope.iterations[&theta]))
        });
        Some(self.element(&Slot { index, ..cells }))
    }

    /// Within a tile a loop goes by its counter, as the lanes do. This is that of its first iteration.
    fn first_place(&mut self, theta: Node) -> Affine {
        let first = self.survey.firsts.get(&theta).filter(|it| self.can_spell(it));
        first.map(|first| self.translate(first)).unwrap_or_default()
    }

    /// Opens those that can serve all of the `rest` of a region, or else its next node.
    pub(super) fn open_tiles(&mut self, (before, rest): (&[Node], &[Node])) {
        let (old, survey) = (self.old, self.survey);
        if !self.scope.strips.is_empty() || old.op(rest[0]).is_some() {
            return;
        }
        for memory in self.unopened(&rest[..1]) {
            let uses =
                |&node: &Node| old.within(node).any(|it| survey.memories_of(it).contains(&memory));
            let last = rest.iter().rposition(uses).expect("the first does");
            let span = |last: usize| Span {
                region: old.parent(rest[0]),
                before,
                nodes: &rest[..=last],
                lanes: Polygon::default(),
                count: 1,
            };
            let tile = self
                .plan_tile(memory, &span(last))
                .or_else(|| (last > 0).then(|| self.plan_tile(memory, &span(0)))?);
            tile.into_iter().for_each(|tile| self.open_tile(tile));
        }
    }

    /// Opens those that serve one strip, whose iterations are `start` plus `lane`.
    pub(super) fn open_strip_tiles(
        &mut self,
        theta: Node,
        start: &Affine,
        lane: &Affine,
        shape: Shape,
    ) {
        let (region, own) = (self.old.body(theta), Atom::Iteration(theta));
        let (nodes, number) = (self.old.top_down(region), Affine::of(own, 1).add(1, start));
        let mut lanes = Polygon::default();
        lanes.confine(own, (0, i128::from(shape.strip()) - 1));
        lanes.cut(&number);
        self.scope.iterations.insert(theta, number);
        lanes.cut(&self.translate(self.survey.bound(theta).expect("a strip has a bound")));
        let span = Span { region, before: &[], nodes: &nodes, lanes, count: shape.strip() };
        // The lanes of an innermost loop share their loads without a tile.
        let is_apt = self.scope.strips == [theta]
            && self.slide(theta).is_none()
            && self.survey.holds_loop(theta);
        for memory in self.unopened(&nodes).into_iter().filter(|_| is_apt) {
            let Some(mut tile) = self.plan_tile(memory, &span) else { continue };
            tile.indices
                .values_mut()
                .for_each(|it| *it = it.substituted(|it| (it == own).then(|| lane.clone())));
            tile.last = None;
            self.open_tile(tile);
        }
    }

    /// The memories that `nodes` use, and that are to have a tile but have none now.
    fn unopened(&self, nodes: &[Node]) -> Vec<usize> {
        let used = nodes
            .iter()
            .flat_map(|&it| self.old.within(it))
            .flat_map(|it| self.survey.memories_of(it));
        let used = BTreeSet::from_iter(used);
        let is_open = |memory: &usize| self.scope.tiles.iter().any(|tile| tile.memory == *memory);
        used.intersection(&self.design.tiles).copied().filter(|it| !is_open(it)).collect()
    }

    fn plan_tile(&mut self, memory: usize, span: &Span) -> Option<Tile> {
        let (old, survey) = (self.old, self.survey);
        let is_user = |&node: &Node| survey.memories_of(node).contains(&memory);
        let nodes: Vec<Node> =
            span.nodes.iter().flat_map(|&it| old.within(it)).filter(is_user).collect();
        let model = survey.accesses.get(&nodes[0])?;
        let uses: Vec<Use> =
            nodes.iter().map(|&it| self.tile_use(it, nodes[0], span)).collect::<Option<_>>()?;
        let atoms = [(); MOST_DIMENSIONS].map(|()| self.unknown(0));
        let size = i128::from(old.types().size(model.ty));
        let footprint =
            Footprint::of(&uses, size, &atoms, &|atom| self.scope.ranges.get(&atom).copied())?;

        let ways = [&footprint.read, &footprint.written].iter().filter(|it| !it.is_empty()).count();
        let accesses: f64 = nodes.iter().map(|&it| trips::runs(old, it)).sum();
        let each = accesses / trips::runs(old, span.nodes[0]) * span.count as f64;
        let likely = self.likely_lengths(&footprint);
        let pays = each >= LEAST_REUSE * likely.iter().product::<f64>() * ways as f64;
        if footprint.elements() > MOST_BYTES / size || !pays {
            return None;
        }

        let (weights, count) = self.lay_out(&footprint, &nodes);
        let index = |forms: &[Affine]| {
            forms
                .iter()
                .zip(&weights)
                .fold(Affine::default(), |sum, (it, &weight)| sum.add(weight, it))
        };
        let indices =
            nodes.iter().copied().zip(footprint.subscripts.iter().map(|it| index(it))).collect();
        let array = self.array(
            model.ty,
            count as u64,
            Some(&format!("{}_tile", survey.memories.list[memory].name)),
        );
        let own: Vec<Affine> =
            footprint.dimensions.iter().map(|it| Affine::of(it.atom, 1)).collect();
        let cells = Slot { array, ty: model.ty, index: index(&own) };
        Some(Tile {
            memory,
            last: span.nodes.last().copied(),
            model: nodes[0],
            indices,
            cells,
            footprint,
            likely,
        })
    }

    /// The loops of a call may be too short to reach the ends of the dimensions.
    fn likely_lengths(&self, footprint: &Footprint) -> Vec<f64> {
        let reach = |subscript: &Affine| {
            let steps = subscript.terms().iter().map(|&(term, factor)| match term.atom {
                Atom::Iteration(theta) => factor.abs() as f64 * trips::of(self.old, theta),
                _ => factor.abs() as f64,
            });
            steps.sum::<f64>()
        };
        let length = |(at, dimension): (usize, &Dimension)| {
            let furthest = footprint.subscripts.iter().map(|it| reach(&it[at])).fold(1.0, f64::max);
            furthest.min(dimension.length as f64)
        };
        footprint.dimensions.iter().enumerate().map(length).collect()
    }

    /// An old access like `model`, if it is known ahead of `span` when it runs and where it goes.
    fn tile_use(&mut self, node: Node, model: Node, span: &Span) -> Option<Use> {
        let (old, survey) = (self.old, self.survey);
        let (access, model) = (survey.accesses.get(&node)?, &survey.accesses[&model]);
        let is_early = |value: Value| match old.region_of(value) {
            region if region == span.region => {
                span.count == 1 && old.producer(value).is_none_or(|it| span.before.contains(&it))
            }
            region => is_around(old, region, span.region),
        };
        let is_known = |form: &Affine| {
            form.atoms().all(|it| !matches!(it, Atom::Value(value, _) if !is_early(value)))
        };
        let is_apt = (access.at.base, access.ty) == (model.at.base, model.ty)
            && survey.uses(node).len() == 1
            && !self.is_tap(node)
            && is_early(access.at.base)
            && is_known(&access.at.offset);
        let regions =
            old.ancestors(node).map(|it| old.parent(it)).take_while(|&it| it != span.region);
        let (regions, mut domain): (Vec<Region>, _) =
            (regions.collect(), is_apt.then(|| span.lanes.clone())?);
        for region in regions.into_iter().rev() {
            if let Some(theta) = old.owner(region).filter(|&it| old.is_theta(it)) {
                if !survey.firsts.get(&theta).is_none_or(is_known) {
                    return None;
                }
                let number =
                    Affine::of(Atom::Iteration(theta), 1).add(-1, &self.first_place(theta));
                domain.cut(&number);
                self.scope.iterations.insert(theta, number);
            }
            for form in survey.conditions.get(&region).filter(|all| all.iter().all(is_known))? {
                domain.cut(&self.translate(form));
            }
        }
        Some(Use { offset: self.translate(&access.at.offset), domain, writes: access.touch.writes })
    }

    /// The step of each subscript in the tile, and its size. The dimension that lanes move along
    /// comes first, and is padded to a multiple of them.
    fn lay_out(&self, footprint: &Footprint, nodes: &[Node]) -> (Vec<i128>, i128) {
        let wide = || self.design.shapes.iter().filter(|(_, shape)| shape.lanes > 1);
        let has_lanes = |atom: Atom| wide().any(|(&theta, _)| atom == Atom::Iteration(theta));
        let demand = |at: usize| {
            let own = nodes
                .iter()
                .zip(&footprint.subscripts)
                .filter(|it| it.1[at].atoms().any(has_lanes));
            own.map(|it| trips::runs(self.old, *it.0) as u64).sum::<u64>()
        };
        let mut order: Vec<usize> = (0..footprint.dimensions.len()).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(demand(at)));
        let (mut weights, mut count) = (vec![0; order.len()], 1);
        for (rank, at) in order.into_iter().enumerate() {
            let lanes = if rank == 0 && demand(at) > 0 { self.design.lanes } else { 1 };
            weights[at] = count;
            count *= i128::from((footprint.dimensions[at].length as u64).next_multiple_of(lanes));
        }
        (weights, count)
    }

    fn open_tile(&mut self, tile: Tile) {
        self.new.location = self.old.location(tile.model);
        // Where it is opened again and again, the next one is filled while this one is read.
        let array = self.new.graph.producer(tile.cells.array).expect("it is a local array");
        let repeats = self.new.graph.ancestors(array).any(|it| self.new.graph.is_theta(it));
        if repeats && tile.footprint.written.is_empty() {
            Scratch::promise(self.new.graph, array);
        }
        self.transfer(&tile, &tile.footprint.dimensions, false);
        let lengths = tile.footprint.dimensions.iter().rev().map(|it| it.length as u64).collect();
        self.scope.kept.push(outcome::Tile {
            memory: self.survey.memories.list[tile.memory].name.clone(),
            number: tile.memory,
            lengths,
            line: self.new.location.map(|it| it.line),
        });
        self.scope.tiles.push(tile);
    }

    /// Closes those that end with the old `node`.
    pub(super) fn close_tiles(&mut self, node: Node) {
        while let Some(at) = self.scope.tiles.iter().position(|tile| tile.last == Some(node)) {
            self.close_tile(at);
        }
    }

    /// Closes the one `at` this place among those that are open.
    pub(super) fn close_tile(&mut self, at: usize) {
        let tile = self.scope.tiles.remove(at);
        self.new.location = self.old.location(tile.model);
        self.transfer(&tile, &tile.footprint.dimensions, true);
    }

    /// Loops over the elements along `dimensions`, and fills the tile or writes it `back`.
    fn transfer(&mut self, tile: &Tile, dimensions: &[Dimension], back: bool) {
        let polygons = if back { &tile.footprint.written } else { &tile.footprint.read };
        let Some((&Dimension { atom, length, .. }, inner)) = dimensions.split_last() else {
            return self.move_element(tile, polygons, back);
        };
        if polygons.is_empty() {
            return;
        }
        let rate = if inner.is_empty() { self.rate(tile, back) } else { 1 };
        let mut count = self.count_to(length as u64, rate);
        if let Some(end) = end(polygons, atom, inner) {
            count.trips = (tile.likely[inner.len()] / rate as f64).ceil();
            let ends = [self.spell(&end, true), self.new.int(WIDTH, length - 1)];
            count.limit = Some(self.new.value(Op::Intrinsic(Intrinsic::SMin), &ends));
        }
        self.repeat(None, &count, &[], |this, counter, _| {
            for copy in 0..i128::from(rate) {
                this.scope.places.insert(atom, counter.clone().shifted(copy));
                if (length - 1) % i128::from(rate) < copy {
                    let is_inside = this.holds(&Affine::of(atom, -1).shifted(length - 1));
                    this.only_if(is_inside, |this| this.transfer(tile, inner, back));
                } else {
                    this.transfer(tile, inner, back);
                }
            }
            Vec::new()
        });
    }

    /// How many neighbouring elements both the port and the banks can move in a cycle.
    fn rate(&self, tile: &Tile, back: bool) -> u64 {
        let (memory, first) =
            (&self.survey.memories.list[tile.memory], tile.footprint.dimensions[0]);
        let in_word = (memory.word / first.stride as u64).max(1);
        let ports =
            1 + u64::from(!back && memory.is_prompt() && self.options.device.ram().is_true_dual);
        let is_in_line = tile.cells.index.coefficient(first.atom) == 1;
        if is_in_line { num_integer::gcd(in_word * ports, self.design.lanes) } else { 1 }
    }

    fn move_element(&mut self, tile: &Tile, polygons: &[Polygon], back: bool) {
        let Some(&(Op::Load(_, access) | Op::Store(access))) = self.old.op(tile.model) else {
            unreachable!("it is an access")
        };
        let work = |this: &mut Self| {
            let (offset, at) = (tile.footprint.offset(), &this.survey.accesses[&tile.model].at);
            let base = this.get(at.base);
            let address = this.displaced(base, &offset, at.is_exact);
            let align = access.align.min(this.old.types().align(tile.cells.ty) as u32);
            this.exchange(&tile.cells, (address, align), back);
        };
        let is_in = |polygon: &Polygon| {
            let sides: Vec<Value> = polygon.sides().map(|side| self.holds(&side)).collect();
            self.new.tree(BinaryOp::And, &sides)
        };
        match polygons.iter().map(is_in).collect::<Option<Vec<_>>>() {
            Some(tests) => {
                let is_used = self.new.tree(BinaryOp::Or, &tests).expect("there is a polygon");
                self.only_if(is_used, work);
            }
            None => work(self),
        }
    }
}

/// A form beyond which none of `polygons` has `atom`, whatever the `inner` subscripts are.
fn end(polygons: &[Polygon], atom: Atom, inner: &[Dimension]) -> Option<Affine> {
    let ends = |polygon: &Polygon| {
        let is_end = |side: &Affine| {
            side.coefficient(atom) == -1 && inner.iter().all(|it| side.coefficient(it.atom) == 0)
        };
        Vec::from_iter(
            polygon
                .sides()
                .filter(is_end)
                .map(|side| side.add(1, &Affine::of(atom, 1)).without_constant()),
        )
    };
    ends(&polygons[0]).into_iter().rev().find_map(|(varying, _)| {
        let own =
            |polygon: &Polygon| ends(polygon).into_iter().find(|it| it.0 == varying).map(|it| it.1);
        let furthest = polygons.iter().map(own).collect::<Option<Vec<_>>>()?.into_iter().max()?;
        Some(varying.shifted(furthest))
    })
}
