//! Writes a kernel's functions anew, in the shape that a design gives their loops.
//!
//! A loop with a shape runs in *strips*. It does not loop over the iterations of a strip there, but
//! adds *axes* for them and goes on inward. Only when straight-line code comes, a *stretch*, is that
//! run along the axes: as a loop for turns, and as copies for lanes. Where lanes differ in a bound or
//! a branch, all go through it, and *masks* keep out those that have no business there. What passes
//! from one stretch to another is in a *slot*: a local array with an element for each lane.
//!
//! Counters and addresses are computed from their affine forms. So each lane's address is a constant
//! away from its neighbour's, which is what the banks and the dependence test need.

mod cells;
mod folds;
mod lanes;
mod lines;
mod lockstep;
mod pivots;
mod split;
mod structure;
mod tiles;
mod values;

use hashbrown::HashMap;

use self::split::Deferred;
use self::tiles::Tile;
use super::design::Design;
use super::pivot::Pivot;
use super::plan::Space;
use super::survey::Survey;
use super::windows::Windows;
use crate::analysis::affine::{Affine, Atom};
use crate::hls::Options;
use crate::hls::outcome;
use crate::ir::{Graph, Logic, Node, Region, Type, Use, Value};

/// The bits of a counter. The lowering narrows it to those that it needs.
const WIDTH: u32 = 64;

/// The kernel in the shape of `design`, with the old nodes still in it, and the tiles that it has.
pub(super) fn emit(
    space: &Space,
    design: &Design,
    options: &Options,
) -> (Graph, Vec<outcome::Tile>) {
    let Space { survey, windows, pivots, .. } = space;
    let (old, mut kept) = (&survey.graph, Vec::new());
    let mut graph = old.clone();
    for &function in &survey.layout.functions {
        let body = old.body(function);
        let state = |ty| {
            *old.arguments(body).iter().find(|&&it| old.ty(it) == ty).expect("it takes states")
        };
        let mut emitter = Emitter {
            survey,
            design,
            windows: design.windows.iter().map(|leaf| &windows[leaf]).collect(),
            pivots,
            options,
            old,
            new: Logic::new(&mut graph, body),
            memory: state(Type::MEM),
            io: state(Type::IO),
            scope: Scope::default(),
        };
        emitter.function(body);
        kept.append(&mut emitter.scope.kept);
    }
    (graph, kept)
}

/// The new graph starts as a copy of the old, so both know a function's arguments by one name.
struct Emitter<'a> {
    survey: &'a Survey,
    design: &'a Design,
    windows: Vec<&'a Windows>,
    pivots: &'a HashMap<Node, Pivot>,
    options: &'a Options,
    old: &'a Graph,
    new: Logic<'a>,
    /// The latest states.
    memory: Value,
    io: Value,
    scope: Scope,
}

#[derive(Default)]
struct Scope {
    /// What each old value is now. Along axes that holds only within one lane of one stretch.
    values: HashMap<Value, Value>,
    slots: HashMap<Value, Slot>,
    is_lazy: HashMap<Node, bool>,
    /// The number of the iteration of each old loop, in new values and axes.
    iterations: HashMap<Node, Affine>,
    /// The region around each new loop, by the old one.
    outsides: HashMap<Node, Region>,
    /// What is known of the new values in forms.
    ranges: HashMap<Atom, (i128, i128)>,
    /// The loops whose strips are under way, outermost first.
    strips: Vec<Node>,
    /// The outermost of those whose lanes are still to come.
    leader: Option<Node>,
    /// The axes that are still to be run along, turns before lanes, and their masks.
    axes: Vec<Axis>,
    masks: Vec<Mask>,
    /// Where the code at hand is on each axis that is being run along.
    places: HashMap<Atom, Affine>,
    /// What waits for the end of the strip, behind a loop that is split.
    deferred: Option<Deferred>,
    tiles: Vec<Tile>,
    /// All that have been opened, for the report.
    kept: Vec<outcome::Tile>,
    /// The accesses that go to a register: the taps of windows, and the cells that lanes share.
    cells: HashMap<Node, Slot>,
}

/// The iterations of a strip that take turns, or those that are side by side.
#[derive(Clone, Copy, PartialEq)]
struct Axis {
    theta: Node,
    /// Stands for the place along it.
    atom: Atom,
    count: u64,
    is_turns: bool,
}

/// The number of a lane among all along `axes`, of which the last counts fastest.
fn place<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> Affine {
    let within = |index, axis: &Axis| Affine::of(axis.atom, 1).add(axis.count.into(), &index);
    axes.into_iter().fold(Affine::default(), within)
}

#[derive(Clone)]
enum Mask {
    /// A bound of this old loop: a lane runs if the form is at least 0.
    Bound(Node, Affine),
    /// A lane runs if the old predicate is so.
    Arm(Value, bool),
}

#[derive(Clone, PartialEq)]
struct Slot {
    array: Value,
    ty: Type,
    /// The index of a lane's element.
    index: Affine,
}

impl Emitter<'_> {
    fn function(&mut self, body: Region) {
        self.region(body);
        for (index, result) in self.old.results(body).enumerate() {
            let result = self.get(result);
            let result = self.new.here(result);
            self.new.graph.set_origin(Use::Result(body, index as u32), result);
        }
    }
}
