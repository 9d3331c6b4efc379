//! Finds the call stack that made a block. Each stack is sent once, and then named by its key, a
//! 64-bit hash.
//!
//! Nearly every path through a tree would be a stack of its own. So of the innermost recursion only
//! the last call counts, and the stack goes on with the call that started it.

use core::arch::asm;
use core::ffi::c_int;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, event};
use crate::shortcut::{Route, Shortcuts, stirred};
use crate::unwind::{self, Frame, Mark, Recursion};
use crate::{lease, ticks};

/// Large blocks and mappings are fewer and matter more, so their stacks go further.
const ORDINARY_DEPTH: usize = 12;
const ESSENTIAL_DEPTH: usize = 32;
const DEEPEST_SITE: usize = ESSENTIAL_DEPTH + ORDINARY_DEPTH;
/// A busy thread makes a shortcut at only one in this many of its blocks. Making one costs more than
/// unwinding, and rare stacks would push out the common ones.
const LEARNING_GAP: u32 = 31;

static ORDINARY: Shortcuts<ORDINARY_DEPTH, 2048> = Shortcuts::new();
static ESSENTIAL: Shortcuts<ESSENTIAL_DEPTH, 256> = Shortcuts::new();
/// The parts of stacks that lie beyond a recursion. No shortcut leads across one: the frames that
/// it skipped could be others, and the words that it then found be left over from earlier calls.
static BEYOND: [Shortcuts<ORDINARY_DEPTH, 256>; 2] = [const { Shortcuts::new() }; 2];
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

/// Unwinds just to find the key, and goes on to [`define`] if the stack is new or due a shortcut.
#[inline(always)]
fn key_of<const CALLS: usize, const COUNT: usize>(
    first: Frame,
    writer: Writer,
    priority: Priority,
    shortcuts: &Shortcuts<CALLS, COUNT>,
) -> Option<u64> {
    let most = CALLS.min(writer.deepest_site());
    let (mut key, recursion) = walk(first, most, Recursion::Stops, |_| {});
    let mut lacks_shortcut = recursion.is_none();
    if let Some(outer) = beyond(recursion, writer) {
        // SAFETY: the frame is live.
        let known = unsafe { shortcuts_from(outer).find(outer.slot) };
        lacks_shortcut = known.is_none();
        let walked = || walk(outer, ORDINARY_DEPTH, Recursion::Counts, |_| {}).0;
        key = stirred(key, known.unwrap_or_else(walked));
    }
    let learns = lacks_shortcut && lease::blocks_in_window().is_multiple_of(LEARNING_GAP);
    if !learns && sent(key).load(Acquire) == key {
        return Some(key);
    }
    define(first, most, writer, priority, shortcuts)
}

/// Unwinds again, to tell the recorder of the stack if need be, and to make a shortcut.
#[inline(never)]
fn define<const CALLS: usize, const COUNT: usize>(
    first: Frame,
    most: usize,
    writer: Writer,
    priority: Priority,
    shortcuts: &Shortcuts<CALLS, COUNT>,
) -> Option<u64> {
    // The key, and then the return addresses.
    let (mut definition, mut depth) = ([0; 1 + DEEPEST_SITE], 0);
    let mut note = |mark: Mark| {
        if mark.is_call {
            depth += 1;
            definition[depth] = mark.value as u64;
        }
        mark
    };
    let mut route = Route::from(&first);
    let (mut key, recursion) =
        walk(first, most, Recursion::Stops, |mark| route.extend_to(note(mark)));
    if let Some(outer) = beyond(recursion, writer) {
        let mut onward = Route::from(&outer);
        let (rest, _) =
            walk(outer, ORDINARY_DEPTH, Recursion::Counts, |mark| onward.extend_to(note(mark)));
        shortcuts_from(outer).remember(&onward, rest);
        key = stirred(key, rest);
    }
    definition[0] = key;
    if sent(key).load(Acquire) != key {
        writer.send(priority, event::SITE, &definition[..=depth]).then_some(())?;
        sent(key).store(key, Release);
    }
    if recursion.is_none() {
        shortcuts.remember(&route, key);
    }
    Some(key)
}

/// [`Frame::visit_marks`], with the key of the calls that it has visited.
#[inline(always)]
fn walk(
    first: Frame,
    calls: usize,
    recursion: Recursion,
    mut visit: impl FnMut(Mark),
) -> (u64, Option<Frame>) {
    let mut key = SEED.load(Relaxed) << 48;
    let stopped_at = first.visit_marks(calls, recursion, |mark| {
        visit(mark);
        if mark.is_call {
            key = stirred(key, mark.value as u64);
        }
    });
    (key, stopped_at)
}

/// Where a stack goes on after its `recursion`, unless the recorder has asked for shorter ones.
#[inline(always)]
fn beyond(recursion: Option<Frame>, writer: Writer) -> Option<Frame> {
    recursion.filter(|_| writer.deepest_site() >= DEEPEST_SITE)?.beyond_recursion()
}

/// A shortcut may take the word below its first slot for the frame pointer, so the frames where it
/// is not have shortcuts of their own.
#[inline(always)]
fn shortcuts_from(outer: Frame) -> &'static Shortcuts<ORDINARY_DEPTH, 256> {
    &BEYOND[usize::from(outer.has_frame_pointer_below())]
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
        BEYOND.iter().for_each(Shortcuts::forget_all);
    }
    ticks::send_if_modules_changed();
    result
}
