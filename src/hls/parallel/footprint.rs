//! The elements of one array that some loops read and write, as a box of subscripts.
//!
//! The dimensions follow from the strides of the accesses, so `a[i * 64 + j]` has the same two as
//! `a[i][j]`. Within the box, polygons tell exactly which elements are read and which are written.
//! A length of rows that only the call knows, as in `a[i * n + j]`, counts as a huge constant.

use std::collections::BTreeSet;

use super::polygon::Polygon;
use crate::analysis::affine::{Affine, Atom};

/// Stands for that length. No constant offset comes near it.
const HUGE: i128 = 1 << 66;

/// One access. The loops that it is in, within the tile's time, are the `Iteration`s in its forms.
pub(super) struct Use {
    pub offset: Affine,
    /// When it runs.
    pub domain: Polygon,
    pub writes: bool,
}

pub(super) struct Footprint {
    /// The offset of the element whose subscripts are all 0.
    origin: Affine,
    /// The length of rows that only the call knows.
    scale: Option<Atom>,
    /// The one with the shortest stride first.
    pub dimensions: Vec<Dimension>,
    /// Those of each access.
    pub subscripts: Vec<Vec<Affine>>,
    pub read: Vec<Polygon>,
    pub written: Vec<Polygon>,
}

#[derive(Clone, Copy)]
pub(super) struct Dimension {
    /// Stands for the subscript in the polygons.
    pub atom: Atom,
    pub stride: i128,
    pub length: i128,
}

pub(super) type Range<'a> = &'a dyn Fn(Atom) -> Option<(i128, i128)>;

fn is_inner(atom: Atom) -> bool {
    matches!(atom, Atom::Iteration(_))
}

impl Footprint {
    /// Of elements with `size` bytes. It has no more dimensions than there are `atoms` for them.
    pub fn of(uses: &[Use], size: i128, atoms: &[Atom], range: Range) -> Option<Footprint> {
        let is_common =
            |term, factor| uses.iter().all(|it| it.offset.terms().contains(&(term, factor)));
        let is_outer = |atom: Atom| !is_inner(atom) && atom != Atom::One;
        let mut origin = uses[0]
            .offset
            .partition(|term, factor| {
                (is_outer(term.atom) || term.atom == Atom::One && term.scale.is_some())
                    && is_common(term, factor)
            })
            .0;
        let offsets = Vec::from_iter(uses.iter().map(|it| it.offset.clone().add(-1, &origin)));
        let scale = offsets.iter().flat_map(Affine::terms).find_map(|(term, _)| term.scale);
        let offsets: Vec<Affine> =
            offsets.iter().map(|it| without_scale(it, scale)).collect::<Option<_>>()?;
        let strides = strides(&offsets, size);
        if offsets.iter().any(|it| it.divisor() % size != 0) || strides.len() > atoms.len() {
            return None;
        }

        let split = uses
            .iter()
            .zip(&offsets)
            .map(|(it, offset)| subscripts(it, offset, &strides, atoms[0], range));
        let mut split: Vec<Vec<(Affine, (i128, i128))>> = split.collect::<Option<_>>()?;
        let mut dimensions = Vec::new();
        for (at, (&stride, &atom)) in strides.iter().zip(atoms).enumerate() {
            let (low, high) =
                split.iter().map(|it| it[at].1).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            split.iter_mut().for_each(|it| it[at].0 = it[at].0.clone().shifted(-low));
            origin = origin.plus(low, &with_scale(Atom::One, stride, scale))?;
            dimensions.push(Dimension {
                atom,
                stride,
                length: Some(high - low + 1).filter(|&it| it > 0)?,
            });
        }
        let subscripts =
            split.into_iter().map(|it| it.into_iter().map(|it| it.0).collect()).collect();
        let mut this = Footprint {
            origin,
            scale,
            dimensions,
            subscripts,
            read: Vec::new(),
            written: Vec::new(),
        };
        (0..uses.len()).try_for_each(|at| this.add(&uses[at], at, range))?;
        // What is written must have one place in the box.
        let is_nested =
            this.dimensions.windows(2).all(|it| it[0].length * it[0].stride <= it[1].stride);
        (this.written.is_empty() || is_nested && scale.is_none()).then_some(this)
    }

