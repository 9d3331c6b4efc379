//! AArch64, by way of yaxpeax, which gives operands but not what is done to them. It has no SVE.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{
    InstDecoder, Instruction as Native, Opcode, Operand, SIMDSizeCode, ShiftStyle, SizeCode,
};

use super::{Access, Extend, Flow, Instruction, Operation, Operator, Register, Sum, Value};

const LINK: Register = Register(30);

pub(super) fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> + '_ {
    code.as_chunks::<4>().0.iter().zip((0..).step_by(4)).map(move |(bytes, offset)| {
        let address = address.wrapping_add(offset);
        match native(bytes) {
            Some(native) => convert(&native, u32::from_le_bytes(*bytes), address),
            None => Instruction::new(address, 4, Flow::Unknown),
        }
    })
}

pub(super) fn text(code: &[u8]) -> Option<String> {
    Some(native(code)?.to_string())
}

fn native(code: &[u8]) -> Option<Native> {
    let native = InstDecoder::default().decode(&mut U8Reader::new(code)).ok()?;
    (native.opcode != Opcode::Invalid).then_some(native)
}

fn convert(native: &Native, word: u32, address: u64) -> Instruction {
    let relative = native.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(*offset)),
        _ => None,
    });
    let mut instruction = Instruction::new(address, 4, flow(native.opcode, relative));
    // The architecture's top-level decode table: loads and stores are x1x0 in bits 28 to 25.
    if word >> 25 & 0b0101 == 0b0100 {
        transfer(native, word, relative, &mut instruction);
    } else if let Flow::Call(_) = instruction.flow {
        instruction.assign(LINK, Value::Sum(Sum::constant(instruction.end() as i64)), false);
    } else if instruction.flow == Flow::Next {
        compute(native, word, relative, &mut instruction);
    }
    instruction
}

fn flow(opcode: Opcode, target: Option<u64>) -> Flow {
    use Opcode::*;
    match opcode {
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => target.map_or(Flow::Unknown, Flow::Branch),
        B | BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(target),
        BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(target),
        RET | RETAA | RETAB | RETAASPPC | RETABSPPC | RETAASPPCR | RETABSPPCR => Flow::Return,
        SVC | HVC | SMC | BRK | HLT | UDF => Flow::Trap,
        _ => Flow::Next,
    }
}

/// The operand's general register and whether it is 32 bits wide. The zero register is none.
fn general(operand: Operand) -> Option<(Register, bool)> {
    match operand {
        Operand::Register(size, number @ ..31) | Operand::RegisterOrSP(size, number) => {
            Some((Register(number as u8), size == SizeCode::W))
        }
        _ => None,
    }
}

/// The operand's value, right in as many bits as the operand has.
fn term(operand: Operand) -> Option<Sum> {
    Some(match operand {
        Operand::Register(_, 31) | Operand::RegShift(_, _, _, 31) => Sum::constant(0),
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => {
            Sum::offset(Register(number as u8), 0)
        }
        Operand::RegShift(ShiftStyle::LSL, 0, _, number) => Sum::offset(Register(number as u8), 0),
        Operand::RegShift(style, amount, _, number) => {
            let extend = match style {
                ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX => Extend::Whole,
                ShiftStyle::UXTB => Extend::Zero(8),
                ShiftStyle::UXTH => Extend::Zero(16),
                ShiftStyle::UXTW => Extend::Zero(32),
                ShiftStyle::SXTB => Extend::Sign(8),
                ShiftStyle::SXTH => Extend::Sign(16),
                ShiftStyle::SXTW => Extend::Sign(32),
                ShiftStyle::LSR | ShiftStyle::ASR | ShiftStyle::ROR => return None,
            };
            Sum::scaled(Register(number as u8), extend, 1i64.checked_shl(amount.into())?)
        }
        Operand::Immediate(value) => Sum::constant(value.into()),
        Operand::Imm64(value) => Sum::constant(value as i64),
        Operand::ImmShift(value, shift) => {
            Sum::constant(i64::from(value).checked_shl(shift.into())?)
        }
        _ => return None,
    })
}

/// `base + sign * addend`, for a `base` with no index and an `addend` of one term.
fn add(base: Sum, sign: i64, addend: Sum) -> Sum {
    let register = addend.base.and_then(|register| Sum::scaled(register, Extend::Whole, 1).index);
    let mut index = addend.index.or(register);
    if let Some(index) = &mut index {
        index.scale = index.scale.wrapping_mul(sign);
    }
    Sum { index, displacement: addend.displacement.wrapping_mul(sign), ..base }
}

