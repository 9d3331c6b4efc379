//! Recognises a call stack that has been unwound before.
//!
//! Unwinding is a chain of loads, each waiting for the last. A shortcut knows where each of a
//! stack's [marks](Mark) lay and what it was, so the CPU can check them all at once. Yet a slot is
//! read only if those before it matched, and they fix where it lies. So no read leaves the stack, and
//! none finds a word that an earlier call left behind.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize, fence};

use crate::unwind::{Frame, Mark, without_signature};

/// How many places a stack's shortcut may have.
const TRIES: usize = 3;
const OFFSET_BITS: u32 = u16::BITS;
/// Slots are counted in words from the saved frame pointer, just below the first return address.
const FIRST_OFFSET: usize = 1;
/// Stands for the key while a shortcut is being written.
const CHANGING: u64 = u64::MAX;

/// `COUNT` shortcuts, a power of two, for stacks of up to `CALLS` calls.
pub struct Shortcuts<const CALLS: usize, const COUNT: usize>([Shortcut<CALLS>; COUNT]);

#[repr(align(64))]
struct Shortcut<const CALLS: usize> {
    key: AtomicU64,
    /// Where the innermost return address lay, or 0 for an empty shortcut.
    first_slot: AtomicUsize,
    /// Each mark's [`fingerprint`], over the next mark's offset. A short stack repeats its last to
    /// fill the first half. Only one with frame pointers needs the second, which ends at a 0.
    steps: [[AtomicU64; CALLS]; 2],
}

impl<const CALLS: usize> Shortcut<CALLS> {
    /// The stack's key, or else the word at which it turned out to be another stack.
    ///
    /// # Safety
    /// `slot` must hold the return address of a live frame.
    #[inline(always)]
    unsafe fn follow(&self, slot: usize) -> Result<u64, usize> {
        let key = self.key.load(Acquire);
        if self.first_slot.load(Relaxed) != slot {
            return Err(slot);
        }
        let mut offset = FIRST_OFFSET;
        let mut take = |step: u64| {
            let word = (slot as *const usize).wrapping_add(offset).wrapping_sub(FIRST_OFFSET);
            // SAFETY: the first slot is live, and each further one follows from a match.
            let value = without_signature(unsafe { word.read_volatile() });
            offset = usize::from(step as u16);
            if fingerprint(slot, value) == step >> OFFSET_BITS { Ok(()) } else { Err(value) }
        };
        for step in &self.steps[0] {
            take(step.load(Relaxed))?;
        }
        for step in &self.steps[1] {
            match step.load(Relaxed) {
                0 => break,
                step => take(step)?,
            }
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
        Self(stirred(self.0 as u64, word as u64) as usize)
    }
}

/// Adds a word to a hash, whose upper bits are the good ones.
#[inline(always)]
pub fn stirred(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A step is safe only on the stack that it was made for. Another thread may be rewriting the
/// shortcut, and its steps must then fail here even if they expect the same value.
#[inline(always)]
fn fingerprint(first_slot: usize, value: usize) -> u64 {
    // Unshifted, the slot would cancel the stack's address in a frame pointer.
    (first_slot >> 3 ^ value) as u64
}

/// A stack that is being unwound, on its way to becoming a shortcut.
pub struct Route<const CALLS: usize> {
    first_slot: usize,
    steps: [[u64; CALLS]; 2],
    /// `None` once a mark has been out of reach.
    length: Option<usize>,
}

impl<const CALLS: usize> Route<CALLS> {
    pub fn from(first: &Frame) -> Self {
        Self { first_slot: first.slot, steps: [[0; CALLS]; 2], length: Some(0) }
    }

    /// Adds the step that checks `mark`, and makes the one before lead to it.
    pub fn extend_to(&mut self, mark: Mark) {
        let steps = self.steps.as_flattened_mut();
        self.length = self.length.and_then(|length| {
            let word = |slot| slot / size_of::<usize>();
            let offset = (word(mark.slot) + FIRST_OFFSET).checked_sub(word(self.first_slot))?;
            let offset = u64::from(u16::try_from(offset).ok()?);
            if let Some(before) = steps[..length].last_mut() {
                *before = *before >> OFFSET_BITS << OFFSET_BITS | offset;
            }
            let step = fingerprint(self.first_slot, mark.value) << OFFSET_BITS | offset;
            steps[length..CALLS.max(length + 1)].fill(step);
            Some(length + 1)
        });
    }
}

impl<const CALLS: usize, const COUNT: usize> Shortcuts<CALLS, COUNT> {
    pub const fn new() -> Self {
        // SAFETY: atomics are valid when zeroed.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    fn at(&self, place: Place) -> &Shortcut<CALLS> {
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
    pub fn remember(&self, route: &Route<CALLS>, key: u64) -> Option<()> {
        let slot = route.length.map(|_| route.first_slot)?;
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
            for (step, value) in chosen.steps.as_flattened().iter().zip(route.steps.as_flattened())
            {
                step.store(*value, Relaxed);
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
