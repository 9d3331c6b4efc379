//! The flags that name keys and select samples.

use std::str::FromStr;

use itertools::Itertools;
use linesight_analysis::{Condition, Key, UnknownKey};

/// One flag's list of keys, separated by commas or spaces.
#[derive(Clone)]
pub struct Keys(Vec<Key>);

impl FromStr for Keys {
    type Err = UnknownKey;

    fn from_str(list: &str) -> Result<Self, UnknownKey> {
        Key::list(list).map(Self)
    }
}

impl Keys {
    /// The keys of a repeated flag in the order given, each once.
    pub fn distinct(lists: &[Self]) -> Vec<Key> {
        lists.iter().flat_map(|list| &list.0).copied().unique().collect()
    }
}

#[derive(clap::Args)]
pub struct Conditions {
    /// Count only matching samples: KEY=VALUE or KEY!=VALUE, where * matches anything
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<Condition>,
}

impl Conditions {
    pub fn to_vec(&self) -> Vec<Condition> {
        self.conditions.clone()
    }
}
