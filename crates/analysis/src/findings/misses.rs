//! What hardware reports outright: misses of the caches and the TLB, and other nodes' memory.

use std::collections::BTreeMap;

use super::advice::{self, Placement};
use super::layout::Usage;
use super::survey::{LEAST_SAMPLES, LEAST_SHARE, Symptoms};
use super::suspect::Suspect;
use super::{Amount, Confidence, Fact, Finding, Kind};
use crate::Cost;

/// The part of the cost, and the samples, that confirm a finding. Some data has to come from
/// memory, so cache misses need more.
const SHARE: f64 = 2.0 * LEAST_SHARE;
const CACHE_SHARE: f64 = 0.1;
const SAMPLES: u64 = 2 * LEAST_SAMPLES;
/// Data that one node placed for two is remote half of the time.
const MOSTLY_REMOTE: f64 = 0.4;
/// The part of an object's accesses that walk, and of their latency that is the walk's.
const OFTEN_WALKED: f64 = 0.1;
/// Linux offers this size on x86-64, AArch64 and POWER.
const HUGE_PAGE: u64 = 2 << 20;

/// The accesses that no cache served, if they matter.
pub fn missed(suspect: &Suspect) -> Option<(Cost, Confidence)> {
    let cost = suspect.lead.cost(|symptoms| symptoms.missed);
    let confidence = suspect.confidence(&cost, CACHE_SHARE, SAMPLES)?;
    Some((cost, confidence))
}

/// The part of the object's samples that have a symptom.
fn part(suspect: &Suspect, symptom: fn(Symptoms) -> bool) -> f64 {
    suspect.lead.cost(symptom).samples as f64 / suspect.lead.cost(|_| true).samples as f64
}

pub fn from_memory(suspect: &Suspect) -> Fact {
    let share = Amount::Share(part(suspect, |symptoms| symptoms.missed));
    Fact::new("from_memory", share, "of its samples missed every cache")
}

fn walks(suspect: &Suspect) -> Fact {
    let share = Amount::Share(part(suspect, |symptoms| symptoms.walked));
    Fact::new("page_walks", share, "missed the TLB")
}

/// The bytes that the samples lie in.
fn footprint(suspect: &Suspect) -> u64 {
    suspect.bounded(suspect.trail.span(suspect.profile.machine.line_size))
}

fn footprint_fact(suspect: &Suspect) -> Fact {
    Fact::new("footprint", Amount::Bytes(footprint(suspect)), "touched")
}

pub fn cache(suspect: &Suspect, usage: Option<&Usage>) -> Option<Finding> {
    let (cost, confidence) = missed(suspect)?;
    let mut evidence = vec![from_memory(suspect), footprint_fact(suspect)];
    evidence.extend((part(suspect, |it| it.walked) >= OFTEN_WALKED).then(|| walks(suspect)));
    // Memory without a name lumps unrelated data together.
    let confidence = if suspect.lead.place.is_named() { confidence } else { Confidence::Possible };
    let advice =
        advice::locality(suspect, suspect.instructions.first()?, usage, footprint(suspect));
    let finding = suspect.finding((Kind::CacheMisses, confidence), cost, &suspect.instructions);
    Some(Finding { evidence, advice, ..finding })
}

pub fn tlb(suspect: &Suspect) -> Option<Finding> {
    let cost = suspect.lead.cost(|symptoms| symptoms.walked);
    let mut confidence = suspect.confidence(&cost, SHARE, SAMPLES)?;
    let (details, size) = (&suspect.details, footprint(suspect));
    let walking = Some(details.translation).filter(|(_, all)| *all > 0);
    let walking = walking.map(|(walk, all)| walk as f64 / all as f64);
    if walking.is_some_and(|walking| walking < OFTEN_WALKED) {
        return None;
    }
    // A small object loses its translations to other data.
    if part(suspect, |symptoms| symptoms.walked) < OFTEN_WALKED || size < HUGE_PAGE {
        confidence = Confidence::Possible;
    }
    let page_size =
        commonest(&details.page_sizes).map_or(suspect.profile.machine.page_size, |it| it.0);
    let pages =
        |name, of: u64, label: String| Fact::new(name, Amount::Count(size.div_ceil(of)), label);
    let evidence = [
        Some(walks(suspect)),
        walking
            .map(|it| Fact::new("translation", Amount::Share(it), "of their latency is the walk")),
        Some(footprint_fact(suspect)),
        Some(pages("pages", page_size, "pages".into())),
        (page_size < HUGE_PAGE)
            .then(|| pages("huge_pages", HUGE_PAGE, "huge pages would cover it".into())),
    ];
    let advice = advice::huge_pages(&suspect.place(), page_size >= HUGE_PAGE);
    let finding = suspect.finding((Kind::TlbMisses, confidence), cost, &suspect.instructions);
    Some(Finding { evidence: evidence.into_iter().flatten().collect(), advice, ..finding })
}

pub fn remote(suspect: &Suspect) -> Option<Finding> {
    let cost = suspect.lead.cost(|symptoms| symptoms.remote);
    let mut confidence = suspect.confidence(&cost, SHARE, SAMPLES)?;
    let missed = suspect.lead.cost(|symptoms| symptoms.missed).samples as f64;
    let (remote, doubt) = (cost.samples as f64 / missed, 0.5 / missed.sqrt());
    if remote < MOSTLY_REMOTE {
        return None;
    } else if remote - 2.0 * doubt < MOSTLY_REMOTE {
        confidence = Confidence::Possible;
    }

    let (mut readers, mut holders) = (BTreeMap::new(), BTreeMap::new());
    for (&(from, to, is_remote), &count) in &suspect.details.routes {
        from.into_iter().for_each(|node| *readers.entry(node).or_default() += count);
        to.filter(|_| is_remote)
            .into_iter()
            .for_each(|node| *holders.entry(node).or_default() += count);
    }
    let (reader, holder) = (commonest(&readers), commonest(&holders));
    let placement = match (reader, holder) {
        (_, Some((node, _))) if suspect.profile.machine.nodes_without_cpus.contains(&node) => {
            Placement::OnExpansion(node)
        }
        (Some((node, share)), _) if share >= 0.9 => Placement::AwayFrom(node),
        _ if suspect.lead.cost(|_| true).stores == 0 => Placement::ReadByMany,
        _ => Placement::WrittenByMany,
    };
    let by_node = |name, verb, node: Option<(u32, f64)>| {
        node.map(|(node, share)| {
            Fact::new(name, Amount::Share(share), format!("{verb} node {node}"))
        })
    };
    let evidence = [
        Some(Fact::new("remote", Amount::Share(remote), "of its memory accesses are remote")),
        by_node("from_busiest_node", "made on", reader),
        by_node("to_busiest_node", "of the remote ones served by", holder),
        Some(footprint_fact(suspect)),
    ];
    let advice = advice::placement(placement);
    let finding = suspect.finding((Kind::RemoteMemory, confidence), cost, &suspect.instructions);
    Some(Finding { evidence: evidence.into_iter().flatten().collect(), advice, ..finding })
}

/// The key with the highest count, and its part of all the counts.
fn commonest<K: Copy>(counts: &BTreeMap<K, u64>) -> Option<(K, f64)> {
    let (key, count) = counts.iter().max_by_key(|(_, count)| **count)?;
    Some((*key, *count as f64 / counts.values().sum::<u64>() as f64))
}
