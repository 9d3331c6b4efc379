//! `-p` and `-t`.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;

use super::*;
use crate::harness::live;

/// Attaches with `flag`, lets the target go on, and waits for both to end.
fn attach(sandbox: &Sandbox, target: &mut Running, flag: &str) -> String {
    let mut recorder =
        Running::attached(&mut loopback(sandbox, &format!("{flag} {}", target.0.id())));
    target.release();
    let (code, _, stderr) = recorder.output();
    assert_eq!(code, Some(0), "{stderr}");
    target.output().1
}

#[test]
fn earlier_and_later_threads_and_children_are_sampled_and_named() {
    let (sandbox, _live) = (sandbox(), live());
    let mut server = Running::ready(sandbox.command("./behave").args(["server", "3"]));
    attach(&sandbox, &mut server, "-p");
    assert_eq!(BTreeSet::from_iter(touches(&sandbox)).len(), 5);
    assert_eq!(samples_in(&sandbox, "touch"), 5 * PAGES as u64);
}

#[test]
fn one_thread_is_sampled_alone() {
    let (sandbox, _live) = (sandbox(), live());
    let mut server = Running::ready(sandbox.command("./behave").args(["server", "3"]));
    let threads = fs::read_dir(format!("/proc/{}/task", server.0.id())).unwrap();
    let tid: u32 = threads.last().unwrap().unwrap().file_name().to_str().unwrap().parse().unwrap();
    let mut recorder = Running::attached(&mut loopback(&sandbox, &format!("-t {tid}")));
    server.release();
    assert_eq!(recorder.output().0, Some(0));
    assert_eq!(touches(&sandbox), [tid; PAGES]);
}

#[test]
fn threads_that_start_while_attaching_are_sampled_exactly_once() {
    let (sandbox, _live) = (sandbox(), live());
    let mut relay = Running::ready(sandbox.command("./behave").args(["relay", "200"]));
    let threads = attach(&sandbox, &mut relay, "-p").len();
    let touches = touches(&sandbox);
    assert_eq!((BTreeSet::from_iter(&touches).len(), touches.len()), (threads, threads * PAGES));
}

#[test]
fn only_the_chosen_cpu_is_sampled() {
    let (sandbox, _live) = (sandbox(), live());
    // SAFETY: the call has no arguments.
    let cpu = unsafe { libc::sched_getcpu() } as u32;
    let mut pinned = sandbox.command("taskset");
    let mut target = Running::ready(pinned.args(["-c", &cpu.to_string(), "./behave", "wait"]));
    attach(&sandbox, &mut target, &format!("-C {cpu} -p"));
    assert_eq!(touches(&sandbox).len(), PAGES);
    assert_eq!(open(&sandbox).events()[0].ids.len(), 1);
}

#[test]
fn ctrl_c_leaves_an_attached_process_running() {
    let (sandbox, _live) = (sandbox(), live());
    let mut target = Running::ready(sandbox.command("./behave").args(["spin", "0"]));
    let mut recorder =
        Running::attached(&mut sandbox.linesight(&format!("record -p {}", target.0.id())));
    recorder.signal(libc::SIGINT);
    assert_eq!(recorder.output().0, Some(0));
    assert!(open(&sandbox).warnings().is_empty());
    target.release();
    assert_eq!(target.output().1, "done\n");
}

#[test]
fn a_deleted_program_keeps_its_names() {
    let (sandbox, _live) = (sandbox(), live());
    let mut target = Running::ready(sandbox.command("./behave").arg("wait"));
    fs::remove_file(sandbox.path("behave")).unwrap();
    attach(&sandbox, &mut target, "-p");
    assert_eq!(samples_in(&sandbox, "touch"), PAGES as u64);
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_program_in_another_mount_namespace_keeps_its_names() {
    let (sandbox, _live) = (sandbox(), live());
    let script = "mkdir app; mount -t tmpfs none app; mv behave app; exec app/behave wait";
    let mut target = Running::ready(sandbox.command("unshare").args(["-Urm", "sh", "-ec", script]));
    attach(&sandbox, &mut target, "-p");
    assert_eq!(samples_in(&sandbox, "touch"), PAGES as u64);
}

#[test]
fn too_few_descriptors_are_an_error_with_a_remedy() {
    let (sandbox, _live) = (sandbox(), live());
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let mut recorder = sandbox.unprivileged("record --duration 0.01 -p");
    let mut target = sandbox.command("./behave");
    // SAFETY: geteuid has no preconditions.
    if unsafe { libc::geteuid() } == 0 {
        target.uid(65534).gid(65534);
    }
    let target = Running::ready(target.args(["server", "100"]));
    // SAFETY: setrlimit is async-signal-safe.
    unsafe {
        recorder.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 64, rlim_max: 64 });
            Ok(())
        })
    };
    // Where any user may sample whole CPUs, that is the way out.
    let (code, expected) = match paranoid.trim() {
        "0" | "-1" => (0, "descriptors"),
        _ => (2, "ulimit -Hn"),
    };
    let stderr = recorder.arg(target.0.id().to_string()).exit_with(code).stderr;
    assert!(stderr.contains(expected), "{stderr}");
}
