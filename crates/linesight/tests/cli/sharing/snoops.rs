//! Where the CPU says that a line came from another core.

use std::collections::BTreeSet;

use linesight_binary::Binary;
use linesight_perfdata::{Attr, Inode, Mmap, Record, SampleFields};
use serde_json::{Value, json};

use super::{LINE, by, sharing, verdicts};
use crate::built::{Built, L1_LOAD as HIT, L1_STORE as STORE, REMOTE_HITM_LOAD as HITM};
use crate::harness::{Finish, Sandbox, columns, needed};

/// Each thread, offset and data source in turn, `rounds` times.
fn play(built: &mut Built, rounds: usize, script: &[(u32, u64, u64)]) {
    for &(tid, offset, data_src) in script.iter().cycle().take(rounds * script.len()) {
        built.sample(by(tid, LINE + offset, data_src));
    }
}

fn recorded(write: impl FnOnce(&mut Built)) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut built = Built::pebs(&sandbox.path("perf.data"));
    write(&mut built);
    built.finish();
    sandbox
}

fn judged(script: &[(u32, u64, u64)]) -> Value {
    verdicts(&recorded(|built| play(built, 20, script)))
}

const COUNTERS: [(u32, u64, u64); 4] = [(1, 0, HITM), (1, 0, STORE), (2, 8, HITM), (2, 8, STORE)];

#[test]
fn the_bytes_decide_the_verdict() {
    assert_eq!(judged(&COUNTERS), json!([["false_sharing", "confirmed"]]));
    let counter = [(1, 0, HITM), (1, 0, STORE), (2, 0, HITM), (2, 0, STORE)];
    assert_eq!(judged(&counter), json!([["true_sharing", "confirmed"]]));
    let with_constant = [&counter[..], &[(3, 16, HITM)]].concat();
    assert_eq!(judged(&with_constant), json!([["mixed", "confirmed"]]));
    let hand_over = [(1, 0, STORE), (1, 8, STORE), (1, 16, STORE), (2, 16, HITM)];
    assert_eq!(judged(&hand_over), json!([["true_sharing", "confirmed"]]));
    assert_eq!(judged(&[(1, 0, HITM), (2, 8, HITM)]), json!([["undecided", "possible"]]));
}

#[test]
fn the_kind_of_a_lock_is_shared_as_truly_as_its_word() {
    const CODE: u64 = 1 << 40;
    const ATOMIC: u64 = HITM | 2 << 24;
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("libc.c"), "void pthread_mutex_lock(void) {}").unwrap();
    sandbox.command("cc").args(["-shared", "libc.c", "-o", "libc.so.6"]).succeed();
    let library = Binary::open(sandbox.path("libc.so.6")).unwrap();
    let lock = library.functions().iter().find(|it| it.name == "pthread_mutex_lock").unwrap();
    let judged = |second_lock: u64, reader: u64| {
        let mut built = Built::pebs(&sandbox.path("perf.data"));
        let path = library.path().as_os_str().as_encoded_bytes();
        let code = Mmap { pid: 10, start: CODE, len: 1 << 16, path, ..Mmap::default() };
        built.record(Record::Mmap(Mmap { executable: true, ..code }));
        for (tid, word) in [(1, LINE), (2, LINE + second_lock)].repeat(20) {
            built.sample(SampleFields { ip: reader, ..by(tid, word + 16, HITM) });
            built.sample(SampleFields { ip: CODE + lock.start, ..by(tid, word, ATOMIC) });
        }
        built.finish();
        verdicts(&sandbox)[0][0].clone()
    };
    assert_eq!(judged(0, CODE + lock.start + 1), "true_sharing");
    assert_eq!(judged(40, CODE + lock.start + 1), "false_sharing");
    assert_eq!(judged(0, 0x1000), "mixed");
}

