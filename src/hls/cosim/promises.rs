//! Checks each `dependence` against a run of `main`.
//!
//! A circuit that relies on a false promise may still be right at one latency and wrong at another.
//! So the interpreter follows the accesses themselves, in a copy of the program that reports each.

use hashbrown::HashMap;

use crate::analysis::memory::touches;
use crate::error::Result;
use crate::hls::pragmas::{Claim, Promise};
use crate::interp::{self, Inputs, Intercepted, Interpreter};
use crate::ir::{Constant, Flags, Graph, Logic, Node, NodeKind, Op, Symbol, Type, Use, Value};
use crate::passes::motion::add_undef;

/// It takes the number of an [`Event`], and an address.
const HOOK: &str = "rivus.promise";

#[derive(Clone, Copy)]
enum Event {
    Start,
    Iteration,
    Load { size: u64, line: u32 },
    Store { size: u64, line: u32 },
}

/// Where an event is reported.
struct Place {
    event: Event,
    /// The state that it comes after, and the users of that which it comes ahead of.
    state: Value,
    users: Vec<Use>,
    address: Option<Value>,
}

/// What has happened in the latest run of one claim's loop.
#[derive(Clone, Default)]
struct Run {
    iteration: u64,
    /// For each byte, the iteration and the line of its last store.
    stores: HashMap<u64, (u64, u32)>,
}

/// Gives the first promise that is broken. If the run fails in any other way, a later one says so.
pub(super) fn check(program: &Graph, claims: &[Claim], inputs: &Inputs, step_limit: u64) -> Result {
    if claims.is_empty() {
        return Ok(());
    }
    let mut graph = program.clone();
    Claim::mark(claims, program, &mut graph)?;
    let events = graph.relink(|graph| report_events(graph, claims));
    let (mut runs, mut broken) = (vec![Run::default(); claims.len()], None);
    let hook = |call: &mut Intercepted| {
        let [number, address] = [0, 1].map(|it| call.arguments()[it].to_u64().unwrap_or(0));
        let (claim, event) = events[number as usize];
        runs[claim].follow(claims[claim].promise, event, address).map(|()| None).map_err(|fault| {
            broken = Some(
                claims[claim].site.error(format!("the promise of this pragma is false: {fault}")),
            );
            interp::Error::new(interp::ErrorKind::Trap, fault)
        })
    };
    // The reports take steps too.
    let run =
        Interpreter::new(&graph).inputs(inputs.clone()).step_limit(step_limit.saturating_mul(4));
    _ = run.intercept(HOOK, hook).run("main", &[], &mut std::io::sink());
    broken
        .map_or(Ok(()), |it| Err(it.with_help("without the pragma, the circuit keeps their order")))
}

impl Run {
    fn follow(&mut self, promise: Promise, event: Event, address: u64) -> Result<(), String> {
        let bytes = |size: u64| (0..size).map(|it| address.wrapping_add(it));
        match event {
            Event::Start => *self = Run::default(),
            Event::Iteration => self.iteration += 1,
            Event::Store { size, line } => {
                self.stores.extend(bytes(size).map(|it| (it, (self.iteration, line))))
            }
            Event::Load { size, line } => {
                for &(iteration, stored) in bytes(size).filter_map(|it| self.stores.get(&it)) {
                    let when = match (promise, self.iteration - iteration) {
                        (Promise::Within, 0) => "the same one".to_owned(),
                        (Promise::Across(least), distance @ 1..)
                            if least.is_none_or(|it| distance < it.into()) =>
                        {
                            format!("iteration {iteration}")
                        }
                        _ => continue,
                    };
                    let now = self.iteration;
                    return Err(format!(
                        "in iteration {now}, line {line} reads what line {stored} wrote in {when}"
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Adds a call of the hook for each event, and lists those with the numbers of their claims.
fn report_events(graph: &mut Graph, claims: &[Claim]) -> Vec<(usize, Event)> {
    let ty = graph.types_mut().function(&[Type::I32, Type::PTR], None);
    let symbol = Symbol::new(graph.intern(HOOK), ty);
    let hook = graph.add_symbol(graph.root(), NodeKind::Import, symbol);
    let (hook, mut events) = (graph.output(hook, 0), Vec::new());
    for (number, claim) in claims.iter().enumerate() {
        for node in
            Vec::from_iter(graph.nodes_within(graph.root()).filter(|&it| claim.marks(graph, it)))
        {
            for Place { event, state, users, address } in places(graph, node) {
                let region = graph.region_of(state);
                let null = graph.add_value(region, Op::Const(Type::PTR, Constant::Zero), &[]);
                let own = graph.add_int(region, Type::I32, events.len() as i128);
                let operands =
                    [hook, own, address.unwrap_or(null), state, add_undef(graph, region, Type::IO)];
                let after =
                    Logic::new(graph, region).node(Op::Call(ty), Flags::empty(), &operands)[0];
                users.into_iter().for_each(|user| graph.set_origin(user, after));
                events.push((number, event));
            }
        }
    }
    events
}

/// Those of a loop, a load or a store.
fn places(graph: &Graph, node: Node) -> Vec<Place> {
    let Some((index, state)) =
        graph.inputs(node).enumerate().find(|it| graph.ty(it.1) == Type::MEM)
    else {
        return Vec::new();
    };
    let ahead = |event, address| Place {
        event,
        state,
        users: vec![Use::Input(node, index as u32)],
        address,
    };
    let Some(touch) = touches(graph, node).pop() else {
        let state = graph.loop_var(node, index).argument;
        let each = Place {
            event: Event::Iteration,
            state,
            users: graph.users(state).to_vec(),
            address: None,
        };
        return vec![ahead(Event::Start, None), each];
    };
    let (size, line) =
        (touch.size.unwrap_or(0) as u64, graph.source_line(node).map_or(0, |it| it.line));
    let is_load = matches!(graph.op(node), Some(Op::Load(..)));
    vec![ahead(
        if is_load { Event::Load { size, line } } else { Event::Store { size, line } },
        Some(touch.pointer),
    )]
}
