//! Lets a thread that allocates much keep a chunk of the heap's channel to itself until it is
//! full. Its events then need no atomic operation, and are written in short forms.

use core::arch::asm;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, compiler_fence};

use crate::protocol::{CHUNK_WORDS, Channel, Chunk, HOLDER_SHIFT, SMALL};
use crate::protocol::{counter, entry, event, place_of};
use crate::reuse::{RECENT, Recent, Reuse};
use crate::{clock, system};

/// A run of frees or of blocks gets a new stamp after at most about this many words.
const STAMP_SPACING: usize = 32;
/// In words. The recorder has read these lines, so writing to one must wait for its core.
const PREFETCH_DISTANCE: usize = 128;
/// The end of a chunk is kept for what has been held back, and for one more short event.
const RESERVE: usize = 6 * (RECENT + 4);

/// Each thread has one place here, by the hash of its thread pointer. They must lie in memory that
/// is wiped in the child of a fork.
pub type Leases = [Lease; 64];

// SAFETY: a lease is valid when zeroed.
static NONE: Leases = unsafe { core::mem::zeroed() };
static LEASES: AtomicPtr<Leases> = AtomicPtr::new((&raw const NONE).cast_mut());
/// For how many words one stamp serves a run of small blocks. Reading the clock is a large part of
/// a block's cost. One that is dated early does no harm unless something else had its memory
/// meanwhile, and without other threads that would have been a free in this very chunk.
static STAMP_LIFE: AtomicUsize = AtomicUsize::new(STAMP_SPACING);

#[repr(align(64))]
pub struct Lease {
    /// The holder's thread pointer, or 0. It is one more while the holder writes, so that a signal
    /// handler that interrupts it goes another way.
    holder: AtomicUsize,
    chunk: AtomicPtr<Chunk>,
    channel: AtomicPtr<Channel>,
    /// A copy of the chunk's, whose line the recorder keeps reading.
    state: AtomicU64,
    /// Up to which length of the chunk a block or a free needs nothing but its short form.
    plain_until: AtomicUsize,
    /// The last block's first word, and up to which length it may serve further blocks.
    stamp: AtomicU64,
    stamp_until: AtomicUsize,
    reuse: UnsafeCell<Reuse>,
}

// SAFETY: only the holder's pen touches `reuse`.
unsafe impl Sync for Lease {}

/// From now on leases are kept in `leases`. With `None`, all are forgotten.
pub fn keep_in(leases: Option<&'static Leases>) {
    LEASES.store(core::ptr::from_ref(leases.unwrap_or(&NONE)).cast_mut(), Relaxed);
}

/// Call before the program starts a thread.
pub fn expect_threads() {
    STAMP_LIFE.store(0, Relaxed);
    Pen::get().inspect(|pen| pen.lease.stamp_until.store(0, Relaxed));
}

#[inline(always)]
fn lease_of(leases: &Leases, thread: usize) -> &Lease {
    &leases[place_of(thread as u64, leases.len())]
}

#[inline(always)]
fn leases() -> &'static Leases {
    // SAFETY: the pointer is always to lasting leases.
    unsafe { &*LEASES.load(Relaxed) }
}

/// Makes `chunk`, which the calling thread has locked, its own. Fails if its place is taken.
pub fn take(channel: &'static Channel, chunk: &'static Chunk) -> bool {
    let (leases, thread) = (leases(), system::thread_pointer());
    let lease = lease_of(leases, thread);
    let is_taken = !core::ptr::eq(leases, &NONE)
        && lease.holder.compare_exchange(0, thread + 1, Acquire, Relaxed).is_ok();
    if is_taken {
        lease.chunk.store(core::ptr::from_ref(chunk).cast_mut(), Relaxed);
        lease.channel.store(core::ptr::from_ref(channel).cast_mut(), Relaxed);
        let mut pen = Pen { lease, thread, chunk, state: chunk.state.load(Relaxed) };
        lease.state.store(pen.state, Relaxed);
        if !pen.reuse().is_on() {
            pen.start_window();
        }
    }
    is_taken
}

