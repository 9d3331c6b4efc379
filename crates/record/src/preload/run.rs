//! What one reading took from one chunk, and how its entries are decoded.

use super::clock::Stamp;
use super::protocol::entry;
use super::sieve::{Event, GAP, Sieve};

/// Entries in time order, of which some are left.
pub(super) struct Run {
    words: Vec<u64>,
    /// Where the next entry starts, and the next timestamp from there on.
    next: usize,
    next_stamp: Stamp,
    /// The process that short forms belong to.
    pid: u32,
}

impl Run {
    /// `pid` is that of any short forms before the first full event.
    pub fn new(pid: u32, words: Vec<u64>) -> Self {
        let first = words.iter().find(|&word| word & entry::FORM != entry::FREE);
        Self { next_stamp: first.map_or(0, |word| word >> entry::FORM_BITS), next: 0, pid, words }
    }

    /// The one event that tells of a gap.
    pub fn gap(from: Stamp, until: Stamp, priority: usize) -> Self {
        let first = entry::first_word(from, entry::EVENT);
        Self::new(0, vec![first, entry::header(GAP, 2, 0), until, priority as u64])
    }

    pub fn next_stamp(&self) -> Stamp {
        self.next_stamp
    }

    pub fn bytes(&self) -> usize {
        self.words.capacity() * size_of::<u64>()
    }

    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    /// Pours its events up to `limit` into `sieve`. Gives `None` once it has no more whole ones.
    pub fn pour(&mut self, limit: Stamp, sieve: &mut Sieve) -> Option<()> {
        sieve.start_run();
        let (mut rest, mut pid) = (&self.words[self.next..], self.pid);
        loop {
            let (frees, stamped) =
                rest.split_at(rest.iter().position(|word| word & entry::FORM != entry::FREE)?);
            let stamp = stamped[0] >> entry::FORM_BITS;
            if stamp > limit {
                (self.next, self.next_stamp, self.pid) =
                    (self.words.len() - rest.len(), stamp, pid);
                return Some(());
            }
            frees.iter().for_each(|&address| sieve.free(stamp, pid, address));
            rest = match stamped[0] & entry::FORM {
                entry::BLOCK => {
                    let (&[_, block, key], rest) = stamped.split_first_chunk()?;
                    sieve.allocate(stamp, pid, block >> entry::SIZE_BITS, block as u16, key);
                    rest
                }
                entry::EVENT => {
                    let (&[_, header], rest) = stamped.split_first_chunk()?;
                    let (arguments, rest) = rest.split_at_checked(header as u32 as usize >> 8)?;
                    pid = (header >> 32) as u32;
                    sieve.other(Event { stamp, kind: header as u8, pid, arguments });
                    rest
                }
                _ => &stamped[1..],
            };
        }
    }
}
