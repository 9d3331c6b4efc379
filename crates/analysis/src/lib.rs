//! Turns a recording of memory accesses into tables and findings.
//!
//! ```text
//! perf.data ─▶ timeline ─▶ names ─▶ profile ─▶ query ─▶ report
//!              what was    code and  samples,   groups   what views
//!              where, when data      folded     by key   show
//! ```
//!
//! This ranks the cache lines of a recording with three samples:
//!
//! ```
//! use linesight_analysis::{Key, Profile, Query, Report, Search, Value};
//! # use linesight_perfdata::{Attr, Compression, Event, SampleFields, SampleType, Writer};
//! # let sample_type = SampleType::IP | SampleType::ADDR;
//! # let attr = Attr { sample_type, sample_period: 1, ..Attr::default() };
//! # let (file, events) = (std::io::Cursor::new(Vec::new()), [Event { attr, ..Event::default() }]);
//! # let mut writer = Writer::new(file, &events, Default::default(), Compression::None)?;
//! # for address in [0x1000, 0x2000, 0x2008] {
//! #     writer.sample(0, &SampleFields { address, ..SampleFields::default() });
//! # }
//! # let bytes = writer.finish()?.into_inner();
//!
//! // `Profile::open` takes a path instead.
//! let profile = Profile::read(&bytes[..], Search::from_environment())?;
//! let query = Query { sort: vec![Key::Cacheline], ..Query::default() };
//! let rows = Report::new(&[profile], &query)?.table.rows;
//!
//! assert_eq!(rows[0].values, [Value::Address(0x2000)]);
//! assert_eq!((rows[0].cost.samples, rows[1].cost.samples), (2, 1));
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
