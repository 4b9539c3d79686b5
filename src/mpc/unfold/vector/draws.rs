//! The random words of a rehearsal, which the runs after it take in the same order.

use hashbrown::HashMap;

use crate::ir::Node;
use crate::mpc::circuit::Word;

/// A call of `rv_random`, and the lanes that it runs in.
pub(super) type Call = (Node, u32);

#[derive(Default)]
pub(super) struct Draws {
    queues: HashMap<Call, Queue>,
    /// The call of each word that was kept, and of each that was taken, for going back.
    kept: Vec<Call>,
    taken: Vec<Call>,
}

#[derive(Default)]
struct Queue {
    words: Vec<Word>,
    taken: usize,
}

/// A state to go back to.
pub(super) struct Mark {
    kept: usize,
    taken: usize,
}

impl Draws {
    /// The next word of `call` that the present run has not had.
    pub(super) fn take(&mut self, call: Call) -> Option<Word> {
        let queue = self.queues.get_mut(&call)?;
        let word = *queue.words.get(queue.taken)?;
        queue.taken += 1;
        self.taken.push(call);
        Some(word)
    }

    /// Keeps a word that the present run has drawn, with none left to take.
    pub(super) fn keep(&mut self, call: Call, word: Word) {
        self.queues.entry(call).or_default().words.push(word);
        self.kept.push(call);
        self.take(call);
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { kept: self.kept.len(), taken: self.taken.len() }
    }

    /// Has going back to `mark` leave the words that were kept since.
    pub(super) fn hand_on(&self, mark: &mut Mark) {
        mark.kept = self.kept.len();
    }

    pub(super) fn restore(&mut self, mark: Mark) {
        for call in self.taken.drain(mark.taken..) {
            self.queues.entry(call).or_default().taken -= 1;
        }
        for call in self.kept.drain(mark.kept..) {
            self.queues.entry(call).or_default().words.pop();
        }
    }
}
