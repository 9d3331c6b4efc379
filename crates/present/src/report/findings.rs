//! Findings in words, the same on the first screen, in the browser and on the page.

use std::io::{self, Write};

use linesight_analysis::{Amount, Confidence, Fact, Finding, Kind, Measure, Report, Site};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::grid::Cell;
use crate::number::{bytes, count, counted, duration, percent};
use crate::text::{WIDTH, clean, shorten, wrap};
use crate::{Column, Grid};

/// The findings that the first screen has room for, and the sites of each.
const FINDINGS: usize = 5;
const SITES: usize = 4;
const INDENT: &str = "   ";
/// Why threads that would contend showed no sign of it.
pub(crate) const ONE_CPU: &str = "Too little evidence of sharing: the threads took turns on one \
    CPU, where they cannot contend. Record for longer, with two or more idle CPUs.";

/// The problem and its data: `False sharing in stats`.
pub fn headline(finding: &Finding) -> String {
    let preposition = match finding.kind {
        Kind::FalseSharing | Kind::TrueSharing | Kind::SparseLayout => "in",
        Kind::CacheMisses | Kind::TlbMisses => "on",
        Kind::RemoteMemory => "holds",
        Kind::ScatteredAccess => "to",
    };
    match &finding.objects[..] {
        [] => finding.kind.title().into(),
        objects => format!("{} {preposition} {}", finding.kind.title(), objects.join(" and ")),
    }
}

/// What it costs, and how sure it is: `38.0% of latency · confirmed`.
pub fn cost(finding: &Finding, measure: Measure) -> String {
    weighed(finding.share, measure, finding.confidence)
}

pub(crate) fn weighed(share: f64, measure: Measure, confidence: Confidence) -> String {
    let whole = match measure {
        Measure::Latency => "latency",
        Measure::Time => "access time",
        Measure::Events => "accesses",
    };
    format!("{} of {whole} · {}", percent(share), confidence.name())
}

/// The measurements: `82.0% from RAM · 256 MiB in all`.
pub fn evidence(finding: &Finding) -> String {
    facts(&finding.evidence)
}

/// The same for any measurements.
pub fn facts(facts: &[Fact]) -> String {
    let facts = facts.iter().map(|fact| {
        let amount = match fact.amount {
            Amount::Share(share) => percent(share),
            Amount::Bytes(size) => bytes(size),
            Amount::Count(number) => count(number),
            Amount::Cycles(cycles) => counted(cycles, "cycle"),
            Amount::Nanoseconds(time) => duration(time),
        };
        format!("{amount} {}", fact.label)
    });
    facts.collect::<Vec<_>>().join(" · ")
}

/// One row for each of `sites`, without the columns that none of them fills.
pub fn sites(sites: &[Site]) -> Grid {
    let columns: [(Column, Cell<Site>); _] = [
        (Column::number("offset"), |site| site.offset.map(|offset| format!("+{offset}"))),
        (Column::text("field"), |site| site.field.clone()),
        (Column::text("access"), |site| Some(if site.writes { "written" } else { "read" }.into())),
        (Column::text("thread"), |site| site.thread.as_ref().map(|thread| format!("by {thread}"))),
        (Column::text("source"), |site| site.source.as_ref().map(ToString::to_string)),
        (Column::text("function"), |site| site.function.clone()),
        (Column::number("samples"), |site| {
            (site.cost.samples > 0).then(|| counted(site.cost.samples, "sample"))
        }),
        (Column::number("latency"), |site| {
            median(site).map(|cycles| format!("p50 {}", counted(cycles.into(), "cycle")))
        }),
    ];
    Grid::filled(sites, &columns)
}

fn median(site: &Site) -> Option<u32> {
    site.cost.latencies.percentiles([50])[0]
}

