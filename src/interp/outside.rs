//! The world outside a trial: unknown functions, which give made-up results, and what they see.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use super::Intercepted;
use super::error::{Error, ErrorKind, fail};
use super::image::{Image, narrow_width};
use super::machine::is_in_library;
use super::memory::{Memory, Role};
use crate::ir::{Builtin, Graph, Int, Library, Node, NodeKind, Traits, Type};

/// The size of what an unknown function's pointer leads to.
const UNKNOWN_BLOCK: usize = 1 << 16;
/// The steps that a call counts as, so that an endless loop of them ends as soon as any other.
const STEPS_PER_CALL: u64 = 100;
/// How many calls look at memory, at how many places, and at how much of each.
const LOOKS: usize = 16;
const PLACES_SEEN: usize = 32;
const BYTES_SEEN: usize = 256;
const MOST_PRINTED: usize = 1 << 22;

/// A call of an unknown function.
pub(crate) struct Call {
    pub text: String,
    /// What it can read, each part with a name.
    pub memory: Vec<(String, Image)>,
}

#[derive(Default)]
pub(super) struct Outside {
    seed: u64,
    steps: u64,
    is_watching: bool,
    /// The steps that the calls have counted as.
    pub spent: u64,
    /// The objects that any other code can reach, each with a name.
    pub places: Vec<(String, u64)>,
    pub calls: Vec<Call>,
    pub answers: Vec<String>,
}

impl Outside {
    pub fn new(seed: u64, steps: u64, is_watching: bool) -> Outside {
        Outside { seed, steps, is_watching, ..Outside::default() }
    }

    pub fn stand_in(
        &mut self,
        graph: &Graph,
        import: Node,
        call: &mut Intercepted,
    ) -> Result<Option<Int>, Error> {
        self.spent += STEPS_PER_CALL;
        if self.spent > self.steps {
            return fail(ErrorKind::StepLimit, "the program makes too many calls");
        }
        let symbol = graph.symbol(import).expect("it is imported");
        let is_visible = !symbol.traits.intersects(Traits::NO_IO | Traits::ALLOCATES);
        let looks = self.is_watching
            && is_visible
            && !symbol.traits.contains(Traits::NO_READ)
            && Builtin::imported_by(graph, import).is_none()
            && Library::imported_by(graph, import).is_none();
        let shown = (0..call.arguments.len()).map(|index| self.show_argument(call, index, looks));
        let text = format!("{}({})", graph.text(symbol.name), Vec::from_iter(shown).join(", "));
        let mut hasher = DefaultHasher::new();
        (self.seed, &text, is_visible.then_some(self.calls.len())).hash(&mut hasher);
        if is_visible {
            let memory =
                if looks && self.calls.len() < LOOKS { self.look(call) } else { Vec::new() };
            self.calls.push(Call { text: text.clone(), memory });
        }
        let Some(ty) = graph.types().signature(symbol.ty).and_then(|it| it.result) else {
            return Ok(None);
        };
        let Some(width) = narrow_width(graph.types(), ty) else {
            return fail(ErrorKind::Unsupported, "an unknown function can give only a scalar");
        };
        let bits = match self.seed % 3 {
            _ if ty == Type::PTR => {
                self.spent += UNKNOWN_BLOCK as u64 / 4;
                call.memory.allocate_bytes(Role::Heap, &[0; UNKNOWN_BLOCK])?
            }
            0 => hasher.finish() % 8,
            1 => hasher.finish() % 100,
            _ => hasher.finish(),
        };
        let result = Int::new(width, bits.into());
        if ty != Type::PTR && self.answers.len() < LOOKS {
            self.answers.push(format!("{text} gives {result}"));
        }
        Ok(Some(result))
    }

    /// An argument, in words that do not depend on where objects lie.
    fn show_argument(&self, call: &Intercepted, index: usize, looks: bool) -> String {
        let (memory, argument) = (&*call.memory, &call.arguments[index]);
        let Some(address) = argument.to_u64().filter(|&it| memory.is_address(it)) else {
            return argument.to_string();
        };
        let start = memory.start_of(address);
        // Equal constants may be merged.
        let is_own = matches!(memory.object_at(start), Some((Role::Stack | Role::Heap, _)));
        let same = call.arguments[..index].iter().position(|it| it == argument).filter(|_| is_own);
        match (self.places.iter().find(|it| it.1 == start), same) {
            (Some((name, _)), _) if looks && address == start => name.clone(),
            (Some((name, _)), _) if looks => {
                format!("{name} + {}", address.wrapping_sub(start) as i64)
            }
            (None, Some(earlier)) if looks => format!("argument {} again", earlier + 1),
            _ => "a pointer".to_owned(),
        }
    }

    fn look(&self, call: &Intercepted) -> Vec<(String, Image)> {
        let arguments = (1..)
            .zip(&call.arguments)
            .filter_map(|(number, it)| Some((format!("argument {number}"), it.to_u64()?)));
        let places = arguments.chain(self.places.iter().cloned()).take(PLACES_SEEN);
        places.filter_map(|(name, address)| Some((name, from(call.memory, address)?))).collect()
    }
}

/// What an object holds from `address` on.
fn from(memory: &Memory, address: u64) -> Option<Image> {
    let (image, at) = memory.get(address, 0).filter(|_| memory.is_address(address))?;
    // Only whole pointers in their usual places can be told from numbers.
    let size = BYTES_SEEN.min(image.len() - at);
    at.is_multiple_of(memory.pointer_size()).then(|| image.part(at, size))
}

/// Whether `node` imports a function that a trial stands in for.
pub(crate) fn is_unknown(graph: &Graph, node: Node) -> bool {
    let name = graph.symbol_name(node);
    match Builtin::imported_by(graph, node) {
        Some(builtin) => matches!(
            builtin,
            Builtin::Input { .. }
                | Builtin::OutputTo
                | Builtin::PublicInput
                | Builtin::PublicLength
        ),
        None => {
            matches!(graph.kind(node), NodeKind::Import(_))
                && graph.is_function(node)
                && !name.starts_with("llvm.")
                && !is_in_library(name)
        }
    }
}

/// What a trial prints, up to a limit.
#[derive(Default)]
pub(super) struct Printed(pub Vec<u8>);

impl io::Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(if self.0.len() < MOST_PRINTED { bytes } else { &[] })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
