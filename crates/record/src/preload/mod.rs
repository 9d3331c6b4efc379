//! The recorder's end of the shim: gets it into a program, and reads what it sends.
//!
//! Heap tracking and the signal source each have a channel of their own, so that neither needs
//! the other, and a flood of allocations costs no samples.

mod backlog;
mod barrier;
mod channel;
mod clock;
mod library;
#[path = "../../shim/protocol.rs"]
pub(crate) mod protocol;
mod run;
mod segment;
mod sieve;

use std::env;
use std::ffi::{OsStr, OsString};

pub(crate) use backlog::Backlog;
pub(crate) use barrier::{barrier_of, is_go};
pub(crate) use channel::{Receiver, is_gone};
pub(crate) use clock::{Clock, Stamp};
pub(crate) use library::is_shim;
pub(crate) use segment::Segment;
pub(crate) use sieve::{Change, Event, GAP, Released};

use self::library::Library;
pub(crate) use crate::process::locate;
use crate::refusal::Refusal;

/// The installed shim and one channel from it.
pub(crate) struct Preload {
    library: Library,
    variable: &'static str,
    pub receiver: Receiver,
}

impl Preload {
    /// Opens the channel that the shim looks for in `variable`.
    pub fn new(variable: &'static str, clock: &Clock) -> Result<Self, Refusal> {
        let library = Library::install()?;
        let receiver = Receiver::new(clock.uses_counter()).map_err(|error| {
            Refusal::new(
                format!("System V shared memory was refused ({error})"),
                "Allow shmget and shmat, and segments of 2 MiB (sysctl kernel.shmmax)",
            )
        })?;
        Ok(Self { library, variable, receiver })
    }

    /// The variables to set in the program's environment. They keep what the user has set.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let before_own = |name: &str, ours: &OsStr| {
            let own = env::var_os(name).filter(|own| !own.is_empty());
            let parts: Vec<&OsStr> = [ours].into_iter().chain(own.as_deref()).collect();
            (name.into(), parts.join(OsStr::new(":")))
        };
        vec![
            before_own("LD_PRELOAD", &self.library.entry),
            // The shim's own default for this yields to a program that has defaults too.
            before_own("ASAN_OPTIONS", OsStr::new("verify_asan_link_order=0")),
            (self.variable.into(), self.receiver.address().into()),
        ]
    }
}
