//! Holds the interpreter's shortcuts and its tracking of undefined bits against the evaluator.

use num_bigint::BigInt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use super::image::{Scalar, ones};
use super::partial;
use super::quick::Quick;
use crate::ir::*;

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Every operation on one or two scalars that could give a `to`.
fn operations(to: Type) -> Vec<Op> {
    let mut ops = vec![Op::FloatNeg];
    ops.extend(BinaryOp::VARIANTS.iter().copied().map(Op::Binary));
    ops.extend(Condition::VARIANTS.iter().copied().map(Op::Compare));
    ops.extend(Intrinsic::VARIANTS.iter().copied().map(Op::Intrinsic));
    ops.extend(FloatOp::VARIANTS.iter().copied().map(Op::Float));
    ops.extend(FloatCondition::VARIANTS.iter().copied().map(Op::FloatCompare));
    ops.extend(CastOp::VARIANTS.iter().map(|&cast| Op::Cast(cast, to)));
    ops
}

/// A node for each of the `operations` that suits operands of type `from`.
fn nodes(graph: &mut Graph, from: Type, to: Type) -> Vec<Node> {
    let operand = graph.add_value(graph.root(), Op::Const(from, Constant::Undef), &[]);
    let tries = operations(to).into_iter().flat_map(|op| [(op.clone(), 1), (op, 2)]);
    tries.filter_map(|(op, n)| graph.try_add_op(graph.root(), op, &vec![operand; n]).ok()).collect()
}

fn scalar_type() -> impl Strategy<Value = TypeKind> {
    prop_oneof![
        (1..=64u32).prop_map(TypeKind::Int),
        prop::sample::select(&[1, 2, 32, 64][..]).prop_map(TypeKind::Int),
        prop::sample::select(&[FloatKind::Float, FloatKind::Double][..]).prop_map(TypeKind::Float),
    ]
}

/// Bits that are read from the top or the bottom of a word, so that each width meets its edges.
fn operand() -> impl Strategy<Value = (u64, bool)> {
    let near_power =
        (0..64u32, -2..3i64).prop_map(|(bit, by)| (1u64 << bit).wrapping_add_signed(by));
    let floats = (-300.0..300.0).prop_map(f64::to_bits);
    let edges = prop::sample::select(&[0, 1, 2, u64::MAX, 1 << 63, u64::MAX >> 1][..]);
    (prop_oneof![any::<u64>(), near_power, floats, edges], any::<bool>())
}

fn evaluate(graph: &Graph, node: Node, operands: &[Int]) -> Option<Int> {
    let operands: Vec<_> = operands.iter().cloned().map(Constant::Bits).collect();
    let operands: Vec<_> = operands.iter().take(graph.inputs(node).len()).collect();
    eval::evaluate(graph, node, &operands).ok()?[0].as_bits().cloned()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..config() })]

    #[test]
    fn shortcuts_agree_with_the_evaluator(
        types in [scalar_type(), scalar_type()],
        operands in [operand(), operand()],
        flags in [any::<u32>(), any::<u32>()],
    ) {
        let mut graph = Graph::default();
        let [from, to] = types.map(|kind| graph.types_mut().intern(kind));
        let width = graph.types().bits(from).unwrap() as u32;
        let operands = operands
            .map(|(bits, top)| Int::new(width, (if top { bits >> (64 - width) } else { bits }).into()));
        let [a, b] = operands.each_ref().map(|operand| operand.to_u64().unwrap());
        for node in nodes(&mut graph, from, to) {
            graph.set_flags(node, Flags::from_bits_retain(flags[0] & flags[1]));
            if let Some(found) = Quick::of(&graph, node).and_then(|quick| quick.apply(a, b)) {
                let expected = evaluate(&graph, node, &operands).and_then(|bits| bits.to_u64());
                prop_assert_eq!(Some(found), expected, "{:?}", graph.op(node));
            }
        }
    }
}

proptest! {
    #![proptest_config(config())]

    /// Whatever the undefined bits really are, the bits said to be known come out as said.
    #[test]
    fn known_bits_hold_for_every_choice(bits in [0..16u8, 0..16u8], unknown in [0..16u8, 0..2u8], to in 2..7u32) {
        let mut graph = Graph::default();
        let [from, to] = [4, to].map(|width| graph.types_mut().int(width));
        let scalars = [0, 1].map(|i| Scalar { bits: (bits[i] & !unknown[i]).into(), unknown: unknown[i].into() });
        for node in nodes(&mut graph, from, to) {
            let operands = &scalars[..graph.inputs(node).len()];
            let Some(said) = partial::compute(graph.op(node).unwrap(), operands, 4) else { continue };
            let real = evaluate(&graph, node, &bits.map(|bits| Int::new(4, bits.into()))).unwrap();
            let wrong = (real.to_big(false) ^ said.bits) & !said.unknown & ones(real.width().into());
            prop_assert_eq!(wrong, BigInt::ZERO, "{:?}", graph.op(node));
        }
    }
}
