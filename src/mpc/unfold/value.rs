//! What a value of the graph is at compile time, and what the guards around it tell.

use std::rc::Rc;

use super::affine::Affine;
use super::pointer::Pointer;
use super::{Flow, Stop, Unfolder};
use crate::ir::{Constant, Int, Type, Types};
use crate::mpc::circuit::Word;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Val {
    /// A state, or a value that was never set.
    Undef,
    /// An integer, a predicate, the bits of a float, or a pointer to no object.
    Known(Int),
    /// An integer that agrees with this word in its low bits.
    Word(Word),
    Pointer(Pointer),
    /// The index of a [`Choice`].
    Choice(u32),
    Aggregate(Rc<[Val]>),
    /// An array, vector or struct of zeros.
    Zeros(Type),
    /// In a fork-join on vectors, an integer that follows from the thread ids alone.
    Affine(Rc<Affine>),
    /// The same, where no affine form describes it. Only the loop's own test may use it.
    Varying,
}

/// One of two values. Keeping both lets a later guard on the same bit undo the choice, so that a
/// counter stays known past a secret `break`.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    /// Never a negation.
    pub condition: Word,
    pub yes: Val,
    pub no: Val,
    /// The same as a word or as a pointer, unless it may point into different objects.
    pub merged: Option<Val>,
    /// For nested choices that share an arm: the bit that is set unless they give it, and the arm.
    /// The `else` of `if (a && b)` knows only that bit.
    pub unless: Option<(Word, Val)>,
}

impl Val {
    pub(super) fn of_constant(types: &Types, ty: Type, constant: &Constant) -> Val {
        match constant {
            Constant::Bits(bits) => Val::Known(bits.clone()),
            Constant::Zero if types.is_pointer(ty) => {
                Val::Known(Int::new(8 * types.store_size(ty) as u32, 0))
            }
            Constant::Zero if types.size(ty) > 1024 => Val::Zeros(ty),
            Constant::Poison | Constant::Undef => Val::Undef,
            _ => {
                let element = |index: u64| {
                    Some((types.element(ty, index)?.0, constant.element(types, ty, index)?))
                };
                Val::Aggregate(
                    (0..)
                        .map_while(element)
                        .map(|(ty, part)| Val::of_constant(types, ty, &part))
                        .collect(),
                )
            }
        }
    }

    pub(super) fn known(&self) -> Option<&Int> {
        if let Val::Known(int) = self { Some(int) } else { None }
    }

    pub(super) fn element(&self, types: &Types, index: u64) -> Val {
        match self {
            Val::Aggregate(elements) => elements[index as usize].clone(),
            &Val::Zeros(ty) => types.element(ty, index).map_or(Val::Undef, |(ty, _)| {
                Val::of_constant(types, ty, &Constant::zero(types, ty))
            }),
            _ => Val::Undef,
        }
    }

    /// This aggregate of type `ty`, with `part` at the end of `path`.
    pub(super) fn with_part(&self, types: &Types, ty: Type, path: &[u32], part: &Val) -> Val {
        let Some((&at, rest)) = path.split_first() else { return part.clone() };
        let element = |index: u64| {
            let (old, (ty, _)) = (self.element(types, index), types.element(ty, index)?);
            Some(if index == u64::from(at) { old.with_part(types, ty, rest, part) } else { old })
        };
        Val::Aggregate((0..).map_while(element).collect())
    }
}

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

    /// Tells the circuit of a value that the program keeps, if it does so whatever the secrets are.
    pub(super) fn vouch(&mut self, value: &Val) {
        if let &Val::Word(word) = self.merged(value)
            && !self.is_guarded()
        {
            self.circuit.vouch(word);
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
            Val::Affine(affine) => Ok(self.affine_word(affine)),
            Val::Varying => Err(Stop::Scalar),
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
        if choice.yes == Val::Varying || choice.no == Val::Varying {
            return Ok(Val::Varying);
        }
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
