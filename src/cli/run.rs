//! `rivus run`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use rivus::interp::{ErrorKind, Inputs, Interpreter};
use rivus::ir::{FloatKind, Graph, Int, Signature, Type, TypeKind};

use super::input::{Input, extension};
use super::{Result, examples, output, usage};

/// How much output is gathered for a file or a pipe. A terminal gets it at once.
const BUFFER_BYTES: usize = 1 << 16;
/// The extensions by which a file to link is told from an argument.
const PROGRAMS: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "ll", "bc", "rvsdg"];

/// Interpret a program, and report poison, traps and accesses out of bounds
///
/// The result of any function but `main` is printed. If `main` gives anything but 0, the exit
/// status is 1. What follows the last file is taken for the function's arguments, as is all after
/// `--`.
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus run auction.c --inputs Player-Data",
    "rivus run gcd.ll --entry gcd 84 -36",
]))]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// The function to call
    #[arg(long, value_name = "F", default_value = "main")]
    entry: String,
    /// The folder with the parties' files Input-P0-0, Input-P1-0 and so on
    #[arg(long, value_name = "DIR", default_value = "Player-Data")]
    inputs: PathBuf,
    /// Give up after this many steps, each about one node
    #[arg(long, value_name = "N", default_value_t = Interpreter::DEFAULT_STEP_LIMIT)]
    max_steps: u64,
    /// The function's arguments: numbers, or the words of `argv`
    #[arg(value_name = "ARG", last = true)]
    arguments: Vec<String>,
}

impl Run {
    pub fn run(mut self) -> Result {
        let is_program =
            |path: &&PathBuf| extension(path).is_some_and(|it| PROGRAMS.contains(&&*it));
        let files = self.input.more.iter().take_while(is_program).count();
        let words = self.input.more.drain(files..).map(|word| word.display().to_string());
        self.arguments.splice(..0, words);
        let graph = self.input.load_to_execute()?;
        let function = graph
            .find_function(&self.entry)
            .map_err(|error| format!("{error}; name one with --entry"))?;
        let symbol = graph.symbol(function).expect("a function has a symbol");
        let signature = graph.types().signature(symbol.ty).expect("it has a signature");
        let arguments = self.arguments(&graph, signature)?;
        let program = self.input.path.display().to_string();
        let interpreter = Interpreter::new(&graph)
            .inputs(Inputs::from_folder(&self.inputs).saving(true))
            .step_limit(self.max_steps)
            .command_line([program].into_iter().chain(self.arguments.clone()).collect());
        let buffer = if io::stdout().is_terminal() { 0 } else { BUFFER_BYTES };
        let mut out = BufWriter::with_capacity(buffer, io::stdout().lock());
        let outcome = interpreter.run(graph.text(symbol.name), &arguments, &mut out);
        let flushed = out.flush();
        let value = match outcome {
            Ok(exit) => {
                exit.warnings.iter().for_each(output::warn);
                flushed.map(|()| exit.value)?
            }
            Err(error) if error.kind() == ErrorKind::StepLimit => {
                return Err(format!("{error}; --max-steps allows more").into());
            }
            Err(error) => return Err(error.into()),
        };
        match value {
            Some(value) if self.entry != "main" => {
                writeln!(
                    out,
                    "{}",
                    shown(signature.result.map(|ty| graph.types().kind(ty)), &value)
                )?;
                Ok(out.flush()?)
            }
            status => check_status(status),
        }
    }

    fn arguments(&self, graph: &Graph, signature: &Signature) -> Result<Vec<Int>> {
        let (entry, params) = (&self.entry, &signature.params);
        if entry == "main" && params.starts_with(&[Type::I32, Type::PTR]) {
            return Ok(Vec::new());
        }
        if params.len() != self.arguments.len() {
            let given = self.arguments.len();
            let types: Vec<_> =
                params.iter().map(|&ty| graph.types().display(ty).to_string()).collect();
            return Err(usage(format!(
                "`{entry}` takes ({}), and is given {given}",
                types.join(", ")
            )));
        }
        let read = |(text, &ty): (&String, &Type)| {
            let refusal = || format!("`{text}` is no number of type {}", graph.types().display(ty));
            number(graph.types().kind(ty), text).ok_or_else(|| usage(refusal()))
        };
        self.arguments.iter().zip(params).map(read).collect()
    }
}

/// Fails if `main` gave anything but 0.
pub fn check_status(status: Option<Int>) -> Result {
    let failure = status.filter(|status| !status.is_zero());
    failure.map_or(Ok(()), |status| Err(format!("the program ends with status {status}").into()))
}

fn number(kind: &TypeKind, text: &str) -> Option<Int> {
    match *kind {
        TypeKind::Int(width) => Int::parse(width, text),
        TypeKind::Float(FloatKind::Float) => {
            Some(Int::new(32, text.parse::<f32>().ok()?.to_bits().into()))
        }
        TypeKind::Float(FloatKind::Double) => {
            Some(Int::new(64, text.parse::<f64>().ok()?.to_bits().into()))
        }
        _ => None,
    }
}

fn shown(kind: Option<&TypeKind>, value: &Int) -> String {
    match (kind, value.width(), value.to_u64()) {
        (Some(TypeKind::Float(_)), 32, Some(bits)) => format!("{:?}", f32::from_bits(bits as u32)),
        (Some(TypeKind::Float(_)), 64, Some(bits)) => format!("{:?}", f64::from_bits(bits)),
        _ => value.to_string(),
    }
}
