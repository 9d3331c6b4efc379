//! Stands in front of the functions that allocate and free heap blocks.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::channel::Writer;
use crate::next::{self, Next, forward};
use crate::protocol::{Priority, SMALL, allocator, event};
use crate::site;

/// Set for each address that a large block has had, and for those that hash alike. `free` is not
/// told a size, and must know which events are essential when the channel is nearly full.
static MAYBE_LARGE: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];

fn maybe_large(block: usize) -> &'static AtomicBool {
    &MAYBE_LARGE[block.wrapping_mul(site::MULTIPLIER as usize) >> 48]
}

/// With a built-in allocator only stray calls arrive, and their blocks would never be freed.
#[inline(always)]
fn writer() -> Option<Writer> {
    Writer::get().filter(|_| next::allocator() == allocator::SHARED)
}

#[inline(always)]
fn allocated(writer: Writer, block: usize, size: usize) {
    if block == 0 {
        return;
    }
    let mut priority = Priority::Ordinary;
    if size as u64 > SMALL {
        priority = Priority::Essential;
        maybe_large(block).store(true, Relaxed);
    }
    site::report(writer, priority, event::ALLOCATE, block, size);
}

#[inline(always)]
fn freeing(writer: Writer, block: usize) {
    let send = |priority| writer.send(priority, event::FREE, &[block as u64]);
    if block != 0 && !send(Priority::Ordinary) && maybe_large(block).load(Relaxed) {
        send(Priority::Essential);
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
            use super::Next;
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
            let call = || forward!($next, ($($argument: $type),*) $(-> $result)?);
            let Some(writer) = writer().filter(|_| $condition(&$next)) else { return call() };
            $(freeing(writer, $old);)?
            let result = call();
            $(let $new = result; allocated(writer, $new, $size);)?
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
    let Some(writer) = writer() else { return call() };
    let error = call();
    if error == 0 {
        // SAFETY: the allocator has just stored the block's address there.
        allocated(writer, unsafe { *block }, size);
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
