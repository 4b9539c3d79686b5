//! From a graph to a word circuit, by running the program with its secrets left open.
//!
//! What is known at compile time is computed, so calls, addresses and most loops disappear. What
//! depends on an input becomes a word, and is secret until it is revealed; that is the whole of the
//! secrecy analysis. A gamma on a secret runs every arm and selects among the results (`branch`).
//! A theta on a secret runs to its bound (`loops`). A wide fork-join runs once, on vectors
//! (`vector`). A loop that cannot be unrolled stays on the tape (`roll`).

mod access;
mod address;
mod branch;
mod budget;
mod call;
mod choice;
mod chosen;
mod count;
mod facts;
mod integer;
mod joins;
mod loops;
mod memory;
mod oblivious;
mod parties;
mod pointer;
mod print;
mod real;
mod roll;
mod rows;
mod script;
mod sort;
mod spill;
mod stop;
mod stored;
mod value;
mod vector;

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use smallvec::SmallVec;

use self::address::ObjectId;
use self::facts::Facts;
use self::loops::LoopState;
use self::memory::Memory;
use self::script::{Action, Script, Step};
use self::spill::Spill;
use self::stop::Trap;
use self::value::{Choice, Val};
use self::vector::Lanes;
pub(super) use self::vector::has_lanes;
use super::circuit::{ArrayId, Circuit, Word};
use super::{Error, Options};
use crate::analysis::ForkJoins;
use crate::arith::Operation;
use crate::ir::{self, Graph, Int, Node, NodeKind, deeper, eval};

/// A loop that has run one iteration at a time.
pub(super) struct Unjoined {
    pub theta: Node,
    /// The most iterations that it has had, unless that is revealed.
    pub count: Option<u64>,
    /// Whether they were seen to wait for each other.
    pub has_waited: bool,
    /// About how many operations they were unrolled to.
    pub weight: u64,
    /// Whether a secret decides when it ends.
    pub is_search: bool,
    /// What kept it from running on vectors, though its plan allows that.
    pub obstacle: Option<String>,
}

/// The loops with early exits that can be restated with a flag, and those that have been.
pub(super) struct Searches {
    pub open: HashSet<Node>,
    pub restated: Vec<Node>,
}

pub(super) enum Failure {
    Error(Error),
    /// One of the open [`Searches`] is long, and a secret ends it; or a restated one may go wrong.
    Search(Node),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

/// Unfolds `main`.
pub(super) fn unfold(
    graph: &Graph,
    fork_joins: &ForkJoins,
    searches: &Searches,
    options: &Options,
) -> Result<(Circuit, Vec<Unjoined>), Failure> {
    let main =
        graph.find_symbol("main").filter(|&main| matches!(graph.kind(main), NodeKind::Lambda(_)));
    let main = main.ok_or_else(|| Error::new("the program does not define `main`"))?;
    if graph.types().layout().is_big_endian() {
        return Err(
            Error::new("big-endian targets are not supported in a secure computation").into()
        );
    }
    let mut unfolder = Unfolder::new(graph, fork_joins, searches, options, main);
    match unfolder.call_main(main) {
        _ if let Some(theta) = unfolder.unfit_search => Err(Failure::Search(theta)),
        Ok(()) => {
            unfolder.finish_storing();
            let mut explain = |it: Unjoined| Unjoined {
                obstacle: unfolder.scalar_loops.remove(&(it.theta, 0)),
                ..it
            };
            Ok((unfolder.circuit, unfolder.unjoined.into_values().map(&mut explain).collect()))
        }
        Err(Stop::Trap(trap)) => Err(trap.error.into()),
        Err(Stop::Error(error)) => Err((*error).into()),
        Err(_) => {
            unreachable!("what can be retried is retried where it began")
        }
    }
}

/// Why a piece of the program was not unfolded.
enum Stop {
    /// A correct program does not get here. In an arm, that rules the arm out.
    Trap(Box<Trap>),
    Error(Box<Error>),
    /// Try again, with an object moved to the machine's memory.
    Spill(Box<Spill>),
    /// Run the fork-join one iteration at a time, for this reason.
    Scalar(&'static str),
    /// Try the loop again, on vectors.
    Heavy,
    /// Give the outermost fork-join so many times fewer lanes.
    Wide(f64),
    /// Try the loop on the tape again, with more room for its variables.
    Widen,
    /// Try the loop on the tape again, as one that a secret may end.
    Secret,
    /// The loop on the tape never ends, so unrolling it would not either.
    Endless,
    /// Try a loop that a secret may end on the tape, with so many iterations in a trip.
    Long {
        copies: u64,
    },
}

type Flow<T> = Result<T, Stop>;
type Vals = SmallVec<[Val; 4]>;

/// Something around the present place that makes it run other than exactly once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    /// It runs in any case, but counts only if this bit is set.
    Guard(Word),
    /// A branch on the tape.
    If,
    /// A loop on the tape.
    Loop,
    /// A fork-join that runs on vectors, and the lanes of it that count.
    Lanes(Word),
}

impl Frame {
    fn guard(self) -> Option<Word> {
        if let Frame::Guard(bit) | Frame::Lanes(bit) = self {
            Some(bit).filter(|&bit| bit != Word::ONE)
        } else {
            None
        }
    }
}

struct Unfolder<'a> {
    graph: &'a Graph,
    options: &'a Options,
    fork_joins: &'a ForkJoins,
    scripts: HashMap<Node, Rc<Script>>,
    globals: HashMap<Node, Val>,
    /// The thetas that failed to run on vectors, each with how many around it did, and why.
    scalar_loops: HashMap<(Node, usize), String>,
    /// Those that have proved too costly to unroll.
    heavy_loops: HashSet<Node>,
    /// How many have run on vectors thanks to a test of their addresses.
    tested: u64,
    /// Those that have run one iteration at a time.
    unjoined: IndexMap<Node, Unjoined>,
    searches: &'a Searches,
    /// The one that had better change its form. All else is then given up.
    unfit_search: Option<Node>,
    /// The thetas that a secret may end, and that a public test did not end soon enough to unroll.
    long_loops: HashMap<Node, u64>,

