//! Which values a user means by the text after `KEY=`.

use wildmatch::WildMatch;

use super::{Key, Value};

/// Whether a user who typed `text` meant `value`, which stands for `step` numbers.
pub fn means(text: &str, key: Key, value: &Value, step: u64) -> bool {
    // The commas of a template or a signature are a part of the name.
    let is_list = text.contains(',') && !text.contains(['<', '(']);
    let listed = text.split(',').map(str::trim).filter(|_| is_list);
    std::iter::once(text).chain(listed).any(|text| means_one(text, key, value, step))
}

fn means_one(text: &str, key: Key, value: &Value, step: u64) -> bool {
    let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let meets = |start: u64, number| {
        range(text, number)
            .is_some_and(|(low, high)| start <= high && low.saturating_sub(start) < step)
    };
    match value {
        Value::Unknown => is_any(&["unknown", "[unknown]", "null"]),
        Value::Flag(true) => is_any(&["yes", "true", "1"]),
        Value::Flag(false) => is_any(&["no", "false", "0"]),
        Value::Number(number) => meets(*number, |text| text.parse().ok()),
        Value::Address(start) => meets(*start, address),
        Value::Time(start) => meets(*start, nanoseconds),
        Value::Level(level) => WildMatch::new_case_insensitive(text).matches(&level.to_string()),
        Value::Name(name) if matches!(key, Key::Op | Key::Snoop | Key::Tlb | Key::Region) => {
            WildMatch::new_case_insensitive(text).matches(name)
        }
        Value::Name(name) if key == Key::Object => object_parts(name).any(|part| names(text, part)),
        Value::Name(name) if key == Key::Type => {
            let bare = ["struct ", "class ", "union "].iter().find_map(|it| text.strip_prefix(it));
            names(bare.unwrap_or(text), name)
        }
        Value::Name(name) => names(text, name),
        Value::Source(source) => {
            let line = source.line.map(|line| format!("{}:{line}", source.path));
            names(text, &source.path) || line.is_some_and(|line| names(text, &line))
        }
        Value::Stack(frames) => {
            frames.iter().any(|frame| names(text, frame)) || text == value.to_string()
        }
    }
}

/// The ends of `7`, `3-7` or `3-`, which are a part of it.
fn range(text: &str, number: fn(&str) -> Option<u64>) -> Option<(u64, u64)> {
    number(text).map(|only| (only, only)).or_else(|| {
        let (low, high) = text.split_once('-')?;
        let high = if high.is_empty() { u64::MAX } else { number(high.trim())? };
        Some((number(low.trim())?, high))
    })
}

fn address(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    u64::from_str_radix(digits.unwrap_or(text), 16).ok()
}

fn nanoseconds(seconds: &str) -> Option<u64> {
    let seconds: f64 = seconds.trim_end_matches(['s', ' ']).parse().ok()?;
    Some((seconds * 1e9).round() as u64)
}

/// `orders: Order[] (book.c:77)` whole, and then its variable, its type and its line.
fn object_parts(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once(" ("));
    let parts = parts.into_iter().flat_map(|(what, line)| what.split(": ").chain([line]));
    std::iter::once(name).chain(parts.flat_map(|part| [part, part.trim_end_matches("[]")]))
}

/// Whether `text` is `name`, its last parts (`push` for `Queue::push`), or a pattern for either.
fn names(text: &str, name: &str) -> bool {
    let pattern = WildMatch::new(text);
    let parts = name.match_indices('/').chain(name.match_indices("::"));
    let mut starts = parts.map(|(at, separator)| at + separator.len()).chain([0]);
    starts.any(|start| pattern.matches(&name[start..])) || name.trim_matches(['[', ']']) == text
}

#[cfg(test)]
mod tests {
    use linesight_hardware::Level;

    use super::*;
    use crate::SourceLine;

    #[test]
    fn a_name_can_be_typed_by_its_end_or_as_a_pattern() {
        let function = Value::name("net::Queue::push");
        let meant = |text| means(text, Key::Function, &function, 1);
        assert!(
            ["push", "Queue::push", "net::Queue::push", "net::*", "Q*::push"].map(meant)
                == [true; 5]
        );
        assert!(["ush", "Queue", "Push"].map(meant) == [false; 3]);
    }

    #[test]
    fn an_object_can_be_typed_by_its_variable_type_or_line() {
        let object = Value::name("orders: book::Order[] (book.cpp:77)");
        let meant = |text| means(text, Key::Object, &object, 1);
        assert!(["orders", "Order", "book::Order[]", "book.cpp:77"].map(meant) == [true; 4]);
        assert!(["order", "book.cpp:7"].map(meant) == [false; 2]);
    }

    #[test]
    fn a_source_is_a_line_or_a_whole_file() {
        let line = Value::Source(SourceLine { path: "/src/net/conn.rs".into(), line: Some(118) });
        let meant = |text| means(text, Key::Source, &line, 1);
        assert!(["conn.rs:118", "net/conn.rs:118", "conn.rs"].map(meant) == [true; 3]);
        assert!(["conn.rs:11", "nn.rs"].map(meant) == [false; 2]);
    }

    #[test]
    fn any_address_selects_its_line() {
        let meant = |text| means(text, Key::Cacheline, &Value::Address(0x7f40), 64);
        assert!(["0x7f40", "7F7F", "0X7f48"].map(meant) == [true; 3]);
        assert!(["0x7f80", "0x7f3f"].map(meant) == [false; 2]);
    }

    #[test]
    fn commas_make_a_list_and_a_dash_a_range() {
        let meant = |text| means(text, Key::Cpu, &Value::Number(3), 1);
        assert!(["3", "0,3", "0, 2-5", "3-3", "0 - 3", "3-"].map(meant) == [true; 6]);
        assert!(["0,2", "4-7", "0-2,4-", "-3", "33"].map(meant) == [false; 5]);

        let meant = |text| means(text, Key::Time, &Value::Time(1_500_000_000), 100_000_000);
        assert!(["1-2", "1.55-1.56", "1s-1.5s", "155e-2"].map(meant) == [true; 4]);
        assert!(["1.6-", "0-1.49"].map(meant) == [false; 2]);

        let meant = |text, name| means(text, Key::Function, &Value::name(name), 1);
        assert!(meant("pop,push", "Queue::push") && meant("get<*, *>", "get<K, V>"));
        assert!(!meant("get<*, *>", "put<K>"));
    }

    #[test]
    fn labels_ignore_case_and_unknown_is_not_none() {
        assert!(means("ram", Key::Level, &Value::Level(Level::RAM), 1));
        assert!(means("HITM", Key::Snoop, &Value::name("hitm"), 1));
        assert!(means("hit*", Key::Snoop, &Value::name("hitm"), 1));
        assert!(means("unknown", Key::Snoop, &Value::Unknown, 1));
        assert!(!means("none", Key::Snoop, &Value::Unknown, 1));
    }
}
