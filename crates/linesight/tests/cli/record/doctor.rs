//! `doctor`.

use serde_json::Value;

use super::*;

fn check<'a>(diagnosis: &'a Value, name: &str) -> &'a Value {
    diagnosis["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn the_source_is_the_one_that_record_would_get() {
    let sandbox = sandbox();
    let diagnose = |machine| on(machine, sandbox.unprivileged("doctor --format json")).json();
    assert_eq!(diagnose("loopback")["source"], "pebs");

    let vm = diagnose("vm");
    assert_eq!((&vm["source"], &check(&vm, "timer")["available"]), (&"timer".into(), &true.into()));
    assert!(check(&vm, "hardware")["cause"].as_str().unwrap().contains("no PMU"));
    for check in vm["checks"].as_array().unwrap() {
        assert_eq!(check["remedy"].is_string(), check["available"] == false, "{check}");
    }
}

#[test]
fn the_text_fits_100_columns() {
    let text = on("vm", sandbox().unprivileged("doctor")).succeed().stdout;
    assert!(text.contains("  no   Hardware memory sampling\n       Why: "), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}
