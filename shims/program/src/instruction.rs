//! The instructions that would read the real clock or real entropy, which are made to fault.
//!
//! Linux traps `rdtsc`. Nothing traps `rdrand` or `rdseed`, so the second byte of each is changed
//! to that of `ud0`, which compilers never emit, and the rest still says what it was.

use seedbed_kernel::with;
use seedbed_linux::{Registers, next_cycles};

use crate::inspect::FIRST_RANDOM;

pub(crate) const UD0: u8 = 0xff;
/// The longest of these instructions.
pub(crate) const LONGEST: usize = 5;
const CARRY: usize = 1;
/// Carry, parity, adjust, zero, sign and overflow.
const ARITHMETIC_FLAGS: usize = 0x08d5;

/// In the order of their encoding.
pub(crate) fn numbered(all: &mut Registers, number: u8) -> &mut usize {
    let Registers {
        rax,
        rcx,
        rdx,
        rbx,
        rsp,
        rbp,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        ..
    } = all;
    let all = [
        rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15,
    ];
    all.into_iter()
        .nth(number.into())
        .expect("it has four bits")
}

/// If `code`, which raised `signal`, begins with one of them, carries it out and says so. `cycles` is
/// what the counter last read.
pub(crate) fn emulate(
    signal: i32,
    code: &[u8],
    registers: &mut Registers,
    cycles: &mut u64,
) -> bool {
    let len = match (signal, code) {
        (libc::SIGSEGV, [0x0f, 0x31, ..]) => count_cycles(registers, cycles, 2),
        (libc::SIGSEGV, [0x0f, 0x01, 0xf9, ..]) => {
            registers.rcx = 0;
            count_cycles(registers, cycles, 3)
        }
        (libc::SIGILL, _) => draw(code, registers).unwrap_or(0),
        _ => 0,
    };
    registers.rip += len;
    len > 0
}

fn count_cycles(registers: &mut Registers, cycles: &mut u64, len: usize) -> usize {
    *cycles = with(|kernel| next_cycles(kernel, *cycles));
    (registers.rax, registers.rdx) = (*cycles as u32 as usize, (*cycles >> 32) as usize);
    len
}

/// Gives the instruction's length.
fn draw(code: &[u8], registers: &mut Registers) -> Option<usize> {
    let is_short = code.first() == Some(&0x66);
    let rest = &code[is_short.into()..];
    let rex = rest.first().copied().filter(|byte| byte & 0xf0 == 0x40);
    let [0x0f, UD0, operand @ FIRST_RANDOM..=u8::MAX, ..] = rest[rex.is_some().into()..] else {
        return None;
    };
    let (mut bytes, bits) = ([0; 8], rex.unwrap_or(0));
    with(|kernel| kernel.entropy(kernel.current_node(), &mut bytes));
    let (value, target) = (
        usize::from_ne_bytes(bytes),
        numbered(registers, operand & 7 | (bits & 1) << 3),
    );
    *target = match (bits & 8 != 0, is_short) {
        (true, _) => value,
        (false, true) => *target & !0xffff | value & 0xffff,
        (false, false) => value as u32 as usize,
    };
    registers.eflags = registers.eflags & !ARITHMETIC_FLAGS | CARRY;
    Some(usize::from(is_short) + usize::from(rex.is_some()) + 3)
}
