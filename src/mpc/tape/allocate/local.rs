//! Allocates one class under a limit, block by block, and adds the spills, reloads and
//! recomputations.
//!
//! The registers that colouring leaves in a block are a cache. When it is full, what can be
//! recomputed goes first, and then what is needed last. A part of a vector that is not in the cache
//! passes through registers that it holds for one step, so a vector may be wider than the file. A
//! value that crosses blocks without keeping its registers is stored as soon as it is made.

use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::blocks::{self, Block, LiveRange};
use super::colour::{self, Colouring};
use super::space::Space;
use super::{Allocation, Goal};
use crate::mpc::tape::code::{Code, Inst, Site, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::Reg;

const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Vector {
    /// Its first register, while all of it is in registers.
    base: Option<u32>,
    /// Whether those are its colour in this block, rather than part of the cache.
    is_coloured: bool,
    /// Its place among the spill slots, once it has one.
    slot: Option<u32>,
    crosses_blocks: bool,
    /// Whether each write must reach memory at once.
    writes_through: bool,
    has_been_computed: bool,
    /// The instruction that next mentions it.
    next_mention: u32,
}

pub(super) fn allocate(before: &Allocation, goal: &Goal<'_>, tables: &mut Tables) -> Allocation {
    let mut blocks = blocks::blocks(&before.code);
    let ranges = blocks::live_ranges(&before.code, &mut blocks, goal, tables);
    let colouring = colour::colour(&ranges, &blocks, goal);
    let mut cache = Cache {
        before,
        goal,
        tables,
        next_mentions: next_mentions(&before.code, tables),
        vectors: vec![Vector::default(); tables.vectors.len()],
        free: Space::default(),
        victims: BTreeSet::new(),
        passing: HashMap::new(),
        slots: Space::default(),
        site: 0,
        after: Allocation {
            registers: before.registers,
            added: before.added,
            ..Allocation::default()
        },
    };
    cache.after.registers[goal.class as usize] = 0;
    for (range, &is_whole) in ranges.iter().zip(&colouring.is_whole) {
        let vector = &mut cache.vectors[range.vector.vector()];
        vector.crosses_blocks = true;
        vector.writes_through = !is_whole && goal.recipe(range.vector.vector()).is_none();
    }
    let plan = Plan { blocks, ranges, colouring };
    (0..plan.blocks.len()).for_each(|block| cache.block(&plan, block));
    let Cache { after, slots, .. } = cache;
    tables.reserve(goal.class, slots.end);
    after
}

/// For each operand, by slot, the first instruction of the next step that mentions its vector.
fn next_mentions(code: &Code, tables: &Tables) -> Vec<u32> {
    let mut upcoming = vec![NEVER; tables.vectors.len()];
    let mut next = vec![NEVER; code.operands().len()];
    for step in code.steps().collect::<Vec<_>>().into_iter().rev() {
        let slots = code.slots(step.clone());
        slots.clone().for_each(|slot| next[slot] = upcoming[code.operands()[slot].vector()]);
        slots.for_each(|slot| upcoming[code.operands()[slot].vector()] = step.start as u32);
    }
    next
}

struct Plan {
    blocks: Vec<Block>,
    ranges: Vec<LiveRange>,
    colouring: Colouring,
}

impl Plan {
    /// The vectors to fetch into their registers for `block`: inside it, or else ahead of the loop
    /// that it starts, if the way around the loop keeps them there.
    fn fetches(&self, block: usize, ahead: bool) -> impl Iterator<Item = (Reg, u32)> {
        let members = self.colouring.by_block[block].iter();
        let fetched = members.filter(move |member| {
            let lacks =
                |&from: &usize| self.colouring.by_block[from].binary_search(member).is_err();
            let predecessors = &self.blocks[block].predecessors;
            let kept_around =
                predecessors.last().is_some_and(|last| *last >= block && !lacks(last));
            self.ranges[member.0].born < block
                && predecessors.iter().any(lacks)
                && kept_around == ahead
        });
        fetched.map(|&(range, base)| (self.ranges[range].vector, base))
    }

    /// Whether `block` ends a loop throughout which `member` has the same registers.
    fn holds_throughout_loop(&self, block: usize, member: (usize, u32)) -> bool {
        let holds = |block: usize| self.colouring.by_block[block].binary_search(&member).is_ok();
        self.blocks[block].jumps_back_to.is_some_and(|start| (start..block).all(holds))
    }
}

struct Cache<'a> {
    before: &'a Allocation,
    goal: &'a Goal<'a>,
    tables: &'a Tables,
    next_mentions: Vec<u32>,
    vectors: Vec<Vector>,
    free: Space,
    /// The cached vectors that the current step does not need, the best to evict last.
    victims: BTreeSet<(bool, u32, usize)>,
    /// The operands that hold registers for the current step only.
    passing: HashMap<Reg, u32>,
    slots: Space,
    site: Site,
    after: Allocation,
}

