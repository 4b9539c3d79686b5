//! The C library's functions on bytes and texts, which may be secret.

use super::address::Pointer;
use super::value::Val;
use super::{Flow, Unfolder};
use crate::ir::{Condition, Int, Type};
use crate::mpc::circuit::Word;

impl Unfolder<'_> {
    /// `memcmp`, or with `is_text`, `strncmp`. The first bytes that differ decide, so the choices
    /// go from the last to the first.
    pub(super) fn compare_bytes(
        &mut self,
        texts: [&Val; 2],
        length: u64,
        is_text: bool,
    ) -> Flow<Val> {
        let int = |n| Val::Known(Int::new(32, n));
        let mut result = int(0);
        self.plan_accesses(length.saturating_mul(2))?;
        for at in (0..length).rev() {
            self.check_size()?;
            let (a, b) = (self.byte(texts[0], at)?, self.byte(texts[1], at)?);
            if is_text {
                let ends = self.byte_test(Condition::Eq, &a, &Val::Known(Int::new(8, 0)))?;
                result = self.choose(ends, &int(0), &result, Some(32))?;
            }
            let less = self.byte_test(Condition::Ult, &a, &b)?;
            let order = self.choose(less, &int(-1), &int(1), Some(32))?;
            let same = self.byte_test(Condition::Eq, &a, &b)?;
            result = self.choose(same, &result, &order, Some(32))?;
        }
        Ok(result)
    }

    pub(super) fn compare_texts(&mut self, texts: [&Val; 2], most: u64) -> Flow<Val> {
        let length = self.reach(texts[0], most)?;
        let length = self.reach(texts[1], length)?;
        self.compare_bytes(texts, length, true)
    }

    pub(super) fn string_length(&mut self, text: &Val) -> Flow<Val> {
        let size = |n: u64| Val::Known(Int::new(64, n.into()));
        let last = self.reach(text, u64::MAX)? - 1;
        (0..last).rev().try_fold(size(last), |length, at| {
            let byte = self.byte(text, at)?;
            let ends = self.byte_test(Condition::Eq, &byte, &Val::Known(Int::new(8, 0)))?;
            self.choose(ends, &size(at), &length, Some(64))
        })
    }

    /// How many bytes, of at `most`, may belong to a text: up to a known 0, or its object's end.
    fn reach(&mut self, text: &Val, most: u64) -> Flow<u64> {
        let Some(pointer) = self.as_pointer(text).filter(Pointer::is_fixed) else {
            return Err(self.unsupported("a text whose address is not known at compile time"));
        };
        let room = self.memory[pointer.object].size.saturating_sub(pointer.offset as u64);
        let most = most.min(room.max(1));
        for at in 0..most {
            self.plan_accesses(1)?;
            if self.byte(text, at)?.known().is_some_and(Int::is_zero) {
                return Ok(at + 1);
            }
        }
        Ok(most)
    }

    fn byte_test(&mut self, condition: Condition, a: &Val, b: &Val) -> Flow<Word> {
        let bit = self.compare(condition, 8, a, b)?;
        self.condition(&bit)
    }

    fn byte(&mut self, text: &Val, at: u64) -> Flow<Val> {
        let address = self.displace(text, at as i64)?;
        self.load(&address, Type::I8)
    }
}
