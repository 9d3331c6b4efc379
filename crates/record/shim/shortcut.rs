//! Recognises a call stack that has been unwound before.
//!
//! Unwinding is a chain of loads, each waiting for the last. A shortcut knows where each of a
//! stack's [marks](Mark) lay and what it was, so the CPU can check them all at once. Yet a slot is
//! read only if the one before it matched, and a slot on another page follows only from marks that
//! fix where it lies. So no read leaves the stack.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize, fence};

use crate::unwind::{Mark, without_signature};

/// How many places a stack's shortcut may have.
const TRIES: usize = 3;
/// The last steps are for marks that are no calls. Most stacks do without them, and save their time.
pub const SPARE_STEPS: usize = 2;
const OFFSET_BITS: u32 = u16::BITS;
/// Slots are counted in words from the saved frame pointer, just below the first return address.
const FIRST_OFFSET: usize = 1;
/// Stands for the key while a shortcut is being written.
const CHANGING: u64 = u64::MAX;

/// `COUNT` shortcuts, a power of two, for stacks of up to `STEPS` marks.
pub struct Shortcuts<const STEPS: usize, const COUNT: usize>([Shortcut<STEPS>; COUNT]);

#[repr(align(64))]
struct Shortcut<const STEPS: usize> {
    key: AtomicU64,
    /// Where the innermost return address lay, or 0 for an empty shortcut.
    first_slot: AtomicUsize,
    /// Each mark's [`proof`], over the next mark's offset. A short stack repeats its last, and
    /// has 0 for its first spare step.
    steps: [AtomicU64; STEPS],
}

impl<const STEPS: usize> Shortcut<STEPS> {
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
        for (index, step) in self.steps.iter().enumerate() {
            let step = step.load(Relaxed);
            if index == STEPS - SPARE_STEPS && step == 0 {
                break;
            }
            let word = (slot as *const usize).wrapping_add(offset).wrapping_sub(FIRST_OFFSET);
            // SAFETY: the first slot is live, and each further one follows from a match.
            let value = without_signature(unsafe { word.read_volatile() });
            offset = usize::from(step as u16);
            if proof(slot, value) != step >> OFFSET_BITS {
                return Err(value);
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
        Self((self.0.rotate_left(24) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// A step is safe only on the stack that it was made for. Another thread may be rewriting the
/// shortcut, and its steps must then fail here even if they expect the same value.
#[inline(always)]
fn proof(first_slot: usize, value: usize) -> u64 {
    (first_slot ^ value) as u64
}

/// The steps of a shortcut along `marks`, unless they reach too far.
fn steps_along<const STEPS: usize>(marks: &[Mark]) -> Option<[u64; STEPS]> {
    let (first, mut steps) = (marks.first()?.slot, [0; STEPS]);
    let used = if marks.len() > STEPS - SPARE_STEPS { STEPS } else { STEPS - SPARE_STEPS };
    for (index, step) in steps[..used].iter_mut().enumerate() {
        let [mark, next] = [index, index + 1].map(|index| marks[index.min(marks.len() - 1)]);
        let offset = u16::try_from((next.slot + 8 * FIRST_OFFSET).wrapping_sub(first) / 8).ok()?;
        *step = proof(first, mark.value) << OFFSET_BITS | u64::from(offset);
    }
    Some(steps)
}

impl<const STEPS: usize, const COUNT: usize> Shortcuts<STEPS, COUNT> {
    pub const fn new() -> Self {
        // SAFETY: atomics are valid when zeroed.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    fn at(&self, place: Place) -> &Shortcut<STEPS> {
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

    /// Makes a shortcut to `key` from the `marks` of the calling thread's own stack. It takes the
    /// first empty place, or else one that the key chooses.
    pub fn remember(&self, marks: &[Mark], key: u64) -> Option<()> {
        let (slot, steps) = (marks.first()?.slot, steps_along::<STEPS>(marks)?);
        // SAFETY: the marks' frames are live.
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
            chosen.steps.iter().zip(steps).for_each(|(place, step)| place.store(step, Relaxed));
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
