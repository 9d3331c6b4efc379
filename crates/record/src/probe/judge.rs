//! Gives each access of a burst its timing, where that is fair, and finds the contended lines.

use std::cmp::Reverse;

use linesight_perfdata::additions::probe::{
    Burst, End, Repeat, Served, Sweep, Timing, TracedAccess,
};
use linesight_perfdata::additions::timer::Operation;
use rustc_hash::{FxHashMap, FxHashSet};

use super::raw::RawBurst;
use super::scale::Scale;
use crate::preload::protocol::tick::burst::{self, end, flag};

const LINE: u64 = 64;
/// The CPU may have begun this many instructions before it was interrupted, and fetched their lines.
const SPECULATED: u16 = 512;
/// After this many misses, the burst has got past what the CPU had fetched, whatever the count.
const MISSES_PAST_SPECULATION: usize = 8;
/// Lines this many apart compete for one set of L1, and may do so in L2.
const SETS: u64 = 64;
/// A line may have been pushed out once this many others have come into its set.
const WAYS: u32 = 8;

/// Turns a raw burst into one for the file. Without a scale, only the trace is kept.
pub(super) fn burst(raw: &RawBurst, scale: Option<&Scale>) -> Burst {
    let RawBurst { pid, header, .. } = *raw;
    let mut accesses: Vec<_> =
        (0..).zip(&raw.accesses).map(|(index, it)| traced(index, it)).collect();
    let mut sweeps = Vec::new();
    if let Some(scale) = scale {
        for (access, timing) in accesses.iter_mut().zip(timings(raw, scale)) {
            access.timing = timing;
        }
        sweeps.extend(raw.sweeps.iter().filter_map(|it| sweep(it, scale)));
    }
    Burst {
        pid,
        tid: header.tid,
        cpu: header.cpu,
        time: raw.time.start,
        period: header.period,
        ip: header.first_ip,
        instructions: header.instructions.into(),
        chain_cycles: header.chain_cycles.into(),
        end: match header.end {
            end::COMPLETE => End::Complete,
            end::MISSING_CODE | end::CHANGED_CODE => End::UnknownCode,
            end::SYSTEM_CALL => End::SystemCall,
            end::ABSENT_PAGE => End::AbsentPage,
            end::UNKNOWN_VALUE => End::UnknownValue,
            end::FULL => End::Full,
            _ => End::UnknownCode,
        },
        accesses,
        repeats: raw.repeats.iter().map(repeat).collect(),
        sweeps,
    }
}

fn traced(index: u16, raw: &burst::Access) -> TracedAccess {
    let has = |flag| raw.flags & flag != 0;
    let earlier = |number: u16| number.checked_sub(1).filter(|&earlier| earlier < index);
    TracedAccess {
        ip: raw.ip,
        address: raw.address,
        width: raw.width.into(),
        operation: match (has(flag::READS), has(flag::WRITES)) {
            (true, false) => Operation::Load,
            (false, true) => Operation::Store,
            (true, true) => Operation::Modify,
            (false, false) => Operation::Prefetch,
        },
        atomic: has(flag::ATOMIC),
        position: raw.position.into(),
        address_from: earlier(raw.address_from),
        value_from: earlier(raw.value_from),
        forwarded_from: earlier(raw.forwarded_from),
        is_copy: has(flag::COPY),
        decides_branch: has(flag::DECIDES_BRANCH),
        timing: None,
    }
}

fn repeat(&burst::Repeat { ip, position, target, source, bytes }: &burst::Repeat) -> Repeat {
    Repeat { ip, position: position as u32, target, source: (source != 0).then_some(source), bytes }
}

fn sweep(raw: &burst::Sweep, scale: &Scale) -> Option<Sweep> {
    let burst::Sweep { ip, stride, address, ahead, load } = *raw;
    let latency = scale.latency(load.try_into().ok()?)?;
    Some(Sweep {
        ip,
        stride,
        address,
        ahead,
        latency: rounded(latency),
        served: scale.level(latency),
    })
}

fn rounded(nanoseconds: f64) -> u16 {
    (nanoseconds.round() as u16).max(1)
}

