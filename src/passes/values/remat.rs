//! Rematerialization: computes a recomputable value in each region that uses it, so that it need
//! not be routed there. `cne` and `hoist` undo this, so it comes after them.

use hashbrown::HashMap;

use crate::analysis::remat::{Formula, FormulaId, Recomputable};
use crate::ir::{Graph, Region, Router, Value, Values};
use crate::passes::motion::functions;

pub(crate) fn run(graph: &mut Graph) {
    let tags = Recomputable::new(graph);
    let mut sinker = Sinker { tags: &tags, built: HashMap::new(), router: Router::default() };
    for function in functions(graph) {
        for region in graph.regions_within(graph.body(function)) {
            let structures = graph.nodes(region).filter(|&node| graph.op(node).is_none());
            let ports = graph
                .arguments(region)
                .iter()
                .chain(structures.flat_map(|node| graph.outputs(node)));
            let tagged = ports.filter_map(|&port| Some((port, tags.formula_of(port)?)));
            let (symbols, others): (Vec<_>, Vec<_>) =
                tagged.partition(|&(_, id)| matches!(tags.formula(id), Formula::Symbol(_)));
            let arguments = symbols.into_iter().filter(|&(port, _)| graph.producer(port).is_none());
            sinker.built.extend(arguments.map(|(port, id)| ((id, region), port)));
            for (port, id) in others {
                if !graph.users(port).is_empty() {
                    let value = sinker.build(graph, id, region);
                    graph.divert(port, value);
                }
            }
        }
    }
}

struct Sinker<'a> {
    tags: &'a Recomputable,
    built: HashMap<(FormulaId, Region), Value>,
    router: Router,
}

impl Sinker<'_> {
    /// Formulas are small, which bounds the recursion.
    fn build(&mut self, graph: &mut Graph, id: FormulaId, region: Region) -> Value {
        if let Some(&value) = self.built.get(&(id, region)) {
            return value;
        }
        let value = match self.tags.formula(id) {
            &Formula::Symbol(address) => {
                self.router.route(graph, address, region).expect("the function has the symbol")
            }
            Formula::Operation { op, flags, notes, operands } => {
                let operands: Values =
                    operands.iter().map(|&operand| self.build(graph, operand, region)).collect();
                let node = graph.add_op(region, op.clone(), &operands);
                graph.set_flags(node, *flags);
                graph.set_notes(node, *notes);
                graph.output(node, 0)
            }
        };
        self.built.insert((id, region), value);
        value
    }
}
