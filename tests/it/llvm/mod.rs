//! Reading and writing LLVM IR.

mod bad_input;
mod control_flow;
mod link;
mod optimized;

use rivus::ir::{Graph, verify};
use rivus::{generate, llvm, text};

use crate::common::{each_fixture, fixtures, parse, run, seeds};

#[track_caller]
fn read(text: &str) -> Graph {
    let graph = llvm::read("test.ll", text).unwrap_or_else(|error| panic!("{error}\n{text}")).graph;
    verify(&graph).unwrap_or_else(|error| panic!("{error}\n{text}"));
    graph
}

#[track_caller]
fn write(graph: &Graph) -> String {
    llvm::write(graph).unwrap()
}

#[test]
fn fixtures_read_and_write() {
    each_fixture("llvm", |path, source| {
        let module = llvm::read(&path.display().to_string(), source).unwrap();
        verify(&module.graph).unwrap();
        let warnings: String = module.warnings.iter().map(|it| format!("{it}\n")).collect();
        format!(
            "{warnings}{}\n--- written ---\n{}",
            text::print(&module.graph),
            write(&module.graph)
        )
    });
}

#[test]
fn all_that_is_kept_survives_the_graphs_text() {
    let sorted = |text: String| {
        let words = text.split_whitespace().filter(|word| !word.starts_with(['#', '!']));
        let mut words: Vec<String> = words.map(str::to_owned).collect();
        words.sort();
        words
    };
    for (path, source) in fixtures("llvm") {
        let graph = read(&source);
        let again = write(&parse(&text::print(&graph)));
        read(&again);
        assert_eq!(sorted(again), sorted(write(&graph)), "{}", path.display());
    }
}

#[test]
fn line_ends_and_spacing_do_not_matter() {
    for (path, source) in fixtures("llvm") {
        let expected = write(&read(&source));
        let spaced = source.replace(", ", " ,\t ").replace(" = ", "  =  ").replace('\n', " \n\n");
        for variant in
            [source.replace('\n', "\r\n"), format!("\u{feff}{}", source.trim_end()), spaced]
        {
            assert_eq!(write(&read(&variant)), expected, "{}", path.display());
        }
    }
}

#[test]
fn generated_graphs_mean_the_same_after_a_trip_through_llvm() {
    seeds(64, |seed| {
        let graph = generate::program(seed, &generate::Options::default()).graph;
        assert_eq!(run(&read(&write(&graph))), run(&graph));
    });
}

/// What `source` is after `passes`.
fn optimized(source: &str, passes: &str) -> String {
    let mut graph = read(source);
    passes.parse::<rivus::passes::Pipeline>().unwrap().run(&mut graph).unwrap();
    write(&graph)
}

#[test]
fn inlining_withdraws_the_promises_that_it_breaks() {
    let source = "
        declare i1 @poll(ptr)
        define internal void @wait(ptr %flag) {
          br label %again
        again:
          %busy = tail call i1 @poll(ptr %flag)
          br i1 %busy, label %again, label %done
        done:
          ret void
        }
        define void @f() mustprogress nounwind {
          %flag = alloca i32
          call void @wait(ptr %flag)
          ret void
        }";
    let (before, after) = (write(&read(source)), optimized(source, "inline,dne"));
    assert!(before.contains("tail call") && before.contains("mustprogress nounwind"), "{before}");
    assert!(!after.contains("tail call") && !after.contains("mustprogress"), "{after}");
    assert!(after.contains("{ nounwind }"), "{after}");
}

#[test]
fn attributes_follow_their_parameters() {
    let source = "
        @cell = global i8 0
        define internal i8 @get(i32 %unused, ptr %from, i8 signext %more) noinline memory(argmem: read) {
          %value = load i8, ptr %from
          %sum = add i8 %value, %more
          ret i8 %sum
        }
        define i8 @f(i32 %x, i8 %y) {
          %value = call i8 @get(i32 %x, ptr @cell, i8 signext %y)
          ret i8 %value
        }";
    let after = optimized(source, "arguments,dne");
    assert!(!after.contains("%unused") && !after.contains("argmem"), "{after}");
    assert!(after.contains("i8 signext %more") && after.contains("i8 signext %y"), "{after}");
}

#[test]
fn debug_information_names_the_variables() {
    let source = r#"
        define i8 @f(i8 %0, i8 %kept) {
          %2 = alloca i8
          call void @llvm.dbg.declare(metadata ptr %2, metadata !0, metadata !DIExpression())
            #dbg_value(i8 %0, !1, !DIExpression(), !2)
            #dbg_value(i8 %kept, !1, !DIExpression(), !2)
          %3 = add i8 %0, %kept
            #dbg_value(i8 %3, !1, !DIExpression(DW_OP_plus_uconst, 1), !2)
          store volatile i8 %3, ptr %2
          ret i8 %3
        }
        !0 = !DILocalVariable(name: "slot")
        !1 = !DILocalVariable(name: "first")
        !2 = !DILocation(line: 0)"#;
    let after = write(&read(source));
    assert!(
        after.contains("%slot = alloca") && after.contains("%1 = add i8 %first, %kept"),
        "{after}"
    );
}