/// Knows which lines a burst has touched, and whether they must still be in the core's caches.
struct Lines {
    /// How often each set has been touched at another line than the time before.
    turnover: [u32; SETS as usize],
    /// The turnover of each line's set when the line was last touched.
    touched: FxHashMap<u64, u32>,
}

impl Lines {
    fn must_be_near(&self, line: u64) -> bool {
        let turnover = self.turnover[(line % SETS) as usize];
        self.touched.get(&line).is_some_and(|then| turnover - then < WAYS)
    }

    fn touch(&mut self, line: u64) {
        let is_new = !self.must_be_near(line);
        let turnover = &mut self.turnover[(line % SETS) as usize];
        *turnover += u32::from(is_new);
        self.touched.insert(line, *turnover);
    }
}

/// A coarse counter reads up to a third of the hits in L3 as it reads those in L2. Where an
/// instruction has many, their mean tells how many more there were, and the slowest are taken for them.
fn find_hidden_hits_in_l3(
    accesses: &[burst::Access],
    timings: &mut [Option<Timing>],
    scale: &Scale,
) {
    const FEWEST_SEEN: usize = 8;
    let mut near: Vec<(&burst::Access, &mut Timing)> = (accesses.iter().zip(timings))
        .filter_map(|(access, timing)| Some((access, timing.as_mut()?)))
        .filter(|(_, timing)| !timing.repeated && timing.served <= Served::L3)
        .collect();
    near.sort_by_key(|(access, _)| (access.ip, Reverse(access.load)));
    for own in near.chunk_by_mut(|(a, _), (b, _)| a.ip == b.ip) {
        let seen = own.iter().filter(|(_, timing)| timing.served == Served::L3).count();
        let readings: Vec<u16> = own.iter().map(|(access, _)| access.load).collect();
        let Some((l3, count)) = scale.served_by_l3(&readings).filter(|_| seen >= FEWEST_SEEN)
        else {
            continue;
        };
        for (_, timing) in own.iter_mut().take(count.min(2 * seen)).skip(seen) {
            timing.latency = rounded(l3) + timing.translation.unwrap_or(0);
            timing.served = Served::L3;
        }
    }
}

/// The lines that were gone when the burst came back to them, though it had not pushed them out.
fn contended_lines(raw: &RawBurst, scale: &Scale) -> FxHashSet<u64> {
    let mut lines = Lines { turnover: [0; SETS as usize], touched: FxHashMap::default() };
    let mut losses = FxHashMap::<u64, u32>::default();
    let mut check = |lines: &Lines, line, reading| {
        if lines.must_be_near(line) && scale.has_left(reading) {
            *losses.entry(line).or_default() += 1;
        }
    };
    for access in &raw.accesses {
        check(&lines, access.address / LINE, access.load);
        lines.touch(access.address / LINE);
    }
    for access in &raw.accesses {
        check(&lines, access.address / LINE, access.reload);
    }
    // A thread switch explains a loss or two. So does an interrupt, which is more likely than
    // another process taking a line from a lone thread.
    let convincing = if raw.header.was_cold != 0 || raw.header.has_threads == 0 { 3 } else { 1 };
    losses.into_iter().filter(|&(_, count)| count >= convincing).map(|(line, _)| line).collect()
}

fn timings(raw: &RawBurst, scale: &Scale) -> Vec<Option<Timing>> {
    let (contended, warm) = (contended_lines(raw, scale), scale.warm());
    let (mut touched, mut misses) = (FxHashSet::default(), 0);
    let time = |access: &burst::Access| {
        let line = access.address / LINE;
        let (repeated, taken_away) = (!touched.insert(line), contended.contains(&line));
        let translation = scale.translation(access.translation);
        // A contended line would be as slow without a thread switch.
        let scale = if taken_away { &warm } else { scale };
        let data = scale.latency(access.load)?;
        let is_fair = access.position >= SPECULATED || misses >= MISSES_PAST_SPECULATION;
        let served = scale.level(data);
        misses += usize::from(served != Served::Core);
        is_fair.then_some(Timing {
            latency: rounded(data + translation.unwrap_or(0.0)),
            translation: translation.map(|time| time.round() as u16),
            served,
            repeated,
            taken_away,
        })
    };
    let mut timings: Vec<_> = raw.accesses.iter().map(time).collect();
    find_hidden_hits_in_l3(&raw.accesses, &mut timings, scale);
    for timing in timings.iter_mut().flatten() {
        if timing.taken_away && timing.served != Served::Core {
            timing.served = Served::OtherCore;
        }
    }
    timings
}

