//! A stack for the handlers of one thread's calls, so that they can wait as plain functions.

use std::cell::Cell;
use std::io;
use std::ptr::null;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

/// A run that has to end makes its report on this stack. Only what is touched takes memory.
const STACK: usize = 2 << 20;

/// Why a coroutine has left its stack.
enum Pause {
    Waits,
    Ends,
}

/// The way out of a coroutine, for the code inside it.
pub(crate) struct Exit(Cell<*const Yielder<(), Pause>>);

impl Exit {
    pub(crate) fn new() -> Self {
        Self(Cell::new(null()))
    }

    fn leave(&self, why: Pause) {
        // SAFETY: only the body has this, and its yielder lives for as long as it runs.
        unsafe { self.0.get().as_ref() }
            .expect("the body has begun")
            .suspend(why);
    }

    /// Returns at the next [`Stack::resume`].
    pub(crate) fn wait(&self) {
        self.leave(Pause::Waits);
    }

    /// Nothing on the stack is dropped.
    pub(crate) fn end(&self) -> ! {
        self.leave(Pause::Ends);
        unreachable!("a coroutine that has ended is not resumed")
    }
}

/// Runs a body that borrows `T`.
pub(crate) struct Stack<T> {
    coroutine: Coroutine<(), Pause, ()>,
    pub(crate) owner: std::rc::Rc<T>,
}

impl<T: AsRef<Exit> + 'static> Stack<T> {
    /// Needs the real kernel in reach, and so does dropping it.
    pub(crate) fn new(owner: T, body: impl FnOnce(&T) + 'static) -> io::Result<Self> {
        let owner = std::rc::Rc::new(owner);
        let borrowed = std::rc::Rc::as_ptr(&owner);
        let coroutine = Coroutine::with_stack(DefaultStack::new(STACK)?, move |yielder, ()| {
            // SAFETY: the body runs only inside `resume`, whose `self` keeps the owner.
            let owner = unsafe { &*borrowed };
            owner.as_ref().0.set(yielder);
            body(owner);
        });
        Ok(Self { coroutine, owner })
    }

    /// Says whether the body has ended.
    pub(crate) fn resume(&mut self) -> bool {
        !matches!(
            self.coroutine.resume(()),
            CoroutineResult::Yield(Pause::Waits)
        )
    }
}

impl<T> Drop for Stack<T> {
    fn drop(&mut self) {
        // SAFETY: nothing on the stack is pinned or borrowed from outside, so it can be forgotten.
        unsafe { self.coroutine.force_reset() };
    }
}
