//! The edits that keep origins and users in step. Every change to a graph goes through them.
//!
//! They trust their caller, which [`verify`](super::verify) checks after the fact. Code outside
//! the crate reaches them through the [`Builder`](super::Builder) and `checked.rs`, which check
//! first.

use slotmap::Key;
use smallvec::SmallVec;

use super::graph::{NodeData, Port, Ports, RegionData, ValueData};
use super::typing::{TypeError, output_types};
use super::{
    Constant, Def, Flags, Graph, Int, Location, Name, Node, NodeKind, Notes, Op, Region, Symbol,
    Traits, Type, Use, Value,
};

impl Graph {
    /// Adds a node with this many empty regions, and no ports.
    pub(super) fn add_node(&mut self, parent: Region, kind: NodeKind, regions: usize) -> Node {
        let node = self.nodes.insert(NodeData {
            kind,
            inputs: SmallVec::new(),
            outputs: SmallVec::new(),
            regions: Box::default(),
            parent,
            position: 0,
            flags: Flags::empty(),
            notes: Notes::NONE,
            location: None,
        });
        self.enlist(node, parent);
        let region =
            |index: u32| RegionData { owner: Some((node, index)), ..RegionData::default() };
        self.nodes[node].regions =
            (0..regions as u32).map(|i| self.regions.insert(region(i))).collect();
        node
    }

    /// Adds a simple node, if the operands' types suit `op`.
    pub(crate) fn try_add_op(
        &mut self,
        region: Region,
        op: Op,
        operands: &[Value],
    ) -> Result<Node, TypeError> {
        let types: SmallVec<[Type; 4]> = operands.iter().map(|&value| self.ty(value)).collect();
        let outputs = output_types(&self.types, &op, &types)?;
        let node = self.add_node(region, NodeKind::Simple(op), 0);
        self.nodes[node].inputs.reserve_exact(operands.len());
        for &operand in operands {
            self.push_input(node, operand);
        }
        for ty in outputs {
            self.push_output(node, ty);
        }
        Ok(node)
    }

    /// Adds a simple node whose operands are known to suit it.
    pub(crate) fn add_op(&mut self, region: Region, op: Op, operands: &[Value]) -> Node {
        self.try_add_op(region, op, operands)
            .unwrap_or_else(|error| panic!("ill-typed node: {error}"))
    }

    /// Adds a simple node and returns its first output.
    pub(crate) fn add_value(&mut self, region: Region, op: Op, operands: &[Value]) -> Value {
        let node = self.add_op(region, op, operands);
        self.output(node, 0)
    }

    /// Adds a constant of an integer or control type.
    pub(crate) fn add_int(&mut self, region: Region, ty: Type, value: i128) -> Value {
        let width = Constant::scalar_width(&self.types, ty).expect("the type is a scalar");
        self.add_value(region, Op::int(ty, Int::new(width, value)), &[])
    }

    pub(crate) fn push_input(&mut self, node: Node, origin: Value) {
        self.note_region(self.parent(node));
        let port = self.attach(Use::Input(node, self.nodes[node].inputs.len() as u32), origin);
        self.nodes[node].inputs.push(port);
    }

    pub(crate) fn push_result(&mut self, region: Region, origin: Value) {
        self.note_region(region);
        let port =
            self.attach(Use::Result(region, self.regions[region].results.len() as u32), origin);
        self.regions[region].results.push(port);
    }

    pub(crate) fn push_output(&mut self, node: Node, ty: Type) -> Value {
        self.note_region(self.parent(node));
        let value = self.new_value(ty, Def::Output(node, self.nodes[node].outputs.len() as u32));
        self.nodes[node].outputs.push(value);
        value
    }

    pub(super) fn push_argument(&mut self, region: Region, ty: Type) -> Value {
        self.note_region(region);
        let index = self.regions[region].arguments.len() as u32;
        let value = self.new_value(ty, Def::Argument(region, index));
        self.regions[region].arguments.push(value);
        value
    }

    /// Makes `user` read `origin`.
    pub(crate) fn set_origin(&mut self, user: Use, origin: Value) {
        if self.origin(user) != origin {
            self.note_use(user);
        }
        self.detach(user);
        *self.port_mut(user) = self.attach(user, origin);
    }

