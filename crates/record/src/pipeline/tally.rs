//! Counts what a recording got and missed.

use linesight_perfdata::Record;
use perf_event_open_sys::bindings::PERF_AUX_FLAG_TRUNCATED;

/// What went into a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Samples, or SPE records, that were taken.
    pub samples: u64,
    /// Records that the kernel dropped because a ring was full.
    pub lost: u64,
    /// Samples that the hardware dropped.
    pub dropped: u64,
    /// How often an AUX area was full, which loses an unknown number of samples.
    pub truncated: u64,
    /// How often the kernel paused sampling because it took too much time.
    pub throttled: u64,
}

impl Tally {
    pub(super) fn observe(&mut self, record: &Record) {
        match *record {
            Record::Lost { count, .. } => self.lost += count,
            Record::LostSamples { count, .. } => self.dropped += count,
            Record::Throttle { throttled } => self.throttled += u64::from(throttled),
            Record::Aux { flags, .. } => {
                self.truncated += u64::from(flags & u64::from(PERF_AUX_FLAG_TRUNCATED) != 0);
            }
            _ => {}
        }
    }
}
