//! Whether the threads on a line use the same bytes.
//!
//! Pairs of samples cannot say: two threads that both use every field are mostly caught at
//! different ones. So each access is set against all that other threads did around that time.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::rules::Basis;
use super::touch::Touch;
use crate::Profile;

/// Bytes change hands, so a line's history is judged in stretches of this many touches.
const EPOCH: usize = 512;
/// Another thread's use of some bytes is a stray one if it is this many times rarer than both their
/// owner's and the rest of the traffic. A monitor that reads counters makes no true sharing.
const STRAY: u64 = 32;
/// What an access of unknown width is taken to cover at most.
const WIDEST: u64 = 8;

/// glibc's locks, and how far past the word that is fought over they keep their kind. Every
/// locker reads that and none writes it, but it cannot be moved.
const LOCKS: [(&str, u64); 2] = [("pthread_mutex_", 16), ("pthread_rwlock_", 48)];

/// The accesses that paid for the line, by what other threads did meanwhile.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bytes {
    /// They conflicted on other bytes only.
    pub apart: u64,
    /// They conflicted on these bytes.
    pub same: u64,
    /// Widths are unknown, or the thread was never seen at these bytes again.
    pub unsure: u64,
    /// The writes that were seen while another thread used the line.
    pub writes: u64,
}

/// One thread's like touches within an epoch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use {
    actor: u32,
    start: u64,
    /// It surely covers the bytes up to `end`, and may go on to `reach`.
    end: u64,
    reach: u64,
    writes: bool,
}

impl Bytes {
    pub fn of(touches: &[Touch], basis: Basis, profile: &Profile) -> Self {
        let mut bytes = Self::default();
        // An instruction that was seen at an odd multiple of 4 is at most 4 bytes wide.
        let mut alignments = FxHashMap::<u64, u64>::default();
        for touch in touches.iter().filter(|touch| touch.width == 0) {
            *alignments.entry(touch.ip).or_insert(WIDEST) |= touch.position;
        }
        let locks = Locks::of(touches, profile);
        let mut uses = FxHashMap::<Use, (u64, u64)>::default();
        for (index, touch) in touches.iter().enumerate() {
            let start = locks.word_of(touch, profile).unwrap_or(touch.position);
            let width = u64::from(touch.width);
            let widest = match alignments.get(&touch.ip).filter(|_| width == 0) {
                Some(bits) => {
                    field_size(touch, profile).unwrap_or(WIDEST).min(1 << bits.trailing_zeros())
                }
                None => width,
            };
            let (end, reach) = (start.saturating_add(width.max(1)), start.saturating_add(widest));
            let key = Use { actor: touch.actor(), start, end, reach, writes: touch.writes };
            let (count, paid) = uses.entry(key).or_default();
            *count += 1;
            *paid += u64::from(if basis == Basis::Snoops {
                touch.contended
            } else {
                touch.is_sampled()
            });
            if (index + 1) % EPOCH == 0 || index + 1 == touches.len() {
                bytes.add_epoch(&uses);
                uses.clear();
            }
        }
        bytes
    }

    fn add_epoch(&mut self, uses: &FxHashMap<Use, (u64, u64)>) {
        for (it, &(count, paid)) in uses {
            let (mut own, mut conflicts, mut surely, mut maybe) = (0, 0, 0, 0);
            for (other, &(count, _)) in uses {
                let overlaps = it.start < other.end && other.start < it.end;
                if other.actor == it.actor {
                    own += if overlaps { count } else { 0 };
                } else if it.writes || other.writes {
                    conflicts += count;
                    surely += if overlaps { count } else { 0 };
                    maybe +=
                        if it.start < other.reach && other.start < it.reach { count } else { 0 };
                }
            }
            let counts = |uses: u64| uses * STRAY >= own.min(conflicts);
            *match () {
                () if conflicts == 0 => continue,
                () if counts(surely) => &mut self.same,
                () if counts(maybe) || own < 2 => &mut self.unsure,
                () => &mut self.apart,
            } += paid;
            self.writes += if it.writes { count } else { 0 };
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.apart += other.apart;
        self.same += other.same;
        self.unsure += other.unsure;
        self.writes += other.writes;
    }
}

/// The bytes from each lock's word to its kind.
struct Locks(Vec<RangeInclusive<u64>>);

impl Locks {
    fn of(touches: &[Touch], profile: &Profile) -> Self {
        let atomic = touches.iter().filter(|it| it.locked).unique_by(|it| (it.ip, it.position));
        let lock = |touch: &Touch| {
            let function = touch.code(profile)?.function()?;
            let (_, kind) = LOCKS.iter().find(|(name, _)| function.contains(name))?;
            Some(touch.position..=touch.position.saturating_add(*kind))
        };
        Self(atomic.filter_map(lock).unique().sorted_by_key(|lock| *lock.start()).collect())
    }

    /// The word of the lock that the C library is using with `touch`.
    fn word_of(&self, touch: &Touch, profile: &Profile) -> Option<u64> {
        let own = self.0.iter().find(|lock| *lock.start() == touch.position);
        let lock = own.or_else(|| self.0.iter().find(|lock| lock.contains(&touch.position)))?;
        touch.code(profile).is_some_and(|code| code.is_runtime()).then_some(*lock.start())
    }
}

/// The size of the field or scalar that `touch` is in.
fn field_size(touch: &Touch, profile: &Profile) -> Option<u64> {
    let element = touch.place(profile)?.element()?;
    let fields = element.ty.fields.iter().filter(|field| field.holds(element.offset));
    // Bytes are often a pool of something wider.
    let scalar = (!element.ty.is_record()).then_some(element.ty.size).filter(|&size| size > 1);
    fields.map(|field| field.size).max().or(scalar)
}