    /// Moves every user of `from` to `to`.
    pub(crate) fn divert(&mut self, from: Value, to: Value) {
        self.uses -= self.values[from].users.len();
        for user in std::mem::take(&mut self.values[from].users) {
            if from != to {
                self.note_use(user);
            }
            self.forget_route(from, user);
            *self.port_mut(user) = self.attach(user, to);
        }
    }

    /// Replaces a simple node's operation by one with the same output types.
    pub(crate) fn set_op(&mut self, node: Node, op: Op) {
        self.note_node(node);
        self.nodes[node].kind = NodeKind::Simple(op);
    }

    pub(crate) fn symbol_mut(&mut self, node: Node) -> Option<&mut Symbol> {
        use NodeKind::*;
        self.note_node(node);
        match &mut self.nodes[node].kind {
            Lambda(symbol) | Delta(symbol) | Alias(symbol) | Import(symbol) | Foreign(symbol) => {
                Some(symbol)
            }
            Simple(_) | Gamma | Theta | Loop | Phi => None,
        }
    }

    /// Gives the symbol of `node` more traits.
    pub(crate) fn add_traits(&mut self, node: Node, traits: Traits) {
        if self.symbol(node).is_some_and(|symbol| !symbol.traits.contains(traits)) {
            self.symbol_mut(node).expect("it has a symbol").traits |= traits;
        }
    }

    /// Sets what a simple node promises.
    pub(crate) fn set_flags(&mut self, node: Node, flags: Flags) {
        if std::mem::replace(&mut self.nodes[node].flags, flags) != flags {
            self.note_node(node);
        }
    }

    /// Sets the notes on `node`.
    pub(crate) fn set_notes(&mut self, node: Node, notes: Notes) {
        if std::mem::replace(&mut self.nodes[node].notes, notes) != notes {
            self.note_node(node);
        }
    }

    /// Sets the notes on the program as a whole.
    pub fn set_module_notes(&mut self, notes: Notes) {
        self.note_region(self.root());
        self.notes = notes;
    }

    /// Sets where `node` comes from.
    pub(crate) fn set_location(&mut self, node: Node, location: Option<Location>) {
        self.nodes[node].location = location;
    }

    /// Sets what the source program called `value`.
    pub(crate) fn set_name(&mut self, value: Value, name: Option<Name>) {
        self.values[value].name = name;
    }

    /// Moves `node` to the end of `region`. The caller then reconnects its inputs and users.
    pub(crate) fn move_node(&mut self, node: Node, region: Region) {
        self.delist(node);
        self.enlist(node, region);
    }

    /// Removes a node whose outputs have no users, with all that it holds.
    pub(crate) fn remove_node(&mut self, node: Node) {
        debug_assert!(self.outputs(node).iter().all(|&output| self.users(output).is_empty()));
        for index in 0..self.nodes[node].inputs.len() {
            self.detach(Use::Input(node, index as u32));
        }
        self.delist(node);
        let mut pending: SmallVec<[Node; 1]> = [node].into();
        while let Some(data) = pending.pop().and_then(|node| self.nodes.remove(node)) {
            let regions = data.regions.iter().filter_map(|&region| self.regions.remove(region));
            let arguments = regions.flat_map(|region| {
                pending.extend(region.nodes.into_iter().flatten());
                region.arguments
            });
            for value in arguments.chain(data.outputs) {
                self.uses -= self.values.remove(value).map_or(0, |data| data.users.len());
            }
        }
    }

    /// Frees the room that `node` and its regions have for further ports and nodes.
    pub(crate) fn shrink(&mut self, node: Node) {
        let data = &mut self.nodes[node];
        data.inputs.shrink_to_fit();
        data.outputs.shrink_to_fit();
        for &region in &data.regions {
            let region = &mut self.regions[region];
            region.arguments.shrink_to_fit();
            region.results.shrink_to_fit();
            region.nodes.shrink_to_fit();
        }
    }

    /// Removes the inputs whose index `keep` refuses, in one sweep.
    pub(crate) fn retain_inputs(&mut self, node: Node, keep: impl Fn(usize) -> bool) {
        self.retain_ports(&|index| Use::Input(node, index), &keep);
    }

    /// Removes the results whose index `keep` refuses, in one sweep.
    pub(crate) fn retain_results(&mut self, region: Region, keep: impl Fn(usize) -> bool) {
        self.retain_ports(&|index| Use::Result(region, index), &keep);
    }

