//! Why a recording could not be used at all. Lesser trouble is a [`Warning`](crate::Warning).

use std::io;
use std::path::PathBuf;

/// A failure to open or add to a recording. Messages leave it to the caller to name the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There are no bytes at all.
    #[error("it is empty, so its recorder wrote nothing; record again")]
    Empty,
    /// It is some other kind of file.
    #[error("it is not a perf.data recording: {0}")]
    NotARecording(&'static str),
    /// The part without which no record can be understood is unusable.
    #[error("its header is cut short or damaged ({0}); copy or record it again")]
    Header(&'static str),
    /// It is the `data` file of a directory, without the files that hold the samples.
    #[error("it is one part of a `perf record --threads` directory; give the directory instead")]
    PartOfDirectory,
    /// A temporary file could not be written.
    #[error(
        "cannot write a temporary copy in {}: {cause}; set TMPDIR to a writable directory with \
         room for the uncompressed recording",
        directory.display()
    )]
    Spool {
        /// Where temporary files go.
        directory: PathBuf,
        /// What went wrong there.
        cause: io::Error,
    },
    /// The compressed data grows more than any real recording does.
    #[error(
        "its compressed data expands more than {limit} times, which no real recording does; \
         record again without -z"
    )]
    Expansion {
        /// The greatest ratio allowed.
        limit: u64,
    },
    /// [`append`](crate::append) was given a pipe's form, or an unfinished or damaged file.
    #[error("only a whole, finished perf.data file can be added to")]
    NotAppendable,
}
