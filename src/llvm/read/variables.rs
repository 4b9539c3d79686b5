//! Turns reads and writes of variables into edges, adding a port only where a read needs one.
//!
//! Every write is logged with the time at which it is made. A read looks up the last write before
//! it. If that is in an earlier gamma or theta, the node gets an output; if it is further out, the
//! region gets an argument. What such a port is fed from inside is another read, which waits in a
//! queue, so that nothing recurses along a sequence.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::cfg::{Var, Variable};
use crate::ir::{Constant, Graph, Node, Op, Region, Type, Use, Value, deeper};

/// What a variable holds. A constant becomes a node only in the regions that read it.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Value(Value),
    Constant(Constant),
}

struct Write {
    time: u32,
    scope: u32,
    content: Content,
}

/// A region, and when it was built.
struct Scope {
    region: Region,
    owner: Option<usize>,
    time: Range<u32>,
    structures: Vec<usize>,
}

/// A gamma or theta.
struct Structure {
    node: Node,
    outer: usize,
    start: u32,
    scopes: Range<usize>,
}

#[derive(Clone, Copy)]
struct Entry {
    input: usize,
    /// So far only the loop's output is read, so the initial value is a stand-in.
    is_provisional: bool,
    /// The next value is not what the variable holds at the end of the body.
    is_overridden: bool,
}

enum Task {
    Results(usize, Var),
    Next(usize, Var),
}

pub(super) struct Variables<'a> {
    pub graph: &'a mut Graph,
    pub table: Vec<Variable>,
    writes: Vec<SmallVec<[Write; 1]>>,
    scopes: Vec<Scope>,
    structures: Vec<Structure>,
    current: usize,
    clock: u32,
    entries: HashMap<(usize, Var), Entry>,
    /// The input by which a value enters a gamma, for all variables that hold it.
    passed: HashMap<(usize, Value), usize>,
    outputs: HashMap<(usize, Var), Value>,
    /// The loop variable that has this next value.
    by_next: HashMap<Value, usize>,
    constants: HashMap<(usize, Type, Constant), Value>,
    tasks: VecDeque<Task>,
}

impl<'a> Variables<'a> {
    pub fn new(
        graph: &'a mut Graph,
        region: Region,
        table: Vec<Variable>,
        constants: usize,
    ) -> Self {
        Variables {
            graph,
            writes: table.iter().map(|_| SmallVec::new()).collect(),
            table,
            scopes: vec![Scope { region, owner: None, time: 0..0, structures: Vec::new() }],
            structures: Vec::new(),
            current: 0,
            clock: 1,
            entries: HashMap::new(),
            passed: HashMap::new(),
            outputs: HashMap::new(),
            by_next: HashMap::new(),
            constants: HashMap::with_capacity(constants),
            tasks: VecDeque::new(),
        }
    }

    /// The region being built.
    pub fn region(&self) -> Region {
        self.scopes[self.current].region
    }

    /// A new variable that has held `value`, of the outermost region, from the start.
    pub fn given(&mut self, value: Value) -> Var {
        let (ty, name) = (Some(self.graph.ty(value)), self.graph.name(value));
        self.table.push(Variable { ty, name, ..Variable::default() });
        self.writes.push([Write { time: 0, scope: 0, content: Content::Value(value) }].into());
        Var(self.table.len() as u32 - 1)
    }

    pub fn write(&mut self, var: Var, content: Content) {
        let time = self.tick();
        self.writes[var.index()].push(Write { time, scope: self.current as u32, content });
    }

