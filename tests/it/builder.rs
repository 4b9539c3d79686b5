//! The builder.

use rivus::ir::{
    BinaryOp, BuildError, Builder, CastOp, Condition, Graph, Op, StructType, Type, TypeKind, Value,
    limits, verify,
};
use rivus::text::print;

use crate::common::{run, snapshot};

type Built<T> = Result<T, BuildError>;

#[test]
fn states_are_threaded_only_where_they_change() -> Built<()> {
    let mut graph = Graph::default();
    let mut b = Builder::new(&mut graph);
    let ty = b.function_type(&[Type::I64], None)?;
    let output = b.import("rv_output", ty)?;
    let total = b.global("total", Type::I64, |b| b.int(Type::I64, 100))?;
    let main = b.function("main", &[], None, |b, _| {
        let (zero, three) = (b.int(Type::I64, 0)?, b.int(Type::I64, 3)?);
        b.locate("sum.c", 4, 2);
        b.theta(&[three], |b, n| {
            let (old, one) = (b.load(Type::I64, total)?, b.int(Type::I64, 1)?);
            let odd = b.cast(CastOp::Trunc, n[0], Type::I1)?;
            let new = b.gamma(odd, |b, arm| {
                Ok(vec![if arm == 1 { b.binary(BinaryOp::UDiv, old, n[0])? } else { old }])
            })?;
            b.store(total, new[0])?;
            let next = b.binary(BinaryOp::Sub, n[0], one)?;
            Ok((b.compare(Condition::Ne, next, zero)?, vec![next]))
        })?;
        let total = b.load(Type::I64, total)?;
        b.name(total, "total")?;
        b.call(output, &[total])
    })?;
    b.export(main)?;
    verify(&graph).unwrap();
    assert_eq!(run(&graph), "33\n");
    snapshot("builder", "states", &print(&graph));
    Ok(())
}

/// The error of `misuse` in a function of an `i1` and an `i32`, which is then finished without it.
#[track_caller]
fn refusal<T>(misuse: impl FnOnce(&mut Builder, Value, Value) -> Built<T>) -> String {
    let (mut graph, mut message) = (Graph::default(), String::new());
    let body = |b: &mut Builder, params: &[Value]| {
        message = misuse(b, params[0], params[1]).err().expect("an error").to_string();
        Ok(None)
    };
    Builder::new(&mut graph).function("f", &[Type::I1, Type::I32], None, body).unwrap();
    verify(&graph).unwrap();
    message + "\n"
}

#[test]
fn misuse_is_refused() {
    let mut other = Graph::default();
    let [.., foreign] = [97, 98, 99].map(|width| other.types_mut().int(width));
    let messages = [
        refusal(|b, c, x| b.binary(BinaryOp::Add, c, x)),
        refusal(|b, _, x| b.binary(BinaryOp::Add, x, Value::default())),
        refusal(|b, _, _| b.int(foreign, 0)),
        refusal(|b, _, _| b.int(Type::PTR, 0)),
        refusal(|b, _, _| b.ty(TypeKind::Array(1, Type::MEM))),
        refusal(|b, _, x| b.call(x, &[])),
        refusal(|b, _, x| b.gamma(x, |_, _| Ok(vec![]))),
        refusal(|b, c, x| b.gamma(c, |_, arm| Ok(vec![[c, x][arm]]))),
        refusal(|b, c, x| b.gamma(c, |_, arm| Ok(vec![x; arm]))),
        refusal(|b, c, x| b.theta(&[x], |_, _| Ok((c, vec![])))),
        refusal(|b, c, x| b.theta(&[x], |_, _| Ok((x, vec![c])))),
        refusal(|b, _, _| b.import("inner", Type::I8)),
        refusal(|b, _, _| b.import("f", Type::I8)),
        refusal(|b, _, x| b.export(x)),
        refusal(|b, c, x| {
            let mut leaked = x;
            b.gamma(c, |b, _| b.int(Type::I32, 1).map(|inner| leaked = inner).map(|()| vec![]))?;
            b.binary(BinaryOp::Add, leaked, x)
        }),
        refusal(|b, _, _| {
            let itself = b.graph().output(b.graph().find_symbol("f").unwrap(), 0);
            b.value(Op::Freeze, &[itself])
        }),
        refusal(|b, c, _| {
            let pair = StructType { name: None, fields: vec![Type::I8; 2], packed: false };
            let pair = b.ty(TypeKind::Struct(pair))?;
            let (p, zero) = (b.alloca(pair)?, b.int(Type::I32, 0)?);
            b.theta(&[zero], |b, i| {
                b.value(Op::Gep(pair), &[p, zero, i[0]]).map(|_| (c, i.to_vec()))
            })
        }),
    ];
    snapshot("builder", "misuse", &messages.concat());
}

