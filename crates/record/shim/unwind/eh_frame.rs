//! Reads one function's call frame information (DWARF 5 section 6.4, and the LSB's `.eh_frame`).

use super::rule::Rule;

/// DWARF's numbers for the stack and frame pointers.
const STACK_POINTER: u64 = if cfg!(target_arch = "x86_64") { 7 } else { 31 };
const FRAME_POINTER: u64 = if cfg!(target_arch = "x86_64") { 6 } else { 29 };
/// Version 1, a 4-byte relative pointer, a 4-byte count, and a table of 4-byte offsets.
const USUAL_INDEX: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// The rule at `code` and the start of its function, from the module's `.eh_frame_hdr`.
///
/// # Safety
/// `index` is that section of a loaded module.
pub unsafe fn rule(index: *const u8, code: usize) -> Option<(Rule, usize)> {
    // SAFETY: the section has a header, then as many pairs as that says, each with a function's
    // start and its entry in `.eh_frame`. An entry starts with the way back to its common part.
    let (start, mut entry, common) = unsafe {
        if index.cast::<[u8; 4]>().read() != USUAL_INDEX {
            return None;
        }
        let count = index.add(8).cast::<u32>().read() as usize;
        let table = core::slice::from_raw_parts(index.add(12).cast::<[i32; 2]>(), count);
        let at = |offset: i32| index.wrapping_offset(offset as isize);
        let after = table.partition_point(|pair| at(pair[0]) as usize <= code);
        let [start, entry] = table.get(after.checked_sub(1)?)?.map(at);
        let mut bytes = Bytes::of_entry(entry)?;
        let common = Bytes::of_entry(entry.add(4).sub(bytes.fixed(4)? as usize))?;
        (start as usize, bytes, Common::parse(common)?)
    };
    let offset = (code - start) as u64;
    entry.pointer(common.encoding)?;
    if offset >= entry.pointer(common.encoding)? {
        return None;
    }
    entry.skip_block()?;
    let initial = common.run(common.program, Row::default(), u64::MAX)?;
    Some((common.run(entry, initial, offset)?.rule()?, start))
}

