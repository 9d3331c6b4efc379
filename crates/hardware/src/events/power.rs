//! IBM POWER, from `arch/powerpc/perf/power*-pmu.c`.

use super::{EventMap, Row, exact, hits, map, rejected, rough};

pub(crate) static POWER7: EventMap = map(4, &[EVERY_FAMILY, P7_AND_P8, P7]);

pub(crate) static POWER8: EventMap = map(4, &[EVERY_FAMILY, P7_AND_P8, SINCE_P8, P8]);

pub(crate) static POWER9: EventMap = map(4, &[EVERY_FAMILY, SINCE_P8, P9]);

/// POWER10 from its second revision on.
pub(crate) static POWER10: EventMap = map(4, &[EVERY_FAMILY, SINCE_P8, P10]);

const L1_LOADS: &str = "loads that looked in the L1, not in the last level";
const L1_MISSES: &str = "loads that missed the L1, not the last level";
const L2_STORES: &str = "stores that reached the L2, not the L3";
const L2_STORE_MISSES: &str = "stores that missed the L2; the L3 may still have the line";
const L3_HITS: &str = "only the demand loads that hit the L3; `LLC-load-misses` is not part of it";
const FINISHED_BRANCHES: &str = "branches that executed, even on a path that was then discarded";

#[rustfmt::skip]
const EVERY_FAMILY: &[Row] = &[
    exact("cycles", "PM_CYC", 0x1e, "processor cycles"),
    exact("instructions", "PM_INST_CMPL", 0x2, "completed instructions"),
    exact("L1-dcache-store-misses", "PM_ST_MISS_L1", 0x300f0, "stores that missed the L1"),
    rough("dTLB-load-misses", "PM_DTLB_MISS", 0x300fc,
        "data TLB misses of loads and stores together"),
    exact("iTLB-load-misses", "PM_ITLB_MISS", 0x400fc, "instruction TLB misses"),
    rejected("dTLB-stores"),
    rejected("dTLB-store-misses"),
    rejected("dTLB-prefetches"),
    rejected("dTLB-prefetch-misses"),
    rejected("node-loads"),
    rejected("node-load-misses"),
    rejected("node-stores"),
    rejected("node-store-misses"),
    rejected("node-prefetches"),
    rejected("node-prefetch-misses"),
];

#[rustfmt::skip]
const P7_AND_P8: &[Row] = &[
    rough("branches", "PM_BRU_FIN", 0x10068, FINISHED_BRANCHES),
    rough("branch-loads", "PM_BRU_FIN", 0x10068, FINISHED_BRANCHES),
    exact("stalled-cycles-frontend", "PM_GCT_NOSLOT_CYC", 0x100f8,
        "cycles in which the thread had no instruction in flight"),
    exact("stalled-cycles-backend", "PM_CMPLU_STALL", 0x4000a,
        "cycles with instructions in flight of which none completed"),
    exact("L1-dcache-prefetches", "PM_L1_PREF", 0xd8b8, "prefetches into the L1"),
];

#[rustfmt::skip]
const P7: &[Row] = &[
    rough("cache-references", "PM_LD_REF_L1", 0xc880, L1_LOADS),
    rough("cache-misses", "PM_LD_MISS_L1", 0x400f0, L1_MISSES),
    exact("branch-misses", "PM_BR_MPRED", 0x400f6, "mispredicted branches"),
    exact("L1-dcache-loads", "PM_LD_REF_L1", 0xc880, "loads that looked in the L1"),
    exact("L1-dcache-load-misses", "PM_LD_MISS_L1", 0x400f0, "loads that missed the L1"),
    exact("L1-icache-load-misses", "PM_L1_ICACHE_MISS", 0x200fc,
        "demand fetches that missed the L1"),
    exact("L1-icache-prefetches", "PM_IC_PREF_REQ", 0x408a, "requests to prefetch code"),
    rough("LLC-loads", "PM_L2_LD", 0x16080, "loads that reached the L2, not the L3"),
    rough("LLC-load-misses", "PM_L2_LD_MISS", 0x26080,
        "loads that missed the L2; the L3 may still have the line"),
    rough("LLC-stores", "PM_L2_ST", 0x16082, L2_STORES),
    rough("LLC-store-misses", "PM_L2_ST_MISS", 0x26082, L2_STORE_MISSES),
    exact("branch-load-misses", "PM_BR_MPRED", 0x400f6,
        "mispredicted branches, the same as `branch-misses`"),
];

#[rustfmt::skip]
const SINCE_P8: &[Row] = &[
    exact("branch-misses", "PM_BR_MPRED_CMPL", 0x400f6,
        "completed branches that were mispredicted"),
    hits("L1-icache-loads", "PM_INST_FROM_L1", 0x4080, "only the fetches that hit the L1"),
    exact("L1-icache-load-misses", "PM_L1_ICACHE_MISS", 0x200fd,
        "demand fetches that missed the L1"),
    rough("L1-icache-stores", "PM_L1_DEMAND_WRITE", 0x408c,
        "code written into the L1 after a miss, not store instructions"),
    hits("LLC-loads", "PM_DATA_FROM_L3", 0x4c042, L3_HITS),
    exact("LLC-load-misses", "PM_DATA_FROM_L3MISS", 0x300fe,
        "demand loads served from beyond the core's own L3"),
    exact("branch-load-misses", "PM_BR_MPRED_CMPL", 0x400f6,
        "completed branches that were mispredicted"),
];