#[test]
fn a_failed_symbol_leaves_nothing_behind() {
    let mut graph = Graph::default();
    let mut b = Builder::new(&mut graph);
    assert!(b.function("f", &[], Some(Type::I8), |_, _| Ok(None)).is_err());
    assert!(b.global("f", Type::PTR, |b| b.alloca(Type::I8)).is_err());
    assert!(b.recursive(&[Type::I8], |b, _| Ok(vec![b.import("f", Type::I16)?])).is_err());
    assert!(b.recursive(&[Type::I8], |_, itself| Ok(itself.to_vec())).is_err());
    assert!(b.int(Type::I8, 0).is_err());
    b.import("f", Type::I8).unwrap();
    assert_eq!(print(&graph), "rvsdg 1\n\nimport @f: i8\n");
}

#[test]
fn regions_nest_up_to_the_limit() {
    fn nest(b: &mut Builder, condition: Value, depth: usize) -> Built<()> {
        let body = |b: &mut Builder, _: &[Value]| {
            nest(b, condition, depth - 1).map(|()| (condition, vec![]))
        };
        if depth == 0 { Ok(()) } else { b.theta(&[], body).map(drop) }
    }
    let build = |depth: usize| {
        let mut graph = Graph::default();
        let body =
            |b: &mut Builder, _: &[Value]| b.int(Type::I1, 0).and_then(|no| nest(b, no, depth - 1));
        Builder::new(&mut graph).function("main", &[], None, |b, p| body(b, p).map(|()| None))?;
        Ok::<_, BuildError>(run(&graph))
    };
    assert_eq!(build(limits::REGION_DEPTH), Ok(String::new()));
    assert!(build(limits::REGION_DEPTH + 1).is_err());
}

#[test]
fn a_counted_loop_runs_once_for_each_number_of_its_range() -> Built<()> {
    for (start, end, expected) in [(0, 4, 6), (-3, 2, -5), (2, 2, 0), (3, -3, 0), (126, 127, 126)] {
        for is_hidden in [false, true] {
            let mut graph = Graph::default();
            Builder::new(&mut graph).function("main", &[], Some(Type::I8), |b, _| {
                let pair = StructType { name: None, fields: vec![Type::I8; 2], packed: false };
                let pair = b.ty(TypeKind::Struct(pair))?;
                let (cell, zero) = (b.alloca(pair)?, b.int(Type::I8, 0)?);
                let (start, end) = (b.int(Type::I8, start)?, b.int(Type::I8, end)?);
                let end = if is_hidden { b.value(Op::Freeze, &[end])? } else { end };
                let sum = b.counted(start..end, &[zero], |b, i, sum| {
                    Ok(vec![b.binary(BinaryOp::Add, sum[0], i)?])
                })?;
                let (field, one) = (b.field(pair, cell, 1)?, b.int(Type::I64, 1)?);
                b.store(field, sum[0])?;
                assert!(b.field(pair, cell, 2).is_err());
                let same = b.element(Type::I8, cell, one)?;
                b.load(Type::I8, same).map(Some)
            })?;
            assert_eq!(run(&graph), format!("=> {expected}\n"));
        }
    }
    Ok(())
}
