//! Random programs, for property tests of passes and back ends.
//!
//! A program's `main` takes nothing, prints through `rv_output`, and ends, with no undefined
//! behaviour on the way. So whatever keeps its meaning must keep what it prints. It is full of
//! planted redundancy, and of near misses: poison that a `select` discards, divisions that only a
//! branch keeps from trapping, pointers that may or may not be the same.
//!
//! ```
//! use rivus::{generate, interp::Interpreter, ir::Graph, passes};
//!
//! let mut program = generate::program(7, &generate::Options::default());
//! let output = |graph: &Graph| {
//!     let mut out = Vec::new();
//!     Interpreter::new(graph).run("main", &[], &mut out).map(|_| out)
//! };
//! let before = output(&program.graph)?;
//! passes::Pipeline::new(passes::Level::O2).run(&mut program.graph)?;
//! assert_eq!(output(&program.graph)?, before);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arithmetic;
mod control;
mod function;
mod memory;
mod pool;
mod statement;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::interp::Inputs;
use crate::ir::{BuildError, Builder, Graph, Type, Value};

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
    /// Functions besides `main`.
    pub calls: bool,
    /// Functions that call themselves or each other.
    pub recursion: bool,
    /// Floats, vectors and structs as values.
    pub other_types: bool,
    /// Whether the program is fit for MPC: it reads secrets with `rv_input_*`, gives each loop on a
    /// secret an `rv_loop_bound`, and reads and prints only under public control. Otherwise it
    /// needs no inputs, and gets its unknown values from volatile loads.
    pub secrets: bool,
    /// With secrets: `rv_reveal`, and branches and loops on what it gives.
    pub reveal: bool,
}

/// Everything but secrets.
impl Default for Options {
    fn default() -> Self {
        Options {
            size: 40,
            depth: 3,
            max_width: 200,
            memory: true,
            aliasing: true,
            calls: true,
            recursion: true,
            other_types: true,
            secrets: false,
            reveal: false,
        }
    }
}

impl Options {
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
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Program {
    /// The graph, which exports `main`.
    pub graph: Graph,
    /// Enough values for each party, edge values among them.
    pub inputs: Inputs,
}

/// The program for `seed`. It is the same on every machine, but may change with rivus's version.
pub fn program(seed: u64, options: &Options) -> Program {
    let mut graph = Graph::default();
    let mut generator = Generator {
        options,
        rng: ChaCha8Rng::seed_from_u64(seed),
        palette: Vec::new(),
        pool: pool::Pool::default(),
        context: Context::default(),
        library: function::Library::default(),
        cost: 0,
    };
    let inputs = generator.module(&mut Builder::new(&mut graph));
    Program { inputs: inputs.expect("the generator builds only what is well typed"), graph }
}

struct Generator<'o> {
    options: &'o Options,
    rng: ChaCha8Rng,
    /// The few integer types that most of the program uses, so that its values meet.
    palette: Vec<Type>,
    pool: pool::Pool,
    context: Context,
    library: function::Library,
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
}
