//! A struct from its first byte to its last, with the cost that fell on each field.

use std::sync::Arc;

use linesight_binary::types::{Leaf, Type};
use rustc_hash::FxHashMap;

use crate::profile::Selected;
use crate::query::Groups;
use crate::{Condition, Cost, Key, Measure, Profile};

/// The one type that some samples touched.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The type's name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// The recorded machine's cache line, in bytes.
    pub line_size: u64,
    /// How far into a cache line the type starts, if that is the same for every sampled instance.
    pub line_offset: Option<u64>,
    /// Its fields and holes, in order.
    pub rows: Vec<LayoutRow>,
}

/// A field or a hole.
#[derive(Clone, Debug)]
pub struct LayoutRow {
    /// Its first byte.
    pub offset: u64,
    /// Its length, which is 0 for a flexible array.
    pub size: u64,
    /// Its name, or `None` for a hole.
    pub field: Option<String>,
    /// Its type, unless it is a hole or stands for several fields.
    pub type_name: Option<String>,
    /// The sums over the samples whose first byte is in it.
    pub cost: Cost,
    /// Its part of the type's cost, from 0 to 1.
    pub share: f64,
}

impl Layout {
    /// The layout of the struct that the samples selected by `conditions` touched. There is none
    /// if they touched several.
    pub fn of(profiles: &[Profile], conditions: &[Condition]) -> Option<Self> {
        let first = profiles.first()?;
        let line_size = first.machine.line_size;
        let (mut only, mut costs) = (None::<Arc<Type>>, FxHashMap::<u64, Cost>::default());
        let mut line_offsets = Vec::new();
        for profile in profiles {
            let start =
                || Selected::new(conditions, Groups::new(profile, &[Key::Field, Key::LineOffset]));
            for (example, cost) in profile.fold(start).inner.iter() {
                let member = profile.locate(example).member();
                let Some((ty, offset)) = member.ty.zip(member.offset) else { continue };
                let known = only.get_or_insert_with(|| ty.clone());
                if (&known.name, known.size) != (&ty.name, ty.size) {
                    return None;
                }
                costs.entry(offset).or_default().merge(cost);
                line_offsets
                    .extend(example.address().map(|at| at.wrapping_sub(offset) % line_size));
            }
        }
        let ty = only.filter(|ty| ty.is_record())?;
        line_offsets.dedup();
        Some(Self {
            name: ty.name.clone(),
            size: ty.size,
            line_size,
            line_offset: line_offsets.pop().filter(|_| line_offsets.is_empty()),
            rows: rows(&ty, &costs, first),
        })
    }

    /// The cache lines that `row` lies in, counted from the type's first. A type whose instances
    /// start at various offsets is taken to start a line.
    pub fn lines(&self, row: &LayoutRow) -> std::ops::RangeInclusive<u64> {
        let start = self.line_offset.unwrap_or(0).saturating_add(row.offset);
        start / self.line_size..=start.saturating_add(row.size.saturating_sub(1)) / self.line_size
    }
}

fn rows(ty: &Type, costs: &FxHashMap<u64, Cost>, profile: &Profile) -> Vec<LayoutRow> {
    let row = |Leaf { offset, size, field, type_name, .. }| LayoutRow {
        offset,
        size,
        field,
        type_name,
        cost: Cost::default(),
        share: 0.0,
    };
    let mut rows: Vec<_> = ty.leaves().into_iter().map(row).collect();
    let mut total = Cost::default();
    for (&offset, cost) in costs {
        total.merge(cost);
        // A flexible array's elements reach past the padding after it, and past the type.
        let open = rows.iter().position(|row| row.size == 0 && row.offset <= offset);
        let holder = rows.partition_point(|row| row.offset <= offset).saturating_sub(1);
        let is_in_field = rows[holder].field.is_some() && offset < ty.size;
        rows[open.filter(|_| !is_in_field).unwrap_or(holder)].cost.merge(cost);
    }
    let measure = Measure::of(profile.sampling.source, &total);
    rows.iter_mut().for_each(|row| row.share = row.cost.share_of(&total, measure));
    rows
}
