//! Says why a heap could not be tracked.

use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use linesight_binary::Binary;

use crate::preload::Barrier;
use crate::preload::protocol::allocator;
use crate::refusal::Refusal;

/// Entry points of jemalloc and mimalloc as Redis and Rust programs link them, beside libc's `malloc`.
const PREFIXED_ALLOCATORS: [&str; 4] =
    ["je_malloc", "_rjem_malloc", "_rjem_mallocx", "mi_malloc_aligned"];

/// A shorter wait is lost in the cost of tracking itself.
const NOTICEABLE: Duration = Duration::from_millis(100);

/// What kept tracking from following some heap blocks. The text gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Untracked {
    #[error(
        "heap blocks get no allocation site, because a running process can't be tracked, nor can \
         whole CPUs. To get them, use `linesight record -- COMMAND` without -p, -t, -a or -C"
    )]
    Attached,
    #[error("heap blocks get no allocation site: {0}")]
    Unavailable(Refusal),
    #[error("heap blocks of {0:?} get no allocation site, because it is {cause}. {remedy}", cause = .1.cause(), remedy = .1.remedy())]
    Barred(PathBuf, Barrier),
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
        "heap blocks of {0:?} get no allocation site once it has entered seccomp, which could kill \
         it for being tracked. Turn its sandbox off"
    )]
    Sandboxed(PathBuf),
    #[error(
        "heap blocks of {0:?} get no allocation site: it started without linesight's LD_PRELOAD, \
         as another user, with file capabilities or in a container. Run linesight on it directly"
    )]
    Unreached(PathBuf),
    #[error(
        "linesight was held up for {0:.1?} while the program allocated, so blocks from before then \
         have no allocation site. Leave a CPU free for linesight"
    )]
    Lost(Duration),
    #[error(
        "the program allocated faster than linesight could follow, so its threads waited for \
         {0:.1?} in all. --no-heap runs it at full speed, without allocation sites"
    )]
    Outrun(Duration),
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
pub fn warnings(programs: &[Program], lost_nanoseconds: u64, waited: Duration) -> Vec<Untracked> {
    let lost = Duration::from_nanos(lost_nanoseconds);
    let mut warnings = Vec::from_iter(match lost.is_zero() {
        true => (waited >= NOTICEABLE).then_some(Untracked::Outrun(waited)),
        false => Some(Untracked::Lost(lost)),
    });
    for cause in programs.iter().filter_map(cause) {
        if warnings.iter().all(|said| mem::discriminant(said) != mem::discriminant(&cause)) {
            warnings.push(cause);
        }
    }
    warnings
}

fn cause(program: &Program) -> Option<Untracked> {
    let path = program.path.clone()?;
    let cause = match program.allocator {
        Some(allocator::BUILT_IN) => Untracked::BuiltIn,
        Some(allocator::SANITIZER) => Untracked::Sanitizer,
        Some(allocator::SANDBOXED) => Untracked::Sandboxed,
        Some(_) => {
            has_prefixed_allocator(&Binary::open(&path).ok()?).then_some(Untracked::BuiltIn)?
        }
        None => match Barrier::of(&path) {
            Some(barrier) => return Some(Untracked::Barred(path, barrier)),
            None => Untracked::Unreached,
        },
    };
    Some(cause(path))
}

fn has_prefixed_allocator(binary: &Binary) -> bool {
    binary.functions().iter().any(|symbol| PREFIXED_ALLOCATORS.contains(&symbol.name))
}
