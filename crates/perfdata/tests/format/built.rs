//! Assembles recordings byte by byte, with none of the crate's own code.

use linesight_perfdata::{Recording, SampleType};

/// Bytes in one byte order.
#[derive(Clone)]
pub struct Bytes {
    pub big: bool,
    pub all: Vec<u8>,
}

pub const BOTH_ORDERS: [Bytes; 2] =
    [Bytes { big: false, all: Vec::new() }, Bytes { big: true, all: Vec::new() }];
pub const LITTLE: Bytes = Bytes { big: false, all: Vec::new() };
pub const IP_TID: SampleType = SampleType::IP.union(SampleType::TID);

/// The fields of an attr that tests vary.
#[derive(Clone, Default)]
pub struct Event {
    pub sample_type: SampleType,
    pub read_format: u64,
    /// Positions of one-bit fields, counted in order of declaration.
    pub flags: Vec<u32>,
    pub branch_sample_type: u64,
    pub registers: u64,
    pub ids: Vec<u64>,
}

impl Event {
    pub fn with(sample_type: SampleType) -> Self {
        Self { sample_type, ..Self::default() }
    }
}

impl Bytes {
    pub fn empty(&self) -> Self {
        Self { big: self.big, all: Vec::new() }
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.all.extend(bytes);
        self
    }

    pub fn int(self, value: u64, len: usize) -> Self {
        match self.big {
            true => self.raw(&value.to_be_bytes()[8 - len..]),
            false => self.raw(&value.to_le_bytes()[..len]),
        }
    }

    pub fn words(self, values: &[u64]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.int(value, 8))
    }

    pub fn halves(self, values: &[u64]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.int(value, 4))
    }

    pub fn record(self, kind: u64, misc: u64, body: impl FnOnce(Self) -> Self) -> Self {
        let body = body(self.empty()).all;
        self.int(kind, 4).int(misc, 2).int(8 + body.len() as u64, 2).raw(&body)
    }

    /// Samples with the fields [`IP_TID`].
    pub fn samples(self, ips: impl IntoIterator<Item = u64>) -> Self {
        let one = |bytes: Self, ip| bytes.record(9, 2, |body| body.words(&[ip]).halves(&[7, 8]));
        ips.into_iter().fold(self, one)
    }

    fn attr(self, event: &Event) -> Self {
        let bit = |&position: &u32| 1 << if self.big { 63 - position } else { position };
        let flags = event.flags.iter().map(bit).sum();
        (self.halves(&[4, 104]).words(&[0x1cd, 4001, event.sample_type.bits(), event.read_format]))
            .words(&[
                flags,
                0,
                30,
                0,
                event.branch_sample_type,
                event.registers,
                0,
                event.registers,
            ])
    }

    /// A pipe's form, with these bytes as its records.
    pub fn pipe(&self, events: &[Event]) -> Vec<u8> {
        let start = self.empty().words(&[u64::from_le_bytes(*b"PERFILE2"), 16]);
        events.iter().fold(start, Self::announce).raw(&self.all).all
    }

    pub fn announce(self, event: &Event) -> Self {
        self.record(64, 0, |body| body.attr(event).words(&event.ids))
    }

    /// A file, with these bytes as its records. Features must be in order, and below 32.
    pub fn file(&self, events: &[Event], features: &[(u32, Bytes)], long: usize) -> Vec<u8> {
        let (mut ids, mut attrs) = (self.empty(), self.empty());
        for event in events {
            attrs =
                attrs.attr(event).words(&[104 + ids.all.len() as u64, 8 * event.ids.len() as u64]);
            ids = ids.words(&event.ids);
        }
        let (attrs_at, attrs_len) = (104 + ids.all.len() as u64, attrs.all.len() as u64);
        let bitmap = features.iter().map(|(feature, _)| 1 << feature).sum();
        let mut file = (self.empty().words(&[u64::from_le_bytes(*b"PERFILE2"), 104, 120]))
            .words(&[attrs_at, attrs_len, attrs_at + attrs_len, self.all.len() as u64, 0, 0])
            .int(bitmap, long)
            .raw(&vec![0; 32 - long])
            .raw(&[&ids.all[..], &attrs.all, &self.all].concat());
        let mut offset = (file.all.len() + 16 * features.len()) as u64;
        for (_, section) in features {
            file = file.words(&[offset, section.all.len() as u64]);
            offset += section.all.len() as u64;
        }
        features.iter().fold(file, |file, (_, section)| file.raw(&section.all)).all
    }

    /// A file of [`IP_TID`] samples on the host `box`. Its records begin at [`DATA_OFFSET`].
    pub fn plain_file(&self) -> Vec<u8> {
        self.file(&[Event::with(IP_TID)], &[self.hostname()], 8)
    }

    pub fn hostname(&self) -> (u32, Self) {
        (3, self.empty().halves(&[4]).raw(b"box\0"))
    }

    pub fn read(&self, events: &[Event]) -> Recording {
        Recording::from_reader(&self.file(events, &[], 8)[..]).unwrap()
    }
}

pub const DATA_OFFSET: usize = 104 + 120;
pub const SAMPLE_SIZE: usize = 24;
