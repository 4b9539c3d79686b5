//! Any text is refused with a message, or read into a valid graph that both writers can take.

#![no_main]

use rivus::{ir, llvm, text};

libfuzzer_sys::fuzz_target!(|source: &str| {
    match llvm::read("fuzz.ll", source) {
        Ok(module) => {
            ir::verify(&module.graph).unwrap();
            text::parse("printed.rvsdg", &text::print(&module.graph)).unwrap();
            // The writer may refuse, but must not panic.
            let _ = llvm::write(&module.graph);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
