//! `linesight diff`

use linesight_perfdata::SampleFields;
use serde_json::{Value, json};

use crate::built::{Built, L1_LOAD, L1_STORE, RAM_LOAD, REMOTE_HITM_LOAD, access};
use crate::harness::{Finish, Sandbox, columns, live, repository};

/// A file's samples: how many, their data source and their latency.
type Loads = (&'static str, u64, u64, u64);

const HOT: Loads = ("/hot", 2000, L1_LOAD, 10);
const INDEX: Loads = ("/index", 1000, L1_LOAD, 10);
const TABLE: Loads = ("/table", 500, RAM_LOAD, 200);

/// Each recording maps the files at other addresses.
fn recorded(before: &[Loads], after: &[Loads]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (pid, name, files) in [(1, "before", before), (2, "after", after)] {
        let mut built = Built::pebs(&sandbox.path(name));
        for (slot, &(path, samples, source, latency)) in (u64::from(pid) * 10..).zip(files) {
            built.map(pid, slot << 32, 1 << 30, path);
            for index in 0..samples {
                built.sample(access(pid, (slot << 32) + (index << 16), source, latency));
            }
        }
        built.finish();
    }
    sandbox
}

#[track_caller]
fn check(before: &[Loads], after: &[Loads], code: i32) -> Value {
    let sandbox = recorded(before, after);
    let printed = sandbox.linesight("diff --check before after --format json").exit_with(code);
    serde_json::from_str(&printed.stdout).unwrap()
}

#[test]
fn a_new_confirmed_finding_fails_and_its_fix_passes() {
    let diff = check(&[HOT], &[HOT, TABLE], 1);
    assert_eq!(columns(&diff["findings"], "status kind"), json!([["added", "cache_misses"]]));
    let diff = check(&[HOT, TABLE], &[HOT], 0);
    assert_eq!(columns(&diff["findings"], "status kind"), json!([["resolved", "cache_misses"]]));
    assert_eq!(
        columns(&diff["rows"], "object trend"),
        json!([["/table", "better"], ["/hot", "same"]])
    );
}

#[test]
fn a_finding_that_was_borderline_is_not_new() {
    let diff =
        check(&[HOT, ("/table", 18, RAM_LOAD, 200)], &[HOT, ("/table", 22, RAM_LOAD, 200)], 0);
    assert_eq!(columns(&diff["findings"], "status confidence"), json!([["remains", "confirmed"]]));
    assert_eq!(diff["findings"][0]["before"]["confidence"], "possible");
}

#[test]
fn one_object_that_grows_is_a_regression_but_a_slower_machine_is_not() {
    let slower = |(path, samples, source, latency): Loads| (path, samples, source, latency * 2);
    let diff = check(&[HOT, INDEX], &[HOT, slower(INDEX)], 1);
    assert_eq!(
        columns(&diff["rows"], "object regression"),
        json!([["/index", true], ["/hot", false]])
    );
    check(&[HOT, INDEX, TABLE], &[HOT, INDEX, TABLE].map(slower), 0);
    let all = recorded(&[HOT, INDEX], &[HOT, INDEX].map(slower));
    let text = all.linesight("diff before after").succeed().stdout;
    assert!(text.contains("+100%  like the rest  /index"), "{text}");
}

#[test]
fn an_object_that_is_the_whole_cost_is_held_to_the_same_limit() {
    let table = |samples, latency| [("/table", samples, RAM_LOAD, latency)];
    check(&table(5000, 200), &table(5000, 300), 1);
    let same = recorded(&table(5000, 200), &table(4999, 200));
    let text = same.linesight("diff --check before after").succeed().stdout;
    assert!(text.contains("+0%  in noise"), "{text}");
}

#[test]
fn a_program_that_only_contends_may_cost_double_on_other_cores() {
    let sandbox = Sandbox::new();
    for latency in [100, 200, 300] {
        let mut built = Built::pebs(&sandbox.path(&latency.to_string()));
        built.map(1, 1 << 32, 4096, "/counter");
        for tid in [1, 2].repeat(2000) {
            for (source, latency) in [(REMOTE_HITM_LOAD, latency), (L1_STORE, 0)] {
                built.sample(SampleFields { tid, cpu: tid, ..access(1, 1 << 32, source, latency) });
            }
        }
        built.finish();
    }
    let text = sandbox.linesight("diff --check 100 200").succeed().stdout;
    assert!(text.contains("+100%  in noise"), "{text}");
    sandbox.linesight("diff --check 100 300").exit_with(1);
}

#[test]
fn sampling_noise_and_cost_that_only_moved_are_no_regression() {
    let diff = check(&[HOT, ("/index", 10, L1_LOAD, 10)], &[HOT, ("/index", 25, L1_LOAD, 10)], 0);
    assert_eq!(columns(&diff["rows"], "trend"), json!([["same"], ["same"]]));
    check(&[HOT, INDEX], &[HOT, ("/renamed", 1000, L1_LOAD, 10)], 0);
}

#[test]
fn too_few_samples_are_not_a_pass() {
    assert_eq!(check(&[HOT], &[("/hot", 5, L1_LOAD, 10)], 2)["verdict"], "too_little_evidence");
    let text = recorded(&[], &[HOT]).linesight("diff before after").succeed().stdout;
    assert!(text.contains("Too little evidence") && !text.contains("Pass"), "{text}");
}

#[test]
fn different_sources_are_refused() {
    let sandbox = recorded(&[HOT], &[HOT]);
    Built::ibs(&sandbox.path("after")).finish();
    let message = sandbox.linesight("diff before after").exit_with(2).stderr;
    assert!(message.contains("Intel PEBS") && message.contains("AMD IBS"), "{message}");
}

#[test]
fn without_check_a_failure_is_only_reported() {
    let sandbox = recorded(&[HOT], &[HOT, TABLE]);
    let text = sandbox.linesight("diff before after").succeed().stdout;
    assert!(text.contains("added     Cache misses on /table"), "{text}");
    assert!(text.contains("Fail: 1 new confirmed finding"), "{text}");
    let csv = sandbox.linesight("diff before after --format csv").succeed().stdout;
    assert!(csv.starts_with("object,field,before,after,ratio,"), "{csv}");
    assert!(csv.lines().nth(1).unwrap().starts_with("/table,,0,100000000,,"), "{csv}");
}

#[test]
fn a_finding_is_followed_across_a_rebuild_that_moves_its_lines() {
    let (sandbox, _alone) = (Sandbox::new(), live());
    let source = std::fs::read_to_string(repository().join("examples/orders.c")).unwrap();
    for (name, padding) in [("before", ""), ("after", "\n\n\n")] {
        let source = padding.to_owned() + &source.replace("BATCHES = 200", "BATCHES = 60");
        std::fs::write(sandbox.path("orders.c"), source).unwrap();
        sandbox.compile(&sandbox.path("orders.c"), "");
        sandbox.linesight(&format!("record --source timer -o {name} -- ./orders")).succeed();
    }
    let diff = sandbox.linesight("diff before after --format json").json();
    assert_eq!(columns(&diff["findings"], "status kind"), json!([["remains", "sparse_layout"]]));
    assert_ne!(diff["findings"][0]["objects"], diff["findings"][0]["before"]["objects"]);
}
