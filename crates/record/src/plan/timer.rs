//! The software clock: one event for each stage of the timer's schedule.

use super::draft::Draft;
use super::{Plan, PlanError, Source};
use crate::host::Host;
use crate::refusal::Refusal;
use crate::request::{Choice, Mode, Rate, Request};
use crate::timer::Settings;

pub(super) const SECOND: u64 = 1_000_000_000;
/// The kernel's clock events fire no faster, in nanoseconds.
const SHORTEST_PERIOD: u64 = 10_000;
/// A shorter period was meant for hardware events. As nanoseconds it would cripple the program.
const SHORTEST_PLAUSIBLE_PERIOD: u64 = 50_000;

pub(super) fn plan(host: &Host, request: &Request) -> Result<Plan, PlanError> {
    if request.mode == Some(Mode::Kernel) {
        let refusal = Refusal::new("the timer samples only user code", "Leave out --all-kernel");
        return Err(PlanError::Refused(refusal));
    }
    let mut draft = Draft::new(Source::Timer, host, request);
    let hardware_only = [
        ("--ldlat", request.latency_threshold.is_some()),
        ("--data-page-size", request.page_sizes),
    ];
    for (flag, _) in hardware_only.iter().filter(|(_, given)| *given) {
        draft.note(format!("{flag} is ignored: it needs hardware sampling"));
    }
    // `c2c record` asks for them without a flag.
    if request.physical_addresses {
        draft.note("no physical addresses: they need hardware sampling");
    }
    let settings =
        Settings { call_stacks: request.call_stacks, period: period(&mut draft, request) };
    settings.configure(&mut draft.attr);

    let mut stages = settings.stages().into_iter().peekable();
    while let Some(stage) = stages.next() {
        let event = draft.push("cpu-clock".into(), "software", draft.attr, None);
        event.attr.sample_period = stage.period;
        event.starts = request.delay + stage.starts;
        event.ends = stages.peek().map(|next| request.delay + next.starts);
        event.stage = Some(stage);
    }
    draft.plan.keep.operation = request.operation;
    draft.plan.timer = Some(settings);
    draft.finish()
}

fn period(draft: &mut Draft, request: &Request) -> Option<u64> {
    match request.rate? {
        Rate::Frequency(frequency) => {
            Some((SECOND / draft.allowed_frequency(frequency)).max(SHORTEST_PERIOD))
        }
        Rate::Period(..SHORTEST_PLAUSIBLE_PERIOD) if request.source == Choice::Auto => {
            draft.note("-c is ignored: it is too short for the timer, which counts nanoseconds");
            None
        }
        Rate::Period(..SHORTEST_PERIOD) => {
            draft.note(format!("using a period of {SHORTEST_PERIOD} ns, the timer's shortest"));
            Some(SHORTEST_PERIOD)
        }
        Rate::Period(period) => Some(period),
    }
}
