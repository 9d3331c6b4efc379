//! Tests on programs that are compiled from source as they run.

mod fixture;
mod lines;
mod types;
