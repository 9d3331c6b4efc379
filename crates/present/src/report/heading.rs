//! The lines that say what was recorded and what the numbers mean.

use linesight_analysis::{Measure, Overview, Report, Source};

use crate::number::{count, counted, duration, percent};
use crate::text::{WIDTH, clean, shorten, wrap};

/// The command, its size, and then how it was sampled.
pub fn heading(overview: &Overview) -> String {
    let facts = facts(overview);
    let room = WIDTH.saturating_sub(facts.chars().count() + SEPARATOR.chars().count());
    let subject = subject(overview).map(|subject| shorten(&clean(subject), room).into_owned());
    format!("{}\n{}", joined([subject, Some(facts)]), wrap(&sampling(overview), ""))
}

pub fn subject(overview: &Overview) -> Option<&str> {
    overview.command.as_deref().or(overview.cpu.as_deref())
}

pub fn facts(overview: &Overview) -> String {
    let processes =
        (overview.processes > 1).then(|| format!("{} processes", count(overview.processes as u64)));
    let facts = [
        overview.duration.filter(|&nanoseconds| nanoseconds > 0).map(duration),
        processes,
        (overview.threads > 0).then(|| counted(overview.threads as u64, "thread")),
        Some(counted(overview.counts.samples, "sample")),
        (overview.lost > 0).then(|| format!("{} lost", count(overview.lost))),
    ];
    joined(facts)
}

const SEPARATOR: &str = " · ";

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(SEPARATOR)
}

pub fn sampling(Overview { sampling, counts, .. }: &Overview) -> String {
    let source = match sampling.source {
        Source::Timer => "Timer sampling".into(),
        Source::Signal => "Timer sampling by signal".into(),
        Source::Other if sampling.events.is_empty() => "Unnamed events".into(),
        Source::Other => shorten(&sampling.events.join(", "), WIDTH).into_owned(),
        hardware => hardware.to_string(),
    };
    let others = counts.samples - counts.accesses;
    let accesses = match sampling.source.measures_time() {
        _ if others == 0 || !sampling.has_accesses => None,
        true => Some(format!(
            "{} of the samples are at memory accesses",
            part(counts.accesses, counts.samples)
        )),
        false => {
            Some(format!("{} other than loads and stores, left out", counted(others, "sample")))
        }
    };
    joined([
        Some(source),
        sampling.latency_threshold.map(|cycles| format!("loads of {cycles} cycles or more")),
        sampling.frequency.map(|hertz| format!("{} Hz", count(hertz))),
        sampling.period.map(|period| format!("1 event in {}", count(period))),
        accesses,
    ])
}

fn part(part: u64, whole: u64) -> String {
    percent(part as f64 / whole.max(1) as f64)
}

/// What the shares are shares of, and how far to trust the addresses.
pub fn legend(report: &Report) -> String {
    let counts = report.recording.counts;
    let all = if report.recording.sampling.has_accesses { counts.accesses } else { counts.samples };
    let mut legend = String::from(match report.measure {
        Measure::Latency => {
            "Shares are of sampled latency, weighted by period. Latencies are in cycles."
        }
        Measure::Time => {
            "Shares are of time at accesses; a timer cannot tell a cache hit from a miss."
        }
        Measure::Events => "Shares are of sampled events; no latency was measured.",
    });
    if report.recording.sampling.source == Source::Signal && report.recording.threads > 1 {
        legend += " With no watchpoints, a rare writer of a shared line may be missed.";
    }
    if report.total.samples < all {
        let (selected, all) = (count(report.total.samples), count(all));
        legend += &format!(" They cover the {selected} of {all} samples that --where selects.");
    }
    let doubts = [
        (counts.accesses - counts.with_address, "unknown"),
        (counts.uncertain, "uncertain"),
        (counts.inferred, "inferred"),
    ];
    let doubts = doubts.into_iter().filter(|(samples, _)| samples * 100 > counts.accesses);
    let doubts: Vec<_> =
        doubts.map(|(samples, how)| format!("{} {how}", part(samples, counts.accesses))).collect();
    if !doubts.is_empty() {
        legend += &format!(" Addresses: {}.", doubts.join(", "));
    }
    legend
}
