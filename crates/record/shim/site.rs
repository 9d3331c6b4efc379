//! Reports a block with the call stack that made it. Each stack is sent once, and then named by
//! its 64-bit hash.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, event};
use crate::unwind::{self, Frame};

/// 2^64 divided by the golden ratio.
pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const ORDINARY_DEPTH: usize = 12;
const ESSENTIAL_DEPTH: usize = 32;

/// Keys that the recorder has been sent. One that is pushed out is just sent again.
static SENT: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];
/// Changes when code is unloaded, as other code may then take its addresses.
static SEED: AtomicU64 = AtomicU64::new(1);

/// Must be inlined into the function that the program called: the stack starts at its caller.
#[inline(always)]
pub fn report(writer: Writer, priority: Priority, kind: u8, address: usize, size: usize) {
    if writer.accepts(priority) {
        // Passed by reference, which rules out a tail call that would pop this very frame.
        let here = Frame::here();
        report_from(core::hint::black_box(&here), writer, priority, kind, [address, size]);
    }
}

#[inline(never)]
fn report_from(here: &Frame, writer: Writer, priority: Priority, kind: u8, block: [usize; 2]) {
    let depth = if priority == Priority::Ordinary { ORDINARY_DEPTH } else { ESSENTIAL_DEPTH };
    let mut definition = [MaybeUninit::uninit(); 1 + ESSENTIAL_DEPTH];
    let mut length = 1;
    let mut key = SEED.load(Relaxed);
    for (slot, caller) in definition[1..=depth].iter_mut().zip(here.callers()) {
        slot.write(caller as u64);
        key = (key.rotate_left(26) ^ caller as u64).wrapping_mul(MULTIPLIER);
        length += 1;
    }
    definition[0].write(key);

    let sent = &SENT[(key >> 48) as usize];
    if sent.load(Acquire) != key {
        // SAFETY: the first `length` words have just been written.
        if !writer.send(priority, event::SITE, unsafe { definition[..length].assume_init_ref() }) {
            return;
        }
        sent.store(key, Release);
    }
    writer.send(priority, kind, &[block[0] as u64, block[1] as u64, key]);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: usize) -> c_int {
    static NEXT: Next = Next::new("dlclose\0");
    let result = forward!(NEXT, (handle: usize) -> c_int);
    if unwind::forget_unloaded() {
        SEED.fetch_add(1, Relaxed);
    }
    result
}
