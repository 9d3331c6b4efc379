//! Counting samples by identity, and naming the groups afterwards.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Condition, Cost, Filter, Key, Tally, Value};
use crate::names::Identity;
use crate::profile::{Fold, Located};
use crate::{Extent, Profile, Sample};

/// Fewer names than this are not worth waking other threads for.
const NAMES_PER_TASK: usize = 256;

/// The costs of samples grouped by some keys, not yet named.
///
/// Each group keeps one of its samples, which answers for the whole group on those keys. So one
/// pass over the file serves every table and filter that uses only them.
pub struct Groups<'a> {
    profile: &'a Profile,
    keys: Vec<Key>,
    /// Each cost, with the index of its example. Examples lie apart as they are seldom read.
    costs: FxHashMap<Identity, (Cost, usize)>,
    examples: Vec<Sample<'a>>,
}

impl<'a> Fold<'a> for Groups<'a> {
    #[inline]
    fn add(&mut self, at: &Located<'_, 'a>) {
        let identity = Key::joint_identity(&self.keys, at);
        let (cost, _) = self.costs.entry(identity).or_insert_with(|| {
            self.examples.push(*at.sample);
            (Cost::default(), self.examples.len() - 1)
        });
        cost.add(at.sample);
    }

    fn merge(&mut self, other: Self) {
        for (identity, (cost, example)) in other.costs {
            match self.costs.entry(identity) {
                Entry::Occupied(mut ours) => ours.get_mut().0.merge(&cost),
                Entry::Vacant(place) => {
                    place.insert((cost, self.examples.len()));
                    self.examples.push(other.examples[example]);
                }
            }
        }
    }
}

impl<'a> Groups<'a> {
    pub fn new(profile: &'a Profile, keys: &[Key]) -> Self {
        Self { profile, keys: keys.to_vec(), costs: FxHashMap::default(), examples: Vec::new() }
    }

    /// Each group's example and cost, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&Sample<'a>, &Cost)> {
        self.costs.values().map(|(cost, example)| (&self.examples[*example], cost))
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
