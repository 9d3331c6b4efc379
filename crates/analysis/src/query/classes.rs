//! Numbers the identities that samples have on some keys.
//!
//! With many classes the tables here miss the cache. So each step is a loop over a batch of samples
//! that starts the loads of the next step, and those misses overlap.

use arrayvec::ArrayVec;
use prefetch_index::prefetch_index;

use super::Key;
use crate::names::Identity;
use crate::profile::{BATCH, Located};

const FEWEST_SLOTS: usize = 1 << 8;
/// A larger cache of hints would miss the CPU's own more often than it spared a search.
const MOST_RECENT: usize = 1 << 17;

/// Samples of one class have equal values on the keys. Classes count from 0, in order of arrival.
pub struct Classes {
    keys: Vec<Key>,
    /// What the keys' identities follow from.
    hinting: Vec<Key>,
    /// The identities of the classes, in the order of their numbers.
    identities: Vec<Identity>,
    /// By identity, probed linearly and at most half full.
    slots: Vec<Slot>,
    /// Recent classes, indexed by their hint. A newcomer evicts the one in its slot.
    recent: Vec<Slot>,
    /// How many hints were not there. It grows with them.
    misses: usize,
}

/// The high 96 bits of an identity, then its class plus one.
#[derive(Clone, Copy, Default)]
struct Slot(u128);

impl Slot {
    #[inline]
    fn new(identity: Identity, class: u32) -> Self {
        Self(identity >> 32 << 32 | u128::from(class.wrapping_add(1)))
    }

    #[inline]
    fn is_empty(self) -> bool {
        self.0 as u32 == 0
    }

    #[inline]
    fn holds(self, identity: Identity) -> bool {
        ((self.0 ^ identity) >> 32 == 0) & !self.is_empty()
    }

    #[inline]
    fn class(self) -> u32 {
        (self.0 as u32).wrapping_sub(1)
    }
}

/// Where `identity` belongs among a power of two of slots. Its high bits are the best mixed.
#[inline]
fn home(identity: Identity, slots: &[Slot]) -> usize {
    ((identity >> 64) as u64 >> (u64::BITS - slots.len().trailing_zeros())) as usize
}

impl Classes {
    pub fn new(keys: &[Key]) -> Self {
        let mut hinting: Vec<_> = keys.iter().map(|key| key.decided_by()).collect();
        hinting.sort_unstable();
        hinting.dedup();
        let [slots, recent] = [(); 2].map(|()| vec![Slot::default(); FEWEST_SLOTS]);
        Self { keys: keys.to_vec(), hinting, identities: Vec::new(), slots, recent, misses: 0 }
    }

    /// The identity of each class.
    pub fn identities(&self) -> &[Identity] {
        &self.identities
    }

    /// Keys such as `address` have a class for nearly every sample. Whoever only caches by class
    /// should start afresh now.
    pub fn is_large(&self) -> bool {
        self.identities.len() > 1 << 18
    }

    /// The class of each sample. `found` is given the first sample of each new class. `likely` is
    /// told the classes early, along with some that are wrong, so that it can prefetch.
    pub fn of<'s, 'a>(
        &mut self,
        batch: &[&Located<'s, 'a>],
        likely: impl Fn(usize),
        mut found: impl FnMut(&Located<'s, 'a>),
    ) -> ArrayVec<u32, BATCH> {
        let mut hints = [0; BATCH];
        for &key in &self.hinting {
            key.extend_hints(&mut hints, batch);
        }
        for &hint in &hints[..batch.len()] {
            prefetch_index(&self.recent, home(hint, &self.recent));
        }

        let (mut classes, mut missed, mut misses) = (ArrayVec::new(), [0; BATCH], 0);
        for (index, &hint) in hints[..batch.len()].iter().enumerate() {
            let slot = self.recent[home(hint, &self.recent)];
            classes.push(slot.class());
            likely(slot.class() as usize);
            missed[misses] = index;
            misses += usize::from(!slot.holds(hint));
        }
        let missed = &missed[..misses];
        self.misses += misses;
        if self.misses > self.recent.len() / 2 && self.recent.len() < MOST_RECENT {
            self.recent = vec![Slot::default(); self.recent.len() * 8];
        }

        let mut identities = [0; BATCH];
        for (identity, &index) in identities.iter_mut().zip(missed) {
            *identity = Key::joint_identity(&self.keys, batch[index]);
            self.prefetch(*identity);
        }
        for (&index, &identity) in missed.iter().zip(&identities) {
            classes[index] = self.number(identity, || found(batch[index]));
            likely(classes[index] as usize);
            let home = home(hints[index], &self.recent);
            self.recent[home] = Slot::new(hints[index], classes[index]);
        }
        classes
    }

    /// Prepares for [`Self::number`].
    #[inline]
    pub fn prefetch(&self, identity: Identity) {
        prefetch_index(&self.slots, home(identity, &self.slots));
    }

    /// The class with this joint identity. Calls `found` if it is new.
    #[inline]
    pub fn number(&mut self, identity: Identity, found: impl FnOnce()) -> u32 {
        let at = self.probe(identity);
        if !self.slots[at].is_empty() {
            return self.slots[at].class();
        }
        let class = self.identities.len() as u32;
        self.slots[at] = Slot::new(identity, class);
        self.identities.push(identity);
        if self.identities.len() * 2 > self.slots.len() {
            self.grow();
        }
        found();
        class
    }

    /// The slot that holds `identity`, or else the empty one that would.
    #[inline]
    fn probe(&self, identity: Identity) -> usize {
        let mut at = home(identity, &self.slots);
        while !self.slots[at].holds(identity) && !self.slots[at].is_empty() {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    #[cold]
    fn grow(&mut self) {
        let size = self.slots.len() * 2;
        for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); size]) {
            if !slot.is_empty() {
                let at = self.probe(slot.0);
                self.slots[at] = slot;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::extended;

    #[test]
    fn numbers_survive_growth_and_crowding() {
        // Identities that are not mixed all want the first slot.
        let crowded = (0..300).map(|n| n << 32);
        let identities: Vec<_> = crowded.chain((0..5000).map(|n| extended(0, n))).collect();
        let (mut classes, mut found) = (Classes::new(&[]), 0);
        for _ in 0..2 {
            let numbers = identities.iter().map(|&it| classes.number(it, || found += 1));
            assert!(numbers.eq(0..5300));
        }
        assert_eq!((found, classes.identities()), (5300, &identities[..]));
    }
}
