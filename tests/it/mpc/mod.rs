//! The MPC back end, against the interpreter.

mod cli;
mod operations;
mod random;

use rivus::interp::{Inputs, Interpreter};
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Protocol};

const PROTOCOLS: [Protocol; 2] = [Protocol::Generic, Protocol::Rep3];

fn options(protocol: Protocol) -> Options {
    let mut options = Options::default();
    options.protocol = protocol;
    options
}

fn interpret(graph: &Graph, inputs: &Inputs) -> String {
    let mut out = Vec::new();
    Interpreter::new(graph).inputs(inputs.clone()).run("main", &[], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn simulate(graph: &Graph, options: &Options, inputs: &Inputs) -> String {
    let mut out = Vec::new();
    let outcome =
        mpc::compile(graph, options).and_then(|program| program.simulate(inputs.clone(), &mut out));
    outcome.unwrap_or_else(|error| panic!("{error}"));
    String::from_utf8(out).unwrap()
}
