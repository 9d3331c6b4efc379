//! The timer's stand-in for cache misses: much time at accesses that follow no order, in more data
//! than a cache holds.

use linesight_binary::types::Step;

use super::layout::Usage;
use super::suspect::{Instruction, Suspect, sum};
use super::trail::Trail;
use super::{Amount, Confidence, Fact, Finding, Kind, advice};
use crate::{Cost, Measure};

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
    suspect: &'s Suspect<'a>,
    pub instructions: Vec<&'s Instruction<'a>>,
    pub cost: Cost,
    /// The samples on lines that no private cache keeps.
    cold: Trail,
    pub footprint: u64,
    /// Whether it is surely more than a private cache holds.
    is_certain: bool,
    /// The footprints of the other objects that are visited in the same stretches of time.
    alongside: u64,
}

impl<'s, 'a> Scatter<'s, 'a> {
    /// One for each of `suspects`. Objects that are used together compete for the same cache.
    pub fn of_each(suspects: &'s [Suspect<'a>]) -> Vec<Option<Self>> {
        let mut all = Vec::from_iter(suspects.iter().map(Self::of));
        for index in 0..all.len() {
            let Some(own) = all[index].take() else { continue };
            let others = all.iter().flatten().filter(|other| own.cold.runs_beside(&other.cold));
            let alongside = others.map(|other| other.footprint).fold(0, u64::saturating_add);
            all[index] = Some(Self { alongside, ..own });
        }
        all
    }

    fn of(suspect: &'s Suspect<'a>) -> Option<Self> {
        if suspect.measure != Measure::Time {
            return None;
        }
        let line_size = suspect.profile.machine.line_size;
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
        let private_cache = private_cache(suspect);
        let cold = all.cold(line_size, private_cache);
        if cold.0.len() < SAMPLES_FOR_ORDER || cold.0.len() < all.0.len() / 2 || cold.is_orderly() {
            return None;
        }
        let estimate = cold.footprint(line_size);
        Some(Self {
            suspect,
            cost: sum(instructions.iter().map(|instruction| &instruction.cost)),
            instructions,
            cold,
            footprint: suspect.bounded(estimate.size),
            // Memory without a name lumps unrelated data together.
            is_certain: estimate.at_least >= private_cache && suspect.lead.place.is_named(),
            alongside: 0,
        })
    }

    /// How sure it is that these accesses wait for memory, and the measurements that say so.
    pub fn verdict(&self) -> Option<(Confidence, Vec<Fact>)> {
        let (suspect, machine) = (self.suspect, &self.suspect.profile.machine);
        let by_time = suspect.confidence(&self.cost, TIME_SHARE, TIME_SAMPLES)?;
        let together = self.footprint.saturating_add(self.alongside);
        let fact = |name, size, label| Fact::new(name, Amount::Bytes(size), label);
        let mut facts = vec![fact("footprint", self.footprint, "touched in no order")];
        if self.footprint < 2 * private_cache(suspect) {
            return None;
        } else if together < machine.large() / 4 {
            // The largest cache holds the lines, but a few on each of many pages overflow the TLB.
            let pages = self.cold.footprint(machine.page_size).size;
            facts.push(fact("page_footprint", pages, "of pages"));
            return (pages >= machine.large() / 2).then_some((Confidence::Possible, facts));
        } else if self.alongside > self.footprint / 16 {
            facts.push(fact("joint_footprint", together, "with the data used alongside"));
        }
        facts.extend(cache_fact(suspect));
        let is_sure = self.is_certain && together >= machine.large();
        Some((if is_sure { by_time } else { Confidence::Possible }, facts))
    }
}

fn private_cache(suspect: &Suspect) -> u64 {
    suspect.profile.machine.large() / 32
}

pub fn scattered(scatter: &Scatter, usage: Option<&Usage>) -> Option<Finding> {
    let Scatter { suspect, instructions, cost, footprint, .. } = scatter;
    let (confidence, mut evidence) = scatter.verdict()?;
    evidence.push(Fact::new("cpu_time", Amount::Share(suspect.weight(cost)), "of user CPU time"));
    let advice = advice::locality(suspect, instructions.first()?, usage, *footprint);
    let verdict = (Kind::ScatteredAccess, confidence);
    let finding = suspect.finding(verdict, cost.clone(), instructions.iter().copied());
    Some(Finding { evidence, advice, ..finding })
}

pub fn cache_fact(suspect: &Suspect) -> Option<Fact> {
    let size = suspect.profile.machine.largest_cache?;
    Some(Fact::new("largest_cache", Amount::Bytes(size), "in the largest cache"))
}
