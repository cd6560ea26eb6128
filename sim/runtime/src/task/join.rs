//! Waiting for a task, and cancelling it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

use seedbed_kernel::{JoinTask, panic_message, report_panic};

use super::Id;

#[derive(Debug, Default)]
struct Control {
    aborted: AtomicBool,
    finished: AtomicBool,
    waker: OnceLock<Waker>,
}

pin_project_lite::pin_project! {
    /// Turns a panic or an abort into the task's output.
    pub(super) struct Watched<F> {
        #[pin]
        future: F,
        control: Arc<Control>,
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = Result<F::Output, JoinError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.control.waker.get_or_init(|| cx.waker().clone());
        let output = if this.control.aborted.load(Relaxed) {
            Err(JoinError {
                id: super::id(),
                panic: None,
            })
        } else {
            match catch_unwind(AssertUnwindSafe(|| this.future.poll(cx))) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(output)) => Ok(output),
                Err(payload) => Err(JoinError::from_panic(payload)),
            }
        };
        this.control.finished.store(true, Relaxed);
        Poll::Ready(output)
    }
}

/// Gives a task's output. Dropping it lets the task run on.
pub struct JoinHandle<T> {
    task: Option<JoinTask<Result<T, JoinError>>>,
    abort: AbortHandle,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new<F: Future<Output = T>>(
        future: F,
        launch: impl FnOnce(Watched<F>) -> JoinTask<Result<T, JoinError>>,
    ) -> Self {
        let control = Arc::<Control>::default();
        Self::of(control.clone(), launch(Watched { future, control }))
    }

    fn of(control: Arc<Control>, task: JoinTask<Result<T, JoinError>>) -> Self {
        Self {
            abort: AbortHandle(control, Id(task.metadata().serial())),
            task: Some(task),
        }
    }

    /// For work that cannot be cancelled, and that gives its result through `task`.
    pub(super) fn of_blocking(
        launch: impl FnOnce(Box<dyn FnOnce() + Send>) -> JoinTask<Result<T, JoinError>>,
    ) -> Self {
        let control = Arc::<Control>::default();
        Self::of(
            control.clone(),
            launch(Box::new(move || control.finished.store(true, Relaxed))),
        )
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
        Pin::new(self.task.as_mut().expect("only dropping takes it"))
            .poll(cx)
            .map_err(|error| JoinError { id, ..error })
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
pub struct AbortHandle(Arc<Control>, Id);

impl AbortHandle {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.1
    }

    /// Drops the task's future the next time that it would be polled.
    pub fn abort(&self) {
        self.0.aborted.store(true, Relaxed);
        if let Some(waker) = self.0.waker.get() {
            waker.wake_by_ref();
        }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.finished.load(Relaxed)
    }
}

type Payload = Box<dyn Any + Send>;

/// Why a task gave no output.
pub struct JoinError {
    id: Id,
    /// The lock only makes the error `Sync`.
    panic: Option<Mutex<Payload>>,
}

impl JoinError {
    pub(super) fn from_panic(payload: Payload) -> Self {
        report_panic(panic_message(&*payload), None);
        Self {
            id: super::id(),
            panic: Some(Mutex::new(payload)),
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
