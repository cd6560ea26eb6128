//! Catches every system call, with Syscall User Dispatch.

use std::ffi::{c_int, c_void};
use std::io;

use seedbed_linux::{NO_PROCESSES, refusal};

use crate::fatal::{Fatal, end_run};
use crate::globals::GLOBALS;
use crate::image::Layout;
use crate::raw_call::RawCall;
use crate::{gate, raw, thread};

const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;
const PR_SYS_DISPATCH_ON: usize = 1;
const SELECTOR_BLOCK: u8 = 1;

pub(crate) fn install() -> io::Result<()> {
    // On the caller's own stack and not masked, as the handler may switch to another thread.
    raw::handle(libc::SIGSYS, trapped, libc::SA_NODEFER)?;
    let (exempt, selector) = (raw::exempt_range(), GLOBALS.selector.as_ptr() as usize);
    let args = [
        PR_SET_SYSCALL_USER_DISPATCH,
        PR_SYS_DISPATCH_ON,
        exempt.start,
        exempt.len(),
        selector,
    ];
    // SAFETY: the selector is a static.
    raw::check(unsafe { raw::syscall(libc::SYS_prctl, args) })
}

pub(crate) fn arm() {
    GLOBALS.selector.set(SELECTOR_BLOCK);
}

extern "C" fn trapped(_: c_int, _: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: a handler installed with `SA_SIGINFO` is given the interrupted context.
    let machine = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let registers = &mut machine.gregs;
    let register = |index: c_int| registers[index as usize] as usize;
    let args = [
        libc::REG_RDI,
        libc::REG_RSI,
        libc::REG_RDX,
        libc::REG_R10,
        libc::REG_R8,
        libc::REG_R9,
    ]
    .map(register);
    // SAFETY: the program made this call, and would have trusted Linux with the same pointers.
    let mut call = unsafe { RawCall::new(register(libc::REG_RAX) as i64, args) };
    let resume_at = register(libc::REG_RIP);
    call.is_from_library = !Layout::get().is_executable(origin(resume_at, register(libc::REG_RSP)));
    let call = &call;
    let answer = match call.number() {
        libc::SYS_clone if !thread::is_for_a_thread(call) => refuse_process(call, registers),
        libc::SYS_clone if !GLOBALS.aside.get() => {
            // SAFETY: Linux always saves the floating-point state in a signal's frame.
            thread::clone(call, resume_at, unsafe { &*machine.fpregs })
        }
        _ => gate::serve(call),
    };
    registers[libc::REG_RAX as usize] =
        answer.map_or_else(|errno| -i64::from(errno.0), |result| result as i64);
}

/// The code that asked for a call which goes on at `resume_at`. A library's function that returns
/// at once has no lock to give back, so it stands for its caller.
fn origin(resume_at: usize, stack: usize) -> usize {
    const RET: u8 = 0xc3;
    // SAFETY: each byte is read only if those before it begin an instruction that has it or goes on
    // to it. Where a function returns, its return address is on top of the stack.
    unsafe {
        let byte = |place: usize| *((resume_at + place) as *const u8);
        // `cmp rax, imm32` and a short conditional jump, to where `errno` is set.
        let is_checked = byte(0) == 0x48 && byte(1) == 0x3d && byte(6) & 0xf0 == 0x70;
        match byte(if is_checked { 8 } else { 0 }) {
            RET if !Layout::get().is_executable(resume_at) => *(stack as *const usize),
            _ => resume_at,
        }
    }
}

fn refuse_process(call: &RawCall, registers: &mut [i64; 23]) -> ! {
    // glibc's `clone` with a new stack cannot be unwound, so return from it for the backtrace.
    if call.is_from_library && call.word(1) != 0 {
        // SAFETY: that function pushes nothing, so its return address is on top of the stack.
        registers[libc::REG_RIP as usize] =
            unsafe { *(registers[libc::REG_RSP as usize] as *const i64) };
        registers[libc::REG_RSP as usize] += 8;
    }
    end_run(Fatal::Refused(refusal(call.number(), NO_PROCESSES)))
}