/// Reports a block if there is nothing else to do, as is nearly always so. This calls nothing, and
/// so saves few registers. Otherwise use [`Pen::allocated`].
#[inline(always)]
pub fn allocated_plainly(address: usize, size: usize, key: u64) -> bool {
    let Some(mut pen) = Pen::get() else { return false };
    pen.is_plain() && {
        pen.reuse().count();
        let Lease { stamp, stamp_until, .. } = pen.lease;
        if pen.length() >= stamp_until.load(Relaxed) || size as u64 > SMALL {
            stamp.store(entry::first_word(counter(), entry::BLOCK), Relaxed);
            stamp_until.store(pen.length() + STAMP_LIFE.load(Relaxed), Relaxed);
        }
        pen.put_block(stamp.load(Relaxed), address, size, key);
        true
    }
}

/// The same for a free, and [`Pen::freeing`].
#[inline(always)]
pub fn freeing_plainly(address: usize) -> bool {
    let Some(mut pen) = Pen::get() else { return false };
    let is_stamp_due = (pen.length() + 1).is_multiple_of(STAMP_SPACING);
    pen.is_plain() && !is_stamp_due && {
        pen.put_free(address);
        true
    }
}

/// How many blocks the calling thread has made in its present window, or 0 if it has no lease.
#[inline(always)]
pub fn blocks_in_window() -> u32 {
    Pen::get().map_or(0, |mut pen| pen.reuse().allocations())
}

/// The calling thread's chunk, while it writes there.
pub struct Pen {
    lease: &'static Lease,
    thread: usize,
    chunk: &'static Chunk,
    state: u64,
}

impl Pen {
    /// `None` if the thread has no lease, or has been interrupted while it wrote.
    #[inline(always)]
    pub fn get() -> Option<Self> {
        let thread = system::thread_pointer();
        let lease = lease_of(leases(), thread);
        if lease.holder.load(Relaxed) != thread {
            return None;
        }
        lease.holder.store(thread + 1, Relaxed);
        compiler_fence(SeqCst);
        // A signal handler that forks in the middle of a write leaves the child a wiped lease.
        // SAFETY: leases are forgotten before the channel goes.
        let chunk = unsafe { lease.chunk.load(Relaxed).as_ref() }?;
        Some(Self { lease, thread, chunk, state: lease.state.load(Relaxed) })
    }

    #[inline(always)]
    fn length(&self) -> usize {
        self.state as u32 as usize
    }

    #[inline(always)]
    fn has_room_for(&self, count: usize) -> bool {
        self.length() + count <= CHUNK_WORDS - RESERVE
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.length() < self.lease.plain_until.load(Relaxed)
    }

