//! The DWARF sections of one file, and its list of units.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::thread;

use gimli::{DebugInfoOffset, DebugTypeSignature, SectionId, UnitHeader, UnitType};
use rustc_hash::FxHashMap;

use super::unit::Parsed;
use super::{DebugInfo, Die, Reader, Unit};
use crate::elf::Elf;

/// Macros and name indexes are large and of no use here, so they are never inflated.
const USED: [SectionId; 15] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTuIndex,
    SectionId::DebugTypes,
];

/// Inflates the compressed sections, all at once, and returns a loader for gimli. `split` selects
/// the names that `.dwo` files and packages use.
pub(super) fn loader(
    elf: &Elf,
    split: bool,
) -> impl Fn(SectionId) -> Result<Reader, Infallible> + use<> {
    let named = |id: SectionId| Some((id, if split { id.dwo_name()? } else { id.name() }));
    // Plain threads: a pool's worker that waited here could pick up a task that needs this very
    // file, and wait for itself.
    let sections: FxHashMap<_, _> = thread::scope(|scope| {
        let start = |(id, name)| {
            let inflate = || thread::Builder::new().spawn_scoped(scope, move || elf.section(name));
            Some((id, name, elf.header(name)?.is_compressed().then(inflate)))
        };
        let started: Vec<_> = USED.into_iter().filter_map(named).filter_map(start).collect();
        let finished = started.into_iter().filter_map(|(id, name, inflating)| match inflating {
            Some(Ok(thread)) => Some((id, thread.join().ok()??.bytes)),
            _ => Some((id, elf.section(name)?.bytes)),
        });
        finished.collect()
    });
    let endian = elf.endian;
    move |id| Ok(Reader::new(sections.get(&id).cloned().unwrap_or_default(), endian))
}

pub(super) fn sections(elf: &Elf, split: bool) -> Option<gimli::Dwarf<Reader>> {
    gimli::Dwarf::load(loader(elf, split)).ok()
}

struct Slot {
    header: UnitHeader<Reader>,
    parsed: OnceLock<Option<Box<Parsed>>>,
}

/// The way to a file from its binary's [`DebugInfo`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum FileId {
    Main,
    Supplement,
    /// The split part of the main file's unit with this index.
    Split(usize),
    /// The part of the package that holds the type with this signature.
    PackagedType(u64),
}

pub(super) struct DwarfFile {
    pub(super) id: FileId,
    pub(super) dwarf: Arc<gimli::Dwarf<Reader>>,
    /// The units of `.debug_info` by offset, then those of `.debug_types`.
    slots: Vec<Slot>,
    types: FxHashMap<DebugTypeSignature, (usize, gimli::UnitOffset)>,
}

impl DwarfFile {
    pub(super) fn new(id: FileId, mut dwarf: gimli::Dwarf<Reader>) -> Self {
        // After dwz or LTO, thousands of units share one large table.
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let headers = dwarf.units().map_while(Result::ok);
        let headers = headers.chain(dwarf.type_units().map_while(Result::ok));
        let slots: Vec<_> =
            headers.map(|header| Slot { header, parsed: OnceLock::new() }).collect();
        let types =
            slots.iter().enumerate().filter_map(|(index, slot)| match slot.header.type_() {
                UnitType::Type { type_signature, type_offset }
                | UnitType::SplitType { type_signature, type_offset } => {
                    Some((type_signature, (index, type_offset)))
                }
                _ => None,
            });
        Self { id, dwarf: Arc::new(dwarf), types: types.collect(), slots }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = &UnitHeader<Reader>> {
        self.slots.iter().map(|slot| &slot.header)
    }

    pub(super) fn unit<'a>(&'a self, info: &'a DebugInfo, index: usize) -> Option<Unit<'a>> {
        let Slot { header, parsed } = self.slots.get(index)?;
        let parse = || Some(Box::new(Parsed::new(self.dwarf.unit(header.clone()).ok()?)));
        Some(Unit { info, file: self, index, parsed: parsed.get_or_init(parse).as_ref()? })
    }

    /// Makes `unit`, which the caller has completed from its skeleton, the unit at `index`.
    pub(super) fn set_unit(&mut self, index: usize, unit: gimli::Unit<Reader>) {
        self.slots[index].parsed = Some(Box::new(Parsed::new(unit))).into();
    }

    /// The index of the last unit that starts at or before `offset`.
    pub(super) fn index_at(&self, offset: DebugInfoOffset) -> Option<usize> {
        let starts_before =
            |slot: &Slot| slot.header.debug_info_offset().is_some_and(|start| start <= offset);
        self.slots.partition_point(starts_before).checked_sub(1)
    }

    pub(super) fn die_at<'a>(
        &'a self,
        info: &'a DebugInfo,
        at: DebugInfoOffset,
    ) -> Option<Die<'a>> {
        let unit = self.unit(info, self.index_at(at)?)?;
        Some(unit.die(at.to_unit_offset(&unit.gimli().header)?))
    }

    pub(super) fn type_die<'a>(
        &'a self,
        info: &'a DebugInfo,
        signature: DebugTypeSignature,
    ) -> Option<Die<'a>> {
        let &(index, offset) = self.types.get(&signature)?;
        Some(self.unit(info, index)?.die(offset))
    }
}
