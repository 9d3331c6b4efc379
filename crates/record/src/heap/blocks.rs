//! Tables of live blocks. Millions of changes a second meet a few thousand look-ups.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::sites::SiteIndex;
use crate::preload::Stamp;
use crate::preload::protocol::SMALL;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Heap(SiteIndex),
    Mapping(SiteIndex),
    SharedMapping(SiteIndex),
    Stack { tid: u32 },
    ThreadLocal { tid: u32, module: u64 },
    Profiler,
}

#[derive(Clone, Copy, Debug)]
pub struct Live {
    pub address: u64,
    pub size: u64,
    pub from: Stamp,
    pub origin: Origin,
    /// Whether a sample has fallen in it, in this process or in one that it was inherited from.
    pub is_kept: bool,
}

impl Live {
    pub fn new(address: u64, size: u64, from: Stamp, origin: Origin) -> Self {
        Self { address, size, from, origin, is_kept: false }
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }
}

/// Blocks that don't overlap, by address.
#[derive(Clone, Default)]
pub struct Ranges(BTreeMap<u64, Live>);

impl Ranges {
    pub fn insert(&mut self, block: Live) {
        self.0.insert(block.address, block);
    }

    pub fn remove(&mut self, address: u64) -> Option<Live> {
        self.0.remove(&address)
    }

    /// Removes one of the blocks that reach into `start..end`.
    pub fn remove_overlapping(&mut self, start: u64, end: u64) -> Option<Live> {
        let (&address, _) = self.0.range(..end).next_back().filter(|(_, it)| it.end() > start)?;
        self.remove(address)
    }

    pub fn find(&mut self, address: u64) -> Option<&mut Live> {
        let (_, block) = self.0.range_mut(..=address).next_back()?;
        (address < block.end()).then_some(block)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Live> {
        self.0.values_mut()
    }

    pub fn into_blocks(self) -> impl Iterator<Item = Live> {
        self.0.into_values()
    }
}

/// No allocator on a 64-bit system starts two blocks closer than this.
const GRAIN: u64 = 8;
const GRAINS: usize = (SMALL / GRAIN) as usize;

/// A small heap block, in 16 bytes.
#[derive(Clone, Copy)]
struct Packed {
    from: Stamp,
    site: SiteIndex,
    offset: u16,
    /// The top bit says whether it is kept.
    size: u16,
}
const KEPT: u16 = 1 << 15;

impl Packed {
    fn grain(self) -> usize {
        usize::from(self.offset) / GRAIN as usize
    }

    fn unpack(self, page: u64) -> Live {
        Live {
            address: page * SMALL + u64::from(self.offset),
            size: (self.size & !KEPT).into(),
            from: self.from,
            origin: Origin::Heap(self.site),
            is_kept: self.size & KEPT != 0,
        }
    }
}

/// The blocks that start in one stretch of [`SMALL`] bytes.
#[derive(Clone)]
struct Page {
    /// For each grain, 0 or one more than the index of the block that starts there.
    starts: [u16; GRAINS],
    blocks: Vec<Packed>,
}

impl Page {
    #[inline]
    fn remove(&mut self, grain: usize) -> Option<Packed> {
        let number = std::mem::take(&mut self.starts[grain]);
        let index = usize::from(number.checked_sub(1)?);
        let removed = self.blocks.swap_remove(index);
        if let Some(moved) = self.blocks.get(index) {
            self.starts[moved.grain()] = number;
        }
        Some(removed)
    }
}

/// Heap blocks of at most [`SMALL`] bytes. Changes take constant time and follow the program's own
/// locality, and a forked child shares its parent's pages until either writes to one.
#[derive(Clone, Default)]
pub struct SmallBlocks {
    pages: Rc<FxHashMap<u64, Rc<Page>>>,
    /// When the last block was inserted.
    pub newest: Stamp,
    /// At this many pages the empty ones are dropped.
    sweep_at: usize,
}

impl SmallBlocks {
    /// Returns the block that started at the same address, if its end was never reported.
    #[inline]
    pub fn insert(
        &mut self,
        address: u64,
        size: u64,
        from: Stamp,
        site: SiteIndex,
    ) -> Option<Live> {
        self.newest = from;
        let pages = Rc::make_mut(&mut self.pages);
        if pages.len() > self.sweep_at {
            pages.retain(|_, page| !page.blocks.is_empty());
            self.sweep_at = 2 * pages.len() + 1024;
        }
        let block = Packed { from, site, offset: (address % SMALL) as u16, size: size as u16 };
        let new_page = || Rc::new(Page { starts: [0; GRAINS], blocks: Vec::new() });
        let page = Rc::make_mut(pages.entry(address / SMALL).or_insert_with(new_page));
        let replaced = page.remove(block.grain());
        page.blocks.push(block);
        page.starts[block.grain()] = page.blocks.len() as u16;
        replaced.map(|block| block.unpack(address / SMALL))
    }

    #[inline]
    pub fn remove(&mut self, address: u64) -> Option<Live> {
        let page = self.page_mut(address)?;
        Some(page.remove((address % SMALL / GRAIN) as usize)?.unpack(address / SMALL))
    }

    pub fn find(&self, address: u64) -> Option<Live> {
        let last_start = |number: u64, grains: usize| {
            let page = self.pages.get(&number)?;
            let found = page.starts[..grains].iter().rfind(|&&start| start != 0)?;
            Some(page.blocks[usize::from(*found) - 1].unpack(number))
        };
        last_start(address / SMALL, (address % SMALL / GRAIN) as usize + 1)
            .or_else(|| last_start((address / SMALL).checked_sub(1)?, GRAINS))
            .filter(|block| (block.address..block.end()).contains(&address))
    }

    /// Marks the block that starts at `address` as kept.
    pub fn keep(&mut self, address: u64) -> Option<()> {
        let page = self.page_mut(address)?;
        let number = page.starts[(address % SMALL / GRAIN) as usize];
        page.blocks[usize::from(number.checked_sub(1)?)].size |= KEPT;
        Some(())
    }

    #[inline]
    fn page_mut(&mut self, address: u64) -> Option<&mut Page> {
        Rc::make_mut(&mut self.pages).get_mut(&(address / SMALL)).map(Rc::make_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = Live> {
        let pages = self.pages.iter();
        pages.flat_map(|(&number, page)| page.blocks.iter().map(move |block| block.unpack(number)))
    }
}
