//! Intel, from `arch/x86/events/intel/core.c`.
//!
//! The LLC and node cells share one off-core event. The kernel tells them apart by a filter in a
//! second register, whose bits vary from model to model.

use super::{EventMap, Row, exact, hits, map, rejected, rough};

pub(crate) static NEHALEM: EventMap =
    map(4, &[ARCHITECTURAL, OFFCORE, NODES, LLC_PREFETCHES, NODE_PREFETCHES, NHM]);

pub(crate) static WESTMERE: EventMap =
    map(4, &[ARCHITECTURAL, OFFCORE, NODES, LLC_PREFETCHES, NODE_PREFETCHES, NHM, WSM]);

pub(crate) static SANDY_BRIDGE: EventMap = map(
    4,
    &[
        ARCHITECTURAL,
        OFFCORE,
        NODES,
        LLC_PREFETCHES,
        NODE_PREFETCHES,
        RETIRED,
        SNB,
        SNB_AND_IVB,
        SNB_ONLY,
    ],
);

pub(crate) static IVY_BRIDGE: EventMap = map(
    4,
    &[
        ARCHITECTURAL,
        OFFCORE,
        NODES,
        LLC_PREFETCHES,
        NODE_PREFETCHES,
        RETIRED,
        SNB,
        SNB_AND_IVB,
        IVB,
    ],
);

/// Haswell and Broadwell.
pub(crate) static HASWELL: EventMap = map(4, &[ARCHITECTURAL, OFFCORE, NODES, RETIRED, SNB, HSW]);

pub(crate) static SKYLAKE: EventMap = map(4, &[ARCHITECTURAL, OFFCORE, NODES, RETIRED, HSW, SKL]);

pub(crate) static ICE_LAKE: EventMap =
    map(4, &[ARCHITECTURAL, OFFCORE, NODES, RETIRED, HSW, SKL, NO_ITLB_LOADS]);

/// Golden Cove and the performance cores after it.
pub(crate) static GOLDEN_COVE: EventMap =
    map(4, &[ARCHITECTURAL, RETIRED, GLC, NO_BUS_CLOCK, NO_ITLB_LOADS]);

pub(crate) static SILVERMONT: EventMap = map(3, &[ARCHITECTURAL, ATOM, LLC_PREFETCHES, SLM]);
pub(crate) static GOLDMONT: EventMap =
    map(4, &[ARCHITECTURAL, ATOM, OFFCORE, LLC_PREFETCHES, RETIRED, GLM]);
pub(crate) static GOLDMONT_PLUS: EventMap =
    map(4, &[ARCHITECTURAL, ATOM, OFFCORE, RETIRED, GLM, GLP]);
pub(crate) static TREMONT: EventMap =
    map(4, &[ARCHITECTURAL, ATOM, OFFCORE, RETIRED, GLM, GLP, NO_ITLB_LOADS]);
/// Gracemont and the efficiency cores after it.
pub(crate) static GRACEMONT: EventMap =
    map(4, &[ARCHITECTURAL, ATOM, OFFCORE, RETIRED, GLP, GRT, NO_BUS_CLOCK, NO_ITLB_LOADS]);

const FILLS: &str = "lines brought into the L1, for stores and prefetches as well as loads";
const NO_ISSUE: &str = "cycles that issued nothing, even when a full back end was the cause";
const NO_EXECUTION: &str = "cycles that executed nothing, even when the front end was the cause";
const SECOND_LEVEL_HITS: &str = "only fetches that missed the first TLB level and hit the second";
const LOCAL_READS: &str =
    "demand reads served by local memory; `node-load-misses` is not part of it";

#[rustfmt::skip]
const ARCHITECTURAL: &[Row] = &[
    exact("cycles", "CPU_CLK_UNHALTED.THREAD_P", 0x3c, "core cycles outside halt"),
    exact("instructions", "INST_RETIRED.ANY_P", 0xc0, "retired instructions"),
    exact("cache-references", "LONGEST_LAT_CACHE.REFERENCE", 0x4f2e,
        "this core's requests to the last-level cache, speculative ones too"),
    exact("cache-misses", "LONGEST_LAT_CACHE.MISS", 0x412e,
        "this core's requests that missed the last-level cache, speculative ones too"),
    exact("branches", "BR_INST_RETIRED.ALL_BRANCHES", 0xc4, "retired branches"),
    exact("branch-misses", "BR_MISP_RETIRED.ALL_BRANCHES", 0xc5,
        "retired branches that were mispredicted"),
    exact("bus-cycles", "CPU_CLK_UNHALTED.REF_XCLK", 0x13c,
        "ticks of the base clock outside halt; says nothing of bus traffic"),
    exact("ref-cycles", "CPU_CLK_UNHALTED.REF_TSC", 0x300,
        "cycles outside halt, at the rate of the TSC"),
    exact("branch-loads", "BR_INST_RETIRED.ALL_BRANCHES", 0xc4,
        "retired branches, the same as `branches`"),
    exact("branch-load-misses", "BR_MISP_RETIRED.ALL_BRANCHES", 0xc5,
        "mispredicted branches, the same as `branch-misses`"),
];

