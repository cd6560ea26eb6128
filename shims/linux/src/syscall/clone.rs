//! New threads and processes of a program. A linked `main` gets its threads from its own host.

use libc::{
    CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, CLONE_DETACHED, CLONE_FILES, CLONE_FS, CLONE_IO,
    CLONE_PARENT_SETTID, CLONE_SETTLS, CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_UNTRACED,
    CLONE_VFORK, CLONE_VM, SIGCHLD,
};
use seedbed_kernel::with;

use crate::call::{Call, NO_PROCESSES};
use crate::guest::Answer;
use crate::wait::Wait;

const THREAD: i32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
/// These go with a thread and a process alike.
const OPTIONS: i32 = CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_VFORK
    | CLONE_SYSVSEM
    | CLONE_DETACHED
    | CLONE_UNTRACED
    | CLONE_IO;

pub(super) fn fork(call: &Call) -> Answer {
    start(call, SIGCHLD, [0; 4])
}

pub(super) fn vfork(call: &Call) -> Answer {
    start(call, SIGCHLD | CLONE_VM | CLONE_VFORK, [0; 4])
}

pub(super) fn clone(call: &Call) -> Answer {
    start(
        call,
        call.int(0),
        [1, 2, 3, 4].map(|index| call.word(index)),
    )
}

fn start(call: &Call, flags: i32, [stack, parent_word, child_word, locals]: [usize; 4]) -> Answer {
    let (own, has) = (call.thread, |flag: i32| flags & flag != 0);
    let program = call.program.unwrap_or_else(|| call.refuse(NO_PROCESSES));
    let process = match flags & !OPTIONS {
        THREAD => own.process.clone(),
        rest if rest & !CLONE_VM == SIGCHLD => own.process.fork(),
        // Go asks whether it can have a descriptor for a child, and does without.
        rest if rest & libc::CLONE_PIDFD != 0 => return Err(seedbed_kernel::Errno::EINVAL),
        _ => call.refuse(&format!("with the flags {flags:#x}")),
    };
    let word_if = |flag, word| if has(flag) { word } else { 0 };
    let thread = process.new_thread(own.node(), own, word_if(CLONE_CHILD_CLEARTID, child_word));
    let id = thread.id();
    thread.id_word.set(word_if(CLONE_CHILD_SETTID, child_word));
    thread.name.replace(own.name.borrow().clone());
    if !has(CLONE_VM) || has(CLONE_VFORK) {
        let stack = own.signals.alternate_stack.borrow().clone();
        thread.signals.alternate_stack.replace(stack);
    }
    let mut registers = program.registers().get();
    registers.rax = 0;
    if stack != 0 {
        registers.rsp = stack;
    }
    if has(CLONE_SETTLS) {
        registers.fs_base = locals;
    }
    program.start(thread, registers, has(CLONE_VM));
    // Linux does not report that this fails.
    let _unmapped = (call.follow(word_if(CLONE_PARENT_SETTID, parent_word))).write_if_given(id);
    if has(CLONE_VFORK) && !has(CLONE_THREAD) {
        process.family.holds_parent.set(true);
        call.until(Wait::Vfork, None, |waker| {
            with(|_| own.process.family.waiters.borrow_mut().add(waker));
            (!process.family.holds_parent.get()).then_some(())
        });
    }
    Ok(id as usize)
}
