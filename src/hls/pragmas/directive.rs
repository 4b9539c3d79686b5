//! What each kind of pragma asks for.

use serde::{Deserialize, Serialize};

/// Each cycle of an interval that is asked for is a stage.
pub(super) const MOST_INTERVAL: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(Kind), vis(pub(in crate::hls)), derive(strum::IntoStaticStr))]
pub(in crate::hls) enum Directive {
    Interface {
        mode: String,
        port: String,
    },
    Pipeline(Pipelining),
    /// By this factor, or in full. A factor of 1 leaves the loop as it is.
    Unroll(Option<u32>),
    /// The usual number of iterations.
    Tripcount(u64),
    Dependence(Promise),
    Partition(Split),
    Reshape(Split),
    Stream(Stream),
    Storage(Storage),
    Dataflow,
    Inline(Inlining),
    /// At most so many copies of each.
    Allocation(Vec<Resource>, u32),
    Operator(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Pipelining {
    /// Iterations or calls overlap, at this interval or else as closely as they can.
    On(Option<u32>),
    Off,
}

/// What the source says of the accesses of an array in a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Promise {
    /// None that could make a loop faster.
    Nothing,
    /// No load reads what its own iteration has stored.
    Within,
    /// No load reads what was stored fewer than so many iterations before, or else in any before.
    Across(Option<u32>),
}

/// How an array is dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) struct Split {
    pub style: Style,
    /// From 1 for the outermost, or 0 for all.
    pub dimension: u32,
}

/// A factor of 1 leaves the array whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Style {
    Cyclic(u32),
    Block(u32),
    Complete,
}

/// How one task hands a variable on to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) struct Stream {
    /// Through a queue, or else through buffers that take turns.
    pub is_queue: bool,
    pub depth: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) struct Storage {
    pub medium: Option<Medium>,
    pub ports: Option<Ports>,
}

/// What a memory is built of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Medium {
    Blocks,
    Luts,
    Registers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Ports {
    One,
    /// One reads, and the other writes.
    Simple,
    /// Both may read.
    Two,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Inlining {
    On,
    Off,
    /// All that the function calls is inlined into it.
    Recursive,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) enum Resource {
    /// By the name that Vitis gives it, such as `mul` or `fadd`.
    Operation(String),
    Function(String),
}

/// How the operation that computes a variable is built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) struct Operator {
    pub operation: String,
    /// Of DSP blocks, or else of LUTs.
    pub is_dsp: Option<bool>,
    pub latency: Option<u32>,
}
