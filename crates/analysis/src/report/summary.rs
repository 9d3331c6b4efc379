//! The tables of the first screen.

use super::{Pass, merged};
use crate::findings::{self, Survey};
use crate::query::{Condition, Groups, Key, Measure, Row, Table, Tally, Value};
use crate::{Cost, Finding, Profile, Query, SourceLine};

/// Where the cost went, seen from the memory, the data and the code.
#[derive(Clone, Debug)]
pub struct Summary {
    /// By operation and level.
    pub levels: Table,
    /// By function and binary.
    pub functions: Table,
    /// The costliest line of each of those functions.
    pub lines: Vec<Option<SourceLine>>,
    /// The part of the selected samples whose object has a name, from 0 to 1.
    pub named: f64,
}

/// The summary's keys fall into two sets, because their product would have far more groups.
pub type Parts<'a> = (Groups<'a>, (Groups<'a>, Survey<'a>));

pub fn start(profile: &Profile) -> Parts<'_> {
    let data = Groups::new(profile, &[Key::Op, Key::Level, Key::Object]);
    (data, (Groups::new(profile, &[Key::Instruction]), Survey::default()))
}

const FUNCTION: [Key; 2] = [Key::Function, Key::Dso];
/// Lines cost DWARF work, so they are found for this many functions at most.
const FUNCTIONS_WITH_LINES: usize = 50;

pub fn by_data(passes: &[Pass<Parts>], keys: &[Key]) -> Tally {
    merged(keys, passes.iter().map(|pass| pass.fold.0.tally(keys, &[])))
}

fn by_code(passes: &[Pass<Parts>], keys: &[Key], conditions: &[Condition]) -> Tally {
    merged(keys, passes.iter().map(|pass| pass.fold.1.0.tally(keys, conditions)))
}

pub fn findings(
    passes: &[Pass<Parts>],
    query: &Query,
    total: &Cost,
    measure: Measure,
) -> Vec<Finding> {
    let found =
        passes.iter().flat_map(|Pass { profile, overview, fold: (_, (_, survey)), .. }| {
            survey.findings(profile, &query.conditions, &overview.counts, measure)
        });
    let candidates = passes.iter().flat_map(|pass| &pass.candidates);
    let shared = candidates.flat_map(|lines| lines.findings(&query.conditions, total, measure));
    findings::ranked(found.chain(shared).collect(), total, measure)
}

/// Leaves out the rows that are next to nothing by cost and by count, such as the loader's.
pub fn omit_traces(table: &mut Table, total: &Cost) {
    const TRACE: f64 = 0.001;
    let all = table.rows.len();
    let weight = |row: &Row| row.share.max(row.cost.samples as f64 / total.samples as f64);
    if table.rows.first().is_some_and(|first| weight(first) >= TRACE) {
        table.rows.retain(|row| weight(row) >= TRACE);
    }
    table.omitted += all - table.rows.len();
}

impl Summary {
    pub(super) fn new(passes: &[Pass<Parts>], total: &Cost, measure: Measure, top: usize) -> Self {
        let mut levels = by_data(passes, &[Key::Level, Key::Op]).table(total, measure, 0);
        levels.rows.sort_by(|a, b| a.values[1].cmp(&b.values[1]));
        let mut functions = by_code(passes, &FUNCTION, &[]).table(total, measure, top);
        if top > 0 {
            omit_traces(&mut functions, total);
        }
        let shown = &functions.rows[..functions.rows.len().min(FUNCTIONS_WITH_LINES)];
        let mut lines = costliest_lines(passes, shown, total, measure);
        lines.resize(functions.rows.len(), None);
        let named = passes.iter().flat_map(|Pass { profile, fold, .. }| {
            let is_named = |sample| profile.locate(sample).place().is_some_and(|p| p.is_named());
            fold.0.iter().filter(move |(sample, _)| is_named(sample)).map(|(_, cost)| cost.samples)
        });
        let named = named.sum::<u64>() as f64 / total.samples.max(1) as f64;
        Self { levels, functions, lines, named }
    }
}

fn costliest_lines(
    passes: &[Pass<Parts>],
    functions: &[Row],
    total: &Cost,
    measure: Measure,
) -> Vec<Option<SourceLine>> {
    let named = functions.iter().filter(|row| row.values[0] != Value::Unknown);
    let wanted: Vec<_> =
        named.map(|row| Condition::is(Key::Function, row.values[0].clone())).collect();
    if wanted.is_empty() {
        return Vec::new();
    }
    let keys = [Key::Function, Key::Dso, Key::Source];
    let lines = by_code(passes, &keys, &wanted).table(total, measure, 0).rows;
    let costliest = |function: &Row| {
        lines.iter().find_map(|line| match line.values.split_last()? {
            (Value::Source(source), owner) if owner == function.values => Some(source.clone()),
            _ => None,
        })
    };
    functions.iter().map(costliest).collect()
}
