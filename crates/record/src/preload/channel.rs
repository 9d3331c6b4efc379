//! The reading end of the channel that [`protocol`](super::protocol) describes.
//!
//! System V memory needs no descriptor, path or `/proc`, and goes away with its last user. The
//! program can write anything into it, so nothing read from it is trusted.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::time::Duration;

use super::backlog::{Backlog, Event};
use super::clock::{Clock, Stamp};
use super::protocol::{CHUNK_WORDS, CHUNKS, CLOSED, Channel, HOLDER_SHIFT, NAP, tick};

const SHM_NORESERVE: i32 = 0o10000;

pub struct Receiver {
    id: i32,
    channel: *const Channel,
    /// How many words of each chunk have been read.
    read: Vec<usize>,
}

impl Receiver {
    pub fn new(uses_counter: bool) -> io::Result<Self> {
        let flags = libc::IPC_CREAT | SHM_NORESERVE | 0o600;
        // SAFETY: these calls touch no existing memory. Linux still lets others attach to a
        // segment that is marked for removal.
        let receiver = unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, size_of::<Channel>(), flags);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let address = libc::shmat(id, std::ptr::null(), 0);
            let error = io::Error::last_os_error();
            libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
            if address as isize == -1 {
                return Err(error);
            }
            Self { id, channel: address.cast(), read: vec![0; CHUNKS] }
        };
        let namespace = std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino());
        receiver.channel().pid_namespace.store(namespace, Relaxed);
        receiver.channel().uses_counter.store(uses_counter.into(), Relaxed);
        receiver.channel().key.store(RandomState::new().hash_one(()), Relaxed);
        Ok(receiver)
    }

    /// What the shim needs to attach.
    pub fn address(&self) -> String {
        format!("{}:{:016x}", self.id, self.channel().key.load(Relaxed))
    }

    pub fn settings(&self) -> &tick::Settings {
        &self.channel().settings
    }

    /// Tells threads that wait for room that it will come.
    pub fn show_progress(&self, replayed: Stamp) {
        self.channel().waiting.progress.store(replayed, Relaxed);
    }

    /// How long threads have waited for room, in all.
    pub fn waited(&self) -> Duration {
        Duration::from_nanos(self.channel().waiting.naps.load(Relaxed).saturating_mul(NAP))
    }

    fn channel(&self) -> &Channel {
        // SAFETY: the segment has that size, holds only atomics, and is attached until `drop`.
        unsafe { &*self.channel }
    }

    /// Moves every finished event to the backlog, and adds one for each spell of dropped events.
    pub fn drain(&mut self, backlog: &mut Backlog, clock: &Clock) {
        for chunk in 0..CHUNKS {
            self.read[chunk] = self.drain_chunk(chunk, backlog);
        }
        for (priority, since) in self.channel().dropping_since.iter().enumerate() {
            let since = since.swap(0, SeqCst);
            if since != 0 {
                // Read after the reset, so that it is later than any decision to drop.
                std::sync::atomic::fence(SeqCst);
                backlog.push(Event::gap(since, clock.now(), priority));
            }
        }
    }

    /// Returns where the next read starts.
    fn drain_chunk(&self, chunk: usize, backlog: &mut Backlog) -> usize {
        let state = &self.channel().states[chunk].0;
        let seen = state.load(Acquire);
        if seen == 0 {
            return 0;
        }
        let (holder, length) = ((seen >> HOLDER_SHIFT) as u32, seen as u32 as usize);
        let words = &self.channel().chunks[chunk];
        let fresh = words.get(self.read[chunk]..length.min(CHUNK_WORDS)).unwrap_or_default();
        backlog.push(fresh.iter().map(|word| word.load(Relaxed)));
        // A thread that is killed in the middle of an event never unlocks its chunk.
        let is_free = holder == 0 || fresh.is_empty() && is_gone(holder);
        let emptied = is_free && state.compare_exchange(seen, 0, AcqRel, Relaxed).is_ok();
        if emptied { 0 } else { length }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        for since in &self.channel().dropping_since {
            since.store(CLOSED, Relaxed);
        }
        // SAFETY: no reference to the segment outlives `self`.
        unsafe { libc::shmdt(self.channel.cast()) };
    }
}

/// Whether the process has exited and been waited for.
pub fn is_gone(pid: u32) -> bool {
    // SAFETY: signal 0 is never sent.
    let failed = unsafe { libc::kill(pid as i32, 0) } != 0;
    failed && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}
