//! Reports a block with the call stack that made it. Each stack is sent once, and then named by
//! its key, a 64-bit hash.

use core::arch::asm;
use core::ffi::c_int;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, event};
use crate::shortcut::{SPARE_STEPS, Shortcuts};
use crate::unwind::{self, Frame, Mark};
use crate::{lease, ticks};

/// Large blocks and mappings are fewer and matter more, so their stacks go further.
const ORDINARY_DEPTH: usize = 12;
const ESSENTIAL_DEPTH: usize = 32;
/// A busy thread makes a shortcut for only one in this many blocks that have none. Making one costs
/// more than unwinding, and rare stacks would push out the common ones.
const LEARNING_GAP: u32 = 31;

static ORDINARY: Shortcuts<{ ORDINARY_DEPTH + SPARE_STEPS }, 2048> = Shortcuts::new();
static ESSENTIAL: Shortcuts<{ ESSENTIAL_DEPTH + SPARE_STEPS }, 256> = Shortcuts::new();
/// Keys that the recorder has been sent. One that is pushed out is just sent again.
static SENT: [AtomicU64; 1 << 15] = [const { AtomicU64::new(0) }; 1 << 15];
/// Changes when code is unloaded, as other code may then take its addresses.
static SEED: AtomicU64 = AtomicU64::new(0);

/// The program's call of one of the shim's functions, while that runs.
#[derive(Clone, Copy)]
pub struct Call {
    /// Where its return address is.
    slot: usize,
}

impl Call {
    /// Must be inlined into the function that the program called.
    #[inline(always)]
    pub fn current() -> Self {
        let frame_pointer: usize;
        // SAFETY: this only copies a register. Leaving out `nostack` puts it after the prologue.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("mov {}, rbp", out(reg) frame_pointer, options(nomem, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("mov {}, x29", out(reg) frame_pointer, options(nomem, preserves_flags));
        }
        // The shim is built with frame pointers, and on both architectures the return address
        // follows the saved one.
        Self { slot: frame_pointer + size_of::<usize>() }
    }

    /// The key of its stack, if that has been seen lately.
    #[inline(always)]
    pub fn known_key(self, priority: Priority) -> Option<u64> {
        // SAFETY: a `Call` is used only below the frame that made it.
        unsafe {
            match priority {
                Priority::Ordinary => ORDINARY.find(self.slot),
                Priority::Essential => ESSENTIAL.find(self.slot),
            }
        }
    }

    /// The key of a stack that has no shortcut, once the recorder has been told what it stands for.
    #[inline(never)]
    pub fn unwound_key(self, priority: Priority) -> Option<u64> {
        let writer = Writer::get().filter(|writer| writer.accepts(priority))?;
        // SAFETY: a `Call` is used only below the frame that made it.
        let first = unsafe { Frame::at(self.slot) }?;
        match priority {
            Priority::Ordinary => key_of(first, writer, priority, &ORDINARY),
            Priority::Essential => key_of(first, writer, priority, &ESSENTIAL),
        }
    }

    /// Sends an event that starts a mapping.
    pub fn report(self, kind: u8, address: usize, size: usize) {
        let priority = Priority::Essential;
        let key = self.known_key(priority).or_else(|| self.unwound_key(priority));
        if let Some((writer, key)) = Writer::get().zip(key) {
            writer.send(priority, kind, &[address as u64, size as u64, key]);
        }
    }

    /// Where the program made the call.
    pub fn return_address(self) -> usize {
        // SAFETY: a `Call` is used only below the frame that made it.
        unwind::without_signature(unsafe { *(self.slot as *const usize) })
    }
}

#[inline(always)]
fn key_of<const STEPS: usize, const COUNT: usize>(
    first: Frame,
    writer: Writer,
    priority: Priority,
    shortcuts: &Shortcuts<STEPS, COUNT>,
) -> Option<u64> {
    let most = (STEPS - SPARE_STEPS).min(writer.deepest_site());
    if !lease::blocks_in_window().is_multiple_of(LEARNING_GAP) {
        let key = unwind(first, most, |_| {});
        if sent(key).load(Acquire) == key {
            return Some(key);
        }
    }
    define(first, most, writer, priority, shortcuts)
}

/// Unwinds in full, tells the recorder of the stack if need be, and gives it a shortcut.
#[inline(never)]
fn define<const STEPS: usize, const COUNT: usize>(
    first: Frame,
    most: usize,
    writer: Writer,
    priority: Priority,
    shortcuts: &Shortcuts<STEPS, COUNT>,
) -> Option<u64> {
    let (mut marks, mut length) = ([Mark::default(); STEPS], 0);
    let key = unwind(first, most, |mark| (marks[length], length) = (mark, length + 1));
    let marks = &marks[..length];
    if sent(key).load(Acquire) != key {
        let calls = marks.iter().filter(|mark| mark.is_call).map(|mark| mark.value as u64);
        let definition = [key].into_iter().chain(calls);
        writer
            .send_all(priority, event::SITE, definition.clone().count(), definition)
            .then_some(())?;
        sent(key).store(key, Release);
    }
    shortcuts.remember(marks, key);
    Some(key)
}

/// The key of up to `most` calls from `first` on. `visit` is shown all the marks that lead along
/// them, and those are at most [`SPARE_STEPS`] more.
#[inline(always)]
fn unwind(first: Frame, most: usize, mut visit: impl FnMut(Mark)) -> u64 {
    let (mut key, mut calls, mut marks) = (SEED.load(Relaxed) << 48, 0, 0);
    first.visit_marks(|mark| {
        visit(mark);
        if mark.is_call {
            key = (key.rotate_left(29) ^ mark.value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            calls += 1;
        }
        marks += 1;
        (calls < most && marks < most + SPARE_STEPS).then_some(())
    });
    key
}

#[inline(always)]
fn sent(key: u64) -> &'static AtomicU64 {
    &SENT[(key >> (u64::BITS - SENT.len().ilog2())) as usize]
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: usize) -> c_int {
    static NEXT: Next = Next::new("dlclose\0");
    let result = forward!(NEXT, (handle: usize) -> c_int);
    if unwind::forget_unloaded() {
        SEED.fetch_add(1, Relaxed);
        ORDINARY.forget_all();
        ESSENTIAL.forget_all();
    }
    ticks::send_if_modules_changed();
    result
}
