//! When the shim starts to hold frees back.

use crate::protocol::WINDOW;
use crate::reuse::Reuse;

/// Whether frees are held back after a window of so many `blocks`, each `spacing` after the last.
/// A spacing of 100 is the limit.
fn holds_back(blocks: u32, spacing: u64) -> bool {
    // SAFETY: all zeros is a valid start.
    let mut reuse: Reuse = unsafe { std::mem::zeroed() };
    assert!((0..blocks).all(|_| !reuse.count()));
    reuse.start_window(u64::from(blocks) * spacing, u64::from(WINDOW) * 100);
    reuse.is_on()
}

#[test]
fn only_the_rate_of_many_blocks_counts_as_a_hurry() {
    for blocks in [WINDOW * 2 / 3, WINDOW, WINDOW * 4 / 3] {
        assert!(holds_back(blocks, 90));
        assert!(!holds_back(blocks, 110));
    }
    // A thread that only frees fills its chunk quickly too.
    assert!(!holds_back(0, 0));
    assert!(!holds_back(3, 1));
}
