//! Whether calls of the top function overlap as closely as its pragma asks.
//!
//! Its body is then scheduled like that of a loop, whose iterations are the calls. What one call
//! leaves for the next is in registers, or in memories whose accesses keep their order.

use super::pragmas::{self, Kind, Pipelining};
use super::report::Overlap;
use crate::ir::{Graph, Node};

/// Records what has become of a `pipeline` in the top function.
pub(super) fn judge(kernel: &mut Graph, top: Node, overlap: Option<&Overlap>) {
    let Some(Pipelining::On(asked)) = pragmas::pipelining(kernel, top) else {
        return pragmas::honour(kernel, top, Kind::Pipeline);
    };
    let reason = match (overlap, asked) {
        (None, _) => "calls cannot overlap, since AXI4-Lite makes one at a time".to_owned(),
        (Some(Overlap { interval, limit, .. }), Some(asked)) if *interval > asked.into() => {
            let cause = limit.as_ref().map(|it| format!(", set by {it}")).unwrap_or_default();
            format!("the interval of calls is {interval}{cause}")
        }
        (Some(Overlap { latency: None, .. }), Some(_)) => {
            "a call has a loop whose count is not known".to_owned()
        }
        _ => return pragmas::honour(kernel, top, Kind::Pipeline),
    };
    pragmas::refuse(kernel, top, Kind::Pipeline, &reason);
}
