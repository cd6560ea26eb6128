//! Tasks on the current node, run in an order that the seed picks.

mod blocking;
mod id;
mod join;
mod join_set;
mod local;

use std::task::Poll;
use std::time::Duration;

use seedbed_kernel::with;

pub(crate) use blocking::block_on;
pub use blocking::spawn_blocking;
pub use id::{Id, id, try_id};
pub use join::{AbortHandle, JoinError, JoinHandle};
pub use join_set::JoinSet;
pub use local::{LocalSet, spawn_local};

/// Starts a task on the current node. A panic in it counts even if nobody joins it.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    JoinHandle::spawn(future)
}

/// Lets the scheduler pick again.
#[inline]
pub fn yield_now() -> impl Future<Output = ()> {
    let mut yielded = false;
    std::future::poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Keeps one of the node's cores busy for `duration`, after the work that is queued before it.
///
/// Running code takes no simulated time, so this is how queues build up under load. Dropping the
/// future does not give the core back.
pub async fn work(duration: Duration) {
    let length = with(|kernel| kernel.queue_work(kernel.current_node(), duration) - kernel.now());
    crate::time::sleep(length).await;
}
