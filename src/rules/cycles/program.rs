//! A small concrete program that rules are replayed on.

use std::fmt;

use smallvec::SmallVec;

use crate::analysis::Facts;
use crate::ir::Flags;
use crate::prove::solve::{Model, Term, Terms};
use crate::prove::words::Known;
use crate::rules::apply::{Atom, Build, Code, Instruction};
use crate::rules::meaning::{self, Meaning};
use crate::rules::opcode::{FLAGS, Opcode};
use crate::rules::print::{head, literal};
use crate::rules::rule::{Id, Kind, Rule};

/// More uses from outside count as this many, so that a program has only so many states.
const MOST_USES: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Program {
    values: Vec<Value>,
    /// What each value is called. It keeps that while the program changes around it.
    labels: Vec<usize>,
    next_label: usize,
    pub root: Id,
    /// Whether the analyses know every value. Otherwise they know nothing.
    is_analyzed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    form: Form,
    /// The width, and the bits if they are known.
    known: Known,
    /// How often code that is not shown uses it.
    outside: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    Input(Flags),
    Atom(Atom),
    Instruction(Instruction<Id>),
}

impl Program {
    /// The source of `rule`, as `model` fills it in.
    pub(super) fn new(
        rule: &Rule,
        meaning: &Meaning,
        terms: &mut Terms,
        model: &Model,
        is_analyzed: bool,
    ) -> Program {
        let mut program = Program {
            values: Vec::new(),
            labels: Vec::new(),
            next_label: 0,
            root: rule.source,
            is_analyzed,
        };
        for (id, node) in rule.nodes[..rule.created.start].iter().enumerate() {
            let known = terms.evaluate(meaning.values[id], model);
            let mut holds = |question: &dyn Fn(&mut Terms) -> Term| {
                let term = question(terms);
                terms.evaluate(term, model).bits == 1
            };
            let extra = FLAGS
                .iter()
                .map(|flag| flag.1)
                .filter(|&flag| holds(&|terms| meaning::has_flag(terms, id, flag)))
                .collect();
            let form = match node.kind {
                Kind::Input if !holds(&|terms| meaning::is_constant(terms, id)) => {
                    Form::Input(extra)
                }
                Kind::Undef => Form::Atom(Atom::Undef),
                Kind::Poison => Form::Atom(Atom::Poison),
                Kind::Instruction(mut opcode, flags) => {
                    if let Opcode::AnyCompare(index) = opcode {
                        opcode = Opcode::Compare(meaning::condition(index, model));
                    }
                    Form::Instruction(Instruction::new(opcode, flags | extra, |at| {
                        node.operands[at]
                    }))
                }
                _ => Form::Atom(Atom::Bits(known.bits)),
            };
            let outside = usize::from(holds(&|terms| meaning::is_used_outside(terms, id)))
                + usize::from(id == rule.source);
            program.push(form, known);
            program.values[id].outside = outside;
        }
        program
    }

    fn push(&mut self, form: Form, mut known: Known) -> Id {
        if !self.is_analyzed && !matches!(form, Form::Atom(_)) {
            known.bits = 0;
        }
        self.values.push(Value { form, known, outside: 0 });
        self.labels.push(self.next_label);
        self.next_label += usize::from(!matches!(form, Form::Atom(_)));
        self.values.len() - 1
    }

    fn operands(&self, id: Id) -> &[Id] {
        if let Form::Instruction(instruction) = &self.values[id].form {
            instruction.operands()
        } else {
            &[]
        }
    }

    /// The value that these operand numbers lead to from the root.
    pub(super) fn follow(&self, path: &[usize]) -> Option<Id> {
        path.iter().try_fold(self.root, |id, &index| self.operands(id).get(index).copied())
    }

    /// Gives `new` the users that `old` had before `new` was built, from `first_built` on.
    pub(super) fn replace(&mut self, old: Id, new: Id, first_built: Id) {
        let redirect = |id: &mut Id| *id = if *id == old { new } else { *id };
        for value in &mut self.values[..first_built] {
            if let Form::Instruction(instruction) = &mut value.form {
                instruction.operands.iter_mut().for_each(redirect);
            }
        }
        redirect(&mut self.root);
        self.values[new].outside += std::mem::take(&mut self.values[old].outside);
    }

