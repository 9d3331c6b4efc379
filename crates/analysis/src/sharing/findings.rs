//! Contended lines as findings: one for each kind of sharing in each set of objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::line::{Row, distinct};
use super::{Candidates, Line, Verdict, rules};
use crate::{Amount, Condition, Confidence, Cost, Fact, Finding, Key, Kind, Measure, Value};

/// Lines beyond the costliest so many are not named.
const MOST_LINES: usize = 1000;

impl Candidates<'_> {
    /// Makes the second pass. `total` is the cost of all the samples that meet `conditions`.
    pub fn findings(
        &self,
        conditions: &[Condition],
        total: &Cost,
        measure: Measure,
    ) -> Vec<Finding> {
        let mut groups = BTreeMap::<_, Vec<Line>>::new();
        for line in self.judge(conditions, total, measure, MOST_LINES).lines {
            let is_unproven_pair =
                line.size > self.profile.machine.line_size && line.hitm.is_none();
            let kind = match line.verdict {
                _ if is_unproven_pair => continue,
                Verdict::FalseSharing | Verdict::Mixed => Kind::FalseSharing,
                Verdict::TrueSharing => Kind::TrueSharing,
                Verdict::Undecided => continue,
            };
            let mut objects = line.objects();
            objects.sort_unstable();
            groups.entry((kind, objects)).or_default().push(line);
        }
        groups.into_iter().filter_map(|((kind, _), lines)| finding(kind, &lines, measure)).collect()
    }
}

/// `lines` are costliest first.
fn finding(kind: Kind, lines: &[Line], measure: Measure) -> Option<Finding> {
    let share = |least: Confidence| -> f64 {
        lines.iter().filter(|line| line.confidence >= least).map(|line| line.share).sum()
    };
    let confidence = match () {
        () if share(Confidence::Confirmed) >= rules::FINDING_SHARE => Confidence::Confirmed,
        () if share(Confidence::Possible) >= rules::POSSIBLE_FINDING_SHARE => Confidence::Possible,
        () => return None,
    };
    let first = lines.iter().find(|line| line.confidence >= confidence)?;
    let mut cost = Cost::default();
    lines.iter().for_each(|line| cost.merge(&line.cost));
    let rows = Row::of(lines.iter().flat_map(|line| &line.accesses));
    let mut fields = distinct(rows.iter().filter_map(|row| row.site.field.clone()));
    fields.retain(|field| !field.starts_with('+'));
    fields.sort_unstable();
    let mut sites: Vec<_> = rows.into_iter().map(Row::labelled).collect();
    sites.sort_by_key(|site| Reverse((site.cost.amount(measure), site.cost.samples)));
    // A writer that only a watchpoint saw has no cost, but it is the cause.
    let writer = sites.iter().position(|site| site.writes).filter(|&rank| rank > 1);
    writer.into_iter().for_each(|rank| sites[1..=rank].rotate_right(1));
    let others: u64 = lines.iter().map(|line| line.spread).sum::<u64>() - first.spread;
    let others =
        (others > 0).then(|| Fact::new("other_lines", Amount::Count(others), "more like it"));
    let objects = first.objects();
    Some(Finding {
        kind,
        confidence,
        objects: objects.iter().map(ToString::to_string).collect(),
        fields,
        cost,
        share: share(Confidence::Possible).min(1.0),
        sites,
        evidence: first.evidence.iter().cloned().chain(others).collect(),
        advice: first.advice.clone(),
        conditions: objects
            .into_iter()
            .map(|it| Condition::is(Key::Object, Value::Name(it)))
            .collect(),
    })
}
