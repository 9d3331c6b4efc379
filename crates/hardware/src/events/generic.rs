//! The kernel's generic events, under perf's names.

use std::fmt;

/// Each entry is at the index that the kernel gives it, with the usual name first.
type Names = &'static [&'static [&'static str]];

const HARDWARE: Names = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];
const CACHES: Names = &[
    &["L1-dcache", "l1-d", "l1d", "L1-data"],
    &["L1-icache", "l1-i", "l1i", "L1-instruction"],
    &["LLC", "L2"],
    &["dTLB", "d-tlb", "Data-TLB"],
    &["iTLB", "i-tlb", "Instruction-TLB"],
    &["branch", "branches", "bpu", "btb", "bpc"],
    &["node"],
];
/// The singular, then the plural.
const OPERATIONS: Names = &[
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];
const RESULTS: Names = &[&["refs", "Reference", "ops", "access"], &["misses", "miss"]];

const TYPE_HARDWARE: u32 = 0;
const TYPE_HW_CACHE: u32 = 3;

/// A generic hardware event, or a cell of the cache matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Generic(Cell);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cell {
    Hardware(usize),
    Cache { cache: usize, operation: usize, result: usize },
}

impl Generic {
    /// The hardware events, then the matrix, in the kernel's order.
    pub fn all() -> impl Iterator<Item = Self> {
        let matrix = (0..CACHES.len()).flat_map(|cache| {
            (0..OPERATIONS.len()).flat_map(move |operation| {
                (0..RESULTS.len()).map(move |result| Cell::Cache { cache, operation, result })
            })
        });
        (0..HARDWARE.len()).map(Cell::Hardware).chain(matrix).map(Self)
    }

    /// The event that has this name or alias, in any case.
    pub fn named(name: &str) -> Option<Self> {
        if let Some((index, "")) = take(HARDWARE, name) {
            return Some(Self(Cell::Hardware(index)));
        }
        // The operation and the result come in either order, and default to reads and accesses.
        let (cache, rest) = take(CACHES, name)?;
        let (early, rest) =
            take(OPERATIONS, rest).map_or((None, rest), |(i, rest)| (Some(i), rest));
        let (result, rest) = take(RESULTS, rest).unwrap_or((0, rest));
        let (operation, rest) = match early {
            Some(operation) => (operation, rest),
            None => take(OPERATIONS, rest).unwrap_or((0, rest)),
        };
        rest.is_empty().then_some(Self(Cell::Cache { cache, operation, result }))
    }

    /// The other names of a hardware event.
    pub fn aliases(self) -> &'static [&'static str] {
        match self.0 {
            Cell::Hardware(index) => &HARDWARE[index][1..],
            Cell::Cache { .. } => &[],
        }
    }

    /// Whether it is a cell of the cache matrix.
    pub fn is_cache(self) -> bool {
        matches!(self.0, Cell::Cache { .. })
    }

    /// The `type` and `config` of its attr.
    pub fn encoding(self) -> (u32, u64) {
        match self.0 {
            Cell::Hardware(index) => (TYPE_HARDWARE, index as u64),
            Cell::Cache { cache, operation, result } => {
                (TYPE_HW_CACHE, (cache | operation << 8 | result << 16) as u64)
            }
        }
    }

    /// Why no CPU has this cell, if none can.
    pub(super) fn absurdity(self) -> Option<&'static str> {
        let Cell::Cache { cache, operation, .. } = self.0 else { return None };
        match (CACHES[cache][0], OPERATIONS[operation][0]) {
            ("L1-icache", "store") => Some("programs do not store to the instruction cache"),
            ("iTLB", "store" | "prefetch") => Some("only instruction fetches use this TLB"),
            ("branch", "store" | "prefetch") => Some("the branch predictor is only consulted"),
            _ => None,
        }
    }
}

/// Takes the longest of `names` from the front of `text`, with the hyphen that follows it.
fn take(names: Names, text: &str) -> Option<(usize, &str)> {
    let spellings = names.iter().enumerate().flat_map(|(i, all)| all.iter().map(move |n| (i, n)));
    spellings
        .filter_map(|(index, name)| {
            let (head, rest) = text.split_at_checked(name.len())?;
            let rest = if rest.is_empty() { rest } else { rest.strip_prefix('-')? };
            head.eq_ignore_ascii_case(name).then_some((index, rest))
        })
        .min_by_key(|(_, rest)| rest.len())
}

impl fmt::Display for Generic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cell::Hardware(index) => f.write_str(HARDWARE[index][0]),
            Cell::Cache { cache, operation, result: 0 } => {
                write!(f, "{}-{}", CACHES[cache][0], OPERATIONS[operation][1])
            }
            Cell::Cache { cache, operation, .. } => {
                write!(f, "{}-{}-misses", CACHES[cache][0], OPERATIONS[operation][0])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_found_under_its_own_name() {
        assert_eq!(Generic::all().count(), 10 + 7 * 3 * 2);
        for event in Generic::all() {
            assert_eq!(Generic::named(&event.to_string()), Some(event));
        }
    }

    #[test]
    fn aliases_encode_as_the_kernel_expects() {
        for (name, encoding) in [
            ("cpu-cycles", (0, 0)),
            ("branch-misses", (0, 5)),
            ("branch-load-misses", (3, 0x1_0005)),
            ("l1d", (3, 0)),
            ("L2-miss-write", (3, 0x1_0102)),
            ("data-tlb-speculative-read-refs", (3, 0x203)),
        ] {
            assert_eq!(Generic::named(name).map(Generic::encoding), Some(encoding), "{name}");
        }
        for name in ["", "cycles-misses", "LLC-load-store", "LLC-load-mises", "é"] {
            assert_eq!(Generic::named(name), None, "{name}");
        }
    }
}
