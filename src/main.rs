//! The `tf2hlo` command.

use std::process::ExitCode;

/// It takes memory in huge pages, which saves most of the page faults of a large graph, and on Linux XLA's too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tf2hlo::cli::main(std::env::args_os()).into()
}
