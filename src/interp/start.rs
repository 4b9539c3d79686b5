//! A run from end to end: constructors, the entry function, and what follows `exit`.

use std::io::Write;

use super::error::{Error, ErrorKind, Result, Stop, fail};
use super::host::Library;
use super::image::{Image, Word, narrow_width};
use super::link::Program;
use super::machine::Machine;
use super::memory::{Memory, Role};
use super::{Exit, Interpreter};
use crate::ir::{Constant, Int, Signature, Type};

pub(super) fn run(
    run: Interpreter,
    entry: &str,
    arguments: &[Int],
    out: &mut dyn Write,
) -> Result<Exit, Error> {
    let Interpreter { graph, inputs, step_limit, command_line, hooks, watch } = run;
    let (intercepted, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().unzip();
    let mut memory = Memory::new(graph);
    let program = Program::link(graph, &mut memory, &intercepted)?;
    let mut machine = Machine {
        graph,
        program: &program,
        memory,
        stack: Vec::new(),
        frames: Vec::new(),
        locals: Vec::new(),
        fuel: step_limit,
        step_limit,
        inputs,
        out,
        hooks,
        watch,
        observed: None,
        library: Library::new(graph),
    };
    let outcome = machine.enter(entry, arguments, &command_line);
    let value = machine.conclude(outcome)?;
    let outcome = machine.leave().map(|()| value);
    Ok(Exit { value: machine.conclude(outcome)?, steps: step_limit - machine.fuel })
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
        for constructor in self.listed_functions("llvm.global_ctors")? {
            self.call_back(constructor, &[])?;
        }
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
    fn main_arguments(&mut self, command_line: &[String]) -> Result<Vec<Word>> {
        let mut table = Vec::new();
        for word in command_line {
            let string = [word.as_bytes(), &[0]].concat();
            table.extend(self.memory.allocate_bytes(Role::Global(None), &string)?.to_le_bytes());
        }
        let count = command_line.len() as u64;
        table.extend([0; 8]);
        let table = self.memory.allocate_bytes(Role::Global(None), &table)?;
        Ok([count, table, table + 8 * count].map(Word::known).into())
    }

    fn leave(&mut self) -> Result {
        while let Some((handler, argument)) = self.library.exit_handlers.pop() {
            self.call_back(handler, &[argument])?;
        }
        for destructor in self.listed_functions("llvm.global_dtors")?.into_iter().rev() {
            self.call_back(destructor, &[])?;
        }
        Ok(())
    }

    /// The functions in one of LLVM's tables of `{i32 priority, ptr function, ptr}`, by priority.
    fn listed_functions(&self, table: &str) -> Result<Vec<u64>, Error> {
        let table = self.graph.find_symbol(table).map(|node| self.graph.output(node, 0));
        let Some(start) = table.and_then(|table| self.program.address(table)) else {
            return Ok(Vec::new());
        };
        let size = self.memory.object_at(start).map_or(0, |(_, size)| size);
        let row = |at| Ok((self.memory.read_number(at, 4)?, self.memory.read_number(at + 8, 8)?));
        let mut rows =
            (start..start + size).step_by(24).map(row).collect::<Result<Vec<_>, Error>>()?;
        rows.sort_by_key(|&(priority, _)| priority);
        Ok(rows.into_iter().map(|(_, function)| function).collect())
    }

    /// The value that a part of the run ends with, or its error with the place.
    fn conclude(&self, outcome: Result<Option<Int>>) -> Result<Option<Int>, Error> {
        match (outcome, self.node()) {
            (Ok(value), _) => Ok(value),
            (Err(Stop::Exit(status)), _) => Ok(Some(Int::new(32, status.into()))),
            (Err(Stop::Error(error)), Some(node)) => Err(error.at(self.graph, node)),
            (Err(Stop::Error(error)), None) => Err(error),
            (Err(Stop::Unwound), _) => fail(ErrorKind::Trap, "`longjmp` leaves an exit handler"),
        }
    }
}
