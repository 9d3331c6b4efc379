//! From recordings and a query to everything that a view shows.

mod census;
mod layout;
mod overview;
pub mod page;
mod perf;
mod summary;

use std::collections::BTreeSet;

use census::Census;
pub use census::Counts;
use itertools::Itertools;
pub use layout::{Layout, LayoutRow};
use overview::ENOUGH_ACCESSES;
pub use overview::Overview;
pub use perf::{EventOverheads, Figure, OverheadRow, Overheads, Statistics};
pub use summary::Summary;

use crate::profile::{Clock, Fold, Selected};
use crate::query::{Condition, Groups, Tally};
use crate::sharing::Candidates;
use crate::{Cost, Error, Finding, Key, Measure, Profile, Query, Table, Value};

/// The answer to a [`Query`].
#[derive(Clone, Debug)]
pub struct Report {
    /// What was recorded.
    pub recording: Overview,
    /// What the shares measure.
    pub measure: Measure,
    /// The sums over all the samples that the query selected.
    pub total: Cost,
    /// The table asked for, or else the costliest objects.
    pub table: Table,
    /// The other tables of the first screen, unless the query asked for one table.
    pub summary: Option<Summary>,
    /// The struct that a table by field alone is about, if there is just one.
    pub layout: Option<Layout>,
    /// The problems found, worst first. A query for one table looks for none.
    pub findings: Vec<Finding>,
    /// Whether there are samples enough for the lack of a finding to mean something.
    pub enough_evidence: bool,
    /// What is missing or doubtful, each with its cause.
    pub warnings: Vec<String>,
}

/// What one pass over one recording gathered.
struct Pass<'a, F> {
    profile: &'a Profile,
    overview: Overview,
    fold: F,
    /// Unless the query is for one table.
    candidates: Option<Candidates<'a>>,
}

impl Report {
    /// Answers `query` over `profiles`, whose rows add up by name.
    pub fn new(profiles: &[Profile], query: &Query) -> Result<Self, Error> {
        let mut report = if query.sort.is_empty() {
            let passes = passes(profiles, query, summary::start);
            let objects = summary::by_data(&passes, &[Key::Object]);
            let mut report = Self::of(overviews(&passes), objects, query)?;
            report.summary = Some(Summary::new(&passes, &report.total, report.measure, query.top));
            if query.top > 0 {
                summary::omit_traces(&mut report.table, &report.total);
            }
            report.findings = summary::findings(&passes, query, &report.total, report.measure);
            report
        } else {
            let passes = passes(profiles, query, |profile| Groups::new(profile, &query.sort));
            let overviews = overviews(&passes);
            let tallies = passes.into_iter().map(|pass| pass.fold.into_tally(&query.sort));
            Self::of(overviews, merged(&query.sort, tallies), query)?
        };
        if query.sort == [Key::Field] && !query.conditions.is_empty() {
            report.layout = Layout::of(profiles, &query.conditions);
        }
        report.add_warnings(profiles, query);
        Ok(report)
    }

    /// Only the sums, with each profile's lines that may be shared. `query` has no keys.
    pub(crate) fn totals<'a>(
        profiles: &'a [Profile],
        query: &Query,
    ) -> Result<(Self, Vec<Candidates<'a>>), Error> {
        let passes = passes(profiles, query, |profile| Groups::new(profile, &[]));
        let tally = merged(&[], passes.iter().map(|pass| pass.fold.tally(&[], &[])));
        let report = Self::of(overviews(&passes), tally, query)?;
        Ok((report, passes.into_iter().filter_map(|pass| pass.candidates).collect()))
    }

    /// Comes last: only then is it known which binaries were needed.
    pub(crate) fn add_warnings(&mut self, profiles: &[Profile], query: &Query) {
        if self.total.samples == 0 && self.recording.counts.samples > 0 {
            self.warnings.extend(why_none(profiles, &query.conditions));
        }
        self.warnings.extend(untracked(profiles, &self.table));
        self.warnings.extend(Profile::warnings(profiles));
    }

    fn of(overviews: Vec<Overview>, tally: Tally, query: &Query) -> Result<Self, Error> {
        let sources: Vec<_> = overviews.iter().map(|overview| overview.sampling.source).collect();
        let recording = overviews.into_iter().reduce(Overview::merge).ok_or(Error::NoRecording)?;
        let source = recording.sampling.source;
        if let Some(&other) = sources.iter().find(|&&other| other != source) {
            return Err(Error::MixedSources(source, other));
        }
        let total = tally.total();
        let measure = Measure::of(source, &total);
        let table = tally.table(&total, measure, query.top);
        let warnings = recording.warnings().collect();
        let enough_evidence = recording.has_enough_evidence()
            && !recording.counts.lacks_addresses()
            && total.samples >= ENOUGH_ACCESSES;
        let (summary, layout, findings) = Default::default();
        Ok(Self {
            recording,
            measure,
            total,
            table,
            summary,
            layout,
            findings,
            enough_evidence,
            warnings,
        })
    }
}

