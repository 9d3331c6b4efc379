//! The live blocks of one process.

use std::cell::RefCell;
use std::rc::Rc;

use linesight_perfdata::additions::heap::{Block, Kind};
use rustc_hash::FxHashMap;

use super::Holder;
use super::blocks::{Live, Origin, Ranges, SmallBlocks};
use super::sites::{Outbox, SiteIndex, Sites};
use crate::preload::protocol::{SMALL, event};
use crate::preload::{Clock, Stamp};

/// What the file is yet to be told, and the clock to tell it by.
pub struct Output {
    pub clock: Clock,
    pub blocks: Vec<Block>,
    pub outbox: Outbox,
}

/// Blocks of one layer don't overlap. Inner layers come first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Layer {
    ThreadLocal,
    Stack,
    Heap,
    Mapping,
}

impl Origin {
    fn layer(self) -> Layer {
        match self {
            Self::ThreadLocal { .. } => Layer::ThreadLocal,
            Self::Stack { .. } => Layer::Stack,
            Self::Heap(_) => Layer::Heap,
            Self::Mapping(_) | Self::SharedMapping(_) | Self::Profiler => Layer::Mapping,
        }
    }

    fn site(self) -> Option<SiteIndex> {
        match self {
            Self::Heap(site) | Self::Mapping(site) | Self::SharedMapping(site) => Some(site),
            _ => None,
        }
    }
}

pub struct Process {
    pid: u32,
    /// Blocks from before this are inherited, and count in their parent's totals.
    born: Stamp,
    sites: Rc<RefCell<Sites>>,
    small: SmallBlocks,
    layers: [Ranges; 4],
    /// The live blocks that the file has been told about.
    kept: FxHashMap<(Layer, u64), Block>,
    /// Where each thread's stack and thread-local blocks start.
    threads: FxHashMap<u32, Vec<(Layer, u64)>>,
}

impl Process {
    pub fn new(pid: u32, born: Stamp) -> Self {
        Self {
            pid,
            born,
            sites: Rc::default(),
            small: SmallBlocks::default(),
            layers: Default::default(),
            kept: FxHashMap::default(),
            threads: FxHashMap::default(),
        }
    }

    pub fn fork(&self, pid: u32, born: Stamp) -> Self {
        let mut layers = self.layers.clone();
        for block in layers[..Layer::Heap as usize].iter_mut().flat_map(Ranges::iter_mut) {
            if let Origin::Stack { tid } | Origin::ThreadLocal { tid, .. } = &mut block.origin
                && *tid == self.pid
            {
                *tid = pid;
            }
        }
        Self {
            sites: self.sites.clone(),
            small: self.small.clone(),
            layers,
            ..Self::new(pid, born)
        }
    }

    pub fn define_site(&mut self, key: u64, time: u64, frames: &[u64]) {
        self.sites.borrow_mut().define(key, self.pid, time, frames);
    }

    /// Starts a block that an `ALLOCATE`, `MAP` or `MAP_SHARED` event reports.
    #[inline]
    pub fn allocate(&mut self, kind: u8, block: [u64; 3], now: Stamp, output: &mut Output) {
        let [address, size, key] = block;
        let Some(site) = self.sites.borrow_mut().count(key, size) else { return };
        let origin = match kind {
            event::ALLOCATE if size <= SMALL => {
                if let Some(replaced) = self.small.insert(address, size, now, site) {
                    self.end(replaced, now, output);
                }
                return;
            }
            event::ALLOCATE => Origin::Heap(site),
            event::MAP => Origin::Mapping(site),
            _ => Origin::SharedMapping(site),
        };
        self.insert(Live::new(address, size, now, origin), output);
    }

    /// Starts any block but a small heap block, in the place of those that it overlaps.
    pub fn insert(&mut self, block: Live, output: &mut Output) {
        let layer = block.origin.layer();
        self.clear(layer, block.address, block.end(), block.from, output);
        self.layers[layer as usize].insert(block);
        if let Origin::Stack { tid } | Origin::ThreadLocal { tid, .. } = block.origin {
            self.threads.entry(tid).or_default().push((layer, block.address));
        }
    }

    #[inline]
    pub fn free(&mut self, address: u64, now: Stamp, output: &mut Output) {
        let large = &mut self.layers[Layer::Heap as usize];
        if let Some(block) = self.small.remove(address).or_else(|| large.remove(address)) {
            self.end(block, now, output);
        }
    }

    /// Size 0 stands for the whole mapping.
    pub fn unmap(&mut self, address: u64, size: u64, now: Stamp, output: &mut Output) {
        if size != 0 {
            self.clear(Layer::Mapping, address, address.saturating_add(size), now, output);
        } else if let Some(block) = self.layers[Layer::Mapping as usize].remove(address) {
            self.end(block, now, output);
        }
    }

