//! Verdicts: which data has a problem, on what evidence, and what to change.

mod finding;

pub use finding::{Amount, Confidence, Fact, Finding, Kind, Site};
