//! Stands in front of the functions that map and unmap memory.

use core::ffi::c_int;

use crate::next::{Next, forward};
use crate::protocol::{Priority, event};
use crate::site::Call;
use crate::{connect, modules, room, system};

const FAILED: usize = usize::MAX;
const MAP_SHARED: c_int = 1;

#[inline(always)]
fn mapped(kind: u8, address: usize, size: usize) {
    let call = Call::current();
    if address != FAILED && connect::heap().is_some() && !is_allocator(call.return_address()) {
        call.report(kind, address, size);
    }
}

/// An allocator's arenas belong to no call site: they only happen to grow during one call.
fn is_allocator(code: usize) -> bool {
    static MALLOC: Next = Next::new("malloc\0");
    MALLOC.in_allocator()
        && MALLOC.address().and_then(modules::unwind_index) == modules::unwind_index(code)
}

fn unmapping(address: usize, size: usize) {
    if let Some(writer) = connect::heap() {
        let size = size.wrapping_add(system::page_size() - 1) & !(system::page_size() - 1);
        writer.send(Priority::Essential, event::UNMAP, &[address as u64, size as u64]);
    }
}

macro_rules! interpose_mmap {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            hint: usize, size: usize, access: c_int, flags: c_int, file: c_int, offset: i64,
        ) -> usize {
            static NEXT: Next = Next::new(concat!(stringify!($name), "\0"));
            let call = || forward!(NEXT,
                (hint: usize, size: usize, access: c_int, flags: c_int, file: c_int, offset: i64)
                -> usize);
            let address = match call() {
                FAILED if room::make_for(size) => call(),
                address => address,
            };
            mapped(if flags & MAP_SHARED == 0 { event::MAP } else { event::MAP_SHARED }, address, size);
            address
        }
    )*};
}
interpose_mmap!(mmap, mmap64);

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(address: usize, size: usize) -> c_int {
    static NEXT: Next = Next::new("munmap\0");
    if size != 0 {
        unmapping(address, size);
    }
    forward!(NEXT, (address: usize, size: usize) -> c_int)
}

/// Variadic in C. Both architectures pass the optional `to` as they would a fixed argument.
#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(from: usize, old: usize, new: usize, flags: c_int, to: usize) -> usize {
    static NEXT: Next = Next::new("mremap\0");
    if old != 0 {
        unmapping(from, old);
    }
    let address =
        forward!(NEXT, (from: usize, old: usize, new: usize, flags: c_int, to: usize) -> usize);
    mapped(event::MAP, address, new);
    address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn shmat(id: c_int, hint: usize, flags: c_int) -> usize {
    static NEXT: Next = Next::new("shmat\0");
    const IPC_STAT: usize = 2;
    const SEGMENT_SIZE: usize = 6;
    let address = forward!(NEXT, (id: c_int, hint: usize, flags: c_int) -> usize);
    let mut status = [0usize; 14];
    // SAFETY: the buffer has the size of `struct shmid64_ds`.
    let ask = |to: usize| unsafe { system::call(system::SHMCTL, [id as usize, IPC_STAT, to]) };
    if connect::heap().is_some() && ask(&raw mut status as usize).is_ok() {
        mapped(event::MAP_SHARED, address, status[SEGMENT_SIZE]);
    }
    address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn shmdt(address: usize) -> c_int {
    static NEXT: Next = Next::new("shmdt\0");
    unmapping(address, 0);
    forward!(NEXT, (address: usize) -> c_int)
}
