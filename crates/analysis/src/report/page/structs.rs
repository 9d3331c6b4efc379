//! The struct that each listed object holds, and which of its fields a sample touched.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Position;
use super::list::List;
use crate::names::Identity;
use crate::profile::Located;
use crate::query::Groups;
use crate::{Cost, Key, Layout};

/// The fields and holes of all the structs together. A struct is drawn whole or not at all.
const ROWS: usize = 2000;
/// A struct stands for its object only if it has one in so many of the object's samples.
const LEAST_PART: u64 = 4;

/// An object's struct: the one with most samples, if it was used as several.
#[derive(Clone, Debug)]
pub struct Struct {
    /// The object.
    pub object: Position,
    /// The struct's fields.
    pub layout: Layout,
}

pub struct Structs {
    pub structs: Vec<Struct>,
    /// For each recording, the row in its object's layout of each member.
    rows: Vec<FxHashMap<Identity, Position>>,
}

/// The samples that used one object as one struct.
#[derive(Default)]
struct Use<'g, 'a> {
    samples: u64,
    groups: Vec<(Located<'g, 'a>, &'g Cost)>,
    /// For each group, its recording and its offset in the struct.
    offsets: Vec<(usize, u64)>,
}

impl Structs {
    /// `groups` were folded on [`Layout::KEYS`], from one recording each.
    pub fn new<'g, 'a: 'g>(
        groups: impl ExactSizeIterator<Item = &'g Groups<'a>>,
        objects: &List,
    ) -> Self {
        let mut all = Self { structs: Vec::new(), rows: vec![FxHashMap::default(); groups.len()] };
        let mut room = ROWS;
        for ((object, row), uses) in (0..).zip(&objects.table.rows).zip(uses(groups, objects)) {
            let common =
                uses.into_values().filter(|it| it.samples * LEAST_PART >= row.cost.samples);
            let Some(usual) = common.max_by_key(|it| it.samples) else { continue };
            let layout = Layout::of_groups(&usual.groups);
            let Some(layout) = layout.filter(|layout| layout.rows.len() <= room) else { continue };
            room -= layout.rows.len();
            for ((at, _), (recording, offset)) in usual.groups.iter().zip(usual.offsets) {
                let row = layout.row_at(offset) as Position;
                all.rows[recording].insert(Key::Field.identity(at), row);
            }
            all.structs.push(Struct { object, layout });
        }
        all
    }

    #[inline]
    pub fn row(&self, recording: usize, at: &Located) -> Option<Position> {
        self.rows[recording].get(&Key::Field.identity(at)).copied()
    }
}

/// For each listed object, its uses by the struct's name and size.
fn uses<'g, 'a: 'g>(
    groups: impl Iterator<Item = &'g Groups<'a>>,
    objects: &List,
) -> Vec<BTreeMap<(String, u64), Use<'g, 'a>>> {
    let mut all: Vec<_> = objects.table.rows.iter().map(|_| BTreeMap::new()).collect();
    for (recording, groups) in groups.enumerate() {
        for (at, cost) in groups.located().filter(|(at, _)| at.place().is_some()) {
            let object = usize::from(objects.position(recording, &at));
            let Some(uses) = all.get_mut(object) else { continue };
            let member = at.member();
            if let Some((ty, offset)) = member.ty.filter(|ty| ty.is_record()).zip(member.offset) {
                let used: &mut Use = uses.entry((ty.name.clone(), ty.size)).or_default();
                used.samples += cost.samples;
                used.groups.push((at, cost));
                used.offsets.push((recording, offset));
            }
        }
    }
    all
}
