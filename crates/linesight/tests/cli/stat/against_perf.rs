//! Attrs, columns and counts, compared with those of perf 6.12.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{counts, fields, members, stand_in_pmu, with_touch};
use crate::harness::{Finish, Sandbox, live, needed};

#[rustfmt::skip]
const EVENTS: &[(&str, &[&str])] = &[
    ("vm", &[
        "task-clock", "cpu-clock:u", "cs,migrations", "faults:k", "minor-faults,major-faults",
        "alignment-faults,emulation-faults,cgroup-switches,dummy", "software/config=2/",
    ]),
    ("skylake", &[
        "cycles", "cpu-cycles:u", "instructions:k", "branches:uk", "branch-misses:h", "cycles:G",
        "cycles:H", "cycles:uG", "cycles:I", "cycles:pp", "cycles:kp", "cycles:P", "cycles:D",
        "cycles:e", "cache-references,cache-misses", "bus-cycles,ref-cycles",
        "idle-cycles-frontend,stalled-cycles-backend", "L1-dcache-loads", "l1d-write-miss",
        "L1-icache-load-misses", "LLC-prefetches", "L2-misses", "dTLB-store-misses", "i-tlb",
        "bpu-read-miss", "node-stores:u", "r1a8", "r20d1:u", "cpu/r1a8/", "cpu/cycles/k",
        "cpu/L1-dcache-load-misses/", "cpu/event=0x3c,cmask=1,inv/", "cpu/event=14,edge=1,name=x/u",
        "cpu/config=0x1b7,config1=0x10001/", "cpu/event=0xb7,umask=1,offcore_rsp=0x3fbfc00001/",
        "cpu/event=0xc0,period=1000/", "mem-stores", "cpu/mem-loads/pp", "{cycles,instructions}",
        "{cycles:k,faults}:u", "{cycles,branches}:D", "{cycles:G,branches}:k",
        "uncore_imc_0/cas_count_read/", "uncore_imc/event=4,umask=0xc/", "cas_count_read",
    ]),
    ("sapphirerapids", &["{cpu/mem-loads-aux/,cpu/mem-loads/}:u"]),
    ("alderlake", &[
        "cycles", "LLC-load-misses:u", "cpu_atom/instructions/", "cpu_core/event=0xd1,umask=0x20/",
        "mem-stores", "r1a8", "{cycles,instructions}",
    ]),
    ("zen4", &["cpu/event=0x28f,umask=3/", "ibs_op/cnt_ctl=1,l3missonly/", "ibs_op//"]),
    ("power10", &["cpu/mem-loads/", "r600f4"]),
    ("neoverse", &["l1d_cache_refill", "armv8_pmuv3_0/event=0x13/u", "cache-misses"]),
];

const NUMBERS: [&str; 5] = ["type", "config", "config1", "config2", "precise_ip"];
const FLAGS: [&str; 9] = [
    "exclude_user",
    "exclude_kernel",
    "exclude_hv",
    "exclude_idle",
    "exclude_host",
    "exclude_guest",
    "pinned",
    "exclusive",
    "inherit",
];

fn perf(sandbox: &Sandbox, args: &str) -> Command {
    let mut perf = sandbox.command(needed("PERF_6_12"));
    perf.args(args.split_whitespace()).env("LC_ALL", "C");
    perf
}

fn machine(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .command(needed("LINESIGHT_SHARED").join("tools/fake-sysfs"))
        .args([name, "sys"])
        .succeed();
    sandbox
}

