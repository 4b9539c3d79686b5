//! What clang makes of constructors, destructors and structs by value, through both back ends.

use rivus::interp::Inputs;
use rivus::{hls, llvm, mpc};

use crate::files::{fixtures, project};

/// Each program's first line says what it prints for the input 5.
#[test]
fn both_back_ends_print_what_the_source_does() {
    for (path, source) in fixtures("attributes/programs") {
        let expected = source.strip_prefix("// Prints ").unwrap().split_once('.').unwrap().0;
        let expected = expected.replace(' ', "\n") + "\n";
        let text = llvm::Clang::default().compile(&project(&path)).unwrap();
        let program = llvm::read("clang's output", &text).unwrap().graph;
        let inputs = Inputs::from_values(&[vec![5]]);

        let (mut graph, mut printed) = (program.clone(), Vec::new());
        mpc::pipeline().run(&mut graph).unwrap();
        let tape = mpc::compile(&graph, &mpc::Options::default()).unwrap();
        tape.simulate(inputs.clone(), &mut printed).unwrap();
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "{}", path.display());

        let (mut kernel, mut printed) = (hls::isolate(&program, "kernel").unwrap(), Vec::new());
        hls::pipeline().run(&mut kernel).unwrap();
        let circuit = hls::compile(kernel, "kernel", &hls::Options::default()).unwrap();
        let mut bench = hls::Bench::default();
        bench.inputs = inputs;
        circuit.cosimulate(&program, &bench, &mut printed).unwrap();
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "{}", path.display());
    }
}
