//! The functions of `rivus.h`: what the parties give, and what they see.

use super::script::Step;
use super::spill::Class;
use super::value::Val;
use super::{Flow, Stop, Unfolder, Vals};
use crate::ir::{Builtin, Int};
use crate::mpc::Trust;
use crate::mpc::circuit::{Field, Fields, Op, Range, View, Word};

/// What a party gives in each iteration of a fork-join on vectors.
#[derive(Clone)]
pub(super) struct Record {
    pub party: u32,
    pub fields: Fields,
    /// All records in turn, once their fields are known.
    pub values: Option<Word>,
    /// How many fields have been read.
    pub read: usize,
    /// Whether an inner fork-join reads it, which leaves no room for other fields.
    pub is_nested: bool,
}

impl Unfolder<'_> {
    pub(super) fn builtin(
        &mut self,
        step: &Step,
        builtin: Builtin,
        name: &str,
        arguments: &[Val],
    ) -> Flow<Vals> {
        if builtin == Builtin::LoopBound {
            let bound = arguments[0].known().and_then(Int::to_i64);
            let bound = bound.ok_or_else(|| {
                self.refuse("a loop's bound must be known at compile time", "pass a constant")
            })?;
            return self.promise_bound(bound.max(0) as u64).map(|()| Vals::new());
        }
        if self.is_guarded() {
            let help = match builtin {
                Builtin::Input { .. } => "read the input before the condition, and use it inside",
                _ => {
                    "assign the value inside the condition and call the function after it, or make the condition public with `rv_reveal`"
                }
            };
            return Err(self.refuse(
                format!(
                    "`{name}` is called under a secret condition, which the call would give away"
                ),
                help,
            ));
        }
        if let Builtin::Input { width, signed } = builtin {
            return self.for_party(step, &arguments[0], |this, party| {
                this.input(party, Field { width: width as u8, signed })
            });
        }
        let depth = self.lanes.shape.len();
        if depth > usize::from(builtin == Builtin::Output) {
            return Err(Stop::Scalar);
        }
        let value = &arguments[arguments.len() - 1];
        if *value == Val::Undef {
            return Err(self.trap(format!("`{name}` is given a value that was never set")));
        }
        let word = self.exact(value, 64, true)?;
        if depth > 0 {
            self.lanes.outputs.push(word);
            return Ok(Vals::new());
        }
        if builtin == Builtin::OutputTo {
            let (of, width, signed) = self.circuit.reduced(word);
            return self.for_party(step, &arguments[0], |this, party| {
                this.circuit.statement(Op::PrintTo { party, of, width, signed });
                Ok(Val::Undef)
            });
        }
        self.has_revealed |= builtin == Builtin::Reveal;
        let word = self.circuit.reveal(word);
        if builtin == Builtin::Output {
            self.circuit.statement(Op::Print(word));
        }
        Ok([self.of_word(word, 64)].into_iter().collect())
    }

    fn input(&mut self, party: u32, field: Field) -> Flow<Val> {
        let (lanes, is_nested) = (self.lanes.count(), self.lanes.shape.len() > 1);
        let fields = Fields::from_elem(field, 1);
        let Some(record) = self.lanes.records.iter_mut().find(|record| record.party == party)
        else {
            let word = self.read(party, fields.clone(), lanes);
            let record = Record { party, fields, values: None, read: 1, is_nested };
            self.lanes.records.extend((!self.lanes.shape.is_empty()).then_some(record));
            return Ok(self.typed(word, field));
        };
        if is_nested || record.is_nested {
            return Err(Stop::Scalar);
        }
        record.read += 1;
        match record.values {
            Some(values) if record.fields.get(record.read - 1) == Some(&field) => {
                let column = View::run(record.read as i64 - 1, lanes, record.fields.len() as i64);
                let column = self.circuit.view(values, column);
                Ok(self.typed(column, field))
            }
            Some(_) => Err(Stop::Scalar),
            // This run only finds the fields out.
            None => {
                record.fields.push(field);
                let word = self.read(party, fields, lanes);
                Ok(self.typed(word, field))
            }
        }
    }

    /// A party's next values, as it gives them.
    pub(super) fn read(&mut self, party: u32, fields: Fields, lanes: u32) -> Word {
        self.circuit.input(party, fields, lanes, self.options.trust != Trust::Nothing)
    }

    /// Values that were read, as their type has them.
    fn typed(&mut self, word: Word, field: Field) -> Val {
        Val::Word(match self.options.trust {
            Trust::Nothing => self.circuit.wrap(word, field.width.into(), field.signed),
            Trust::Protocol | Trust::Inputs => self.circuit.restrict(word, field.range()),
        })
    }

    /// Opens the outputs of `count` iterations at once, and prints them in a loop on the tape.
    pub(super) fn print_lanes(&mut self, outputs: &[Word], count: u32) {
        let opened = |&word: &Word| {
            if self.circuit[word].lanes == 1 {
                return Err(self.circuit.reveal(word));
            }
            let value = self.circuit.reveal(word);
            let array = self.circuit.add_array(self.class(value).array(count));
            self.circuit.store(array, Word::ZERO, value, count);
            Ok(array)
        };
        let columns: Vec<_> = outputs.iter().map(opened).collect();
        let range = Range { lo: 0, hi: i128::from(count) - 1 };
        let counter = self.circuit.add_array(Class { public: true, range }.array(1));
        self.circuit.store(counter, Word::ZERO, Word::ZERO, 1);
        self.circuit.statement(Op::Loop(Some(count.into())));
        let lane = self.circuit.load(counter, Word::ZERO, 1);
        for column in columns {
            let value = column.map_or_else(|same| same, |array| self.circuit.load(array, lane, 1));
            self.circuit.statement(Op::Print(value));
        }
        let (next, end) = (self.circuit.plus(lane, Word::ONE), self.circuit.constant(count.into()));
        self.circuit.store(counter, Word::ZERO, next, 1);
        let again = self.circuit.less(next, end);
        self.circuit.statement(Op::Repeat(again));
    }

    /// Runs `action` for the party with this number, branching on the tape if it must.
    fn for_party(
        &mut self,
        step: &Step,
        party: &Val,
        action: impl Fn(&mut Self, u32) -> Flow<Val>,
    ) -> Flow<Vals> {
        if self.follows_from_threads(&[party]) {
            return Err(Stop::Scalar);
        }
        let party = self.exact(party, 32, true)?;
        if !self.circuit[party].public {
            return Err(self.refuse(
                "the party's number is secret",
                "every party must know whose turn it is: use a constant, or `rv_reveal`",
            ));
        }
        let Range { lo, hi } = self.circuit[party].range;
        let (protocol, last) = (self.options.protocol, self.options.protocol.most_parties() - 1);
        if lo < 0 || hi > last.into() {
            let help = match lo == hi {
                true => "`rep3` has three parties, and `generic` up to 64",
                false => "one that is known only at run time needs a small range, as in `i & 1`",
            };
            let message = format!(
                "with the protocol `{protocol}`, a party's number must be from 0 to {last}"
            );
            return Err(self.refuse(message, help));
        }
        let action = |this: &mut Self, offset: usize| {
            Ok([action(this, lo as u32 + offset as u32)?].into_iter().collect())
        };
        if lo == hi {
            return action(self, 0);
        }
        let conditions: Vec<Word> = (lo..=hi)
            .map(|number| {
                let number = self.circuit.constant(number);
                self.circuit.equal(party, number)
            })
            .collect();
        self.arms(step, &conditions, true, action)
    }
}
