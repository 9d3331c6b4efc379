//! The second pass: each sample added up by its positions.

use linesight_hardware::Op;

use super::Position;
use super::breakdown::{Breakdown, Sum};
use super::catalogue::Catalogue;
use crate::Measure;
use crate::profile::{Fold, Located};

/// What the page draws. The limits on rows add up to what keeps a page under 5 MB.
#[derive(Debug, Default)]
pub struct Sums {
    /// By object.
    pub objects: Breakdown<1, 11_000>,
    /// By function.
    pub functions: Breakdown<1, 13_000>,
    /// By thread.
    pub threads: Breakdown<1, 11_000>,
    /// By level.
    pub levels: Breakdown<1, 5_000>,
    /// By level and step of latency. Step `n` starts at `2^(n / STEPS_PER_DOUBLING)` cycles.
    pub latencies: Breakdown<2, 20_000>,
    /// By source line.
    pub lines: Breakdown<1, 10_000>,
    /// By the call where the stack ends.
    pub calls: Breakdown<1, 20_000>,
    /// By object, up to [`Self::OBJECTS_IN_TIME`] for all the rest, and column of time.
    pub times: Breakdown<2, 20_000>,
    /// By object, column of time and row of its heat map.
    pub heat: Breakdown<3, 32_000>,
    /// By object, row of its struct, and 1 for stores.
    pub fields: Breakdown<3, 4_000>,
}

impl Sums {
    /// How finely latencies are told apart.
    pub const STEPS_PER_DOUBLING: u8 = 3;
    /// How many objects can be told apart by colour.
    pub const OBJECTS_IN_TIME: Position = 7;

    pub(super) fn merge(&mut self, other: Self) {
        self.objects.merge(other.objects);
        self.functions.merge(other.functions);
        self.threads.merge(other.threads);
        self.levels.merge(other.levels);
        self.latencies.merge(other.latencies);
        self.lines.merge(other.lines);
        self.calls.merge(other.calls);
        self.times.merge(other.times);
        self.heat.merge(other.heat);
        self.fields.merge(other.fields);
    }
}

pub struct Summing<'c> {
    catalogue: &'c Catalogue,
    recording: usize,
    /// The time of that recording's first sample.
    start: u64,
    measure: Measure,
    pub sums: Sums,
}

impl<'c> Summing<'c> {
    pub fn new(catalogue: &'c Catalogue, recording: usize, start: u64, measure: Measure) -> Self {
        Self { catalogue, recording, start, measure, sums: Sums::default() }
    }
}

impl Fold<'_> for Summing<'_> {
    fn add(&mut self, at: &Located) {
        let &mut Self { catalogue, recording, start, measure, ref mut sums } = self;
        let Catalogue { objects, functions, threads, levels, lines, .. } = catalogue;
        let [object, function, thread, level, line] =
            [objects, functions, threads, levels, lines].map(|list| list.position(recording, at));
        let facets = [object, function, thread];
        let sum = Sum { samples: 1, amount: measure.amount(at.sample) };

        sums.objects.add(facets, [object], sum);
        sums.functions.add(facets, [function], sum);
        sums.threads.add(facets, [thread], sum);
        sums.levels.add(facets, [level], sum);
        sums.lines.add(facets, [line], sum);
        if let Some(cycles) = at.sample.latency {
            let step = f64::from(cycles.get()).log2() * f64::from(Sums::STEPS_PER_DOUBLING);
            sums.latencies.add(facets, [level, step as Position], sum);
        }
        if let Some(call) = catalogue.flame.end(recording, at) {
            sums.calls.add(facets, [call], sum);
        }
        if let Some(row) = catalogue.structs.row(recording, at) {
            let is_store = at.sample.access.op == Some(Op::Store);
            sums.fields.add(facets, [object, row, is_store.into()], sum);
        }
        if let Some((timescale, time)) = catalogue.timescale.zip(at.sample.time) {
            let column = timescale.column(time.saturating_sub(start));
            sums.times.add(facets, [object.min(Sums::OBJECTS_IN_TIME), column], sum);
            let map = catalogue.heat.iter().find(|map| map.object == object);
            if let Some(row) = map.and_then(|map| map.row(at)) {
                sums.heat.add(facets, [object, column, row], sum);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
    }
}
