//! What a picture shows, before anything has a place: items, the wires between them, and boxes
//! that hold further scenes.
//!
//! A *sheet* is what is seen at once: a scene with the open boxes in it. To keep each sheet small,
//! a scene with many items is cut into parts, and a box that holds much gets a sheet of its own.
//! That also bounds the cost of a layout, and the depth of all that recurses over a sheet.

mod parts;

use std::cmp::Reverse;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use crate::ir::SourceLine;

/// The most items in a scene, not counting its terminals.
pub(super) const SCENE_ITEMS: usize = 150;
/// How many items the open boxes of a scene may show between them.
const OPEN_ITEMS: usize = 500;
/// As how many items an open box counts, besides those in it.
const FRAME_ITEMS: usize = 6;

/// The terminals come first. Each other item comes after those that it has wires from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Scene {
    pub items: Vec<Item>,
    pub wires: Vec<Wire>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub(super) struct SceneId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Item {
    pub shape: Shape,
    pub label: String,
    /// What hovering shows.
    pub tip: String,
    pub line: Option<SourceLine>,
    pub mark: Option<Mark>,
    /// What tells the same item in pictures from other times, or nothing.
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// Where a wire enters or leaves the scene. A quiet one shows its label only at a sheet's edge.
    Terminal {
        side: Side,
        is_quiet: bool,
    },
    Operation,
    Constant,
    Symbol,
    /// Its ports are the indices of the terminals inside. A closed one leads to another sheet.
    Box {
        kind: BoxKind,
        inside: SceneId,
        is_open: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Top,
    Bottom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum BoxKind {
    Definition,
    Choice,
    Arm,
    Loop,
    ForkJoin,
    Part,
}

/// Why something stands out: it is on the cycle of such a reduce, on the critical path, or such a
/// part of a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Mark {
    Parallel,
    Associative,
    Sequential,
    Critical,
    Handshake,
    Register,
    Access,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Wire {
    pub from: Port,
    pub to: Port,
    pub kind: WireKind,
    pub mark: Option<Mark>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Port {
    pub item: usize,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum WireKind {
    Value,
    Memory,
    Io,
    Channel,
}

impl Item {
    pub(super) fn new(shape: Shape, label: impl Into<String>) -> Item {
        let (tip, id) = Default::default();
        Item { shape, label: label.into(), tip, line: None, mark: None, id }
    }

    pub(super) fn side(&self) -> Option<Side> {
        if let Shape::Terminal { side, .. } = self.shape { Some(side) } else { None }
    }
}

impl Shape {
    pub(super) fn open(kind: BoxKind, inside: SceneId) -> Shape {
        Shape::Box { kind, inside, is_open: true }
    }
}

impl Port {
    /// The only port on one side of `item`.
    pub(super) fn of(item: usize) -> Port {
        Port { item, index: 0 }
    }
}

impl Scene {
    pub(super) fn push(&mut self, item: Item) -> usize {
        self.items.push(item);
        self.items.len() - 1
    }

    pub(super) fn terminals(&self) -> usize {
        self.items.partition_point(|item| item.side().is_some())
    }
}

/// Scenes, each stored once, so that pictures of one program at many times share what stays.
#[derive(Default)]
pub(super) struct Atlas {
    scenes: IndexSet<Scene, DefaultHashBuilder>,
    sizes: Vec<Size>,
    items: usize,
    /// Whether everything stays on one sheet.
    is_endless: bool,
}

#[derive(Clone, Copy)]
struct Size {
    /// The items on the scene's own sheet.
    shown: usize,
    /// The nodes at any depth.
    nodes: usize,
}

impl Atlas {
    /// An atlas that cuts no scene and closes no box.
    pub(super) fn endless() -> Atlas {
        Atlas { is_endless: true, ..Atlas::default() }
    }

    pub(super) fn add(&mut self, mut scene: Scene) -> SceneId {
        if !self.is_endless {
            while scene.items.len() - scene.terminals() > SCENE_ITEMS {
                scene = parts::cut(scene, self);
            }
            self.close_boxes(&mut scene);
        }
        let shown = scene.items.iter().map(|item| self.shown(item).max(1)).sum();
        let nodes = scene.items.iter().map(|item| self.nodes_of(item)).sum();
        let (index, is_new) = self.scenes.insert_full(scene);
        if is_new {
            self.sizes.push(Size { shown, nodes });
            self.items += self.scenes[index].items.len();
        }
        SceneId(index)
    }

    pub(super) fn scene(&self, id: SceneId) -> &Scene {
        &self.scenes[id.0]
    }

    /// The nodes in a scene, at any depth.
    pub(super) fn nodes(&self, id: SceneId) -> usize {
        self.sizes[id.0].nodes
    }

    /// The items of all scenes.
    pub(super) fn items(&self) -> usize {
        self.items
    }

    /// Closes the fullest boxes until the rest fit. In a mere list, all boxes are treated alike.
    fn close_boxes(&self, scene: &mut Scene) {
        let mut shown: usize = scene.items.iter().map(|item| self.shown(item)).sum();
        let closes_all = shown > OPEN_ITEMS && scene.wires.is_empty();
        let mut items: Vec<&mut Item> = scene.items.iter_mut().collect();
        items.sort_by_key(|item| Reverse(self.shown(item)));
        for item in items {
            if shown <= OPEN_ITEMS && !closes_all {
                break;
            }
            shown -= self.shown(item);
            if let Shape::Box { is_open, .. } = &mut item.shape {
                *is_open = false;
            }
        }
    }

    /// What `item` adds to its sheet by being open.
    fn shown(&self, item: &Item) -> usize {
        match item.shape {
            Shape::Box { inside, is_open: true, .. } => self.sizes[inside.0].shown + FRAME_ITEMS,
            _ => 0,
        }
    }

    fn nodes_of(&self, item: &Item) -> usize {
        match item.shape {
            Shape::Terminal { .. } | Shape::Constant => 0,
            Shape::Box { kind: BoxKind::Arm | BoxKind::Part, inside, .. } => self.nodes(inside),
            Shape::Box { inside, .. } => 1 + self.nodes(inside),
            Shape::Operation | Shape::Symbol => 1,
        }
    }
}
