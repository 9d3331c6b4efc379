//! Sums that can be filtered by object, function and thread, in a bounded number of rows.
//!
//! While they fit, rows are split by all three facets and any choice can be answered. After that
//! they are split by one facet at a time, and last by none. Each slice is complete or absent, so
//! a filter is exact or known not to apply. Rows only ever grow in number, so which slices fit
//! does not depend on the order of adding.

use rustc_hash::FxHashMap;

use super::Position;

/// What a reader can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facet {
    /// A position in the page's objects.
    Object,
    /// A position in its functions.
    Function,
    /// A position in its threads.
    Thread,
}

impl Facet {
    const ALL: [Self; 3] = [Self::Object, Self::Function, Self::Thread];
}

/// A position for each [`Facet`].
pub type Facets = [Position; 3];

/// What some samples add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// How many they are.
    pub samples: u64,
    /// Their cost in the report's measure.
    pub amount: u64,
}

/// Every sample's part, split by some facets and by `N` details.
#[derive(Clone, Debug)]
pub struct Slice<const N: usize> {
    /// The facets that it can be filtered by.
    pub by: &'static [Facet],
    rows: FxHashMap<(Facets, [Position; N]), Sum>,
}

impl<const N: usize> Slice<N> {
    fn new(by: &'static [Facet]) -> Self {
        Self { by, rows: FxHashMap::default() }
    }

    /// In order, each row's positions for [`Self::by`] and then its details, with its sum.
    pub fn rows(&self) -> impl Iterator<Item = (impl Iterator<Item = Position>, Sum)> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_unstable_by_key(|(positions, _)| *positions);
        rows.into_iter().map(|((facets, details), sum)| {
            (self.by.iter().map(|&facet| facets[facet as usize]).chain(*details), *sum)
        })
    }

    #[inline]
    fn add(&mut self, facets: Facets, details: [Position; N], sum: Sum) {
        let mut kept = Facets::default();
        self.by.iter().for_each(|&facet| kept[facet as usize] = facets[facet as usize]);
        let total = self.rows.entry((kept, details)).or_default();
        total.samples += sum.samples;
        total.amount = total.amount.saturating_add(sum.amount);
    }

    fn merge(&mut self, other: &Self) {
        other.rows.iter().for_each(|(&(facets, details), &sum)| self.add(facets, details, sum));
    }
}

/// Sums by `N` details, in about `ROWS` rows. The details alone must not make more.
#[derive(Clone, Debug)]
pub struct Breakdown<const N: usize, const ROWS: usize> {
    slices: Vec<Slice<N>>,
}

impl<const N: usize, const ROWS: usize> Default for Breakdown<N, ROWS> {
    fn default() -> Self {
        Self { slices: vec![Slice::new(&Facet::ALL)] }
    }
}

impl<const N: usize, const ROWS: usize> Breakdown<N, ROWS> {
    /// The slices that fit together. There is always one, and any of them gives the totals.
    pub fn slices(&self) -> Vec<&Slice<N>> {
        let mut slices: Vec<_> = self.slices.iter().filter(|it| !it.by.is_empty()).collect();
        slices.sort_by_key(|slice| slice.rows.len());
        while slices.iter().map(|slice| slice.rows.len()).sum::<usize>() > ROWS {
            slices.pop();
        }
        if slices.is_empty() { self.slices.iter().take(1).collect() } else { slices }
    }

    #[inline]
    pub(super) fn add(&mut self, facets: Facets, details: [Position; N], sum: Sum) {
        self.slices.iter_mut().for_each(|slice| slice.add(facets, details, sum));
        if self.slices.iter().any(Self::is_too_large) {
            self.shrink();
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        if !other.is_whole() {
            self.split();
            self.slices.retain(|ours| other.slices.iter().any(|theirs| theirs.by == ours.by));
        }
        for ours in &mut self.slices {
            let same = other.slices.iter().find(|theirs| theirs.by == ours.by);
            ours.merge(same.unwrap_or(&other.slices[0]));
        }
        if self.slices.iter().any(Self::is_too_large) {
            self.shrink();
        }
    }

    fn is_whole(&self) -> bool {
        self.slices[0].by == Facet::ALL
    }

    #[inline]
    fn is_too_large(slice: &Slice<N>) -> bool {
        slice.rows.len() > ROWS && !slice.by.is_empty()
    }

    #[cold]
    fn shrink(&mut self) {
        self.split();
        self.slices.retain(|slice| !Self::is_too_large(slice));
    }

    fn split(&mut self) {
        if self.is_whole() {
            let whole = self.slices.remove(0);
            let parts: [&[_]; _] = [&[], &[Facet::Object], &[Facet::Function], &[Facet::Thread]];
            self.slices.extend(parts.map(Slice::new));
            self.slices.iter_mut().for_each(|slice| slice.merge(&whole));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Small = Breakdown<1, 24>;

    fn of(samples: &[(Facets, Position)]) -> Small {
        let mut breakdown = Small::default();
        for &(facets, detail) in samples {
            breakdown.add(facets, [detail], Sum { samples: 1, amount: 3 });
        }
        breakdown
    }

    fn rows(slice: &Slice<1>) -> Vec<(Vec<Position>, Sum)> {
        slice.rows().map(|(positions, sum)| (positions.collect(), sum)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn slices_are_exact_and_bounded_however_the_parts_merge(
            samples in prop::collection::vec(([0..4u16, 0..8u16, 0..30u16], 0..7u16), 1..120),
            cut in any::<prop::sample::Index>(),
        ) {
            let (first, second) = samples.split_at(cut.index(samples.len()));
            let (mut merged, whole) = (of(first), of(&samples));
            merged.merge(of(second));
            let shown = |it: &Small| Vec::from_iter(it.slices().iter().map(|s| (s.by, rows(s))));
            prop_assert_eq!(shown(&merged), shown(&whole));

            let size: usize = merged.slices().iter().map(|slice| slice.rows.len()).sum();
            prop_assert!((1..=24).contains(&size));
            for slice in merged.slices() {
                let mut exact = Slice::new(slice.by);
                for &(facets, detail) in &samples {
                    exact.add(facets, [detail], Sum { samples: 1, amount: 3 });
                }
                prop_assert_eq!(rows(slice), rows(&exact));
            }
        }
    }
}
