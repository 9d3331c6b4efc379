//! The live blocks of one process.

use std::cell::RefCell;
use std::rc::Rc;

use linesight_perfdata::additions::heap::{Block, BlockKind};
use rustc_hash::FxHashMap;

use super::live::{Live, Origin, Ranges};
use super::sites::{Outbox, SiteIndex, Sites};
use super::table::Table;
use crate::preload::protocol::event;
use crate::preload::{Clock, Stamp};

/// What the file is yet to be told, and the clock to tell it by.
pub struct Output {
    pub clock: Clock,
    pub blocks: Vec<Block>,
    pub outbox: Outbox,
}

/// The block that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Where it starts.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Equal for the blocks of one process that one call stack made. `None` for a thread's own.
    pub site: Option<u64>,
}

/// Blocks of one layer don't overlap, but may lie in one of another layer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Layer {
    ThreadLocal,
    Stack,
    Mapping,
    Heap,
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

pub struct TrackedProcess {
    heap: Table,
    /// The other layers.
    layers: [Ranges; Layer::Heap as usize],
    /// Where each thread's stack and thread-local blocks start.
    threads: FxHashMap<u32, Vec<(Layer, u64)>>,
    ledger: Ledger,
}

/// What must be brought up to date when a block ends.
struct Ledger {
    pid: u32,
    /// Blocks from before this are inherited, and count in their parent's totals.
    born: Stamp,
    sites: Rc<RefCell<Sites>>,
    /// The live blocks that the file has been told about.
    kept: FxHashMap<(Layer, u64), Block>,
}

impl Ledger {
    #[inline(always)]
    fn end(&mut self, block: Live, now: Stamp, output: &mut Output) {
        if let Some(site) = block.origin.site().filter(|_| block.from >= self.born) {
            self.sites.borrow_mut().release(site, block.size);
        }
        if block.is_kept {
            self.end_kept(block.origin.layer(), block.address, now, output);
        }
    }

    #[cold]
    fn end_kept(&mut self, layer: Layer, address: u64, now: Stamp, output: &mut Output) {
        if let Some(kept) = self.kept.remove(&(layer, address)) {
            output.blocks.push(Block { until: Some(output.clock.time_of(now)), ..kept });
        }
    }
}

impl TrackedProcess {
    pub fn new(pid: u32, born: Stamp) -> Self {
        Self {
            heap: Table::default(),
            layers: Default::default(),
            threads: FxHashMap::default(),
            ledger: Ledger { pid, born, sites: Rc::default(), kept: FxHashMap::default() },
        }
    }

    pub fn fork(&self, pid: u32, born: Stamp) -> Self {
        let mut child = Self::new(pid, born);
        (child.heap, child.layers) = (self.heap.clone(), self.layers.clone());
        child.ledger.sites = Rc::clone(&self.ledger.sites);
        for block in child.layers[..Layer::Mapping as usize].iter_mut().flat_map(Ranges::iter_mut) {
            if let Origin::Stack { tid } | Origin::ThreadLocal { tid, .. } = &mut block.origin
                && *tid == self.ledger.pid
            {
                *tid = pid;
            }
        }
        child
    }

    /// Returns the most frames that further sites should have, if that has just fallen.
    pub fn define_site(&mut self, key: u64, time: u64, frames: &[u64]) -> Option<usize> {
        self.ledger.sites.borrow_mut().define(key, self.ledger.pid, time, frames)
    }

