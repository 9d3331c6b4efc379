//! The timer's stand-in for cache misses: much time at accesses that follow no order, in more data
//! than a cache holds.

use linesight_binary::types::Step;

use super::layout::Usage;
use super::suspect::{Instruction, Suspect, sum};
use super::{Amount, Confidence, Fact, Finding, Kind, advice};
use crate::Cost;

/// The part of user CPU time, and the samples, that confirm a finding from the timer.
pub const TIME_SHARE: f64 = 0.1;
pub const TIME_SAMPLES: u64 = 100;
/// Prefetchers follow steps of up to about this many bytes.
pub const LONGEST_PREFETCHED: u64 = 2048;
/// Bytes per nanosecond. Three samples fall in each lap of a sweep at a third of this speed, which
/// is enough to see its order.
const FASTEST_SWEEP: u64 = 48;
/// Fewer samples than this can look orderly by chance.
const SAMPLES_FOR_ORDER: usize = 40;

/// Accesses in no order.
pub struct Scatter<'s, 'a> {
    pub instructions: Vec<&'s Instruction<'a>>,
    pub cost: Cost,
    pub footprint: u64,
    pub confidence: Confidence,
}

impl<'s, 'a> Scatter<'s, 'a> {
    pub fn of(suspect: &'s Suspect<'a>) -> Option<Self> {
        let (line_size, large) =
            (suspect.profile.machine.line_size, suspect.profile.machine.large());
        let span = suspect.trail.span(line_size);
        let shows_order = span >= suspect.trail.period().saturating_mul(FASTEST_SWEEP);
        let jumps = |instruction: &&Instruction| {
            let may_jump = match instruction.walk().step {
                Step::Fixed(step) => step.unsigned_abs() > LONGEST_PREFETCHED,
                Step::Hashed | Step::Loaded | Step::Chained => true,
                // The code allows a sweep, so the addresses must be able to rule one out.
                Step::Steady | Step::Unknown => shows_order,
            };
            let own = suspect.trail.only(|point| point.instruction == instruction.identity);
            may_jump && (own.0.len() < SAMPLES_FOR_ORDER || !own.is_orderly())
        };
        let instructions: Vec<_> = suspect.instructions.iter().filter(jumps).collect();
        let all = suspect
            .trail
            .only(|point| instructions.iter().any(|it| it.identity == point.instruction));
        let private_cache = large / 32;
        let cold = all.cold(line_size, private_cache);
        if cold.0.len() < SAMPLES_FOR_ORDER || cold.0.len() < all.0.len() / 2 || cold.is_orderly() {
            return None;
        }
        let estimate = cold.footprint(line_size);
        let footprint = suspect.bounded(estimate.size);
        let cost = sum(instructions.iter().map(|instruction| &instruction.cost));
        let mut confidence = suspect.confidence(&cost, TIME_SHARE, TIME_SAMPLES)?;
        // Memory without a name lumps unrelated data together.
        if footprint < large || estimate.at_least < private_cache || !suspect.lead.place.is_named()
        {
            confidence = Confidence::Possible;
        }
        (footprint >= large / 4).then_some(Self { instructions, cost, footprint, confidence })
    }

    pub fn fact(&self) -> Fact {
        Fact::new("footprint", Amount::Bytes(self.footprint), "touched in no order")
    }
}

pub fn scattered(suspect: &Suspect, usage: Option<&Usage>) -> Option<Finding> {
    let scatter = Scatter::of(suspect)?;
    let evidence = [
        Some(scatter.fact()),
        cache_fact(suspect),
        Some(Fact::new(
            "cpu_time",
            Amount::Share(suspect.weight(&scatter.cost)),
            "of user CPU time",
        )),
    ];
    let advice = advice::locality(suspect, scatter.instructions.first()?, usage, scatter.footprint);
    let verdict = (Kind::ScatteredAccess, scatter.confidence);
    let finding = suspect.finding(verdict, scatter.cost, scatter.instructions);
    Some(Finding { evidence: evidence.into_iter().flatten().collect(), advice, ..finding })
}

pub fn cache_fact(suspect: &Suspect) -> Option<Fact> {
    let size = suspect.profile.machine.largest_cache?;
    Some(Fact::new("largest_cache", Amount::Bytes(size), "in the largest cache"))
}
