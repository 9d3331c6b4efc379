//! A sampled program behaves as it does alone.

use super::*;
use crate::harness::repository;

/// Checks that a command prints the same when sampled, and passes on what linesight said.
fn compare(sandbox: &Sandbox, command: &str) -> String {
    let alone = sandbox.command("env").args(command.split(' ')).succeed();
    let sampled = confined(sandbox, &format!("record -- {command}")).succeed();
    assert_eq!(sampled.stdout, alone.stdout, "{command}");
    sampled.stderr
}

#[test]
fn sleeps_masks_handlers_timers_and_cancellation_work_while_sampled() {
    let _live = live();
    let sandbox = Sandbox::new();
    sandbox.compile(&fixture("signal/manners.c"), "-fexceptions");
    for mode in
        ["sleeps", "masks", "handlers", "profiler", "threaded_alarm", "cancel", "turnover", "exec"]
    {
        let said = compare(&sandbox, &format!("./manners {mode}"));
        assert_eq!(said.lines().count(), 2, "{mode}: {said}");
        assert!(has_work(&rows(&sandbox, "function,object"), "work"), "{mode}");
    }
}

#[test]
fn where_ticks_would_harm_or_fail_it_goes_unsampled_with_a_note() {
    let _live = live();
    let sandbox = Sandbox::new();
    sandbox.compile(&fixture("signal/manners.c"), "");
    let notes = [
        ("sandbox", "set a seccomp filter"),
        ("reset", "signal 32"),
        ("threaded_profiler", "profiler of its own"),
        ("no_timers", "ulimit -i"),
    ];
    for (mode, note) in notes {
        let said = compare(&sandbox, &format!("./manners {mode}"));
        assert!(said.contains(note), "{mode}: {said}");
    }
}

#[test]
fn the_heap_errno_and_descriptors_are_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.compile(&repository().join("crates/record/tests/heap/programs/layout.c"), "-ldl");
    compare(&sandbox, "./layout");
}