#[rustfmt::skip]
const P8: &[Row] = &[
    rough("cache-references", "PM_LD_REF_L1", 0x100ee, L1_LOADS),
    rough("cache-misses", "PM_LD_MISS_L1", 0x3e054, L1_MISSES),
    exact("L1-dcache-loads", "PM_LD_REF_L1", 0x100ee, "loads that looked in the L1"),
    exact("L1-dcache-load-misses", "PM_LD_MISS_L1", 0x3e054, "loads that missed the L1"),
    exact("L1-icache-prefetches", "PM_IC_PREF_WRITE", 0x408e,
        "prefetched code written into the L1"),
    rough("LLC-stores", "PM_L2_ST", 0x17080, L2_STORES),
    rough("LLC-store-misses", "PM_L2_ST_MISS", 0x17082, L2_STORE_MISSES),
    exact("LLC-prefetches", "PM_L3_PREF_ALL", 0x4e052,
        "prefetches into the L3, for loads and stores"),
];

#[rustfmt::skip]
const P9: &[Row] = &[
    rough("cache-references", "PM_LD_REF_L1", 0x100fc, L1_LOADS),
    rough("cache-misses", "PM_LD_MISS_L1_FIN", 0x2c04e, L1_MISSES),
    exact("branches", "PM_BR_CMPL", 0x4d05e, "completed branches"),
    exact("stalled-cycles-frontend", "PM_ICT_NOSLOT_CYC", 0x100f8,
        "cycles in which the thread had no instruction in flight"),
    exact("stalled-cycles-backend", "PM_CMPLU_STALL", 0x1e054,
        "cycles with instructions in flight of which none completed"),
    exact("L1-dcache-loads", "PM_LD_REF_L1", 0x100fc, "loads that looked in the L1"),
    exact("L1-dcache-load-misses", "PM_LD_MISS_L1_FIN", 0x2c04e,
        "finished loads that missed the L1"),
    exact("L1-dcache-prefetches", "PM_L1_PREF", 0x20054, "prefetches into the L1"),
    exact("L1-icache-prefetches", "PM_IC_PREF_WRITE", 0x488c,
        "prefetched code written into the L1"),
    exact("LLC-prefetches", "PM_L3_PREF_ALL", 0x4e052,
        "prefetches into the L3, for loads and stores"),
    exact("branch-loads", "PM_BR_CMPL", 0x4d05e, "completed branches, the same as `branches`"),
];

#[rustfmt::skip]
const P10: &[Row] = &[
    exact("cycles", "PM_CYC", 0x600f4, "processor cycles"),
    exact("instructions", "PM_INST_CMPL", 0x500fa, "completed instructions"),
    rough("cache-references", "PM_LD_REF_L1", 0x100fc, L1_LOADS),
    rough("cache-misses", "PM_LD_DEMAND_MISS_L1_FIN", 0x400f0, L1_MISSES),
    rough("branches", "PM_BR_FIN", 0x2f04a, FINISHED_BRANCHES),
    rough("branch-misses", "PM_MPRED_BR_FIN", 0x3e098,
        "mispredicted branches that executed, even on a path that was then discarded"),
    exact("L1-dcache-loads", "PM_LD_REF_L1", 0x100fc, "loads that looked in the L1"),
    exact("L1-dcache-load-misses", "PM_LD_MISS_L1", 0x3e054, "loads that missed the L1"),
    rough("L1-dcache-prefetches", "PM_LD_PREFETCH_CACHE_LINE_MISS", 0x1002c,
        "only the prefetches that had to fetch their line"),
    exact("L1-icache-load-misses", "PM_L1_ICACHE_MISS", 0x200fc,
        "demand fetches that missed the L1"),
    rough("L1-icache-stores", "PM_INST_FROM_L1MISS", 0x3f_0000_0001_c040,
        "code reloaded into the L1 after a miss, not store instructions"),
    exact("L1-icache-prefetches", "PM_IC_PREF_REQ", 0x40a0, "requests to prefetch code"),
    hits("LLC-loads", "PM_DATA_FROM_L3", 0x13_4000_0001_c040, L3_HITS),
    rough("LLC-stores", "PM_L2_ST", 0x100_0004_6080, L2_STORES),
    rough("LLC-store-misses", "PM_L2_ST_MISS", 0x26880, L2_STORE_MISSES),
    rough("LLC-prefetches", "PM_L3_PF_MISS_L3", 0x1000_0001_6080,
        "only the L3 prefetches that missed"),
    exact("branch-loads", "PM_BR_CMPL", 0x4d05e, "completed branches"),
];
