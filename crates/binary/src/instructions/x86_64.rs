//! x86-64, by way of iced.

use iced_x86::{
    CodeSize, Decoder, DecoderOptions, FlowControl, Formatter, InstructionInfoFactory,
    IntelFormatter, Mnemonic, OpAccess, OpKind, UsedMemory,
};

use super::{Access, Extend, Flow, Index, Instruction, Operation, Operator, Register, Sum, Value};

type Native = iced_x86::Instruction;
type NativeRegister = iced_x86::Register;

const RBP: Register = Register(6);
const RSP: Register = Register(7);

pub(super) fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> + '_ {
    let mut factory = InstructionInfoFactory::new();
    Decoder::with_ip(64, code, address, DecoderOptions::NONE)
        .into_iter()
        .map(move |native| convert(&native, &mut factory))
}

pub(super) fn text(code: &[u8], address: u64) -> Option<String> {
    let native = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    formatter.format(&native, &mut text);
    (!native.is_invalid()).then_some(text)
}

fn convert(native: &Native, factory: &mut InstructionInfoFactory) -> Instruction {
    let mut instruction = Instruction::new(native.ip(), native.len() as u8, flow(native));
    let info = factory.info(native);
    let accesses = info.used_memory().iter().filter_map(|memory| access(native, memory));
    instruction.accesses.extend(accesses.chain(prefetch(native)).take(2));

    for used in info.used_registers().iter().filter(|used| writes(used.access())) {
        if let Some(register) = general(used.register()) {
            instruction.assign(register, Value::Unknown, false);
        }
    }
    let increment = native.stack_pointer_increment();
    if increment != 0 {
        instruction.assign(RSP, Value::Sum(Sum::offset(RSP, increment.into())), false);
    }
    if native.mnemonic() == Mnemonic::Leave {
        instruction.assign(RSP, Value::Sum(Sum::offset(RBP, 8)), false);
    } else if native.mnemonic() == Mnemonic::Cdqe {
        let rax = Register(0);
        instruction.assign(rax, Value::Sum(Sum::scaled(rax, Extend::Sign(32), 1)), false);
    } else if let Some(target) = register(native, 0).filter(|_| native.op0_register().size() >= 4)
        && let Some(value) = result(native, target)
    {
        instruction.assign(target, value, native.op0_register().size() == 4);
    }
    instruction
}

