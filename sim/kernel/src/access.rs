//! How code finds the kernel of the run that it is in.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::task::Waker;

use crate::Kernel;
use crate::run::Halts;
use crate::task::TaskKey;

pub(crate) struct Shared {
    own: Weak<Self>,
    pub(crate) kernel: RefCell<Kernel>,
    /// Waking or dropping a waker runs foreign code, so both wait until the kernel is released.
    due: RefCell<VecDeque<Waker>>,
    /// Quicker to ask, which is done after every call.
    any_is_due: Cell<bool>,
    /// Kept apart so that a panic inside the kernel can still be reported.
    pub(crate) halts: Halts,
    pub(crate) after_threads: Cell<Option<fn()>>,
    /// The task that is being polled, until it wakes itself. That is how a task yields, so it is
    /// spared a way through the kernel.
    pub(crate) polled: Cell<Option<TaskKey>>,
}

impl Shared {
    #[inline(always)]
    pub(crate) fn with<R>(&self, call: impl FnOnce(&mut Kernel) -> R) -> R {
        let result = call(&mut self.kernel.borrow_mut());
        if self.any_is_due.get() {
            self.wake_due();
        }
        result
    }

    #[inline]
    pub(crate) fn leave_threads(&self) {
        if let Some(restore) = self.after_threads.get() {
            self.after_threads.set(None);
            restore();
        }
    }

    fn wake_due(&self) {
        // A foreign waker may do anything, even end the run.
        let _alive = self.own.upgrade();
        self.any_is_due.set(false);
        loop {
            let Some(waker) = self.due.borrow_mut().pop_front() else {
                return;
            };
            match TaskKey::of(&waker) {
                Some(key) => self.kernel.borrow_mut().wake_task(key),
                None => return self.wake_foreign(waker),
            }
        }
    }

    fn wake_foreign(&self, first: Waker) {
        if self.due.borrow().is_empty() {
            return first.wake();
        }
        // Taken whole, so that the kernel calls made by a waker do not recurse into the rest.
        let mut due = self.due.take();
        first.wake();
        due.drain(..).for_each(Waker::wake);
        let mut spare = self.due.borrow_mut();
        if spare.is_empty() {
            *spare = due;
        }
    }
}

thread_local! {
    // No destructor: the destructors of other thread-locals still close sockets and files.
    /// Null, or from `Rc::into_raw`.
    static CURRENT: Cell<*const Shared> = const { Cell::new(std::ptr::null()) };
}

/// A reference to a run's kernel, for handing to the run's simulated threads.
#[derive(Clone)]
pub struct KernelRef(pub(crate) Rc<Shared>);

impl KernelRef {
    pub(crate) fn new(kernel: Kernel) -> Self {
        Self(Rc::new_cyclic(|own| Shared {
            own: own.clone(),
            kernel: RefCell::new(kernel),
            due: RefCell::default(),
            any_is_due: Cell::new(false),
            halts: Halts::default(),
            after_threads: Cell::new(None),
            polled: Cell::new(None),
        }))
    }

    /// The kernel that [`with`] reaches from this thread.
    pub fn current() -> Option<Self> {
        shared(|shared| shared.own.upgrade().map(Self))?
    }

    /// Makes this the kernel that [`with`] reaches from this thread.
    pub fn enter(self) {
        assert!(!in_run(), "a Seedbed run cannot start inside another");
        CURRENT.set(Rc::into_raw(self.0));
    }

    /// The kernel itself, for a host that must report from the middle of a call to it.
    pub fn cell(&self) -> &RefCell<Kernel> {
        &self.0.kernel
    }

    /// # Panics
    /// Inside a call to the kernel.
    #[expect(unsafe_code, reason = "it undoes `enter`")]
    pub(crate) fn leave() {
        shared(|shared| drop(shared.kernel.borrow_mut()));
        let current = CURRENT.replace(std::ptr::null());
        // SAFETY: it came from `into_raw`, and is given up only here.
        drop((!current.is_null()).then(|| unsafe { Rc::from_raw(current) }));
    }
}

/// `call` may run code from outside this crate only while it has the kernel borrowed, or through
/// [`Shared::wake_due`].
#[inline(always)]
#[expect(unsafe_code, reason = "counting each use of it is slow")]
pub(crate) fn shared<R>(call: impl FnOnce(&Shared) -> R) -> Option<R> {
    let current = CURRENT.get();
    if current as usize == 0 {
        return None;
    }
    // SAFETY: the thread has a count of it until `leave`, which refuses a kernel that is borrowed.
    Some(call(unsafe { &*current }))
}

/// Whether this thread belongs to a run.
#[inline(always)]
pub fn in_run() -> bool {
    CURRENT.get() as usize != 0
}

/// Calls into the kernel. Wakers that the call released are woken before this returns.
///
/// # Panics
/// Outside a run, and if `call` enters the kernel again.
#[inline(always)]
#[track_caller]
pub fn with<R>(call: impl FnOnce(&mut Kernel) -> R) -> R {
    match shared(
        #[inline(always)]
        |shared| shared.with(call),
    ) {
        Some(result) => result,
        None => outside_a_run(),
    }
}

/// Like [`with`], but gives `None` outside a run or inside another call. For destructors and
/// signal handlers.
#[inline]
pub fn try_with<R>(call: impl FnOnce(&mut Kernel) -> R) -> Option<R> {
    shared(|shared| {
        let free = shared.kernel.try_borrow_mut().is_ok();
        free.then(|| shared.with(call))
    })?
}

/// Like [`try_with`], but changes nothing and wakes nobody. For allocators and timers.
pub fn peek<R>(look: impl FnOnce(&Kernel) -> R) -> Option<R> {
    shared(|shared| shared.kernel.try_borrow().ok().map(|kernel| look(&kernel)))?
}

/// Whether `file`, as a panic or a backtrace names it, is one of this crate's.
pub fn is_own_source(file: &str) -> bool {
    file.starts_with(file!().trim_end_matches("access.rs"))
        || file.starts_with(concat!(env!("CARGO_MANIFEST_DIR"), "/src/"))
}

/// Wakes `waker` once the current kernel call has returned.
#[inline(never)]
pub(crate) fn wake_later(waker: Waker) {
    shared(|shared| {
        shared.due.borrow_mut().push_back(waker);
        shared.any_is_due.set(true);
    });
}

#[cold]
#[track_caller]
fn outside_a_run() -> ! {
    panic!(
        "a simulated API was called outside a Seedbed run; call it from a #[seedbed::test], \
         or from a task or node that such a test started"
    )
}
