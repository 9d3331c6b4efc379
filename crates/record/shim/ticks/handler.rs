//! The handler that reports each tick.
//!
//! The signal is the real-time one that glibc keeps for cancelling threads. glibc lets no program
//! block it, catch it or reset it, and leaves it out of a full set, so `sigwait` and `signalfd`
//! never see it. Its own handler ignores a timer's signals, and gets all others from this one.

use core::ffi::c_int;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::retreat;
use super::timers::Slot;
use crate::channel::Writer;
use crate::next::{Next, forward};
use crate::protocol::{Priority, tick};
use crate::system;
use crate::unwind::stack::PAGE;

pub const SIGNAL: usize = 32;
const SIG_DFL: usize = 0;
const SIG_IGN: usize = 1;
const SA_SIGINFO: usize = 4;
const SA_RESTORER: usize = 0x0400_0000;
const SA_ONSTACK: usize = 0x0800_0000;
const SA_RESTART: usize = 0x1000_0000;
const SI_TIMER: c_int = -2;

/// The words of a `ucontext_t` that hold the instruction pointer, then DWARF's general registers.
#[cfg(target_arch = "x86_64")]
const REGISTERS: [usize; 1 + tick::REGISTERS] =
    [21, 18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12];
#[cfg(target_arch = "aarch64")]
const REGISTERS: [usize; 1 + tick::REGISTERS] = [
    55, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45,
    46, 47, 48, 49, 50, 51, 52, 53, 54,
];
const STACK_POINTER: usize = if cfg!(target_arch = "x86_64") { 20 } else { 54 };

/// The start of a `ucontext_t`.
type Context = [u64; 56];

/// The start of a `siginfo_t`. What follows `code` holds only for a timer's signal.
#[repr(C)]
struct Info {
    signal: c_int,
    errno: c_int,
    code: c_int,
    padding: c_int,
    timer: c_int,
    overruns: u32,
    value: usize,
}

/// The handler that this one has replaced.
static REPLACED: AtomicUsize = AtomicUsize::new(SIG_DFL);
static FLAGS: AtomicUsize = AtomicUsize::new(SA_SIGINFO | SA_RESTART | SA_ONSTACK);
/// `ITIMER_VIRTUAL` and `ITIMER_PROF` with their signals, which come on the same scheduler tick.
const PROFILERS: [(usize, usize); 2] = [(1, 26), (2, 27)];
/// Those wait for this handler to return, so that theirs finds the program where it was.
static DEFERRED: AtomicUsize =
    AtomicUsize::new(1 << (PROFILERS[0].1 - 1) | 1 << (PROFILERS[1].1 - 1));

// Unwinders know a signal frame by these very bytes, if the one before them has no unwind rule.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(
    ".pushsection .text.linesight_sigreturn, \"ax\"",
    ".globl linesight_sigreturn",
    ".hidden linesight_sigreturn",
    "nop",
    "linesight_sigreturn: mov rax, 15",
    "syscall",
    ".popsection",
);

/// Where a handler returns to. AArch64's kernel has code of its own for that.
fn restorer() -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    {
        unsafe extern "C" {
            fn linesight_sigreturn();
        }
        Some(linesight_sigreturn as *const () as usize)
    }
    #[cfg(target_arch = "aarch64")]
    None
}

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
type Action = [usize; 4];

/// Sets a signal's action, if one is given, and returns the action until then.
fn exchange(signal: usize, action: Option<&Action>) -> Option<Action> {
    let new = action.map_or(0, |action| action.as_ptr() as usize);
    let mut old = Action::default();
    // SAFETY: both pointers are null or to a `struct sigaction`, whose mask has 8 bytes.
    unsafe { system::call(system::SIGACTION, [signal, new, &raw mut old as usize, 8]) }.ok()?;
    Some(old)
}

pub fn install() -> Option<()> {
    let ours = handle as *const () as usize;
    let flags = FLAGS.load(Relaxed) | restorer().map_or(0, |_| SA_RESTORER);
    let action = [ours, flags, restorer().unwrap_or(0), DEFERRED.load(Relaxed)];
    // The old handler is noted before ours can run, and again in case it has changed meanwhile.
    for action in [None, Some(&action)] {
        let [old, ..] = exchange(SIGNAL, action)?;
        if old != ours {
            REPLACED.store(old, Relaxed);
        }
    }
    Some(())
}

