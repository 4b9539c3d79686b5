//! Each checker rejects what it is there to reject.

use super::*;
use crate::mpc::tape::code::Inst;
use crate::mpc::tape::op::Op;

/// The complaint about a tape that `build` writes, given a secret of four lanes.
fn complaint(build: impl FnOnce(&mut Tape, Reg)) -> String {
    let mut tape = Tape::default();
    let secret = tape.input(WORD_OF_PARTY_0, 4);
    build(&mut tape, secret);
    match tape.compile(&checked()) {
        Ok(_) => "none".into(),
        Err(Error::Leak { problem, .. }) => problem.into(),
        Err(error) => error.to_string(),
    }
}

/// Opens the low `bits` bits of `a + b` as masked.
fn open_sum(tape: &mut Tape, a: Reg, b: Reg, bits: u32) {
    let sum = tape.add(a, b);
    let scaled = tape.mul_constant(sum, 1 << (64 - bits));
    let opened = tape.open(scaled, Opening::Masked);
    tape.print(opened.lane(0));
}

fn open_xor(tape: &mut Tape, a: Reg, b: Reg) {
    let masked = tape.xor(a, b);
    let opened = tape.open(masked, Opening::Masked);
    let opened = tape.word_to_int(opened);
    tape.crash(opened, &crate::mpc::Error::new(""));
}

#[test]
fn a_mask_must_be_there() {
    assert_eq!(complaint(|tape, x| open_sum(tape, x, x, 8)), "it has no mask");
    let in_one_part = |tape: &mut Tape, x: Reg| {
        let (mask, _) = tape.edabit(8, 3);
        let partly = tape.concat(&[mask, x.lane(0)]);
        open_sum(tape, x, partly, 8);
    };
    assert_eq!(complaint(in_one_part), "it has no mask");
    let bare_bit = |tape: &mut Tape, x| {
        let [a, b, _] = tape.split(x, 1)[0];
        open_xor(tape, a, b);
    };
    assert_eq!(complaint(bare_bit), "it has no mask");
}

#[test]
fn a_mask_must_cover_every_bit_that_is_opened() {
    let with = |drawn, factor, opened| {
        complaint(|tape, x| {
            let (mask, _) = tape.edabit(drawn, 4);
            let mask = tape.mul_constant(mask, factor);
            open_sum(tape, x, mask, opened);
        })
    };
    assert_eq!([with(8, 1, 8), with(9, -3, 8), with(64, 1, 64)], ["none"; 3]);
    assert_eq!([with(8, 1, 9), with(63, 1, 64)], ["its mask is too short"; 2]);
    assert_eq!(with(64, 2, 8), "it has no mask");
    let dabit = |tape: &mut Tape, x| {
        let (mask, _) = tape.dabit(4);
        open_sum(tape, x, mask, 2);
    };
    assert_eq!(complaint(dabit), "its mask is too short");
}

#[test]
fn no_lane_of_a_mask_serves_twice() {
    let with = |second| {
        complaint(|tape, x| {
            let (mask, _) = tape.edabit(8, 8);
            open_sum(tape, x, mask.part(0, 4), 8);
            open_sum(tape, x, mask.part(second, 4), 8);
        })
    };
    assert_eq!([with(4), with(3)], ["none", "its mask is used twice"]);
    let in_both_domains = |tape: &mut Tape, x| {
        let ((ring, bit), [secret, ..]) = (tape.dabit(4), tape.split(x, 1)[0]);
        open_xor(tape, secret, bit);
        open_sum(tape, x, ring, 1);
    };
    assert_eq!(complaint(in_both_domains), "its mask is used twice");
    let in_every_trip = |tape: &mut Tape, x| {
        let ((mask, _), again) = (tape.edabit(8, 4), tape.constant(Class::Int, 1, 1));
        tape.begin_loop(&[], None);
        open_sum(tape, x, mask, 8);
        tape.end_loop(again, &[]);
    };
    assert_eq!(complaint(in_every_trip), "its mask is drawn outside the loop, and so used again");
}

