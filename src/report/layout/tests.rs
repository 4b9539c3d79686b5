//! Checks layouts by their geometry alone, and the solver against trying every value.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

#[test]
fn the_solver_finds_the_least_cost() {
    const COUNT: usize = 4;
    for seed in 0..100 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let constraint = |_| {
            let high = random.random_range(1..COUNT);
            let (distance, weight) = (random.random_range(-2..3), random.random_range(0..4));
            Constraint { low: random.random_range(0..high), high, distance, weight }
        };
        let constraints: Vec<_> = (0..5).map(constraint).collect();
        let cost = |values: &[i64]| -> Option<i64> {
            let cost = |c: &Constraint| {
                let difference = values[c.high] - values[c.low];
                (difference >= c.distance).then_some(difference * c.weight)
            };
            constraints.iter().map(cost).sum()
        };
        let every = (0..7i64.pow(4)).map(|code| [1, 7, 49, 343].map(|digit| code / digit % 7));
        let least = every.filter_map(|values| cost(&values)).min();
        assert_eq!(cost(&solve(COUNT, constraints.clone())), least, "seed {seed}");
    }
}

fn random_problem(seed: u64) -> (Vec<Rectangle>, Vec<Link>) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let count = random.random_range(8..30);
    let rectangle = |index| Rectangle {
        width: random.random_range(0..200),
        is_ordered: random.random(),
        height: random.random_range(0..80),
        side: (index < 3).then_some(Side::Top).or((index >= count - 3).then_some(Side::Bottom)),
    };
    let rectangles: Vec<_> = (0..count).map(rectangle).collect();
    let link = |_| {
        let to = random.random_range(3..count);
        let ends = [random.random_range(0..to.min(count - 3)), to];
        let [from, to] =
            ends.map(|end| (end, rectangles[end].width * random.random_range(0..3) / 2));
        Link { from, to, weight: 1 }
    };
    let links = (0..seed % 50).map(link).collect();
    (rectangles, links)
}

#[test]
fn nothing_overlaps_and_every_link_joins_its_ports() {
    for seed in 0..100 {
        let (rectangles, links) = random_problem(seed);
        let Layout { width, height, corners, routes } = layout(&rectangles, &links);
        let area = |index: usize| {
            let (x, y) = corners[index];
            [(x, y), (x + rectangles[index].width, y + rectangles[index].height)]
        };
        let touched = |[(left, top), (right, bottom)]: [Point; 2]| {
            let meets =
                |[a, b]: [Point; 2]| a.0 <= right && left <= b.0 && a.1 < bottom && top < b.1;
            (0..corners.len()).filter(|&index| meets(area(index))).collect::<Vec<_>>()
        };
        for index in 0..corners.len() {
            let [start, end] = area(index);
            assert!(start.0 >= 0 && start.1 >= 0 && end.0 <= width && end.1 <= height);
            assert!(touched([start, end]).iter().all(|&other| other == index), "seed {seed}");
        }
        for (link, route) in links.iter().zip(&routes) {
            let mut at = (corners[link.from.0].0 + link.from.1, area(link.from.0)[1].1);
            for &Bend { start, end, track } in route {
                assert!(track.is_none_or(|y| start.1 < y && y < end.1), "seed {seed}");
                assert!(start.0 == at.0 && start.1 >= at.1 && end.1 > start.1, "seed {seed}");
                let bend = [(start.0.min(end.0), start.1), (start.0.max(end.0), end.1)];
                assert!(touched([at, start]).is_empty() && touched(bend).is_empty(), "seed {seed}");
                at = end;
            }
            assert_eq!(at, (corners[link.to.0].0 + link.to.1, corners[link.to.0].1));
        }
    }
}

#[test]
fn chains_side_by_side_are_straight() {
    let rectangles = [30, 90, 50, 70, 110, 20].map(|width| Rectangle {
        width,
        height: 9,
        side: None,
        is_ordered: false,
    });
    let middle = |index: usize| (index, rectangles[index].width / 2);
    let links = [(0, 3), (1, 2), (3, 4), (2, 5)].map(|(a, b)| Link {
        from: middle(a),
        to: middle(b),
        weight: 2,
    });
    let routes = layout(&rectangles, &links).routes;
    assert!(routes.iter().flatten().all(|bend| bend.start.0 == bend.end.0), "{routes:?}");
}
