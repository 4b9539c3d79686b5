//! How a circuit is made smaller than its loops would have it, for a budget that they do not fit.
//! A note on the kernel's module says so.

use serde::{Deserialize, Serialize};

use crate::ir::Graph;

const NOTE: &str = "hls.thrift";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Thrift {
    /// The most operators of each kind that can be shared. Their uses take turns.
    pub operators: Option<u32>,
    /// Whether products are made of LUTs, although the device has DSP blocks.
    pub spares_dsps: bool,
}

impl Thrift {
    pub fn of(graph: &Graph) -> Thrift {
        let text = graph.note(graph.module_notes(), NOTE);
        text.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
    }

    pub fn mark(self, graph: &mut Graph) {
        let text = serde_json::to_string(&self).expect("it holds a number and a flag");
        let notes = graph.with_note(graph.module_notes(), NOTE, &text);
        graph.set_module_notes(notes);
    }
}
