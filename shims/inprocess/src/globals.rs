//! The host's own statics, in a link section that is left out when images are swapped.

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::time::Duration;

/// Declares a static that all processes of a run share.
macro_rules! unswapped {
    ($(#[$doc:meta])* $visibility:vis static $name:ident: $type:ty = $value:expr;) => {
        $(#[$doc])*
        #[unsafe(link_section = "seedbed_globals")]
        $visibility static $name: $crate::globals::Unswapped<$type> =
            $crate::globals::Unswapped($value);
    };
}
pub(crate) use unswapped;

#[repr(transparent)]
pub(crate) struct Unswapped<T>(pub(crate) T);

// SAFETY: they are written only in a worker and its children, which have one OS thread. Every other
// process only reads them.
unsafe impl<T> Sync for Unswapped<T> {}

impl<T> Deref for Unswapped<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Where they all are.
pub(crate) fn addresses() -> Range<usize> {
    unsafe extern "C" {
        static __start_seedbed_globals: [u8; 0];
        static __stop_seedbed_globals: [u8; 0];
    }
    (&raw const __start_seedbed_globals).addr()..(&raw const __stop_seedbed_globals).addr()
}

/// The system call that the running code is in.
#[derive(Clone, Copy)]
pub(crate) struct Serving {
    pub(crate) number: i64,
    /// Where Seedbed's frames begin on the caller's stack.
    pub(crate) stack: usize,
}

/// What this process is, and what it is in the middle of.
pub(crate) struct Globals {
    /// Read by Linux at each system call: whether it traps.
    pub(crate) selector: Cell<u8>,
    pub(crate) in_worker: Cell<bool>,
    pub(crate) vdso_disarmed: Cell<bool>,
    /// Whether this process is a run. If not, every hook passes through.
    pub(crate) isolated: Cell<bool>,
    /// Whether the simulator is working on the side, unseen by the run.
    pub(crate) aside: Cell<bool>,
    /// Whether that work can reach the real kernel.
    pub(crate) on_host: Cell<bool>,
    pub(crate) use_side_heap: Cell<bool>,
    /// The thread-local block of the process's first thread, which work on the side uses.
    pub(crate) first_thread: Cell<usize>,
    pub(crate) serving: Cell<Option<Serving>>,
    /// Whether the running thread must not be held, though it may be in the program's code.
    pub(crate) is_unswitched: Cell<bool>,
    /// The CPU time of the current poll, or of the report.
    pub(crate) stuck_for: Cell<Duration>,
    /// Whether the run is over, and only its report is left.
    pub(crate) ending: Cell<bool>,
}

// SAFETY: as for `Unswapped`. It is not in one, as every `malloc` reads it, in debug builds too.
unsafe impl Sync for Globals {}

#[unsafe(link_section = "seedbed_globals")]
pub(crate) static GLOBALS: Globals = Globals {
    selector: Cell::new(0),
    in_worker: Cell::new(false),
    vdso_disarmed: Cell::new(false),
    isolated: Cell::new(false),
    aside: Cell::new(false),
    on_host: Cell::new(false),
    use_side_heap: Cell::new(false),
    first_thread: Cell::new(0),
    serving: Cell::new(None),
    is_unswitched: Cell::new(false),
    stuck_for: Cell::new(Duration::ZERO),
    ending: Cell::new(false),
};

/// Whether this process is a run, whose system calls are simulated.
#[inline]
pub fn is_isolated() -> bool {
    GLOBALS.isolated.get()
}

/// Runs `work` without holding its thread, even if it calls the program's code. What it allocates
/// outlives the process.
#[inline]
pub fn unswitched<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            GLOBALS.is_unswitched.set(self.0);
        }
    }
    let _restore = is_isolated().then(|| Restore(GLOBALS.is_unswitched.replace(true)));
    work()
}