/// The attrs in the output of `perf stat -vv`, less perf's probes of itself, as we print them.
fn perfs_attrs(log: &str) -> Vec<String> {
    let blocks = log.split("perf_event_attr:").skip(1);
    let attr = |block: &str| {
        let lines = block.lines().skip(1).take_while(|line| !line.starts_with('-'));
        let pairs = lines.map(|line| {
            let line = line.rsplit(", ").next().unwrap().replace(" }", "");
            let mut words = line.split_whitespace().map(str::to_owned);
            (words.next().unwrap(), words.next().unwrap())
        });
        let pairs: BTreeMap<_, _> = pairs.collect();
        let number = |key: &str| match pairs.get(key).map_or("0", String::as_str) {
            "0" if key.starts_with("config") => "0x0".to_owned(),
            number => number.to_owned(),
        };
        let flags = FLAGS.map(|key| pairs.contains_key(key).to_string());
        [&NUMBERS.map(number)[..], &flags].concat().join(" ")
    };
    blocks.filter(|block| !block.contains("open: pid 0 ")).map(attr).collect()
}

/// Our attrs and perf's, sorted. perf runs on the stand-in PMU, or it would stop at a group's leader
/// and not believe in a hybrid.
fn both(sandbox: &Sandbox, on_pmu: &impl Fn(Command) -> Command, events: &str) -> [Vec<String>; 2] {
    let ours = on_pmu(sandbox.linesight(&format!("stat --dry-run -j -e {events} true"))).json();
    let log = on_pmu(perf(sandbox, &format!("stat -vv -e {events} true"))).succeed().stderr;
    let mut both = [members(&ours, &[&NUMBERS[..], &FLAGS].concat()), perfs_attrs(&log)];
    both.iter_mut().for_each(|attrs| attrs.sort());
    both
}

