//! Stops sampling a process that ticks could kill or mislead.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::timers;
use crate::protocol::{Priority, tick};
use crate::system;

static BEGUN: AtomicBool = AtomicBool::new(false);

pub fn has_begun() -> bool {
    BEGUN.load(Relaxed)
}

#[cold]
pub fn begin(cause: u64) {
    // A child of `vfork` shares its parent's memory, but not its timers.
    if let Some(writer) = super::writer().filter(|writer| writer.pid() == system::pid()) {
        BEGUN.store(true, Relaxed);
        timers::disarm_all();
        writer.send(Priority::Essential, tick::UNSAMPLED, &[cause]);
    }
}
