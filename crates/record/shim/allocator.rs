//! Stands in front of the functions that allocate and free heap blocks.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8};

use crate::channel::Writer;
use crate::lease::{self, Pen};
use crate::next::{self, Next, forward};
use crate::protocol::{Priority, SMALL, allocator, entry, event, place_of};
use crate::site::Call;
use crate::{connect, room};

/// Set for each address that a large block has had, and for those that hash alike. `free` is not
/// told a size, and must know which events are essential when the channel is nearly full.
static MAYBE_LARGE: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];

fn maybe_large(block: usize) -> &'static AtomicBool {
    &MAYBE_LARGE[place_of(block as u64, MAYBE_LARGE.len())]
}

/// Whether blocks are reported. With a built-in allocator only stray calls arrive, and their blocks
/// would never be freed.
#[inline(always)]
fn is_tracking() -> bool {
    const UNKNOWN: u8 = 0;
    const YES: u8 = 1;
    const NO: u8 = 2;
    static KNOWN: AtomicU8 = AtomicU8::new(UNKNOWN);
    #[cold]
    #[inline(never)]
    fn find() -> bool {
        let is_tracking = connect::heap().is_some() && next::allocator() == allocator::SHARED;
        if connect::is_settled() {
            KNOWN.store(if is_tracking { YES } else { NO }, Relaxed);
        }
        is_tracking
    }
    match KNOWN.load(Relaxed) {
        YES => true,
        NO => false,
        _ => find(),
    }
}

/// Reports a new block, or none for a null pointer.
#[inline(always)]
fn allocated(block: usize, size: usize) {
    #[inline(never)]
    fn report_small(block: usize, size: usize, call: Call) {
        report(block, size, call, Priority::Ordinary);
    }
    #[inline(never)]
    fn report_large(block: usize, size: usize, call: Call) {
        // Threads share these lines, so they are written only once.
        if !maybe_large(block).load(Relaxed) {
            maybe_large(block).store(true, Relaxed);
        }
        report(block, size, call, Priority::Essential);
    }
    #[inline(always)]
    fn report(block: usize, size: usize, call: Call, priority: Priority) {
        match call.known_key(priority) {
            Some(key) => send(block, size, key, priority),
            None => report_by_unwinding(block, size, call, priority),
        }
    }
    #[inline(never)]
    fn report_by_unwinding(block: usize, size: usize, call: Call, priority: Priority) {
        if let Some(key) = call.unwound_key(priority) {
            send(block, size, key, priority);
        }
    }
    #[inline(always)]
    fn send(block: usize, size: usize, key: u64, priority: Priority) {
        if !(has_short_form(block, size) && lease::allocated_plainly(block, size, key)) {
            send_with_care(block, size, key, priority);
        }
    }
    #[inline(never)]
    fn send_with_care(block: usize, size: usize, key: u64, priority: Priority) {
        let is_written = has_short_form(block, size)
            && Pen::get().is_some_and(|pen| pen.allocated(block, size, key));
        if !is_written && let Some(writer) = Writer::get() {
            writer.send(priority, event::ALLOCATE, &[block as u64, size as u64, key]);
        }
    }
    #[inline(always)]
    fn has_short_form(block: usize, size: usize) -> bool {
        size >> entry::SIZE_BITS == 0 && block >> (u64::BITS - entry::SIZE_BITS) == 0
    }
    match block {
        0 => {}
        _ if size as u64 <= SMALL => report_small(block, size, Call::current()),
        _ => report_large(block, size, Call::current()),
    }
}

#[inline(always)]
fn freeing(block: usize) {
    #[inline(never)]
    fn report_with_care(block: usize) {
        if !Pen::get().is_some_and(|pen| pen.freeing(block)) {
            report_in_full(block);
        }
    }
    #[cold]
    #[inline(never)]
    fn report_in_full(block: usize) {
        let Some(writer) = Writer::get() else { return };
        let send = |priority| writer.send(priority, event::FREE, &[block as u64]);
        if !send(Priority::Ordinary) && maybe_large(block).load(Relaxed) {
            send(Priority::Essential);
        }
    }
    if block != 0 && !lease::freeing_plainly(block) {
        report_with_care(block);
    }
}

/// Defines functions that report what they do `if` a condition on their [`Next`] holds. Otherwise
/// they end in a tail call, and leave no frame on the stack.
macro_rules! interpose {
    ($list:ident if $condition:expr; $(
        fn $name:ident $parameters:tt $(-> $result:ty)?
            $(, frees $old:ident)? $(, allocates |$new:ident| $size:expr)?;
    )*) => {
        #[allow(non_snake_case, non_upper_case_globals)]
        mod $list {
            use crate::next::Next;
            $(pub static $name: Next = Next::new(concat!(stringify!($name), "\0"));)*
            #[allow(dead_code)]
            pub static ALL: &[&Next] = &[$(&$name),*];
        }
        $(interpose!(@one $list::$name, $condition, $name $parameters [$($result)?] [$($old)?]
            [$($new $size)?]);)*
    };
    (@one $next:expr, $condition:expr, $name:ident ($($argument:ident: $type:ty),*)
        [$($result:ty)?] [$($old:ident)?] [$($new:ident $size:expr)?]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            let call = move || forward!($next, ($($argument: $type),*) $(-> $result)?);
            if !(is_tracking() && $condition(&$next)) {
                return call();
            }
            $(freeing($old);)?
            let result = call();
            $(
                let mut $new = result;
                if $new == 0 && room::make_for($size) {
                    $new = call();
                }
                allocated($new, $size);
                let result = $new;
            )?
            result
        }
    };
}

