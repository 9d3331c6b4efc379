//! `--where KEY=VALUE`: which samples a query counts.

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayVec;
use rustc_hash::{FxHashMap, FxHashSet};
use wildmatch::WildMatch;

use super::{Key, UnknownKey, Value};
use crate::names::Identity;
use crate::profile::{BATCH, Located};

/// One test on one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    key: Key,
    wanted: Wanted,
    negated: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Wanted {
    /// What a user typed, which may be short for the value.
    Typed(String),
    Exactly(Value),
}

/// Text that is not a condition.
#[derive(Debug, thiserror::Error)]
pub enum BadCondition {
    /// The `=` or the value is missing.
    #[error("write KEY=VALUE or KEY!=VALUE, such as level=RAM")]
    Shape,
    /// The key does not exist.
    #[error(transparent)]
    Key(#[from] UnknownKey),
}

impl FromStr for Condition {
    type Err = BadCondition;

    fn from_str(text: &str) -> Result<Self, BadCondition> {
        let (key, value) = text.split_once('=').ok_or(BadCondition::Shape)?;
        let value = value.strip_prefix('=').unwrap_or(value).trim();
        if value.is_empty() {
            return Err(BadCondition::Shape);
        }
        let (key, negated) = key.strip_suffix('!').map_or((key, false), |key| (key, true));
        Ok(Self { key: key.parse()?, wanted: Wanted::Typed(value.into()), negated })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.key, if self.negated { "!=" } else { "=" })?;
        match &self.wanted {
            Wanted::Typed(text) => text.fmt(f),
            Wanted::Exactly(value) => value.fmt(f),
        }
    }
}

impl Condition {
    /// Selects the samples of one row.
    pub fn is(key: Key, value: Value) -> Self {
        Self { key, wanted: Wanted::Exactly(value), negated: false }
    }

    /// The key that it tests.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Whether it names a value to keep, rather than one to leave out.
    pub fn is_wanted(&self) -> bool {
        !self.negated
    }
}

/// Whether a user who typed `text` meant `value`, which stands for `step` numbers.
fn means(text: &str, key: Key, value: &Value, step: u64) -> bool {
    let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let within = |start: u64, number: Option<u64>| {
        number.and_then(|number| number.checked_sub(start)).is_some_and(|past| past < step)
    };
    let hex = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    match value {
        Value::Unknown => is_any(&["unknown", "[unknown]", "null"]),
        Value::Flag(true) => is_any(&["yes", "true", "1"]),
        Value::Flag(false) => is_any(&["no", "false", "0"]),
        Value::Number(number) => text.parse() == Ok(*number),
        Value::Address(start) => within(*start, u64::from_str_radix(hex.unwrap_or(text), 16).ok()),
        Value::Time(start) => {
            let seconds = text.trim_end_matches(['s', ' ']).parse::<f64>().ok();
            within(*start, seconds.map(|seconds| (seconds * 1e9).round() as u64))
        }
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

/// Applies conditions to samples, naming each distinct identity only once.
///
/// A sample passes if, for every key, it has one of the wanted values and none of the unwanted.
pub struct Filter {
    keys: Vec<KeyFilter>,
}

struct KeyFilter {
    key: Key,
    wanted: Choice,
    unwanted: Choice,
    verdicts: FxHashMap<Identity, bool>,
}

/// Some values of one key. There may be one for each row of a table.
#[derive(Default)]
struct Choice {
    typed: Vec<String>,
    exact: FxHashSet<Value>,
}

/// Keys such as `address` have a value for nearly every sample, so old verdicts are forgotten.
const REMEMBERED: usize = 1 << 20;

impl Filter {
    pub fn new(conditions: &[Condition]) -> Self {
        let mut conditions = Vec::from_iter(conditions);
        conditions.sort_by_key(|condition| condition.key);
        Self { keys: conditions.chunk_by(|a, b| a.key == b.key).map(KeyFilter::new).collect() }
    }

    #[inline]
    pub fn passes(&mut self, at: &Located) -> bool {
        self.keys.iter_mut().all(|filter| filter.passes(at))
    }

    /// Those of a batch that pass.
    #[inline]
    pub fn passing<'b, 's, 'a>(
        &mut self,
        batch: impl Iterator<Item = &'b Located<'s, 'a>>,
    ) -> ArrayVec<&'b Located<'s, 'a>, BATCH> {
        batch.filter(|at| self.passes(at)).collect()
    }
}

impl KeyFilter {
    fn new(conditions: &[&Condition]) -> Self {
        let (mut wanted, mut unwanted) = (Choice::default(), Choice::default());
        for condition in conditions {
            let choice = if condition.negated { &mut unwanted } else { &mut wanted };
            match condition.wanted.clone() {
                Wanted::Typed(text) => choice.typed.push(text),
                Wanted::Exactly(value) => _ = choice.exact.insert(value),
            }
        }
        Self { key: conditions[0].key, wanted, unwanted, verdicts: FxHashMap::default() }
    }

    fn passes(&mut self, at: &Located) -> bool {
        let Self { key, wanted, unwanted, verdicts } = self;
        if verdicts.len() == REMEMBERED {
            verdicts.clear();
        }
        *verdicts.entry(key.identity(at)).or_insert_with(|| {
            let (value, step) = (key.value(at), key.step(at));
            let is_in = |Choice { typed, exact }: &Choice| {
                exact.contains(&value) || typed.iter().any(|text| means(text, *key, &value, step))
            };
            let wants_any = wanted.typed.is_empty() && wanted.exact.is_empty();
            (wants_any || is_in(wanted)) && !is_in(unwanted)
        })
    }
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
    fn labels_ignore_case_and_unknown_is_not_none() {
        assert!(means("ram", Key::Level, &Value::Level(Level::RAM), 1));
        assert!(means("HITM", Key::Snoop, &Value::name("hitm"), 1));
        assert!(means("hit*", Key::Snoop, &Value::name("hitm"), 1));
        assert!(means("unknown", Key::Snoop, &Value::Unknown, 1));
        assert!(!means("none", Key::Snoop, &Value::Unknown, 1));
    }
}
