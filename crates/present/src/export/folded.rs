//! Folded stacks, which flame graph tools read.

use std::io::{self, Write};

use linesight_analysis::{Key, Report, Value};

use crate::text::clean;

/// The keys of the report that [`write_folded`] takes.
pub const FOLDED_KEYS: &[Key] = &[Key::Stack];

/// Writes `main;parse;lookup COST` for each stack that has a cost.
pub fn write_folded(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for row in &report.table.rows {
        let cost = row.cost.amount(report.measure);
        if let (Value::Stack(frames), 1..) = (&row.values[0], cost) {
            // The format has no escapes, and Rust writes array types as `[u8; 4]`.
            let frames: Vec<_> =
                frames.iter().map(|frame| clean(frame).replace(';', ":")).collect();
            writeln!(out, "{} {cost}", frames.join(";"))?;
        }
    }
    Ok(())
}
