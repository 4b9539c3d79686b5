//! The `rivus` command.

mod cli;

/// Passes make and drop many short lists, which this serves faster than the C library does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
