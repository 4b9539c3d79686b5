//! Both back ends honour or refuse each attribute and special symbol.

use rivus::interp::{Inputs, Interpreter};
use rivus::ir::{Graph, Int, verify};
use rivus::{hls, mpc, text};

use super::read;
use crate::common::{parse, project, run_with};

const INPUT: i64 = 5;

/// These symbols, which define `@k`, and a `main` that prints what `@k` makes of an input.
fn program(symbols: &str) -> Graph {
    let graph = read(&format!(
        "declare i64 @rv_input_i64(i32)  declare void @rv_output(i64)
        {symbols}
        define i32 @main() {{ %x = call i64 @rv_input_i64(i32 0)  %y = call i64 @k(i64 %x)
          call void @rv_output(i64 %y)  ret i32 0 }}"
    ));
    text::parse_with_locations("test.rvsdg", &text::print(&graph)).unwrap()
}

/// A table of constructors or destructors.
fn table(name: &str, rows: &[(u32, &str)]) -> String {
    let row = |(priority, it): &(u32, &str)| {
        format!("{{i32, ptr, ptr}} {{i32 {priority}, ptr @{it}, ptr null}}")
    };
    let (count, rows) = (rows.len(), rows.iter().map(row).collect::<Vec<_>>().join(", "));
    format!("@llvm.global_{name} = appending global [{count} x {{i32, ptr, ptr}}] [{rows}]\n")
}

fn inputs() -> Inputs {
    Inputs::from_values(&[vec![INPUT]])
}

/// What the tape prints, which must not depend on whether the passes ran.
fn secure(program: &Graph) -> Result<String, mpc::Error> {
    let mut optimized = program.clone();
    mpc::pipeline().verify_each(true).run(&mut optimized).unwrap();
    let [plain, optimized] = [program, &optimized].map(|graph| {
        let mut out = Vec::new();
        mpc::compile(graph, &mpc::Options::default())?.simulate(inputs(), &mut out)?;
        Ok::<_, mpc::Error>(String::from_utf8(out).unwrap())
    });
    assert_eq!(plain.as_ref().ok(), optimized.as_ref().ok(), "{plain:?}, {optimized:?}");
    optimized
}

/// What the graph that becomes a circuit gives, with nothing run before it.
fn hardware(program: &Graph) -> Result<i64, hls::Error> {
    let mut kernel = hls::isolate(program, "k")?;
    verify(&kernel).unwrap();
    assert!(kernel.find_symbol("llvm.global_ctors").is_none());
    hls::pipeline().verify_each(true).run(&mut kernel)?;
    hls::compile(kernel.clone(), "k", &hls::Options::default())?;
    let exit = Interpreter::new(&kernel).run("k", &[Int::new(64, INPUT.into())], &mut Vec::new());
    Ok(exit.unwrap().value.unwrap().to_i64().unwrap())
}

#[track_caller]
fn agree(program: &Graph, expected: i64) {
    assert_eq!(run_with(program, inputs()), format!("{expected}\n=> 0\n"));
    assert_eq!(secure(program).unwrap(), format!("{expected}\n"));
    assert_eq!(hardware(program).unwrap(), expected);
}

#[test]
fn an_argument_by_value_is_copied() {
    let byval = "byval([3 x i64])";
    for (callee, call) in [(byval, byval), (byval, ""), ("", byval)] {
        for target in ["@bump", "%chosen", "@second_name"] {
            let symbols = format!(
                "@second_name = internal alias i64 (ptr), ptr @bump
                define internal i64 @bump(ptr {callee} %p) {{
                  %old = load i64, ptr %p  %new = add i64 %old, 100  store i64 %new, ptr %p  ret i64 %new }}
                define internal i64 @wipe(ptr {callee} %p) {{ store i64 0, ptr %p  ret i64 0 }}
                define i64 @k(i64 %x) {{
                  %own = alloca [3 x i64]  store i64 %x, ptr %own
                  %big = icmp sgt i64 %x, 9  %chosen = select i1 %big, ptr @wipe, ptr @bump
                  %a = call i64 {target}(ptr {call} %own)  %b = call i64 {target}(ptr {call} %own)
                  %c = load i64, ptr %own  %ab = add i64 %a, %b  %r = add i64 %ab, %c  ret i64 %r }}"
            );
            agree(&program(&symbols), 215);
        }
    }
}

/// `@d1` to `@d5` each append their digit to `@v`, which `@k` adds to its argument.
fn digits() -> String {
    let append = |digit| {
        format!(
            "define internal void @d{digit}() {{ %a = load i64, ptr @v  %b = mul i64 %a, 10
              %c = add i64 %b, {digit}  store i64 %c, ptr @v  ret void }}\n"
        )
    };
    (1..=5).map(append).collect::<String>()
        + "@v = internal global i64 0
        define i64 @k(i64 %x) { %v = load i64, ptr @v  %r = add i64 %v, %x  ret i64 %r }\n"
}

