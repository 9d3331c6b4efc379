//! Ticks without perf events: the shim has a timer signal each thread, and sends its registers.
//!
//! ```text
//! channel ─▶ report ─▶ family ─▶ the records that the kernel would have written ─▶ pipeline
//!                   └▶ ticks ────────────────────────────────────────────────────▶
//! ```

mod family;
mod report;
mod space;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use self::family::Family;
use self::report::{Report, Reports};
use crate::clock;
use crate::pipeline::Pipeline;
use crate::plan::{Plan, Source};
use crate::preload::protocol::tick::{self, cause};
use crate::preload::{Backlog, Clock, Preload};
use crate::process::CpuTimes;
use crate::refusal::Refusal;

/// In nanoseconds. No kernel's scheduler ticks faster, so each tick in user mode gives a sample.
pub(crate) const SHORTEST_PERIOD: u64 = 1_000_000;

/// Collects the ticks of one command.
pub(crate) struct Sampler {
    preload: Preload,
    clock: Clock,
    backlog: Backlog,
    reports: Reports,
    family: Family,
    period: u64,
    /// Earlier ticks are dropped.
    first_time: u64,
    /// Everything up to this time has gone to the pipeline.
    delivered: u64,
    /// The user time that all ticks stand for, and what our children had used before the command.
    sampled: Duration,
    used_before: CpuTimes,
    overflowed: bool,
}

impl Sampler {
    /// Prepares to sample a command, which must then be started with [`Self::environment`].
    /// `None` if the plan has another source.
    pub fn of(plan: &Plan, delay: Duration) -> Result<Option<Self>, Refusal> {
        let Some(settings) = plan.timer.filter(|_| plan.source == Source::Signal) else {
            return Ok(None);
        };
        let clock = Clock::new();
        let preload = Preload::new(tick::VARIABLE, &clock)?;
        let period = settings.period.unwrap_or(SHORTEST_PERIOD);
        let asked = preload.receiver.settings();
        asked.period.store(period, Relaxed);
        asked.stack_bytes.store(settings.stack_copy().into(), Relaxed);
        Ok(Some(Self {
            preload,
            clock,
            backlog: Backlog::default(),
            reports: Reports::default(),
            family: Family::default(),
            period,
            first_time: clock::now() + delay.as_nanos() as u64,
            delivered: 0,
            sampled: Duration::ZERO,
            used_before: CpuTimes::of_children(),
            overflowed: false,
        }))
    }

    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        self.preload.environment()
    }

    /// Hands everything that has happened so far to `pipeline`, in order.
    pub fn drain(&mut self, pipeline: &mut Pipeline) {
        // Found first, so that all their reports come in this round.
        let gone = self.family.gone();
        let now = self.clock.synchronize();
        self.preload.receiver.drain(&mut self.backlog, &self.clock);
        self.backlog.release(self.clock.stamp_of(now), |event| self.reports.add(event));

        let (reports, stacks, at_exit) = self.reports.take();
        for (stamp, pid, report) in reports {
            // A thread may be held up between reading the clock and finishing its report.
            let time = self.clock.time_of(stamp).clamp(self.delivered, now);
            match report {
                Report::Change(change) => self.family.apply(pid, change, time, pipeline),
                Report::Overflow => self.overflowed = true,
                Report::Tick(it) => {
                    let period = self.period.saturating_mul(u64::from(it.overruns) + 1);
                    self.sampled = self.sampled.saturating_add(Duration::from_nanos(period));
                    if time >= self.first_time {
                        self.family.update(pid, &it, at_exit.get(&pid), time, pipeline);
                        pipeline.tick(&it.tick(pid, stacks), time, it.cpu, period);
                    }
                }
            }
        }
        gone.into_iter().for_each(|pid| self.family.end(pid, now, pipeline));
        self.delivered = now;
    }

    /// What went unsampled. `exited` says that the command has ended and been waited for.
    pub fn finish(self, exited: bool) -> Vec<String> {
        let causes: BTreeSet<u64> = self.family.unsampled().collect();
        let mut notes: Vec<String> =
            causes.into_iter().filter_map(explain).map(Into::into).collect();
        if self.overflowed {
            notes.push(
                "some samples were lost, because linesight could not keep up. Leave it a CPU"
                    .into(),
            );
        }
        // The kernel estimates both times from its ticks, so only a wide gap means anything.
        let used = CpuTimes::of_children().since(self.used_before).user;
        let missing = used.saturating_sub(self.sampled);
        if exited && notes.is_empty() && missing > self.sampled.max(Duration::from_millis(200)) {
            notes.push(format!(
                "{missing:.1?} of the command's {used:.1?} in user mode went unsampled. The signal \
                 source misses static programs, those started without its LD_PRELOAD, and threads \
                 that come from `clone` itself. Link dynamically, or allow perf events"
            ));
        }
        notes
    }
}

fn explain(cause: u64) -> Option<&'static str> {
    Some(match cause {
        cause::NO_TIMER => {
            "some threads went unsampled, because they could get no timer. Raise `ulimit -i`, and \
             allow timer_create"
        }
        cause::SECCOMP => {
            "stopped sampling a process when it set a seccomp filter, which might have killed it \
             for a tick's system calls. Turn its sandbox off, or allow perf events"
        }
        cause::SIGNAL_TAKEN => {
            "stopped sampling a process when it took over signal 32, which carries the ticks. \
             Allow perf events to sample it"
        }
        cause::PROFILER => {
            "stopped sampling a process with threads and a profiler of its own (setitimer), which \
             would have seen nothing but linesight's ticks. Turn that off, or allow perf events"
        }
        _ => return None,
    })
}
