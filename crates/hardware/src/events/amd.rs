//! AMD, from `arch/x86/events/amd/core.c`.

use super::{EventMap, Row, exact, hits, map, rejected, rough};

/// Families 6 (K7) to 16h share one table.
pub(crate) static K7: EventMap = map(3, &[EVERY_FAMILY, BEFORE_ZEN]);

pub(crate) static ZEN1: EventMap = map(5, &[EVERY_FAMILY, ZEN, ZEN1_STALLS]);

/// Zen 2 and 3.
pub(crate) static ZEN2: EventMap = map(5, &[EVERY_FAMILY, ZEN, ZEN2_STALLS]);

/// Zen 4 and 5.
pub(crate) static ZEN4: EventMap = map(5, &[EVERY_FAMILY, ZEN, ZEN2_STALLS, ZEN4_CLOCK]);

#[rustfmt::skip]
const EVERY_FAMILY: &[Row] = &[
    exact("cycles", "CPU_CLK_UNHALTED", 0x76, "core cycles outside halt"),
    exact("instructions", "RETIRED_INSTRUCTIONS", 0xc0, "retired instructions"),
    exact("branches", "RETIRED_BRANCH_INSTRUCTIONS", 0xc2,
        "retired branches of every kind, with exceptions and interrupts"),
    exact("branch-misses", "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", 0xc3,
        "retired branches that were mispredicted"),
    rough("L1-dcache-loads", "DATA_CACHE_ACCESSES", 0x40,
        "loads and stores together, speculative ones too"),
    exact("L1-icache-loads", "INSTRUCTION_CACHE_FETCHES", 0x80,
        "fetches from the L1 instruction cache"),
    exact("L1-icache-load-misses", "INSTRUCTION_CACHE_MISSES", 0x81,
        "fetches that missed the L1 instruction cache"),
    exact("branch-loads", "RETIRED_BRANCH_INSTRUCTIONS", 0xc2,
        "retired branches, the same as `branches`"),
    exact("branch-load-misses", "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", 0xc3,
        "mispredicted branches, the same as `branch-misses`"),
    rejected("node-stores"),
    rejected("node-store-misses"),
    rejected("node-prefetches"),
    rejected("node-prefetch-misses"),
];

#[rustfmt::skip]
const BEFORE_ZEN: &[Row] = &[
    rough("cache-references", "REQUESTS_TO_L2", 0x77d,
        "L2 requests for code, data and page tables, even where there is an L3"),
    rough("cache-misses", "L2_CACHE_MISS", 0x77e,
        "L2 misses for code, data and page tables; an L3 may still have the line"),
    exact("stalled-cycles-frontend", "DECODER_EMPTY", 0xd0, "cycles with nothing to decode"),
    exact("stalled-cycles-backend", "DISPATCH_STALLS", 0xd1,
        "cycles in which decoded work could not be dispatched"),
    rough("L1-dcache-load-misses", "DATA_CACHE_MISSES", 0x141,
        "L1 misses of loads and stores together"),
    rough("L1-dcache-prefetches", "DATA_PREFETCHES.ATTEMPTED", 0x267,
        "attempts of the hardware prefetcher; prefetch instructions are left out"),
    rough("L1-dcache-prefetch-misses", "DATA_PREFETCHES.CANCELLED", 0x167,
        "hardware prefetches that were cancelled, not ones that missed"),
    rough("L1-icache-prefetches", "PREFETCH_INSTRUCTIONS_DISPATCHED.LOAD", 0x14b,
        "instructions that prefetch data; nothing to do with the instruction cache"),
    rough("LLC-loads", "REQUESTS_TO_L2", 0x37d,
        "L2 requests, even where there is an L3, for code and stores as well as loads"),
    rough("LLC-load-misses", "L2_CACHE_MISS", 0x37e,
        "L2 misses of code, loads and stores; an L3 may still have the line"),
    rough("LLC-stores", "L2_FILL_WRITEBACK", 0x17f,
        "lines written into the L2, such as L1 victims, not store instructions"),
    rough("dTLB-loads", "DATA_CACHE_ACCESSES", 0x40, "every L1 data access, stores too"),
    rough("dTLB-load-misses", "L1_DTLB_AND_L2_DTLB_MISS", 0x746,
        "loads and stores that missed both TLB levels"),
    exact("iTLB-loads", "INSTRUCTION_CACHE_FETCHES", 0x80,
        "instruction fetches, each of which needs a translation"),
    exact("iTLB-load-misses", "L1_ITLB_MISS_AND_L2_ITLB_MISS", 0x385,
        "fetches that missed both TLB levels"),
    rough("node-loads", "CPU_IO_REQUESTS_TO_MEMORY_IO", 0xb8e9,
        "reads and writes of memory on any node, by all the cores of this node"),
    rough("node-load-misses", "CPU_IO_REQUESTS_TO_MEMORY_IO", 0x98e9,
        "reads and writes of another node's memory, by all the cores of this node"),
];

#[rustfmt::skip]
const ZEN: &[Row] = &[
    rough("cache-references", "l2_request_g1.all", 0xff60,
        "requests to the L2, not the L3, with code fetches and prefetches"),
    rough("cache-misses", "l2_cache_req_stat.ic_dc_miss_in_l2", 0x964,
        "L2 misses of code and data; the L3 may still have the line"),
    rough("L1-dcache-load-misses", "l2_request_g1", 0xc860,
        "L2 requests of the L1 data cache: for loads, stores and L1 prefetches"),
    rough("L1-dcache-prefetches", "ls_hw_pf_dc_fills", 0xff5a,
        "lines that the hardware prefetcher brought in; prefetch instructions are left out"),
    rough("L1-icache-loads", "ic_fw32", 0x80,
        "32-byte fetches for the decoder; code that runs from the op cache is left out"),
    rough("dTLB-loads", "ls_l1_d_tlb_miss.all", 0xff45,
        "loads and stores that missed the first TLB level, not all lookups"),
    rough("dTLB-load-misses", "ls_l1_d_tlb_miss.all_l2_miss", 0xf045,
        "loads and stores that missed both TLB levels"),
    hits("iTLB-loads", "bp_l1_tlb_miss_l2_hit", 0x84,
        "only fetches that missed the first TLB level and hit the second"),
    exact("iTLB-load-misses", "bp_l1_tlb_miss_l2_miss", 0xff85,
        "fetches that missed both TLB levels"),
];

#[rustfmt::skip]
const ZEN1_STALLS: &[Row] = &[
    rough("stalled-cycles-frontend", "ic_fetch_stall.ic_stall_dq_empty", 0x287,
        "cycles in which fetch stalled with an empty decode queue, one cause of several"),
    rough("stalled-cycles-backend", "ic_fetch_stall.ic_stall_back_pressure", 0x187,
        "cycles in which later stages held fetch back, not stalls of execution itself"),
];

#[rustfmt::skip]
const ZEN2_STALLS: &[Row] = &[
    exact("stalled-cycles-frontend", "de_op_queue_empty", 0xa9,
        "cycles with no decoded op waiting"),
];

#[rustfmt::skip]
const ZEN4_CLOCK: &[Row] = &[
    exact("ref-cycles", "ls_not_halted_p0_cyc.p0_freq_cyc", 0x1_0000_0120,
        "cycles outside halt, at the P0 frequency"),
];
