//! What can be measured of a line from its touches. Nothing here decides.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::bytes::Bytes;
use super::candidates::Candidates;
use super::rules::{Basis, Windows};
use super::touch::{Seen, Touch};
use super::watch::Watch;
use crate::{Measure, Profile};

/// That of several lines adds up, except for the watchpoints'.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub lines: u64,
    /// The samples' cost: in all, of those that the query selects, and of the contended ones.
    pub cost: u64,
    pub selected_cost: u64,
    pub contended_cost: u64,
    pub selected: u64,
    pub hitm: u64,
    /// The samples that are not known to have hit L1.
    pub misses: u64,
    pub bytes: Bytes,
    pub pairs: Pairs,
    /// Successive samples of one thread, and successive ones in conflict.
    pub own: Meetings,
    pub foreign: Meetings,
    /// How often a thread was seen again after another.
    pub returns: u64,
    pub watch: Watch,
}

/// The samples that conflict with one just before them on another CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pairs {
    pub close: u64,
    pub near: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Meetings {
    pub all: u64,
    /// Those at the same bytes.
    pub same: u64,
}

impl Evidence {
    /// `touches` are in the order of time.
    pub fn of(touches: &[Touch], candidates: &Candidates, measure: Measure) -> Self {
        let (profile, basis) = (candidates.profile, candidates.basis());
        let touches = without_guessed_writes(touches);
        let watch = Watch::of(&touches, &candidates.probes);
        let mut evidence = Self { lines: 1, watch, ..Self::default() };
        for touch in touches.iter().filter(|touch| touch.is_sampled()) {
            let cost = measure.amount(&touch.sample());
            let add = |sum: &mut u64, counts: bool| {
                *sum = sum.saturating_add(if counts { cost } else { 0 })
            };
            add(&mut evidence.cost, true);
            add(&mut evidence.selected_cost, touch.selected);
            add(&mut evidence.contended_cost, touch.contended);
            evidence.selected += u64::from(touch.selected);
            evidence.hitm += u64::from(touch.contended);
            evidence.misses += u64::from(!touch.hit_l1);
        }
        for tenancy in tenancies(&touches, profile) {
            evidence.bytes.merge(Bytes::of(tenancy, basis, profile));
            evidence.follow(tenancy);
            if let Basis::Time(windows) = basis {
                evidence.pairs.merge(Pairs::of(tenancy, windows));
            }
        }
        evidence
    }

    /// Whether any thread would have taken the line from another.
    pub fn has_conflicts(&self) -> bool {
        self.bytes.writes > 0
    }

    pub fn merge(&mut self, other: &Self) {
        self.lines += other.lines;
        self.cost = self.cost.saturating_add(other.cost);
        self.selected_cost = self.selected_cost.saturating_add(other.selected_cost);
        self.contended_cost = self.contended_cost.saturating_add(other.contended_cost);
        self.selected += other.selected;
        self.hitm += other.hitm;
        self.misses += other.misses;
        self.bytes.merge(other.bytes);
        self.pairs.merge(other.pairs);
        for (ours, theirs) in [(&mut self.own, other.own), (&mut self.foreign, other.foreign)] {
            *ours = Meetings { all: ours.all + theirs.all, same: ours.same + theirs.same };
        }
        self.returns += other.returns;
    }

    /// Sets each sample against the one before. The line's writers count as such in all their
    /// samples, since a tick catches `x++` at its load.
    fn follow(&mut self, touches: &[Touch]) {
        let writers: FxHashSet<u32> =
            touches.iter().filter(|it| it.writes).map(Touch::actor).collect();
        let sampled = touches.iter().filter(|touch| touch.is_sampled());
        let mut before = None;
        for (last, touch) in sampled.clone().zip(sampled.skip(1)) {
            let meetings = if last.actor() == touch.actor() {
                &mut self.own
            } else if writers.contains(&last.actor()) || writers.contains(&touch.actor()) {
                self.returns += u64::from(before.replace(last.actor()) == Some(touch.actor()));
                &mut self.foreign
            } else {
                continue;
            };
            let end = |touch: &Touch| touch.position.saturating_add(touch.width.max(1).into());
            meetings.all += 1;
            meetings.same += u64::from(last.position < end(touch) && touch.position < end(last));
        }
    }
}

impl Pairs {
    /// `touches` are in the order of time. A sample counts once, however many touches it has.
    pub fn of<'t>(touches: impl IntoIterator<Item = &'t Touch>, windows: Windows) -> Self {
        let mut pairs = Self::default();
        // The latest touch and the latest write, each also from an actor other than that one's.
        let mut latest: [[Option<&Touch>; 2]; 2] = Default::default();
        let mut counted = [None; 2];
        let timed =
            |touch: &&Touch| touch.time != u64::MAX && !matches!(touch.seen, Seen::Watched(_));
        for touch in touches.into_iter().filter(timed) {
            let rivals = latest.as_flattened().iter().flatten();
            for rival in rivals
                .filter(|it| it.conflicts_with(touch) && (it.cpu != touch.cpu || it.cpu.is_none()))
            {
                // Without CPUs, the two may have been switched on one.
                let close = if touch.cpu.is_some() { windows.close } else { 0 };
                let tiers = [(close, &mut pairs.close), (windows.near, &mut pairs.near)];
                for ((window, count), counted) in tiers.into_iter().zip(&mut counted) {
                    let sample = Some((touch.time, touch.tid));
                    if touch.time - rival.time < window && *counted != sample {
                        (*count, *counted) = (*count + 1, sample);
                    }
                }
            }
            for [last, other] in &mut latest[..1 + usize::from(touch.writes)] {
                *other = last.filter(|last| last.actor() != touch.actor()).or(*other);
                *last = Some(touch);
            }
        }
        pairs
    }

    fn merge(&mut self, other: Self) {
        *self = Self { close: self.close + other.close, near: self.near + other.near };
    }
}

/// A tick after `if (changed) store;` is charged to the store even if that never runs. So such a
/// write counts only if the same instruction was also seen for certain.
fn without_guessed_writes(touches: &[Touch]) -> Cow<'_, [Touch]> {
    let is_guess = |touch: &Touch| touch.writes && touch.seen == Seen::Guessed;
    if !touches.iter().any(is_guess) {
        return touches.into();
    }
    let certain = touches.iter().filter(|touch| touch.writes && !is_guess(touch));
    let certain: FxHashSet<u64> = certain.map(|touch| touch.ip).collect();
    touches
        .iter()
        .map(|it| Touch { writes: it.writes && certain.contains(&it.ip), ..*it })
        .collect()
}

/// Cuts a line's history wherever a block comes after one that was freed. They never met.
fn tenancies<'t>(touches: &'t [Touch], profile: &Profile) -> Vec<&'t [Touch]> {
    let (mut tenancies, mut start, mut first_end) = (Vec::new(), 0, u64::MAX);
    for (index, touch) in touches.iter().enumerate() {
        let Some(life) = touch.place(profile).and_then(|place| place.lifetime()) else { continue };
        if life.start >= first_end {
            tenancies.push(&touches[start..index]);
            (start, first_end) = (index, u64::MAX);
        }
        first_end = first_end.min(life.end);
    }
    tenancies.push(&touches[start..]);
    tenancies
}
