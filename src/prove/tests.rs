//! Proofs against the interpreter: no function that is proved may differ in a run.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use strum::VariantArray;

use super::judge::{Effort, Oracle};
use super::programs::Programs;
use super::proofs::{Budget, prove_all};
use super::tester::{Patience, Tester};
use crate::analysis::calls::lambdas;
use crate::generate::{self, Options};
use crate::interp::Interpreter;
use crate::ir::{BinaryOp, Condition, Constant, Flags, Graph, Node, Op, Type, Use, verify};
use crate::passes::Pipeline;

/// Makes one small change at `node`, which need not matter, and may leave the graph invalid.
fn mutate(graph: &mut Graph, node: Node, random: &mut ChaCha8Rng) -> Option<()> {
    let region = graph.parent(node);
    let inner = graph.regions(node).choose(random).copied();
    let user = match inner.filter(|_| random.random()) {
        Some(inner) => Use::Result(
            inner,
            *Vec::from_iter(0..graph.results(inner).len() as u32).choose(random)?,
        ),
        None => {
            Use::Input(node, *Vec::from_iter(0..graph.inputs(node).len() as u32).choose(random)?)
        }
    };
    let (origin, ty) = (graph.origin(user), graph.ty(graph.origin(user)));
    let home = graph.region_of(origin);
    match (random.random_range(0..8), graph.op(node).cloned()) {
        (0 | 1, Some(Op::Binary(_))) if random.random() => {
            graph.set_op(node, Op::Binary(*BinaryOp::VARIANTS.choose(random)?))
        }
        (0 | 1, Some(Op::Binary(_) | Op::Cast(..))) => {
            let flag = *[Flags::NSW, Flags::NUW, Flags::EXACT, Flags::DISJOINT, Flags::NNEG]
                .choose(random)?;
            graph.set_flags(node, graph.flags(node) ^ flag);
        }
        (0 | 1, Some(Op::Compare(_))) => {
            graph.set_op(node, Op::Compare(*Condition::VARIANTS.choose(random)?))
        }
        (0..4, Some(Op::Store(_) | Op::MemSet { .. } | Op::MemCopy { .. } | Op::Freeze)) => {
            let output = graph.output(node, 0);
            let input = graph.inputs(node).find(|&input| graph.ty(input) == graph.ty(output))?;
            graph.divert(output, input);
            graph
                .outputs(node)
                .iter()
                .all(|&it| graph.users(it).is_empty())
                .then(|| graph.remove_node(node))?;
        }
        (2 | 3, _) if graph.types().width(ty).is_some() => {
            let step = graph.add_int(home, ty, *[1, -1].choose(random)?);
            let stepped = graph.add_value(home, Op::Binary(BinaryOp::Add), &[origin, step]);
            graph.set_origin(user, stepped);
        }
        (4, _) if !ty.is_state() => {
            let constant = [Constant::Poison, Constant::Undef, Constant::zero(graph.types(), ty)]
                .choose(random)?
                .clone();
            let constant = graph.add_value(home, Op::Const(ty, constant), &[]);
            graph.set_origin(user, constant);
        }
        _ => {
            let earlier = graph
                .top_down(home)
                .into_iter()
                .take_while(|&other| home != region || other != node);
            let values =
                earlier.flat_map(|other| graph.outputs(other)).chain(graph.arguments(home));
            let others =
                Vec::from_iter(values.copied().filter(|&it| it != origin && graph.ty(it) == ty));
            graph.set_origin(
                user,
                *others.choose(random).filter(|_| ty != Type::IO || random.random())?,
            );
        }
    }
    Some(())
}

fn mutant(graph: &Graph, random: &mut ChaCha8Rng) -> Graph {
    let nodes = Vec::from_iter(
        lambdas(graph).into_iter().flat_map(|it| graph.nodes_within(graph.body(it))),
    );
    loop {
        let mut mutant = graph.clone();
        if mutate(&mut mutant, *nodes.choose(random).unwrap(), random).is_some()
            && verify(&mutant).is_ok()
        {
            return mutant;
        }
    }
}

fn printed(graph: &Graph) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    Interpreter::new(graph).step_limit(5_000_000).run("main", &[], &mut out).ok().map(|_| out)
}

#[test]
fn no_mutant_that_is_proved_differs_in_a_run() {
    const MUTANTS: usize = 12;
    const PASSES: [&str; 8] = [
        "",
        "",
        "fold, dne",
        "O1",
        "invert, hoist, cne, dne",
        "inline, promote, dne",
        "loop-cells, forward, dse, dne",
        "unroll, select, sccp, fold",
    ];
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    let (mut oracle, mut proved, mut different) = (Oracle::default(), 0, 0);
    for seed in 0..cases {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let options = Options {
            size: random.random_range(1..4),
            depth: 2,
            max_width: 64,
            kernels: 0,
            ..Options::default()
        };
        let mut before = generate::program(seed, &options).graph;
        let run = |graph: &mut Graph, passes: &str| {
            passes.parse::<Pipeline>().unwrap().run(graph).unwrap()
        };
        run(&mut before, ["", "dne", "O1", "O2"].choose(&mut random).unwrap());
        // Then each function must be right by itself, on any input.
        let is_open = random.random();
        for function in lambdas(&before).into_iter().filter(|_| is_open) {
            if before.parent(function) == before.root() && before.symbol_name(function) != "main" {
                before.push_result(before.root(), before.output(function, 0));
            }
        }
        let expected = printed(&before);
        for number in 0..MUTANTS {
            let mut after = mutant(&before, &mut random);
            run(&mut after, PASSES.choose(&mut random).unwrap());
            let agrees = printed(&after) == expected;
            different += usize::from(!agrees);
            let programs = Programs::new([&before, &after], number % 2 == 0);
            let proofs = prove_all(
                &programs,
                Budget {
                    fixed: 10_000,
                    per_node: 30,
                    effort: [Effort::Fair, Effort::Full][usize::from(number % 4 == 3)],
                },
                &mut oracle,
                |_| false,
            );
            for proof in proofs.iter().filter(|proof| proof.gap.is_none()) {
                let symbol = &programs.symbols[proof.symbol];
                let case = || {
                    format!(
                        "`{}` of seed {seed}, mutant {number}\n{}\n{}",
                        symbol.name,
                        crate::text::print(&before),
                        crate::text::print(&after)
                    )
                };
                if symbol.name == "main" {
                    let has_others = proofs.iter().any(|proof| proof.gap.is_some())
                        && before.constructors().is_ok_and(|it| {
                            !it.functions.is_empty()
                                || !before.destructors().unwrap().functions.is_empty()
                        });
                    assert!(agrees || has_others, "{}", case());
                    proved += 1;
                } else if let [Some(old), Some(new)] = symbol.nodes
                    && symbol.is_open
                    && !proof.is_untouched
                    && proofs.iter().all(|proof| proof.gap.is_none())
                {
                    let tester = Tester::new([&before, &after], [old, new]);
                    let found = tester.run(&[], Patience { trials: 40, steps: 2_000_000 }).err();
                    assert_eq!(found, None, "{}", case());
                }
            }
        }
    }
    println!("of {} mutants, {proved} are proved and {different} differ", MUTANTS as u64 * cases);
    assert!(proved > cases && different > cases as usize);
}
