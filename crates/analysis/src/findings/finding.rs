//! A verdict as plain data, which every view can show.

use itertools::Itertools;

use crate::{Condition, Cost, SourceLine};

/// One problem with one piece of data, and what to change.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub kind: Kind,
    /// How sure that is.
    pub confidence: Confidence,
    /// The data, named as the `object` key names it.
    pub objects: Vec<String>,
    /// The fields concerned, where they have names.
    pub fields: Vec<String>,
    /// The sums over the samples that show the problem.
    pub cost: Cost,
    /// Their part of all the selected samples' cost, from 0 to 1.
    pub share: f64,
    /// The accesses, costliest first.
    pub sites: Vec<Site>,
    /// The measurements that the verdict rests on.
    pub evidence: Vec<Fact>,
    /// One change, with code in backticks.
    pub advice: String,
    /// Selects the data's samples, for a closer look.
    pub conditions: Vec<Condition>,
}

impl Finding {
    /// The lines that make the accesses, costliest first.
    pub fn sources(&self) -> Vec<&SourceLine> {
        self.sites.iter().filter_map(|site| site.source.as_ref()).unique().collect()
    }
}

/// The problems that can be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Threads conflict on different bytes of a cache line.
    FalseSharing,
    /// Threads conflict on the same bytes.
    TrueSharing,
    /// Few bytes of each fetched line are used.
    SparseLayout,
    /// The data is served by another NUMA node's memory.
    RemoteMemory,
    /// The data's addresses need page table walks.
    TlbMisses,
    /// The data is served by memory rather than a cache.
    CacheMisses,
    /// Much time goes to accesses that jump about in data too large for a cache.
    ScatteredAccess,
}

impl Kind {
    /// The name in JSON and CSV.
    pub fn name(self) -> &'static str {
        self.labels().0
    }

    /// The name for people.
    pub fn title(self) -> &'static str {
        self.labels().1
    }

    pub(crate) fn is_sharing(self) -> bool {
        matches!(self, Self::FalseSharing | Self::TrueSharing)
    }

    fn labels(self) -> (&'static str, &'static str) {
        match self {
            Self::FalseSharing => ("false_sharing", "False sharing"),
            Self::TrueSharing => ("true_sharing", "True sharing"),
            Self::SparseLayout => ("sparse_layout", "Sparse layout"),
            Self::RemoteMemory => ("remote_memory", "Remote memory"),
            Self::TlbMisses => ("tlb_misses", "TLB misses"),
            Self::CacheMisses => ("cache_misses", "Cache misses"),
            Self::ScatteredAccess => ("scattered_access", "Scattered access"),
        }
    }
}

/// How far the evidence goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Confidence {
    /// It fits the problem, but a harmless cause could leave the same traces.
    Possible,
    /// It rules the harmless causes out.
    Confirmed,
}

impl Confidence {
    /// The name in every format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Possible => "possible",
            Self::Confirmed => "confirmed",
        }
    }
}

/// Accesses to one part of the data from one place in the code.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Bytes from the start of the record, or of the cache line where no type is known.
    pub offset: Option<u64>,
    /// The field there.
    pub field: Option<String>,
    /// Whether the accesses write.
    pub writes: bool,
    /// The thread, where that matters.
    pub thread: Option<String>,
    /// The user's own line.
    pub source: Option<SourceLine>,
    /// The function, or the binary where it has no symbols.
    pub function: Option<String>,
    /// The sums over their samples.
    pub cost: Cost,
}

/// One measurement. It reads as its amount and then its label: `82% from RAM`.
#[derive(Clone, Debug)]
pub struct Fact {
    /// The name in JSON.
    pub name: &'static str,
    /// What was measured.
    pub amount: Amount,
    /// The words that follow the amount.
    pub label: String,
}

impl Fact {
    /// See the fields.
    pub fn new(name: &'static str, amount: Amount, label: impl Into<String>) -> Self {
        Self { name, amount, label: label.into() }
    }
}

/// A number with its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// A part of a whole, from 0 to 1.
    Share(f64),
    /// A size.
    Bytes(u64),
    /// A number of things, which the label names.
    Count(u64),
    /// A latency.
    Cycles(u64),
    /// A time.
    Nanoseconds(u64),
}
