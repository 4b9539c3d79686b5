//! A front end for a small language: it builds a graph, optimizes it and runs it.
//!
//! Run it with `cargo run --example language`.

use std::collections::BTreeMap;
use std::error::Error;

use rivus::interp::Interpreter;
use rivus::ir::{BinaryOp, BuildError, Builder, CastOp, Condition, Graph, Type, Value};
use rivus::passes::{Level, Pipeline};

/// Prints 6, 55 and 111.
const PROGRAM: &str = "
    (fn gcd (a b) (if b (gcd b (% a b)) a))
    (fn fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
    (fn collatz (n)
      (set steps 0)
      (while (< 1 n)
        (set n (if (% n 2) (+ (* 3 n) 1) (/ n 2)))
        (set steps (+ steps 1)))
      steps)
    (fn main () (print (gcd 84 18)) (print (fib 10)) (print (collatz 27)))";

fn main() -> Result<(), Box<dyn Error>> {
    let mut graph = compile(PROGRAM)?;
    Pipeline::new(Level::O2).run(&mut graph)?;
    println!("{}", rivus::text::print(&graph));
    Interpreter::new(&graph).run("main", &[], &mut std::io::stdout())?;
    Ok(())
}

enum Term<'a> {
    Word(&'a str),
    List(Vec<Term<'a>>),
}

use Term::{List, Word};

/// The terms up to a closing bracket, or the end.
fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Vec<Term<'a>> {
    let term = || match words.next()? {
        ")" => None,
        "(" => Some(List(parse(words))),
        word => Some(Word(word)),
    };
    std::iter::from_fn(term).collect()
}

type Built<T = Value> = Result<T, BuildError>;

/// What each name stands for at this point of the program. Every value is an `i64`.
#[derive(Clone, Default)]
struct Scope<'a> {
    functions: BTreeMap<&'a str, Value>,
    variables: BTreeMap<&'a str, Value>,
}

fn compile(source: &str) -> Built<Graph> {
    let spaced = source.replace('(', " ( ").replace(')', " ) ");
    let (mut graph, mut scope) = (Graph::default(), Scope::default());
    let mut b = Builder::new(&mut graph);
    let ty = b.function_type(&[Type::I64], None)?;
    scope.functions.insert("print", b.import("rv_output", ty)?);
    for definition in parse(&mut spaced.split_whitespace()) {
        match &definition {
            List(parts) if let [Word("fn"), Word(name), List(params), body @ ..] = &parts[..] => {
                let address = scope.define(&mut b, name, params, body)?;
                scope.functions.insert(name, address);
            }
            _ => return Err(BuildError::new("expected (fn name (parameters) body)")),
        }
    }
    b.export(look_up(&scope.functions, "main")?)?;
    Ok(graph)
}

fn look_up(names: &BTreeMap<&str, Value>, name: &str) -> Built {
    names.get(name).copied().ok_or_else(|| BuildError::new(format!("`{name}` is not defined")))
}

