//! The start of a recording: its form, its byte order and where its parts lie.
//!
//! ```text
//! file: header | ids | attrs | records | feature table | features
//! pipe: magic, 16 | records, among which are the attrs and features
//! ```

use std::io::Read;

use crate::bytes::{ByteOrder, slice};
use crate::{Attr, Error, Event, attr};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
/// Written until Linux 3.3, the same in either byte order.
const OLD_MAGIC: &[u8] = b"PERFFILE";
pub(crate) const PIPE_HEADER_SIZE: usize = 16;
const SIZE_WITHOUT_FEATURES: u64 = 72;
const HOSTNAME_BIT: u64 = 1 << 3;

/// A `perf_file_section`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub const SIZE: u64 = 16;

    pub fn read(bytes: &[u8], offset: u64, order: ByteOrder) -> Option<Self> {
        let mut fields = order.cursor(slice(bytes, offset, Self::SIZE)?);
        Some(Self { offset: fields.u64()?, size: fields.u64()? })
    }

    pub fn of(self, file: &[u8]) -> Option<&[u8]> {
        slice(file, self.offset, self.size)
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// Whether `reader` begins as a recording does, in any form or byte order.
pub fn is_recording(mut reader: impl Read) -> bool {
    let mut start = [0; PIPE_HEADER_SIZE];
    reader.read_exact(&mut start).is_ok() && identify(&start).is_ok()
}

/// The byte order that the first 16 bytes show, or why they begin no recording.
pub(crate) fn identify(start: &[u8]) -> Result<ByteOrder, Error> {
    let matches = |order: &ByteOrder| {
        let has_small_header = order.u64(start, 8).is_some_and(|size| size <= FileHeader::SIZE);
        order.u64(start, 0) == Some(MAGIC) || start.starts_with(OLD_MAGIC) && has_small_header
    };
    [ByteOrder::Little, ByteOrder::Big].into_iter().find(matches).ok_or_else(|| {
        Error::NotARecording(match start {
            [] => return Error::Empty,
            _ if b"PERFILE2".starts_with(start) => {
                return Error::Header("it ends in its first word");
            }
            [0x1f, 0x8b, ..] => "it is compressed with gzip; run gunzip on it first",
            [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed with zstd; run unzstd on it first",
            [0xfd, b'7', b'z', b'X', b'Z', ..] => "it is compressed with xz; run unxz on it first",
            [b'B', b'Z', b'h', ..] => "it is compressed with bzip2; run bunzip2 on it first",
            [0x7f, b'E', b'L', b'F', ..] => "it is a program; record it, then give the recording",
            _ if start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) => {
                "it is text; give the file that `linesight record` or `perf record` wrote"
            }
            _ => "it does not begin with PERFILE2; give the file that the recorder wrote",
        })
    })
}

/// A `perf_file_header`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileHeader {
    pub order: ByteOrder,
    /// The size of an attr and of the section of ids after it.
    pub attr_entry_size: u64,
    pub attrs: Section,
    pub data: Section,
    /// Unused since Linux 3.12.
    pub event_types: Section,
    /// One bit for each entry of the feature table.
    pub features: [u64; 4],
}

impl FileHeader {
    pub const SIZE: u64 = 104;

    /// Gives `None` for the form written to pipes.
    pub fn parse(file: &[u8], order: ByteOrder) -> Result<Option<Self>, Error> {
        const CUT: Error = Error::Header("the file ends inside it");
        let features = match order.u64(file, 8).ok_or(CUT)? {
            size if size == PIPE_HEADER_SIZE as u64 => return Ok(None),
            SIZE_WITHOUT_FEATURES => [0; 4],
            Self::SIZE.. => read_bitmap(slice(file, SIZE_WITHOUT_FEATURES, 32).ok_or(CUT)?, order),
            _ => return Err(Error::Header("its size is impossible")),
        };
        let section = |offset| Section::read(file, offset, order).ok_or(CUT);
        let (attrs, data, event_types) = (section(24)?, section(40)?, section(56)?);
        let attr_entry_size = order.u64(file, 16).ok_or(CUT)?;
        Ok(Some(Self { order, attr_entry_size, attrs, data, event_types, features }))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = self.order.encoder(&mut bytes);
        out.words(&[MAGIC, Self::SIZE, self.attr_entry_size]);
        for section in [self.attrs, self.data, self.event_types] {
            out.u64(section.offset).u64(section.size);
        }
        out.words(&self.features);
        bytes
    }

    pub fn events(&self, file: &[u8]) -> Result<Vec<Event>, Error> {
        let attrs = self.attrs.of(file).ok_or(Error::Header("its events lie beyond the end"))?;
        let attr_size = self.attr_entry_size.saturating_sub(Section::SIZE);
        if attr_size < attr::MIN_SIZE as u64 || self.attr_entry_size > self.attrs.size {
            return Err(Error::Header("it describes no event"));
        }
        // Sections can overlap, so their sum needs a bound of its own.
        let mut room_for_ids = file.len();
        let event = |entry| {
            let ids = Section::read(entry, attr_size, self.order)?.of(file)?;
            room_for_ids = room_for_ids.checked_sub(ids.len())?;
            let attr = Attr::parse(&entry[..attr_size as usize], self.order);
            Some(Event { attr, ids: self.order.words(ids).collect(), ..Event::default() })
        };
        let events = attrs.chunks_exact(self.attr_entry_size as usize).map(event);
        events.collect::<Option<_>>().ok_or(Error::Header("its event ids lie beyond the end"))
    }

    /// The number of each feature present, and the offset of its entry in the table.
    pub fn feature_table(&self) -> impl Iterator<Item = (u32, u64)> {
        let present = (0..256).filter(|&feature| self.has_feature(feature));
        (present.zip(0..))
            .map(|(feature, n)| (feature, self.data.end().saturating_add(n * Section::SIZE)))
    }

    /// Whether the table, or as much as a cut has left of it, follows the data.
    /// If something else does, the header's data size is out of date.
    pub fn has_feature_table(&self, file: &[u8]) -> bool {
        let start = self.data.end();
        let mut sections = self.feature_table().map(|(_, at)| Section::read(file, at, self.order));
        // The first section follows the table, and the last ends the file. One sign is enough.
        let largest_table = start..=start.saturating_add(257 * Section::SIZE);
        let follows = |first: Section| largest_table.contains(&first.offset);
        sections.next().is_some_and(|first| first.is_none_or(follows))
            || sections.flatten().any(|last| last.offset > start && last.end() == file.len() as u64)
    }

    pub fn has_feature(&self, feature: u32) -> bool {
        self.features[feature as usize / 64] >> (feature % 64) & 1 != 0
    }
}

/// The bitmap is an array of the writer's `long`, whose size the file does not state. Only on a
/// big-endian writer does that matter; there, the host name's bit, which perf always sets, tells.
fn read_bitmap(bytes: &[u8], order: ByteOrder) -> [u64; 4] {
    let wide = std::array::from_fn(|word| order.u64(bytes, 8 * word).unwrap_or(0));
    let narrow = wide.map(|word: u64| word.rotate_left(32));
    let has_hostname = |bitmap: [u64; 4]| bitmap[0] & HOSTNAME_BIT != 0;
    if order == ByteOrder::Big && !has_hostname(wide) && has_hostname(narrow) {
        narrow
    } else {
        wide
    }
}
