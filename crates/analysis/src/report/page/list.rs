//! The costliest values of some keys, and each sample's position among them.

use rustc_hash::FxHashMap;

use super::Position;
use crate::names::Identity;
use crate::profile::Located;
use crate::query::Groups;
use crate::report::merged;
use crate::{Key, Report, Table};

pub struct List {
    pub table: Table,
    /// For each recording, since an identity means nothing in another.
    positions: Vec<FxHashMap<Identity, Position>>,
}

impl List {
    /// Ranks `groups`, which were folded on `keys` from one recording each.
    pub fn new<'g, 'a: 'g>(
        groups: impl Iterator<Item = &'g Groups<'a>> + Clone,
        keys: &[Key],
        report: &Report,
        top: usize,
    ) -> Self {
        let tally = merged(keys, groups.clone().map(|groups| groups.tally(keys, &[])));
        let table = tally.table(&report.total, report.measure, top);
        let rows: FxHashMap<_, _> = table.rows.iter().map(|row| &row.values).zip(0..).collect();
        let positions = |groups: &Groups| {
            let position = |at: Located| {
                let values: Vec<_> = keys.iter().map(|key| key.value(&at)).collect();
                Some((Key::joint_identity(keys, &at), *rows.get(&values)?))
            };
            groups.located().filter_map(|(at, _)| position(at)).collect()
        };
        Self { positions: groups.map(positions).collect(), table }
    }

    #[inline]
    pub fn position(&self, recording: usize, at: &Located) -> Position {
        let found = self.positions[recording].get(&Key::joint_identity(&self.table.keys, at));
        found.copied().unwrap_or(self.table.rows.len() as Position)
    }
}
