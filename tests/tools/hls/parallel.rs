//! Lanes, interleaving, tiles and line buffers, and the budgets that they must keep to.

use std::fmt::Write;

use rivus::hls::Interface;
use rivus::report::Page;

use super::command::functions;
use super::{Trial, assert_clean, read};
use crate::files::{project, snapshot};

const FIXTURE: &str = "fixtures/hls/parallel.c";

/// The snapshot has the choices. A second circuit, with other ports and stalls, must be right too.
#[test]
fn plain_loops_get_faster_within_their_budgets() {
    let (program, mut all) = (read(&project(FIXTURE)), String::new());
    for (name, _, text) in functions(&project(FIXTURE)) {
        let Some((_, comment)) = text.split_once("{ /* ") else { continue };
        let numbers = Vec::from_iter(comment.split(' ').take(3).map(|it| it.parse::<u64>().ok()));
        let trial = Trial { budget: numbers[0].zip(numbers[1]).map(Into::into), ..Trial::XILINX };
        let circuit = trial.compile(&program, &name).unwrap();
        let (cycles, _) = trial.simulate(&circuit, &program).unwrap();
        let (search, estimate) = (&circuit.report().search, &circuit.report().estimate);
        write!(all, "{name}: {cycles} cycles, {} DSPs\n{search}", estimate.dsps).unwrap();
        assert!(Some(cycles) <= numbers[2], "{all}");
        let fits = |[dsps, luts]: [u64; 2]| estimate.dsps <= dsps && estimate.luts <= luts;
        assert!(trial.budget.is_none_or(fits), "{all}");
        assert_clean(&circuit);

        let rough = Trial { interface: Interface::Handshake, latency: 3, stalls: Some(1), ..trial };
        rough.run(&program, &name).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
    snapshot("hls", "parallel", &all);
}

#[test]
fn too_small_a_budget_names_the_least_that_works() {
    let program = read(&project(FIXTURE));
    for dsps in [0, 1, 8] {
        let within = |luts| Trial { budget: Some([dsps, luts]), ..Trial::XILINX };
        let error = within(1).compile(&program, "shared").unwrap_err();
        let least = error.message().rsplit_once("--max-luts ").unwrap().1.trim_end_matches('`');
        let least: u64 = least.parse().unwrap();
        within(least).run(&program, "shared").unwrap();
        assert_eq!(within(least - 1).compile(&program, "shared").unwrap_err(), error);
    }
}

#[test]
fn no_design_breaks_a_pragma() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("flow.c");
    let source = "void kernel(const int a[40], int b[40]) {
      int passed[40];
      #pragma HLS stream variable=passed
      for (int i = 0; i < 40; i++) passed[i] = a[i] + 1;
      for (int i = 0; i < 40; i++) b[i] = passed[i] ^ i;
    }";
    std::fs::write(&path, source).unwrap();
    let pragmas = rivus::llvm::Clang::default().pragmas(&path).unwrap();
    let trial = Trial { budget: Some([0, 3000]), port_bits: Some(128), ..Trial::XILINX };
    let (circuit, _) = trial.follow(&read(&path), "kernel", &pragmas).unwrap();
    assert_eq!(circuit.warnings(), []);
    assert!(circuit.report().memories.iter().any(|it| it.kind == "queue"));
}

#[test]
fn the_page_plots_each_design() {
    let trial = Trial { budget: Some([2, 1000]), ..Trial::XILINX };
    let circuit = trial.compile(&read(&project(FIXTURE)), "columns").unwrap();
    let mut page = Page::new("columns", |_| None);
    page.circuit(&circuit);
    let (html, designs) = (page.html(), &circuit.report().search.designs);
    assert!(designs.len() > 2);
    // Each is in the plots of LUTs and of DSP blocks, and the key has three more dots.
    assert_eq!(html.matches("class='design ").count(), 2 * designs.len() + 3);
    assert_eq!(html.matches("class='design chosen'").count(), 3);
    assert_eq!(html.matches("class='budget'").count(), 2);
}
