//! Runs tapes on MP-SPDZ itself. `RIVUS_MP_SPDZ` names a checkout with its machines built.
//!
//! The machines listen on all interfaces, so they run in a network namespace with only loopback.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use strum::VariantArray;
use tempfile::TempDir;

use super::*;
use crate::mpc::tape::bytecode::Opcode;

const PARTIES: &str = r#"ip link set lo up
for party in 1 2; do timeout 100 "$0" $party "$@" >out$party 2>/dev/null & done
timeout 100 "$0" 0 "$@" >out0; status=$?; wait; exit $status"#;

struct Parties {
    program: PathBuf,
    folder: TempDir,
}

struct Outcome {
    /// By party.
    printed: [Vec<i64>; 3],
    rounds: u64,
    /// Sent by all parties.
    bytes: u64,
}

impl Parties {
    fn new(program: &str) -> Parties {
        let checkout =
            PathBuf::from(std::env::var_os("RIVUS_MP_SPDZ").expect("RIVUS_MP_SPDZ is not set"));
        let folder = TempDir::new().unwrap();
        let certificates = Command::new(checkout.join("Scripts/setup-ssl.sh"))
            .arg("3")
            .current_dir(&folder)
            .output();
        assert!(certificates.unwrap().status.success());
        for part in ["Programs/Schedules", "Programs/Bytecode"] {
            fs::create_dir_all(folder.path().join(part)).unwrap();
        }
        Parties { program: checkout.join(program), folder }
    }

    fn run(&self, compiled: &Compiled, inputs: &[Vec<i64>]) -> Outcome {
        let path = |name: String| self.folder.path().join(name);
        fs::write(path("Programs/Schedules/test.sch".into()), compiled.schedule("test")).unwrap();
        fs::write(path("Programs/Bytecode/test-0.bc".into()), &compiled.bytecode).unwrap();
        for (party, values) in inputs.iter().enumerate() {
            let text: String = values.iter().map(|value| format!("{value}\n")).collect();
            fs::write(path(format!("Input-P{party}-0")), text).unwrap();
        }
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", PARTIES]).arg(&self.program);
        command
            .args(["test", "-h", "127.0.0.1", "-IF", "Input", "-OF", "."])
            .current_dir(&self.folder);
        let done = command.output().unwrap();
        let log = String::from_utf8_lossy(&done.stderr);
        assert!(done.status.success(), "{log}");
        let after = |words: &str| log.split_once(words).unwrap().1.split(' ').next().unwrap();
        Outcome {
            printed: [0, 1, 2].map(|party| numbers(fs::read(path(format!("out{party}"))).unwrap())),
            rounds: after(" MB in ~").parse().unwrap(),
            bytes: (after("Global data sent = ").parse::<f64>().unwrap() * 1e6).round() as u64,
        }
    }

    /// Runs random tapes, some under a limit, and returns the opcodes in them.
    fn run_random_tapes(&self, count: u32, may_split: bool) -> BTreeSet<Opcode> {
        let mut opcodes = BTreeSet::new();
        for seed in 0..config(count).cases.into() {
            let (mut tape, world) = random::program(seed, may_split);
            if may_split {
                tape.require_semi_honest();
            }
            let options = if seed % 3 == 1 {
                limited(least_registers(&tape) + seed as u32)
            } else {
                checked()
            };
            let compiled = tape.compile(&Options { parties: Some(3), ..options }).unwrap();
            opcodes
                .extend(Decoded::new(&compiled.bytecode).unwrap().iter().map(|inst| inst.opcode));
            for (party, printed) in (0..).zip(self.run(&compiled, &world.inputs).printed) {
                let own =
                    world.printed.iter().filter(|(only, _)| only.is_none_or(|only| only == party));
                assert_eq!(
                    printed,
                    own.map(|&(_, value)| value).collect::<Vec<_>>(),
                    "seed {seed}, party {party}"
                );
            }
        }
        opcodes
    }

