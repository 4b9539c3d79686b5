//! The graph: a regionalized value state dependence graph (RVSDG).
//!
//! A [`Graph`] is a tree of [`Region`]s. A region has arguments, [`Node`]s and results, and is
//! acyclic: its nodes may run in any order that respects the edges, and every one of them runs.
//! A [`Value`] is a region's argument or a node's output. A [`Use`] is a node's input or a region's
//! result, and has one origin, a value of the same region. [`NodeKind`] lists the nodes that hold
//! regions, [`Op`] those that compute.
//!
//! # Effects
//! Order is only ever an edge. Whatever reads or writes memory takes a memory state and gives a
//! new one; whatever can be seen from outside does so with the I/O state. Two more conventions
//! let a pass route any state around a node that only passes it on, without asking why:
//! - What can trap takes the I/O state as an *anchor*, a last operand with no matching output. It
//!   then cannot run before an earlier call or loop that never comes back.
//! - A loop that may be endless holds an [`Op::Progress`], so its I/O state does not pass through.
//!
//! Build graphs with [`Builder`], and check them with [`verify`].

mod address;
mod attributes;
mod builder;
mod builtin;
mod checked;
mod constant;
mod copy;
mod demangle;
mod edit;
pub(crate) mod eval;
mod graph;
mod groups;
mod hardware;
mod int;
mod intrinsic;
mod journal;
mod layout;
mod library;
pub mod limits;
mod logic;
mod lookup;
mod math;
mod names;
mod op;
mod records;
mod relocate;
mod reorder;
mod retype;
mod route;
mod source;
mod startup;
mod structure;
mod symbol;
mod traverse;
mod types;
mod typing;
mod verify;

pub(crate) use address::Address;
pub(crate) use attributes::{
    Attribute, Copied, Definition, Linkage, Section, Subject, UNMODELLED, attribute_keywords,
    attribute_words,
};
pub use builder::{BuildError, Builder};
pub(crate) use builtin::{Builtin, Notation, StoredLayout};
pub use constant::Constant;
pub(crate) use copy::Substitution;
pub(crate) use demangle::{is_library_file, source_name, with_source_names};
pub use graph::{Def, Graph, Node, NodeKind, Region, Use, Value};
pub(crate) use groups::cycles;
pub(crate) use hardware::Hardware;
pub use int::Int;
pub(crate) use int::{extremes, mask};
pub use intrinsic::Intrinsic;
pub(crate) use intrinsic::Words;
pub(crate) use journal::Edits;
pub use layout::{Layout, LayoutError};
pub(crate) use library::{Callbacks, Library};
pub(crate) use logic::Logic;
pub use lookup::LookupError;
pub use math::Math;
pub(crate) use math::MathCall;
pub use names::{Location, Name, Notes, SourceLine};
pub(crate) use names::{quoted, spelled};
pub use op::{
    Access, BinaryOp, CastOp, Condition, Flags, FloatCondition, FloatOp, MatchTable, Op, Ordering,
    RmwOp,
};
pub(crate) use records::{Field, FieldKind, Record, Records};
pub(crate) use route::Router;
pub(crate) use startup::Refusal;
pub use structure::LoopVar;
pub use symbol::{Symbol, Traits};
pub(crate) use traverse::deeper;
pub use types::{FloatKind, Signature, StructType, Type, TypeKind, Types};
pub use verify::{VerifyError, verify};

/// A short list of values, such as a node's outputs.
pub(crate) type Values = smallvec::SmallVec<[Value; 4]>;
