//! Keeps the cell that an index or pointer leads to in a variable beside it.
//!
//! In `if (a[i] > a[at]) at = i`, the second load reads again what one of the two did an iteration
//! earlier, as long as the loop does not write `a`. A new variable is chosen just as `at` is, and
//! the load moves ahead of the loop.

use hashbrown::HashMap;

use super::edit::{Slice, add_variable};
use super::speculate::{Speculator, load_like};
use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Atom, Forms, Located};
use crate::analysis::flow::passed_from;
use crate::analysis::memory::{Effects, Pointers, is_plain_load, touches};
use crate::analysis::nest::{holds, is_around, only_var, varies};
use crate::ir::{
    BinaryOp, Constant, Flags, Graph, Logic, LoopVar, Node, Op, Type, TypeKind, Use, Value, Values,
    Words,
};

/// The most selects and gammas that may choose a variable's next value.
const MOST_CHOICES: usize = 16;
/// Loops with more loads are left alone, which keeps the search for pairs short.
const MOST_LOADS: usize = 256;

/// A variable that either stays or takes one of some candidates.
#[derive(Clone)]
pub(super) struct Chosen {
    pub theta: Node,
    pub var: LoopVar,
    /// The outputs of selects and gammas that lead from it to its next value.
    choices: Vec<Value>,
    /// Each in the region in which it is taken.
    pub candidates: Vec<Value>,
}

/// The loads of one cell that moves with a variable.
struct Cell {
    chosen: Chosen,
    /// Those in the loop.
    loads: Vec<Node>,
    /// Those behind it, with no write between.
    after: Vec<Node>,
    /// For each candidate, the loads of the cell that it leads to.
    rivals: Vec<Vec<Node>>,
}

/// If `may_load`, a candidate's cell that only some iterations load is loaded by all.
pub(super) fn run(graph: &mut Graph, may_load: bool) {
    let all = chosen_variables(graph);
    if all.is_empty() {
        return;
    }
    let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
    let effects = Effects::new(graph, &pointers);
    let mut finder =
        Finder { graph, forms: Forms::new(graph, &ranges), pointers: &pointers, effects: &effects };
    let cells: Vec<Cell> = all.iter().flat_map(|chosen| finder.cells(chosen)).collect();
    for cell in cells {
        cell.carry(graph, &ranges, may_load);
    }
}

/// Turns each chosen pointer that stays within one object into an index.
pub(super) fn index_pointers(graph: &mut Graph) {
    let mut all = chosen_variables(graph);
    all.retain(|chosen| graph.types().is_pointer(graph.ty(chosen.var.argument)));
    if all.is_empty() {
        return;
    }
    let ranges = Ranges::new(graph);
    let mut forms = Forms::new(graph, &ranges);
    let mut places = |chosen: &Chosen| -> Vec<Located> {
        chosen.candidates.iter().chain([&chosen.var.initial]).map(|&it| forms.address(it)).collect()
    };
    let all: Vec<_> = all.into_iter().map(|chosen| (places(&chosen), chosen)).collect();
    for (places, chosen) in all {
        chosen.index(graph, &places);
    }
}

pub(super) fn chosen_variables(graph: &Graph) -> Vec<Chosen> {
    let thetas = graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node));
    let vars = thetas.flat_map(|theta| graph.loop_vars(theta).map(move |var| (theta, var)));
    let chosen = |(theta, var): (Node, LoopVar)| {
        let mut chosen = Chosen { theta, var, choices: Vec::new(), candidates: Vec::new() };
        let is_data = !var.is_invariant() && !graph.ty(var.argument).is_state();
        let mut budget = MOST_CHOICES;
        (is_data && chosen.follow(graph, var.next, &mut budget)).then_some(chosen)
    };
    vars.filter_map(chosen).collect()
}

/// What a select or a gamma chooses `value` from.
pub(super) fn arms(graph: &Graph, value: Value) -> Values {
    match graph.producer(value) {
        Some(node) if graph.op(node) == Some(&Op::Select) => graph.inputs(node).skip(1).collect(),
        Some(node) if graph.is_gamma(node) => passed_from(graph, value),
        _ => Values::new(),
    }
}

