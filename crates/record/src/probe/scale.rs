//! From readings of the CPU's counter to nanoseconds and levels.

use linesight_perfdata::additions::calibration::Calibration;
use linesight_perfdata::additions::probe::Served;

use super::typical::typical;
use crate::preload::protocol::tick::burst::{Header, PADDING_CYCLES, PADDINGS, UNTIMED};

/// No memory takes this many nanoseconds. An interrupt came between the readings.
const INTERRUPTED: f64 = 3000.0;
/// A reading that this part of the hits in L2 reach is not yet taken for one of theirs.
const OVERLAP: f64 = 0.25;

/// Converts the readings of one burst. What a reading itself costs varies with the core's speed.
pub(super) struct Scale<'a> {
    calibration: &'a Calibration,
    /// The mean reading for a hit in L1, in nanoseconds, and a reading that the counter can give.
    hit: f64,
    on_a_step: f64,
    padding: u16,
    /// Another thread has just used the core's caches and TLB, so only a miss to RAM says anything.
    is_cold: bool,
}

impl<'a> Scale<'a> {
    pub fn new(calibration: &'a Calibration, header: &Header) -> Option<Self> {
        let mut controls: Vec<f64> =
            header.controls.iter().filter_map(|&it| nanoseconds(it, calibration)).collect();
        controls.sort_by(f64::total_cmp);
        let on_a_step = *controls.get(controls.len() / 2)?;
        let (padding, is_cold) = (header.padding, header.was_cold != 0);
        Some(Self { calibration, hit: typical(controls)?, on_a_step, padding, is_cold })
    }

    /// The scale for lines that no other thread has pushed out.
    pub fn warm(&self) -> Self {
        Self { is_cold: false, ..*self }
    }

    /// How many nanoseconds longer than a hit it took.
    fn excess(&self, reading: u16) -> Option<f64> {
        Some(nanoseconds(reading, self.calibration)? - self.hit).filter(|&it| it < INTERRUPTED)
    }

    pub fn latency(&self, reading: u16) -> Option<f64> {
        let Calibration { l1, l2, beyond_caches, .. } = *self.calibration;
        let latency = self.excess(reading)?.max(0.0) + l1;
        let is_near = latency <= if self.is_cold { beyond_caches } else { self.beyond_core() };
        Some(if is_near { latency.min(l2) } else { latency })
    }

    /// Less than half a walk is a hit in some TLB, and so is what the counter's step can explain.
    pub fn translation(&self, reading: u16) -> Option<f64> {
        let (excess, walk) = (self.excess(reading)?, self.calibration.page_walk?);
        let is_walk = excess > (walk / 2.0).max(self.slowest_hit_in_l2());
        (!self.is_cold).then_some(if is_walk { excess } else { 0.0 })
    }

    pub fn level(&self, latency: f64) -> Served {
        if latency > self.calibration.beyond_caches {
            Served::Ram
        } else if latency > self.beyond_core() {
            Served::L3
        } else {
            Served::Core
        }
    }

    /// The latency of L3, and how many of these readings from L3 or nearer must have been from there.
    /// One reading of a coarse counter can't say, but the mean of many can.
    pub fn served_by_l3(&self, readings: &[u16]) -> Option<(f64, usize)> {
        let Calibration { l1, l2, l3, .. } = *self.calibration;
        let l3 = l3.filter(|_| !self.is_cold)?;
        // The far tail is another thing than L3, and would count many times over.
        let beyond_l2 = |&it: &u16| Some((self.excess(it)? + l1).min(2.0 * l3) - l2);
        let count = readings.iter().filter_map(beyond_l2).sum::<f64>() / (l3 - l2);
        Some((l3, count as usize))
    }

    /// Whether a line that was just in L1 has come from further than the counter's blur can explain.
    /// It was fetched after any thread switch, so it is judged as warm.
    pub fn has_left(&self, reading: u16) -> bool {
        let Calibration { beyond_core, beyond_caches, counter_step, .. } = *self.calibration;
        let far = (2.0 * beyond_core + counter_step).min(beyond_caches);
        self.warm().latency(reading).is_some_and(|latency| latency > far)
    }

