//! Values as words, choices between them, and what the guards around them tell.

use super::value::{Choice, Val};
use super::{Flow, Stop, Unfolder};
use crate::ir::Int;
use crate::mpc::circuit::Word;

impl Unfolder<'_> {
    /// `value` without the choices that the guards have already made.
    pub(super) fn resolve<'v>(&'v self, mut value: &'v Val) -> &'v Val {
        while let &Val::Choice(index) = value {
            let choice = &self.choices[index as usize];
            value = match (self.facts.get(choice.condition), &choice.unless) {
                (Some(true), _) => &choice.yes,
                (Some(false), _) => &choice.no,
                (None, Some((bit, shared))) if self.facts.get(*bit) == Some(false) => shared,
                _ => break,
            };
        }
        value
    }

    pub(super) fn choice(&self, value: &Val) -> Option<Choice> {
        if let &Val::Choice(index) = value {
            Some(self.choices[index as usize].clone())
        } else {
            None
        }
    }

    /// Takes `bit` to be set, until the present frame ends.
    pub(super) fn assume(&mut self, bit: Word) {
        self.facts.assume(&self.circuit, bit);
    }

    /// `bit`, or the constant that the guards make it.
    pub(super) fn decide(&self, bit: Word) -> Word {
        self.facts.decide(&self.circuit, bit)
    }

    /// An `i1` as a bit.
    pub(super) fn condition(&mut self, value: &Val) -> Flow<Word> {
        let bit = self.exact(value, 1, false)?;
        Ok(self.decide(bit))
    }

    /// A word with the low bits of an integer.
    pub(super) fn word(&mut self, value: &Val) -> Flow<Word> {
        match value {
            Val::Undef => Ok(Word::ZERO),
            &Val::Word(word) => Ok(word),
            Val::Known(int) if int.width() == 1 => {
                Ok(if int.is_zero() { Word::ZERO } else { Word::ONE })
            }
            Val::Known(int) if int.width() <= 64 => {
                Ok(self.circuit.constant(int.to_i64().unwrap_or_default().into()))
            }
            Val::Known(_) => Err(self.too_wide()),
            _ => match *self.merged(value) {
                Val::Word(word) => Ok(word),
                _ => Err(self.unsupported("computing with an address as a number")),
            },
        }
    }

    /// Words for two integers. Beside a word that needs the top bit, a constant is unsigned too.
    pub(super) fn words(&mut self, a: &Val, b: &Val) -> Flow<[Word; 2]> {
        let mut words = [self.word(a)?, self.word(b)?];
        for (value, at) in [(a, 0), (b, 1)] {
            let other = self.circuit[words[1 - at]].range;
            if let Some(int) =
                value.known().filter(|int| !other.is_signed() && !other.fits(int.width(), true))
            {
                words[at] = self.circuit.wrap(words[at], int.width(), false);
            }
        }
        Ok(words)
    }

    /// The number that an integer of `width` bits stands for.
    pub(super) fn exact(&mut self, value: &Val, width: u32, signed: bool) -> Flow<Word> {
        let word = self.word(value)?;
        if width > 64 { Err(self.too_wide()) } else { Ok(self.circuit.wrap(word, width, signed)) }
    }

    pub(super) fn too_wide(&self) -> Stop {
        self.unsupported("an integer of more than 64 bits that is not known at compile time")
    }

    /// The integer with the low `width` bits of `word`.
    pub(super) fn of_word(&self, word: Word, width: u32) -> Val {
        self.circuit.value(word).map_or(Val::Word(word), |value| Val::Known(Int::new(width, value)))
    }

    /// `yes` if `condition` is set, or else `no`. An integer's width helps to simplify.
    pub(super) fn choose(
        &mut self,
        condition: Word,
        yes: &Val,
        no: &Val,
        width: Option<u32>,
    ) -> Flow<Val> {
        if let Some(condition) = self.circuit.negation_of(condition) {
            return self.choose(condition, no, yes, width);
        }
        let (yes, no) = (self.arm(yes, condition, true), self.arm(no, condition, false));
        let types = self.graph.types();
        let count = |value: &Val| match value {
            Val::Aggregate(elements) => Some(elements.len() as u64),
            &Val::Zeros(ty) => types.element_count(ty),
            _ => None,
        };
        if condition == Word::ONE || (condition != Word::ZERO && (yes == no || no == Val::Undef)) {
            Ok(yes)
        } else if condition == Word::ZERO || yes == Val::Undef {
            Ok(no)
        } else if let Some(count) = count(&yes) {
            let element = |index: u64| {
                self.choose(condition, &yes.element(types, index), &no.element(types, index), None)
            };
            (0..count).map(element).collect::<Flow<_>>().map(Val::Aggregate)
        } else {
            let unless = self.shared_arm(condition, &yes, &no);
            self.new_choice(Choice { condition, yes, no, merged: None, unless }, width)
        }
    }

    fn shared_arm(&mut self, condition: Word, yes: &Val, no: &Val) -> Option<(Word, Val)> {
        [(true, yes, no), (false, no, yes)].into_iter().find_map(|(taken, inner, shared)| {
            let inner = match self.choice(inner)? {
                inner if inner.no == *shared => inner.condition,
                inner if inner.yes == *shared => self.circuit.not(inner.condition),
                inner => inner.unless.filter(|unless| unless.1 == *shared)?.0,
            };
            let outer = if taken { condition } else { self.circuit.not(condition) };
            Some((self.circuit.and(outer, inner), shared.clone()))
        })
    }

    fn new_choice(&mut self, mut choice: Choice, width: Option<u32>) -> Flow<Val> {
        if self.is_number(&choice.yes) && self.is_number(&choice.no) {
            let [yes, no] = self.words(&choice.yes, &choice.no)?;
            let width = width.map_or(64, |width| width.min(64));
            choice.merged =
                Some(Val::Word(self.circuit.select_low(choice.condition, yes, no, width)));
        } else {
            choice.merged = self.merge_pointers(choice.condition, &choice.yes, &choice.no);
        }
        Ok(self.record(choice))
    }

    pub(super) fn record(&mut self, choice: Choice) -> Val {
        self.choices.push(choice);
        Val::Choice(self.choices.len() as u32 - 1)
    }

    /// What `value` is if `condition` is `taken`.
    pub(super) fn arm(&self, value: &Val, condition: Word, taken: bool) -> Val {
        match self.choice(value).filter(|choice| choice.condition == condition) {
            Some(choice) if taken => choice.yes,
            Some(choice) => choice.no,
            None => value.clone(),
        }
    }

    pub(super) fn is_number(&self, value: &Val) -> bool {
        !matches!(
            self.merged(value),
            Val::Pointer(_) | Val::Aggregate(_) | Val::Zeros(_) | Val::Choice(_)
        )
    }

    /// `value`, as one word or pointer if it is a choice that can be told so.
    pub(super) fn merged<'v>(&'v self, value: &'v Val) -> &'v Val {
        match value {
            &Val::Choice(index) => self.choices[index as usize].merged.as_ref().unwrap_or(value),
            _ => value,
        }
    }
}
