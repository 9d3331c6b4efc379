//! A closer look at one costly object: its instructions, its nodes and a trail of its addresses.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use linesight_binary::Language;
use linesight_binary::types::Walk;
use rustc_hash::FxHashMap;

use super::survey::Symptoms;
use super::trail::{Point, Trail};
use super::{Confidence, Finding, Kind, Site};
use crate::names::{Code, Identity, Member, Place};
use crate::profile::{Fold, Located, Selected};
use crate::{Condition, Cost, Key, Measure, Profile, Sample, Value};

/// The instructions of an object whose code is read, and those that a finding names.
const STUDIED: usize = 32;
const NAMED: usize = 8;

/// What the survey knows of an object.
pub struct Lead<'a> {
    pub place: Place<'a>,
    pub costs: Vec<(Symptoms, Cost)>,
}

impl Lead<'_> {
    pub fn cost(&self, wanted: impl Fn(Symptoms) -> bool) -> Cost {
        sum(self.costs.iter().filter(|(symptoms, _)| wanted(*symptoms)).map(|(_, cost)| cost))
    }
}

pub fn sum<'c>(costs: impl IntoIterator<Item = &'c Cost>) -> Cost {
    let mut total = Cost::default();
    costs.into_iter().for_each(|cost| total.merge(cost));
    total
}

pub struct Suspect<'a> {
    pub profile: &'a Profile,
    pub lead: Lead<'a>,
    pub measure: Measure,
    /// The cost of the whole recording.
    whole: f64,
    /// Costliest first.
    pub instructions: Vec<Instruction<'a>>,
    pub trail: Trail,
    pub details: Details,
}

/// One instruction's accesses to the object.
pub struct Instruction<'a> {
    pub identity: Identity,
    /// Its earliest sample, so that the choice does not depend on the threads that read the file.
    pub example: Sample<'a>,
    pub cost: Cost,
    /// The same by the calls that led to it, in the order of their examples.
    ways: Vec<(Sample<'a>, Cost)>,
    profile: &'a Profile,
    walk: OnceCell<Walk>,
}

/// What only some CPUs report.
#[derive(Default)]
pub struct Details {
    /// Accesses to memory by the node of the CPU and of the memory, and whether they were remote.
    pub routes: BTreeMap<(Option<u32>, Option<u32>, bool), u64>,
    /// Page table walks by the size of the page.
    pub page_sizes: BTreeMap<u64, u64>,
    /// The cycles that walks took, and those that their whole accesses took.
    pub translation: (u64, u64),
}

/// Makes the second pass, if there are `leads`.
pub fn examine<'a>(
    profile: &'a Profile,
    conditions: &[Condition],
    leads: Vec<Lead<'a>>,
    measure: Measure,
    whole: f64,
) -> Vec<Suspect<'a>> {
    if leads.is_empty() {
        return Vec::new();
    }
    let looks = || leads.iter().map(|lead| Look::new(lead, measure)).collect::<Vec<_>>();
    let wants_hits = looks().iter().any(|look| look.wants_hits);
    let looks = profile.fold(|| Selected::new(conditions, Looks { all: looks(), wants_hits }));
    let suspect = |(lead, look): (Lead<'a>, Look<'a>)| {
        let mut ways = Vec::from_iter(look.ways);
        ways.sort_unstable_by_key(|&((instruction, way), (example, _))| {
            (instruction, age(&example), way)
        });
        let instruction = |ways: &[(Way, (Sample<'a>, Cost))]| Instruction {
            identity: ways[0].0.0,
            example: ways[0].1.0,
            cost: sum(ways.iter().map(|(_, (_, cost))| cost)),
            ways: ways.iter().map(|(_, way)| way.clone()).collect(),
            profile,
            walk: OnceCell::new(),
        };
        let mut instructions =
            Vec::from_iter(ways.chunk_by(|a, b| a.0.0 == b.0.0).map(instruction));
        instructions.sort_by_key(|it| Reverse((it.cost.amount(measure), it.cost.samples)));
        instructions.truncate(STUDIED);
        let (trail, details) = (Trail::new(look.points), look.details);
        Suspect { profile, lead, measure, whole, instructions, trail, details }
    };
    leads.into_iter().zip(looks.inner.all).map(suspect).collect()
}

/// An instruction, and the calls that led to it.
type Way = (Identity, Identity);

#[inline]
fn age(sample: &Sample) -> impl Ord + use<> {
    (sample.time, sample.tid, sample.address, sample.access)
}

struct Looks<'a> {
    all: Vec<Look<'a>>,
    wants_hits: bool,
}

