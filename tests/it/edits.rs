//! The checked edits, and the questions that a pass outside the crate can ask.

use proptest::prelude::*;
use rivus::analysis::{Dependences, Ranges};
use rivus::ir::{BinaryOp, BuildError, Builder, Flags, Graph, Node, Op, Use, Value, verify};
use rivus::text::print;

use crate::common::{parse, run, runner, snapshot};

const EDITED: &str = "
    import @g: i8
    lambda @f(%a: i32, %c: i1) -> i32 {
      %one = const i32 1
      %x = add %a, %a
      %y = gamma %c case 0 { yield %x } case 1 {
        %field = gep {i8, i8}, @g, 0, %one
        %inner = mul %x, %x
        yield %inner
      }
      %z = sub %y, %a
      yield %z, %mem, %io
    }";

fn values(graph: &Graph) -> Vec<Value> {
    let arguments = graph.regions_within(graph.root()).into_iter().flat_map(|r| graph.arguments(r));
    graph
        .nodes_within(graph.root())
        .flat_map(|node| graph.outputs(node))
        .chain(arguments)
        .copied()
        .collect()
}

/// The outermost value of this name.
fn named(graph: &Graph, name: &str) -> Value {
    let is_named = |&value: &Value| graph.name(value).is_some_and(|it| graph.text(it) == name);
    values(graph).into_iter().find(is_named).unwrap()
}

fn node(graph: &Graph, name: &str) -> Node {
    graph.producer(named(graph, name)).unwrap()
}

#[track_caller]
fn refused<T>(outcome: Result<T, BuildError>, problem: &str) {
    let message = outcome.err().expect("an error").to_string();
    assert!(message.contains(problem), "{message}");
}

#[test]
fn replacing_routes_and_refuses() {
    let mut graph = parse(EDITED);
    let [a, c, one, x, z, inner] = ["a", "c", "one", "x", "z", "inner"].map(|it| named(&graph, it));
    let before = print(&graph);
    for (old, new, problem) in [
        (x, c, "cannot replace"),
        (x, z, "depends on the old one"),
        (inner, z, "cannot be used here"),
        (z, inner, "cannot be used here"),
        (one, a, "names a struct's field"),
    ] {
        assert!(graph.replace(old, new).unwrap_err().to_string().contains(problem), "{problem}");
    }
    let product = graph.producer(inner).unwrap();
    assert!(graph.remove(product).is_err());
    assert_eq!(print(&graph), before);
    graph.replace(inner, a).unwrap();
    graph.remove(product).unwrap();
    assert!(graph.remove(product).is_err());
    assert!(print(&graph).contains("yield %a\n"));
}

/// Adds `3 * 3 + 4` for each odd number below 6.
const LOOP: &str = "
    lambda @main() -> i32 {
      %k = freeze i32 3
      %late = add %k, 1
      _, %total = theta [%i = i32 0, %sum = i32 0] {
        %odd = trunc %i to i1
        %sum = gamma %odd case 0 { yield %sum } case 1 {
          %square = mul %k, %k !mine \"kept\"
          %term = add %square, %late
          %more = add %sum, %term
          yield %more
        }
        %next = add %i, 1
        %again = icmp ult %next, 6
        repeat %again [%i = %next]
      }
      yield %total, %mem, %io
    }";

#[test]
fn nodes_move_out_and_in() -> Result<(), BuildError> {
    let graph = &mut parse(LOOP);
    let [k, late, square, more, theta] =
        ["k", "late", "square", "more", "total"].map(|it| node(graph, it));
    let (top, body, arm) = (graph.parent(k), graph.body(theta), graph.parent(square));
    let (before, other_arm) = (print(graph), graph.body(graph.owner(arm).unwrap()));
    refused(graph.relocate(more, top), "would leave");
    refused(graph.relocate(k, arm), "used outside");
    refused(graph.relocate(late, other_arm), "used outside");
    refused(graph.relocate(square, other_arm), "only further out or further in");
    refused(graph.relocate(theta, body), "cannot be used here");
    refused(graph.relocate(k, graph.root()), "holds symbols");
    assert_eq!(print(graph), before);
    graph.relocate(square, top)?;
    graph.relocate(late, arm)?;
    assert_eq!([square, late].map(|it| graph.parent(it)), [top, arm]);
    verify(graph).unwrap();
    assert_eq!(run(graph), "=> 39\n");
    snapshot("builder", "moved", &print(graph));
    Ok(())
}

#[test]
fn a_loop_gains_a_variable_and_a_value_is_wrapped() -> Result<(), BuildError> {
    let graph = &mut parse(LOOP);
    let [k, next, total, odd] = ["k", "next", "total", "odd"].map(|it| named(graph, it));
    let (theta, top) = (node(graph, "total"), graph.region_of(k));
    refused(graph.add_loop_var(theta, total, |_, same| Ok(same)), "depends on the loop");
    refused(graph.add_loop_var(node(graph, "k"), k, |_, same| Ok(same)), "only a theta");
    let nodes = graph.node_count();
    refused(graph.wrap(k, |b| b.compare(rivus::ir::Condition::Eq, k, k)), "cannot replace");
    refused(graph.wrap(k, |b| b.binary(BinaryOp::Add, k, total)), "depends on the old one");
    refused(graph.add_loop_var(theta, k, |b, _| b.value(Op::Freeze, &[odd])), "cannot replace");
    refused(graph.reconnect(Use::Result(top, 3), k), "not in the graph");
    assert_eq!(graph.node_count(), nodes);

    let product = graph.add_loop_var(theta, k, |b, old| b.binary(BinaryOp::Mul, old, next))?;
    graph.wrap(total, |b| b.binary(BinaryOp::Add, total, product.output))?;
    assert_eq!(run(graph), format!("=> {}\n", 39 + 3 * 720));
    graph.reconnect(Use::Input(node(graph, "square"), 1), next)?;
    graph.reconnect(Use::Result(top, 0), total)?;
    verify(graph).unwrap();
    assert_eq!(run(graph), format!("=> {}\n", 3 * (2 + 4 + 6) + 3 * 4));
    Ok(())
}

