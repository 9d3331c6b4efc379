//! A cache that threads share.

use std::hash::{BuildHasher, Hash};
use std::sync::{OnceLock, PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

const SHARDS: usize = 64;

/// No lock is held while a value is computed, so computing one may ask for another. Threads that
/// race may both compute; the first result stays.
pub struct Memo<K, V>(OnceLock<Box<[Shard<K, V>; SHARDS]>>);

/// Even readers write to a lock, so there are many, each on cache lines of its own.
#[repr(align(128))]
struct Shard<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.shard(key).read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    /// Returns the value that stays.
    pub fn insert(&self, key: K, value: V) -> V {
        let mut shard = self.shard(&key).write().unwrap_or_else(PoisonError::into_inner);
        shard.entry(key).or_insert(value).clone()
    }

    pub fn get_or_insert_with(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.get(&key).unwrap_or_else(|| self.insert(key, compute()))
    }

    fn shard(&self, key: &K) -> &RwLock<FxHashMap<K, V>> {
        let shards =
            self.0.get_or_init(|| Box::new([(); SHARDS].map(|()| Shard(RwLock::default()))));
        // The maps themselves use the lowest and highest bits.
        &shards[(FxBuildHasher.hash_one(key) >> 32) as usize % SHARDS].0
    }
}
