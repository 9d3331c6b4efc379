//! From the symbols that a file lists to one name for each range.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::SymbolTable;

/// A symbol as listed, which may be one of several for its address.
pub(super) struct Listed<'a> {
    pub(super) start: u64,
    /// Zero if it was not given, as is usual in assembly.
    pub(super) size: u64,
    /// Without a size, the symbol reaches to the next one, but no further than this.
    pub(super) limit: u64,
    pub(super) name: Cow<'a, str>,
    pub(super) local: bool,
}

impl Listed<'_> {
    /// Least for the name that a programmer would call: `malloc`, not `__libc_malloc`.
    fn obscurity(&self) -> impl Ord {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        (underscores, self.local, self.name.len(), &self.name)
    }
}

/// Keeps the best alias of each range. A symbol inside another wins over it, unless it is a mere
/// label without a size.
pub(super) fn choose(mut listed: Vec<Listed<'_>>) -> SymbolTable {
    let range = |symbol: &Listed<'_>| (symbol.start, Reverse(symbol.size));
    listed.sort_unstable_by(|a, b| {
        range(a).cmp(&range(b)).then_with(|| a.obscurity().cmp(&b.obscurity()))
    });
    listed.dedup_by_key(|symbol| range(symbol));

    let mut covered_to = 0;
    let sized = listed.iter().enumerate().filter_map(|(index, symbol)| {
        let end = if symbol.size > 0 {
            symbol.start.saturating_add(symbol.size)
        } else if symbol.start >= covered_to {
            listed.get(index + 1).map_or(symbol.limit, |next| next.start.min(symbol.limit))
        } else {
            return None;
        };
        covered_to = covered_to.max(end);
        (end > symbol.start).then(|| (symbol.start, end - symbol.start, &symbol.name))
    });
    sized.collect()
}
