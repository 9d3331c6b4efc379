//! Recordings with many parts and keys, whose results are right at any thread count.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use linesight_perfdata::{Mmap, Record, SampleFields};

use crate::built::*;
use crate::harness::{Finish, Sandbox};

/// Two programs in turn map their code at this address.
const CODE: u64 = 1 << 40;
const PROGRAMS: [&str; 2] = ["first", "second"];

/// What one sample says.
struct Known {
    time: u64,
    program: &'static str,
    offset: u64,
    line: u64,
    latency: u64,
}

/// Writes `perf.data`, whose samples go round so many cache `lines`.
fn recording(samples: u64, lines: u64) -> (Sandbox, Vec<Known>) {
    let (sandbox, mut known) = (Sandbox::new(), Vec::new());
    let mut built = Built::pebs(&sandbox.path("perf.data"));
    built.map(1, 0, 1 << 32, "//anon");
    for index in 0..samples {
        let program = PROGRAMS[(index / 10_000 % 2) as usize];
        if index % 10_000 == 0 {
            let code = Mmap { pid: 1, start: CODE, len: 1 << 20, ..Mmap::default() };
            let path = format!("/{program}");
            built.record(Record::Mmap(Mmap { path: path.as_bytes(), executable: true, ..code }));
        }
        let random = index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let (offset, line, latency) = (random % 3001, (index % lines + 1) * 64, random % 700 + 1);
        let source = [L1_LOAD, RAM_LOAD][(random >> 20) as usize % 2];
        built.sample(SampleFields { ip: CODE + offset, ..access(1, line + 8, source, latency) });
        known.push(Known { time: built.time, program, offset, line, latency });
    }
    built.finish();
    (sandbox, known)
}

/// What a command prints, with one thread as with five.
#[track_caller]
fn at_any_thread_count(sandbox: &Sandbox, args: &str) -> String {
    let print =
        |threads| sandbox.linesight(args).env("RAYON_NUM_THREADS", threads).succeed().stdout;
    let [alone, together] = ["1", "5"].map(print);
    assert!(alone == together, "`{args}` depends on the threads");
    alone
}

/// The cells under `titles` in each row of CSV that has no quotes.
fn cells<'a, const N: usize>(csv: &'a str, titles: [&str; N]) -> Vec<[&'a str; N]> {
    let mut rows = csv.lines().map(|line| Vec::from_iter(line.split(',')));
    let header = rows.next().unwrap();
    let columns = titles.map(|title| header.iter().position(|&it| it == title).unwrap());
    rows.map(|row| columns.map(|column| row[column])).collect()
}

/// One thread meets more lines than an export remembers, and then the first ones again.
#[test]
fn each_exported_row_has_its_own_names_in_file_order() {
    let (sandbox, known) = recording(280_000, 270_000);
    let csv = at_any_thread_count(&sandbox, "export --with cacheline");
    let rows = cells(&csv, ["time", "dso", "cacheline"]);
    assert_eq!(rows.len(), known.len());
    for (row, Known { time, program, line, .. }) in rows.into_iter().zip(known) {
        assert_eq!(row, [&time.to_string(), program, &format!("{line:#x}")]);
    }
}

#[test]
fn an_export_ends_when_its_writer_fails_midway() {
    let (sandbox, _) = recording(120_000, 1000);
    for file in ["out.csv", "out.parquet"] {
        let mut export = sandbox.with_small_files(200, &format!("export -o {file}"));
        assert!(export.env("RAYON_NUM_THREADS", "2").exit_with(2).stderr.contains("too large"));
        assert!(!fs::exists(sandbox.path(file)).unwrap());
    }
    for args in ["export", "mem report -D"] {
        let mut child = sandbox.linesight(args).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.take(5000).count(), 5000);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn large_tables_add_up_and_line_up() {
    let (sandbox, known) = recording(120_000, 9000);
    let mut expected = BTreeMap::<_, [u64; 2]>::new();
    for Known { program, offset, latency, .. } in &known {
        let sums = expected.entry(format!("{program}+{offset:#x}")).or_default();
        *sums = [sums[0] + 1, sums[1] + latency];
    }
    let csv = at_any_thread_count(&sandbox, "report --sort instruction --format csv");
    let rows = cells(&csv, ["instruction", "samples", "latency"]).into_iter();
    let rows = rows.map(|[name, sums @ ..]| (name.to_owned(), sums.map(|it| it.parse().unwrap())));
    let mut rows: Vec<(_, [u64; 2])> = rows.collect();
    assert!(rows.is_sorted_by(|a, b| a.1[1] >= b.1[1]));
    rows.sort();
    assert!(rows == Vec::from_iter(expected));

    let text = at_any_thread_count(&sandbox, "report --sort cacheline --top 0");
    let starts: Vec<_> = text.lines().filter_map(|line| line.find("0x")).collect();
    assert!(starts == [starts[0]; 9000]);
    for flags in ["", "--sort page,level,time --format csv"] {
        at_any_thread_count(&sandbox, &format!("report {flags}"));
    }
}

#[test]
fn a_recording_that_is_cut_while_it_is_read_is_an_error() {
    let (sandbox, _) = recording(400_000, 100);
    let mut export = sandbox.linesight("export");
    export.env("RAYON_NUM_THREADS", "1").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut export = export.spawn().unwrap();
    // The full pipe holds it up with most of the samples unread.
    BufReader::new(export.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    fs::write(sandbox.path("perf.data"), "").unwrap();
    let ended = export.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("was overwritten"));
}
