//! What watchpoints say of a line: how often each thread uses it, and whether two do at once.

use std::collections::BTreeMap;

use linesight_perfdata::additions::watch::Probe;

use super::touch::{Seen, Touch};

/// The time of a trap varies by this much, so shorter intervals all read as this, in nanoseconds.
pub const RESOLUTION: u64 = 1_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Watch {
    /// The probes that saw a conflict.
    pub probes: u64,
    /// Those in which one thread touched the line while another was still in its trap.
    pub overlapping: u64,
    /// The nanoseconds between the line's moves, for the thread that loses it most often.
    pub interval: Option<u64>,
    /// The nanoseconds between like accesses.
    pub intervals: BTreeMap<Burst, u64>,
}

/// Accesses by one thread to one position, which write or don't.
pub(super) type Burst = (u32, u64, bool);

impl Watch {
    /// `touches` are in the order of time.
    pub fn of(touches: &[Touch], probes: &[Probe]) -> Self {
        let hits: Vec<_> =
            touches.iter().filter(|it| matches!(it.seen, Seen::Watched(_))).collect();
        let (mut watch, mut measured) = (Self::default(), BTreeMap::<Burst, Vec<u64>>::new());
        for hits in hits.chunk_by(|a, b| a.seen == b.seen) {
            let Seen::Watched(index) = hits[0].seen else { continue };
            let probe = &probes[index as usize];
            let changes = || hits.windows(2).filter(|pair| pair[0].tid != pair[1].tid);
            watch.probes +=
                u64::from(changes().next().is_some() && hits.iter().any(|hit| hit.writes));
            // In turns, a whole trap lies between one thread's hit and the next thread's.
            let overlapping = changes().any(|pair| {
                pair[0].conflicts_with(pair[1])
                    && pair[0].cpu != pair[1].cpu
                    && pair[1].time - pair[0].time <= probe.trap / 2
            });
            watch.overlapping += u64::from(overlapping);
            let trap = if overlapping { trap_in_company(hits, probe) } else { probe.trap };
            for (burst, interval) in intervals(hits, trap, probe.duration) {
                measured.entry(burst).or_default().push(interval);
            }
        }
        // A burst is stretched whenever its thread loses the CPU.
        let lower_quartile = |mut values: Vec<u64>| {
            let rank = values.len() / 4;
            *values.select_nth_unstable(rank).1
        };
        watch.intervals =
            measured.into_iter().map(|(burst, all)| (burst, lower_quartile(all))).collect();
        watch.interval = watch.time_between_moves();
        watch
    }

    /// A thread loses the line no more often than it uses it, nor than the others write it.
    fn time_between_moves(&self) -> Option<u64> {
        let rate = |counts: &dyn Fn(&Burst) -> bool| -> f64 {
            let intervals = self.intervals.iter().filter(|(burst, _)| counts(burst));
            intervals.map(|(_, &interval)| 1.0 / interval as f64).sum()
        };
        let losses = self.intervals.keys().map(|&(tid, ..)| {
            rate(&|other| other.0 == tid).min(rate(&|&(other, _, writes)| other != tid && writes))
        });
        let most = losses.fold(0.0, f64::max);
        (most > 0.0).then(|| ((1.0 / most) as u64).max(RESOLUTION))
    }
}

/// Traps take up to twice as long when two CPUs are in one. The busiest thread shows how long.
fn trap_in_company(hits: &[&Touch], probe: &Probe) -> u64 {
    let mut times = BTreeMap::<u32, Vec<u64>>::new();
    hits.iter().for_each(|hit| times.entry(hit.tid).or_default().push(hit.time));
    let gaps = times
        .values()
        .filter_map(|times| (times.last()? - times[0]).checked_div(times.len() as u64 - 1));
    gaps.min().unwrap_or(0).clamp(probe.trap, probe.trap.saturating_mul(2))
}

/// The mean gap within each burst of one probe, less the traps that its thread took meanwhile.
fn intervals(hits: &[&Touch], trap: u64, duration: u64) -> impl Iterator<Item = (Burst, u64)> {
    let mut traps = BTreeMap::<u32, u64>::new();
    // The first and the last hit's time as if there were no traps, and the gaps between them.
    let mut bursts = BTreeMap::<Burst, (u64, u64, u64)>::new();
    for hit in hits {
        let trapped = traps.entry(hit.tid).or_default();
        let time = hit.time.saturating_sub(*trapped);
        *trapped = trapped.saturating_add(trap);
        (bursts.entry((hit.tid, hit.position, hit.writes)))
            .and_modify(|(_, last, gaps)| (*last, *gaps) = (time, *gaps + 1))
            .or_insert((time, time, 0));
    }
    bursts.into_iter().map(move |(burst, (first, last, gaps))| {
        let interval = last.saturating_sub(first).checked_div(gaps).unwrap_or(duration);
        (burst, interval.max(RESOLUTION))
    })
}
