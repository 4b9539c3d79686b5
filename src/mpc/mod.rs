//! Compiles a program to bytecode for MP-SPDZ.

mod tape;
