//! Notes on the promises that the reader leaves out, so that a check can tell when one is new.

use crate::ir::{Graph, Notes, UNMODELLED};

/// The kinds of metadata that promise nothing, and those for C's rules on the types of aliases.
const IGNORED: &str = "!annotation !DIAssignID !heapallocsite !llvm.access.group !nontemporal \
    !nosanitize !prof !srcloc !tbaa !tbaa.struct !unpredictable";

pub(super) fn is_promise(kind: &str) -> bool {
    IGNORED.split(' ').all(|it| it != kind)
}

/// `notes`, with one more for each of the `omissions`.
pub(super) fn noted(graph: &mut Graph, notes: Notes, omissions: &[String]) -> Notes {
    if omissions.is_empty() {
        return notes;
    }
    let old = Vec::from_iter(graph.read_notes(notes).map(|it| (it.0.to_owned(), it.1.to_owned())));
    let old = old.iter().map(|it| (&*it.0, &*it.1));
    graph.intern_notes(&Vec::from_iter(old.chain(omissions.iter().map(|it| (UNMODELLED, &**it)))))
}
