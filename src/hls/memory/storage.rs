//! What `bind_storage` asks of the memories: what they are built of, and how many ports they have.

use super::{Layout, Memories, Memory, Object};
use crate::device::Device;
use crate::hls::interface::Protocol;
use crate::hls::pragmas::{self, Medium, Ports, Storage, Subject};
use crate::ir::{Graph, Node};

impl Memory {
    /// Those of a block RAM. A pragma can only take some away.
    pub fn ports(&self, device: &Device) -> Ports {
        match self.storage.ports {
            None | Some(Ports::Two) if device.ram().is_true_dual => Ports::Two,
            Some(Ports::One) => Ports::One,
            _ => Ports::Simple,
        }
    }
}

/// What the pragmas of `object` ask for.
pub(super) fn asked(graph: &Graph, top: Node, object: Object) -> Option<Storage> {
    pragmas::storage(graph, subject(top, object))
}

pub(super) fn subject(top: Node, object: Object) -> Subject {
    match object {
        Object::Parameter(index) => Subject::Parameter(top, index),
        Object::Node(node) => node.into(),
    }
}

/// Says of each such pragma whether it is met, and drops what the device cannot do.
pub(in crate::hls) fn settle_storage(
    kernel: &mut Graph,
    layout: &Layout,
    memories: &mut Memories,
    device: &Device,
) {
    let lacks_medium = |it: &Memory| {
        it.storage.medium == Some(Medium::Luts) && device.ram().lut_bits == 0 && it.group.is_some()
    };
    for (&object, &(number, ..)) in layout.objects.list.iter().zip(&layout.homes) {
        let (subject, memory) = (subject(layout.functions[0], object), &memories.list[number]);
        for note in Vec::from_iter(pragmas::of(kernel, subject)) {
            let pragmas::Directive::Storage(own) = note.directive else { continue };
            let obstacle = match () {
                _ if memory.protocol != Protocol::Bram => "the variable is in no block RAM",
                _ if memory.is_outside() && own.medium.is_some() => {
                    "the memory is outside the circuit"
                }
                _ if own != memory.storage => {
                    "another pragma asks for something else of the same memory"
                }
                _ if lacks_medium(memory) => "the device's LUTs cannot be written",
                _ => {
                    note.site.honour(kernel);
                    continue;
                }
            };
            note.site.refuse(kernel, obstacle);
        }
    }
    memories.list.iter_mut().filter(|it| lacks_medium(it)).for_each(|it| it.storage.medium = None);
}
