//! The analyses, each against brute force, and `rivus analyze`.

mod command;
mod counted;
mod cycles;
mod dependence;
mod reduces;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rivus::ir::{Graph, Node};

/// The thetas of `graph`, each before those inside it.
fn thetas(graph: &Graph) -> Vec<Node> {
    graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node)).collect()
}

fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}