/// The effect of an instruction that neither branches nor touches memory.
fn compute(native: &Native, word: u32, relative: Option<u64>, instruction: &mut Instruction) {
    use Opcode::*;
    let signed_pointer = match native.opcode {
        PACIASP | PACIBSP | PACIAZ | PACIBZ | AUTIASP | AUTIBSP | AUTIAZ | AUTIBZ | XPACLRI => {
            Some(LINK)
        }
        PACIA1716 | PACIB1716 | AUTIA1716 | AUTIB1716 => Some(Register(17)),
        // These only read their first operand.
        CCMP | CCMN | RMIF | SETF8 | SETF16 | SYS(_) => return,
        _ => None,
    };
    if let Some(register) = signed_pointer {
        instruction.assign(register, Value::Unknown, false);
    } else if let Some((target, narrow)) = general(native.operands[0]) {
        let value = result(native, word, relative, instruction.address, narrow);
        instruction.assign(target, value.unwrap_or(Value::Unknown), narrow);
    }
}

fn result(native: &Native, word: u32, at: Option<u64>, pc: u64, narrow: bool) -> Option<Value> {
    use Opcode::*;
    const READ_TPIDR_EL0: u32 = 0xd53b_d040;
    let [_, first, second, third] = native.operands.map(|operand| match operand {
        // yaxpeax gives the `uxtw` of a 64-bit addition as a shift of a 32-bit register.
        Operand::RegShift(ShiftStyle::LSL, amount, SizeCode::W, number) if !narrow => {
            term(Operand::RegShift(ShiftStyle::UXTW, amount, SizeCode::W, number))
        }
        _ => term(operand),
    });
    let binary = |operator| Some(Value::Binary(operator, first?, second?));
    Some(Value::Sum(match native.opcode {
        ADR => Sum::constant(at? as i64),
        ADRP => Sum::constant(at?.wrapping_sub(pc & 0xfff) as i64),
        MOVZ => first?,
        MOVN => Sum::constant(!first?.displacement),
        ADD | ADDS => add(first?, 1, second?),
        SUB | SUBS => add(first?, -1, second?),
        ORR if first? == Sum::constant(0) => second?,
        ORR => return binary(Operator::Or),
        AND | ANDS => return binary(Operator::And),
        EOR => return binary(Operator::Xor),
        MADD if third? == Sum::constant(0) => return binary(Operator::Multiply),
        CSEL => return Some(Value::Either(first?, second?)),
        UBFM | SBFM => {
            let (rotate, top) = (second?.displacement as u8, third?.displacement as u8);
            return bit_field(first?.base?, rotate, top, native.opcode == SBFM, narrow);
        }
        MRS if word & !31 == READ_TPIDR_EL0 => return Some(Value::ThreadPointer),
        _ => return None,
    }))
}

/// The instruction behind `lsl`, `lsr`, `asr`, `sxtw`, `ubfiz` and `ubfx`: it keeps bits `top`
/// to 0 of `source`, and rotates them right.
fn bit_field(source: Register, rotate: u8, top: u8, signed: bool, narrow: bool) -> Option<Value> {
    let size: u8 = if narrow { 32 } else { 64 };
    let extend = match top {
        63.. => Extend::Whole,
        _ if signed => Extend::Sign(top + 1),
        _ => Extend::Zero(top + 1),
    };
    let field = |scale| Sum::scaled(source, extend, scale);
    let shift = if signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
    Some(match rotate {
        0 => Value::Sum(field(1)),
        _ if rotate > top => Value::Sum(field(1 << size.checked_sub(rotate)?)),
        _ => Value::Binary(shift, field(1), Sum::constant(rotate.into())),
    })
}

/// What a load or store does to memory, and whether it is atomic or exclusive.
fn operation(opcode: Opcode) -> Option<(Operation, bool)> {
    use Opcode::*;
    Some(match opcode {
        LDR | LDRB | LDRH | LDRSB | LDRSH | LDRSW | LDUR | LDURB | LDURH | LDURSB | LDURSH
        | LDURSW | LDTR | LDTRB | LDTRH | LDTRSB | LDTRSH | LDTRSW | LDP | LDPSW | LDNP | LDAR
        | LDARB | LDARH | LDLAR | LDLARB | LDLARH | LDAPR | LDAPRB | LDAPRH | LDAPUR | LDAPURB
        | LDAPURH | LDAPURSB | LDAPURSH | LDAPURSW | LD1 | LD2 | LD3 | LD4 | LD1R | LD2R | LD3R
        | LD4R => (Operation::Load, false),
        STR | STRB | STRH | STRW | STUR | STURB | STURH | STTR | STTRB | STTRH | STP | STNP
        | STLR | STLRB | STLRH | STLLR | STLLRB | STLLRH | STLUR | STLURB | STLURH | ST1 | ST2
        | ST3 | ST4 => (Operation::Store, false),
        LDXR | LDXRB | LDXRH | LDXP | LDAXR | LDAXRB | LDAXRH | LDAXP => (Operation::Load, true),
        STXR | STXRB | STXRH | STXP | STLXR | STLXRB | STLXRH | STLXP => (Operation::Store, true),
        SWP(_) | SWPB(_) | SWPH(_) | CAS(_) | CASB(_) | CASH(_) | CASP(_) | LDADD(_)
        | LDADDB(_) | LDADDH(_) | LDCLR(_) | LDCLRB(_) | LDCLRH(_) | LDEOR(_) | LDEORB(_)
        | LDEORH(_) | LDSET(_) | LDSETB(_) | LDSETH(_) | LDSMAX(_) | LDSMAXB(_) | LDSMAXH(_)
        | LDSMIN(_) | LDSMINB(_) | LDSMINH(_) | LDUMAX(_) | LDUMAXB(_) | LDUMAXH(_) | LDUMIN(_)
        | LDUMINB(_) | LDUMINH(_) => (Operation::Modify, true),
        PRFM | PRFUM => (Operation::Prefetch, false),
        _ => return None,
    })
}