#[test]
fn recordings_of_different_lengths_share_one_time_step() {
    let sandbox = recorded(|built| play(built, 20, &COUNTERS));
    let mut long = Built::pebs(&sandbox.path("long.data"));
    for time in [1, 5_000_000_001] {
        long.sample(SampleFields { time, ..by(1, LINE, HIT) });
    }
    long.finish();
    let mut both =
        sandbox.linesight("sharing -i perf.data long.data --where time=0.05 --format json");
    assert_eq!(columns(&both.json()["lines"], "samples"), json!([[80]]));
}

#[test]
fn without_widths_a_load_may_cover_the_next_four_bytes() {
    assert_eq!(judged(&[(1, 0, HITM), (2, 4, STORE)])[0][0], "undecided");
    assert_eq!(judged(&[(1, 4, HITM), (2, 0, STORE), (2, 12, STORE)])[0][0], "false_sharing");
}

#[test]
fn no_snoop_is_no_contention_and_one_is_not_confirmed() {
    let quiet = [(1, 0, HIT), (1, 0, STORE), (2, 8, HIT), (2, 8, STORE)];
    assert_eq!(judged(&quiet), json!([]));
    let sandbox = recorded(|built| {
        play(built, 20, &quiet);
        play(built, 1, &[(1, 0, HITM)]);
    });
    let lines = columns(&sharing(&sandbox)["lines"], "address pid confidence samples hitm");
    assert_eq!(lines, json!([["0x70000000", 10, "possible", 81, 1]]));
}

#[test]
fn a_monitor_that_reads_the_counters_does_not_make_them_truly_shared() {
    let sandbox = recorded(|built| {
        play(built, 100, &COUNTERS);
        play(built, 1, &[(3, 0, HITM), (3, 8, HITM)]);
    });
    assert_eq!(verdicts(&sandbox), json!([["false_sharing", "confirmed"]]));
}

#[test]
fn a_pair_of_lines_is_one_on_intel_and_the_line_size_is_the_recordings() {
    let script = [(1, 0, HITM), (1, 0, STORE), (2, 64, HITM), (2, 64, STORE)];
    for (cpuid, line_size, expected) in [
        ("GenuineIntel,6,85,4", None, json!([["false_sharing", 128]])),
        ("AuthenticAMD,25,17,1", None, json!([["undecided", 64], ["undecided", 64]])),
        ("AuthenticAMD,25,17,1", Some(256), json!([["false_sharing", 256]])),
    ] {
        let sandbox = Sandbox::new();
        let mut features = Built::machine(cpuid, "cpu", 4);
        features.line_size = line_size;
        let attr = Attr { kind: 4, config: 0x1cd, precise_ip: 2, ..Attr::default() };
        let mut built = Built::new(&sandbox.path("perf.data"), attr, features);
        play(&mut built, 20, &script);
        built.finish();
        assert_eq!(columns(&sharing(&sandbox)["lines"], "verdict size"), expected, "{cpuid}");
    }
}

#[test]
fn processes_meet_in_a_shared_file_and_never_in_private_memory() {
    let lines = |shared: bool, second_start: u64| {
        let sandbox = recorded(|built| {
            let inode = Some(Inode { minor: 26, number: 7, ..Inode::default() });
            for (pid, start, path) in
                [(1, LINE, "/dev/shm/a"), (2, second_start, "/dev/shm/a (deleted)")]
            {
                let (path, writable) = (path.as_bytes(), true);
                let map = Mmap {
                    pid,
                    tid: pid,
                    start,
                    len: 4096,
                    path,
                    inode,
                    shared,
                    writable,
                    ..Mmap::default()
                };
                built.record(Record::Mmap(map));
            }
            for &(pid, offset, data_src) in COUNTERS.iter().cycle().take(80) {
                let start = if pid == 1 { LINE } else { second_start };
                built.sample(SampleFields { pid, ..by(pid, start + offset, data_src) });
            }
        });
        columns(&sharing(&sandbox)["lines"], "verdict pid")
    };
    assert_eq!(lines(true, 0x9000_0000), json!([["false_sharing", 1]]));
    assert_eq!(lines(false, LINE), json!([["undecided", 1], ["undecided", 2]]));
}

