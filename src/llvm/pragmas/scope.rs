//! Finds the function, the blocks and the loop around a place in the code, from its tokens alone.

use std::ops::{Range, RangeInclusive};

use hashbrown::HashSet;

use super::tokens::{Token, is_word};
use crate::ir::deeper;

/// The words whose brackets a statement follows.
const CONTROLS: [&str; 6] = ["for", "while", "if", "switch", "constexpr", "catch"];

/// What is around a pragma.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    pub function: Option<Head>,
    /// The lines of each block of that function, the innermost first.
    pub blocks: Vec<RangeInclusive<u32>>,
    pub inner_loop: Option<LoopPlace>,
    /// The first length of the array that the pragma names, if the function's head declares it.
    pub length: Option<String>,
    /// The lines of the statements of that function which assign to it.
    pub assignments: Vec<RangeInclusive<u32>>,
}

impl Scope {
    /// Those of its loop, or else of its function.
    pub fn lines(&self) -> Option<RangeInclusive<u32>> {
        let of_function =
            || Some(*self.function.as_ref()?.lines.start()..=*self.blocks.last()?.end());
        self.inner_loop.map(|it| it.line..=it.last_line).or_else(of_function)
    }
}

/// The start of a function, up to its brace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Head {
    pub lines: RangeInclusive<u32>,
    pub names: Vec<String>,
}

/// Which loop of a function is meant. Macros leave no columns to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoopPlace {
    pub line: u32,
    pub last_line: u32,
    /// How many of the function's loops start on that line ahead of it, and in all.
    pub rank: usize,
    pub count: usize,
}

pub(super) struct Outline<'a> {
    tokens: &'a [Token<'a>],
    /// For each bracket the other one, and for any other token itself.
    partners: Vec<usize>,
    /// The tokens of each loop, in the order of their starts.
    loops: Vec<Range<usize>>,
}

