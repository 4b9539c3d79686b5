//! What each variable of the follower's loop may be in the leader's. Induction then tells.

use std::cmp::Reverse;

use super::shape::Shape;
use super::trace::{Course, Cycle, Variable};
use super::{Result, Walker};
use crate::ir::Type;
use crate::prove::model::{Cell, Place, Sort, Word};
use crate::prove::programs::BEFORE;
use crate::prove::words::Algebra;

/// How many guesses a variable gets.
const MOST_GUESSES: usize = 4;

/// What one variable may be, the likeliest last. If none is left it is unknown.
pub(super) type Guesses = Vec<Course<Word>>;

fn steady(word: Word) -> Course<Word> {
    Course { initial: word, head: word, again: word, last: word }
}

impl Walker<'_> {
    /// For each variable, what it refines when the loop starts.
    pub(super) fn guess(
        &mut self,
        shape: &Shape,
        initial: &[Word],
        cycle: &Cycle,
        sketch: &mut Option<Cycle>,
    ) -> Result<Vec<Guesses>> {
        let (graph, mut all, mut cells) = (self.graph(), Vec::new(), None);
        for (index, (&value, &word)) in shape.values.iter().zip(initial).enumerate() {
            let kept = cycle.variables.iter().find(|it| self.programs.is_edit && it.value == value);
            let sort = self.judge.model.sort(self.side, graph.ty(value));
            self.judge.stand_at(self.state.io, cycle.start.facts);
            if let Some(kept) =
                kept.filter(|it| it.sort == sort && self.judge.refines(it.words.initial, word))
            {
                let is_steady =
                    graph.outer(value).is_some() && kept.words.head != kept.words.initial;
                all.push(vec![if is_steady { steady(word) } else { kept.words }]);
                continue;
            }
            if graph.ty(value) == Type::MEM || graph.outer(value).is_some() {
                all.push(vec![steady(word)]);
                continue;
            }
            let sketch = match sketch {
                Some(sketch) => sketch,
                None => sketch.insert(self.sketch(shape, initial)?),
            };
            let own = sketch.variables[index];
            all.push(match own.words.head == own.words.initial {
                true => vec![steady(word)],
                false => {
                    let cells = cells.get_or_insert_with(|| self.cells(cycle));
                    self.likeliest(own, cycle, cells)
                }
            });
        }
        Ok(all)
    }

    /// The follower's loop on its own. It only tells which guesses are likely.
    fn sketch(&mut self, shape: &Shape, initial: &[Word]) -> Result<Cycle> {
        let (marks, state) = (self.marks(), self.state);
        self.leads = true;
        let sketch = self.summarize(shape, initial);
        self.rewind(marks);
        (self.leads, self.state) = (false, state);
        sketch
    }

    /// The leader's variables that change, at the width of `sort`. Each has a score for its name.
    fn courses(
        &mut self,
        cycle: &Cycle,
        sort: Sort,
        name: Option<&str>,
    ) -> Vec<(Course<Word>, u32)> {
        let (before, model, mut courses) =
            (self.programs.graphs[BEFORE], &mut self.judge.model, Vec::new());
        for variable in cycle.variables.iter().filter(|it| it.words.head != it.words.initial) {
            let is_named =
                name.is_some() && name == before.name(variable.value).map(|it| before.text(it));
            match (variable.sort, sort) {
                (old, new) if old == new => {
                    courses.push((variable.words, if is_named { 8 } else { 2 }))
                }
                (Sort::Bits(2..), Sort::Bits(width @ 2..))
                    if variable.words.head.undef == model.no =>
                {
                    for signed in [true, false] {
                        let resize = |word: Word| Word {
                            bits: model.convert(word.bits, width, signed),
                            ..word
                        };
                        courses.push((variable.words.map(resize), 0));
                    }
                }
                _ => {}
            }
        }
        courses
    }

    /// The cells that the leader's loop touches in each iteration alike.
    fn cells(&mut self, cycle: &Cycle) -> Vec<(Sort, Course<Word>)> {
        let (model, mut cells) = (&mut self.judge.model, Vec::<Cell>::new());
        for access in &self.trace.accesses[cycle.start.accesses..cycle.end.accesses] {
            let is_steady = model.in_all_iterations(Place::Cell(access.cell), cycle.number)
                == Some(Place::Cell(access.cell));
            if is_steady && access.cell.sort != Sort::Memory && !cells.contains(&access.cell) {
                cells.push(access.cell);
            }
        }
        cells
            .into_iter()
            .map(|cell| (cell.sort, cycle.state.map(|it| model.load(it.memory, cell))))
            .collect()
    }

    /// What the variable `own` of a sketch refines at the start, by how alike their steps are.
    fn likeliest(
        &mut self,
        own: Variable,
        cycle: &Cycle,
        cells: &[(Sort, Course<Word>)],
    ) -> Guesses {
        let (graph, word) = (self.graph(), own.words.initial);
        let mut courses =
            self.courses(cycle, own.sort, graph.name(own.value).map(|it| graph.text(it)));
        courses.extend(cells.iter().filter(|cell| cell.0 == own.sort).map(|cell| (cell.1, 1)));
        let (model, no) = (&self.judge.model, self.judge.model.no);
        let starts_alike =
            |it: &Course<Word>| it.initial.bits == word.bits || it.initial.undef != no;
        courses.sort_by_cached_key(|(it, bonus)| {
            let heads = Some((it.head.bits, own.words.head.bits));
            let likeness = model.likeness(it.again.bits, own.words.again.bits, heads, 4);
            (!starts_alike(it), Reverse(2 * likeness + bonus))
        });
        self.judge.stand_at(self.state.io, cycle.start.facts);
        let (mut guesses, has_equal) =
            (Guesses::new(), courses.iter().any(|it| it.0.initial == word));
        for (course, _) in courses.into_iter().take(2 * MOST_GUESSES) {
            let is_new =
                guesses.len() < MOST_GUESSES && guesses.iter().all(|it| it.head != course.head);
            if is_new
                && (starts_alike(&course) || !has_equal)
                && self.judge.refines(course.initial, word)
            {
                guesses.insert(0, course);
            }
        }
        guesses
    }
}
