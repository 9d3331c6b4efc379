//! From what a user types to a family.

use super::Family;

/// A name that is neither a family nor an alias of one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown CPU family {typed:?}{}\nThe families are: {}",
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default(),
    Family::all().iter().map(|family| family.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownFamily {
    typed: String,
    nearest: Option<&'static str>,
}

/// Below this similarity a suggestion would be a guess.
const SIMILAR: f64 = 0.5;

impl Family {
    /// Finds a family by name or alias, whatever the case, spaces, hyphens and underscores, and
    /// with or without the vendor in front.
    pub fn named(typed: &str) -> Result<&'static Self, UnknownFamily> {
        let plain = plain(typed);
        let bare = ["intel", "amd", "ibm", "arm"].iter().find_map(|name| plain.strip_prefix(name));
        let mut names = Self::all().iter().flat_map(|family| {
            [family.name]
                .into_iter()
                .chain(family.aliases.iter().copied())
                .map(move |n| (n, family))
        });
        let nearest = names
            .clone()
            .map(|(name, _)| (strsim::normalized_damerau_levenshtein(name, &plain), name))
            .filter(|&(similarity, _)| similarity >= SIMILAR)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, name)| name);
        names
            .find(|&(name, _)| name == plain || Some(name) == bare)
            .map(|(_, family)| family)
            .ok_or_else(|| UnknownFamily { typed: typed.to_owned(), nearest })
    }
}

fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
