//! Proves an allocation right by running it on symbols, in the manner of regalloc2's checker.
//!
//! A symbol is one cell of a virtual vector. The state says which symbol each register and spill
//! slot certainly holds. An instruction must find the symbols of its arguments in their places, and
//! leaves those of its results. Spills and reloads copy symbols. Where paths meet, only what both
//! agree on is kept, and loops run until that changes nothing.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::mpc::tape::Error;
use crate::mpc::tape::allocate::Allocation;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::{Class, Reg};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Class, u32),
    Memory(Class, u32),
}

/// A vector, and the number of one of its cells.
type Symbol = (usize, u32);
type State = HashMap<Place, Symbol>;

pub(in crate::mpc::tape) fn check_allocation(
    before: &Code,
    after: &Allocation,
    tables: &Tables,
) -> Result<(), Error> {
    let mut run = Run { after, state: State::new(), copies: HashMap::new() };
    let fail = |inst: Inst<'_>, problem: String| tables.malformed(inst.site, problem);
    if let Some(inst) = before.iter().chain(after.code.iter()).find(|&inst| !run.obeys_tags(inst)) {
        return Err(fail(inst, format!("{:?} does not make what its tag says", inst.results)));
    }
    let is_fixed = |inst: &Inst<'_>| {
        let recomputable = inst.results.first().is_some_and(|&result| after.tag(result).is_some());
        !recomputable && !matches!(inst.op, Op::Spill(_) | Op::Reload(_))
    };
    if !before.iter().filter(is_fixed).eq(after.code.iter().filter(is_fixed)) {
        return Err(tables.malformed(0, "allocation has changed the instructions".into()));
    }

    let steps: Vec<Range<usize>> = after.code.steps().collect();
    let (mut other_arms, mut loops) = (Vec::new(), Vec::new());
    let mut headers: HashMap<usize, State> = HashMap::new();
    let mut next = 0;
    while let Some(step) = steps.get(next) {
        let inst = after.code.get(step.start);
        run.step(step.clone()).map_err(|problem| fail(inst, problem))?;
        match inst.op {
            Op::If(_) => other_arms.push(run.state.clone()),
            Op::Else => std::mem::swap(other_arms.last_mut().expect("scopes nest"), &mut run.state),
            Op::EndIf => drop(meet(&mut run.state, &other_arms.pop().expect("scopes nest"))),
            Op::Loop(_) => {
                if let Some(known) = headers.get(&next) {
                    meet(&mut run.state, known);
                }
                headers.insert(next, run.state.clone());
                loops.push(next);
            }
            Op::EndLoop => {
                let start = loops.pop().expect("scopes nest");
                if meet(headers.get_mut(&start).expect("the loop has begun"), &run.state) {
                    run.state = headers[&start].clone();
                    next = start;
                    continue;
                }
            }
            _ => {}
        }
        next += 1;
    }
    Ok(())
}

/// Keeps in `state` what `other` agrees with, and tells whether anything went.
fn meet(state: &mut State, other: &State) -> bool {
    let before = state.len();
    state.retain(|place, symbol| other.get(place) == Some(symbol));
    state.len() < before
}

struct Run<'a> {
    after: &'a Allocation,
    state: State,
    /// The places that a symbol has been spilled or reloaded to, or assigned in, on any path.
    copies: HashMap<Symbol, HashSet<Place>>,
}

impl Run<'_> {
    /// Whether a recomputable result comes from its tag, or from a copy of the same.
    fn obeys_tags(&self, inst: Inst<'_>) -> bool {
        inst.results.iter().all(|&result| match (self.after.tag(result), inst.op) {
            (None, _) | (_, Op::Reload(_)) => true,
            (Some(tag), Op::Move | Op::Assign) => {
                let aligned = inst.args[0].span().start == result.span().start;
                self.after.tag(inst.args[0]) == Some(tag)
                    && (aligned || matches!(tag, Op::Constant(_)))
            }
            (Some(tag), op) => tag == op && op.is_recomputable(),
        })
    }

    fn step(&mut self, step: Range<usize>) -> Result<(), String> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for index in step.clone() {
            let inst = self.after.code.get(index);
            for (position, (reg, &first)) in
                inst.operands().zip(self.after.places_of(index)).enumerate()
            {
                if first + reg.cells() > self.after.registers[reg.class() as usize] {
                    return Err(format!("{reg:?} lies beyond the registers"));
                }
                let list = if position < inst.results.len() { &mut writes } else { &mut reads };
                list.extend(
                    cells(reg, first)
                        .map(|(at, symbol)| (Place::Register(reg.class(), at), symbol)),
                );
            }
        }
        let inst = self.after.code.get(step.start);
        let memory = |reg: Reg, address: u32| {
            cells(reg, address).map(move |(at, _)| Place::Memory(reg.class(), at))
        };
        match inst.op {
            Op::Spill(address) => {
                memory(inst.args[0], address)
                    .zip(reads)
                    .for_each(|(to, (from, _))| self.copy(from, to));
            }
            Op::Reload(address) => {
                memory(inst.results[0], address)
                    .zip(writes)
                    .for_each(|(from, (to, _))| self.copy(from, to));
            }
            _ => self.execute(inst, &reads, &writes)?,
        }
        Ok(())
    }

    fn execute(
        &mut self,
        inst: Inst<'_>,
        reads: &[(Place, Symbol)],
        writes: &[(Place, Symbol)],
    ) -> Result<(), String> {
        let expect_reads = |state: &State, when: &str| match reads
            .iter()
            .find(|(place, symbol)| state.get(place) != Some(symbol))
        {
            Some((_, (vector, cell))) => Err(format!("cell {cell} of %{vector} is lost {when}")),
            None => Ok(()),
        };
        expect_reads(&self.state, "before it is read")?;
        for &(place, symbol) in writes {
            // Other vectors keep their value, or get a new one only where paths have met.
            if inst.op == Op::Assign && self.after.tag(inst.results[0]).is_none() {
                let copies = self.copies.entry(symbol).or_default();
                for stale in copies.iter() {
                    if self.state.get(stale) == Some(&symbol) {
                        self.state.remove(stale);
                    }
                }
                copies.insert(place);
            }
            self.state.insert(place, symbol);
        }
        if writes.iter().any(|(place, symbol)| self.state.get(place) != Some(symbol)) {
            return Err("two results share a register".into());
        }
        if inst.reads_before_writing() {
            Ok(())
        } else {
            expect_reads(&self.state, "while it is read")
        }
    }

    fn copy(&mut self, from: Place, to: Place) {
        if let Some(&symbol) = self.state.get(&from) {
            self.state.insert(to, symbol);
            self.copies.entry(symbol).or_default().insert(to);
        } else {
            self.state.remove(&to);
        }
    }
}

/// The symbols of `reg`, each with its number counted from `first`.
fn cells(reg: Reg, first: u32) -> impl Iterator<Item = (u32, Symbol)> {
    (0..reg.cells()).map(move |cell| (first + cell, (reg.vector(), reg.first_cell() + cell)))
}