struct Look<'a> {
    object: Identity,
    /// Hits show which fields are in use, where there can be fields.
    wants_hits: bool,
    samples: u64,
    ways: FxHashMap<Way, (Sample<'a>, Cost)>,
    points: Vec<Point>,
    details: Details,
}

impl<'a> Look<'a> {
    fn new(lead: &Lead, measure: Measure) -> Self {
        let wants_hits = measure == Measure::Time || lead.place.extent().is_some();
        let samples = lead.cost(|symptoms| wants_hits || symptoms.any()).samples;
        let (ways, points, details) = Default::default();
        Self { object: lead.place.object_identity(), wants_hits, samples, ways, points, details }
    }

    #[inline]
    fn cost_of(&mut self, way: Way, sample: &Sample<'a>) -> &mut Cost {
        let (example, cost) = self.ways.entry(way).or_insert_with(|| (*sample, Cost::default()));
        if age(sample) < age(example) {
            *example = *sample;
        }
        cost
    }
}

impl<'a> Fold<'a> for Looks<'a> {
    #[inline]
    fn add(&mut self, at: &Located<'_, 'a>) {
        let (sample, symptoms) = (at.sample, Symptoms::of(at));
        let Some(place) = (self.wants_hits || symptoms.any()).then(|| at.place()).flatten() else {
            return;
        };
        let object = place.object_identity();
        let look = self.all.iter_mut().find(|look| look.object == object);
        let Some(look) = look.filter(|look| look.wants_hits || symptoms.any()) else { return };
        let instruction = at.code().map_or(Identity::MAX, Code::identity);
        look.cost_of((instruction, at.call_identity()), sample).add(sample);
        look.points.extend(Point::kept(sample, place, instruction, look.samples));
        look.details.add(at, symptoms);
    }

    fn merge(&mut self, other: Self) {
        for (look, other) in self.all.iter_mut().zip(other.all) {
            for (way, (example, cost)) in &other.ways {
                look.cost_of(*way, example).merge(cost);
            }
            look.points.extend(other.points);
            look.details.merge(other.details);
        }
    }
}

