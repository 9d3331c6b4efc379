//! What was wrong with a recording that could still be read.

use std::fmt;

/// A place in a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// Bytes from the start.
    pub offset: u64,
    /// The N of `data.N`, in a recording that is a directory.
    pub file: Option<u32>,
    /// The offset is within what the file's compressed records expand to.
    pub decompressed: bool,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "offset {0} ({0:#x})", self.offset)?;
        if self.decompressed {
            write!(f, " of the decompressed data")?;
        }
        self.file.map_or(Ok(()), |file| write!(f, " in data.{file}"))
    }
}

/// Something that was skipped or is missing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The recorder has not finished the file.
    #[error(
        "the recording is unfinished at {end}: its recorder was killed or is still running; \
         read all that it had written"
    )]
    Unfinished {
        /// The end of the last whole record.
        end: Position,
    },
    /// The file ends before its records do.
    #[error("the recording is cut short at {at}; read what comes before")]
    Cut {
        /// The end of the last whole record.
        at: Position,
    },
    /// Some bytes are not records.
    #[error("the recording is damaged at {at}; skipped {bytes} bytes")]
    Damaged {
        /// The first of them.
        at: Position,
        /// How many there are before the next record or the end.
        bytes: u64,
    },
    /// The damage beyond the first few places.
    #[error("the recording is damaged in {places} more places; skipped {bytes} bytes there")]
    MoreDamage {
        /// How many places.
        places: u64,
        /// Their total length.
        bytes: u64,
    },
    /// The zstd stream is broken, and nothing after the break can be decoded.
    #[error("the compressed data is damaged at {at}; read what comes before")]
    Compression {
        /// The record that holds the break.
        at: Position,
    },
    /// Records of types that perf did not have when this was written.
    #[error("skipped {count} unknown record(s), the first of type {kind} at {first}")]
    UnknownRecords {
        /// How many.
        count: u64,
        /// The type of the first.
        kind: u32,
        /// Where the first is.
        first: Position,
    },
    /// Samples that have the id of no event, or whose fields do not fit in them.
    #[error("skipped {count} damaged sample(s) that match no recorded event, the first at {first}")]
    UnreadableSamples {
        /// How many.
        count: u64,
        /// Where the first is.
        first: Position,
    },
    /// Parts of the description of the machine are unreadable.
    #[error(
        "{count} header section(s) are cut short or damaged, the first at {first}; \
         event names, build ids or facts about the machine may be missing"
    )]
    Features {
        /// How many.
        count: u64,
        /// Where the first is, or should be.
        first: Position,
    },
    /// Additions of a kind or version that this release does not know.
    #[error(
        "skipped {count} addition(s) written by a newer linesight, the first at {first}; \
         upgrade to use them"
    )]
    NewerAdditions {
        /// How many.
        count: u64,
        /// Where the first is.
        first: Position,
    },
    /// Additions of which some pieces are missing.
    #[error("skipped {count} incomplete linesight addition(s), the first at {first}")]
    IncompleteAdditions {
        /// How many.
        count: u64,
        /// Where the first is.
        first: Position,
    },
}

/// Counts things of one sort, so that any number of them make one warning.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    count: u64,
    first: Position,
}

impl Tally {
    pub fn add(&mut self, at: Position) {
        self.merge(Self { count: 1, first: at });
    }

    pub fn merge(&mut self, later: Self) {
        if self.count == 0 {
            self.first = later.first;
        }
        self.count += later.count;
    }

    pub fn warning(self, make: impl FnOnce(u64, Position) -> Warning) -> Option<Warning> {
        (self.count > 0).then(|| make(self.count, self.first))
    }
}
