//! `report` on real recordings and on generated ones, against their published figures.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Finish, Sandbox, needed};

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The sum of `member` over the rows that `wanted` picks.
fn sum(report: &Value, member: &str, wanted: impl Fn(&Value) -> bool) -> u64 {
    let rows = report["rows"].as_array().unwrap().iter().filter(|row| wanted(row));
    rows.filter_map(|row| row[member].as_u64()).sum()
}

#[test]
#[ignore = "needs the shared recordings"]
fn real_recordings_give_their_figures() {
    let (sandbox, folder) = (Sandbox::new(), needed("LINESIGHT_SHARED").join("recordings"));
    let index = read_json(&folder.join("index.json"));
    let mut checked = 0;
    for (name, known) in
        index.as_object().unwrap().iter().filter(|(name, _)| name.ends_with(".data"))
    {
        let report = |flags: &str| {
            let mut command = sandbox.linesight(&format!("report {flags} -i"));
            command.arg(folder.join(name));
            command
        };
        let screen = report("").succeed().stdout;
        assert!(screen.lines().all(|line| line.chars().count() <= 100), "{name}:\n{screen}");

        let table = report("--sort op,snoop,address --format json").json();
        assert_eq!(table["recording"]["samples"], known["samples"], "{name}");
        if known.get("loads").is_none() {
            assert!(table["warnings"][0].as_str().unwrap().contains("has no "), "{name}");
            continue;
        }
        let address_sum = table["rows"].as_array().unwrap().iter().fold(0u64, |sum, row| {
            let address = u64::from_str_radix(&row["address"].as_str().unwrap_or("0x0")[2..], 16);
            sum.wrapping_add(address.unwrap().wrapping_mul(row["samples"].as_u64().unwrap()))
        });
        let figures = [
            ("loads", json!(sum(&table, "samples", |row| row["op"] == "load"))),
            ("stores", json!(sum(&table, "samples", |row| row["op"] == "store"))),
            ("load_latency", json!(sum(&table, "latency", |row| row["op"] == "load"))),
            ("hitm", json!(sum(&table, "samples", |row| row["snoop"] == "hitm"))),
            ("address_sum", json!(format!("{address_sum:#x}"))),
        ];
        for (figure, ours) in figures {
            assert_eq!(ours, known[figure], "{figure} of {name}");
        }
        checked += 1;
    }
    assert!(checked >= 2, "the memory recordings are missing");
}

#[test]
#[ignore = "needs the shared recording generator"]
fn generated_recordings_give_their_planted_counts() {
    let sandbox = Sandbox::new();
    for shape in ["--seed 7", "--seed 8 --churn 20 --processes 32 --threads 8", "--callchains"] {
        let mut generator =
            sandbox.command(needed("LINESIGHT_SHARED").join("tools/synth-recording"));
        generator.args(["perf.data", "--samples", "100000"]).args(shape.split(' ')).succeed();
        let truth = read_json(&sandbox.path("perf.data.truth.json"));
        let report = sandbox.linesight("report --sort op,level,snoop,dso --format json").json();

        let mut ours: BTreeMap<&str, BTreeMap<String, u64>> = BTreeMap::new();
        for row in report["rows"].as_array().unwrap() {
            let text = |member: &str| row[member].as_str().unwrap_or_default();
            let kind = match (text("op"), text("level"), text("snoop")) {
                ("store", "L1", _) => "store_hit".into(),
                ("store", "L1 miss", _) => "store_miss".into(),
                (_, "L3", "hitm") => "local_hitm".into(),
                (_, "remote cache", "hitm") => "remote_hitm".into(),
                (_, level, _) => level.to_lowercase().replace(' ', "_"),
            };
            for (table, name, member) in [
                ("samples", &*kind, "samples"),
                ("weight", &kind, "latency"),
                ("samples_by_library", text("dso"), "samples"),
            ] {
                *ours.entry(table).or_default().entry(name.into()).or_default() +=
                    row[member].as_u64().unwrap_or(0);
            }
        }
        for table in ["samples", "weight", "samples_by_library"] {
            assert_eq!(json!(ours[table]), truth[table], "{table} with {shape}");
        }
    }
}
