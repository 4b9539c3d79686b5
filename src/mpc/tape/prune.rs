//! Removes the instructions that no effect depends on, openings and draws among them.

use super::code::{Code, Tables};

const NONE: u32 = u32::MAX;

pub(super) fn prune(code: &mut Code, tables: &Tables) {
    // Vectors, then arrays. Each has its last writer, and each writer of a variable or an array the
    // one before it.
    let first_array = tables.vectors.len();
    let mut last_writer = vec![NONE; first_array + tables.arrays.len()];
    let mut earlier_writer = vec![NONE; code.len()];
    let mut work = Vec::new();
    for (index, inst) in code.iter().enumerate() {
        let stored = inst.access().filter(|access| access.writes);
        let stored = stored.map(|access| first_array + access.array.0 as usize);
        for written in inst.results.iter().map(|result| result.vector()).chain(stored) {
            earlier_writer[index] = std::mem::replace(&mut last_writer[written], index as u32);
        }
        if inst.op.has_effect() {
            work.push(index);
        }
    }
    let mut live = vec![false; code.len()];
    while let Some(index) = work.pop() {
        if std::mem::replace(&mut live[index], true) {
            continue;
        }
        let inst = code.get(index);
        let loaded = inst.access().filter(|access| !access.writes);
        let loaded = loaded.map(|access| first_array + access.array.0 as usize);
        for read in inst.args.iter().map(|arg| arg.vector()).chain(loaded) {
            let mut writer = std::mem::replace(&mut last_writer[read], NONE);
            while writer != NONE {
                work.push(writer as usize);
                writer = earlier_writer[writer as usize];
            }
        }
    }
    code.retain(&live);
}
