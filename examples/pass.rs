//! A pass of one's own, run in a pipeline with the built-in ones. For hardware without a
//! multiplier, it turns a product with a constant into shifts and sums.
//!
//! Run it with `cargo run --example pass`.

use std::error::Error;

use rivus::ir::{BinaryOp, BuildError, Builder, Graph, Node, Op};
use rivus::passes::{Pass, Pipeline};

const PROGRAM: &str = "rvsdg 1
    lambda @scale(%x: i32) -> i32 {
      %y = mul %x, 10
      yield %y, %mem, %io
    }
    export @scale";

fn main() -> Result<(), Box<dyn Error>> {
    let mut graph = rivus::text::parse("scale.rvsdg", PROGRAM)?;
    pipeline()?.run(&mut graph)?;
    print!("{}", rivus::text::print(&graph));
    Ok(())
}

fn pipeline() -> Result<Pipeline, Box<dyn Error>> {
    let own = Pass::new("shift-add", "multiplies by constants with shifts and sums", shift_add);
    Ok(Pipeline::default().then(own).then("dne".parse()?).verify_each(true))
}

fn shift_add(graph: &mut Graph) -> Result<(), BuildError> {
    let is_product = |&node: &Node| graph.op(node) == Some(&Op::Binary(BinaryOp::Mul));
    let products: Vec<Node> = graph.nodes_within(graph.root()).filter(is_product).collect();
    products.into_iter().try_for_each(|product| expand(graph, product))
}

/// Moves the users of a product to a sum. The product is left for `dne` to remove.
fn expand(graph: &mut Graph, product: Node) -> Result<(), BuildError> {
    let (x, factor) = (graph.input(product, 0), graph.input(product, 1));
    // The constant may have been passed in from a region further out.
    let Some(factor) = graph.constant_bits(graph.source(factor)).cloned() else { return Ok(()) };
    let ty = graph.ty(x);
    let mut b = Builder::beside(graph, product)?;
    let mut sum = None;
    for bit in (0..factor.width()).filter(|&bit| factor.bit(bit)) {
        let amount = b.int(ty, bit.into())?;
        let term = b.binary(BinaryOp::Shl, x, amount)?;
        sum = Some(sum.map_or(Ok(term), |sum| b.binary(BinaryOp::Add, sum, term))?);
    }
    let sum = sum.map_or_else(|| b.int(ty, 0), Ok)?;
    graph.replace(graph.output(product, 0), sum)
}

#[test]
fn the_product_is_gone() {
    let mut graph = rivus::text::parse("scale.rvsdg", PROGRAM).unwrap();
    pipeline().unwrap().run(&mut graph).unwrap();
    let text = rivus::text::print(&graph);
    assert!(!text.contains("mul") && text.matches("shl").count() == 2, "{text}");
}

/// The generator, behind the feature `generate`, tests a pass on programs that nobody wrote.
#[test]
fn random_programs_print_the_same() {
    let output = |graph: &Graph| {
        let mut out = Vec::new();
        rivus::interp::Interpreter::new(graph).run("main", &[], &mut out).map(|_| out).unwrap()
    };
    for seed in 0..30 {
        let mut graph = rivus::generate::program(seed, &Default::default()).graph;
        let before = output(&graph);
        pipeline().unwrap().run(&mut graph).unwrap();
        assert_eq!(output(&graph), before, "seed {seed}");
    }
}
