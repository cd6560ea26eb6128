//! Asks the harness, at each pass, whether to hold the thread.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::time::Duration;

use seedbed_kernel::NodeId;

use super::breakpoint::{BREAKPOINTS, Breakpoints, RIP, Trap, arm_site};
use super::running::{hold, holdable, note_activity, threaded};
use super::site::Kind;
use super::table::Sites;
use super::{pause, pure_loop, resume, update};
use crate::aside::{aside, on_host};
use crate::callers::{Callers, Frame};
use crate::coroutine::Thread;
use crate::fatal::own_limit;
use crate::globals::{GLOBALS, unswapped};
use crate::state::isolation;
use crate::{crash, raw};

/// How the harness decides on switches. Each is called [`aside`].
pub struct SwitchHooks {
    /// The running process, on this node, has started its second thread. There are no sites if the
    /// executable has no symbols, or its code cannot be written to.
    pub threaded: Box<dyn Fn(NodeId, Option<Sites>)>,
    /// The running thread has come to an armed site, or else to a system call or a probe. Says for
    /// how long to hold it, if at all.
    pub pass: Box<dyn Fn(Option<u32>) -> Option<Duration>>,
}

struct State {
    hooks: OnceCell<SwitchHooks>,
    has_begun: Cell<bool>,
    watches_calls: Cell<bool>,
}

unswapped! {
    static STATE: State = State {
        hooks: OnceCell::new(),
        has_begun: Cell::new(false),
        watches_calls: Cell::new(false),
    };
}

/// Has `hooks` decide on this run's switches.
pub fn observe_switches(hooks: SwitchHooks) {
    STATE.hooks.get_or_init(|| hooks);
}

/// Whether system calls and probes are to be reported as passes.
pub fn watch_calls(are_watched: bool) {
    STATE.watches_calls.set(are_watched);
}

/// Call it when the running process has started its second thread.
pub(crate) fn note_second_thread(node: NodeId) {
    aside(|| {
        if !STATE.has_begun.replace(true) {
            begin();
        }
        let sites = BREAKPOINTS.get().map(|it| it.sites);
        (STATE.hooks.get().iter()).for_each(|hooks| (hooks.threaded)(node, sites));
    });
    before_turn();
}

fn begin() {
    let sites = Sites::load();
    // A debugger needs `SIGTRAP` for itself, and would stop at every step.
    let (trap, signal) = match is_traced() {
        true => (Trap::Invalid, libc::SIGILL),
        false => (Trap::Int3, libc::SIGTRAP),
    };
    let breakpoints = (!sites.all.is_empty()).then(|| Breakpoints::new(sites, trap).ok());
    let Some(breakpoints) = breakpoints.flatten() else {
        return;
    };
    BREAKPOINTS.get_or_init(|| breakpoints);
    // On the thread's own stack and not masked, as the handler may switch to another thread.
    let mut installed = raw::handle(signal, trapped, libc::SA_NODEFER);
    if signal == libc::SIGTRAP {
        installed = installed.and_then(|()| pure_loop::install());
    }
    if let Err(error) = installed {
        own_limit(format_args!("a run cannot set up its signals ({error})"));
    }
    (sites.groups().flat_map(|group| group.pauses)).for_each(|site| arm_site(*site));
}

fn is_traced() -> bool {
    let status = on_host(|| std::fs::read_to_string("/proc/self/status"));
    !status.is_ok_and(|status| status.contains("TracerPid:\t0\n"))
}

/// Call it when a thread is about to run.
#[inline]
pub(crate) fn before_turn() {
    if let Some(breakpoints) = BREAKPOINTS.get() {
        note_activity();
        if threaded().is_some() {
            breakpoints.put_back_lifted();
        }
    }
}

/// Call it where the scheduler may switch threads anyway.
#[inline]
pub(crate) fn at_call() {
    if STATE.watches_calls.get()
        && !GLOBALS.is_unswitched.get()
        && let Some(thread) = threaded()
        && let Some(span) = pass(None)
    {
        hold(thread, span);
    }
}

/// For how long another host is to hold its running thread at a system call, if at all.
pub fn pass_at_call() -> Option<Duration> {
    STATE.watches_calls.get().then(|| pass(None))?
}

extern "C" fn trapped(signal: c_int, fault: &libc::siginfo_t, context: *mut c_void) {
    if signal == libc::SIGTRAP && fault.si_code == libc::TRAP_TRACE {
        return pure_loop::stepped(context);
    }
    // SAFETY: a handler installed with `SA_SIGINFO` is given the interrupted context.
    let machine = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let registers = &mut machine.gregs;
    let address = registers[RIP] - i64::from(signal == libc::SIGTRAP);
    let found = (BREAKPOINTS.get()).and_then(|all| Some((all, all.at(address)?)));
    let Some((breakpoints, number)) = found else {
        return crash::crashed(signal, fault, context);
    };
    if threaded().is_some() {
        come_to(breakpoints, number, address, registers);
    } else {
        registers[RIP] = address;
        breakpoints.lift(number);
    }
    // SAFETY: `begin` installs this handler with `SA_NODEFER` alone.
    unsafe { resume::leave_handler(machine) }
}

fn come_to(breakpoints: &Breakpoints, number: u32, address: i64, registers: &mut [i64; 23]) {
    let site = &breakpoints.sites.all[number as usize];
    if let Some(thread) = holdable() {
        // A backtrace takes this for a return address, and so looks at the byte before.
        // SAFETY: it is a plain reference. Only an unwinder reads the value.
        unsafe { (&raw mut registers[RIP]).write_volatile(address + 1) };
        if site.kind == Kind::Pause {
            pause::pass(thread, number);
        } else if let Some(span) = pass(Some(number)) {
            // SAFETY: the thread is about to carry out that instruction, with those registers.
            unsafe { update::split(site, address as usize, registers, || hold(thread, span)) };
        }
    }
    breakpoints.step_over(site, registers);
}

fn pass(site: Option<u32>) -> Option<Duration> {
    note_activity();
    aside(|| (STATE.hooks.get()?.pass)(site))
}

/// The program's functions that led the thread with this task's number to where it is being held,
/// innermost first. Call it from a hook. It is slow.
pub fn held_callers(task: u64) -> Vec<Frame> {
    let threads = isolation().threads.borrow();
    let thread = threads.values().find(|it| it.task.get() == Some(task));
    let callers = |thread: &&Thread| match thread.is_running.get() {
        true => Callers::here(),
        false => Callers::of(thread),
    };
    on_host(|| thread.map(callers).map_or(Vec::new(), |it| it.frames()))
}