    /// The thread's recent blocks. Only one result may be in use at a time.
    #[inline(always)]
    fn reuse(&mut self) -> &'static mut Reuse {
        // SAFETY: a lease has one pen at a time.
        unsafe { &mut *self.lease.reuse.get() }
    }

    /// Appends a free, a stamp or an event. The next block then needs a new stamp.
    #[inline(always)]
    fn put(&mut self, count: usize, words: impl IntoIterator<Item = u64>) {
        self.lease.stamp_until.store(0, Relaxed);
        self.append(count, words);
    }

    #[inline(always)]
    fn append(&mut self, count: usize, words: impl IntoIterator<Item = u64>) {
        let ahead = self.length() + PREFETCH_DISTANCE;
        prefetch_to_write(self.chunk.words.as_ptr().wrapping_add(ahead));
        if self.length() + count <= CHUNK_WORDS {
            self.chunk.fill(self.length()..self.length() + count, words);
            self.state += count as u64;
            self.lease.state.store(self.state, Relaxed);
            self.chunk.state.store(self.state, Release);
        }
    }

    /// Appends `count` words, if there is room.
    #[inline(always)]
    pub fn write(&mut self, count: usize, words: impl IntoIterator<Item = u64>) -> bool {
        self.has_room_for(count) && {
            self.put(count, words);
            true
        }
    }

    /// Reports a block in the short form, or says that it must be sent in full.
    #[inline(always)]
    pub fn allocated(mut self, address: usize, size: usize, key: u64) -> bool {
        if !self.has_room_for(0) {
            return false;
        }
        if self.reuse().count() {
            drop(self);
            next_window();
            return false;
        }
        // A large block would be pushed out by any other that overlaps it.
        if self.reuse().is_on() && size as u64 <= SMALL {
            if self.reuse().revives(address, size as u32, key) {
                return true;
            }
            let old = self.reuse().remember(address, size as u32, key);
            self.own_up(old);
        }
        self.put_block(entry::first_word(clock::now(), entry::BLOCK), address, size, key);
        true
    }

    #[inline(always)]
    fn put_block(&mut self, first_word: u64, address: usize, size: usize, key: u64) {
        let block = (address as u64) << entry::SIZE_BITS | size as u64;
        self.append(3, [first_word, block, key]);
    }

    /// Reports a free in the short form, if there is room.
    #[inline(always)]
    pub fn freeing(mut self, address: usize) -> bool {
        if !self.has_room_for(0) {
            return false;
        }
        if self.reuse().is_on()
            && let Some(recent) = self.reuse().at(address)
        {
            if !core::mem::replace(&mut recent.is_freed, true) {
                return true;
            }
            // It was freed before, so another block has had the address since.
            let old = core::mem::take(recent);
            self.own_up(old);
        }
        self.put_free(address);
        if self.length().is_multiple_of(STAMP_SPACING) {
            self.put(1, [entry::first_word(clock::now(), entry::STAMP)]);
        }
        true
    }

    #[inline(always)]
    fn put_free(&mut self, address: usize) {
        self.put(1, [address as u64 & !entry::FORM | entry::FREE]);
    }

    /// Sends what has been held back about a block.
    #[inline(always)]
    fn own_up(&mut self, Recent { address, key, is_freed, blocks, bytes, .. }: Recent) {
        if is_freed {
            self.put_free(address);
        }
        if blocks > 0 {
            let first = entry::first_word(clock::now(), entry::EVENT);
            let header = entry::header(event::FLEETING, 3, self.state >> HOLDER_SHIFT);
            self.put(5, [first, header, key, blocks.into(), bytes.into()]);
        }
    }

    /// Decides whether to hold frees back from now on.
    fn start_window(&mut self) {
        // SAFETY: leases are forgotten before the channel goes.
        let channel = unsafe { self.lease.channel.load(Relaxed).as_ref() };
        self.reuse().start_window(clock::now(), channel.map_or(0, |it| it.hurry.load(Relaxed)));
        let is_plain = !self.reuse().is_on() && clock::USES_COUNTER.load(Relaxed);
        self.lease.plain_until.store(if is_plain { CHUNK_WORDS - RESERVE } else { 0 }, Relaxed);
        self.lease.stamp_until.store(0, Relaxed);
    }

    /// Ends the lease and unlocks the chunk.
    #[cold]
    pub fn give_back(mut self) {
        self.reuse().forget_all().for_each(|recent| self.own_up(recent));
        self.put(1, [entry::first_word(clock::now(), entry::STAMP)]);
        self.chunk.state.store(self.length() as u64, Release);
        self.thread = 0;
    }
}

#[cold]
#[inline(never)]
fn next_window() {
    let Some(mut pen) = Pen::get() else { return };
    pen.reuse().forget_all().for_each(|recent| pen.own_up(recent));
    pen.start_window();
}

impl Drop for Pen {
    #[inline(always)]
    fn drop(&mut self) {
        self.lease.holder.store(self.thread, Release);
    }
}

#[inline(always)]
fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and changes nothing.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
