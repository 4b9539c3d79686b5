//! Orders and dominators of a control flow graph whose entry is block 0.

/// Stands for the rank or dominator of a block that cannot be reached.
const NONE: usize = usize::MAX;

/// What can be reached from the entry, and how.
pub(super) struct Flow {
    /// The reachable blocks in reverse postorder: only edges that close a cycle go backwards.
    pub order: Vec<usize>,
    /// Each block's place in `order`.
    pub rank: Vec<usize>,
    /// For each block, the source and index of the edges into it, by the sources' rank.
    pub predecessors: Vec<smallvec::SmallVec<[(usize, usize); 2]>>,
    /// Each block's immediate dominator. The entry is its own.
    pub dominator: Vec<usize>,
    /// The numbers that a preorder walk of the dominator tree gives to each block's subtree.
    subtree: Vec<std::ops::Range<usize>>,
}

/// Climbs the dominator tree in logarithmic time, by Myers's skew-binary jumps.
pub(super) struct Ascent<'a> {
    dominator: &'a [usize],
    /// For each block, a dominator further up.
    jump: Vec<usize>,
}

impl Ascent<'_> {
    pub fn new(flow: &Flow) -> Ascent<'_> {
        let (mut jump, mut depth) = (vec![0; flow.rank.len()], vec![0; flow.rank.len()]);
        for &block in &flow.order[1..] {
            let (above, far) = (flow.dominator[block], jump[flow.dominator[block]]);
            let is_even = depth[above] - depth[far] == depth[far] - depth[jump[far]];
            (jump[block], depth[block]) =
                (if is_even { jump[far] } else { above }, depth[above] + 1);
        }
        Ascent { dominator: &flow.dominator, jump }
    }

    /// The highest dominator of `block` that passes `test`, or else `block`. Above one that fails,
    /// all do.
    pub fn highest(&self, mut block: usize, test: impl Fn(usize) -> bool) -> usize {
        while block != 0
            && let Some(up) =
                [self.jump[block], self.dominator[block]].into_iter().find(|&it| test(it))
        {
            block = up;
        }
        block
    }
}

impl Flow {
    /// `target` gives the target of a block's edge, or `None` past its last edge.
    pub fn new(blocks: usize, target: impl Fn(usize, usize) -> Option<usize>) -> Flow {
        let (mut order, mut rank) = (Vec::with_capacity(blocks), vec![NONE; blocks]);
        // The first edge is followed first and the others backwards, so that in the end a branch's
        // true side comes before its false one, and a switch's cases in order before its default.
        let edges = |block: usize| {
            let count = (0..).map_while(|edge| target(block, edge)).count();
            (0..count).take(1).chain((1..count).rev())
        };
        let mut path = vec![(0, edges(0))];
        rank[0] = 0;
        while let Some((block, rest)) = path.last_mut() {
            let Some(next) = rest.next().and_then(|edge| target(*block, edge)) else {
                order.push(*block);
                path.pop();
                continue;
            };
            if std::mem::replace(&mut rank[next], 0) == NONE {
                path.push((next, edges(next)));
            }
        }
        order.reverse();
        let mut predecessors = vec![smallvec::SmallVec::new(); blocks];
        for (place, &block) in order.iter().enumerate() {
            rank[block] = place;
            for (edge, next) in (0..).map_while(|edge| target(block, edge)).enumerate() {
                predecessors[next].push((block, edge));
            }
        }
        let (dominator, subtree) = (vec![NONE; blocks], vec![0..1; blocks]);
        let mut flow = Flow { order, rank, predecessors, dominator, subtree };
        flow.find_dominators();
        flow
    }

    pub fn reaches(&self, block: usize) -> bool {
        self.rank[block] != NONE
    }

    /// Whether an edge between these reachable blocks closes a cycle.
    pub fn goes_back(&self, from: usize, to: usize) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// Whether every path to the reachable block `b` passes through `a`, or ends there.
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.reaches(a) && self.subtree[a].contains(&self.subtree[b].start)
    }

    /// Cooper, Harvey and Kennedy's iteration. It starts with the forward edges alone, which is
    /// already the answer unless a loop has several entries.
    fn find_dominators(&mut self) {
        self.dominator[0] = 0;
        while self.refine_dominators() {
            self.number_subtrees();
            let is_settled = |&block: &usize| {
                let dominator = self.dominator[block];
                self.predecessors[block].iter().all(|&(from, _)| self.dominates(dominator, from))
            };
            if self.order.iter().all(is_settled) {
                return;
            }
        }
    }

    fn refine_dominators(&mut self) -> bool {
        let mut changed = false;
        for &block in &self.order[1..] {
            // Latest first, so that a ladder of branches is climbed once.
            let sources = self.predecessors[block].iter().rev().map(|&(from, _)| from);
            let known = sources.filter(|&from| self.dominator[from] != NONE);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
                    *later = self.dominator[*later];
                }
                a
            });
            let common = common.expect("an earlier block leads here");
            changed |= std::mem::replace(&mut self.dominator[block], common) != common;
        }
        changed
    }

    fn number_subtrees(&mut self) {
        let mut size = vec![1; self.rank.len()];
        for &block in self.order[1..].iter().rev() {
            size[self.dominator[block]] += size[block];
        }
        // Each range grows as the block's children take their share.
        self.subtree[0] = 0..1;
        for &block in &self.order[1..] {
            let start = self.subtree[self.dominator[block]].end;
            self.subtree[self.dominator[block]].end += size[block];
            self.subtree[block] = start..start + 1;
        }
    }
}
