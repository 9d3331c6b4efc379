//! The workloads get their known answers.

use super::*;

/// The costliest object and field of `function`.
fn hottest(workload: &str, args: &str, function: &str) -> Value {
    let _live = live();
    let sandbox = Sandbox::new();
    sandbox.workload(workload);
    confined(&sandbox, &format!("record -- ./{workload} {args}")).succeed();
    let rows = rows(&sandbox, "function,object,field");
    rows.into_iter().find(|row| row["function"] == function).unwrap()
}

#[test]
fn a_chase_gets_its_nodes_and_link_named() {
    let row = hottest("chase", "65536 6000000", "chase");
    assert!(row["object"].as_str().is_some_and(|name| name.contains("node")), "{row}");
    assert_eq!(row["field"], "next");
}

#[test]
fn a_sweep_gets_its_records_and_field_named() {
    let row = hottest("aos", "262144 100000000", "sweep");
    assert!(row["object"].as_str().is_some_and(|name| name.contains("record")), "{row}");
    assert_eq!(row["field"], "kind");
}
