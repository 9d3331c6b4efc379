//! Ticks without perf events: the shim has a timer signal each thread, and sends its registers or
//! a burst of probed accesses.
//!
//! ```text
//! channel ─▶ report ─▶ family ─▶ the records that the kernel would have written ─▶ pipeline
//!                   └▶ ticks, bursts ────────────────────────────────────────────▶
//! ```

mod family;
mod report;
mod space;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use linesight_perfdata::additions::machine::{Barrier, Caveat};

use self::family::Family;
use self::report::{Change, Report, Reports};
use crate::clock;
use crate::pipeline::Pipeline;
use crate::plan::{Plan, SHORTEST_SIGNAL_PERIOD, Source};
use crate::preload::protocol::tick::{self, cause};
use crate::preload::{Backlog, Clock, Preload, Released, barrier_of, locate};
use crate::probe::{self, Prober};
use crate::refusal::Refusal;
use crate::request::{Rate, Request};

/// Collects the ticks of one command: as samples if signals are the source, and their bursts.
pub(crate) struct Sampler {
    preload: Preload,
    clock: Clock,
    backlog: Backlog,
    reports: Reports,
    family: Family,
    /// The nanoseconds between ticks, if they are samples.
    period: Option<u64>,
    /// The command's file, until a burst shows that the shim has got in.
    unreached: Option<PathBuf>,
    /// Why the first process that stopped probing did so, unless its samples stopped too.
    end_of_probing: Option<u64>,
    /// Everything up to this time has gone to the pipeline.
    delivered: u64,
    overflowed: bool,
}

impl Sampler {
    /// Opens the channel to a command, which must then be started with [`Self::environment`].
    pub fn new() -> Result<Self, Refusal> {
        let clock = Clock::new();
        Ok(Self {
            preload: Preload::new(tick::VARIABLE, &clock)?,
            clock,
            backlog: Backlog::default(),
            reports: Reports::default(),
            family: Family::default(),
            period: None,
            unreached: None,
            end_of_probing: None,
            delivered: 0,
            overflowed: false,
        })
    }

    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        self.preload.environment()
    }

    /// Tells the shim what to do with its ticks. Call it before the command runs.
    pub fn configure(&mut self, plan: &Plan, request: &Request, prober: Option<&mut Prober>) {
        let timer = plan.timer.unwrap_or_default();
        let is_source = plan.source == Source::Signal;
        self.period = is_source.then(|| timer.period.unwrap_or(SHORTEST_SIGNAL_PERIOD));
        self.unreached =
            request.target.command.first().filter(|_| !is_source).and_then(|it| locate(it));
        let asked = self.preload.receiver.settings();
        asked.period.store(self.period.unwrap_or(SHORTEST_SIGNAL_PERIOD), Relaxed);
        asked.is_source.store(is_source, Relaxed);
        asked.stack_bytes.store(timer.stack_copy().into(), Relaxed);
        if let Some(prober) = prober {
            // The signal source's own period is never below the scheduler's.
            let fixed = if is_source { request.rate.map(Rate::nanoseconds) } else { timer.period };
            let first_time = clock::now() + request.delay.as_nanos() as u64;
            asked.orders.store(prober.begin(fixed, first_time) + 1, Relaxed);
        }
    }

    /// Hands everything that has happened so far to `pipeline`, in order.
    pub fn drain(&mut self, pipeline: &mut Pipeline) {
        // Found first, so that all their reports come in this round.
        let gone = self.family.gone();
        let now = self.clock.synchronize();
        self.preload.receiver.drain(&mut self.backlog, &self.clock);
        self.backlog.release(self.clock.stamp_of(now), |released| {
            if let Released::Event(event) = released {
                self.reports.add(event);
            }
        });

        let (reports, stacks, at_exit) = self.reports.take();
        for report::Stamped { stamp, pid, report } in reports {
            // A thread may be held up between reading the clock and finishing its report.
            let time = self.clock.time_of(stamp).clamp(self.delivered, now);
            match (report, self.period) {
                (Report::Overflow, _) => self.overflowed = true,
                (Report::Unprobed, _) => _ = self.end_of_probing.get_or_insert(cause::NO_MEMORY),
                (Report::Burst(mut burst), _) => {
                    self.unreached = None;
                    burst.time = self.clock.time_of(burst.time.start).min(time)..time;
                    pipeline.probed(burst);
                }
                (Report::Change(change), Some(_)) => self.family.apply(pid, change, time, pipeline),
                (Report::Change(Change::Unsampled { cause }), None) => {
                    self.end_of_probing.get_or_insert(cause);
                }
                (Report::Tick(it), Some(period)) => {
                    let period = period.saturating_mul(u64::from(it.overruns) + 1);
                    self.family.update(pid, &it, at_exit.get(&pid), time, pipeline);
                    pipeline.tick(&it.tick(pid, stacks), time, it.cpu, period);
                }
                (Report::Change(_) | Report::Tick(_), _) => {}
            }
        }
        gone.into_iter().for_each(|pid| self.family.end(pid, now, pipeline));
        self.delivered = now;
    }

    /// What went unsampled or unprobed, and why.
    pub fn finish(self) -> Vec<Caveat> {
        let causes: BTreeSet<u64> = self.family.unsampled().collect();
        let lost = (self.overflowed && self.period.is_some()).then_some(Caveat::LostTicks);
        let barrier = self.unreached.as_deref().and_then(barrier_of).map(|barrier| {
            Refusal::new("the program did not load the library that probes", barrier.remedy())
        });
        let why = self.end_of_probing.and_then(why_unprobed).or(barrier);
        let unprobed = why.as_ref().map(probe::not_probed);
        causes.into_iter().filter_map(explain).chain(lost).chain(unprobed).collect()
    }
}

fn why_unprobed(cause: u64) -> Option<Refusal> {
    let (when, remedy) = match cause {
        cause::NO_TIMER => ("could get no timer", "Raise `ulimit -i`, and allow timer_create"),
        cause::SECCOMP => ("set a seccomp filter", "Turn its sandbox off"),
        cause::SIGNAL_TAKEN => ("took over signal 32", "Use hardware sampling"),
        cause::PROFILER => ("ran a profiler of its own (setitimer)", "Turn that off"),
        cause::THREAD_POINTER => {
            ("replaced its thread pointer, as Go does without cgo", Barrier::StaticGo.remedy())
        }
        cause::NO_MEMORY => ("had no room for it", "Raise `ulimit -v` or `ulimit -l`"),
        _ => return None,
    };
    Some(Refusal::new(format!("probing stopped in a process when it {when}"), remedy))
}

fn explain(cause: u64) -> Option<Caveat> {
    Some(match cause {
        cause::NO_TIMER => Caveat::NoTimer,
        cause::SECCOMP => Caveat::Seccomp,
        cause::SIGNAL_TAKEN => Caveat::SignalTaken,
        cause::PROFILER => Caveat::OwnProfiler,
        cause::THREAD_POINTER => Caveat::OwnThreadPointer,
        cause::NO_MEMORY => Caveat::Cramped,
        _ => return None,
    })
}
