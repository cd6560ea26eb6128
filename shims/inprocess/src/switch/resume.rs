//! Leaving a signal's handler without `rt_sigreturn`, which is a fifth of the cost of a pass.

use std::arch::asm;

/// Linux marks a frame that `xsave` wrote, and says which parts it has, in these spare bytes.
const MARK: (usize, u32) = (464, 0x4650_5853);
const PARTS: usize = 472;

/// Goes on with the interrupted code. It returns if the frame is of a kind that it does not know.
///
/// # Safety
/// `machine` is in the frame of the running handler, which has masked no signal, runs on the
/// thread's own stack, and has nothing left to drop.
pub(super) unsafe fn leave_handler(machine: &libc::mcontext_t) {
    let vectors = machine.fpregs.cast::<u8>();
    // SAFETY: Linux always saves the floating-point state, aligned as `xrstor` needs. The general
    // registers are in the order of `REG_R8` and on, with `rip` and the flags after `rsp`.
    unsafe {
        if *vectors.add(MARK.0).cast::<u32>() != MARK.1 {
            return;
        }
        let parts = *vectors.add(PARTS).cast::<u64>();
        asm!(
            "xrstor64 [rsi]",
            "mov eax, ss", "push rax", "push [rdi + 120]", "push [rdi + 136]",
            "mov eax, cs", "push rax", "push [rdi + 128]",
            "mov r8, [rdi]", "mov r9, [rdi + 8]", "mov r10, [rdi + 16]", "mov r11, [rdi + 24]",
            "mov r12, [rdi + 32]", "mov r13, [rdi + 40]", "mov r14, [rdi + 48]",
            "mov r15, [rdi + 56]", "mov rsi, [rdi + 72]", "mov rbp, [rdi + 80]",
            "mov rbx, [rdi + 88]", "mov rdx, [rdi + 96]", "mov rax, [rdi + 104]",
            "mov rcx, [rdi + 112]", "mov rdi, [rdi + 64]",
            "iretq",
            in("rdi") machine.gregs.as_ptr(),
            in("rsi") vectors,
            in("eax") parts as u32,
            in("edx") (parts >> 32) as u32,
            options(noreturn),
        )
    }
}
