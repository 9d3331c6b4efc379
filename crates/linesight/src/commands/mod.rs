//! One file per command, each with its `Args` and a `run`.

mod decode;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Explain a data_src word, or the raw status that a CPU wrote
    Decode(decode::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Decode(args) => decode::run(args),
        }
    }
}
