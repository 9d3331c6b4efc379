//! The columns that CSV and Parquet share: numbers, names, where the sample came from, and times.

use linesight_analysis::{Condition, Key, Numbers, Profile, Value};

/// The samples to export one by one.
pub struct Samples<'a> {
    pub(super) profiles: &'a [Profile],
    pub(super) runs: Vec<&'a [Key]>,
    pub(super) conditions: &'a [Condition],
}

impl<'a> Samples<'a> {
    /// The samples of `profiles` that meet `conditions`, with the usual columns and then `more`.
    pub fn new(profiles: &'a [Profile], more: &'a [Key], conditions: &'a [Condition]) -> Self {
        let mut runs = NAMES.to_vec();
        for key in more {
            let is_number = NUMBERS.iter().any(|column| column.name == key.name());
            if !is_number && !runs.iter().any(|run| run.contains(key)) {
                runs.push(std::slice::from_ref(key));
            }
        }
        Self { profiles, runs, conditions }
    }

    /// The titles of the columns that lie between [`NUMBERS`] and [`TIMES`].
    pub(super) fn name_titles(&self) -> impl Iterator<Item = &'static str> {
        self.runs.concat().into_iter().map(Key::name).chain(ORIGIN)
    }
}

pub struct NumberColumn {
    pub name: &'static str,
    /// Addresses and bit fields: hexadecimal in text, and unsigned in Parquet.
    pub is_word: bool,
}

const fn count(name: &'static str) -> NumberColumn {
    NumberColumn { name, is_word: false }
}

const fn word(name: &'static str) -> NumberColumn {
    NumberColumn { name, is_word: true }
}

pub const NUMBERS: [NumberColumn; 9] = [
    count("time"),
    count("pid"),
    count("tid"),
    count("cpu"),
    word("ip"),
    word("address"),
    count("latency"),
    count("period"),
    word("data_src"),
];

/// The cells under [`NUMBERS`].
#[inline]
pub fn numbers(sample: &Numbers) -> [Option<u64>; NUMBERS.len()] {
    let wide = |number: Option<u32>| number.map(u64::from);
    let Numbers { time, pid, tid, cpu, ip, address, latency, period, data_src, .. } = *sample;
    [
        time,
        wide(pid),
        wide(tid),
        wide(cpu),
        Some(ip),
        address,
        wide(latency),
        Some(period),
        Some(data_src),
    ]
}

/// In runs that each have few combinations of values. `source` is left out: it needs DWARF for
/// every sampled instruction.
const NAMES: [&[Key]; 3] = [
    &[Key::Op, Key::Level, Key::Snoop, Key::Tlb, Key::Comm],
    &[Key::Dso, Key::Function],
    &[Key::Object, Key::Type, Key::Field],
];

const ORIGIN: [&str; 2] = ["host", "recording"];

/// The cells under [`ORIGIN`].
pub fn origin(profile: &Profile) -> [Value; ORIGIN.len()] {
    let host = profile.host().map_or(Value::Unknown, |host| Value::Name(host.into()));
    // With a letter first, no spreadsheet takes the digits for a number.
    [host, Value::Name(format!("r{:016x}", profile.id()).into())]
}

pub const TIMES: [&str; 2] = ["cpu_time", "waiting"];

/// The cells under [`TIMES`].
#[inline]
pub fn times(sample: &Numbers) -> [Option<u64>; TIMES.len()] {
    [sample.cpu_time, sample.waiting.map(u64::from)]
}
