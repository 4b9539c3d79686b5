//! Linking files, and reading a program to execute it.

use rivus::ir::verify;
use rivus::llvm::{self, Purpose};

use crate::common::{run, snapshot};

const FIRST: &str = r#"
%pair = type { i8, i8 }
%outer = type { %pair }
%hidden = type opaque
@0 = private constant i32 1
@count = global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]
declare i32 @second()
define internal void @start() {
  store i32 3, ptr @count
  ret void
}
define linkonce_odr i32 @shared() #0 { ret i32 100 }
define weak i32 @chosen() { ret i32 0 }
define i32 @main() {
  %a = call i32 @second()
  %b = call i32 @chosen()
  %c = load i32, ptr @0
  %sum = add i32 %a, %b
  %all = add i32 %sum, %c
  ret i32 %all
}
attributes #0 = { noinline }
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"wchar_size", i32 4}
"#;

const SECOND: &str = r#"
%pair = type { i32, i32 }
%outer = type { %pair }
%hidden = type { i64 }
@0 = private constant %outer { %pair { i32 7, i32 20 } }
@count = external global i32
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]
define internal void @start() {
  %old = load i32, ptr @count
  %new = mul i32 %old, 2
  store i32 %new, ptr @count
  ret void
}
define linkonce_odr i32 @shared() { ret i32 100 }
define i32 @chosen() #0 { ret i32 3000 }
define i32 @second() {
  %field = getelementptr %outer, ptr @0, i32 0, i32 0, i32 1
  %a = load i32, ptr %field
  %b = load i32, ptr @count
  %c = call i32 @shared()
  %sum = add i32 %a, %b
  %all = add i32 %sum, %c
  ret i32 %all
}
attributes #0 = { cold }
!llvm.module.flags = !{!0, !1}
!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
"#;

#[test]
fn each_file_keeps_what_is_its_own() {
    let graph =
        llvm::read_all(&[("a.ll", FIRST), ("b.ll", SECOND)], Purpose::Optimize).unwrap().graph;
    verify(&graph).unwrap();
    assert_eq!(run(&graph), "=> 3127\n");
    snapshot("llvm", "linked", &llvm::write(&graph).unwrap());
}

#[test]
fn a_mistake_is_shown_in_its_own_file() {
    let first = "target datalayout = \"e\"\n@0 = private global i8 0\n@c = common global i8 0\n\
        define void @f() { ret void }";
    let seconds = [
        "define void @f() { ret void }",
        "@f = external global i8",
        "@c = common global i16 0",
        "target datalayout = \"E\"",
        "@0 = private global i8 0\ndefine void @g() {\n  store ptr @0, ptr @0, wrong\n  ret void\n}",
        "define void @g() {",
    ];
    let message = |second| {
        llvm::read_all(&[("a.ll", first), ("b.ll", second)], Purpose::Optimize)
            .unwrap_err()
            .to_string()
            + "\n\n"
    };
    snapshot("llvm", "not-linked", &seconds.map(message).concat());
}

#[test]
fn no_truncation_panics() {
    for (end, _) in SECOND.char_indices() {
        if let Err(error) =
            llvm::read_all(&[("a.ll", FIRST), ("b.ll", &SECOND[..end])], Purpose::Execute)
        {
            assert_eq!(error.file(), "b.ll", "{error}");
        }
    }
}

#[test]
fn a_program_that_is_executed_needs_no_unwinding() {
    let text = "
        declare i32 @personality(...)
        define i32 @next(i32 %x) { %y = add i32 %x, 1  ret i32 %y }
        define i32 @main() personality ptr @personality {
        entry:
          %a = invoke i32 @next(i32 1) to label %more unwind label %caught
        more:
          %b = invoke i32 @next(i32 %a) to label %done unwind label %caught
        caught:
          %how = phi i32 [1, %entry], [%a, %more]
          %pad = landingpad { ptr, i32 } catch ptr null
          br label %done
        done:
          %result = phi i32 [%b, %more], [%how, %caught]
          ret i32 %result
        }";
    let module = llvm::read_all(&[("a.ll", text)], Purpose::Execute).unwrap();
    assert_eq!((run(&module.graph), module.warnings.len()), ("=> 3\n".into(), 0));
    assert_eq!(llvm::read("a.ll", text).unwrap().warnings.len(), 1);
}
