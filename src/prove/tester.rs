//! Runs both functions in the interpreter, to find inputs on which they differ.
//!
//! A run counts only if the first function has no undefined behaviour in it, and could not as well
//! have done something else.

use std::iter::zip;

use hashbrown::HashSet;

use super::inputs::{Inventor, reached};
use super::judge::Lead;
use super::show::{MOST_SHOWN, show, show_bytes, show_inputs};
use super::verdict::{Counterexample, Tests, Verdict};
use crate::interp::{
    Argument, Error, ErrorKind, Image, Outcome, Trial, is_unknown, shared_variables,
};
use crate::ir::{Attribute, Flags, Graph, Node, Signature, Subject, Type, TypeKind, Types, mask};

/// The steps that making a trial and loading the programs count as.
const STEPS_PER_TRIAL: u64 = 10_000;
/// Shrinking a counterexample may take as long as so many of its runs, and so many short trials.
const SHRINKING_RUNS: u64 = 8;
const SHRINKING_TRIALS: u64 = 200;
/// The steps that constructors may take.
const STARTUP_STEPS: u64 = 10_000_000;

/// How much testing one function gets.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub trials: usize,
    pub steps: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub tried: usize,
    pub agreed: usize,
}

enum Comparison {
    Same,
    /// The run shows nothing.
    Void,
    /// What each function did.
    Different([String; 2]),
}

pub(super) struct Tester<'g> {
    graphs: [&'g Graph; 2],
    functions: [Node; 2],
    signature: &'g Signature,
    /// Whether the first function computes with floats, and whether it may round them as it likes.
    has_floats: bool,
    is_loose: bool,
    /// Whether unknown functions may read all that they can reach.
    is_watched: bool,
    steps: u64,
}