#[rustfmt::skip]
const OFFCORE: &[Row] = &[
    exact("LLC-loads", "OFFCORE_RESPONSE", 0x1b7, "demand data reads that reached the last level"),
    exact("LLC-load-misses", "OFFCORE_RESPONSE", 0x1b7,
        "demand data reads that missed the last level"),
    rough("LLC-stores", "OFFCORE_RESPONSE", 0x1b7,
        "requests to own a line that reached the last level, not write-backs"),
    rough("LLC-store-misses", "OFFCORE_RESPONSE", 0x1b7,
        "requests to own a line that missed the last level, not write-backs"),
];

#[rustfmt::skip]
const NODES: &[Row] = &[
    exact("node-loads", "OFFCORE_RESPONSE", 0x1b7,
        "demand data reads served by memory on any node"),
    exact("node-load-misses", "OFFCORE_RESPONSE", 0x1b7,
        "demand data reads served by another node"),
    rough("node-stores", "OFFCORE_RESPONSE", 0x1b7,
        "requests to own a line that memory served, not writes to memory"),
    rough("node-store-misses", "OFFCORE_RESPONSE", 0x1b7,
        "requests to own a line that another node served, not writes to memory"),
];

#[rustfmt::skip]
const LLC_PREFETCHES: &[Row] = &[
    exact("LLC-prefetches", "OFFCORE_RESPONSE", 0x1b7,
        "data prefetches that reached the last level"),
    exact("LLC-prefetch-misses", "OFFCORE_RESPONSE", 0x1b7,
        "data prefetches that missed the last level"),
];

#[rustfmt::skip]
const NODE_PREFETCHES: &[Row] = &[
    exact("node-prefetches", "OFFCORE_RESPONSE", 0x1b7,
        "data prefetches served by memory on any node"),
    exact("node-prefetch-misses", "OFFCORE_RESPONSE", 0x1b7,
        "data prefetches served by another node"),
];

#[rustfmt::skip]
const RETIRED: &[Row] = &[
    exact("L1-dcache-loads", "MEM_UOPS_RETIRED.ALL_LOADS", 0x81d0, "retired loads"),
    exact("L1-dcache-stores", "MEM_UOPS_RETIRED.ALL_STORES", 0x82d0, "retired stores"),
    exact("dTLB-loads", "MEM_UOPS_RETIRED.ALL_LOADS", 0x81d0, "retired loads"),
    exact("dTLB-stores", "MEM_UOPS_RETIRED.ALL_STORES", 0x82d0, "retired stores"),
];

#[rustfmt::skip]
const NHM: &[Row] = &[
    rough("stalled-cycles-frontend", "UOPS_ISSUED.STALL_CYCLES", 0x180_010e, NO_ISSUE),
    rough("stalled-cycles-backend", "UOPS_EXECUTED.CORE_STALL_CYCLES", 0x180_3fb1, NO_EXECUTION),
    exact("L1-dcache-loads", "MEM_INST_RETIRED.LOADS", 0x10b, "retired instructions that load"),
    rough("L1-dcache-load-misses", "L1D.REPL", 0x151, FILLS),
    exact("L1-dcache-stores", "MEM_INST_RETIRED.STORES", 0x20b, "retired instructions that store"),
    rough("L1-dcache-store-misses", "L1D.M_REPL", 0x251,
        "lines brought into the L1 as modified, not each store that missed"),
    exact("L1-dcache-prefetches", "L1D_PREFETCH.REQUESTS", 0x14e,
        "requests of the L1 hardware prefetchers"),
    exact("L1-dcache-prefetch-misses", "L1D_PREFETCH.MISS", 0x24e,
        "hardware prefetches that missed the L1"),
    exact("L1-icache-loads", "L1I.READS", 0x380, "instruction fetches"),
    exact("L1-icache-load-misses", "L1I.MISSES", 0x280,
        "fetches that missed the L1 instruction cache"),
    rough("dTLB-loads", "L1D_CACHE_LD.MESI", 0xf40,
        "reads of the L1 data cache, speculative ones too"),
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.ANY", 0x108, "loads that started a page walk"),
    rough("dTLB-stores", "L1D_CACHE_ST.MESI", 0xf41, "writes to the L1 data cache"),
    exact("dTLB-store-misses", "MEM_STORE_RETIRED.DTLB_MISS", 0x10c,
        "retired stores that missed the TLB"),
    rough("iTLB-loads", "INST_RETIRED.ANY_P", 0x1c0, "retired instructions, not TLB lookups"),
    exact("iTLB-load-misses", "ITLB_MISS_RETIRED", 0x20c8,
        "retired instructions that missed the TLB"),
    rough("branch-load-misses", "BPU_CLEARS.ANY", 0x3e8,
        "times the predictor redirected fetch, not mispredicted branches"),
];

