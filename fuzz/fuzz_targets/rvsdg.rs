//! Any text is refused with a message, or read into a graph that prints and parses back exactly.

#![no_main]

use rivus::text::{parse, print};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match parse("fuzz.rvsdg", text) {
        Ok(graph) => {
            let printed = print(&graph);
            assert_eq!(print(&parse("printed.rvsdg", &printed).unwrap()), printed);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
