//! What this host needs of the process that it runs in.

use std::time::Duration;

use seedbed_kernel::NodeId;
use seedbed_linux::Host;

/// The run's own process.
pub trait Embedder {
    /// Runs `work` with the real kernel in reach, so that the run cannot notice what it does.
    fn on_host(&self, work: &mut dyn FnMut());

    /// Runs `work`, in which a panic or a crash is Seedbed's own.
    fn as_own(&self, work: &mut dyn FnMut());

    /// Takes programs' output, and gives them pages.
    fn host(&self) -> &'static dyn Host;

    /// A program on `node` has started its second thread or process.
    fn note_threads(&self, node: NodeId);

    /// For how long to hold the running thread at its system call, if at all.
    fn hold_at_call(&self) -> Option<Duration>;

    /// Reports a run that cannot go on.
    fn end_run(&self, why: Ending) -> !;
}

/// Why a run cannot go on.
#[derive(Debug)]
pub enum Ending {
    /// It needs something that is not simulated, described here with the remedy.
    Refused(String),
    /// A thread has used [`Limits::cpu`] without a system call, or spins for nothing.
    Stuck,
    /// The run has taken [`Limits::real_time`].
    Hang,
    /// A process holds more than [`Limits::memory`].
    OutOfMemory,
    /// The machine refused something, as described here.
    Environment(String),
    /// It has met a limit of Seedbed's own, which is named here.
    OwnLimit(String),
}

/// Where a guest is stopped.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A thread's CPU time between two system calls.
    pub cpu: Duration,
    /// The real time since the run's first program started.
    pub real_time: Duration,
    /// The bytes that one process may have in memory.
    pub memory: u64,
}
