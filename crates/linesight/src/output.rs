//! Standard output for results, and standard error for everything else.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use linesight_present::{Format, text};

/// The `--format` flag of every command that prints a table.
#[derive(clap::Args, Clone, Copy)]
pub struct FormatFlag {
    /// How to print the result
    #[arg(long, default_value = "text", ignore_case = true, value_parser = format_parser())]
    pub format: Format,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["text", "json", "csv"]).map(|name| match &*name.to_lowercase() {
        "json" => Format::Json,
        "csv" => Format::Csv,
        _ => Format::Text,
    })
}

/// Lets `write` fill standard output, and flushes it.
pub fn print(
    write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).context("cannot write to standard output")
}

/// The columns that a table may fill: a terminal's width, and no limit for a file or pipe.
pub fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// Tells the user something beside the result.
pub fn note(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(text::clean).collect();
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "linesight: {}", lines.join("\n"));
}

/// Prints each warning as a [`note`].
pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
}
