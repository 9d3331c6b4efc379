//! The envelope that all JSON output shares.

use std::io::{self, Write};

use serde::Serialize;

/// Raised only when a member changes meaning or goes away.
const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Envelope<'a, T> {
    schema: u32,
    warnings: &'a [String],
    #[serde(flatten)]
    members: T,
}

/// Writes one object: `schema`, `warnings`, then the members of `members`.
pub fn write(out: &mut impl Write, warnings: &[String], members: impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Envelope { schema: SCHEMA, warnings, members })?;
    writeln!(out)
}

/// An address or configuration word. JSON numbers lose precision above 2^53.
pub fn hex(value: u64) -> String {
    format!("{value:#x}")
}
