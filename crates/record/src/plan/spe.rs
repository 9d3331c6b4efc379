//! Arm: packets in an AUX area, joined to threads through context switches.

use linesight_perfdata::SampleType;

use super::draft::{DEFAULT_FREQUENCY, DEFAULT_LATENCY_THRESHOLD, Draft};
use super::{Plan, PlanError, Source};
use crate::host::Host;
use crate::request::{Operation, Rate, Request};

/// Operations between samples. If a core runs 4 billion a second and one in 15 passes the filters,
/// this gives the default frequency. perf's default, the shortest interval, is up to 256 times that.
const DEFAULT_PERIOD: u64 = 65_536;
/// The interval register has 32 bits, of which the low eight are unused.
const PERIOD_STEP: u64 = 256;
const LONGEST_PERIOD: u64 = (1 << 32) - PERIOD_STEP;

pub(super) fn plan(host: &Host, request: &Request) -> Result<Plan, PlanError> {
    let mut draft = Draft::new(Source::Spe, host, request);
    draft.limit_mode();
    // There are no samples. These bits tell perf which fields the packets will give.
    draft.sample(SampleType::DATA_SRC);
    let physical = draft.physical_addresses();
    if physical {
        draft.sample(SampleType::PHYS_ADDR);
    }
    if request.call_stacks {
        draft.note("-g is ignored: SPE records no call stacks");
    }
    if request.page_sizes {
        draft.note("--data-page-size is ignored: SPE records no page sizes");
    }
    let shortest = host.spe.iter().filter_map(|pmu| pmu.cap_number("min_interval")).max();
    draft.attr.sample_period = period(&mut draft, request.rate, shortest.unwrap_or(4096));

    let loads = request.wants(Operation::Load);
    for pmu in &host.spe {
        let switches = [
            ("ts_enable", true),
            ("pa_enable", physical),
            // A fixed interval can fall in step with a loop, and pick the same instruction each time.
            ("jitter", pmu.formats.contains_key("jitter")),
            ("load_filter", loads),
            ("store_filter", request.wants(Operation::Store)),
        ];
        let on = switches.iter().filter(|(_, on)| *on);
        let mut terms: Vec<_> = on.map(|(term, _)| format!("{term}=1")).collect();
        // The threshold applies to stores too, so by themselves they have none unless asked.
        let default = if loads { DEFAULT_LATENCY_THRESHOLD } else { 0 };
        let threshold =
            draft.threshold(pmu, "min_latency", request.latency_threshold.unwrap_or(default))?;
        terms.extend((threshold > 0).then(|| format!("min_latency={threshold}")));
        draft.add(pmu, &terms.join(","))?;
    }
    draft.finish()
}

fn period(draft: &mut Draft, rate: Option<Rate>, shortest: u64) -> u64 {
    let wanted = match rate {
        None => DEFAULT_PERIOD,
        Some(Rate::Period(period)) => period,
        Some(Rate::Frequency(frequency)) => DEFAULT_PERIOD * DEFAULT_FREQUENCY / frequency.max(1),
    };
    let period = wanted.max(shortest).min(LONGEST_PERIOD).next_multiple_of(PERIOD_STEP);
    match rate {
        Some(Rate::Frequency(_)) => {
            draft.note(format!("SPE cannot hold a frequency: sampling every {period} operations"));
        }
        Some(_) if period != wanted => {
            draft.note(format!("using a period of {period}, the nearest that SPE can count"));
        }
        _ => {}
    }
    period
}
