//! What Linux keeps for a run, for each of its processes, and for each of their threads.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::task::Waker;

use seedbed_kernel::{Exit, FileId, Lock, NodeId, ProcessId, StreamName, Time, Waiters, with};

use crate::abi::Limit;
use crate::descriptor::open::Open;
use crate::descriptor::table::Descriptors;
use crate::futex::Futexes;
use crate::host::Host;
use crate::mapping::{MappedFiles, Span};
use crate::shared_memory::{Segments, SharedMemory};
use crate::signal::{self, Action, ProcessSignals, ThreadSignals};
use crate::wait::Wait;

/// The id of the process that the test shares with its task nodes, and of their one thread.
const SHARED: i32 = 1;

/// The descriptors on their way over Unix streams, by the offset of the first byte that they go
/// with, and each with the offset past the last.
type Rights = BTreeMap<(StreamName, u64), (u64, Vec<Rc<Open>>)>;

/// What all processes of a run share.
#[derive(Default)]
pub struct System {
    ids_given: Cell<i32>,
    /// Those that have had a thread and have not been reaped, by node and id.
    processes: RefCell<BTreeMap<(NodeId, i32), Weak<Process>>>,
    pub(crate) futexes: Futexes,
    pub(crate) mapped: MappedFiles,
    pub(crate) segments: Segments,
    pub(crate) rights: RefCell<Rights>,
    pub(crate) inodes_given: Cell<u64>,
    pub(crate) entropy_calls: Cell<u64>,
    pub(crate) lacked: RefCell<BTreeSet<&'static str>>,
}

/// A program that is running, with its own descriptors and signal handlers.
pub struct Process {
    pub(crate) system: Rc<System>,
    pub(crate) host: &'static dyn Host,
    pub(crate) id: i32,
    /// Whether it runs a separate executable, and not a linked `main`.
    pub(crate) is_program: bool,
    /// Whether its node started it, and ends with it.
    pub(crate) is_first: bool,
    pub(crate) family: Family,
    pub(crate) executed: RefCell<Rc<Executed>>,
    pub(crate) shared_memory: SharedMemory,
    pub(crate) signals: ProcessSignals,
    pub(crate) descriptors: Descriptors,
    pub(crate) umask: Cell<u32>,
    /// What it is waiting for in `F_SETLKW`.
    pub(crate) awaited_lock: RefCell<Option<(FileId, Lock)>>,
    /// Those that it has changed, by resource.
    pub(crate) limits: RefCell<BTreeMap<u32, Limit>>,
    /// By life of a node, as the task nodes share one process. Each starts at the root.
    pub(crate) working_directories: RefCell<BTreeMap<seedbed_kernel::Process, Rc<Open>>>,
    threads: RefCell<BTreeMap<(NodeId, i32), Weak<Thread>>>,
    has_started: Cell<bool>,
}

/// A process's place among those of its node, and how it ended.
#[derive(Default)]
pub(crate) struct Family {
    /// `None` for the first process, and for an orphan.
    pub(crate) parent: Cell<Option<i32>>,
    pub(crate) group: Cell<i32>,
    pub(crate) session: Cell<i32>,
    /// Set as soon as it begins to end.
    pub(crate) exit: RefCell<Option<Exit>>,
    /// Its children that have ended, and that it has not waited for.
    pub(crate) zombies: RefCell<Vec<Rc<Process>>>,
    /// Whether the thread that made it with `vfork` is waiting.
    pub(crate) holds_parent: Cell<bool>,
    pub(crate) signal_when_orphaned: Cell<Option<i32>>,
    /// Told when one of its threads or children ends, and when a child executes a program.
    pub(crate) waiters: RefCell<Waiters>,
}

/// What a program's process last executed.
#[derive(Default)]
pub(crate) struct Executed {
    pub(crate) path: Vec<u8>,
    pub(crate) args: Vec<Vec<u8>>,
    pub(crate) auxiliary_vector: Vec<u8>,
}

