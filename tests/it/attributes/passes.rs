//! What an attribute forbids is not done, and is done without it.

use rivus::interp::{ErrorKind, Interpreter};
use rivus::ir::{Graph, Int};
use rivus::passes::{Pass, Pipeline};
use rivus::{llvm, text};

use super::{optimized, read};
use crate::common::{parse, project};

/// How often `needle` is in what `-O2` makes of `template`, with `word` for each `WORD`.
#[track_caller]
fn count(template: &str, word: &str, needle: &str) -> usize {
    let graph = read(&template.replace("WORD", word));
    let stored = optimized(parse(&text::print(&graph))).matches(needle).count();
    assert_eq!(stored, optimized(graph).matches(needle).count(), "`{word}`, through .rvsdg");
    stored
}

/// Requires `needle` to be there `with` each of `words`, and `without` any, this often.
#[track_caller]
fn check(template: &str, words: &[&str], needle: &str, [without, with]: [usize; 2]) {
    assert_eq!(count(template, "", needle), without, "with no attribute");
    for word in words {
        assert_eq!(count(template, word, needle), with, "with `{word}`");
    }
}

#[test]
fn an_object_may_be_at_null() {
    let store = "define void @f(i64 %i) WORD {
        %at = getelementptr i32, ptr null, i64 %i  store i32 1, ptr %at  ret void }";
    check(store, &["null_pointer_is_valid"], "store", [0, 1]);
    let in_space = store
        .replace("WORD", "")
        .replace("ptr null", "ptr WORD null")
        .replace("ptr %", "ptr WORD %");
    check(&in_space, &["addrspace(3)"], "store", [0, 1]);

    let loaded = "@p = internal global ptr null
        define void @f(i64 %i) WORD {
          %p = load volatile ptr, ptr @p  %at = getelementptr i32, ptr %p, i64 %i
          store i32 1, ptr %at  ret void }";
    check(loaded, &["null_pointer_is_valid"], "store", [0, 1]);
    let aliased = "define i32 @f(ptr %p) WORD {
        store i32 1, ptr %p  store i32 2, ptr null  %x = load i32, ptr %p  ret i32 %x }";
    check(aliased, &["null_pointer_is_valid"], "load", [0, 1]);
    let compared = "define i1 @f() WORD { %a = alloca i8  %r = icmp eq ptr %a, null  ret i1 %r }";
    check(compared, &["null_pointer_is_valid"], "icmp", [0, 1]);
}

#[test]
fn inlining_loses_no_attribute() {
    let calls = |callee: &str, caller: &str| {
        let template = format!(
            "define internal i32 @g(ptr %p) {callee} {{ %x = load i32, ptr %p  ret i32 %x }}
             define i32 @f(ptr %p) {caller} {{ %x = call i32 @g(ptr %p)  ret i32 %x }}"
        );
        count(&template, "", "call ")
    };
    // Whether the call stays if only the callee has the attribute, and if only the caller does.
    let cases = [
        ("cold nounwind \"tune-cpu\"=\"generic\"", [0, 0]),
        ("null_pointer_is_valid", [1, 0]),
        ("\"no-builtins\"", [1, 0]),
        ("\"no-builtin-memset\"", [1, 0]),
        ("speculative_load_hardening", [1, 0]),
        ("noimplicitfloat", [1, 0]),
        ("\"no-jump-tables\"=\"true\"", [1, 0]),
        ("\"target-features\"=\"+avx2\"", [1, 0]),
        ("\"no-nans-fp-math\"=\"true\"", [0, 1]),
        ("\"no-nans-fp-math\"=\"false\"", [0, 0]),
        ("strictfp", [1, 1]),
        ("sanitize_address", [1, 1]),
        ("sspstrong", [1, 1]),
        ("gc \"shadow-stack\"", [1, 1]),
        ("\"denormal-fp-math\"=\"preserve-sign,preserve-sign\"", [1, 1]),
        ("\"denormal-fp-math\"=\"ieee,ieee\"", [0, 0]),
        ("\"of-a-later-llvm\"=\"a b\"", [1, 1]),
    ];
    for (word, expected) in cases {
        assert_eq!(
            [calls(word, ""), calls("", word), calls(word, word)],
            [expected[0], expected[1], 0],
            "{word}"
        );
    }
    for word in ["presplitcoroutine", "ofalaterllvm", "noinline optnone"] {
        assert_eq!([calls(word, ""), calls("", word), calls(word, word)], [1; 3], "{word}");
    }
    assert_eq!(
        calls("\"target-features\"=\"-thumb-mode\"", "\"target-features\"=\"+thumb-mode\""),
        1
    );
}

