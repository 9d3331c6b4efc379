//! Spares a thread that does little but allocate from reporting the same block again and again.
//!
//! An allocator hands out what was freed last, so a loop gets the same address each time round. The
//! free of a recent block is therefore held back. If the same site then gets that address again,
//! neither event is sent: the recorder still has the right block there, and hears only a count.
//!
//! Meanwhile another thread could get the address and give it back, and its block would be taken
//! for ours. So this is done only at rates where tracking would otherwise distort the program, and
//! nothing is held back for longer than one window of allocations.

use crate::protocol::{WINDOW, place_of};

/// How many recent blocks are remembered.
pub const RECENT: usize = 32;
/// After a window in which few blocks came back, this many go without trying.
const REST: u32 = 32;

/// One thread's recent blocks. All zeros is a valid start.
pub struct Reuse {
    /// Whether this window holds frees back.
    is_on: bool,
    /// This window's allocations, and how many of them were spared.
    allocations: u32,
    spared: u32,
    began: u64,
    resting: u32,
    recent: [Recent; RECENT],
}

/// A block that the recorder has been told of.
#[derive(Clone, Copy, Default)]
pub struct Recent {
    pub address: usize,
    pub key: u64,
    size: u32,
    /// Whether it has been freed without a word.
    pub is_freed: bool,
    /// The allocations that it has stood for since, and their bytes.
    pub blocks: u32,
    pub bytes: u32,
}

impl Reuse {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline(always)]
    pub fn allocations(&self) -> u32 {
        self.allocations
    }

    #[inline(always)]
    fn place(&mut self, address: usize) -> &mut Recent {
        &mut self.recent[place_of(address as u64, RECENT)]
    }

    /// Counts an allocation, and says whether it ends a window that holds frees back. Any other
    /// window ends with the thread's chunk.
    #[inline(always)]
    pub fn count(&mut self) -> bool {
        self.allocations += 1;
        self.is_on && self.allocations >= WINDOW
    }

    /// Decides on the next window. The rate matters if [`WINDOW`] blocks take less than `hurry`.
    pub fn start_window(&mut self, now: u64, hurry: u64) {
        let was_in_vain = self.is_on && self.spared < WINDOW / 2;
        self.resting = if was_in_vain { REST } else { self.resting.saturating_sub(1) };
        let allowed = hurry.saturating_mul(self.allocations.into()) / u64::from(WINDOW);
        let is_hurried = self.allocations >= WINDOW / 2 && now.wrapping_sub(self.began) < allowed;
        self.is_on = self.resting == 0 && is_hurried;
        (self.allocations, self.spared, self.began) = (0, 0, now);
    }

    /// Says whether a new block takes the place of a freed one, and so need not be sent.
    #[inline(always)]
    pub fn revives(&mut self, address: usize, size: u32, key: u64) -> bool {
        let old = self.place(address);
        let is_same = old.is_freed && old.address == address && old.key == key && size <= old.size;
        if is_same {
            (old.is_freed, old.blocks, old.bytes) = (false, old.blocks + 1, old.bytes + size);
            self.spared += 1;
        }
        is_same
    }

    /// Remembers a block that is being sent. Returns the one that it pushes out.
    #[inline(always)]
    pub fn remember(&mut self, address: usize, size: u32, key: u64) -> Recent {
        core::mem::replace(self.place(address), Recent { address, key, size, ..Recent::default() })
    }

    /// The block that is remembered at `address`, if any.
    #[inline(always)]
    pub fn at(&mut self, address: usize) -> Option<&mut Recent> {
        Some(self.place(address)).filter(|recent| recent.address == address)
    }

    pub fn forget_all(&mut self) -> impl Iterator<Item = Recent> {
        let count = if self.is_on { RECENT } else { 0 };
        self.recent[..count].iter_mut().map(core::mem::take)
    }
}
