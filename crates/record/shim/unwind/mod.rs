//! Walks the stack without frame pointers, at a few loads per frame.
//!
//! The first time a return address is seen, its `.eh_frame` entry is reduced to a 32-bit [`Rule`]
//! and cached. A frame that fits no rule ends the walk: a stack is short rather than wrong.
//!
//! Hand-made stacks, such as coroutines', often end in a frame whose rule leads past their end, and
//! nothing tells where that is. So a rule may lead to another page without the guard only once it
//! has *proved* itself, by leading to a real return address.

mod callee;
mod eh_frame;
mod rule;

use core::arch::asm;
use core::hint::select_unpredictable;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use self::rule::Rule;
use crate::system::PAGE;
use crate::{guard, modules};

/// No rule describes a larger one, in bytes.
const LARGEST_FRAME: usize = 8 << 14;
/// No more of the shim's own frames lie between the unwinder and the program.
const OWN_DEPTH: usize = 6;
/// The levels of a recursion that are passed in search of the call that started it.
const DEEPEST_RECURSION: usize = 64;

/// Pairs of entries: the upper bits of a code address, over its rule.
static RULES: [[AtomicU64; 2]; 1 << 15] = [const { [const { AtomicU64::new(0) }; 2] }; 1 << 15];

impl Rule {
    /// Notes that the rule for `code` is proven, if the `return_address` that it led to has one too.
    #[cold]
    fn prove(code: usize, return_address: usize) -> bool {
        let is_real = return_address != 0 && Self::at(return_address).return_depth() != 0;
        let tag = (code / RULES.len()) as u32;
        let proven =
            |entry| ((entry >> 32) as u32 == tag).then_some(entry | u64::from(Self::PROVEN));
        for entry in RULES[code % RULES.len()].iter().filter(|_| is_real) {
            let _another_rules_entry = entry.fetch_update(Relaxed, Relaxed, proven);
        }
        is_real
    }

    #[inline(always)]
    fn at(code: usize) -> Self {
        let pair = &RULES[code % RULES.len()];
        let tag = (code / RULES.len()) as u32;
        for entry in pair {
            let entry = entry.load(Relaxed);
            if (entry >> 32) as u32 == tag {
                return Self(entry as u32);
            }
        }
        Self::learn(code, pair, tag)
    }

    #[cold]
    fn learn(code: usize, pair: &[AtomicU64; 2], tag: u32) -> Self {
        // SAFETY: the module stays loaded, as this thread will return into it.
        let read = |index| unsafe {
            let (rule, function) = eh_frame::rule(index, code - 1)?;
            let is_recursive = callee::before(code) == Some(function);
            Some(Self(rule.0 | if is_recursive { Self::RECURSIVE } else { 0 }))
        };
        let rule = modules::unwind_index(code - 1).and_then(read).unwrap_or(Self::STOP);
        pair[1].store(pair[0].load(Relaxed), Relaxed);
        pair[0].store(u64::from(tag) << 32 | u64::from(rule.0), Relaxed);
        rule
    }
}

/// Empties the cache if a module has been unloaded since the last call, and says whether it did.
pub fn forget_unloaded() -> bool {
    static UNLOADS: AtomicU64 = AtomicU64::new(0);
    let unloads = modules::find(|module| Some(module.unloads)).unwrap_or(0);
    let unloaded = UNLOADS.swap(unloads, Relaxed) != unloads;
    if unloaded {
        let used = RULES.as_flattened().iter().filter(|entry| entry.load(Relaxed) != 0);
        used.for_each(|entry| entry.store(0, Relaxed));
    }
    unloaded
}

/// A word on the stack that helps to tell it from other stacks.
#[derive(Clone, Copy)]
pub struct Mark {
    pub slot: usize,
    pub value: usize,
    /// Whether it is one of the site's return addresses. The others are saved frame pointers.
    pub is_call: bool,
}

/// What a function's second call of itself in a row does to a walk up the stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Recursion {
    Stops,
    Counts,
}

/// The registers that unwinding needs. `code` is just past an instruction of the function.
#[derive(Clone, Copy)]
pub struct Frame {
    code: usize,
    stack_pointer: usize,
    frame_pointer: usize,
    /// Where `code` and `frame_pointer` were found.
    pub slot: usize,
    frame_pointer_slot: usize,
}