fn passes<'a, F: Fold<'a>>(
    profiles: &'a [Profile],
    query: &Query,
    start: impl Fn(&'a Profile) -> F + Sync,
) -> Vec<Pass<'a, F>> {
    let mut keys = query.sort.iter().copied().chain(query.conditions.iter().map(Condition::key));
    if keys.any(|key| key == Key::Time) {
        Clock::agree(profiles);
    }
    let pass = |profile: &'a Profile| {
        let candidates = query.sort.is_empty().then(|| Candidates::new(profile));
        let selected = || Selected::new(&query.conditions, start(profile));
        let (census, (selected, _)) =
            profile.fold(|| (Census::default(), (selected(), candidates.as_ref())));
        Pass {
            profile,
            overview: Overview::new(profile, &census),
            fold: selected.inner,
            candidates,
        }
    };
    profiles.iter().map(pass).collect()
}

fn overviews<F>(passes: &[Pass<F>]) -> Vec<Overview> {
    passes.iter().map(|pass| pass.overview.clone()).collect()
}

fn merged(keys: &[Key], tallies: impl Iterator<Item = Tally>) -> Tally {
    tallies.reduce(Tally::merge).unwrap_or_else(|| Tally::new(keys, []))
}

/// Says why, if `table` shows the heap as one lump.
fn untracked(profiles: &[Profile], table: &Table) -> BTreeSet<String> {
    let lumps = ["[heap]", "[anonymous]"].map(Value::name);
    let column = table.keys.iter().position(|&key| key == Key::Object);
    let has_lump =
        column.is_some_and(|at| table.rows.iter().any(|row| lumps.contains(&row.values[at])));
    profiles.iter().filter(|_| has_lump).flat_map(Profile::heap_notes).collect()
}

/// Names the conditions that select no sample even by themselves, with values that would.
fn why_none(profiles: &[Profile], conditions: &[Condition]) -> Vec<String> {
    let flags =
        |conditions: &[Condition]| conditions.iter().map(|it| format!("--where {it}")).join(" ");
    let blame = |key: Key| {
        let own: Vec<_> = conditions.iter().filter(|it| it.key() == key).cloned().collect();
        let query = Query { sort: vec![key], conditions: Vec::new(), top: 5 };
        let passes = passes(profiles, &query, |profile| Groups::new(profile, &[key]));
        if passes.iter().any(|pass| pass.fold.tally(&[], &own).total().samples > 0) {
            return None;
        }
        let all = merged(&[key], passes.iter().map(|pass| pass.fold.tally(&[key], &[])));
        let rows = Report::of(overviews(&passes), all, &query).ok()?.table.rows;
        let values = rows.iter().map(|row| &row.values[0]).join(", ");
        Some(format!(
            "no sample is left by {}; the costliest values of {key} are: {values}",
            flags(&own)
        ))
    };
    let mut reasons =
        conditions.iter().map(Condition::key).unique().filter_map(blame).collect_vec();
    if reasons.is_empty() && !conditions.is_empty() {
        reasons.push(format!("no sample is left by {} together", flags(conditions)));
    }
    reasons
}
