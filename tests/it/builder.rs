//! The builder and the checked edits.

use proptest::prelude::*;
use rivus::ir::{
    BinaryOp, BuildError, Builder, CastOp, Condition, Flags, Graph, Node, Op, StructType, Type,
    TypeKind, Value, limits, verify,
};
use rivus::text::print;

use crate::common::{parse, run, runner, snapshot};

type Built<T> = Result<T, BuildError>;

#[test]
fn states_are_threaded_only_where_they_change() -> Built<()> {
    let mut graph = Graph::default();
    let mut b = Builder::new(&mut graph);
    let ty = b.function_type(&[Type::I64], None)?;
    let output = b.import("rv_output", ty)?;
    let total = b.global("total", Type::I64, |b| b.int(Type::I64, 100))?;
    let main = b.function("main", &[], None, |b, _| {
        let (zero, three) = (b.int(Type::I64, 0)?, b.int(Type::I64, 3)?);
        b.locate("sum.c", 4, 2);
        b.theta(&[three], |b, n| {
            let (old, one) = (b.load(Type::I64, total)?, b.int(Type::I64, 1)?);
            let odd = b.cast(CastOp::Trunc, n[0], Type::I1)?;
            let new = b.gamma(odd, |b, arm| {
                Ok(vec![if arm == 1 { b.binary(BinaryOp::UDiv, old, n[0])? } else { old }])
            })?;
            b.store(total, new[0])?;
            let next = b.binary(BinaryOp::Sub, n[0], one)?;
            Ok((b.compare(Condition::Ne, next, zero)?, vec![next]))
        })?;
        let total = b.load(Type::I64, total)?;
        b.name(total, "total")?;
        b.call(output, &[total])
    })?;
    b.export(main)?;
    verify(&graph).unwrap();
    assert_eq!(run(&graph), "33\n");
    snapshot("builder", "states", &print(&graph));
    Ok(())
}

/// The error of `misuse` in a function of an `i1` and an `i32`, which is then finished without it.
#[track_caller]
fn refusal<T>(misuse: impl FnOnce(&mut Builder, Value, Value) -> Built<T>) -> String {
    let (mut graph, mut message) = (Graph::default(), String::new());
    let body = |b: &mut Builder, params: &[Value]| {
        message = misuse(b, params[0], params[1]).err().expect("an error").to_string();
        Ok(None)
    };
    Builder::new(&mut graph).function("f", &[Type::I1, Type::I32], None, body).unwrap();
    verify(&graph).unwrap();
    message + "\n"
}

#[test]
fn misuse_is_refused() {
    let mut other = Graph::default();
    let [.., foreign] = [97, 98, 99].map(|width| other.types_mut().int(width));
    let messages = [
        refusal(|b, c, x| b.binary(BinaryOp::Add, c, x)),
        refusal(|b, _, x| b.binary(BinaryOp::Add, x, Value::default())),
        refusal(|b, _, _| b.int(foreign, 0)),
        refusal(|b, _, _| b.int(Type::PTR, 0)),
        refusal(|b, _, _| b.ty(TypeKind::Array(1, Type::MEM))),
        refusal(|b, _, x| b.call(x, &[])),
        refusal(|b, _, x| b.gamma(x, |_, _| Ok(vec![]))),
        refusal(|b, c, x| b.gamma(c, |_, arm| Ok(vec![[c, x][arm]]))),
        refusal(|b, c, x| b.gamma(c, |_, arm| Ok(vec![x; arm]))),
        refusal(|b, c, x| b.theta(&[x], |_, _| Ok((c, vec![])))),
        refusal(|b, c, x| b.theta(&[x], |_, _| Ok((x, vec![c])))),
        refusal(|b, _, _| b.import("inner", Type::I8)),
        refusal(|b, _, _| b.import("f", Type::I8)),
        refusal(|b, _, x| b.export(x)),
        refusal(|b, c, x| {
            let mut leaked = x;
            b.gamma(c, |b, _| b.int(Type::I32, 1).map(|inner| leaked = inner).map(|()| vec![]))?;
            b.binary(BinaryOp::Add, leaked, x)
        }),
        refusal(|b, _, _| {
            let itself = b.graph().output(b.graph().find_symbol("f").unwrap(), 0);
            b.value(Op::Freeze, &[itself])
        }),
        refusal(|b, c, _| {
            let pair = StructType { name: None, fields: vec![Type::I8; 2], packed: false };
            let pair = b.ty(TypeKind::Struct(pair))?;
            let (p, zero) = (b.alloca(pair)?, b.int(Type::I32, 0)?);
            b.theta(&[zero], |b, i| {
                b.value(Op::Gep(pair), &[p, zero, i[0]]).map(|_| (c, i.to_vec()))
            })
        }),
    ];
    snapshot("builder", "misuse", &messages.concat());
}

