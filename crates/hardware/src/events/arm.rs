//! The common events of Arm's PMUv3, from `drivers/perf/arm_pmuv3.c`.
//!
//! A core may leave any of them out, and the kernel fills a few more cells on some older cores.

use super::{EventMap, Row, exact, map, rough};

pub(crate) static ARMV8: EventMap = map(4, &[COMMON]);

#[rustfmt::skip]
const COMMON: &[Row] = &[
    exact("cycles", "CPU_CYCLES", 0x11, "core cycles"),
    exact("instructions", "INST_RETIRED", 0x08, "retired instructions"),
    rough("cache-references", "L1D_CACHE", 0x04,
        "accesses to the L1 data cache, not the last level"),
    rough("cache-misses", "L1D_CACHE_REFILL", 0x03,
        "refills of the L1 data cache, not misses of the last level"),
    exact("branches", "BR_RETIRED", 0x21,
        "retired branches; a core without this event counts writes to the PC (0xc)"),
    rough("branch-misses", "BR_MIS_PRED", 0x10,
        "branches mispredicted or not predicted, even on a path that was then discarded"),
    exact("bus-cycles", "BUS_CYCLES", 0x1d, "cycles of the core's memory interface"),
    exact("stalled-cycles-frontend", "STALL_FRONTEND", 0x23,
        "cycles that issued nothing for want of instructions"),
    exact("stalled-cycles-backend", "STALL_BACKEND", 0x24,
        "cycles that issued nothing because the back end was full"),
    rough("L1-dcache-loads", "L1D_CACHE", 0x04, "loads and stores together"),
    rough("L1-dcache-load-misses", "L1D_CACHE_REFILL", 0x03,
        "L1 refills for loads and stores together"),
    exact("L1-icache-loads", "L1I_CACHE", 0x14, "fetches from the L1 instruction cache"),
    exact("L1-icache-load-misses", "L1I_CACHE_REFILL", 0x01,
        "refills of the L1 instruction cache"),
    rough("LLC-loads", "LL_CACHE_RD", 0x36,
        "reads of the level that firmware calls the last: the system cache or the cluster's"),
    rough("LLC-load-misses", "LL_CACHE_MISS_RD", 0x37,
        "read misses in the level that firmware calls the last"),
    rough("dTLB-loads", "L1D_TLB", 0x25, "lookups of loads and stores together"),
    rough("dTLB-load-misses", "L1D_TLB_REFILL", 0x05,
        "first-level misses of loads and stores, even those that the second level serves"),
    exact("iTLB-loads", "L1I_TLB", 0x26, "lookups in the first-level instruction TLB"),
    rough("iTLB-load-misses", "L1I_TLB_REFILL", 0x02,
        "first-level misses, even those that the second level serves"),
    rough("branch-loads", "BR_PRED", 0x12,
        "predictable branches, even on a path that was then discarded"),
    rough("branch-load-misses", "BR_MIS_PRED", 0x10,
        "branches mispredicted or not predicted, even on a path that was then discarded"),
];
