//! `mem` and `c2c`, on recordings with known answers and against perf.

use std::collections::BTreeMap;
use std::path::PathBuf;

use linesight_perfdata::SampleFields;
use serde_json::Value;

use crate::bad_days::contend;
use crate::built::*;
use crate::harness::{Finish, Sandbox, needed};
use crate::record::{on, sandbox as machines};

/// Weights of 100, 300, 598, none and none, under periods that perf's Overhead ignores.
fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut built = Built::pebs(&sandbox.path("perf.data"));
    built.map(7, 0x1000, 0x1000, "/gone/app").map(7, 0x8000, 0x1000, "[heap]");
    let kinds = [
        (L1_LOAD, 100),
        (REMOTE_RAM_LOAD, 300),
        (REMOTE_HITM_LOAD, 598),
        (L1_STORE, 0),
        (NO_ACCESS, 0),
    ];
    for (cpu, (word, latency)) in (0..).zip(kinds) {
        let sample = access(7, 0x8000 + u64::from(cpu) * 32, word, latency);
        let period = 1 << cpu;
        built.sample(SampleFields { ip: 0x1010, cpu, period, physical_address: 0xf00, ..sample });
    }
    built.finish();
    sandbox
}

fn printed(sandbox: &Sandbox, args: &str) -> String {
    sandbox.linesight(args).succeed().stdout
}

fn rows(table: &str) -> Vec<&str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

fn figures(statistics: &str) -> BTreeMap<&str, &str> {
    let statistics = statistics.split("c2c details").next().unwrap();
    let lines = statistics.lines().filter(|line| line.starts_with("  "));
    lines.filter_map(|line| line.split_once(':')).map(|(a, b)| (a.trim(), b.trim())).collect()
}

#[test]
fn record_flags_mean_what_they_do_in_perf() {
    let sandbox = machines();
    let plan = |args: &str| -> Value {
        let args = args.replace("PID", &std::process::id().to_string());
        on("loopback", sandbox.linesight(&args.replace("DRY", "--dry-run --format json"))).json()
    };
    let cases = [
        ("mem record DRY -p -U --ldlat 64 true", "--phys-data --all-user --ldlat 64 true"),
        (
            "mem -t load -p --data-page-size rec DRY -f -d -W -a",
            "--ops load --phys-data --data-page-size -a",
        ),
        ("mem -C 0 record DRY -e ldlat-loads -c 7 --call-graph fp", "--ops load -C 0 -c 7 -g"),
        ("mem record DRY -F 5 -F 99 -- -p PID sleep 1", "-F 99 -p PID sleep 1"),
        ("mem record DRY --all-u ls -p -- -K", "--all-user ls"),
        ("c2c record DRY -u -l 50 -- -g -a", "--phys-data --all-user --ldlat 50 -g -a"),
        ("c2c rec DRY -p PID", "--phys-data -p PID"),
    ];
    for (perfs, ours) in cases {
        assert_eq!(plan(perfs), plan(&format!("record DRY {ours}")), "{perfs}");
    }
    // Without privilege this is a refusal.
    let outcome = |args| on("loopback", sandbox.linesight(args)).output().unwrap();
    let kernel = outcome("record --dry-run --phys-data --all-kernel");
    assert_ne!(outcome("c2c record --dry-run"), kernel);
    assert_eq!(outcome("c2c record --dry-run -k"), kernel);
    assert_eq!(outcome("mem record --dry-run -p -K"), kernel);
    for stores in ["mem -t store record", "c2c record -e stores"] {
        let args = format!("{stores} --source hardware --dry-run");
        assert!(on("loopback", sandbox.linesight(&args)).exit_with(2).stderr.contains("store"));
    }
    let listed = on("loopback", sandbox.linesight("mem record -e list")).succeed().stdout;
    assert!(listed.starts_with("ldlat-loads  : available"), "{listed}");
}

