//! Which of many, possibly overlapping, ranges holds an address.

use std::collections::BinaryHeap;
use std::ops::Range;

const GAP: u32 = u32::MAX;

/// Ranges flattened into consecutive spans, each owned by one range or by none.
///
/// ```text
/// ranges   0: [----------)     2: [---)
///          1:     [--)
/// spans       | 0 | 1 | 0 |  gap  | 2 | gap
/// ```
///
/// A table of equal-sized buckets, about one for each span, narrows a search to a step or two.
#[derive(Debug, Default)]
pub(crate) struct Spans {
    /// Where each starts, and its owner.
    spans: Vec<(u64, u32)>,
    /// For each bucket, and for the end of the last, how many spans start before it.
    buckets: Vec<u32>,
    bucket_bits: u32,
}

impl Spans {
    /// Takes ranges with their owners. Where ranges overlap, the greater owner wins.
    pub(crate) fn new(mut ranges: Vec<(Range<u64>, u32)>) -> Self {
        ranges.retain(|(range, _)| !range.is_empty());
        ranges.sort_by_key(|(range, _)| range.start);
        let mut spans = Self::default();
        let mut waiting = ranges.into_iter().peekable();
        let mut open = BinaryHeap::new();
        loop {
            let next_start = waiting.peek().map(|(range, _)| range.start);
            let next_end = open.peek().map(|&(_, end)| end);
            let Some(at) = next_start.into_iter().chain(next_end).min() else { break };
            while open.peek().is_some_and(|&(_, end)| end <= at) {
                open.pop();
            }
            while let Some((range, owner)) = waiting.next_if(|(range, _)| range.start == at) {
                open.push((owner, range.end));
            }
            let owner = open.peek().map_or(GAP, |&(owner, _)| owner);
            if spans.spans.last().is_none_or(|&(_, last)| last != owner) {
                spans.spans.push((at, owner));
            }
        }
        spans.fill_buckets();
        spans
    }

    fn fill_buckets(&mut self) {
        let (Some(&(first, _)), Some(&(last, _))) = (self.spans.first(), self.spans.last()) else {
            return;
        };
        self.bucket_bits = ((last - first) / self.spans.len() as u64).max(1).ilog2();
        for (before, (start, _)) in self.spans.iter().enumerate() {
            let bucket = ((start - first) >> self.bucket_bits) as usize;
            self.buckets.resize(bucket + 1, before as u32);
        }
        self.buckets.push(self.spans.len() as u32);
    }

    /// The owner of `address`.
    #[inline]
    pub(crate) fn find(&self, address: u64) -> Option<u32> {
        let bucket = address.checked_sub(self.spans.first()?.0)? >> self.bucket_bits;
        let &[from, to] = self.buckets.get(usize::try_from(bucket).ok()?..)?.first_chunk()?;
        let (from, to) = (from as usize, to as usize);
        let after = from + self.spans[from..to].partition_point(|&(start, _)| start <= address);
        Some(self.spans[after - 1].1).filter(|&owner| owner != GAP)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_linear_search(
            ranges in prop::collection::vec((any::<bool>(), 0..200u64, 0..40u64), 0..30)
        ) {
            const HIGH: u64 = u64::MAX - 250;
            let starts = ranges.iter().map(|&(high, at, size)| (at + HIGH * u64::from(high), size));
            let ranges: Vec<_> = starts.map(|(at, size)| at..at + size).zip(0..).collect();
            let spans = Spans::new(ranges.clone());
            for address in (0..250).chain(HIGH..=u64::MAX) {
                let last = ranges.iter().rfind(|(range, _)| range.contains(&address));
                prop_assert_eq!(spans.find(address), last.map(|&(_, owner)| owner));
            }
        }
    }
}
