//! Branches and loops. Code inside may read the registers of the code around it, not the reverse.

use super::{Tape, expect};
use crate::mpc::tape::op::{Op, Rivals};
use crate::mpc::tape::register::Class::Int;
use crate::mpc::tape::register::Reg;

impl Tape {
    /// Starts the arm that runs if a single `ci` is not zero.
    pub(crate) fn begin_if(&mut self, condition: Reg) {
        self.begin_rival(condition, None);
    }

    /// The same, for one of several branches that exclude each other.
    pub(crate) fn begin_rival(&mut self, condition: Reg, rivals: Rivals) {
        expect(condition, Int, 1);
        self.emit(Op::If(rivals), &[], &[condition]);
    }

    /// Ends the first arm with its `results`, and starts the second, which every branch has.
    pub(crate) fn begin_else(&mut self, results: &[Reg]) {
        let variables = self.variables(results);
        self.open.push(variables);
        self.emit(Op::Else, &[], &[]);
    }

    /// Ends the second arm with its `results`, and returns those of the arm that ran.
    pub(crate) fn end_if(&mut self, results: &[Reg]) -> Vec<Reg> {
        let variables = self.open.pop().expect("a second arm has begun");
        self.assign(&variables, results);
        self.emit(Op::EndIf, &[], &[]);
        variables
    }

    /// Starts a loop whose body runs at least once, and returns its variables. `trips`, if known,
    /// serves to count rounds and preprocessing.
    pub(crate) fn begin_loop(&mut self, initial: &[Reg], trips: Option<u64>) -> Vec<Reg> {
        let variables = self.variables(initial);
        self.open.push(variables.clone());
        self.emit(Op::Loop(trips.and_then(|trips| trips.try_into().ok())), &[], &[]);
        variables
    }

    /// Ends the body, which runs again if the single `ci` `again` is not zero. Returns the
    /// variables, which from here on hold the last `next` values.
    pub(crate) fn end_loop(&mut self, again: Reg, next: &[Reg]) -> Vec<Reg> {
        expect(again, Int, 1);
        let variables = self.open.pop().expect("a loop has begun");
        // The variables are set one by one, so their old values are copied first.
        let own = variables.first().zip(variables.last());
        let own = own.map_or(0..0, |(first, last)| first.vector()..last.vector() + 1);
        let mut keep = |value: Reg, variable: Option<Reg>| {
            let value = self.trim(value);
            if own.contains(&value.vector()) && variable != Some(value) {
                return self.make(Op::Move, value.class(), value.lanes(), &[value]);
            }
            value
        };
        let again = keep(again, None);
        assert_eq!(variables.len(), next.len());
        let next: Vec<Reg> = next
            .iter()
            .zip(&variables)
            .map(|(&next, &variable)| keep(next, Some(variable)))
            .collect();
        self.assign(&variables, &next);
        self.emit(Op::EndLoop, &[], &[again]);
        variables
    }

    fn variables(&mut self, values: &[Reg]) -> Vec<Reg> {
        let variables: Vec<Reg> =
            values.iter().map(|value| self.tables.vector(value.class(), value.lanes())).collect();
        self.assign(&variables, values);
        variables
    }

    fn assign(&mut self, variables: &[Reg], values: &[Reg]) {
        assert_eq!(variables.len(), values.len());
        let values: Vec<Reg> = values.iter().map(|&value| self.trim(value)).collect();
        for (&variable, value) in variables.iter().zip(values) {
            expect(value, variable.class(), variable.lanes());
            if variable != value {
                self.emit(Op::Assign, &[variable], &[value]);
            }
        }
    }
}
