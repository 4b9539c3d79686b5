//! Values that memory is known to hold, kept as recipes until a load asks for one.
//!
//! A value that is stored inside a gamma or theta needs a new output to be used after it. Most are
//! never loaded, so the output is only added on demand.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;

use super::edit::{bring, extract, is_plain_bytes};
use super::initializer::{self, Datum};
use crate::ir::{Constant, Graph, Node, Region, Router, Type, Value, Values};
use crate::passes::motion::add_unread;

/// The most ports that one load may be replaced by. It also bounds the depth of a recipe.
const PORTS: u32 = 6;

/// A recipe. Equal ones give equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Known(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Recipe {
    Value(Value),
    Datum(Datum),
    /// Some bytes of another.
    Part(Known, i64, Type),
    /// One for each arm of a gamma. An arm that never ends has none.
    Exit(Node, Vec<Option<Known>>),
    /// What a theta's last iteration leaves.
    Last(Node, Known),
}

#[derive(Clone, Copy)]
struct Shape {
    ty: Type,
    /// The outermost region that can have the value. A constant can be anywhere.
    home: Option<Region>,
    ports: u32,
}

/// The recipes of one function.
pub(super) struct Recipes {
    function: Node,
    all: IndexMap<Recipe, Shape, DefaultHashBuilder>,
    built: HashMap<Known, Value>,
    router: Router,
}

impl Recipes {
    pub(super) fn new(function: Node) -> Recipes {
        Recipes {
            function,
            all: IndexMap::default(),
            built: HashMap::new(),
            router: Router::default(),
        }
    }

    pub(super) fn ty(&self, known: Known) -> Type {
        self.shape(known).ty
    }

    pub(super) fn value(&mut self, graph: &Graph, value: Value) -> Known {
        let (value, ty) = (graph.source(value), graph.ty(value));
        match graph.constant(value) {
            Some(constant) => self.datum(ty, Datum::Constant(ty, constant.clone())),
            None => self.add(
                Recipe::Value(value),
                Shape { ty, home: Some(graph.region_of(value)), ports: 0 },
            ),
        }
    }

    pub(super) fn datum(&mut self, ty: Type, datum: Datum) -> Known {
        self.add(Recipe::Datum(datum), Shape { ty, home: None, ports: 0 })
    }

    /// The `ty` at `offset` bytes into `whole`, where it fits.
    pub(super) fn part(
        &mut self,
        graph: &Graph,
        whole: Known,
        offset: i64,
        ty: Type,
    ) -> Option<Known> {
        let shape = self.shape(whole);
        if shape.ty == ty {
            return Some(whole);
        }
        if matches!(self.recipe(whole), Recipe::Datum(Datum::Constant(_, Constant::Zero))) {
            return initializer::filled(graph, 0, ty).map(|zero| self.datum(ty, zero));
        }
        (is_plain_bytes(graph, shape.ty) && is_plain_bytes(graph, ty) && shape.ports < PORTS).then(
            || {
                self.add(
                    Recipe::Part(whole, offset, ty),
                    Shape { ty, ports: shape.ports + 1, ..shape },
                )
            },
        )
    }

    /// What is known after `gamma`, from what is at the end of each arm.
    pub(super) fn exit(
        &mut self,
        graph: &Graph,
        gamma: Node,
        arms: Vec<Option<Known>>,
    ) -> Option<Known> {
        let first = arms.iter().flatten().copied().next()?;
        let is_inside = self.shape(first).home.is_some_and(|home| graph.owner(home) == Some(gamma));
        if !is_inside && arms.iter().flatten().all(|&arm| arm == first) {
            return Some(first);
        }
        let ports = 1 + arms.iter().flatten().map(|&arm| self.ports(arm)).sum::<u32>();
        let shape = Shape { ty: self.ty(first), home: Some(graph.parent(gamma)), ports };
        (ports <= PORTS).then(|| self.add(Recipe::Exit(gamma, arms), shape))
    }

    /// What is known after `theta`, from what is at the end of its body.
    pub(super) fn last(&mut self, graph: &Graph, theta: Node, known: Known) -> Option<Known> {
        let shape = self.shape(known);
        if shape.home != Some(graph.body(theta)) {
            return Some(known);
        }
        let shape =
            Shape { home: Some(graph.parent(theta)), ports: self.ports(known) + 1, ..shape };
        (shape.ports <= PORTS).then(|| self.add(Recipe::Last(theta, known), shape))
    }

    /// The value in `region`, which is the recipe's home or inside it.
    pub(super) fn build(&mut self, graph: &mut Graph, known: Known, region: Region) -> Value {
        let Shape { ty, home, .. } = self.shape(known);
        let value = match (self.built.get(&known), self.recipe(known).clone()) {
            (Some(&value), _) | (_, Recipe::Value(value)) => value,
            (_, Recipe::Datum(datum)) => {
                initializer::build(graph, &mut self.router, &datum, (self.function, region))
            }
            (_, Recipe::Part(whole, offset, _)) => {
                let whole = self.build(graph, whole, region);
                return extract(graph, whole, offset, ty);
            }
            (_, Recipe::Exit(gamma, arms)) => {
                let results: Values = std::iter::zip(arms, graph.regions(gamma).to_vec())
                    .map(|(known, arm)| match known {
                        Some(known) => self.build(graph, known, arm),
                        None => add_unread(graph, arm, ty),
                    })
                    .collect();
                graph.add_exit(gamma, &results)
            }
            (_, Recipe::Last(theta, inner)) => {
                let next = self.build(graph, inner, graph.body(theta));
                let initial = add_unread(graph, graph.parent(theta), ty);
                let index = graph.add_entry(theta, initial);
                graph.set_next(theta, index, next);
                graph.output(theta, index)
            }
        };
        if home.is_some() {
            self.built.insert(known, value);
        }
        bring(graph, &mut self.router, value, region)
    }

    fn ports(&self, known: Known) -> u32 {
        if self.built.contains_key(&known) { 0 } else { self.shape(known).ports }
    }

    fn recipe(&self, known: Known) -> &Recipe {
        self.all.get_index(known.0 as usize).expect("the recipe is of this function").0
    }

    fn shape(&self, known: Known) -> Shape {
        self.all[known.0 as usize]
    }

    fn add(&mut self, recipe: Recipe, shape: Shape) -> Known {
        Known(self.all.insert_full(recipe, shape).0 as u32)
    }
}
