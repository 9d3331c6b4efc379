//! Arm's statistical profiling extension: the packets in the AUX area, gathered into records.
//!
//! The format is in the Arm Architecture Reference Manual, "Statistical Profiling Extension Sample
//! Record Specification".

mod info;
mod packets;
mod sources;

pub use info::Info;
pub(crate) use sources::Sources;

use crate::Op;
use crate::bits::{Field, bit};
use packets::{Packet, Packets};

/// One sampled instruction. A field is `None` if the record had no packet for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record {
    /// The instruction's address.
    pub ip: u64,
    /// Whether it ran above user level.
    pub kernel: bool,
    /// `None` for a branch or any other instruction that touches no memory.
    pub op: Option<Op>,
    /// Whether it was an atomic or exclusive access.
    pub atomic: bool,
    /// The data's virtual address, without its tag.
    pub address: Option<u64>,
    /// The data's physical address.
    pub physical_address: Option<u64>,
    /// Cycles from dispatch to completion.
    pub total_latency: Option<u16>,
    /// The part of the total spent waiting to issue.
    pub issue_latency: Option<u16>,
    /// The part of the total spent translating the address.
    pub translation_latency: Option<u16>,
    /// The events packet's bits.
    pub events: Option<u64>,
    /// The data source code, whose meaning depends on the core.
    pub source: Option<u64>,
    /// The thread's id, on kernels that put it in `CONTEXTIDR`.
    pub context_id: Option<u32>,
    /// The time in ticks of the generic timer.
    pub timestamp: Option<u64>,
}

/// The records in an AUX buffer. Damage costs at most the records that it touches.
pub fn records(buffer: &[u8]) -> Records<'_> {
    Records { packets: Packets::new(buffer), damaged: 0 }
}

/// The iterator that [`records`] returns.
#[derive(Debug, Clone)]
pub struct Records<'a> {
    packets: Packets<'a>,
    damaged: u64,
}

impl Records<'_> {
    /// How many places so far did not decode.
    pub fn damaged(&self) -> u64 {
        self.damaged
    }
}

// Indexes of address and counter packets. Others, such as branch targets, say nothing about data.
const INSTRUCTION: u8 = 0;
const DATA_VIRTUAL: u8 = 2;
const DATA_PHYSICAL: u8 = 3;
const TOTAL: u8 = 0;
const ISSUE: u8 = 1;
const TRANSLATION: u8 = 2;

const MEMORY_CLASS: u8 = 1;
const ADDRESS: Field = Field::new(0, 56);
const EXCEPTION_LEVEL: Field = Field::new(61, 2);

impl Iterator for Records<'_> {
    type Item = Record;

    #[inline]
    fn next(&mut self) -> Option<Record> {
        let mut record = Record::default();
        // Without its instruction, what was gathered is the tail of an earlier record.
        let mut has_instruction = false;
        let mut had_stray = false;
        while let Some(packet) = self.packets.next() {
            match packet {
                Packet::Address(INSTRUCTION, payload) => {
                    if std::mem::replace(&mut has_instruction, true) {
                        self.damaged += 1;
                        record = Record::default();
                    }
                    record.ip = virtual_address(payload);
                    record.kernel = EXCEPTION_LEVEL.get(payload) != 0;
                }
                Packet::End(timestamp) if has_instruction => {
                    return Some(Record { timestamp, ..record });
                }
                Packet::End(_) => record = Record::default(),
                // One stray byte is a packet that lost its header. After two, nothing is trusted.
                Packet::Stray if has_instruction && !had_stray => {
                    self.damaged += 1;
                    had_stray = true;
                }
                Packet::Stray => {
                    self.damaged += u64::from(!std::mem::take(&mut had_stray));
                    self.packets.resynchronise();
                    (record, has_instruction) = (Record::default(), false);
                }
                packet => record.add(packet),
            }
        }
        // A buffer may stop before the last terminator. The access is known once it has an address.
        (has_instruction && !had_stray && record.address.is_some()).then_some(record)
    }
}

impl Record {
    #[inline]
    fn add(&mut self, packet: Packet) {
        match packet {
            Packet::Address(DATA_VIRTUAL, payload) => self.address = Some(virtual_address(payload)),
            Packet::Address(DATA_PHYSICAL, payload) => {
                self.physical_address = Some(ADDRESS.get(payload));
            }
            Packet::Counter(TOTAL, cycles) => self.total_latency = Some(cycles),
            Packet::Counter(ISSUE, cycles) => self.issue_latency = Some(cycles),
            Packet::Counter(TRANSLATION, cycles) => self.translation_latency = Some(cycles),
            Packet::Operation(MEMORY_CLASS, subclass) => {
                self.op = Some(if subclass & 1 == 1 { Op::Store } else { Op::Load });
                // The extended subclass, with its "atomic" or "exclusive" bit.
                self.atomic = subclass & 0b1110_0010 == 0b10 && subclass & 0b1100 != 0;
            }
            Packet::Events(bits) => self.events = Some(bits),
            Packet::Source(code) => self.source = Some(code),
            Packet::Context(id) => self.context_id = Some(id),
            _ => {}
        }
    }
}

/// The top byte holds a tag or flags. Bit 55 tells the kernel's half of the address space.
fn virtual_address(payload: u64) -> u64 {
    if bit(payload, 55) { payload | 0xff << 56 } else { ADDRESS.get(payload) }
}
