//! One file per command, each with its `Args` and a `run`.

mod decode;
mod diff;
mod doctor;
mod export;
mod input;
mod list;
mod query;
mod record;
mod report;
mod run;
mod sharing;
mod stat;
mod target;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record a command, a running process or whole CPUs, and report
    Run(Box<run::Args>),
    /// Show which data a recorded program waited on
    Report(report::Args),
    /// Show the cache lines that threads contend for, each with a verdict
    Sharing(sharing::Args),
    /// Show what a change did, by finding, object and field
    Diff(diff::Args),
    /// Sample the memory accesses of a command, a running process or whole CPUs
    Record(Box<record::Command>),
    /// Count events, with the flags of `perf stat`, and say what they really count
    Stat(Box<stat::Args>),
    /// Show this machine's events, or what the generic ones mean on any CPU family
    List(list::Args),
    /// Write samples for other programs: CSV, Parquet, pprof or folded stacks
    Export(export::Args),
    /// Explain a data_src word, or the raw status that a CPU wrote
    Decode(decode::Args),
    /// Say what this machine can measure, and how to get more
    Doctor(doctor::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(*args),
            Self::Export(args) => export::run(args),
            Self::Report(args) => report::run(args),
            Self::Sharing(args) => sharing::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Record(command) => record::run(*command),
            Self::Stat(args) => stat::run(*args),
            Self::List(args) => list::run(args),
            Self::Decode(args) => decode::run(args),
            Self::Doctor(args) => doctor::run(args),
        }
    }
}