    /// Ends the layer's blocks in `start..end`. What is left of a mapping goes on as a new block.
    fn clear(&mut self, layer: Layer, start: u64, end: u64, now: Stamp, output: &mut Output) {
        while start < end
            && let Some(old) = self.layers[layer as usize].remove_overlapping(start, end)
        {
            self.end(old, now, output);
            for rest in [old.address..start, end..old.end()] {
                if let Some(site) = old.origin.site()
                    && layer == Layer::Mapping
                    && !rest.is_empty()
                {
                    let rest = Live::new(rest.start, rest.end - rest.start, now, old.origin);
                    self.sites.borrow_mut().revive(site, rest.size);
                    self.layers[layer as usize].insert(rest);
                }
            }
        }
    }

    pub fn end_thread(&mut self, exited: u32, now: Stamp, output: &mut Output) {
        for (layer, address) in self.threads.remove(&exited).unwrap_or_default() {
            // A joined thread's stack may be another's before the kernel reports the exit.
            let blocks = &mut self.layers[layer as usize];
            if let Some(Origin::Stack { tid } | Origin::ThreadLocal { tid, .. }) =
                blocks.find(address).map(|block| block.origin)
                && tid == exited
                && let Some(block) = blocks.remove(address)
            {
                self.end(block, now, output);
            }
        }
    }

    pub fn end_small_blocks(&mut self, now: Stamp, output: &mut Output) {
        let small = std::mem::take(&mut self.small);
        // A child that only goes on to `exec` must not cost a pass over its parent's heap.
        if small.newest >= self.born || !self.kept.is_empty() {
            small.iter().for_each(|block| self.end(block, now, output));
        }
    }

    pub fn end_all_blocks(&mut self, now: Stamp, output: &mut Output) {
        self.end_small_blocks(now, output);
        for block in std::mem::take(&mut self.layers).into_iter().flat_map(Ranges::into_blocks) {
            self.end(block, now, output);
        }
    }

    /// Stores the sites' totals, unless another process still adds to them.
    pub fn retire(self, output: &mut Output) {
        if let Some(sites) = Rc::into_inner(self.sites) {
            sites.into_inner().retire(&mut output.outbox);
        }
    }

    #[inline]
    fn end(&mut self, block: Live, now: Stamp, output: &mut Output) {
        if let Some(site) = block.origin.site().filter(|_| block.from >= self.born) {
            self.sites.borrow_mut().release(site, block.size);
        }
        if block.is_kept
            && let Some(kept) = self.kept.remove(&(block.origin.layer(), block.address))
        {
            output.blocks.push(Block { until: Some(output.clock.time_of(now)), ..kept });
        }
    }

    /// The newest block at `address`, unless it is younger than `at`. An older one either holds
    /// it, as a mapping may hold a stack, or has gone without a word.
    fn find(&mut self, address: u64, at: Stamp) -> Option<Live> {
        let found = self.layers.iter_mut().rev().filter_map(|layer| layer.find(address).copied());
        let newest = found.chain(self.small.find(address)).max_by_key(|block| block.from)?;
        (newest.from.max(self.born) <= at).then_some(newest)
    }

    pub fn holder(&mut self, address: u64, at: Stamp) -> Option<Holder> {
        let Live { address, size, origin, .. } = self.find(address, at)?;
        Some(Holder { address, size, site: origin.site().map(|site| site.0.into()) })
    }

    /// Tells the file about the block at `address`, once.
    pub fn keep(&mut self, address: u64, at: Stamp, output: &mut Output) {
        let Some(Live { address, size, from, origin, .. }) = self.find(address, at) else { return };
        let mut id = |site| self.sites.borrow_mut().id(site, &mut output.outbox);
        let kind = match origin {
            Origin::Heap(site) => Kind::Heap { site: id(site) },
            Origin::Mapping(site) => Kind::Mapping { site: id(site) },
            Origin::SharedMapping(site) => Kind::SharedMapping { site: id(site) },
            Origin::Stack { tid } => Kind::Stack { tid },
            Origin::ThreadLocal { tid, module } => Kind::ThreadLocal { tid, module },
            Origin::Profiler => Kind::Profiler,
        };
        self.kept.entry((origin.layer(), address)).or_insert_with(|| {
            match self.layers[origin.layer() as usize].find(address) {
                Some(block) if block.from == from => block.is_kept = true,
                _ => self.small.keep(address).unwrap_or_default(),
            }
            let from = output.clock.time_of(from.max(self.born));
            let block = Block { pid: self.pid, address, size, from, until: None, kind };
            output.blocks.push(block);
            block
        });
    }
}
