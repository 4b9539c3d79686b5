//! What the passes must respect, and may use, of things that only LLVM's text says.

use super::{optimized, read, write};
use crate::common::run;

#[test]
fn inlining_keeps_frames_small() {
    let module = |bytes: u32, recursion: &str| {
        let helper = |name: &str| {
            format!(
                "define internal void @{name}() {{
                   %buffer = alloca [{bytes} x i8] call void @use(ptr %buffer) ret void
                 }}"
            )
        };
        let source = format!(
            "declare void @use(ptr) {} {}
             define void @f() {{ call void @one() call void @two() {recursion} ret void }}",
            helper("one"),
            helper("two")
        );
        optimized(&source, "inline,dne").matches("define internal").count()
    };
    assert_eq!([8192, 200_000, 300_000].map(|bytes| module(bytes, "")), [0, 1, 2]);
    assert_eq!([16, 200, 8192].map(|bytes| module(bytes, "call void @f()")), [0, 1, 2]);
}

#[test]
fn a_crowded_frame_keeps_the_lifetimes_of_its_big_slots() {
    let markers = |bytes: u32, recursion: &str, states_size: bool| {
        let (mut slots, mut scopes) = (String::new(), String::new());
        for (name, bytes) in [("a", bytes), ("b", bytes), ("small", 8)] {
            let size = if states_size { format!("i64 {bytes},") } else { String::new() };
            slots += &format!("%{name} = alloca [{bytes} x i8] ");
            scopes += &format!(
                "call void @llvm.lifetime.start.p0({size} ptr %{name}) call void @use(ptr %{name})
                 call void @llvm.lifetime.end.p0({size} ptr %{name}) "
            );
        }
        let size = if states_size { "i64," } else { "" };
        let source = format!(
            "declare void @use(ptr) declare void @llvm.lifetime.start.p0({size} ptr)
             declare void @llvm.lifetime.end.p0({size} ptr)
             define void @f() {{ {slots} {scopes} {recursion} ret void }}"
        );
        optimized(&source, "O2").matches("call void @llvm.lifetime").count()
    };
    for states_size in [true, false] {
        assert_eq!([4096, 200_000].map(|bytes| markers(bytes, "", states_size)), [0, 4]);
        assert_eq!([256, 4096].map(|n| markers(n, "call void @f()", states_size)), [0, 4]);
    }
}

#[test]
fn a_call_has_a_say_in_inlining() {
    let source = "
        define i8 @small(i8 %x) { ret i8 %x }
        define i8 @big(i8 %x) {
          %a = mul i8 %x, %x  %b = mul i8 %a, %a  %c = mul i8 %b, %b
          %d = mul i8 %c, %c  %e = mul i8 %d, %d  %f = mul i8 %e, %e
          ret i8 %f
        }
        define i8 @f(i8 %x) {
          %kept = call i8 @small(i8 %x) noinline
          %gone = call i8 @small(i8 %kept)
          %asked = call i8 @big(i8 %gone) alwaysinline
          %left = call i8 @big(i8 %asked)
          ret i8 %left
        }";
    let after = optimized(source, "inline,dne");
    assert_eq!(after.matches("= call").count(), 2, "{after}");
    assert!(after.contains("%kept = call") && after.contains("%left = call"), "{after}");
}

