//! Calls: finding the callee, passing arguments, and making frames.

use super::compile::compile;
use super::link::{Body, Function};
use super::{Frame, Machine};
use crate::interp::code::{CallSite, Code};
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::Word;
use crate::interp::memory::Role;
use crate::ir::{Copied, Library, NodeKind, Signature, Type, Value, deeper};

/// The most words in the frames of all calls in progress.
const STACK_WORDS: usize = 1 << 26;

impl<'m> Machine<'m, '_> {
    pub(super) fn call(&mut self, site: &CallSite) -> Result {
        let base = self.frame().base;
        let address = self.defined(self.stack[base + site.callee as usize], "the callee is")?;
        let function = self.function_at(address)?;
        self.note_call(site, function)?;
        let code = match function.body {
            Body::Host(host) => return self.call_host(site, function.name, host),
            Body::Intercepted(hook) => return Ok(self.call_hook(site, hook)?),
            Body::Builtin(builtin) => {
                self.check_call(site, function)?;
                return self.call_builtin(site, function.name, builtin);
            }
            _ => self.code_of(function)?,
        };
        self.check_call(site, function)?;
        let mut frame = self.new_frame(code, site.result.map(|slot| base + slot as usize))?;
        for (index, &slot) in site.arguments[..code.parameter_words].iter().enumerate() {
            self.stack[frame.base + index] = self.stack[base + slot as usize];
        }
        let signature = self.signature(function.ty);
        if signature.variadic {
            frame.arguments = self.pack_arguments(site, signature.params.len())?;
        }
        // Either side may ask for the copy.
        let is_new = |it: &&Copied| site.copied.iter().all(|other| other.argument != it.argument);
        let own = self.graph.attributes(function.node).copied().iter().filter(is_new);
        for copied in
            site.copied.iter().chain(own).filter(|copied| copied.argument < signature.params.len())
        {
            let body = self.graph.body(function.node);
            let slot =
                frame.base + code.slots[&self.graph.arguments(body)[copied.argument]] as usize;
            let original = self.defined(self.stack[slot], "an address is")?;
            let copy = self.local(Role::Stack, copied.size, false)?;
            self.memory.copy(copy, original, copied.size)?;
            self.stack[slot] = Word::known(copy);
        }
        if !self.watches(function) {
            self.frames.push(frame);
            return Ok(());
        }
        let slots = &site.arguments[..code.parameter_words];
        let passed: Vec<Word> =
            slots.iter().map(|&slot| self.stack[base + slot as usize]).collect();
        let words = self.stack[frame.base..][..code.parameter_words].to_vec();
        let result = self.call_watched((function, code), &passed, &words)?;
        if let Some(to) = frame.result {
            self.stack[to..][..result.len()].copy_from_slice(&result);
        }
        Ok(())
    }

    /// Calls a function for the host, and runs it to its end. Each argument is one word, and so is
    /// the result, if there is one. Spare arguments are left out.
    pub(in crate::interp) fn call_back(&mut self, address: u64, arguments: &[u64]) -> Result<Word> {
        let function = self.function_at(address)?;
        let code = self.code_of(function)?;
        let (types, signature) = (self.graph.types(), self.signature(function.ty));
        if code.parameter_words > arguments.len()
            || signature.result.is_some_and(|ty| types.store_size(ty) > 8)
        {
            return fail(
                ErrorKind::Trap,
                format!("`{}` is called with the wrong type", function.name),
            );
        }
        let words: Vec<Word> = arguments.iter().map(|&bits| Word::known(bits)).collect();
        let result = match self.watches(function) {
            true => self.call_watched((function, code), &words, &words)?,
            false => self.call_with(code, &words)?,
        };
        Ok(result.first().copied().unwrap_or_default())
    }

    /// Runs `code` on the words of its arguments, and gives those of its result.
    pub(in crate::interp) fn call_with(
        &mut self,
        code: &'m Code,
        arguments: &[Word],
    ) -> Result<Vec<Word>> {
        let (floor, mut frame) = (self.frames.len(), self.new_frame(code, None)?);
        self.stack[frame.base..][..code.parameter_words]
            .copy_from_slice(&arguments[..code.parameter_words]);
        frame.result = Some(frame.base);
        self.frames.push(frame);
        deeper(|| self.run_down_to(floor))?;
        Ok(self.stack[frame.base..][..code.result_words].to_vec())
    }

    fn function_at(&self, address: u64) -> Result<&'m Function<'m>, Error> {
        match self.memory.object_at(address) {
            Some((Role::Function(index), _)) => Ok(&self.program.functions[index]),
            _ if address == 0 => fail(ErrorKind::Memory, "call through a null pointer"),
            _ => fail(ErrorKind::Memory, "call of something that is not a function"),
        }
    }

    pub(in crate::interp) fn code_of(&self, function: &'m Function) -> Result<&'m Code, Error> {
        let problem = match (&function.body, self.graph.kind(function.node)) {
            (Body::Defined(cell), _) if let Some(code) = cell.get() => return Ok(code),
            (Body::Defined(cell), _) => {
                return compile(self.program, function.node).map(|code| cell.get_or_init(|| code));
            }
            _ if Library::imported_by(self.graph, function.node) == Some(Library::Fail) => {
                return fail(ErrorKind::Trap, Library::failure(function.name));
            }
            (Body::Missing, NodeKind::Foreign(_)) => "uses something that rivus cannot model",
            (Body::Missing, _) => "is not defined, and is not in the interpreter's C library",
            _ => "can be called only by the program itself",
        };
        fail(ErrorKind::Unsupported, format!("the function `{}` {problem}", function.name))
    }

    pub(in crate::interp) fn signature(&self, ty: Type) -> &'m Signature {
        self.graph.types().signature(ty).expect("the type is a function")
    }

    /// The arguments of a call, without its callee and states.
    pub(super) fn arguments(
        &self,
        site: &CallSite,
    ) -> impl ExactSizeIterator<Item = Value> + use<'m> {
        let inputs = self.graph.inputs(site.node);
        inputs.clone().take(inputs.len() - 2).skip(1)
    }

    /// Old C calls functions that it has no prototype for. The arguments must suit all the same.
    fn check_call(&self, site: &CallSite, function: &Function) -> Result<(), Error> {
        if site.ty == function.ty {
            return Ok(());
        }
        let (stated, own) = (self.signature(site.ty), self.signature(function.ty));
        let passed = self.arguments(site).map(|value| self.graph.ty(value)).take(own.params.len());
        if passed.eq(own.params.iter().copied())
            && stated.result.is_none_or(|ty| own.result == Some(ty))
        {
            return Ok(());
        }
        let [stated, own] = [site.ty, function.ty].map(|ty| self.graph.types().display(ty));
        fail(ErrorKind::Trap, format!("`{}` is called as {stated}, but is {own}", function.name))
    }

    /// A frame above the newest, with its constants. Its parameters are left to the caller.
    fn new_frame(&mut self, code: &'m Code, result: Option<usize>) -> Result<Frame<'m>, Error> {
        let base = self.frames.last().map_or(0, |frame| frame.base + frame.code.frame_words);
        let end = base + code.frame_words;
        if end > STACK_WORDS || self.frames.len() == self.depth_limit {
            let message = format!("the stack overflows after {} nested calls", self.frames.len());
            return fail(ErrorKind::SpaceLimit, message);
        }
        if end > self.stack.len() {
            self.stack.resize(end, Word::default());
        }
        self.stack[base + code.parameter_words..][..code.constants.len()]
            .copy_from_slice(&code.constants);
        let first_local = self.locals.len();
        Ok(Frame { code, pc: 0, base, first_local, result, arguments: 0, born: self.fuel })
    }
}
