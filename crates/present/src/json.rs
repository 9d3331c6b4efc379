//! The envelope that all JSON output shares.

use std::io::{self, Write};

use serde::Serialize;

use crate::text::is_command;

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
    serde_json::to_writer_pretty(
        Escaping(&mut *out),
        &Envelope { schema: SCHEMA, warnings, members },
    )?;
    writeln!(out)
}

/// Escapes what a terminal would obey and JSON lets stand. The serializer writes whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write(bytes);
        }
        for c in String::from_utf8_lossy(bytes).chars() {
            match is_command(c) {
                true => write!(self.0, "\\u{:04x}", u32::from(c))?,
                false => write!(self.0, "{c}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// An address or configuration word. JSON numbers lose precision above 2^53.
pub fn hex(value: u64) -> String {
    format!("{value:#x}")
}
