//! A plan's events as the file describes them.

use linesight_perfdata::{Attr, AttrFlags, Event, SampleType};

use crate::event;
use crate::plan::{Plan, PlannedEvent};

/// `ids` has those of each of the plan's events.
pub(super) fn events(plan: &Plan, ids: Vec<Vec<u64>>) -> Vec<Event> {
    let describe = |(event, ids): (&PlannedEvent, Vec<u64>)| Event {
        attr: stored(&event.attr),
        name: Some(event.full_name()),
        pmu: Some(event.pmu.clone()),
        ids,
    };
    let Some(timer) = &plan.timer else {
        return plan.events.iter().zip(ids).map(describe).collect();
    };
    // The timer's stages are one event, whose samples have addresses in place of registers.
    let mut event = describe((&plan.events[0], ids.concat()));
    let attr = &mut event.attr;
    attr.sample_type -= SampleType::REGS_USER | SampleType::STACK_USER;
    attr.sample_type |= SampleType::ADDR | SampleType::RAW | SampleType::DATA_SRC;
    attr.sample_type.set(SampleType::CALLCHAIN, timer.call_stacks);
    (attr.sample_regs_user, attr.sample_stack_user) = (0, 0);
    attr.flags = plan.events.iter().map(|it| stored(&it.attr).flags).collect::<AttrFlags>();
    vec![event]
}

/// The file format's form of the kernel's `attr`.
pub(crate) fn stored(attr: &event::Attr) -> Attr {
    let attr = event::Attr { size: size_of::<event::Attr>() as u32, ..*attr };
    // SAFETY: the structure is integers throughout, and the kernel's layout leaves no padding.
    Attr::from_bytes(unsafe {
        std::slice::from_raw_parts((&raw const attr).cast(), size_of_val(&attr))
    })
}
