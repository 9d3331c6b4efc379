//! `stat` and `list`. Nothing here counts anything but the processes that it starts.

mod against_perf;
mod counting;
mod names;

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Sandbox, fixture};

/// A sandbox with `./touch`, which takes 20,000 page faults.
fn with_touch() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(&fixture("stat/touch.c"), "");
    sandbox
}

/// Builds the stand-in PMU, and returns what puts a command on it.
fn stand_in_pmu(sandbox: &Sandbox) -> impl Fn(Command) -> Command + use<> {
    let library = sandbox.compile(&fixture("stat/pmu.c"), "-shared -fPIC -ldl");
    move |mut command| {
        command.env("LD_PRELOAD", &library).env("SYSFS_PATH", "sys");
        command
    }
}

/// Writes a PMU with Intel's terms, and further `files`, into the sandbox's `sys`.
fn add_pmu(sandbox: &Sandbox, name: &str, kind: &str, files: &[(&str, &str)]) {
    let usual = [
        ("type", kind),
        ("format/event", "config:0-7,32-35"),
        ("format/umask", "config:8-15"),
        ("format/inv", "config:23"),
        ("format/cmask", "config:24-31"),
    ];
    for (file, text) in usual.iter().chain(files) {
        write(sandbox, &format!("sys/bus/event_source/devices/{name}/{file}"), text);
    }
    write(sandbox, "sys/devices/system/cpu/online", "0-3");
}

fn write(sandbox: &Sandbox, file: &str, text: &str) {
    let path = sandbox.path(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The fields of each line of `-x,`.
fn fields(text: &str) -> Vec<Vec<&str>> {
    text.lines().filter(|line| line.contains(',')).map(|line| line.split(',').collect()).collect()
}

/// The count in each line of plain `-x,`.
fn counts(text: &str) -> Vec<f64> {
    fields(text).iter().map(|line| line[0].parse().unwrap_or_else(|_| panic!("{text}"))).collect()
}

/// The chosen members of each of `events`, with spaces between them.
fn members(json: &Value, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line =
        |event: &Value| keys.iter().map(|key| text(&event[key])).collect::<Vec<_>>().join(" ");
    json["events"].as_array().unwrap().iter().map(line).collect()
}