fn flow(native: &Native) -> Flow {
    let target = (native.op0_kind() == OpKind::NearBranch64).then(|| native.near_branch64());
    let repeats = native.has_rep_prefix() || native.has_repne_prefix();
    match (native.flow_control(), target) {
        _ if native.is_invalid() => Flow::Unknown,
        (FlowControl::Next, _) if repeats && native.is_string_instruction() => Flow::Repeat,
        (FlowControl::Next, _) => Flow::Next,
        (FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend, Some(target)) => {
            Flow::Branch(target)
        }
        (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, _) => Flow::Jump(target),
        // iced counts `syscall` as a direct call; it is the kind with no target.
        (FlowControl::Call, Some(_)) | (FlowControl::IndirectCall, _) => Flow::Call(target),
        (FlowControl::Return, _) => Flow::Return,
        _ => Flow::Trap,
    }
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The general register that `native` is a part of.
fn general(native: NativeRegister) -> Option<Register> {
    /// From the encoding's order: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 and on.
    const DWARF: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    native.is_gpr().then(|| DWARF.get(native.full_register().number()).copied().map(Register))?
}

fn access(native: &Native, memory: &UsedMemory) -> Option<Access> {
    let operation = match memory.access() {
        OpAccess::Read | OpAccess::CondRead => Operation::Load,
        OpAccess::Write | OpAccess::CondWrite => Operation::Store,
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => Operation::Modify,
        OpAccess::None | OpAccess::NoMemAccess => return None,
    };
    // With a register for its bit number, a bit test reaches any distance from its operand.
    let bit_string =
        matches!(native.mnemonic(), Mnemonic::Bt | Mnemonic::Btc | Mnemonic::Btr | Mnemonic::Bts)
            && native.op1_kind() == OpKind::Register;
    let computable = memory.address_size() == CodeSize::Code64
        && memory.vsib_size() == 0
        && memory.segment() != NativeRegister::GS
        && !bit_string;
    let pushes = native.stack_pointer_increment() < 0;
    let size = if native.is_string_instruction() {
        native.memory_size() // One element, also under `rep`.
    } else {
        memory.memory_size()
    };
    let source = match native.mnemonic() {
        Mnemonic::Mov => register(native, 1),
        Mnemonic::Push => register(native, 0),
        _ => None,
    };
    Some(Access {
        address: computable
            .then(|| sum(memory.base(), memory.index(), memory.scale(), memory.displacement())),
        thread_local: memory.segment() == NativeRegister::FS,
        width: size.size() as u16,
        operation,
        locked: native.has_lock_prefix() || native.mnemonic() == Mnemonic::Xchg,
        implicit: native.is_stack_instruction() && pushes == (operation == Operation::Store),
        stored: [source.filter(|_| size.size() == 8), None],
    })
}

/// iced lists no access for these.
fn prefetch(native: &Native) -> Option<Access> {
    use Mnemonic::{Prefetch, Prefetchnta, Prefetcht0, Prefetcht1, Prefetcht2, Prefetchw};
    matches!(
        native.mnemonic(),
        Prefetch | Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchw
    )
    .then(|| Access {
        address: memory_operand(native).filter(|_| native.memory_segment() != NativeRegister::GS),
        thread_local: native.memory_segment() == NativeRegister::FS,
        width: 0,
        operation: Operation::Prefetch,
        locked: false,
        implicit: false,
        stored: [None; 2],
    })
}

fn sum(base: NativeRegister, index: NativeRegister, scale: u32, displacement: u64) -> Sum {
    Sum {
        base: general(base),
        index: general(index).map(|register| Index {
            register,
            extend: if index.size() == 1 { Extend::Zero(8) } else { Extend::Whole }, // xlat
            scale: scale.into(),
        }),
        displacement: displacement as i64,
    }
}

/// The explicit memory operand's offset in its segment, unless it is computed in 32 bits.
fn memory_operand(native: &Native) -> Option<Sum> {
    let (base, index) = (native.memory_base(), native.memory_index());
    (base.size() != 4 && index.size() != 4)
        .then(|| sum(base, index, native.memory_index_scale(), native.memory_displacement64()))
}

/// The operand, if it is a general register or its low part.
fn register(native: &Native, operand: u32) -> Option<Register> {
    use iced_x86::Register::{AH, BH, CH, DH};
    let register = native.op_register(operand);
    let is_register = operand < native.op_count() && native.op_kind(operand) == OpKind::Register;
    general(register).filter(|_| is_register && !matches!(register, AH | BH | CH | DH))
}

/// What `native` leaves in `target`, its first operand, which is 32 or 64 bits wide.
fn result(native: &Native, target: Register) -> Option<Value> {
    use Mnemonic as M;
    let bits = native.op0_register().size() as u8 * 8;
    let immediate = |operand| native.try_immediate(operand).ok().map(|value| value as i64);
    let source = register(native, 1);
    let second = source.map(|source| Sum::offset(source, 0)).or(immediate(1).map(Sum::constant));
    let first = Sum::offset(target, 0);
    let plus = |sign: i64| match source {
        Some(source) => {
            Some(Sum { base: Some(target), ..Sum::scaled(source, Extend::Whole, sign) })
        }
        None => Some(Sum::offset(target, immediate(1)?.wrapping_mul(sign))),
    };
    let count = || Some(immediate(1)? & i64::from(bits - 1));
    let shift_right = |operator, extend| {
        let value = if bits == 32 { Sum::scaled(target, extend, 1) } else { first };
        Some(Value::Binary(operator, value, Sum::constant(count()?)))
    };
    let load = |signed| {
        let width = native.memory_size().size() as u8;
        Some(Value::Load { access: 0, offset: 0, width, signed })
    };
    let from_memory = native.op1_kind() == OpKind::Memory;
    let source_bits = || native.op1_register().size() as u8 * 8;
    let sum = match native.mnemonic() {
        // The x86-64 TLS ABI keeps the thread pointer in the first word that it points to.
        M::Mov
            if from_memory
                && native.memory_segment() == NativeRegister::FS
                && memory_operand(native) == Some(Sum::constant(0)) =>
        {
            return Some(Value::ThreadPointer);
        }
        M::Mov | M::Movzx if from_memory => return load(false),
        M::Movsx | M::Movsxd if from_memory => return load(true),
        M::Pop => return Some(Value::Load { access: 0, offset: 0, width: 8, signed: false }),
        M::Mov => second?,
        M::Movzx => Sum::scaled(source?, Extend::Zero(source_bits()), 1),
        M::Movsx | M::Movsxd => Sum::scaled(source?, Extend::Sign(source_bits()), 1),
        M::Lea => memory_operand(native)?,
        M::Xor | M::Sub if source == Some(target) => Sum::constant(0),
        M::Add if from_memory && bits == 64 => return Some(Value::AddLoad(target)),
        M::Add => plus(1)?,
        M::Sub => plus(-1)?,
        M::Inc => Sum::offset(target, 1),
        M::Dec => Sum::offset(target, -1),
        M::Neg => Sum::scaled(target, Extend::Whole, -1),
        M::Not => Sum { displacement: -1, ..Sum::scaled(target, Extend::Whole, -1) },
        M::Shl | M::Sal => Sum::scaled(target, Extend::Whole, 1 << count()?),
        M::Imul if native.op_count() == 3 => Sum::scaled(source?, Extend::Whole, immediate(2)?),
        M::Imul => return Some(Value::Binary(Operator::Multiply, first, second?)),
        M::And => return Some(Value::Binary(Operator::And, first, second?)),
        M::Or => return Some(Value::Binary(Operator::Or, first, second?)),
        M::Xor => return Some(Value::Binary(Operator::Xor, first, second?)),
        M::Shr => return shift_right(Operator::ShiftRight, Extend::Zero(32)),
        M::Sar => return shift_right(Operator::ShiftRightSigned, Extend::Sign(32)),
        // Of the instructions with a condition, only `cmov` starts with two registers.
        _ if native.condition_code() != iced_x86::ConditionCode::None => {
            return Some(Value::Either(first, second?));
        }
        _ => return None,
    };
    Some(Value::Sum(sum))
}