#[test]
fn c2c_on_the_timer_blames_no_flag_that_was_not_typed() {
    let printed = on("vm", machines().linesight("c2c record --source timer true")).succeed();
    assert!(printed.stderr.contains("no physical addresses"), "{}", printed.stderr);
    assert!(!printed.stderr.contains("--phys-data"), "{}", printed.stderr);
}

#[test]
fn the_command_keeps_its_own_flags_and_status() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.linesight("mem record -o report sh -c");
    let printed = command.args(["echo \"$@\"; exit 3", "sh", "-p", "--", "record"]).exit_with(3);
    assert_eq!(printed.stdout, "-p -- record\n");
    sandbox.linesight("mem -i report report").succeed();
}

#[test]
fn a_flag_that_is_not_supported_names_the_alternative() {
    let sandbox = recorded();
    let cases = [
        ("mem record -b true", "-g records call stacks"),
        ("mem record -e cycles true", "-e list"),
        ("c2c record -- -e cycles true", "linesight stat -e"),
        ("c2c record --aio true", "record with perf"),
        ("mem report --dsos=libc.so.6", "--where dso="),
        ("mem -v report", "standard error"),
        ("mem report -s socket", "The keys are"),
        ("c2c report --stitch-lbr", "-g shows"),
        ("c2c report -g graph,0.5", "-g takes no argument"),
        ("mem report perf.data", "with -i"),
    ];
    for (args, alternative) in cases {
        let message = sandbox.linesight(args).exit_with(2).stderr;
        assert!(message.contains(alternative), "{args}: {message}");
    }
}

#[test]
fn overhead_is_weight_with_none_as_one() {
    let sandbox = recorded();
    let table = printed(&sandbox, "mem rep --stdio -f -n -s mem,snoop -x;");
    let expected = [
        "59.80%;1;Remote Any cache hit;HitM",
        "30.00%;1;Remote RAM hit;None",
        "10.00%;1;L1 hit;None",
        "0.10%;1;L1 hit;N/A",
        "0.10%;1;N/A;N/A",
    ];
    assert_eq!(rows(&table), expected);
    assert!(table.contains("# Total weight : 1000\n"), "{table}");
    let chosen = printed(&sandbox, "mem -C 0-1 report -q -s cpu -x, --percent-limit 30");
    assert_eq!(chosen, "75.00%,1,1\n\n");
    assert_eq!(rows(&printed(&sandbox, "mem report -U")), [""; 0]);
}

#[test]
fn the_usual_keys_are_perfs() {
    let sandbox = recorded();
    let usual = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked";
    let cases = [
        ("report", format!("{usual},local_ins_lat")),
        ("report -s +comm", format!("{usual},local_ins_lat,comm")),
        ("-p report --data-page-size", format!("{usual},phys_daddr,data_page_size")),
        ("-t store report", "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked".into()),
        ("report -T", "mem,snoop,tlb,type".into()),
        ("report -T -s pid", "tid,type".into()),
    ];
    for (args, keys) in cases {
        let table = printed(&sandbox, &format!("mem {args}"));
        assert!(table.contains(&format!("# Sort order   : {keys}\n")), "{args}:\n{table}");
    }
}

#[test]
fn a_dump_has_perfs_columns() {
    let sandbox = recorded();
    let dump = printed(&sandbox, "mem -D -x, report");
    assert!(dump.starts_with("# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL\n"));
    assert_eq!(rows(&dump)[4], "7,7,0x1010,0x8080,0,0x1e05080021,/gone/app:???");
    assert_eq!(
        printed(&sandbox, "mem report -D -p --data-page-size -C 0"),
        "# PID, TID, IP, ADDR, PHYS ADDR, DATA PAGE SIZE, LOCAL WEIGHT, DSRC, SYMBOL\n\
         7 7 0x1010 0x8000 0x0000000000000f00 N/A 100 0x10268100142 /gone/app:???\n"
    );
}

