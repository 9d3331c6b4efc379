//! One recording from start to end.
//!
//! ```text
//! plan ─ negotiate ─▶ events ─▶ rings ─▶ queue ─▶ pipeline ─▶ output
//! ```
//!
//! One thread does all of it, in rounds. The rings hold a quarter of a second of samples, which
//! covers the odd slow round.

mod describe;
mod events;
mod existing;
mod negotiate;
mod output;
mod queue;
mod ring;
mod rounds;
mod schedule;

use std::path::PathBuf;
use std::{io, thread};

use linesight_perfdata::additions::machine::Machine;
pub use output::OutputError;

use self::negotiate::Opened;
use self::output::Output;
use self::rounds::{End, Rounds};
use crate::heap::{Tracker, Untracked};
use crate::host::Host;
pub use crate::pipeline::Tally;
use crate::pipeline::{Pipeline, Selection};
use crate::plan::{Plan, PlanError, Source};
use crate::process::{Exit, Held, LaunchError, Supervisor};
use crate::refusal::Refusal;
use crate::request::Request;
use crate::sysfs::Sysfs;
use crate::target::{TargetError, Tasks};
use crate::{procfs, sysfs};

/// Why a recording could not start. The command has not run, and no file has changed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Sysfs(#[from] sysfs::Error),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("cannot sample: {0}")]
    Refused(Refusal),
    #[error("cannot catch signals: {0}")]
    Signals(io::Error),
}

/// What the user should hear while a recording runs.
#[derive(Debug)]
pub enum Notice<'a> {
    /// The kernel has accepted this plan, and sampling is about to start.
    Planned(&'a Plan),
    /// Something is missing from the recording. Such notes are also stored in it.
    Note(&'a str),
}

/// How a recording went.
#[derive(Debug)]
pub struct Outcome {
    /// The file.
    pub path: PathBuf,
    /// What took the samples.
    pub source: Source,
    /// What the file holds.
    pub tally: Tally,
    /// How the command ended, if there was one.
    pub exit: Option<Exit>,
    /// The requested duration ended the recording, and the command with it.
    pub timed_out: bool,
    /// Why writing stopped early. The file is readable up to there.
    pub failure: Option<OutputError>,
}

/// The plan that the kernel would accept for `request`, found by opening it on this thread.
pub fn probe(host: &Host, request: &Request) -> Result<Plan, Error> {
    Ok(negotiate::open(Plan::new(host, request)?, host, request, Some(0))?.plan)
}

/// Records until the target ends, the duration is over or a signal says to stop.
pub fn record(
    sysfs: &Sysfs,
    request: &Request,
    mut notify: impl FnMut(Notice),
) -> Result<Outcome, Error> {
    let target = &request.target;
    let host = Host::inspect(sysfs)?;
    let plan = Plan::new(&host, request)?;
    let attached = attached_processes(&target.tasks)?;
    let mut supervisor = Supervisor::new().map_err(Error::Signals)?;
    let (output, file) = Output::create(&request.output)?;

    let (tracker, untracked) = start_tracker(request)
        .transpose()
        .map_or_else(|why| (None, Some(why.to_string())), |tracker| (tracker, None));
    let environment = tracker.as_ref().map(Tracker::environment).unwrap_or_default();
    let held = (!target.command.is_empty()).then(|| Held::spawn(&target.command, &environment));
    let held = held.transpose()?;
    let child = held.as_ref().map(Held::pid);

    // The first event after a pause waits for an RCU grace period, which hides the reading.
    let (opened, features) = thread::scope(|scope| {
        let features = scope.spawn(|| describe::features(sysfs, &host, request.physical_addresses));
        (negotiate::open(plan, &host, request, child), features.join())
    });
    let features = features.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let Opened { plan, events, raced } = opened?;

    let processes =
        if target.tasks == Tasks::Command { child.into_iter().collect() } else { attached };
    let selection = Selection::new(&plan, &target.tasks, &processes, raced.then(|| events.ids()));
    let machine = Machine {
        source: plan.source.name().into(),
        command: profiled_command(request, &processes),
        page_size: Some(host.page_size),
        latency_threshold: plan.latency_threshold,
        notes: plan.notes.clone(),
    };
    let setup = crate::pipeline::Setup {
        plan: &plan,
        ids: events.ids(),
        features,
        machine,
        selection,
        tracker,
        compress: request.compress,
    };
    let mut pipeline =
        Pipeline::new(file, setup).map_err(|error| OutputError::system(&request.output, error))?;

    notify(Notice::Planned(&plan));
    let hidden = plan.samples_kernel() && !existing::kernel(&mut pipeline);
    let hidden = hidden.then(|| KERNEL_HIDDEN.to_owned());
    for note in untracked.into_iter().chain(hidden) {
        notify(Notice::Note(&note));
        pipeline.note(note);
    }
    let mut rounds = Rounds::start(&plan, events, pipeline);
    match target.tasks {
        Tasks::Command if !plan.cpu_wide => {}
        Tasks::All => rounds.describe(&procfs::processes().unwrap_or_default()),
        _ => rounds.describe(&processes),
    }
    rounds.flush().map_err(|error| OutputError::system(&request.output, error))?;

    supervisor.watch(&target.tasks);
    if let Some(held) = held {
        supervisor.adopt(held.release()?);
    }
    let (path, misplaced) = output.commit();
    if let Some(error) = misplaced {
        notify(Notice::Note(&format!("recording to {} instead: {error}", path.display())));
    }

    let limit = request.duration.map(|duration| request.delay.saturating_add(duration));
    let end = rounds.run(&mut supervisor, limit);
    let launched = target.tasks == Tasks::Command && !supervisor.interrupted();
    let finished = rounds.finish(launched && matches!(end, End::Target), &mut notify);
    let (tally, written) = finished;
    let timed_out = matches!(end, End::Duration);
    let failure = match end {
        End::Write(error) => Some(error),
        _ => written.err(),
    };
    if failure.is_some() && target.tasks == Tasks::Command {
        // The program's work is worth more than its profile.
        let notice = format!("{} can grow no more. The program runs on unsampled", path.display());
        if !supervisor.wait(std::time::Duration::ZERO) {
            notify(Notice::Note(&notice));
            supervisor.wait(limit.unwrap_or(std::time::Duration::MAX));
        }
    }
    let failure = failure.map(|error| OutputError::system(&path, error));
    Ok(Outcome { path, source: plan.source, tally, exit: supervisor.finish(), timed_out, failure })
}

const KERNEL_HIDDEN: &str = "kernel samples get no names, because its addresses are hidden. Run \
                             `sudo sysctl kernel.kptr_restrict=0`, or pass --all-user";

fn attached_processes(tasks: &Tasks) -> Result<Vec<u32>, TargetError> {
    let mut processes: Vec<u32> = tasks.threads()?.iter().map(|thread| thread.pid).collect();
    processes.dedup();
    Ok(processes)
}

fn start_tracker(request: &Request) -> Option<Result<Tracker, Untracked>> {
    request.heap.then(|| match (&request.target.tasks, request.target.command.first()) {
        (Tasks::Command, Some(program)) => Tracker::start(program),
        _ => Err(Untracked::Attached),
    })
}

fn profiled_command(request: &Request, processes: &[u32]) -> Vec<String> {
    match (&request.target.tasks, processes) {
        (Tasks::Command, _) => {
            request.target.command.iter().map(|word| word.display().to_string()).collect()
        }
        (_, &[pid]) => procfs::command(pid).unwrap_or_default(),
        _ => Vec::new(),
    }
}
