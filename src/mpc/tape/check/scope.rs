//! Verifies single assignment: each vector is written once, and read only after that, in the same
//! scope or one inside it. Branches and loops nest properly.

use crate::mpc::tape::Error;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::Op;

/// The scope of a vector that nothing has written. It is never open.
const UNWRITTEN: u32 = 0;
/// The scope of a variable whose branch or loop has not yet made it readable. It is never open.
const PENDING: u32 = 1;

pub(in crate::mpc::tape) fn check_scopes(code: &Code, tables: &Tables) -> Result<(), Error> {
    let mut scopes = Scopes {
        home: vec![UNWRITTEN; tables.vectors.len()],
        variable: vec![false; tables.vectors.len()],
        is_open: vec![false, false, true],
        current: 2,
        around: Vec::new(),
        pending: Vec::new(),
    };
    for inst in code.iter() {
        scopes.visit(inst).map_err(|problem| tables.malformed(inst.site, problem))?;
    }
    match scopes.around.last() {
        Some(frame) => Err(tables.malformed(0, format!("{:?} never ends", frame.opener))),
        None => Ok(()),
    }
}

struct Frame {
    opener: Op,
    scope: u32,
    /// The variables that become readable when the branch ends.
    results: Vec<usize>,
}

struct Scopes {
    /// For each vector, the scope that wrote it.
    home: Vec<u32>,
    variable: Vec<bool>,
    is_open: Vec<bool>,
    current: u32,
    around: Vec<Frame>,
    /// The variables first set since the last control instruction.
    pending: Vec<usize>,
}

impl Scopes {
    fn visit(&mut self, inst: Inst<'_>) -> Result<(), String> {
        for arg in inst.args {
            if !self.is_open[self.home[arg.vector()] as usize] {
                return Err(format!(
                    "{arg:?} is read before a write in this or an enclosing scope"
                ));
            }
        }
        for result in inst.results {
            let vector = result.vector();
            match (inst.op, self.home[vector]) {
                (Op::Assign, UNWRITTEN) => {
                    (self.home[vector], self.variable[vector]) = (PENDING, true);
                    self.pending.push(vector);
                }
                (Op::Assign, _) if self.variable[vector] => {}
                (_, UNWRITTEN) => self.home[vector] = self.current,
                _ => return Err(format!("{result:?} is written twice")),
            }
        }
        if inst.op.is_control() { self.cross(inst.op) } else { Ok(()) }
    }

    fn cross(&mut self, op: Op) -> Result<(), String> {
        let mut variables = std::mem::take(&mut self.pending);
        if !matches!(op, Op::If(_) | Op::Loop(_)) {
            let frame = self.around.pop().filter(|frame| {
                let pair = (frame.opener, op);
                matches!(
                    pair,
                    (Op::If(_), Op::Else) | (Op::Else, Op::EndIf) | (Op::Loop(_), Op::EndLoop)
                )
            });
            let frame = frame.ok_or_else(|| format!("{op:?} ends nothing"))?;
            self.is_open[self.current as usize] = false;
            self.current = frame.scope;
            if op != Op::Else {
                variables = frame.results;
            }
        }
        if op != Op::Else {
            variables.drain(..).for_each(|vector| self.home[vector] = self.current);
        }
        if !matches!(op, Op::EndIf | Op::EndLoop) {
            self.around.push(Frame { opener: op, scope: self.current, results: variables });
            self.current = self.is_open.len() as u32;
            self.is_open.push(true);
        }
        Ok(())
    }
}
