//! A struct drawn across its cache lines, with each field's cost.

use std::io::{self, Write};

use linesight_analysis::{Layout, LayoutRow, Measure};
use serde_json::json;

use crate::number::{bytes, count, counted, duration, percent};
use crate::text::clean;
use crate::{Column, Grid};

pub fn write(
    out: &mut impl Write,
    layout: &Layout,
    measure: Measure,
    width: usize,
) -> io::Result<()> {
    writeln!(out, "{}", title(layout))?;
    let grid = grid(layout, measure);
    let mut lines = grid.lines(width);
    lines.by_ref().take(1).try_for_each(|titles| writeln!(out, "{titles}"))?;
    let mut current = None;
    for (row, line) in layout.rows.iter().zip(lines) {
        let (first, last) = layout.lines(row).into_inner();
        if current.replace(first) != Some(first) {
            writeln!(out, "── cache line {first} {}", "─".repeat(20))?;
        }
        match row.field.is_some() && last > first {
            true => writeln!(out, "{line}  (reaches line {last})")?,
            false => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

pub fn title(layout: &Layout) -> String {
    let size_of = |wanted: fn(&&LayoutRow) -> bool| -> u64 {
        layout.rows.iter().filter(wanted).map(|row| row.size).sum()
    };
    let start = match layout.line_offset {
        Some(0) => "starts a cache line".into(),
        Some(offset) => format!("starts {} into a cache line", counted(offset, "byte")),
        None => "drawn as if it started a cache line".into(),
    };
    format!(
        "{} · {} · {} in sampled fields · {} in holes · {start}",
        clean(&layout.name),
        bytes(layout.size),
        bytes(size_of(|row| row.field.is_some() && row.cost.samples > 0)),
        bytes(size_of(|row| row.field.is_none())),
    )
}

fn grid(layout: &Layout, measure: Measure) -> Grid {
    let amount = match measure {
        Measure::Latency => "latency",
        Measure::Time => "time",
        Measure::Events => "samples",
    };
    let numbers = ["offset", "size", "share", "reads", "writes", amount].map(Column::number);
    let mut grid = Grid::new(numbers.into_iter().chain(["field", "type"].map(Column::text)));
    for LayoutRow { offset, size, field, type_name, cost, share } in &layout.rows {
        let amount = match measure {
            Measure::Latency => cost.latency().map(count).unwrap_or_default(),
            Measure::Time => duration(cost.period),
            Measure::Events => count(cost.samples),
        };
        let costs = [percent(*share), count(cost.loads), count(cost.stores), amount];
        let costs = if cost.samples > 0 { costs } else { Default::default() };
        let names =
            [field.as_deref().unwrap_or("(hole)"), type_name.as_deref().unwrap_or_default()];
        grid.push(
            [offset, size]
                .map(u64::to_string)
                .into_iter()
                .chain(costs)
                .chain(names.map(Into::into)),
        );
    }
    grid
}

pub fn json(layout: &Layout) -> serde_json::Value {
    let field = |row: &LayoutRow| {
        json!({
            "offset": row.offset,
            "size": row.size,
            "line": layout.lines(row).start(),
            "field": row.field,
            "type": row.type_name,
            "samples": row.cost.samples,
            "reads": row.cost.loads,
            "writes": row.cost.stores,
            "latency": row.cost.latency(),
            "share": row.share,
        })
    };
    json!({
        "type": layout.name,
        "size": layout.size,
        "line_size": layout.line_size,
        "line_offset": layout.line_offset,
        "fields": layout.rows.iter().map(field).collect::<Vec<_>>(),
    })
}
