//! Describes what was there before the recording, as the kernel would have: tasks and mappings.

use std::fs;

use linesight_perfdata::{Comm, CpuMode, Mmap, Record, Task, Timed};

use crate::pipeline::Pipeline;
use crate::procfs;

/// Adds the threads and mappings of process `pid`, as far as we may read them.
pub(super) fn process(pid: u32, pipeline: &mut Pipeline) {
    let Ok(task) = procfs::task(pid) else { return };
    let mut mappings = Vec::new();
    for tid in procfs::threads(pid).unwrap_or_default() {
        let Ok(name) = procfs::name(tid) else { continue };
        let parent = if tid == pid { task.parent } else { pid };
        let fork = Task { pid, ppid: parent, tid, ptid: parent, synthesized: true };
        pipeline.record(Timed::at(0, Record::Fork(fork)));
        pipeline.record(Timed::at(0, Record::Comm(Comm { pid, tid, name: &name, exec: false })));
        // A main thread that has exited lists none.
        if mappings.is_empty() {
            mappings = procfs::mappings(tid).unwrap_or_default();
        }
    }
    pipeline.mappings(pid, mappings, 0);
}

/// Adds the kernel and its modules, and says whether their addresses are visible.
pub(super) fn kernel(pipeline: &mut Pipeline) -> bool {
    let Some(text) = procfs::kernel_text() else { return false };
    let list = fs::read_to_string("/proc/modules").unwrap_or_default();
    let modules: Vec<_> = list.lines().filter_map(module).collect();
    let above = modules.iter().map(|&(_, start, _)| start).filter(|&start| start > text);
    let image = ("[kernel.kallsyms]_text".to_owned(), text, above.min().unwrap_or(u64::MAX) - text);
    for (index, (name, start, len)) in [image].iter().chain(&modules).enumerate() {
        let map = Mmap {
            pid: u32::MAX,
            start: *start,
            len: *len,
            // For the image this is the address of the symbol in its name, which undoes KASLR.
            offset: if index == 0 { text } else { 0 },
            path: name.as_bytes(),
            readable: true,
            executable: true,
            mode: CpuMode::Kernel,
            ..Mmap::default()
        };
        pipeline.record(Timed::at(0, Record::Mmap(map)));
    }
    true
}

/// The name, start and size in a line of `/proc/modules`.
fn module(line: &str) -> Option<(String, u64, u64)> {
    let [name, size, _users, _dependants, _state, address] =
        *line.split(' ').collect::<Vec<_>>().first_chunk()?;
    let start = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
    Some((format!("[{name}]"), start, size.parse().ok()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn modules_are_named_as_perf_names_them() {
        let module = super::module("zfs 6602752 6 - Live 0xffffffffc0a00000 (POE)");
        assert_eq!(module, Some(("[zfs]".into(), 0xffff_ffff_c0a0_0000, 6_602_752)));
    }
}