#[test]
fn a_copy_that_only_the_call_asks_for_stays() {
    let template = "define internal void @g(ptr %p) { store i32 1, ptr %p  ret void }
        define void @f(ptr %p) { call void @g(ptr WORD %p)  ret void }";
    check(template, &["byval(i32)"], "call ", [0, 1]);
}

#[test]
fn calls_that_must_stay_apart_are_not_merged() {
    let template = |declared: &str, called: &str| {
        format!(
            "declare i64 @ballot(i1) memory(none) willreturn nounwind {declared}
            define i64 @f(i1 %c, i1 %p) {{
              %a = call i64 @ballot(i1 %p) {called}  br i1 %c, label %t, label %e
            t: %b = call i64 @ballot(i1 %p) {called}  %d = sub i64 %a, %b  ret i64 %d
            e: ret i64 1 }}"
        )
    };
    let words = ["convergent", "nomerge", "strictfp", "ofalaterllvm", "\"of-a-later-llvm\""];
    check(&template("WORD", ""), &words, "call ", [0, 2]);
    check(&template("", "WORD"), &words, "call ", [0, 2]);
}

#[test]
fn calls_that_must_stay_one_are_not_copied() {
    let unrolled = "declare void @barrier() WORD
        define void @f() { entry: br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %loop]  call void @barrier()
          %next = add i32 %i, 1  %more = icmp ult i32 %next, 3  br i1 %more, label %loop, label %done
        done: ret void }";
    let inverted = "declare i1 @barrier() WORD  declare void @work()
        define void @f() { entry: br label %head
        head: %more = call i1 @barrier()  br i1 %more, label %body, label %done
        body: call void @work()  br label %head
        done: ret void }";
    let inlined = "declare void @barrier() WORD
        define internal void @g() { call void @barrier()  ret void }
        define void @f() { call void @g()  call void @g()  ret void }";
    let words = ["noduplicate", "ofalaterllvm", "convergent"];
    // One of the matches is the declaration.
    check(unrolled, &words, "@barrier(", [4, 2]);
    check(inverted, &words, "@barrier(", [3, 2]);
    check(inlined, &words[..2], "@barrier(", [3, 2]);
}

