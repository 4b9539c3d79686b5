//! Proves that linear constraints have no solution in the integers.
//!
//! This is the easy half of Pugh's Omega test. Equations are solved exactly, by Euclid's algorithm
//! on their coefficients. Inequalities go through Fourier-Motzkin elimination, rounded to integers
//! at each step. What is too big to compute is dropped, which can only allow more solutions.

/// The most inequalities that elimination keeps.
const ROWS: usize = 256;

/// A constant, then a coefficient for each variable. All rows of a system are equally long.
pub(super) type Row = Vec<i128>;

/// Whether integers may exist that make each of `zero` 0 and each of `non_negative` at least 0.
pub(super) fn may_be_solvable(mut zero: Vec<Row>, mut non_negative: Vec<Row>) -> bool {
    while let Some(mut equation) = zero.pop() {
        let divisor = common_divisor(&equation);
        if equation[0].checked_rem(divisor).unwrap_or(equation[0]) != 0 {
            return false;
        }
        let variables = (1..equation.len()).filter(|&index| equation[index] != 0);
        let Some(pivot) = variables.min_by_key(|&index| equation[index].abs()) else { continue };
        let divisor = divisor * equation[pivot].signum();
        equation.iter_mut().for_each(|entry| *entry /= divisor);

        // With a pivot of 1 this removes the variable. Otherwise it renames it so that the other
        // coefficients of the equation become their remainders.
        let mut shift: Row =
            equation.iter().map(|entry| entry.div_euclid(equation[pivot])).collect();
        if equation[pivot] != 1 {
            shift[pivot] = 0;
            zero.push(equation);
        }
        for rows in [&mut zero, &mut non_negative] {
            *rows = rows.iter().filter_map(|row| combine(1, row, -row[pivot], &shift)).collect();
        }
    }
    may_all_hold(non_negative)
}

/// Whether variables within `ranges` can make all rows non-negative, if each row only bounds one
/// variable or the difference of two. That is so unless they make a cycle of negative length.
pub(super) fn differences_hold<'a>(
    rows: impl Iterator<Item = &'a Row>,
    ranges: impl Iterator<Item = (i128, i128)>,
) -> Option<bool> {
    // Each edge says that its end is at most its start plus its length. Variable 0 is zero.
    let mut edges = Vec::new();
    for row in rows {
        let (mut start, mut end) = (0, 0);
        for (index, factor) in row.iter().enumerate().skip(1) {
            match factor {
                0 => {}
                1 if start == 0 => start = index,
                -1 if end == 0 => end = index,
                _ => return None,
            }
        }
        edges.push((start, end, row[0]));
    }
    let (lows, mut highs): (Vec<_>, Vec<_>) = [(0, 0)].into_iter().chain(ranges).unzip();
    for _ in 0..=highs.len() {
        let mut is_settled = true;
        for &(start, end, length) in &edges {
            let high = highs[start].checked_add(length)?;
            if high < lows[end] {
                return Some(false);
            }
            if high < highs[end] {
                (highs[end], is_settled) = (high, false);
            }
        }
        if is_settled {
            return Some(true);
        }
    }
    Some(false)
}

fn may_all_hold(mut rows: Vec<Row>) -> bool {
    loop {
        for row in &mut rows {
            let divisor = common_divisor(row);
            if divisor == 0 && row[0] < 0 {
                return false;
            }
            row.iter_mut().for_each(|entry| *entry = entry.div_euclid(divisor.max(1)));
        }
        rows.retain(|row| row[1..].iter().any(|&entry| entry != 0));
        // Of parallel rows, the one with the least constant says the most.
        rows.sort_unstable_by(|a, b| (&a[1..], a[0]).cmp(&(&b[1..], b[0])));
        rows.dedup_by(|a, b| a[1..] == b[1..]);
        rows.truncate(ROWS);
        let Some(variable) = cheapest_variable(&rows) else { return true };
        let (bounds, mut rest): (Vec<Row>, Vec<Row>) =
            rows.into_iter().partition(|r| r[variable] != 0);
        for lower in bounds.iter().filter(|row| row[variable] > 0) {
            let uppers = bounds.iter().filter(|row| row[variable] < 0);
            rest.extend(
                uppers.filter_map(|upper| combine(-upper[variable], lower, lower[variable], upper)),
            );
        }
        rows = rest;
    }
}

