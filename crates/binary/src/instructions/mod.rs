//! Machine code as memory accesses, register effects and control flow.
//!
//! The model is the same for every architecture, and any host decodes any of them. It is exact as
//! far as it goes: whatever it can't express is [`Value::Unknown`] or [`Flow::Unknown`].

mod aarch64;
mod model;
#[cfg(test)]
mod tests;
mod x86_64;

pub use model::{
    Access, Effect, Extend, Flow, Index, Instruction, Operation, Operator, Register, Sum, Value,
};

/// An instruction set that can be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// 64-bit x86.
    X86_64,
    /// 64-bit little-endian Arm.
    Aarch64,
}

impl Architecture {
    /// The architecture that this program was built for, if it is one of them.
    pub const HOST: Option<Self> = if cfg!(target_arch = "x86_64") {
        Some(Self::X86_64)
    } else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
        Some(Self::Aarch64)
    } else {
        None
    };

    /// `rsp` or `sp`.
    pub const fn stack_pointer(self) -> Register {
        match self {
            Self::X86_64 => Register(7),
            Self::Aarch64 => Register(31),
        }
    }

    /// `rbp` or `x29`, whether or not the code uses it as a frame pointer.
    pub const fn frame_pointer(self) -> Register {
        match self {
            Self::X86_64 => Register(6),
            Self::Aarch64 => Register(29),
        }
    }

    /// Whether the C calling convention lets a call change `register`.
    pub const fn is_caller_saved(self, register: Register) -> bool {
        match self {
            Self::X86_64 => matches!(register.0, 0..=2 | 4 | 5 | 8..=11),
            Self::Aarch64 => matches!(register.0, 0..=18 | 30),
        }
    }

    /// The instructions in `code`, whose first byte is at `address`, in order and without gaps.
    pub fn decode(self, code: &[u8], address: u64) -> impl Iterator<Item = Instruction> + '_ {
        let instructions: Box<dyn Iterator<Item = Instruction>> = match self {
            Self::X86_64 => Box::new(x86_64::decode(code, address)),
            Self::Aarch64 => Box::new(aarch64::decode(code, address)),
        };
        instructions
    }

    /// The first instruction in `code` as assembly text.
    pub fn text(self, code: &[u8], address: u64) -> Option<String> {
        match self {
            Self::X86_64 => x86_64::text(code, address),
            Self::Aarch64 => aarch64::text(code),
        }
    }
}