impl Frame {
    #[inline(always)]
    fn here() -> Self {
        let (code, stack_pointer, frame_pointer);
        // SAFETY: this only copies registers. The outputs are named so that none is the frame
        // pointer, and leaving out `nostack` puts it after the function's prologue.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                out("rax") code, out("rcx") stack_pointer, out("rdx") frame_pointer);
            #[cfg(target_arch = "aarch64")]
            asm!("adr x9, . + 4", "mov x10, sp", "mov x11, x29",
                out("x9") code, out("x10") stack_pointer, out("x11") frame_pointer);
        }
        Self { code, stack_pointer, frame_pointer, slot: 0, frame_pointer_slot: 0 }
    }

    /// The frame whose return address is in `slot`. AArch64 has to unwind the shim's own frames to
    /// get there, as the slot may lie anywhere in its frame.
    ///
    /// # Safety
    /// The slot must be that of a live function of the shim's.
    #[inline(always)]
    pub unsafe fn at(slot: usize) -> Option<Self> {
        if cfg!(target_arch = "x86_64") {
            // The call pushed the return address, and the function then the frame pointer.
            let (stack_pointer, frame_pointer_slot) = (slot + 8, slot - 8);
            // SAFETY: that function is live.
            let (code, frame_pointer) = unsafe { (word_at(slot), word_at(frame_pointer_slot)) };
            return Some(Self { code, slot, stack_pointer, frame_pointer, frame_pointer_slot });
        }
        let mut frame = Self::here();
        for _ in 0..OWN_DEPTH {
            frame = frame.caller(Rule::at(frame.code))?;
            if frame.slot == slot {
                return Some(frame);
            }
        }
        None
    }

    /// Visits the marks of up to `calls` calls, innermost first. They fix where the next lies.
    /// If it stops in a recursion, it gives the first frame that it did not visit.
    #[inline(always)]
    pub fn visit_marks(
        self,
        calls: usize,
        recursion: Recursion,
        mut visit: impl FnMut(Mark),
    ) -> Option<Self> {
        let (mut frame, mut was_recursive) = (self, false);
        for left in (0..calls).rev() {
            let rule = Rule::at(frame.code);
            if recursion == Recursion::Stops && was_recursive && rule.is_recursive() {
                return Some(frame);
            }
            visit(Mark { slot: frame.slot, value: frame.code, is_call: true });
            if left == 0 {
                break;
            }
            let caller = frame.caller(rule)?;
            // Such a frame may have another size next time.
            if rule.is_from_frame_pointer() {
                let (slot, value) = (frame.frame_pointer_slot, frame.frame_pointer);
                visit(Mark { slot, value, is_call: false });
            }
            (frame, was_recursive) = (caller, rule.is_recursive());
        }
        None
    }

    /// Whether the frame pointer was saved just below the return address.
    #[inline(always)]
    pub fn has_frame_pointer_below(self) -> bool {
        self.frame_pointer_slot + size_of::<usize>() == self.slot
    }

    /// The first frame from this one on that is not any function's call of itself.
    #[inline(always)]
    pub fn beyond_recursion(mut self) -> Option<Self> {
        let mut levels = 0..DEEPEST_RECURSION;
        loop {
            let rule = Rule::at(self.code);
            if !rule.is_recursive() {
                return Some(self);
            }
            // The CPU guesses that the rule stays, so it finds each frame without waiting for it.
            while Rule::at(self.code).0 == rule.0 {
                levels.next()?;
                self = self.caller(rule)?;
            }
        }
    }

    /// The frame of this one's caller, given the rule for its code.
    #[inline(always)]
    fn caller(self, rule: Rule) -> Option<Self> {
        let base =
            if rule.is_from_frame_pointer() { self.frame_pointer } else { self.stack_pointer };
        let stack_pointer = base.wrapping_add(8 * rule.size());
        if rule.return_depth() == 0
            || stack_pointer <= self.stack_pointer
            || !base.is_multiple_of(8)
        {
            return None;
        }
        let slot = stack_pointer.wrapping_sub(8 * rule.return_depth());
        let slots = [slot, slot.wrapping_sub(8 * rule.frame_pointer_gap())];
        // A frame pointer may have been overwritten.
        let [code, saved] = match rule.is_proven() && slot.wrapping_sub(self.slot) < LARGEST_FRAME {
            // SAFETY: both words are in this live frame.
            true => slots.map(|slot| unsafe { word_at(slot) }),
            false => read_with_care(slots, self.slot, self.code)?,
        };
        let (frame_pointer, frame_pointer_slot) = select_unpredictable(
            rule.frame_pointer_gap() != 0,
            (saved, slots[1]),
            (self.frame_pointer, self.frame_pointer_slot),
        );
        let code = without_signature(code);
        (code != 0).then_some(Self { code, slot, stack_pointer, frame_pointer, frame_pointer_slot })
    }
}

/// Reads the return address and frame pointer at `slots`, where the rule for `code` says they are.
/// `live_slot` is where that code was found, or 0 in the shim's own frame.
#[inline(never)]
fn read_with_care(slots: [usize; 2], live_slot: usize, code: usize) -> Option<[usize; 2]> {
    let is_trusted = live_slot == 0 || slots.iter().all(|slot| slot / PAGE == live_slot / PAGE);
    let read = |address| match is_trusted {
        // SAFETY: the word is in a live frame, or on the same page as one.
        true => Some(unsafe { word_at(address) }),
        false => guard::read_word(address).map(|word| word as usize),
    };
    let return_address = read(slots[0])?;
    let is_real =
        Rule::at(code).is_proven() || Rule::prove(code, without_signature(return_address));
    if !is_trusted && !is_real {
        return None;
    }
    Some([return_address, if slots[1] == slots[0] { 0 } else { read(slots[1])? }])
}

/// # Safety
/// `address` must be aligned and readable.
#[inline(always)]
unsafe fn word_at(address: usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *const usize).read_volatile() }
}

/// AArch64 may sign a return address in its top bits.
pub fn without_signature(address: usize) -> usize {
    if cfg!(target_arch = "aarch64") { address & ((1 << 48) - 1) } else { address }
}
