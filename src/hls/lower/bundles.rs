//! Makes one read of a bundle's loads, and one masked write of its stores.
//!
//! The read is made at the first load, if any lane is enabled, and the later loads take its bytes.
//! The write is made at the last store. An access in between that may touch the same bytes ends the
//! bundle early, as does a loop, a branch, a copy or a call. The lanes that are left start anew.

use super::access::At;
use super::{HALF, Lowering};
use crate::analysis::affine::{Atom, Located};
use crate::hls::memory::{Bundle, Lane, alignment};
use crate::ir::BinaryOp::{Add, Mul, Or, Sub};
use crate::ir::{Logic, Node, Op, Use, Value, Words};

/// The bundles of which some lanes are lowered.
#[derive(Default)]
pub(super) struct Open {
    reads: Vec<Read>,
    writes: Vec<Gathered>,
}

/// A block that has been read.
struct Read {
    leader: Node,
    memory: usize,
    block: Value,
    /// A node that stands for its enable, until all lanes are known.
    gate: Node,
    /// Those of its lanes, or none if one is always enabled.
    guards: Option<Vec<Value>>,
    /// The stores that it does not see.
    missed: Vec<Node>,
}

/// The stores of a block that is still to be written, in order.
struct Gathered {
    leader: Node,
    at: At,
    stores: Vec<Stored>,
}

#[derive(Clone, Copy)]
struct Stored {
    node: Node,
    byte: u64,
    /// Whole bytes.
    value: Value,
    guard: Option<Value>,
}

