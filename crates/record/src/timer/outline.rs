//! Where a function's instructions start, and the ways that lead to each of them.

use linesight_binary::instructions::{Architecture, Flow, Instruction, Value};

/// The result of decoding a function once. It holds offsets, so it serves every process.
#[derive(Debug, Default)]
pub(super) struct Outline {
    starts: Vec<u32>,
    /// Target and source of each direct branch, sorted.
    branches: Vec<(u32, u32)>,
    /// Instructions that are also reached from outside or by an indirect jump, sorted.
    entries: Vec<u32>,
    /// Whether this is only a window on a function, so that any instruction may be such an entry.
    partial: bool,
}

/// What a function refers to, which may lead back into it.
#[derive(Debug, Default)]
pub(super) struct References {
    /// The targets of its direct jumps to other code.
    pub(super) exits: Vec<u64>,
    /// The constant addresses in it, if it has an indirect jump: labels and jump tables.
    pub(super) constants: Vec<u64>,
}

impl Outline {
    /// Decodes the function in `code`, which starts at `address`.
    pub(super) fn new(architecture: Architecture, code: &[u8], address: u64) -> (Self, References) {
        let mut outline = Self { entries: vec![0], ..Self::default() };
        let mut references = References::default();
        let mut jumps_indirectly = false;
        for instruction in architecture.decode(code, address) {
            let offset = instruction.address.wrapping_sub(address) as u32;
            outline.starts.push(offset);
            jumps_indirectly |= instruction.flow == Flow::Jump(None);
            references.constants.extend(constants(&instruction));
            if let Some(target) = jump_target(&instruction) {
                match target.wrapping_sub(address) {
                    at if at < code.len() as u64 => outline.branches.push((at as u32, offset)),
                    _ => references.exits.push(target),
                }
            }
        }
        outline.branches.sort_unstable();
        if !jumps_indirectly {
            references.constants.clear();
        }
        for addresses in [&mut references.exits, &mut references.constants] {
            addresses.sort_unstable();
            addresses.dedup();
        }
        (outline, references)
    }

    /// Decodes `code`, which may start inside an instruction, so that one starts at `offset`.
    /// Returns how many bytes were skipped. x86 decoding that starts wrongly soon falls into step.
    pub(super) fn window(architecture: Architecture, code: &[u8], offset: usize) -> (usize, Self) {
        let attempt = |skipped: usize| {
            let (outline, _) = Self::new(architecture, &code[skipped..], 0);
            (skipped, Self { partial: true, ..outline })
        };
        (0..offset.min(16))
            .map(attempt)
            .find(|(skipped, outline)| outline.has_instruction((offset - skipped) as u64))
            .unwrap_or_else(|| attempt(offset))
    }

    pub(super) fn has_instruction(&self, offset: u64) -> bool {
        u32::try_from(offset).is_ok_and(|offset| self.starts.binary_search(&offset).is_ok())
    }

    /// Notes that the instructions at `offsets` can be reached from somewhere unknown.
    pub(super) fn add_entries(&mut self, offsets: impl IntoIterator<Item = u64>) {
        self.entries.extend(offsets.into_iter().filter_map(|offset| u32::try_from(offset).ok()));
        self.entries.sort_unstable();
        self.entries.dedup();
    }
}

pub(super) fn jump_target(instruction: &Instruction) -> Option<u64> {
    match instruction.flow {
        Flow::Branch(target) | Flow::Jump(Some(target)) => Some(target),
        _ => None,
    }
}

fn constants(instruction: &Instruction) -> impl Iterator<Item = u64> {
    let results = instruction.effects.iter().filter_map(|effect| match effect.value {
        Value::Sum(sum) => Some(sum),
        _ => None,
    });
    let operands = instruction.accesses.iter().filter_map(|access| access.address);
    results.chain(operands).filter(|sum| sum.base.is_none()).map(|sum| sum.displacement as u64)
}

/// A function where a process has it.
pub(super) struct Function<'a> {
    pub(super) architecture: Architecture,
    pub(super) code: &'a [u8],
    pub(super) address: u64,
    pub(super) outline: &'a Outline,
}

/// The ways to one instruction.
pub(super) struct Arrivals {
    /// The instructions that can run just before it, in the order of their addresses.
    pub(super) from: Vec<Instruction>,
    /// Whether there are no other ways.
    pub(super) complete: bool,
}

impl Function<'_> {
    /// The instruction at `address`, if it is in this function.
    pub(super) fn instruction(&self, address: u64) -> Option<Instruction> {
        let offset = usize::try_from(address.wrapping_sub(self.address)).ok()?;
        self.architecture.decode(self.code.get(offset..)?, address).next()
    }

    pub(super) fn arrivals(&self, address: u64) -> Arrivals {
        /// More branches than this to one place are as good as unknown.
        const MOST: usize = 8;
        let Outline { starts, branches, entries, partial } = self.outline;
        let offset = address.wrapping_sub(self.address) as u32;
        let decode = |offset: u32| self.instruction(self.address.wrapping_add(offset.into()));
        let mut complete = !partial && entries.binary_search(&offset).is_err();

        let branches = &branches[branches.partition_point(|&(target, _)| target < offset)..];
        let branches = &branches[..branches.partition_point(|&(target, _)| target == offset)];
        complete &= branches.len() <= MOST;
        let mut from: Vec<_> =
            branches.iter().take(MOST).filter_map(|&(_, source)| decode(source)).collect();

        let previous = starts[..starts.partition_point(|&start| start < offset)].last();
        if let Some(previous) = previous.and_then(|&start| decode(start)) {
            match previous.flow {
                Flow::Next | Flow::Repeat | Flow::Branch(_) => from.push(previous),
                Flow::Call(_) | Flow::Trap | Flow::Unknown => complete = false,
                Flow::Jump(_) | Flow::Return => {}
            }
        }
        from.sort_by_key(|instruction| instruction.address);
        Arrivals { from, complete }
    }
}
