//! The writing end of the channels to the recorder.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16, AtomicU64};

use crate::protocol::{self, CHUNK_WORDS, CHUNKS, CLOSED, Channel, HOLDER_SHIFT, NAP, Priority};
use crate::protocol::{allocator, event, tick};
use crate::{next, site, system, ticks};

const ORDINARY_CHUNKS: usize = CHUNKS / 4 * 3;
/// After this many naps without progress, the recorder is taken to be stopped or dead.
const PATIENCE: u64 = 1_000_000_000 / NAP;
/// Stands for the id of a process whose samples carry another id.
const FOREIGN: u64 = u64::MAX;

static TRIED: AtomicBool = AtomicBool::new(false);
static HEAP: AtomicPtr<Channel> = AtomicPtr::new(null_mut());
static TICKS: AtomicPtr<Channel> = AtomicPtr::new(null_mut());
/// The process's id, on a page that the kernel zeroes in the child of any kind of fork.
static PID: AtomicPtr<AtomicU64> = AtomicPtr::new(null_mut());

/// This process's way into a channel.
#[derive(Clone, Copy)]
pub struct Writer {
    channel: &'static Channel,
    pid: u64,
}

impl Writer {
    /// The heap's, or `None` if that is not being tracked.
    #[inline(always)]
    pub fn get() -> Option<Self> {
        Self::to(published(&HEAP).or_else(connect_early)?)
    }

    /// The signal source's, once connected.
    pub fn for_ticks() -> Option<Self> {
        Self::to(published(&TICKS)?)
    }

    #[inline(always)]
    fn to(channel: &'static Channel) -> Option<Self> {
        // SAFETY: `open` points `PID` at a lasting page before any channel is used.
        let cached = unsafe { &*PID.load(Relaxed) };
        let pid = match cached.load(Relaxed) {
            0 => identify(channel, cached),
            pid => pid,
        };
        (pid != FOREIGN).then_some(Self { channel, pid })
    }

    pub fn pid(self) -> u64 {
        self.pid
    }

    pub fn settings(self) -> &'static tick::Settings {
        &self.channel.settings
    }

    /// False once the recording is over.
    pub fn is_open(self) -> bool {
        self.channel.dropping_since[Priority::Essential as usize].load(Relaxed) != CLOSED
    }

    /// False while events of this priority are dropped, so that none need be prepared.
    #[inline(always)]
    pub fn accepts(self, priority: Priority) -> bool {
        self.channel.dropping_since[priority as usize].load(Relaxed) == 0
    }

    /// Writes an event, or returns false and leaves the recorder to learn of the loss.
    #[inline(always)]
    pub fn send(self, priority: Priority, kind: u8, arguments: &[u64]) -> bool {
        self.send_all(priority, kind, arguments.len(), arguments.iter().copied())
    }

    /// The same, with `count` arguments that need not lie together.
    #[inline(always)]
    pub fn send_all(
        self,
        priority: Priority,
        kind: u8,
        count: usize,
        arguments: impl Iterator<Item = u64>,
    ) -> bool {
        if !self.accepts(priority) {
            return false;
        }
        let words = count + 2;
        let hints = &self.channel.current;
        // A forked child has its parent's thread pointer.
        let thread = (system::thread_pointer() as u64 ^ self.pid).wrapping_mul(site::MULTIPLIER);
        let hint = &hints[(thread >> 48) as usize % hints.len()];
        let chunk = usize::from(hint.load(Relaxed)) % CHUNKS;
        let usual = self.lock(chunk, CHUNK_WORDS - words);
        let Some((chunk, length)) = usual.or_else(|| self.lock_another(priority, words, hint))
        else {
            return false;
        };
        let slots = &self.channel.chunks[chunk][length..length + words];
        slots[0].store(self.now(), Relaxed);
        slots[1].store(u64::from(kind) | (count as u64) << 8 | self.pid << 32, Relaxed);
        for (slot, argument) in slots[2..].iter().zip(arguments) {
            slot.store(argument, Relaxed);
        }
        self.channel.states[chunk].0.store((length + words) as u64, Release);
        true
    }

    /// Locks a chunk that is free and no longer than `longest`. Returns it and its length.
    #[inline(always)]
    fn lock(self, chunk: usize, longest: usize) -> Option<(usize, usize)> {
        let state = &self.channel.states[chunk].0;
        let length = state.load(Relaxed);
        let locked = length | self.pid << HOLDER_SHIFT;
        (length <= longest as u64
            && state.compare_exchange(length, locked, Acquire, Relaxed).is_ok())
        .then_some((chunk, length as usize))
    }

    /// Prefers an empty chunk, which no other thread is using, and the lowest, which is in memory.
    #[cold]
    fn lock_another(
        self,
        priority: Priority,
        words: usize,
        hint: &AtomicU16,
    ) -> Option<(usize, usize)> {
        let count = if priority == Priority::Essential { CHUNKS } else { ORDINARY_CHUNKS };
        let first = |longest| (0..count).find_map(|chunk| self.lock(chunk, longest));
        let any = || first(0).or_else(|| first(CHUNK_WORDS - words));
        let found = any().or_else(|| self.wait_for(any));
        match found {
            Some((chunk, _)) => hint.store(chunk as u16, Relaxed),
            None => {
                let since = &self.channel.dropping_since[priority as usize];
                let _earlier_loss = since.compare_exchange(0, self.now(), Release, Relaxed);
            }
        }
        found
    }

    /// One lost `free` puts every block in doubt, which is worse than a pause. A lost tick is not.
    fn wait_for<T>(self, room: impl Fn() -> Option<T>) -> Option<T> {
        let is_heap = core::ptr::eq(self.channel, HEAP.load(Relaxed));
        let nobody_gave_up =
            || self.accepts(Priority::Ordinary) && self.accepts(Priority::Essential);
        let waiting = &self.channel.waiting;
        let (mut progress, mut naps) = (0, 0);
        while is_heap && naps < PATIENCE && nobody_gave_up() {
            system::sleep(NAP);
            waiting.naps.fetch_add(1, Relaxed);
            if let Some(found) = room() {
                return Some(found);
            }
            let before = core::mem::replace(&mut progress, waiting.progress.load(Relaxed));
            naps = if progress == before { naps + 1 } else { 0 };
        }
        None
    }

    #[inline(always)]
    pub fn now(self) -> u64 {
        match self.channel.uses_counter.load(Relaxed) {
            0 => system::monotonic(),
            _ => protocol::counter(),
        }
    }
}

