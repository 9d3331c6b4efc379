//! The report for programs.

use std::io::{self, Write};

use linesight_analysis::{Key, Measure, Overview, Report, Row, Table, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let summary = report.summary.as_ref();
    let members = Members {
        recording: recording(&report.recording),
        share_of: share_of(report.measure),
        findings: summary.map(|_| report.findings.iter().map(super::findings::json).collect()),
        enough_evidence: report.enough_evidence,
        rows: Rows(&report.table),
        omitted_rows: report.table.omitted,
        layout: report.layout.as_ref().map(super::layout::json),
        levels: summary.map(|summary| Rows(&summary.levels)),
        functions: summary.map(|summary| Rows(&summary.functions)),
        named: summary.map(|summary| summary.named),
    };
    crate::json::write(out, &report.warnings, members)
}

#[derive(serde::Serialize)]
struct Members<'a> {
    recording: serde_json::Value,
    share_of: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<serde_json::Value>>,
    enough_evidence: bool,
    rows: Rows<'a>,
    omitted_rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    levels: Option<Rows<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    functions: Option<Rows<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    named: Option<f64>,
}

pub fn share_of(measure: Measure) -> &'static str {
    match measure {
        Measure::Latency => "latency",
        Measure::Time => "time",
        Measure::Events => "events",
    }
}

pub fn recording(overview: &Overview) -> serde_json::Value {
    let Overview { sampling, counts, .. } = overview;
    let timed = |count: u64| sampling.source.measures_time().then_some(count);
    json!({
        "source": sampling.source.name(),
        "samples": counts.samples,
        "lost": overview.lost,
        "accesses": counts.accesses,
        "with_address": counts.with_address,
        "with_latency": counts.with_latency,
        "uncertain": timed(counts.uncertain),
        "inferred": timed(counts.inferred),
        "command": overview.command,
        "cpu": overview.cpu,
        "seconds": overview.duration.map(|nanoseconds| nanoseconds as f64 / 1e9),
        "processes": overview.processes,
        "threads": overview.threads,
        "events": sampling.events,
        "latency_threshold": sampling.latency_threshold,
        "frequency": sampling.frequency,
        "period": sampling.period,
    })
}

/// Streams a table, which can have millions of rows.
struct Rows<'a>(&'a Table);

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.rows.iter().map(|row| KeyedRow(self.0, row)))
    }
}

struct KeyedRow<'a>(&'a Table, &'a Row);

impl Serialize for KeyedRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table, row) = self;
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in table.keys.iter().zip(&row.values) {
            map.serialize_entry(key.name(), &Cell(value))?;
        }
        map.serialize_entry("samples", &row.cost.samples)?;
        map.serialize_entry("latency", &row.cost.latency())?;
        map.serialize_entry("share", &row.share)?;
        map.serialize_entry("p50", &row.p50)?;
        map.serialize_entry("p99", &row.p99)?;
        if table.keys.contains(&Key::Object) {
            map.serialize_entry("size", &row.extent.map(|extent| extent.size))?;
            map.serialize_entry("blocks", &row.extent.map(|extent| extent.blocks))?;
        }
        map.end()
    }
}

struct Cell<'a>(&'a Value);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Unknown => serializer.serialize_none(),
            Value::Flag(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => serializer.serialize_u64(*number),
            Value::Time(nanoseconds) => serializer.serialize_f64(*nanoseconds as f64 / 1e9),
            value => serializer.collect_str(value),
        }
    }
}
