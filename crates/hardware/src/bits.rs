//! Bit fields of registers and words, numbered from the least significant bit.

/// A run of bits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Field {
    shift: u32,
    mask: u64,
}

impl Field {
    pub(crate) const fn new(shift: u32, width: u32) -> Self {
        Self { shift, mask: (1 << width) - 1 }
    }

    #[inline]
    pub(crate) const fn get(self, word: u64) -> u64 {
        word >> self.shift & self.mask
    }

    /// Moves `value` into position, dropping what does not fit.
    pub(crate) const fn put(self, value: u64) -> u64 {
        (value & self.mask) << self.shift
    }
}

/// Whether bit `index` of `word` is set.
#[inline]
pub(crate) const fn bit(word: u64, index: u32) -> bool {
    word >> index & 1 != 0
}
