//! Which group samples like this one went to lately.

use crate::names::Identity;

/// Beyond this many slots, the table would itself miss the cache.
const MOST_SLOTS: u64 = 1 << 17;

/// A cache from hints to group indices. A slot has 96 bits of its hint, then the index plus one.
pub struct Recent(Vec<Identity>);

impl Recent {
    pub fn for_samples(samples: u64) -> Self {
        Self(vec![0; (samples / 8).clamp(1 << 10, MOST_SLOTS).next_power_of_two() as usize])
    }

    #[inline]
    pub fn get(&self, hint: Identity) -> Option<u32> {
        let slot = self.0[self.slot(hint)];
        (slot as u32).checked_sub(1).filter(|_| slot >> 32 == hint >> 32)
    }

    #[inline]
    pub fn set(&mut self, hint: Identity, group: u32) {
        let slot = self.slot(hint);
        self.0[slot] = hint >> 32 << 32 | Identity::from(group.wrapping_add(1));
    }

    #[inline]
    fn slot(&self, hint: Identity) -> usize {
        hint as usize & (self.0.len() - 1)
    }
}
