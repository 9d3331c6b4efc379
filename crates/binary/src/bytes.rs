//! Shared, immutable bytes, and the one place where files are opened.

use std::fs::{self, File};
use std::ops::{Deref, Range};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use memmap2::Mmap;

/// Part of a mapped file, or an inflated section. Clones share the memory.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub(crate) fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..owner.as_ref().len(), owner: Arc::new(owner) }
    }

    pub(crate) fn map(path: &Path) -> io::Result<Self> {
        let file = open_regular(path)?;
        // SAFETY: the mapping is read-only. Linkers and package managers replace a binary with a
        // new file, because running programs have it mapped as we do. `cp` does not, and a read of
        // what it has cut off raises SIGBUS, which is for the program to handle.
        Ok(Self::new(unsafe { Mmap::map(&file) }?))
    }

    pub(crate) fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self { owner: self.owner.clone(), range: start..end })
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new([])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.range.len())
    }
}

// SAFETY: the owner is a mapping, vector or array behind an `Arc` that never lends it mutably, so
// the bytes stay where they are when a `Bytes` moves.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone has the same owner and range.
unsafe impl gimli::CloneStableDeref for Bytes {}

/// Opens a path that came from a recording, and so may be anything by now. Opening a FIFO would
/// wait for a writer, and opening a device can have effects.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}
