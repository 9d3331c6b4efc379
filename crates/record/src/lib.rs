//! Samples and counts the memory accesses of Linux programs.

pub mod clock;
pub mod cpuid;
pub mod event;
pub mod heap;
pub mod privileges;
pub mod process;
pub mod procfs;
pub mod refusal;
pub mod sysfs;
pub mod target;
pub mod timer;
