//! Stops sampling a process that ticks could kill or mislead.

use core::ffi::c_int;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::handler::SIGNAL;
use super::timers;
use crate::next::{Next, forward};
use crate::protocol::Priority;
use crate::protocol::tick::{self, cause};
use crate::system;

const PR_SET_SECCOMP: c_int = 22;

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

/// Variadic in C, as is `syscall`. Both architectures pass such arguments as they do fixed ones.
#[unsafe(no_mangle)]
unsafe extern "C" fn prctl(option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int {
    static NEXT: Next = Next::new("prctl\0");
    if option == PR_SET_SECCOMP {
        begin(cause::SECCOMP);
    }
    forward!(NEXT, (option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> usize {
    static NEXT: Next = Next::new("syscall\0");
    const SECCOMP_SET_MODE_FILTER: u32 = 1;
    let is = |call: system::Call| number as u32 == call.number() as u32;
    if is(system::SECCOMP) && a as u32 <= SECCOMP_SET_MODE_FILTER
        || is(system::PRCTL) && a as c_int == PR_SET_SECCOMP
    {
        begin(cause::SECCOMP);
    } else if is(system::SIGACTION) && a as u32 == SIGNAL as u32 && b != 0 {
        begin(cause::SIGNAL_TAKEN);
    }
    forward!(NEXT,
        (number: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize)
}
