//! Finds the sequences whose composite matches its own result without needing more of a program.
//!
//! Each rule of a sequence must match an instruction that those before it made. A cycle has a
//! rotation of which that is true, so every rule gets its turn to be first.

use smallvec::SmallVec;

use crate::rules::compose::Meeting;
use crate::rules::opcode::Opcode;
use crate::rules::rule::{Id, Rule};

/// A sequence of rules, each with where it meets the composite of those before it.
#[derive(Clone)]
pub(super) struct Candidate {
    pub first: usize,
    pub rest: SmallVec<[(usize, Meeting); 3]>,
    /// Where the next round meets the composite of them all.
    pub again: Meeting,
}

impl Candidate {
    pub(super) fn rules(&self) -> impl Iterator<Item = usize> + Clone {
        [self.first].into_iter().chain(self.rest.iter().map(|step| step.0))
    }
}

pub(super) struct Search<'a> {
    rules: &'a [Rule],
    max_length: usize,
    /// For each concrete opcode, the rules whose root can be it.
    roots: Vec<Vec<usize>>,
    /// For each concrete opcode, the other instructions of sources that can be it.
    inner: Vec<Vec<(usize, Id)>>,
    /// For each rule, the opcodes in its result.
    results: Vec<u64>,
}

fn opcodes(instructions: impl Iterator<Item = (Id, Opcode)>) -> u64 {
    instructions.fold(0, |set, (_, opcode)| set | opcode.set())
}

impl<'a> Search<'a> {
    pub(super) fn new(rules: &'a [Rule], max_length: usize) -> Self {
        let count = Opcode::COUNT as usize;
        let (mut roots, mut inner) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.has_one_root()) {
            for (id, opcode) in rule.pattern() {
                for bit in opcode.members() {
                    if id == rule.source {
                        roots[bit].push(index)
                    } else {
                        inner[bit].push((index, id))
                    }
                }
            }
        }
        let results = rules.iter().map(|rule| opcodes(rule.cone(rule.target))).collect();
        Search { rules, max_length, roots, inner, results }
    }

    pub(super) fn starting_with(&self, first: usize) -> Vec<Candidate> {
        let mut found = Vec::new();
        if self.rules[first].has_one_root() && self.max_length > 0 {
            let mut sequence = Candidate { first, rest: SmallVec::new(), again: Meeting::Roots };
            self.extend(&mut sequence, &self.rules[first], &mut found);
        }
        found
    }

    fn extend(&self, sequence: &mut Candidate, composite: &Rule, found: &mut Vec<Candidate>) {
        let size = composite.pattern().count();
        let inside = composite.inner_created().map(|(id, _)| Meeting::Inside(id));
        for again in [Meeting::Roots].into_iter().chain(inside) {
            if composite.then(composite, again).is_some_and(|twice| twice.pattern().count() <= size)
            {
                found.push(Candidate { again, ..sequence.clone() });
            }
        }
        let room = self.max_length - sequence.rest.len() - 1;
        if room == 0 {
            return;
        }
        // The last rule has to bring back each opcode of the source that is gone by now.
        let present = opcodes(composite.cone(composite.target));
        let missing: SmallVec<[u64; 8]> = composite
            .pattern()
            .map(|found| found.1.set())
            .filter(|set| room == 1 && set & present == 0)
            .collect();
        for (next, meeting) in self.successors(composite) {
            let is_hopeful = missing.iter().all(|set| set & self.results[next] != 0);
            if is_hopeful
                && sequence.rules().all(|used| used != next)
                && let Some(longer) = composite.then(&self.rules[next], meeting)
            {
                sequence.rest.push((next, meeting));
                self.extend(sequence, &longer, found);
                sequence.rest.pop();
            }
        }
    }

    /// The rules with an instruction like one that `composite` makes, and where they would meet.
    fn successors(&self, composite: &Rule) -> Vec<(usize, Meeting)> {
        let mut all = Vec::new();
        for (id, opcode) in
            composite.cone(composite.target).filter(|found| !composite.is_source(found.0))
        {
            let is_root = id == composite.target;
            for bit in opcode.members() {
                let meeting = if is_root { Meeting::Roots } else { Meeting::Inside(id) };
                all.extend(self.roots[bit].iter().map(|&next| (next, meeting)));
                let inner = self.inner[bit].iter().filter(|_| is_root);
                all.extend(inner.map(|&(next, id)| (next, Meeting::Above(id))));
            }
            if opcode.members().count() > 1 {
                all.sort_unstable();
                all.dedup();
            }
        }
        all
    }
}
