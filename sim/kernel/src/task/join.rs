//! How a task's output gets to whoever waits for it.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

use super::TaskHandle;
use crate::try_with;

enum State<T> {
    Awaited(Option<Waker>),
    /// `None` if the task was cancelled or panicked.
    Ended(Option<T>),
}

/// The lock is never contended. It is here because tokio's handles are `Send`.
struct Outcome<T>(Mutex<State<T>>);

impl<T> Outcome<T> {
    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only the first ending counts.
    fn end(&self, output: Option<T>) {
        let mut state = self.state();
        if let State::Awaited(waiter) = &mut *state {
            let waiter = waiter.take();
            *state = State::Ended(output);
            drop(state);
            waiter.into_iter().for_each(Waker::wake);
        }
    }
}

/// The output of a spawned task. Dropping it cancels the task, unless it was detached.
pub struct JoinTask<T> {
    handle: TaskHandle,
    outcome: Arc<Outcome<T>>,
    is_detached: bool,
}

impl<T> JoinTask<T> {
    /// Names the task.
    pub fn handle(&self) -> TaskHandle {
        self.handle
    }

    /// Lets the task run on.
    pub fn detach(mut self) {
        self.is_detached = true;
    }

    /// Like polling it, but gives `None` for a task that was cancelled or panicked.
    pub fn poll_ending(&mut self, cx: &Context<'_>) -> Poll<Option<T>> {
        match &mut *self.outcome.state() {
            State::Ended(output) => return Poll::Ready(output.take()),
            State::Awaited(waiter) => *waiter = Some(cx.waker().clone()),
        }
        Poll::Pending
    }
}

impl<T> Future for JoinTask<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let ending = self.poll_ending(cx);
        ending.map(|output| output.expect("the task that was awaited has panicked"))
    }
}

impl<T> Drop for JoinTask<T> {
    fn drop(&mut self) {
        if !self.is_detached {
            self.handle.cancel();
        }
    }
}

/// Takes a task out of the table when its future is dropped, and tells whoever waits.
struct Entry<T>(usize, Arc<Outcome<T>>);

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        try_with(|kernel| kernel.tasks.table.try_remove(self.0));
        self.1.end(None);
    }
}

pin_project_lite::pin_project! {
    /// Not an `async` block, which would hold room for the future twice.
    pub(super) struct Joined<F: Future> {
        #[pin]
        future: F,
        entry: Entry<F::Output>,
    }
}

impl<F: Future> Joined<F> {
    pub(super) fn new(future: F, handle: TaskHandle) -> (Self, JoinTask<F::Output>) {
        let outcome = Arc::new(Outcome(Mutex::new(State::Awaited(None))));
        let entry = Entry(handle.key.slot(), outcome.clone());
        let task = JoinTask {
            handle,
            outcome,
            is_detached: false,
        };
        (Self { future, entry }, task)
    }
}

impl<F: Future> Future for Joined<F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        this.entry.1.end(Some(ready!(this.future.poll(cx))));
        Poll::Ready(())
    }
}
