//! Turns a long recurrence on a word with few values into a parallel prefix.
//!
//! Whatever a step does to the state of an automaton, a flag or a carry, it is a table of the next
//! state for each present one, and the table does not wait for the state. Tables compose, and are
//! merged like the digits of a counter. A state is then its last table, looked up at the state before.

use std::iter::successors;

use hashbrown::HashMap;

use crate::mpc::circuit::{Circuit, Op, Word};

/// Composing two tables costs the square of their length.
const MOST_STATES: i128 = 8;
/// How many nodes deep the state before is looked for, and how many a step may have.
const REACH: usize = 12;
const MOST_NODES: usize = 96;
/// A chain that takes fewer rounds has too few to gain.
const FEWEST_ROUNDS: u32 = 32;

/// How a word follows from the state before it.
struct Step {
    before: Word,
    /// The words between the two, in order, and the word itself.
    nodes: Vec<Word>,
    /// When all else that they need is ready.
    ready: u32,
}

/// Consecutive steps, composed.
struct Span {
    /// The state after them for each state before, from the `least` on.
    table: Vec<Word>,
    least: i128,
    steps: u32,
    /// The state before them, and the span that led there.
    start: Word,
    below: Option<usize>,
}

pub(super) fn tabulate(old: Circuit) -> Circuit {
    let steps = long_chains(&old);
    if steps.is_empty() {
        return old;
    }
    let (mut spans, mut ends) = (Vec::<Span>::new(), HashMap::new());
    old.rebuild(|new, copies, word, op| {
        if matches!(op, Op::EndIf | Op::Repeat(_)) {
            // Their words may have been made in the block.
            ends = HashMap::new();
        }
        let step = steps.get(&word)?;
        let range = old[step.before].range;
        let mut span = Span {
            table: (range.lo..=range.hi).map(|state| step.run(&old, new, copies, state)).collect(),
            least: range.lo,
            steps: 1,
            start: copies[step.before.index()],
            below: ends.get(&step.before).copied(),
        };
        while let Some(below) = span.below.map(|below: usize| &spans[below])
            && below.steps <= span.steps
        {
            let table = below.table.iter().map(|&state| span.look_up(new, state)).collect();
            span = Span { table, steps: below.steps + span.steps, ..*below };
        }
        let (plain, found) = (new.copy_of(&old[word], op.clone()), span.look_up(new, span.start));
        ends.insert(word, spans.len());
        spans.push(span);
        (new[found].time < new[plain].time).then_some(found)
    })
}

impl Span {
    fn look_up(&self, new: &mut Circuit, state: Word) -> Word {
        let entry = |(value, &next): (i128, &Word)| {
            let value = new.constant(value);
            (new.equal(state, value), next)
        };
        match (self.least..).zip(&self.table).map(entry).collect::<Vec<_>>()[..] {
            [(_, first), (is_second, second)] => new.select(is_second, second, first),
            ref entries => new.pick(entries.to_vec()),
        }
    }
}

impl Step {
    /// The step to `word` from the state that it waits for, of which the table is ready soonest.
    fn to(circuit: &Circuit, word: Word) -> Option<Step> {
        let latest = |&word: &Word| circuit[word].op.operands().max_by_key(|&of| circuit[of].time);
        let path = successors(latest(&word), latest).take(REACH);
        path.filter(|&before| is_state(circuit, before))
            .map_while(|before| Step::between(circuit, before, word))
            .min_by_key(|step| step.ready)
    }

    fn between(circuit: &Circuit, before: Word, word: Word) -> Option<Step> {
        let (mut nodes, mut next, mut ready) = (vec![word], 0, 0);
        while let Some(op) = nodes.get(next).map(|&node| &circuit[node].op) {
            // Chains of extrema have cheaper forms of their own.
            let is_plain = op.is_lanewise() && circuit.extremum_of(op).is_none();
            (is_plain || matches!(op, Op::Pick(_))).then_some(())?;
            for operand in op.operands().filter(|&operand| operand != before) {
                if operand < before || circuit[operand].time < circuit[before].time {
                    ready = ready.max(circuit[operand].time);
                } else if !nodes.contains(&operand) {
                    (nodes.len() < MOST_NODES).then(|| nodes.push(operand))?;
                }
            }
            next += 1;
        }
        nodes.sort_unstable();
        Some(Step { before, nodes, ready })
    }

    /// The new word that the step makes of `state`.
    fn run(&self, old: &Circuit, new: &mut Circuit, copies: &[Word], state: i128) -> Word {
        let (state, mut made) = (new.constant(state), Vec::new());
        for &node in &self.nodes {
            let mut op = old[node].op.clone();
            op.map_operands(|operand| match self.nodes.binary_search(&operand) {
                Ok(index) => made[index],
                Err(_) if operand == self.before => state,
                Err(_) => copies[operand.index()],
            });
            let word = match op {
                // The node has left out the places that hold 0, so none of its bits may be set.
                Op::Pick(pairs) => new.pick([&pairs[..], &[(Word::ONE, Word::ZERO)]].concat()),
                _ => new.make(&op),
            };
            made.push(new.restrict(word, old[node].range));
        }
        made[made.len() - 1]
    }
}

/// Only a word that is sure to keep its range has an entry in a table.
fn is_state(circuit: &Circuit, word: Word) -> bool {
    let node = &circuit[word];
    !node.public && node.is_sure && node.lanes == 1 && node.range.steps() < MOST_STATES
}

/// The step to each state that lies on a chain that only itself holds up for [`FEWEST_ROUNDS`].
fn long_chains(circuit: &Circuit) -> HashMap<Word, Step> {
    let uses = circuit.use_counts();
    let is_live_state = |&word: &Word| uses[word.index()] > 0 && is_state(circuit, word);
    let steps: Vec<(Word, Step)> = circuit
        .words()
        .filter(is_live_state)
        .filter_map(|word| Some((word, Step::to(circuit, word)?)))
        .collect();
    // When all tables up to each word are ready, and the longest that a word from it on then waits.
    let mut ready: Vec<u32> = circuit.words().map(|word| circuit[word].time).collect();
    for (word, step) in &steps {
        ready[word.index()] = ready[step.before.index()].max(step.ready);
    }
    let wait = |word: Word| circuit[word].time.saturating_sub(ready[word.index()]);
    let mut waits: Vec<u32> = circuit.words().map(wait).collect();
    for (word, step) in steps.iter().rev() {
        waits[step.before.index()] = waits[step.before.index()].max(waits[word.index()]);
    }
    steps.into_iter().filter(|(word, _)| waits[word.index()] >= FEWEST_ROUNDS).collect()
}