    /// The same for what random tapes lack, since it is random itself or needs a file.
    fn run_the_rest(&self) -> Vec<Opcode> {
        let public = self.folder.path().join("Programs/Public-Input");
        fs::create_dir_all(&public).and_then(|()| fs::write(public.join("test"), "-48\n")).unwrap();
        let mut tape = Tape::default();
        let (rows, start) =
            (tape.input(Input::new(0, 8, false), 40), tape.constant(Class::Int, 0, 1));
        let mixed = tape.permute(rows, 20);
        tape.keep(start, mixed);
        let kept = tape.recall(start, 40, &crate::mpc::Error::new("nothing is stored"));
        let (given, drawn) = (tape.public_input(), tape.random(2));
        let given = tape.convert(given, Class::Secret);
        let cut = tape.truncate(given, 3);
        for all in [kept, drawn, cut] {
            (0..all.lanes()).for_each(|lane| output(&mut tape, all.lane(lane)));
        }
        let [no, yes, three] = [0, 1, 3].map(|it| tape.constant(Class::Clear, it, 1));
        tape.print_real([no, no, no, yes, three, yes]);
        let compiled = tape.compile(&checked()).unwrap();
        let [printed, ..] = self.run(&compiled, &[Vec::from_iter(0..40)]).printed;
        let (first, second) = (&printed[..20], &printed[20..40]);
        assert!(
            !first.is_sorted() && BTreeSet::from_iter(first.iter().copied()).into_iter().eq(0..20)
        );
        assert!(first.iter().zip(second).all(|(a, b)| a + 20 == *b), "{printed:?}");
        assert!(printed[40] != printed[41] && printed[42..] == [-6, 6], "{printed:?}");
        Decoded::new(&compiled.bytecode).unwrap().iter().map(|inst| inst.opcode).collect()
    }
}

#[test]
#[ignore = "needs MP-SPDZ"]
fn each_opcode_does_on_the_machine_what_it_should() {
    let parties = Parties::new("replicated-ring-party.x");
    let mut seen = parties.run_random_tapes(30, true);
    seen.extend(parties.run_the_rest());
    let unseen: Vec<_> = Opcode::VARIANTS.iter().filter(|opcode| !seen.contains(opcode)).collect();
    assert!(unseen.is_empty(), "no tape has {unseen:?}");
}

#[test]
#[ignore = "needs MP-SPDZ"]
fn tapes_without_split_run_on_a_machine_with_active_security() {
    Parties::new("malicious-rep-ring-party.x").run_random_tapes(8, false);
}

#[test]
#[ignore = "needs MP-SPDZ"]
fn the_machine_charges_what_the_manual_says() {
    let parties = Parties::new("replicated-ring-party.x");
    // The rounds and bytes of `count` values, each made by `make` and opened.
    let cost = |count: u32, make: &dyn Fn(&mut Tape, u32) -> Option<Reg>| {
        let mut tape = Tape::default();
        for number in 0..count {
            make(&mut tape, number).into_iter().for_each(|value| output(&mut tape, value));
        }
        let outcome = parties.run(&tape.compile(&checked()).unwrap(), &vec![vec![1; 100]; 3]);
        (outcome.rounds, outcome.bytes)
    };
    let input = |party, width| Input::new(party, width, false);
    let and = |tape: &mut Tape, lanes| {
        let bits = tape.constant(Class::SecretBits, 1, lanes);
        Some(tape.and(bits, bits))
    };
    assert_eq!(
        cost(3, &|tape, party| Some(tape.input(input(party, 8), 100)).and(None)),
        (1, 300 * 8)
    );
    assert_eq!(
        cost(100, &|tape, at| Some(tape.input_bits(input(at % 2, 32))).and(None)),
        (2, 48 + 100 * 4)
    );
    assert_eq!(cost(100, &|tape, _| Some(tape.constant(Class::Secret, 1, 1))), (1, 100 * 24));
    assert_eq!(cost(128, &|tape, _| Some(tape.constant(Class::SecretBits, 1, 1))), (1, 2 * 24));
    assert_eq!(cost(128, &|tape, _| and(tape, 1)), (2, 128 * 3 / 8 + 2 * 24));
    assert_eq!(cost(56, &|tape, _| and(tape, 9)), (2, 56 * 9 * 3 / 8 + 8 * 24));
    assert_eq!(cost(1, &|tape, _| Some(tape.dabit(1).0)), (3, 64 * 24 + 24));
    assert_eq!(cost(1, &|tape, _| Some(tape.edabit(32, 1).0)), (40, 2544 + 24));
    assert_eq!(cost(2, &|tape, at| Some(tape.edabit(32 >> at, 1).0)), (40, 2544 + 2 * 24));
}
