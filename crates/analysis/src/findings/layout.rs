//! Which bytes of an object's records are in use, and whether another layout would fetch less.

use std::collections::BTreeSet;
use std::sync::Arc;

use linesight_binary::types::{Step, Type};

use super::scatter::{self, LONGEST_PREFETCHED, Scatter, TIME_SAMPLES, TIME_SHARE};
use super::suspect::{Instruction, Suspect, sum};
use super::{Amount, Confidence, Fact, Finding, Kind, advice, misses};
use crate::Measure;

const LARGEST_RECORD: u64 = 4096;
/// A byte is in use if one in this many of the reading samples leads to it.
const RARELY: usize = 50;
/// A layout is sparse if it uses no more than this part of what it fetches.
const SPARSE: f64 = 0.4;
/// The width of an access whose own is unknown.
const WORD: u16 = 8;

/// The use made of one record.
pub struct Usage<'s, 'a> {
    pub ty: Option<Arc<Type>>,
    pub size: u64,
    /// The offsets of the bytes in use.
    pub bytes: BTreeSet<u64>,
    pub fields: Vec<String>,
    /// The instructions that read a part of each record, costliest first.
    readers: Vec<&'s Instruction<'a>>,
}

impl<'s, 'a> Usage<'s, 'a> {
    /// The record is the object's type, or else the step of its costliest loop.
    pub fn of(suspect: &'s Suspect<'a>) -> Option<Self> {
        // Code that fills the records writes every field, and says nothing of their use.
        let readers = || suspect.instructions.iter().filter(|it| !it.only_stores());
        let first = readers().next()?;
        let member = first.member();
        let ty = member.ty.filter(|ty| ty.is_record());
        let size = ty.as_ref().map(|ty| ty.size).or_else(|| step(first));
        let size = size.filter(|size| (2..=LARGEST_RECORD).contains(size))?;
        // Only a line's first access waits, so the samples of a dense sweep look sparse.
        let takes_part = |it: &&Instruction| {
            step(it).is_none_or(|step| step % size == 0) && !it.walk().touched.is_empty()
        };
        let readers: Vec<_> = readers().filter(takes_part).collect();
        let offset = |offset: u64, distance: i64| {
            (i128::from(offset) + i128::from(distance)).rem_euclid(size.into()) as u64
        };
        let place = *first.at().place()?;
        let own = place.address.wrapping_sub(place.block()?.start);
        let origin = ty.as_ref().and(member.offset).map_or(0, |at| offset(own, -(at as i64)));

        let (mut counts, mut starts) = (vec![0; size as usize], Vec::new());
        for point in &suspect.trail.0 {
            let Some(reader) = readers.iter().find(|it| it.identity == point.instruction) else {
                continue;
            };
            let start = offset(point.offset, -(origin as i64));
            starts.push(start);
            for &(distance, width) in &reader.walk().touched {
                let (first, width) =
                    (offset(start, distance), if width == 0 { WORD } else { width });
                (0..width).for_each(|byte| counts[offset(first, byte.into()) as usize] += 1);
            }
        }
        let is_used = |byte: &u64| counts[*byte as usize] * RARELY > starts.len();
        let mut bytes: BTreeSet<_> = (0..size).filter(is_used).collect();
        let explained = starts.iter().filter(|start| is_used(start)).count();
        if bytes.is_empty()
            || explained * 10 < suspect.trail.0.len() * 6
            || explained * 10 < starts.len() * 9
        {
            return None;
        }

        let mut fields = Vec::new();
        for leaf in ty.iter().flat_map(|ty| ty.leaves()) {
            let extent =
                leaf.offset..leaf.offset.saturating_add(leaf.size).min(size).max(leaf.offset);
            if let Some(field) = leaf.field.filter(|_| bytes.range(extent.clone()).next().is_some())
            {
                fields.push(field);
                bytes.extend(extent);
            }
        }
        Some(Self { ty, size, bytes, fields, readers })
    }

