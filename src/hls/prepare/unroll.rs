//! Unrolls the loops that a pragma names, and all that are inside a pipelined one.
//!
//! Outer loops go first, since each copy may give an inner loop a constant count.

use crate::analysis::CountedLoop;
use crate::hls::pragmas::{self, Directive, Kind, Note, Pipelining, Promise};
use crate::ir::{Graph, Node, Op};
use crate::passes::catalog::*;
use crate::passes::loops::advance;
use crate::passes::loops::edit::is_measurable;
use crate::passes::loops::unroll::{by_factor, in_full, peel_with_tests};
use crate::passes::loops::unroll_fast::{is_cheap_to_count, with_remainder};
use crate::passes::{CostModel, Pass, Pipeline};

pub(super) const ASKED: Pass =
    Pass::plain("unroll-asked", "unrolls loops as their pragmas ask", run);

/// The most operations that one loop may become, and that all may add together. The later steps take
/// seconds for as many.
const MOST_OPERATIONS: u64 = 1 << 14;
const MOST_GROWTH: u64 = 1 << 16;
/// A loop that may end early is copied so often, to see whether it has then ended for sure.
const TRIALS: [u64; 2] = [16, 128];

/// The key of a note on a loop that cannot be unrolled.
const STAYS: &str = "hls.stays";

/// What is asked of one loop, and by which pragma.
struct Wish {
    factor: Option<u32>,
    note: Note,
}

/// Steps the counters of those loops ahead of their early exits, while the graph still shows the paths.
pub(super) fn advance_counters(graph: &mut Graph) {
    let is_asked = |&node: &Node| graph.is_theta(node) && wish(graph, node).is_some();
    let asked: Vec<Node> = graph.nodes_within(graph.root()).filter(is_asked).collect();
    asked.into_iter().for_each(|theta| advance::counters(graph, theta));
}

fn run(graph: &mut Graph) {
    let (mut room, mut pending) = (MOST_GROWTH, outermost(graph));
    while !pending.is_empty() {
        for theta in pending {
            // A trial tidies the whole graph.
            if let Some(wish) = graph.has_node(theta).then(|| wish(graph, theta)).flatten() {
                grant(graph, theta, &wish, &mut room);
            }
        }
        tidy(graph, &[FOLD, DNE, PROMOTE, CNE, FORWARD, SCCP, FOLD, HOIST, FOLD, CNE, DNE]);
        pending = outermost(graph);
    }
    // Inside a pipelined loop, the passes may have unrolled some already.
    let is_pipelined = |it: Node| {
        graph.is_theta(it) && matches!(pragmas::pipelining(graph, it), Some(Pipelining::On(_)))
    };
    if room < MOST_GROWTH || graph.nodes_within(graph.root()).any(is_pipelined) {
        pragmas::note_unrolling(graph);
    }
}

fn tidy(graph: &mut Graph, passes: &[Pass]) {
    Pipeline::of(passes)
        .cost_model(CostModel::Hardware)
        .run(graph)
        .expect("nothing is verified or inlined");
}

/// The loops that are to be unrolled, and are in no other such.
fn outermost(graph: &Graph) -> Vec<Node> {
    let is_pending = |node: Node| graph.is_theta(node) && wish(graph, node).is_some();
    let pending = graph.nodes_within(graph.root()).filter(|&it| is_pending(it));
    pending.filter(|&it| !graph.ancestors(it).skip(1).any(is_pending)).collect()
}

fn wish(graph: &Graph, theta: Node) -> Option<Wish> {
    let around = graph.ancestors(theta).skip(1).filter(|&it| graph.is_theta(it));
    let mut around = around.flat_map(|it| pragmas::of(graph, it.into()));
    let pipeline = around.find(|it| matches!(it.directive, Directive::Pipeline(Pipelining::On(_))));
    let own = pragmas::of(graph, theta.into()).filter_map(|note| match note.directive {
        Directive::Unroll(factor) => Some(Wish { factor, note }),
        _ => None,
    });
    let all = own.chain(pipeline.map(|note| Wish { factor: None, note }));
    let widest =
        all.min_by_key(|it| it.factor.map(std::cmp::Reverse)).filter(|it| it.factor != Some(1));
    widest.filter(|_| graph.note(graph.notes(theta), STAYS).is_none())
}

