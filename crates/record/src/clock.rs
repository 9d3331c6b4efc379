//! The one clock that stamps samples, side-band records and heap events.
//!
//! NTP does not steer it, so it is a linear function of the CPU's counter.

/// The clock's id for `perf_event_attr` and `clock_gettime`.
pub const ID: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

/// The time in nanoseconds.
pub fn now() -> u64 {
    // SAFETY: zero is valid for a timespec, which is all that the call writes.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(ID, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
