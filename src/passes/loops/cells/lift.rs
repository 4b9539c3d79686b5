//! Points the accesses of a cell at an `alloca`, and copies the cell there and back.

use super::find::{Cell, When};
use crate::analysis::nest::only_var;
use crate::ir::{Access, Graph, Location, Node, Op, Region, Router, Type, Use, Value, Values};
use crate::passes::memory::edit::{displace, name_of};

/// Returns the new `alloca`s.
pub(super) fn lift(graph: &mut Graph, cells: &[Cell]) -> Vec<Node> {
    let mut lifter = Lifter { graph, router: Router::default(), location: None, allocas: vec![] };
    cells.iter().for_each(|cell| lifter.lift(cell));
    lifter.allocas
}

/// A memory state, and the I/O state that anchors an access there.
#[derive(Clone, Copy)]
struct Point {
    state: Value,
    anchor: Option<Value>,
}

struct Lifter<'a> {
    graph: &'a mut Graph,
    router: Router,
    location: Option<Location>,
    allocas: Vec<Node>,
}

impl Lifter<'_> {
    fn lift(&mut self, cell: &Cell) {
        let (theta, region) = (cell.theta, self.graph.parent(cell.theta));
        self.location = self.graph.location(cell.accesses[0].node);
        let memory = only_var(self.graph, theta, Type::MEM).expect("the loop has one state");
        let io = only_var(self.graph, theta, Type::IO);
        let pointer = self.bring(cell.pointer, region);
        let address = displace(self.graph, pointer, cell.offset);
        let slot = self.allocate(region, cell.ty, cell.align);
        self.graph.set_name(slot, name_of(self.graph, cell.pointer));
        let [is_fetched, is_changed] = [cell.fetch, cell.write_back]
            .map(|when| (when == When::IfNeeded).then(|| self.allocate(region, Type::I1, 1)));

        for touch in &cell.accesses {
            let (node, input) = (touch.node, 1 + usize::from(touch.writes));
            let mut at =
                Point { state: self.graph.input(node, input), anchor: self.graph.anchor(node) };
            at = match is_fetched {
                _ if touch.writes => self.set(is_changed, true, at),
                Some(flag) => self.copy_if((flag, false), cell, [slot, address], at),
                None => at,
            };
            at = self.set(is_fetched, true, at);
            if touch.writes && cell.is_written_through {
                let store = Op::Store(Access::plain(cell.align));
                at = self.access(store, &[slot, self.graph.input(node, 1)], at).1;
            } else {
                let slot = self.bring(slot, self.graph.parent(node));
                self.graph.set_origin(Use::Input(node, 0), slot);
            }
            self.graph.set_origin(Use::Input(node, input as u32), at.state);
        }

        let mut before = Point { state: memory.initial, anchor: io.map(|io| io.initial) };
        if cell.fetch == When::Always {
            before = self.copy(cell, [slot, address], before);
        }
        before = self.set(is_fetched, false, before);
        before = self.set(is_changed, false, before);
        self.graph.set_origin(Use::Input(theta, memory.index as u32), before.state);

        let users = self.graph.users(memory.output).to_vec();
        let after = Point { state: memory.output, anchor: io.map(|io| io.output) };
        let after = match is_changed {
            _ if cell.write_back == When::Never => return,
            Some(flag) => self.copy_if((flag, true), cell, [address, slot], after),
            None => self.copy(cell, [address, slot], after),
        };
        users.into_iter().for_each(|user| self.graph.set_origin(user, after.state));
    }

    fn allocate(&mut self, region: Region, ty: Type, align: u32) -> Value {
        let alloca = self.graph.add_op(region, Op::Alloca { ty, align }, &[]);
        self.allocas.push(alloca);
        self.graph.output(alloca, 0)
    }

    fn bring(&mut self, value: Value, region: Region) -> Value {
        self.router.route(self.graph, value, region).expect("the value is in scope")
    }

    /// Adds a load or store, and gives its first output and the point after it.
    fn access(&mut self, op: Op, operands: &[Value], at: Point) -> (Value, Point) {
        let region = self.graph.region_of(at.state);
        let operands = operands.iter().copied().chain([at.state]).chain(at.anchor);
        let operands: Values = operands.map(|operand| self.bring(operand, region)).collect();
        let node = self.graph.add_op(region, op, &operands);
        self.graph.set_location(node, self.location);
        let outputs = self.graph.outputs(node);
        (outputs[0], Point { state: outputs[outputs.len() - 1], ..at })
    }

    /// Sets a flag, if the cell has it.
    fn set(&mut self, flag: Option<Value>, truth: bool, at: Point) -> Point {
        let Some(flag) = flag else { return at };
        let truth = self.graph.add_int(self.graph.region_of(at.state), Type::I1, truth.into());
        self.access(Op::Store(Access::plain(1)), &[flag, truth], at).1
    }

    fn copy(&mut self, cell: &Cell, [to, from]: [Value; 2], at: Point) -> Point {
        let (value, at) = self.access(Op::Load(cell.ty, Access::plain(cell.align)), &[from], at);
        self.access(Op::Store(Access::plain(cell.align)), &[to, value], at).1
    }

    fn copy_if(&mut self, when: (Value, bool), cell: &Cell, ends: [Value; 2], at: Point) -> Point {
        let (flag, at) = self.access(Op::Load(Type::I1, Access::plain(1)), &[when.0], at);
        let gamma = self.graph.add_gamma(self.graph.region_of(flag), flag);
        let entry = self.graph.add_entry(gamma, at.state);
        let mut states =
            [0, 1].map(|arm| self.graph.entry_argument(self.graph.regions(gamma)[arm], entry));
        let state = &mut states[usize::from(when.1)];
        *state = self.copy(cell, ends, Point { state: *state, ..at }).state;
        Point { state: self.graph.add_exit(gamma, &states), ..at }
    }
}
