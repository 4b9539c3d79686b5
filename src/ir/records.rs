//! The structs that a function takes or gives by value, as its source has them.
//!
//! A calling convention packs them into integers or passes their addresses. The reader works out
//! from debug information what it did, and leaves that in a note for those who need the fields
//! back.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Graph, Node};

/// The key of the note.
pub(super) const RECORDS: &str = "records";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    pub parameters: Vec<Record>,
    pub result: Option<Record>,
}

/// One struct.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The function's parameters that carry it. A result that is simply returned has none.
    pub carriers: Range<usize>,
    /// Whether the one carrier is its address. If not, the carriers are its bytes, each at the next
    /// offset that suits its type.
    pub is_indirect: bool,
    pub size: u32,
    pub fields: Vec<Field>,
}

/// An integer or pointer in a struct, at any depth. A union is one integer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    /// The names and indices that lead to it, each after a dot.
    pub path: String,
    /// The bits that it takes in the struct.
    pub bits: Range<u32>,
    pub kind: FieldKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FieldKind {
    Pointer,
    /// It has so many bits, and zeros in the rest of its room.
    Unsigned(u32),
    /// The same with copies of its sign.
    Signed(u32),
}

impl Graph {
    /// Those of `function`, if it has any and they are known.
    pub(crate) fn records(&self, function: Node) -> Option<Records> {
        serde_json::from_str(self.note(self.notes(function), RECORDS)?).ok()
    }

    pub(crate) fn set_records(&mut self, function: Node, records: &Records) {
        let text = serde_json::to_string(records).expect("they are plain data");
        self.set_note(function, RECORDS, &text).expect("the function is in the graph");
    }
}

impl Field {
    /// The bits of its value, if it is an integer.
    pub(crate) fn width(&self) -> Option<u32> {
        match self.kind {
            FieldKind::Pointer => None,
            FieldKind::Unsigned(width) | FieldKind::Signed(width) => Some(width),
        }
    }
}