#[derive(Clone, Copy)]
struct Bytes(&'static [u8]);

impl Bytes {
    /// # Safety
    /// `entry` points to the length that starts an entry of a loaded `.eh_frame`.
    unsafe fn of_entry(entry: *const u8) -> Option<Self> {
        // SAFETY: that many bytes follow, unless the length announces the unused 64-bit form.
        unsafe {
            let length = entry.cast::<u32>().read_unaligned();
            (length != u32::MAX)
                .then(|| Self(core::slice::from_raw_parts(entry.add(4), length as _)))
        }
    }

    fn take(&mut self, count: usize) -> Option<&'static [u8]> {
        self.0.split_off(..count)
    }

    fn fixed(&mut self, size: usize) -> Option<u64> {
        Some(self.take(size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// An LEB128 number, and how many of 64 bits it leaves unused.
    fn variable(&mut self) -> Option<(u64, u32)> {
        let digits = self.take(self.0.iter().position(|byte| byte & 0x80 == 0)? + 1)?;
        let value = digits.iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f));
        Some((value, 64u32.saturating_sub(7 * digits.len() as u32)))
    }

    fn unsigned(&mut self) -> Option<u64> {
        Some(self.variable()?.0)
    }

    fn signed(&mut self) -> Option<i64> {
        self.variable().map(|(value, unused)| (value as i64) << unused >> unused)
    }

    /// A pointer's bits, without applying its base.
    fn pointer(&mut self, encoding: u64) -> Option<u64> {
        match encoding & 7 {
            1 => self.unsigned(),
            2 => self.fixed(2),
            3 => self.fixed(4),
            _ => self.fixed(8),
        }
    }

    fn skip_block(&mut self) -> Option<Self> {
        let length = self.unsigned()?;
        self.take(length as usize).map(Self)
    }
}

/// Where a caller's register is.
#[derive(Clone, Copy, Default)]
enum RegisterPlace {
    #[default]
    Unchanged,
    /// At this offset from the CFA.
    Saved(i64),
    Elsewhere,
}

#[derive(Clone, Copy, Default)]
struct Row {
    /// `None` if an expression gives the CFA.
    base: Option<u64>,
    offset: i64,
    return_address: RegisterPlace,
    frame_pointer: RegisterPlace,
}

impl Row {
    fn rule(self) -> Option<Rule> {
        let words = |bytes: i64| u64::try_from(bytes).ok().filter(|n| n % 8 == 0).map(|n| n / 8);
        let base = self.base.filter(|base| [STACK_POINTER, FRAME_POINTER].contains(base))?;
        let RegisterPlace::Saved(slot) = self.return_address else { return None };
        let gap = match self.frame_pointer {
            RegisterPlace::Unchanged => 0,
            RegisterPlace::Saved(offset) => words(slot - offset)?,
            RegisterPlace::Elsewhere => return None,
        };
        Rule::new(base == FRAME_POINTER, words(self.offset)?, words(-slot)?, gap)
    }
}

/// A common information entry.
struct Common {
    code_factor: u64,
    data_factor: i64,
    return_register: u64,
    encoding: u64,
    program: Bytes,
}

impl Common {
    fn parse(mut bytes: Bytes) -> Option<Self> {
        let _id_and_version = bytes.take(5)?;
        let letters = bytes.take(bytes.0.iter().position(|&byte| byte == 0)? + 1)?;
        let (code_factor, data_factor) = (bytes.unsigned()?, bytes.signed()?);
        let return_register = bytes.unsigned()?;
        let [b'z', letters @ .., 0] = letters else { return None };
        let mut data = bytes.skip_block()?;
        let mut encoding = 0;
        for letter in letters {
            match letter {
                b'R' => encoding = data.fixed(1)?,
                b'L' => drop(data.fixed(1)?),
                b'P' => drop(data.fixed(1).and_then(|encoding| data.pointer(encoding))?),
                b'B' | b'G' => {}
                // `S`, a signal frame, and anything unknown.
                _ => return None,
            }
        }
        Some(Self { code_factor, data_factor, return_register, encoding, program: bytes })
    }

    /// Runs `program` up to the row that covers `target`, an offset into the function.
    fn run(&self, mut program: Bytes, initial: Row, target: u64) -> Option<Row> {
        let mut row = initial;
        let mut remembered = [initial; 4];
        let mut depth = 0;
        let mut location = 0;
        let saved = |factored: i64| Some(RegisterPlace::Saved(factored * self.data_factor));
        while location <= target
            && let Some(opcode) = program.fixed(1)
        {
            // A register and its new place, or `None` for the place it had at first.
            let mut change = None;
            let p = &mut program;
            match opcode {
                // advance_loc, in its four widths
                0x40..0x80 => location += (opcode & 0x3f) * self.code_factor,
                0x02..=0x04 => location += p.fixed(1 << (opcode - 2))? * self.code_factor,
                // offset, offset_extended, offset_extended_sf
                0x80..0xc0 => change = Some((opcode & 0x3f, saved(p.unsigned()? as i64))),
                0x05 => change = Some((p.unsigned()?, saved(p.unsigned()? as i64))),
                0x11 => change = Some((p.unsigned()?, saved(p.signed()?))),
                // restore, restore_extended
                0xc0.. => change = Some((opcode & 0x3f, None)),
                0x06 => change = Some((p.unsigned()?, None)),
                // undefined, same_value
                0x07 => change = Some((p.unsigned()?, Some(RegisterPlace::Elsewhere))),
                0x08 => change = Some((p.unsigned()?, Some(RegisterPlace::Unchanged))),
                // register, val_offset, val_offset_sf
                0x09 | 0x14 | 0x15 => {
                    change = Some((p.unsigned()?, Some(RegisterPlace::Elsewhere)));
                    p.unsigned()?;
                }
                // expression, val_expression
                0x10 | 0x16 => {
                    change = Some((p.unsigned()?, Some(RegisterPlace::Elsewhere)));
                    p.skip_block()?;
                }
                // remember_state, restore_state
                0x0a => (*remembered.get_mut(depth)?, depth) = (row, depth + 1),
                0x0b => (row, depth) = (*remembered.get(depth.checked_sub(1)?)?, depth - 1),
                // def_cfa and its variants
                0x0c => (row.base, row.offset) = (Some(p.unsigned()?), p.unsigned()? as i64),
                0x0d => row.base = Some(p.unsigned()?),
                0x0e => row.offset = p.unsigned()? as i64,
                0x0f => row.base = p.skip_block().map(|_| None)?,
                0x12 => {
                    (row.base, row.offset) = (Some(p.unsigned()?), p.signed()? * self.data_factor);
                }
                0x13 => row.offset = p.signed()? * self.data_factor,
                // GNU_args_size
                0x2e => drop(p.unsigned()?),
                // nop, AARCH64_negate_ra_state
                0x00 | 0x2d => {}
                _ => return None,
            }
            match change {
                Some((FRAME_POINTER, place)) => {
                    row.frame_pointer = place.unwrap_or(initial.frame_pointer);
                }
                Some((register, place)) if register == self.return_register => {
                    row.return_address = place.unwrap_or(initial.return_address);
                }
                _ => {}
            }
        }
        Some(row)
    }
}
