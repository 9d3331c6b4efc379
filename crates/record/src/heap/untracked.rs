//! Says why a heap could not be tracked.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, mem};

use linesight_binary::Binary;

use super::protocol::allocator;

/// Entry points of jemalloc and mimalloc as Rust programs link them, beside libc's `malloc`.
const PREFIXED_ALLOCATORS: [&str; 3] = ["_rjem_malloc", "_rjem_mallocx", "mi_malloc_aligned"];

/// Why some heap blocks have no allocation site. The text gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Untracked {
    #[error(
        "heap blocks get no allocation site, because a running process can't be tracked. \
         To get them, start the program with `linesight record -- COMMAND`"
    )]
    Attached,
    #[error("heap blocks get no allocation site: that needs x86-64 or AArch64, and glibc")]
    Platform,
    #[error(
        "heap blocks get no allocation site: the tracking library could not be written ({0}). \
         Set TMPDIR to a writable directory from which programs may run"
    )]
    Library(io::Error),
    #[error(
        "heap blocks get no allocation site: System V shared memory was refused ({0}). \
         Allow shmget and shmat, and segments of 129 MiB (sysctl kernel.shmmax)"
    )]
    Channel(io::Error),
    #[error(
        "heap blocks of {0:?} get no allocation site, because it is statically linked. \
         Link it dynamically to get them"
    )]
    Static(PathBuf),
    #[error(
        "heap blocks of {0:?} get no allocation site, because it is setuid or setgid, and so \
         ignores LD_PRELOAD. Profile a copy without that bit"
    )]
    Setuid(PathBuf),
    #[error("heap blocks of {0:?} get no allocation site: that needs a 64-bit build for glibc")]
    Foreign(PathBuf),
    #[error(
        "heap blocks of {0:?} get no allocation site, because it has an allocator built in. \
         Build it with the system's allocator, or link the allocator as a shared library"
    )]
    BuiltIn(PathBuf),
    #[error(
        "heap blocks of {0:?} get no allocation site, because a sanitizer has replaced its \
         allocator. Build it without -fsanitize"
    )]
    Sanitizer(PathBuf),
    #[error(
        "heap blocks of {0:?} get no allocation site: it started without linesight's LD_PRELOAD, \
         as another user, with file capabilities or in a container. Run linesight on it directly"
    )]
    Unreached(PathBuf),
    #[error(
        "for {0:.1?} the program allocated faster than linesight could follow, so blocks from \
         before then have no allocation site. Leave a CPU free for linesight"
    )]
    Lost(Duration),
}

/// A program that a process ran.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Program {
    /// `None` if it was gone before the recorder could look.
    pub path: Option<PathBuf>,
    /// What the shim reported, if it ran.
    pub allocator: Option<u64>,
}

/// The first example of each cause.
pub fn warnings(programs: &[Program], lost_nanoseconds: u64) -> Vec<Untracked> {
    let lost = Duration::from_nanos(lost_nanoseconds);
    let mut warnings = Vec::from_iter((!lost.is_zero()).then_some(Untracked::Lost(lost)));
    for cause in programs.iter().filter_map(cause) {
        if warnings.iter().all(|said| mem::discriminant(said) != mem::discriminant(&cause)) {
            warnings.push(cause);
        }
    }
    warnings
}

fn cause(program: &Program) -> Option<Untracked> {
    let path = program.path.clone()?;
    let binary = Binary::open(&path).ok();
    let cause = match (program.allocator, binary) {
        (Some(allocator::BUILT_IN), _) => Untracked::BuiltIn,
        (Some(allocator::SANITIZER), _) => Untracked::Sanitizer,
        (Some(_), binary) => has_prefixed_allocator(&binary?).then_some(Untracked::BuiltIn)?,
        (None, _) if is_setuid(&path) => Untracked::Setuid,
        (None, None) => Untracked::Unreached,
        (None, Some(binary)) => match binary.section(".interp") {
            None => Untracked::Static,
            Some(name) if is_64_bit_glibc(&name.bytes) => Untracked::Unreached,
            Some(_) => Untracked::Foreign,
        },
    };
    Some(cause(path))
}

fn has_prefixed_allocator(binary: &Binary) -> bool {
    binary.functions().iter().any(|symbol| PREFIXED_ALLOCATORS.contains(&symbol.name))
}

fn is_setuid(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
}

fn is_64_bit_glibc(interpreter: &[u8]) -> bool {
    let name = String::from_utf8_lossy(interpreter);
    name.contains("ld-linux-x86-64") || name.contains("ld-linux-aarch64")
}

/// The file that `execvp` would run.
pub fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let directories = env::var_os("PATH")?;
    env::split_paths(&directories).map(|it| it.join(program)).find(|path| path.is_file())
}
