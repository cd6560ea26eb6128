//! Tasks: who they belong to, where they came from, and what they wait for.

use std::fmt;
use std::future::Future;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Context, Poll, Waker};

use slab::Slab;

use crate::{Kernel, Process, try_with, with};

pub(crate) type Runnable = async_task::Runnable<TaskTag>;

/// The output of a spawned task. Dropping it cancels the task, unless it was detached.
pub type JoinTask<T> = async_task::Task<T, TaskTag>;

/// Finds a task's entry in the kernel.
#[derive(Clone, Copy, Debug)]
pub struct TaskTag {
    slot: u32,
    serial: u64,
    /// Without a process for each run, a static can carry a waker into a later run.
    run: u32,
}

/// Where a task came from, for reports.
#[derive(Clone, Debug)]
pub enum Origin {
    /// It was spawned by the code there.
    Spawned(&'static Location<'static>),
    /// It is this, in words: "thread tokio-rt-worker", "client 2".
    Named(Rc<str>),
}

impl Origin {
    /// The caller's place in the source.
    #[track_caller]
    pub fn caller() -> Self {
        Self::Spawned(Location::caller())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawned(place) => write!(f, "the task spawned at {place}"),
            Self::Named(words) => f.write_str(words),
        }
    }
}

/// A live task, for reports.
#[derive(Clone, Debug)]
pub struct TaskSummary {
    /// The name of its node.
    pub node: Rc<str>,
    /// Where it came from.
    pub origin: Origin,
    /// The simulated thing that it last waited for, if it was one.
    pub waits_for: Option<&'static str>,
    /// How often it has run.
    pub polls: u64,
}

pub(crate) struct Task {
    pub(crate) process: Process,
    pub(crate) serial: u64,
    pub(crate) origin: Origin,
    pub(crate) waits_for: Option<&'static str>,
    pub(crate) polls: u64,
    urgent: bool,
    /// For the scheduler; 0 until it is needed.
    pub(crate) rank: i32,
    /// Keeps the future from being dropped when its other wakers are.
    pub(crate) waker: Option<Waker>,
}

pub(crate) struct Tasks {
    pub(crate) table: Slab<Task>,
    pub(crate) running: Option<usize>,
    /// The serial number of the last ordinary task to run.
    pub(crate) last_polled: u64,
    spawned: u64,
    run: u32,
}

impl Tasks {
    pub(crate) fn new() -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        Self {
            table: Slab::new(),
            running: None,
            last_polled: 0,
            spawned: 0,
            run: RUNS.fetch_add(1, Ordering::Relaxed),
        }
    }
}

impl TaskTag {
    /// What [`Kernel::current_task_serial`] gives while the task runs.
    pub fn serial(self) -> u64 {
        self.serial
    }

    #[inline]
    pub(crate) fn slot(self) -> usize {
        self.slot as usize
    }
}

/// Takes a task out of the table when its future is dropped.
struct Entry(TaskTag);

impl Drop for Entry {
    fn drop(&mut self) {
        try_with(|kernel| kernel.tasks.table.try_remove(self.0.slot()));
    }
}

pin_project_lite::pin_project! {
    /// Not an `async` block, which would hold room for the future twice.
    struct Listed<F> {
        #[pin]
        future: F,
        entry: Entry,
    }
}

impl<F: Future> Future for Listed<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}

fn schedule(task: Runnable) {
    let mut task = Some(task);
    try_with(|kernel| {
        if let Some(task) = task.take_if(|task| task.metadata().run == kernel.tasks.run) {
            kernel.make_ready(task);
        }
    });
    // Woken from outside its run, whose thread alone may drop it.
    std::mem::forget(task);
}