#[test]
fn statistics_count_each_load_once() {
    let statistics = printed(&recorded(), "c2c report --stats");
    let figures = figures(&statistics);
    let expected = [
        ("Total records", "5"),
        ("Load Operations", "3"),
        ("Load Remote HITM", "1"),
        ("Load Remote DRAM", "1"),
        ("Load LLC Misses", "2"),
        ("LLC Misses to Remote cache (HITM)", "50.0%"),
        ("Store L1D Hit", "1"),
        ("Unable to parse data source", "1"),
        ("Total Shared Cache Lines", "1"),
        ("Total Merged records", "2"),
    ];
    assert_eq!(expected.map(|(label, _)| (label, figures[label])), expected);
}

#[test]
fn c2c_gives_the_verdicts_of_sharing_and_a_table_on_request() {
    let sandbox = Sandbox::new();
    let mut built = Built::pebs(&sandbox.path("perf.data"));
    contend(&mut built, 200);
    built.finish();
    let verdicts = printed(&sandbox, "sharing");
    assert!(verdicts.contains("0x8000"), "{verdicts}");
    let statistics = printed(&sandbox, "c2c report --stats");
    assert_eq!(printed(&sandbox, "c2c rep --stdio --show-all"), statistics + &verdicts);
    assert!(printed(&sandbox, "c2c report -d rmt").contains("0x8000"));
    assert!(!printed(&sandbox, "c2c report -d lcl").contains("0x8000"));
    let table = printed(&sandbox, "c2c report -c tid -NN --no-source");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert!(
        rows.iter().any(|row| row.ends_with(&["0x8000", "8", "8", "[unknown]", "1"])),
        "{table}"
    );
}

#[test]
fn each_flag_of_c2c_report_has_its_effect() {
    let sandbox = Sandbox::new();
    let mut built = Built::pebs(&sandbox.path("perf.data"));
    // Both lines of each of 20 pairs.
    for (line, turn) in (0..40).flat_map(|line| (0..200).map(move |turn| (line, turn))) {
        let (thread, word) = (turn % 2, [REMOTE_HITM_LOAD, L1_STORE][turn as usize / 2 % 2]);
        let sample = access(7, 0x8000 + line * 64 + u64::from(thread) * 8, word, 200);
        built.sample(SampleFields { ip: 0x1000, tid: 7 + thread, cpu: thread, ..sample });
    }
    built.finish();
    let report = |flags: &str| printed(&sandbox, &format!("c2c report {flags}"));
    assert_eq!(figures(&report("--stats"))["Total Shared Cache Lines"], "40");
    assert_eq!(figures(&report("--stats --double-cl"))["Total Shared Cache Lines"], "20");
    assert!(report("--show-all").contains("0x89c0") && !report("").contains("0x89c0"));
    assert!(!report("-d peer").contains("0x8000"));
    for (flags, last_columns) in [
        ("--full-symbols", "instruction source"),
        ("--full-symbols --no-source", "line_offset instruction"),
        ("-c pid,dso", "line_offset pid dso"),
        ("-N", "source node"),
        ("-g", "source stack"),
    ] {
        let table = report(flags);
        let titles = table.lines().find(|line| line.contains("line_offset")).unwrap();
        let titles = Vec::from_iter(titles.split_whitespace()).join(" ");
        assert!(titles.ends_with(last_columns), "{flags}: {titles}");
    }
    assert!(sandbox.linesight("c2c report -k gone").exit_with(2).stderr.contains("gone"));
}

/// What perf 6.12 and linesight print for `args`, on each real recording and on a generated one.
fn both(args: &str) -> Vec<(&'static str, String, String)> {
    let (sandbox, shared) = (Sandbox::new(), needed("LINESIGHT_SHARED"));
    let mut generator = sandbox.command(shared.join("tools/synth-recording"));
    generator.args(["perf.data", "--samples", "5000"]).succeed();
    let recordings: [(_, PathBuf); 3] = [
        ("zen4", shared.join("recordings/mem-ibs-zen4-epyc9254-c2c-ring.data")),
        ("skylake", shared.join("recordings/mem-pebs-skylake-sp-2node-weight-struct.data")),
        ("generated", "perf.data".into()),
    ];
    let print = |(name, path)| {
        let mut perf = sandbox.command(needed("PERF_6_12"));
        let perfs = perf.args(args.split(' ')).args(["-f", "-i"]).arg(&path).succeed();
        let ours = sandbox.linesight(args).args(["-f", "-i"]).arg(&path).succeed();
        (name, perfs.stdout, ours.stdout)
    };
    recordings.map(print).into()
}