impl Details {
    #[inline]
    fn add(&mut self, at: &Located, symptoms: Symptoms) {
        let (sample, machine) = (at.sample, &at.profile.machine);
        if symptoms.missed {
            let from = sample.cpu.and_then(|cpu| machine.node_of_cpu(cpu));
            let to = sample.physical_address.and_then(|at| machine.node_of_memory(at.get()));
            *self.routes.entry((from, to, symptoms.remote)).or_default() += 1;
        }
        if symptoms.walked {
            if let Some(size) = at.page_size() {
                *self.page_sizes.entry(size).or_default() += 1;
            }
            if let Some((walk, all)) = at.translation_latency().zip(sample.latency) {
                self.translation.0 += u64::from(walk);
                self.translation.1 += u64::from(all.get().max(walk.into()));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        other.routes.into_iter().for_each(|(key, n)| *self.routes.entry(key).or_default() += n);
        other
            .page_sizes
            .into_iter()
            .for_each(|(key, n)| *self.page_sizes.entry(key).or_default() += n);
        self.translation.0 += other.translation.0;
        self.translation.1 += other.translation.1;
    }
}

impl<'a> Instruction<'a> {
    pub fn at(&self) -> Located<'_, 'a> {
        self.profile.locate(&self.example)
    }

    pub fn walk(&self) -> &Walk {
        self.walk.get_or_init(|| self.at().code().and_then(Code::walk).unwrap_or_default())
    }

    pub fn member(&self) -> Member {
        self.at().place().map(Place::member).unwrap_or_default()
    }

    /// Whether it overwrites without reading, as code that fills an object does.
    pub fn only_stores(&self) -> bool {
        use linesight_perfdata::additions::timer::Operation::Modify;
        let blamed = self.at().timer_detail().and_then(|detail| detail.blamed);
        self.cost.loads == 0 && blamed.is_none_or(|blamed| blamed.operation != Modify)
    }

    /// One for each way to it, since a library's instruction serves many of the user's lines.
    fn sites(&self) -> impl Iterator<Item = Site> {
        let (code, member) = (self.at().code(), self.member());
        // What a container keeps for itself has a name and no type.
        let is_field = member.is_named() && member.ty.as_ref().is_none_or(|ty| ty.is_record());
        self.ways.iter().map(move |(example, cost)| Site {
            offset: member.offset.filter(|_| is_field),
            field: member.field.clone().filter(|_| is_field),
            writes: self.cost.stores > self.cost.loads,
            thread: None,
            source: self.profile.locate(example).own_source(),
            function: code.map(|code| code.own_function().to_string()),
            cost: cost.clone(),
        })
    }
}

impl Suspect<'_> {
    /// The part of the whole recording's cost.
    pub fn weight(&self, cost: &Cost) -> f64 {
        cost.amount(self.measure) as f64 / self.whole.max(1.0)
    }

    /// `share` with `samples` confirms, and half of each makes a finding possible. The gap
    /// keeps a borderline finding from seeming new in a diff.
    pub fn confidence(&self, cost: &Cost, share: f64, samples: u64) -> Option<Confidence> {
        let reaches =
            |part: u64| self.weight(cost) * part as f64 >= share && cost.samples * part >= samples;
        reaches(2).then(|| if reaches(1) { Confidence::Confirmed } else { Confidence::Possible })
    }

    /// The object as the costliest instruction sees it.
    pub fn place(&self) -> Place<'_> {
        let own = self.instructions.first().and_then(|first| first.at().place().copied());
        own.unwrap_or(self.lead.place)
    }

    /// Bounds an `estimate` of the bytes in use by the object's size, which it becomes if near.
    pub fn bounded(&self, estimate: u64) -> u64 {
        let size = self.lead.place.extent().map(|extent| extent.size);
        size.filter(|size| estimate >= size - size / 16).unwrap_or(estimate)
    }

    pub fn language(&self) -> Language {
        self.place().language()
    }

    /// A finding about this object, without its evidence and advice.
    pub fn finding<'i, 'a: 'i>(
        &self,
        (kind, confidence): (Kind, Confidence),
        cost: Cost,
        instructions: impl IntoIterator<Item = &'i Instruction<'a>>,
    ) -> Finding {
        let mut sites: Vec<Site> = Vec::new();
        let matters =
            |it: &&Instruction| it.cost.amount(self.measure) >= cost.amount(self.measure) / 200;
        for new in instructions.into_iter().filter(matters).take(NAMED).flat_map(Instruction::sites)
        {
            let is_same = |site: &&mut Site| {
                (&site.field, site.writes, &site.source) == (&new.field, new.writes, &new.source)
                    && (new.source.is_some() || site.function == new.function)
            };
            match sites.iter_mut().find(is_same) {
                Some(site) => site.cost.merge(&new.cost),
                None => sites.push(new),
            }
        }
        sites.sort_by_key(|site| Reverse(site.cost.amount(self.measure)));
        sites.truncate(NAMED);
        let mut fields = Vec::new();
        for field in sites.iter().filter_map(|site| site.field.clone()) {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        let object = self.lead.place.object();
        Finding {
            kind,
            confidence,
            conditions: vec![Condition::is(Key::Object, Value::name(&*object))],
            objects: vec![object],
            fields,
            share: self.weight(&cost),
            cost,
            sites,
            evidence: Vec::new(),
            advice: String::new(),
        }
    }
}
