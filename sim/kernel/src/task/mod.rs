//! Tasks: who they belong to, where they came from, and what they wait for.

mod join;
mod waker;

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use slab::Slab;

use crate::{EventKind, Kernel, Process, try_with, with};
pub use join::JoinTask;
use waker::SLOT_BITS;
pub(crate) use waker::TaskKey;

pub(crate) type Body = Pin<Box<dyn Future<Output = ()>>>;

/// Names a task. It goes stale, harmlessly, once the task has ended.
#[derive(Clone, Copy, Debug)]
pub struct TaskHandle {
    key: TaskKey,
    serial: u64,
}

/// A live task's serial number above its slot: one word, as the scheduler moves many.
#[derive(Clone, Copy)]
pub(crate) struct TaskTag(u64);

impl TaskTag {
    #[inline]
    pub(crate) fn serial(self) -> u64 {
        self.0 >> SLOT_BITS
    }

    #[inline]
    pub(crate) fn slot(self) -> usize {
        (self.0 % (1 << SLOT_BITS)) as usize
    }
}

/// A task's place in a queue. A task has at most one.
pub(crate) struct Runnable(TaskTag);

impl Runnable {
    #[inline]
    pub(crate) fn metadata(&self) -> &TaskTag {
        &self.0
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    Queued,
    Running,
    /// It was woken while it ran, and is queued when it yields.
    RunningAndWoken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Ordinary,
    Urgent,
    Thread,
}

pub(crate) struct Task {
    key: TaskKey,
    tag: TaskTag,
    process: Process,
    state: State,
    kind: Kind,
    is_cancelled: bool,
    /// For the scheduler; 0 until it is needed.
    pub(crate) rank: i32,
    /// Taken out while it runs.
    pub(crate) body: Option<Body>,
    polls: u64,
    waits_for: Option<&'static str>,
    origin: Origin,
}

pub(crate) struct Tasks {
    pub(crate) table: Slab<Task>,
    pub(crate) running: Option<usize>,
    /// The serial number of the last ordinary task to run.
    pub(crate) last_polled: u64,
    spawned: u64,
    /// Without a process for each run, a static can carry a waker into a later run.
    first_stamp: u64,
}

impl Tasks {
    pub(crate) fn new() -> Self {
        static STAMPS: AtomicU64 = AtomicU64::new(0);
        Self {
            table: Slab::new(),
            running: None,
            last_polled: 0,
            spawned: 0,
            first_stamp: STAMPS.fetch_add(0x9e37_79b9_7f4a_7c15, Ordering::Relaxed),
        }
    }

    fn next_handle(&mut self) -> TaskHandle {
        self.spawned += 1;
        let stamp = self.first_stamp.wrapping_add(self.spawned);
        TaskHandle {
            key: TaskKey::new(self.table.vacant_key(), stamp),
            serial: self.spawned,
        }
    }

    #[inline]
    fn find(&mut self, key: TaskKey) -> Option<&mut Task> {
        let task = self.table.get_mut(key.slot())?;
        (task.key == key).then_some(task)
    }
}

impl TaskHandle {
    /// What [`Kernel::current_task_serial`] gives while the task runs.
    pub fn serial(self) -> u64 {
        self.serial
    }

    /// Has the task's future dropped the next time that it would be polled.
    pub fn cancel(self) {
        try_with(|kernel| {
            if let Some(task) = kernel.tasks.find(self.key) {
                task.is_cancelled = true;
                kernel.wake_task(self.key);
            }
        });
    }

    /// Whether the task has ended, or its run has.
    pub fn is_finished(self) -> bool {
        try_with(|kernel| kernel.tasks.find(self.key).is_none()).unwrap_or(true)
    }
}

#[track_caller]
fn launch<F: Future + 'static>(
    process: Process,
    origin: Origin,
    kind: Kind,
    future: F,
) -> JoinTask<F::Output> {
    let handle = with(|kernel| kernel.tasks.next_handle());
    let (body, output) = join::Joined::new(future, handle);
    let task = Task {
        key: handle.key,
        tag: TaskTag(handle.serial << SLOT_BITS | handle.key.slot() as u64),
        process,
        state: State::Waiting,
        kind,
        is_cancelled: false,
        rank: 0,
        body: Some(Box::pin(body)),
        polls: 0,
        waits_for: None,
        origin,
    };
    with(|kernel| {
        kernel.tasks.table.insert(task);
        kernel.wake_task(handle.key);
    });
    output
}