/// Prefers a variable whose elimination is exact, and then one that makes few rows.
fn cheapest_variable(rows: &[Row]) -> Option<usize> {
    let cost = |variable: usize| {
        let side = |sign: i128| rows.iter().map(move |row| row[variable] * sign).filter(|&c| c > 0);
        let is_exact = side(1).all(|c| c == 1) || side(-1).all(|c| c == 1);
        (!is_exact, side(1).count() * side(-1).count())
    };
    let variables = 1..rows.first()?.len();
    variables
        .filter(|&index| rows.iter().any(|row| row[index] != 0))
        .min_by_key(|&index| cost(index))
}

fn combine(first: i128, a: &Row, second: i128, b: &Row) -> Option<Row> {
    let entry = |(&a, &b): (&i128, &i128)| {
        first.checked_mul(a)?.checked_add(second.checked_mul(b)?).filter(|&sum| sum != i128::MIN)
    };
    a.iter().zip(b).map(entry).collect()
}

/// The greatest common divisor of the coefficients, or 0 if there are none.
pub(super) fn common_divisor(row: &[i128]) -> i128 {
    row[1..].iter().fold(0, |divisor, entry| num_integer::gcd(divisor, *entry))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn agrees_with_trying_every_point() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let (mut unsolvable, mut proved) = (0, 0);
        for _ in 0..3000 {
            let mut rows = |most: usize| -> Vec<Row> {
                let count = random.random_range(0..=most);
                (0..count).map(|_| (0..4).map(|_| random.random_range(-9..=9)).collect()).collect()
            };
            let (zero, mut non_negative) = (rows(2), rows(3));
            for (variable, sign) in (1..4).flat_map(|variable| [(variable, 1), (variable, -1)]) {
                let mut row = vec![3, 0, 0, 0];
                row[variable] = sign;
                non_negative.push(row);
            }
            let is_solvable = (0..7 * 7 * 7).any(|n| {
                let point = [1, n % 7 - 3, n / 7 % 7 - 3, n / 49 - 3];
                let at = |row: &Row| row.iter().zip(point).map(|(a, x)| a * x).sum::<i128>();
                zero.iter().all(|row| at(row) == 0) && non_negative.iter().all(|row| at(row) >= 0)
            });
            let may_be = may_be_solvable(zero.clone(), non_negative.clone());
            assert!(may_be || !is_solvable, "{zero:?} {non_negative:?}");
            unsolvable += usize::from(!is_solvable);
            proved += usize::from(!may_be);
        }
        assert!(proved * 100 >= unsolvable * 95, "proved {proved} of {unsolvable}");
    }

    #[test]
    fn differences_agree_with_trying_every_point() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        for _ in 0..2000 {
            let mut rows = vec![vec![0; 4]; random.random_range(0..6)];
            for row in &mut rows {
                row[random.random_range(0..4)] += 1;
                row[random.random_range(0..4)] -= 1;
                row[0] = random.random_range(-3..=2);
            }
            let is_solvable = (0..9 * 9 * 9).any(|n| {
                let point = [1, n % 9 - 3, n / 9 % 9 - 3, n / 81 - 3];
                rows.iter().all(|row| row.iter().zip(point).map(|(a, x)| a * x).sum::<i128>() >= 0)
            });
            let found = differences_hold(rows.iter(), [(-3, 5); 3].into_iter());
            assert_eq!(found, Some(is_solvable), "{rows:?}");
        }
    }
}