    circuit: Circuit,
    memory: Memory,
    choices: Vec<Choice>,
    /// What has been loaded at indices that are choices.
    loaded: HashMap<chosen::Place, Val>,
    /// The values of the regions that are running.
    slots: Vec<Val>,
    /// The allocas of the functions that are running.
    locals: Vec<ObjectId>,
    frames: Vec<Frame>,
    facts: Facts,
    innermost_loop: Option<LoopState>,
    lanes: Lanes,
    scratch: vector::Scratch,
    /// What `rv_store` has been given, each with its lanes.
    kept: Vec<(Word, u32)>,
    /// Where `rv_load` has got to, if the program calls it.
    cursor: Option<ArrayId>,

    /// The node that is running.
    node: Node,
    /// The innermost call in the user's own code, which is blamed for what goes wrong in a
    /// library's.
    own_call: Option<Node>,
    steps: u64,
    call_depth: u32,
    calls: u64,
    is_too_big: bool,
    has_revealed: bool,
}

/// A state to go back to.
struct Checkpoint {
    nodes: usize,
    journal: usize,
    kept: usize,
    lanes: vector::Mark,
}

impl<'a> Unfolder<'a> {
    fn new(
        graph: &'a Graph,
        fork_joins: &'a ForkJoins,
        searches: &'a Searches,
        options: &'a Options,
        main: Node,
    ) -> Self {
        let mut circuit = Circuit::default();
        Unfolder {
            kept: Vec::new(),
            cursor: graph.find_symbol("rv_load_array").map(|_| stored::cursor(&mut circuit)),
            graph,
            options,
            fork_joins,
            scripts: HashMap::new(),
            globals: HashMap::new(),
            scalar_loops: HashMap::new(),
            heavy_loops: HashSet::new(),
            tested: 0,
            unjoined: IndexMap::new(),
            searches,
            unfit_search: None,
            long_loops: HashMap::new(),
            circuit,
            memory: Memory::default(),
            choices: Vec::new(),
            loaded: HashMap::new(),
            slots: Vec::new(),
            locals: Vec::new(),
            frames: Vec::new(),
            facts: Facts::default(),
            innermost_loop: None,
            lanes: Lanes::default(),
            scratch: vector::Scratch::default(),
            node: main,
            own_call: None,
            steps: 0,
            call_depth: 0,
            calls: 0,
            is_too_big: false,
            has_revealed: false,
        }
    }

    /// Runs a region. Arguments that are not given are undefined.
    fn run(&mut self, script: &Script, arguments: &[Val]) -> Flow<Vals> {
        self.run_then(script, arguments, |this, base| this.fetch(&script.results, base))
    }

