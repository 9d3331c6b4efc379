//! Splits an SPE byte stream into packets: a header of one or two bytes, then a little-endian
//! payload whose size is in bits 4 and 5 of the header's last byte.

/// A packet other than padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Packet {
    /// Closes a record, with or without a timestamp.
    End(Option<u64>),
    /// Index and payload.
    Address(u8, u64),
    /// Index and cycles.
    Counter(u8, u16),
    /// Class and subclass.
    Operation(u8, u8),
    Events(u64),
    Source(u64),
    Context(u32),
    /// A byte that starts no packet, or one that the buffer cuts short.
    Stray,
}

const PADDING: u8 = 0x00;
const END: u8 = 0x01;
const INSTRUCTION_ADDRESS: u8 = 0xb0;

#[derive(Debug, Clone)]
pub(super) struct Packets<'a> {
    buffer: &'a [u8],
    position: usize,
}

impl<'a> Packets<'a> {
    pub(super) fn new(buffer: &'a [u8]) -> Self {
        Self { buffer, position: 0 }
    }

    /// Reads a packet that has a payload, and its length.
    #[inline]
    fn parse(bytes: &[u8]) -> Option<(Packet, usize)> {
        let (high_index, header, header_size) = match *bytes {
            [first @ 0x20..=0x23, second @ (0x98..=0x9f | 0xb0..=0xb7), ..] => {
                (first & 3, second, 2)
            }
            [first, ..] => (0, first, 1),
            [] => return None,
        };
        let size = header_size + (1 << (header >> 4 & 3));
        let payload = bytes.get(header_size..size)?;
        let value = payload.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let index = high_index << 3 | header & 7;
        let packet = match header {
            0x71 => Packet::End(Some(value)),
            0xb0..=0xb7 => Packet::Address(index, value),
            0x98..=0x9f => Packet::Counter(index, value as u16),
            0x48..=0x4b => Packet::Operation(header & 3, value as u8),
            0x42 | 0x52 | 0x62 | 0x72 => Packet::Events(value),
            0x43 | 0x53 | 0x63 | 0x73 => Packet::Source(value),
            0x64..=0x67 => Packet::Context(value as u32),
            _ => return None,
        };
        Some((packet, size))
    }

    /// Moves to the next instruction address. A payload byte may look like its header, so the
    /// address must be aligned, have its reserved bits clear, and be followed by a packet.
    #[cold]
    pub(super) fn resynchronise(&mut self) {
        let starts_record = |&position: &usize| match &self.buffer[position..] {
            [INSTRUCTION_ADDRESS, low, _, _, _, _, _, _, top, rest @ ..] => {
                (low & 1 == 0 && top & 0xf == 0)
                    && (rest.first() == Some(&PADDING) || Self::parse(rest).is_some())
            }
            _ => false,
        };
        let end = self.buffer.len();
        self.position = (self.position..end).find(starts_record).unwrap_or(end);
    }
}

impl Iterator for Packets<'_> {
    type Item = Packet;

    #[inline]
    fn next(&mut self) -> Option<Packet> {
        loop {
            let rest = self.buffer.get(self.position..)?;
            match *rest {
                [] => return None,
                [PADDING, ..] => self.position += 1,
                [END, ..] => {
                    self.position += 1;
                    return Some(Packet::End(None));
                }
                // An alignment command skips to a power of two.
                [first @ 0x20..=0x23, PADDING, ..] => {
                    self.position = (self.position + 2).next_multiple_of(2 << (first & 3));
                }
                _ => {
                    let (packet, size) = Self::parse(rest).unwrap_or((Packet::Stray, 1));
                    self.position += size;
                    return Some(packet);
                }
            }
        }
    }
}
