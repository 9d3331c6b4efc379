//! Every sample with its names, in file order and bounded memory, for exports.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use crate::names::{Identity, extended};
use crate::profile::Part;
use crate::query::{Classes, Filter};
use crate::{Condition, Key, Profile, Sample, Value};

/// Keys such as `address` have a value for nearly every sample, so old cells are forgotten.
const REMEMBERED: usize = 1 << 18;

/// One is filled while the other is written.
const BATCHES_PER_WORKER: usize = 2;

/// A sample's numbers, as recorded.
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// The process.
    pub pid: Option<u32>,
    /// The thread.
    pub tid: Option<u32>,
    /// The CPU.
    pub cpu: Option<u32>,
    /// The instruction's address.
    pub ip: u64,
    /// The data's address.
    pub address: Option<u64>,
    /// In cycles.
    pub latency: Option<u32>,
    /// The events that the sample stands for; for the timer, nanoseconds.
    pub period: u64,
    /// The kernel's `perf_mem_data_src` word.
    pub data_src: u64,
}

impl Numbers {
    #[inline]
    fn of(sample: &Sample) -> Self {
        let recorded = sample.record.and_then(|record| record.data_src());
        Self {
            time: sample.time,
            pid: sample.pid,
            tid: sample.tid,
            cpu: sample.cpu,
            ip: sample.ip,
            address: sample.address(),
            latency: sample.latency.map(u32::from),
            period: sample.period,
            data_src: recorded.unwrap_or_else(|| sample.access.to_data_src()),
        }
    }
}

/// Turns samples into batches of some format. It runs on several threads at once.
pub trait Encoder: Sync {
    /// The values of one run of keys, in the form that rows need.
    type Cell;
    /// Some consecutive rows.
    type Batch: Default + Send;

    /// Called once for each distinct run of values, not for each sample.
    fn cell(&self, values: &[Value]) -> Self::Cell;

    /// Adds a row, with a cell for each of the stream's runs.
    fn row<'c>(
        &self,
        batch: &mut Self::Batch,
        numbers: &Numbers,
        cells: impl Iterator<Item = &'c Self::Cell>,
    ) where
        Self::Cell: 'c;
}

impl Profile {
    /// Encodes the samples that meet `conditions`, and hands each batch to `write` in file order.
    /// That must leave it empty, to be filled again.
    ///
    /// Each of `runs` is looked up once for a sample, so keys that vary together belong in one.
    pub fn stream<T: Encoder, E>(
        &self,
        runs: &[&[Key]],
        conditions: &[Condition],
        encoder: &T,
        mut write: impl FnMut(&mut T::Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let parts = &self.parts();
        let workers = rayon::current_num_threads().min(parts.len());
        thread::scope(|scope| {
            // Workers take parts in turn, which keeps order. Their batches go round and round.
            let start = |first: usize| {
                let ((fill, filled), (empty, emptied)) = (mpsc::channel(), mpsc::channel());
                (0..BATCHES_PER_WORKER).for_each(|_| _ = empty.send(T::Batch::default()));
                scope.spawn(move || {
                    let mut encode = self.part_encoder(runs, conditions, encoder);
                    for (part, mut batch) in parts[first..].iter().step_by(workers).zip(emptied) {
                        encode(part, &mut batch);
                        _ = fill.send(batch);
                    }
                });
                (filled, empty)
            };
            let channels: Vec<_> = (0..workers).map(start).collect();
            for ((filled, empty), done) in channels.iter().cycle().zip(1..) {
                let Ok(mut batch) = filled.recv() else { break };
                self.progress.store(done * 100 / parts.len(), Ordering::Relaxed);
                write(&mut batch)?;
                _ = empty.send(batch);
            }
            Ok(())
        })
    }

    fn part_encoder<'a, T: Encoder>(
        &'a self,
        runs: &[&[Key]],
        conditions: &[Condition],
        encoder: &T,
    ) -> impl FnMut(&Part<'a>, &mut T::Batch) {
        let mut filter = Filter::new(conditions);
        let mut known: Vec<_> = runs.iter().map(|keys| (Classes::new(keys), Vec::new())).collect();
        let mut classes = Vec::new();
        move |part, rows| {
            self.for_each_batch(part, |batch| {
                let batch = filter.passing(batch.iter().copied());
                classes.clear();
                for (keys, (numbering, cells)) in runs.iter().zip(&mut known) {
                    if cells.len() > REMEMBERED {
                        (*numbering, *cells) = (Classes::new(keys), Vec::new());
                    }
                    classes.push(numbering.of(
                        &batch,
                        |_| {},
                        |at| {
                            let values: Vec<_> = keys.iter().map(|key| key.value(at)).collect();
                            cells.push(encoder.cell(&values));
                        },
                    ));
                }
                for (row, at) in batch.iter().enumerate() {
                    let runs = known.iter().zip(&classes);
                    let cells = runs.map(|((_, cells), classes)| &cells[classes[row] as usize]);
                    encoder.row(rows, &Numbers::of(at.sample), cells);
                }
            });
        }
    }

    /// The name of the machine that made the recording.
    pub fn host(&self) -> Option<&str> {
        self.recording.features().hostname.as_deref()
    }

    /// A number that tells this recording from others, whatever its file is called or how often
    /// it is exported. It digests the host and the first and last samples.
    pub fn id(&self) -> u64 {
        let recording = &self.recording;
        let ends = recording.chunks().first().into_iter().chain(recording.chunks().last());
        let fields = ends.flat_map(|chunk| recording.samples(chunk)).flat_map(|sample| {
            [sample.time(), sample.address(), sample.weight().map(|weight| weight.latency)]
        });
        let host = self.host().unwrap_or_default().bytes().map(u64::from);
        let times = recording.side_band().take(64).map(|timed| timed.time);
        host.chain(fields.flatten()).chain(times).map(Identity::from).fold(0, extended) as u64
    }
}
