//! Random tapes, each with its inputs and what it must print.
//!
//! The generator works out every value as it emits, so the expectation owes nothing to the code
//! under test. It plays a loop's body once for each trip, with the same choices, and keeps the
//! instructions of one play.

mod operations;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::mpc::tape::Class::{self, Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::{Array, Input, Opening, Pattern, Reg, Tape};

const LANES: [u32; 12] = [1, 1, 1, 1, 2, 3, 5, 9, 20, 64, 65, 130];
const EDGES: [i64; 10] = [
    0,
    1,
    -1,
    i64::MIN,
    i64::MAX,
    1 << 31,
    -1 << 31,
    (1 << 31) - 1,
    3 << 40,
    0x7fff_ffff_8000_0000,
];
const ARRAY_LEN: u32 = 200;

#[derive(Clone)]
struct Value {
    reg: Reg,
    lanes: Vec<i64>,
}

/// What a run has done to the world.
#[derive(Clone, Default)]
pub(super) struct World {
    pub(super) inputs: [Vec<i64>; 3],
    /// Each line, with the party that prints it if not all do.
    pub(super) printed: Vec<(Option<u32>, i64)>,
    memory: Vec<Vec<i64>>,
}

struct Generator {
    tape: Tape,
    /// Decides the instructions, never looking at a value.
    choices: ChaCha8Rng,
    data: ChaCha8Rng,
    pool: Vec<Value>,
    arrays: Vec<(Array, Class)>,
    world: World,
    /// The most bits that one conversion takes.
    widest: u32,
    may_split: bool,
}

pub(super) fn program(seed: u64, may_split: bool) -> (Tape, World) {
    let mut tape = Tape::default();
    let arrays =
        [Secret, Secret, Clear, Clear].map(|class| (tape.array(class, ARRAY_LEN), class)).to_vec();
    let mut generator = Generator {
        tape,
        choices: ChaCha8Rng::seed_from_u64(seed),
        data: ChaCha8Rng::seed_from_u64(!seed),
        pool: Vec::new(),
        world: World {
            memory: vec![vec![0; ARRAY_LEN as usize]; arrays.len()],
            ..World::default()
        },
        arrays,
        widest: [2, 3, 7, 64][seed as usize % 4],
        may_split,
    };
    generator.scope(40, 0);
    (generator.tape, generator.world)
}

impl Generator {
    fn below(&mut self, end: u32) -> u32 {
        self.choices.random_range(0..end)
    }

    fn any<T: Copy>(&mut self, items: &[T]) -> T {
        *items.choose(&mut self.choices).unwrap()
    }

    fn number(&mut self) -> i64 {
        if self.below(2) == 0 {
            self.any(&EDGES)
        } else {
            self.choices.next_u64() as i64 >> self.below(64)
        }
    }

    fn keep(&mut self, reg: Reg, lanes: impl IntoIterator<Item = i64>) -> Value {
        let value = Value { reg, lanes: lanes.into_iter().collect() };
        assert_eq!(value.lanes.len(), reg.lanes() as usize);
        self.pool.push(value.clone());
        value
    }

    fn zip(&mut self, reg: Reg, a: &Value, b: &Value, op: impl Fn(i64, i64) -> i64) -> Value {
        self.keep(reg, a.lanes.iter().zip(&b.lanes).map(|(&a, &b)| op(a, b)))
    }

    fn constant(&mut self, class: Class, value: i64, lanes: u32) -> Value {
        let reg = self.tape.constant(class, value, lanes);
        self.keep(reg, vec![value; lanes as usize])
    }

    /// Part of an earlier value, or else a new one.
    fn value(&mut self, class: Class, lanes: u32) -> Value {
        let fits = |value: &&Value| value.reg.class() == class && value.reg.lanes() >= lanes;
        let found = self
            .pool
            .iter()
            .filter(fits)
            .collect::<Vec<_>>()
            .choose(&mut self.choices)
            .copied()
            .cloned();
        let Some(value) = found.filter(|_| self.below(8) > 0) else {
            return self.source(class, lanes);
        };
        let start = self.below(value.reg.lanes() - lanes + 1);
        let start = if class.is_bits() { start / 64 * 64 } else { start };
        Value {
            reg: value.reg.part(start, lanes),
            lanes: value.lanes[start as usize..][..lanes as usize].to_vec(),
        }
    }

