//! The live heap blocks of one process. Millions of changes a second meet a few thousand look-ups.
//!
//! A free may be replayed a little late, after another thread has got the same memory. The new
//! block then pushes the old one out, and the table remembers that one free is still to come.

use std::collections::hash_map::Entry;
use std::num::NonZeroU16;
use std::rc::Rc;

use prefetch_index::prefetch_index;
use rustc_hash::FxHashMap;

use super::live::{Live, Origin, Ranges};
use super::sites::SiteIndex;
use crate::preload::Stamp;
use crate::preload::protocol::SMALL;

/// No allocator on a 64-bit system starts two blocks closer than this.
const GRAIN: u64 = 8;
/// glibc starts no two blocks closer than this. A page has finer slots only once it needs them.
const USUAL_LEAST_SPACING: u64 = 32;
/// A table with fewer pages stays in the cache.
const MANY_PAGES: usize = 256;

/// A heap block in 16 bytes.
#[derive(Clone, Copy)]
struct Packed {
    from: Stamp,
    site: SiteIndex,
    /// One more than where it starts in its page, which leaves 0 to an empty slot.
    start: NonZeroU16,
    /// The top bit says whether it is kept.
    size: u16,
}
const KEPT: u16 = 1 << 15;
/// Stands for any size over [`SMALL`]. The rest is then among the large blocks.
const LARGE: u16 = KEPT - 1;

impl Packed {
    #[inline(always)]
    fn offset(self) -> u64 {
        u64::from(self.start.get()) - 1
    }

    #[inline(always)]
    fn starts_in_grain_of(self, address: u64) -> bool {
        self.offset() / GRAIN == address % SMALL / GRAIN
    }

    #[inline(always)]
    fn unpack(self, page: u64) -> Live {
        Live {
            address: page * SMALL + self.offset(),
            size: (self.size & !KEPT).into(),
            from: self.from,
            origin: Origin::Heap(self.site),
            is_kept: self.size & KEPT != 0,
        }
    }
}

/// The blocks that start in one stretch of [`SMALL`] bytes. Each slot stands for an equal part of
/// it, and the parts are halved until no two blocks start in one. So a change touches one slot.
#[derive(Clone)]
struct Page(Rc<[Option<Packed>]>);

impl Page {
    fn with_slots(count: usize) -> Self {
        Self(std::iter::repeat_n(None, count).collect())
    }

    /// A page with room for blocks of `size` and their headers.
    fn for_size(size: u64) -> Self {
        let spacing = size.saturating_add(GRAIN).max(USUAL_LEAST_SPACING);
        Self::with_slots(((SMALL / spacing) as usize).next_power_of_two())
    }

    #[inline(always)]
    fn index(&self, address: u64) -> usize {
        (address % SMALL) as usize * self.0.len() / SMALL as usize
    }

    #[inline(always)]
    fn slot(&mut self, address: u64) -> &mut Option<Packed> {
        let index = self.index(address);
        &mut Rc::make_mut(&mut self.0)[index]
    }

    /// Returns the block that started at the same place, if any.
    #[inline(always)]
    fn insert(&mut self, block: Packed) -> Option<Packed> {
        let offset = block.offset();
        while self.0[self.index(offset)].is_some_and(|other| !other.starts_in_grain_of(offset)) {
            self.halve_parts();
        }
        self.slot(offset).replace(block)
    }

    #[cold]
    fn halve_parts(&mut self) {
        let mut finer = Self::with_slots(2 * self.0.len());
        self.0.iter().flatten().for_each(|&block| *finer.slot(block.offset()) = Some(block));
        *self = finer;
    }
}

fn small_blocks(slots: &[Option<Packed>], page: u64) -> impl Iterator<Item = Live> {
    slots.iter().flatten().filter(|it| it.size != LARGE).map(move |it| it.unpack(page))
}

