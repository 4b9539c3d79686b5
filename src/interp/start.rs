//! A run from end to end: constructors, the entry function, and what follows `exit`.

use std::io::Write;

use super::error::{Error, ErrorKind, Result, Stop, fail};
use super::image::{Image, Word, narrow_width};
use super::machine::{Library, Machine, Program};
use super::memory::{Memory, Role};
use super::{Exit, Interpreter};
use crate::ir::{self, Constant, Int, Node, Signature, Type};

/// Calls nest deeper than on any native stack before a recursion is taken to be endless.
const DEEPEST_CALL: usize = 1 << 20;

pub(super) fn run(
    run: Interpreter,
    entry: &str,
    arguments: &[Int],
    out: &mut dyn Write,
) -> Result<Exit, Error> {
    let (memory, command_line) = (Memory::new(run.graph), run.command_line.clone());
    with_machine(run, memory, out, |machine| {
        let outcome = machine.enter(entry, arguments, &command_line);
        let value = machine.conclude(outcome)?;
        let outcome = machine.leave().map(|()| value);
        let (steps, mut warnings) = (machine.step_limit - machine.fuel, machine.inputs.warnings());
        warnings.extend(machine.library.files.warnings());
        let value = machine.conclude(outcome)?;
        machine.inputs.save().map_err(|error| Error::new(ErrorKind::Input, error.to_string()))?;
        Ok(Exit { value, steps, warnings })
    })
}

/// Loads the program into `memory`, and hands `work` a machine that has run nothing yet.
pub(super) fn with_machine<'a, T>(
    run: Interpreter<'a>,
    mut memory: Memory<'a>,
    out: &mut dyn Write,
    work: impl FnOnce(&mut Machine) -> Result<T, Error>,
) -> Result<T, Error> {
    let Interpreter { graph, inputs, step_limit, hooks, watch, .. } = run;
    let (intercepted, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().unzip();
    let program = Program::link(graph, &mut memory, &intercepted)?;
    work(&mut Machine {
        graph,
        program: &program,
        memory,
        stack: Vec::new(),
        frames: Vec::new(),
        locals: Vec::new(),
        fuel: step_limit,
        step_limit,
        depth_limit: DEEPEST_CALL,
        inputs,
        out,
        hooks,
        watch,
        observed: None,
        library: Library::new(graph),
    })
}

impl Machine<'_, '_> {
    fn enter(
        &mut self,
        entry: &str,
        arguments: &[Int],
        command_line: &[String],
    ) -> Result<Option<Int>> {
        let types = self.graph.types();
        let Some(function) = self.program.functions.iter().find(|function| function.name == entry)
        else {
            return fail(ErrorKind::Entry, format!("the program has no function `{entry}`"));
        };
        let (code, signature) = (self.code_of(function)?, self.signature(function.ty));
        let words = match signature.params[..] {
            [Type::I32, Type::PTR] | [Type::I32, Type::PTR, Type::PTR]
                if entry == "main" && arguments.is_empty() =>
            {
                self.main_arguments(command_line)?
            }
            _ => self.entry_arguments(entry, signature, arguments)?,
        };
        // A circuit starts from what the constructors leave, so their calls are not its own.
        let watch = self.watch.take();
        self.call_each(&self.graph.constructors().map_err(Error::from)?.functions)?;
        self.watch = watch;
        let words = match self.watches(function) {
            true => self.call_watched((function, code), &words, &words)?,
            false => self.call_with(code, &words)?,
        };
        let Some(ty) = signature.result else { return Ok(None) };
        let usage = format!("`{entry}` returns");
        if let Some(width) = narrow_width(types, ty) {
            return Ok(Some(Int::new(width, self.defined(words[0], &usage)?.into())));
        }
        match Image::from_words(words.into_iter(), types.store_size(ty) as usize)
            .constant(types, ty)
        {
            Constant::Bits(bits) => Ok(Some(bits)),
            _ => fail(ErrorKind::Poison, format!("{usage} a value that is poison or undefined")),
        }
    }

    fn entry_arguments(
        &self,
        entry: &str,
        signature: &Signature,
        arguments: &[Int],
    ) -> Result<Vec<Word>> {
        let types = self.graph.types();
        let width = |ty: Type| types.bits(ty).filter(|_| types.lanes(ty).0.is_none());
        if !signature.params.iter().chain(&signature.result).all(|&ty| width(ty).is_some()) {
            return fail(ErrorKind::Entry, format!("`{entry}` takes or returns more than scalars"));
        }
        let given = arguments.iter().map(|argument| Some(argument.width().into()));
        if !given.eq(signature.params.iter().map(|&ty| width(ty))) {
            let params = types.display_list(signature.params.iter().copied());
            return fail(
                ErrorKind::Entry,
                format!("`{entry}` takes ({params}), not {arguments:?}"),
            );
        }
        let words = |(argument, &ty): (&Int, &Type)| {
            Image::of(types, ty, &Constant::Bits(argument.clone())).words().collect::<Vec<_>>()
        };
        Ok(arguments.iter().zip(&signature.params).flat_map(words).collect())
    }

    /// `argc`, `argv` and an empty environment.
    pub(super) fn main_arguments(&mut self, command_line: &[String]) -> Result<Vec<Word>> {
        let (mut table, size) = (Vec::new(), self.memory.pointer_size());
        for word in command_line {
            let string = [word.as_bytes(), &[0]].concat();
            table.extend(
                &self.memory.allocate_bytes(Role::Global(None), &string)?.to_le_bytes()[..size],
            );
        }
        let count = command_line.len() as u64;
        table.extend(&[0; 8][..size]);
        let table = self.memory.allocate_bytes(Role::Global(None), &table)?;
        Ok([count, table, table + size as u64 * count].map(Word::known).into())
    }

    pub(super) fn leave(&mut self) -> Result {
        self.call_exit_handlers()?;
        self.call_each(&self.graph.destructors().map_err(Error::from)?.functions)?;
        self.call_exit_handlers()
    }

    fn call_exit_handlers(&mut self) -> Result {
        while let Some((handler, argument)) = self.library.exit_handlers.pop() {
            // Ending the streams is the library's own business.
            if !self.is_of_streams(handler) {
                self.call_back(handler, &[argument])?;
            }
        }
        Ok(())
    }

    fn is_of_streams(&self, address: u64) -> bool {
        let Some((Role::Function(index), _)) = self.memory.object_at(address) else { return false };
        let function = self.program.functions[index].node;
        ir::Library::imported_by(self.graph, function) == Some(ir::Library::Streams)
    }

    /// Calls the functions of these symbols, with no arguments.
    pub(super) fn call_each(&mut self, functions: &[Node]) -> Result {
        for &function in functions {
            let address = self.program.address(self.graph.output(function, 0));
            self.call_back(address.unwrap_or(0), &[])?;
        }
        Ok(())
    }

    /// The value that a part of the run ends with, or its error with the place.
    pub(super) fn conclude(&self, outcome: Result<Option<Int>>) -> Result<Option<Int>, Error> {
        match (outcome, self.blamed()) {
            (Ok(value), _) => Ok(value),
            (Err(Stop::Exit(status)), _) => Ok(Some(Int::new(32, status.into()))),
            (Err(Stop::Error(error)), Some(node)) => Err(error.at(self.graph, node)),
            (Err(Stop::Error(error)), None) => Err(error),
            (Err(Stop::Unwound), _) => fail(ErrorKind::Trap, "`longjmp` leaves an exit handler"),
        }
    }
}
