//! Follows every process of a recording through the shim's events and the kernel's notices,
//! which arrive in time order.

use std::path::PathBuf;
use std::time::Duration;

use linesight_perfdata::additions::heap::Heap;
use linesight_perfdata::additions::machine::Untracked;
use rustc_hash::{FxHashMap, FxHashSet};

use super::live::{Live, Origin};
use super::process::{Holder, Output, TrackedProcess};
use super::untracked::{self, Program};
use crate::preload::protocol::{Channel, Priority, SMALL, allocator, event};
use crate::preload::{Change, Clock, Event, GAP, Released, Stamp};

/// The cache misses of this many changes are overlapped.
const LOOKAHEAD: usize = 32;

pub struct Replay {
    processes: FxHashMap<u32, Box<TrackedProcess>>,
    /// What each process runs, and whether anything depends on how well that was tracked.
    programs: FxHashMap<u32, (Program, bool)>,
    /// The programs that were sampled or launched, and have ended.
    notable: Vec<Program>,
    launched: Option<u32>,
    /// The sampled processes whose heap was followed.
    tracked: FxHashSet<u32>,
    /// For each priority, until when its events are incomplete.
    incomplete_until: [Stamp; 2],
    lost_nanoseconds: u64,
    /// The most frames that new sites may have, once a program has had too many.
    pub deepest_site: Option<usize>,
    /// Holds what `output` does not.
    untold: Heap,
    output: Output,
}

impl Replay {
    pub fn new(clock: Clock) -> Self {
        Self {
            processes: FxHashMap::default(),
            programs: FxHashMap::default(),
            notable: Vec::new(),
            launched: None,
            tracked: FxHashSet::default(),
            incomplete_until: [0; 2],
            lost_nanoseconds: 0,
            deepest_site: None,
            untold: Heap::default(),
            output: Output { clock, blocks: Vec::new(), outbox: Default::default() },
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.output.clock
    }

    pub fn clock_mut(&mut self) -> &mut Clock {
        &mut self.output.clock
    }

    pub fn apply(&mut self, released: Released) {
        match released {
            Released::Changes { pid, changes } => self.change(pid, changes),
            Released::Event(event) => self.apply_event(event),
        }
    }

    fn change(&mut self, pid: u32, changes: &[Change]) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        for some in changes.chunks(LOOKAHEAD) {
            process.prefetch(some.iter().map(|change| change.address));
            for &Change { stamp: now, address, key, size, is_free, .. } in some {
                if is_free {
                    process.free(address, now, &mut self.output);
                } else if is_followed(self.incomplete_until, size.into(), now) {
                    process.allocate([address, size.into(), key], now, &mut self.output);
                }
            }
        }
    }

    fn apply_event(&mut self, Event { stamp: now, kind, pid, arguments }: Event) {
        match (kind, arguments) {
            (event::START, &[allocator, channel]) => {
                return self.start(pid, allocator, channel, now);
            }
            (GAP, &[until, priority]) => return self.gap(now, until, priority),
            _ => {}
        }
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let output = &mut self.output;
        let is_whole = now > self.incomplete_until[Priority::Essential as usize];
        match (kind, arguments) {
            (event::MAP | event::MAP_SHARED, &[address, size, key]) if is_whole => {
                process.map(kind, [address, size, key], now, output);
            }
            (event::ALLOCATE, &[address, size, key])
                if is_followed(self.incomplete_until, size, now) =>
            {
                process.allocate([address, size, key], now, output);
            }
            (event::FREE, &[address]) => process.free(address, now, output),
            (event::FLEETING, &[key, blocks, bytes]) => process.count_fleeting(key, blocks, bytes),
            (event::UNMAP, &[address, size]) => process.unmap(address, size, now, output),
            (event::SITE, [key, frames @ ..]) => {
                let lower = process.define_site(*key, output.clock.time_of(now), frames);
                self.deepest_site = lower.into_iter().chain(self.deepest_site).min();
            }
            (event::STACK, &[address, size, tid]) => {
                let origin = Origin::Stack { tid: tid as u32 };
                process.insert(Live::new(address, size, now, origin), output);
            }
            (event::THREAD_LOCAL, &[address, size, tid, module]) => {
                let origin = Origin::ThreadLocal { tid: tid as u32, module };
                process.insert(Live::new(address, size, now, origin), output);
            }
            _ => {}
        }
    }

    fn start(&mut self, pid: u32, allocator: u64, channel: u64, now: Stamp) {
        self.end_blocks(pid, now);
        self.programs.entry(pid).or_default().0.allocator = Some(allocator);
        let mut process = Box::new(TrackedProcess::new(pid, now));
        let channel = Live::new(channel, size_of::<Channel>() as u64, now, Origin::Profiler);
        process.insert(channel, &mut self.output);
        self.processes.insert(pid, process);
    }

