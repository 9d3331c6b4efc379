//! What each generic event really counts on each CPU family.
//!
//! The kernel does the mapping itself, so these tables only explain it. Their codes are those of
//! Linux 6.12.

pub(crate) mod amd;
pub(crate) mod arc;
pub(crate) mod arm;
mod generic;
pub(crate) mod intel;
pub(crate) mod power;

pub use generic::Generic;

/// How well a native event matches the generic name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It counts what the name says.
    Exact,
    /// It counts more, less or something else.
    Approximate,
    /// The kernel has no native event for it.
    Unsupported,
    /// There is no such thing to count.
    Meaningless,
}

impl Fit {
    /// Its label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Approximate => "approximate",
            Self::Unsupported => "unsupported",
            Self::Meaningless => "meaningless",
        }
    }
}

/// What one generic event is on one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meaning {
    /// How well it matches its name.
    pub fit: Fit,
    /// The vendor's name for the event.
    pub native: Option<&'static str>,
    /// The raw code. ARC has none: each build of a core numbers its events anew.
    pub config: Option<u64>,
    /// One line on what is counted, or on why nothing is.
    pub counts: &'static str,
    /// It stands for accesses but leaves the misses out, so it is no base for a miss rate.
    pub hits_only: bool,
}

/// A family's generic events.
#[derive(Debug, PartialEq, Eq)]
pub struct EventMap {
    /// How many of them fit on the PMU at once, while the NMI watchdog holds a counter.
    pub group_size: usize,
    /// A later layer overrides an earlier one.
    layers: &'static [&'static [Row]],
}

/// A generic event's usual name, and its meaning.
type Row = (&'static str, Meaning);

impl EventMap {
    /// What `event` counts.
    pub fn meaning(&self, event: Generic) -> Meaning {
        let name = event.to_string();
        let mut rows = self.layers.iter().rev().copied().flatten();
        match (rows.find(|row| row.0 == name), event.absurdity()) {
            (Some(row), _) => row.1,
            (None, Some(why)) => nothing(Fit::Meaningless, why),
            (None, None) => nothing(Fit::Unsupported, "the kernel maps no event to it"),
        }
    }
}

const fn nothing(fit: Fit, counts: &'static str) -> Meaning {
    Meaning { fit, native: None, config: None, counts, hits_only: false }
}

const fn exact(name: &'static str, native: &'static str, code: u64, counts: &'static str) -> Row {
    (name, Meaning { native: Some(native), config: Some(code), ..nothing(Fit::Exact, counts) })
}

const fn rough(name: &'static str, native: &'static str, code: u64, counts: &'static str) -> Row {
    (name, Meaning { fit: Fit::Approximate, ..exact(name, native, code, counts).1 })
}

const fn hits(name: &'static str, native: &'static str, code: u64, counts: &'static str) -> Row {
    (name, Meaning { hits_only: true, ..rough(name, native, code, counts).1 })
}

const fn map(group_size: usize, layers: &'static [&'static [Row]]) -> EventMap {
    EventMap { group_size, layers }
}

/// A cell that the family's table in the kernel sets to -1, its mark for "makes no sense".
const fn rejected(name: &'static str) -> Row {
    (name, nothing(Fit::Meaningless, "the kernel rejects it as making no sense on this family"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Family;

    fn meaning(family: &str, event: &str) -> Meaning {
        Family::named(family).unwrap().events.meaning(Generic::named(event).unwrap())
    }

    #[test]
    fn every_row_is_under_the_usual_name_of_an_event() {
        for family in Family::all() {
            for (name, _) in family.events.layers.iter().copied().flatten() {
                assert_eq!(Generic::named(name).map(|e| e.to_string()).as_deref(), Some(*name));
            }
        }
    }

    #[test]
    fn families_differ_as_in_the_kernel() {
        for (family, event, config, fit) in [
            ("k8", "L1-dcache-load-misses", Some(0x141), Fit::Approximate),
            ("k8", "LLC-load-misses", Some(0x37e), Fit::Approximate),
            ("k8", "L1-dcache-stores", None, Fit::Unsupported),
            ("k8", "L1-icache-stores", None, Fit::Meaningless),
            ("zen1", "stalled-cycles-backend", Some(0x187), Fit::Approximate),
            ("zen3", "stalled-cycles-backend", None, Fit::Unsupported),
            ("zen3", "LLC-loads", None, Fit::Unsupported),
            ("zen4", "ref-cycles", Some(0x1_0000_0120), Fit::Exact),
            ("sandybridge", "dTLB-load-misses", Some(0x108), Fit::Exact),
            ("ivybridge", "dTLB-load-misses", Some(0x8108), Fit::Exact),
            ("power10", "cycles", Some(0x600f4), Fit::Exact),
        ] {
            let found = meaning(family, event);
            assert_eq!((found.config, found.fit), (config, fit), "{family} {event}");
        }
    }

    #[test]
    fn arc_has_one_counter_for_three_kinds_of_cycles() {
        for event in ["cycles", "ref-cycles", "bus-cycles"] {
            assert_eq!(meaning("arc", event).native, Some("crun"));
        }
    }
}
