//! A timer for each thread, on the clock of its time in user mode.
//!
//! That clock moves only when the scheduler's tick finds the thread in user mode, so the signal
//! arrives before the thread can enter a system call, and interrupts none.

use core::ffi::{c_int, c_uint};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use super::handler::SIGNAL;
use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, tick};
use crate::system;

/// The calling thread's `CPUCLOCK_VIRT`.
const USER_TIME: isize = -3;
const SECOND: u64 = 1_000_000_000;

const FREE: usize = 0;
/// The slot has a thread but no timer. Larger values are `FIRST_ID` plus the timer's id.
const IDLE: usize = 1;
const FIRST_ID: usize = 2;
const NO_KEY: u32 = u32::MAX;

/// What a thread would keep in thread-local storage.
pub struct Slot {
    timer: AtomicUsize,
    stack: [AtomicUsize; 2],
}

// SAFETY: atomics are valid when zeroed.
static SLOTS: [Slot; 1 << 14] = unsafe { core::mem::zeroed() };
/// No later slot has ever been taken.
static USED: AtomicUsize = AtomicUsize::new(0);
/// Gives each thread its slot, and has it freed however the thread ends.
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

impl Slot {
    /// The slot whose timer's signals carry `value`.
    pub fn of(value: usize) -> Option<&'static Self> {
        SLOTS.get(value.wrapping_sub(SLOTS.as_ptr() as usize) / size_of::<Self>())
    }

    pub fn stack(&self) -> Range<usize> {
        self.stack[0].load(Relaxed)..self.stack[1].load(Relaxed)
    }

    pub fn disarm(&self) {
        let idle = |timer| (timer >= FIRST_ID).then_some(IDLE);
        if let Ok(timer) = self.timer.fetch_update(Relaxed, Relaxed, idle) {
            // SAFETY: the call takes no pointer.
            let _already_gone = unsafe { system::call(system::TIMER_DELETE, [timer - FIRST_ID]) };
        }
    }

    fn claim() -> Option<&'static Self> {
        let take = |slot: &Self| slot.timer.compare_exchange(FREE, IDLE, Relaxed, Relaxed).is_ok();
        let index = SLOTS.iter().position(|slot| slot.timer.load(Relaxed) == FREE && take(slot))?;
        USED.fetch_max(index + 1, Relaxed);
        Some(&SLOTS[index])
    }

    fn arm(&self, period: u64) -> Option<()> {
        const SIGEV_THREAD_ID: u64 = 4;
        // `struct sigevent`: the value, the signal and how to send it, and the thread.
        let value = core::ptr::from_ref(self) as u64;
        let event = [value, SIGNAL as u64 | SIGEV_THREAD_ID << 32, system::tid(), 0, 0, 0, 0, 0];
        let times = [[period / SECOND, period % SECOND]; 2];
        let mut id: c_int = 0;
        // SAFETY: the pointers are to a `struct sigevent`, a timer's id and a `struct itimerspec`.
        unsafe {
            let request = [USER_TIME as usize, &raw const event as usize, &raw mut id as usize];
            system::call(system::TIMER_CREATE, request).ok()?;
            self.timer.store(FIRST_ID + id as usize, Relaxed);
            system::call(system::TIMER_SETTIME, [id as usize, 0, &raw const times as usize])
                .ok()?;
        }
        Some(())
    }
}

fn used() -> impl Iterator<Item = &'static Slot> {
    SLOTS.iter().take(USED.load(Relaxed))
}

fn key() -> Option<c_uint> {
    Some(KEY.load(Relaxed)).filter(|&key| key != NO_KEY)
}

/// Before glibc 2.34, a program that is not linked for threads has no keys, and needs none.
pub fn prepare() {
    static CREATE: Next = Next::new("pthread_key_create\0");
    extern "C" fn end_thread(slot: &Slot) {
        slot.disarm();
        slot.timer.store(FREE, Relaxed);
        if let Some(writer) = super::writer() {
            writer.send(Priority::Essential, tick::THREAD_END, &[system::tid()]);
        }
    }
    if CREATE.address().is_some() {
        let key = KEY.as_ptr();
        forward!(CREATE, (key: *mut c_uint, end_thread: extern "C" fn(&Slot)));
    }
}

fn set_own(slot: Option<&'static Slot>) {
    static SET: Next = Next::new("pthread_setspecific\0");
    if let Some(key) = key() {
        forward!(SET, (key: c_uint, slot: Option<&'static Slot>));
    }
}

/// Gives the calling thread a timer, or tells the recorder that it has none.
pub fn arm(writer: Writer, stack: Range<usize>) {
    let armed = Slot::claim().and_then(|slot| {
        slot.stack[0].store(stack.start, Relaxed);
        slot.stack[1].store(stack.end, Relaxed);
        set_own(Some(slot));
        slot.arm(writer.settings().period.load(Relaxed))
    });
    if armed.is_none() {
        writer.send(Priority::Essential, tick::UNSAMPLED, &[tick::cause::NO_TIMER]);
    }
}

pub fn disarm_all() {
    used().for_each(Slot::disarm);
}

/// A forked child has none of its parent's timers. Returns the stack of its one thread.
pub fn forget_all() -> Range<usize> {
    static GET: Next = Next::new("pthread_getspecific\0");
    let own =
        key().map_or(SLOTS.first(), |key| forward!(GET, (key: c_uint) -> Option<&'static Slot>));
    set_own(None);
    used().for_each(|slot| slot.timer.store(FREE, Relaxed));
    own.map_or(0..0, Slot::stack)
}
