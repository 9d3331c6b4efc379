//! Where a recording's bytes are kept: in its own file, or else in a temporary one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::{Deref, Range};

use memmap2::{Advice, Mmap};
use tempfile::{SpooledData, SpooledTempFile};

use crate::Error;

/// A spool stays in memory up to this size.
const MAX_IN_MEMORY: usize = 1 << 20;
pub(super) const COPY_BUFFER: usize = 256 << 10;

#[derive(Debug)]
pub(super) enum Storage {
    Mapped(Mmap),
    Memory(Vec<u8>),
}

impl Storage {
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: recorders only add to a file and rewrite its header and features, which are
        // copied out on opening. Every read is checked against the length mapped here, so records
        // overwritten in spite of that give wrong values at worst. A file truncated meanwhile
        // raises SIGBUS, as `Recording::open` documents.
        unsafe { Mmap::map(file) }.map(Self::Mapped)
    }

    /// Copies a stream to its end.
    pub fn spool(mut reader: impl Read) -> Result<Self, Error> {
        let mut spool = Spool::new();
        let mut buffer = vec![0; COPY_BUFFER];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return spool.finish(),
                Ok(len) => spool.write(&buffer[..len])?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Maps a range's pages with one call, which costs less than faulting them in.
    pub fn populate(&self, range: Range<usize>) {
        if let Self::Mapped(map) = self {
            // Kernels before 5.14 refuse, and then the faults do the same work.
            _ = map.advise_range(Advice::PopulateRead, range.start, range.len());
        }
    }
}

impl Deref for Storage {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Memory(bytes) => bytes,
        }
    }
}

/// A temporary file with no name, so that nothing is left behind however the process ends.
pub(super) struct Spool(SpooledTempFile);

impl Spool {
    pub fn new() -> Self {
        Self(SpooledTempFile::new(MAX_IN_MEMORY))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        (self.0.write_all(bytes))
            .map_err(|cause| Error::Spool { directory: tempfile::env::temp_dir(), cause })
    }

    pub fn finish(self) -> Result<Storage, Error> {
        Ok(match self.0.into_inner() {
            SpooledData::InMemory(bytes) => Storage::Memory(bytes.into_inner()),
            SpooledData::OnDisk(file) => Storage::map(&file)?,
        })
    }
}