    fn source(&mut self, class: Class, lanes: u32) -> Value {
        let party = self.below(3);
        match (class, self.below(4)) {
            (Secret | Clear | Int, 0) => {
                let value = self.number();
                self.constant(class, value, lanes)
            }
            (SecretBits, 0) => {
                let bit = self.below(2);
                self.constant(class, bit.into(), lanes)
            }
            (Secret, _) => {
                let values: Vec<i64> = (0..lanes).map(|_| self.data.next_u64() as i64).collect();
                self.world.inputs[party as usize].extend(&values);
                let reg = self.tape.input(Input::new(party, 64, true), lanes);
                self.keep(reg, values)
            }
            (SecretBits, _) if lanes <= 64 => {
                let signed = lanes > 1 && self.below(2) == 0 || lanes == 64;
                let word = self.data.next_u64();
                let value = if signed {
                    word as i64 >> (64 - lanes)
                } else {
                    (word >> (64 - lanes)) as i64
                };
                self.world.inputs[party as usize].push(value);
                let reg = self.tape.input_bits(Input::new(party, lanes as u8, signed));
                self.keep(reg, (0..lanes).map(|bit| value >> bit & 1))
            }
            (Int, 1) => {
                let step = self.any(&[0, 1, -3, i32::MAX]);
                self.pattern(-5, step, lanes)
            }
            (Clear, _) => self.convert(Secret, Clear, lanes),
            (Int, _) => self.convert(Clear, Int, lanes),
            (SecretBits, _) => self.convert(ClearBits, SecretBits, lanes),
            (ClearBits, _) => {
                let (a, bits) = (self.value(Clear, lanes), 1 + self.below(64));
                let bit = self.below(bits);
                let reg = self.tape.clear_to_bits(a.reg, bits)[bit as usize];
                self.keep(reg, a.lanes.iter().map(|value| value >> bit & 1))
            }
        }
    }

    fn pattern(&mut self, base: i32, step: i32, lanes: u32) -> Value {
        let (repeat, wrap) = (1 + self.below(4), 1 + self.below(30));
        let reg = self.tape.pattern(Pattern { base, step, repeat, wrap }, lanes);
        self.keep(
            reg,
            (0..lanes)
                .map(|lane| i64::from(base) + i64::from(lane / repeat % wrap) * i64::from(step)),
        )
    }

    fn convert(&mut self, from: Class, to: Class, lanes: u32) -> Value {
        let a = self.value(from, lanes);
        let opens = matches!(from, Secret | SecretBits);
        let reg = if opens {
            self.tape.open(a.reg, Opening::Deliberate)
        } else {
            self.tape.convert(a.reg, to)
        };
        self.keep(reg, a.lanes)
    }

    fn scope(&mut self, steps: u32, depth: u32) {
        let start = self.pool.len();
        for _ in 0..steps {
            let lanes = self.any(&LANES);
            match self.below(24) {
                0..=4 => self.arithmetic(lanes),
                5 | 6 => self.clear(lanes),
                7..=9 => self.rearrange(lanes),
                10..=12 => self.products(lanes),
                13..=16 => self.bits(lanes),
                17 => self.bit_to_ring(lanes),
                18 => self.ring_to_bits(lanes),
                19..=21 => self.memory(lanes),
                22 if depth < 3 => self.branch(depth),
                23 if depth < 2 => self.repeat(depth),
                _ => {}
            }
        }
        for index in start..self.pool.len() {
            if self.below(3) > 0 {
                self.print(self.pool[index].clone());
            }
        }
    }

    fn print(&mut self, Value { mut reg, lanes }: Value) {
        let party = Some(self.below(12)).filter(|&party| party < 3 && reg.class() == Secret);
        while reg.class() != Clear {
            reg = match (reg.class(), party) {
                (Secret, Some(party)) => self.tape.open_to(party, reg),
                (Secret | SecretBits, _) => self.tape.open(reg, Opening::Deliberate),
                (ClearBits, _) => self.tape.convert(reg, Int),
                _ => self.tape.convert(reg, Clear),
            };
        }
        let stride = 1 + reg.lanes() / 6 + self.below(2);
        for lane in (0..reg.lanes()).rev().step_by(stride as usize) {
            match party {
                Some(party) => self.tape.print_at(party, reg.lane(lane)),
                None => self.tape.print(reg.lane(lane)),
            }
            self.world.printed.push((party, lanes[lane as usize]));
        }
    }