    /// Starts the block of an `ALLOCATE` event.
    #[inline(always)]
    pub fn allocate(&mut self, [address, size, key]: [u64; 3], now: Stamp, output: &mut Output) {
        let Some(site) = self.ledger.sites.borrow_mut().count(key, size) else { return };
        let block = Live::new(address, size, now, Origin::Heap(site));
        self.heap.insert(block, site, |old| self.ledger.end(old, now, output));
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, now: Stamp, output: &mut Output) {
        if let Some(block) = self.heap.free(address) {
            self.ledger.end(block, now, output);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, addresses: impl Iterator<Item = u64>) {
        self.heap.prefetch(addresses);
    }

    pub fn count_fleeting(&mut self, key: u64, blocks: u64, bytes: u64) {
        self.ledger.sites.borrow_mut().count_fleeting(key, blocks, bytes);
    }

    /// Starts the block of a `MAP` or `MAP_SHARED` event.
    pub fn map(&mut self, kind: u8, block: [u64; 3], now: Stamp, output: &mut Output) {
        let [address, size, key] = block;
        let Some(site) = self.ledger.sites.borrow_mut().count(key, size) else { return };
        let origin = if kind == event::MAP { Origin::Mapping } else { Origin::SharedMapping };
        self.insert(Live::new(address, size, now, origin(site)), output);
    }

    /// Starts any block but a heap block, in the place of those that it overlaps.
    pub fn insert(&mut self, block: Live, output: &mut Output) {
        let layer = block.origin.layer();
        self.clear(layer, block.address, block.end(), block.from, output);
        self.layers[layer as usize].insert(block);
        if let Origin::Stack { tid } | Origin::ThreadLocal { tid, .. } = block.origin {
            self.threads.entry(tid).or_default().push((layer, block.address));
        }
    }

    /// Size 0 stands for the whole mapping.
    pub fn unmap(&mut self, address: u64, size: u64, now: Stamp, output: &mut Output) {
        if size != 0 {
            self.clear(Layer::Mapping, address, address.saturating_add(size), now, output);
        } else if let Some(block) = self.layers[Layer::Mapping as usize].remove(address) {
            self.ledger.end(block, now, output);
        }
    }

    /// Ends the layer's blocks in `start..end`. What is left of a mapping goes on as a new block.
    fn clear(&mut self, layer: Layer, start: u64, end: u64, now: Stamp, output: &mut Output) {
        while start < end
            && let Some(old) = self.layers[layer as usize].remove_overlapping(start, end)
        {
            self.ledger.end(old, now, output);
            for rest in [old.address..start, end..old.end()] {
                if let Some(site) = old.origin.site()
                    && layer == Layer::Mapping
                    && !rest.is_empty()
                {
                    let rest = Live::new(rest.start, rest.end - rest.start, now, old.origin);
                    self.ledger.sites.borrow_mut().revive(site, rest.size);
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
                self.ledger.end(block, now, output);
            }
        }
    }

    pub fn end_small_blocks(&mut self, now: Stamp, output: &mut Output) {
        let old = std::mem::take(&mut self.heap);
        for block in old.large_blocks() {
            block.origin.site().into_iter().for_each(|site| self.heap.insert(block, site, drop));
        }
        self.heap.newest = old.newest;
        old.small_blocks().for_each(|block| self.ledger.end(block, now, output));
    }

    pub fn end_all_blocks(&mut self, now: Stamp, output: &mut Output) {
        let (heap, layers) = (std::mem::take(&mut self.heap), std::mem::take(&mut self.layers));
        let blocks = heap.small_blocks().chain(heap.large_blocks());
        blocks.for_each(|block| self.ledger.end(block, now, output));
        layers.iter().flat_map(Ranges::iter).for_each(|block| self.ledger.end(block, now, output));
    }

    /// Ends the process and its blocks.
    pub fn end(mut self, now: Stamp, output: &mut Output) {
        // A pass over the heap takes long. Only relatives that add to the same sites need it, and
        // not from a child that went straight on to `exec`.
        if Rc::strong_count(&self.ledger.sites) > 1 && self.heap.newest >= self.ledger.born {
            self.end_all_blocks(now, output);
        }
        for block in std::mem::take(&mut self.layers).iter().flat_map(Ranges::iter) {
            self.ledger.end(block, now, output);
        }
        let until = Some(output.clock.time_of(now));
        output.blocks.extend(self.ledger.kept.drain().map(|(_, kept)| Block { until, ..kept }));
        self.retire(output);
    }

    /// Stores the sites' totals, unless another process still adds to them.
    pub fn retire(self, output: &mut Output) {
        if let Some(sites) = Rc::into_inner(self.ledger.sites) {
            sites.into_inner().retire(&mut output.outbox);
        }
    }

    /// The newest block at `address`, unless it is younger than `at`. An older one either holds
    /// it, as a mapping may hold a stack, or has gone without a word.
    fn find(&mut self, address: u64, at: Stamp) -> Option<Live> {
        let found = self.layers.iter_mut().rev().filter_map(|layer| layer.find(address).copied());
        let newest = found.chain(self.heap.find(address)).max_by_key(|block| block.from)?;
        (newest.from.max(self.ledger.born) <= at).then_some(newest)
    }

    pub fn holder(&mut self, address: u64, at: Stamp) -> Option<Holder> {
        let Live { address, size, origin, .. } = self.find(address, at)?;
        Some(Holder { address, size, site: origin.site().map(|site| site.0.into()) })
    }

    /// Tells the file about the block at `address`, once.
    pub fn keep(&mut self, address: u64, at: Stamp, output: &mut Output) {
        let Some(live) = self.find(address, at) else { return };
        let Live { address, size, from, origin, .. } = live;
        let Ledger { pid, born, sites, kept } = &mut self.ledger;
        let mut id = |site| sites.borrow_mut().id(site, &mut output.outbox);
        let kind = match origin {
            Origin::Heap(site) => BlockKind::Heap { site: id(site) },
            Origin::Mapping(site) => BlockKind::Mapping { site: id(site) },
            Origin::SharedMapping(site) => BlockKind::SharedMapping { site: id(site) },
            Origin::Stack { tid } => BlockKind::Stack { tid },
            Origin::ThreadLocal { tid, module } => BlockKind::ThreadLocal { tid, module },
            Origin::Profiler => BlockKind::Profiler,
        };
        kept.entry((origin.layer(), address)).or_insert_with(|| {
            match self.layers.get_mut(origin.layer() as usize) {
                Some(layer) => layer.find(address).into_iter().for_each(|it| it.is_kept = true),
                None => self.heap.keep(live).unwrap_or_default(),
            }
            let from = output.clock.time_of(from.max(*born));
            let block = Block { pid: *pid, address, size, from, until: None, kind };
            output.blocks.push(block);
            block
        });
    }
}
