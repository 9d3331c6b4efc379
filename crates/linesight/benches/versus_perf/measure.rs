//! The wall time and peak memory of a command.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use wait4::Wait4;

/// Runs are repeated until they have taken this long in all.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_RUNS: usize = 21;

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    /// Over all threads, in the kernel too.
    pub cpu_seconds: f64,
    /// Peak resident memory, the mapped recording included.
    pub megabytes: f64,
}

/// `program` with `args` split at spaces, in `folder`, with its output thrown away.
pub fn command(program: &Path, args: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(args.split(' ')).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
    command.env("PERF_BUILDID_DIR", folder.join("build-ids")).env_remove("DEBUGINFOD_URLS");
    command
}

/// The median run by wall time.
pub fn median(mut command: Command) -> anyhow::Result<Measured> {
    let (mut runs, start) = (Vec::new(), Instant::now());
    while runs.is_empty() || start.elapsed() < PATIENCE && runs.len() < MOST_RUNS {
        let start = Instant::now();
        let used = command.spawn()?.wait4()?;
        ensure!(used.status.success(), "{command:?} failed: {}", used.status);
        let megabytes = used.rusage.maxrss as f64 / 1e6;
        let cpu_seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        runs.push(Measured { seconds: start.elapsed().as_secs_f64(), cpu_seconds, megabytes });
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(runs[runs.len() / 2])
}

/// The seconds of one run, and its most megabytes that are not a mapped file. The kernel keeps no
/// peak of those.
pub fn own_memory(mut command: Command) -> anyhow::Result<(f64, f64)> {
    let (start, mut child, done) = (Instant::now(), command.spawn()?, AtomicBool::new(false));
    let status = format!("/proc/{}/status", child.id());
    let anonymous = || {
        let status = fs::read_to_string(&status).ok()?;
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let ticks = std::iter::from_fn(|| {
                (!done.load(Ordering::Relaxed)).then(|| thread::sleep(Duration::from_millis(5)))
            });
            ticks.filter_map(|()| anonymous()).max().unwrap_or(0)
        });
        let exit = child.wait();
        let seconds = start.elapsed().as_secs_f64();
        done.store(true, Ordering::Relaxed);
        ensure!(exit?.success(), "{command:?} failed");
        Ok((seconds, watcher.join().unwrap_or(0) as f64 * 1024.0 / 1e6))
    })
}
