//! A child process under ptrace.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use linesight_perfdata::Record;
use linesight_record::procfs;
use linesight_record::timer::{Registers, Settings, Tick, Timer};

/// Builds `source` as a C program in `directory`.
pub fn compile(directory: &Path, source: &str, flags: &str) -> PathBuf {
    std::fs::write(directory.join("program.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["program.c", "-o", "program"]).args(flags.split(' ')).current_dir(directory);
    assert!(cc.status().unwrap().success());
    directory.join("program")
}

pub struct Tracee {
    child: Child,
    memory: File,
}

impl Tracee {
    /// Starts `command`, stopped at its first instruction.
    pub fn start(command: &mut Command) -> Self {
        let trace_me = || {
            // SAFETY: this request takes no pointers.
            match unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) } {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        let child = unsafe { command.stdout(Stdio::null()).pre_exec(trace_me) }.spawn().unwrap();
        wait_for_stop(&child);
        Self { memory: File::open(format!("/proc/{}/mem", child.id())).unwrap(), child }
    }

    pub fn step(&self) {
        self.resume(libc::PTRACE_SINGLESTEP as _);
        wait_for_stop(&self.child);
    }

    pub fn run_to_breakpoint(&self) {
        self.resume(libc::PTRACE_CONT as _);
        wait_for_stop(&self.child);
    }

    pub fn run_for(&self, time: Duration) {
        self.resume(libc::PTRACE_CONT as _);
        std::thread::sleep(time);
        // SAFETY: no pointers; the child has not been waited for, so the pid is still its own.
        unsafe { libc::kill(self.child.id() as i32, libc::SIGSTOP) };
        wait_for_stop(&self.child);
    }

    fn resume(&self, request: i32) {
        // SAFETY: these requests take no pointers.
        assert_eq!(unsafe { libc::ptrace(request as _, self.child.id(), 0usize, 0usize) }, 0);
    }

    pub fn registers(&self) -> libc::user_regs_struct {
        let mut registers = std::mem::MaybeUninit::<libc::user_regs_struct>::uninit();
        let (pid, out) = (self.child.id(), registers.as_mut_ptr());
        // SAFETY: on success the kernel has filled the whole struct.
        unsafe {
            assert_eq!(libc::ptrace(libc::PTRACE_GETREGS, pid, 0usize, out), 0);
            registers.assume_init()
        }
    }

    /// Up to `length` bytes at `address`.
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let length = self.memory.read_at(&mut bytes, address).unwrap();
        bytes.truncate(length);
        bytes
    }

    /// A timer that knows the present mappings, and must find later ones for itself.
    pub fn timer(&self, settings: &Settings) -> Timer {
        let mut timer = Timer::new(settings);
        for mapping in procfs::mappings(self.child.id()).unwrap() {
            timer.observe(&Record::Mmap(mapping.to_mmap(self.child.id())));
        }
        timer
    }

    /// What a timer would see now.
    pub fn tick<'a>(&self, stack: &'a [u8]) -> Tick<'a> {
        let r = self.registers();
        let mut registers = Registers::default();
        registers[..8].copy_from_slice(&[r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp]);
        registers[8..16].copy_from_slice(&[r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15]);
        let pid = self.child.id();
        Tick { pid, tid: pid, ip: r.rip, registers: Some(registers), stack }
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn wait_for_stop(child: &Child) {
    let mut status = 0;
    // SAFETY: the kernel writes one integer to `status`.
    unsafe { libc::waitpid(child.id() as i32, &mut status, 0) };
    assert!(libc::WIFSTOPPED(status), "the program ended with status {status:#x}");
}