#[test]
fn single_bits_of_one_draw_mask_one_opening_each() {
    let with = |second: usize| {
        complaint(|tape, x| {
            let ((_, masks), [secret, ..]) = (tape.dabit(2), tape.split(x.lane(0), 1)[0]);
            let masks = tape.decompose(masks);
            open_xor(tape, secret, masks[0]);
            open_xor(tape, masks[second], secret);
        })
    };
    assert_eq!([with(1), with(0)], ["none", "its mask is used twice"]);
}

#[test]
fn a_mask_must_be_independent_of_all_that_is_opened_by_then() {
    const SPENT: &str = "its mask has gone into a value opened by then";
    let cancelled_through_memory = |tape: &mut Tape, x| {
        let ((mask, _), array) = (tape.edabit(8, 4), tape.array(Class::Secret, 4));
        let difference = tape.sub(x, mask);
        tape.store(array, 0, difference);
        let loaded = tape.load(array, 0, 4);
        open_sum(tape, loaded, mask, 8);
    };
    assert_eq!(complaint(cancelled_through_memory), SPENT);
    let bit_shown_first = |tape: &mut Tape, x| {
        let (mask, bits) = tape.edabit(8, 4);
        output(tape, bits[7]);
        open_sum(tape, x, mask, 8);
    };
    assert_eq!(complaint(bit_shown_first), SPENT);
}

#[test]
fn a_vector_is_written_once_and_read_in_scope() {
    let twice = |tape: &mut Tape, x| {
        tape.code.push(Inst { op: Op::Constant(0), results: &[x], args: &[], site: 0 })
    };
    assert!(complaint(twice).ends_with("%s0[0..4] is written twice"));
    let unwritten = |tape: &mut Tape, _| {
        let nothing = tape.tables.vector(Class::Secret, 1);
        output(tape, nothing);
    };
    assert!(complaint(unwritten).contains("%s1[0..1] is read before a write"));
    let from_the_other_arm = |tape: &mut Tape, x| {
        let condition = tape.constant(Class::Int, 1, 1);
        tape.begin_if(condition);
        let inner = tape.add(x, x);
        tape.begin_else(&[inner]);
        tape.end_if(&[inner]);
    };
    assert!(complaint(from_the_other_arm).contains("%s2[0..4] is read before a write"));
    assert!(complaint(|tape, _| drop(tape.begin_loop(&[], None))).ends_with("never ends"));
}

/// Breaks right allocations in single places, and lets the checker and the simulator judge.
#[test]
fn only_its_own_inputs_go_back_to_a_party() {
    let back = |party, tamper: fn(&mut Tape, Reg) -> Reg| {
        complaint(|tape, own| {
            let value = tamper(tape, own);
            let seen = tape.hand_back(party, value);
            tape.print_at(party, seen.lane(0));
        })
    };
    let mixed = |tape: &mut Tape, own: Reg| {
        let other = tape.input(Input::new(1, 8, false), 1);
        tape.concat(&[own, other])
    };
    assert_eq!(back(0, |tape, own| tape.pick(own, 0, 2, 2)), "none");
    assert_eq!(
        [back(1, |_, own| own), back(0, mixed), back(0, |tape, own| tape.mul(own, own))],
        ["it is not the party's own input"; 3]
    );
}

#[test]
fn no_check_can_be_left_out() {
    let mut tape = Tape::default();
    let (secret, bit) = (tape.input(WORD_OF_PARTY_0, 1), tape.input_bits(Input::new(1, 1, false)));
    let opened = tape.open(bit, Opening::Deliberate);
    let condition = tape.word_to_int(opened);
    tape.begin_if(condition);
    let seen = tape.open_to(2, secret);
    tape.print_at(2, seen);
    tape.begin_else(&[]);
    tape.end_if(&[]);
    let Tape { code, mut tables, .. } = tape;
    let (code, _) = order(code, &mut tables, &checked()).unwrap();
    assert_eq!(check::check_verification(&code, &tables), Ok(()));
    let without = |check: usize| {
        let mut code = code.clone();
        code.retain(&(0..code.len()).map(|index| index != check).collect::<Vec<_>>());
        check::check_verification(&code, &tables).unwrap_err().to_string()
    };
    let checks = (0..code.len()).filter(|&index| code.get(index).op == Op::Check);
    let [ahead, behind] =
        ["what was sent before it is not checked", "it is used before it is checked"]
            .map(|problem| format!("an opening would leak a secret: {problem}"));
    assert_eq!(checks.map(without).collect::<Vec<_>>(), [&*ahead, &behind, &ahead, &behind]);
}

