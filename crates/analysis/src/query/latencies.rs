//! The distribution of a group's latencies, in bounded memory.

use std::slice;

use prefetch_index::prefetch_index;

/// Up to this many latencies are kept as they are.
const EXACT: usize = 256;
/// Each power of two has `1 << PRECISION` buckets, so a bucket's middle is within 1.6%.
const PRECISION: u32 = 5;

/// Latencies in cycles. What it says depends on them alone, never on the order of merging.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Latencies {
    /// How many fell in each bucket. It is empty as long as all can be exact.
    counts: Box<[u64]>,
    /// Those that are in no bucket yet. Adding here takes one cache line and no guess at a branch.
    exact: Vec<u32>,
}

impl Latencies {
    /// Starts to load the part of this struct that [`Self::add`] changes.
    #[inline]
    pub(super) fn prefetch_own(&self) {
        prefetch_index(slice::from_ref(&self.exact), 0);
    }

    /// Starts to load the place of the next latency.
    #[inline]
    pub(super) fn prefetch_next(&self) {
        prefetch_index(&self.exact, self.exact.len());
    }

    #[inline]
    pub(super) fn add(&mut self, latency: u32) {
        if self.exact.len() == EXACT {
            self.count_exact();
        }
        self.exact.push(latency);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.grow(other.counts.len());
        self.counts.iter_mut().zip(&other.counts).for_each(|(ours, theirs)| *ours += theirs);
        if self.exact.len() + other.exact.len() > EXACT {
            self.count_exact();
        }
        self.exact.extend(&other.exact);
    }

    /// Latencies from low to high, each with how many samples had it.
    pub fn distribution(&self) -> Vec<(u32, u64)> {
        let mut all = self.clone();
        if all.counts.is_empty() {
            all.exact.sort_unstable();
            return all.exact.chunk_by(u32::eq).map(|run| (run[0], run.len() as u64)).collect();
        }
        all.count_exact();
        let used = all.counts.iter().enumerate().filter(|(_, count)| **count > 0);
        used.map(|(bucket, count)| (middle(bucket), *count)).collect()
    }

    /// For each of `percents`, the lowest latency that so many of the samples do not exceed.
    pub fn percentiles<const N: usize>(&self, percents: [u64; N]) -> [Option<u32>; N] {
        if self.counts.is_empty() {
            // Most groups are this small, and selecting is faster than sorting.
            let mut exact = self.exact.clone();
            return percents.map(|percent| {
                let rank = (exact.len() * percent as usize).div_ceil(100).saturating_sub(1);
                (rank < exact.len()).then(|| *exact.select_nth_unstable(rank).1)
            });
        }
        let distribution = self.distribution();
        let total: u64 = distribution.iter().map(|(_, count)| count).sum();
        percents.map(|percent| {
            let mut seen = 0;
            let reached = distribution.iter().find(|(_, count)| {
                seen += count;
                seen * 100 >= total * percent
            });
            reached.map(|(latency, _)| *latency)
        })
    }

    /// Moves the exact latencies into the buckets.
    #[cold]
    fn count_exact(&mut self) {
        self.grow(self.exact.iter().copied().max().map_or(0, |longest| bucket(longest) + 1));
        self.exact.drain(..).for_each(|latency| self.counts[bucket(latency)] += 1);
    }

    /// Makes sure of at least so many `buckets`.
    fn grow(&mut self, buckets: usize) {
        if self.counts.len() < buckets {
            let mut counts = std::mem::take(&mut self.counts).into_vec();
            counts.resize(buckets.next_multiple_of(1 << PRECISION), 0);
            self.counts = counts.into();
        }
    }
}

#[inline]
fn bucket(latency: u32) -> usize {
    let dropped = (latency | 1 << PRECISION).ilog2() - PRECISION;
    ((dropped << PRECISION) + (latency >> dropped)) as usize
}

fn middle(bucket: usize) -> u32 {
    let dropped = (bucket as u32 >> PRECISION).saturating_sub(1);
    ((bucket as u32 - (dropped << PRECISION)) << dropped) + ((1 << dropped) >> 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(values: &[u32]) -> Latencies {
        let mut latencies = Latencies::default();
        values.iter().for_each(|&latency| latencies.add(latency));
        latencies
    }

    #[test]
    fn a_few_latencies_give_exact_percentiles_and_none_give_none() {
        assert_eq!(of(&[901, 7, 333, 1205]).percentiles([50, 99]), [Some(333), Some(1205)]);
        assert_eq!(of(&[901, 7]).percentiles([0, 101]), [Some(7), None]);
        assert_eq!(of(&[]).percentiles([50]), [None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn percentiles_are_within_two_percent_however_the_parts_merge(
            mut values in prop::collection::vec(prop_oneof![1..3000u32, any::<u32>()], 1..900),
            cut in any::<prop::sample::Index>(),
        ) {
            let (first, second) = values.split_at(cut.index(values.len()));
            let mut merged = of(first);
            merged.merge(&of(second));
            prop_assert_eq!(merged.distribution(), of(&values).distribution());

            values.sort_unstable();
            for percent in [1, 50, 99] {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                let [estimate] = merged.percentiles([percent as u64]);
                prop_assert!(estimate.unwrap().abs_diff(exact) <= exact / 50);
            }
        }
    }
}
