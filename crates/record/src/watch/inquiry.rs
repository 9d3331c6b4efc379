//! Which line to watch next, and which of its words in which threads. Pure.
//!
//! An inquiry first searches the line for other threads' writes, which costs the program nothing
//! if there are none. Then it watches the writers together with the thread that was sampled, to
//! show whether they work at the same time.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::points::{Point, SLOTS, WORD};

/// A line is chosen from at least this many samples.
const WINDOW: u32 = 128;
/// A hot line has this many of them, and one in every `HOT_SHARE`.
const HOT_SAMPLES: u32 = 4;
const HOT_SHARE: u32 = 200;
/// How long a line is left alone after its inquiry, in nanoseconds.
const REST: u64 = 2_000_000_000;
const THREADS_PER_PROBE: usize = 8;
const MOST_THREADS: usize = 64;
/// How many writers are watched beside the sampled thread, and how many times.
const WRITERS: usize = 3;
const REPEATS: usize = 8;

/// Where recent samples fell.
pub(super) struct Heat {
    line_size: u64,
    samples: u32,
    /// By process and line: the samples, and the last one's thread and word.
    lines: FxHashMap<(u32, u64), (u32, Point)>,
    /// A thread that is never sampled runs too little to matter.
    threads: FxHashMap<u32, u32>,
    resting: FxHashMap<(u32, u64), u64>,
}

impl Heat {
    pub fn new(line_size: u64) -> Self {
        let (lines, threads, resting) = Default::default();
        Self { line_size, samples: 0, lines, threads, resting }
    }

    /// `address` is 0 for a sample without one.
    pub fn add(&mut self, pid: u32, tid: u32, address: u64) {
        self.samples += 1;
        self.threads.insert(tid, pid);
        if address != 0 {
            let point = Point { tid, word: address - address % WORD, reads: true };
            let heat =
                self.lines.entry((pid, address - address % self.line_size)).or_insert((0, point));
            *heat = (heat.0 + 1, point);
        }
    }

    /// Ends the window, if it is full, with an inquiry into its hottest line that another thread
    /// might write.
    pub fn choose(&mut self, now: u64) -> Option<Inquiry> {
        if self.samples < WINDOW {
            return None;
        }
        self.resting.retain(|_, until| *until > now);
        let least = HOT_SAMPLES.max(self.samples / HOT_SHARE);
        let others = |pid: u32, tid: u32| {
            self.threads.iter().filter(move |&(&t, &p)| p == pid && t != tid).map(|(&tid, _)| tid)
        };
        let hot = self.lines.iter().filter(|&(key, &(samples, witness))| {
            samples >= least
                && !self.resting.contains_key(key)
                && others(key.0, witness.tid).next().is_some()
        });
        let inquiry = hot.max_by_key(|(_, heat)| **heat).map(|(&(pid, line), &(_, witness))| {
            let threads: Vec<u32> = others(pid, witness.tid).take(MOST_THREADS).collect();
            Inquiry::new(pid, line..line + self.line_size, witness, &threads)
        });
        self.resting.extend(inquiry.iter().map(|it| ((it.pid, it.line), now + REST)));
        self.samples = 0;
        self.lines.clear();
        self.threads.clear();
        inquiry
    }
}

/// The probes of one line.
pub(super) struct Inquiry {
    pub pid: u32,
    line: u64,
    witness: Point,
    searches: Vec<Vec<Point>>,
    /// How many hits each writer has had.
    writers: FxHashMap<Point, usize>,
    repeats: usize,
}

impl Inquiry {
    fn new(pid: u32, line: std::ops::Range<u64>, witness: Point, threads: &[u32]) -> Self {
        let words: Vec<u64> = line.clone().step_by(WORD as usize).collect();
        let search = |threads: &[u32], words: &[u64]| -> Vec<Point> {
            let points = |&tid| words.iter().map(move |&word| Point { tid, word, reads: false });
            threads.iter().flat_map(points).collect()
        };
        let searches = (threads.chunks(THREADS_PER_PROBE))
            .flat_map(|threads| words.chunks(SLOTS).map(|words| search(threads, words)))
            .collect();
        let writers = FxHashMap::default();
        Self { pid, line: line.start, witness, searches, writers, repeats: REPEATS }
    }

    /// Notes a hit.
    pub fn hit(&mut self, point: Point) {
        if point != self.witness {
            *self.writers.entry(point).or_default() += 1;
        }
    }

    /// The points of the next probe, with those of a thread together.
    pub fn next(&mut self) -> Option<Vec<Point>> {
        if let Some(search) = self.searches.pop() {
            return Some(search);
        }
        self.repeats = self.repeats.checked_sub(1).filter(|_| !self.writers.is_empty())?;
        let ranked: BTreeSet<_> =
            self.writers.iter().map(|(&point, &hits)| (hits, point)).collect();
        let mut points: Vec<_> = ranked.iter().rev().take(WRITERS).map(|it| it.1).collect();
        points.sort_unstable();
        points.push(self.witness);
        Some(points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thread 11 of process 10 is hot on one word, and `other` of `process` just runs.
    fn warm(heat: &mut Heat, process: u32, other: u32) {
        for _ in 0..WINDOW {
            heat.add(10, 11, 0x1014);
            heat.add(process, other, 0);
        }
    }

    #[test]
    fn a_line_that_no_other_thread_can_write_is_left_alone() {
        let mut heat = Heat::new(64);
        warm(&mut heat, 20, 20);
        assert!(heat.choose(0).is_none());
    }

    #[test]
    fn every_word_is_searched_once_and_the_line_then_rests() {
        let mut heat = Heat::new(64);
        warm(&mut heat, 10, 12);
        let mut inquiry = heat.choose(0).unwrap();
        let mut points: Vec<_> = std::iter::from_fn(|| inquiry.next()).flatten().collect();
        points.sort_unstable();
        let expected =
            (0x1000..0x1040).step_by(8).map(|word| Point { tid: 12, word, reads: false });
        assert_eq!(points, expected.collect::<Vec<_>>());
        for (now, chosen) in [(REST - 1, false), (REST, true)] {
            warm(&mut heat, 10, 12);
            assert_eq!(heat.choose(now).is_some(), chosen);
        }
    }

    #[test]
    fn a_writer_is_watched_beside_the_sampled_thread_a_bounded_number_of_times() {
        let mut heat = Heat::new(64);
        warm(&mut heat, 10, 12);
        let mut inquiry = heat.choose(0).unwrap();
        let writer = inquiry.next().unwrap()[1];
        inquiry.hit(writer);
        let repeats: Vec<_> = std::iter::from_fn(|| inquiry.next()).skip(1).collect();
        assert_eq!(repeats, vec![[writer, Point { tid: 11, word: 0x1010, reads: true }]; REPEATS]);
    }
}
