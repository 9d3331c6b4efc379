//! Puts the events between two samples in order, and takes out the blocks that no sample can be in.
//!
//! Most blocks are freed by the thread that made them, within microseconds. Unless a sample comes
//! in between, all that matters of such a block is that its site made one more.

use std::ops::Range;

use super::clock::Stamp;
use super::protocol::{event, place_of};

/// The recorder's own kind of event: events were dropped. Its arguments are until when, and the
/// priority of those events.
pub const GAP: u8 = u8::MAX;

/// What a sieve lets through.
pub enum Released<'a> {
    Event(Event<'a>),
    /// One process's events that came in the short forms, one after the other.
    Changes {
        pid: u32,
        changes: &'a [Change],
    },
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub stamp: Stamp,
    pub kind: u8,
    pub pid: u32,
    pub arguments: &'a [u64],
}

/// The start of a heap block, or a free, which has neither size nor key.
#[derive(Clone, Copy)]
pub struct Change {
    pub stamp: Stamp,
    pub address: u64,
    pub key: u64,
    pub size: u16,
    pub is_free: bool,
    pid: u32,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Short,
    TakenOut,
    /// It stands in for a full event while events are sorted, and `key` is that event's index.
    Full,
}

impl Change {
    fn new(stamp: Stamp, pid: u32, form: Form) -> Self {
        Self { stamp, address: 0, key: 0, size: 0, is_free: false, pid, form }
    }
}

struct FullEvent {
    kind: u8,
    arguments: Range<usize>,
}

/// The blocks of one site that have been taken out.
#[derive(Clone, Copy, Default)]
struct Fleeting {
    key: u64,
    blocks: u64,
    bytes: u64,
    pid: u32,
}

pub(super) struct Sieve {
    held: Vec<Change>,
    full: Vec<FullEvent>,
    arguments: Vec<u64>,
    /// Where the current run's events start among the held ones.
    run_start: usize,
    /// By the hash of an address, where its last allocation may be among the held ones.
    recent: Box<[u32; 1024]>,
    /// By the hash of a key, and then those that another key has pushed out.
    fleeting: Box<[Fleeting; 256]>,
    pushed_out: Vec<Fleeting>,
    has_fleeting: bool,
}

impl Default for Sieve {
    fn default() -> Self {
        Self {
            held: Vec::new(),
            full: Vec::new(),
            arguments: Vec::new(),
            run_start: 0,
            recent: Box::new([0; _]),
            fleeting: Box::new([Fleeting::default(); _]),
            pushed_out: Vec::new(),
            has_fleeting: false,
        }
    }
}

#[inline(always)]
fn slot<T, const N: usize>(table: &mut [T; N], word: u64) -> &mut T {
    &mut table[place_of(word, N)]
}

impl Sieve {
    /// Only within one run is it sure that a free comes after an allocation.
    pub fn start_run(&mut self) {
        self.run_start = self.held.len();
    }

    #[inline(always)]
    pub fn allocate(&mut self, stamp: Stamp, pid: u32, address: u64, size: u16, key: u64) {
        *slot(&mut self.recent, address) = self.held.len() as u32;
        self.held.push(Change { address, size, key, ..Change::new(stamp, pid, Form::Short) });
    }

    #[inline(always)]
    pub fn free(&mut self, stamp: Stamp, pid: u32, address: u64) {
        let index = *slot(&mut self.recent, address) as usize;
        let is_its_block = |held: &&mut Change| {
            held.address == address && !held.is_free && held.form == Form::Short
        };
        let block =
            self.held.get_mut(index).filter(is_its_block).filter(|_| index >= self.run_start);
        let Some(block) = block else {
            let free = Change { address, is_free: true, ..Change::new(stamp, pid, Form::Short) };
            return self.held.push(free);
        };
        let Change { size, key, .. } = *block;
        block.form = Form::TakenOut;
        let counted = slot(&mut self.fleeting, key);
        if (counted.key, counted.pid) != (key, pid) {
            self.pushed_out.extend(Some(*counted).filter(|it| it.blocks > 0));
            (*counted, self.has_fleeting) = (Fleeting { key, pid, blocks: 0, bytes: 0 }, true);
        }
        counted.blocks += 1;
        counted.bytes += u64::from(size);
        // This keeps them in the cache. Those further down go later.
        if index + 1 == self.held.len() {
            self.held.pop();
        }
    }

    #[inline(never)]
    pub fn other(&mut self, Event { stamp, kind, pid, arguments }: Event) {
        let start = self.arguments.len();
        self.arguments.extend_from_slice(arguments);
        self.held
            .push(Change { key: self.full.len() as u64, ..Change::new(stamp, pid, Form::Full) });
        self.full.push(FullEvent { kind, arguments: start..self.arguments.len() });
    }

    /// Hands over what is left in time order, and then what was taken out, as of `now`.
    pub fn empty(&mut self, now: Stamp, mut apply: impl FnMut(Released)) {
        self.held.retain(|held| held.form != Form::TakenOut);
        // Stable, and quick on runs that are already sorted.
        self.held.sort_by_key(|held| held.stamp);
        let go_together = |a: &Change, b: &Change| {
            a.form == Form::Short && b.form == Form::Short && a.pid == b.pid
        };
        for changes in self.held.chunk_by(go_together) {
            let Change { stamp, key, pid, form, .. } = changes[0];
            apply(if form == Form::Full {
                let FullEvent { kind, ref arguments } = self.full[key as usize];
                Released::Event(Event {
                    stamp,
                    kind,
                    pid,
                    arguments: &self.arguments[arguments.clone()],
                })
            } else {
                Released::Changes { pid, changes }
            });
        }
        self.held.clear();
        self.full.clear();
        self.arguments.clear();

        if std::mem::take(&mut self.has_fleeting) {
            let counted = self.fleeting.iter_mut().filter(|it| it.blocks > 0).map(std::mem::take);
            for Fleeting { key, blocks, bytes, pid } in self.pushed_out.drain(..).chain(counted) {
                let arguments = &[key, blocks, bytes];
                apply(Released::Event(Event { stamp: now, kind: event::FLEETING, pid, arguments }));
            }
        }
    }
}