    pub fn read(&mut self, var: Var) -> Value {
        self.read_at(var, self.current, self.clock)
    }

    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.constant_in(self.current, ty, constant)
    }

    /// Registers a new gamma or theta of the current region.
    pub fn add_structure(&mut self, node: Node) -> usize {
        let (structure, first) = (self.structures.len(), self.scopes.len());
        for &region in self.graph.regions(node) {
            let owner = Some(structure);
            self.scopes.push(Scope { region, owner, time: 0..0, structures: Vec::new() });
        }
        let (outer, start, scopes) = (self.current, self.tick(), first..self.scopes.len());
        self.structures.push(Structure { node, outer, start, scopes });
        self.scopes[outer].structures.push(structure);
        structure
    }

    pub fn enter(&mut self, structure: usize, arm: usize) {
        self.current = self.structures[structure].scopes.start + arm;
        self.scopes[self.current].time.start = self.tick();
    }

    pub fn leave(&mut self, structure: usize) {
        self.scopes[self.current].time.end = self.tick();
        self.current = self.structures[structure].outer;
    }

    /// Makes the next iteration start with `next` in `var`, which the body has read.
    pub fn override_next(&mut self, theta: usize, var: Var, next: Value) {
        let entry = self.entries.get_mut(&(theta, var)).expect("the body reads the variable");
        entry.is_overridden = true;
        self.graph.set_next(self.structures[theta].node, entry.input, next);
        self.by_next.entry(next).or_insert(entry.input);
    }

    /// Feeds all ports, and removes the gammas that turned out to do nothing.
    pub fn finish(mut self) {
        while let Some(task) = self.tasks.pop_front() {
            match task {
                Task::Results(gamma, var) => {
                    for arm in self.structures[gamma].scopes.clone() {
                        let result = self.read_at_end(var, arm);
                        self.graph.push_result(self.scopes[arm].region, result);
                    }
                }
                Task::Next(theta, var) => {
                    let Entry { input, is_overridden, .. } = self.entries[&(theta, var)];
                    if !is_overridden {
                        let next = self.read_at_end(var, self.structures[theta].scopes.start);
                        self.graph.set_next(self.structures[theta].node, input, next);
                    }
                }
            }
        }
        for &Structure { node, .. } in self.structures.iter().rev() {
            let is_empty = |&region: &Region| self.graph.nodes(region).next().is_none();
            if self.graph.is_gamma(node)
                && self.graph.outputs(node).is_empty()
                && self.graph.regions(node).iter().all(is_empty)
            {
                self.graph.remove_node(node);
            } else {
                self.graph.shrink(node);
            }
        }
    }

    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock - 1
    }

    fn ty(&self, var: Var) -> Type {
        self.table[var.index()].ty.expect("a variable that is read has a type")
    }

    /// What `var` holds on a path that never reads it. Unlike `undef`, it gives way to any value.
    fn unread(&self, var: Var) -> Constant {
        if self.ty(var).is_state() { Constant::Undef } else { Constant::Poison }
    }

    /// What `var` holds before it is first written. Only a stack slot can be read then.
    fn unwritten(&self, var: Var) -> Constant {
        if self.table[var.index()].is_slot { Constant::Undef } else { self.unread(var) }
    }

    fn constant_in(&mut self, scope: usize, ty: Type, constant: Constant) -> Value {
        let (graph, region) = (&mut *self.graph, self.scopes[scope].region);
        let entry = self.constants.entry((scope, ty, constant));
        *entry.or_insert_with_key(|key| graph.add_value(region, Op::Const(ty, key.2.clone()), &[]))
    }

    fn last_write(&self, var: Var, before: u32) -> Option<&Write> {
        let writes = &self.writes[var.index()];
        match writes.last() {
            Some(last) if last.time < before => Some(last),
            _ => writes[..writes.partition_point(|write| write.time < before)].last(),
        }
    }

    fn read_at_end(&mut self, var: Var, scope: usize) -> Value {
        self.read_at(var, scope, self.scopes[scope].time.end)
    }

    fn read_at(&mut self, var: Var, mut scope: usize, mut time: u32) -> Value {
        // The scopes that the value has yet to enter, innermost first.
        let mut path: SmallVec<[usize; 8]> = SmallVec::new();
        let content = loop {
            let Scope { region, owner, ref structures, .. } = self.scopes[scope];
            match self.last_write(var, time) {
                Some(write) if write.scope as usize == scope => break write.content.clone(),
                Some(write) if write.time > self.scopes[scope].time.start => {
                    let after =
                        structures.partition_point(|&s| self.structures[s].start < write.time);
                    break Content::Value(self.output(structures[after - 1], var));
                }
                None if !self.table[var.index()].is_cell => {
                    let innermost = path.first().copied().unwrap_or(scope);
                    return self.constant_in(innermost, self.ty(var), self.unread(var));
                }
                _ => {}
            }
            let Some(owner) = owner else { break Content::Constant(self.unwritten(var)) };
            if let Some(entry) = self.entries.get(&(owner, var)).filter(|it| !it.is_provisional) {
                break Content::Value(self.graph.entry_argument(region, entry.input));
            }
            path.push(scope);
            (scope, time) = (self.structures[owner].outer, self.structures[owner].start);
        };
        let value = match content {
            Content::Value(value) => value,
            Content::Constant(constant) => {
                // Only a loop can change it on the way in.
                while let Some(arm) = path.last().copied().filter(|&it| !self.is_loop_body(it)) {
                    scope = arm;
                    path.pop();
                }
                self.constant_in(scope, self.ty(var), constant)
            }
        };
        path.into_iter().rfold(value, |value, scope| self.pass_in(var, value, scope))
    }

    fn is_loop_body(&self, scope: usize) -> bool {
        self.scopes[scope].owner.is_some_and(|it| self.graph.is_theta(self.structures[it].node))
    }

    fn pass_in(&mut self, var: Var, value: Value, scope: usize) -> Value {
        let Scope { region, owner, .. } = self.scopes[scope];
        let owner = owner.expect("the scope is an inner one");
        let input = match self.entries.get_mut(&(owner, var)) {
            Some(entry) => {
                entry.is_provisional = false;
                let user = Use::Input(self.structures[owner].node, entry.input as u32);
                self.graph.set_origin(user, value);
                entry.input
            }
            None => self.add_entry(owner, var, value, false),
        };
        self.graph.entry_argument(region, input)
    }

    fn add_entry(
        &mut self,
        structure: usize,
        var: Var,
        value: Value,
        is_provisional: bool,
    ) -> usize {
        let node = self.structures[structure].node;
        let input = match self.graph.is_gamma(node) {
            true => *self
                .passed
                .entry((structure, value))
                .or_insert_with(|| self.graph.add_entry(node, value)),
            false => self.graph.add_entry(node, value),
        };
        self.entries
            .insert((structure, var), Entry { input, is_provisional, is_overridden: false });
        if self.graph.is_theta(node) {
            self.tasks.push_back(Task::Next(structure, var));
            if let name @ Some(_) = self.table[var.index()].name {
                self.graph.set_name(self.graph.loop_var(node, input).argument, name);
            }
        }
        input
    }

    /// What `var` holds after a structure that writes it.
    fn output(&mut self, structure: usize, var: Var) -> Value {
        if let Some(&known) = self.outputs.get(&(structure, var)) {
            return known;
        }
        let node = self.structures[structure].node;
        let output = if self.graph.is_theta(node) {
            let index = deeper(|| self.loop_output(structure, var));
            self.graph.output(node, index)
        } else if self.repeats_predicate(structure, var) {
            self.graph.input(node, 0)
        } else {
            self.tasks.push_back(Task::Results(structure, var));
            self.graph.push_output(node, self.ty(var))
        };
        if self.graph.name(output).is_none() {
            self.graph.set_name(output, self.table[var.index()].name);
        }
        self.outputs.insert((structure, var), output);
        output
    }

    /// Whether each arm of a gamma leaves its own number in `var`.
    fn repeats_predicate(&self, gamma: usize, var: Var) -> bool {
        let Structure { node, ref scopes, .. } = self.structures[gamma];
        self.graph.ty(self.graph.input(node, 0)) == self.ty(var)
            && scopes.clone().zip(0..).all(|(arm, number)| {
                matches!(self.last_write(var, self.scopes[arm].time.end),
                    Some(Write { scope, content: Content::Constant(Constant::Bits(bits)), .. })
                        if *scope as usize == arm && bits.to_u64() == Some(number))
            })
    }

    fn loop_output(&mut self, theta: usize, var: Var) -> usize {
        let Structure { node, outer, ref scopes, .. } = self.structures[theta];
        let last = self.read_at_end(var, scopes.start);
        let own = self.entries.get(&(theta, var)).copied();
        if let Some(entry) = own.filter(|entry| !entry.is_overridden) {
            return entry.input;
        }
        if let Some(&index) = self.by_next.get(&last) {
            return index;
        }
        let unset = self.constant_in(outer, self.ty(var), self.unread(var));
        let index = match own {
            Some(_) => self.graph.add_entry(node, unset),
            None => self.add_entry(theta, var, unset, true),
        };
        self.graph.set_next(node, index, last);
        self.by_next.insert(last, index);
        index
    }
}