impl Lowering<'_> {
    /// Ends the bundles that the old `node`, which is lowered next, must not be moved across.
    pub(super) fn make_way(&mut self, node: Node) {
        let old = self.old;
        let is_fence = match old.op(node) {
            Some(op @ (Op::Load(..) | Op::Store(_))) => {
                return self.make_way_for_access(node, matches!(op, Op::Store(_)));
            }
            Some(Op::Call(_)) => self.layout.callee(old, node).is_some(),
            Some(op) => matches!(op, Op::MemCopy { .. } | Op::MemSet { .. }),
            None => !self.becomes_selects(node),
        };
        if is_fence {
            self.end_bundles();
        }
    }

    fn make_way_for_access(&mut self, node: Node, writes: bool) {
        let bundles = &self.layout.bundles;
        let memories = self.layout.memories(self.old.input(node, 0));
        let own = bundles.lane(node).map(|(bundle, _)| bundle.leader);
        let is_in_way = |it: &mut Gathered| {
            memories.contains(&it.at.memories[0])
                && own != Some(it.leader)
                && it.stores.iter().any(|store| bundles.may_overlap(node, store.node))
        };
        for gathered in self.open.writes.extract_if(.., is_in_way).collect::<Vec<_>>() {
            self.write_gathered(gathered);
        }
        let reads = self.open.reads.iter_mut().filter(|it| writes && memories.contains(&it.memory));
        reads.for_each(|read| read.missed.push(node));
    }

    pub(super) fn end_bundles(&mut self) {
        let Open { reads, writes } = std::mem::take(&mut self.open);
        reads.into_iter().for_each(|read| self.end_read(read));
        writes.into_iter().for_each(|gathered| self.write_gathered(gathered));
    }

    /// The `size` bytes that the old `load` gives.
    pub(super) fn load_lane(
        &mut self,
        load: Node,
        (bundle, lane): (&Bundle, &Lane),
        size: u64,
    ) -> Value {
        let known = self.open.reads.iter().position(|it| it.leader == bundle.leader);
        let mut read = known.map(|index| self.open.reads.remove(index));
        if let Some(stale) = read.take_if(|read| !self.serves(read, load)) {
            self.end_read(stale);
        }
        let mut read = read.unwrap_or_else(|| self.start_read(load, bundle, lane));
        self.enable_read(&mut read);
        let bytes = self.new.bits(read.block, 8 * lane.byte as u32, 8 * size as u32);
        self.open.reads.push(read);
        bytes
    }

    /// A read cannot wait for a guard that depends on what it gives.
    fn serves(&self, read: &Read, load: Node) -> bool {
        let awaited = self.guard.filter(|_| read.guards.is_some());
        !read.missed.iter().any(|&store| self.layout.bundles.may_overlap(load, store))
            && !awaited.is_some_and(|guard| self.new.graph.depends_on(guard, read.gate))
    }

    fn start_read(&mut self, load: Node, bundle: &Bundle, lane: &Lane) -> Read {
        let (at, no) = (self.block_at(load, bundle, lane), self.new.int(1, 0));
        let enable = self.new.value(Op::Freeze, &[no]);
        let block = self.load_piece(bundle.leader, &at, (bundle.memory, enable), (0, bundle.grain));
        let pending = self.open.writes.iter().filter(|it| it.at.memories == at.memories);
        Read {
            leader: bundle.leader,
            memory: bundle.memory,
            block,
            gate: self.new.graph.producer(enable).expect("it was just added"),
            guards: Some(Vec::new()),
            missed: pending.flat_map(|it| &it.stores).map(|store| store.node).collect(),
        }
    }

    /// Lets the guard at hand enable `read`. The gate depends on it at once, so that no two reads
    /// come to wait for each other.
    fn enable_read(&mut self, read: &mut Read) {
        match (&mut read.guards, self.guard) {
            (Some(guards), Some(guard)) if !guards.contains(&guard) => {
                guards.push(guard);
                let either = self.new.op(Or, self.new.graph.input(read.gate, 0), guard);
                self.new.graph.set_origin(Use::Input(read.gate, 0), either);
            }
            (_, Some(_)) => {}
            (guards, None) => *guards = None,
        }
    }

    fn end_read(&mut self, read: Read) {
        let any = read.guards.and_then(|guards| self.new.tree(Or, &guards));
        let enable = any.unwrap_or_else(|| self.new.int(1, 1));
        self.new.graph.divert(self.new.graph.output(read.gate, 0), enable);
    }

    /// Lets the old `store` write `value`.
    pub(super) fn store_lane(
        &mut self,
        store: Node,
        (bundle, lane): (&Bundle, &Lane),
        mut value: Value,
    ) {
        let known = self.open.writes.iter().position(|it| it.leader == bundle.leader);
        let index = known.unwrap_or_else(|| {
            let at = self.block_at(store, bundle, lane);
            self.open.writes.push(Gathered { leader: bundle.leader, at, stores: Vec::new() });
            self.open.writes.len() - 1
        });
        // Poison in one lane must not spoil the others.
        value = self.new.value(Op::Freeze, &[value]);
        value = self.new.fit(value, self.new.width(value).next_multiple_of(8));
        let stores = &mut self.open.writes[index].stores;
        stores.push(Stored { node: store, byte: lane.byte, value, guard: self.guard });
        if stores.len() == bundle.count {
            let gathered = self.open.writes.remove(index);
            self.write_gathered(gathered);
        }
    }

    fn write_gathered(&mut self, Gathered { leader, at, stores }: Gathered) {
        let logic = &mut self.new;
        let edges = stores.iter().map(|it| it.byte | u64::from(logic.width(it.value) / 8));
        let unit = edges.fold(at.align, alignment);
        let (data, guards): (Vec<_>, Vec<_>) =
            (0..at.align / unit).map(|it| latest(logic, &stores, it * unit, unit)).unzip();
        let marks = guards.iter().map(|guard| logic.resize(guard, unit as u32, true));
        let marks: Vec<Value> = marks.collect();
        let (data, marks) = (joined(logic, &data), joined(logic, &marks));
        self.store_block(leader, &at, [data, marks], unit == at.align);
    }

    /// Where the block of `access` is. Under a guard, its own address may mean nothing when only
    /// other lanes are enabled, whereas its form is theirs too.
    fn block_at(&mut self, access: Node, bundle: &Bundle, lane: &Lane) -> At {
        let pointer = self.old.input(access, 0);
        let own = match self.guard.is_some() && bundle.count > 1 {
            true => self.spell_offset(pointer, &lane.address),
            false => self.parts[&pointer][1],
        };
        let (tag, offset) = (self.parts[&pointer][0], self.new.with(Sub, own, lane.byte));
        let pointer = self.old.input(access, 0);
        At { pointer, memories: vec![bundle.memory], tag, offset, align: bundle.grain }
    }

    fn spell_offset(&mut self, pointer: Value, address: &Located) -> Value {
        let mut offset = match self.parts.get(&address.base) {
            Some(parts) => parts[1],
            None => self.new.int(HALF, self.layout.address(pointer).1),
        };
        for &(term, coefficient) in address.offset.terms() {
            let mut product = self.new.int(HALF, coefficient);
            for atom in term.scale.into_iter().chain([term.atom]) {
                if let Atom::Value(value, is_signed) = atom {
                    let factor = self.new.resize(&self.one(value), HALF, is_signed);
                    product = self.new.op(Mul, factor, product);
                }
            }
            offset = self.new.op(Add, offset, product);
        }
        offset
    }
}

/// What `stores` leave in the `size` bytes from `start` on, and whether they write those at all.
fn latest(logic: &mut Logic, stores: &[Stored], start: u64, size: u64) -> (Value, Value) {
    let mut found: Option<(Value, Value)> = None;
    for &Stored { byte, value, guard, .. } in stores {
        if !(byte..byte + u64::from(logic.width(value) / 8)).contains(&start) {
            continue;
        }
        let own = logic.bits(value, 8 * (start - byte) as u32, 8 * size as u32);
        found = Some(match (found, guard) {
            (_, None) => (own, logic.int(1, 1)),
            (None, Some(guard)) => (own, guard),
            (Some((before, is_written)), Some(guard)) => {
                (logic.choose(guard, own, before), logic.op(Or, is_written, guard))
            }
        });
    }
    found.unwrap_or_else(|| (logic.int(8 * size as u32, 0), logic.int(1, 0)))
}

/// `parts` side by side, the first in the lowest bits.
fn joined(logic: &mut Logic, parts: &[Value]) -> Value {
    if let [only] = parts {
        return *only;
    }
    let [low, high] = <[_; 2]>::from(parts.split_at(parts.len() / 2)).map(|it| joined(logic, it));
    let (start, width) = (logic.width(low), logic.width(low) + logic.width(high));
    let (low, high) = (logic.fit(low, width), logic.placed(high, start, width));
    logic.merge(low, high)
}
