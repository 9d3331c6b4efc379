//! Reports a block with the call stack that made it. Each stack is sent once, and then named by
//! its key, a 64-bit hash.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU64};

use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, event};
use crate::ticks;
use crate::unwind::{self, Frame, stack};

/// 2^64 divided by the golden ratio.
pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const ORDINARY_DEPTH: usize = 12;
const ESSENTIAL_DEPTH: usize = 32;

/// A key is the sum of each return address times its depth's weight, so no term waits for another.
const WEIGHTS: [u64; ESSENTIAL_DEPTH] = {
    let mut weights = [MULTIPLIER; ESSENTIAL_DEPTH];
    let mut depth = 1;
    while depth < ESSENTIAL_DEPTH {
        let previous = weights[depth - 1];
        weights[depth] = (previous ^ previous >> 31).wrapping_mul(MULTIPLIER) | 1;
        depth += 1;
    }
    weights
};

/// Keys that the recorder has been sent. One that is pushed out is just sent again.
static SENT: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];
/// Changes when code is unloaded, as other code may then take its addresses.
static SEED: AtomicU64 = AtomicU64::new(0);
// SAFETY: atomics are valid when zeroed.
static SHORTCUTS: [Shortcut; 1 << 12] = unsafe { core::mem::zeroed() };

#[inline(always)]
fn key_with(key: u64, depth: usize, code: usize) -> u64 {
    key.wrapping_add(WEIGHTS[depth].wrapping_mul(code as u64))
}

/// Where the return addresses lay when this caller last allocated at this stack depth.
///
/// Unwinding is a chain of loads, each waiting for the last, whereas these slots are read all at
/// once. If they give the same key it is the same stack, since each return address fixes where
/// the next one lies. Threads may overwrite a shortcut at any time: then the key differs.
#[repr(align(32))]
struct Shortcut {
    key: AtomicU64,
    /// In bytes from the caller's stack pointer. Those past the end of a short stack are too large.
    offsets: [AtomicU16; ORDINARY_DEPTH - 1],
    largest: AtomicU16,
}

impl Shortcut {
    #[inline(always)]
    fn of(caller: &Frame) -> &'static Self {
        let place = caller.code.rotate_left(20) ^ caller.stack_pointer;
        &SHORTCUTS[((place as u64).wrapping_mul(MULTIPLIER) >> 52) as usize]
    }

    #[inline(always)]
    fn follow(&self, caller: &Frame) -> Option<u64> {
        let largest = usize::from(self.largest.load(Relaxed));
        if !stack::has_been_read(caller.stack_pointer + largest) {
            return None;
        }
        let mut key = key_with(SEED.load(Relaxed), 0, caller.code);
        for (depth, offset) in (1..).zip(&self.offsets) {
            let offset = usize::from(offset.load(Relaxed));
            let slot = (caller.stack_pointer + offset) as *const usize;
            let slot = core::hint::select_unpredictable(offset <= largest, slot, &0);
            // SAFETY: an offset is a multiple of 8. The slot is on the page of a live frame, or
            // on the next page, which has been read before.
            key = key_with(key, depth, unwind::without_signature(unsafe { slot.read_volatile() }));
        }
        (key == self.key.load(Acquire)).then_some(key)
    }

    /// `slots` are those of the frames above `caller`.
    fn remember(&self, caller: &Frame, slots: &[usize], key: u64) {
        let offset = |slot: &usize| slot.wrapping_sub(caller.stack_pointer);
        if slots.iter().all(|slot| offset(slot) < stack::PAGE) {
            for (index, stored) in self.offsets.iter().enumerate() {
                stored.store(slots.get(index).map_or(0xfff8, offset) as u16, Relaxed);
            }
            self.largest.store(slots.last().map_or(0, offset) as u16, Relaxed);
            self.key.store(key, Release);
        }
    }
}

/// Must be inlined into the function that the program called: the stack starts at its caller.
#[inline(always)]
pub fn report(writer: Writer, priority: Priority, kind: u8, address: usize, size: usize) {
    if writer.accepts(priority)
        && let Some(caller) = Frame::here().caller()
    {
        report_from(&caller, writer, priority, kind, [address, size]);
    }
}

#[inline(never)]
fn report_from(caller: &Frame, writer: Writer, priority: Priority, kind: u8, block: [usize; 2]) {
    let shortcut = (priority == Priority::Ordinary).then(|| Shortcut::of(caller));
    let known = shortcut.and_then(|shortcut| shortcut.follow(caller));
    if let Some(key) = known.or_else(|| define(caller, writer, priority, shortcut)) {
        writer.send(priority, kind, &[block[0] as u64, block[1] as u64, key]);
    }
}

/// Unwinds, and returns the stack's key once the recorder has been told what it stands for.
#[inline(never)]
fn define(
    caller: &Frame,
    writer: Writer,
    priority: Priority,
    shortcut: Option<&Shortcut>,
) -> Option<u64> {
    let most = if priority == Priority::Ordinary { ORDINARY_DEPTH } else { ESSENTIAL_DEPTH };
    let mut definition = [0; 1 + ESSENTIAL_DEPTH];
    let mut slots = [0; ESSENTIAL_DEPTH];
    let mut key = SEED.load(Relaxed);
    let (mut frame, mut depth) = (*caller, 0);
    loop {
        definition[1 + depth] = frame.code as u64;
        slots[depth] = frame.fixed_slot.map_or(0, usize::from);
        key = key_with(key, depth, frame.code);
        depth += 1;
        match if depth < most { frame.caller() } else { None } {
            Some(next) => frame = next,
            None => break,
        }
    }
    definition[0] = key;

    let sent = &SENT[(key >> 48) as usize];
    if sent.load(Acquire) != key {
        writer.send(priority, event::SITE, &definition[..=depth]).then_some(())?;
        sent.store(key, Release);
    }
    if let Some(shortcut) = shortcut {
        shortcut.remember(caller, &slots[1..depth], key);
    }
    Some(key)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: usize) -> c_int {
    static NEXT: Next = Next::new("dlclose\0");
    let result = forward!(NEXT, (handle: usize) -> c_int);
    if unwind::forget_unloaded() {
        SEED.fetch_add(1, Relaxed);
    }
    ticks::send_if_modules_changed();
    result
}