    /// Numbers the values anew, from the leaves of a window.
    pub(super) fn relabeled(mut self) -> Program {
        let named = (0..self.len()).filter(|&id| self.atom(id).is_none());
        let (inputs, instructions): (Vec<Id>, Vec<Id>) =
            named.partition(|&id| self.operands(id).is_empty());
        self.next_label = instructions.len();
        for (label, id) in
            inputs.into_iter().enumerate().chain(instructions.into_iter().rev().enumerate())
        {
            self.labels[id] = label;
        }
        self
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// The part under `root`, in a fixed order. What lies `depth` deep or more becomes an input.
    pub(super) fn window(&self, root: Id, depth: usize) -> Program {
        let (mut depths, mut order) = (vec![None; self.len()], vec![root]);
        depths[root] = Some(0);
        for next in 0..self.len() {
            let Some(&id) = order.get(next).filter(|&&id| depths[id] < Some(depth)) else { break };
            for &operand in self.operands(id) {
                if depths[operand].is_none() {
                    depths[operand] = depths[id].map(|depth| depth + 1);
                    order.push(operand);
                }
            }
        }
        let is_shown = |id: Id| depths[id].is_some_and(|found| found < depth);
        let mut values = self.values.clone();
        for user in self.alive().into_iter().filter(|&id| !is_shown(id)) {
            self.operands(user).iter().for_each(|&operand| values[operand].outside += 1);
        }
        let place =
            |id: Id| order.iter().position(|&other| other == id).expect("it is in the window");
        let value = |&id: &Id| {
            let Value { form, known, outside } = values[id];
            let (form, outside) = match form {
                Form::Instruction(old) if is_shown(id) => (
                    Form::Instruction(Instruction { operands: old.operands.map(place), ..old }),
                    outside,
                ),
                Form::Instruction(old) => (Form::Input(old.flags), outside),
                Form::Atom(_) => (form, 0),
                Form::Input(_) => (form, outside),
            };
            Value { form, known, outside: outside.min(MOST_USES) }
        };
        let labels = order.iter().map(|&id| self.labels[id]).collect();
        Program { values: order.iter().map(value).collect(), labels, root: 0, ..*self }
    }

    /// The values that something outside depends on.
    fn alive(&self) -> Vec<Id> {
        let (mut alive, mut next) =
            (Vec::from_iter((0..self.len()).filter(|&id| self.values[id].outside > 0)), 0);
        while let Some(&id) = alive.get(next) {
            next += 1;
            for &operand in self.operands(id) {
                if !alive.contains(&operand) {
                    alive.push(operand);
                }
            }
        }
        alive
    }

    pub(super) fn instructions(&self) -> usize {
        self.values.iter().filter(|value| matches!(value.form, Form::Instruction(_))).count()
    }

    /// All that rules can tell of a window, if they do or do not look at constants.
    pub(super) fn state(&self, sees_constants: bool) -> Vec<Value> {
        let blurred = |&value: &Value| match value.form {
            Form::Atom(Atom::Bits(_)) if !sees_constants => Value {
                form: Form::Atom(Atom::Bits(0)),
                known: Known::new(value.known.width, 0),
                ..value
            },
            _ => value,
        };
        self.values.iter().map(blurred).collect()
    }

    fn operand(&self, id: Id) -> String {
        match self.values[id].form {
            Form::Atom(Atom::Bits(_)) => literal(self.values[id].known),
            Form::Atom(Atom::Undef) => "undef".into(),
            Form::Atom(Atom::Poison) => "poison".into(),
            Form::Input(_) => format!("%x{}", self.labels[id]),
            Form::Instruction(_) => format!("%v{}", self.labels[id]),
        }
    }

    /// What is taken to be known of the inputs.
    pub(super) fn assumptions(&self) -> Vec<String> {
        let inputs = (0..self.len())
            .filter(|&id| self.is_analyzed && matches!(self.values[id].form, Form::Input(_)));
        inputs
            .map(|id| format!("{} = {}", self.operand(id), literal(self.values[id].known)))
            .collect()
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, id: Id, written: &mut [bool]) -> fmt::Result {
        let Form::Instruction(instruction) = self.values[id].form else { return Ok(()) };
        if std::mem::replace(&mut written[id], true) {
            return Ok(());
        }
        self.operands(id).iter().try_for_each(|&operand| self.write(f, operand, written))?;
        let typed = |(index, &operand): (usize, &Id)| match index == 0
            || instruction.opcode == Opcode::Select
        {
            true => format!("i{} {}", self.width(operand), self.operand(operand)),
            false => self.operand(operand),
        };
        let operands: Vec<String> = self.operands(id).iter().enumerate().map(typed).collect();
        write!(
            f,
            "\n    {} = {} {}",
            self.operand(id),
            head(instruction.opcode, instruction.flags),
            operands.join(", ")
        )?;
        match instruction.opcode {
            Opcode::Cast(_) | Opcode::ZExtOrTrunc => write!(f, " to i{}", self.width(id)),
            _ => Ok(()),
        }
    }
}

/// Each instruction on a new line.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.values[self.root].form {
            Form::Instruction(_) => self.write(f, self.root, &mut vec![false; self.len()]),
            _ => write!(f, "\n    {}", self.operand(self.root)),
        }
    }
}

impl Code for Program {
    type Value = Id;

    fn width(&self, id: Id) -> u32 {
        self.values[id].known.width
    }

    fn atom(&self, id: Id) -> Option<Atom> {
        if let Form::Atom(atom) = self.values[id].form { Some(atom) } else { None }
    }

    fn definition(&self, id: Id, index: usize) -> Option<(Id, Instruction<Id>)> {
        if let (Form::Instruction(instruction), 0) = (self.values[id].form, index) {
            Some((id, instruction))
        } else {
            None
        }
    }

    fn facts(&self, id: Id) -> Option<Facts> {
        let is_known = self.is_analyzed || matches!(self.atom(id), Some(Atom::Bits(_)));
        Facts::exactly(&self.values[id].known.int()).filter(|_| is_known)
    }

    fn uses(&self, id: Id) -> usize {
        let operands = (0..self.len()).flat_map(|user| self.operands(user));
        self.values[id].outside + operands.filter(|&&operand| operand == id).count()
    }

    fn flags(&self, id: Id) -> Flags {
        match self.values[id].form {
            Form::Input(flags) | Form::Instruction(Instruction { flags, .. }) => flags,
            Form::Atom(_) => Flags::empty(),
        }
    }
}

impl Build<Id> for Program {
    fn add_atom(&mut self, width: u32, atom: Atom) -> Id {
        self.push(
            Form::Atom(atom),
            Known::new(width, if let Atom::Bits(bits) = atom { bits } else { 0 }),
        )
    }

    fn add_instruction(&mut self, width: u32, instruction: Instruction<Id>) -> Id {
        let operands: SmallVec<[Known; 3]> =
            instruction.operands().iter().map(|&id| self.values[id].known).collect();
        self.push(Form::Instruction(instruction), instruction.opcode.evaluate(width, &operands))
    }
}
