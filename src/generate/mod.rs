//! Seeded random programs, for property tests.
