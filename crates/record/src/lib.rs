//! Samples and counts the memory accesses of Linux programs.
//!
//! ```text
//! Host + Request ─ plan ─▶ Plan ─ session ─▶ records ─ pipeline (timer, heap) ─▶ perf.data
//! ```
//!
//! ```no_run
//! use linesight_record::{request::Request, session, sysfs::Sysfs, target::Target};
//!
//! let target = Target::new(vec!["./program".into()], vec![], vec![], false, None)?;
//! let outcome = session::record(&Sysfs::from_env(), &Request::new(target), |_notice| {})?;
//! println!("{} samples in {}", outcome.tally.samples, outcome.path.display());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod clock;
pub mod count;
pub mod cpuid;
pub mod doctor;
pub mod event;
pub mod heap;
pub mod host;
mod mapped;
mod pipeline;
pub mod plan;
pub mod preload;
pub mod privileges;
pub mod process;
pub mod procfs;
pub mod refusal;
pub mod request;
pub mod session;
mod signal;
pub mod sysfs;
pub mod target;
pub mod timer;
mod watch;