impl Chosen {
    /// Whether `value` may be the variable as it was.
    fn follow(&mut self, graph: &Graph, value: Value, budget: &mut usize) -> bool {
        let source = graph.source(value);
        if source == self.var.argument || self.choices.contains(&source) {
            return true;
        }
        let arms = arms(graph, source);
        if arms.is_empty() || *budget == 0 || !holds(graph, self.theta, source) {
            return false;
        }
        *budget -= 1;
        let others: Values =
            arms.iter().copied().filter(|&arm| !self.follow(graph, arm, budget)).collect();
        let may_stay = others.len() < arms.len();
        if may_stay {
            self.choices.push(source);
            self.candidates.extend(others);
        }
        may_stay
    }

    /// Adds a variable that takes what `taken` has for a candidate whenever this one takes that.
    pub(super) fn add_follower(
        &self,
        graph: &mut Graph,
        initial: Value,
        taken: &[Value],
    ) -> LoopVar {
        let (index, argument) = add_variable(graph, self.theta, initial);
        let mut follows: HashMap<Value, Value> =
            self.candidates.iter().copied().zip(taken.to_vec()).collect();
        follows.insert(self.var.argument, argument);
        let follower = |graph: &mut Graph, follows: &HashMap<Value, Value>, value: Value| {
            let found = follows.get(&value).unwrap_or_else(|| &follows[&graph.source(value)]);
            Logic::new(graph, graph.region_of(value)).here(*found)
        };
        for &choice in &self.choices {
            let node = graph.producer(choice).expect("a select or a gamma makes a choice");
            let arms: Values =
                arms(graph, choice).into_iter().map(|arm| follower(graph, &follows, arm)).collect();
            let chosen = if graph.is_gamma(node) {
                graph.add_exit(node, &arms)
            } else {
                let test = graph.input(node, 0);
                let mut logic = Logic::new(graph, graph.parent(node));
                logic.location = logic.graph.location(node);
                logic.choose(test, arms[0], arms[1])
            };
            follows.insert(choice, chosen);
        }
        let next = follower(graph, &follows, self.var.next);
        graph.set_next(self.theta, index, next);
        graph.loop_var(self.theta, index)
    }

    /// Replaces the pointer by an index, given where the candidates and its initial value are.
    fn index(&self, graph: &mut Graph, places: &[Located]) -> Option<()> {
        let (theta, base) = (self.theta, places[0].base);
        let values: Vec<Value> =
            self.candidates.iter().copied().chain([self.var.initial]).collect();
        let is_at_hand = |(place, &value): (&Located, &Value)| {
            let is_visible = |region| is_around(graph, region, graph.region_of(value));
            place.base == base
                && place.offset.terms().iter().all(|(term, _)| match term.atom {
                    _ if term.scale.is_some() => false,
                    Atom::One => true,
                    Atom::Iteration(other) => is_visible(graph.body(other)),
                    Atom::Value(value, _) => is_visible(graph.region_of(value)),
                })
        };
        if holds(graph, theta, base) || !places.iter().zip(&values).all(is_at_hand) {
            return None;
        }
        let factors = places.iter().flat_map(|place| place.offset.terms());
        let stride = factors.fold(0, |divisor, term| num_integer::gcd(divisor, term.1)).max(1);
        let element = graph
            .types_mut()
            .try_intern(TypeKind::Array(stride.try_into().ok()?, Type::I8))
            .ok()?;
        let index =
            |(place, &value): (&Located, &Value)| spell(graph, &place.offset, stride, value);
        let mut indices: Vec<Value> = places.iter().zip(&values).map(index).collect();
        let initial = indices.pop()?;
        let own = self.add_follower(graph, initial, &indices);
        graph.set_name(own.argument, graph.name(self.var.argument));
        for (old, index) in [(self.var.argument, own.argument), (self.var.output, own.output)] {
            let pointer =
                Logic::new(graph, graph.region_of(old)).value(Op::Gep(element), &[base, index]);
            graph.divert(old, pointer);
        }
        graph.set_next(theta, self.var.index, self.var.argument);
        Some(())
    }
}

