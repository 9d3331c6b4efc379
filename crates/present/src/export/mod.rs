//! Samples for other programs: a row for each, or costs by call stack.

mod columns;
mod csv;
mod folded;
mod parquet;
mod pprof;

use std::io::{self, Write};

use ::parquet::errors::ParquetError;
use linesight_analysis::{Condition, Key, Profile};

pub(crate) use csv::{drain, push_hex};
pub use folded::{FOLDED_KEYS, write_folded};
pub use pprof::{PPROF_KEYS, write_pprof};

/// The samples to export one by one.
pub struct Samples<'a> {
    profiles: &'a [Profile],
    runs: Vec<&'a [Key]>,
    conditions: &'a [Condition],
}

impl<'a> Samples<'a> {
    /// The samples of `profiles` that meet `conditions`, with the usual columns and then `more`.
    pub fn new(profiles: &'a [Profile], more: &'a [Key], conditions: &'a [Condition]) -> Self {
        let mut runs = columns::NAMES.to_vec();
        for key in more {
            let is_number = columns::NUMBERS.iter().any(|column| column.name == key.name());
            if !is_number && !runs.iter().any(|run| run.contains(key)) {
                runs.push(std::slice::from_ref(key));
            }
        }
        Self { profiles, runs, conditions }
    }

    /// Writes a header and a line for each sample.
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        csv::write(out, self)
    }

    /// Writes the same columns, typed.
    pub fn write_parquet(&self, out: &mut (impl Write + Send)) -> io::Result<()> {
        parquet::write(out, self).map_err(|error| match error {
            ParquetError::External(cause) => {
                cause.downcast().map_or_else(io::Error::other, |it| *it)
            }
            error => error.into(),
        })
    }

    /// The titles of the columns that follow the numbers.
    fn name_titles(&self) -> impl Iterator<Item = &'static str> {
        self.runs.concat().into_iter().map(Key::name).chain(columns::ORIGIN)
    }
}
