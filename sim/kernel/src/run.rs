//! The loop that polls tasks and moves time, and the reasons why it stops.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Context;
use std::time::Duration;

use crate::access::{Shared, shared};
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

/// The reasons to stop that [`Run::resume`] has yet to give.
#[derive(Default)]
pub(crate) struct Halts {
    reasons: RefCell<VecDeque<Halt>>,
    /// Quicker to ask, which is done after every poll.
    are_pending: Cell<bool>,
}

impl Halts {
    fn add(&self, reason: Halt) {
        self.reasons.borrow_mut().push_back(reason);
        self.are_pending.set(true);
    }

    fn take(&self) -> Option<Halt> {
        let mut reasons = self.reasons.borrow_mut();
        self.are_pending.set(reasons.len() > 1);
        reasons.pop_front()
    }

    fn include_a_panic(&self) -> bool {
        let reasons = self.reasons.borrow();
        reasons
            .iter()
            .any(|halt| matches!(halt, Halt::Panic { .. }))
    }
}

/// Stops the run once the current task has yielded.
#[cold]
pub fn halt(reason: Halt) {
    shared(|shared| shared.halts.add(reason));
}

/// Whether the run stops once the current task has yielded.
pub fn is_halting() -> bool {
    shared(|shared| shared.halts.are_pending.get()) == Some(true)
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
        if !shared.halts.include_a_panic() {
            shared.halts.add(Halt::Panic {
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

impl Kernel {
    /// The run's limits.
    pub fn limits(&mut self) -> &mut Limits {
        &mut self.limits
    }

    /// From now on, the run stops with [`Halt::Polled`] whenever a task has run.
    pub fn halt_after_each_poll(&mut self) {
        self.halts_after_polls = true;
    }

    /// Counts steps of the running task that read no clock, so that a loop of them ends too.
    pub fn count_steps(&mut self, steps: u64) {
        (0..steps).for_each(|_| self.world.spin());
    }

    /// Whether the running task has spun for so long that the scheduler has something to do.
    #[inline(always)]
    pub fn overdue(&mut self) -> bool {
        self.world.busy_steps > self.limits.busy_steps.min(self.holds.until_step)
            || self.world.agenda.first_by(self.world.now).is_some()
    }

    /// Gives `None` if the run must halt, or if something came due and its wakers must fire first.
    #[inline(always)]
    fn next_turn(&mut self) -> Option<Turn> {
        if (self.halts_after_polls || self.overdue()) && self.intervene() {
            return None;
        }
        let Some((node, runnable)) = self.ready.pop(&mut self.world, &mut self.tasks) else {
            self.move_time();
            return None;
        };
        if self.holds.observer.is_some() && self.holds_back(node, runnable) {
            return None;
        }
        Some(self.begin_turn(node, runnable))
    }

    /// Does what must come before the next turn, and says whether there was anything.
    #[inline(never)]
    fn intervene(&mut self) -> bool {
        if self.leave_task() && self.halts_after_polls {
            halt(Halt::Polled);
        } else if !self.perform_due() && !self.end_holds_if_awaited() {
            if self.world.busy_steps <= self.limits.busy_steps {
                return false;
            }
            halt(Halt::Livelock);
        }
        true
    }

    /// Says whether a task had run.
    #[inline]
    fn leave_task(&mut self) -> bool {
        self.world.current = NodeId::TEST;
        self.tasks.running.take().is_some()
    }

    #[inline]
    fn move_time(&mut self) {
        self.leave_task();
        if self.end_a_hold_of_no_length() {
            return;
        }
        match self.world.agenda.first() {
            None => halt(Halt::Deadlock),
            Some(at) if at > Time::START + self.limits.time => halt(Halt::OutOfTime),
            Some(at) => {
                self.world.now = at;
                self.world.busy_steps = 0;
                self.perform_due();
            }
        }
    }

    #[inline(never)]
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
            let ending = catch_unwind(AssertUnwindSafe(|| poll_until_halt(shared, &self.polls)));
            shared.leave_threads();
            if let Err(payload) = ending {
                report_panic(panic_message(&*payload), None);
            }
            if let Some(halt) = shared.halts.take() {
                return halt;
            }
        }
    }
}

#[inline(never)]
fn poll_until_halt(shared: &Shared, polls: &AtomicU64) {
    while !shared.halts.are_pending.get() {
        let Some(mut turn) = shared.with(Kernel::next_turn) else {
            continue;
        };
        polls.store(polls.load(Relaxed) + 1, Relaxed);
        if !turn.is_thread {
            shared.leave_threads();
        }
        let waker = ManuallyDrop::new(turn.key.waker());
        let cx = &mut Context::from_waker(&waker);
        shared.polled.set(Some(turn.key));
        if !turn.is_cancelled && turn.body.as_mut().poll(cx).is_pending() {
            let has_yielded = shared.polled.take().is_none();
            shared.kernel.borrow_mut().end_turn(turn, has_yielded);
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
