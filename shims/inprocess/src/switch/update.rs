//! Holding a thread in the middle of one instruction.
//!
//! A compiler turns a load, an addition and a store into one `add`, even if they are atomic. Without
//! `lock` it is still a load and then a store, and another core can come between them.

use super::site::Site;

/// Where a signal's frame has each register, by its number in an instruction.
const REGISTERS: [i32; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};
/// Linux maps nothing below this, and the crash has to be the program's.
const LOWEST: usize = 1 << 16;

/// Calls `hold` after the load of the instruction of `site`, or before one that is no update.
///
/// # Safety
/// The instruction is at `address`, and is the next to be carried out, with these registers.
pub(super) unsafe fn split(site: &Site, address: usize, registers: &[i64; 23], hold: impl Fn()) {
    let (mut code, length) = ([0; 16], usize::from(site.length));
    // SAFETY: an instruction has at most 15 bytes.
    unsafe { (address as *const u8).copy_to(code.as_mut_ptr(), length) };
    code[0] = site.first_byte;
    let operand = updated(&code, address + length, registers).filter(|it| it.0 >= LOWEST);
    let Some((place, size)) = operand else {
        return hold();
    };
    let mut loaded = [0u8; 8];
    // SAFETY: the instruction itself reads and writes these bytes. It loads them again before any
    // other thread runs, so none sees the old value put back.
    unsafe {
        (place as *const u8).copy_to(loaded.as_mut_ptr(), size);
        hold();
        (place as *mut u8).copy_from(loaded.as_ptr(), size);
    }
}

/// The address and the size of what `code` loads, changes and stores without a lock. iced would
/// have to build its tables in every run.
fn updated(code: &[u8; 16], next: usize, registers: &[i64; 23]) -> Option<(usize, usize)> {
    let is_short = code[0] == 0x66;
    let (rex, code) = match &code[usize::from(is_short)..] {
        [rex @ 0x40..0x50, rest @ ..] => (*rex, rest),
        rest => (0, rest),
    };
    let (opcode, mode, extension, base) = (code[0], code[1] >> 6, code[1] >> 3 & 7, code[1] & 7);
    let is_update = match opcode {
        // Arithmetic and logic, with a register and with a constant. The eighth is `cmp`.
        ..0x38 => opcode & 6 == 0,
        0x80 | 0x81 | 0x83 => extension != 7,
        // Shifts; `not` and `neg`; `inc` and `dec`.
        0xc0 | 0xc1 | 0xd0..=0xd3 => true,
        0xf6 | 0xf7 => matches!(extension, 2 | 3),
        0xfe | 0xff => extension < 2,
        _ => false,
    };
    if !is_update || mode == 3 {
        return None;
    }
    let register = |number: u8| registers[REGISTERS[usize::from(number)] as usize];
    let has_index = base == 4;
    let (base, rest) = match has_index {
        true => (code[2] & 7, &code[3..]),
        false => (base, &code[2..]),
    };
    let indexed = match code[2] >> 3 & 7 | (rex & 2) << 2 {
        index if has_index && index != 4 => register(index) << (code[2] >> 6),
        _ => 0,
    };
    let far = i64::from(i32::from_le_bytes(*rest.first_chunk()?));
    let (start, distance) = match (mode, register(base | (rex & 1) << 3)) {
        (0, _) if base == 5 => (if has_index { 0 } else { next as i64 }, far),
        (0, start) => (start, 0),
        (1, start) => (start, (rest[0] as i8).into()),
        (_, start) => (start, far),
    };
    let size = match (opcode & 1, rex & 8, is_short) {
        (0, ..) => 1,
        (_, 8, _) => 8,
        (.., true) => 2,
        _ => 4,
    };
    Some((
        start.wrapping_add(indexed).wrapping_add(distance) as usize,
        size,
    ))
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Mnemonic::*, OpKind, Register};

    use super::{REGISTERS, updated};

    #[test]
    fn every_update_has_the_operand_that_iced_finds() {
        let registers = std::array::from_fn(|place| 0x1_0000 * (place as i64 + 1).pow(3));
        let value = |register: Register| match register {
            Register::None | Register::RIP => 0,
            _ => registers[REGISTERS[register as usize - Register::RAX as usize] as usize],
        };
        let mut updates = 0;
        for prefix in [&[][..], &[0x48], &[0x43], &[0x66], &[0x66, 0x41], &[0xf0]] {
            for bits in (0..1u32 << 24).step_by(499) {
                let mut code = [0x9a; 16];
                code[..prefix.len()].copy_from_slice(prefix);
                code[prefix.len()..][..3].copy_from_slice(&bits.to_le_bytes()[..3]);
                let it = Decoder::with_ip(64, &code, 1 << 40, DecoderOptions::NONE).decode();
                let found = updated(&code, it.next_ip() as usize, &registers);
                let name = format!("{:?}", it.code());
                let is_update = [
                    Add, Adc, Sub, Sbb, And, Or, Xor, Inc, Dec, Not, Neg, Shl, Sal, Shr, Sar, Rol,
                    Ror, Rcl, Rcr,
                ]
                .contains(&it.mnemonic());
                if !is_update || it.op0_kind() != OpKind::Memory || it.has_lock_prefix() {
                    assert!(found.is_none() || it.is_invalid(), "{name}");
                } else if let Some((address, size)) = found {
                    let indexed = value(it.memory_index()) * i64::from(it.memory_index_scale());
                    let distance = it.memory_displacement64() as i64;
                    assert_eq!(address as i64, value(it.memory_base()) + indexed + distance);
                    assert!(name.contains(&format!("_rm{}", 8 * size)), "{name}");
                    updates += 1;
                } else {
                    let first = code[prefix.len()];
                    let prefixes = [0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3];
                    assert!(prefixes.contains(&first) || first >> 4 == 4, "{name}");
                }
            }
        }
        assert!(updates > 5_000, "{updates}");
    }
}
