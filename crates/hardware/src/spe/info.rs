//! The words of an `AUXTRACE_INFO` record that describes SPE.

/// What the recorder said about the SPE PMUs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Info {
    /// The `type` of the events that fill the AUX buffers.
    pub pmu_type: u64,
    /// Empty in the first version, where the file's one CPU id stands for every core.
    cpus: Vec<Cpu>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Cpu {
    number: u64,
    midr: u64,
    min_interval: u64,
}

const CPU_MAGIC: u64 = 0x1010_1010_1010_1010;

impl Info {
    /// The record's `type` when it describes SPE.
    pub const AUXTRACE_TYPE: u32 = 4;

    /// Parses the words after the record's type. Only a cut-off header gives `None`.
    pub fn parse(words: &[u64]) -> Option<Self> {
        match *words {
            // The first version has no version number, and is known by its length.
            [pmu_type, _per_cpu_buffers] => Some(Self { pmu_type, cpus: Vec::new() }),
            [_version, header_size, pmu_type, _cpu_count, ..] => {
                let mut rest = words.get(usize::try_from(header_size).ok()?..)?;
                Some(Self { pmu_type, cpus: std::iter::from_fn(|| cpu(&mut rest)).collect() })
            }
            _ => None,
        }
    }

    /// Each CPU's number and MIDR, if the recorder listed them.
    pub fn midrs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.cpus.iter().map(|cpu| (cpu.number, cpu.midr))
    }

    /// The shortest sampling period that the hardware recommends, if the recorder listed it.
    pub fn min_interval(&self) -> Option<u64> {
        self.cpus.iter().map(|cpu| cpu.min_interval).find(|&interval| interval != 0)
    }
}

/// Takes one CPU's block. Its length is its own to say, because later versions add parameters.
fn cpu(words: &mut &[u64]) -> Option<Cpu> {
    let (&[CPU_MAGIC, number, count], rest) = words.split_first_chunk()? else { return None };
    let (parameters, rest) = rest.split_at_checked(usize::try_from(count).ok()?)?;
    let &[midr, _pmu_type, min_interval] = parameters.first_chunk()?;
    *words = rest;
    Some(Cpu { number, midr, min_interval })
}