/// Computes `offset / divisor` beside `value`.
fn spell(graph: &mut Graph, offset: &Affine, divisor: i128, value: Value) -> Value {
    let mut logic = Logic::new(graph, graph.region_of(value));
    offset.clone().over(divisor).spell(&mut logic, (64, Flags::empty()), |logic, atom| match atom {
        Atom::One => logic.int(64, 1),
        Atom::Value(value, signed) => logic.resize(&value, 64, signed),
        Atom::Iteration(theta) => {
            let zero = logic.graph.add_int(logic.graph.parent(theta), Type::I64, 0);
            let (index, done) = add_variable(logic.graph, theta, zero);
            let next = logic.within(logic.graph.body(theta), |it| it.with(BinaryOp::Add, done, 1));
            logic.graph.set_next(theta, index, next);
            done
        }
    })
}

struct Finder<'a> {
    graph: &'a Graph,
    forms: Forms<'a>,
    pointers: &'a Pointers,
    effects: &'a Effects,
}

impl Finder<'_> {
    fn cells(&mut self, chosen: &Chosen) -> Vec<Cell> {
        let (graph, theta) = (self.graph, chosen.theta);
        let nodes: Vec<Node> = graph.nodes_within(graph.body(theta)).collect();
        let loads: Vec<Node> =
            nodes.iter().copied().filter(|&node| is_plain_load(graph, node)).collect();
        let Some(memory) = only_var(graph, theta, Type::MEM).filter(|_| loads.len() <= MOST_LOADS)
        else {
            return Vec::new();
        };
        let mut cells: Vec<Cell> = Vec::new();
        for &load in &loads {
            let is_new = cells.iter().all(|cell| !cell.loads.contains(&load));
            let mut like = |among: &[Node], value: Value| {
                let place = self.moved(chosen, load, value)?;
                let ty = |load: Node| graph.ty(graph.output(load, 0));
                let is_alike = |&other: &Node| {
                    let own = self.forms.address(graph.input(other, 0));
                    ty(other) == ty(load) && own.distance_to(&place) == Some(0)
                };
                Some(among.iter().copied().filter(is_alike).collect::<Vec<_>>())
            };
            let Some(own) = is_new.then(|| like(&loads, chosen.var.argument)).flatten() else {
                continue;
            };
            let after =
                like(&loads_after(graph, memory.output), chosen.var.output).unwrap_or_default();
            let rivals: Option<_> = chosen.candidates.iter().map(|&it| like(&loads, it)).collect();
            if let Some(rivals) =
                rivals.filter(|_| own.contains(&load) && !self.is_written(&nodes, load))
            {
                cells.push(Cell { chosen: chosen.clone(), loads: own, after, rivals });
            }
        }
        cells
    }

    /// Where `load` would read if the variable were `value`, if nothing else moves it.
    fn moved(&mut self, chosen: &Chosen, load: Node, value: Value) -> Option<Located> {
        let (graph, theta, own) = (self.graph, chosen.theta, chosen.var.argument);
        let place = self.forms.address(graph.input(load, 0));
        let varying = place.offset.terms().iter().filter(|(term, _)| {
            term.scale.into_iter().chain([term.atom]).any(|atom| varies(graph, theta, atom))
        });
        match varying.copied().collect::<Vec<_>>()[..] {
            [] if place.base == own => {
                let start = self.forms.address(value);
                Some(Located { offset: place.offset.plus(1, &start.offset)?, ..start })
            }
            [(term, stride)] if term.scale.is_none() && !holds(graph, theta, place.base) => {
                let Atom::Value(index, signed) = term.atom else { return None };
                let rest = place.offset.clone().plus(-stride, &Affine::of(term.atom, 1))?;
                let offset = (index == own)
                    .then(|| rest.plus(stride, &self.forms.integer(value, signed)))??;
                Some(Located { offset, ..place })
            }
            _ => None,
        }
    }

    fn is_written(&self, nodes: &[Node], load: Node) -> bool {
        let (graph, target) = (self.graph, self.pointers.target(self.graph.input(load, 0)));
        nodes.iter().any(|&node| {
            let mut writes = touches(graph, node).into_iter().filter(|touch| touch.writes);
            let beyond = self.effects.beyond_operands(graph, node);
            writes.any(|it| it.ordered || self.pointers.target(it.pointer).may_overlap(target))
                || beyond.is_some_and(|call| call.writes.may_overlap(target))
        })
    }
}

/// The loads that read memory just as it is in `state`.
fn loads_after(graph: &Graph, state: Value) -> Vec<Node> {
    let (mut loads, mut pending) = (Vec::new(), vec![state]);
    while let Some(state) = pending.pop().filter(|_| loads.len() < MOST_LOADS) {
        for &user in graph.users(state) {
            if let Use::Input(node, _) = user
                && is_plain_load(graph, node)
            {
                loads.push(node);
                pending.push(graph.output(node, 1));
            }
        }
    }
    loads
}