#[rustfmt::skip]
const WSM: &[Row] = &[
    exact("dTLB-loads", "MEM_INST_RETIRED.LOADS", 0x10b, "retired instructions that load"),
    exact("dTLB-stores", "MEM_INST_RETIRED.STORES", 0x20b, "retired instructions that store"),
    exact("iTLB-load-misses", "ITLB_MISSES.ANY", 0x185, "fetches that started a page walk"),
];

#[rustfmt::skip]
const SNB: &[Row] = &[
    rough("L1-dcache-load-misses", "L1D.REPLACEMENT", 0x151, FILLS),
    exact("L1-icache-load-misses", "ICACHE.MISSES", 0x280,
        "fetches that missed the L1 instruction cache"),
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.MISS_CAUSES_A_WALK", 0x108,
        "loads that started a page walk"),
    exact("dTLB-store-misses", "DTLB_STORE_MISSES.MISS_CAUSES_A_WALK", 0x149,
        "stores that started a page walk"),
    exact("iTLB-load-misses", "ITLB_MISSES.MISS_CAUSES_A_WALK", 0x185,
        "fetches that started a page walk"),
];

#[rustfmt::skip]
const SNB_AND_IVB: &[Row] = &[
    rough("stalled-cycles-frontend", "UOPS_ISSUED.STALL_CYCLES", 0x180_010e, NO_ISSUE),
    exact("L1-dcache-loads", "MEM_UOPS_RETIRED.LOADS", 0xf1d0, "retired loads"),
    exact("L1-dcache-stores", "MEM_UOPS_RETIRED.STORES", 0xf2d0, "retired stores"),
    rough("L1-dcache-store-misses", "L1D.ALL_M_REPLACEMENT", 0x851,
        "modified lines that left the L1, not stores that missed"),
    exact("L1-dcache-prefetch-misses", "HW_PRE_REQ.DL1_MISS", 0x24e,
        "hardware prefetches that missed the L1"),
    hits("iTLB-loads", "ITLB_MISSES.STLB_HIT", 0x1085, SECOND_LEVEL_HITS),
];

#[rustfmt::skip]
const SNB_ONLY: &[Row] = &[
    rough("stalled-cycles-backend", "UOPS_DISPATCHED.STALL_CYCLES", 0x180_01b1, NO_EXECUTION),
];

#[rustfmt::skip]
const IVB: &[Row] = &[
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.MISS_CAUSES_A_WALK", 0x8108,
        "demand loads that started a page walk"),
];

#[rustfmt::skip]
const HSW: &[Row] = &[
    hits("iTLB-loads", "ITLB_MISSES.STLB_HIT", 0x6085, SECOND_LEVEL_HITS),
    hits("node-loads", "OFFCORE_RESPONSE", 0x1b7, LOCAL_READS),
    hits("node-stores", "OFFCORE_RESPONSE", 0x1b7,
        "requests to own a line that local memory served; `node-store-misses` is not part of it"),
];

#[rustfmt::skip]
const SKL: &[Row] = &[
    exact("L1-dcache-loads", "MEM_INST_RETIRED.ALL_LOADS", 0x81d0,
        "retired instructions that load"),
    rough("L1-dcache-load-misses", "L1D.REPLACEMENT", 0x151, FILLS),
    exact("L1-dcache-stores", "MEM_INST_RETIRED.ALL_STORES", 0x82d0,
        "retired instructions that store"),
    exact("L1-icache-load-misses", "ICACHE_64B.IFTAG_MISS", 0x283,
        "fetches of a line that missed the L1 instruction cache"),
    exact("dTLB-loads", "MEM_INST_RETIRED.ALL_LOADS", 0x81d0, "retired instructions that load"),
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe08,
        "page walks completed for loads"),
    exact("dTLB-stores", "MEM_INST_RETIRED.ALL_STORES", 0x82d0, "retired instructions that store"),
    exact("dTLB-store-misses", "DTLB_STORE_MISSES.WALK_COMPLETED", 0xe49,
        "page walks completed for stores"),
    hits("iTLB-loads", "ITLB_MISSES.STLB_HIT", 0x2085, SECOND_LEVEL_HITS),
    exact("iTLB-load-misses", "ITLB_MISSES.WALK_COMPLETED", 0xe85,
        "page walks completed for fetches"),
];

