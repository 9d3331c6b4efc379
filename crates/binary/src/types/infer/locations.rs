//! DWARF location expressions, as far as they are sums of registers.

use gimli::{Expression, Operation, UnitRef};

use crate::dwarf::Reader;
use crate::instructions::Register;
use crate::types::flow::Linear;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operand {
    /// What a register holds now.
    Current(Register),
    /// What it held when the function was entered.
    Entry(Register),
    FrameBase,
    /// The stack pointer before the call to this function.
    CallFrame,
}

pub type Formula = Linear<Operand>;

/// Where some bytes of a variable are.
pub struct Piece {
    /// The first of them, in the variable.
    pub offset: u64,
    /// How many, if not all.
    pub size: Option<u64>,
    pub formula: Formula,
    /// Whether the formula gives their address, as opposed to the bytes themselves.
    pub is_address: bool,
}

/// The pieces of a location, without those that take more than a sum to find.
pub fn pieces(unit: UnitRef<'_, Reader>, expression: Expression<Reader>) -> Vec<Piece> {
    let (mut pieces, mut offset) = (Vec::new(), 0u64);
    let (mut stack, mut is_address) = (Some(Vec::new()), true);
    let mut operations = expression.operations(unit.encoding());
    loop {
        let Ok(operation) = operations.next() else { return pieces };
        let size = match operation {
            None => None,
            Some(Operation::Piece { size_in_bits, bit_offset: None }) => Some(size_in_bits / 8),
            Some(Operation::Piece { .. }) => return pieces,
            Some(operation) => {
                is_address &=
                    !matches!(operation, Operation::Register { .. } | Operation::StackValue);
                stack.take_if(|stack| apply(unit, operation, stack).is_none());
                continue;
            }
        };
        let formula = stack.replace(Vec::new()).and_then(|mut stack| stack.pop());
        pieces.extend(formula.map(|formula| Piece { offset, size, formula, is_address }));
        let Some(size) = size else { return pieces };
        (offset, is_address) = (offset.saturating_add(size), true);
    }
}

fn apply(
    unit: UnitRef<'_, Reader>,
    operation: Operation<Reader>,
    stack: &mut Vec<Formula>,
) -> Option<()> {
    let general = |register: gimli::Register| {
        (usize::from(register.0) < Register::COUNT).then_some(Register(register.0 as u8))
    };
    let operand = |operand| Formula::term(operand, 1);
    let mut pair = || Some((stack.pop()?, stack.pop()?));
    let result = match operation {
        Operation::StackValue | Operation::Uninitialized => return Some(()),
        Operation::Register { register } => operand(Operand::Current(general(register)?)),
        Operation::RegisterOffset { register, offset, .. } => {
            operand(Operand::Current(general(register)?)).offset(offset)
        }
        Operation::EntryValue { expression } => {
            match Expression(expression).operations(unit.encoding()).next().ok()?? {
                Operation::Register { register } => operand(Operand::Entry(general(register)?)),
                _ => return None,
            }
        }
        Operation::FrameOffset { offset } => operand(Operand::FrameBase).offset(offset),
        Operation::CallFrameCFA => operand(Operand::CallFrame),
        Operation::UnsignedConstant { value } => Formula::constant(value as i64),
        Operation::SignedConstant { value } => Formula::constant(value),
        Operation::Plus => pair().and_then(|(right, left)| left.plus(&right, 1))?,
        Operation::Minus => pair().and_then(|(right, left)| left.plus(&right, -1))?,
        Operation::Mul => pair().and_then(|(right, left)| left.times(&right))?,
        Operation::Shl => {
            let (count, value) = pair()?;
            value.times(&Formula::constant(
                1i64.checked_shl(count.as_constant()?.try_into().ok()?)?,
            ))?
        }
        Operation::PlusConstant { value } => stack.pop()?.offset(value as i64),
        _ => return None,
    };
    stack.push(result);
    Some(())
}
