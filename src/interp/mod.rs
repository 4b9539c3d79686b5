//! Runs a graph. This is the reference for every test.