#[test]
fn constructors_run_by_priority() {
    let sections = "@late = internal global ptr @d4, section \".init_array.300\"
        @early = internal global [1 x ptr] [ptr @d1], section \".preinit_array\"";
    let rows = table("ctors", &[(65535, "d5"), (200, "d2"), (200, "d3")]);
    agree(&program(&(digits() + &rows + sections)), 12345 + INPUT);
}

#[test]
fn a_constructor_may_store_addresses() {
    // A variable that points into itself, an address in an integer, and a function that names its
    // own table. The last store only looks like an address.
    let symbols = "@s = internal global { ptr, i64, ptr, [2 x i64] } zeroinitializer
        @plain = internal global i64 0
        define internal i64 @method(i64 %x) {
          %at = getelementptr i8, ptr @s, i64 32  %v = load i64, ptr %at  %r = mul i64 %v, %x  ret i64 %r }
        define internal void @set() {
          %last = getelementptr i8, ptr @s, i64 32  store i64 7, ptr %last  store ptr %last, ptr @s
          %hidden = getelementptr i8, ptr @s, i64 8  store ptr @plain, ptr %hidden
          %slot = getelementptr i8, ptr @s, i64 16  store ptr @method, ptr %slot
          store i64 6442450944, ptr @plain  ret void }
        define i64 @k(i64 %x) {
          %p = load ptr, ptr @s  %a = load i64, ptr %p
          %hidden = getelementptr i8, ptr @s, i64 8  %q = load ptr, ptr %hidden  %b = load i64, ptr %q
          %slot = getelementptr i8, ptr @s, i64 16  %f = load ptr, ptr %slot  %c = call i64 %f(i64 %x)
          %ab = add i64 %a, %b  %r = add i64 %ab, %c  ret i64 %r }\n";
    agree(&program(&(table("ctors", &[(1, "set")]) + symbols)), 7 + 6442450944 + 7 * INPUT);
}

#[test]
fn a_constructor_may_allocate_and_depend_on_another() {
    let symbols = "declare ptr @malloc(i64)  @seed = internal global i64 0  @p = internal global ptr null
        define internal void @first() { store i64 30, ptr @seed  ret void }
        define internal void @second() {
          %block = call ptr @malloc(i64 8)  %seed = load i64, ptr @seed
          store i64 %seed, ptr %block  store ptr %block, ptr @p  ret void }
        define i64 @k(i64 %x) { %p = load ptr, ptr @p  %v = load i64, ptr %p  %r = add i64 %v, %x  ret i64 %r }\n";
    agree(&program(&(table("ctors", &[(1, "first"), (2, "second")]) + symbols)), 35);
}

#[test]
fn destructors_and_exit_handlers_follow_main() {
    let say = |it: u32| {
        format!("define internal void @s{it}() {{ call void @rv_output(i64 {it})  ret void }}\n")
    };
    let symbols = "declare i32 @atexit(ptr)  declare i32 @__cxa_atexit(ptr, ptr, ptr)
        @__dso_handle = external hidden global i8  @object = internal global i64 0
        define internal void @end(ptr %this) {
          %v = load i64, ptr %this  call void @rv_output(i64 %v)  call i32 @atexit(ptr @s2)  ret void }
        define internal void @begin() {
          call void @rv_output(i64 0)  call i32 @atexit(ptr @s3)
          call i32 @__cxa_atexit(ptr @end, ptr @object, ptr @__dso_handle)  ret void }
        define i64 @k(i64 %x) { store i64 %x, ptr @object  ret i64 1 }\n";
    let tables = table("ctors", &[(1, "begin")]) + &table("dtors", &[(1, "s6"), (2, "s4")]);
    let program = program(&([2, 3, 4, 6].map(say).concat() + &tables + symbols));
    assert_eq!(run_with(&program, inputs()), "0\n1\n5\n2\n3\n4\n6\n=> 0\n");
    assert_eq!(secure(&program).unwrap(), "0\n1\n5\n2\n3\n4\n6\n");
    assert_eq!(hardware(&program).unwrap(), 1);
}

#[test]
fn hardware_refuses_a_constructor_only_if_it_needs_it() {
    let cases = [
        ("%x = call i64 @rv_input_i64(i32 0)", "does not run at compile time"),
        ("%x = call i64 @elsewhere()", "`elsewhere` is not defined"),
        ("%p = call ptr @getenv(ptr null)  %x = ptrtoint ptr %p to i64", "`getenv`"),
        ("call void @exit(i32 0)  %x = add i64 0, 0", "`exit`"),
        ("%a = ptrtoint ptr @v to i64  %x = mul i64 %a, 3", "depends on where objects lie"),
    ];
    for (body, expected) in cases {
        let with = |variable: &str| {
            let symbols = format!(
                "declare i64 @elsewhere()  declare ptr @getenv(ptr)  declare void @exit(i32)
                @other = internal global i64 0
                define internal void @odd() {{ {}  store i64 %x, ptr {variable}  ret void }}
                define internal void @file() {{ call void @odd()  call void @d1()  ret void }}\n",
                body.replace("@v", variable)
            );
            hardware(&program(&(digits() + &symbols + &table("ctors", &[(1, "file")]))))
        };
        assert_eq!(with("@other").unwrap(), 1 + INPUT);
        let error = with("@v").unwrap_err();
        assert!(error.message().contains(expected) && error.line().is_some(), "{error}");
    }
}

