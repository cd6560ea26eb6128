//! Ends that a run cannot come back from: a crash, an endless loop, a call that is not simulated.

use std::cell::{OnceCell, RefCell};
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use seedbed_kernel::{Exit, KernelRef};

use crate::globals::{GLOBALS, unswapped};
use crate::state::ISOLATION;
use crate::{aside, host_limits, raw};

/// Stands on both sides of a run's last words, which come before its reply.
const QUOTE: char = '\x1e';

unswapped! {
    pub(crate) static HOOKS: OnceCell<Hooks> = OnceCell::new();
}

/// How this host reaches the harness. Both are called [`aside`](crate::aside).
pub struct Hooks {
    /// Reports a run that cannot go on, with [`reply`](crate::reply).
    pub fatal: Box<dyn Fn(Fatal)>,
    /// Takes what the current node wrote to its standard output or error.
    #[expect(clippy::type_complexity, reason = "it is one callback")]
    pub output: Box<dyn Fn(&[u8])>,
}

/// Why a run cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fatal {
    /// It needs something that is not simulated, described here with the remedy.
    Refused(String),
    /// A task exited or aborted, or the program's code crashed.
    Exit(Exit),
    /// One poll has used this much CPU time.
    Stuck(Duration),
    /// The run has taken this much real time.
    Hang(Duration),
    /// The run needs more than this many bytes: its limit, or the host's if that is lower.
    OutOfMemory(u64),
    /// It has met a limit or a bug of Seedbed's own, or a limit of the host's, which is named here.
    OwnLimit(String),
    /// The machine refused something, as described here.
    Environment(String),
}

impl Fatal {
    /// Tells the worker's owner at once, in case the report fails. It allocates nothing.
    pub(crate) fn say(&self) {
        struct Pipe;
        impl Write for Pipe {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                for (place, piece) in text.split(['\n', QUOTE]).enumerate() {
                    raw::write_all(&b" "[..place.min(1)]);
                    raw::write_all(piece.as_bytes());
                }
                Ok(())
            }
        }
        raw::write_all(&[QUOTE as u8]);
        let _never_fails = match self {
            Self::Refused(what) => write!(Pipe, "refused {what}"),
            Self::Exit(Exit::Code(code)) => write!(Pipe, "exit {code}"),
            Self::Exit(Exit::Signal(signal)) => write!(Pipe, "signal {signal}"),
            Self::Stuck(limit) => write!(Pipe, "stuck {}", limit.as_micros()),
            Self::Hang(limit) => write!(Pipe, "hang {}", limit.as_micros()),
            Self::OutOfMemory(limit) => write!(Pipe, "memory {limit}"),
            Self::Environment(what) => write!(Pipe, "environment {what}"),
            Self::OwnLimit(what) => write!(Pipe, "own {what}"),
        };
        raw::write_all(&[QUOTE as u8]);
    }

    /// Takes what [`say`](Self::say) wrote off the front of a run's line.
    pub(crate) fn hear(line: &mut String) -> Option<Self> {
        let (words, reply) = line.strip_prefix(QUOTE)?.split_once(QUOTE)?;
        let (kind, rest) = words.split_once(' ')?;
        let heard = match kind {
            "refused" => Self::Refused(rest.into()),
            "exit" => Self::Exit(Exit::Code(rest.parse().ok()?)),
            "signal" => Self::Exit(Exit::Signal(rest.parse().ok()?)),
            "stuck" => Self::Stuck(Duration::from_micros(rest.parse().ok()?)),
            "hang" => Self::Hang(Duration::from_micros(rest.parse().ok()?)),
            "memory" => Self::OutOfMemory(rest.parse().ok()?),
            "environment" => Self::Environment(rest.into()),
            _ => Self::OwnLimit(rest.into()),
        };
        *line = reply.into();
        Some(heard)
    }
}

/// Has the harness report, and exit.
pub fn end_run(reason: Fatal) -> ! {
    if !GLOBALS.ending.replace(true) {
        reason.say();
        host_limits::release_reserve();
        GLOBALS.serving.set(None);
        GLOBALS.stuck_for.take();
        if let Some(state) = ISOLATION.get() {
            state.running.set(None);
            state.kernel.get().into_iter().for_each(take_kernel_back);
            state.swap_in(&state.test_program);
            let report = || HOOKS.get().map(|hooks| (hooks.fatal)(reason));
            aside::on_host(|| drop(catch_unwind(AssertUnwindSafe(report))));
        }
    }
    raw::exit_now(libc::EXIT_FAILURE)
}

/// Ends the run for a reason that is not the program's fault. It works with the run's heap full.
pub(crate) fn own_limit(words: fmt::Arguments<'_>) -> ! {
    host_limits::release_reserve();
    GLOBALS.use_side_heap.set(true);
    end_run(Fatal::OwnLimit(words.to_string()))
}

/// The report needs the kernel even if the run ends in the middle of a call to it.
fn take_kernel_back(kernel: &KernelRef) {
    let cell = kernel.cell();
    if cell.try_borrow_mut().is_err() {
        let place = std::ptr::from_ref(cell).cast_mut();
        // SAFETY: the call that has the borrow never returns or unwinds, and all of a `RefCell` may
        // be written through a shared reference. The kernel is moved onto itself.
        unsafe { place.write(RefCell::new(cell.as_ptr().read())) };
    }
}
