//! Counting samples by identity, and naming the groups afterwards.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::recent::Recent;
use super::{Condition, Cost, Filter, Key, Tally, Value};
use crate::names::{Identity, extended};
use crate::profile::{Fold, Located};
use crate::{Extent, Profile, Sample};

/// Fewer names than this are not worth waking other threads for.
const NAMES_PER_TASK: usize = 256;

/// Samples are counted this many at a time. A large table misses the cache, and in a short loop
/// the CPU overlaps those misses.
const BATCH: usize = 64;

/// The costs of samples grouped by some keys, not yet named.
///
/// Each group keeps one of its samples, which answers for the whole group on those keys. So one
/// pass over the file serves every table and filter that uses only them.
pub struct Groups<'a> {
    profile: &'a Profile,
    keys: Vec<Key>,
    /// Where each group is in `costs` and `examples`.
    indices: FxHashMap<Identity, u32>,
    costs: Vec<Cost>,
    examples: Vec<Sample<'a>>,
    recent: Recent,
    /// Each with its hint.
    uncounted: Vec<(Identity, Sample<'a>)>,
}

impl<'a> Fold<'a> for Groups<'a> {
    #[inline]
    fn add(&mut self, at: &Located<'_, 'a>) {
        let hint = self.keys.iter().fold(0, |all, key| extended(all, key.hint(at)));
        self.uncounted.push((hint, *at.sample));
        if self.uncounted.len() == BATCH {
            self.count();
        }
    }

    fn merge(&mut self, mut other: Self) {
        self.count();
        other.count();
        for (identity, theirs) in other.indices {
            let ours = self.index(identity, other.examples[theirs as usize]);
            self.costs[ours as usize].merge(&other.costs[theirs as usize]);
        }
    }
}

impl<'a> Groups<'a> {
    pub fn new(profile: &'a Profile, keys: &[Key]) -> Self {
        let (indices, costs, examples, uncounted) = Default::default();
        let recent = Recent::for_samples(profile.recording.sample_count());
        Self { profile, keys: keys.to_vec(), indices, costs, examples, recent, uncounted }
    }

    #[inline(never)]
    fn count(&mut self) {
        let mut batch = std::mem::take(&mut self.uncounted);
        let mut groups = [None; BATCH];
        for (group, (hint, _)) in groups.iter_mut().zip(&batch) {
            *group = self.recent.get(*hint);
        }
        for (group, (hint, sample)) in groups.iter_mut().zip(&batch) {
            group.get_or_insert_with(|| self.look_up(*hint, sample));
        }
        for (group, (_, sample)) in groups.into_iter().flatten().zip(&batch) {
            self.costs[group as usize].add(sample);
        }
        batch.clear();
        self.uncounted = batch;
    }

    #[inline(never)]
    fn look_up(&mut self, hint: Identity, sample: &Sample<'a>) -> u32 {
        let at = self.profile.locate(sample);
        let identity = Key::joint_identity(&self.keys, &at);
        let index = self.index(identity, *sample);
        self.recent.set(hint, index);
        index
    }

    #[inline]
    fn index(&mut self, identity: Identity, example: Sample<'a>) -> u32 {
        *self.indices.entry(identity).or_insert_with(|| {
            self.costs.push(Cost::default());
            self.examples.push(example);
            self.examples.len() as u32 - 1
        })
    }

    /// Each group's example and cost, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&Sample<'a>, &Cost)> {
        self.examples.iter().zip(&self.costs)
    }

    /// The same, with each example ready to be asked about.
    pub fn located(&self) -> impl Iterator<Item = (Located<'_, 'a>, &Cost)> {
        self.iter().map(|(example, cost)| (self.profile.locate(example), cost))
    }

    /// Names the groups that meet `conditions` by `keys`, and adds up those with equal names.
    /// Both may use only what the grouping keys decide.
    pub fn tally(&self, keys: &[Key], conditions: &[Condition]) -> Tally {
        let mut filter = Filter::new(conditions);
        let passing = self.iter().filter(|(sample, _)| filter.passes(&self.profile.locate(sample)));
        let (examples, costs): (Vec<_>, Vec<_>) = passing.unzip();
        let mut columns: Vec<_> = keys.iter().map(|&key| self.values(key, &examples)).collect();
        let mut tally = Tally::new(keys, costs.len());
        for cost in costs {
            tally.add(columns.iter_mut().filter_map(Iterator::next).collect(), cost);
        }
        if keys.contains(&Key::Object) {
            tally.extents = self.extents(&examples);
        }
        tally
    }

    /// The size of each example's object, by name.
    fn extents(&self, examples: &[&Sample<'a>]) -> FxHashMap<Value, Extent> {
        let (mut seen, mut extents) = (FxHashSet::default(), FxHashMap::<_, Extent>::default());
        for at in examples.iter().map(|example| self.profile.locate(example)) {
            let extent = at.place().and_then(|place| place.extent());
            if let Some(extent) = extent.filter(|_| seen.insert(Key::Object.identity(&at))) {
                extents.entry(Key::Object.value(&at)).or_default().merge(extent);
            }
        }
        extents
    }

    /// The value of `key` for each example, worked out once per identity.
    fn values(&self, key: Key, examples: &[&Sample<'a>]) -> impl Iterator<Item = Value> + use<> {
        let (mut seen, mut distinct) = (FxHashMap::default(), Vec::new());
        let index_of = |&example| {
            *seen.entry(key.identity(&self.profile.locate(example))).or_insert_with(|| {
                distinct.push(example);
                distinct.len() - 1
            })
        };
        let indices: Vec<usize> = examples.iter().map(index_of).collect();
        let value = |example: &&Sample| key.value(&self.profile.locate(example));
        let values: Vec<Value> = match distinct.len() {
            ..NAMES_PER_TASK => distinct.iter().map(value).collect(),
            _ => distinct.par_iter().with_min_len(NAMES_PER_TASK / 2).map(value).collect(),
        };
        indices.into_iter().map(move |index| values[index].clone())
    }
}
