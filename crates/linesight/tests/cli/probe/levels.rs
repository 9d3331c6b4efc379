//! Programs whose levels are known.

use std::collections::HashMap;

use linesight_perfdata::additions::calibration::Calibration;
use linesight_perfdata::additions::probe::{self, Served, Timing};

use super::*;
use crate::harness::best_of;
use crate::signal::confined;

/// The part of the timed accesses for which `holds` is true, in the later half of the time before
/// the first busy thread ended.
fn share(sandbox: &Sandbox, holds: impl Fn(&Timing) -> bool) -> f64 {
    let mut bursts = bursts(sandbox);
    let is_alone = bursts.iter().all(|burst| burst.tid == burst.pid);
    bursts.retain(|burst| is_alone || burst.tid != burst.pid);
    let ends: HashMap<u32, u64> = bursts.iter().map(|burst| (burst.tid, burst.time)).collect();
    bursts.retain(|burst| ends.values().all(|&end| burst.time <= end));
    let accesses = bursts[bursts.len() / 2..].iter().flat_map(|burst| &burst.accesses);
    let timings: Vec<Timing> = accesses.filter_map(|access| access.timing).collect();
    assert!(timings.len() > 500, "{}", timings.len());
    timings.iter().filter(|timing| holds(timing)).count() as f64 / timings.len() as f64
}

#[test]
fn a_small_ring_hits_and_a_large_one_misses() {
    let (sandbox, _live) = (Sandbox::new(), live());
    sandbox.workload("chase");
    best_of(3, || {
        confined(&sandbox, "record ./chase 16 400000000").succeed();
        assert!(share(&sandbox, |it| it.served == Served::Core) > 0.8);
        confined(&sandbox, "record ./chase 262144 5000000").succeed();
        assert!(share(&sandbox, |it| it.served == Served::Ram) > 0.5);
        let Calibration { l1, l2, ram, .. } = Calibration::read(&recording(&sandbox)).unwrap();
        assert!(l1 <= l2 && 4.0 * l2 < ram);
    });

    let recording = recording(&sandbox);
    let samples = recording.chunks().iter().flat_map(|chunk| recording.samples(chunk));
    let probed = samples.filter(|it| probe::is_probe_event(&recording.events()[it.event()]));
    let sampled: u64 = probed.filter_map(|sample| sample.period()).sum();
    let is_timed = |burst: &&Burst| burst.accesses.iter().any(|access| access.timing.is_some());
    assert_eq!(sampled, bursts(&sandbox).iter().filter(is_timed).map(|it| it.period).sum::<u64>());
}

#[test]
#[ignore = "needs two idle CPUs"]
fn only_a_contended_line_comes_from_another_core() {
    best_of(3, || {
        let _live = live();
        let sandbox = Sandbox::new();
        sandbox.workload("sharing");
        confined(&sandbox, "record ./sharing false-atomic 100000000").succeed();
        assert!(share(&sandbox, |it| it.taken_away) > 0.5);
        confined(&sandbox, "record ./sharing padded-atomic 200000000").succeed();
        // Beside a busy thread, one hit in twenty can be slow.
        assert!(share(&sandbox, |it| it.served == Served::OtherCore) < 0.15);
    });
}