#[test]
#[ignore = "needs perf 6.12 and the shared folder"]
fn attrs_equal_perfs() {
    let mut differences = Vec::new();
    for (name, lists) in EVENTS {
        let sandbox = machine(name);
        let on_pmu = stand_in_pmu(&sandbox);
        for events in *lists {
            let [ours, perfs] = both(&sandbox, &on_pmu, events);
            if ours != perfs || ours.is_empty() {
                differences.push(format!("{name} {events}\n  ours {ours:?}\n  perf {perfs:?}"));
            }
        }
        // perf ORs a term into an alias's value, which turns 30 into 31.
        if *name == "skylake" {
            let [ours, perfs] = both(&sandbox, &on_pmu, "cpu/mem-loads,ldlat=30/");
            assert_eq!(ours, [perfs[0].replace("0x1f", "0x1e")]);
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// The distinct kinds of line in `-x,` or `-j` output: keys, types, words and decimal places, with
/// the digits and the rate's prefix taken out.
fn shapes(output: &str) -> Vec<String> {
    let shape = |text: &str| {
        let text = text.trim().replace(|c: char| c.is_ascii_digit(), "0");
        let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        let mut whole: Vec<char> = whole.chars().collect();
        whole.dedup_by(|a, b| *a == '0' && *b == '0');
        let text = String::from_iter(whole) + fraction;
        if text.contains("/sec") { "rate".to_owned() } else { text }
    };
    let lines = output.lines().filter(|line| line.contains(',') && !line.contains("<not counted>"));
    let mut shapes: Vec<String> = lines
        .map(|line| {
            assert!(
                !line.starts_with('{') || serde_json::from_str::<Value>(line).is_ok(),
                "{line}"
            );
            line.split(',').map(shape).collect::<Vec<_>>().join(",")
        })
        .collect();
    shapes.sort();
    shapes.dedup();
    assert!(!shapes.is_empty(), "{output}");
    shapes
}

/// Rewrites a `perf stat record` of one process as if it had counted CPU 0, since perf splits by
/// CPU only what it counted CPU-wide.
fn move_to_cpu_0(file: &mut [u8]) {
    const CPU_MAP: u64 = 74;
    const STAT: u64 = 76;
    let number = |file: &[u8], at: usize, size: usize| {
        file[at..at + size].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let mut at = number(file, 40, 8) as usize;
    let end = at + number(file, 48, 8) as usize;
    while at < end {
        match number(file, at, 4) {
            CPU_MAP => file[at + 12..at + 14].fill(0),
            STAT => file[at + 16..at + 20].fill(0),
            _ => {}
        }
        at += number(file, at + 6, 2) as usize;
    }
}

#[test]
#[ignore = "needs perf 6.12"]
fn columns_and_keys_equal_perfs_in_every_mode() {
    let (_live, sandbox) = (live(), with_touch());
    let events = "-e task-clock,faults";
    sandbox.command("mkfifo").arg("pipe").succeed();
    for style in ["-x,", "-j"] {
        let ours =
            |flags: &str| sandbox.linesight(&format!("stat {style} {events} {flags}")).succeed();
        // With -I, perf prints nothing for a command that ends before it looks.
        for flags in ["true", "-r 2 true", "-I 900 sleep 0.5", "-r 2 -I 900 sleep 0.5"] {
            let perfs = perf(&sandbox, &format!("stat {style} {events} {flags}")).succeed();
            assert_eq!(shapes(&ours(flags).stderr), shapes(&perfs.stderr), "{style} {flags}");
        }
        for interval in ["", "-I 900"] {
            perf(&sandbox, &format!("stat record -o counts {events} {interval} sleep 0.5"))
                .succeed();
            let mut file = fs::read(sandbox.path("counts")).unwrap();
            move_to_cpu_0(&mut file);
            fs::write(sandbox.path("counts"), file).unwrap();
            for mode in ["-A", "--per-core", "--per-socket", "--per-node"] {
                let perfs =
                    perf(&sandbox, &format!("stat {style} report -i counts {mode}")).succeed();
                let ours = ours(&format!("{mode} {interval} true"));
                // perf's replay of intervals lacks the wall time for task-clock's metric.
                let [ours, perfs] = [ours, perfs].map(|printed| {
                    let lines = shapes(&printed.stderr).into_iter();
                    lines
                        .filter(|line| interval.is_empty() || line.contains("faults"))
                        .collect::<Vec<_>>()
                });
                assert_eq!(ours, perfs, "{style} {mode} {interval}");
            }
        }
        // `cat` ends only once the counted shell has run, however busy the machine is.
        let mut busy =
            sandbox.command("sh").args(["-c", "while :; do true > pipe; done"]).spawn().unwrap();
        let flags = format!("--per-thread -p {} cat pipe", busy.id());
        let outputs = [sandbox.linesight(""), perf(&sandbox, "")].map(|mut stat| {
            stat.args(format!("stat {style} {events} {flags}").split(' ')).output()
        });
        busy.kill().and_then(|()| busy.wait()).unwrap();
        let [ours, perfs] = outputs.map(|it| shapes(&String::from_utf8_lossy(&it.unwrap().stderr)));
        assert_eq!(ours, perfs, "{style} --per-thread");
    }
}

fn assert_counts_agree(sandbox: &Sandbox, args: &str) {
    let ours = sandbox.linesight(args).succeed().stderr;
    let perfs = perf(sandbox, args).succeed().stderr;
    // A hybrid has a row for each type of core, and one may not have run.
    let total = |text: &str| counts(&text.replace("<not counted>", "0")).iter().sum::<f64>();
    assert!((total(&ours) / total(&perfs) - 1.0).abs() < 0.02, "{ours}\n{perfs}");
}

#[test]
#[ignore = "needs perf 6.12"]
fn software_counts_agree_with_perfs() {
    let sandbox = with_touch();
    for event in ["page-faults", "minor-faults:u", "{faults,major-faults}"] {
        assert_counts_agree(&sandbox, &format!("stat -x, -e {event} ./touch"));
    }
}

#[test]
#[ignore = "needs perf 6.12"]
fn hardware_counts_agree_with_perfs() {
    let (_live, sandbox) = (live(), with_touch());
    let probe = "stat -x, -e instructions:u true";
    if fields(&perf(&sandbox, probe).succeed().stderr)[0][0] == "<not supported>" {
        eprintln!("this machine has no hardware counters, so there are no counts to compare");
        assert_eq!(fields(&sandbox.linesight(probe).succeed().stderr)[0][0], "<not supported>");
        return;
    }
    for event in ["instructions:u", "branches:u"] {
        assert_counts_agree(&sandbox, &format!("stat -x, --no-scale -e {event} ./touch"));
    }
}
