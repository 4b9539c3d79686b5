//! Writes the blocks of a function: labels, phis and terminators.

use std::borrow::Cow;
use std::fmt::{self, Write};

use hashbrown::HashMap;

use super::Writer;
use super::code::{Code, End, Local, Operand, Phi, Test};
use crate::ir::Int;
use crate::llvm::flow::Flow;
use crate::llvm::quote::identifier;
use crate::llvm::types::Ty;

/// LLVM cuts longer names short, which could make two of them equal.
const LONGEST_NAME: usize = 1000;

#[derive(Clone)]
enum Label<'g> {
    Number(u32),
    Name(Cow<'g, str>),
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('%')?;
        match self {
            Label::Number(number) => number.fmt(f),
            Label::Name(name) => identifier(name).fmt(f),
        }
    }
}

pub(super) struct Body<'a, 'g> {
    pub writer: &'a mut Writer<'g>,
    pub code: &'a Code<'g>,
    flow: &'a Flow,
    names: Vec<Label<'g>>,
    /// The number of each block, or of the block that it continues.
    labels: Vec<u32>,
    /// For each switch, how many of LLVM's edges each of its own stands for.
    multiplicity: HashMap<usize, Vec<usize>>,
    /// Whether a callee may be handed a piece of this function's frame.
    pub has_frame: bool,
}

impl<'a, 'g> Body<'a, 'g> {
    pub fn new(
        writer: &'a mut Writer<'g>,
        code: &'a Code<'g>,
        flow: &'a Flow,
        has_frame: bool,
    ) -> Self {
        let (names, labels) =
            (vec![Label::Number(0); code.locals.len()], vec![0; code.blocks.len()]);
        let mut body =
            Body { writer, code, flow, names, labels, multiplicity: HashMap::new(), has_frame };
        let mut namer = Namer { next: 0, taken: HashMap::with_capacity(code.locals.len()) };
        let graph = body.writer.graph;
        let hint = |local: Local| code.locals[local.index()].name.map(|name| graph.text(name));
        for &param in &code.params {
            body.names[param.index()] = namer.label(hint(param));
        }
        for &block in &flow.order {
            body.labels[block] =
                body.continued(block).map_or_else(|| namer.number(), |it| body.labels[it]);
            let data = &code.blocks[block];
            let results = data.instructions.iter().filter_map(|it| it.result);
            for local in data.phis.iter().map(|phi| phi.result).chain(results) {
                body.names[local.index()] = namer.label(hint(local));
            }
            if let End::Branch(test) = &data.end
                && let Some((cases, default)) = body.cases(block, test)
            {
                let mut counts = vec![0; data.edges.len()];
                cases.iter().map(|case| case.1).chain([default]).for_each(|edge| counts[edge] += 1);
                body.multiplicity.insert(block, counts);
            }
        }
        body
    }

    /// The block that simply goes on with `block`.
    fn continued(&self, block: usize) -> Option<usize> {
        let [(from, _)] = self.flow.predecessors[block][..] else { return None };
        matches!(self.code.blocks[from].end, End::Jump).then_some(from)
    }

    /// The cases of a branch that is written as a switch, with their edges, and the default edge.
    fn cases(&self, block: usize, test: &Test) -> Option<(Vec<(Int, usize)>, usize)> {
        let edges = self.code.blocks[block].edges.len();
        match test.table {
            Some(table) => {
                let cases = table
                    .cases
                    .iter()
                    .filter_map(|(key, arm)| Some((key.clone(), test.edge(*arm)?)));
                Some((cases.collect(), test.edge(table.default)?))
            }
            None if edges > 2 => {
                Some(((1..edges).map(|arm| (Int::new(32, arm as i128), arm)).collect(), 0))
            }
            None => None,
        }
    }

    /// `result` is the type that the function returns.
    pub fn write(&mut self, result: Ty) -> fmt::Result {
        for &block in &self.flow.order {
            if block != 0 && self.continued(block).is_none() {
                write!(self.writer.out, "\n{}:\n", self.labels[block])?;
            }
            let data = &self.code.blocks[block];
            data.phis.iter().try_for_each(|phi| self.phi(block, phi))?;
            data.instructions.iter().try_for_each(|instruction| self.instruction(instruction))?;
            self.terminator(block, result)?;
        }
        Ok(())
    }

