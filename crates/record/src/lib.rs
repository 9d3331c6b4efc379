//! Samples and counts the memory accesses of Linux programs.

pub mod sysfs;