/// A thread of a [`Process`].
pub struct Thread {
    id: Cell<i32>,
    node: NodeId,
    pub(crate) process: Rc<Process>,
    /// False for the one that tasks share.
    pub(crate) can_block: bool,
    pub(crate) wait: Cell<Option<(Wait, Option<Time>)>>,
    pub(crate) signals: ThreadSignals,
    pub(crate) name: RefCell<Vec<u8>>,
    pub(crate) exit_word: Cell<usize>,
    /// Where it is to store its id before it first runs.
    pub(crate) id_word: Cell<usize>,
    /// The head of its list of robust futexes.
    pub(crate) robust_list: Cell<usize>,
    /// Whether another thread has told it to end.
    pub(crate) is_doomed: Cell<bool>,
    waker: OnceCell<Waker>,
}

impl System {
    /// The id that the next process or thread gets.
    pub(crate) fn next_id(&self) -> i32 {
        SHARED + self.ids_given.get() + 1
    }

    fn take_id(&self) -> i32 {
        let id = self.next_id();
        self.ids_given.update(|count| count + 1);
        id
    }

    /// The thread on which the test and its task nodes make their calls. It cannot block.
    pub fn thread_of_tasks(self: &Rc<Self>, host: &'static dyn Host) -> Thread {
        let process = Rc::new(Process::new(self, host, SHARED));
        process.has_started.set(true);
        Thread {
            can_block: false,
            ..Thread::new(&process, SHARED, NodeId::TEST, 0)
        }
    }

    /// A process with the three standard descriptors, and no thread yet.
    pub fn new_process(self: &Rc<Self>, host: &'static dyn Host) -> Rc<Process> {
        Rc::new(Process::new(self, host, self.take_id()))
    }

    /// The first thread of a process on `node`, which is to [`execute`](crate::execute)
    /// a program.
    pub fn new_program(self: &Rc<Self>, host: &'static dyn Host, node: NodeId) -> Rc<Thread> {
        let process = Rc::new(Process {
            is_program: true,
            ..Process::new(self, host, self.take_id())
        });
        (process.signals.actions.borrow_mut()).insert(libc::SIGPIPE, Action::default());
        process.new_thread(node, &Thread::new(&process, 0, node, 0), 0)
    }

    /// Puts what `node` has stored to mapped files in its page cache.
    pub fn write_back(&self, node: NodeId) {
        self.mapped.write_back_all(node);
    }

    /// Call this before `node` is killed or loses power. Its stores to mapped files are in the page
    /// cache by then.
    pub fn before_stop(&self, node: NodeId) {
        self.mapped.end_node(node);
        self.segments.end_node(node);
        let mut processes = self.processes.borrow_mut();
        processes
            .extract_if((node, 0)..=(node, i32::MAX), |_, _| true)
            .for_each(drop);
    }

    /// The process with this id, if it is on the current node.
    pub(crate) fn neighbour(&self, id: i32) -> Option<Rc<Process>> {
        let node = with(|kernel| kernel.current_node());
        self.processes.borrow().get(&(node, id))?.upgrade()
    }

    /// The processes of the current node, oldest first.
    pub(crate) fn neighbours(&self) -> Vec<Rc<Process>> {
        let (node, processes) = (
            with(|kernel| kernel.current_node()),
            self.processes.borrow(),
        );
        let own = processes.range((node, 0)..=(node, i32::MAX));
        own.filter_map(|(_, process)| process.upgrade()).collect()
    }

    /// Whether some thread of a program is in a spin loop, and its node is not paused.
    pub fn has_spinner(&self) -> bool {
        let now = with(|kernel| kernel.now());
        let spins =
            |it: &Thread| matches!(it.wait.get(), Some((Wait::Spin, due)) if due >= Some(now));
        self.processes.borrow().iter().any(|((node, _), process)| {
            (process.upgrade()).is_some_and(|it| it.find_thread(*node, spins).is_some())
        })
    }

    /// Whether any program has asked for random bytes.
    pub fn has_given_entropy(&self) -> bool {
        self.entropy_calls.get() > 0
    }

    /// The features that a program has asked for, and been told that this kernel lacks.
    pub fn lacked(&self) -> Vec<&'static str> {
        self.lacked.borrow().iter().copied().collect()
    }
}

