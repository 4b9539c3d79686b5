//! Gives each queue of a team the fewest slots that cost no time and cannot deadlock.
//!
//! In a deadlock each task waits at a queue for a neighbour, so some wait in a circle. Two tasks
//! cannot wait for each other at one queue, which would be both full and empty. So the circle is one
//! of the team's queues, taken in either direction, and a queue on no such circle is safe at any depth.
//!
//! The others are safe at their full length, since tasks then wait only for earlier ones. They are
//! shorter only if a trial ends in which each task lets just one token into its pipelines at a time.
//! The circuit waits for nothing that the trial does not, and the order of the steps cannot matter.

use num_integer::gcd;
use petgraph::unionfind::UnionFind;

use super::scripts::{Link, Script, period, sample};
use super::trial::{Event, Step, run};

/// With fewer slots, a queue takes a value only in every second cycle.
const LEAST_DEPTH: u32 = 2;
/// A depth will do if it makes the team slower by no more than this part.
const TOLERANCE: f64 = 1.0 / 64.0;
/// The most events of one task in a trial that shows a depth to be safe.
const MOST_EVENTS: usize = 1 << 18;

/// The depth of each queue, and the cycles for which each task is likely to wait. `scripts` tells
/// what each task does with some of the queues.
pub(super) fn choose(
    links: &[Link],
    scripts: impl Fn(&[Link]) -> Vec<Script>,
) -> (Vec<u32>, Vec<f64>) {
    let samples = balanced(scripts(links).iter().map(sample).collect(), links.len());
    let circled: Vec<usize> = (0..links.len()).filter(|&it| is_on_circle(links, it)).collect();
    let own: Vec<Link> = circled.iter().map(|&it| links[it].clone()).collect();
    let rounds = rounds(&own, &scripts(&own));
    let is_safe = |depths: &[u32]| {
        let depths = Vec::from_iter(circled.iter().map(|&it| depths[it]));
        rounds.as_ref().is_some_and(|rounds| run(rounds, &depths).is_some())
    };
    let end = |depths: &[u32]| {
        let ends = samples.iter().zip(run(&samples, depths)?);
        Some(ends.filter_map(|(events, lag)| Some(events.last()?.time + lag)).fold(0.0, f64::max))
    };

    let mut depths: Vec<u32> = links.iter().map(|link| link.fifo.length.max(LEAST_DEPTH)).collect();
    let deadline = end(&depths).map_or(f64::INFINITY, |best| best * (1.0 + TOLERANCE));
    for (index, Link { fifo, .. }) in links.iter().enumerate().filter(|it| !it.1.fifo.may_be_left) {
        let doubled = std::iter::successors(Some(LEAST_DEPTH), |it| it.checked_mul(2));
        let shorter = fifo.asked.into_iter().chain(doubled.filter(|&it| Some(it) > fifo.asked));
        let suits = |&depth: &u32| {
            depths[index] = depth;
            (!circled.contains(&index) || is_safe(&depths))
                && (fifo.asked.is_some() || end(&depths).is_some_and(|end| end <= deadline))
        };
        let found = shorter.take_while(|&it| it < fifo.length).find(suits);
        depths[index] = found.unwrap_or(fifo.length.max(LEAST_DEPTH));
    }
    let lags = run(&samples, &depths).unwrap_or_default();
    (depths, lags)
}

/// Whether the tasks of one link are still connected without it.
fn is_on_circle(links: &[Link], index: usize) -> bool {
    let mut company = UnionFind::new(links.len() + 1);
    for (_, link) in links.iter().enumerate().filter(|it| it.0 != index) {
        company.union(link.tasks[0], link.tasks[1]);
    }
    company.equiv(links[index].tasks[0], links[index].tasks[1])
}

fn count(events: &[Event], queue: usize, step: Step) -> usize {
    events.iter().filter(|it| (it.queue, it.step) == (queue, step)).count()
}

/// Samples may be cut short, or guess a count. This drops what one end of a queue has too much.
fn balanced(mut samples: Vec<Vec<Event>>, queues: usize) -> Vec<Vec<Event>> {
    let total = |queue, step| samples.iter().map(|it| count(it, queue, step)).sum::<usize>();
    let least = |queue| [total(queue, Step::Push).min(total(queue, Step::Release)); 3];
    let mut left: Vec<[usize; 3]> = (0..queues).map(least).collect();
    for events in &mut samples {
        events.retain(|event| {
            let left = &mut left[event.queue][event.step as usize];
            std::mem::replace(left, left.saturating_sub(1)) > 0
        });
    }
    samples
}

/// Each task repeats its period, and in the end all that is written is read. So together they repeat
/// the shortest *round* after which the queues are empty again. These are its events.
fn rounds(links: &[Link], scripts: &[Script]) -> Option<Vec<Vec<Event>>> {
    if links.iter().any(|link| link.fifo.may_be_left) {
        return None;
    }
    let periods: Vec<Vec<Event>> =
        scripts.iter().map(|script| period(script, MOST_EVENTS)).collect::<Option<_>>()?;
    let (mut times, mut company) = (vec![1; periods.len()], UnionFind::new(periods.len()));
    for (queue, &Link { tasks: [writer, reader], .. }) in links.iter().enumerate() {
        let written = times[writer] * count(&periods[writer], queue, Step::Push);
        let read = times[reader] * count(&periods[reader], queue, Step::Await);
        let is_apart = !company.equiv(writer, reader);
        if written == 0 || read == 0 || (!is_apart && written != read) {
            return None;
        }
        for (end, factor) in [(writer, read), (reader, written)] {
            for task in (0..times.len()).filter(|&it| company.equiv(it, end)) {
                times[task] = times[task].checked_mul(factor / gcd(written, read))?;
                if times[task].checked_mul(periods[task].len())? > MOST_EVENTS {
                    return None;
                }
            }
        }
        company.union(writer, reader);
    }
    Some(periods.iter().zip(times).map(|(period, times)| period.repeat(times)).collect())
}
