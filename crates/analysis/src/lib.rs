//! Turns a recording of memory accesses into tables and findings.
//!
//! ```text
//! perf.data ─▶ timeline ─▶ names ─▶ profile ─▶ query ─▶ report
//!              what was    code and  samples,   groups   what views
//!              where, when data      folded     by key   show
//! ```
//!
//! ```no_run
//! use linesight_analysis::{Key, Profile, Query, Report, Search};
//!
//! let profile = Profile::open("perf.data".as_ref(), Search::from_environment())?;
//! let query = Query { sort: vec![Key::Object], conditions: vec!["op=load".parse()?], top: 5 };
//! for row in Report::new(&[profile], &query)?.table.rows {
//!     println!("{:.0}% {}", row.share * 100.0, row.values[0]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod diff;
mod findings;
mod names;
mod profile;
mod query;
mod report;
pub mod sharing;
mod stream;
mod timeline;

pub use findings::{Amount, Confidence, Fact, Finding, Kind, Site};
pub use linesight_binary::Search;
pub use names::{Extent, SourceLine};
use profile::Sample;
pub use profile::{Profile, Sampling, Source};
pub use query::{
    BadCondition, Condition, Cost, Key, Latencies, Measure, Query, Row, Table, UnknownKey, Value,
};
pub use report::page;
pub use report::{Counts, Layout, LayoutRow, Overview, Report, Summary};
pub use report::{EventOverheads, Figure, OverheadRow, Overheads, Statistics};
pub use stream::{Encoder, Numbers};

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read as a recording.
    #[error(transparent)]
    Recording(#[from] linesight_perfdata::Error),
    /// The list of recordings was empty.
    #[error("no recording was given")]
    NoRecording,
    /// Costs from different kinds of sampling have different meanings.
    #[error("{0} and {1} samples measure different things; report each kind by itself")]
    MixedSources(Source, Source),
    /// Two recordings sampled different things, so neither is a yardstick for the other.
    #[error("cannot compare {0} with {1}; record both in the same way")]
    Incomparable(String, String),
}