    /// Runs a region for the `wanted` values, which its results follow.
    fn run_for(
        &mut self,
        script: &Script,
        arguments: &[Val],
        wanted: &[Vec<script::Operand>],
    ) -> Flow<SmallVec<[Vals; 1]>> {
        let wanted = wanted.iter().chain([&script.results]);
        self.run_then(script, arguments, |this, base| {
            wanted.map(|it| this.fetch(it, base)).collect()
        })
    }

    fn run_then<T>(
        &mut self,
        script: &Script,
        arguments: &[Val],
        fetch: impl FnOnce(&Self, usize) -> T,
    ) -> Flow<T> {
        let base = self.slots.len();
        self.slots.extend_from_slice(arguments);
        self.slots.resize(base + script.slots, Val::Undef);
        self.steps += script.steps.len() as u64 + 1;
        let outcome = script.steps.iter().try_for_each(|step| self.step(step, base));
        let results = outcome.map(|()| fetch(self, base));
        self.slots.truncate(base);
        results
    }

    fn fetch(&self, operands: &[script::Operand], base: usize) -> Vals {
        let value = |operand: &script::Operand| match operand {
            script::Operand::Slot(slot) => self.resolve(&self.slots[base + *slot as usize]).clone(),
            script::Operand::Constant(value) => value.clone(),
        };
        operands.iter().map(value).collect()
    }

    fn step(&mut self, step: &Step, base: usize) -> Flow<()> {
        self.at(step);
        let operands = self.fetch(&step.operands, base);
        let first = base + step.first_output as usize;
        let outputs = match &step.action {
            Action::Integer(op) => {
                return self.integer(op, &operands).map(|value| self.slots[first] = value);
            }
            Action::Gep(gep) => {
                return self.gep(gep, &operands).map(|value| self.slots[first] = value);
            }
            Action::Load(ty) if let Some(operator) = self.collides(step.node) => {
                let width = self.number_width(*ty).expect("an update is of a number");
                [Val::Known(operator.identity(width))].into_iter().collect()
            }
            Action::Store(ty) if self.collides(step.node).is_some() => {
                return self.update_in_lanes(step.node, &operands[0], &operands[1], *ty);
            }
            Action::Load(ty) => {
                return self.load(&operands[0], *ty).map(|value| self.slots[first] = value);
            }
            Action::Store(ty) => return self.store(&operands[0], &operands[1], *ty),
            Action::Other(op) => self.other(step, op, &operands)?,
            Action::Gamma(gamma) => deeper(|| self.gamma(step, gamma, &operands))?,
            Action::Theta(body) => deeper(|| self.theta(step, body, operands))?,
        };
        self.slots[first..].iter_mut().zip(outputs).for_each(|(slot, value)| *slot = value);
        Ok(())
    }

    /// Blames `step` for the words and the errors that follow.
    fn at(&mut self, step: &Step) {
        (self.node, self.circuit.location) = (step.node, step.location);
    }

    /// The operations that are too rare to be prepared.
    fn other(&mut self, step: &Step, op: &ir::Op, operands: &[Val]) -> Flow<Vals> {
        let (graph, node) = (self.graph, self.node);
        let output = match (op, operands) {
            (ir::Op::Call(_), [callee, arguments @ ..]) => {
                return self.call(step, callee, arguments);
            }
            (&ir::Op::Intrinsic(function), _) if let Some(width) = self.output_width() => {
                return self.intrinsic(function, width, operands);
            }
            (ir::Op::Const(ty, constant), _) => Val::of_constant(graph.types(), *ty, constant),
            (&ir::Op::Alloca { ty, .. }, _) => self.alloca(ty, operands.first())?,
            (ir::Op::MemCopy { .. }, [to, from, length, ..]) => {
                return self.copy(to, from, length).map(|()| Vals::new());
            }
            (ir::Op::MemSet { .. }, [to, byte, length, ..]) => {
                return self.fill(to, byte, length).map(|()| Vals::new());
            }
            (ir::Op::Unreachable, _) => {
                return Err(self.trap("the program reaches code that is marked unreachable"));
            }
            (ir::Op::Select, [condition, yes, no])
                if graph.ty(graph.input(node, 0)) == ir::Type::I1 =>
            {
                let (condition, ty) = (self.condition(condition)?, graph.ty(graph.output(node, 0)));
                self.choose(condition, yes, no, self.number_width(ty))?
            }
            (ir::Op::Match(table), [key]) => self.match_key(table, key)?,
            (ir::Op::Freeze, [Val::Undef]) => {
                self.output_width().map_or(Val::Undef, |width| Val::Known(Int::new(width, 0)))
            }
            (ir::Op::Freeze, [value]) => value.clone(),
            (ir::Op::Aggregate(_), _) => Val::Aggregate(operands.into()),
            (ir::Op::Extract(path), [whole]) => path
                .iter()
                .fold(whole.clone(), |whole, &index| whole.element(graph.types(), index.into())),
            (ir::Op::Insert(path), [whole, part]) => {
                whole.with_part(graph.types(), graph.ty(graph.input(node, 0)), path, part)
            }
            (&ir::Op::Rescale { by, bits }, [value]) => {
                self.rescale(value, by.into(), bits.into())?
            }
            _ if let Some(operation) =
                Operation::of(graph, node).filter(|_| self.output_width().is_some())
                && (matches!(op, ir::Op::Math(_))
                    || operands.iter().any(|it| it.known().is_none())) =>
            {
                self.real(operation, operands)?
            }
            _ => self.fold(op, operands)?,
        };
        Ok([output].into_iter().collect())
    }

