//! Events that have left the channel and wait for the samples to catch up.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::clock::Stamp;

/// 512 MiB.
const MOST_WORDS: usize = 64 << 20;
const MOST_SPARE: usize = 128;
/// The recorder's own kind of event: events were dropped. Its arguments are until when, and the
/// priority of those events.
pub const GAP: u8 = u8::MAX;

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub stamp: Stamp,
    pub kind: u8,
    pub pid: u32,
    pub arguments: &'a [u64],
}

impl<'a> Event<'a> {
    pub fn gap(from: Stamp, until: Stamp, priority: usize) -> [u64; 4] {
        [from, u64::from(GAP) | 2 << 8, until, priority as u64]
    }

    fn parse(words: &'a [u64]) -> Option<Self> {
        let (&[stamp, header], rest) = words.split_first_chunk()?;
        let arguments = rest.get(..header as u32 as usize >> 8)?;
        Some(Self { stamp, kind: header as u8, pid: (header >> 32) as u32, arguments })
    }
}

/// Events in time order, of which some are left. The run whose next event is earliest is greatest.
#[derive(PartialEq, Eq)]
struct Run {
    next: usize,
    words: Vec<u64>,
}

impl Run {
    fn stamp(&self) -> Stamp {
        self.words[self.next]
    }
}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        other.stamp().cmp(&self.stamp())
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Default)]
pub struct Backlog {
    runs: BinaryHeap<Run>,
    words: usize,
    /// Emptied runs' memory. Faulting in fresh pages would cost more than the copy into them.
    spare: Vec<Vec<u64>>,
}

impl Backlog {
    pub fn is_full(&self) -> bool {
        self.words > MOST_WORDS
    }

    /// Adds whole events that are in time order.
    pub fn push(&mut self, events: impl IntoIterator<Item = u64>) {
        let mut words = self.spare.pop().unwrap_or_default();
        words.clear();
        words.extend(events);
        if !words.is_empty() {
            self.words += words.capacity();
            self.runs.push(Run { next: 0, words });
        }
    }

    /// Hands over the events up to `limit`, in time order.
    pub fn release(&mut self, limit: Stamp, mut apply: impl FnMut(Event)) {
        while self.runs.peek().is_some_and(|run| run.stamp() <= limit)
            && let Some(mut run) = self.runs.pop()
        {
            let turn_ends = self.runs.peek().map_or(limit, |other| other.stamp().min(limit));
            loop {
                let Some(event) = Event::parse(&run.words[run.next..]) else {
                    self.words -= run.words.capacity();
                    if self.spare.len() < MOST_SPARE {
                        self.spare.push(run.words);
                    }
                    break;
                };
                if event.stamp > turn_ends {
                    self.runs.push(run);
                    break;
                }
                apply(event);
                run.next += 2 + event.arguments.len();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_runs_and_drops_a_damaged_tail() {
        let mut backlog = Backlog::default();
        backlog.push(vec![1, 0, 4, 1 << 8, 99, 5, 0, 6, 200 << 8]);
        backlog.push(vec![2, 0, 3, 0, 7, 0, 8]);
        let mut release = |limit| {
            let mut stamps = Vec::new();
            backlog.release(limit, |event| stamps.push(event.stamp));
            stamps
        };
        assert_eq!(release(4), [1, 2, 3, 4]);
        assert_eq!(release(u64::MAX), [5, 7]);
        assert_eq!(backlog.words, 0);
    }
}
