//! When each event is switched on and off.

use std::time::Duration;

use super::events::Events;
use crate::plan::Plan;

/// The plan's switches, from the start of the run.
pub(super) struct Schedule {
    /// When, whether off, and which of the plan's events. The next one is last.
    pending: Vec<(Duration, bool, usize)>,
    /// The sampling events that are on.
    sampling: Vec<usize>,
    dummy: Option<usize>,
}

impl Schedule {
    pub fn new(plan: &Plan) -> Self {
        let (mut pending, mut sampling) = (Vec::new(), Vec::new());
        for (index, event) in plan.events.iter().enumerate().filter(|(_, event)| !event.grouped) {
            match event.attr.enable_on_exec() {
                0 => pending.push((event.starts, false, index)),
                _ => sampling.extend((!event.is_dummy()).then_some(index)),
            }
            pending.extend(event.ends.map(|time| (time, true, index)));
        }
        let dummy = plan.events.iter().position(|event| event.is_dummy());
        // At equal times the side band starts first, and a stage starts before the last one ends.
        pending.sort_by_key(|&(time, off, index)| (time, off, Some(index) != dummy));
        pending.reverse();
        Self { pending, sampling, dummy }
    }

    /// Makes the switches that are due at `elapsed`, and returns the time until the next.
    pub fn advance(&mut self, elapsed: Duration, events: &Events) -> Duration {
        while let Some((_, off, event)) = self.pending.pop_if(|(time, ..)| *time <= elapsed) {
            events.switch(event, !off);
            self.sampling.retain(|&other| other != event);
            self.sampling.extend((!off && Some(event) != self.dummy).then_some(event));
        }
        self.pending.last().map_or(Duration::MAX, |(time, ..)| *time - elapsed)
    }

    /// Stops and restarts the sampling events. That makes the hardware publish its AUX data, and
    /// revives an event that the kernel stopped because the area was full.
    pub fn restart(&self, events: &Events) {
        self.sampling.iter().for_each(|&event| events.restart(event));
    }

    /// Switches everything off.
    pub fn stop(&self, events: &Events) {
        self.sampling
            .iter()
            .copied()
            .chain(self.dummy)
            .for_each(|event| events.switch(event, false));
    }
}
