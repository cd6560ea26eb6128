//! Tasks that are not `Send`.
//!
//! A run has one thread, so they need no set. One is here for the sake of its lifetime: it can be
//! awaited, and dropping it aborts its tasks. Unlike tokio's, they also run while nobody drives it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::{AbortHandle, JoinHandle};

thread_local! {
    static ENTERED: RefCell<Option<Rc<Members>>> = const { RefCell::new(None) };
}

#[derive(Debug, Default)]
struct Members {
    tasks: RefCell<BTreeMap<u64, AbortHandle>>,
    spawned: Cell<u64>,
    waiter: RefCell<Option<Waker>>,
}

/// Takes a task out of its set when its future is dropped.
struct Membership(Rc<Members>, u64);

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.tasks.borrow_mut().remove(&self.1);
        if let Some(waiter) = self.0.waiter.take() {
            waiter.wake();
        }
    }
}

/// Puts back the set that was entered before, even after a panic.
struct Entered(Option<Rc<Members>>);

impl Drop for Entered {
    fn drop(&mut self) {
        ENTERED.set(self.0.take());
    }
}

impl Members {
    async fn around<F: Future>(self: &Rc<Self>, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let _entered = Entered(ENTERED.replace(Some(self.clone())));
            future.as_mut().poll(cx)
        })
        .await
    }

    #[track_caller]
    fn spawn<F: Future + 'static>(self: &Rc<Self>, future: F) -> JoinHandle<F::Output> {
        let number = self.spawned.replace(self.spawned.get() + 1);
        let membership = Membership(self.clone(), number);
        let task = JoinHandle::spawn(async move { membership.0.around(future).await });
        self.tasks.borrow_mut().insert(number, task.abort_handle());
        task
    }
}

/// Like [`spawn`](super::spawn), for a future that is not `Send`. It joins the [`LocalSet`] that
/// the caller is in, if there is one.
#[track_caller]
pub fn spawn_local<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    match ENTERED.with_borrow(Clone::clone) {
        Some(members) => members.spawn(future),
        None => JoinHandle::spawn(future),
    }
}

/// Tasks that are not `Send`. Awaiting it waits for them all, and dropping it aborts them.
#[derive(Debug, Default)]
pub struct LocalSet(Rc<Members>);

impl LocalSet {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts a task in this set.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.0.spawn(future)
    }

    /// Runs `future`, in which [`spawn_local`] adds to this set.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        self.0.around(future).await
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.tasks.borrow().is_empty() {
            return Poll::Ready(());
        }
        self.0.waiter.replace(Some(cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        self.0.tasks.take().values().for_each(AbortHandle::abort);
    }
}