#[test]
fn a_copy_keeps_notes() -> Result<(), BuildError> {
    let graph = &mut parse(LOOP);
    let (theta, square) = (node(graph, "total"), node(graph, "square"));
    let (body, initial) = (graph.body(theta), graph.inputs(theta).collect::<Vec<_>>());
    graph.set_note(square, "more", "text")?;
    refused(Builder::beside(graph, theta)?.copy(body, &initial[1..]), "its arguments must be");
    refused(Builder::beside(graph, square)?.copy(body, &initial), "holds the place of its copy");
    // Peels the first iteration.
    let results = Builder::beside(graph, theta)?.copy(body, &initial)?;
    for (&result, index) in results[1..].iter().zip(0..) {
        graph.reconnect(Use::Input(theta, index), result)?;
    }
    assert_eq!(run(graph), "=> 39\n");
    assert_eq!(print(graph).matches("!mine \"kept\" !more \"text\"").count(), 2);
    Ok(())
}

#[test]
fn dependences_are_told() {
    let graph = &parse(
        "import @a: [9 x i8]  import @b: [9 x i8]
        lambda @f(%unknown: ptr) {
          _, %end = theta [%i = i64 0, %mem] {
            %next = add nsw %i, 1
            %here = gep inbounds i8, @a, %i
            %ahead = gep inbounds i8, @a, %next
            %local = alloca i8
            %read, %mem = load i8, %here, %mem
            %written = store %ahead, %read, %mem
            %again = icmp slt %next, 8
            repeat %again [%i = %next, %mem = %written]
          }
          yield %end, %io
        }",
    );
    let ranges = Ranges::new(graph);
    let mut dependences = Dependences::new(graph, &ranges);
    let aliases = |a, b| dependences.may_alias(named(graph, a), named(graph, b));
    assert!(aliases("here", "ahead") && !aliases("here", "local") && !aliases("local", "unknown"));
    let [theta, read, written] = ["end", "read", "written"].map(|it| node(graph, it));
    assert!(!dependences.may_conflict(read, written));
    assert!(dependences.is_carried(theta, &[written], &[read]));
    assert!(!dependences.is_carried(theta, &[read], &[written]));
    assert!(dependences.is_carried(read, &[read], &[written]), "that is no loop");
}

/// Most of these edits make no sense. Whether each is done or refused, the graph stays valid.
#[test]
fn no_edit_corrupts_a_graph() {
    let edits = prop::collection::vec((0..11u8, any::<[prop::sample::Index; 3]>()), 150);
    let outcome = runner(40).run(&(0..1000u64, edits), |(seed, edits)| {
        let mut options = rivus::generate::Options::default();
        options.size = 6;
        let mut graph = rivus::generate::program(seed, &options).graph;
        let nodes: Vec<Node> = graph.nodes_within(graph.root()).collect();
        let (values, regions) = (values(&graph), graph.regions_within(graph.root()));
        for (kind, [i, j, k]) in edits {
            let near = values[(i.index(values.len()) + j.index(9)) % values.len()];
            let (node, x, y) = (*i.get(&nodes), *i.get(&values), *k.get(&values));
            let (region, port) = (*j.get(&regions), j.index(3) as u32);
            let _ = match kind {
                0 => graph.replace(x, near).and(graph.replace(near, x)),
                1 => graph.replace(x, y),
                2 => graph.remove(node),
                3 => graph.reconnect(Use::Input(node, port), near),
                4 => graph.reconnect(Use::Result(region, port), y),
                5 => graph.relocate(node, region),
                6 => graph.enter(x, region).map(drop),
                7 => graph.wrap(x, |b| b.value(Op::Freeze, &[near])).map(drop),
                8 => {
                    let is_loop = |it: &Node| graph.has_node(*it) && graph.is_theta(*it);
                    let theta = nodes.iter().copied().skip(j.index(nodes.len())).find(is_loop);
                    let initial = theta.and_then(|theta| graph.inputs(theta).next());
                    let next = |b: &mut Builder, old| b.binary(BinaryOp::Add, old, near);
                    graph.add_loop_var(theta.unwrap_or(node), initial.unwrap_or(x), next).map(drop)
                }
                9 if graph.has_node(node) => {
                    let from = graph.regions(node).first().copied().unwrap_or(region);
                    let inputs = graph.inputs(node).skip(graph.is_gamma(node).into());
                    let (inputs, at) =
                        (inputs.collect::<Vec<_>>(), [node, *k.get(&nodes)][j.index(2)]);
                    Builder::beside(&mut graph, at)
                        .and_then(|mut b| b.copy(from, &inputs))
                        .map(drop)
                }
                _ => Builder::beside(&mut graph, node)
                    .and_then(|mut b| b.op(Op::Freeze, Flags::empty(), &[near]))
                    .and_then(|frozen| graph.replace(x, frozen[0])),
            };
        }
        verify(&graph).map_err(|error| TestCaseError::fail(error.to_string()))
    });
    outcome.unwrap();
}

#[test]
fn the_manual_shows_the_whole_example() {
    let read = |path| std::fs::read_to_string(crate::common::project(path)).unwrap();
    let (page, example) = (read("docs/tutorials/transform.md"), read("examples/fuse.rs"));
    let blocks = page.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (_, code) = example.split_once("\n\n").unwrap();
    assert_eq!(blocks.collect::<Vec<_>>().join("\n"), code);
}
