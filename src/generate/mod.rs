//! Random programs, for property tests of passes and back ends.
//!
//! A program's `main` takes nothing, prints through `rv_output`, and ends, with no undefined
//! behaviour on the way. So whatever keeps its meaning must keep what it prints. It is full of
//! planted redundancy, and of near misses: poison that a `select` discards, divisions that only a
//! branch keeps from trapping, pointers that may or may not be the same.
//!
//! [`check_pass`] tests a pass on many programs, and shrinks the first that it gets wrong.
//! [`programs`] gives them as a strategy for `proptest`, and [`program`] gives one.
//!
//! ```
//! use rivus::generate::{Options, check_pass};
//! use rivus::passes::Pipeline;
//!
//! let pipeline: Pipeline = "fuse, dne".parse()?;
//! check_pass(&Options::loops(), 20, |graph| pipeline.run(graph))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arithmetic;
mod attributes;
mod check;
mod control;
mod counting;
mod entry;
mod floats;
mod function;
mod kernel;
mod memory;
mod pool;
mod recurrence;
mod revisit;
mod sorts;
mod statement;
mod strategy;
mod subscript;

use std::fmt;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use self::check::{Failure, check_pass};
pub use self::strategy::programs;
use crate::interp::Inputs;
use crate::ir::{BuildError, Builder, Graph, Node, Type, Value};
use crate::{Diagnostic, text};

type Result<T = Value> = std::result::Result<T, BuildError>;

/// What a program may hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Roughly how many statements. Each is a few nodes.
    pub size: u32,
    /// How deeply gammas and thetas nest.
    pub depth: u32,
    /// The widest integer. Those that `rivus.h` takes and gives can be wider.
    pub max_width: u32,
    /// Variables, arrays and structs, with indices that are computed.
    pub memory: bool,
    /// Pointers that are chosen, stored or stepped at run time, and bytes read as another type.
    pub aliasing: bool,
    /// How many programs in a hundred have sibling and nested loops over shared arrays. With calls,
    /// half of those have them in a function `kernel`, which `main` passes the arrays to.
    pub kernels: u32,
    /// Structs that are passed, returned and copied as a whole, `byval` too.
    pub structs: bool,
    /// Attributes, linkages, constructors and destructors.
    pub attributes: bool,
    /// Functions besides `main`.
    pub calls: bool,
    /// Functions that call themselves or each other.
    pub recursion: bool,
    /// Floats, vectors and structs as values.
    pub other_types: bool,
    /// Floats alone of those, as both back ends take them.
    pub floats: bool,
    /// With memory: calls of `qsort`, which hardware does not take.
    pub sorts: bool,
    /// Whether the program is fit for MPC: it reads secrets with `rv_input_*`, gives each loop on a
    /// secret an `rv_loop_bound`, and reads and prints only under public control. Otherwise it
    /// needs no inputs, and gets its unknown values from volatile loads.
    pub secrets: bool,
    /// With secrets: `rv_reveal`, and branches and loops on what it gives.
    pub reveal: bool,
}

/// Everything but sorts and secrets.
impl Default for Options {
    fn default() -> Self {
        Options {
            size: 40,
            depth: 3,
            max_width: 200,
            memory: true,
            aliasing: true,
            kernels: 50,
            structs: true,
            attributes: true,
            calls: true,
            recursion: true,
            other_types: true,
            floats: false,
            sorts: false,
            secrets: false,
            reveal: false,
        }
    }
}

impl Options {
    /// Programs that are mostly loops over shared arrays, most of them counted and tested last.
    pub fn loops() -> Self {
        Options {
            size: 12,
            max_width: 64,
            kernels: 100,
            recursion: false,
            other_types: false,
            ..Options::default()
        }
    }

    /// Small programs on secret integers of 1 to 64 bits, which reveal nothing.
    pub fn mpc() -> Self {
        Options {
            size: 16,
            depth: 2,
            max_width: 64,
            aliasing: false,
            recursion: false,
            other_types: false,
            secrets: true,
            ..Options::default()
        }
    }
}

/// A program with inputs that suit it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// The graph, which exports `main`.
    pub graph: Graph,
    /// Enough values for each party, edge values among them.
    pub inputs: Inputs,
    /// What it was generated from. Shrinking keeps it, so a test may choose its settings by it.
    pub seed: u64,
}

impl Program {
    /// Reads what `{:?}` prints, so that a program which has failed can be kept as a test. Any
    /// other `.rvsdg` text gives a program without inputs.
    pub fn parse(name: &str, text: &str) -> std::result::Result<Program, Box<Diagnostic>> {
        let after = |head: &str| text.lines().find_map(|line| line.strip_prefix(head));
        let party = |party| {
            let values = after(&format!("; Input-P{party}-0:")).unwrap_or("").split_whitespace();
            values.map_while(|value| value.parse().ok()).collect()
        };
        Ok(Program {
            graph: text::parse(name, text)?,
            inputs: Inputs::from_values(&(0..Inputs::MOST_PARTIES).map(party).collect::<Vec<_>>()),
            seed: after("; from seed ").and_then(|seed| seed.trim().parse().ok()).unwrap_or(0),
        })
    }

    /// Each party's inputs.
    fn values(&self) -> Vec<Vec<i64>> {
        let mut inputs = self.inputs.clone();
        let all = |party| std::iter::from_fn(|| inputs.read(party, 64, true).ok()).collect();
        (0..Inputs::MOST_PARTIES).map(all).collect()
    }
}

/// The graph's text, which `rivus` reads, with the inputs in comments.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "; from seed {}", self.seed)?;
        for (party, values) in self.values().iter().enumerate().filter(|it| !it.1.is_empty()) {
            let values: String = values.iter().map(|value| format!(" {value}")).collect();
            writeln!(f, "; Input-P{party}-0:{values}")?;
        }
        f.write_str(&text::print(&self.graph))
    }
}

/// The program for `seed`. It is the same on every machine, but may change with rivus's version.
pub fn program(seed: u64, options: &Options) -> Program {
    let (mut graph, mut rng) = (Graph::default(), ChaCha8Rng::seed_from_u64(seed));
    let mut generator = Generator {
        options,
        taste: rng.random(),
        rng,
        palette: Vec::new(),
        pool: pool::Pool::default(),
        context: Context::default(),
        library: entry::Library::default(),
        functions: Vec::new(),
        notes: Vec::new(),
        cost: 0,
    };
    let inputs = generator.module(&mut Builder::new(&mut graph));
    let inputs = inputs.expect("the generator builds only what is well typed");
    for (node, notes) in generator.notes {
        let pairs: Vec<(&str, &str)> = notes.iter().map(|(key, text)| (&**key, &**text)).collect();
        let notes = graph.intern_notes(&pairs);
        graph.set_notes(node, notes);
    }
    Program { graph, inputs, seed }
}

struct Generator<'o> {
    options: &'o Options,
    rng: ChaCha8Rng,
    /// What [`Generator::roll`] favours.
    taste: u64,
    /// The few integer types that most of the program uses, so that its values meet.
    palette: Vec<Type>,
    pool: pool::Pool,
    context: Context,
    library: entry::Library,
    functions: Vec<function::Function>,
    notes: Vec<(Node, attributes::Notes)>,
    /// A bound on the statements that one call of the current function runs.
    cost: u64,
}

/// What is true of the region being generated.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: u32,
    /// A bound on how often it runs in one call of its function.
    repeats: u64,
    may_print: bool,
    may_touch_memory: bool,
    may_write: bool,
    habit: subscript::Habit,
}
