//! One sample, the same from every vendor.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};

use linesight_hardware::Access;
use linesight_perfdata::{self as perfdata, CONTEXT_MAX, CpuMode, Words};

use super::SampleKind;

/// The fields that most queries read. It borrows the mapped file for the rest.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub time: Option<u64>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
    pub mode: CpuMode,
    pub ip: u64,
    pub address: Option<NonZeroU64>,
    pub physical_address: Option<NonZeroU64>,
    /// The events that this sample stands for; for the timer, nanoseconds.
    pub period: u64,
    /// The latency in cycles. Hardware writes 0 where it measured nothing.
    pub latency: Option<NonZeroU32>,
    /// The parts of that which SPE spent waiting to issue, and on translation.
    pub issue_latency: Option<NonZeroU16>,
    pub translation_latency: Option<NonZeroU16>,
    pub access: Access,
    pub kind: SampleKind,
    /// Whether a tick may have come another way, so that the thread never used this address.
    pub is_guess: bool,
    /// Whether its latency counts towards a cost.
    pub is_weighed: bool,
    /// The nanoseconds of a tick's period that were spent waiting for memory.
    pub waiting: u32,
    pub event: u16,
    /// The record that it came from. Samples decoded from a trace have none.
    pub record: Option<perfdata::Sample<'a>>,
    /// The user frames, where the kernel sent them later in a record of their own.
    pub deferred_frames: Words<'a>,
}

impl<'a> Sample<'a> {
    #[inline]
    pub fn address(&self) -> Option<u64> {
        self.address.map(u64::from)
    }

    /// The latency in cycles, if it is the sample's own. A tick only borrows one from a probe.
    #[inline]
    pub fn measured_latency(&self) -> Option<u32> {
        self.latency.filter(|_| !self.kind.is_tick()).map(u32::from)
    }

    /// The cycles of all the accesses that it stands for.
    #[inline]
    pub fn weighted_latency(&self) -> u64 {
        // Loads and stores come in no order, so a branch would often be guessed wrong.
        let cycles = self.latency.map_or(0, u32::from) * u32::from(self.is_weighed);
        self.period.saturating_mul(cycles.into())
    }

    #[inline]
    pub fn raw(&self) -> Option<&'a [u8]> {
        self.record?.raw()
    }

    #[inline]
    pub fn callchain(&self) -> impl Iterator<Item = u64> + use<'a> {
        let own = self.record.map(|record| record.callchain()).unwrap_or_default();
        own.chain((!self.deferred_frames.is_empty()).then_some(CONTEXT_MAX))
            .chain(self.deferred_frames)
    }
}
