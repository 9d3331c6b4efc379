//! The one clock that stamps samples, side-band records and heap events.
//!
//! NTP does not steer it, so it is a linear function of the CPU's counter.

use std::time::Duration;

/// The clock's id for `perf_event_attr` and `clock_gettime`.
pub const ID: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

/// The time in nanoseconds.
pub fn now() -> u64 {
    read(ID)
}

/// Does `work`, and gives the CPU time that it took this thread, to size the rest before the next.
/// By wall time, a Ctrl-Z in the middle would be followed by a rest many times as long.
pub(crate) fn cost_of<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let before = read(libc::CLOCK_THREAD_CPUTIME_ID);
    (work(), Duration::from_nanos(read(libc::CLOCK_THREAD_CPUTIME_ID) - before))
}

fn read(clock: libc::clockid_t) -> u64 {
    // SAFETY: zero is valid for a timespec, which is all that the call writes.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_costs_nothing() {
        let pause = Duration::from_millis(200);
        assert!(cost_of(|| std::thread::sleep(pause)).1 < pause / 2);
    }
}
