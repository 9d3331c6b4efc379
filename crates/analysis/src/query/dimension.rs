//! What each [`Key`] says of a sample: an identity to count by, and later a value to show.

use std::sync::Arc;

use super::{Key, Value};
use crate::names::{Code, Identity, ODD, extended, identity};
use crate::profile::Located;

const UNKNOWN: Identity = Identity::MAX;
/// A guest's. All ones is taken: it is the epoch of a kernel thread, which maps nothing.
const NO_EPOCH: u64 = u64::MAX - 1;

impl Key {
    /// The key whose [`hint`](Self::hint) decides this one's identity.
    pub(crate) fn decided_by(self) -> Self {
        match self {
            Self::Function
            | Self::OuterFunction
            | Self::Source
            | Self::Assembly
            | Self::Dso
            | Self::DsoPath => Self::Instruction,
            Self::Type => Self::Field,
            _ => self,
        }
    }

    /// Adds each sample's hint to its place in `hints`. The commonest keys get loops of their own,
    /// which have no other key's code in them.
    pub(crate) fn extend_hints(self, hints: &mut [Identity], batch: &[&Located]) {
        #[inline(always)]
        fn extend(key: Key, hints: &mut [Identity], batch: &[&Located]) {
            for (all, at) in hints.iter_mut().zip(batch) {
                *all = extended(*all, key.hint(at));
            }
        }
        match self {
            Self::Instruction => extend(Self::Instruction, hints, batch),
            Self::Level => extend(Self::Level, hints, batch),
            _ => extend(self, hints, batch),
        }
    }

    /// Samples with equal hints have equal identities. For code, a hint spares the searches.
    #[inline(always)]
    pub(crate) fn hint(self, at: &Located) -> Identity {
        let epoch = || at.moment().map_or(NO_EPOCH, |moment| at.profile.names.code_epoch(moment));
        match self {
            Self::Instruction => identity(epoch(), at.sample.ip),
            Self::Stack => at.sample.callchain().fold(identity(epoch(), at.sample.ip), stirred),
            Self::Caller => at.calls().fold(identity(epoch(), at.sample.ip), stirred),
            _ => self.identity(at),
        }
    }

    /// Samples with equal identities have equal values. No allocation, lock or DWARF here.
    #[inline(always)]
    pub(crate) fn identity(self, at: &Located) -> Identity {
        let access = &at.sample.access;
        let known = match self {
            Self::Op => access.op.map(|op| op.code().into()),
            Self::Level => access.level.map(|level| level.code().into()),
            Self::Snoop => access.snoop.map(|snoop| snoop.code().into()),
            Self::Tlb => access.tlb.map(|tlb| tlb.code().into()),
            Self::Lock => access.locked.map(Identity::from),
            Self::Blocked => access.blocked.map(|blocked| blocked.code().into()),
            Self::Function if at.profile.names.shows_inlining() => at.code().map(Code::identity),
            Self::Function | Self::OuterFunction => at.code().map(Code::function_identity),
            Self::Program => at.program().map(|program| program.id.0.into()),
            Self::AllocationStack => at.place().and_then(|place| place.allocation_identity()),
            Self::Source | Self::Instruction | Self::Assembly => at.code().map(Code::identity),
            Self::Caller => Some(at.call_identity()),
            Self::Dso | Self::DsoPath => at.code().map(|code| code.module.id.0.into()),
            Self::Stack => {
                // Callers are told apart by their calls, which spares a search for each.
                let callers = at.stack().skip(1).map(|code| code.map_or(UNKNOWN, Code::identity));
                let leaf = at.code().map_or(UNKNOWN, Code::function_identity);
                Some(callers.fold(extended(0, leaf), extended))
            }
            Self::Comm => at.thread_name().map(|name| Arc::as_ptr(name).addr() as Identity),
            Self::Region => at.place().map(|place| place.region() as Identity),
            Self::Object => {
                let expected = || at.code_without_address().map(Code::identity);
                at.place().map(|place| place.object_identity()).or_else(expected)
            }
            Self::Block => at.place().and_then(|place| {
                let block = identity(at.sample.pid.unwrap_or(0).into(), place.block_address()?);
                Some(extended(extended(0, place.object_identity()), block))
            }),
            Self::Type | Self::Field => at.member_identity(),
            Self::Mapping => at.mapping().map(|module| module.id.0.into()),
            // A huge page may take the place of small ones, and `--where` asks what it holds.
            Self::Page => self.number(at).map(|start| identity(self.step(at), start)),
            Self::Event => Some(at.sample.event.into()),
            _ => self.number(at).map(Identity::from),
        };
        known.unwrap_or(UNKNOWN)
    }

    /// The identity of a sample on all of `keys` at once.
    #[inline(always)]
    pub(crate) fn joint_identity(keys: &[Self], at: &Located) -> Identity {
        keys.iter().fold(0, |all, key| extended(all, key.identity(at)))
    }

