//! Synopsys ARC, from `arch/arc/kernel/perf_event.c`.

use super::{EventMap, Fit, Meaning, Row, map, nothing};

/// ARC's conditions have fixed names, whose numbers the kernel looks up at boot.
const fn condition(
    fit: Fit,
    name: &'static str,
    native: &'static str,
    counts: &'static str,
) -> Row {
    (name, Meaning { native: Some(native), ..nothing(fit, counts) })
}

pub(crate) static ARC: EventMap = map(4, &[CONDITIONS]);

#[rustfmt::skip]
const CONDITIONS: &[Row] = &[
    condition(Fit::Exact, "cycles", "crun", "cycles outside halt"),
    condition(Fit::Exact, "instructions", "iall", "every instruction"),
    condition(Fit::Approximate, "cache-references", "imemrdc",
        "cached loads, at the L1; stores are left out"),
    condition(Fit::Approximate, "cache-misses", "dclm",
        "loads that missed the L1 data cache; stores are left out"),
    condition(Fit::Approximate, "branches", "ijmptak", "taken branches only"),
    condition(Fit::Exact, "branch-misses", "bpmp", "mispredicted branches (`bpfail` on ARC 700)"),
    condition(Fit::Approximate, "bus-cycles", "crun",
        "core cycles: the same counter as `cycles` and `ref-cycles`"),
    condition(Fit::Approximate, "stalled-cycles-frontend", "bflush",
        "pipeline flushes, as after a misprediction; instruction cache misses are left out"),
    condition(Fit::Approximate, "stalled-cycles-backend", "bstall",
        "all pipeline stalls, of any stage; instruction cache misses are left out"),
    condition(Fit::Approximate, "ref-cycles", "crun",
        "core cycles, which follow the clock rate: the same counter as `cycles` and `bus-cycles`"),
    condition(Fit::Exact, "L1-dcache-loads", "imemrdc", "loads from cached memory"),
    condition(Fit::Exact, "L1-dcache-load-misses", "dclm", "loads that missed the data cache"),
    condition(Fit::Exact, "L1-dcache-stores", "imemwrc", "stores to cached memory"),
    condition(Fit::Exact, "L1-dcache-store-misses", "dcsm", "stores that missed the data cache"),
    condition(Fit::Approximate, "L1-icache-loads", "iall", "instructions, not fetches"),
    condition(Fit::Exact, "L1-icache-load-misses", "icm", "misses of the instruction cache"),
    condition(Fit::Approximate, "dTLB-loads", "imemrdc",
        "loads from cached memory; uncached loads are left out"),
    condition(Fit::Approximate, "dTLB-load-misses", "edtlb",
        "data TLB misses of loads and stores together"),
    condition(Fit::Exact, "iTLB-load-misses", "eitlb", "instruction TLB misses"),
    condition(Fit::Approximate, "branch-loads", "ijmptak", "taken branches only"),
    condition(Fit::Exact, "branch-load-misses", "bpmp",
        "mispredicted branches (`bpfail` on ARC 700)"),
];
