//! One region's pipeline while it is built, and how a value gets to a later stage.
//!
//! Where only one token is under way, a value is latched once and read from there. Elsewhere it
//! travels through the buffers with its token.

use hashbrown::{HashMap, HashSet};

use super::Converter;
use crate::hls::schedule::Plan;
use crate::ir::{Hardware, Node, Op, Region, Value, Values};

/// Where the wire for an old value is.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// It does not change while any stage may read it.
    Steady(Value),
    /// It is good up to the stage with this index.
    Until(usize, Value),
}

/// What a stage waits for, besides the stage before it.
pub(super) enum Arrival {
    /// A token on this channel.
    Token(Value),
    /// The answer to this old load, if it was enabled.
    Answer(Node, Value),
    /// These outputs of an old gamma: for each arm, a channel and their wires.
    Arms(Node, Values, Vec<Value>),
}

/// How outputs leave a pipeline for the one around it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outlet {
    /// With their token, through this buffer.
    Through(Hardware),
    /// They stay in their stage's latch, and a token says when they are there.
    Announced,
    /// They are in that latch at a time that is known.
    Punctual,
}

/// The loop that a pipeline is the body of.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub theta: Node,
    /// The stage that decides whether to repeat.
    pub stage: usize,
    /// The interval, if nothing in the loop ever waits.
    pub beat: Option<u32>,
}

pub(super) struct Pipe<'a> {
    pub old: Region,
    pub plan: &'a Plan,
    /// The fewest cycles between two tokens.
    pub pace: u64,
    pub test: Option<Test>,
    pub sources: HashMap<Value, Source>,
    /// For each stage, the first one from which no second token can be on its way there.
    pub alone_from: &'a [usize],
    /// For each stage, whether the buffer after it always has room.
    pub is_free: Vec<bool>,
    /// The loads and loops whose results come just when their stage runs, and so need no token.
    pub punctual: HashSet<Node>,
    /// For each stage so far, its latch and the buffer that follows it.
    pub latches: Vec<Node>,
    pub buffers: Vec<Node>,
    pub arrivals: Vec<Vec<Arrival>>,
    /// For each stage, the back edges that it gives a credit, and how many each starts with.
    pub credits: Vec<Vec<(usize, u32)>>,
    /// For each stage, the old values that leave there in each exit.
    pub exits: Vec<Vec<(Values, Outlet)>>,
    /// For each exit so far, its channel if it has one, and its wires.
    pub left: Vec<(Option<Value>, Values)>,
    /// The back edges that take an old value from the latch of a stage.
    pub fed_back: Vec<(usize, Value, usize)>,
    /// The output for each old value that a buffer or latch holds.
    held: HashMap<(Node, Value), Value>,
}

impl<'a> Pipe<'a> {
    pub fn new(old: Region, plan: &'a Plan, pace: u64, alone_from: &'a [usize]) -> Pipe<'a> {
        let count = plan.stages.len();
        Pipe {
            old,
            plan,
            pace: pace.max(plan.pace.quickest),
            test: None,
            sources: HashMap::new(),
            alone_from,
            is_free: vec![false; count],
            punctual: HashSet::new(),
            latches: Vec::new(),
            buffers: Vec::new(),
            arrivals: (0..count).map(|_| Vec::new()).collect(),
            credits: vec![Vec::new(); count],
            exits: vec![Vec::new(); count],
            left: Vec::new(),
            fed_back: Vec::new(),
            held: HashMap::new(),
        }
    }
}

impl Converter<'_> {
    /// The wire that is the old `value` in `stage`.
    pub(super) fn wire(&mut self, pipe: &mut Pipe, value: Value, stage: usize) -> Value {
        let (home, mut wire) = match self.source(pipe, value) {
            Source::Steady(wire) => return wire,
            Source::Until(home, wire) => (home, wire),
        };
        let (mut holders, mut at) = (Vec::new(), stage);
        while at > home {
            let is_alone = pipe.alone_from[at] < at;
            at = if is_alone { pipe.alone_from[at].max(home) } else { at - 1 };
            let holder = if is_alone { pipe.latches[at] } else { pipe.buffers[at] };
            if let Some(&known) = pipe.held.get(&(holder, value)) {
                wire = known;
                break;
            }
            holders.push(holder);
        }
        holders.into_iter().rev().fold(wire, |wire, holder| self.hold(pipe, holder, value, wire))
    }

    /// What the old `value` was when the last token left `stage`.
    pub(super) fn latched(&mut self, pipe: &mut Pipe, value: Value, stage: usize) -> Value {
        let wire = self.wire(pipe, value, stage);
        self.hold(pipe, pipe.latches[stage], value, wire)
    }

    /// The wire for the old `value` in stage `first`, and whether it stays so until `last` is done.
    pub(super) fn lent(
        &mut self,
        pipe: &mut Pipe,
        value: Value,
        [first, last]: [usize; 2],
    ) -> (Value, bool) {
        match self.source(pipe, value) {
            Source::Steady(wire) => (wire, true),
            Source::Until(home, wire) if home >= last => (wire, true),
            Source::Until(home, _) if home.max(pipe.alone_from[last]) < first => {
                (self.wire(pipe, value, last), true)
            }
            Source::Until(..) => (self.wire(pipe, value, first), false),
        }
    }

    fn source(&mut self, pipe: &mut Pipe, value: Value) -> Source {
        *pipe.sources.entry(value).or_insert_with(|| {
            let constant = self
                .graph
                .constant(self.graph.source(value))
                .expect("all else has its wire before it is used");
            Source::Steady(self.graph.add_value(
                self.region,
                Op::Const(self.graph.ty(value), constant.clone()),
                &[],
            ))
        })
    }

    fn hold(&mut self, pipe: &mut Pipe, holder: Node, value: Value, wire: Value) -> Value {
        *pipe.held.entry((holder, value)).or_insert_with(|| {
            self.graph.push_input(holder, wire);
            let output = self.graph.push_output(holder, self.graph.ty(wire));
            self.graph.set_name(output, self.graph.name(wire));
            output
        })
    }
}
