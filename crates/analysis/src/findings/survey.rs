//! The cost of each object by what slowed it, and the choice of the few that deserve a closer look.

use linesight_hardware::Level;
use rustc_hash::FxHashMap;

use super::scatter::Scatter;
use super::suspect::{self, Lead};
use super::{Finding, judge};
use crate::names::Identity;
use crate::profile::{Fold, Located};
use crate::{Condition, Cost, Counts, Measure, Profile, Sample};

/// Below this part of the cost, or these samples, no rule has anything to say.
pub const LEAST_SHARE: f64 = 0.015;
pub const LEAST_SAMPLES: u64 = 10;

/// What the hardware reported of one access. The timer reports none of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symptoms {
    /// No cache had the line. A line taken from another core is sharing, and does not count.
    pub missed: bool,
    /// Another node's memory had it.
    pub remote: bool,
    /// The page table was walked.
    pub walked: bool,
}

impl Symptoms {
    #[inline]
    pub fn of(at: &Located) -> Self {
        let (access, machine) = (at.sample.access, &at.profile.machine);
        let missed = access.level.is_some_and(Level::is_beyond_caches) && !access.is_contended();
        // Expansion memory is a node without CPUs, which the CPU itself may call local.
        let is_expansion = || {
            let node = at.sample.physical_address.and_then(|at| machine.node_of_memory(at.get()));
            node.is_some_and(|node| machine.nodes_without_cpus.contains(&node))
        };
        let remote = missed && (access.is_remote() || is_expansion());
        Self { missed, remote, walked: access.walked_page_table() }
    }

    #[inline]
    pub fn any(self) -> bool {
        self.missed || self.walked
    }
}

/// Has an entry for each object and kind of symptom, however many samples there are.
#[derive(Default)]
pub struct Survey<'a> {
    costs: FxHashMap<(Option<Identity>, Symptoms), Cost>,
    /// A sample of each entry, for its object's name and size.
    examples: Vec<Sample<'a>>,
}

impl<'a> Fold<'a> for Survey<'a> {
    #[inline]
    fn add(&mut self, at: &Located<'_, 'a>) {
        let place = at.place().filter(|place| !place.is_profiler());
        let key = (place.map(|place| place.object_identity()), Symptoms::of(at));
        let new = || {
            self.examples.push(*at.sample);
            Cost::default()
        };
        self.costs.entry(key).or_insert_with(new).add(at.sample);
    }

    fn merge(&mut self, other: Self) {
        other.costs.iter().for_each(|(key, cost)| self.costs.entry(*key).or_default().merge(cost));
        self.examples.extend(other.examples);
    }
}

impl<'a> Survey<'a> {
    /// Looks closer at the costly objects. `conditions` must be those that the survey was under.
    pub fn findings(
        &self,
        profile: &'a Profile,
        conditions: &[Condition],
        counts: &Counts,
        measure: Measure,
    ) -> Vec<Finding> {
        let (mut total, mut objects) = (Cost::default(), FxHashMap::<_, Vec<_>>::default());
        for ((object, symptoms), cost) in &self.costs {
            total.merge(cost);
            objects.entry(*object).or_default().push((*symptoms, cost.clone()));
        }
        // Time between accesses counts too: an object matters by its part of the whole run.
        let whole = match measure {
            Measure::Time => total.period as f64 * counts.samples as f64 / counts.accesses as f64,
            _ => total.amount(measure) as f64,
        };
        let leads: Vec<_> = (self.examples.iter())
            .filter_map(|sample| {
                let place = *profile.locate(sample).place()?;
                let costs = objects.remove(&Some(place.object_identity()))?;
                Some(Lead { place, costs })
            })
            .filter(|lead| {
                let cost = lead.cost(|symptoms| symptoms.any() || measure == Measure::Time);
                let is_large =
                    lead.place.extent().is_none_or(|it| it.size >= profile.machine.large() / 4);
                cost.samples >= LEAST_SAMPLES
                    && cost.amount(measure) as f64 >= whole * LEAST_SHARE
                    && (is_large || measure != Measure::Time)
            })
            .collect();
        let suspects = suspect::examine(profile, conditions, leads, measure, whole);
        let judged = suspects.iter().zip(Scatter::of_each(&suspects));
        judged.flat_map(|(suspect, scatter)| judge(suspect, scatter.as_ref())).collect()
    }
}
