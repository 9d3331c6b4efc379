//! The `linesight` command: flags become settings, and each command has a file in `commands`.
//! Only this crate writes to standard error or chooses an exit code.

mod commands;
mod output;
mod progress;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Finds the data that makes a program wait on memory, says why, and what to change.
#[derive(Parser)]
#[command(name = "linesight", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// The exit code of any error of ours. Clap uses it for bad flags too.
const ERROR: u8 = 2;

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::from(ERROR)
        }
    }
}

/// A reader such as `head` that has seen enough is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