impl<'g> Tester<'g> {
    pub fn new(graphs: [&'g Graph; 2], functions: [Node; 2]) -> Tester<'g> {
        let (graph, types) = (graphs[0], graphs[0].types());
        let signature = graph
            .symbol(functions[0])
            .and_then(|it| types.signature(it.ty))
            .expect("it is a function");
        let bodies =
            reached(graph, functions[0]).into_iter().flat_map(|symbol| graph.regions(symbol));
        let (mut has_floats, mut is_loose) = (false, false);
        for node in bodies.flat_map(|&body| graph.nodes_within(body)) {
            let is_float =
                |it| matches!(types.kind(types.lanes(graph.ty(it)).1), TypeKind::Float(_));
            has_floats |= graph.inputs(node).any(is_float);
            is_loose |= graph.flags(node).intersects(
                Flags::REASSOC | Flags::NSZ | Flags::ARCP | Flags::CONTRACT | Flags::AFN,
            );
        }
        let [old, new] = graphs.map(|graph| {
            HashSet::<_>::from_iter(
                shared_variables(graph).filter(|it| !it.1).map(|it| graph.symbol_name(it.0)),
            )
        });
        let is_watched = old == new
            && !reached(graph, functions[0]).into_iter().any(|it| hides_memory(graph, it));
        Tester { graphs, functions, signature, has_floats, is_loose, is_watched, steps: 0 }
    }

    pub fn run(mut self, leads: &[Lead], patience: Patience) -> Result<Tally, Counterexample> {
        let (mut inventor, mut tally) =
            (Inventor::new(self.graphs, self.functions), Tally::default());
        let share = if inventor.is_idle() { 2 } else { 64 };
        let trials = if inventor.is_idle() && !self.asks_for_input() { 2 } else { patience.trials };
        while tally.tried < trials && self.steps < patience.steps {
            let lead = leads.get(tally.tried / 2).filter(|_| tally.tried % 2 == 1);
            let mut trial = inventor.trial(tally.tried, lead);
            trial.repeats |= trials == 2
                && tally.tried == 1
                && self.graphs[0].symbol_name(self.functions[0]) != "main";
            (trial.steps, trial.is_watched) = (patience.steps / share, self.is_watched);
            tally.tried += 1;
            match self.compare(&trial) {
                Comparison::Same => tally.agreed += 1,
                Comparison::Void => {}
                Comparison::Different(deeds) => return Err(self.shrink(trial, deeds)),
            }
        }
        Ok(tally)
    }

    fn asks_for_input(&self) -> bool {
        let graph = self.graphs[0];
        reached(graph, self.functions[0]).into_iter().any(|node| {
            let signature = graph.symbol(node).and_then(|it| graph.types().signature(it.ty));
            is_unknown(graph, node)
                && signature.is_some_and(|it| it.result.is_some_and(|ty| ty != Type::PTR))
        })
    }

    fn outcome(&mut self, side: usize, trial: &Trial) -> Result<Outcome, Error> {
        let (outcome, steps) = trial.run(self.graphs[side], Some(self.functions[side]));
        self.steps += steps + STEPS_PER_TRIAL;
        outcome
    }

    fn compare(&mut self, trial: &Trial) -> Comparison {
        let Ok(before) = self.outcome(0, trial) else { return Comparison::Void };
        if before.is_cut_short && before.calls.is_empty() && before.printed.is_empty() {
            return Comparison::Void;
        }
        let deeds = match self.outcome(1, &Trial { steps: 2 * trial.steps, ..trial.clone() }) {
            Ok(after) => match self.difference(&before, &after) {
                None if before.is_cut_short || after.is_cut_short => return Comparison::Void,
                deeds => deeds,
            },
            Err(error)
                if !before.is_cut_short
                    && matches!(
                        error.kind(),
                        ErrorKind::Poison
                            | ErrorKind::Trap
                            | ErrorKind::Memory
                            | ErrorKind::LoopBound
                    ) =>
            {
                Some(["runs to its end".to_owned(), format!("has undefined behaviour: {error}")])
            }
            Err(_) => return Comparison::Void,
        };
        let Some(deeds) = deeds else { return Comparison::Same };
        let moved = self.outcome(0, &Trial { is_contrary: true, ..trial.clone() });
        let is_settled = moved.is_ok_and(|moved| self.difference(&before, &moved).is_none());
        if is_settled && !before.is_arbitrary && !self.is_loose {
            Comparison::Different(deeds)
        } else {
            Comparison::Void
        }
    }

    fn difference(&self, before: &Outcome, after: &Outcome) -> Option<[String; 2]> {
        let both = [before, after];
        // What a run that was given up has not done, it may yet do.
        let is_final = |at: usize, lengths: [usize; 2]| {
            zip(both, lengths).all(|(it, length)| at < length || !it.is_cut_short)
        };
        let calls = both.map(|it| Vec::from_iter(it.calls.iter().map(|call| &call.text)));
        if let Some(at) = first_difference(&calls[0], &calls[1])
            && is_final(at, both.map(|it| it.calls.len()))
        {
            return Some(calls.map(|it| {
                it.get(at).map_or("makes no further call".to_owned(), |it| format!("calls {it}"))
            }));
        }
        for (old, new) in zip(&before.calls, &after.calls) {
            if let Some(parts) = self.difference_in(&old.memory, &new.memory) {
                return Some(parts.map(|it| format!("calls {} with {it}", old.text)));
            }
        }
        if let Some(at) = first_difference(&before.printed, &after.printed)
            && is_final(at, both.map(|it| it.printed.len()))
        {
            let start =
                before.printed[..at].iter().rposition(|&it| it == b'\n').map_or(0, |it| it + 1);
            let start = start.max(at.saturating_sub(MOST_SHOWN / 2));
            let line = |it: &Outcome| {
                let line = it.printed[start..]
                    .split_inclusive(|&it| it == b'\n')
                    .next()
                    .unwrap_or_default();
                format!("prints \"{}\"", line[..line.len().min(MOST_SHOWN)].escape_ascii())
            };
            let says_nan = both.iter().all(|it| line(it).contains("nan"));
            return (!says_nan).then(|| both.map(line));
        }
        if before.is_cut_short || after.is_cut_short {
            return None;
        }
        if before.status != after.status {
            return Some(both.map(|it| {
                it.status.map_or("returns".to_owned(), |it| format!("exits with {it}"))
            }));
        }
        for (index, (old, new)) in before.results.iter().zip(&after.results).enumerate() {
            let ty = self.signature.result.expect("there is a result");
            if self.first_worse(old, new, Some(ty)).is_some() {
                let when = if index == 0 { "" } else { " from a second call" };
                return Some([old, new].map(|image| {
                    format!("returns {}{when}", show(self.graphs[0].types(), ty, image))
                }));
            }
        }
        self.difference_in(&before.memory, &after.memory)
            .map(|parts| parts.map(|it| format!("leaves {it}")))
    }

    fn difference_in(
        &self,
        before: &[(String, Image)],
        after: &[(String, Image)],
    ) -> Option<[String; 2]> {
        before.iter().find_map(|(name, old)| {
            let new = &after.iter().find(|it| it.0 == *name)?.1;
            Some(parts_at([old, new], self.first_worse(old, new, None)?, name))
        })
    }

    /// The first byte of `after` that may not stand for that of `before`. All NaNs are alike.
    fn first_worse(&self, before: &Image, after: &Image, ty: Option<Type>) -> Option<usize> {
        let are_nan = |at: usize, size: usize| {
            let (at, is_nan) = (at / size * size, |bits: u64| {
                if size == 4 {
                    f32::from_bits(bits as u32).is_nan()
                } else {
                    f64::from_bits(bits).is_nan()
                }
            });
            [before, after].iter().all(|it| {
                at + size <= it.len()
                    && it.word(at, size).unknown == 0
                    && is_nan(it.word(at, size).bits)
            })
        };
        let types = self.graphs[0].types();
        let may_be_float = self.has_floats && ty.is_none_or(|ty| types.width(ty).is_none());
        let mut worse = (0..before.len().min(after.len()))
            .filter(|&at| is_worse(before, after, at))
            .filter(|&at| !ty.is_some_and(|ty| is_padding(types, ty, at as u64)));
        worse.find(|&at| !(may_be_float && (are_nan(at, 4) || are_nan(at, 8))))
    }

    /// Makes the inputs smaller while the functions still differ.
    fn shrink(&mut self, mut trial: Trial, mut deeds: [String; 2]) -> Counterexample {
        let limit = self.steps + SHRINKING_RUNS * trial.steps + SHRINKING_TRIALS * STEPS_PER_TRIAL;
        let mut keep = |this: &mut Self, trial: &mut Trial, smaller: Trial| {
            let found = (this.steps < limit).then(|| this.compare(&smaller));
            let Some(Comparison::Different(found)) = found else { return false };
            (*trial, deeds) = (smaller, found);
            true
        };
        let once = Trial { repeats: false, ..trial.clone() };
        _ = trial.repeats && keep(self, &mut trial, once);
        for (index, &ty) in self.signature.params.iter().enumerate().take(trial.arguments.len()) {
            let Some(width) = self.graphs[0].types().width(ty).filter(|&width| width <= 64) else {
                continue;
            };
            [0, 1, u64::MAX, 2, 3].into_iter().any(|bits| {
                let (mut smaller, bytes) = (trial.clone(), (bits & mask(width)).to_le_bytes());
                smaller.arguments[index] =
                    Argument::Bytes(bytes[..width.div_ceil(8) as usize].to_vec());
                keep(self, &mut trial, smaller)
            });
        }
        for index in (0..trial.blocks.len()).rev() {
            let mut smaller = trial.clone();
            if smaller.blocks[index].name.is_some() {
                smaller.blocks.remove(index);
                keep(self, &mut trial, smaller);
                continue;
            }
            for size in [0, 4, 8, 16, 32, 64, 256] {
                let mut smaller = trial.clone();
                smaller.blocks[index].bytes.truncate(size);
                smaller.blocks[index].links.retain(|link| link.0 + 8 <= size);
                if keep(self, &mut trial, smaller) {
                    break;
                }
            }
        }
        let [before, after] = deeds;
        Counterexample {
            inputs: show_inputs(self.graphs[0], self.functions[0], &trial),
            before,
            after,
        }
    }
}

/// The verdict on what the exported variable `name` holds once the constructors have run.
pub(super) fn compare_at_start(graphs: [&Graph; 2], name: &str) -> Verdict {
    let (trial, name) = (Trial { steps: STARTUP_STEPS, ..Trial::default() }, format!("@{name}"));
    let images = graphs.map(|graph| {
        let outcome =
            trial.run(graph, None).0.ok().filter(|it| !it.is_cut_short && !it.is_arbitrary)?;
        outcome.memory.into_iter().find(|it| it.0 == name).map(|it| it.1)
    });
    if let [Some(old), Some(new)] = &images
        && let Some(at) = (0..old.len().min(new.len())).find(|&at| is_worse(old, new, at))
    {
        let [before, after] = parts_at([old, new], at, &name).map(|it| format!("starts with {it}"));
        return Verdict::Wrong(Counterexample { inputs: Vec::new(), before, after });
    }
    let agreed = usize::from(images.iter().all(Option::is_some));
    Verdict::Tested(Tests {
        reason: "the variable is defined in another way".to_owned(),
        tried: 1,
        agreed,
    })
}

/// Whether an attribute of `symbol`, or of a call in it, keeps a callee from some of memory.
fn hides_memory(graph: &Graph, symbol: Node) -> bool {
    const WORDS: [&str; 8] = [
        "argmemonly",
        "byval",
        "captures",
        "inaccessible",
        "initializes",
        "memory",
        "nocapture",
        "readnone",
    ];
    let limits = |node: Node| {
        graph.spelled_attributes(node).any(|(subject, word, attribute)| {
            word == "writeonly"
                || WORDS.iter().any(|it| word.starts_with(it))
                || attribute == Attribute::NoAlias && subject != Subject::Result
        })
    };
    let is_known = |callee: Node| graph.regions(callee).is_empty() && !is_unknown(graph, callee);
    let mut nodes = graph.regions(symbol).iter().flat_map(|&body| graph.nodes_within(body));
    !is_known(symbol) && limits(symbol)
        || nodes.any(|it| !graph.callee(it).is_some_and(is_known) && limits(it))
}

/// Whether a byte of `after` may not stand for that of `before`.
fn is_worse(before: &Image, after: &Image, at: usize) -> bool {
    let (known, poison) = (!before.unknown[at], before.unknown[at] & before.bytes[at]);
    let differs = (before.bytes[at] ^ after.bytes[at] | after.unknown[at]) & known != 0;
    poison == 0 && (differs || after.unknown[at] & after.bytes[at] != 0)
}

/// The four bytes around `at` in each image of the object `name`.
fn parts_at(images: [&Image; 2], at: usize, name: &str) -> [String; 2] {
    let at = at / 4 * 4;
    images.map(|it| {
        format!("{} at byte {at} of {name}", show_bytes(&it.part(at, 4.min(it.len() - at))))
    })
}

fn first_difference<T: PartialEq>(a: &[T], b: &[T]) -> Option<usize> {
    (0..a.len().max(b.len())).find(|&at| a.get(at) != b.get(at))
}

fn is_padding(types: &Types, ty: Type, at: u64) -> bool {
    let index = match *types.kind(ty) {
        TypeKind::Struct(_) => types.field_before(ty, at),
        TypeKind::Array(_, element) => at.checked_div(types.size(element)),
        _ => return at >= types.store_size(ty),
    };
    index
        .and_then(|index| types.element(ty, index))
        .is_none_or(|(part, start)| is_padding(types, part, at - start))
}
