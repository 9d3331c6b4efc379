//! Values that change over time, for each process or thread id.

use rustc_hash::FxHashMap;

/// What each id stood for at each moment. A reused id simply takes a new value.
pub struct History<T>(FxHashMap<u32, Vec<(u64, T)>>);

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> History<T> {
    /// Changes must come in time order.
    pub fn set(&mut self, id: u32, time: u64, value: T) {
        let changes = self.0.entry(id).or_default();
        changes.pop_if(|(since, _)| *since == time);
        changes.push((time, value));
    }

    #[inline]
    pub fn at(&self, id: u32, time: u64) -> Option<&T> {
        let changes = self.0.get(&id)?;
        let (since, latest) = changes.last()?;
        if *since <= time {
            return Some(latest);
        }
        let later = changes.partition_point(|(since, _)| *since <= time);
        Some(&changes[later.checked_sub(1)?].1)
    }
}
