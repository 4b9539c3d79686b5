//! Chooses a domain for each word, as a technology mapper chooses cells.
//!
//! A forward pass finds the best way to have each word in each domain, given the best ways of its
//! operands. "Best" is the earliest, with traffic priced in rounds; a word's traffic is shared out
//! among its users. A backward pass then takes what the effects need. An input can be read only
//! once, so the inputs are then settled, and both passes run again. By then it is known how many of
//! a vector's users share it in each domain.

use hashbrown::HashMap;

use super::cost::{Estimate, Model};
use super::{Domain, Way};
use crate::mpc::circuit::{Circuit, Op, Word};

/// About what it costs to turn a word of the ring into bits.
const DECOMPOSITION_ROUNDS: f32 = 5.0;
/// A party's values are read in order, so each change of domain among them costs a round.
const MOST_INPUT_CHANGES: usize = 4;

const DOMAINS: [Domain; 2] = [Domain::Ring, Domain::Bits];

type Ways = Vec<[Option<Way>; 2]>;
type Inputs = HashMap<Word, Domain>;

#[derive(Clone, Copy)]
struct Candidate {
    way: Way,
    time: f32,
    /// What the last step sends.
    step_bytes: f32,
    /// All that is sent for the word and, in their share, for its operands.
    bytes: f32,
}

impl Candidate {
    const NONE: Candidate =
        Candidate { way: Way::Native, time: f32::INFINITY, step_bytes: 0.0, bytes: 0.0 };

    fn score(&self, model: &Model) -> f64 {
        f64::from(self.time) + f64::from(self.bytes / model.machine.bytes_per_round)
    }

    fn or_better(self, other: Candidate, model: &Model) -> Candidate {
        if other.score(model) < self.score(model) { other } else { self }
    }
}

pub(super) fn choose(model: &Model) -> Ways {
    let uses = Vec::from_iter(model.circuit.use_counts().into_iter().map(|count| [count; 2]));
    let best = candidates(model, &uses, &Inputs::new());
    let free = cover(model, &best);
    let (inputs, sharers) = (settle_inputs(model, &free), sharers(model, &best, &free, &uses));
    drop(best);
    let is_unchanged = |(word, &domain): (&Word, &Domain)| {
        free[word.index()][domain.other() as usize] != Some(Way::Native)
    };
    let mut ways = if inputs.iter().all(is_unchanged) && sharers == uses {
        free
    } else {
        cover(model, &candidates(model, &sharers, &inputs))
    };
    for (word, domain) in inputs {
        ways[word.index()][domain as usize] = Some(Way::Native);
    }
    ways
}

/// `uses`, but for a vector that `ways` has in both domains, its users in each.
fn sharers(
    model: &Model,
    best: &[[Candidate; 2]],
    ways: &Ways,
    uses: &[[u32; 2]],
) -> Vec<[u32; 2]> {
    let (circuit, mut counts) = (model.circuit, vec![[0; 2]; uses.len()]);
    for (word, domain) in circuit.words().flat_map(|word| DOMAINS.map(|domain| (word, domain))) {
        match ways[word.index()][domain as usize] {
            None => {}
            Some(Way::Converted) => counts[word.index()][domain.other() as usize] += 1,
            Some(way) => {
                let from = operand_domain(model, best, word, domain, way) as usize;
                circuit[word].op.operands().for_each(|it| counts[it.index()][from] += 1);
            }
        }
    }
    let is_split = |word: Word| circuit[word].lanes > 1 && !counts[word.index()].contains(&0);
    let of = |word: Word| if is_split(word) { counts[word.index()] } else { uses[word.index()] };
    circuit.words().map(of).collect()
}