#[track_caller]
fn launch<F: Future>(
    process: Process,
    origin: Origin,
    urgent: bool,
    future: F,
    build: impl FnOnce(async_task::Builder<TaskTag>, Listed<F>) -> (Runnable, JoinTask<F::Output>),
) -> JoinTask<F::Output> {
    let tag = with(|kernel| {
        let tasks = &mut kernel.tasks;
        tasks.spawned += 1;
        let task = Task {
            process,
            serial: tasks.spawned,
            origin,
            waits_for: None,
            polls: 0,
            urgent,
            rank: 0,
            waker: None,
        };
        TaskTag {
            slot: tasks.table.insert(task) as u32,
            serial: tasks.spawned,
            run: tasks.run,
        }
    });
    let (runnable, output) = build(
        async_task::Builder::new().metadata(tag),
        Listed {
            future,
            entry: Entry(tag),
        },
    );
    with(|kernel| {
        kernel.tasks.table[tag.slot()].waker = Some(runnable.waker());
        kernel.make_ready(runnable);
    });
    output
}

/// Starts a task in `process`. Not for simulated threads, which must use [`spawn_send`].
#[track_caller]
pub fn spawn<F: Future + 'static>(
    process: Process,
    origin: Origin,
    future: F,
) -> JoinTask<F::Output> {
    launch(process, origin, false, future, |builder, future| {
        builder.spawn_local(|_| future, schedule)
    })
}

/// Starts a task in `process`, from a task or a simulated thread.
#[track_caller]
pub fn spawn_send<F>(process: Process, origin: Origin, future: F) -> JoinTask<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    launch(process, origin, false, future, |builder, future| {
        builder.spawn(|_| future, schedule)
    })
}

/// Starts a task that runs before all ordinary ones whenever it is ready, and draws no choice.
#[track_caller]
pub fn spawn_urgent<F: Future + 'static>(
    process: Process,
    origin: Origin,
    future: F,
) -> JoinTask<F::Output> {
    launch(process, origin, true, future, |builder, future| {
        builder.spawn_local(|_| future, schedule)
    })
}

impl Kernel {
    #[inline]
    fn make_ready(&mut self, runnable: Runnable) {
        let Task {
            process, urgent, ..
        } = self.tasks.table[runnable.metadata().slot()];
        if !self.world.is_alive(process) {
            self.ready.push_dead(runnable);
        } else if urgent {
            self.ready.push_urgent(runnable);
        } else {
            let pauses = &self.world.nodes[process.node.index()].pauses;
            pauses
                .iter()
                .for_each(|pause| self.world.faults.land(*pause));
            self.ready.push(process.node, runnable, !pauses.is_empty());
        }
    }

    /// The process whose task is running.
    #[inline]
    pub fn current_process(&self) -> Process {
        self.process(self.world.current)
    }

    /// A number for the running task, which no other task of the run has.
    pub fn current_task_serial(&self) -> Option<u64> {
        Some(self.tasks.table.get(self.tasks.running?)?.serial)
    }

    fn running_task(&mut self) -> Option<&mut Task> {
        self.tasks.table.get_mut(self.tasks.running?)
    }

    /// Notes what the running task is about to wait for, such as "a TCP read".
    #[inline]
    pub fn waits_for(&mut self, what: &'static str) {
        if let Some(task) = self.running_task() {
            task.waits_for = Some(what);
        }
    }

    /// Changes what reports call the running task.
    pub fn rename_current_task(&mut self, origin: Origin) {
        if let Some(task) = self.running_task() {
            task.origin = origin;
        }
    }

    /// Whether an urgent task is ready. A thread that sees this gives way.
    #[inline]
    pub fn urgent_task_ready(&self) -> bool {
        self.ready.has_urgent()
    }

    fn summarize(&self, task: &Task) -> TaskSummary {
        TaskSummary {
            node: self.name(task.process.node).clone(),
            origin: task.origin.clone(),
            waits_for: task.waits_for,
            polls: task.polls,
        }
    }

    /// The task that is running.
    pub fn current_task(&self) -> Option<TaskSummary> {
        Some(self.summarize(self.tasks.table.get(self.tasks.running?)?))
    }

    /// The unfinished tasks of live processes, oldest first. Urgent ones are left out.
    pub fn live_tasks(&self) -> Vec<TaskSummary> {
        let tasks = self.tasks.table.iter().map(|(_, task)| task);
        let mut live: Vec<_> = tasks
            .filter(|task| !task.urgent && self.is_alive(task.process))
            .collect();
        live.sort_by_key(|task| task.serial);
        live.into_iter().map(|task| self.summarize(task)).collect()
    }
}
