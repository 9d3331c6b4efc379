//! What the shim and the recorder agree on. Both compile this file.
//!
//! A channel is one System V shared memory segment for all processes of a recording. It is cut
//! into chunks. A writer locks a chunk, reads the clock, appends one event and unlocks it; if the
//! chunk is locked or full it takes another. So each chunk is in time order, and the recorder
//! merges them. If all are full, a heap event waits for as long as the recorder makes progress.
//! A thread that allocates much keeps its chunk locked until it is full.
//!
//! An event that ends a block is written before the block is given back, and one that starts a
//! block before the program sees it. A writer that is slow to finish therefore holds up nothing
//! that depends on its event.

use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

#[path = "ticks/protocol.rs"]
pub mod tick;

/// The environment variable that holds the heap channel's `ID:KEY`, the latter in hexadecimal.
pub const VARIABLE: &str = "LINESIGHT_CHANNEL";

/// A channel takes just under 2 MiB of the program's address space.
pub const CHUNKS: usize = 60;
/// Room for an event of 4,096 words. A power of two would put all chunks' states in one cache set.
pub const CHUNK_WORDS: usize = 4096 + 256;
/// Larger heap blocks are [`Priority::Essential`].
pub const SMALL: u64 = 4096;
/// A thread measures its rate of allocation over about this many blocks.
pub const WINDOW: u32 = 1024;

#[repr(C)]
pub struct Channel {
    /// Random. A program can outlive its recording, and the id may then be another user's.
    pub key: AtomicU64,
    /// Nonzero if events are stamped with [`counter`], else with `CLOCK_MONOTONIC_RAW`.
    pub uses_counter: AtomicU64,
    /// The inode of the recorder's pid namespace. Process ids mean nothing outside it.
    pub pid_namespace: AtomicU64,
    /// For each priority, since when its events are being dropped, or 0. The recorder resets it,
    /// or sets it to [`CLOSED`].
    pub dropping_since: [AtomicU64; 2],
    /// The most frames that a new site may have. The recorder lowers it if there are too many.
    pub deepest_site: AtomicU64,
    /// A thread is in a hurry if it makes [`WINDOW`] blocks within this difference of timestamps.
    pub hurry: AtomicU64,
    pub settings: tick::Settings,
    pub waiting: Waiting,
    /// The chunk that each thread last wrote to. Only a hint, so threads may share one.
    pub current: [AtomicU16; 1024],
    pub chunks: [Chunk; CHUNKS],
}

/// What threads that wait for room use. It changes often, so it lies apart from what every event
/// reads.
#[repr(C, align(128))]
pub struct Waiting {
    /// The timestamp up to which the recorder has replayed events.
    pub progress: AtomicU64,
    /// For how many nanoseconds threads have slept because all chunks were full.
    pub waited: AtomicU64,
    /// A futex. A writer sets it when the channel is filling up, and the recorder clears it.
    pub bell: AtomicU32,
}

/// The recording is over.
pub const CLOSED: u64 = u64::MAX;

#[repr(C, align(128))]
pub struct Chunk {
    /// Its length in words and, from bit [`HOLDER_SHIFT`], the process that has locked it.
    pub state: AtomicU64,
    pub words: [AtomicU64; CHUNK_WORDS],
}
pub const HOLDER_SHIFT: u32 = 32;

/// Part of the channel is kept for essential events, so a flood of small blocks costs only those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Ordinary,
    Essential,
}

/// The forms of what a chunk holds. The lowest bits of the first word tell them apart, and the
/// others hold a timestamp. The short forms belong to the process of the last full event.
pub mod entry {
    pub const FORM: u64 = 3;
    pub const FORM_BITS: u32 = 2;

    /// The short form of `FREE`: the address alone, with no timestamp. Reading the clock is half
    /// the cost of an event, so it counts as of the next timestamp in its chunk.
    pub const FREE: u64 = 0;
    /// The short form of `ALLOCATE`: then the address over [`SIZE_BITS`] of size, then the key.
    pub const BLOCK: u64 = 1;
    pub const SIZE_BITS: u32 = 16;
    /// A full event: then its [`header`], then its arguments.
    pub const EVENT: u64 = 2;
    /// A timestamp alone.
    pub const STAMP: u64 = 3;

    #[inline(always)]
    pub fn first_word(stamp: u64, form: u64) -> u64 {
        stamp << FORM_BITS | form
    }

    #[inline(always)]
    pub fn header(kind: u8, arguments: usize, pid: u64) -> u64 {
        u64::from(kind) | (arguments as u64) << 8 | pid << 32
    }
}

/// The heap's events, and their arguments.
pub mod event {
    /// A program has started: its [`allocator`](super::allocator), the channel's address.
    pub const START: u8 = 1;
    /// Defines a call stack: its key, then return addresses from the innermost.
    pub const SITE: u8 = 2;
    /// Address, size, site key.
    pub const ALLOCATE: u8 = 3;
    /// Address.
    pub const FREE: u8 = 4;
    /// Address, size, site key.
    pub const MAP: u8 = 5;
    /// Address, size, site key.
    pub const MAP_SHARED: u8 = 6;
    /// Address, size. Size 0 means the whole mapping that starts there.
    pub const UNMAP: u8 = 7;
    /// Address, size, thread id.
    pub const STACK: u8 = 8;
    /// Address, size, thread id, an address in the module.
    pub const THREAD_LOCAL: u8 = 9;
    /// A site has made blocks that no sample needs: its key, their number, their bytes.
    pub const FLEETING: u8 = 10;
}

/// Whose `malloc` a program calls.
pub mod allocator {
    /// A shared library's, which the shim follows.
    pub const SHARED: u64 = 0;
    /// The executable's own, whose calls never reach the shim.
    pub const BUILT_IN: u64 = 1;
    /// A sanitizer's, which must see its real callers.
    pub const SANITIZER: u64 = 2;
    /// Any, in a program that starts over because it has entered seccomp.
    pub const SANDBOXED: u64 = 3;
    /// Any, in a program that starts over because it needed the channel's address space.
    pub const CRAMPED: u64 = 4;
}

/// A place for `word` in a table of `length` places, a power of two. Multiplying by 2^64 over the
/// golden ratio spreads consecutive numbers, so an address first loses the bits that are all zero.
#[inline(always)]
pub fn place_of(word: u64, length: usize) -> usize {
    ((word >> 4).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - length.ilog2())) as usize
}

/// The CPU's constant-rate counter, or 0 on an architecture that has no shim.
#[inline(always)]
pub fn counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    return unsafe { core::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: Linux lets user space read the virtual counter, and it touches no memory.
        unsafe { core::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    0
}