impl Cell {
    fn carry(&self, graph: &mut Graph, ranges: &Ranges, may_load: bool) -> Option<()> {
        let Chosen { theta, var, ref candidates, .. } = self.chosen;
        let (model, body) = (self.loads[0], graph.body(theta));
        let memory = only_var(graph, theta, Type::MEM)?;
        let address = |graph: &mut Graph, value: Value, region| {
            let (pointer, given) = (graph.input(model, 0), Some((var.argument, value)));
            let mut speculator = Speculator { graph, ranges, region, given };
            let address = speculator.copy(pointer, None)?;
            Some((address, speculator.is_inside(model, address)))
        };
        let (first, is_inside) = address(graph, var.initial, graph.parent(theta))?;
        let is_sure = |&load: &Node| graph.parent(load) == body && !graph.is_held_back(load);
        let sure = self.loads.iter().copied().find(is_sure);
        if sure.is_none() && is_inside.is_none() {
            return None;
        }

        let mut sources = Vec::new();
        for (&candidate, rivals) in candidates.iter().zip(&self.rivals) {
            let known = rivals.iter().copied().find(|&load| self.is_ready(graph, load, candidate));
            sources.push(match known {
                Some(load) => Ok(graph.output(load, 0)),
                None => {
                    let candidate = graph.source(candidate);
                    if !may_load || !is_around(graph, graph.region_of(candidate), body) {
                        return None;
                    }
                    let (address, is_inside) = address(graph, candidate, body)?;
                    let is_early =
                        !Slice::of(graph, [address]).arguments.contains(&memory.argument);
                    Err((is_inside? && is_early).then_some(address)?)
                }
            });
        }
        let mut taken = Vec::new();
        for (source, rivals) in sources.into_iter().zip(&self.rivals) {
            taken.push(source.unwrap_or_else(|address| {
                let users = graph.users(memory.argument).to_vec();
                let load = load_like(graph, model, address, memory.argument);
                users.into_iter().for_each(|user| graph.set_origin(user, graph.output(load, 1)));
                replace(graph, rivals, graph.output(load, 0));
                graph.output(load, 0)
            }));
        }

        let ty = graph.ty(graph.output(model, 0));
        // An index such as -1 says that there is no cell yet, so it is not read until there is.
        let initial = if is_inside == Some(false) {
            graph.add_value(
                graph.parent(theta),
                Op::Const(ty, Constant::zero(graph.types(), ty)),
                &[],
            )
        } else {
            let load = load_like(graph, model, first, memory.initial);
            if let Some(io) = only_var(graph, theta, Type::IO) {
                graph.retain_inputs(load, |index| index < 2);
                graph.push_input(load, io.initial);
            }
            graph.set_origin(Use::Input(theta, memory.index as u32), graph.output(load, 1));
            graph.output(load, 0)
        };
        let cell = self.chosen.add_follower(graph, initial, &taken);
        let name = graph.name(var.argument).map(|name| format!("cell of {}", graph.text(name)));
        let name = graph.name(graph.output(model, 0)).or(name.map(|name| graph.intern(&name)));
        graph.set_name(cell.argument, name);
        replace(graph, &self.loads, cell.argument);
        replace(graph, &self.after, cell.output);
        Some(())
    }

    /// Whether `load` has been made wherever `candidate` is taken.
    fn is_ready(&self, graph: &Graph, load: Node, candidate: Value) -> bool {
        let before = Slice::of(graph, [graph.output(load, 0)]).nodes;
        let mut choices = self.chosen.choices.iter().filter_map(|&choice| graph.producer(choice));
        is_around(graph, graph.parent(load), graph.region_of(candidate))
            && !choices.any(|choice| before.contains(&choice))
    }
}

/// Makes the users of `loads` read `value`, and takes the loads out of the order of memory.
fn replace(graph: &mut Graph, loads: &[Node], value: Value) {
    for &load in loads {
        let here = Logic::new(graph, graph.parent(load)).here(value);
        graph.divert(graph.output(load, 0), here);
        graph.divert(graph.output(load, 1), graph.input(load, 1));
    }
}