#[test]
fn a_failed_symbol_leaves_nothing_behind() {
    let mut graph = Graph::default();
    let mut b = Builder::new(&mut graph);
    assert!(b.function("f", &[], Some(Type::I8), |_, _| Ok(None)).is_err());
    assert!(b.global("f", Type::PTR, |b| b.alloca(Type::I8)).is_err());
    assert!(b.recursive(&[Type::I8], |b, _| Ok(vec![b.import("f", Type::I16)?])).is_err());
    assert!(b.recursive(&[Type::I8], |_, itself| Ok(itself.to_vec())).is_err());
    assert!(b.int(Type::I8, 0).is_err());
    b.import("f", Type::I8).unwrap();
    assert_eq!(print(&graph), "rvsdg 1\n\nimport @f: i8\n");
}

#[test]
fn regions_nest_up_to_the_limit() {
    fn nest(b: &mut Builder, condition: Value, depth: usize) -> Built<()> {
        let body = |b: &mut Builder, _: &[Value]| {
            nest(b, condition, depth - 1).map(|()| (condition, vec![]))
        };
        if depth == 0 { Ok(()) } else { b.theta(&[], body).map(drop) }
    }
    let build = |depth: usize| {
        let mut graph = Graph::default();
        let body =
            |b: &mut Builder, _: &[Value]| b.int(Type::I1, 0).and_then(|no| nest(b, no, depth - 1));
        Builder::new(&mut graph).function("main", &[], None, |b, p| body(b, p).map(|()| None))?;
        Ok::<_, BuildError>(run(&graph))
    };
    assert_eq!(build(limits::REGION_DEPTH), Ok(String::new()));
    assert!(build(limits::REGION_DEPTH + 1).is_err());
}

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

#[test]
fn replacing_routes_and_refuses() {
    let mut graph = parse(EDITED);
    let named = |name: &str| {
        values(&graph)
            .into_iter()
            .find(|&v| graph.name(v).is_some_and(|n| graph.text(n) == name))
            .unwrap()
    };
    let [a, c, one, x, z, inner] = ["a", "c", "one", "x", "z", "inner"].map(named);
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

/// Most of these edits make no sense. Whether each is done or refused, the graph stays valid.
#[test]
fn no_edit_corrupts_a_graph() {
    let edits = prop::collection::vec((0..4u8, any::<[prop::sample::Index; 3]>()), 60);
    let outcome = runner(40).run(&(0..1000u64, edits), |(seed, edits)| {
        let mut options = rivus::generate::Options::default();
        options.size = 6;
        let mut graph = rivus::generate::program(seed, &options).graph;
        let nodes: Vec<Node> = graph.nodes_within(graph.root()).collect();
        let values = values(&graph);
        for (kind, [i, j, k]) in edits {
            let near = values[(i.index(values.len()) + j.index(9)) % values.len()];
            let (node, x, y) = (*i.get(&nodes), *i.get(&values), *k.get(&values));
            let _ = match kind {
                0 => graph.replace(x, near).and(graph.replace(near, x)),
                1 => graph.replace(x, y),
                2 => graph.remove(node),
                _ => Builder::beside(&mut graph, node)
                    .and_then(|mut b| b.op(Op::Freeze, Flags::empty(), &[near]))
                    .and_then(|frozen| graph.replace(x, frozen[0])),
            };
        }
        verify(&graph).map_err(|error| TestCaseError::fail(error.to_string()))
    });
    outcome.unwrap();
}