/// `room` is how many more operations may be added.
fn grant(graph: &mut Graph, theta: Node, wish: &Wish, room: &mut u64) {
    let (own, line) = (Vec::from_iter(pragmas::of(graph, theta.into())), graph.source_line(theta));
    let place = line.map_or("a loop".to_owned(), |at| format!("the loop at line {}", at.line));
    pragmas::rewrite(graph, theta, |it| (Kind::from(&it) != Kind::Unroll).then_some(it));
    match unroll(graph, theta, wish.factor.map(u64::from), room) {
        Err(reason) => {
            wish.note.site.refuse(graph, &format!("{place} {reason}"));
            graph.set_note(theta, STAYS, "").expect("the loop is in the graph");
        }
        Ok(Left::Loop) => {}
        Ok(Left::Copies) => {
            let is_overruled = |it: &&Note| match it.directive {
                Directive::Unroll(factor) => factor.is_some() && wish.factor.is_none(),
                Directive::Pipeline(_) => true,
                _ => false,
            };
            let reason = format!(
                "{place} is unrolled in full, for the pragma at line {}",
                wish.note.site.line()
            );
            own.iter().filter(is_overruled).for_each(|it| it.site.refuse(graph, &reason));
        }
    }
}

/// What is left of a loop.
enum Left {
    Loop,
    Copies,
}

/// The error says what is wrong with the loop, which is then as it was.
fn unroll(
    graph: &mut Graph,
    theta: Node,
    factor: Option<u64>,
    room: &mut u64,
) -> Result<Left, String> {
    let (counted, size) = (CountedLoop::new(graph, theta), size(graph, theta));
    let count = counted.as_ref().and_then(|it| it.count);
    let most = MOST_OPERATIONS.min(*room) / size;
    let Some(copies) = factor.into_iter().chain(count).min() else {
        let copies = until_it_ends(graph, theta, most)
            .ok_or("has no constant count, so it cannot be unrolled in full")?;
        *room -= copies * size;
        return Ok(Left::Copies);
    };
    if copies > most {
        return Err(match *room < MOST_OPERATIONS {
            true => format!("would take the unrolled loops past {MOST_GROWTH} operations in all"),
            false => format!("would be unrolled to over {MOST_OPERATIONS} operations"),
        });
    }
    *room -= copies * size;
    if count == Some(copies) {
        in_full(graph, theta, copies);
        return Ok(Left::Copies);
    }
    pragmas::rewrite(graph, theta, |it| in_groups(it, copies));
    match counted.filter(|it| {
        count.is_none()
            && copies.is_power_of_two()
            && is_measurable(graph, it)
            && is_cheap_to_count(graph, theta, it)
    }) {
        Some(counted) => {
            let [_, rest] = with_remainder(graph, theta, &counted, copies);
            pragmas::rewrite(graph, rest, |it| match it {
                Directive::Tripcount(_) => Some(Directive::Tripcount(copies / 2)),
                other => Some(other),
            });
        }
        None => by_factor(graph, theta, count, copies),
    }
    Ok(Left::Loop)
}

/// What a pragma says of the groups of so many iterations.
fn in_groups(directive: Directive, copies: u64) -> Option<Directive> {
    match directive {
        Directive::Tripcount(count) => Some(Directive::Tripcount(count / copies)),
        Directive::Dependence(Promise::Within) => None,
        Directive::Dependence(Promise::Across(Some(distance))) => {
            let groups = Some(u64::from(distance) / copies).filter(|&it| it > 1)?;
            Some(Directive::Dependence(Promise::Across(Some(groups as u32))))
        }
        other => Some(other),
    }
}

/// Unrolls a loop such as one with a `break`, if it ends within `most` iterations. Gives a bound on those.
fn until_it_ends(graph: &mut Graph, theta: Node, most: u64) -> Option<u64> {
    TRIALS.into_iter().map(|it| it.min(most)).find(|&copies| {
        let mut trial = graph.clone();
        peel_with_tests(&mut trial, theta, copies);
        tidy(&mut trial, &[FOLD, DNE, SCCP, FOLD, DNE]);
        (!trial.has_node(theta)).then(|| *graph = trial).is_some()
    })
}

/// The operations in one iteration of `theta`, once the loops inside are unrolled too.
fn size(graph: &Graph, theta: Node) -> u64 {
    let copies = |inner: Node| {
        let count = || CountedLoop::new(graph, inner)?.count;
        wish(graph, inner).and_then(|it| it.factor.map(u64::from).into_iter().chain(count()).min())
    };
    let (mut size, mut pending) = (1u64, vec![(graph.body(theta), 1u64)]);
    while let Some((region, times)) = pending.pop() {
        for node in graph.nodes(region) {
            let is_free = matches!(graph.op(node), Some(Op::Const(..) | Op::Cast(..)));
            size = size.saturating_add(if is_free { 0 } else { times });
            let inner = graph.is_theta(node).then(|| copies(node)).flatten().unwrap_or(1);
            pending.extend(graph.regions(node).iter().map(|&it| (it, times.saturating_mul(inner))));
        }
    }
    size
}
