//! Calls, and the objects that functions and symbols bring along.

use std::rc::Rc;

use super::address::Pointer;
use super::script::{Script, Step};
use super::stop::Trap;
use super::value::{Cell, Val};
use super::{Flow, Stop, Unfolder, Vals};
use crate::analysis::closed::check_call;
use crate::ir::{Builtin, Int, Library, Node, NodeKind, Type, Value, deeper};

/// A recursion that gets this deep is taken to be one that a secret ends.
const DEEPEST_CALL: u32 = 10_000;
/// A length that may reach this is only limited by its type, `int`.
const UNBOUNDED_LENGTH: u64 = 1 << 31;

impl Unfolder<'_> {
    pub(super) fn call_main(&mut self, main: Node) -> Flow<()> {
        let is_used = |&argument: &Value| {
            !self.graph.ty(argument).is_state() && !self.graph.users(argument).is_empty()
        };
        let arguments = self.graph.arguments(self.graph.body(main));
        if arguments[..arguments.len() - self.graph.inputs(main).len()].iter().any(is_used) {
            return Err(self.refuse(
                "`main` has no arguments in a secure computation",
                "read values with `rv_input_i32` and its like",
            ));
        }
        self.enter(main, &[]).map(drop)
    }

    pub(super) fn call(&mut self, step: &Step, callee: &Val, arguments: &[Val]) -> Flow<Vals> {
        if let Some(choice) = self.choice(callee) {
            let (conditions, callees) =
                ([choice.condition, self.circuit.not(choice.condition)], [choice.yes, choice.no]);
            return self.arms(step, &conditions, true, &|this, arm| {
                deeper(|| this.call(step, &callees[arm], arguments))
            });
        }
        let function = self.as_pointer(callee).map(|pointer| self.memory[pointer.object].node);
        let function = function.ok_or_else(|| {
            self.trap("a call through a pointer that is null or points to nothing")
        })?;
        check_call(self.graph, step.node, function)
            .map_err(|it| Stop::Error(Box::new(it.into())))?;
        let name = self.graph.symbol_name(function);
        match (self.graph.kind(function), Builtin::imported_by(self.graph, function)) {
            (_, Some(builtin)) => self.builtin(step, builtin, name, arguments),
            (NodeKind::Lambda(symbol), _)
                if self.graph.op(step.node) == Some(&crate::ir::Op::Call(symbol.ty)) =>
            {
                let is_own = step.location.is_some_and(|at| !self.graph.is_in_library(at));
                let outer = self.own_call;
                self.own_call = is_own.then_some(step.node).or(outer);
                let outcome = deeper(|| self.enter(function, arguments));
                self.own_call = outer;
                outcome
            }
            (NodeKind::Import(_), _) => self.library(step, function, arguments),
            _ => Err(self.unsupported(&format!("this call of `{name}`"))),
        }
    }

    /// Calls a function of the program for one of the library. It takes pointers, and gives an
    /// `int`.
    pub(super) fn call_back(&mut self, callee: &Val, arguments: &[Val]) -> Flow<Vals> {
        let (graph, types) = (self.graph, self.graph.types());
        let fits = |&node: &Node| {
            let NodeKind::Lambda(symbol) = graph.kind(node) else { return false };
            types.signature(symbol.ty).is_some_and(|own| {
                own.params.len() == arguments.len()
                    && own.params.iter().all(|&ty| types.is_pointer(ty))
                    && own.result == Some(Type::I32)
            })
        };
        let function = self.as_pointer(callee).map(|it| self.memory[it.object].node).filter(fits);
        let function = function.ok_or_else(|| {
            self.refuse(
                "the comparison is no function of the program, or has another type",
                "pass one that is known at compile time, takes pointers and returns an `int`",
            )
        })?;
        deeper(|| self.enter(function, arguments))
    }

    fn enter(&mut self, function: Node, arguments: &[Val]) -> Flow<Vals> {
        if self.call_depth == DEEPEST_CALL {
            let help = "a recursion must end by a test on values that are known at compile time";
            return Err(self.refuse(format!("calls nest more than {DEEPEST_CALL} deep"), help));
        }
        self.count_call()?;
        let locals = self.locals.len();
        self.call_depth += 1;
        let outcome = self.run_symbol(function, arguments);
        self.call_depth -= 1;
        self.locals.drain(locals..).for_each(|local| self.memory.free(local));
        outcome
    }

    /// Runs the region of a function, variable or alias, on the symbols that it mentions.
    fn run_symbol(&mut self, node: Node, parameters: &[Val]) -> Flow<Vals> {
        let (graph, body) = (self.graph, self.graph.body(node));
        let script = self
            .scripts
            .entry(node)
            .or_insert_with(|| {
                Rc::new(Script::new(graph, self.fork_joins, body, graph.location(node)))
            })
            .clone();
        let mut arguments = parameters.to_vec();
        arguments.resize(graph.arguments(body).len() - graph.inputs(node).len(), Val::Undef);
        for symbol in graph.inputs(node) {
            arguments.push(
                graph.symbol_node(symbol).map_or(Ok(Val::Undef), |symbol| self.global(symbol))?,
            );
        }
        self.run(&script, &arguments)
    }

    /// The address of a symbol. A variable gets its contents when it is first mentioned.
    fn global(&mut self, node: Node) -> Flow<Val> {
        if let Some(address) = self.globals.get(&node) {
            return Ok(address.clone());
        }
        let ty = if let NodeKind::Delta(symbol) = self.graph.kind(node) {
            Some(symbol.ty)
        } else {
            None
        };
        let object = self.memory.allocate(node, ty.map_or(0, |ty| self.graph.types().size(ty)), 0);
        let mut address = Val::Pointer(Pointer::new(object, 0));
        self.globals.insert(node, address.clone());
        if let Some(ty) = ty {
            let contents = deeper(|| self.run_symbol(node, &[]))?;
            // Padding is zero too.
            let size = self.memory[object].size;
            self.memory[object].replace(
                0..size,
                (size > 0).then(|| (0, Cell::repeat(Val::Known(Int::new(8, 0)), 1, size))),
            );
            self.initialize(&Pointer::new(object, 0), &contents[0], ty);
        } else if let NodeKind::Alias(_) = self.graph.kind(node) {
            address = deeper(|| self.run_symbol(node, &[]))?.remove(0);
            self.globals.insert(node, address.clone());
        }
        Ok(address)
    }

    /// Writes initial contents, which hold whatever frames are open.
    fn initialize(&mut self, at: &Pointer, value: &Val, ty: Type) {
        let (types, offset) = (self.graph.types(), at.offset as u64);
        let size = types.store_size(ty);
        let value = match value {
            Val::Zeros(_) | Val::Undef => return,
            Val::Known(int) => Val::Known(int.resize(8 * size as u32, false)),
            Val::Aggregate(elements) => {
                for (element, (ty, inner)) in
                    elements.iter().zip((0..).map_while(|index| types.element(ty, index)))
                {
                    self.initialize(&Pointer::new(at.object, (offset + inner) as i64), element, ty);
                }
                return;
            }
            value => value.clone(),
        };
        self.memory[at.object]
            .replace(offset..offset + size, [(offset, Cell::repeat(value, size, 1))]);
    }

    pub(super) fn alloca(&mut self, ty: Type, count: Option<&Val>) -> Flow<Val> {
        let count = count.map_or(Ok(1), |count| self.capacity_of(count))?;
        let object = self.allocate(self.graph.types().size(ty).saturating_mul(count));
        self.locals.push(object.object);
        Ok(Val::Pointer(object))
    }

    /// The most that the length of a new array can be.
    fn capacity_of(&mut self, length: &Val) -> Flow<u64> {
        if length.known().is_some() {
            return self.length(length);
        }
        let length = self.public_length(length)?;
        let most =
            u64::try_from(self.circuit[length].range.hi).ok().filter(|&it| it < UNBOUNDED_LENGTH);
        most.ok_or_else(|| {
            self.refuse("the length of this array has no bound", "read it with `rv_public_length`")
        })
    }

    pub(super) fn allocate(&mut self, size: u64) -> Pointer {
        Pointer::new(self.memory.allocate(self.node, size, self.frames.len()), 0)
    }

    /// The functions of the C library and of LLVM that mean something without a machine.
    fn library(&mut self, step: &Step, function: Node, arguments: &[Val]) -> Flow<Vals> {
        use Library::*;
        let name = self.graph.symbol_name(function);
        let result = match (Library::imported_by(self.graph, function), arguments) {
            (Some(Hint | Free | Stack | Streams), _) => {
                self.output_width().map_or(Val::Undef, |width| Val::Known(Int::new(width, 0)))
            }
            (Some(Outside), [address]) => self.is_past_end(address)?,
            (Some(Fail), _) => {
                return Err(Stop::Trap(Box::new(Trap {
                    error: *self.error(Library::failure(name)),
                    is_checked: true,
                })));
            }
            (Some(Allocate), [size]) if self.frames.is_empty() => {
                let size = self.capacity_of(size)?;
                Val::Pointer(self.allocate(size))
            }
            (Some(AllocateZeros), [count, size]) if self.frames.is_empty() => {
                let size = self.capacity_of(count)?.saturating_mul(self.capacity_of(size)?);
                let address = Val::Pointer(self.allocate(size));
                self.fill(
                    &address,
                    &Val::Known(Int::new(8, 0)),
                    &Val::Known(Int::new(64, size.into())),
                )?;
                address
            }
            (Some(Print), _) => self.print_call(name, arguments).map(|()| Val::Undef)?,
            (Some(Random), _) => {
                return Err(self.refuse(
                    format!("`{name}` would give numbers that every party knows"),
                    "use `rv_random` or `rv_shuffle`",
                ));
            }
            (None, _) if name == "rv_sort" => {
                match self.attempt(|this| this.sort(step, arguments)) {
                    Ok(()) => Val::Known(Int::new(32, 1)),
                    Err(Stop::Error(_) | Stop::Scalar(_)) => Val::Known(Int::new(32, 0)),
                    Err(stop) => return Err(stop),
                }
            }
            (None, _) if matches!(name, "qsort" | "qsort_r") => {
                return self.sort(step, arguments).map(|()| Vals::new());
            }
            (None, [base, count, size]) if name == "rv_shuffle" => {
                return self.shuffle(base, count, size).map(|()| Vals::new());
            }
            (None, _) if name == "rv_store_array" => {
                return self.store_array(arguments).map(|()| Vals::new());
            }
            (None, _) if name == "rv_load_array" => {
                return self.load_array(arguments).map(|()| Vals::new());
            }
            _ if self.lanes.are_open() => {
                return Err(Stop::Scalar("it allocates memory"));
            }
            (Some(Allocate), _) if name == Library::EXIT_ENTRY => {
                let message = "an exit handler or a static object's destructor is registered under \
                               a condition that is not known at compile time";
                return Err(self.refuse(message, "register it ahead of the branch or loop"));
            }
            (Some(Allocate | AllocateZeros), _) => {
                let message = format!(
                    "`{name}` is called under a condition that is not known at compile time"
                );
                let help = "allocate ahead of the branch or loop; for a `std::vector`, `reserve` \
                            its capacity first";
                return Err(self.refuse(message, help));
            }
            _ if let Some(what) = Library::floating_state(name) => {
                return Err(self.unsupported(what));
            }
            (Some(Exit), _) => {
                let message = "`exit` is not supported in a secure computation";
                return Err(self.refuse(message, "return from `main`"));
            }
            _ => {
                let help = "define it in the program; to print, use `rv_output` or `printf`";
                return Err(self.refuse(
                    format!(
                        "the external function `{name}` is not supported in a secure computation"
                    ),
                    help,
                ));
            }
        };
        Ok([result].into_iter().collect())
    }
}
