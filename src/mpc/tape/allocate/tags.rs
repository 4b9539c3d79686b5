//! Finds the values that can be recomputed, after Briggs, Cooper and Torczan.
//!
//! Each vector starts as unknown, and only falls: to recomputable by one operation, then to not
//! recomputable. Copies pass a tag on, and a variable meets the tags of all that it is set to.

use hashbrown::HashMap;

use crate::mpc::tape::code::{Code, Tables};
use crate::mpc::tape::op::Op;

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Unknown,
    By(Op),
    Never,
}

/// For each vector, the operation that recomputes it.
pub(super) fn propagate(code: &Code, tables: &Tables) -> Vec<Option<Op>> {
    let mut tags = vec![Tag::Unknown; tables.vectors.len()];
    // For each vector, those that copy from it, and whether the lanes keep their numbers.
    let mut copies: HashMap<usize, Vec<(usize, bool)>> = HashMap::new();
    let mut work = Vec::new();
    for inst in code.iter() {
        if let (Op::Move | Op::Assign, [to], [from]) = (inst.op, inst.results, inst.args) {
            let aligned = to.span().start == from.span().start;
            copies.entry(from.vector()).or_default().push((to.vector(), aligned));
        } else {
            let tag = if inst.op.is_recomputable() { Tag::By(inst.op) } else { Tag::Never };
            work.extend(inst.results.iter().map(|result| (result.vector(), tag)));
        }
    }
    while let Some((vector, tag)) = work.pop() {
        let met =
            if tags[vector] == Tag::Unknown || tags[vector] == tag { tag } else { Tag::Never };
        if std::mem::replace(&mut tags[vector], met) == met {
            continue;
        }
        for &(copy, aligned) in copies.get(&vector).into_iter().flatten() {
            let passes = aligned || matches!(met, Tag::By(Op::Constant(_)));
            work.push((copy, if passes { met } else { Tag::Never }));
        }
    }
    tags.into_iter().map(|tag| if let Tag::By(op) = tag { Some(op) } else { None }).collect()
}
