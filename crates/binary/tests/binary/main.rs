//! Tests on programs that are compiled from source as they run.

mod damage;
mod debuginfod;
mod finding;
mod fixture;
mod kernel;
mod lines;
mod symbols;
mod types;