#[rustfmt::skip]
const GLC: &[Row] = &[
    exact("L1-dcache-loads", "MEM_INST_RETIRED.ALL_LOADS", 0x81d0,
        "retired instructions that load"),
    rough("L1-dcache-load-misses", "L2_RQSTS.ALL_DEMAND_DATA_RD", 0xe124,
        "demand reads that reached the L2; loads that wait for the same line count once"),
    exact("L1-dcache-stores", "MEM_INST_RETIRED.ALL_STORES", 0x82d0,
        "retired instructions that store"),
    rough("L1-icache-load-misses", "L2_RQSTS.ALL_CODE_RD", 0xe424,
        "code reads that reached the L2, with those fetched ahead"),
    exact("LLC-loads", "OCR", 0x12a, "demand data reads that left the core"),
    exact("LLC-load-misses", "OCR", 0x12a, "demand data reads that missed the last level"),
    rough("LLC-stores", "OCR", 0x12a,
        "requests to own a line that reached the last level, not write-backs"),
    rough("LLC-store-misses", "OCR", 0x12a,
        "requests to own a line that missed the last level, not write-backs"),
    exact("dTLB-loads", "MEM_INST_RETIRED.ALL_LOADS", 0x81d0, "retired instructions that load"),
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe12,
        "page walks completed for loads"),
    exact("dTLB-stores", "MEM_INST_RETIRED.ALL_STORES", 0x82d0, "retired instructions that store"),
    exact("dTLB-store-misses", "DTLB_STORE_MISSES.WALK_COMPLETED", 0xe13,
        "page walks completed for stores"),
    exact("iTLB-load-misses", "ITLB_MISSES.WALK_COMPLETED", 0xe11,
        "page walks completed for fetches"),
    rough("branch-loads", "BR_INST_RETIRED", 0x4c4,
        "retired branches under a unit mask that Intel does not list; prefer `branches`"),
    rough("branch-load-misses", "BR_MISP_RETIRED", 0x4c5,
        "mispredictions under a unit mask that Intel does not list; prefer `branch-misses`"),
    hits("node-loads", "OCR", 0x12a, LOCAL_READS),
    exact("node-load-misses", "OCR", 0x12a, "demand data reads served by another node"),
];

#[rustfmt::skip]
const ATOM: &[Row] = &[
    exact("L1-icache-loads", "ICACHE.ACCESSES", 0x380, "times that fetch entered a new line"),
    exact("L1-icache-load-misses", "ICACHE.MISSES", 0x280,
        "fetches that missed the L1 instruction cache"),
    rough("iTLB-loads", "INST_RETIRED.ANY_P", 0xc0, "retired instructions, not TLB lookups"),
];

#[rustfmt::skip]
const SLM: &[Row] = &[
    exact("L1-dcache-load-misses", "MEM_UOPS_RETIRED.L1_MISS_LOADS", 0x104,
        "retired loads that missed the L1"),
    exact("LLC-loads", "OFFCORE_RESPONSE", 0x1b7, "demand data reads that reached the last level"),
    rough("LLC-stores", "OFFCORE_RESPONSE", 0x1b7, "requests to own a line, not write-backs"),
    rough("LLC-store-misses", "OFFCORE_RESPONSE", 0x1b7, "requests to own a line that missed"),
    exact("dTLB-load-misses", "MEM_UOPS_RETIRED.DTLB_MISS_LOADS", 0x804,
        "retired loads that missed the TLB"),
    exact("iTLB-load-misses", "PAGE_WALKS.I_SIDE_WALKS", 0x4_0205, "page walks for fetches"),
];

#[rustfmt::skip]
const GLM: &[Row] = &[
    exact("iTLB-load-misses", "ITLB.MISS", 0x481, "fills of the instruction TLB"),
];

#[rustfmt::skip]
const GLP: &[Row] = &[
    exact("dTLB-load-misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe08,
        "page walks completed for loads"),
    exact("dTLB-store-misses", "DTLB_STORE_MISSES.WALK_COMPLETED", 0xe49,
        "page walks completed for stores"),
];

#[rustfmt::skip]
const GRT: &[Row] = &[
    rough("iTLB-load-misses", "ITLB.MISS", 0x481,
        "Goldmont's code for TLB fills, which Intel does not list for this core"),
];

#[rustfmt::skip]
const NO_BUS_CLOCK: &[Row] = &[
    rough("bus-cycles", "CPU_CLK_UNHALTED.REF_TSC_P", 0x13c,
        "reference cycles, the same as `ref-cycles`"),
];

#[rustfmt::skip]
const NO_ITLB_LOADS: &[Row] = &[
    rejected("iTLB-loads"),
];
