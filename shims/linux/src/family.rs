//! How threads and processes end, and who hears of it.
//!
//! As on Linux, a process's threads each finish the call that they are in, and the last one closes
//! its descriptors. A node ends with its first process, as a container does.

use std::rc::Rc;

use seedbed_kernel::{Exit, report_panic, with};

use crate::call::Caller;
use crate::guest::{Answer, End};
use crate::pending::{self, find_thread};
use crate::process::{Process, Thread};
use crate::signal::Info;

/// The signals that say that the program has gone wrong.
const CRASHES: [(i32, &str); 6] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGTRAP, "SIGTRAP"),
];

/// Whether `id` names `other`, as it does for `kill` or `waitpid` in `own`.
pub(crate) fn is_named(own: &Process, id: i32, other: &Process) -> bool {
    match id {
        1.. => other.id == id,
        0 => other.family.group == own.family.group,
        -1 => true,
        _ => other.family.group.get() == id.wrapping_neg(),
    }
}

/// Has the threads of `process` end, but for `spared`.
pub(crate) fn doom_threads(process: &Process, spared: Option<&Thread>) {
    find_thread(process, |thread| {
        if spared.is_none_or(|spared| spared.id() != thread.id()) {
            thread.is_doomed.set(true);
            thread.signal(libc::SIGKILL);
        }
        false
    });
}

/// `SIGKILL`.
pub(crate) fn kill(process: &Process) {
    (process.family.exit.borrow_mut()).get_or_insert(Exit::Signal(libc::SIGKILL));
    doom_threads(process, None);
}

pub(crate) fn wake_waiters(process: &Process) {
    with(|_| process.family.waiters.borrow_mut().wake_all());
}

pub(crate) fn parent_of(process: &Process) -> Option<Rc<Process>> {
    process.system.neighbour(process.family.parent.get()?)
}

/// Lets the thread that made `process` with `vfork` go on.
pub(crate) fn release_parent(process: &Process) {
    if process.family.holds_parent.take() {
        parent_of(process).inspect(|parent| wake_waiters(parent));
    }
}

pub(crate) fn exit_process(caller: &Caller, exit: Exit) -> ! {
    let process = caller.process();
    if !caller.thread.is_doomed.get() {
        if process.is_first {
            caller.guest.end(End::Process(exit))
        }
        report_crash(process, &exit);
        process.family.exit.replace(Some(exit.clone()));
        doom_threads(process, Some(caller.thread));
    }
    exit_thread(caller, exit)
}

/// A parent may well start another child in its place, and then nothing else would show it.
fn report_crash(process: &Process, exit: &Exit) {
    if let Some((_, name)) = CRASHES.iter().find(|it| *exit == Exit::Signal(it.0)) {
        let program = String::from_utf8_lossy(&process.executable()).into_owned();
        report_panic(
            &format!("a child process, {program}, crashed with {name}"),
            None,
        );
    }
}

/// If the caller is a program's last thread, its process ends with `exit`.
pub(crate) fn exit_thread(caller: &Caller, exit: Exit) -> ! {
    let (process, word) = (&caller.thread.process, caller.thread.exit_word());
    // As on Linux, a thread may have unmapped these by now.
    let _unmapped = abandon_robust_futexes(caller);
    let _unmapped = caller.follow(word).write_if_given(0u32);
    (caller.system().futexes).wake(process.word_at(word), u32::MAX, u32::MAX);
    caller.thread.forget();
    // It may have been the last to take some signal.
    pending::set_mask(caller.thread, u64::MAX);
    if process.is_program {
        wake_waiters(process);
        if find_thread(process, |_| true).is_none() {
            let exit = process.family.exit.borrow_mut().get_or_insert(exit).clone();
            if process.is_first {
                caller.guest.end(End::Process(exit))
            }
            end(process, &exit);
        }
    }
    caller.guest.end(End::Thread)
}

/// Marks each robust mutex that the caller holds, so that its next owner gets `EOWNERDEAD`.
pub(crate) fn abandon_robust_futexes(caller: &Caller) -> Answer<()> {
    /// Linux's limit.
    const MOST: usize = 2048;
    let head = caller.thread.robust_list.take();
    let Some([first, offset, in_hand]) = caller.follow::<[usize; 3]>(head).read_if_given()? else {
        return Ok(());
    };
    let next = |entry: &usize| caller.follow::<usize>(*entry).read().ok().map(|it| it & !1);
    let listed = std::iter::successors(Some(first & !1), next).take_while(|it| *it != head);
    for entry in listed
        .take(MOST)
        .chain([in_hand & !1])
        .filter(|it| *it != 0)
    {
        let word = caller.follow::<u32>(entry.wrapping_add(offset));
        let value = word.read()?;
        if value & libc::FUTEX_TID_MASK == caller.thread.id() as u32 {
            word.write(value & libc::FUTEX_WAITERS | libc::FUTEX_OWNER_DIED)?;
            (caller.system().futexes).wake(caller.process().word_at(word.address()), 1, u32::MAX);
        }
    }
    Ok(())
}

/// What `SIGCHLD` and `waitid` say of a child.
pub(crate) fn info_of_exit(child: i32, exit: &Exit) -> Info {
    let (code, value) = match *exit {
        Exit::Code(code) => (libc::CLD_EXITED, code as u64),
        Exit::Signal(signal) => (libc::CLD_KILLED, signal as u64),
    };
    Info {
        value,
        ..Info::from(code, child)
    }
}

fn end(process: &Rc<Process>, exit: &Exit) {
    process.release();
    release_parent(process);
    process
        .signals
        .timekeeper
        .take()
        .inspect(|it| it.wake_by_ref());
    process
        .family
        .zombies
        .take()
        .iter()
        .for_each(|zombie| zombie.reap());
    for child in process.system.neighbours() {
        if child.family.parent.get() == Some(process.id) {
            child.family.parent.set(None);
            match child.family.signal_when_orphaned.get() {
                Some(libc::SIGKILL) => kill(&child),
                Some(signal) => {
                    pending::notify(&child, signal, Info::from(libc::SI_USER, process.id))
                }
                None => {}
            }
        }
    }
    let Some(parent) = parent_of(process) else {
        return process.reap();
    };
    let action = parent.signals.action(libc::SIGCHLD);
    if action.handler == libc::SIG_IGN || action.has(libc::SA_NOCLDWAIT) {
        process.reap();
    } else {
        parent.family.zombies.borrow_mut().push(process.clone());
    }
    if action.handler != libc::SIG_IGN {
        pending::notify(&parent, libc::SIGCHLD, info_of_exit(process.id, exit));
    }
    wake_waiters(&parent);
}
