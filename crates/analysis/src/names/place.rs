//! What lies at a data address.

use linesight_binary::{Symbol, demangle};

use super::{Identity, Module, identity};
use crate::timeline::{Mapping, Region};

/// The finest thing known to hold an address.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A static variable, whose first byte this process sees at `start`.
    Variable { module: &'a Module, symbol: Symbol<'a>, start: u64 },
    /// A binary's data that no symbol covers, such as string constants.
    Constants { module: &'a Module, mapping: &'a Mapping },
    /// Any other mapping.
    Mapped { module: &'a Module, mapping: &'a Mapping },
    /// The kernel's memory outside its variables.
    Kernel,
}

impl Place<'_> {
    #[inline]
    pub fn region(&self) -> Region {
        match self {
            Self::Variable { module, .. } if module.is_absolute() => Region::Kernel,
            Self::Variable { .. } | Self::Constants { .. } => Region::Static,
            Self::Mapped { mapping, .. } => mapping.region,
            Self::Kernel => Region::Kernel,
        }
    }

    /// Whether the object's name says more than its region does.
    #[inline]
    pub fn is_named(&self) -> bool {
        match self {
            Self::Variable { .. } | Self::Constants { .. } => true,
            Self::Mapped { mapping, .. } => matches!(mapping.region, Region::File | Region::Stack),
            Self::Kernel => false,
        }
    }

    /// Equal for one object in every process.
    #[inline]
    pub fn object_identity(&self) -> Identity {
        match self {
            Self::Variable { module, symbol, .. } => identity(module.id.0.into(), symbol.start),
            Self::Constants { module, .. } => identity(module.id.0.into(), u64::MAX),
            Self::Mapped { module, .. } => identity(module.id.0.into(), u64::MAX - 1),
            Self::Kernel => identity(u64::MAX, 0),
        }
    }

    pub fn object(&self) -> String {
        match self {
            Self::Variable { symbol, .. } => demangle(symbol.name),
            Self::Constants { module, .. } => format!("[static data of {}]", module.name()),
            Self::Mapped { module, mapping } => match mapping.region {
                Region::File => module.path.to_string(),
                _ if module.path.starts_with("[anon") => module.path.to_string(),
                region => format!("[{}]", region.name()),
            },
            Self::Kernel => "[kernel]".into(),
        }
    }

    /// The address that tells one instance of the object from another as both grow.
    #[inline]
    pub fn block(&self) -> Option<u64> {
        match *self {
            Self::Variable { start, .. } => Some(start),
            Self::Mapped { mapping, .. } if mapping.region == Region::Stack => Some(mapping.end),
            Self::Constants { mapping, .. } | Self::Mapped { mapping, .. } => Some(mapping.start),
            Self::Kernel => None,
        }
    }
}
