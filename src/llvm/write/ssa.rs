//! Replaces variables by values, with a phi only where different ones meet and are read.
//!
//! A read walks back to the edges that assign the variable, and leaves a phi at each join on the
//! way. Phis that turn out to have one value, or to repeat another, are then removed.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::Writer;
use super::code::{Code, Local, Operand, Phi, Role};
use crate::ir::Constant;
use crate::llvm::flow::{Ascent, Flow};

pub(super) fn place_phis<'g>(writer: &Writer<'g>, code: &mut Code<'g>, flow: &Flow) {
    let (mut assigned, mut is_bypassed) = (HashMap::new(), vec![false; code.locals.len()]);
    for (block, data) in code.blocks.iter_mut().enumerate() {
        for (index, edge) in data.edges.iter_mut().enumerate() {
            for (to, from) in std::mem::take(&mut edge.copies) {
                assigned.insert((block as u32, index as u32, to), from);
                is_bypassed[to.index()] |= edge.target != code.locals[to.index()].home;
            }
        }
    }
    let first_phi = code.locals.len();
    let (ascent, known) = (Ascent::new(flow), HashMap::new());
    let mut search =
        Search { code, flow, ascent, assigned, is_bypassed, known, wanted: Vec::new() };
    for &block in &flow.order {
        let mut data = std::mem::take(&mut search.code.blocks[block].instructions);
        let mut end = std::mem::take(&mut search.code.blocks[block].end);
        for operand in data.iter_mut().flat_map(|it| &mut it.operands).chain(end.operand()) {
            *operand = search.value(*operand, block);
        }
        (search.code.blocks[block].instructions, search.code.blocks[block].end) = (data, end);
    }
    let mut operands = Vec::new();
    while let Some(&(variable, block)) = search.wanted.get(operands.len()) {
        let edges = flow.predecessors[block].iter();
        operands
            .push(edges.map(|&edge| search.value(search.across(variable, edge), edge.0)).collect());
    }
    let replaced = vec![None; operands.len()];
    Phis { writer, code, flow, first: first_phi, operands, replaced }.finish();
}

struct Search<'a, 'g> {
    code: &'a mut Code<'g>,
    flow: &'a Flow,
    ascent: Ascent<'a>,
    /// What each edge assigns.
    assigned: HashMap<(u32, u32, Local), Operand>,
    /// Whether an edge to another block than its own assigns the variable.
    is_bypassed: Vec<bool>,
    known: HashMap<(Local, usize), Operand>,
    /// The variable and the block of each phi.
    wanted: Vec<(Local, usize)>,
}

impl Search<'_, '_> {
    /// What `variable` is after an edge, in terms of what holds before it.
    fn across(&self, variable: Local, (block, edge): (usize, usize)) -> Operand {
        let assigned = self.assigned.get(&(block as u32, edge as u32, variable));
        assigned.copied().unwrap_or(Operand::Local(variable))
    }

    /// The value that `operand` has in `block`.
    fn value(&mut self, mut operand: Operand, mut block: usize) -> Operand {
        let mut passed = Vec::new();
        let value = loop {
            operand = self.code.real(operand);
            let Operand::Local(variable) = operand else { break operand };
            let data = &self.code.locals[variable.index()];
            if data.role == Role::Value {
                break operand;
            }
            block = self.skip_back(variable, block);
            if let Some(&known) = self.known.get(&(variable, block)) {
                break known;
            }
            passed.push((variable, block));
            if let [edge] = self.flow.predecessors[block][..] {
                (operand, block) = (self.across(variable, edge), edge.0);
            } else {
                self.wanted.push((variable, block));
                break Operand::Local(self.code.local(data.ty, data.name, Role::Value, block));
            }
        };
        self.known.extend(passed.into_iter().map(|key| (key, value)));
        value
    }

    /// An earlier block in which `variable` is plainly the same. Only edges from before its own
    /// block assign it, so it is the same in every dominator that does not come before that block.
    fn skip_back(&self, variable: Local, block: usize) -> usize {
        let home = self.code.locals[variable.index()].home;
        if !self.is_bypassed[variable.index()] {
            return home;
        }
        if self.code.is_irreducible || block == home {
            return block;
        }
        self.ascent.highest(block, |above| self.code.blocks[above].position >= home)
    }
}

