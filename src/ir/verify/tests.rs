//! Breaks each invariant with the unchecked edits, and checks that the verifier names it.

use slotmap::Key;

use crate::ir::*;

const VALID: &str = r#"rvsdg 1
    delta @g: i32 = 1
    import @i: i8
    phi (@r) { lambda @r() { yield %mem, %io } }
    lambda @f(%a: i32, %c: i1, %p: ptr) -> i32 {
      %one = const i32 1
      %field = gep {i8, i8}, %p, 0, %one
      %loaded, %mem = load i32, %field, %mem
      %sum = add %a, %loaded at "f.c":7
      %twice = add %sum, %sum
      %chosen = gamma %c case 0 { yield %twice } case 1 { %inner = freeze %a  yield %inner }
      %last = theta [%x = %chosen] { repeat %c }
      yield %last, %mem, %io
    }
    export @f"#;

fn value(graph: &Graph, name: &str) -> Value {
    let is_named =
        |&value: &Value| graph.name(value).is_some_and(|found| graph.text(found) == name);
    graph.values.keys().find(is_named).unwrap()
}

fn node(graph: &Graph, name: &str) -> Node {
    graph.find_symbol(name).unwrap_or_else(|| graph.producer(value(graph, name)).unwrap())
}

fn feed(graph: &mut Graph, name: &str, input: u32, origin: &str) {
    graph.set_origin(Use::Input(node(graph, name), input), value(graph, origin));
}

#[track_caller]
fn check(damage: impl FnOnce(&mut Graph), expected: &str) {
    let mut graph = crate::text::parse("valid.rvsdg", VALID).unwrap();
    damage(&mut graph);
    let message = verify(&graph).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn edges() {
    check(
        |g| feed(g, "inner", 0, "sum"),
        "freeze (node 0 of arm 1): input 0 comes from another region",
    );
    check(|g| g.set_repeat(node(g, "last"), Value::null()), "result 0 has no origin");
    check(
        |g| {
            let sum = value(g, "sum");
            g.values[sum].users.clear();
        },
        "input 0 is not among its origin's users",
    );
}

#[test]
fn order() {
    check(|g| feed(g, "sum", 0, "twice"), "it depends on its own output");
    check(|g| feed(g, "sum", 0, "sum"), "it depends on its own output (from f.c:7)");
}

#[test]
fn types() {
    check(
        |g| feed(g, "sum", 1, "c"),
        "@f > add (node 4): expected two integers of one type, found (i32, i1)",
    );
    check(
        |g| g.set_op(node(g, "sum"), Op::Compare(Condition::Eq)),
        "outputs must be (i1), but are (i32)",
    );
    check(|g| feed(g, "field", 2, "a"), "a field needs a constant index");
    check(|g| g.set_op(node(g, "loaded"), Op::Load(Type::I32, Access::plain(3))), "a power of two");
}

#[test]
fn structure() {
    check(|g| feed(g, "chosen", 0, "a"), "its predicate must have as many values as it has arms");
    check(
        |g| g.retain_results(g.regions(node(g, "chosen"))[1], |_| false),
        "results must be (i32), but are ()",
    );
    check(|g| g.push_input(node(g, "chosen"), value(g, "c")), "its arguments must be");
    check(
        |g| g.set_repeat(node(g, "last"), value(g, "x")),
        "theta (node 7): its results must be (i1,",
    );
    check(
        |g| g.retain_results(g.body(node(g, "f")), |i| i < 2),
        "@f: its results must be (i32, mem, io)",
    );
    check(|g| g.symbol_mut(node(g, "g")).unwrap().ty = Type::I8, "@g: its results must be (i8)");
    check(|g| g.push_input(node(g, "i"), g.output(node(g, "g"), 0)), "an import has no inputs");
}

#[test]
fn placement() {
    let alloca = || Op::Alloca { ty: Type::I8, align: 1 };
    check(
        |g| _ = g.add_int(g.root(), Type::I8, 0),
        "only symbols and phi nodes can stand in the root",
    );
    check(
        |g| _ = g.add_int(g.parent(node(g, "r")), Type::I8, 0),
        "only symbols can stand in a phi",
    );
    check(
        |g| _ = g.add_op(g.body(node(g, "g")), alloca(), &[]),
        "an initializer can hold only pure",
    );
    check(|g| g.move_node(node(g, "i"), g.body(node(g, "f"))), "cannot stand in a function");
}

#[test]
fn symbols() {
    check(
        |g| g.symbol_mut(node(g, "i")).unwrap().name = g.intern("g"),
        "another symbol has the same name",
    );
    check(
        |g| {
            let group = g.parent(node(g, "r"));
            g.set_origin(Use::Result(group, 0), g.arguments(group)[0]);
        },
        "its results must be the symbols that it holds",
    );
}
