//! One model of memory accesses, and what each CPU family reports.
//!
//! Everything here is a pure function of its arguments, so any host can decode any CPU's samples.

mod access;
mod bits;
pub mod events;
mod family;
pub mod ibs;
mod pebs;
mod power;
mod repair;
mod source;
pub mod spe;

pub use access::{Access, Blocked, Distance, Level, Op, Place, Region, Snoop, Tlb, TlbLevel};
pub use family::{Capabilities, Family, Sampler, StatusError, UnknownFamily, Vendor};
pub use repair::Repair;
