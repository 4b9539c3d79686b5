//! The arithmetic of banks: which one a word is in, and where in it.
//!
//! A cut deals blocks of `granule` words out to its banks in turn. Further cuts, with smaller
//! granules, do the same within each block.

use crate::analysis::affine::{Affine, Atom};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::hls) struct Cut {
    pub granule: u64,
    pub banks: u64,
}

/// Where an affine index falls in one cut. Its block is `round * banks + turn`.
#[derive(Clone, Debug)]
pub(in crate::hls) struct Digit {
    pub round: Affine,
    /// It is never negative, and may be past the last bank.
    pub turn: Affine,
    pub last_turn: u64,
}

impl Cut {
    /// The words in each bank, if `cuts` split so many.
    pub fn share(words: u64, cuts: &[Cut]) -> u64 {
        match cuts {
            [] => words,
            [cut, rest @ ..] => {
                words.div_ceil(cut.granule * cut.banks) * Cut::share(cut.granule, rest)
            }
        }
    }

    /// The bank of the word at `index`, and its index there.
    pub fn locate(index: u64, cuts: &[Cut]) -> (u64, u64) {
        let [cut, rest @ ..] = cuts else { return (0, index) };
        let (block, (bank, within)) = (index / cut.granule, Cut::locate(index % cut.granule, rest));
        let round = block / cut.banks;
        (block % cut.banks + cut.banks * bank, round * Cut::share(cut.granule, rest) + within)
    }

    /// The same for a form: its digit in each cut, and its index within the last block. That takes
    /// the `range` of each atom that moves it by less than a round.
    pub fn digits(
        index: &Affine,
        cuts: &[Cut],
        range: &impl Fn(Atom) -> Option<(i128, i128)>,
    ) -> Option<(Vec<Digit>, Affine)> {
        let (mut digits, mut index) = (Vec::new(), index.clone());
        for cut in cuts {
            let (block, within, last) = divide(&index, cut.granule, range)?;
            if last >= cut.granule {
                return None;
            }
            let (round, turn, last_turn) = divide(&block, cut.banks, range)?;
            digits.push(Digit { round, turn, last_turn });
            index = within;
        }
        Some((digits, index))
    }

    /// The banks that an index with these `digits` may be in.
    pub fn reached(digits: &[Digit], cuts: &[Cut]) -> Vec<u64> {
        let ([digit, later @ ..], [cut, rest @ ..]) = (digits, cuts) else { return vec![0] };
        let (varying, first) = digit.turn.without_constant();
        let step = num_integer::gcd(varying.divisor(), cut.banks.into());
        let own =
            (0..cut.banks.min(digit.last_turn + 1)).filter(|&it| (first - it as i128) % step == 0);
        let others = Cut::reached(later, rest);
        own.flat_map(|own| others.iter().map(move |other| own + cut.banks * other)).collect()
    }
}

/// `form` as `quotient * divisor + rest`, and the most that `rest` can be. Its least is from 0 up to
/// the divisor.
fn divide(
    form: &Affine,
    divisor: u64,
    range: &impl Fn(Atom) -> Option<(i128, i128)>,
) -> Option<(Affine, Affine, u64)> {
    let divisor = i128::from(divisor);
    let (whole, rest) =
        form.partition(|term, factor| term.scale.is_none() && factor % divisor == 0);
    let (low, high) = rest.range(range)?;
    let carry = Affine::constant(low.div_euclid(divisor));
    let last = u32::try_from(high - low + low.rem_euclid(divisor)).ok()?;
    Some((whole.over(divisor).plus(1, &carry)?, rest.plus(-divisor, &carry)?, last.into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ir::Node;

    fn cuts() -> impl Strategy<Value = Vec<Cut>> {
        (1..5u64, 1..5u64, 1..14u64, 1..4u64).prop_map(|(granule, banks, more, outer)| {
            vec![Cut { granule: granule + more, banks: outer }, Cut { granule, banks }]
        })
    }

    proptest! {
        #[test]
        fn each_word_has_a_place_of_its_own(cuts in cuts(), words in 1..200u64) {
            let places: hashbrown::HashSet<_> = (0..words).map(|it| Cut::locate(it, &cuts)).collect();
            prop_assert_eq!(places.len() as u64, words);
            prop_assert!(places.iter().all(|it| it.1 < Cut::share(words, &cuts)));
        }

        #[test]
        fn a_form_reaches_the_banks_of_its_values(cuts in cuts(), step in -30..30i128, start in 90..130i128) {
            let form = Affine::of(Atom::Iteration(Node::default()), step).plus(1, &Affine::constant(start));
            if let Some((digits, _)) = Cut::digits(&form.unwrap(), &cuts, &|_| Some((0, 3))) {
                let reached = Cut::reached(&digits, &cuts);
                prop_assert!((0..4).all(|it| reached.contains(&Cut::locate((start + step * it) as u64, &cuts).0)));
            }
        }
    }
}
