//! From a family's raw status registers to an [`Access`].

use super::{Decoder, Family, Sampler};
use crate::{Access, Op, spe};

/// Why a raw status cannot be decoded. Each message continues a sentence that names the family.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StatusError {
    /// There is no sampler.
    #[error("does not report where memory accesses were served, so it has no status to decode")]
    NoSampler,
    /// The sampler's raw layout is not in the table.
    #[error("has no raw status layout in linesight; decode the kernel's data_src word instead")]
    NoLayout,
    /// A store on a CPU that samples only loads.
    #[error("samples loads only, so it has no store status")]
    LoadsOnly,
    /// The wrong number of registers.
    #[error("takes its status as {0}")]
    Registers(&'static str),
    /// The status describes another kind of instruction.
    #[error("says in this status that the instruction was not a {0}")]
    OtherOp(Op),
}

impl Family {
    /// Decodes the raw status of a sampled load or store.
    ///
    /// `registers` is the data source field of a PEBS record; `IBS_OP_DATA2` and `IBS_OP_DATA3`;
    /// `MMCRA` on POWER7 and `SIER` after it; or SPE's data source packet, then optionally its
    /// events packet.
    pub fn decode(&self, op: Op, registers: &[u64]) -> Result<Access, StatusError> {
        let sampler = self.sampler.ok_or(StatusError::NoSampler)?;
        let spe = |source, events| {
            let record =
                spe::Record { op: Some(op), source: Some(source), events, ..Default::default() };
            // Whether it was atomic is in another packet.
            Ok(Access { locked: None, ..record.access(Some(self)) })
        };
        let access = match (self.decoder, registers) {
            (Some(Decoder::Pebs(layout)), &[status]) => layout.decode(op, status)?,
            (Some(Decoder::Power(layout)), &[status]) => layout.decode(op, status)?,
            (Some(Decoder::Ibs(layout)), &[data2, data3]) => layout.decode(op, data2, data3)?,
            (Some(Decoder::Spe(_)), &[source]) => return spe(source, None),
            (_, &[source, events]) if sampler == Sampler::Spe => return spe(source, Some(events)),
            (decoder, _) => {
                return Err(StatusError::Registers(match (decoder, sampler) {
                    (Some(_), Sampler::Pebs | Sampler::Power) => "one number",
                    (Some(_), Sampler::Ibs) => "two registers: IBS_OP_DATA2,IBS_OP_DATA3",
                    (Some(_), Sampler::Spe) => {
                        "SOURCE or SOURCE,EVENTS, the values of those packets"
                    }
                    (None, Sampler::Spe) => {
                        "SOURCE,EVENTS, because source codes differ from core to core; \
                         name a core such as neoverse to decode SOURCE alone"
                    }
                    (None, _) => return Err(StatusError::NoLayout),
                }));
            }
        };
        Ok(self.capabilities.limit(access))
    }
}
