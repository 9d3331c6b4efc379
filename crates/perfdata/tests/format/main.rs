//! Tests of the crate as its users see it.

mod additions;
mod against_perf;
mod bad_days;
mod built;
mod fixtures;
mod forms;
mod full_disk;
mod properties;
mod real_recordings;
mod sample_fields;
mod writing;