/// What it means that a report has no findings.
pub fn verdict(report: &Report) -> Option<String> {
    let (samples, counts) = (counted(report.total.samples, "sample"), report.recording.counts);
    report.findings.is_empty().then(|| match report.measure {
        _ if counts.lacks_addresses() => format!(
            "Too little evidence for findings: only {} of the accesses have a known address. The \
             code that makes them is the best lead.",
            percent(counts.with_address as f64 / counts.accesses as f64)
        ),
        _ if !report.enough_evidence => format!(
            "Too little evidence for findings in {samples}. {}.",
            report.recording.sampling.more_samples()
        ),
        _ if report.recording.only_cpu.is_some() => {
            format!("No findings in {samples}. {ONE_CPU}")
        }
        Measure::Time => format!(
            "No findings in {samples}: no sign of contended lines, scattered access or sparse \
             layout. A timer cannot see cache, TLB or NUMA misses themselves."
        ),
        Measure::Latency | Measure::Events => format!(
            "No findings in {samples}: no object stands out for contention, misses or its layout."
        ),
    })
}

/// The top of the first screen.
pub(super) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    if let Some(verdict) = verdict(report) {
        writeln!(out, "\n{}", wrap(&verdict, ""))?;
    }
    for (rank, finding) in (1..).zip(&report.findings) {
        if rank <= FINDINGS + 1 {
            writeln!(out)?;
        }
        write_headline(out, &format!("{rank:<2}"), finding, report.measure)?;
        if rank <= FINDINGS {
            write_details(out, finding)?;
        }
    }
    Ok(())
}

/// The headline after `mark`, with the cost at the right margin.
pub(crate) fn write_headline(
    out: &mut impl Write,
    mark: &str,
    finding: &Finding,
    measure: Measure,
) -> io::Result<()> {
    write_margins(out, mark, &headline(finding), &cost(finding, measure))
}

pub(crate) fn write_margins(
    out: &mut impl Write,
    mark: &str,
    headline: &str,
    cost: &str,
) -> io::Result<()> {
    let room = WIDTH - mark.width() - cost.width() - 3;
    let headline = clean(headline);
    if headline.width() > room {
        writeln!(out, "{mark} {}", shorten(&headline, WIDTH - mark.width() - 1))?;
        return writeln!(out, "{cost:>WIDTH$}");
    }
    writeln!(out, "{mark} {headline}{}  {cost}", " ".repeat(room - headline.width()))
}

/// The accesses, the evidence and the change.
pub(crate) fn write_details(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let mut shown = finding.sites[..finding.sites.len().min(SITES)].to_vec();
    let room = WIDTH - INDENT.len() - 2;
    // A line of source says more than its function, so that goes before anything is cut.
    if shown.iter().all(|site| site.source.is_some())
        && sites(&shown).lines(usize::MAX).any(|line| line.width() > room)
    {
        shown.iter_mut().for_each(|site| site.function = None);
    }
    for line in sites(&shown).lines(room).skip(1) {
        writeln!(out, "{INDENT}  {line}")?;
    }
    let paragraphs = [evidence(finding), finding.advice.clone()];
    let mut paragraphs = paragraphs.iter().filter(|text| !text.is_empty());
    paragraphs.try_for_each(|text| writeln!(out, "{}", wrap(text, INDENT)))
}

pub(crate) fn facts_json(facts: &[Fact]) -> Value {
    let members = facts.iter().map(|fact| {
        let amount = match fact.amount {
            Amount::Share(share) => json!(share),
            Amount::Bytes(n) | Amount::Count(n) | Amount::Cycles(n) | Amount::Nanoseconds(n) => {
                json!(n)
            }
        };
        (fact.name.to_owned(), amount)
    });
    Value::from_iter(members)
}

/// One member of `findings`.
pub(crate) fn json(finding: &Finding) -> Value {
    let accesses = finding.sites.iter().map(|site| {
        json!({
            "offset": site.offset,
            "field": site.field,
            "op": if site.writes { "store" } else { "load" },
            "thread": site.thread,
            "source": site.source.as_ref().map(ToString::to_string),
            "function": site.function,
            "samples": site.cost.samples,
            "p50": median(site),
        })
    });
    json!({
        "kind": finding.kind.name(),
        "confidence": finding.confidence.name(),
        "objects": finding.objects,
        "fields": finding.fields,
        "sources": Value::from_iter(finding.sources().iter().map(ToString::to_string)),
        "share": finding.share,
        "samples": finding.cost.samples,
        "advice": finding.advice,
        "evidence": facts_json(&finding.evidence),
        "accesses": Value::from_iter(accesses),
        "where": Value::from_iter(finding.conditions.iter().map(ToString::to_string)),
    })
}
