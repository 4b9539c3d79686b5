//! Input that is wrong, cut short, or at a limit.

use rivus::ir::limits::{REGION_DEPTH, TYPE_DEPTH};
use rivus::llvm;

use super::{read, write};
use crate::common::{fixtures, seeds, snapshot};

#[track_caller]
fn refusal(text: &str) -> String {
    llvm::read("test.ll", text).expect_err(text).to_string()
}

/// Whatever is accepted must be a sound graph that can be written.
fn survives(text: &str) {
    if llvm::read("test.ll", text).is_ok() {
        let _ = llvm::write(&read(text));
    }
}

#[test]
fn errors_name_the_place() {
    for (path, text) in fixtures("llvm/bad") {
        let messages: Vec<String> = text.split("---\n").map(refusal).collect();
        snapshot("llvm/bad", &path.file_stem().unwrap().to_string_lossy(), &messages.join("\n\n"));
    }
}

#[test]
fn an_attribute_of_a_later_compiler_is_passed_on_with_a_warning() {
    let text = "declare void @f() futuristic declare void @g() futuristic !llvm.ident = !{}";
    let module = llvm::read("test.ll", text).unwrap();
    assert!(matches!(&module.warnings[..], [only] if only.message().contains("`futuristic`")));
    assert!(write(&module.graph).contains("{ futuristic }"));
    assert!(refusal(&text.replace("futuristic", "nounwnd")).contains("did you mean `nounwind`"));
}

#[test]
fn truncated_input_never_panics() {
    for (_, text) in fixtures("llvm") {
        (0..text.len()).step_by(7).for_each(|length| survives(&text[..length]));
    }
}

#[test]
fn mistyped_input_never_panics() {
    let files = fixtures("llvm");
    seeds(600, |seed| {
        let pick = |shift: u32, count: usize| (seed >> shift) as usize % count;
        let text = &files[pick(0, files.len())].1;
        let mut words: Vec<&str> = text.split_inclusive([' ', ',', '(', '\n']).collect();
        let (place, other) = (pick(8, words.len()), pick(32, words.len()));
        words[place] = if pick(56, 4) == 0 { "" } else { words[other] };
        survives(&words.concat());
    });
}

#[test]
fn types_and_constants_nest_to_the_limit() {
    let nested = |depth: usize, open: &str, inside: &str, close: &str| {
        format!("{}{inside}{}", open.repeat(depth), close.repeat(depth))
    };
    let modules: [&dyn Fn(usize) -> String; 4] = [
        &|depth| format!("@x = global {} undef", nested(depth, "[1 x ", "i8", "]")),
        &|depth| format!("@x = global {} null", nested(depth, "", "i8", "*")),
        &|depth| {
            format!("@x = global ptr {}", nested(depth, "getelementptr (i8, ptr ", "@x", ", i8 1)"))
        },
        &|depth| {
            let types: String =
                (1..=depth).map(|n| format!("%t{n} = type {{ %t{} }}\n", n - 1)).collect();
            format!("%t0 = type opaque\n{types}@x = external global %t{depth}")
        },
    ];
    for module in modules {
        read(&write(&read(&module(TYPE_DEPTH))));
        for depth in [TYPE_DEPTH + 1, 20_000] {
            assert!(refusal(&module(depth)).contains("more than 256 deep"));
        }
    }
}

#[test]
fn branches_nest_to_the_limit() {
    let module = |depth: usize| {
        let step = |n| format!("store i8 0, ptr %p br i1 %c, label %b{n}, label %end b{n}:\n");
        let steps: String = (0..depth).map(step).collect();
        format!("define void @f(i1 %c, ptr %p) {{\n{steps} br label %end end: ret void }}")
    };
    assert_eq!(write(&read(&module(REGION_DEPTH))).matches("br i1").count(), REGION_DEPTH - 1);
    assert!(refusal(&module(REGION_DEPTH + 1)).contains("more than 10000 deep"));
}

#[test]
fn a_long_sequence_of_branches_needs_no_stack() {
    let step = |n| {
        format!(
            "%c{n} = call i1 @f() br i1 %c{n}, label %t{n}, label %e{n} t{n}: store i32 {n}, ptr %x br label %e{n} e{n}:\n"
        )
    };
    let steps: String = (0..12_000).map(step).collect();
    let text = format!(
        "declare i1 @f() define i32 @g() {{ %x = alloca i32 store i32 -1, ptr %x
         {steps} %last = load i32, ptr %x ret i32 %last }}"
    );
    assert_eq!(write(&read(&text)).matches(" phi ").count(), 12_000);
}
