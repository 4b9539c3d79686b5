//! Asks CaDiCaL whether a gate can be true.

use hashbrown::HashMap;

use super::{Bit, Gate, Gates};

/// The outcome of a search, and what it took.
pub(crate) struct Search {
    /// The inputs to set, if the goal can be true. There is no answer if the conflicts ran out.
    pub answer: Option<Option<Vec<usize>>>,
    pub conflicts: u64,
    pub gates: u64,
}

/// Counts conflicts by the clause that each one teaches.
struct Conflicts(u64);

impl cadical::Callbacks for Conflicts {
    fn max_length(&self) -> i32 {
        i32::MAX
    }

    fn learn(&mut self, _: &[i32]) {
        self.0 += 1;
    }
}

impl Gates {
    pub(crate) fn satisfy(&self, goal: Bit, max_conflicts: u64) -> Search {
        let mut solver = cadical::Solver::<Conflicts>::new();
        // The gates in the goal's cone. Each one's variable is its place here, plus 1.
        let (mut cone, mut variables) = (Vec::new(), HashMap::new());
        let mut literal = |bit: Bit, cone: &mut Vec<usize>| {
            let variable = *variables.entry(bit.gate()).or_insert_with(|| {
                cone.push(bit.gate());
                cone.len() as i32
            });
            if bit.is_negated() { -variable } else { variable }
        };
        solver.add_clause([literal(goal, &mut cone)]);
        let mut out = 0;
        while let Some(&gate) = cone.get(out as usize) {
            out += 1;
            match self.gate(gate) {
                Gate::False => solver.add_clause([-out]),
                Gate::Input { .. } => {}
                Gate::And(a, b) => {
                    let (a, b) = (literal(a, &mut cone), literal(b, &mut cone));
                    solver.add_clause([-out, a]);
                    solver.add_clause([-out, b]);
                    solver.add_clause([out, -a, -b]);
                }
                Gate::Xor(a, b) => {
                    let (a, b) = (literal(a, &mut cone), literal(b, &mut cone));
                    for clause in [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]] {
                        solver.add_clause(clause);
                    }
                }
            }
        }
        solver.set_callbacks(Some(Conflicts(0)));
        let limit = max_conflicts.try_into().unwrap_or(i32::MAX);
        solver.set_limit("conflicts", limit).expect("CaDiCaL has this limit");
        let answer = solver.solve().map(|is_satisfiable| {
            let is_set = |&(&gate, variable): &(&usize, i32)| {
                matches!(self.gate(gate), Gate::Input { .. })
                    && solver.value(variable) == Some(true)
            };
            is_satisfiable.then(|| cone.iter().zip(1..).filter(is_set).map(|set| *set.0).collect())
        });
        let conflicts = solver.get_callbacks().map_or(0, |conflicts| conflicts.0);
        Search { answer, conflicts, gates: cone.len() as u64 }
    }
}
