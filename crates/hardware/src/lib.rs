//! One model of memory accesses, and what each CPU family reports.
//!
//! Everything here is a pure function of its arguments, so any host can decode any CPU's samples.

mod access;
mod bits;

pub use access::{Access, Blocked, Distance, Level, Op, Place, Region, Snoop, Tlb, TlbLevel};