    fn memory(&mut self, lanes: u32) {
        let number = self.below(self.arrays.len() as u32) as usize;
        let ((array, class), start) = (self.arrays[number], self.below(20));
        let offsets = (self.below(2) == 0).then(|| self.pattern(start as i32, 2, lanes));
        let within = Some(start..start + 59).filter(|_| self.below(2) == 0);
        let cells: Vec<usize> = match &offsets {
            Some(offsets) => offsets.lanes.iter().map(|&offset| offset as usize).collect(),
            None => (start as usize..).take(lanes as usize).collect(),
        };
        if self.below(2) == 0 {
            let reg = match offsets {
                Some(offsets) => self.tape.gather(array, offsets.reg, within),
                None => self.tape.load(array, start, lanes),
            };
            let values: Vec<i64> =
                cells.iter().map(|&cell| self.world.memory[number][cell]).collect();
            self.keep(reg, values);
            return;
        }
        let value = self.value(class, lanes);
        match offsets {
            Some(offsets) => self.tape.scatter(array, offsets.reg, within, value.reg),
            None => self.tape.store(array, start, value.reg),
        }
        cells
            .into_iter()
            .zip(value.lanes)
            .for_each(|(cell, value)| self.world.memory[number][cell] = value);
    }

    fn shapes(&mut self) -> Vec<(Class, u32)> {
        (0..self.below(5)).map(|_| (self.any(&Class::ALL), self.any(&LANES))).collect()
    }

    fn values(&mut self, shapes: &[(Class, u32)]) -> (Vec<Reg>, Vec<Vec<i64>>) {
        shapes
            .iter()
            .map(|&(class, lanes)| self.value(class, lanes))
            .map(|value| (value.reg, value.lanes))
            .unzip()
    }

    fn keep_all(&mut self, regs: &[Reg], values: &[Vec<i64>]) {
        regs.iter()
            .zip(values)
            .for_each(|(&reg, lanes)| drop(self.keep(reg, lanes.iter().copied())));
    }

    fn branch(&mut self, depth: u32) {
        let (a, b, shapes) = (self.value(Int, 1), self.value(Int, 1), self.shapes());
        let (condition, taken) = (self.tape.less(a.reg, b.reg), a.lanes[0] < b.lanes[0]);
        self.tape.begin_if(condition);
        let (outer, before) = (self.pool.len(), self.world.clone());
        self.scope(4, depth + 1);
        let (regs, first_values) = self.values(&shapes);
        self.tape.begin_else(&regs);
        self.pool.truncate(outer);
        let first_world = std::mem::replace(&mut self.world, before);
        // The arm that runs may pass a crash that the other would not.
        self.tape.crash(condition, &crate::mpc::Error::new("the wrong arm ran"));
        self.scope(4, depth + 1);
        let (regs, second_values) = self.values(&shapes);
        let results = self.tape.end_if(&regs);
        self.pool.truncate(outer);
        if taken {
            self.world = first_world;
        }
        self.keep_all(&results, if taken { &first_values } else { &second_values });
    }

    fn repeat(&mut self, depth: u32) {
        let (trips, shapes) = (1 + self.below(3), self.shapes());
        let (mut initial, mut values) = self.values(&shapes);
        initial.push(self.tape.constant(Int, trips.into(), 1));
        let known = Some(trips.into()).filter(|_| self.below(2) == 0);
        let variables = self.tape.begin_loop(&initial, known);
        let (outer, start) = (self.pool.len(), (self.tape.clone(), self.choices.clone()));
        let mut next = Vec::new();
        for _ in 0..trips {
            (self.tape, self.choices) = start.clone();
            self.keep_all(&variables, &values);
            self.scope(6, depth + 1);
            (next, values) = self.values(&shapes);
            self.pool.truncate(outer);
        }
        let left = self.tape.add_constant(variables[shapes.len()], -1);
        next.push(left);
        let results = self.tape.end_loop(left, &next);
        self.keep_all(&results, &values);
    }
}
