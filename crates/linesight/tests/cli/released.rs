//! Recordings that released versions made. Every later version must read all that is in them, so
//! these files are never made again: a new format version adds a file.

use serde_json::{Value, json};

use crate::harness::{Finish, Sandbox, columns, fixture};

/// `sharing rare` and then `aos` from `workloads/`, whose binaries are long gone. It is compressed,
/// and has each addition: machine, heap, watchpoints, names and the timer's detail.
fn release_0_1(command: &str) -> Value {
    let sandbox = Sandbox::new();
    let mut command = sandbox.linesight(&format!("{command} --format json -i"));
    command.arg(fixture("release-0.1.data")).json()
}

#[test]
fn samples_and_names_of_release_0_1_are_whole() {
    let report = release_0_1("report --sort object,field,source,function,width --top 2");
    assert_eq!(report["warnings"], json!([]));
    let recording = columns(&json!([report["recording"]]), "source samples lost processes");
    assert_eq!(recording, json!([["timer", 3698, 0, 3]]));
    assert_eq!(
        columns(&report["rows"], "source function width samples"),
        json!([["sharing.c:28", "reader", 8, 1238], ["aos.c:9", "sweep", 1, 514]])
    );
    assert_eq!(report["rows"][1]["field"], "kind");
    assert!(report["rows"][1]["object"].as_str().unwrap().contains("record[] (aos.c:15)"));
}

#[test]
fn evidence_of_release_0_1_still_gives_its_findings() {
    assert_eq!(
        columns(&release_0_1("report")["findings"], "kind confidence"),
        json!([["false_sharing", "confirmed"], ["sparse_layout", "confirmed"]])
    );
}