#[test]
fn a_function_is_inlined_only_where_its_features_are() {
    let calls = |callee: &str, caller: &str| {
        let source = format!(
            r#"define void @plain() "target-features"="+sse2" {{ ret void }}
               define internal void @wide() alwaysinline {callee} {{ ret void }}
               define void @f() {caller} {{ call void @wide() ret void }}"#
        );
        optimized(&source, "inline,dne").contains("call")
    };
    let (avx, sse) = (r#""target-features"="+avx2,+sse2""#, r#""target-features"="+sse2""#);
    assert!(calls(avx, sse) && !calls(avx, avx) && !calls(sse, avx));
    let width = |bits: u32| format!(r#""min-legal-vector-width"="{bits}""#);
    assert!(calls(&width(512), &width(0)) && !calls(&width(256), &width(0)));
}

#[test]
fn a_naked_function_may_use_its_parameters() {
    let source = r#"
        define internal void @set(ptr %p) naked noinline {
          call void asm sideeffect "movl $$42, (%rdi); ret", ""()
          unreachable
        }
        define i32 @f() {
          %x = alloca i32
          store i32 1, ptr %x
          call void @set(ptr %x)
          %after = load i32, ptr %x
          ret i32 %after
        }"#;
    let after = optimized(source, "O2");
    assert!(after.contains("store i32 1") && after.contains("ret i32 %after"), "{after}");
    assert!(after.contains("define internal void @set"), "{after}");
}

/// Whether a variable that `hook` writes is loaded again after a call of `callee`.
fn is_reloaded(callee: &str, attributes: &str, hook: &str) -> bool {
    let source = format!(
        "@count = internal global i32 0
         declare void @{callee}() {attributes}
         define {hook} void @hook() noinline {{ store i32 2, ptr @count ret void }}
         define i32 @main() {{
           call void @hook()
           store i32 1, ptr @count
           call void @{callee}()
           %after = load i32, ptr @count
           ret i32 %after
         }}"
    );
    optimized(&source, "O2").contains("ret i32 %after")
}

#[test]
fn the_library_may_call_what_the_program_exports() {
    assert!(is_reloaded("puts", "", "") && !is_reloaded("puts", "", "internal"));
    assert!(is_reloaded("strcpy", "\"no-builtins\"", "") && !is_reloaded("strcpy", "", ""));
}

#[test]
fn an_intrinsic_may_be_a_barrier() {
    assert!(is_reloaded("llvm.x86.sse2.mfence", "nounwind", ""));
    assert!(!is_reloaded("llvm.x86.sse2.mfence", "nosync nounwind", ""));
}

#[test]
fn a_number_in_memory_may_be_an_address() {
    let hidden = "{ ptr, i64 } { ptr null, i64 ptrtoint (ptr @cell to i64) }";
    for (contents, fill) in [
        (hidden, ""),
        ("[2 x i64] [i64 0, i64 4096]", ""),
        ("[2 x ptr] zeroinitializer", "call void @llvm.memset.p0.i64(ptr @u, i8 1, i64 16, i1 0)"),
    ] {
        let source = format!(
            "@cell = internal global i32 0  @u = internal global {contents}
             declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
             define void @f() {{
               {fill}
               %p = load ptr, ptr getelementptr (i8, ptr @u, i64 8)
               store i32 7, ptr %p
               ret void
             }}"
        );
        assert!(optimized(&source, "O2").contains("store i32 7"), "{contents}");
    }
}

#[test]
fn a_load_that_leaves_its_guard_claims_only_the_alignment_that_is_proven() {
    let source = "
        @g = global [16 x i32] zeroinitializer, align 16
        define void @f(i1 %aligned, i1 %again, ptr noalias %out) {
          br label %loop
        loop:
          br i1 %aligned, label %then, label %latch
        then:
          %v = load <4 x i32>, ptr getelementptr (i8, ptr @g, i64 4), align 16
          store <4 x i32> %v, ptr %out, align 1
          br label %latch
        latch:
          br i1 %again, label %loop, label %done
        done:
          ret void
        }";
    let after = optimized(source, "loop-cells,dne");
    let load = after.lines().find(|line| line.contains("= load")).unwrap();
    assert!(load.ends_with("align 4"), "{after}");
}

#[test]
fn poison_in_one_part_of_a_slot_leaves_the_others_alone() {
    let source = "
        define i8 @main() {
          %a = alloca i16
          %b = alloca i16
          %high = getelementptr i8, ptr %b, i64 1
          %poison = shl i16 1, 40
          store i16 %poison, ptr %a
          store i8 5, ptr %a
          store i16 2, ptr %b
          store i8 poison, ptr %high
          %x = load i8, ptr %a
          %y = load i8, ptr %b
          %sum = add i8 %x, %y
          ret i8 %sum
        }";
    for passes in ["", "promote", "O2"] {
        assert_eq!(run(&read(&optimized(source, passes))), "=> 7\n", "{passes}");
    }
}

#[test]
fn definitions_that_others_have_too_go_when_unused() {
    let source = "
        $pair = comdat any  $alone = comdat any
        @guard = linkonce_odr global i8 0, comdat($pair)
        @pair = linkonce_odr global i8 0, comdat
        @shared = linkonce_odr global i8 0
        define linkonce_odr void @alone() comdat { ret void }
        define weak_odr void @weak() { ret void }
        define available_externally i8 @moved() { %v = load i8, ptr @shared ret i8 %v }
        define linkonce_odr i8 @called(i8 %unused) noinline { %v = call i8 @moved() ret i8 %v }
        define i8 @f() { %v = call i8 @called(i8 1) ret i8 %v }";
    assert!(write(&read(source)).contains("linkonce_odr void @alone"));
    let after = optimized(source, "O2");
    assert!(!after.contains("@alone") && !after.contains("@moved"), "{after}");
    for kept in ["@guard", "@pair", "@weak", "ptr @shared", "linkonce_odr i8 @called(i8 %unused)"] {
        assert!(after.contains(kept), "{kept}: {after}");
    }
}

#[test]
fn an_ifunc_is_called_by_its_own_type() {
    let source = "
        @pick = ifunc i32 (i32), i32 (i32)* ()* @resolve
        define i32 (i32)* @resolve() { ret i32 (i32)* null }
        define i32 @f() { %r = call i32 @pick(i32 1) ret i32 %r }";
    assert!(write(&read(source)).contains("call i32 @pick(i32 1)"));
}

#[test]
fn a_wide_dispatcher_stays_small_and_picks_the_same_cases() {
    let each = |text: &dyn Fn(u32) -> String| (0..700).map(text).collect::<String>();
    let source = format!(
        "{} define i32 @pick(i32 %x) {{
           switch i32 %x, label %end [ i32 -1, label %end  i32 -2, label %c699 {} ]
           {}
         end:
           %r = phi i32 [ 9999, %0 ], [ 9999, %0 ] {}
           ret i32 %r
         }}
         define i32 @main() {{
           br label %loop
         loop:
           %i = phi i32 [ -3, %0 ], [ %next, %loop ]
           %hash = phi i32 [ 0, %0 ], [ %sum, %loop ]
           %picked = call i32 @pick(i32 %i)
           %scaled = mul i32 %hash, 3
           %sum = add i32 %scaled, %picked
           %next = add i32 %i, 1
           %more = icmp slt i32 %next, 705
           br i1 %more, label %loop, label %done
         done:
           ret i32 %sum
         }}",
        each(&|n| format!("@g{n} = global i32 {}\n", n * 7)),
        each(&|n| format!("i32 {n}, label %c{n} ")),
        each(&|n| format!("c{n}: %v{n} = load i32, ptr @g{n} br label %end\n")),
        each(&|n| format!(", [ %v{n}, %c{n} ]")),
    );
    let picked = |x: i32| match x {
        -2 => 699 * 7,
        0..700 => x * 7,
        _ => 9999,
    };
    let hash = (-3..705).fold(0i32, |hash, x| hash.wrapping_mul(3).wrapping_add(picked(x)));
    let graph = read(&source);
    let regions = graph.regions_within(graph.root());
    assert!(regions.iter().map(|&it| graph.arguments(it).len()).sum::<usize>() < 60_000);
    for graph in [read(&write(&graph)), graph] {
        assert_eq!(run(&graph), format!("=> {hash}\n"));
    }
}

