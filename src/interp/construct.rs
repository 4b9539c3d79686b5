//! Runs constructors, and reads back what they leave in memory.
//!
//! Memory does not know which of its bytes are addresses, and a union hides that from the types. So
//! the constructors run twice, with every object moved by one place: what moves along is an
//! address.

use std::io;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::Interpreter;
use super::error::{Error, ErrorKind, fail};
use super::image::little_endian;
use super::machine::Machine;
use super::memory::{Memory, Role};
use super::start::with_machine;
use crate::ir::{Graph, Node, NodeKind};

/// A variable that has changed, or a block of the heap that one leads to.
pub(crate) struct Constructed {
    pub variable: Option<Node>,
    /// Addresses and undefined bits are 0 here.
    pub bytes: Vec<u8>,
    /// In order.
    pub addresses: Vec<Stored>,
}

/// An address that is stored `at` some byte of an object.
pub(crate) struct Stored {
    pub at: usize,
    pub home: Home,
    pub offset: i64,
}

/// What an address points into.
pub(crate) enum Home {
    Symbol(Node),
    /// The [`Constructed`] at this index.
    Block(usize),
}

/// Calls `functions` in order, within `step_limit`. What they print is not shown.
pub(crate) fn construct(
    graph: &Graph,
    functions: &[Node],
    step_limit: u64,
) -> Result<Vec<Constructed>, Error> {
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let run = || Interpreter::new(graph).step_limit(step_limit);
    with_machine(run(), Memory::new(graph), &mut io::sink(), |machine| {
        let mut variables = graph.symbol_nodes();
        variables.retain(|&node| matches!(graph.kind(node), NodeKind::Delta(_)));
        let starts =
            variables.iter().filter_map(|&it| machine.program.address(graph.output(it, 0)));
        let before: Vec<_> = starts.map(|start| (start, bytes(&machine.memory, start))).collect();
        machine.construct(functions)?;
        let changed =
            before.into_iter().filter(|(start, old)| *old != bytes(&machine.memory, *start));
        let changed = changed.map(|(start, _)| start).collect();

        let mut moved = Memory::new(graph);
        moved.allocate(Role::Global(None), 0)?;
        with_machine(run(), moved, &mut io::sink(), |other| {
            other.construct(functions)?;
            Reader { machine, moved: &other.memory, starts: changed }.read()
        })
    })
}

impl Machine<'_, '_> {
    fn construct(&mut self, functions: &[Node]) -> Result<(), Error> {
        for &function in functions {
            let outcome = self.call_each(&[function]).map(|()| None);
            let ended = self.conclude(outcome).and_then(|status| match status {
                Some(_) => fail(ErrorKind::Unsupported, "it calls `exit`"),
                None => Ok(()),
            });
            ended
                .map_err(|it| if it.line().is_some() { it } else { it.at(self.graph, function) })?;
        }
        Ok(())
    }
}

/// The defined bits of the object at `start`, if there is one.
fn bytes(memory: &Memory, start: u64) -> Vec<u8> {
    let pairs =
        memory.get(start, 0).into_iter().flat_map(|it| it.0.bytes.iter().zip(&it.0.unknown));
    pairs.map(|(bits, unknown)| bits & !unknown).collect()
}

struct Reader<'r, 'm, 'a> {
    machine: &'r Machine<'m, 'a>,
    moved: &'r Memory<'r>,
    /// The addresses of the objects that are to be read.
    starts: IndexSet<u64, DefaultHashBuilder>,
}

impl Reader<'_, '_, '_> {
    fn read(mut self) -> Result<Vec<Constructed>, Error> {
        let mut objects = Vec::new();
        while let Some(&start) = self.starts.get_index(objects.len()) {
            objects.push(self.object(start)?);
        }
        Ok(objects)
    }

    fn object(&mut self, start: u64) -> Result<Constructed, Error> {
        let memory = &self.machine.memory;
        let (stride, size) = (memory.stride(), memory.pointer_size());
        let (mut own, other) = (bytes(memory, start), bytes(self.moved, start + stride));
        let unsettled =
            || fail(ErrorKind::Unsupported, "what it stores depends on where objects lie");
        let word = |bytes: &[u8], at: usize| bytes.get(at..at + size).map(little_endian);
        let (mut addresses, mut done) = (Vec::new(), 0);
        if own.len() != other.len() {
            return unsettled();
        }
        while let Some(differing) = (done..own.len()).find(|&at| own[at] != other[at]) {
            let Some(at) =
                differing.checked_sub(stride.ilog2() as usize / 8).filter(|&at| at >= done)
            else {
                return unsettled();
            };
            let moves = |&address: &u64| word(&other, at) == address.checked_add(stride);
            let Some(address) = word(&own, at).filter(moves) else { return unsettled() };
            let offset = address.wrapping_sub(memory.start_of(address)) as i64;
            addresses.extend(self.home(address)?.map(|home| Stored { at, home, offset }));
            done = at + size;
            own[at..done].fill(0);
        }
        let variable = match memory.object_at(start) {
            Some((Role::Global(variable), _)) => variable,
            _ => None,
        };
        Ok(Constructed { variable, bytes: own, addresses })
    }

    /// A dangling pointer has none, and may as well be null.
    fn home(&mut self, address: u64) -> Result<Option<Home>, Error> {
        let start = self.machine.memory.start_of(address);
        let Some((role, _)) = self.machine.memory.object_at(start) else { return Ok(None) };
        Ok(Some(match role {
            Role::Free | Role::Stack | Role::Arguments => return Ok(None),
            Role::Global(Some(node)) | Role::Constant(node) | Role::Missing(node) => {
                Home::Symbol(node)
            }
            Role::Function(index) => Home::Symbol(self.machine.program.functions[index].node),
            Role::Heap => Home::Block(self.starts.insert_full(start).0),
            Role::Global(None) => {
                return fail(ErrorKind::Unsupported, "it keeps an address inside the C library");
            }
        }))
    }
}
