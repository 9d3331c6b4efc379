//! The figures of `perf mem report` and `perf c2c report`, by perf's definitions.
//!
//! Unlike our own reports, these count every sample, whether or not it caught an access.

mod overheads;
mod statistics;

pub use overheads::{EventOverheads, OverheadRow, Overheads};
pub use statistics::{Figure, Statistics};

use super::{Census, Overview};
use crate::Profile;
use crate::profile::Fold;

/// Folds all samples, and gives the warnings that they call for as well.
fn survey<'a, F: Fold<'a>>(profile: &'a Profile, start: impl Fn() -> F + Sync) -> (F, Vec<String>) {
    let (census, fold) = profile.fold(|| (Census::default(), start()));
    (fold, Overview::new(profile, &census).warnings().collect())
}