/// Changes to small blocks take constant time and follow the program's own locality, and a forked
/// child shares its parent's pages until either writes to one.
#[derive(Clone, Default)]
pub struct Table {
    pages: Rc<FxHashMap<u64, Page>>,
    large: Ranges,
    /// For each address, how many blocks were pushed out before their free came.
    owed_frees: FxHashMap<u64, u32>,
    /// When the last block was inserted.
    pub newest: Stamp,
    /// When the table has this many pages, the empty ones are dropped.
    sweep_at: usize,
}

impl Table {
    /// Starts a block, and hands those that it pushes out to `end`.
    #[inline(always)]
    pub fn insert(&mut self, block: Live, site: SiteIndex, mut end: impl FnMut(Live)) {
        let Live { address, size, from, .. } = block;
        if size > SMALL {
            self.make_way_for(block).into_iter().for_each(&mut end);
        }
        self.newest = from;
        let pages = Rc::make_mut(&mut self.pages);
        let page = match pages.get_mut(&(address / SMALL)) {
            Some(page) => page,
            None => add_page(pages, block, &mut self.sweep_at),
        };
        let size = if size > SMALL { LARGE } else { size as u16 };
        let start = NonZeroU16::MIN.saturating_add((address % SMALL) as u16);
        if let Some(old) = page.insert(Packed { from, site, start, size }) {
            self.push_out(old, address).into_iter().for_each(end);
        }
        if size == LARGE {
            self.large.insert(block);
        }
    }

    /// Fetches what changes at `addresses` will need, so that their cache misses overlap.
    #[inline(always)]
    pub fn prefetch(&self, addresses: impl Iterator<Item = u64>) {
        if self.pages.len() < MANY_PAGES {
            return;
        }
        for address in addresses {
            if let Some(page) = self.pages.get(&(address / SMALL)) {
                // The count of its owners lies just before its first slot, at index -1.
                prefetch_index(&page.0, usize::MAX);
                prefetch_index(&page.0, page.index(address));
            }
        }
    }

    /// Removes the large blocks that overlap `block`.
    #[inline(never)]
    fn make_way_for(&mut self, block: Live) -> Vec<Live> {
        // Their entries in the pages stay, and take their frees.
        std::iter::from_fn(|| self.large.remove_overlapping(block.address, block.end())).collect()
    }

    #[cold]
    fn push_out(&mut self, old: Packed, address: u64) -> Option<Live> {
        *self.owed_frees.entry(address).or_default() += 1;
        self.unpack(old, address)
    }

    /// The block that a free of `address` ends, if any.
    #[inline(always)]
    pub fn free(&mut self, address: u64) -> Option<Live> {
        if !self.owed_frees.is_empty() && self.was_owed(address) {
            return None;
        }
        let packed = self.slot(address)?.take_if(|it| it.starts_in_grain_of(address))?;
        self.unpack(packed, address)
    }

    #[inline(never)]
    fn was_owed(&mut self, address: u64) -> bool {
        let Entry::Occupied(mut owed) = self.owed_frees.entry(address) else { return false };
        *owed.get_mut() -= 1;
        if *owed.get() == 0 {
            owed.remove();
        }
        true
    }

    /// The whole of a block that has left its page.
    #[inline(always)]
    fn unpack(&mut self, packed: Packed, address: u64) -> Option<Live> {
        match packed.size {
            LARGE => self.large.remove(address),
            _ => Some(packed.unpack(address / SMALL)),
        }
    }

    /// The newest block that holds `address`.
    pub fn find(&mut self, address: u64) -> Option<Live> {
        let large = self.large.find(address).copied();
        // A small block starts at or before the address, and less than a page before it.
        let (number, previous) = (address / SMALL, (address / SMALL).wrapping_sub(1));
        let own = self.pages.get(&number).map(|page| &page.0[..=page.index(address)]);
        let before = self.pages.get(&previous).map(|page| &page.0[page.index(address)..]);
        let near = small_blocks(own.unwrap_or_default(), number)
            .chain(small_blocks(before.unwrap_or_default(), previous));
        let small = near.filter(|block| (block.address..block.end()).contains(&address));
        small.chain(large).max_by_key(|block| block.from)
    }