    /// Any block may have been freed during a gap, so all that it could affect end as it begins.
    fn gap(&mut self, from: Stamp, until: Stamp, priority: u64) {
        let is_essential = priority != Priority::Ordinary as u64;
        let counted = self.incomplete_until.into_iter().fold(from, Ord::max).min(until);
        let priority = if is_essential { Priority::Essential } else { Priority::Ordinary };
        self.incomplete_until[priority as usize] = until;
        let end = if is_essential {
            TrackedProcess::end_all_blocks
        } else {
            TrackedProcess::end_small_blocks
        };
        self.processes.values_mut().for_each(|process| end(process, from, &mut self.output));
        let [from, counted, until] = [from, counted, until].map(|at| self.clock().time_of(at));
        self.lost_nanoseconds = self.lost_nanoseconds.saturating_add(until.saturating_sub(counted));
        self.untold.lost.push(from..until);
    }

    /// The next program of this process is the one that the user named.
    pub fn launched(&mut self, pid: u32) {
        self.launched = Some(pid);
    }

    pub fn fork(&mut self, pid: u32, parent: u32, now: Stamp) {
        self.end_process(pid, now);
        if let Some((program, _)) = self.programs.get(&parent) {
            self.programs.insert(pid, (program.clone(), false));
        }
        if let Some(parent) = self.processes.get(&parent) {
            self.processes.insert(pid, Box::new(parent.fork(pid, now)));
        }
    }

    pub fn exec(&mut self, pid: u32, path: Option<PathBuf>, now: Stamp) {
        self.end_process(pid, now);
        let is_launched = self.launched.take_if(|launched| *launched == pid).is_some();
        self.programs.insert(pid, (Program { path, allocator: None }, is_launched));
    }

    pub fn end_thread(&mut self, pid: u32, tid: u32, now: Stamp) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.end_thread(tid, now, &mut self.output);
        }
    }

    pub fn end_process(&mut self, pid: u32, now: Stamp) {
        self.end_blocks(pid, now);
        self.end_program(pid);
    }

    fn end_blocks(&mut self, pid: u32, now: Stamp) {
        if let Some(process) = self.processes.remove(&pid) {
            process.end(now, &mut self.output);
        }
    }

    fn end_program(&mut self, pid: u32) {
        if let Some((program, true)) = self.programs.remove(&pid)
            && !self.notable.contains(&program)
        {
            self.notable.push(program);
        }
    }

    pub fn holder(&mut self, pid: u32, address: u64, time: u64) -> Option<Holder> {
        self.processes.get_mut(&pid)?.holder(address, self.output.clock.stamp_of(time))
    }

    pub fn keep(&mut self, pid: u32, address: u64, now: Stamp) {
        if let Some((program, is_notable)) = self.programs.get_mut(&pid) {
            *is_notable = true;
            if program.allocator == Some(allocator::SHARED) && self.tracked.insert(pid) {
                self.untold.tracked.push(pid);
            }
        }
        if let Some(process) = self.processes.get_mut(&pid) {
            process.keep(address, now, &mut self.output);
        }
    }

    /// What the file has not been told yet.
    pub fn take(&mut self) -> Heap {
        Heap {
            blocks: std::mem::take(&mut self.output.blocks),
            sites: std::mem::take(&mut self.output.outbox.sites),
            ..std::mem::take(&mut self.untold)
        }
        .without_repeats()
    }

    /// `unseen` is the launched program, if the kernel never reported its start. It reports
    /// nothing about a program that gains privileges.
    pub fn finish(mut self, unseen: Option<PathBuf>) -> (Heap, Vec<Untracked>) {
        if self.programs.is_empty() && self.notable.is_empty() {
            self.notable.push(Program { path: unseen, allocator: None });
        }
        self.processes.drain().for_each(|(_, process)| process.retire(&mut self.output));
        let mut running: Vec<u32> = self.programs.keys().copied().collect();
        running.sort_unstable();
        running.into_iter().for_each(|pid| self.end_program(pid));
        let mut causes =
            untracked::causes(&self.notable, Duration::from_nanos(self.lost_nanoseconds));
        causes.extend(
            self.deepest_site.map(|frames| Untracked::ManyStacks { frames: frames as u64 }),
        );
        (self.take(), causes)
    }
}

/// A block that starts during a gap may also end in it, unseen.
#[inline(always)]
fn is_followed(incomplete_until: [Stamp; 2], size: u64, now: Stamp) -> bool {
    let [ordinary, essential] = incomplete_until.map(|until| now > until);
    essential && (ordinary || size > SMALL)
}