fn candidates(model: &Model, uses: &[[u32; 2]], inputs: &Inputs) -> Vec<[Candidate; 2]> {
    let circuit = model.circuit;
    let mut best = vec![[Candidate::NONE; 2]; circuit.len()];
    for word in circuit.words().filter(|word| uses[word.index()][0] > 0) {
        let lanes = circuit[word].lanes as f32;
        let computed = |domain: Domain, way: Way| {
            let side = operand_domain(model, &best, word, domain, way) as usize;
            let from = |operand: Word| best[operand.index()][side];
            let Estimate { time, bytes } =
                model.operation(word, domain, way, |operand| from(operand).time)?;
            let inherited: f32 = circuit[word]
                .op
                .operands()
                .map(|operand| from(operand).bytes / uses[operand.index()][side] as f32)
                .sum();
            Some(Candidate {
                way,
                time,
                step_bytes: bytes * lanes,
                bytes: bytes * lanes + inherited,
            })
            .filter(|_| inputs.get(&word) != Some(&domain.other()))
        };
        let mut found = DOMAINS.map(|domain| {
            [Way::Native, Way::Difference]
                .into_iter()
                .filter_map(|way| computed(domain, way))
                .fold(Candidate::NONE, |best, other| best.or_better(other, model))
        });
        let from = if found[0].score(model) <= found[1].score(model) {
            Domain::Ring
        } else {
            Domain::Bits
        };
        let (source, to) = (found[from as usize], from.other());
        let Estimate { time, bytes } = model.conversion(word, to, source.time);
        let converted = Candidate {
            way: Way::Converted,
            time,
            step_bytes: bytes * lanes,
            bytes: source.bytes + bytes * lanes,
        };
        found[to as usize] = found[to as usize].or_better(converted, model);
        best[word.index()] = found;
    }
    best
}

/// Where the operands of `word` must be, for it to be computed in `domain` in this way.
fn operand_domain(
    model: &Model,
    best: &[[Candidate; 2]],
    word: Word,
    domain: Domain,
    way: Way,
) -> Domain {
    match model.circuit[word].op {
        Op::Order(of) if model.circuit.is_bit(of) => Domain::Bits,
        // Either domain can open a word.
        Op::Reveal { of, .. }
            if best[of.index()][1].score(model) < best[of.index()][0].score(model) =>
        {
            Domain::Bits
        }
        _ if way == Way::Difference => Domain::Ring,
        _ => domain,
    }
}

fn cover(model: &Model, best: &[[Candidate; 2]]) -> Ways {
    let circuit = model.circuit;
    let mut ways: Ways = vec![[None; 2]; circuit.len()];
    // How many rounds later than its best each word may be, in each domain.
    let mut slack = vec![[f32::INFINITY; 2]; circuit.len()];
    let end = last_output(circuit, best);
    for word in circuit.words().rev() {
        let (op, at) = (&circuit[word].op, word.index());
        if op.is_effect() && !matches!(op, Op::Input(_, None)) {
            ways[at][Domain::Ring as usize] = Some(Way::Native);
            slack[at][Domain::Ring as usize] = match *op {
                Op::Print(value, _) => (end - best[value.index()][0].time).max(0.0),
                Op::Reveal { .. } => slack[at][0].min(end),
                _ => 0.0,
            };
        } else if let Some((to, delay)) = rather_convert(model, best, &ways, word, slack[at]) {
            ways[at][to as usize] = Some(Way::Converted);
            slack[at][to as usize] -= delay;
        }
        if let Some(to) =
            DOMAINS.into_iter().find(|&to| ways[at][to as usize] == Some(Way::Converted))
        {
            let from = to.other() as usize;
            ways[at][from] = Some(best[at][from].way);
            slack[at][from] = slack[at][from].min(slack[at][to as usize]);
        }
        for domain in DOMAINS {
            let Some(way) = ways[at][domain as usize].filter(|&way| way != Way::Converted) else {
                continue;
            };
            let ready = |from: Domain| {
                op.operands()
                    .map(|operand| best[operand.index()][from as usize].time)
                    .fold(0.0, f32::max)
            };
            let mut from = operand_domain(model, best, word, domain, way);
            let start = ready(from) + slack[at][domain as usize];
            if let Op::Reveal { of, .. } = *op
                && ready(from.other()) <= start
            {
                let bytes = |from: Domain| best[of.index()][from as usize].bytes;
                from = if bytes(from.other()) < bytes(from) { from.other() } else { from };
            }
            let from = from as usize;
            for operand in op.operands().map(Word::index) {
                ways[operand][from] = Some(best[operand][from].way);
                slack[operand][from] = slack[operand][from].min(start - best[operand][from].time);
            }
        }
    }
    ways
}