impl<'a> Scope<'a> {
    /// Each function is a recursive group of its own, so that it can call itself.
    fn define(
        &self,
        b: &mut Builder,
        name: &'a str,
        params: &[Term<'a>],
        body: &[Term<'a>],
    ) -> Built {
        let (types, mut inner) = (vec![Type::I64; params.len()], self.clone());
        let ty = b.function_type(&types, Some(Type::I64))?;
        let group = b.recursive(&[ty], |b, itself| {
            inner.functions.insert(name, itself[0]);
            let address = b.function(name, &types, Some(Type::I64), |b, values| {
                for (param, &value) in params.iter().zip(values) {
                    let Word(param) = param else { return Err(BuildError::new("expected a name")) };
                    inner.set(b, param, value)?;
                }
                inner.sequence(b, body).map(Some)
            })?;
            Ok(vec![address])
        })?;
        Ok(group[0])
    }

    fn set(&mut self, b: &mut Builder, name: &'a str, value: Value) -> Built {
        self.variables.insert(name, value);
        b.name(value, name).map(|()| value)
    }

    fn sequence(&mut self, b: &mut Builder, terms: &[Term<'a>]) -> Built {
        terms.iter().try_fold(b.int(Type::I64, 0)?, |_, term| self.evaluate(b, term))
    }

    fn evaluate(&mut self, b: &mut Builder, term: &Term<'a>) -> Built {
        match term {
            Word(word) if let Ok(number) = word.parse() => b.int(Type::I64, number),
            Word(name) => look_up(&self.variables, name),
            List(terms) => match &terms[..] {
                [Word("set"), Word(name), term] => {
                    self.evaluate(b, term).and_then(|v| self.set(b, name, v))
                }
                [Word("if"), test, yes, no] => {
                    let holds = self.test(b, test)?;
                    self.choose(b, holds, [no, yes].map(std::slice::from_ref))
                }
                [Word("while"), test, body @ ..] => self.repeat(b, test, body),
                [Word(name), terms @ ..] => {
                    let operands = terms.iter().map(|term| self.evaluate(b, term));
                    let operands = operands.collect::<Built<Vec<_>>>()?;
                    self.apply(b, name, &operands)
                }
                _ => Err(BuildError::new("a list starts with a name")),
            },
        }
    }

    fn apply(&self, b: &mut Builder, name: &str, operands: &[Value]) -> Built {
        match (name, operands) {
            ("+", &[x, y]) => b.binary(BinaryOp::Add, x, y),
            ("-", &[x, y]) => b.binary(BinaryOp::Sub, x, y),
            ("*", &[x, y]) => b.binary(BinaryOp::Mul, x, y),
            ("/", &[x, y]) => b.binary(BinaryOp::SDiv, x, y),
            ("%", &[x, y]) => b.binary(BinaryOp::SRem, x, y),
            ("<", &[x, y]) => {
                let is_less = b.compare(Condition::Slt, x, y)?;
                b.cast(CastOp::ZExt, is_less, Type::I64)
            }
            _ => b
                .call(look_up(&self.functions, name)?, operands)?
                .map_or_else(|| b.int(Type::I64, 0), Ok),
        }
    }

    fn test(&mut self, b: &mut Builder, term: &Term<'a>) -> Built {
        let (value, zero) = (self.evaluate(b, term)?, b.int(Type::I64, 0)?);
        b.compare(Condition::Ne, value, zero)
    }

    /// Each arm gives all variables and then its own value. Passes remove what is not needed.
    fn choose(&mut self, b: &mut Builder, holds: Value, arms: [&[Term<'a>]; 2]) -> Built {
        let outputs = b.gamma(holds, |b, arm| {
            let mut inner = self.clone();
            let value = inner.sequence(b, arms[arm])?;
            Ok(inner.values_for(self).chain([value]).collect())
        })?;
        self.assign(&outputs);
        Ok(outputs[self.variables.len()])
    }

    /// A theta tests at its end, so the body stands in a gamma on the same test.
    fn repeat(&mut self, b: &mut Builder, test: &Term<'a>, body: &[Term<'a>]) -> Built {
        let outputs = b.theta(&self.values_for(self).collect::<Vec<_>>(), |b, variables| {
            let mut inner = self.clone();
            inner.assign(variables);
            let holds = inner.test(b, test)?;
            inner.choose(b, holds, [&[], body])?;
            Ok((holds, inner.values_for(self).collect()))
        })?;
        self.assign(&outputs);
        b.int(Type::I64, 0)
    }

    /// What the variables of `outer` are here.
    fn values_for(&self, outer: &Scope<'a>) -> impl Iterator<Item = Value> {
        outer.variables.keys().map(|name| self.variables[name])
    }

    fn assign(&mut self, values: &[Value]) {
        self.variables.values_mut().zip(values).for_each(|(variable, &value)| *variable = value);
    }
}

#[test]
fn the_program_prints_the_same_at_each_level() {
    for level in [Level::O0, Level::O2] {
        let (mut graph, mut out) = (compile(PROGRAM).unwrap(), Vec::new());
        Pipeline::new(level).verify_each(true).run(&mut graph).unwrap();
        Interpreter::new(&graph).run("main", &[], &mut out).unwrap();
        assert_eq!(out, b"6\n55\n111\n");
    }
}

#[test]
fn a_wrong_call_is_an_error() {
    let error = compile("(fn main () (print 1 2))").unwrap_err().to_string();
    assert!(error.starts_with("invalid `call`"), "{error}");
}