    pub fn spelled(&self, local: Local) -> String {
        self.names[local.index()].to_string()
    }

    pub fn local(&mut self, local: Local) -> fmt::Result {
        write!(self.writer.out, "{}", self.names[local.index()])
    }

    pub fn operand(&mut self, operand: Operand, ty: Ty) -> fmt::Result {
        match operand {
            Operand::Local(local) => self.local(local),
            Operand::Fixed(fixed) => self.writer.constant(fixed, ty),
        }
    }

    pub fn typed(&mut self, operand: Operand, ty: Ty) -> fmt::Result {
        write!(self.writer.out, "{} ", self.writer.types.display(ty))?;
        self.operand(operand, ty)
    }

    fn phi(&mut self, block: usize, phi: &Phi) -> fmt::Result {
        let ty = self.code.locals[phi.result.index()].ty;
        self.writer.out += "  ";
        self.local(phi.result)?;
        write!(self.writer.out, " = phi {}", self.writer.types.display(ty))?;
        let mut separator = " [ ";
        for (&(from, edge), &operand) in self.flow.predecessors[block].iter().zip(&phi.operands) {
            for _ in 0..self.multiplicity.get(&from).map_or(1, |counts| counts[edge]) {
                self.writer.out += std::mem::replace(&mut separator, ", [ ");
                self.operand(operand, ty)?;
                write!(self.writer.out, ", %{} ]", self.labels[from])?;
            }
        }
        self.writer.out.write_char('\n')
    }

    fn terminator(&mut self, block: usize, result: Ty) -> fmt::Result {
        let data = &self.code.blocks[block];
        match &data.end {
            End::Unreachable => self.writer.out += "  unreachable",
            End::Return(None) => self.writer.out += "  ret void",
            &End::Return(Some(value)) => {
                self.writer.out += "  ret ";
                self.typed(value, result)?;
            }
            End::Jump if self.continued(data.edges[0].target).is_some() => return Ok(()),
            End::Jump => {
                write!(self.writer.out, "  br label %{}", self.labels[data.edges[0].target])?
            }
            End::Branch(test) => self.branch(block, test)?,
        }
        let theta = data.edges.iter().find_map(|edge| edge.repeats);
        if let Some(node) = theta.and_then(|theta| self.writer.loop_node(theta)) {
            write!(self.writer.out, ", !llvm.loop !{node}")?;
        }
        self.writer.out.write_char('\n')
    }

    fn branch(&mut self, block: usize, test: &Test) -> fmt::Result {
        let ty = match test.key {
            Operand::Local(local) => self.code.locals[local.index()].ty,
            Operand::Fixed(fixed) => self.writer.constant_type(fixed),
        };
        let cases = self.cases(block, test);
        self.writer.out += if cases.is_some() { "  switch " } else { "  br " };
        self.typed(test.key, ty)?;
        let label = |edge: usize| self.labels[self.code.blocks[block].edges[edge].target];
        let out = &mut self.writer.out;
        let Some((cases, default)) = cases else {
            let no = usize::from(test.is_negated);
            return write!(out, ", label %{}, label %{}", label(1 - no), label(no));
        };
        writeln!(out, ", label %{} [", label(default))?;
        for (key, edge) in cases {
            writeln!(out, "    i{} {key}, label %{}", key.width(), label(edge))?;
        }
        out.write_str("  ]")
    }
}

/// Hands out names that are unique in a function.
struct Namer<'g> {
    next: u32,
    /// For each name, the last suffix that was tried with it.
    taken: HashMap<Cow<'g, str>, u32>,
}

impl<'g> Namer<'g> {
    fn number(&mut self) -> u32 {
        self.next += 1;
        self.next - 1
    }

    fn label(&mut self, hint: Option<&'g str>) -> Label<'g> {
        let is_usable =
            |hint: &&str| (1..LONGEST_NAME).contains(&hint.len()) && !hint.contains('\0');
        let Some(hint) = hint.filter(is_usable) else { return Label::Number(self.number()) };
        let mut name = Cow::Borrowed(hint);
        while self.taken.try_insert(name.clone(), 0).is_err() {
            let suffix = self.taken.entry(hint.into()).or_default();
            *suffix += 1;
            name = format!("{hint}.{suffix}").into();
        }
        Label::Name(name)
    }
}