/// The round that every output may wait for. With branches or loops on the tape, none waits.
fn last_output(circuit: &Circuit, best: &[[Candidate; 2]]) -> f32 {
    let time = |word: Word| match circuit[word].op {
        Op::If(..) | Op::Loop(_) => None,
        Op::Print(value, _) => Some(best[value.index()][Domain::Ring as usize].time),
        _ => Some(0.0),
    };
    circuit.words().try_fold(0.0, |end: f32, word| Some(end.max(time(word)?))).unwrap_or(0.0)
}

/// For a word that both domains would compute, the one that has time to convert it instead and
/// sends less that way, with the delay. Otherwise one late use could double a whole chain.
fn rather_convert(
    model: &Model,
    best: &[[Candidate; 2]],
    ways: &Ways,
    word: Word,
    slack: [f32; 2],
) -> Option<(Domain, f32)> {
    if !ways[word.index()].iter().all(|way| way.is_some_and(|way| way != Way::Converted)) {
        return None;
    }
    DOMAINS.into_iter().find_map(|to| {
        let (own, node) = (best[word.index()], &model.circuit[word]);
        let conversion = model.conversion(word, to, own[to.other() as usize].time);
        let delay = conversion.time - own[to as usize].time;
        let added =
            node.op.operands().filter(|operand| ways[operand.index()][to as usize].is_none());
        let native = own[to as usize].step_bytes
            + added.map(|operand| best[operand.index()][to as usize].step_bytes).sum::<f32>();
        (delay <= slack[to as usize] && conversion.bytes * (node.lanes as f32) < native)
            .then_some((to, delay))
    })
}

/// The one domain in which each input is read.
fn settle_inputs(model: &Model, ways: &Ways) -> Inputs {
    let circuit = model.circuit;
    let mut by_party: Vec<(u32, Word)> = circuit
        .words()
        .filter_map(|word| {
            if let Op::Input(read, _) = circuit[word].op { Some((read.party, word)) } else { None }
        })
        .collect();
    by_party.sort_unstable();
    let is_native =
        |word: Word, domain: Domain| ways[word.index()][domain as usize] == Some(Way::Native);
    let can_be_bits =
        |word: Word| model.operation(word, Domain::Bits, Way::Native, |_| 0.0).is_some();
    // Bits reach the ring in one round, but each at the price of a product.
    let cheaper = |words: &mut dyn Iterator<Item = Word>| {
        let bits: f32 =
            words.map(|word| model.width(word) as f32 * circuit[word].lanes as f32).sum();
        if bits * model.machine.prices.dabit / model.machine.bytes_per_round < DECOMPOSITION_ROUNDS
        {
            Domain::Bits
        } else {
            Domain::Ring
        }
    };
    let in_both = cheaper(
        &mut by_party
            .iter()
            .map(|input| input.1)
            .filter(|&word| DOMAINS.iter().all(|&domain| is_native(word, domain))),
    );
    let mut inputs = Inputs::new();
    for party in by_party.chunk_by(|a, b| a.0 == b.0) {
        let words = || party.iter().map(|input| input.1);
        let wish = |word: Word| match DOMAINS.map(|domain| is_native(word, domain)) {
            [true, true] => Some(in_both),
            [true, false] => Some(Domain::Ring),
            [false, true] => Some(Domain::Bits),
            [false, false] => None,
        };
        let mut wishes: Vec<Domain> = words().filter_map(wish).collect();
        wishes.dedup();
        let forced = (wishes.len() > MOST_INPUT_CHANGES + 1)
            .then(|| cheaper(&mut words().filter(|&word| is_native(word, Domain::Ring))));
        let mut domain = wishes.first().copied().unwrap_or(Domain::Ring);
        for word in words() {
            domain = forced.or(wish(word)).unwrap_or(domain);
            inputs.insert(word, if can_be_bits(word) { domain } else { Domain::Ring });
        }
    }
    inputs
}