impl Process {
    fn new(system: &Rc<System>, host: &'static dyn Host, id: i32) -> Self {
        Self {
            system: system.clone(),
            host,
            id,
            is_program: false,
            is_first: true,
            family: Family {
                group: id.into(),
                session: id.into(),
                ..Family::default()
            },
            executed: RefCell::default(),
            shared_memory: SharedMemory::default(),
            signals: ProcessSignals::default(),
            descriptors: Descriptors::default(),
            umask: Cell::new(0o022),
            awaited_lock: RefCell::default(),
            limits: RefCell::default(),
            working_directories: RefCell::default(),
            threads: RefCell::default(),
            has_started: Cell::new(false),
        }
    }

    /// Another process for the same node, with no thread yet. It has copies of the descriptors,
    /// mappings, signal handlers, limits and working directory. It has no lock, alarm or pending
    /// signal.
    pub fn fork(&self) -> Rc<Self> {
        let child = Self {
            is_program: self.is_program,
            is_first: false,
            family: Family {
                parent: Some(self.id).into(),
                group: self.family.group.clone(),
                session: self.family.session.clone(),
                ..Family::default()
            },
            executed: self.executed.clone(),
            shared_memory: self.shared_memory.clone(),
            descriptors: self.descriptors.clone(),
            umask: self.umask.clone(),
            limits: self.limits.clone(),
            working_directories: self.working_directories.clone(),
            ..Self::new(&self.system, self.host, self.system.take_id())
        };
        child
            .signals
            .actions
            .replace(self.signals.actions.borrow().clone());
        self.system.mapped.inherit(self.id, child.id);
        Rc::new(child)
    }

    /// Forgets its mappings, as its memory is gone.
    pub(crate) fn unmap_all(&self) {
        self.system.mapped.unmap(&Span::new(self.id, 0, usize::MAX));
        self.shared_memory.unmap(&(0..usize::MAX));
    }

    /// Closes the descriptors that `is_closed` takes, given the number and its close-on-exec flag.
    pub(crate) fn close_where(&self, is_closed: impl Fn(usize, bool) -> bool) {
        for open in self.descriptors.remove_where(is_closed) {
            (open.file().iter()).for_each(|file| file.release_record_locks(self.id));
        }
    }

    /// Gives up all that it has, as it has ended while the current node runs on.
    pub(crate) fn release(&self) {
        self.unmap_all();
        self.close_where(|_, _| true);
        drop((self.working_directories.take(), self.threads.take()));
        let id = self.in_kernel();
        with(|kernel| kernel.end_signals(id));
    }

    /// Gives up its id too.
    pub(crate) fn reap(&self) {
        let mut processes = self.system.processes.borrow_mut();
        processes.remove(&(self.in_kernel().node, self.id));
    }

    /// The file that it runs, or nothing for a linked `main`.
    pub fn executable(&self) -> Vec<u8> {
        self.executed.borrow().path.clone()
    }

    /// What the kernel calls it. It is on the current node.
    pub(crate) fn in_kernel(&self) -> ProcessId {
        ProcessId {
            node: with(|kernel| kernel.current_node()),
            child: (!self.is_first).then_some(self.id),
        }
    }

    /// What `getpid` gives, which is also the id of its first thread.
    #[inline]
    pub fn id(&self) -> i32 {
        self.id
    }

    /// Whether it is the one of the test and its task nodes.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.id == SHARED
    }

    /// Adds a thread on `node`, with the signal mask of its `creator`. Unless `exit_word` is null,
    /// it is zeroed and woken when the thread exits.
    pub fn new_thread(
        self: &Rc<Self>,
        node: NodeId,
        creator: &Thread,
        exit_word: usize,
    ) -> Rc<Thread> {
        let id = match self.has_started.replace(true) {
            true => self.system.take_id(),
            false => {
                self.system
                    .processes
                    .borrow_mut()
                    .insert((node, self.id), Rc::downgrade(self));
                self.id
            }
        };
        let thread = Rc::new(Thread::new(self, id, node, exit_word));
        thread.signals.mask.set(creator.signals.mask.get());
        self.threads
            .borrow_mut()
            .insert((node, id), Rc::downgrade(&thread));
        thread
    }

    /// Its oldest thread on `node` that is `wanted`.
    pub(crate) fn find_thread(
        &self,
        node: NodeId,
        mut wanted: impl FnMut(&Thread) -> bool,
    ) -> Option<Rc<Thread>> {
        let threads = self.threads.borrow();
        let own = threads.range((node, 0)..=(node, i32::MAX));
        own.filter_map(|(_, thread)| thread.upgrade())
            .find(|thread| wanted(thread))
    }

    /// Names the word at `address` among those of all processes.
    pub fn word_at(&self, address: usize) -> (usize, i32) {
        if let Some(word) = self.shared_memory.word_at(address) {
            return (word, -1);
        }
        (
            address,
            if self.host.is_private(address) {
                self.id
            } else {
                0
            },
        )
    }
}