impl<'a> Outline<'a> {
    pub fn new(tokens: &'a [Token<'a>]) -> Self {
        let (mut partners, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match token.text {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => open.pop().into_iter().for_each(|it| partners.swap(it, at)),
                _ => {}
            }
        }
        let mut outline = Outline { tokens, partners, loops: Vec::new() };
        outline.loops = outline.find_loops();
        outline
    }

    /// `position` is the index of the token after a pragma, which may name an `array`.
    pub fn scope(&self, position: usize, array: Option<&str>) -> Scope {
        let Some((brace, head)) = self.function(position) else { return Scope::default() };
        let lines = |first: usize, last: usize| self.tokens[first].line..=self.tokens[last].line;
        let blocks = self.braces(position).take_while(|&it| it >= brace);
        let names = self.tokens[head.clone()].iter().filter(|it| is_word(it.text));
        Scope {
            function: Some(Head {
                lines: lines(head.start, brace),
                names: names.map(|it| it.text.to_owned()).collect(),
            }),
            blocks: blocks.map(|it| lines(it, self.partners[it])).collect(),
            inner_loop: self.inner_loop(position, brace),
            length: array.and_then(|name| self.length(head, name)),
            assignments: (brace..self.partners[brace])
                .filter(|&at| array == Some(self.text(at)) && self.is_assigned(at))
                .map(|at| lines(at, self.end(at) - 1))
                .collect(),
        }
    }

    /// Whether the body of a loop or branch, with no braces, would start at `position`.
    pub fn starts_bare_body(&self, position: usize) -> bool {
        matches!(self.before(position), ")" | "else" | "do")
    }

    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |it| it.text)
    }

    fn before(&self, at: usize) -> &str {
        self.text(at.wrapping_sub(1))
    }

    /// The token after this one and all that it encloses.
    fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&it| it.max(at) + 1)
    }

    /// The tokens ahead of `position` that no closed bracket holds, from the nearest.
    fn back_from(&self, position: usize) -> impl Iterator<Item = usize> {
        let earlier = |&at: &usize| self.partners[at].min(at).checked_sub(1);
        std::iter::successors(position.checked_sub(1), earlier)
    }

    fn braces(&self, position: usize) -> impl Iterator<Item = usize> {
        self.back_from(position).filter(|&it| self.text(it) == "{")
    }

    /// The brace and the head of the innermost function around `position`.
    fn function(&self, position: usize) -> Option<(usize, Range<usize>)> {
        self.braces(position).find_map(|brace| {
            let (last, head) = (self.before(brace), self.head(brace));
            let is_block = matches!(last, "else" | "do" | ":")
                || last == ")" && CONTROLS.contains(&self.before(self.partners[brace - 1]));
            let has_parameters = last == "]" || head.clone().any(|it| self.text(it) == "(");
            (has_parameters && !is_block).then_some((brace, head))
        })
    }

    fn head(&self, brace: usize) -> Range<usize> {
        let is_initializer =
            |open: usize| is_word(self.before(open)) && matches!(self.before(open - 1), ":" | ",");
        let ends = |&at: &usize| match self.text(at) {
            "}" => !is_initializer(self.partners[at]),
            text => matches!(text, ";" | "{" | "("),
        };
        self.back_from(brace).find(ends).map_or(0, |it| it + 1)..brace
    }

    fn length(&self, mut head: Range<usize>, name: &str) -> Option<String> {
        let open = head.find(|&at| self.before(at) == name && self.text(at) == "[")?;
        let inside = self.tokens.get(open + 1..self.partners[open]).filter(|it| !it.is_empty())?;
        let spaced = inside.iter().map(|it| match is_word(it.text) {
            true => format!(" {} ", it.text),
            false => it.text.to_owned(),
        });
        Some(spaced.collect::<String>().trim().to_owned())
    }

    /// Whether `=`, `+=` or the like follows the name at `name` and its subscripts.
    fn is_assigned(&self, name: usize) -> bool {
        let mut later = std::iter::successors(Some(name + 1), |&at| Some(self.after(at)));
        let mark = later.find(|&at| self.text(at) != "[").unwrap_or(name);
        match [self.text(mark), self.text(mark + 1)] {
            ["=", next] => next != "=",
            [op, next] => next == "=" && !matches!(op, "<" | ">" | "!"),
        }
    }

    fn inner_loop(&self, position: usize, brace: usize) -> Option<LoopPlace> {
        let holds =
            |it: &&Range<usize>| brace < it.start && it.start < position && position < it.end;
        let Range { start: own, end } = *self.loops.iter().rfind(holds)?;
        let place = |at: usize| (self.tokens[at].line, self.tokens[at].file);
        let is_beside = |&start: &usize| {
            place(start) == place(own) && self.function(start).is_some_and(|it| it.0 == brace)
        };
        let starts: Vec<usize> = self.loops.iter().map(|it| it.start).filter(is_beside).collect();
        let rank = starts.partition_point(|&start| start < own);
        Some(LoopPlace {
            line: place(own).0,
            last_line: place(end - 1).0,
            rank,
            count: starts.len(),
        })
    }

    fn find_loops(&self) -> Vec<Range<usize>> {
        let (mut loops, mut tails) = (Vec::new(), HashSet::new());
        for start in 0..self.tokens.len() {
            let repeats = match self.text(start) {
                "do" => {
                    let tail = self.end(start + 1);
                    tails.insert(tail);
                    // That is how a macro makes one statement of several.
                    !(matches!(self.text(tail + 2), "0" | "false") && self.text(tail + 3) == ")")
                }
                text => text == "for" || text == "while" && !tails.contains(&start),
            };
            loops.extend(repeats.then(|| start..self.end(start)));
        }
        loops
    }

    /// The token after the statement that starts at `start`.
    fn end(&self, start: usize) -> usize {
        let end = |at: usize| deeper(|| self.end(at));
        match self.text(start) {
            "{" => self.after(start),
            "for" | "while" | "switch" => end(self.after(start + 1)),
            "do" => end(end(start + 1)),
            "if" => {
                let test = start + 1 + usize::from(self.text(start + 1) == "constexpr");
                let first = end(self.after(test));
                if self.text(first) == "else" { end(first + 1) } else { first }
            }
            _ if self.text(start + 1) == ":" && self.text(start + 2) != ":" => end(start + 2),
            _ => {
                let mut own = std::iter::successors(Some(start), |&at| Some(self.after(at)));
                let last = own.find(|&at| matches!(self.text(at), ";" | "}" | "")).unwrap_or(start);
                last + usize::from(self.text(last) == ";")
            }
        }
    }
}
