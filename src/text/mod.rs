//! Reads and writes the `.rvsdg` text.