/// Starts a task in `process`.
#[track_caller]
pub fn spawn<F: Future + 'static>(
    process: Process,
    origin: Origin,
    future: F,
) -> JoinTask<F::Output> {
    launch(process, origin, Kind::Ordinary, future)
}

/// Starts a task that runs before all ordinary ones whenever it is ready, and draws no choice.
#[track_caller]
pub fn spawn_urgent<F: Future + 'static>(
    process: Process,
    origin: Origin,
    future: F,
) -> JoinTask<F::Output> {
    launch(process, origin, Kind::Urgent, future)
}

/// Starts the task behind a simulated thread, before which [`after_threads`](crate::after_threads)
/// does nothing.
pub fn spawn_thread(process: Process, origin: Origin, thread: impl Future<Output = ()> + 'static) {
    launch(process, origin, Kind::Thread, thread).detach();
}

/// A task that is out of the table for one poll.
pub(crate) struct Turn {
    pub(crate) key: TaskKey,
    pub(crate) body: Body,
    pub(crate) is_cancelled: bool,
    pub(crate) is_thread: bool,
}

impl Kernel {
    #[inline]
    pub(crate) fn wake_task(&mut self, key: TaskKey) {
        let Some(task) = self.tasks.find(key) else {
            return;
        };
        match task.state {
            State::Waiting => self.make_ready(key.slot()),
            State::Running => task.state = State::RunningAndWoken,
            State::Queued | State::RunningAndWoken => {}
        }
    }

    #[inline]
    fn make_ready(&mut self, slot: usize) {
        let task = &mut self.tasks.table[slot];
        task.state = State::Queued;
        let (process, runnable) = (task.process, Runnable(task.tag));
        if !self.world.is_alive(process) {
            self.ready.push_dead(runnable);
        } else if task.kind == Kind::Urgent {
            self.ready.push_urgent(runnable);
        } else {
            let pauses = &self.world.nodes[process.node.index()].pauses;
            pauses
                .iter()
                .for_each(|pause| self.world.faults.land(*pause));
            self.ready.push(process.node, runnable, !pauses.is_empty());
        }
    }

    #[inline]
    pub(crate) fn begin_turn(&mut self, Runnable(tag): Runnable) -> Turn {
        let task = &mut self.tasks.table[tag.slot()];
        (task.state, task.waits_for) = (State::Running, None);
        task.polls += 1;
        self.tasks.running = Some(tag.slot());
        self.world.current = task.process.node;
        self.world.spin();
        self.world.record(
            task.process.node,
            EventKind::Poll,
            tag.serial(),
            None,
            format_args!("{}", task.origin),
        );
        Turn {
            key: task.key,
            body: task.body.take().expect("a queued task is not running"),
            is_cancelled: task.is_cancelled,
            is_thread: task.kind == Kind::Thread,
        }
    }

    /// Puts back a task that has not finished.
    #[inline]
    pub(crate) fn end_turn(&mut self, turn: Turn) {
        let task = &mut self.tasks.table[turn.key.slot()];
        task.body = Some(turn.body);
        if std::mem::replace(&mut task.state, State::Waiting) == State::RunningAndWoken {
            self.make_ready(turn.key.slot());
        }
    }

    /// The process whose task is running.
    #[inline]
    pub fn current_process(&self) -> Process {
        self.process(self.world.current)
    }

    /// A number for the running task, which no other task of the run has.
    pub fn current_task_serial(&self) -> Option<u64> {
        Some(self.tasks.table.get(self.tasks.running?)?.tag.serial())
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
            .filter(|task| task.kind != Kind::Urgent && self.is_alive(task.process))
            .collect();
        live.sort_by_key(|task| task.tag.serial());
        live.into_iter().map(|task| self.summarize(task)).collect()
    }
}