// A failed `realloc` leaves its block unknown, since the old size is not at hand.
interpose! {
    basic if |_| true;
    fn malloc(size: usize) -> usize, allocates |new| size;
    fn calloc(count: usize, size: usize) -> usize, allocates |new| count.wrapping_mul(size);
    fn realloc(old: usize, size: usize) -> usize, frees old, allocates |new| size;
    fn aligned_alloc(alignment: usize, size: usize) -> usize, allocates |new| size;
    fn memalign(alignment: usize, size: usize) -> usize, allocates |new| size;
    fn valloc(size: usize) -> usize, allocates |new| size;
    fn pvalloc(size: usize) -> usize, allocates |new| size;
    fn free(old: usize), frees old;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut usize, alignment: usize, size: usize) -> c_int {
    static NEXT: Next = Next::new("posix_memalign\0");
    let call = || forward!(NEXT, (block: *mut usize, alignment: usize, size: usize) -> c_int);
    if !is_tracking() {
        return call();
    }
    let error = match call() {
        1.. if room::make_for(size) => call(),
        error => error,
    };
    if error == 0 {
        // SAFETY: the allocator has just stored the block's address there.
        allocated(unsafe { *block }, size);
    }
    error
}

fn string_size(copy: usize) -> usize {
    // SAFETY: `copy` is what `strdup` or `strndup` returned, and not null.
    if copy == 0 { 0 } else { unsafe { CStr::from_ptr(copy as *const c_char) }.count_bytes() + 1 }
}

interpose! {
    derived if Next::in_allocator;
    fn reallocarray(old: usize, count: usize, size: usize) -> usize,
        frees old, allocates |new| count.wrapping_mul(size);
    fn strdup(text: usize) -> usize, allocates |new| string_size(new);
    fn strndup(text: usize, limit: usize) -> usize, allocates |new| string_size(new);
}

// Every replaceable `operator new` and `operator delete`. The further arguments are sizes,
// alignments and references to `std::nothrow`.
interpose! {
    operators if Next::in_allocator;
    fn _Znwm(size: usize) -> usize, allocates |new| size;
    fn _Znam(size: usize) -> usize, allocates |new| size;
    fn _ZnwmRKSt9nothrow_t(size: usize, a: usize) -> usize, allocates |new| size;
    fn _ZnamRKSt9nothrow_t(size: usize, a: usize) -> usize, allocates |new| size;
    fn _ZnwmSt11align_val_t(size: usize, a: usize) -> usize, allocates |new| size;
    fn _ZnamSt11align_val_t(size: usize, a: usize) -> usize, allocates |new| size;
    fn _ZnwmSt11align_val_tRKSt9nothrow_t(size: usize, a: usize, b: usize) -> usize,
        allocates |new| size;
    fn _ZnamSt11align_val_tRKSt9nothrow_t(size: usize, a: usize, b: usize) -> usize,
        allocates |new| size;
    fn _ZdlPv(old: usize), frees old;
    fn _ZdaPv(old: usize), frees old;
    fn _ZdlPvm(old: usize, a: usize), frees old;
    fn _ZdaPvm(old: usize, a: usize), frees old;
    fn _ZdlPvRKSt9nothrow_t(old: usize, a: usize), frees old;
    fn _ZdaPvRKSt9nothrow_t(old: usize, a: usize), frees old;
    fn _ZdlPvSt11align_val_t(old: usize, a: usize), frees old;
    fn _ZdaPvSt11align_val_t(old: usize, a: usize), frees old;
    fn _ZdlPvmSt11align_val_t(old: usize, a: usize, b: usize), frees old;
    fn _ZdaPvmSt11align_val_t(old: usize, a: usize, b: usize), frees old;
    fn _ZdlPvSt11align_val_tRKSt9nothrow_t(old: usize, a: usize, b: usize), frees old;
    fn _ZdaPvSt11align_val_tRKSt9nothrow_t(old: usize, a: usize, b: usize), frees old;
}

/// Withdraws the operators that no allocator defines. A plugin that brings its own, or its own
/// C++ library, then binds to those, as it would without the shim.
pub fn withdraw_unneeded() {
    for operator in operators::ALL.iter().filter(|operator| !operator.in_allocator()) {
        operator.withdraw();
    }
}
