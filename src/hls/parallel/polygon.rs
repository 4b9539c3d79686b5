//! Sets of integer points, as the forms that are at least 0 on them, and their shadows.

use std::collections::BTreeMap;

use crate::analysis::affine::{Affine, Atom};

/// With more sides than this, a shadow is given up.
const MOST_SIDES: usize = 64;

/// Each side is a form without its constant, and that constant.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Polygon(BTreeMap<Affine, i128>);

impl Polygon {
    /// Keeps the points at which `form` is at least 0.
    pub fn cut(&mut self, form: &Affine) {
        let (varying, constant) = form.without_constant();
        let divisor = varying.divisor().max(1);
        if varying != Affine::default() || constant < 0 {
            let own = self.0.entry(varying.over(divisor)).or_insert(i128::MAX);
            *own = constant.div_euclid(divisor).min(*own);
        }
    }

    /// Keeps those at which `atom` equals `form`.
    pub fn equate(&mut self, atom: Atom, form: &Affine) {
        let difference = Affine::of(atom, 1).add(-1, form);
        self.cut(&Affine::default().add(-1, &difference));
        self.cut(&difference);
    }

    pub fn confine(&mut self, atom: Atom, (low, high): (i128, i128)) {
        self.cut(&Affine::of(atom, 1).shifted(-low));
        self.cut(&Affine::of(atom, -1).shifted(high));
    }

    pub fn sides(&self) -> impl Iterator<Item = Affine> {
        self.0.iter().map(|(varying, &constant)| varying.clone().shifted(constant))
    }

    /// Whether each side of `other` is one of its own, or lies beyond one.
    pub fn is_inside(&self, other: &Polygon) -> bool {
        other.0.iter().all(|(varying, far)| self.0.get(varying).is_some_and(|near| near <= far))
    }

    pub fn retain(&mut self, keep: impl Fn(&Affine) -> bool) {
        self.0.retain(|varying, constant| keep(&varying.clone().shifted(*constant)));
    }

    /// Its shadow on the atoms that `stay`, by Fourier and Motzkin's method, and whether each point
    /// of that has one of its own behind it.
    pub fn shadow(&self, stay: impl Fn(Atom) -> bool) -> Option<(Polygon, bool)> {
        let (mut shadow, mut is_exact) = (self.clone(), true);
        while let Some(atom) = { shadow.0.keys().flat_map(Affine::atoms).find(|&it| !stay(it)) } {
            let (bounds, others): (Vec<_>, Vec<_>) =
                shadow.sides().partition(|it| it.coefficient(atom) != 0);
            let (lower, upper): (Vec<_>, Vec<_>) =
                bounds.iter().partition(|it| it.coefficient(atom) > 0);
            shadow = Polygon::default();
            others.iter().for_each(|side| shadow.cut(side));
            for (low, high) in
                lower.iter().flat_map(|low| upper.iter().map(move |high| (low, high)))
            {
                let (up, down) = (low.coefficient(atom), -high.coefficient(atom));
                is_exact &= up == 1 || down == 1;
                shadow.cut(&Affine::default().plus(down, low)?.plus(up, high)?);
            }
            if shadow.0.len() > MOST_SIDES {
                return None;
            }
        }
        Some((shadow, is_exact))
    }

    /// Bounds on `atom`, given the `range` of any other that has one.
    pub fn bounds(
        &self,
        atom: Atom,
        range: impl Fn(Atom) -> Option<(i128, i128)>,
    ) -> Option<(i128, i128)> {
        let mut all = self.clone();
        for other in self.0.keys().flat_map(Affine::atoms).filter(|&it| it != atom) {
            range(other).into_iter().for_each(|range| all.confine(other, range));
        }
        let sides = all.shadow(|it| it == atom)?.0.0;
        Some((-*sides.get(&Affine::of(atom, 1))?, *sides.get(&Affine::of(atom, -1))?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use slotmap::KeyData;

    use super::*;

    proptest! {
        #[test]
        fn an_exact_shadow_has_just_the_points_with_one_behind_them(
            sides in prop::collection::vec((-2..3i128, -2..3i128, -6..7i128), 1..4),
        ) {
            let [x, y] = [1, 2].map(|it| Atom::Iteration(KeyData::from_ffi(it).into()));
            let mut polygon = Polygon::default();
            polygon.confine(y, (-5, 5));
            sides.iter().for_each(|&(a, b, c)| polygon.cut(&Affine::of(x, a).add(b, &Affine::of(y, 1)).shifted(c)));
            let (shadow, is_exact) = polygon.shadow(|it| it == x).unwrap();
            for at in -20..20 {
                let is_behind = (-5..=5).any(|y| sides.iter().all(|(a, b, c)| a * at + b * y + c >= 0));
                let is_in = shadow.sides().all(|it| it.range(|_| Some((at, at))).unwrap().0 >= 0);
                prop_assert!(is_in == is_behind || is_in && !is_exact);
            }
        }
    }
}
