//! One file per command, each with its `Args` and a `run`.

mod decode;
mod input;
mod report;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which data a recorded program waited on
    Report(report::Args),
    /// Explain a data_src word, or the raw status that a CPU wrote
    Decode(decode::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(args) => report::run(args),
            Self::Decode(args) => decode::run(args),
        }
    }
}