#[inline(always)]
fn published(channel: &AtomicPtr<Channel>) -> Option<&'static Channel> {
    // SAFETY: the pointer is null or an attached segment, which is never detached.
    unsafe { channel.load(Acquire).as_ref() }
}

#[cold]
fn identify(channel: &Channel, cached: &AtomicU64) -> u64 {
    let ours = channel.pid_namespace.load(Relaxed);
    let foreign = system::pid_namespace().is_some_and(|namespace| namespace != ours);
    let pid = if foreign { FOREIGN } else { system::pid() };
    cached.store(pid, Relaxed);
    pid
}

/// Attaches on first use, since other libraries' constructors allocate before ours runs. But a
/// sanitizer allocates while it starts, when the libc functions that it wraps can't be called yet.
#[cold]
fn connect_early() -> Option<&'static Channel> {
    if next::allocator() == allocator::SANITIZER { None } else { connect() }
}

/// Attaches to the channels and announces the program, once. Returns the heap's.
pub fn connect() -> Option<&'static Channel> {
    if TRIED.load(Relaxed) || system::environment().is_none() {
        return None;
    }
    TRIED.store(true, Relaxed);
    // First, since the recorder must hear of an exec before the new program's blocks.
    if let Some(writer) = open(tick::VARIABLE) {
        TICKS.store(core::ptr::from_ref(writer.channel).cast_mut(), Release);
        ticks::start();
    }
    let writer = open(protocol::VARIABLE)?;
    let address = core::ptr::from_ref(writer.channel).cast_mut();
    let allocator = next::allocator();
    writer.send(Priority::Essential, event::START, &[allocator, address as u64]);
    if allocator == allocator::SANITIZER {
        return None;
    }
    HEAP.store(address, Release);
    Some(writer.channel)
}

/// Ends this process's blocks, and follows no more until it execs.
#[cold]
pub fn stop_tracking() {
    // A child of `vfork` shares its parent's memory.
    if let Some(writer) = Writer::get().filter(|writer| writer.pid == system::pid()) {
        let channel = HEAP.swap(null_mut(), Relaxed);
        writer.send(Priority::Essential, event::START, &[allocator::SANDBOXED, channel as u64]);
    }
}

/// Attaches to the channel whose id and key are in an environment variable.
fn open(variable: &str) -> Option<Writer> {
    let value = |entry: &'static [u8]| entry.strip_prefix(variable.as_bytes())?.strip_prefix(b"=");
    let text = str::from_utf8(system::environment()?.find_map(value)?).ok()?;
    let (id, key) = text.split_once(':')?;
    let channel = attach(id.parse().ok()?, u64::from_str_radix(key, 16).ok()?)?;
    if PID.load(Relaxed).is_null() {
        PID.store(core::ptr::from_ref(page_wiped_on_fork()?).cast_mut(), Relaxed);
    }
    Writer::to(channel)
}

fn attach(id: usize, key: u64) -> Option<&'static Channel> {
    // SAFETY: the kernel picks a free address. Any segment has a first word, and one that starts
    // with the key is our channel.
    unsafe {
        let address = system::call(system::SHMAT, [id, 0, 0]).ok()?;
        if (address as *const u64).read_volatile() == key {
            const MADV_DONTDUMP: usize = 16;
            let advice = [address, size_of::<Channel>(), MADV_DONTDUMP];
            let _only_core_dumps_care = system::call(system::MADVISE, advice);
            return Some(&*(address as *const Channel));
        }
        system::call(system::SHMDT, [address]).ok()?;
    }
    None
}

fn page_wiped_on_fork() -> Option<&'static AtomicU64> {
    const PRIVATE_ANONYMOUS: usize = 0x22;
    const MADV_WIPEONFORK: usize = 18;
    let request = [0, 8, system::PROT_READ_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0];
    // SAFETY: the page is new, zeroed and never unmapped.
    unsafe {
        let page = system::call(system::MMAP, request).ok()?;
        system::call(system::MADVISE, [page, 8, MADV_WIPEONFORK]).ok()?;
        Some(&*(page as *const AtomicU64))
    }
}