#[test]
fn an_exec_or_a_reused_pid_starts_new_memory() {
    for is_exec in [true, false] {
        let sandbox = recorded(|built| {
            play(built, 20, &COUNTERS[..2]);
            if is_exec {
                built.exec(10, "next")
            } else {
                built.fork(1, 10)
            };
            play(built, 20, &COUNTERS[2..]);
        });
        assert_eq!(
            verdicts(&sandbox),
            json!([["undecided", "possible"], ["undecided", "possible"]])
        );
    }
}

#[test]
fn where_picks_lines_and_recordings_stay_apart() {
    let sandbox = recorded(|built| {
        play(built, 20, &COUNTERS);
        play(built, 10, &[(3, 512, HITM), (4, 512, STORE)]);
    });
    let lines = |flags| {
        let found = sandbox.linesight(&format!("sharing --format json {flags}")).json();
        columns(&found["lines"], "verdict")
    };
    assert_eq!(lines("--where tid=3"), json!([["true_sharing"]]));
    assert_eq!(
        lines("-i perf.data perf.data --top 3"),
        json!([["false_sharing"], ["false_sharing"], ["true_sharing"]])
    );
    let csv = sandbox.linesight("sharing --format csv").succeed().stdout;
    assert_eq!(csv.lines().count(), 1 + 4 + 2);
    assert!(csv.contains("\n0x70000200,true_sharing,confirmed,"), "{csv}");
    let text = sandbox.linesight("sharing").succeed().stdout;
    assert!(text.contains("padding will not help") && text.contains("128 bytes apart"), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

#[test]
#[ignore = "needs LINESIGHT_SHARED and python3"]
fn synthetic_recordings_give_exactly_their_planted_lines() {
    let sandbox = Sandbox::new();
    for shape in [
        "--seed 11",
        "--seed 12 --churn 20 --processes 32 --threads 8",
        "--seed 13 --sites 18 --processes 1",
    ] {
        let mut generator =
            sandbox.command(needed("LINESIGHT_SHARED").join("tools/synth-recording"));
        generator.args(["perf.data", "--samples", "60000"]).args(shape.split(' ')).succeed();
        let truth = std::fs::read(sandbox.path("perf.data.truth.json")).unwrap();
        let truth: Value = serde_json::from_slice(&truth).unwrap();
        let mut planted = BTreeSet::new();
        for verdict in ["false_sharing", "true_sharing"] {
            let lines = truth[format!("{verdict}_lines")].as_array().unwrap().iter();
            planted.extend(
                lines.map(|it| {
                    json!([it, truth["contended_pid"], verdict, "confirmed"]).to_string()
                }),
            );
        }
        let [found, again] = ["1", "3"].map(|threads| {
            sandbox.linesight("sharing --format json").env("RAYON_NUM_THREADS", threads).json()
        });
        assert_eq!(found, again, "{shape}");
        let lines = columns(&found["lines"], "address pid verdict confidence");
        let lines: BTreeSet<_> = lines.as_array().unwrap().iter().map(Value::to_string).collect();
        assert_eq!(lines, planted, "{shape}");
    }
}

#[test]
#[ignore = "needs LINESIGHT_SHARED"]
fn three_snoops_on_zen_4_are_all_shown_and_confirm_nothing() {
    let path = needed("LINESIGHT_SHARED").join("recordings/mem-ibs-zen4-epyc9254-c2c-ring.data");
    let found = Sandbox::new().linesight("sharing --format json -i").arg(path).json();
    assert_eq!(
        columns(&found["lines"], "confidence hitm"),
        json!([["possible", 2], ["possible", 1]])
    );
}
