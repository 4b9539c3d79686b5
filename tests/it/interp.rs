//! The interpreter.

use rivus::interp::{ErrorKind, Inputs, Interpreter};
use rivus::ir::Int;
use rivus::text::parse_with_locations;

use crate::common::{each_fixture, parse, run, run_with};

#[test]
fn programs_print_what_they_should() {
    each_fixture("interp/programs", |_, text| run(&parse(text)));
}

/// In a fixture, what follows each `; case` is the body of a `main` of its own.
#[test]
fn faults_are_named_with_their_lines() {
    each_fixture("interp/faults", |_, text| {
        let (prelude, cases) = text.split_once("; case ").unwrap();
        let case = |case: &str| {
            let (title, body) = case.split_once('\n').unwrap();
            let prelude = prelude.replace('\n', " ");
            let text = format!("{prelude} lambda @main() {{\n{body} yield %mem, %io }}");
            let graph =
                parse_with_locations("case", &text).unwrap_or_else(|error| panic!("{error}"));
            format!("{title}\n  {}", run(&graph))
        };
        cases.split("; case ").map(case).collect()
    });
}

const SUM_TO: &str = "
    phi (@sum) { lambda @sum(%n: i64) -> i64 {
      %more = icmp ne %n, 0
      %r, %mem, %io = gamma %more case 0 { yield %n, %mem, %io } case 1 {
        %less = sub %n, 1
        %r, %mem, %io = call @sum(%less), %mem, %io
        %r = add %r, %n
        yield %r, %mem, %io
      }
      yield %r, %mem, %io
    } }";

#[test]
fn deep_recursion_needs_no_host_stack() {
    let graph = parse(SUM_TO);
    let sum = |n: i128| Interpreter::new(&graph).run("sum", &[Int::new(64, n)], &mut Vec::new());
    assert_eq!(sum(200_000).unwrap().value, Some(Int::new(64, 20_000_100_000)));
    assert_eq!(sum(-1).unwrap_err().kind(), ErrorKind::SpaceLimit);
}

#[test]
fn the_step_limit_is_exact() {
    let graph = parse(SUM_TO);
    let within = |limit| {
        Interpreter::new(&graph).step_limit(limit).run("sum", &[Int::new(64, 9)], &mut Vec::new())
    };
    let steps = within(1000).unwrap().steps;
    assert!(within(steps).is_ok());
    assert_eq!(within(steps - 1).unwrap_err().kind(), ErrorKind::StepLimit);
}

#[test]
fn the_entry_must_exist_and_suit_its_arguments() {
    let graph = parse(SUM_TO);
    for (entry, arguments) in [("main", &[][..]), ("sum", &[]), ("sum", &[Int::new(32, 1)])] {
        let error = Interpreter::new(&graph).run(entry, arguments, &mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Entry);
    }
}

#[test]
fn a_loop_may_run_up_to_its_bound() {
    let graph = parse(
        "
        import @rv_input_u8: fn(i32) -> i8
        import @rv_loop_bound: fn(i32)
        lambda @main() {
          _, %mem, %io = theta [%twice = i1 1, %mem, %io] {
            %n, %mem, %io = call @rv_input_u8(0), %mem, %io
            _, %mem, %io = theta [%n, %mem, %io] {
              %more = icmp ne %n, 0
              %mem, %io = gamma %more case 0 { yield %mem, %io } case 1 {
                %mem, %io = call @rv_loop_bound(3), %mem, %io
                yield %mem, %io
              }
              %n = sub %n, 1
              repeat %more
            }
            repeat %twice [%twice = 0]
          }
          yield %mem, %io
        }",
    );
    let kind = |counts: Vec<i64>| {
        let run = Interpreter::new(&graph).inputs(Inputs::from_values(&[counts]));
        run.run("main", &[], &mut Vec::new()).err().map(|error| error.kind())
    };
    assert_eq!(kind(vec![3, 3]), None);
    assert_eq!(kind(vec![0, 4]), Some(ErrorKind::LoopBound));
    assert_eq!(kind(vec![3]), Some(ErrorKind::Input));
}

#[test]
fn inputs_reach_the_program_in_each_partys_order() {
    let graph = parse(
        "
        import @rv_input_i8: fn(i32) -> i8
        import @rv_reveal: fn(i64) -> i64
        import @rv_output_to: fn(i32, i64)
        lambda @echo(%party: i32) {
          %x, %mem, %io = call @rv_input_i8(%party), %mem, %io
          %x = sext %x to i64
          %x, %mem, %io = call @rv_reveal(%x), %mem, %io
          %mem, %io = call @rv_output_to(2, %x), %mem, %io
          yield %mem, %io
        }
        lambda @main() {
          %mem, %io = call @echo(1), %mem, %io
          %mem, %io = call @echo(0), %mem, %io
          %mem, %io = call @echo(1), %mem, %io
          yield %mem, %io
        }",
    );
    assert_eq!(
        run_with(&graph, Inputs::from_values(&[vec![127], vec![-128, 5]])),
        "-128\n127\n5\n"
    );
}

#[test]
fn a_hook_stands_in_for_a_function() {
    let graph = parse(
        r#"
        delta @data: [2 x i8] = "\x03\x04"
        lambda @kernel(%p: ptr) -> i8 { %io = unreachable %io  yield 0, %mem, %io }
        lambda @main() -> i8 {
          %a, %mem, %io = call @kernel(@data), %mem, %io
          %b, %mem = load i8, @data, %mem
          %sum = add %a, %b
          yield %sum, %mem, %io
        }"#,
    );
    let run = Interpreter::new(&graph).intercept("kernel", |call| {
        let address = call.arguments()[0].to_u64().unwrap();
        assert_eq!(call.read(address, 3).unwrap_err().kind(), ErrorKind::Memory);
        let bytes = call.read(address, 2)?;
        call.write(address, &[100])?;
        Ok(Some(Int::new(8, (bytes[0] * bytes[1]).into())))
    });
    assert_eq!(run.run("main", &[], &mut Vec::new()).unwrap().value, Some(Int::new(8, 112)));
}

#[test]
fn other_targets_are_refused() {
    for layout in ["E", "e-p:16:16"] {
        let graph = parse(&format!("layout \"{layout}\" lambda @main() {{ yield %mem, %io }}"));
        assert!(run(&graph).contains("little-endian targets with 32-bit or 64-bit pointers"));
    }
}

#[test]
fn the_manuals_example_prints_what_it_says() {
    let page = include_str!("../../docs/reference/ir.md");
    let example = page.split("```").find(|block| block.starts_with("\nrvsdg 1")).unwrap();
    assert_eq!(run(&parse(example)), "25\n=> 0\n");
}
