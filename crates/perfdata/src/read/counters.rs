//! Counters read with each sample, as in `perf record -e '{a,b}:S'`.
//!
//! A sample holds running totals, so what it stands for is the step from the sample before, which
//! may be in an earlier chunk. An extra pass finds the totals with which each chunk opens.

use rustc_hash::FxHashMap;

use super::index::map_all;
use super::{Chunk, Recording};
use crate::{AttrFlags, Sample, SampleType};

/// By id and, where each thread inherits a counter of its own, by thread.
pub(super) type Totals = FxHashMap<(u64, Option<u32>), u64>;

/// Turns the running totals in one chunk's samples into steps.
#[derive(Debug)]
pub struct Counters<'a> {
    recording: &'a Recording,
    totals: Totals,
}

impl Recording {
    /// The counters as they stood before one of this recording's chunks.
    pub fn counters(&self, chunk: &Chunk) -> Counters<'_> {
        let number = self.chunks.partition_point(|other| {
            (other.segment, other.range.start) < (chunk.segment, chunk.range.start)
        });
        let totals = self.opening_totals.get(number).cloned().unwrap_or_default();
        Counters { recording: self, totals }
    }

    pub(super) fn find_opening_totals(&self) -> Vec<Totals> {
        if !self.events.iter().any(|event| event.attr.sample_type.contains(SampleType::READ)) {
            return Vec::new();
        }
        let mut each = map_all(&self.chunks, |chunk| {
            self.samples(chunk).flat_map(|sample| self.totals_in(&sample)).collect::<Totals>()
        });
        // Exchange each chunk's closing totals for the latest before it.
        let mut latest = Totals::default();
        for (counter, total) in each.iter_mut().flatten() {
            *total = latest.insert(*counter, *total).unwrap_or(0);
        }
        each
    }

    fn totals_in<'a>(
        &self,
        sample: &Sample<'a>,
    ) -> impl Iterator<Item = ((u64, Option<u32>), u64)> + use<'a> {
        let is_inherited = self.events[sample.event()].attr.flags.contains(AttrFlags::INHERIT);
        let thread = sample.tid().filter(|_| is_inherited);
        sample.readings().map(move |(id, total)| ((id, thread), total))
    }
}

impl Counters<'_> {
    /// The index of each event that has counted since its last sample, and by how much: its period.
    /// Call this for each sample of the chunk in turn, and use up what it gives.
    pub fn advance(&mut self, sample: &Sample) -> impl Iterator<Item = (usize, u64)> {
        self.recording.totals_in(sample).filter_map(|(counter, total)| {
            let step = total.saturating_sub(self.totals.insert(counter, total).unwrap_or(0));
            let event = self.recording.records.layouts.by_id(counter.0)?.event;
            (step != 0).then_some((event, step))
        })
    }
}
