//! Writes a question as SMT-LIB, and has `z3` answer it.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use super::term::{Form, Model, Term, Terms};
use super::{Answer, Budget};
use crate::ir::Condition;
use crate::prove::words::{Algebra, Operator};

/// The steps that one unit of z3's own count of work stands for.
const STEPS_PER_UNIT: u64 = 5;
/// The steps that starting on a question stands for.
const STEPS_PER_QUESTION: u64 = 20_000;

pub(super) struct Z3 {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Z3 {
    pub(super) fn start() -> io::Result<Z3> {
        let mut command = Command::new("z3");
        let started = command.arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            started.map_err(|error| io::Error::other(format!("cannot run z3: {error}")))?;
        let input = child.stdin.take().expect("it is piped");
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Z3 { child, input, output })
    }

    pub(super) fn check(
        &mut self,
        terms: &mut Terms,
        budget: &mut Budget,
        goal: Term,
    ) -> io::Result<Answer> {
        let cone = terms.cone(goal);
        let limit = (budget.0 / STEPS_PER_UNIT).clamp(1, u32::MAX.into());
        let mut script = format!("(reset)(set-option :rlimit {limit})(set-logic QF_BV)\n");
        for term in cone.terms() {
            let sort = format!("(_ BitVec {})", terms.width(term));
            let _ = match expression(terms, term) {
                Some(body) => writeln!(script, "(define-fun t{} () {sort} {body})", term.0),
                None => writeln!(script, "(declare-const t{} {sort})", term.0),
            };
        }
        let verdict = self.ask(&format!("{script}(assert (= t{} #b1))(check-sat)", goal.0))?;
        let used = self.ask("(get-info :rlimit)")?;
        let used: u64 = used
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .map_err(|_| unexpected(&used))?;
        budget.charge(STEPS_PER_QUESTION + used * STEPS_PER_UNIT);
        match verdict.as_str() {
            "unsat" => Ok(Answer::Never),
            "unknown" => Ok(Answer::Unknown),
            "sat" => {
                let mut model = Model::new();
                for term in cone.terms() {
                    if let Form::Variable(number) = terms[term] {
                        let value = self.ask(&format!("(eval t{} :completion true)", term.0))?;
                        model.insert(number, bits(&value).ok_or_else(|| unexpected(&value))?);
                    }
                }
                Ok(Answer::When(model))
            }
            _ => Err(unexpected(&verdict)),
        }
    }

    fn ask(&mut self, commands: &str) -> io::Result<String> {
        let mut line = String::new();
        writeln!(self.input, "{commands}")
            .and_then(|()| self.output.read_line(&mut line))
            .map_err(|error| io::Error::other(format!("z3 has stopped: {error}")))?;
        Ok(line.trim().to_owned())
    }
}

impl Drop for Z3 {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn bits(literal: &str) -> Option<u64> {
    match literal.split_at_checked(2)? {
        ("#b", digits) => u64::from_str_radix(digits, 2).ok(),
        ("#x", digits) => u64::from_str_radix(digits, 16).ok(),
        _ => None,
    }
}

fn unexpected(line: &str) -> io::Error {
    io::Error::other(format!("z3 answered `{line}`"))
}

/// What a term is, unless it is a variable.
fn expression(terms: &Terms, term: Term) -> Option<String> {
    let width = terms.width(term);
    let int = |bits: u64| format!("(_ bv{bits} {width})");
    let (operator, operands) = match terms[term] {
        Form::Variable(_) => return None,
        Form::Constant(bits) => return Some(int(bits)),
        Form::Apply(operator, operands) => (operator, operands),
    };
    let ([a, b, c], own) = (operands.map(|term| format!("t{}", term.0)), terms.width(operands[0]));
    let truth = |formula: String| format!("(ite {formula} #b1 #b0)");
    let count = |place: &dyn Fn(u32) -> u32| {
        (0..own).rev().fold(int(own.into()), |rest, zeros| {
            let place = place(zeros);
            format!("(ite (= ((_ extract {place} {place}) {a}) #b1) {} {rest})", int(zeros.into()))
        })
    };
    Some(match operator {
        Operator::Binary(op) => format!("(bv{op} {a} {b})"),
        Operator::Compare(Condition::Eq) => truth(format!("(= {a} {b})")),
        Operator::Compare(condition) => truth(format!("(bv{condition} {a} {b})")),
        Operator::Select => format!("(ite (= {a} #b1) {b} {c})"),
        Operator::Resize if width < own => format!("((_ extract {} 0) {a})", width - 1),
        Operator::Resize => format!("((_ zero_extend {}) {a})", width - own),
        Operator::SignExtend => format!("((_ sign_extend {}) {a})", width - own),
        Operator::ProductWraps => {
            let wide = |word: &str| format!("((_ zero_extend {own}) {word})");
            let product = format!("(bvmul {} {})", wide(&a), wide(&b));
            truth(format!("(distinct {product} {})", wide(&format!("(bvmul {a} {b})"))))
        }
        Operator::AtMostOneBit => truth(format!("(= (bvand {a} (bvneg {a})) {a})")),
        Operator::LeadingZeros => count(&|zeros| own - 1 - zeros),
        Operator::TrailingZeros => count(&|zeros| zeros),
    })
}