    /// Computes a scalar operation that has no secret counterpart, or whose operands are known.
    fn fold(&self, op: &ir::Op, operands: &[Val]) -> Flow<Val> {
        let known = |value: &Val| value.known().cloned().map(ir::Constant::Bits);
        let constants: Option<Vec<_>> = operands.iter().map(known).collect();
        let folded = constants
            .and_then(|known| eval::fold(self.graph, self.node, &known.iter().collect::<Vec<_>>()));
        let ty = self.graph.ty(self.graph.output(self.node, 0));
        let is_long_double = |value| {
            let (types, ty) = (self.graph.types(), self.graph.ty(value));
            types.width(ty).is_none() && types.number_width(ty) > Some(64)
        };
        let mut ports = self.graph.inputs(self.node).chain([self.graph.output(self.node, 0)]);
        let is_vector = self.graph.types().lanes(ty).0.is_some()
            || operands.iter().any(|value| matches!(value, Val::Aggregate(_)));
        match folded {
            Some(outputs) => Ok(Val::of_constant(self.graph.types(), ty, &outputs[0])),
            None if is_vector => Err(self.unsupported(&format!("`{}` on vectors", op.name()))),
            None if ports.any(is_long_double) => {
                Err(self.unsupported("a `long double` that is not known at compile time"))
            }
            None if op.is_pure() => Err(self.unsupported(&format!(
                "`{}` on a value that is not known at compile time",
                op.name()
            ))),
            None => Err(self.unsupported(&format!("`{}`", op.name()))),
        }
    }

    fn output_width(&self) -> Option<u32> {
        self.number_width(self.graph.ty(self.graph.output(self.node, 0)))
    }

    /// The bits of an integer or a float.
    fn number_width(&self, ty: ir::Type) -> Option<u32> {
        self.graph.types().number_width(ty)
    }

    /// Runs `body` inside `frame`. What it learns does not hold afterwards.
    fn within<T>(&mut self, frame: Frame, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let learnt = self.facts.len();
        self.frames.push(frame);
        let outcome = body(self);
        if let Some(Frame::If | Frame::Loop) = self.frames.pop() {
            self.loaded = HashMap::new();
        }
        self.facts.truncate(learnt);
        outcome
    }

    /// Runs `body`, and leaves no trace of it if it fails.
    fn attempt<T>(&mut self, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let checkpoint = Checkpoint {
            nodes: self.circuit.len(),
            journal: self.memory.begin(),
            kept: self.kept.len(),
            lanes: self.lanes.mark(),
        };
        let outcome = body(self);
        if outcome.is_err() {
            self.circuit.truncate(checkpoint.nodes);
            self.memory.undo(checkpoint.journal);
            self.lanes.restore(checkpoint.lanes);
            self.kept.truncate(checkpoint.kept);
            self.loaded = HashMap::new();
        }
        self.memory.end();
        outcome
    }

    fn error(&self, message: impl Into<String>) -> Box<Error> {
        let mut error = Error::new(message).at(self.graph.source_line(self.node));
        self.own_call.inspect(|&call| error.blame(self.graph, call));
        Box::new(error)
    }

    fn trap(&self, message: impl Into<String>) -> Stop {
        Stop::Trap(Box::new(Trap { error: *self.error(message), is_checked: false }))
    }

    fn refuse(&self, message: impl Into<String>, help: &str) -> Stop {
        Stop::Error(Box::new(self.error(message).with_help(help)))
    }

    fn unsupported(&self, what: &str) -> Stop {
        Stop::Error(self.error(format!("{what} is not supported in a secure computation")))
    }
}
