//! Reads recordings: `open` maps them, `index` finds their records, and [`Recording`] serves them.

mod callchains;
mod damage;
mod decompress;
mod description;
mod index;
mod open;
mod pieces;
mod segment;
mod storage;
mod walk;

use std::ops::Range;

pub use callchains::Callchains;
use prefetch_index::prefetch_index_nta;

use crate::event::Layouts;
use crate::{Addition, Event, Features, Record, RecordHeader, Sample, Timed, Warning, kind};
use segment::{Location, Segment};

/// A run of whole records, usually about 2 MiB: the unit of parallel work.
/// Where chunks begin depends only on the recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    segment: usize,
    range: Range<usize>,
    samples: u32,
}

impl Chunk {
    /// How many samples it holds.
    pub fn sample_count(&self) -> u64 {
        self.samples.into()
    }
}

/// An open perf.data recording, of any form.
#[derive(Debug)]
pub struct Recording {
    records: Records,
    events: Vec<Event>,
    features: Features,
    warnings: Vec<Warning>,
    chunks: Vec<Chunk>,
    side_band: Vec<(u64, Location)>,
    /// The pieces of each whole addition.
    additions: Vec<Box<[Location]>>,
    has_deferred_callchains: bool,
    distant_callchains: callchains::Distant,
}

impl Recording {
    /// What was sampled. There is at least one event.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// What the recording says about its machine and command.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// What was skipped or is missing.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// How many samples [`samples`](Self::samples) gives over all chunks.
    pub fn sample_count(&self) -> u64 {
        self.chunks.iter().map(Chunk::sample_count).sum()
    }

    /// The chunks, in file order. That is only roughly the order of time.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The samples of one of this recording's chunks, in file order.
    #[inline]
    pub fn samples<'a>(&'a self, chunk: &Chunk) -> impl Iterator<Item = Sample<'a>> + use<'a> {
        Samples { rest: self.records.of(chunk), layouts: &self.records.layouts }
    }

    /// Every [`Record`], in order of time, and in file order where times are equal.
    pub fn side_band(&self) -> impl Iterator<Item = Timed<Record<'_>>> {
        let records = &self.records;
        self.side_band.iter().filter_map(|&(_, at)| records.layouts.record(records.at(at)?.1))
    }

    /// How many records the kernel or the hardware dropped.
    pub fn lost(&self) -> u64 {
        let (mut by_rings, mut perf_totals, mut by_hardware) = (0_u64, 0_u64, 0_u64);
        let is_loss = |(header, _): &(RecordHeader, _)| {
            matches!(header.kind, kind::LOST | kind::LOST_SAMPLES)
        };
        let records = self.side_band.iter().filter_map(|&(_, at)| self.records.at(at));
        for timed in
            records.filter(is_loss).filter_map(|(_, bytes)| self.records.layouts.record(bytes))
        {
            let (sum, count) = match timed.record {
                Record::Lost { count, .. } => (&mut by_rings, count),
                Record::LostSamples { count, filtered: false } => match timed.time {
                    0 => (&mut perf_totals, count),
                    _ => (&mut by_hardware, count),
                },
                _ => continue,
            };
            *sum = sum.saturating_add(count);
        }
        // The totals that perf adds on exit count what the rings dropped a second time.
        by_rings.max(perf_totals).saturating_add(by_hardware)
    }

    /// What linesight added to the recording, in file order.
    pub fn additions(&self) -> impl Iterator<Item = Addition<'_>> {
        self.additions.iter().filter_map(|pieces| pieces::join(&self.records, pieces))
    }
}

/// All the bytes of a recording, and how to read them.
#[derive(Debug)]
struct Records {
    segments: Vec<Segment>,
    layouts: Layouts,
}

impl Records {
    fn at(&self, at: Location) -> Option<(RecordHeader, &[u8])> {
        RecordHeader::frame(&self.segments[at.segment].bytes()[at.offset..], self.layouts.order)
    }

    fn position(&self, at: Location) -> crate::Position {
        self.segments[at.segment].position(at.offset)
    }

    #[inline]
    fn of(&self, chunk: &Chunk) -> &[u8] {
        &self.segments[chunk.segment].bytes()[chunk.range.clone()]
    }
}

/// Starts to load what follows `record` at some distance. Each header's place depends on the last,
/// so the CPU would not. The bytes are used once, and should not push tables out of the cache.
#[inline(always)]
fn read_ahead(record: &[u8]) {
    const DISTANCE: usize = 4096;
    for line in 0..4 {
        prefetch_index_nta(record, DISTANCE + line * 64);
    }
}

/// Written out, because the compiler does not inline the same chain of adapters into its callers.
struct Samples<'a> {
    rest: &'a [u8],
    layouts: &'a Layouts,
}

impl<'a> Iterator for Samples<'a> {
    type Item = Sample<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Sample<'a>> {
        loop {
            let (header, record) = RecordHeader::frame(self.rest, self.layouts.order)?;
            self.rest = &self.rest[record.len()..];
            read_ahead(record);
            if header.kind == kind::SAMPLE
                && let Some(sample) = self.layouts.sample(record)
            {
                return Some(sample);
            }
        }
    }
}