impl Cache<'_> {
    fn block(&mut self, plan: &Plan, number: usize) {
        let coloured = plan.colouring.by_block[number]
            .iter()
            .map(|&(range, base)| (base, plan.ranges[range].vector));
        let mut coloured: Vec<(u32, Reg)> = coloured.collect();
        coloured.sort_unstable();
        self.free = Space::default();
        let mut next = 0;
        for &(base, reg) in &coloured {
            let vector = &mut self.vectors[reg.vector()];
            (vector.base, vector.is_coloured) = (Some(base), true);
            if next < base {
                self.free.give(next, base - next);
            }
            next = base + reg.cells();
        }
        if next < self.goal.limit {
            self.free.give(next, self.goal.limit - next);
        }

        plan.fetches(number, false).for_each(|(reg, base)| self.fetch(reg, base));
        let steps = &plan.blocks[number].steps;
        let postponed = self.postpone_stores(plan, number);
        let end = steps.last().map_or(0, |step| step.end as u32);
        for step in steps {
            let first = self.before.code.get(step.start);
            self.site = first.site;
            if let Op::Loop(_) = first.op {
                plan.fetches(number + 1, true).for_each(|(reg, base)| self.fetch(reg, base));
            }
            if !self.is_left_to_its_users(first) {
                self.step(step.clone(), end);
            }
        }
        while self.evict() {}
        for (range, base) in postponed {
            let LiveRange { vector, blocks, .. } = &plan.ranges[range];
            self.vectors[vector.vector()].writes_through = true;
            if blocks.end > number + 1 {
                self.spill(*vector, base);
            }
        }
        for (_, reg) in coloured {
            let vector = &mut self.vectors[reg.vector()];
            (vector.base, vector.is_coloured) = (None, false);
        }
    }

    /// If `block` ends a loop, its variables that stay in registers all the way round need to reach
    /// memory only after it. Returns their ranges and registers.
    fn postpone_stores(&mut self, plan: &Plan, block: usize) -> Vec<(usize, u32)> {
        let insts = plan.blocks[block].steps.iter().map(|step| self.before.code.get(step.start));
        let assigned: HashSet<Reg> =
            insts.filter(|inst| inst.op == Op::Assign).map(|inst| inst.results[0]).collect();
        let mut members = plan.colouring.by_block[block].clone();
        members.retain(|&member| {
            let reg = plan.ranges[member.0].vector;
            assigned.contains(&reg)
                && plan.holds_throughout_loop(block, member)
                && std::mem::take(&mut self.vectors[reg.vector()].writes_through)
        });
        members
    }

    /// Whether `inst` makes a value that will be computed where it is needed instead.
    fn is_left_to_its_users(&self, inst: Inst<'_>) -> bool {
        inst.results.first().is_some_and(|result| {
            let vector = result.vector();
            result.class() == self.goal.class
                && self.goal.recipe(vector).is_some()
                && !self.vectors[vector].is_coloured
        })
    }

    fn step(&mut self, step: Range<usize>, block_end: u32) {
        let (code, class) = (&self.before.code, self.goal.class);
        let members = || step.clone().map(|index| code.get(index));
        let args =
            || members().flat_map(|inst| inst.args).copied().filter(|reg| reg.class() == class);
        let results =
            || members().flat_map(|inst| inst.results).copied().filter(|reg| reg.class() == class);
        for reg in args().chain(results()) {
            self.victims.remove(&self.rank(reg.vector()));
        }
        if self.make_room(args(), results()).is_none() {
            // The step's own operands have broken up the space. From an empty cache they fit.
            self.release_passing();
            args().chain(results()).for_each(|reg| self.offer(reg.vector()));
            while self.evict() {}
            self.free.tidy();
            self.make_room(args(), results()).expect("the block reserves room for its widest step");
        }

        for index in step.clone() {
            let inst = code.get(index);
            self.after.code.push_member(inst, index > step.start);
            for (reg, &place) in inst.operands().zip(self.before.places_of(index)) {
                let place = if reg.class() == class { self.use_place(reg) } else { place };
                self.after.places.push(place);
            }
        }
        results().for_each(|result| self.keep(result));
        self.release_passing();
        for slot in code.slots(step.clone()).filter(|&slot| code.operands()[slot].class() == class)
        {
            self.retire(code.operands()[slot], self.next_mentions[slot], block_end);
        }
    }

    /// Finds registers for all operands, and fetches the arguments.
    fn make_room(
        &mut self,
        args: impl Iterator<Item = Reg>,
        results: impl Iterator<Item = Reg>,
    ) -> Option<()> {
        for (reg, is_arg) in args.map(|reg| (reg, true)).chain(results.map(|reg| (reg, false))) {
            if self.place(reg).is_some() {
                continue;
            }
            let base = loop {
                match self.free.take(reg.cells()) {
                    Some(base) => break base,
                    None if self.evict() => {}
                    None => return None,
                }
            };
            if is_arg {
                self.fetch(reg, base);
            }
            if is_arg && reg == self.tables.whole(reg) {
                self.vectors[reg.vector()].base = Some(base);
            } else {
                self.passing.insert(reg, base);
            }
        }
        Some(())
    }

    fn place(&self, reg: Reg) -> Option<u32> {
        let cached = || self.vectors[reg.vector()].base.map(|base| base + reg.first_cell());
        self.passing.get(&reg).copied().or_else(cached)
    }

    fn use_place(&mut self, reg: Reg) -> u32 {
        let place = self.place(reg).expect("each operand has registers");
        self.count_registers(reg, place);
        place
    }

    fn count_registers(&mut self, reg: Reg, place: u32) {
        let used = &mut self.after.registers[self.goal.class as usize];
        *used = (place + reg.cells()).max(*used);
    }

    /// Sees to it that a new `result` outlasts its step.
    fn keep(&mut self, result: Reg) {
        let place = self.use_place(result);
        let vector = &mut self.vectors[result.vector()];
        vector.has_been_computed = true;
        if result == self.tables.whole(result) && self.passing.remove(&result).is_some() {
            vector.base = Some(place);
        }
        if vector.writes_through || vector.base.is_none() {
            self.spill(result, place);
        }
    }

    fn release_passing(&mut self) {
        let mut passing: Vec<(u32, u32)> =
            self.passing.drain().map(|(reg, base)| (base, reg.cells())).collect();
        passing.sort_unstable();
        passing.into_iter().for_each(|(base, cells)| self.free.give(base, cells));
    }

    /// Keeps the vector of `reg` for its `next` mention, if that is in this block.
    fn retire(&mut self, reg: Reg, next: u32, block_end: u32) {
        let (vector, cells) = (&mut self.vectors[reg.vector()], self.tables.whole(reg).cells());
        vector.next_mention = next;
        if next < block_end {
            return self.offer(reg.vector());
        }
        if let Some(base) = vector.base.take_if(|_| !vector.is_coloured) {
            self.free.give(base, cells);
        }
        if let Some(slot) = vector.slot.take_if(|_| !vector.crosses_blocks) {
            self.slots.give(slot, cells);
        }
    }

    fn rank(&self, vector: usize) -> (bool, u32, usize) {
        (self.goal.recipe(vector).is_some(), self.vectors[vector].next_mention, vector)
    }

    /// Lets `vector` be evicted, if it is in the cache.
    fn offer(&mut self, vector: usize) {
        if self.vectors[vector].base.is_some() && !self.vectors[vector].is_coloured {
            self.victims.insert(self.rank(vector));
        }
    }

    /// Frees the registers of one vector, if there is one to evict.
    fn evict(&mut self) -> bool {
        let Some((recomputable, _, vector)) = self.victims.pop_last() else { return false };
        let reg = self.tables.vectors[vector];
        let base = self.vectors[vector].base.take().expect("a victim is in registers");
        if !recomputable && self.vectors[vector].slot.is_none() {
            self.spill(reg, base);
        }
        self.free.give(base, reg.cells());
        true
    }

    fn spill(&mut self, reg: Reg, place: u32) {
        let op = Op::Spill(self.transfer(reg));
        self.after.added.spills += 1;
        self.add(Inst { op, results: &[], args: &[reg], site: self.site }, place);
    }

    fn fetch(&mut self, reg: Reg, place: u32) {
        let op = if let Some(op) = self.goal.recipe(reg.vector()) {
            let again = std::mem::replace(&mut self.vectors[reg.vector()].has_been_computed, true);
            self.after.added.recomputations += u64::from(again);
            op
        } else {
            self.after.added.reloads += 1;
            Op::Reload(self.transfer(reg))
        };
        self.count_registers(reg, place);
        self.add(Inst { op, results: &[reg], args: &[], site: self.site }, place);
    }

    /// Counts a move of `reg` to or from memory, and returns its address there.
    fn transfer(&mut self, reg: Reg) -> u32 {
        self.after.added.recomputable_transfers +=
            u64::from(self.goal.tags[reg.vector()].is_some());
        let cells = self.tables.whole(reg).cells();
        let slot =
            *self.vectors[reg.vector()].slot.get_or_insert_with(|| self.slots.take_or_grow(cells));
        self.tables.memory[self.goal.class as usize].saturating_add(slot + reg.first_cell())
    }

    fn add(&mut self, inst: Inst<'_>, place: u32) {
        self.after.code.push(inst);
        self.after.places.push(place);
    }
}
