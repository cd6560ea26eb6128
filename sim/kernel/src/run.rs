//! The loop that polls tasks and moves time, and the reasons why it stops.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Context;
use std::time::Duration;

use crate::access::shared;
use crate::task::Turn;
use crate::{ChoicePlan, Kernel, KernelRef, NodeId, Process, Time, try_with};

/// How a process ended itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Its entry point returned, or it called `exit`.
    Code(i32),
    /// It raised a signal that it does not handle, as `abort` does.
    Signal(i32),
}

/// Why [`Run::resume`] returned. The run can go on after any of these but the last three.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Someone asked for a stop.
    Requested,
    /// A task has run, and [`Kernel::halt_after_each_poll`] is in force.
    Polled,
    /// A task or thread panicked.
    Panic {
        /// Where it ran.
        process: Process,
        /// What it said.
        message: String,
        /// File, line and column.
        location: Option<String>,
    },
    /// A process ended itself.
    Exit(Process, Exit),
    /// Nothing is ready and nothing is due.
    Deadlock,
    /// Tasks have run for [`Limits::busy_steps`] without ever all waiting.
    Livelock,
    /// The next event lies beyond [`Limits::time`].
    OutOfTime,
}

/// Where a run is given up.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How much simulated time it may take.
    pub time: Duration,
    /// How many polls and clock readings may pass without every task waiting.
    pub busy_steps: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::MAX,
            busy_steps: 3_000_000,
        }
    }
}

/// Stops the run once the current task has yielded.
pub fn halt(reason: Halt) {
    shared(|shared| shared.halts.borrow_mut().push_back(reason));
}

/// Has `restore` called once, before a task that is not a thread runs or the run stops. Until then
/// only the kernel and threads run.
pub fn after_threads(restore: fn()) {
    shared(|shared| shared.after_threads.set(Some(restore)));
}

/// Halts for a panic in the current task. A panic hook and whoever catches the unwinding may both
/// call this; the first report stands.
pub fn report_panic(message: &str, location: Option<String>) {
    let process = try_with(|kernel| kernel.current_process());
    let process = process.unwrap_or(Process {
        node: NodeId::TEST,
        life: 1,
    });
    shared(|shared| {
        let mut halts = shared.halts.borrow_mut();
        if !halts.iter().any(|halt| matches!(halt, Halt::Panic { .. })) {
            halts.push_back(Halt::Panic {
                process,
                message: message.to_owned(),
                location,
            });
        }
    });
}

/// The text of a panic's payload.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or("(not text)")
}

enum Next {
    Poll(Turn),
    /// Something came due, and its wakers must fire before a task is picked.
    Again,
    Halt(Halt),
}

impl Kernel {
    /// The run's limits.
    pub fn limits(&mut self) -> &mut Limits {
        &mut self.limits
    }

    /// From now on, the run stops with [`Halt::Polled`] whenever a task has run.
    pub fn halt_after_each_poll(&mut self) {
        self.halts_after_polls = true;
    }

    /// Whether the running task has spun for so long that the scheduler has something to do.
    #[inline]
    pub fn overdue(&mut self) -> bool {
        self.world.busy_steps > self.limits.busy_steps
            || self.world.agenda.first_by(self.world.now).is_some()
    }

    #[inline]
    fn next(&mut self) -> Next {
        let has_polled = self.tasks.running.take().is_some();
        self.world.current = NodeId::TEST;
        if has_polled && self.halts_after_polls {
            return Next::Halt(Halt::Polled);
        }
        if self.perform_due() {
            return Next::Again;
        }
        if self.world.busy_steps > self.limits.busy_steps {
            return Next::Halt(Halt::Livelock);
        }
        if let Some(runnable) = self.ready.pop(&mut self.world, &mut self.tasks) {
            return Next::Poll(self.begin_turn(runnable));
        }
        match self.world.agenda.first() {
            None => Next::Halt(Halt::Deadlock),
            Some(at) if at > Time::START + self.limits.time => Next::Halt(Halt::OutOfTime),
            Some(at) => {
                self.world.now = at;
                self.world.busy_steps = 0;
                self.perform_due();
                Next::Again
            }
        }
    }

    #[inline]
    fn perform_due(&mut self) -> bool {
        let mut any = false;
        while let Some(action) = self.world.agenda.take_due(self.world.now) {
            self.perform(action);
            any = true;
        }
        any
    }
}

/// One run, which owns this thread's kernel. Dropping it drops the unfinished tasks, with every
/// process dead.
pub struct Run {
    kernel: KernelRef,
    polls: Arc<AtomicU64>,
}

impl Run {
    /// Begins a run that has only the node [`NodeId::TEST`], and no tasks.
    pub fn new(plan: ChoicePlan) -> Self {
        let kernel = KernelRef::new(Kernel::new(plan));
        kernel.clone().enter();
        Self {
            kernel,
            polls: Arc::default(),
        }
    }

    /// Counts polls, and can be read at any instant, even by a signal handler.
    pub fn poll_counter(&self) -> Arc<AtomicU64> {
        self.polls.clone()
    }

    /// Polls tasks and moves time until there is a reason to stop.
    pub fn resume(&mut self) -> Halt {
        let shared = &*self.kernel.0;
        loop {
            let polling = AssertUnwindSafe(|| {
                loop {
                    if let Some(halt) = shared.halts.borrow_mut().pop_front() {
                        return halt;
                    }
                    match shared.with(Kernel::next) {
                        Next::Poll(mut turn) => {
                            self.polls.store(self.polls.load(Relaxed) + 1, Relaxed);
                            if !turn.is_thread {
                                shared.leave_threads();
                            }
                            let waker = turn.key.waker();
                            let cx = &mut Context::from_waker(&waker);
                            if !turn.is_cancelled && turn.body.as_mut().poll(cx).is_pending() {
                                shared.kernel.borrow_mut().end_turn(turn);
                            }
                        }
                        Next::Again => {}
                        Next::Halt(halt) => return halt,
                    }
                }
            });
            let ending = catch_unwind(polling);
            shared.leave_threads();
            match ending {
                Ok(halt) => return halt,
                Err(payload) => report_panic(panic_message(&*payload), None),
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let shared = &*self.kernel.0;
        shared.with(|kernel| kernel.nodes().for_each(|node| kernel.kill(node)));
        // A destructor may spawn, so go round until nothing is left.
        loop {
            let bodies: Vec<_> = shared.with(|kernel| {
                kernel.ready.take_all();
                let tasks = kernel.tasks.table.iter_mut();
                tasks.filter_map(|(_, task)| task.body.take()).collect()
            });
            if bodies.is_empty() {
                break;
            }
        }
        KernelRef::leave();
    }
}
