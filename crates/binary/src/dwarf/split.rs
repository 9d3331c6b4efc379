//! Split DWARF: the units that `-gsplit-dwarf` leaves in `.dwo` files, or `dwp` in one package.

use std::path::Path;
use std::sync::OnceLock;

use gimli::{DebugTypeSignature, DwarfPackage, Reader as _, UnitType};

use super::file::{self, DwarfFile, FileId};
use super::{DebugInfo, Reader, Unit};
use crate::Bytes;
use crate::elf::Elf;
use crate::find::SplitPlaces;

pub(super) struct SplitFiles {
    places: SplitPlaces,
    package: OnceLock<Option<Package>>,
}

struct Package {
    sections: DwarfPackage<Reader>,
    /// By row of the type index, which counts from 1.
    types: Vec<OnceLock<Option<Box<DwarfFile>>>>,
}

impl SplitFiles {
    pub(super) fn new(places: SplitPlaces) -> Self {
        Self { places, package: OnceLock::new() }
    }

    fn package(&self) -> Option<&Package> {
        let open = |path: &Path| {
            let elf = Elf::open(path).ok()?;
            let loader = file::loader(&elf, true);
            let load = |id| loader(id).map_err(|never| -> gimli::Error { match never {} });
            let sections =
                DwarfPackage::load(load, Reader::new(Bytes::default(), elf.endian)).ok()?;
            let types = (0..=sections.tu_index.unit_count()).map(|_| OnceLock::new()).collect();
            Some(Package { sections, types })
        };
        self.package.get_or_init(|| self.places.packages().find_map(open)).as_ref()
    }
}

impl DebugInfo {
    /// The package's part that holds the type unit with this signature.
    pub(super) fn packaged_type(&self, signature: DebugTypeSignature) -> Option<&DwarfFile> {
        let Package { sections, types } = self.split_files.package()?;
        let load = || {
            let dwarf = sections.find_tu(signature, &self.main.dwarf).ok()??;
            Some(Box::new(DwarfFile::new(FileId::PackagedType(signature.0), dwarf)))
        };
        types.get(sections.tu_index.find(signature.0)? as usize)?.get_or_init(load).as_deref()
    }
}

impl Unit<'_> {
    /// Finds the unit that has this skeleton's id. A `.dwo` from another build has another.
    pub(super) fn load_split(self) -> Option<(DwarfFile, usize)> {
        let skeleton = self.gimli();
        let id = skeleton.dwo_id.filter(|_| self.file.id == FileId::Main)?;
        let files = &self.info.split_files;
        let packaged =
            files.package().and_then(|it| it.sections.find_cu(id, skeleton.dwarf).ok()?);
        packaged.and_then(|dwarf| self.complete(dwarf)).or_else(|| {
            let name = self.string(skeleton.dwo_name().ok()??)?;
            let folder = skeleton.comp_dir.as_ref().and_then(|dir| dir.to_string_lossy().ok());
            files.places.objects(&folder.unwrap_or_default(), &name).find_map(|path| {
                let mut dwarf = file::sections(&Elf::open(&path).ok()?, true)?;
                dwarf.make_dwo(skeleton.dwarf);
                self.complete(dwarf)
            })
        })
    }

    /// Gives the split unit what only its skeleton has, addresses and lines, so that it can be
    /// read like any other.
    fn complete(self, mut dwarf: gimli::Dwarf<Reader>) -> Option<(DwarfFile, usize)> {
        let skeleton = self.gimli();
        dwarf.debug_line_str = skeleton.dwarf.debug_line_str.clone();
        let mut file = DwarfFile::new(FileId::Split(self.index), dwarf);
        let (index, mut unit) = (file.headers().enumerate())
            .filter(|(_, it)| !matches!(it.type_(), UnitType::SplitType { .. }))
            .filter_map(|(index, header)| Some((index, file.dwarf.unit(header.clone()).ok()?)))
            .find(|(_, unit)| unit.dwo_id == skeleton.dwo_id)?;
        unit.copy_relocated_attributes(&skeleton);
        unit.line_program.clone_from(&skeleton.line_program);
        unit.comp_dir.clone_from(&skeleton.comp_dir);
        file.set_unit(index, unit);
        Some((file, index))
    }
}
