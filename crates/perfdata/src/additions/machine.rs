//! How a recording was made: the facts that perf's header features have no place for.
//!
//! The payload is a JSON object. Readers ignore members that they do not know and default those
//! that are missing, so the version changes only if a member changes its meaning. The recorder
//! writes it before the first sample and again when it has more notes, and the last one counts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Kind;
use crate::Recording;

/// What took the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Intel's precise event-based sampling.
    Pebs,
    /// AMD's instruction-based sampling.
    Ibs,
    /// Arm's statistical profiling extension.
    Spe,
    /// POWER's marked instructions.
    Power,
    /// The kernel's software clock, with the instruction decoded by linesight.
    Timer,
    /// The same from a timer signal inside the program.
    Signal,
    /// Any other event.
    #[default]
    #[serde(other)]
    Other,
}

impl Source {
    /// The name in JSON and in our recordings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pebs => "pebs",
            Self::Ibs => "ibs",
            Self::Spe => "spe",
            Self::Power => "power",
            Self::Timer => "timer",
            Self::Signal => "signal",
            Self::Other => "other",
        }
    }

    /// Whether samples measure time at accesses, and so know no level, miss or latency.
    #[inline]
    pub fn measures_time(self) -> bool {
        matches!(self, Self::Timer | Self::Signal)
    }

    /// The name in a sentence, after "with" or "from".
    pub fn title(self) -> &'static str {
        match self {
            Self::Pebs => "Intel PEBS",
            Self::Ibs => "AMD IBS",
            Self::Spe => "Arm SPE",
            Self::Power => "POWER marked instructions",
            Self::Timer => "the timer",
            Self::Signal => "timer signals",
            Self::Other => "another event",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Pebs | Self::Ibs | Self::Spe => self.title(),
            Self::Power => "POWER",
            Self::Timer | Self::Signal | Self::Other => self.name(),
        })
    }
}

/// What was recorded, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// What took the samples.
    pub source: Source,
    /// The profiled command. Empty for a recording of whole CPUs.
    pub command: Vec<String>,
    /// Bytes in a base page.
    pub page_size: Option<u64>,
    /// Loads faster than this many cycles were not sampled.
    pub latency_threshold: Option<u64>,
    /// What the recording lacks and why.
    pub notes: Vec<String>,
}

impl Machine {
    /// The facts in `recording`. perf's own recordings have none.
    pub fn read(recording: &Recording) -> Option<Self> {
        let ours = recording.additions().filter(|addition| addition.kind == Kind::Machine);
        ours.filter_map(|addition| Self::from_payload(&addition.payload)).last()
    }

    /// The addition's payload.
    pub fn to_payload(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("strings, numbers and lists always serialise")
    }

    fn from_payload(payload: &[u8]) -> Option<Self> {
        serde_json::from_slice(payload).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_may_come_and_go() {
        let machine = Machine::from_payload(br#"{"source":"ibs","invented_later":[1]}"#).unwrap();
        assert_eq!(machine, Machine { source: Source::Ibs, ..Machine::default() });
        assert_eq!(Machine::from_payload(&machine.to_payload()), Some(machine));
        assert_eq!(Machine::from_payload(br#"{"source":"later"}"#).unwrap().source, Source::Other);
    }
}
