//! The functions of `rivus.h`: what the parties give, and what they see.

use super::script::Step;
use super::stop::Trap;
use super::value::Val;
use super::{Flow, Stop, Unfolder, Vals};
use crate::arith::{Format, Function, Operation};
use crate::ir::{Builtin, Flags, FloatKind, Int, Notation};
use crate::mpc::circuit::{Field, Op, Place, Range, Read, View, Word};
use crate::mpc::machine::Machine;

impl Unfolder<'_> {
    pub(super) fn builtin(
        &mut self,
        step: &Step,
        builtin: Builtin,
        name: &str,
        arguments: &[Val],
    ) -> Flow<Vals> {
        let name = builtin.name_before_fixed_point().unwrap_or(name);
        if builtin == Builtin::LoopBound {
            let bound = arguments[0].known().and_then(Int::to_i64);
            let bound = bound.ok_or_else(|| {
                self.refuse("a loop's bound must be known at compile time", "pass a constant")
            })?;
            return self.promise_bound(bound.max(0) as u64).map(|()| Vals::new());
        }
        if self.options.for_gates && matches!(builtin, Builtin::Reveal | Builtin::OutputTo) {
            let help =
                "a circuit shows only its outputs, and does not say to whom; use `rv_output`";
            return Err(self.refuse(format!("`{name}` cannot be part of a Bristol circuit"), help));
        }
        if builtin == Builtin::Random {
            return self.random(&arguments[0]).map(|value| [value].into_iter().collect());
        }
        let help = match builtin {
            Builtin::Input { .. } | Builtin::PublicInput | Builtin::PublicLength => {
                "read the input before the condition, and use it inside"
            }
            _ => {
                "assign the value inside the condition and call the function after it, or make the \
                 condition public with `rv_reveal`"
            }
        };
        self.refuse_secret_condition(name, help)?;
        if matches!(builtin, Builtin::PublicInput | Builtin::PublicLength) {
            return self.public_input(arguments.first()).map(|value| [value].into_iter().collect());
        }
        if let Builtin::Input { width, signed, notation } = builtin {
            return self.for_party(step, &arguments[0], |this, party| {
                this.input(party, Field { width: width as u8, signed, notation })
            });
        }
        let value = &arguments[arguments.len() - 1];
        if *value == Val::Undef {
            return Err(self.trap(format!("`{name}` is given a value that was never set")));
        }
        let word = self.exact(value, 64, true)?;
        if self.lanes.are_open() {
            return self.disclose_in_lanes(builtin, word);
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
        if let Builtin::Output(notation) = builtin {
            self.circuit.statement(Op::Print(word, notation));
        }
        Ok([self.of_word(word, 64)].into_iter().collect())
    }

    pub(super) fn refuse_secret_condition(&self, name: &str, help: &str) -> Flow<()> {
        if self.guards().all(|guard| self.circuit[guard].public) {
            return Ok(());
        }
        let message =
            format!("`{name}` is called under a secret condition, which the call would give away");
        Err(self.refuse(message, help))
    }

    fn random(&mut self, bits: &Val) -> Flow<Val> {
        let bits = bits.known().and_then(Int::to_u64).filter(|&bits| bits <= 64);
        let bits = bits.ok_or_else(|| {
            self.refuse(
                "`rv_random` needs a number of bits that is known at compile time",
                "pass one from 0 to 64",
            )
        })?;
        let word = self.draw();
        let word = if bits == 0 { Word::ZERO } else { self.circuit.wrap(word, bits as u32, false) };
        Ok(self.of_word(word, 64))
    }

    /// Each party reads a copy of its own. One that differs from party 0's stops the run.
    fn public_input(&mut self, capacity: Option<&Val>) -> Flow<Val> {
        if self.lanes.are_open() {
            return Err(Stop::Scalar("it reads the public input"));
        }
        self.has_revealed = true;
        let own = self.circuit.effect(Op::PublicInput, Range::ANY, 1);
        let word = self.circuit.echo(own);
        let agrees = self.circuit.equal(own, word);
        self.require(agrees, "this party's public input differs from party 0's".to_owned())?;
        let Some(capacity) = capacity else { return Ok(Val::Word(word)) };
        let capacity = capacity.known().and_then(Int::to_i64).filter(|&it| it >= 0);
        let capacity = capacity.ok_or_else(|| {
            self.refuse(
                "a capacity must be known at compile time",
                "pass a constant that is not negative",
            )
        })?;
        let (length, limit) =
            (self.circuit.wrap(word, 64, false), self.circuit.constant(i128::from(capacity) + 1));
        let fits = self.circuit.less(length, limit);
        self.require(fits, format!("a length is outside 0 to {capacity}"))?;
        let length = self.circuit.mul(fits, length, Some(Range { lo: 0, hi: capacity.into() }));
        Ok(self.of_word(length, 32))
    }

    fn require(&mut self, bit: Word, message: String) -> Flow<()> {
        let (fails, error) = (self.circuit.not(bit), *self.error(message));
        self.rule_out(fails, &Trap { error, is_checked: true })
    }

    fn disclose_in_lanes(&mut self, builtin: Builtin, word: Word) -> Flow<Vals> {
        match builtin {
            Builtin::Output(notation) => self.output_in_lanes(word, notation),
            Builtin::OutputTo => return Err(Stop::Scalar("it calls `rv_output_to`")),
            _ if self.lanes.is_rehearsal => {
                return Err(Stop::Scalar("it both reveals and has a running value"));
            }
            _ => {
                let word = self.reveal_in_lanes(word);
                self.has_revealed = true;
                return Ok([self.of_word(word, 64)].into_iter().collect());
            }
        }
        Ok(Vals::new())
    }

    fn input(&mut self, party: u32, field: Field) -> Flow<Val> {
        let word = match self.lanes.are_open() {
            true => self.input_in_lanes(party, field)?,
            false => self.read(
                Read { party, field, rows: 1, place: Place::Alone },
                None,
                field.input(party).lanes(),
            ),
        };
        if field.notation == Notation::Float {
            self.of_parts(word, field)
        } else {
            Ok(self.typed(word, field))
        }
    }

    /// Floats, from the parts in which the machine reads each. Any parts make some float, so there
    /// is nothing to check.
    fn of_parts(&mut self, word: Word, field: Field) -> Flow<Val> {
        let (each, kind) = (
            field.input(0).lanes(),
            if field.width == 32 { FloatKind::Float } else { FloatKind::Double },
        );
        let count = (self.circuit[word].lanes / each).max(1);
        // The third says whether the first is 0.
        let parts = [0, 1, 3]
            .map(|at| Val::Word(self.circuit.view(word, View::run(at, count, each.into()))));
        if self.options.for_gates {
            return Ok(parts[0].clone());
        }
        let format = Format::new(kind, Flags::empty()).expect("it has at most 64 bits");
        self.real(Operation { function: Function::OfParts, format }, &parts)
    }

    pub(super) fn machine(&self) -> Machine {
        Machine::new(self.options)
    }

    /// A party's next values, as it gives them.
    pub(super) fn read(&mut self, read: Read, count: Option<Word>, lanes: u32) -> Word {
        let range = if self.machine().is_active() { Range::ANY } else { read.field.range() };
        self.circuit.effect(Op::Input(read, count), range, lanes)
    }

    /// Values that were read, as their type has them.
    fn typed(&mut self, word: Word, field: Field) -> Val {
        Val::Word(match self.machine().is_active() {
            true => self.circuit.wrap(word, field.width.into(), field.signed),
            false => self.circuit.restrict(word, field.range()),
        })
    }

    /// Runs `action` for the party with this number, branching on the tape if it must.
    fn for_party(
        &mut self,
        step: &Step,
        party: &Val,
        action: impl Fn(&mut Self, u32) -> Flow<Val>,
    ) -> Flow<Vals> {
        let party = self.exact(party, 32, true)?;
        if !self.circuit[party].public {
            return Err(self.refuse(
                "the party's number is secret",
                "every party must know whose turn it is: use a constant, or `rv_reveal`",
            ));
        }
        let Range { lo, hi } = self.circuit[party].range;
        let last = self.machine().most_parties - 1;
        if lo < 0 || hi > last.into() {
            let help = match lo == hi {
                true => {
                    "`rep3` has three parties, and `generic` up to 64, or as many as `--parties` \
                     says"
                }
                false => "one that is known only at run time needs a small range, as in `i & 1`",
            };
            let message = format!("a party's number must be from 0 to {last}");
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
        self.arms(step, &conditions, true, &action)
    }
}
