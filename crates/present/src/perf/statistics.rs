//! The two blocks of figures that `c2c report` starts with.

use std::io::{self, Write};

use linesight_analysis::{Figure, Statistics};

use crate::number::UNKNOWN;

const RULE: &str = "=================================================";

/// Writes each figure after its label, in perf's columns.
pub fn write_statistics(out: &mut impl Write, statistics: &Statistics) -> io::Result<()> {
    let blocks = [
        ("Trace Event Information", &statistics.all),
        ("Global Shared Cache Line Event Information", &statistics.shared),
    ];
    for (title, figures) in blocks {
        writeln!(out, "{RULE}\n{}\n{RULE}", format!("{title:^0$}", RULE.len()).trim_end())?;
        for (label, figure) in figures {
            match figure {
                Figure::Count(count) => writeln!(out, "  {label:34}: {count:10}"),
                Figure::Share(share) => writeln!(out, "  {label:34}: {:10.1}%", share * 100.0),
                Figure::Unknown => writeln!(out, "  {label:34}: {UNKNOWN:>10}"),
            }?;
        }
        writeln!(out)?;
    }
    Ok(())
}