#[test]
fn a_long_ladder_stays_small_and_picks_the_same_rungs() {
    let each = |text: &dyn Fn(u32) -> String| (0..600).map(text).collect::<String>();
    let returns = each(&|n| format!("then{n}: ret i32 %v{n}\n"));
    let joins = each(&|n| {
        let onward = if n == 0 { "ret i32 %r0".into() } else { format!("br label %end{}", n - 1) };
        format!(
            "then{n}: br label %end{n}
             end{n}: %r{n} = phi i32 [ %v{n}, %then{n} ], [ %r{0}, %end{0} ] {onward}\n",
            n + 1
        )
    });
    let working = joins.replace("] br", "] store volatile i32 0, ptr @g599 br");
    let last_join = "%r600 = add i32 0, 9999 br label %end599";
    for (rungs, last) in [(returns, "ret i32 9999"), (joins, last_join), (working, last_join)] {
        let source = format!(
            "{} define i32 @pick(i32 %x) {{ {} if600: br label %end600 end600: {last} {rungs} }}
             define i32 @main() {{ %s0 = add i32 0, 0 {} ret i32 %s600 }}",
            each(&|n| format!("@g{n} = global i32 {n}\n")),
            each(&|n| format!(
                "if{n}: %v{n} = load i32, ptr @g{n}  %c{n} = icmp eq i32 %x, {n}
                 br i1 %c{n}, label %then{n}, label %if{}\n",
                n + 1
            )),
            each(&|n| match n % 31 {
                0 => format!(
                    "%p{n} = call i32 @pick(i32 {}) %s{} = add i32 %s{n}, %p{n}\n",
                    n + 32,
                    n + 1
                ),
                _ => format!("%s{} = add i32 %s{n}, 0\n", n + 1),
            }),
        );
        let sum: u32 = (32..632).step_by(31).map(|x| if x < 600 { x } else { 9999 }).sum();
        let graph = read(&source);
        let regions = graph.regions_within(graph.root());
        assert!(regions.iter().map(|&it| graph.arguments(it).len()).sum::<usize>() < 60_000);
        for graph in [read(&write(&graph)), graph] {
            assert_eq!(run(&graph), format!("=> {sum}\n"));
        }
    }
}

#[test]
fn a_loop_that_is_only_promised_to_end_stays_behind_an_inlined_call() {
    let source = "declare void @may_exit(i8)
        define internal void @check(i8 %x) { call void @may_exit(i8 %x) ret void }
        define i8 @f(i8 %x) mustprogress {
        entry:
          call void @check(i8 %x)
          br label %loop
        loop:
          %y = phi i8 [%x, %entry], [%next, %loop]
          %next = add i8 %y, 2
          %again = icmp ne i8 %next, 1
          br i1 %again, label %loop, label %done
        done:
          ret i8 %y
        }";
    let text = optimized(source, "inline,dne");
    assert!(text.find("call void @may_exit").unwrap() < text.find("phi").unwrap(), "{text}");
}
