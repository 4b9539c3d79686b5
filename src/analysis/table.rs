//! A side table for big facts that only some values have.

use slotmap::SecondaryMap;

use crate::ir::Value;

/// A secondary map has room for a fact on every value, states included. This has only an index.
#[derive(Clone, Debug)]
pub(super) struct Table<T> {
    places: SecondaryMap<Value, u32>,
    facts: Vec<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { places: SecondaryMap::new(), facts: Vec::new() }
    }
}

impl<T: Copy> Table<T> {
    /// The table in which each value of `map` has `fact` of its number.
    pub fn derived(mut map: SecondaryMap<Value, u32>, fact: impl Fn(Value, u32) -> T) -> Self {
        let mut facts = Vec::with_capacity(map.len());
        for (value, number) in &mut map {
            facts.push(fact(value, std::mem::replace(number, facts.len() as u32)));
        }
        Table { places: map, facts }
    }

    pub fn get(&self, value: Value) -> Option<T> {
        self.places.get(value).map(|&place| self.facts[place as usize])
    }

    pub fn set(&mut self, value: Value, fact: T) {
        match self.places.get(value) {
            Some(&place) => self.facts[place as usize] = fact,
            None => {
                self.places.insert(value, self.facts.len() as u32);
                self.facts.push(fact);
            }
        }
    }

    pub fn remove(&mut self, value: Value) {
        self.places.remove(value);
    }
}
