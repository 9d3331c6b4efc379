//! Finds the block of memory that each sample fell in.
//!
//! The shim, preloaded into the program, sends every allocation through a channel. Here the
//! events are replayed in time order, interleaved with the samples, and only the blocks that a
//! sample falls in are kept. All times in the interface are those of [`crate::clock`].

mod live;
mod process;
mod replay;
mod sites;
mod table;
mod untracked;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use linesight_perfdata::additions::machine::Untracked;
pub use process::Holder;
use replay::Replay;

use crate::preload::{self, Backlog, Clock, Preload, Stamp, protocol};

/// How often the channel is emptied at least, in nanoseconds.
const DRAIN_INTERVAL: u64 = 2_000_000;

/// What is left to do when a recording ends.
pub struct Finished {
    /// The last heap addition.
    pub payload: Vec<u8>,
    /// What could not be tracked, each cause once.
    pub warnings: Vec<Untracked>,
}

/// Something that the kernel reported about a process.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ProcessChange {
    Forked { parent: u32 },
    Execed { program: Option<PathBuf> },
    Sampled { address: u64 },
    ThreadExited { tid: u32 },
    Gone,
}

/// Joins one recording's samples with its program's allocations.
pub struct Tracker {
    preload: Preload,
    /// The launched program, until it is seen to start.
    program: Option<PathBuf>,
    backlog: Backlog,
    /// The channel has given up every event before this time.
    drained: u64,
    notices: BinaryHeap<Reverse<(u64, u32, ProcessChange)>>,
    /// Processes whose main thread has exited. Their other threads may run on.
    exiting: Vec<u32>,
    replay: Replay,
}

impl Tracker {
    /// Prepares to track `program`, which must then be started with [`Self::environment`].
    pub fn start(program: &OsStr) -> Result<Self, Untracked> {
        let clock = Clock::new();
        Ok(Self {
            preload: Preload::new(protocol::VARIABLE, &clock)
                .map_err(|refusal| Untracked::Unavailable { reason: refusal.to_string() })?,
            program: preload::locate(program),
            backlog: Backlog::default(),
            drained: 0,
            notices: BinaryHeap::new(),
            exiting: Vec::new(),
            replay: Replay::new(clock),
        })
    }

    /// The variables to set in the program's environment. They keep what the user has set.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        self.preload.environment()
    }

    /// Asks for the block that held `address` at `time` to be kept.
    pub fn sampled(&mut self, pid: u32, time: u64, address: u64) {
        self.notices.push(Reverse((time, pid, ProcessChange::Sampled { address })));
    }

    /// Notes a new process, which inherits its parent's blocks.
    pub fn forked(&mut self, pid: u32, parent: u32, time: u64) {
        self.exiting.retain(|&exiting| exiting != pid);
        self.notices.push(Reverse((time, pid, ProcessChange::Forked { parent })));
    }

    /// Notes that a process has replaced its program, and so lost its blocks.
    pub fn execed(&mut self, pid: u32, time: u64) {
        self.exiting.retain(|&exiting| exiting != pid);
        let launched = self.program.take();
        let is_launched = launched.is_some();
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).ok().or(launched);
        if is_launched {
            self.replay.launched(pid);
        }
        self.notices.push(Reverse((time, pid, ProcessChange::Execed { program })));
    }

    /// Notes that a thread has exited.
    pub fn exited(&mut self, pid: u32, tid: u32, time: u64) {
        if pid == tid {
            self.exiting.push(pid);
        } else {
            self.notices.push(Reverse((time, pid, ProcessChange::ThreadExited { tid })));
        }
    }

    /// Empties the channel, and joins everything before `up_to`. A sample that is handed in after
    /// that, with an earlier time, finds its block only if the block is still live.
    pub fn advance(&mut self, up_to: u64) {
        self.join(up_to);
        let is_due = up_to > self.drained || crate::clock::now() > self.drained + DRAIN_INTERVAL;
        // Past its limit the backlog stops growing, and the program waits for room in the channel.
        if is_due && !self.backlog.is_full() {
            self.drain();
            self.join(up_to);
        }
    }

    /// The block that holds `address`. Advances to `time`, but does not keep the block.
    pub fn holder(&mut self, pid: u32, address: u64, time: u64) -> Option<Holder> {
        self.advance(time);
        self.replay.holder(pid, address, time)
    }

    /// What has been learnt since the last call, as the payload of a heap addition.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        Some(self.replay.take().encode()).filter(|payload| !payload.is_empty())
    }

    /// How long the program's threads have waited for room in the channel, in all.
    pub fn waited(&self) -> Duration {
        self.preload.receiver.waited()
    }

    /// Joins all that is left. Processes that run on stop sending.
    pub fn finish(mut self) -> Finished {
        self.join(self.drained);
        self.drain();
        self.join(self.drained);
        let (heap, warnings) = self.replay.finish(self.program);
        Finished { payload: heap.encode(), warnings }
    }

    fn drain(&mut self) {
        let gone: Vec<u32> = self.exiting.extract_if(.., |pid| preload::is_gone(*pid)).collect();
        self.drained = self.replay.clock_mut().synchronize();
        self.notices
            .extend(gone.into_iter().map(|pid| Reverse((self.drained, pid, ProcessChange::Gone))));
        self.preload.receiver.drain(&mut self.backlog, self.replay.clock());
    }

    fn join(&mut self, up_to: u64) {
        let up_to = up_to.min(self.drained);
        while self.notices.peek().is_some_and(|Reverse((time, ..))| *time <= up_to)
            && let Some(Reverse((time, pid, notice))) = self.notices.pop()
        {
            let now = self.replay_events(time);
            match notice {
                ProcessChange::Forked { parent } => self.replay.fork(pid, parent, now),
                ProcessChange::Execed { program } => self.replay.exec(pid, program, now),
                ProcessChange::Sampled { address } => self.replay.keep(pid, address, now),
                ProcessChange::ThreadExited { tid } => self.replay.end_thread(pid, tid, now),
                ProcessChange::Gone => self.replay.end_process(pid, now),
            }
        }
        self.replay_events(up_to);
    }

    /// Returns `time` as the events are stamped.
    fn replay_events(&mut self, time: u64) -> Stamp {
        let stamp = self.replay.clock().stamp_of(time);
        self.backlog.release(stamp, |released| self.replay.apply(released));
        self.replay.deepest_site.inspect(|&frames| self.preload.receiver.limit_sites(frames));
        self.preload.receiver.show_progress(stamp);
        stamp
    }
}
