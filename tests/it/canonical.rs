//! The canonical text.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{Options, program};
use rivus::ir::verify;
use rivus::passes::{Level, Pipeline};
use rivus::text::{canonical, print};

use crate::common::{fixtures, parse, run, seeds, snapshot};

/// A statement of printed text: its lines, with the statements of a region after each but the last.
struct Statement<'a> {
    lines: Vec<&'a str>,
    regions: Vec<Vec<Statement<'a>>>,
}

fn region<'a>(
    lines: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
) -> Vec<Statement<'a>> {
    let mut statements = Vec::new();
    while let Some(first) = lines.next_if(|line| !line.starts_with('}')) {
        let mut statement = Statement { lines: vec![first], regions: Vec::new() };
        while statement.lines[statement.lines.len() - 1].ends_with('{') {
            statement.regions.push(region(lines));
            statement.lines.extend(lines.next());
        }
        statements.push(statement);
    }
    statements
}

fn labels(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '(', ')', '[', ']', ':']).filter(|word| word.starts_with(['%', '@']))
}

impl Statement<'_> {
    fn defined(&self) -> Vec<&str> {
        let line = self.lines[0];
        match line.split_once(" = ") {
            Some((outputs, _)) if line.starts_with(['%', '_']) => labels(outputs).collect(),
            _ if line.starts_with("phi") => labels(line.split(')').next().unwrap()).collect(),
            _ => labels(line).take(1).filter(|_| line.contains('@')).collect(),
        }
    }

    /// The text, with its regions and its list of entries shuffled.
    fn shuffled(&self, rng: &mut ChaCha8Rng) -> String {
        let mut text = self.lines[0].to_owned();
        let is_free = ["= gamma", "lambda", "phi"].iter().any(|it| text.contains(it));
        if let Some((head, rest)) = text.rsplit_once(" [%").or(text.rsplit_once(" [@"))
            && let Some((list, tail)) = text[head.len() + 2..].rsplit_once(']')
            && is_free
            && !rest.contains(['[', '"'])
        {
            let mut entries: Vec<&str> = list.split(", ").collect();
            entries.shuffle(rng);
            text = format!("{head} [{}]{tail}", entries.join(", "));
        }
        for (statements, line) in self.regions.iter().zip(&self.lines[1..]) {
            text += &format!("\n{}{line}", shuffled(statements, rng));
        }
        text + "\n"
    }
}

/// The statements in a random order in which each still follows those that it uses.
fn shuffled(statements: &[Statement], rng: &mut ChaCha8Rng) -> String {
    let (mut left, mut text): (Vec<&Statement>, _) = (statements.iter().collect(), String::new());
    while !left.is_empty() {
        let is_ready = |at: usize| {
            let line = left[at].lines[0];
            let is_fixed = |it: &str| {
                ["yield", "repeat", "type", "rvsdg"].iter().any(|word| it.starts_with(word))
            };
            let waits = |earlier: &&Statement| {
                is_fixed(line)
                    || is_fixed(earlier.lines[0])
                    || earlier.defined().iter().any(|&it| labels(line).any(|used| used == it))
            };
            !left[..at].iter().any(waits)
        };
        let at = (0..=rng.random_range(0..left.len())).rev().find(|&at| is_ready(at)).unwrap();
        text += &left.remove(at).shuffled(rng);
    }
    text
}

#[test]
#[ignore = "slow"]
fn slow_the_order_of_statements_does_not_show() {
    seeds(24, |seed| {
        let mut graph = program(seed, &Options::default()).graph;
        if seed % 2 == 0 {
            Pipeline::new(Level::O1).run(&mut graph).unwrap();
        }
        let (text, expected) = (print(&graph), canonical(&graph));
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let other = shuffled(&region(&mut lines.peekable()), &mut ChaCha8Rng::seed_from_u64(seed));
        let other = parse(&other);
        assert_ne!(print(&other), text);
        same(&canonical(&other), &expected);

        let again = parse(&expected);
        verify(&again).unwrap();
        assert_eq!(run(&again), run(&graph));
        same(&canonical(&again), &expected);
    });
}

#[track_caller]
fn same(found: &str, expected: &str) {
    found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

#[test]
fn every_kind_of_node_has_a_canonical_text() {
    for (_, text) in fixtures("text/version-1") {
        // Types of one name are numbered as they were made.
        let once = canonical(&parse(&text.replace("$pair#1", "$other")));
        same(&canonical(&parse(&once)), &once);
    }
}

/// One function, as two versions of clang give it for two targets, from statements in two orders.
#[test]
fn the_target_does_not_show() {
    let texts: Vec<String> = fixtures("text/canonical")
        .iter()
        .map(|(_, text)| canonical(&rivus::llvm::read("dot.ll", text).unwrap().graph))
        .collect();
    same(&texts[1], &texts[0]);
    snapshot("text", "canonical", &texts[0]);
}

#[test]
fn what_matters_shows() {
    let bodies = [
        "%r = sub %a, %b",
        "%r = sub %b, %a",
        "%r = sub nsw %b, %a",
        "%r = sub %b, %a !mine \"kept\"",
        "%r = sub %b, %a  %dead = mul %a, %a",
        "%r, %mem = load i8, %p, %mem  %mem = store %p, %a, %mem",
        "%mem = store %p, %a, %mem  %r, %mem = load i8, %p, %mem",
    ];
    let text = |body| {
        canonical(&parse(&format!(
            "lambda @f(%a: i8, %b: i8, %p: ptr) -> i8 {{ {body} yield %r, %mem, %io }}"
        )))
    };
    assert_eq!(std::collections::BTreeSet::from(bodies.map(text)).len(), bodies.len());
}

/// Which of two equal loads comes first must not reach the order of what is dead.
#[test]
fn twins_are_told_apart_once() {
    let once = canonical(&parse(
        "lambda @main() {
          %io#1, %mem#1 = theta [%io, %mem#2 = %mem] {
            %0 = const i1 0
            %1 = const i16 0
            %2 = const ptr null
            %3, %mem#3 = load i16, %2, %mem#2, %io
            %4, %mem#4 = load i16, %2, %mem#3, %io
            %5 = add %4, %3
            %mem#5 = store %2, %5, %mem#4, %io
            _, %mem#6 = gamma %0 [%1, %6 = %1, %mem#5] case 0 {
              %7 = add %1, %6
              yield %7, %mem#5
            } case 1 {
              %8 = trunc %1 to i1
              %9 = zext %8 to i16
              yield %9, %mem#5
            }
            repeat %0 [%mem#2 = %mem#6]
          }
          yield %mem#1, %io#1
        }",
    ));
    same(&canonical(&parse(&once)), &once);
}
