//! What a blocked thread waits for.

/// What a system call is blocked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// A futex.
    Futex {
        /// Where its word is.
        address: u64,
    },
    /// The end of another thread.
    Join {
        /// The serial number of that thread's task.
        task: u64,
    },
    /// A time.
    Sleep,
    /// `epoll_wait`.
    Epoll,
    /// `poll` or `select`.
    Poll,
    /// A connection to accept.
    Accept,
    /// The answer to `connect`.
    Connect,
    /// Data on a socket.
    SocketRead,
    /// Room in a socket.
    SocketWrite,
    /// The peer's acknowledgement, in a `close` under `SO_LINGER`.
    Linger,
    /// Data in a pipe.
    PipeRead,
    /// Room in a pipe.
    PipeWrite,
    /// An eventfd or a timerfd to read.
    EventRead,
    /// Room in an eventfd.
    EventWrite,
    /// A read, a write or another call that the disk takes time over.
    Disk,
    /// A sync.
    Sync,
    /// A lock on a file.
    FileLock,
    /// A signal.
    Signal,
    /// The end of a child process.
    Child,
    /// A child that has the caller's memory, until it executes a program or ends.
    Vfork,
    /// A program to be loaded, and the end of the caller's other threads, in `execve`.
    Exec,
    /// A change of memory, in a loop that makes no call.
    Spin,
}

impl Wait {
    /// What follows "waits for".
    #[inline]
    pub fn words(self) -> &'static str {
        match self {
            Self::Futex { .. } => "a lock, a channel or another thread (a futex)",
            Self::Join { .. } => "the end of another thread",
            Self::Sleep => "a sleep",
            Self::Epoll => "I/O or a timer (epoll)",
            Self::Poll => "I/O or a timer (poll)",
            Self::Accept => "a connection to accept",
            Self::Connect => "a connection",
            Self::SocketRead => "data on a socket",
            Self::SocketWrite => "room in a socket",
            Self::Linger => "a socket to be delivered (SO_LINGER)",
            Self::PipeRead => "data in a pipe",
            Self::PipeWrite => "room in a pipe",
            Self::EventRead => "an eventfd or a timerfd",
            Self::EventWrite => "room in an eventfd",
            Self::Disk => "the disk",
            Self::Sync => "a sync",
            Self::FileLock => "a file lock",
            Self::Signal => "a signal",
            Self::Child => "the end of a child process",
            Self::Vfork => "its child to execute a program",
            Self::Spin => "memory to change (a spin loop)",
            Self::Exec => "a program to be loaded",
        }
    }
}