    /// Marks a block that [`Self::find`] gave as kept.
    pub fn keep(&mut self, block: Live) -> Option<()> {
        if block.size > SMALL {
            self.large.find(block.address)?.is_kept = true;
        } else {
            self.slot(block.address)?.as_mut()?.size |= KEPT;
        }
        Some(())
    }

    #[inline(always)]
    fn slot(&mut self, address: u64) -> Option<&mut Option<Packed>> {
        Some(Rc::make_mut(&mut self.pages).get_mut(&(address / SMALL))?.slot(address))
    }

    pub fn small_blocks(&self) -> impl Iterator<Item = Live> {
        self.pages.iter().flat_map(|(&number, page)| small_blocks(&page.0, number))
    }

    pub fn large_blocks(&self) -> impl Iterator<Item = Live> {
        self.large.iter()
    }
}

#[inline(never)]
fn add_page<'a>(
    pages: &'a mut FxHashMap<u64, Page>,
    first: Live,
    sweep_at: &mut usize,
) -> &'a mut Page {
    if pages.len() > *sweep_at {
        pages.retain(|_, page| page.0.iter().any(Option::is_some));
        *sweep_at = 2 * pages.len() + 1024;
    }
    pages.entry(first.address / SMALL).or_insert_with(|| Page::for_size(first.size))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn blocks_of_any_size_and_spacing_are_found_until_they_are_freed() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut live) = (Table::default(), BTreeMap::<u64, u64>::new());
        let mut forks = Vec::new();
        let holder = |live: &BTreeMap<u64, u64>, address| {
            let (&start, &size) = live.range(..=address).next_back()?;
            (address < start + size).then_some((start, size))
        };
        let found =
            |table: &mut Table, address| table.find(address).map(|it| (it.address, it.size));
        for from in 0..20_000 {
            let address = random.u64(..8 * SMALL);
            assert_eq!(found(&mut table, address), holder(&live, address));
            let start = address / GRAIN * GRAIN;
            if let Some((start, size)) = holder(&live, start) {
                assert!(size <= GRAIN || table.free(start + GRAIN).is_none());
                assert_eq!(table.free(start).map(|block| block.size), live.remove(&start));
            } else {
                let room = live.range(start..).next().map_or(u64::MAX, |(next, _)| next - start);
                let largest = 1 << random.u32(..14);
                let size = random.u64(1..=room.min(largest));
                let block = Live::new(start, size, from, Origin::Heap(SiteIndex(0)));
                table.insert(block, SiteIndex(0), |old| panic!("{old:?} was pushed out"));
                live.insert(start, size);
            }
            forks.extend((from % 5000 == 4000).then(|| (table.clone(), live.clone())));
        }
        for (mut table, live) in forks {
            assert!((0..8 * SMALL).all(|at| found(&mut table, at) == holder(&live, at)));
        }
    }

    #[test]
    fn a_late_free_never_ends_the_block_that_came_after() {
        const AT: u64 = 0x10_0000;
        for (old_size, new_size) in [(32, 48), (32, 9000), (9000, 32), (9000, 8000)] {
            let (mut table, mut ended) = (Table::default(), Vec::new());
            for (size, from) in [(old_size, 1), (new_size, 2)] {
                let block = Live::new(AT, size, from, Origin::Heap(SiteIndex(0)));
                table.insert(block, SiteIndex(0), |block| ended.push(block.size));
            }
            assert_eq!(ended, [old_size]);
            assert!(table.free(AT).is_none());
            assert_eq!(table.find(AT + 8).map(|block| block.size), Some(new_size));
            assert_eq!(table.free(AT).map(|block| block.size), Some(new_size));
            assert!(table.find(AT + 8).is_none());
        }
    }
}
