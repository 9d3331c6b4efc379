//! The axes of heat maps: time across, and the offset in an object's block down.

use rustc_hash::FxHashMap;

use super::Position;
use super::list::List;
use crate::names::Identity;
use crate::profile::{Fold, Located};
use crate::query::Groups;

const MAPS: usize = 16;
const COLUMNS: u64 = 60;
const ROWS: u64 = 32;
/// An access counts for the row of its first byte, so finer rows would leave false gaps.
const WORD: u64 = 8;

/// Equal steps from the first sample to the last.
#[derive(Clone, Copy, Debug)]
pub struct Timescale {
    /// How many.
    pub columns: u64,
    /// The nanoseconds in each.
    pub step: u64,
}

impl Timescale {
    pub(super) fn new(duration: u64) -> Self {
        let step = duration / COLUMNS + 1;
        Self { columns: duration / step + 1, step }
    }

    #[inline]
    pub(super) fn column(self, since_start: u64) -> Position {
        (since_start / self.step) as Position
    }
}

/// Equal steps over the offsets that were sampled in an object. Its blocks lie on top of each other.
#[derive(Clone, Copy, Debug)]
pub struct Heat {
    /// The object.
    pub object: Position,
    /// The offset where the first row starts.
    pub start: u64,
    /// How many rows there are.
    pub rows: u64,
    /// The bytes in each, a power of two.
    pub step: u64,
}

impl Heat {
    /// The maps of the costliest objects, given each recording's groups by object and reaches.
    pub(super) fn all<'g, 'a: 'g>(
        surveys: impl Iterator<Item = (&'g Groups<'a>, &'g Reaches)>,
        objects: &List,
    ) -> Vec<Self> {
        let mut listed = Reaches::default();
        for (recording, (groups, reaches)) in surveys.enumerate() {
            for (at, _) in groups.located() {
                let reach = at.place().and_then(|place| reaches.0.get(&place.object_identity()));
                if let Some(&reach) = reach {
                    listed.widen(objects.position(recording, &at).into(), reach);
                }
            }
        }
        let map = |object: Position| Some(Self::new(object, *listed.0.get(&object.into())?));
        (0..objects.table.rows.len() as Position).filter_map(map).take(MAPS).collect()
    }

    fn new(object: Position, (lowest, highest): Reach) -> Self {
        let mut step = ((highest - lowest) / ROWS + 1).max(WORD).next_power_of_two();
        // Rows start at round offsets, which can take one more.
        if highest / step - lowest / step >= ROWS {
            step *= 2;
        }
        Self { object, start: lowest / step * step, rows: highest / step - lowest / step + 1, step }
    }

    #[inline]
    pub(super) fn row(&self, at: &Located) -> Option<Position> {
        Some((offset(at)?.checked_sub(self.start)? / self.step) as Position)
    }
}

#[inline]
fn offset(at: &Located) -> Option<u64> {
    let place = at.place()?;
    place.address.checked_sub(place.block()?.start)
}

/// The lowest and highest offset.
type Reach = (u64, u64);

/// The offsets sampled in each object.
#[derive(Default)]
pub struct Reaches(FxHashMap<Identity, Reach>);

impl Reaches {
    #[inline]
    fn widen(&mut self, object: Identity, (low, high): Reach) {
        let (lowest, highest) = self.0.entry(object).or_insert((low, high));
        (*lowest, *highest) = (low.min(*lowest), high.max(*highest));
    }
}

impl Fold<'_> for Reaches {
    #[inline]
    fn add(&mut self, at: &Located) {
        if let Some((place, offset)) = at.place().zip(offset(at)) {
            self.widen(place.object_identity(), (offset, offset));
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(object, reach)| self.widen(object, reach));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_hold_their_ends_in_a_bounded_number_of_steps() {
        for (lowest, highest) in [(0, 0), (8, 56), (1, 64), (4095, 1 << 32), (1, u64::MAX)] {
            let Heat { start, rows, step, .. } = Heat::new(0, (lowest, highest));
            assert!(start <= lowest && rows <= ROWS, "{lowest} to {highest}");
            assert_eq!((highest - start) / step, rows - 1);

            let time = Timescale::new(highest);
            assert!(time.columns <= COLUMNS);
            assert_eq!(u64::from(time.column(highest)), time.columns - 1);
        }
    }
}
