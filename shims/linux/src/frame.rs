//! The frame that a signal's handler runs on: x86-64 Linux's `struct rt_sigframe`.

use bytemuck::{Pod, Zeroable};
use seedbed_kernel::Exit;

use crate::abi::Registers;
use crate::call::Caller;
use crate::guest::Answer;
use crate::program::Program;
use crate::signal::Stacked;
use crate::{family, pending};

/// What a function may use below the stack pointer.
const RED_ZONE: usize = 128;
const DIRECTION_FLAG: usize = 1 << 10;
/// The flags that a handler can change for the code that it interrupted.
const USER_FLAGS: usize = 0x0cd5;
const PAGE_FAULT: usize = 14;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    returns_to: usize,
    /// The `ucontext_t` begins here.
    _flags_and_link: [usize; 2],
    alternate_stack: [usize; 3],
    general: [usize; 17],
    flags: usize,
    segments: usize,
    _error: usize,
    trap: usize,
    _old_mask: usize,
    fault_address: usize,
    extended_state: usize,
    _reserved: [usize; 8],
    mask: u64,
    info: [u64; 16],
}

/// In the order of `struct sigcontext`.
fn general(all: &mut Registers) -> [&mut usize; 17] {
    let Registers {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        ..
    } = all;
    [
        r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip,
    ]
}

/// Has the caller go on in a handler. As on Linux, it crashes if its stack has no room.
pub(crate) fn push(caller: &Caller, program: &dyn Program, handler: &Stacked) {
    let (mut registers, state) = (program.registers().get(), program.extended_state());
    let alternate = caller.thread.signals.alternate_stack.borrow().clone();
    let moves = handler.action.has(libc::SA_ONSTACK) && !alternate.contains(&registers.rsp);
    let top = match moves && !alternate.is_empty() {
        true => alternate.end,
        false => registers.rsp.wrapping_sub(RED_ZONE),
    };
    let state_at = top.wrapping_sub(state.len()) & !63;
    let at = (state_at.wrapping_sub(size_of::<Frame>()) & !15).wrapping_sub(8);
    let is_page_fault =
        matches!(handler.signal, libc::SIGSEGV | libc::SIGBUS) && handler.info.code > 0;
    let is_disabled = usize::from(alternate.is_empty());
    let frame = Frame {
        returns_to: handler.action.restorer,
        alternate_stack: [
            alternate.start,
            is_disabled * libc::SS_DISABLE as usize,
            alternate.len(),
        ],
        general: general(&mut registers).map(|register| *register),
        flags: registers.eflags,
        segments: registers.cs | registers.ss << 48,
        trap: if is_page_fault { PAGE_FAULT } else { 0 },
        fault_address: if is_page_fault {
            handler.info.source as usize
        } else {
            0
        },
        extended_state: state_at,
        mask: handler.afterwards,
        info: handler.info.encode(handler.signal),
        ..Zeroable::zeroed()
    };
    let written = caller.follow(at).write(frame);
    if written
        .and(caller.follow(state_at).put(&state, state.len()))
        .is_err()
    {
        family::exit_process(caller, Exit::Signal(libc::SIGSEGV))
    }
    program.registers().set(Registers {
        rip: handler.action.handler,
        rsp: at,
        rdi: handler.signal as usize,
        rsi: at + std::mem::offset_of!(Frame, info),
        rdx: at + size_of::<usize>(),
        rax: 0,
        eflags: registers.eflags & !DIRECTION_FLAG,
        ..registers
    });
}

/// `rt_sigreturn`. It gives the value that the interrupted code had in `rax`.
pub(crate) fn pop(caller: &Caller, program: &dyn Program) -> Answer {
    let restore = || -> Answer {
        let mut registers = program.registers().get();
        // The handler's return has taken the first word off the stack.
        let frame: Frame = caller.follow(registers.rsp.wrapping_sub(8)).read()?;
        for (register, saved) in general(&mut registers).into_iter().zip(frame.general) {
            *register = saved;
        }
        registers.eflags = registers.eflags & !USER_FLAGS | frame.flags & USER_FLAGS;
        if let Some(state) = caller.follow(frame.extended_state).given() {
            program.set_extended_state(&state.bytes(program.extended_state().len())?)?;
        }
        program.registers().set(registers);
        pending::set_mask(caller.thread, frame.mask);
        Ok(registers.rax)
    };
    restore().or_else(|_| family::exit_process(caller, Exit::Signal(libc::SIGSEGV)))
}