    pub fn used(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The lines that hold the used bytes of a record that starts on one.
    fn lines(&self, line_size: u64) -> u64 {
        self.bytes.iter().map(|byte| byte / line_size).collect::<BTreeSet<_>>().len() as u64
    }

    /// Whether records of the used bytes alone would be much smaller.
    pub fn is_sparse(&self) -> bool {
        self.used() as f64 <= self.size as f64 * SPARSE
    }
}

/// The bytes by which a sweep advances.
fn step(instruction: &Instruction) -> Option<u64> {
    match instruction.walk().step {
        Step::Fixed(step) => Some(step.unsigned_abs()),
        _ => None,
    }
}

/// A sweep pays for every byte that it skips. An access at random pays for one line whatever the
/// layout, so it is sparse only if its fields lie on more lines than they need.
pub fn sparse(suspect: &Suspect, usage: &Usage, scatter: Option<&Scatter>) -> Option<Finding> {
    let line_size = suspect.profile.machine.line_size;
    let lines = usage.lines(line_size);
    let fetched = usage.size.min(lines * line_size);
    if usage.used() as f64 > fetched as f64 * SPARSE {
        return None;
    }
    let (mut finding, advice) = match swept(suspect, usage) {
        Some(finding) => (finding, advice::split(suspect.language(), usage)),
        None if lines > usage.used().div_ceil(line_size) && spans_lines(usage, line_size) => {
            (visited(suspect, scatter)?, advice::reorder(suspect.language(), usage, line_size))
        }
        None => return None,
    };
    if usage.readers.first().is_some_and(|reader| reader.walk().escapes) {
        finding.confidence = Confidence::Possible;
    }
    let used = [
        Fact::new("used_bytes", Amount::Bytes(usage.used()), "used"),
        Fact::new("fetched_bytes", Amount::Bytes(fetched), "fetched per record"),
    ];
    finding.evidence.splice(..0, used);
    Some(Finding { fields: usage.fields.clone(), advice, ..finding })
}

/// Whether one visit touches fields that lie a line or more apart.
fn spans_lines(usage: &Usage, line_size: u64) -> bool {
    let Some(reader) = usage.readers.first().filter(|_| usage.ty.is_some()) else { return false };
    let mut distances = reader.walk().touched.iter().map(|(distance, _)| distance.unsigned_abs());
    distances.any(|distance| (line_size..usage.size).contains(&distance))
}

fn swept(suspect: &Suspect, usage: &Usage) -> Option<Finding> {
    let (line_size, large) = (suspect.profile.machine.line_size, suspect.profile.machine.large());
    let is_timed = suspect.measure == Measure::Time;
    let sweeps = |reader: &&Instruction| {
        let own = || suspect.trail.only(|point| point.instruction == reader.identity);
        let is_in_order = match reader.walk().step {
            Step::Fixed(step) => step.unsigned_abs() <= LONGEST_PREFETCHED.max(usage.size),
            Step::Unknown | Step::Steady => {
                reader.cost.samples >= TIME_SAMPLES && own().is_orderly()
            }
            Step::Hashed | Step::Loaded | Step::Chained => false,
        };
        is_in_order && !(is_timed && is_slow_anyway(reader))
    };
    let sweeps: Vec<_> = usage.readers.iter().copied().filter(sweeps).collect();
    let trail =
        suspect.trail.only(|point| sweeps.iter().any(|it| it.identity == point.instruction));
    let span = suspect.bounded(trail.span(line_size));
    let cost = sum(sweeps.iter().map(|sweep| &sweep.cost));

    let (mut confidence, mut evidence) = if is_timed {
        let confidence =
            suspect.confidence(&cost, TIME_SHARE, TIME_SAMPLES).filter(|_| span >= large / 4)?;
        let most = if span < large { Confidence::Possible } else { Confidence::Confirmed };
        (confidence.min(most), Vec::from_iter(scatter::cache_fact(suspect)))
    } else {
        let (missed, confidence) = misses::missed(suspect)?;
        let is_cause = cost.amount(suspect.measure) >= missed.amount(suspect.measure) / 2;
        is_cause.then(|| (confidence, vec![misses::from_memory(suspect)]))?
    };
    // A function that is called for each record cannot show what its caller reads.
    if step(sweeps.first()?).is_none() {
        confidence = Confidence::Possible;
    }
    evidence.insert(0, Fact::new("footprint", Amount::Bytes(span), "swept"));
    Some(Finding { evidence, ..suspect.finding((Kind::SparseLayout, confidence), cost, sweeps) })
}

/// The timer charges a division's own time to its operand.
fn is_slow_anyway(instruction: &Instruction) -> bool {
    let text = instruction.at().code().and_then(|code| code.text()).unwrap_or_default();
    text.contains("div") || text.contains("sqrt")
}

fn visited(suspect: &Suspect, scatter: Option<&Scatter>) -> Option<Finding> {
    if suspect.measure == Measure::Time {
        return Some(Finding { kind: Kind::SparseLayout, ..scatter::scattered(scatter?, None)? });
    }
    let (cost, confidence) = misses::missed(suspect)?;
    let finding = suspect.finding((Kind::SparseLayout, confidence), cost, &suspect.instructions);
    Some(Finding { evidence: vec![misses::from_memory(suspect)], ..finding })
}
