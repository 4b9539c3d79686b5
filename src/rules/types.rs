//! Type inference: which widths from 1 to 64 the values of a rule can have together.

use std::ops::ControlFlow;

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use crate::ir::mask;

/// A type variable.
pub(super) type Ty = usize;

/// A width for each type variable, or 0 where none is chosen yet.
pub(super) type Typing = SmallVec<[u32; 8]>;

/// A set of widths, in which bit 0 stands for `i1`.
pub(super) type Widths = u64;

pub(super) fn only(width: u32) -> Widths {
    1 << (width - 1)
}

pub(super) fn from(width: u32) -> Widths {
    u64::MAX.unbounded_shl(width - 1)
}

fn below(width: u32) -> Widths {
    !from(width)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Types {
    pub widths: SmallVec<[Widths; 8]>,
    /// Pairs of which the first is strictly the narrower.
    pub narrower: SmallVec<[(Ty, Ty); 2]>,
    /// How many variables the source and target have. Any others get the most bits that they can.
    pub varying: usize,
}

impl Types {
    pub(super) fn widest(&self, ty: Ty) -> u32 {
        64 - self.widths[ty].leading_zeros()
    }

    /// Calls `visit` with each typing and its greatest width, those with the least first.
    pub(super) fn each<B>(
        &self,
        visit: impl FnMut(u32, &Typing) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.each_of(1..=64, visit)
    }

    /// Like [`Types::each`], for these greatest widths.
    pub(super) fn each_of<B>(
        &self,
        mut widths: impl Iterator<Item = u32>,
        mut visit: impl FnMut(u32, &Typing) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut typing = Typing::from_elem(0, self.widths.len());
        widths.try_for_each(|widest| self.extend(&mut typing, 0, widest, &mut visit))
    }

    fn extend<B>(
        &self,
        typing: &mut Typing,
        ty: Ty,
        widest: u32,
        visit: &mut impl FnMut(u32, &Typing) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let can_reach = |later: Ty| self.widths[later] & only(widest) != 0;
        if !typing.contains(&widest) && !(ty..self.varying).any(can_reach)
            || (ty..self.varying).any(|later| self.widths[later] & mask(widest) == 0)
        {
            return ControlFlow::Continue(());
        }
        if ty == self.varying {
            let mut full = typing.clone();
            return if self.complete(&mut full) {
                visit(widest, &full)
            } else {
                ControlFlow::Continue(())
            };
        }
        let open = self.open(typing, ty);
        for width in (1..=widest).filter(|&width| open & only(width) != 0) {
            typing[ty] = width;
            self.extend(typing, ty + 1, widest, visit)?;
        }
        typing[ty] = 0;
        ControlFlow::Continue(())
    }

    /// Gives the most bits to each variable that has none, and tells whether the typing is allowed.
    pub(super) fn complete(&self, typing: &mut Typing) -> bool {
        (0..typing.len()).all(|ty| {
            let open = self.open(typing, ty);
            if typing[ty] == 0 {
                typing[ty] = 64 - open.leading_zeros();
            }
            open != 0 && open & only(typing[ty]) != 0
        })
    }

    /// The widths that `ty` can have, given those of the others that are chosen.
    fn open(&self, typing: &Typing, ty: Ty) -> Widths {
        self.narrower.iter().fold(self.widths[ty], |open, &(narrow, wide)| match () {
            () if narrow == ty && typing[wide] != 0 => open & below(typing[wide]),
            () if wide == ty => open & from(typing[narrow] + 1),
            () => open,
        })
    }

    /// Removes the widths that are in no typing, and tells whether any typing is left.
    pub(super) fn tighten(&mut self) -> bool {
        loop {
            let before = self.widths.clone();
            for &(narrow, wide) in &self.narrower {
                self.widths[narrow] &= below((64 - self.widths[wide].leading_zeros()).max(1));
                self.widths[wide] &= from(self.widths[narrow].trailing_zeros() + 2);
            }
            if self.widths == before {
                return !self.widths.contains(&0);
            }
        }
    }
}

/// Constraints as they are gathered.
pub(super) struct Inference {
    classes: UnionFind<Ty>,
    /// Valid at each class's representative.
    widths: Vec<Widths>,
    narrower: Vec<(Ty, Ty)>,
}

impl Inference {
    pub(super) fn new() -> Inference {
        Inference {
            classes: UnionFind::with_capacity(16),
            widths: Vec::with_capacity(16),
            narrower: Vec::new(),
        }
    }

    pub(super) fn fresh(&mut self, widths: Widths) -> Ty {
        self.widths.push(widths);
        self.classes.new_set()
    }

    /// Takes in another rule's variables, and returns what is added to their numbers.
    pub(super) fn include(&mut self, types: &Types) -> Ty {
        let offset = self.widths.len();
        types.widths.iter().for_each(|&widths| _ = self.fresh(widths));
        self.narrower.extend(types.narrower.iter().map(|&(a, b)| (a + offset, b + offset)));
        offset
    }

    pub(super) fn widths(&self, ty: Ty) -> Widths {
        self.widths[self.classes.find(ty)]
    }

    /// Like the next, this tells whether a width is left.
    pub(super) fn restrict(&mut self, ty: Ty, widths: Widths) -> bool {
        let left = &mut self.widths[self.classes.find_mut(ty)];
        *left &= widths;
        *left != 0
    }

    pub(super) fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let both = self.widths(a) & self.widths(b);
        self.classes.union(a, b);
        self.restrict(a, both)
    }

    pub(super) fn narrower(&mut self, narrow: Ty, wide: Ty) {
        self.narrower.push((narrow, wide));
    }

    /// Numbers the classes in the order of `slots`, those that are marked as varying first. There
    /// is no result if no typing exists.
    pub(super) fn finish(mut self, mut slots: SmallVec<[(&mut Ty, bool); 32]>) -> Option<Types> {
        let mut numbers: SmallVec<[Option<Ty>; 32]> = SmallVec::from_elem(None, self.widths.len());
        let mut types = Types::default();
        let mut number = |ty: Ty, types: &mut Types| {
            let class = self.classes.find_mut(ty);
            *numbers[class].get_or_insert_with(|| {
                types.widths.push(self.widths[class]);
                types.widths.len() - 1
            })
        };
        for is_varying in [true, false] {
            for (ty, _) in slots.iter_mut().filter(|slot| slot.1 == is_varying) {
                **ty = number(**ty, &mut types);
            }
            if is_varying {
                types.varying = types.widths.len();
            }
        }
        for &(narrow, wide) in &self.narrower {
            let pair = (number(narrow, &mut types), number(wide, &mut types));
            if !types.narrower.contains(&pair) {
                types.narrower.push(pair);
            }
        }
        types.tighten().then_some(types)
    }
}
