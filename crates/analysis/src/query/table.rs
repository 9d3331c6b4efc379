//! Named groups, and the ranked table that they become.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Cost, Key, Measure, Value};
use crate::Extent;

const ROWS_PER_TASK: usize = 1024;

/// Costs by name. Tallies of different recordings can be added up.
pub struct Tally {
    keys: Vec<Key>,
    costs: FxHashMap<Vec<Value>, Cost>,
    /// By object, if that is one of the keys.
    pub extents: FxHashMap<Value, Extent>,
}

/// The answer to a query.
#[derive(Clone, Debug)]
pub struct Table {
    /// What each row's values are values of.
    pub keys: Vec<Key>,
    /// The costliest rows, costliest first. Levels run from near to far instead, and times forward.
    pub rows: Vec<Row>,
    /// How many cheaper rows were left out.
    pub omitted: usize,
}

/// One group of samples.
#[derive(Clone, Debug)]
pub struct Row {
    /// One for each of the table's keys.
    pub values: Vec<Value>,
    /// The sums over its samples.
    pub cost: Cost,
    /// Its part of all the selected samples' cost, from 0 to 1.
    pub share: f64,
    /// The median latency in cycles.
    pub p50: Option<u32>,
    /// The 99th percentile of latency in cycles.
    pub p99: Option<u32>,
    /// The size of its whole object, in a table by object.
    pub extent: Option<Extent>,
}

impl Tally {
    pub fn new(keys: &[Key], capacity: usize) -> Self {
        let costs = FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher);
        Self { keys: keys.to_vec(), costs, extents: FxHashMap::default() }
    }

    pub fn add(&mut self, values: Vec<Value>, cost: &Cost) {
        self.costs.entry(values).or_default().merge(cost);
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.costs.into_iter().for_each(|(values, cost)| self.add(values, &cost));
        for (object, extent) in other.extents {
            self.extents.entry(object).or_default().merge(extent);
        }
        self
    }

    pub fn total(&self) -> Cost {
        let mut total = Cost::default();
        self.costs.values().for_each(|cost| total.merge(cost));
        total
    }

    /// Ranks the groups and keeps the `top` costliest, or all for 0. Shares are of `total`.
    pub fn table(self, total: &Cost, measure: Measure, top: usize) -> Table {
        let mut groups: Vec<_> = self.costs.into_iter().collect();
        let rank = |cost: &Cost| Reverse((cost.amount(measure), cost.samples));
        let order = |a: &(Vec<Value>, Cost), b: &(Vec<Value>, Cost)| {
            rank(&a.1).cmp(&rank(&b.1)).then_with(|| a.0.cmp(&b.0))
        };
        let omitted = if top == 0 { 0 } else { groups.len().saturating_sub(top) };
        if omitted > 0 {
            groups.select_nth_unstable_by(top, order);
            groups.truncate(top);
        }
        groups.par_sort_unstable_by(order);
        if self.keys.first().is_some_and(|key| key.is_scale()) {
            groups.sort_by(|a, b| a.0[0].cmp(&b.0[0]));
        }
        let object = self.keys.iter().position(|&key| key == Key::Object);
        let rows = groups.into_par_iter().with_min_len(ROWS_PER_TASK).map(|(values, cost)| {
            let [p50, p99] = cost.latencies.percentiles([50, 99]);
            let share = cost.share_of(total, measure);
            let extent = object.and_then(|column| self.extents.get(&values[column])).copied();
            Row { values, cost, share, p50, p99, extent }
        });
        Table { rows: rows.collect(), keys: self.keys, omitted }
    }
}

impl Table {
    /// Whether any row has a value for `key`.
    pub fn knows(&self, key: Key) -> bool {
        let column = self.keys.iter().position(|&other| other == key);
        column
            .is_some_and(|column| self.rows.iter().any(|row| row.values[column] != Value::Unknown))
    }
}
