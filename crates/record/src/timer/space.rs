//! What one process has mapped, as of the last record seen. The kernel reports no unmapping.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use linesight_perfdata::Mmap;

use super::code::Code;
use crate::mapped::MappedFile;

/// A mapping or a piece of one.
#[derive(Clone)]
pub(super) struct Area {
    end: u64,
    /// Equal for the pieces that one call mapped.
    pub(super) origin: u64,
    pub(super) kind: Kind,
    accessible: bool,
}

#[derive(Clone)]
pub(super) enum Kind {
    Anonymous,
    Data,
    /// Reading it may have side effects.
    Device,
    Code(Rc<Code>),
}

#[derive(Clone, Default)]
pub(super) struct Space {
    areas: BTreeMap<u64, Area>,
    mapped: u64,
}

impl Space {
    /// The area at `address`, if an access there can succeed.
    pub(super) fn find(&self, address: u64) -> Option<&Area> {
        let (_, area) = self.areas.range(..=address).next_back()?;
        (address < area.end && area.accessible).then_some(area)
    }

    pub(super) fn code(&self, address: u64) -> Option<&Code> {
        match &self.find(address)?.kind {
            Kind::Code(code) => Some(code),
            _ => None,
        }
    }

    pub(super) fn map(&mut self, mmap: &Mmap) {
        /// Bounds the work for each record when thousands of mappings lie side by side.
        const MOST_PIECES: usize = 64;
        let range = mmap.start..mmap.start.saturating_add(mmap.len);
        if range.is_empty() {
            return;
        }
        self.mapped += 1;
        let area = Area {
            end: range.end,
            origin: self.mapped,
            kind: kind(mmap, range.clone()),
            accessible: mmap.readable || mmap.writable || mmap.executable,
        };
        // The kernel joins a new anonymous mapping to those beside it and reports the whole. They
        // are still different objects.
        let mut older = self.replace(range.start, area.clone());
        older.retain(|(_, old)| {
            matches!((&old.kind, &area.kind), (Kind::Anonymous, Kind::Anonymous))
        });
        if older.len() <= MOST_PIECES {
            for (start, Area { end, origin, .. }) in older {
                self.replace(start, Area { end, origin, ..area.clone() });
            }
        }
    }

    /// Inserts `area`, and returns the pieces that were in its place.
    fn replace(&mut self, start: u64, area: Area) -> Vec<(u64, Area)> {
        self.split(start);
        self.split(area.end);
        let older = self.areas.extract_if(start..area.end, |_, _| true).collect();
        self.areas.insert(start, area);
        older
    }

    fn split(&mut self, address: u64) {
        if let Some((_, area)) = self.areas.range_mut(..address).next_back()
            && area.end > address
        {
            let upper = area.clone();
            area.end = address;
            self.areas.insert(address, upper);
        }
    }
}

fn kind(mmap: &Mmap, range: Range<u64>) -> Kind {
    let is_memory = |name: &[u8]| name.starts_with(b"shm/") || name.starts_with(b"zero");
    match mmap.path {
        _ if mmap.executable => {
            Kind::Code(Rc::new(Code::new(range, mmap.offset, MappedFile::of(mmap))))
        }
        path if path.strip_prefix(b"/dev/").is_some_and(|name| !is_memory(name)) => Kind::Device,
        b"//anon" => Kind::Anonymous,
        _ => Kind::Data,
    }
}
