//! Inputs outside their types, which only a simulator that does not look at them lets through.

use super::*;
use crate::generate;
use crate::interp::{ErrorKind, Inputs, Interpreter};

/// What a run prints, if it does not stop.
fn run(graph: &Graph, trust: Trust, seed: u64, values: &[Vec<i64>]) -> Option<Vec<u8>> {
    let protocol = [Protocol::Generic, Protocol::Rep3][seed as usize % 2];
    let mut options = Options { protocol, trust, check_allocation: false, ..Options::default() };
    match seed % 3 {
        0 => options.vector_threshold = 0,
        1 => options.unroll_budget = 0,
        _ => {}
    }
    let (mut tape, mut printed) = (compile(graph, &options).unwrap().compiled, Vec::new());
    tape.forget_input_types();
    let outcome = tape.simulate(&mut Inputs::from_values(values), seed, &mut printed);
    outcome
        .inspect_err(|error| assert!(error.to_string().contains("outside the range"), "{error}"))
        .ok()?;
    Some(printed)
}

#[test]
#[ignore = "slow"]
fn slow_a_value_outside_its_type_stops_the_run_or_acts_as_if_cast() {
    let (mut stopped, mut wrong_if_trusted) = (0, 0);
    for seed in 0..300 {
        if seed >= 24 && stopped > 3 && wrong_if_trusted > 0 {
            return;
        }
        let mut shape = generate::Options::mpc();
        (shape.max_width, shape.reveal, shape.kernels) = (33, seed % 4 == 0, 10);
        let generate::Program { graph, mut inputs, .. } = generate::program(seed, &shape);
        let interpret = |values: &[Vec<i64>]| {
            let mut printed = Vec::new();
            let run = Interpreter::new(&graph).inputs(Inputs::from_values(values));
            run.run("main", &[], &mut printed).map(|_| printed).map_err(|error| error.kind())
        };
        let all = |party| std::iter::from_fn(|| inputs.read(party, 64, true).ok()).collect();
        let mut values: Vec<Vec<i64>> = (0..3).map(all).collect();
        let expected = interpret(&values).unwrap();
        assert_eq!(run(&graph, Trust::Protocol, seed, &values).as_ref(), Some(&expected));

        // Bit 32 changes no value that is cast to a narrower type.
        let right = values.clone();
        for (party, at) in
            (0..3).flat_map(|party| (0..right[party].len()).map(move |at| (party, at)))
        {
            let mut one = right.clone();
            one[party][at] ^= 1 << 32;
            if interpret(&one) == Err(ErrorKind::Input) {
                values[party][at] = one[party][at];
            }
        }
        let [checked, cast] =
            [Trust::Protocol, Trust::Nothing].map(|trust| run(&graph, trust, seed, &values));
        stopped += u32::from(checked.is_none());
        assert!(checked.is_none_or(|printed| printed == expected), "seed {seed}");
        assert_eq!(cast.as_ref(), Some(&expected), "seed {seed}");
        if wrong_if_trusted == 0 {
            wrong_if_trusted +=
                u32::from(run(&graph, Trust::Inputs, seed, &values) != Some(expected));
        }
    }
    panic!("{stopped} runs stopped, and {wrong_if_trusted} needed the check");
}