    pub(crate) fn value(self, at: &Located) -> Value {
        let access = &at.sample.access;
        let known = match self {
            Self::Op => access.op.map(|op| Value::name(op.name())),
            Self::Level => access.level.map(Value::Level),
            Self::Snoop => access.snoop.map(|snoop| Value::name(snoop.name())),
            Self::Tlb => access.tlb.map(|tlb| Value::name(tlb.name())),
            Self::Lock => access.locked.map(Value::Flag),
            Self::Blocked => access.blocked.map(|blocked| Value::name(blocked.name())),
            Self::Function if at.profile.names.shows_inlining() => {
                at.code().and_then(Code::inlined_function).map(Value::name)
            }
            Self::Function | Self::OuterFunction => {
                at.code().and_then(Code::function).map(Value::name)
            }
            Self::Program => at.program().map(|program| Value::name(program.name())),
            Self::AllocationStack => at
                .place()
                .and_then(|place| place.allocation_stack(&at.profile.recording))
                .map(calls),
            Self::Source => at.code().and_then(Code::source).map(Value::Source),
            Self::Caller => at.own_source().map(Value::Source),
            Self::Instruction => at.code().map(|code| Value::name(code.label())),
            Self::Assembly => at.code().and_then(Code::text).map(Value::name),
            Self::Dso => at.code().map(|code| Value::name(code.module.name())),
            Self::DsoPath => at.code().map(|code| Value::name(code.module.long_name())),
            Self::Stack => Some(stack(at)),
            Self::Comm => at.thread_name().cloned().map(Value::Name),
            Self::Region => at.place().map(|place| Value::name(place.region().name())),
            Self::Object => {
                let expected = || at.code_without_address()?.expected_object();
                at.place().map(|place| place.object()).or_else(expected).map(Value::name)
            }
            Self::Block => at.place().and_then(|place| {
                let (object, start, pid) = (place.object(), place.block_address()?, at.sample.pid?);
                Some(Value::name(format!("{object} at {start:#x} in {pid}")))
            }),
            Self::Type => at.member().ty.map(|ty| Value::name(&*ty.name)),
            Self::Field => at.member().field.map(Value::name),
            Self::Mapping => at.mapping().map(|module| Value::Name(module.path.clone())),
            Self::Event => at.event_name().map(Value::name),
            Self::Address | Self::Cacheline | Self::Page | Self::PhysicalAddress => {
                self.number(at).map(Value::Address)
            }
            Self::Time => self.number(at).map(Value::Time),
            _ => self.number(at).map(Value::Number),
        };
        known.unwrap_or(Value::Unknown)
    }

    /// How many numbers each value stands for: a cache line's bytes, or a time step's nanoseconds.
    #[inline]
    pub(crate) fn step(self, at: &Located) -> u64 {
        let machine = &at.profile.machine;
        match self {
            Self::Cacheline => machine.memory.line_size,
            Self::Page => at.page_size().unwrap_or(machine.memory.page_size),
            Self::Time => at.profile.clock().step(),
            _ => 1,
        }
    }

    /// The value of the keys that are numbers.
    #[inline]
    fn number(self, at: &Located) -> Option<u64> {
        let (sample, machine) = (at.sample, &at.profile.machine);
        let rounded = |number: u64| number - number % self.step(at);
        match self {
            Self::Latency => sample.latency.map(|cycles| cycles.get().into()),
            Self::InstructionLatency => at.instruction_latency().map(u64::from),
            Self::IssueLatency => sample.issue_latency.map(|cycles| cycles.get().into()),
            Self::TranslationLatency => at.translation_latency().map(u64::from),
            Self::Width => at.width().map(u64::from),
            Self::Pid => sample.pid.map(u64::from),
            Self::Tid => sample.tid.map(u64::from),
            Self::Cpu => sample.cpu.map(u64::from),
            Self::Node => machine.node_of_cpu(sample.cpu?).map(u64::from),
            Self::MemoryNode => {
                machine.node_of_memory(sample.physical_address?.get()).map(u64::from)
            }
            Self::Address => sample.address(),
            Self::Cacheline | Self::Page => sample.address().map(rounded),
            Self::LineOffset => Some(sample.address()? % machine.memory.line_size),
            Self::Element => at.place()?.index(),
            Self::PageSize => at.page_size(),
            Self::PhysicalAddress => sample.physical_address.map(u64::from),
            Self::Time => Some(rounded(sample.time?.saturating_sub(at.profile.clock().start))),
            _ => None,
        }
    }
}

/// Adds a word to a hint, with half the multiplications of [`extended`].
#[inline(always)]
fn stirred(hint: Identity, word: u64) -> Identity {
    hint.wrapping_mul(ODD).rotate_left(64) ^ Identity::from(word)
}

fn stack(at: &Located) -> Value {
    let mut frames: Vec<Arc<str>> = at.stack().map(frame_name).collect();
    frames.reverse();
    Value::Stack(frames.into())
}

/// Each call with its line, since one function may allocate on several.
fn calls(innermost_first: Vec<Code>) -> Value {
    let call = |code: Code| match code.source().filter(|_| !code.is_library()) {
        Some(line) => format!("{} ({line})", code.own_function()).into(),
        None => frame_name(Some(code)),
    };
    Value::Stack(innermost_first.into_iter().rev().map(call).collect())
}

/// A frame's function, or its binary where that has no symbols.
pub fn frame_name(code: Option<Code>) -> Arc<str> {
    match code {
        Some(code) => {
            code.function().unwrap_or_else(|| format!("[{}]", bare(code.module.name())).into())
        }
        None => Value::Unknown.to_string().into(),
    }
}

fn bare(name: &str) -> &str {
    name.trim_matches(['[', ']'])
}
