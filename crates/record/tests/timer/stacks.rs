//! Call stacks through code with no frame pointers, compared with the program's own `backtrace`.

use std::process::Command;

use linesight_record::timer::Settings;

use crate::tracee::{Tracee, compile};

/// Stops inside `qsort`'s callback, with its backtrace at rdi and the depth in rsi.
const PROGRAM: &str = r#"
#include <execinfo.h>
#include <stdlib.h>
static int compare(const void *a, const void *b) {
    static void *frames[64];
    long depth = backtrace(frames, 64);
    __asm__ volatile("int3" : : "D"(frames), "S"(depth) : "memory");
    return *(const int *)a - *(const int *)b;
}
int main(void) {
    static int numbers[100];
    qsort(numbers, 100, sizeof *numbers, compare);
    return numbers[0];
}"#;

#[test]
fn stacks_match_backtrace() {
    let directory = tempfile::tempdir().unwrap();
    let program = compile(directory.path(), PROGRAM, "-O2 -fomit-frame-pointer");
    let tracee = Tracee::start(&mut Command::new(program));
    tracee.run_to_breakpoint();
    let registers = tracee.registers();
    let frames = tracee.read(registers.rdi, registers.rsi as usize * 8);
    let frames: Vec<_> =
        frames.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    assert!(frames.len() >= 5);

    let mut timer = tracee.timer(&Settings { call_stacks: true, period: None });
    let stack = tracee.read(registers.rsp, 16 * 1024);
    let sample = timer.resolve(&tracee.tick(&stack), &mut ());
    assert_eq!(sample.callchain[1], sample.ip);
    assert_eq!(sample.callchain[2..], frames[1..]);

    let cut = timer.resolve(&tracee.tick(&stack[..256]), &mut ()).callchain;
    assert!(cut.len() > 2 && cut.len() <= frames.len() && frames[1..].starts_with(&cut[2..]));
}
