//! Checks the wires of scenes, which a drawing no longer tells.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::scene::{Atlas, Item, Port, Scene, Shape, Side, Wire, WireKind};
use super::{graph, rounds};
use crate::{mpc, text};

fn fixture(text: &str) -> crate::ir::Graph {
    text::parse_with_locations("test.rvsdg", text).unwrap()
}

/// The labels of the operations that each operation hears from, through any terminals and boxes.
/// Terminals with the same label that has a `#` are joined.
fn neighbours(atlas: &Atlas, root: &Scene) -> BTreeSet<(String, String)> {
    let (mut edges, mut operations) = (BTreeMap::<String, Vec<String>>::new(), BTreeSet::new());
    let mut pending = vec![root];
    while let Some(scene) = pending.pop() {
        let name = |port: Port| {
            let (scene, index) = match scene.items[port.item].shape {
                Shape::Box { inside, .. } => (atlas.scene(inside), port.index),
                _ => (scene, port.item),
            };
            let item = &scene.items[index];
            let number = item.label.split_once('#').map(|(_, number)| format!("#{number}"));
            item.side().map_or(item.label.clone(), |_| number.unwrap_or(format!("{item:p}")))
        };
        scene
            .wires
            .iter()
            .for_each(|wire| edges.entry(name(wire.from)).or_default().push(name(wire.to)));
        for item in &scene.items {
            match item.shape {
                Shape::Box { inside, .. } => pending.push(atlas.scene(inside)),
                Shape::Terminal { .. } => {}
                _ => drop(operations.insert(item.label.clone())),
            }
        }
    }
    let mut pairs = BTreeSet::new();
    for from in &operations {
        let mut front = edges.get(from).cloned().unwrap_or_default();
        while let Some(to) = front.pop() {
            match operations.contains(&to) {
                true => drop(pairs.insert((from.clone(), to))),
                false => front.extend(edges.get(&to).into_iter().flatten().cloned()),
            }
        }
    }
    pairs
}

fn listed(pairs: BTreeSet<(String, String)>) -> Vec<String> {
    pairs.into_iter().map(|(from, to)| format!("{from} > {to}")).collect()
}

#[test]
fn wires_go_through_loops_and_choices() {
    let graph = fixture(
        "rvsdg 1 lambda @f(%p: i8) -> i8 {
           %a = freeze %p
           %b = ctpop %p
           _, %out = theta [%x = %a, %y = %b] {
             %c = trunc %x to i1
             %y = gamma %c case 0 { yield i8 7 } case 1 { %d = mul %y, 3  yield %d }
             repeat %c
           }
           %e = bitreverse %out
           yield %e, %mem, %io
         }",
    );
    let mut atlas = Atlas::default();
    let root = graph::scene(&graph, &mut atlas);
    assert_eq!(
        listed(neighbours(&atlas, atlas.scene(root))),
        ["7 > bitreverse", "ctpop > mul ·, 3", "freeze > trunc i1", "mul ·, 3 > bitreverse"]
    );
}

#[test]
fn cutting_a_scene_keeps_every_connection() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut scene = Scene::default();
    scene.push(Item::new(Shape::Terminal { side: Side::Top, is_quiet: true }, "in"));
    for number in 1..700 {
        let to = scene.push(Item::new(Shape::Operation, number.to_string()));
        for index in 0..2 {
            let (from, to) = (Port::of(random.random_range(0..to)), Port { item: to, index });
            scene.wires.push(Wire {
                from,
                to,
                kind: WireKind::Value,
                mark: None,
                name: "x".to_owned(),
            });
        }
    }
    let mut atlas = Atlas::default();
    let cut = atlas.add(scene.clone());
    assert_eq!(atlas.scene(cut).items.len(), 1 + 5);
    assert_eq!(neighbours(&atlas, atlas.scene(cut)), neighbours(&atlas, &scene));
}

#[test]
fn a_round_waits_for_what_it_uses() {
    let graph = fixture(include_str!("../../fixtures/report/products.rvsdg"));
    let program =
        mpc::compile(&graph, &mpc::Options { trace: true, ..Default::default() }).unwrap();
    let mut atlas = Atlas::default();
    let root = rounds::dependences(&graph, program.trace().unwrap().1, &mut atlas);
    assert_eq!(
        listed(neighbours(&atlas, atlas.scene(root))),
        [
            "round 1: 1 ring input, line 7 > round 2: 1 product, line 9",
            "round 1: 1 ring input, line 8 > round 2: 1 product, line 11",
            "round 2: 1 product, line 11 > round 4: 1 ring opening, line 13",
            "round 2: 1 product, line 9 > round 3: 1 product, line 10",
            "round 3: 1 product, line 10 > round 4: 1 ring opening, line 12",
        ]
    );
}