#[test]
#[ignore = "needs perf 6.12 and the shared recordings"]
fn dumps_agree_with_perf() {
    for (name, perfs, ours) in both("mem report -D -x, -p --data-page-size") {
        assert_eq!(ours.lines().next(), perfs.lines().next());
        // Which of a function's aliases is shown is a matter of taste.
        let sorted = |dump| {
            let rows = rows(dump).into_iter().map(|row| row.split_once(':').unwrap().0);
            let mut rows: Vec<_> = rows.collect();
            rows.sort_unstable();
            rows
        };
        let (ours, perfs) = (sorted(&ours), sorted(&perfs));
        assert!(ours.len() == perfs.len() && !ours.is_empty(), "{name}");
        for (ours, perfs) in ours.into_iter().zip(perfs) {
            let without_binary = |row: &str| row.rsplit_once(',').unwrap().0.to_owned();
            // Without its symbols, perf cannot tell how far the kernel or a module reaches.
            if ours.contains(",0xffffffff") {
                assert_eq!(without_binary(ours), without_binary(perfs), "{name}");
            } else {
                assert_eq!(ours, perfs, "{name}");
            }
        }
    }
}

#[test]
#[ignore = "needs perf 6.12 and the shared recordings"]
fn overheads_agree_with_perf() {
    for keys in ["mem,snoop", "local_weight"] {
        for (name, perfs, ours) in both(&format!("mem report --stdio -s {keys}")) {
            let words = |table: &str| {
                let totals = table.lines().filter(|line| line.starts_with("# Total weight"));
                let lines = rows(table).into_iter().chain(totals);
                let lines = lines.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "));
                // Where no latency was measured, perf prints one of 0.
                let lines = lines.map(|row| {
                    row.strip_suffix(" 0").map_or(row.clone(), |it| format!("{it} N/A"))
                });
                let mut lines: Vec<_> = lines.collect();
                lines.sort_unstable();
                lines
            };
            assert_eq!(words(&ours), words(&perfs), "{keys} of {name}");
        }
    }
}

#[test]
#[ignore = "needs perf 6.12 and the shared recordings"]
fn statistics_differ_from_perfs_only_on_purpose() {
    for (name, perfs, ours) in both("c2c report --stats") {
        let (perfs, ours) = (figures(&perfs), figures(&ours));
        assert!(ours.keys().eq(perfs.keys()), "{ours:?}");
        let number = |figures: &BTreeMap<_, &str>, label| figures[label].parse::<u64>().unwrap();
        let hitm = |of| number(of, "Load Local HITM") + number(of, "Load Remote HITM");
        assert_eq!(hitm(&ours), hitm(&perfs), "{name}");
        let on_purpose: &[&str] = match name {
            // Another core complex of the same node is not remote.
            "zen4" => &["HITM", "LLC"],
            "skylake" => &["LLC Misses to"],
            _ => {
                let twice = number(&ours, "Load Remote DRAM") + number(&ours, "Load Remote HITM");
                assert_eq!(number(&perfs, "Load Remote DRAM"), twice);
                &["Remote DRAM", "LLC Misses", "Exclusive"]
            }
        };
        for (label, figure) in &ours {
            let differs = on_purpose.iter().any(|part| label.contains(part))
                || *label == "No Page Map Rejects" && name != "generated";
            assert!(differs || *figure == perfs[label], "{label} of {name}: {figure}");
        }
    }
}