/// The kernel would hand a deferred signal to another thread, and might wake it for that.
pub fn expect_threads() {
    if super::writer().is_some() && DEFERRED.swap(0, Relaxed) != 0 {
        install();
    }
}

/// Whether the program's own profiler would see this handler in place of the program.
fn blinds_profiler() -> bool {
    let is_running = |timer| {
        let mut times = [0usize; 4];
        // SAFETY: the buffer has the size of `struct itimerval`.
        let read = unsafe { system::call(system::GETITIMER, [timer, &raw mut times as usize]) };
        read.is_ok() && times != [0; 4]
    };
    let looks =
        |signal| exchange(signal, None).is_some_and(|[_, flags, ..]| flags & SA_SIGINFO != 0);
    DEFERRED.load(Relaxed) == 0
        && PROFILERS.iter().any(|&(timer, signal)| is_running(timer) && looks(signal))
}

/// glibc installs its handler during the first call.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cancel(thread: usize) -> c_int {
    static NEXT: Next = Next::new("pthread_cancel\0");
    let error = forward!(NEXT, (thread: usize) -> c_int);
    if super::writer().is_some() {
        // A cancelled thread unwinds from the handler, for which a signal stack has no room.
        FLAGS.fetch_and(!SA_ONSTACK, Relaxed);
        install();
    }
    error
}

extern "C" fn handle(signal: c_int, info: &Info, context: &Context) {
    let slot = if info.code == SI_TIMER { Slot::of(info.value) } else { None };
    match (slot, super::writer()) {
        (Some(_), Some(_)) if blinds_profiler() => retreat::begin(tick::cause::PROFILER),
        (Some(slot), Some(writer)) => report(writer, slot.stack(), info.overruns, context),
        (Some(slot), None) => slot.disarm(),
        (None, _) => pass_on(signal, info, context),
    }
}

fn pass_on(signal: c_int, info: &Info, context: &Context) {
    match REPLACED.load(Relaxed) {
        SIG_IGN => {}
        SIG_DFL => {
            exchange(SIGNAL, Some(&[SIG_DFL; 4]));
            let again = [system::pid() as usize, system::tid() as usize, SIGNAL];
            // SAFETY: the call takes no pointer.
            let _ends_the_process = unsafe { system::call(system::TGKILL, again) };
        }
        // SAFETY: that is a handler's signature.
        handler => unsafe {
            let call = core::mem::transmute::<usize, extern "C" fn(c_int, &Info, &Context)>;
            call(handler)(signal, info, context);
        },
    }
}

fn report(writer: Writer, stack: Range<usize>, overruns: u32, context: &Context) {
    let [head, tail] = system::thread_name();
    let thread = [system::tid(), system::sched_getcpu() as u64, overruns.into(), head, tail];
    let registers = REGISTERS.iter().map(|&word| context[word]);
    let wanted = writer.settings().stack_bytes.load(Relaxed) as usize;
    let copied = readable(context[STACK_POINTER] as usize, wanted, stack).step_by(8);
    let count = thread.len() + registers.len() + copied.len();
    // SAFETY: these words are readable, and no other thread may unmap this one's stack.
    let stack = copied.map(|address| unsafe { (address as *const u64).read_volatile() });
    writer.send_all(
        Priority::Ordinary,
        tick::TICK,
        count,
        thread.into_iter().chain(registers).chain(stack),
    );
}

/// Up to `wanted` bytes of the stack from `top`. A coroutine's may end with any page.
fn readable(top: usize, wanted: usize, stack: Range<usize>) -> Range<usize> {
    let end = if stack.contains(&top) { stack.end } else { (top | (PAGE - 1)).saturating_add(1) };
    let end = end.min(top.saturating_add(wanted)) & !7;
    let mut pages = (top & !(PAGE - 1)..end).step_by(PAGE);
    if !top.is_multiple_of(8) {
        return 0..0;
    }
    top..pages.find(|&page| !system::is_readable(page)).unwrap_or(end)
}
