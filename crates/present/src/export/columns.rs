//! The columns that CSV and Parquet share: numbers, then names, then where the sample came from.

use linesight_analysis::{Key, Numbers, Profile, Value};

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
    let Numbers { time, pid, tid, cpu, ip, address, latency, period, data_src } = *sample;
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

/// In runs that vary together. `source` is left out: it needs DWARF for every sampled instruction.
pub const NAMES: [&[Key]; 4] = [
    &[Key::Op, Key::Level, Key::Snoop, Key::Tlb],
    &[Key::Comm],
    &[Key::Dso, Key::Function],
    &[Key::Object, Key::Type, Key::Field],
];

pub const ORIGIN: [&str; 2] = ["host", "recording"];

/// The cells under [`ORIGIN`].
pub fn origin(profile: &Profile) -> [Value; ORIGIN.len()] {
    let host = profile.host().map_or(Value::Unknown, |host| Value::Name(host.into()));
    // With a letter first, no spreadsheet takes the digits for a number.
    [host, Value::Name(format!("r{:016x}", profile.id()).into())]
}
