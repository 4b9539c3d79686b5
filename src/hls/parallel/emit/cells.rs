//! Keeps a cell that all lanes update in a register, so that it is read and written once for them.
//!
//! In `y[j] += a[i][j] * x[i]` with lanes from `i`, each lane adds to what the one before left.

use super::lanes::Work;
use super::{Axis, Emitter, Mask, Slot};
use crate::ir::{Node, Op};

impl Emitter<'_> {
    /// `lanes` writes the work of all places of `axis`, which is the last.
    pub(super) fn with_cells(
        &mut self,
        axis: Axis,
        (masks, work): (&[Mask], &Work),
        lanes: impl FnOnce(&mut Self),
    ) {
        let Some(masks) = self.for_any_place(masks, axis) else { return lanes(self) };
        let mut cells = Vec::new();
        for &store in &work.nodes {
            let Some(accesses) = self.cell(store, axis, work) else { continue };
            let slot = self.slot_of(self.survey.accesses[&store].ty, "cell", &[]);
            self.masked(&masks, &mut |this| this.move_cell(store, &slot, false));
            self.scope.cells.extend(accesses.into_iter().map(|it| (it, slot.clone())));
            cells.push((store, slot));
        }
        lanes(self);
        self.scope.cells.retain(|_, own| cells.iter().all(|(_, slot)| slot != own));
        for (store, slot) in cells {
            self.masked(&masks, &mut |this| this.move_cell(store, &slot, true));
        }
    }

    /// The accesses of the cell that `store` writes, if it is the same for all lanes and `work` uses
    /// nothing else of its memory.
    fn cell(&mut self, store: Node, axis: Axis, work: &Work) -> Option<Vec<Node>> {
        let (old, survey) = (self.old, self.survey);
        let model = survey.accesses.get(&store).filter(|it| it.touch.writes)?;
        let is_fixed = !self.scope.cells.contains_key(&store)
            && self.is_spelled(&model.at)
            && !self.translate(&model.at.offset).atoms().any(|it| it == axis.atom);
        let memories = is_fixed.then(|| survey.memories_of(store))?;
        let is_rival =
            |node: &Node| survey.memories_of(*node).iter().any(|it| memories.contains(it));
        let accesses: Vec<Node> =
            work.nodes.iter().flat_map(|&it| old.within(it)).filter(is_rival).collect();
        let is_same = |node: &Node| {
            survey.accesses.get(node).is_some_and(|it| it.at == model.at && it.ty == model.ty)
        };
        (accesses.len() > 1 && accesses.iter().all(is_same)).then_some(accesses)
    }

    /// Reads the cell of the old load or store `node` into `slot`, or writes it `back`.
    pub(super) fn move_cell(&mut self, node: Node, slot: &Slot, back: bool) {
        let Some(&(Op::Load(_, access) | Op::Store(access))) = self.old.op(node) else {
            unreachable!("it is an access")
        };
        self.new.location = self.old.location(node);
        let address = self.address_of(node).expect("its address is spelled");
        self.exchange(slot, (address, access.align), back);
    }
}
