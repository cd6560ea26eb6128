//! Seedbed's simulated tasks, timers, sockets and files under tokio's paths.
//!
//! Add `seedbed-tokio` as a dev-dependency, and one line to the root of the crate:
//!
//! ```
//! #[cfg(test)]
//! extern crate seedbed_tokio as tokio;
//! # fn main() {}
//! ```
//!
//! The crate's unit tests then run on the simulator, and every other build uses real tokio. Its
//! dependencies keep real tokio too, so they can use tokio's traits and channels, but not its
//! sockets or timers. What is missing here fails to compile. `docs/tokio-drop-in.md` has the list.

pub use seedbed_macros::{tokio_main as main, tokio_test as test};
pub use seedbed_runtime::task::spawn;
pub use seedbed_runtime::{fs, net, runtime, signal};
pub use tokio::{join, pin, select, sync, task_local, try_join};

/// tokio's own I/O traits and adapters, without the standard streams and `AsyncFd`.
pub mod io {
    pub use tokio::io::{
        AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt,
        AsyncWrite, AsyncWriteExt, BufReader, BufStream, BufWriter, DuplexStream, Empty, Error,
        ErrorKind, Interest, Join, Lines, ReadBuf, ReadHalf, Ready, Repeat, Result, SeekFrom, Sink,
        Split, Take, WriteHalf, copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf,
        duplex, empty, join, repeat, sink, split,
    };
}

/// Tasks on the current node, run in an order that the seed picks.
pub mod task {
    pub use seedbed_runtime::task::{
        AbortHandle, Id, JoinError, JoinHandle, JoinSet, LocalSet, id, spawn, spawn_blocking,
        spawn_local, try_id, yield_now,
    };
    pub use tokio::task::{LocalKey, futures};

    /// Giving way to other tasks.
    pub mod coop {
        pub use seedbed_runtime::task::yield_now as consume_budget;
        pub use tokio::task::coop::{Unconstrained, unconstrained};
    }

    /// Calls `work` in the current step. It must not wait: use [`spawn_blocking`] for that.
    pub fn block_in_place<F: FnOnce() -> R, R>(work: F) -> R {
        work()
    }
}

/// Timers on the current node's monotonic clock.
pub mod time {
    pub use seedbed_runtime::time::*;

    /// Has no effect: simulated time already moves only when every task waits.
    pub fn pause() {}

    /// Has no effect.
    pub fn resume() {}

    /// Lets `duration` pass.
    pub async fn advance(duration: Duration) {
        sleep(duration).await;
    }
}

/// For the macros alone.
#[doc(hidden)]
pub use seedbed as __seedbed;
