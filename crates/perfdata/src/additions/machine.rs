//! How a recording was made: the facts that perf's header features have no place for.
//!
//! The payload is a JSON object. Readers ignore members that they do not know and default those
//! that are missing, so the version changes only if a member changes its meaning. The recorder
//! writes it before the first sample and again when it has more notes, and the last one counts.

use serde::{Deserialize, Serialize};

use super::Kind;
use crate::Recording;

/// What was recorded, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// What took the samples: `pebs`, `ibs`, `spe`, `power`, `timer` or `signal`.
    pub source: String,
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
        assert_eq!(machine, Machine { source: "ibs".into(), ..Machine::default() });
        assert_eq!(Machine::from_payload(&machine.to_payload()), Some(machine));
    }
}
