//! What a file descriptor can stand for, and each process's table of them. Nothing here waits.

mod bell;
pub(crate) mod epoll;
pub(crate) mod eventfd;
pub(crate) mod file;
pub(crate) mod open;
pub(crate) mod pipe;
pub(crate) mod signalfd;
pub(crate) mod socket;
pub(crate) mod table;
pub(crate) mod timerfd;
