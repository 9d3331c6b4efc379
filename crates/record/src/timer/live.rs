//! Reads from a running process without stopping it. Whatever is read is newer than the tick.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// Reads through `/proc/PID/mem`, which seccomp profiles that refuse `process_vm_readv` allow.
#[derive(Default)]
pub(super) struct Memory {
    /// Only the last process's file stays open, so any number of processes takes one descriptor.
    last: Option<(u32, Option<File>)>,
}

impl Memory {
    pub(super) fn read(&mut self, pid: u32, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.last.take_if(|(last, _)| *last != pid);
        let open = || (pid, File::open(format!("/proc/{pid}/mem")).ok());
        let (_, file) = self.last.get_or_insert_with(open);
        file.as_ref()?.read_exact_at(bytes, address).ok()
    }

    /// Call when `pid` gets a new address space: an open file stays with the old one.
    pub(super) fn forget(&mut self, pid: u32) {
        self.last.take_if(|(last, _)| *last == pid);
    }

    /// The FS base of an x86-64 thread, which samples don't carry.
    ///
    /// The C library registers a list head inside each thread's control block with the kernel. The
    /// ABI has the FS base point to that block, and the block's first word to itself.
    pub(super) fn thread_pointer(&mut self, pid: u32, tid: u32) -> Option<u64> {
        const REACH: usize = 1024;
        let start = robust_list(tid)?.checked_sub(REACH as u64)?;
        let mut bytes = [0; REACH];
        self.read(pid, start, &mut bytes)?;
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let words: Vec<_> = words.zip((start..).step_by(8)).collect();
        // An empty list points to itself too, but only the block does so from its third word.
        words.windows(3).rev().find_map(|words| {
            let (first, address) = words[0];
            (first == address && words[2].0 == address).then_some(address)
        })
    }
}

fn robust_list(tid: u32) -> Option<u64> {
    let (mut head, mut length) = (0usize, 0usize);
    let tid = libc::c_long::from(i32::try_from(tid).ok()?);
    // SAFETY: the kernel writes one pointer to `head` and one size to `length`.
    let result = unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &mut head, &mut length) };
    (result == 0).then_some(head as u64)
}
