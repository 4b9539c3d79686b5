//! The miscompiles that a dependence graph invites. Each program goes through every pass alone and
//! through both levels.

use rivus::interp::{ErrorKind, Inputs};
use rivus::passes::Pass;

use super::{behaviour, optimize};
use crate::common::parse;

const IMPORTS: &str = "import @rv_input_i64: fn(i32) -> i64  import @rv_output: fn(i64)
    import @rv_loop_bound: fn(i32)  import @exit: fn(i32)";

/// Requires `main` to print `printed` and end with `error`, given these inputs as `%x` and `%y`.
#[track_caller]
fn check(symbols: &str, main: &str, inputs: [i64; 2], printed: &str, error: Option<ErrorKind>) {
    let original = parse(&format!(
        "{IMPORTS} {symbols} lambda @main() {{
            %x, %mem, %io = call @rv_input_i64(0), %mem, %io
            %y, %mem, %io = call @rv_input_i64(0), %mem, %io
            {main}
            yield %mem, %io
        }} export @main"
    ));
    let inputs = Inputs::from_values(&[inputs.to_vec()]);
    for names in
        ["", "O1", "O2", "O3", "O2,O2"].into_iter().chain(Pass::all().iter().map(Pass::name))
    {
        let mut graph = original.clone();
        optimize(&mut graph, &format!("{names},dne"));
        let (found, end) = behaviour(&graph, &inputs);
        assert_eq!((found.as_str(), end.err()), (printed, error), "after {names}");
    }
}

#[test]
fn an_endless_loop_stays() {
    let spin = "lambda @spin(%n: i64) {
        _, %io = theta [%n, %io] {
            %io = progress %io  %n = add %n, 2  %more = icmp ne %n, 0  repeat %more
        }
        yield %mem, %io
    }";
    let main = "%mem, %io = call @spin(%x), %mem, %io  %mem, %io = call @rv_output(1), %mem, %io";
    check(spin, main, [-4, 0], "1\n", None);
    check(spin, main, [1, 0], "", Some(ErrorKind::StepLimit));
}

#[test]
fn a_division_stays_under_its_guard() {
    let main = "%sum, _ = theta [%sum = i64 7, %i = i64 0] {
            %safe = icmp ne %y, 0
            %q = gamma %safe case 0 { yield %i } case 1 { %q = sdiv %x, %y, %io  yield %q }
            %sum = add %sum, %q
            %i = add %i, 1
            %more = icmp ult %i, %x
            repeat %more
        }
        %mem, %io = call @rv_output(%sum), %mem, %io";
    check("", main, [3, 0], "10\n", None);
}

#[test]
fn a_division_stays_behind_a_call_that_exits() {
    let divide = "lambda @divide(%a: i64, %b: i64) -> i64 no_inline {
        %q = udiv %a, %b, %io
        yield %q, %mem, %io
    }";
    let main = "%mem, %io = theta [%mem, %io] {
            %mem, %io = call @rv_output(%x), %mem, %io
            %mem, %io = call @exit(0), %mem, %io
            %q = udiv %x, %y, %io
            %r, %mem, %io = call @divide(%q, %y), %mem, %io
            %more = icmp ult %r, %x
            %io = progress %io
            repeat %more
        }";
    check(divide, main, [3, 0], "3\n", None);
}

/// The inner variables are equal the first time that the outer loop runs, and never again.
#[test]
fn facts_about_a_loop_do_not_outlive_its_first_visit() {
    let main = "_, _, %d = theta [%a = %x, %b = %x, %d = i64 0] {
            %u, %v, _ = theta [%u = %a, %v = %b, %j = i64 0] {
                %u = add %u, %y
                %v = add %v, %y
                %j = add %j, 1
                %more = icmp ult %j, %y
                repeat %more
            }
            %d = sub %v, %u
            %b = add %v, 1
            %more = icmp ult %u, 20
            repeat %more [%a = %u]
        }
        %mem, %io = call @rv_output(%d), %mem, %io";
    check("", main, [0, 3], "2\n", None);
}

#[test]
fn equality_minds_types() {
    let table = "delta @table: [4 x i16] = [1, 2, 3, 4]";
    let main = "%mem = store @table, i16 257, %mem, %io
        %narrow = gep i16, @table, %x
        %wide = gep i32, @table, %x
        %a, %mem = load i16, %narrow, %mem, %io
        %b, %mem = load i16, %wide, %mem, %io
        %c, %mem = load i8, @table, %mem, %io align 2
        %d, %mem = load i16, @table, %mem, %io align 2
        %a = zext %a to i64  %b = zext %b to i64  %c = zext %c to i64  %d = zext %d to i64
        %mem, %io = call @rv_output(%a), %mem, %io
        %mem, %io = call @rv_output(%b), %mem, %io
        %mem, %io = call @rv_output(%c), %mem, %io
        %mem, %io = call @rv_output(%d), %mem, %io";
    check(table, main, [1, 0], "2\n3\n1\n257\n", None);
}

#[test]
fn a_broken_promise_does_not_spread_to_a_twin() {
    let main = "%promised = add nsw %x, 1
        %plain = add %x, 1
        %never = icmp eq %y, 1
        %shown = select %never, %promised, %y
        %mem, %io = call @rv_output(%shown), %mem, %io
        %mem, %io = call @rv_output(%plain), %mem, %io";
    check("", main, [i64::MAX, 0], "0\n-9223372036854775808\n", None);
}

/// If the inner loop were dissolved or unrolled, its bound would apply to the outer one.
#[test]
fn a_bound_stays_with_its_loop() {
    let main = "_, %mem, %io = theta [%i = i64 0, %mem, %io] {
            _, %mem, %io = theta [%j = i64 0, %mem, %io] {
                %mem, %io = call @rv_loop_bound(1), %mem, %io
                %j = add %j, 1
                %more = icmp ult %j, 1
                repeat %more
            }
            %mem, %io = call @rv_output(%i), %mem, %io
            %i = add %i, 1
            %more = icmp ult %i, %x
            repeat %more
        }";
    check("", main, [3, 0], "0\n1\n2\n", None);
}