    /// The offset of the element whose subscripts are the atoms of the dimensions.
    pub fn offset(&self) -> Affine {
        let steps = self.dimensions.iter().map(|it| with_scale(it.atom, it.stride, self.scale));
        steps.fold(self.origin.clone(), |sum, step| sum.add(1, &step))
    }

    fn add(&mut self, access: &Use, index: usize, range: Range) -> Option<()> {
        let mut points = access.domain.clone();
        self.dimensions
            .iter()
            .zip(&self.subscripts[index])
            .for_each(|(it, form)| points.equate(it.atom, form));
        let mut polygon = points.shadow(|atom| !is_inner(atom)).filter(|it| it.1)?.0;
        let in_box =
            |atom| self.dimensions.iter().find(|it| it.atom == atom).map(|it| (0, it.length - 1));
        polygon.retain(|side| {
            side.range(|it| in_box(it).or_else(|| range(it))).is_none_or(|it| it.0 < 0)
        });
        let all = if access.writes { &mut self.written } else { &mut self.read };
        if !all.iter().any(|other| polygon.is_inside(other)) {
            all.retain(|other| !other.is_inside(&polygon));
            all.push(polygon);
        }
        Some(())
    }

    pub fn elements(&self) -> i128 {
        self.dimensions.iter().fold(1, |all, it| all.saturating_mul(it.length))
    }
}

/// `form` with `scale` taken for `HUGE`, if it has no other.
fn without_scale(form: &Affine, scale: Option<Atom>) -> Option<Affine> {
    form.terms().iter().try_fold(Affine::default(), |sum, &(term, factor)| {
        let unit = if term.scale.is_some() { HUGE } else { 1 };
        let is_known = term.scale.is_none() || term.scale == scale;
        sum.plus(factor, &Affine::of(term.atom, unit)).filter(|_| is_known)
    })
}

/// `atom` times `stride`, with `scale` in the place of `HUGE` again.
fn with_scale(atom: Atom, stride: i128, scale: Option<Atom>) -> Affine {
    let rows = (stride + HUGE / 2).div_euclid(HUGE);
    match scale.and_then(|scale| Affine::of(atom, rows).scaled(scale)) {
        Some(scaled) => Affine::of(atom, stride - rows * HUGE).add(1, &scaled),
        None => Affine::of(atom, stride),
    }
}

/// Each is a multiple of the one before. A diagonal's is not, and so moves two subscripts.
fn strides(offsets: &[Affine], size: i128) -> Vec<i128> {
    let terms = offsets.iter().flat_map(Affine::terms).filter(|it| is_inner(it.0.atom));
    let mut strides = vec![size];
    for stride in terms.map(|it| it.1.abs()).collect::<BTreeSet<_>>() {
        let last = strides[strides.len() - 1];
        strides.extend((stride > last && stride % last == 0).then_some(stride));
    }
    strides
}

/// Those of an access, each with its bounds. All but the last start within the next one's stride.
fn subscripts(
    access: &Use,
    offset: &Affine,
    strides: &[i128],
    unknown: Atom,
    range: Range,
) -> Option<Vec<(Affine, (i128, i128))>> {
    let ((varying, constant), mut forms) =
        (offset.without_constant(), vec![Affine::default(); strides.len()]);
    for &(term, mut factor) in varying.terms() {
        for (form, stride) in forms.iter_mut().zip(strides).rev() {
            *form = form.clone().add(factor / stride, &Affine::of(term.atom, 1));
            factor %= stride;
        }
    }
    let mut carry = constant / strides[0];
    let settle = |(at, form): (usize, Affine)| {
        let (mut points, form) = (access.domain.clone(), form.shifted(carry));
        points.equate(unknown, &form);
        let (low, high) = points.bounds(unknown, range)?;
        let row = strides.get(at + 1).map(|next| next / strides[at]);
        carry = row.map_or(0, |row| low.div_euclid(row));
        let back = carry * row.unwrap_or(0);
        Some((form.shifted(-back), (low - back, high - back)))
    };
    forms.into_iter().enumerate().map(settle).collect()
}