impl Thread {
    fn new(process: &Rc<Process>, id: i32, node: NodeId, exit_word: usize) -> Self {
        Self {
            id: id.into(),
            node,
            process: process.clone(),
            can_block: true,
            wait: Cell::new(None),
            signals: ThreadSignals::default(),
            name: RefCell::default(),
            exit_word: exit_word.into(),
            id_word: Cell::new(0),
            robust_list: Cell::new(0),
            is_doomed: Cell::new(false),
            waker: OnceCell::new(),
        }
    }

    /// What `gettid` gives.
    #[inline]
    pub fn id(&self) -> i32 {
        self.id.get()
    }

    /// Takes the id of its process, whose only thread it must be.
    pub(crate) fn become_leader(&self) {
        let mut threads = self.process.threads.borrow_mut();
        let own = threads.remove(&(self.node, self.id.replace(self.process.id)));
        threads.extend(own.map(|own| ((self.node, self.id()), own)));
    }

    /// Where it runs.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The process that it belongs to.
    #[inline]
    pub fn process(&self) -> &Rc<Process> {
        &self.process
    }

    /// What reports call a program's thread.
    pub fn describe(&self) -> String {
        let (name, process) = (self.name.borrow(), self.process.id);
        let name = String::from_utf8_lossy(&name);
        match self.id() {
            id if id == process => format!("process {id} ({name})"),
            id => format!("thread {id} of process {process} ({name})"),
        }
    }

    /// The address that a thread which joins it waits on.
    pub fn exit_word(&self) -> usize {
        self.exit_word.get()
    }

    /// What it is blocked on, and until when.
    pub fn wait(&self) -> Option<(Wait, Option<Time>)> {
        self.wait.get()
    }

    /// Says how to resume it. Call it before the thread first runs.
    pub fn set_waker(&self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
    }

    /// What resumes it.
    #[inline]
    pub fn waker(&self) -> &Waker {
        self.waker.get().unwrap_or(Waker::noop())
    }

    /// Takes it out of its process, as it never runs again.
    pub fn forget(&self) {
        self.process
            .threads
            .borrow_mut()
            .remove(&(self.node, self.id()));
    }

    /// Makes `signal` pending, and ends any wait that it interrupts.
    pub(crate) fn signal(&self, signal: i32) {
        if self.signals.blocks(signal) || !self.process.signals.action(signal).ignores(signal) {
            self.signals.pending[0].update(|set| set | signal::bit(signal));
        }
        if self.process.is_program && self.signals.blocks(signal) {
            // A signalfd may be waiting for it.
            let id = self.process.in_kernel();
            with(|kernel| kernel.note_signal(id));
        }
        if self.wait.get().is_some() {
            self.waker().wake_by_ref();
        }
    }

    /// Whether a signal that is due ends `wait`.
    #[cold]
    pub(crate) fn is_interrupted(&self, wait: Wait, has_deadline: bool) -> bool {
        let (due, actions) = (
            self.signals.all_pending() & !self.signals.mask.get(),
            &self.process.signals,
        );
        let due = (1..=64).filter(|signal| due & signal::bit(*signal) != 0);
        let mut heeded = due
            .clone()
            .filter(|signal| !actions.action(*signal).ignores(*signal));
        if heeded.clone().next().is_none() {
            due.for_each(|ignored| self.signals.forget(ignored));
        }
        let how = heeded.find_map(|signal| actions.action(signal).interruption(wait, has_deadline));
        self.signals.interrupted.set(how);
        how.is_some()
    }
}
