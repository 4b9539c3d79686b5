//! Cuts a scene with too many items into parts, as a schematic is cut into sheets. A wire that
//! would cross from one to another ends at a terminal, and goes on from those with the same label.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::{IndexMap, IndexSet};

use super::{Atlas, BoxKind, Item, Port, SCENE_ITEMS, Scene, Shape, Side, Wire};

/// The items of a part, and the terminals that it has got so far.
#[derive(Default)]
struct Part {
    items: Vec<Item>,
    /// The terminals, by their side and the number of their wire.
    terminals: IndexMap<(Side, usize), Item, DefaultHashBuilder>,
    /// The terminals count on from the last item, until all are known and move to the front.
    wires: IndexSet<Wire, DefaultHashBuilder>,
}

/// `scene`, with its terminals and a box for each part.
pub(super) fn cut(mut scene: Scene, atlas: &mut Atlas) -> Scene {
    let terminals = scene.terminals();
    let count = scene.items.len() - terminals;
    let length = count.div_ceil(count.div_ceil(SCENE_ITEMS));
    let mut parts: Vec<Part> = (0..count.div_ceil(length)).map(|_| Part::default()).collect();
    for (index, item) in scene.items.drain(terminals..).enumerate() {
        parts[index / length].items.push(item);
    }

    let place = |port: Port| {
        let index = port.item.checked_sub(terminals)?;
        Some((index / length, Port { item: index % length, ..port }))
    };
    let is_list = scene.wires.is_empty();
    let mut numbers = HashMap::new();
    for wire in std::mem::take(&mut scene.wires) {
        match (place(wire.from), place(wire.to)) {
            (None, None) => scene.wires.push(wire),
            (Some((a, from)), Some((b, to))) if a == b => {
                parts[a].wires.insert(Wire { from, to, ..wire });
            }
            (from, to) => {
                // The scene's own terminals have one label each, whatever leads to them.
                let key = if to.is_none() { wire.to } else { wire.from };
                let fresh = numbers.len();
                let number = *numbers.entry(key).or_insert(fresh);
                if let Some(Item { shape: Shape::Terminal { is_quiet, .. }, label, .. }) =
                    scene.items.get_mut(key.item).filter(|_| number == fresh)
                {
                    (*is_quiet, *label) = (false, format!("{label} #{number}"));
                }
                if let Some((part, from)) = from {
                    parts[part].leave(&wire, from, number);
                }
                if let Some((part, to)) = to {
                    parts[part].enter(&wire, to, number);
                }
            }
        }
    }

    let count = parts.len();
    for (part, number) in parts.into_iter().zip(1..) {
        let (first, last) = (&part.items[0], &part.items[part.items.len() - 1]);
        let label = match is_list {
            true => {
                // A part may itself be made of parts.
                let ends = first.label.split(" … ").take(1).chain(last.label.rsplit(" … ").take(1));
                ends.collect::<Vec<_>>().join(" … ")
            }
            false => format!("part {number} of {count}"),
        };
        let (line, id) =
            (part.items.iter().find_map(|item| item.line.clone()), format!("{}+", first.id));
        let shape =
            Shape::Box { kind: BoxKind::Part, inside: atlas.add(part.finish()), is_open: false };
        scene.push(Item { line, id, ..Item::new(shape, label) });
    }
    scene
}

impl Part {
    fn enter(&mut self, wire: &Wire, to: Port, number: usize) {
        let from = self.terminal(Side::Top, wire, number);
        self.wires.insert(Wire { from, to, ..wire.clone() });
    }

    fn leave(&mut self, wire: &Wire, from: Port, number: usize) {
        let to = self.terminal(Side::Bottom, wire, number);
        self.wires.insert(Wire { from, to, ..wire.clone() });
    }

    fn terminal(&mut self, side: Side, wire: &Wire, number: usize) -> Port {
        let entry = self.terminals.entry((side, number));
        let port = Port::of(self.items.len() + entry.index());
        let shape = Shape::Terminal { side, is_quiet: false };
        entry.or_insert_with(|| Item::new(shape, format!("{} #{number}", wire.name)));
        port
    }

    fn finish(self) -> Scene {
        let terminals = self.terminals.len();
        let items: Vec<Item> = self.terminals.into_values().chain(self.items).collect();
        let moved = |port: Port| Port { item: (port.item + terminals) % items.len(), ..port };
        let moved = |wire: Wire| Wire { from: moved(wire.from), to: moved(wire.to), ..wire };
        Scene { wires: self.wires.into_iter().map(moved).collect(), items }
    }
}
