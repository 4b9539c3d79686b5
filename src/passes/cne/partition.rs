//! The congruence classes of terms, by hashing and then partition refinement.
//!
//! Hashing finds the classes that would hold if every loop ran once. That is too hopeful only about
//! loops, so refinement starts from the loop variables and splits classes until each is stable.
//!
//! A *follower* is a term that is taken to be a copy of its first alternative, and moves from class
//! to class with it; once its alternatives part it becomes a *leader* of a new class. When the
//! leaders of a class disagree, the largest group keeps the class, as in Hopcroft's algorithm, so
//! that a leader moves, and its users are looked at again, at most log n times.

use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::terms::{Rule, Term, Terms};

/// Congruent terms have the same class. There are no more classes than terms.
pub(super) type Class = u32;

/// A label, and the classes of the operands.
type Signature = (u32, SmallVec<[Class; 4]>);

/// The class of each term.
pub(super) fn classes(terms: &Terms) -> Vec<Class> {
    let mut guess = Guess { terms, class: Vec::new(), follows: Vec::new() };
    let mut known = HashMap::with_capacity(terms.data.len());
    let (mut count, mut doubtful) = (0, Vec::new());
    for (data, term) in terms.data.iter().zip(0..) {
        let in_loop = matches!(data.rule, Rule::Carried | Rule::Final);
        let follows = in_loop || guess.is_copy(term);
        let class = match data.rule {
            _ if follows => guess.class[terms.alternatives(term)[0] as usize],
            Rule::Unique => count,
            _ => *known.entry(guess.signature(term)).or_insert(count),
        };
        count += Class::from(class == count);
        guess.class.push(class);
        guess.follows.push(follows);
        doubtful.extend(in_loop.then_some(term));
    }
    if doubtful.is_empty() { guess.class } else { Refiner::new(guess, count).refine(doubtful) }
}

struct Guess<'a> {
    terms: &'a Terms,
    class: Vec<Class>,
    follows: Vec<bool>,
}

impl Guess<'_> {
    fn is_copy(&self, term: Term) -> bool {
        let mut classes = self.terms.alternatives(term).iter().map(|&t| self.class[t as usize]);
        classes.next().is_some_and(|first| classes.all(|class| class == first))
    }

    fn signature(&self, term: Term) -> Signature {
        let data = &self.terms.data[term as usize];
        let mut operands: SmallVec<_> =
            self.terms.operands(term).iter().map(|&term| self.class[term as usize]).collect();
        match data.rule {
            Rule::Commuted => operands.sort_unstable(),
            Rule::Final => operands.truncate(2),
            _ => {}
        }
        (data.label, operands)
    }
}

/// A term to look at again, in the order that brings equal ones together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Suspect {
    /// The class that the term leads, unless it has just stopped following.
    class: Option<Class>,
    signature: Signature,
    term: Term,
}

struct Refiner<'a> {
    guess: Guess<'a>,
    users: Groups,
    /// The leaders, class by class.
    leaders: Groups,
    /// Where each leader is in `leaders`.
    position: Vec<usize>,
    /// The terms whose class changed in this round.
    moved: Vec<Term>,
}

impl<'a> Refiner<'a> {
    fn new(guess: Guess<'a>, classes: Class) -> Self {
        let all = 0..guess.class.len() as Term;
        let uses = |user: Term| guess.terms.operands(user).iter().map(move |&term| (term, user));
        let users = Groups::new(all.end, all.clone().flat_map(uses));
        let leading = all.filter(|&term| !guess.follows[term as usize]);
        let leaders = Groups::new(classes, leading.map(|term| (guess.class[term as usize], term)));
        let mut position = vec![0; guess.class.len()];
        for (index, &leader) in leaders.items.iter().enumerate() {
            position[leader as usize] = index;
        }
        Refiner { guess, users, leaders, position, moved: Vec::new() }
    }