#[test]
fn linkages_and_aliases_are_honoured() {
    let symbols = "@pair = weak global [2 x i64] [i64 1, i64 20]
        @second = alias i64, getelementptr (i64, ptr @pair, i64 1)  @again = alias i64, ptr @second
        @own = internal thread_local global i64 300  declare ptr @llvm.threadlocal.address.p0(ptr)
        @llvm.used = appending global [1 x ptr] [ptr @get], section \"llvm.metadata\"
        module asm \".globl _ZSt21ios_base_library_initv\"
        define linkonce_odr void @get(ptr sret(i64) %out) noinline optnone convergent {
          %v = load i64, ptr @again  store i64 %v, ptr %out  ret void }
        define weak i64 @k(i64 %x) {
          store i64 %x, ptr @second  %out = alloca i64  call void @get(ptr sret(i64) %out)
          %a = load i64, ptr %out  %p = call ptr @llvm.threadlocal.address.p0(ptr @own)
          %b = load i64, ptr %p  %r = add i64 %a, %b  ret i64 %r }";
    agree(&program(symbols), 305);
}

#[test]
fn what_cannot_be_honoured_is_refused_where_it_is_reached() {
    let function = |head: &str| format!("define internal i64 @g{head} {{ ret i64 1 }}");
    let (call, load) = ("%r = call i64 @g(ptr null)", "%r = load i64, ptr @g");
    let exists = "%set = icmp ne ptr @g, null  %r = zext i1 %set to i64";
    let resolver = "@g = ifunc i64 (ptr), ptr @pick  define internal ptr @pick() { ret ptr null }";
    let cases = [
        (function("(ptr %p) naked"), call, "`naked`"),
        (function("(ptr %p) returns_twice"), call, "`returns_twice`"),
        (function("(ptr %p) presplitcoroutine"), call, "`presplitcoroutine`"),
        (function("(ptr inalloca(i64) %p)"), call, "`inalloca"),
        (function("(ptr %p) ofalaterllvm"), call, "`ofalaterllvm`"),
        (function("(ptr ofalaterllvm %p)"), call, "`ofalaterllvm`"),
        (function("(ptr %p) \"of-a-later-llvm\"=\"1\""), call, "`of-a-later-llvm`"),
        (function("(ptr %p)"), "%r = call i64 @g(ptr null) ofalaterllvm", "of this call"),
        ("@g = externally_initialized global i64 0".into(), load, "`externally_initialized`"),
        ("@g = extern_weak global i64".into(), exists, "weak declaration of `g`"),
        ("declare extern_weak void @g()".into(), exists, "weak declaration of `g`"),
        (resolver.into(), call, "call of `g`"),
    ];
    for (symbols, body, expected) in cases {
        let with = |user: &str, other: &str| {
            program(&format!(
                "{symbols}\ndefine i64 @{user}(i64 %x) {{ {body}\nret i64 %r }}
                define i64 @{other}(i64 %x) {{ ret i64 %x }}"
            ))
        };
        agree(&with("unused", "k"), INPUT);
        let program = with("k", "unused");
        let (secure, hardware) = (secure(&program).unwrap_err(), hardware(&program).unwrap_err());
        assert!(secure.message().contains(expected) && secure.line().is_some(), "{secure}");
        assert!(hardware.message().contains(expected) && hardware.line().is_some(), "{hardware}");
    }
}

#[test]
fn other_ways_to_run_before_main_are_refused() {
    for (symbols, expected) in [
        ("@old = global ptr @d1, section \".ctors\"", "section `.ctors`"),
        ("@old = global ptr @k, section \".init_array\"", "functions without parameters"),
        ("module asm \".section .init_array,\\22aw\\22\"", "assembly"),
    ] {
        let program = program(&(digits() + symbols));
        assert!(secure(&program).unwrap_err().message().contains(expected), "{symbols}");
        assert!(hardware(&program).unwrap_err().message().contains(expected), "{symbols}");
        assert!(run_with(&program, inputs()).contains(expected), "{symbols}");
    }
}

#[test]
fn a_variable_from_elsewhere_does_not_rule_its_arm_out() {
    let symbols = "@g = external global i64
        define i64 @k(i64 %x) { entry: %c = icmp sgt i64 %x, 0  br i1 %c, label %t, label %e
        t: %v = load i64, ptr @g  ret i64 %v
        e: ret i64 0 }";
    let error = secure(&program(symbols)).unwrap_err();
    assert!(error.message().contains("`g`, whose contents are not known"), "{error}");
}

/// The file was written by version 0.1.0.
#[test]
fn a_stored_graph_has_its_constructor_and_its_copies() {
    let stored = std::fs::read_to_string(project("fixtures/attributes/stored.rvsdg")).unwrap();
    agree(&parse(&stored), 1105 + INPUT);
}
