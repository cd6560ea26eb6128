//! tokio's handles on a runtime. Each stands for the node that uses it, and the run's one scheduler.

use std::fmt;
use std::io;
use std::marker::PhantomData;

use seedbed_kernel::in_run;

use crate::task::{self, JoinHandle};

/// Spawns onto the current node.
#[derive(Clone, Debug)]
pub struct Handle(());

/// Made by [`Handle::enter`]. Inside a run everything is always entered.
#[derive(Debug)]
pub struct EnterGuard<'a>(PhantomData<&'a Handle>);

/// The caller is not inside a run.
#[derive(Debug)]
pub struct TryCurrentError(());

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a simulated runtime was used outside a Seedbed run; use it from a #[tokio::test] or a #[seedbed::test]")
    }
}

impl std::error::Error for TryCurrentError {}

impl Handle {
    /// The handle, inside a run.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        in_run().then_some(Self(())).ok_or(TryCurrentError(()))
    }

    /// The handle.
    ///
    /// # Panics
    /// Outside a run.
    #[track_caller]
    pub fn current() -> Self {
        match Self::try_current() {
            Ok(handle) => handle,
            Err(error) => panic!("{error}"),
        }
    }

    /// Has no effect.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard(PhantomData)
    }

    /// The same as [`task::spawn`].
    #[track_caller]
    pub fn spawn<F: Future<Output: Send + 'static> + Send + 'static>(
        &self,
        future: F,
    ) -> JoinHandle<F::Output> {
        task::spawn(future)
    }

    /// The same as [`task::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F: FnOnce() -> R + Send + 'static, R: Send + 'static>(
        &self,
        work: F,
    ) -> JoinHandle<R> {
        task::spawn_blocking(work)
    }

    /// Blocks a simulated thread, such as that of `spawn_blocking`, until `future` is ready.
    ///
    /// # Panics
    /// Without the Linux shim, if `future` has to wait: there is then no thread to block.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        task::block_on(future)
    }
}

/// A [`Handle`] by another name. Dropping it does not stop the tasks that it spawned.
#[derive(Debug)]
pub struct Runtime(Handle);

impl Runtime {
    /// Fails outside a run.
    pub fn new() -> io::Result<Self> {
        Handle::try_current().map(Self).map_err(io::Error::other)
    }

    /// Its handle.
    pub fn handle(&self) -> &Handle {
        &self.0
    }
}

impl std::ops::Deref for Runtime {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.0
    }
}

/// Takes tokio's common settings, none of which changes anything here.
#[derive(Debug)]
pub struct Builder(());

macro_rules! without_effect {
    ($($method:ident($($type:ty)?))*) => {$(
        /// Has no effect.
        pub fn $method(&mut self $(, _: $type)?) -> &mut Self {
            self
        }
    )*};
}

impl Builder {
    /// A builder.
    pub fn new_current_thread() -> Self {
        Self(())
    }

    /// A builder.
    pub fn new_multi_thread() -> Self {
        Self(())
    }

    without_effect! {
        enable_all()
        enable_io()
        enable_time()
        worker_threads(usize)
        max_blocking_threads(usize)
        thread_name(impl Into<String>)
        thread_stack_size(usize)
    }

    /// The same as [`Runtime::new`].
    pub fn build(&mut self) -> io::Result<Runtime> {
        Runtime::new()
    }
}
