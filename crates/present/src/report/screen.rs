//! The report for people.

use std::io::{self, Write};

use linesight_analysis::{Key, Measure, Report, Summary, Table, Value};

use super::heading::{heading, legend};
use super::table::{self, Metric, P50, P99, SAMPLES, grid, share};
use crate::Grid;
use crate::number::{counted, percent};
use crate::text::{WIDTH, wrap};

/// The first screen: where the cost was served from, and which data and code it fell on.
pub fn write(out: &mut impl Write, report: &Report, summary: &Summary) -> io::Result<()> {
    writeln!(out, "{}", heading(&report.recording))?;
    if report.total.samples == 0 {
        return Ok(());
    }
    if report.recording.sampling.has_accesses {
        super::findings::write(out, report)?;
    }
    let metrics = match report.measure {
        Measure::Latency => vec![share(report.measure), SAMPLES, P50, P99],
        measure => table::metrics(measure),
    };
    let has_data = report.table.knows(Key::Object);
    let grids = [
        summary.levels.knows(Key::Level).then(|| levels(summary, &metrics)),
        has_data.then(|| data(&report.table, &metrics)),
        Some(functions(summary, &metrics)),
    ];
    for grid in grids.into_iter().flatten() {
        writeln!(out)?;
        grid.write_text(out, WIDTH)?;
    }
    writeln!(out, "\n{}", wrap(&legend(report), ""))?;
    if has_data {
        let named = percent(summary.named);
        writeln!(
            out,
            "{named} of the samples have a named object. Details: linesight report --sort object,field"
        )?;
    }
    Ok(())
}

/// The one table that `--sort` asked for.
pub fn write_one_table(out: &mut impl Write, report: &Report, width: usize) -> io::Result<()> {
    writeln!(out, "{}", heading(&report.recording))?;
    if report.total.samples == 0 {
        return Ok(());
    }
    writeln!(out)?;
    match &report.layout {
        Some(layout) => super::layout::write(out, layout, report.measure, width)?,
        None => table::text(&report.table, report.measure).write_text(out, width)?,
    }
    if report.table.omitted > 0 && report.layout.is_none() {
        writeln!(
            out,
            "{} left out; --top 0 shows all.",
            counted(report.table.omitted as u64, "cheaper row")
        )?;
    }
    writeln!(out, "\n{}", wrap(&legend(report), ""))
}

fn data(objects: &Table, metrics: &[Metric]) -> Grid {
    let metrics: Vec<_> = metrics.iter().copied().chain(table::extents(objects)).collect();
    grid(&objects.rows, &metrics, &["Data"], |place| [objects.rows[place].values[0].to_string()])
}

fn levels(summary: &Summary, metrics: &[Metric]) -> Grid {
    let rows = &summary.levels.rows;
    let names = |place: usize| rows[place].values.iter().rev().map(Value::to_string);
    grid(rows, metrics, &["Access", "Served by"], names)
}

fn functions(summary: &Summary, metrics: &[Metric]) -> Grid {
    grid(&summary.functions.rows, metrics, &["Code", "Mostly at"], |place| {
        let (values, line) = (&summary.functions.rows[place].values, summary.lines[place].as_ref());
        [values[0].to_string(), line.map_or(values[1].to_string(), ToString::to_string)]
    })
}
