//! Signals that a test sends to the current node.

use std::io;

/// Waits for `SIGINT`.
pub async fn ctrl_c() -> io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}

/// Signals by their Linux numbers, on every platform.
pub mod unix {
    use std::io;
    use std::task::{Context, Poll};

    use seedbed_kernel::with;

    /// SIGILL, SIGFPE, SIGKILL, SIGSEGV and SIGSTOP, which tokio refuses too.
    const UNCATCHABLE: [i32; 5] = [4, 8, 9, 11, 19];

    /// Which signal to listen for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct SignalKind(i32);

    macro_rules! kinds {
        ($($method:ident $name:literal $number:literal,)*) => {$(
            #[doc = concat!("`", $name, "`.")]
            pub const fn $method() -> Self {
                Self($number)
            }
        )*};
    }

    impl SignalKind {
        kinds! {
            hangup "SIGHUP" 1,
            interrupt "SIGINT" 2,
            quit "SIGQUIT" 3,
            user_defined1 "SIGUSR1" 10,
            user_defined2 "SIGUSR2" 12,
            pipe "SIGPIPE" 13,
            alarm "SIGALRM" 14,
            terminate "SIGTERM" 15,
            child "SIGCHLD" 17,
            window_change "SIGWINCH" 28,
            io "SIGIO" 29,
        }

        /// The signal with that number.
        pub const fn from_raw(number: i32) -> Self {
            Self(number)
        }

        /// Its number.
        pub const fn as_raw_value(&self) -> i32 {
            self.0
        }
    }

    impl From<i32> for SignalKind {
        fn from(number: i32) -> Self {
            Self(number)
        }
    }

    impl From<SignalKind> for i32 {
        fn from(kind: SignalKind) -> Self {
            kind.0
        }
    }

    /// Listens for `kind`. From now on it no longer ends the node's process.
    pub fn signal(kind: SignalKind) -> io::Result<Signal> {
        if !(1..=64).contains(&kind.0) || UNCATCHABLE.contains(&kind.0) {
            return Err(io::Error::other(format!(
                "signal {} cannot be caught",
                kind.0
            )));
        }
        Ok(Signal {
            kind,
            seen: with(|kernel| kernel.catch_signal(kernel.current_node(), kind.0)),
        })
    }

    /// Made by [`signal`]. Signals that come between two polls count as one.
    #[derive(Debug)]
    pub struct Signal {
        kind: SignalKind,
        seen: u64,
    }

    impl Signal {
        /// Waits for the next signal.
        pub async fn recv(&mut self) -> Option<()> {
            std::future::poll_fn(|cx| self.poll_recv(cx)).await
        }

        /// Polls for the next signal.
        pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
            with(|kernel| {
                let caught = kernel.catch_signal(kernel.current_node(), self.kind.0);
                if std::mem::replace(&mut self.seen, caught) < caught {
                    return Poll::Ready(Some(()));
                }
                kernel.watch_signals(kernel.current_node(), cx.waker());
                kernel.waits_for("a signal");
                Poll::Pending
            })
        }
    }
}
