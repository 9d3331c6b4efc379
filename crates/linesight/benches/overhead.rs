//! Times real programs alone and under `linesight run`, and prints a Markdown table.
//! `docs/accuracy.md` has the method and the results.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use linesight_perfdata::additions::machine::Machine;
use linesight_perfdata::{Record, Recording};

#[derive(Parser)]
struct Args {
    /// Only the programs whose names contain one of these
    names: Vec<String>,
    /// How many times to run each program, alone and profiled in turn
    #[arg(long, default_value_t = 5, value_parser = 1..)]
    runs: i64,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Shell commands, which run in a scratch folder with `$W` for `workloads/`.
struct Program {
    name: &'static str,
    /// It is left out if this fails.
    prepare: &'static str,
    run: &'static str,
}

const PROGRAMS: [Program; 16] = [
    Program {
        name: "SQLite",
        prepare: "sqlite3 -version && for i in 1 2 3 4; do echo .open; cat $W/allocate.sql; done > 4.sql",
        run: "sqlite3 :memory: '.read 4.sql'",
    },
    Program { name: "Lua, building trees", prepare: "lua5.4 -v", run: "lua5.4 $W/trees.lua" },
    Program { name: "xz", prepare: "xz -V && seq 1500000 > numbers", run: "xz -c -T1 numbers" },
    Program { name: "C++ maps", prepare: "c++ -O2 -g $W/maps.cpp -o maps", run: "./maps" },
    Program {
        name: "LevelDB, two threads",
        prepare: "c++ -O2 -g $W/leveldb.cpp -pthread -lleveldb -o leveldb && ./leveldb db fill",
        run: "./leveldb db",
    },
    Program {
        name: "CPython",
        prepare: "python3 -V",
        run: "sh -c 'python3 $W/allocate.py && python3 $W/allocate.py'",
    },
    Program {
        name: "Perl, a hash of lists",
        prepare: "perl -v",
        run: "perl -e 'push @{$h{$_ * 7919 % 1000003}}, \"v$_\" for 1 .. 5e6'",
    },
    Program {
        name: "sort, two threads",
        prepare: "seq 8000000 | rev > lines",
        run: "sort --parallel=2 -S 1G lines",
    },
    Program {
        name: "The C++ compiler",
        prepare: "echo '#include <regex>\nbool f(char *s) { return regex_match(s, std::regex(s)); }' > r.cpp",
        run: "c++ -O2 -c r.cpp",
    },
    // Do not tune to the next five. They show whether the figures hold for other programs.
    Program { name: "bzip2", prepare: "bzip2 -h && seq 14000000 > many", run: "bzip2 -c many" },
    Program {
        name: "jq, grouping",
        prepare: "jq -V",
        run: "jq -n '[range(600000) | {id: ., key: (. * 7919 % 5003)}] | group_by(.key) | length'",
    },
    Program {
        name: "gawk, counting",
        prepare: "gawk -V && seq 8000000 | rev > lines",
        run: "gawk '{ seen[substr($1, 1, 6)]++ } END { print length(seen) }' lines",
    },
    Program {
        name: "Ruby, sorting strings",
        prepare: "ruby -v",
        run: "ruby -e 'p (1..6000000).map { |n| (n * 7919).to_s(36) }.sort.tally.size'",
    },
    Program {
        name: "PHP, a hash of arrays",
        prepare: "php -v",
        run: "php -d memory_limit=-1 -r 'for ($i = 0; $i < 5e7; $i++) $h[$i * 7919 % 999983][] = $i;'",
    },
    // These are the worst case, and no real programs: they do little but allocate.
    Program {
        name: "Churn: small vectors",
        prepare: "c++ -O2 -g $W/blind/mesh_patches.cpp -o mesh",
        run: "./mesh",
    },
    Program {
        name: "Churn: binary trees",
        prepare: "cc -O2 -g $W/trees.c -o trees",
        run: "./trees",
    },
];

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let folder = folder.path();
    println!("| Program | Alone | Added by `run` | Of that, while it runs | Ticks in the shim |");
    println!("|---|--:|--:|--:|--:|");
    for Program { name, prepare, run } in PROGRAMS {
        if !args.names.is_empty() && !args.names.iter().any(|it| name.contains(it)) {
            continue;
        }
        if seconds(prepare, folder).is_err() {
            eprintln!("{name} is left out, because this failed: {prepare}");
            continue;
        }
        let mut pairs = Vec::new();
        for _ in 0..args.runs {
            let alone = seconds(&format!("exec {run}"), folder)?;
            let whole = seconds(&format!("exec \"$LINESIGHT\" run -- {run}"), folder)?;
            let recording = Recording::open(&folder.join("perf.data"))?;
            let totals = Machine::read(&recording).and_then(|it| it.totals).context("no totals")?;
            let running = totals.wall.as_secs_f64();
            pairs.push(Pair { alone, whole, running, in_shim: shim_share(&recording) });
        }
        let median = |figure: fn(&Pair) -> f64| {
            let mut figures = Vec::from_iter(pairs.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        println!(
            "| {name} | {:.1} s | {:.0}% | {:.0}% | {:.1}% |",
            median(|it| it.alone),
            median(|it| it.whole / it.alone - 1.0) * 100.0,
            median(|it| it.running / it.alone - 1.0) * 100.0,
            median(|it| it.in_shim) * 100.0,
        );
    }
    Ok(())
}

/// One run alone and the profiled one after it, in seconds.
struct Pair {
    alone: f64,
    whole: f64,
    /// Up to the end of the program.
    running: f64,
    /// The part of the ticks' time.
    in_shim: f64,
}

fn seconds(script: &str, folder: &Path) -> anyhow::Result<f64> {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
    shell.env("W", Path::new(env!("CARGO_MANIFEST_DIR")).join("../../workloads"));
    shell.env("LINESIGHT", env!("CARGO_BIN_EXE_linesight")).env_remove("DEBUGINFOD_URLS");
    let start = Instant::now();
    ensure!(shell.status()?.success(), "`{script}` failed");
    Ok(start.elapsed().as_secs_f64())
}

fn shim_share(recording: &Recording) -> f64 {
    let mut shims = HashMap::<u32, Range<u64>>::new();
    for timed in recording.side_band() {
        if let Record::Mmap(map) = timed.record
            && map.executable
            && String::from_utf8_lossy(map.path).contains("/linesight-heap-")
        {
            shims.insert(map.pid, map.start..map.start + map.len);
        }
    }
    let is_tick = |event: usize| recording.events()[event].name.as_deref() == Some("cpu-clock:u");
    let (mut all, mut in_shim) = (0, 0);
    let samples = recording.chunks().iter().flat_map(|chunk| recording.samples(chunk));
    for tick in samples.filter(|sample| is_tick(sample.event())) {
        let (shim, period) =
            (tick.pid().and_then(|pid| shims.get(&pid)), tick.period().unwrap_or(0));
        all += period;
        in_shim +=
            period * u64::from(shim.zip(tick.ip()).is_some_and(|(shim, ip)| shim.contains(&ip)));
    }
    in_shim as f64 / all as f64
}
