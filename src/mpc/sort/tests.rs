//! Each method against the standard library's sort, and what the parties see of one.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::interp::Inputs;
use crate::ir::{Graph, Notation};
use crate::mpc::circuit::{Field, Place, Read};
use crate::mpc::tape::{self, Compiled, Flaw, Opening, Tape};
use crate::mpc::{Options, Protocol, Trust, emit, plan};

type Sort = fn(&mut Circuit, &[Word], &[Word], u32) -> Vec<Word>;

/// Reads two keys and a payload for each row from a party each, and prints the payloads in order.
fn compile(sort: Sort, rows: u32, protocol: Protocol) -> Compiled {
    let mut circuit = Circuit::default();
    let columns = [(0, 3, true), (1, 2, false), (2, 16, false)].map(|(party, width, signed)| {
        let field = Field { width, signed, notation: Notation::Integer };
        let read = Read { party, field, rows: 1, place: Place::Alone };
        circuit.effect(Op::Input(read, None), field.range(), rows)
    });
    let payloads = sort(&mut circuit, &columns[..2], &columns[2..], rows)[0];
    let payloads = circuit.in_ring(payloads);
    let shown = circuit.reveal(payloads);
    for row in 0..rows {
        let payload = part(&mut circuit, shown, row, 1);
        circuit.statement(Op::Print(payload, Notation::Integer));
    }
    let options = Options { protocol, trust: Trust::Inputs, ..Options::default() };
    let machine = Machine::new(&options);
    let plan = plan::Plan::new(&mut circuit, &machine);
    let tape = emit::emit(&Graph::default(), &circuit, &plan, &machine).unwrap();
    tape.compile(&options.for_tape()).unwrap()
}

#[test]
fn each_method_sorts_stably_at_any_length() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (at, rows) in [2, 3, 11, 64, 65, 129, 300].into_iter().enumerate() {
        let mut draw = |range: std::ops::Range<i64>| {
            Vec::from_iter((0..rows).map(|_| random.random_range(range.clone())))
        };
        let values = [draw(-4..4), draw(0..4), Vec::from_iter(0..i64::from(rows))];
        let mut order = Vec::from_iter(0..rows as usize);
        order.sort_by_key(|&row| (values[0][row], values[1][row]));
        let expected = String::from_iter(order.iter().map(|row| format!("{row}\n")));
        for sort in [by_network, radix::sort, pivots::sort] {
            let (protocol, mut printed) = ([Protocol::Rep3, Protocol::Generic][at % 2], Vec::new());
            let tape = compile(sort, rows, protocol);
            tape.simulate(&mut Inputs::from_values(&values), 0, &mut printed).unwrap();
            assert_eq!(String::from_utf8(printed).unwrap(), expected, "{rows} rows");
        }
    }
}

/// Pearson's statistic for all that sorts of four rows open being alike for sorted, reversed and
/// equal keys, and its degrees of freedom.
fn unlikeness(flaw: Option<Flaw>) -> (f64, f64) {
    const RUNS: u64 = 240;
    let mut tape = compile(pivots::sort, 4, Protocol::Rep3);
    tape.flaw = flaw;
    let mut seen = HashMap::<_, [f64; 3]>::new();
    for (case, keys) in [[0, 1, 2, 3], [3, 2, 1, 0], [1; 4]].into_iter().enumerate() {
        for run in 0..RUNS {
            let mut inputs = Inputs::from_values(&[keys.into(), vec![0; 4], vec![0; 4]]);
            let run = tape.simulate(&mut inputs, 3 * run + case as u64, &mut Vec::new()).unwrap();
            seen.entry(run.opened).or_default()[case] += 1.0;
        }
    }
    let part = |counts: &[f64; 3]| {
        let mean = counts.iter().sum::<f64>() / 3.0;
        counts.iter().map(|count| (count - mean).powi(2) / mean).sum::<f64>()
    };
    (seen.values().map(part).sum(), 2.0 * (seen.len() - 1) as f64)
}

#[test]
fn what_a_sort_opens_is_alike_for_all_keys_unless_it_is_flawed() {
    // Four standard deviations above the mean.
    let is_alike =
        |(statistic, freedom): (f64, f64)| statistic <= freedom + 4.0 * (2.0 * freedom).sqrt();
    let sound = unlikeness(None);
    assert_eq!(sound.1, 46.0, "each of the 24 orders is seen, and nothing else");
    assert!(is_alike(sound), "{sound:?}");
    for flaw in [Flaw::NoShuffle, Flaw::NoTieBreak] {
        assert!(!is_alike(unlikeness(Some(flaw))), "{flaw:?}");
    }
}

#[test]
fn the_leak_checker_wants_a_shuffle_and_a_tie_break() {
    let problem = |shuffles: bool, [has_numbers, uses_numbers]: [bool; 2]| {
        let mut tape = Tape::default();
        let (keys, numbers) =
            (tape.input(tape::Input::new(0, 8, false), 4), tape.count(0, has_numbers.into(), 4));
        let numbers = tape.convert(numbers, tape::Class::Clear);
        let numbers = tape.convert(numbers, tape::Class::Secret);
        let all = tape.concat(&[keys, numbers]);
        let all = if shuffles { tape.permute(all, 4) } else { all };
        let both = tape.add(all.part(0, 4), all.part(4 * u32::from(uses_numbers), 4));
        let bit = tape.split(both, 1)[0][0];
        let opened = tape.open_bits(bit, Opening::Order);
        tape.print(opened.lane(0));
        match tape.compile(&tape::Options::default()) {
            Err(tape::Error::Leak { problem, .. }) => problem,
            outcome => outcome.map(|_| "").unwrap(),
        }
    };
    assert_eq!(problem(true, [true; 2]), "");
    assert_eq!(problem(false, [true; 2]), "its rows are not shuffled");
    assert_eq!(problem(true, [false, true]), "nothing tells equal keys apart");
    assert_eq!(problem(true, [true, false]), "nothing tells equal keys apart");
}
