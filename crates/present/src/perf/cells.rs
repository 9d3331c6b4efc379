//! The words of perf 6.12 for keys and their values.

use linesight_analysis::{Key, Value};
use linesight_hardware::{Distance, Level, Place};

pub const NOT_AVAILABLE: &str = "N/A";

/// The column's title, and the key's name in `--sort`.
pub fn heading(key: Key) -> (&'static str, &'static str) {
    match key {
        Key::Latency => ("Local Weight", "local_weight"),
        Key::Level => ("Memory access", "mem"),
        Key::Function => ("Symbol", "sym"),
        Key::Dso => ("Shared Object", "dso"),
        Key::Object => ("Data Symbol", "symbol_daddr"),
        Key::Mapping => ("Data Object", "dso_daddr"),
        Key::Snoop => ("Snoop", "snoop"),
        Key::Tlb => ("TLB access", "tlb"),
        Key::Lock => ("Locked", "locked"),
        Key::Blocked => ("Blocked", "blocked"),
        Key::InstructionLatency => ("Local INSTR Latency", "local_ins_lat"),
        Key::PhysicalAddress => ("Data Physical Address", "phys_daddr"),
        Key::PageSize => ("Data Page Size", "data_page_size"),
        Key::Cacheline => ("Data Cacheline", "dcacheline"),
        Key::Type => ("Data Type", "type"),
        Key::Source => ("Source:Line", "srcline"),
        Key::Comm => ("Command", "comm"),
        Key::Cpu => ("CPU", "cpu"),
        _ => (key.name(), key.name()),
    }
}

pub fn cell(key: Key, value: &Value) -> String {
    match (key, value) {
        (Key::Function | Key::Dso | Key::Object | Key::Mapping, _) => value.to_string(),
        (_, Value::Unknown) => NOT_AVAILABLE.into(),
        (_, Value::Level(served)) => level(*served),
        (_, Value::Flag(flag)) => if *flag { "Yes" } else { "No" }.into(),
        (Key::PageSize, Value::Number(bytes)) => page_size(*bytes),
        (Key::Snoop | Key::Blocked, Value::Name(name)) => match &**name {
            "hitm" => "HitM".into(),
            "forward" => "Fwd".into(),
            "address" => "Addr".into(),
            label => label[..1].to_uppercase() + &label[1..],
        },
        _ => value.to_string(),
    }
}

fn level(level: Level) -> String {
    let distance = match level.distance() {
        Distance::Local => "",
        Distance::SameNode => "Remote core, same node ",
        Distance::Remote => "Remote ",
        Distance::OneHop => "Remote node, same socket ",
        Distance::TwoHops => "Remote socket, same board ",
        Distance::ThreeHops => "Remote board ",
    };
    let place = match level.place() {
        Place::Lfb => "LFB/MAB",
        Place::Cache => "Any cache",
        Place::Unknown => NOT_AVAILABLE,
        Place::MemorySideCache => "Memory-side Cache",
        Place::Uncached => "Uncached",
        place => place.name(),
    };
    format!("{distance}{place} {}", if level.is_miss() { "miss" } else { "hit" })
}

/// perf keeps a unit until there are two of the next, so 1 GiB is `1024M`.
pub fn page_size(bytes: u64) -> String {
    let unit = (1..=3).rfind(|unit| bytes >> (10 * unit) > 1).unwrap_or(0);
    format!("{}{}", bytes >> (10 * unit), ["B", "K", "M", "G"][unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_sizes_read_as_in_perf() {
        assert_eq!([4096, 2 << 20, 1 << 30, 16 << 30].map(page_size), ["4K", "2M", "1024M", "16G"]);
    }
}
