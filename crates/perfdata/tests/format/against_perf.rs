//! perf 6.1 and 6.12 read what we write, and we read what they write.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use linesight_perfdata::additions::Kind;
use linesight_perfdata::{Compression, Record, Recording, append};

use crate::fixtures::*;

const PERFS: [&str; 2] = ["PERF_6_1", "PERF_6_12"];
const BUSY_LOOP: &str = "i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done";

fn run<'a>(perf: &str, folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let binary = std::env::var_os(perf).unwrap_or_else(|| panic!("{perf} is not set"));
    let mut command = Command::new(binary);
    command.args(arguments).current_dir(folder).env("HOME", folder).env_remove("DEBUGINFOD_URLS");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text(perf: &str, folder: &Path, command: &str) -> String {
    String::from_utf8(run(perf, folder, command.split(' '))).unwrap()
}

/// The one number on each line that `perf script` prints, sorted.
fn script(perf: &str, folder: &Path, field: &str, radix: u32) -> Vec<u64> {
    let lines = text(perf, folder, &format!("script -i perf.data -G -F {field}"));
    sorted(lines.split_whitespace().map(|word| u64::from_str_radix(word, radix).unwrap()))
}

fn sorted(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values
}

#[test]
#[ignore = "needs perf in PERF_6_1 and PERF_6_12"]
fn perf_reads_finished_and_killed_files() {
    let endings =
        [(Compression::None, false), (Compression::Zstd, false), (Compression::None, true)];
    for (compression, is_killed) in endings {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("perf.data");
        let mut writer = writer(File::create(&path).unwrap(), compression, 2500);
        writer.addition(Kind::Heap, &[7; 200_000]);
        writer.flush().unwrap();
        add_samples(&mut writer, 2500..3000);
        if is_killed {
            writer.flush().unwrap();
        } else {
            writer.finish().unwrap();
            append(&path, Kind::Names, &[8; 100_000]).unwrap();
        }
        for perf in PERFS {
            let addresses = script(perf, folder.path(), "addr", 16);
            assert_eq!(addresses, sorted((0..3000).map(address_of)), "{perf} {compression:?}");
            let report =
                text(perf, folder.path(), "report -i perf.data --stdio --header -I -s comm,dso");
            assert!(report.contains("app"), "{report}");
            if is_killed {
                continue;
            }
            let facts =
                ["hostname : box", "name = stores", "node1 cpu list : 1", "L1 Data", "0-2,60-69"];
            for fact in facts.into_iter().chain(["cpu_atom pmu capabilities: max_precise=3"]) {
                assert!(report.contains(fact), "{perf} lacks {fact:?} in {report}");
            }
            assert!(
                text(perf, folder.path(), "buildid-list -i perf.data").contains(&"ab".repeat(16))
            );
        }
    }
}

/// Records a short busy loop, and opens the result.
fn record(perf: &str, folder: &Path, options: &str) -> Recording {
    let command = format!("record -q -N -B --no-bpf-event -c 200000 {options} -- sh -c");
    let output = run(perf, folder, command.split(' ').chain([BUSY_LOOP]));
    if !output.is_empty() {
        fs::write(folder.join("perf.data"), output).unwrap();
    }
    let recording = Recording::open(&folder.join("perf.data")).unwrap();
    assert_eq!(recording.warnings(), [], "{perf} {options}");
    assert!(recording.sample_count() > 10, "{perf} {options}");
    recording
}

#[test]
#[ignore = "needs perf in PERF_6_1 and PERF_6_12"]
fn we_read_each_form_that_perf_writes() {
    let forms = [
        "-o perf.data",
        "-o -",
        "-z -o perf.data",
        "-z -o -",
        "--threads -o perf.data",
        "--threads -z -o perf.data",
    ];
    for (perf, form) in PERFS.into_iter().flat_map(|perf| forms.map(|form| (perf, form))) {
        let folder = tempfile::tempdir().unwrap();
        let recording = record(perf, folder.path(), &format!("-e cpu-clock:u -d -W -g {form}"));
        let ips = sorted(ips(&recording).into_iter());
        assert_eq!(ips, script(perf, folder.path(), "ip", 16), "{perf} {form}");
        assert_eq!(recording.events()[0].name.as_deref(), Some("cpu-clock:u"));
        let is_exec =
            |record| matches!(record, Record::Comm(comm) if comm.exec && comm.name == b"sh");
        assert!(recording.side_band().any(|timed| is_exec(timed.record)), "{perf} {form}");
    }
}

#[test]
#[ignore = "needs perf in PERF_6_1 and PERF_6_12"]
fn we_read_group_samples() {
    for perf in PERFS {
        let folder = tempfile::tempdir().unwrap();
        let options = "-e {cpu-clock:u,page-faults:u}:S -g --no-inherit -o perf.data";
        let recording = record(perf, folder.path(), options);
        for sample in samples(&recording) {
            assert!(sample.callchain().any(|ip| Some(ip) == sample.ip()));
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs perf in PERF_6_1 and PERF_6_12"]
fn we_read_registers_and_stacks() {
    const IP: u32 = 8;
    for perf in PERFS {
        let folder = tempfile::tempdir().unwrap();
        let options = "-e cpu-clock:u --call-graph dwarf,512 -I -d --data-page-size -o perf.data";
        let recording = record(perf, folder.path(), options);
        for sample in samples(&recording) {
            assert_eq!(sample.user_registers().unwrap().get(IP), sample.ip());
            // It follows the interrupt's registers, which are stepped over.
            assert!(sample.data_page_size().unwrap().is_multiple_of(4096));
        }
        assert!(samples(&recording).any(|sample| sample.user_stack().unwrap().len() == 512));
    }
}