/// The new phis, which are the locals from `first` on.
struct Phis<'a, 'g> {
    writer: &'a Writer<'g>,
    code: &'a mut Code<'g>,
    flow: &'a Flow,
    first: usize,
    operands: Vec<Vec<Operand>>,
    replaced: Vec<Option<Operand>>,
}

impl Phis<'_, '_> {
    fn finish(mut self) {
        self.remove_needless();
        let mut blocks = std::mem::take(&mut self.code.blocks);
        for (index, operands) in std::mem::take(&mut self.operands).into_iter().enumerate() {
            if self.replaced[index].is_none() {
                let (result, operands) = (self.local(index), operands.into_iter());
                let phi = Phi { result, operands: operands.map(|it| self.resolve(it)).collect() };
                blocks[self.code.locals[result.index()].home].phis.push(phi);
            }
        }
        for block in &mut blocks {
            let operands = block.instructions.iter_mut().flat_map(|it| &mut it.operands);
            for operand in operands.chain(block.end.operand()) {
                *operand = self.resolve(*operand);
            }
        }
        self.code.blocks = blocks;
    }

    fn local(&self, phi: usize) -> Local {
        Local((self.first + phi) as u32)
    }

    fn phi(&self, operand: Operand) -> Option<usize> {
        let Operand::Local(local) = operand else { return None };
        local.index().checked_sub(self.first)
    }

    fn resolve(&mut self, operand: Operand) -> Operand {
        let mut value = operand;
        while let Some(next) = self.phi(value).and_then(|phi| self.replaced[phi]) {
            value = next;
        }
        let mut on_the_way = operand;
        while let Some(phi) = self.phi(on_the_way).filter(|_| on_the_way != value) {
            on_the_way = self.replaced[phi].replace(value).unwrap_or(value);
        }
        value
    }

    fn remove_needless(&mut self) {
        let count = self.operands.len();
        let mut users = vec![Vec::new(); count];
        for (user, operands) in self.operands.iter().enumerate() {
            operands.iter().filter_map(|&it| self.phi(it)).for_each(|phi| users[phi].push(user));
        }
        let mut pending: VecDeque<usize> = (0..count).rev().collect();
        let (mut is_pending, mut seen) = (vec![true; count], HashMap::new());
        while let Some(phi) = pending.pop_front() {
            is_pending[phi] = false;
            let operands = std::mem::take(&mut self.operands[phi]).into_iter();
            self.operands[phi] = operands.map(|it| self.resolve(it)).collect();
            let (own, home) =
                (Operand::Local(self.local(phi)), self.code.locals[self.first + phi].home);
            let value = self.only_value(phi, home).unwrap_or_else(|| {
                let twin = *seen.entry((home, self.operands[phi].clone())).or_insert(own);
                self.resolve(twin)
            });
            if value == own {
                continue;
            }
            self.replaced[phi] = Some(value);
            let mut moved = std::mem::take(&mut users[phi]);
            for &user in &moved {
                if self.replaced[user].is_none() && !std::mem::replace(&mut is_pending[user], true)
                {
                    pending.push_back(user);
                }
            }
            if let Some(heir) = self.phi(value) {
                if moved.len() > users[heir].len() {
                    std::mem::swap(&mut moved, &mut users[heir]);
                }
                users[heir].append(&mut moved);
            }
        }
    }

    /// The value that a phi has whenever it is defined, if that value is available in its place.
    fn only_value(&self, phi: usize, home: usize) -> Option<Operand> {
        let own = Operand::Local(self.local(phi));
        let mut others = self.operands[phi].iter().copied().filter(|&it| it != own);
        let mut defined = others.clone().filter(|&it| !self.writer.is_undefined(it));
        let undef = others.find(|&it| self.writer.as_data(it) == Some(&Constant::Undef));
        let Some(value) = defined.next() else {
            return undef.or(self.operands[phi].iter().copied().find(|&it| it != own));
        };
        let is_available = match value {
            Operand::Local(local) => {
                let block = self.code.locals[local.index()].home;
                // It may be poison, which is worse than `undef`.
                undef.is_none() && block != home && self.flow.dominates(block, home)
            }
            Operand::Fixed(_) => !self.writer.as_data(value).is_some_and(Constant::holds_poison),
        };
        (is_available && defined.all(|it| it == value)).then_some(value)
    }
}
