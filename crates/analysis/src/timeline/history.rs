//! Values that change over time, for each process or thread id.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

/// What each id stood for at each moment. A reused id simply takes a new value.
pub struct History<T>(FxHashMap<u32, Changes<T>>);

/// Each value with the time from which it held. The latest is asked for most, so it lies inline.
struct Changes<T> {
    latest: (u64, T),
    earlier: Vec<(u64, T)>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> History<T> {
    /// Changes must come in time order.
    pub fn set(&mut self, id: u32, time: u64, value: T) {
        match self.0.entry(id) {
            Entry::Vacant(new) => {
                _ = new.insert(Changes { latest: (time, value), earlier: vec![] })
            }
            Entry::Occupied(known) => {
                let Changes { latest, earlier } = known.into_mut();
                let replaced = std::mem::replace(latest, (time, value));
                earlier.extend(Some(replaced).filter(|(since, _)| *since != time));
            }
        }
    }

    #[inline]
    pub fn at(&self, id: u32, time: u64) -> Option<&T> {
        let Changes { latest: (since, latest), earlier } = self.0.get(&id)?;
        if *since <= time {
            return Some(latest);
        }
        let later = earlier.partition_point(|(since, _)| *since <= time);
        Some(&earlier[later.checked_sub(1)?].1)
    }
}
