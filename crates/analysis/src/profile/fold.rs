//! The one way to read samples: a parallel fold over the mapped file.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use arrayvec::ArrayVec;
use rayon::prelude::*;

use super::decode::Portion;
use super::{Located, Profile, Sample, SampleKind};

/// Samples are read this many at a time: enough to overlap cache misses, and few enough to stay in
/// the first cache themselves.
pub const BATCH: usize = 64;

/// A quick test of a record. It may pass more than is wanted.
pub type Sieve<'s> = &'s (dyn Fn(&linesight_perfdata::Sample) -> bool + Sync);

/// A summary of samples that can be built in parts.
///
/// Which part sees which samples, and in what order, is arbitrary and must not affect the result.
/// Implement either `add` or `add_all`.
pub trait Fold<'a>: Send {
    fn add(&mut self, at: &Located<'_, 'a>) {
        self.add_all(&[at]);
    }

    /// Adds up to [`BATCH`] samples, which some summaries do faster than one by one.
    #[inline]
    fn add_all(&mut self, batch: &[&Located<'_, 'a>]) {
        batch.iter().for_each(|at| self.add(at));
    }

    fn merge(&mut self, other: Self);
}

/// Two summaries in one pass.
impl<'a, A: Fold<'a>, B: Fold<'a>> Fold<'a> for (A, B) {
    fn add_all(&mut self, batch: &[&Located<'_, 'a>]) {
        self.0.add_all(batch);
        self.1.add_all(batch);
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// No summary.
impl Fold<'_> for () {
    fn add_all(&mut self, _: &[&Located]) {}

    fn merge(&mut self, _: Self) {}
}

/// A summary that may not be wanted.
impl<'a, F: Fold<'a>> Fold<'a> for Option<F> {
    fn add_all(&mut self, batch: &[&Located<'_, 'a>]) {
        self.iter_mut().for_each(|fold| fold.add_all(batch));
    }

    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(fold, other)| fold.merge(other));
    }
}

impl Profile {
    /// Hands the `wanted` samples of `part` to `visit`, in order. Records that fail the `sieve` are
    /// not even decoded.
    pub(crate) fn for_each_batch<'a>(
        &'a self,
        part: &Portion<'a>,
        wanted: &dyn Fn(SampleKind) -> bool,
        sieve: Option<Sieve>,
        visit: &mut dyn FnMut(&[&Located<'_, 'a>]),
    ) {
        let mut samples = Vec::with_capacity(BATCH);
        match part {
            Portion::Records(chunk) => {
                let is_wanted = Vec::from_iter(self.sampling.kinds.iter().map(|&it| wanted(it)));
                let mut all = self.recording.samples(chunk);
                // The compiler would call a `filter` for each record, and not inline it.
                let records = std::iter::from_fn(
                    #[inline(always)]
                    || loop {
                        let record = all.next()?;
                        if is_wanted[record.event()] && sieve.is_none_or(|passes| passes(&record)) {
                            return Some(record);
                        }
                    },
                );
                self.decode(
                    chunk,
                    records,
                    #[inline(always)]
                    |sample| self.add_to_batch(sample, &mut samples, visit),
                );
            }
            Portion::Trace(buffer) if wanted(SampleKind::Event) => {
                buffer.for_each_sample(|sample| self.add_to_batch(sample, &mut samples, visit));
            }
            Portion::Trace(_) => {}
        }
        self.hand_over(&mut samples, visit);
    }

    /// Inline, so that a sample is built where it stays: it is too large to copy.
    #[inline(always)]
    fn add_to_batch<'a>(
        &'a self,
        sample: Sample<'a>,
        batch: &mut Vec<Sample<'a>>,
        visit: &mut dyn FnMut(&[&Located<'_, 'a>]),
    ) {
        batch.push(sample);
        if batch.len() == BATCH {
            self.hand_over(batch, visit);
        }
    }

    #[inline(never)]
    fn hand_over<'a>(
        &'a self,
        batch: &mut Vec<Sample<'a>>,
        visit: &mut dyn FnMut(&[&Located<'_, 'a>]),
    ) {
        if self.has_details() {
            batch.iter_mut().for_each(|sample| self.complete(sample));
        }
        if self.noted.is_some() {
            batch.iter_mut().for_each(|sample| self.explain(sample));
        }
        let located: Vec<_> = batch.iter().map(|sample| self.locate(sample)).collect();
        visit(&ArrayVec::<_, BATCH>::from_iter(&located));
        drop(located);
        batch.clear();
    }

    /// Feeds every counted sample to summaries made by `start`, one per thread, and merges them.
    pub(crate) fn fold<'a, F: Fold<'a>>(&'a self, start: impl Fn() -> F + Sync) -> F {
        self.fold_only(SampleKind::is_counted, start)
    }

    /// Folds the counted samples, and also those that add time or levels to them.
    pub(crate) fn fold_with_companions<'a, F: Fold<'a>>(
        &'a self,
        start: impl Fn() -> F + Sync,
    ) -> F {
        // Probes beside hardware's samples are there only to be compared with them.
        let is_companion = |kind| match kind {
            SampleKind::Event | SampleKind::Tick | SampleKind::CompanionTick => true,
            SampleKind::Probe => self.probed.is_some(),
            SampleKind::PageFault => false,
        };
        self.fold_only(is_companion, start)
    }

    /// Folds only the `wanted` kinds of sample.
    pub(crate) fn fold_only<'a, F: Fold<'a>>(
        &'a self,
        wanted: impl Fn(SampleKind) -> bool + Sync,
        start: impl Fn() -> F + Sync,
    ) -> F {
        self.fold_sieved(wanted, None, start)
    }

    /// The same, for a pass that needs few of the samples.
    pub(crate) fn fold_sieved<'a, F: Fold<'a>>(
        &'a self,
        wanted: impl Fn(SampleKind) -> bool + Sync,
        sieve: Option<Sieve>,
        start: impl Fn() -> F + Sync,
    ) -> F {
        let (parts, next) = (self.parts(), AtomicUsize::new(0));
        let work = || {
            let mut fold = start();
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for part in claimed.map_while(|index| parts.get(index)) {
                self.for_each_batch(part, &wanted, sieve, &mut |batch| fold.add_all(batch));
                self.progress.store(
                    next.load(Ordering::Relaxed).min(parts.len()) * 100 / parts.len(),
                    Ordering::Relaxed,
                );
            }
            fold
        };
        if parts.len() <= 1 {
            return work();
        }
        // Threads of our own: a pool's thread that waits for a name being loaded could steal more
        // of this fold, and wait for itself.
        let folds: Vec<F> = thread::scope(|scope| {
            let helpers = parts.len().min(rayon::current_num_threads()) - 1;
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = work();
            let joined = helpers.into_iter().map(|helper| helper.join());
            joined
                .map(|fold| fold.unwrap_or_else(|panic| resume_unwind(panic)))
                .chain([own])
                .collect()
        });
        let merged = folds.into_par_iter().reduce_with(|mut fold, other| {
            fold.merge(other);
            fold
        });
        merged.unwrap_or_else(start)
    }
}