    /// Removes the outputs whose index `keep` refuses. They must have no users.
    pub(crate) fn retain_outputs(&mut self, node: Node, keep: impl Fn(usize) -> bool) {
        let outputs = std::mem::take(&mut self.nodes[node].outputs);
        self.nodes[node].outputs =
            self.retain_values(outputs, &|index| Def::Output(node, index), &keep);
    }

    /// Removes the arguments whose index `keep` refuses. They must have no users.
    pub(crate) fn retain_arguments(&mut self, region: Region, keep: impl Fn(usize) -> bool) {
        let arguments = std::mem::take(&mut self.regions[region].arguments);
        self.regions[region].arguments =
            self.retain_values(arguments, &|index| Def::Argument(region, index), &keep);
    }

    fn retain_ports(&mut self, user: &dyn Fn(u32) -> Use, keep: &dyn Fn(usize) -> bool) {
        let mut kept = 0;
        for index in 0..self.ports_mut(user(0)).len() as u32 {
            if !keep(index as usize) {
                self.note_region(self.region_of_use(user(index)));
                self.detach(user(index));
                continue;
            }
            let port = *self.port_mut(user(index));
            *self.port_mut(user(kept)) = port;
            if let Some(origin) = self.values.get_mut(port.origin) {
                origin.users[port.slot as usize] = user(kept);
            }
            kept += 1;
        }
        self.ports_mut(user(0)).truncate(kept as usize);
    }

    fn retain_values(
        &mut self,
        values: SmallVec<[Value; 2]>,
        def: &dyn Fn(u32) -> Def,
        keep: &dyn Fn(usize) -> bool,
    ) -> SmallVec<[Value; 2]> {
        let mut kept = SmallVec::new();
        for (index, value) in values.into_iter().enumerate() {
            if keep(index) {
                self.values[value].def = def(kept.len() as u32);
                kept.push(value);
            } else {
                debug_assert!(self.users(value).is_empty());
                self.note_region(self.region_of(value));
                self.values.remove(value);
            }
        }
        kept
    }

    fn region_of_use(&self, user: Use) -> Region {
        match user {
            Use::Input(node, _) => self.parent(node),
            Use::Result(region, _) => region,
        }
    }

    fn new_value(&mut self, ty: Type, def: Def) -> Value {
        self.values.insert(ValueData { ty, def, name: None, users: SmallVec::new() })
    }

    fn ports_mut(&mut self, user: Use) -> &mut Ports {
        match user {
            Use::Input(node, _) => &mut self.nodes[node].inputs,
            Use::Result(region, _) => &mut self.regions[region].results,
        }
    }

    fn port_mut(&mut self, user: Use) -> &mut Port {
        let (Use::Input(_, index) | Use::Result(_, index)) = user;
        &mut self.ports_mut(user)[index as usize]
    }

    /// The null value stands for the predicate of a theta that is still being built.
    fn attach(&mut self, user: Use, origin: Value) -> Port {
        if origin.is_null() {
            return Port { origin, slot: 0 };
        }
        let users = &mut self.values[origin].users;
        users.push(user);
        self.uses += 1;
        Port { origin, slot: users.len() as u32 - 1 }
    }

    fn detach(&mut self, user: Use) {
        let Port { origin, slot } = *self.port_mut(user);
        self.forget_route(origin, user);
        let Some(ValueData { users, .. }) = self.values.get_mut(origin) else { return };
        users.swap_remove(slot as usize);
        self.uses -= 1;
        if let Some(&moved) = users.get(slot as usize) {
            self.port_mut(moved).slot = slot;
        }
    }

    fn enlist(&mut self, node: Node, region: Region) {
        self.note_region(region);
        let (data, list) = (&mut self.nodes[node], &mut self.regions[region].nodes);
        (data.parent, data.position) = (region, list.len() as u32);
        list.push(Some(node));
    }

    fn delist(&mut self, node: Node) {
        let NodeData { parent, position, .. } = self.nodes[node];
        self.note_region(parent);
        let region = &mut self.regions[parent];
        region.nodes[position as usize] = None;
        region.gaps += 1;
        if region.gaps * 2 > region.nodes.len() {
            region.nodes.retain(Option::is_some);
            region.gaps = 0;
            for (&node, position) in region.nodes.iter().flatten().zip(0..) {
                self.nodes[node].position = position;
            }
        }
    }
}
