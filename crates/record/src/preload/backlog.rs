//! Events that have left the channel and wait for the samples to catch up.

use std::cmp::Reverse;

use super::clock::Stamp;
use super::run::Run;
use super::sieve::{Released, Sieve};

#[derive(Default)]
pub struct Backlog {
    /// The one whose next event is earliest comes last.
    runs: Vec<Waiting>,
    arrivals: u64,
    bytes: usize,
    sieve: Sieve,
    /// Emptied runs' memory. Faulting in fresh pages would cost more than the copy into them.
    pub(super) spare: Vec<Vec<u64>>,
}

struct Waiting {
    run: Run,
    /// How many runs came before it. Two runs of one thread can start with the same stamp.
    arrival: u64,
}

impl Waiting {
    fn turn(&self) -> Reverse<(Stamp, u64)> {
        Reverse((self.run.next_stamp(), self.arrival))
    }
}

impl Backlog {
    /// Past this many bytes, events are left where they are and the program waits for room.
    pub(super) const LIMIT: usize = 64 << 20;

    pub fn is_full(&self) -> bool {
        self.bytes > Self::LIMIT
    }

    pub(super) fn extend(&mut self, runs: impl IntoIterator<Item = Run>) {
        for run in runs {
            self.bytes += run.bytes();
            self.runs.push(Waiting { run, arrival: self.arrivals });
            self.arrivals += 1;
        }
        self.runs.sort_by_key(Waiting::turn);
    }

    /// Hands over the events up to `limit`, in time order. Blocks that have come and gone since the
    /// last call are only counted.
    pub fn release(&mut self, limit: Stamp, apply: impl FnMut(Released)) {
        let mut unfinished = Vec::new();
        while let Some(mut next) = self.runs.pop_if(|it| it.run.next_stamp() <= limit) {
            if next.run.pour(limit, &mut self.sieve).is_some() {
                unfinished.push(next);
            } else {
                self.bytes -= next.run.bytes();
                self.spare.push(next.run.into_words());
            }
        }
        for rest in unfinished {
            let place = self.runs.partition_point(|other| other.turn() < rest.turn());
            self.runs.insert(place, rest);
        }
        self.sieve.empty(limit, apply);
    }
}

#[cfg(test)]
mod tests {
    use super::super::protocol::{entry, event};
    use super::super::sieve::Event;
    use super::*;

    fn full(stamp: Stamp, arguments: usize, pid: u64) -> Vec<u64> {
        vec![entry::first_word(stamp, entry::EVENT), entry::header(event::SITE, arguments, pid)]
    }

    fn block(stamp: Stamp, address: u64) -> Vec<u64> {
        vec![entry::first_word(stamp, entry::BLOCK), address << entry::SIZE_BITS | 24, 77]
    }

    fn free(stamp: Stamp, address: u64) -> Vec<u64> {
        vec![address, entry::first_word(stamp, entry::STAMP)]
    }

    /// Each event as its stamp, process, kind and arguments.
    fn release(backlog: &mut Backlog, limit: Stamp) -> Vec<Vec<u64>> {
        let mut events = Vec::new();
        backlog.release(limit, |released| match released {
            Released::Event(Event { stamp, kind, pid, arguments }) => {
                events.push([&[stamp, pid.into(), kind.into()], arguments].concat());
            }
            Released::Changes { pid, changes } => events.extend(changes.iter().map(|it| {
                let start = |kind: u8| vec![it.stamp, pid.into(), kind.into(), it.address];
                match it.is_free {
                    true => start(event::FREE),
                    false => [start(event::ALLOCATE), vec![it.size.into(), it.key]].concat(),
                }
            })),
        });
        events
    }

    #[test]
    fn merges_runs_and_drops_a_damaged_tail() {
        let mut backlog = Backlog::default();
        let first = [full(1, 0, 5), block(4, 16), full(6, 200, 5)].concat();
        backlog.extend([Run::new(0, first), Run::new(8, [free(2, 32), free(7, 48)].concat())]);
        let [site, allocate, free] = [event::SITE, event::ALLOCATE, event::FREE].map(u64::from);
        let early = [vec![1, 5, site], vec![2, 8, free, 32], vec![4, 5, allocate, 16, 24, 77]];
        assert_eq!(release(&mut backlog, 4), early);
        assert_eq!(release(&mut backlog, 99), [[7, 8, free, 48]]);
        assert_eq!(backlog.bytes, 0);
    }

    #[test]
    fn of_two_runs_with_one_stamp_the_earlier_goes_first() {
        let mut backlog = Backlog::default();
        backlog.extend([Run::new(8, [vec![16], block(4, 32)].concat())]);
        backlog.extend([Run::new(8, block(4, 16))]);
        let kinds = Vec::from_iter(release(&mut backlog, 9).iter().map(|event| event[2] as u8));
        assert_eq!(kinds, [event::FREE, event::ALLOCATE, event::ALLOCATE]);
    }

    #[test]
    fn only_blocks_that_are_live_at_a_limit_are_handed_over() {
        let mut backlog = Backlog::default();
        let lives =
            [block(1, 16), block(2, 32), free(3, 16), block(4, 16), free(5, 16), free(7, 32)];
        backlog.extend([Run::new(8, lives.concat())]);
        let [allocate, free, fleeting] =
            [event::ALLOCATE, event::FREE, event::FLEETING].map(u64::from);
        let early = [vec![2, 8, allocate, 32, 24, 77], vec![6, 8, fleeting, 77, 2, 48]];
        assert_eq!(release(&mut backlog, 6), early);
        assert_eq!(release(&mut backlog, 7), [[7, 8, free, 32]]);
    }
}