/// A memory operand's address, and what is written back to its base register.
fn addressing(operand: Operand) -> Option<(Sum, Option<Sum>)> {
    let at = |base: u16, offset: i32| Sum::offset(Register(base as u8), offset.into());
    let indexed = |base, index| Some(add(at(base, 0), 1, term(index)?));
    Some(match operand {
        Operand::RegPreIndex(base, offset, back) => {
            (at(base, offset), back.then_some(at(base, offset)))
        }
        Operand::RegPostIndex(base, offset) => (at(base, 0), Some(at(base, offset))),
        Operand::RegPostIndexReg(base, index) => {
            (at(base, 0), indexed(base, Operand::Register(SizeCode::X, index)))
        }
        Operand::RegRegOffset(base, index, size, style, amount) => {
            (indexed(base, Operand::RegShift(style, amount, size, index))?, None)
        }
        _ => return None,
    })
}

/// The bytes that a register operand holds.
fn size(operand: Operand) -> u8 {
    let bytes = |size| match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    };
    match operand {
        Operand::Register(SizeCode::W, _) => 4,
        Operand::Register(SizeCode::X, _) | Operand::RegisterPair(SizeCode::W, _) => 8,
        Operand::RegisterPair(SizeCode::X, _) => 16,
        Operand::SIMDRegister(size, _) => bytes(size),
        Operand::SIMDRegisterGroup(size, _, _, count)
        | Operand::SIMDRegisterGroupLane(_, size, count, _) => bytes(size) * count,
        _ => 0,
    }
}

/// The access and effects of a load or store.
fn transfer(native: &Native, word: u32, literal: Option<u64>, instruction: &mut Instruction) {
    use Opcode::*;
    let opcode = native.opcode;
    let memory = native.operands.iter().find_map(|operand| addressing(*operand));
    let memory = memory.or(literal.map(|address| (Sum::constant(address as i64), None)));
    let (Some((operation, locked)), Some((address, written_back))) = (operation(opcode), memory)
    else {
        instruction.flow = Flow::Unknown;
        return;
    };
    // An exclusive store starts with the register for its status.
    let status = operation == Operation::Store && locked;
    let pair = matches!(opcode, LDP | LDPSW | LDNP | LDXP | LDAXP | STP | STNP | STXP | STLXP);
    let data = &native.operands[usize::from(status)..][..1 + usize::from(pair)];
    let each = match (opcode, data[0]) {
        (LDRSW | LDPSW, _) => 4,
        (LD1R | LD2R | LD3R | LD4R, Operand::SIMDRegisterGroup(_, first, lane, count)) => {
            size(Operand::SIMDRegisterGroupLane(first, lane, count, 0))
        }
        (_, Operand::Register(..)) if !pair && literal.is_none() => 1 << (word >> 30),
        (_, operand) => size(operand),
    };
    let copies = operation == Operation::Store && each == 8;
    let stored = [0, 1].map(|at| Some(general(*data.get(at).filter(|_| copies)?)?.0));
    instruction.accesses.push(Access {
        address: Some(address),
        thread_local: false,
        width: u16::from(each) * data.len() as u16,
        operation,
        locked,
        implicit: false,
        stored,
    });

    if let (Some(base), Some(sum)) = (address.base, written_back) {
        instruction.assign(base, Value::Sum(sum), false);
    }
    let signed = matches!(opcode, LDRSB | LDRSH | LDRSW | LDURSB | LDURSH | LDURSW | LDPSW)
        || matches!(opcode, LDTRSB | LDTRSH | LDTRSW | LDAPURSB | LDAPURSH | LDAPURSW);
    let load = |offset| Value::Load { access: 0, offset, width: each, signed };
    let mut assign = |operand, value| {
        if let Some((register, narrow)) = general(operand) {
            instruction.assign(register, value, narrow);
        }
    };
    match (operation, opcode, native.operands[0]) {
        (Operation::Load, ..) => {
            data.iter().zip([0, each]).for_each(|(&r, at)| assign(r, load(at)))
        }
        (_, CAS(_) | CASB(_) | CASH(_), compared) => assign(compared, load(0)),
        (_, CASP(_), Operand::RegisterPair(size, first)) => {
            assign(Operand::Register(size, first), Value::Unknown);
            assign(Operand::Register(size, first + 1), Value::Unknown);
        }
        (Operation::Modify, ..) => assign(native.operands[1], load(0)),
        (.., first) if status => assign(first, Value::Unknown),
        _ => {}
    }
}
