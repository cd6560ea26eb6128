//! What follows when a program's thread stops: at a system call, or at a fault.

use seedbed_kernel::Exit;

use crate::abi::Registers;
use crate::call::{Call, Caller};
use crate::delivery::{self, RESTART};
use crate::guest::Answer;
use crate::program::Program;
use crate::signal::Info;
use crate::syscall::table::serve;
use crate::{family, frame};

/// The length of the `syscall` instruction.
const CALL_BYTES: usize = 2;

fn program<'call>(caller: &Caller<'call>) -> &'call dyn Program {
    caller.program.expect("only a program's thread stops")
}

/// Answers the call that the thread has stopped at, in its registers.
pub fn serve_program(caller: &Caller) -> Answer {
    let (registers, signals) = (program(caller).registers(), &caller.thread.signals);
    let call = Call {
        caller: *caller,
        number: registers.get().orig_rax as i64,
        args: registers.get().args(),
        is_from_library: false,
    };
    // A signal that came while the thread was not running came before the call.
    if signals.are_due() {
        delivery::run_handlers(caller);
    }
    let answer = if signals.has_stacked() {
        Err(RESTART)
    } else {
        serve(&call)
    };
    registers.update(|registers| match answer {
        Ok(rax) => Registers { rax, ..registers },
        Err(RESTART) => Registers {
            rax: call.number as usize,
            rip: registers.rip - CALL_BYTES,
            ..registers
        },
        Err(errno) => Registers {
            rax: -errno.0 as usize,
            ..registers
        },
    });
    answer
}

/// Acts on a signal that the thread's own instruction raised, with `si_code` and `si_addr`.
pub fn raise_fault(caller: &Caller, signal: i32, code: i32, address: usize) {
    let (own, shared) = (&caller.thread.signals, &caller.process().signals);
    if own.blocks(signal) || !shared.action(signal).is_handler() {
        family::exit_process(caller, Exit::Signal(signal))
    }
    let info = Info {
        code,
        source: address as u64,
        value: 0,
    };
    shared.note(signal, info);
    delivery::act_on(caller, signal, own.mask.get());
}

/// Call it each time before the thread goes on with its own code.
pub fn before_resuming(caller: &Caller) {
    let thread = caller.thread;
    // Linux does not report that this fails.
    let _unmapped = (caller.follow(thread.id_word.take())).write_if_given(thread.id());
    if thread.signals.are_due() {
        delivery::run_handlers(caller);
    }
    for handler in thread.signals.stacked.take() {
        frame::push(caller, program(caller), &handler);
    }
}
