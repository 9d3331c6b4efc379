//! Verdicts: which data has a problem, on what evidence, and what to change.
//!
//! ```text
//! survey ─▶ suspects ─▶ closer look ─▶ rules ─▶ advice
//! cost per  the few     instructions,  misses, scatter,
//! object    costly ones addresses      layout
//! ```
//!
//! The survey rides on the report's own pass. Only if it leaves suspects is there a second one.

mod advice;
mod finding;
mod layout;
mod misses;
mod scatter;
mod survey;
mod suspect;
mod trail;

use std::cmp::Reverse;

pub use finding::{Amount, Confidence, Fact, Finding, Kind, Site};
use layout::Usage;
use scatter::Scatter;
pub use survey::Survey;
use suspect::Suspect;

use crate::{Cost, Measure};

/// What is wrong with one object, apart from sharing.
fn judge(suspect: &Suspect, scatter: Option<&Scatter>) -> Vec<Finding> {
    let usage = Usage::of(suspect);
    let usage = usage.as_ref();
    let sparse = usage.and_then(|usage| layout::sparse(suspect, usage, scatter));
    if suspect.measure == Measure::Time {
        return Vec::from_iter(sparse.or_else(|| scatter::scattered(scatter?, usage)));
    }
    // A sparse layout or a remote node is the reason for the same misses, so it takes their place.
    let remote = misses::remote(suspect);
    let is_explained = sparse.is_some() || remote.is_some();
    let cache = (!is_explained).then(|| misses::cache(suspect, usage)).flatten();
    let tlb = misses::tlb(suspect);
    let cache =
        cache.filter(|cache| tlb.as_ref().is_none_or(|tlb| cache.confidence >= tlb.confidence));
    [sparse, remote, tlb, cache].into_iter().flatten().collect()
}

/// Joins the findings of several recordings, and puts the surest and costliest first.
pub fn ranked(mut all: Vec<Finding>, total: &Cost, measure: Measure) -> Vec<Finding> {
    let rank = |it: &Finding| Reverse((it.confidence, it.cost.amount(measure)));
    let order = |a: &Finding, b: &Finding| {
        (rank(a), a.kind, &a.objects).cmp(&(rank(b), b.kind, &b.objects))
    };
    all.sort_by(order);
    let mut findings: Vec<Finding> = Vec::new();
    for finding in all {
        match findings
            .iter_mut()
            .find(|it| (it.kind, &it.objects) == (finding.kind, &finding.objects))
        {
            Some(first) => first.cost.merge(&finding.cost),
            None => findings.push(finding),
        }
    }
    findings.iter_mut().for_each(|finding| finding.share = finding.cost.share_of(total, measure));

    // Contended lines make an access slow wherever it lands.
    let sharing: Vec<_> = findings.iter().filter(|it| it.kind.is_sharing()).cloned().collect();
    findings.retain(|finding| {
        let explains = |shared: &Finding| {
            finding.objects.iter().all(|object| shared.objects.contains(object))
                && shared.share * 2.0 > finding.share
        };
        finding.kind.is_sharing() || measure != Measure::Time || !sharing.iter().any(explains)
    });
    findings.sort_by(order);
    findings
}
