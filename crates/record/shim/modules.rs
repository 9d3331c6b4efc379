//! Where the loaded modules keep their segments.

use core::ffi::c_int;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::next::Next;

const PT_LOAD: u32 = 1;
const PT_TLS: u32 = 7;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
}

/// `struct dl_phdr_info`.
#[repr(C)]
pub struct Module {
    bias: usize,
    name: usize,
    segments: *const Segment,
    segment_count: u16,
    pub loads: u64,
    pub unloads: u64,
    thread_local_id: usize,
    thread_local_block: usize,
}

type Visit<'a> = &'a mut dyn FnMut(&Module) -> bool;

unsafe extern "C" {
    #[allow(improper_ctypes)] // glibc only hands `visit` back.
    safe fn dl_iterate_phdr(
        callback: extern "C" fn(&Module, usize, &mut Visit) -> c_int,
        visit: &mut Visit,
    ) -> c_int;
}

impl Module {
    fn segments(&self, kind: u32) -> impl Iterator<Item = (usize, usize)> {
        // SAFETY: these are the program headers of a module that stays loaded during the visit.
        let all = unsafe { core::slice::from_raw_parts(self.segments, self.segment_count.into()) };
        let wanted = all.iter().filter(move |segment| segment.kind == kind);
        wanted.map(|segment| (self.bias.wrapping_add(segment.address), segment.size))
    }

    pub fn address(&self) -> usize {
        self.segments(PT_LOAD).next().map_or(0, |(address, _)| address)
    }

    /// The address and size of the calling thread's block, if it has one yet.
    pub fn thread_local_block(&self) -> Option<(usize, usize)> {
        let (_, size) = self.segments(PT_TLS).next()?;
        (self.thread_local_block != 0 && size != 0).then_some((self.thread_local_block, size))
    }
}

/// The first answer that `question` gives for a module. Takes the dynamic linker's lock.
pub fn find<T>(mut question: impl FnMut(&Module) -> Option<T>) -> Option<T> {
    extern "C" fn callback(module: &Module, _: usize, visit: &mut Visit) -> c_int {
        visit(module).into()
    }
    let mut answer = None;
    let mut visit: Visit = &mut |module| {
        answer = question(module);
        answer.is_some()
    };
    dl_iterate_phdr(callback, &mut visit);
    answer
}

/// The `.eh_frame_hdr` of the module that holds this code.
pub fn unwind_index(code: usize) -> Option<*const u8> {
    /// Lock-free, but only in glibc 2.35 and later.
    static FIND_OBJECT: Next = Next::new("_dl_find_object\0");
    static ADDRESS: AtomicUsize = AtomicUsize::new(usize::MAX);
    const EH_FRAME: usize = 4;
    if ADDRESS.load(Relaxed) == usize::MAX {
        ADDRESS.store(FIND_OBJECT.address().unwrap_or(0), Relaxed);
    }
    type FindObject = Option<extern "C" fn(usize, &mut [usize; 12]) -> c_int>;
    // SAFETY: that is the function's signature, with room for a `struct dl_find_object`.
    let index = match unsafe { core::mem::transmute::<usize, FindObject>(ADDRESS.load(Relaxed)) } {
        Some(find_object) => {
            let mut object = [0; 12];
            (find_object(code, &mut object) == 0).then_some(object[EH_FRAME])?
        }
        None => find(|module| {
            module.segments(PT_LOAD).find(|&(start, size)| code.wrapping_sub(start) < size)?;
            Some(module.segments(PT_GNU_EH_FRAME).next()?.0)
        })?,
    };
    (index != 0).then_some(index as *const u8)
}