    fn beyond_core(&self) -> f64 {
        self.calibration.beyond_core.max(self.slowest_hit_in_l2() + self.calibration.l1)
    }

    /// How long after a step of the counter a hit in L2 ends.
    fn past_step(&self) -> f64 {
        self.hit + (self.calibration.l2 - self.calibration.l1) - self.on_a_step
    }

    /// An excess halfway between the highest that a hit in L2 reads as and the next.
    fn slowest_hit_in_l2(&self) -> f64 {
        let step = self.calibration.counter_step;
        let steps = (self.past_step() / step - OVERLAP).ceil().max(0.0);
        self.on_a_step + (steps + 0.5) * step - self.hit
    }
}

fn nanoseconds(reading: u16, calibration: &Calibration) -> Option<f64> {
    (reading != UNTIMED).then(|| f64::from(reading) * 1e9 / calibration.counter_hertz as f64)
}

/// Chooses the stopwatch with which hits in L2 end on a step of the counter, and those in L3 after it.
#[derive(Default)]
pub(super) struct Padding {
    /// The recent mean of the readings for a hit, less their padding.
    unpadded_hit: Option<f64>,
}

impl Padding {
    pub fn after(&mut self, scale: &Scale) -> u64 {
        const NEWEST: f64 = 0.1;
        /// The part of a step that is left for jitter. A hit taken for a miss is the worse mistake.
        const MARGIN: f64 = 0.1;
        let Calibration { cycle, counter_step: step, .. } = *scale.calibration;
        let delay = |padding: usize| (padding * PADDING_CYCLES) as f64 * cycle;
        let latest = scale.hit - delay(scale.padding.into());
        let mean = self.unpadded_hit.get_or_insert(latest);
        *mean += NEWEST * (latest - *mean).clamp(-step, step);
        let miss = |&padding: &usize| {
            let past_step =
                (scale.past_step() - scale.hit + *mean + delay(padding)) / step + MARGIN;
            (past_step - past_step.round()).abs()
        };
        // A counter that is finer than the paddings needs none.
        let choices = if step > 2.0 * delay(1) { PADDINGS } else { 1 };
        (0..choices).min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: f64 = 10.0;

    /// A core like AMD's, whose counter counts nanoseconds but shows only every tenth.
    fn calibration() -> Calibration {
        Calibration {
            counter_hertz: 1_000_000_000,
            counter_step: STEP,
            cycle: 0.25,
            l1: 1.0,
            l2: 3.5,
            l3: Some(12.0),
            ram: 130.0,
            beyond_core: 7.75,
            beyond_caches: 71.0,
            ..Calibration::default()
        }
    }

    /// The readings for something that takes `time`, begun at evenly spread moments.
    fn readings<const N: usize>(time: f64) -> [u16; N] {
        let steps = |index: usize| (time / STEP + (index as f64 + 0.5) / N as f64).floor();
        std::array::from_fn(|index| (steps(index) * STEP) as u16)
    }

    #[test]
    fn l2_and_l3_are_told_apart_whatever_a_reading_costs() {
        let calibration = calibration();
        for unpadded in (30..80).map(|halves| f64::from(halves) / 2.0) {
            let right = |padding: u16, latency: f64, served| {
                let hit = unpadded + f64::from(padding) * 1.5;
                let header = Header { controls: readings(hit), padding, ..Header::default() };
                let scale = Scale::new(&calibration, &header).unwrap();
                let level = |&it: &u16| scale.level(scale.latency(it).unwrap());
                readings::<100>(hit + latency - 1.0).iter().filter(|it| level(it) == served).count()
            };
            let header = Header { controls: readings(unpadded), ..Header::default() };
            let padding =
                Padding::default().after(&Scale::new(&calibration, &header).unwrap()) as u16;
            assert_eq!(right(0, 1.0, Served::Core).min(98), 98, "{unpadded}");
            assert!(right(padding, 3.5, Served::Core) >= 97, "{unpadded}");
            assert!(right(padding, 12.0, Served::L3) >= 65, "{unpadded}");
            assert_eq!(right(padding, 130.0, Served::Ram), 100, "{unpadded}");
        }
    }
}
