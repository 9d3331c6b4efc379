//! Recognises a call stack that has been unwound before.
//!
//! Unwinding is a chain of loads, each waiting for the last. A shortcut knows where each return
//! address lay and what it was, so the CPU can check them all at once. Yet a slot is read only if
//! the one before it matched, and a return address fixes where the next one lies. So no read leaves
//! the stack.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize, fence};

use crate::system::PAGE;
use crate::unwind::{Frame, without_signature};

/// How many places a stack's shortcut may have.
const TRIES: usize = 4;
const DISTANCE_BITS: u32 = u16::BITS;
/// Stands for the key while a shortcut is being written.
const CHANGING: u64 = u64::MAX;

/// `COUNT` shortcuts, a power of two, for stacks of up to `DEPTH` frames.
pub struct Shortcuts<const DEPTH: usize, const COUNT: usize>([Shortcut<DEPTH>; COUNT]);

#[repr(align(64))]
struct Shortcut<const DEPTH: usize> {
    key: AtomicU64,
    /// Where the innermost return address lay, or 0 for an empty shortcut.
    first_slot: AtomicUsize,
    /// Each return address, over the bytes from its slot to the next. A short stack repeats its last.
    steps: [AtomicU64; DEPTH],
}

impl<const DEPTH: usize> Shortcut<DEPTH> {
    /// The stack's key, or else the word at which it turned out to be another stack.
    ///
    /// # Safety
    /// `slot` must hold the return address of a live frame.
    #[inline(always)]
    unsafe fn follow(&self, mut slot: usize) -> Result<u64, usize> {
        let key = self.key.load(Acquire);
        if self.first_slot.load(Relaxed) != slot {
            return Err(slot);
        }
        for step in &self.steps {
            let step = step.load(Relaxed);
            // SAFETY: the first slot is live, and each further one follows from a match.
            let code = without_signature(unsafe { (slot as *const usize).read_volatile() });
            if code as u64 != step >> DISTANCE_BITS {
                return Err(code);
            }
            slot += usize::from(step as u16);
        }
        fence(Acquire);
        if key != CHANGING && key == self.key.load(Relaxed) { Ok(key) } else { Err(slot) }
    }
}

/// The places where a stack's shortcut may be. Each depends on how the stack differed from the one
/// in the place before, so stacks that part only further up do not compete.
#[derive(Clone, Copy)]
struct Place(usize);

impl Place {
    #[inline(always)]
    fn then(self, word: usize) -> Self {
        Self((self.0.rotate_left(24) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// A stack that is being unwound, on its way to becoming a shortcut.
pub struct Route<const DEPTH: usize> {
    first_slot: usize,
    last_slot: usize,
    steps: [u64; DEPTH],
    last: usize,
}

impl<const DEPTH: usize> Route<DEPTH> {
    pub fn from(first: &Frame) -> Self {
        let steps = [(first.code as u64) << DISTANCE_BITS; DEPTH];
        Self { first_slot: first.slot, last_slot: first.slot, steps, last: 0 }
    }

    /// Adds the next frame, unless no shortcut can lead there.
    pub fn extend_to(&mut self, caller: &Frame) -> Option<()> {
        // Next time a frame of varying size may be smaller, and the stack end before this slot.
        let is_safe = caller.is_fixed || self.last_slot / PAGE == caller.slot / PAGE;
        let distance = u16::try_from(caller.slot.wrapping_sub(self.last_slot)).ok();
        self.steps[self.last] |= u64::from(distance.filter(|_| is_safe)?);
        *self.steps.get_mut(self.last + 1)? = (caller.code as u64) << DISTANCE_BITS;
        (self.last, self.last_slot) = (self.last + 1, caller.slot);
        Some(())
    }
}

impl<const DEPTH: usize, const COUNT: usize> Shortcuts<DEPTH, COUNT> {
    pub const fn new() -> Self {
        // SAFETY: atomics are valid when zeroed.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    fn at(&self, place: Place) -> &Shortcut<DEPTH> {
        &self.0[place.0 >> (usize::BITS - COUNT.ilog2())]
    }

    /// The key of the stack whose innermost return address is in `slot`, if it has a shortcut.
    ///
    /// # Safety
    /// `slot` must hold the return address of a live frame.
    #[inline(always)]
    pub unsafe fn find(&self, slot: usize) -> Option<u64> {
        // SAFETY: the caller vouches for the slot.
        let mut place = Place(slot).then(unsafe { *(slot as *const usize) });
        for _ in 0..TRIES {
            // SAFETY: as above.
            match unsafe { self.at(place).follow(slot) } {
                Ok(key) => return Some(key),
                Err(difference) => place = place.then(difference),
            }
        }
        None
    }

    /// Makes a shortcut to `key` from a route up the calling thread's own stack. It takes the first
    /// empty place, or else one that the key chooses.
    pub fn remember(&self, route: &Route<DEPTH>, key: u64) -> Option<()> {
        let slot = route.first_slot;
        // SAFETY: the route's frames are live.
        let mut place = Place(slot).then(unsafe { *(slot as *const usize) });
        let mut chosen = self.at(place);
        for tried in 0..TRIES {
            let shortcut = self.at(place);
            if shortcut.first_slot.load(Relaxed) == 0 {
                chosen = shortcut;
                break;
            }
            if tried == (key >> 32) as usize % TRIES {
                chosen = shortcut;
            }
            // SAFETY: as above.
            place = place.then(unsafe { shortcut.follow(slot) }.err()?);
        }
        if chosen.key.swap(CHANGING, Acquire) != CHANGING {
            fence(Release);
            chosen.first_slot.store(slot, Relaxed);
            for (depth, step) in chosen.steps.iter().enumerate() {
                step.store(route.steps[depth.min(route.last)], Relaxed);
            }
            chosen.key.store(key, Release);
        }
        Some(())
    }

    /// Call when code has been unloaded, since other code may then take its addresses.
    pub fn forget_all(&self) {
        let used = self.0.iter().filter(|shortcut| shortcut.first_slot.load(Relaxed) != 0);
        used.for_each(|shortcut| shortcut.first_slot.store(0, Relaxed));
    }
}