#[test]
fn the_allocation_checker_finds_every_fault_that_a_run_shows() {
    let mut faults = 0;
    for seed in [0, 1, 2] {
        let (Tape { mut code, mut tables, .. }, world) = random::program(seed, true);
        prune::prune(&mut code, &tables);
        let (code, causes) = order(code, &mut tables, &limited(140)).unwrap();
        let counts = Counts::new(&code, &causes);
        let right = allocate::allocate(code.clone(), &mut tables, 140, true);
        assert_eq!(check::check_allocation(&code, &right, &tables), Ok(()));
        let expected: Vec<i64> = world.printed.iter().map(|&(_, value)| value).collect();
        for slot in (0..right.places.len()).step_by(right.places.len() / 20) {
            let mut broken = right.clone();
            broken.places[slot] ^= 1;
            if check::check_allocation(&code, &broken, &tables).is_err() {
                faults += 1;
                continue;
            }
            let (bytecode, _, notes) = bytecode::encode(&broken, &counts, &tables, None);
            let figures = Figures { registers: broken.registers, ..Figures::default() };
            let (locations, reasons) =
                (tables.locations.clone(), tables.reasons.iter().cloned().collect());
            let (trace, records) = (None, Vec::new());
            let compiled = Compiled {
                bytecode,
                figures,
                trace,
                notes,
                locations,
                reasons,
                records,
                step_limit: u64::MAX,
                flaw: None,
            };
            assert_eq!(run(&compiled, &world.inputs).0, expected, "seed {seed}, slot {slot}");
        }
    }
    assert!(faults > 40, "only {faults} changes were faults");
}

#[test]
fn the_allocation_checker_follows_the_way_around_a_loop() {
    let mut tape = Tape::default();
    let outer = tape.input(WORD_OF_PARTY_0, 1);
    let again = tape.constant(Class::Int, 1, 1);
    tape.begin_loop(&[], None);
    let inner = tape.add_constant(outer, 1);
    output(&mut tape, inner);
    tape.end_loop(again, &[]);
    let Tape { code, mut tables, .. } = tape;
    let mut allocation = allocate::allocate(code.clone(), &mut tables, u32::MAX, true);
    assert!(check::check_allocation(&code, &allocation, &tables).is_ok());
    // One register for both is right on the first trip only.
    for (place, reg) in allocation.places.iter_mut().zip(code.operands()) {
        *place *= u32::from(reg.class() != Class::Secret);
    }
    let error = check::check_allocation(&code, &allocation, &tables).unwrap_err();
    assert!(error.to_string().ends_with("cell 0 of %0 is lost before it is read"));
}

#[test]
fn the_simulator_names_bad_inputs_and_bad_bytes() {
    let mut tape = Tape::default();
    let bytes = tape.input(Input::new(1, 8, true), 2);
    output(&mut tape, bytes);
    let mut compiled = tape.compile(&checked()).unwrap();
    let failure_of = |values: &[i64]| {
        let mut inputs = Inputs::from_values(&[vec![], values.to_vec()]);
        (0..2).find_map(|_| inputs.read(1, 8, true).err()).unwrap().to_string()
    };
    for values in [&[1, 128][..], &[1]] {
        assert_eq!(failure(&compiled, &[vec![], values.to_vec()]), failure_of(values));
    }
    // The last 24 bytes are `print_reg_plain c1` and `print_char`.
    let register = compiled.bytecode.len() - 13;
    compiled.bytecode[register] = 9;
    assert_eq!(
        failure(&compiled, &[vec![], vec![1, 2]]),
        "the tape is malformed: it reads c9 before writing it"
    );
    compiled.bytecode.pop();
    assert_eq!(failure(&compiled, &[]), "the tape is malformed: an instruction cannot be decoded");
}