    fn refine(mut self, mut doubtful: Vec<Term>) -> Vec<Class> {
        while !doubtful.is_empty() {
            doubtful.sort_unstable();
            doubtful.dedup();
            let mut suspects: Vec<Suspect> =
                doubtful.drain(..).filter_map(|term| self.examine(term)).collect();
            suspects.sort_unstable();
            for same_class in suspects.chunk_by(|a, b| a.class == b.class) {
                let groups = same_class.chunk_by(|a, b| a.signature == b.signature);
                match same_class[0].class {
                    Some(class) => self.split(class, groups),
                    None => groups.for_each(|group| self.promote(group)),
                }
            }
            self.carry_followers(&mut doubtful);
        }
        self.guess.class
    }

    /// What `term` now looks like, unless it clearly stays where it is.
    fn examine(&mut self, term: Term) -> Option<Suspect> {
        let (class, follows) = (self.guess.class[term as usize], self.guess.follows[term as usize]);
        let stays =
            if follows { self.guess.is_copy(term) } else { self.leaders.get(class).len() == 1 };
        if stays {
            return None;
        }
        self.guess.follows[term as usize] = false;
        Some(Suspect {
            class: (!follows).then_some(class),
            signature: self.guess.signature(term),
            term,
        })
    }

    /// Makes former followers the leaders of a new class.
    fn promote(&mut self, group: &[Suspect]) {
        let start = self.leaders.items.len();
        for suspect in group {
            self.position[suspect.term as usize] = self.leaders.items.len();
            self.leaders.items.push(suspect.term);
        }
        self.add_class(start..self.leaders.items.len());
    }

    /// Parts the groups from each other and from the leaders that were not in doubt.
    fn split<'s>(&mut self, class: Class, groups: impl Iterator<Item = &'s [Suspect]>) {
        let mut rest = self.leaders.spans[class as usize].clone();
        let mut parts: SmallVec<[Range<usize>; 4]> = SmallVec::new();
        for group in groups {
            for suspect in group {
                rest.end -= 1;
                let (from, other) =
                    (self.position[suspect.term as usize], self.leaders.items[rest.end]);
                self.leaders.items.swap(from, rest.end);
                self.position.swap(suspect.term as usize, other as usize);
            }
            parts.push(rest.end..rest.end + group.len());
        }
        parts.extend((!rest.is_empty()).then_some(rest));
        let largest = (0..parts.len()).max_by_key(|&index| parts[index].len()).unwrap_or(0);
        self.leaders.spans[class as usize] = parts.swap_remove(largest);
        parts.into_iter().for_each(|part| self.add_class(part));
    }

    fn add_class(&mut self, span: Range<usize>) {
        for &leader in &self.leaders.items[span.clone()] {
            self.guess.class[leader as usize] = self.leaders.spans.len() as Class;
            self.moved.push(leader);
        }
        self.leaders.spans.push(span);
    }

    /// Moves followers after the terms that they copy, and lists the users of all that moved.
    fn carry_followers(&mut self, doubtful: &mut Vec<Term>) {
        let Guess { terms, class, follows } = &mut self.guess;
        while let Some(term) = self.moved.pop() {
            for &user in self.users.get(term) {
                let copies = follows[user as usize] && terms.alternatives(user)[0] == term;
                if copies && class[user as usize] != class[term as usize] {
                    class[user as usize] = class[term as usize];
                    self.moved.push(user);
                }
                doubtful.push(user);
            }
        }
    }
}

/// Lists of terms in one allocation.
struct Groups {
    spans: Vec<Range<usize>>,
    items: Vec<Term>,
}

impl Groups {
    /// Sorts `(group, item)` pairs into `count` groups.
    fn new(count: u32, pairs: impl Iterator<Item = (u32, Term)> + Clone) -> Groups {
        let mut spans = vec![0..0; count as usize];
        pairs.clone().for_each(|(group, _)| spans[group as usize].end += 1);
        let mut total = 0;
        for span in &mut spans {
            total += std::mem::replace(span, total..total).end;
        }
        let mut items = vec![0; total];
        for (group, item) in pairs {
            items[spans[group as usize].end] = item;
            spans[group as usize].end += 1;
        }
        Groups { spans, items }
    }

    fn get(&self, group: u32) -> &[Term] {
        &self.items[self.spans[group as usize].clone()]
    }
}
