//! Loop fusion, written outside rivus, with a snapshot test and a property test.
//! `docs/tutorials/transform.md` walks through it.
//!
//! Run it with `cargo run --example fuse examples/transform/energy.c`.

use std::error::Error;

use rivus::analysis::{CountedLoop, Dependences, Ranges};
use rivus::ir::{BuildError, Builder, Def, Graph, Node, Notes, Type, Value};
use rivus::llvm;
use rivus::passes::{Pass, Pipeline};

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args().nth(1).ok_or("name a C file")?;
    let text = llvm::Clang::default().compile(file.as_ref())?;
    let mut graph = llvm::read(&file, &text)?.graph;
    pipeline()?.run(&mut graph)?;
    print!("{}", llvm::write(&graph)?);
    Ok(())
}

/// The loop whose memory goes straight to `second`, if the two could be one.
fn partner(graph: &Graph, second: Node) -> Option<Node> {
    // Notes on a loop are the source's pragmas, which speak of that loop alone.
    let count = |it| CountedLoop::new(graph, it)?.count.filter(|_| graph.notes(it) == Notes::NONE);
    let memory = graph.inputs(second).find(|&input| graph.ty(input) == Type::MEM)?;
    let first = graph.producer(memory).filter(|_| graph.users(memory).len() == 1)?;
    let needs_more = |input: Value| input != memory && graph.depends_on(input, first);
    (count(first)? == count(second)? && !graph.inputs(second).any(needs_more)).then_some(first)
}

/// Builds the fused loop beside the two. Also returns which of its variables each of theirs is.
fn draft(graph: &mut Graph, loops: [Node; 2]) -> Result<(Node, [Vec<usize>; 2]), BuildError> {
    let mut initial = Vec::new();
    let mut slot = |input: Value| match graph.def(input) {
        Def::Output(node, index) if node == loops[0] => index as usize,
        _ => {
            initial.push(input);
            initial.len() - 1
        }
    };
    let slots = loops.map(|theta| graph.inputs(theta).map(&mut slot).collect::<Vec<_>>());
    let outputs = Builder::beside(graph, loops[0])?.finite_theta(&initial, |b, variables| {
        let (mut variables, mut tests) = (variables.to_vec(), Vec::new());
        for (theta, slots) in loops.into_iter().zip(&slots) {
            let arguments: Vec<Value> = slots.iter().map(|&slot| variables[slot]).collect();
            let results = b.copy(b.graph().body(theta), &arguments)?;
            slots.iter().zip(&results[1..]).for_each(|(&slot, &next)| variables[slot] = next);
            tests.push(results[0]);
        }
        Ok((tests[0], variables))
    })?;
    Ok((graph.producer(outputs[0]).expect("a theta gives them"), slots))
}

/// Whether the work of `first` may overtake what the other loop does in earlier iterations.
fn is_legal(graph: &Graph, fused: Node, first: Node) -> bool {
    let nodes: Vec<Node> = graph.nodes(graph.body(fused)).collect();
    let (of_first, of_second) = nodes.split_at(graph.nodes(graph.body(first)).count());
    !Dependences::new(graph, &Ranges::new(graph)).is_carried(fused, of_second, of_first)
}

fn fuse(graph: &mut Graph) -> Result<(), BuildError> {
    let loops: Vec<Node> =
        graph.nodes_within(graph.root()).filter(|&it| graph.is_theta(it)).collect();
    for second in loops {
        let Some(first) = graph.has_node(second).then(|| partner(graph, second)).flatten() else {
            continue;
        };
        let (fused, [of_first, of_second]) = draft(graph, [first, second])?;
        if !is_legal(graph, fused, first) {
            graph.remove(fused)?;
            continue;
        }
        for (theta, slots) in [(second, of_second), (first, of_first)] {
            for (index, slot) in slots.into_iter().enumerate() {
                graph.replace(graph.output(theta, index), graph.output(fused, slot))?;
            }
            graph.remove(theta)?;
        }
    }
    Ok(())
}

fn pipeline() -> Result<Pipeline, Box<dyn Error>> {
    let prepare: Pipeline = "fold, dne, promote, invert, states, invariant, fold, dne".parse()?;
    let own = Pass::new("my-fuse", "makes one loop of two with the same count", fuse);
    let tidy = ["cne", "forward", "fold", "dne"].map(str::parse::<Pass>);
    tidy.into_iter().try_fold(prepare.then(own), |all, pass| Ok(all.then(pass?)))
}

/// `for (i...) a[i] = i * i; for (i...) b[i] = a[i + ahead];`
#[cfg(test)]
fn two_loops(ahead: i128) -> Result<Graph, BuildError> {
    use rivus::ir::{BinaryOp, TypeKind};
    let mut graph = Graph::default();
    let mut b = Builder::new(&mut graph);
    let array = b.ty(TypeKind::Array(100, Type::I64))?;
    let (from, to) = (b.import("a", array)?, b.import("b", array)?);
    let function = b.function("squares", &[], None, |b, _| {
        let range = b.int(Type::I64, 0)?..b.int(Type::I64, 64)?;
        b.counted(range.clone(), &[], |b, i, _| {
            let (address, square) =
                (b.element(Type::I64, from, i)?, b.binary(BinaryOp::Mul, i, i)?);
            b.store(address, square).map(|()| vec![])
        })?;
        b.counted(range, &[], |b, i, _| {
            let ahead = b.int(Type::I64, ahead)?;
            let index = b.binary(BinaryOp::Add, i, ahead)?;
            let (source, target) =
                (b.element(Type::I64, from, index)?, b.element(Type::I64, to, i)?);
            let value = b.load(Type::I64, source)?;
            b.store(target, value).map(|()| vec![])
        })?;
        Ok(None)
    })?;
    b.export(function)?;
    Ok(graph)
}

#[test]
fn the_loops_become_one() -> Result<(), Box<dyn Error>> {
    let mut graph = two_loops(0)?;
    pipeline()?.run(&mut graph)?;
    insta::assert_snapshot!(rivus::text::canonical(&graph), @r"
    rvsdg 1

    import @a: [100 x i64]
    import @b: [100 x i64]

    lambda @squares() no_io [@a, @b] {
      _, _, _, %mem#1, _, _ = theta [%var = i64 0, @a, @b, %mem#2 = %mem, %io, %io#1 = %io] {
        %add = add nsw %var, i64 1
        %gep = gep inbounds i64, @b, %var
        %mul = mul %var, %var
        %gep#1 = gep inbounds i64, @a, %var
        %mem#3 = store %gep#1, %mul, %mem#2, %io
        %mem#4 = store %gep, %mul, %mem#3, %io#1
        %icmp = icmp slt %add, i64 64
        repeat %icmp [%var = %add, %mem#2 = %mem#4]
      }
      yield %mem#1, %io
    }

    export @squares
    ");
    Ok(())
}

#[test]
fn a_loop_that_reads_ahead_stays_apart() -> Result<(), Box<dyn Error>> {
    let mut graph = two_loops(1)?;
    pipeline()?.run(&mut graph)?;
    assert_eq!(rivus::text::canonical(&graph).matches("theta").count(), 2);
    Ok(())
}

#[test]
fn random_programs_print_the_same() {
    use rivus::generate::{Options, check_pass};
    check_pass(&Options::loops(), 200, fuse).unwrap();
}