#[test]
fn denormal_numbers_are_left_to_the_machine() {
    let modes = ["preserve-sign,preserve-sign", "positive-zero", "dynamic,dynamic"]
        .map(|mode| format!("\"denormal-fp-math\"=\"{mode}\""));
    let modes = modes.each_ref().map(String::as_str);
    let operand = "define i1 @f() WORD { %r = fcmp oeq double 0x0000000000000001, 0.0  ret i1 %r }";
    check(operand, &modes, "fcmp", [0, 1]);
    let result =
        "define double @f() WORD { %r = fmul double 0x0010000000000000, 0.5  ret double %r }";
    check(result, &modes, "fmul", [0, 1]);
    check(&result.replace("0.5", "2.0"), &modes, "fmul", [0, 0]);

    let graph = read(&operand.replace("WORD", modes[0]));
    let error = Interpreter::new(&graph).run("f", &[], &mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn nothing_is_inferred_from_a_body_that_the_linker_may_not_pick() {
    let words = ["linkonce_odr", "weak_odr", "available_externally", "linkonce", "weak"];
    let result = "define WORD i32 @g() noinline { ret i32 0 }
        define i32 @f() { %r = call i32 @g()  ret i32 %r }";
    check(result, &words, "call ", [0, 1]);
    let effects = "@v = global i32 0  define WORD void @g() noinline { ret void }
        define i32 @f() { store i32 1, ptr @v  call void @g()  %x = load i32, ptr @v  ret i32 %x }";
    check(effects, &words, "load", [0, 1]);
    // An equivalent body can still be copied.
    check(&result.replace("noinline", ""), &words[..3], "call ", [0, 0]);
}

#[test]
fn a_shared_library_may_be_interposed() {
    let template = "@v = WORD constant i32 7  define WORD i32 @g() { ret i32 1 }
        define i32 @f() { %a = call i32 @g()  %b = load i32, ptr @v  %r = add i32 %a, %b  ret i32 %r }
        !llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"SemanticInterposition\", i32 1}";
    for needle in ["call ", "load"] {
        check(template, &["dso_local", "hidden", "internal"], needle, [1, 0]);
        check(&template.replace("i32 1}", "i32 0}"), &[], needle, [0, 0]);
    }
}

#[test]
fn addresses_that_may_be_equal_are_compared_at_run_time() {
    let compare = "define i1 @f() { %r = icmp eq ptr @a, @b  ret i1 %r }";
    let data = format!("@a = WORD constant i8 1  @b = constant i8 1  {compare}");
    check(&data, &["unnamed_addr", "weak", "private unnamed_addr"], "icmp", [0, 1]);
    let code =
        format!("define void @a() {{ ret void }}  define void @b() WORD {{ ret void }}  {compare}");
    check(&code, &["unnamed_addr"], "icmp", [0, 1]);
    for other in ["global {} zeroinitializer", "alias i8, ptr @a", "extern_weak global i8"] {
        assert_eq!(count(&format!("@a = global i8 1\n@b = {other}\n{compare}"), "", "icmp"), 1);
    }
}

#[test]
fn a_variable_that_others_can_reach_keeps_its_accesses() {
    let load = "define i32 @f() { %x = load i32, ptr @v  ret i32 %x }";
    check(
        &format!("@v = internal global i32 1 WORD\n{load}"),
        &[", section \"set\""],
        "load",
        [0, 1],
    );
    check(
        &format!("@v = internal WORD global i32 1\n{load}"),
        &["externally_initialized"],
        "load",
        [0, 1],
    );
    let constructed = format!(
        "@v = internal global i32 1  WORD
        define internal void @set() {{ store i32 2, ptr @v  ret void }}  {load}"
    );
    let table = "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 65535, ptr @set, ptr null }]";
    assert_eq!(count(&constructed, table, "load"), 1);
    assert_eq!(count(&constructed, table, "store"), 1);
}

#[test]
fn a_library_function_may_be_the_programs_own() {
    let template = |declared: &str, caller: &str, called: &str| {
        format!(
            "@n = internal global i32 0  declare i64 @strlen(ptr) {declared}
            define void @count() {{ store i32 5, ptr @n  ret void }}
            define i32 @f(ptr %p) {caller} {{ store i32 1, ptr @n  call i64 @strlen(ptr %p) {called}
              %x = load i32, ptr @n  ret i32 %x }}"
        )
    };
    check(&template("WORD", "", ""), &["nobuiltin"], "load", [0, 1]);
    check(&template("", "WORD", ""), &["\"no-builtins\"", "\"no-builtin-strlen\""], "load", [0, 1]);
    check(&template("", "", "WORD"), &["nobuiltin", "ofalaterllvm"], "load", [0, 1]);
}

#[test]
fn some_functions_are_left_as_they_are() {
    let template = "@v = internal global i32 0
        define i32 @f(i32 %x) WORD { store i32 %x, ptr @v  %y = add i32 %x, 0  ret i32 %y }";
    let words = ["noinline optnone", "presplitcoroutine", "ofalaterllvm"];
    check(template, &words, " add ", [0, 1]);
    check(template, &words, "store", [0, 1]);
    // So clang marks every function at -O0.
    check(template, &["noinline optnone \"frame-pointer\"=\"all\""], " add ", [0, 0]);
}

/// Each body leaves `%s` undefined, and `%x` is poison. Then `%s | -1` is -1.
#[test]
fn poison_does_not_take_the_place_of_undef() {
    let bodies = [
        "%s = select i1 %c, i32 %x, i32 undef",
        "%n = xor i1 %c, true  %s = select i1 %n, i32 undef, i32 %x",
        "%s = select i1 %c, i32 poison, i32 undef",
        "br i1 %c, label %t, label %e\nt: br label %e\ne: %s = phi i32 [%x, %t], [undef, %entry]",
        "br i1 %c, label %t, label %e\nt: br label %e\ne: %s = phi i32 [poison, %t], [undef, %entry]",
        "%p = alloca i32  br i1 %c, label %t, label %e
         t: store i32 %x, ptr %p  br label %e\ne: %s = load i32, ptr %p",
        "br label %l\nl: %s = phi i32 [%x, %entry], [undef, %l]  %k = phi i1 [true, %entry], [%c, %l]
         br i1 %k, label %l, label %e\ne:",
        "store i32 %x, ptr @v  call void @pause()  store i32 undef, ptr @v  call void @pause()
         %s = load i32, ptr @v",
    ];
    let run = |graph: &Graph| {
        let arguments = [Int::new(1, 0), Int::new(32, i32::MAX.into()), Int::new(32, -1)];
        let interpreter = Interpreter::new(graph).intercept("pause", |_| Ok(None));
        interpreter.run("f", &arguments, &mut Vec::new()).map(|exit| exit.value).ok()
    };
    for body in bodies {
        let original = read(&format!(
            "@v = global i32 0  declare void @pause()
            define i32 @f(i1 %c, i32 %a, i32 %m) {{ entry: %x = add nsw i32 %a, 1\n{body}
              %r = or i32 %s, %m  ret i32 %r }}"
        ));
        for names in ["", "O1", "O2", "O3"].into_iter().chain(Pass::all().iter().map(Pass::name)) {
            let mut graph = original.clone();
            names.parse::<Pipeline>().unwrap().run(&mut graph).unwrap();
            let written = llvm::read("written.ll", &llvm::write(&graph).unwrap()).unwrap().graph;
            for graph in [graph, written] {
                assert_eq!(run(&graph), Some(Some(Int::new(32, -1))), "after `{names}`: {body}");
            }
        }
    }
    let select =
        "define i32 @f(i1 %c, i32 WORD %x) { %s = select i1 %c, i32 %x, i32 undef  ret i32 %s }";
    check(select, &["noundef"], "freeze", [1, 0]);
}

/// Without it, a check of control-flow integrity would reject the table.
#[test]
fn metadata_on_a_variable_is_kept() {
    let written = optimized(read("@v = constant i8 0, align 1, !type !0\n!0 = !{i64 16, !\"T\"}"));
    assert!(
        written.contains("align 1, !type !0") && written.contains("!0 = !{i64 16"),
        "{written}"
    );
}

/// A choice of bits may leave an uninitialized word out, and must not then read it twice.
#[test]
fn undefined_bits_that_are_masked_away_stay_so() {
    let original = read(
        "define i32 @f(i32 %m, i32 %x) { %p = alloca i32  %y = load volatile i32, ptr %p
          %a = and i32 %m, %x  %n = xor i32 %m, -1  %b = and i32 %n, %y  %r = or i32 %a, %b  ret i32 %r }",
    );
    let graph = llvm::read("written.ll", &optimized(original)).unwrap().graph;
    let arguments = [Int::new(32, -1), Int::new(32, 7)];
    let exit = Interpreter::new(&graph).run("f", &arguments, &mut Vec::new());
    assert_eq!(exit.unwrap().value, Some(Int::new(32, 7)));
}

/// The file was written by version 0.1.0, which had no trait for any of this.
#[test]
fn a_stored_graph_keeps_its_meaning() {
    let stored = std::fs::read_to_string(project("fixtures/attributes/stored.rvsdg")).unwrap();
    let graph = parse(&stored);
    assert_eq!(text::print(&graph), stored);
    let written = optimized(graph);
    for (needle, count) in [
        ("call i64 @ballot", 2),
        ("store i32 7, ptr null", 1),
        ("call i32 @shared", 1),
        ("call i32 @hook", 1),
        ("icmp eq ptr @a, @b", 1),
        ("fcmp", 1),
    ] {
        assert_eq!(written.matches(needle).count(), count, "{needle} in\n{written}");
    }
}