#[cfg(test)]
mod tests {
    use linesight_perfdata::additions::calibration::Calibration;

    use super::*;
    use crate::preload::protocol::tick::burst::{CONTROLS, Header, UNTIMED};
    use crate::probe::subsample;

    const HIT: u16 = 20;
    const MISS: u16 = 150;

    /// Judges loads of these lines, with these readings, by one instruction after the warm-up.
    fn judged(header: Header, loads: impl IntoIterator<Item = (u64, u16)>) -> Burst {
        let calibration = Calibration {
            counter_hertz: 1_000_000_000,
            counter_step: 10.0,
            l1: 1.0,
            l2: 2.0,
            l3: Some(9.0),
            ram: 130.0,
            beyond_core: 5.5,
            beyond_caches: 70.0,
            ..Calibration::default()
        };
        let access = |(line, load)| burst::Access {
            ip: 1,
            address: line * LINE,
            position: SPECULATED,
            address_from: 0,
            value_from: 0,
            forwarded_from: 0,
            translation: UNTIMED,
            load,
            reload: UNTIMED,
            width: 8,
            flags: flag::READS,
        };
        let header = Header { controls: [HIT; CONTROLS], period: 1_000_000, ..header };
        let accesses = loads.into_iter().map(access).collect();
        let raw =
            RawBurst { pid: 1, time: 0..1, header, repeats: vec![], sweeps: vec![], accesses };
        burst(&raw, Scale::new(&calibration, &header).as_ref())
    }

    fn count(burst: &Burst, served: Served) -> usize {
        burst.accesses.iter().filter(|it| it.timing.unwrap().served == served).count()
    }

    #[test]
    fn a_slow_repeat_is_contention_unless_something_else_explains_it() {
        let threads = Header { has_threads: 1, ..Header::default() };
        let again = [(0, HIT), (0, MISS)];
        let crowded = (0..=8).map(|way| (way * SETS, HIT)).chain([(0, MISS)]);
        assert_eq!(count(&judged(threads, again), Served::OtherCore), 1);
        assert_eq!(count(&judged(threads, crowded), Served::OtherCore), 0);
        assert_eq!(count(&judged(Header { was_cold: 1, ..threads }, again), Served::OtherCore), 0);
        assert_eq!(count(&judged(Header::default(), again), Served::OtherCore), 0);
    }

    #[test]
    fn a_line_that_keeps_leaving_is_contended_even_after_a_thread_switch() {
        let cold = Header { has_threads: 1, was_cold: 1, ..Header::default() };
        // The other core is near, or as far away as RAM.
        for reading in [HIT + 30, MISS] {
            let burst = judged(cold, [(0, HIT), (0, reading), (0, reading), (0, reading)]);
            assert_eq!(count(&burst, Served::OtherCore), 3, "{reading}");
        }
    }

    #[test]
    fn the_mean_recovers_hits_in_l3_but_invents_none() {
        let stepped =
            |slow: u64| (0..100).map(move |line| (line, if line < slow { 30 } else { HIT }));
        assert_eq!(count(&judged(Header::default(), stepped(80)), Served::L3), 100);
        assert_eq!(count(&judged(Header::default(), stepped(10)), Served::L3), 10);
    }

    #[test]
    fn samples_show_a_rare_miss_and_give_it_its_share() {
        let loads = (0..500).map(|line| (line, if line % 100 == 0 { MISS } else { HIT }));
        let mut burst = judged(Header::default(), loads);
        let mut from_ram = 0;
        for time in 0..1000 {
            burst.time = time;
            let picks = subsample(&burst);
            assert_eq!(picks.iter().map(|it| it.period).sum::<u64>(), burst.period);
            let misses = picks.iter().filter(|it| it.timing.served == Served::Ram);
            assert!(misses.clone().count() >= 2);
            from_ram += misses.map(|it| it.period).sum::<u64>();
        }
        assert!((9_500..10_500).contains(&(from_ram / 1000)), "{from_ram}");
    }
}
