//! Waiting for a task, and cancelling it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::{fmt, io};

use seedbed_kernel::{JoinTask, Origin, TaskHandle, panic_message, report_panic, with};

use super::Id;

pin_project_lite::pin_project! {
    /// Turns a panic into the task's output.
    struct Watched<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = Result<F::Output, JoinError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match catch_unwind(AssertUnwindSafe(|| self.project().future.poll(cx))) {
            Ok(poll) => poll.map(Ok),
            Err(payload) => Poll::Ready(Err(JoinError::from_panic(payload))),
        }
    }
}

/// Gives a task's output. Dropping it lets the task run on.
pub struct JoinHandle<T> {
    task: Option<JoinTask<Result<T, JoinError>>>,
    abort: AbortHandle,
}

impl<T> JoinHandle<T> {
    /// Starts a task on the current node.
    #[track_caller]
    pub(super) fn spawn(future: impl Future<Output = T> + 'static) -> Self {
        Self::launch(Watched { future }, true)
    }

    #[track_caller]
    pub(super) fn launch(
        work: impl Future<Output = Result<T, JoinError>> + 'static,
        can_abort: bool,
    ) -> Self {
        let process = with(|kernel| kernel.current_process());
        let task = seedbed_kernel::spawn(process, Origin::caller(), work);
        let handle = task.handle();
        Self {
            abort: AbortHandle { handle, can_abort },
            task: Some(task),
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.abort.id()
    }

    /// Drops the task's future the next time that it would be polled.
    pub fn abort(&self) {
        self.abort.abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.abort.is_finished()
    }

    /// A handle that can only abort the task.
    pub fn abort_handle(&self) -> AbortHandle {
        self.abort.clone()
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // Blocking work panics on a thread, whose id is not that of its handle.
        let id = self.id();
        let task = self.task.as_mut().expect("only dropping takes it");
        task.poll_ending(cx).map(|ending| match ending {
            Some(output) => output.map_err(|error| JoinError { id, ..error }),
            None => Err(JoinError { id, panic: None }),
        })
    }
}

impl<T> Drop for JoinHandle<T> {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.detach();
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

/// Aborts a task without owning its output.
#[derive(Clone, Debug)]
pub struct AbortHandle {
    handle: TaskHandle,
    can_abort: bool,
}

impl AbortHandle {
    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.handle.serial())
    }

    /// Drops the task's future the next time that it would be polled.
    pub fn abort(&self) {
        if self.can_abort {
            self.handle.cancel();
        }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }
}

type Payload = Box<dyn Any + Send>;

/// Why a task gave no output.
pub struct JoinError {
    id: Id,
    /// The lock only makes the error `Sync`. The box keeps the room for it small in every task.
    panic: Option<Box<Mutex<Payload>>>,
}

impl JoinError {
    pub(super) fn from_panic(payload: Payload) -> Self {
        report_panic(panic_message(&*payload), None);
        Self {
            id: super::id(),
            panic: Some(Mutex::new(payload).into()),
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Whether the task was aborted.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// What the task panicked with.
    ///
    /// # Panics
    /// If it was aborted instead.
    #[track_caller]
    pub fn into_panic(self) -> Payload {
        self.try_into_panic().expect("the task did not panic")
    }

    /// What the task panicked with, or this error again if it was aborted.
    pub fn try_into_panic(self) -> Result<Payload, Self> {
        match self.panic {
            Some(payload) => Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner)),
            None => Err(self),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(payload) = &self.panic else {
            return f.write_str("task was cancelled");
        };
        let payload = payload.lock().unwrap_or_else(PoisonError::into_inner);
        write!(
            f,
            "task panicked with message {:?}",
            panic_message(&**payload)
        )
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
