//! Finds the loads of an innermost loop that read a sliding window.
//!
//! All but one of them read what another did some columns, rows or planes earlier. If the loops
//! start that much sooner, one load and a chain of line buffers serve them all.

use indexmap::IndexMap;

use super::freedom::is_branch;
use super::sizes::Limits;
use super::survey::Survey;
use crate::analysis::affine::{Affine, Atom, Located};
use crate::analysis::nest::{holds, is_regular, varies};
use crate::ir::Node;

/// The most loops that slide one window, and how far it may reach along each.
const MOST_DIMENSIONS: usize = 4;
const WIDEST: i128 = 256;
/// The most elements in one line buffer, which for three dimensions is a plane.
const LONGEST_LINE: u64 = 1 << 16;
/// What a side that only the call knows is taken to be at most, in two, three and four dimensions.
const SIDES: [u64; MOST_DIMENSIONS - 1] = [4096, 256, 40];

/// The windows of one innermost loop.
#[derive(Clone, Debug)]
pub(super) struct Windows {
    /// The loops that slide them, outermost first.
    pub slides: Vec<Slide>,
    pub windows: Vec<Window>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slide {
    pub theta: Node,
    /// How many iterations sooner it starts, and the most that it has with those.
    pub lead: u64,
    pub length: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Window {
    /// The corner that is read first.
    pub corner: Located,
    /// Each load, with how many iterations of each loop it is behind that.
    pub taps: Vec<(Node, Vec<u64>)>,
}

/// Those of the most dimensions that `leaf` has.
pub(super) fn find(survey: &Survey, leaf: Node) -> Option<Windows> {
    all(survey, leaf).find(Windows::fits)
}

/// Adds the limits on sizes that would give windows their line buffers, and tells if there are any.
pub(super) fn limit_lines(survey: &Survey, limits: &mut Limits) -> bool {
    let before = limits.clone();
    let widest = survey.leaves.iter().filter_map(|&leaf| all(survey, leaf).next());
    for Windows { slides, .. } in widest.filter(|it| !it.fits()) {
        let each = SIDES[slides.len() - 2];
        slides[1..]
            .iter()
            .for_each(|it| survey.limit_count(limits, it.theta, each.saturating_sub(it.lead)));
    }
    *limits != before
}

impl Windows {
    fn fits(&self) -> bool {
        let lengths = self.slides[1..].iter().map(|it| it.length);
        lengths.fold(1, u64::saturating_mul) <= LONGEST_LINE
    }
}

/// Those of `leaf` in each number of dimensions, the most first.
fn all(survey: &Survey, leaf: Node) -> impl Iterator<Item = Windows> {
    let mut loops: Vec<Node> = survey.loops_around(leaf).take(MOST_DIMENSIONS).collect();
    loops.reverse();
    (0..loops.len()).filter_map(move |first| along(survey, &loops[first..]))
}

fn along(survey: &Survey, loops: &[Node]) -> Option<Windows> {
    let windows = is_box(survey, loops).then(|| windows(survey, loops))?;
    let slide = |(at, &theta): (usize, &Node)| {
        let lead = windows.iter().flat_map(|it| &it.taps).map(|tap| tap.1[at]).max()?;
        let last = survey.range(Atom::Iteration(theta)).and_then(|it| u64::try_from(it.1).ok());
        Some(Slide { theta, lead, length: last.unwrap_or(u64::MAX).saturating_add(1 + lead) })
    };
    let slides: Vec<Slide> = loops.iter().enumerate().map(slide).collect::<Option<_>>()?;
    (slides[0].lead > 0).then_some(Windows { slides, windows })
}

/// Whether each of `loops` has the same iterations whenever the one around it has any.
fn is_box(survey: &Survey, loops: &[Node]) -> bool {
    let (graph, outermost) = (&survey.graph, loops[0]);
    let is_steady =
        |theta: Node, atom| atom == Atom::Iteration(theta) || !varies(graph, outermost, atom);
    let is_fixed = |node: Node| match graph.is_theta(node) {
        true => survey.bound(node).is_some_and(|it| it.atoms().all(|atom| is_steady(node, atom))),
        false => {
            is_branch(graph, node) && !holds(graph, outermost, graph.source(graph.input(node, 0)))
        }
    };
    let mut inner = graph.ancestors(loops[loops.len() - 1]).take_while(|&it| it != outermost);
    survey.is_plain(outermost) && is_fixed(outermost) && inner.all(is_fixed)
}

fn windows(survey: &Survey, loops: &[Node]) -> Vec<Window> {
    let (graph, outermost) = (&survey.graph, loops[0]);
    let uses = graph.within(outermost).flat_map(|node| survey.uses(node));
    let written: Vec<usize> = uses.filter(|it| it.1).map(|it| it.0).collect();
    let mut tracks = IndexMap::<_, Vec<(Node, Vec<i128>)>>::new();
    let is_steady = |atom: Atom| !varies(graph, outermost, atom);
    let is_plain =
        |form: &&Affine| form.atoms().all(|it| matches!(it, Atom::Iteration(_)) || is_steady(it));
    for node in graph.within(loops[loops.len() - 1]) {
        let Some(access) = survey.accesses.get(&node) else { continue };
        let at = &access.at;
        let fixed = at.offset.partition(|it, _| !matches!(it.atom, Atom::Iteration(_))).0;
        let is_apt = survey.memories_of(node).iter().all(|it| !written.contains(it))
            && !holds(graph, outermost, at.base)
            && is_regular(graph, outermost, &fixed)
            && at.offset.terms().iter().flat_map(|(term, _)| term.scale).all(is_steady)
            && survey.guards(node).is_some_and(|all| all.iter().all(is_plain));
        if let Some((origin, steps)) = is_apt.then(|| steps(&at.offset, loops)).flatten() {
            tracks.entry((at.base, access.ty, origin)).or_default().push((node, steps));
        }
    }
    tracks
        .into_values()
        .filter(|taps| taps.len() > 1)
        .filter_map(|it| window(survey, loops, it))
        .collect()
}

/// How far `offset` moves in an iteration of `theta`.
fn stride(offset: &Affine, theta: Node) -> Affine {
    let own = offset.partition(|term, _| term.atom == Atom::Iteration(theta)).0;
    own.substituted(|atom| (atom == Atom::Iteration(theta)).then(|| Affine::constant(1)))
}

/// `offset` as another that is so many iterations of each loop behind it.
fn steps(offset: &Affine, loops: &[Node]) -> Option<(Affine, Vec<i128>)> {
    let strides: Vec<Affine> = loops.iter().map(|&theta| stride(offset, theta)).collect();
    let single = |it: &Affine| if let [only] = *it.terms() { Some(only) } else { None };
    let terms: Vec<_> = strides.iter().map(single).collect::<Option<_>>()?;
    let (mut origin, mut steps) = (offset.clone(), vec![0; loops.len()]);
    let mut order: Vec<usize> = (0..loops.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(terms[at].1.abs()));
    for (rank, &at) in order.iter().enumerate() {
        let (term, factor) = terms[at];
        let own = origin.terms().iter().find(|it| it.0 == term).map_or(0, |it| it.1);
        // A longer stride leaves what is nearest to 0 for the shorter ones.
        let has_shorter = order[rank + 1..].iter().any(|&it| terms[it].0 == term);
        steps[at] = (own + if has_shorter { factor.abs() / 2 } else { 0 }).div_euclid(factor);
        origin = origin.add(-steps[at], &strides[at]);
    }
    Some((origin, steps))
}

fn window(survey: &Survey, loops: &[Node], taps: Vec<(Node, Vec<i128>)>) -> Option<Window> {
    let foremost = |at: usize| taps.iter().map(|tap| tap.1[at]).max();
    let foremost: Vec<i128> = (0..loops.len()).map(foremost).collect::<Option<_>>()?;
    let delays = |(load, steps): &(Node, Vec<i128>)| {
        let behind = foremost.iter().zip(steps).map(|(first, own)| first - own);
        Some((
            *load,
            behind.map(|it| (it < WIDEST).then_some(it as u64)).collect::<Option<Vec<_>>>()?,
        ))
    };
    let taps: Vec<(Node, Vec<u64>)> = taps.iter().map(delays).collect::<Option<_>>()?;
    let mut corner = survey.accesses[&taps[0].0].at.clone();
    for (&theta, &delay) in loops.iter().zip(&taps[0].1) {
        corner.offset = corner.offset.clone().add(delay.into(), &stride(&corner.offset, theta));
    }
    Some(Window { corner, taps })
}
