//! The vocabulary of the vendors' data source tables.

use crate::{Access, Distance, Level, Op, Place, Snoop};

/// What one data source code says: who answered, and how the snoop went.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    level: Option<Level>,
    snoop: Option<Snoop>,
}

impl Source {
    /// A reserved code.
    pub(crate) const UNKNOWN: Self = Self { level: None, snoop: None };

    pub(crate) const fn at(place: Place, distance: Distance) -> Self {
        Self { level: Some(Level::new(place, distance)), snoop: None }
    }

    pub(crate) const fn local(place: Place) -> Self {
        Self::at(place, Distance::Local)
    }

    pub(crate) const fn same_node(place: Place) -> Self {
        Self::at(place, Distance::SameNode)
    }

    pub(crate) const fn remote(place: Place) -> Self {
        Self::at(place, Distance::Remote)
    }

    pub(crate) const fn missed(place: Place) -> Self {
        Self { level: Some(Level::missed(place)), snoop: None }
    }

    pub(crate) const fn snoop(self, snoop: Snoop) -> Self {
        Self { snoop: Some(snoop), ..self }
    }

    /// Vendors pair their codes: the odd one of a pair found the line modified.
    pub(crate) const fn hitm_if_odd(self, code: u64, otherwise: Snoop) -> Self {
        self.snoop(if code & 1 == 1 { Snoop::Hitm } else { otherwise })
    }

    pub(crate) fn access(self, op: Op) -> Access {
        Access { op: Some(op), level: self.level, snoop: self.snoop, ..Access::default() }
    }
}
