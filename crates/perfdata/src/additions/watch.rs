//! What hardware watchpoints saw of a cache line. `docs/format.md` gives the layout.

use super::Kind;
use super::timer::Operation;
use crate::Recording;
use crate::bytes::{ByteOrder, Cursor};

/// One short watch on a few words of one line, in a few threads at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The process.
    pub pid: u32,
    /// How long it lasted, in nanoseconds.
    pub duration: u64,
    /// How long each hit held its thread up, in nanoseconds.
    pub trap: u64,
    /// The first few accesses to each word, in the order of time.
    pub hits: Vec<Hit>,
}

/// One access that a watchpoint caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    /// When, on the samples' clock.
    pub time: u64,
    /// Its instruction.
    pub ip: u64,
    /// Its first byte, or that of the watched word if `width` is 0.
    pub address: u64,
    /// Its thread.
    pub tid: u32,
    /// The CPU that ran it.
    pub cpu: u32,
    /// Its size in bytes, or 0 if the instruction could not be decoded.
    pub width: u16,
    /// What it did.
    pub operation: Operation,
    /// Whether it was atomic.
    pub locked: bool,
}

impl Probe {
    /// Every probe in `recording`.
    pub fn read(recording: &Recording) -> Vec<Self> {
        let ours = recording.additions().filter(|addition| addition.kind == Kind::Watch);
        ours.filter_map(|addition| Self::from_payload(&addition.payload)).collect()
    }

    /// The addition's payload.
    pub fn to_payload(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        let mut out = ByteOrder::Little.encoder(&mut payload);
        out.u64(self.duration).u64(self.trap).u32(self.pid).list(&self.hits, |out, hit| {
            out.u64(hit.time).u64(hit.ip).u64(hit.address).u32(hit.tid).u32(hit.cpu);
            out.u16(hit.width).bytes(&[hit.operation as u8, hit.locked.into()]);
        });
        payload
    }

    fn from_payload(payload: &[u8]) -> Option<Self> {
        let mut fields = ByteOrder::Little.cursor(payload);
        let (duration, trap, pid) = (fields.u64()?, fields.u64()?, fields.u32()?);
        Some(Self { pid, duration, trap, hits: fields.list(Hit::parse)? })
    }
}

impl Hit {
    fn parse(fields: &mut Cursor) -> Option<Self> {
        Some(Self {
            time: fields.u64()?,
            ip: fields.u64()?,
            address: fields.u64()?,
            tid: fields.u32()?,
            cpu: fields.u32()?,
            width: fields.u16()?,
            operation: Operation::from_code(fields.take(1)?[0])?,
            locked: fields.take(1)? != [0],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_keeps_its_bytes_and_a_cut_payload_is_refused() {
        let (operation, locked) = (Operation::Modify, true);
        let hit = Hit { time: 4, ip: 5, address: 6, tid: 7, cpu: 8, width: 9, operation, locked };
        let probe = Probe { duration: 1, trap: 2, pid: 3, hits: vec![hit] };
        let bytes = b"\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x03\0\0\0\x01\0\0\0\
                      \x04\0\0\0\0\0\0\0\x05\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\0\
                      \x07\0\0\0\x08\0\0\0\x09\0\x03\x01";
        assert_eq!(probe.to_payload(), bytes);
        assert_eq!(Probe::from_payload(bytes), Some(probe));
        assert!((0..bytes.len()).all(|end| Probe::from_payload(&bytes[..end]).is_none()));
    }
}
