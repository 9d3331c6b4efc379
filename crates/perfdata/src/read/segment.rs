//! A stretch of records: a file's data section, a `data.N` file, or what either decompresses to.

use std::ops::Range;

use super::storage::Storage;
use crate::Position;

#[derive(Debug)]
pub(super) struct Segment {
    pub storage: Storage,
    /// Where in `storage` the records are.
    pub records: Range<usize>,
    /// How warnings name the start of `storage`.
    pub origin: Position,
}

impl Segment {
    /// A segment that holds nothing but records.
    pub fn whole(storage: Storage, origin: Position) -> Self {
        Self { records: 0..storage.len(), storage, origin }
    }

    /// Everything up to the end of the records, so that offsets stay those of the file.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.storage[..self.records.end]
    }

    pub fn position(&self, offset: usize) -> Position {
        Position { offset: offset as u64, ..self.origin }
    }
}

/// Where a record begins.
#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub segment: usize,
    pub offset: usize,
}
