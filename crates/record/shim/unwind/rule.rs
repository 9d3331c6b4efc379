//! One function's unwind information, packed into 32 bits.

/// How to get from a frame to its caller's, in words. The caller's stack pointer (the CFA) is
/// `size` above the stack or frame pointer, the return address is `return_depth` below that, and
/// the caller's frame pointer, if saved, a further `frame_pointer_gap` below.
#[derive(Clone, Copy)]
pub struct Rule(pub u32);

impl Rule {
    pub const STOP: Self = Self(0);
    pub const PROVEN: u32 = 1 << 12;
    pub const RECURSIVE: u32 = 1 << 16;

    pub fn new(from_frame_pointer: bool, size: u64, return_depth: u64, gap: u64) -> Option<Self> {
        let fits = size < 1 << 14 && (1..1 << 12).contains(&return_depth) && gap < 1 << 3;
        let bits = size << 18 | u64::from(from_frame_pointer) << 17 | gap << 13 | return_depth;
        fits.then_some(Self(bits as u32))
    }

    pub fn size(self) -> usize {
        self.0 as usize >> 18
    }

    pub fn is_from_frame_pointer(self) -> bool {
        self.0 >> 17 & 1 == 1
    }

    pub fn frame_pointer_gap(self) -> usize {
        self.0 as usize >> 13 & 7
    }

    pub fn return_depth(self) -> usize {
        self.0 as usize & 0xfff
    }

    pub fn is_proven(self) -> bool {
        self.0 & Self::PROVEN != 0
    }

    /// Whether the function has just called itself.
    pub fn is_recursive(self) -> bool {
        self.0 & Self::RECURSIVE != 0
    }
}
