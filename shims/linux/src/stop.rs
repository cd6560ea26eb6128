//! What follows when a program's thread stops: at a system call, at a fault or in a spin loop.

use std::time::Duration;

use seedbed_kernel::Exit;

use crate::abi::Registers;
use crate::call::{Call, Caller, after};
use crate::delivery::{self, RESTART};
use crate::guest::Answer;
use crate::pending::find_thread;
use crate::program::Program;
use crate::signal::Info;
use crate::syscall::table::serve;
use crate::wait::Wait;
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

/// Whether the thread would survive `signal` as a fault.
pub fn handles_fault(caller: &Caller, signal: i32) -> bool {
    !caller.thread.signals.blocks(signal) && caller.process().signals.action(signal).is_handler()
}

/// Acts on a signal that the thread's own instruction raised, with `si_code` and `si_addr`.
pub fn raise_fault(caller: &Caller, signal: i32, code: i32, address: usize) {
    let (own, shared) = (&caller.thread.signals, &caller.process().signals);
    if !handles_fault(caller, signal) {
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

/// Lets others run while the thread is in a loop that changes nothing, until that `is_over` or a
/// signal is due. False if nothing could end it, or nothing has for ten simulated seconds.
pub fn wait_in_spin(caller: &Caller, is_over: impl Fn() -> bool) -> bool {
    const LONGEST_PAUSE: Duration = Duration::from_millis(1);
    const MOST_PAUSES: u32 = 10_000;
    let (own, process) = (caller.thread, caller.process());
    let is_alone = caller.system().neighbours().len() == 1
        && find_thread(process, |other| other.id() != own.id()).is_none();
    if is_alone
        && process.signals.alarm.get().is_none()
        && process.signals.timers.borrow().is_empty()
    {
        return false;
    }
    (0..MOST_PAUSES).any(|count| {
        let pause = LONGEST_PAUSE.min(Duration::from_micros(1 << count.min(10)));
        caller.until(Wait::Spin, Some(after(pause)), |_| None::<()>);
        own.signals.interrupted.take().is_some() || is_over()
    })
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
