//! Counts of every sample in a recording, whatever the query selects.

use linesight_perfdata::additions::timer::Certainty;
use rustc_hash::FxHashSet;

use crate::profile::{Fold, Located, Span};

/// How many samples there are of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All samples.
    pub samples: u64,
    /// Those of memory accesses. The rest caught other instructions, and no table counts them.
    pub accesses: u64,
    /// The accesses that have a data address.
    pub with_address: u64,
    /// The accesses whose latency was measured.
    pub with_latency: u64,
    /// Timer samples at a branch target, which may have come from another instruction.
    pub uncertain: u64,
    /// Timer samples whose address is that of the next node in a chain of pointers.
    pub inferred: u64,
}

impl Counts {
    /// Whether most accesses have no address, so that little can be said about data.
    pub fn lacks_addresses(&self) -> bool {
        self.with_address < self.accesses / 2
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.samples += other.samples;
        self.accesses += other.accesses;
        self.with_address += other.with_address;
        self.with_latency += other.with_latency;
        self.uncertain += other.uncertain;
        self.inferred += other.inferred;
    }
}

#[derive(Default)]
pub struct Census {
    pub counts: Counts,
    pub span: Span,
    /// Each sampled process and thread.
    pub tasks: FxHashSet<(u32, u32)>,
    /// Samples of one thread come in runs, which spares most look-ups.
    last_task: Option<(u32, u32)>,
}

impl Fold<'_> for Census {
    #[inline]
    fn add(&mut self, at: &Located) {
        let (sample, counts) = (at.sample, &mut self.counts);
        let is_access = sample.access.op.is_some();
        counts.samples += 1;
        counts.accesses += u64::from(is_access);
        counts.with_address += u64::from(is_access && sample.address().is_some());
        counts.with_latency += u64::from(is_access && sample.latency.is_some());
        if let Some(blamed) = at.timer_detail().and_then(|detail| detail.blamed) {
            counts.uncertain += u64::from(blamed.certainty == Certainty::Uncertain);
            counts.inferred += u64::from(blamed.certainty == Certainty::Inferred);
        }
        self.span.add(at);
        let task = sample.pid.zip(sample.tid);
        if task != self.last_task {
            self.last_task = task;
            self.tasks.extend(task);
        }
    }

    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.span.merge(other.span);
        self.tasks.extend(other.tasks);
    }
}
