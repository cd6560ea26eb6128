//! What all the guests of a run share, and the one way from them to the real kernel.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::{Rc, Weak};
use std::time::Instant;

use seedbed_kernel::NodeId;

use crate::affinity::Affinity;
use crate::cache;
use crate::embedder::{Embedder, Ending, Limits};
use crate::inspect::Facts;
use crate::tracee::Tracee;
use crate::vdso::Vdso;

/// Its collections change only [`on_host`](Self::on_host).
pub(crate) struct Context {
    pub(crate) embedder: &'static dyn Embedder,
    pub(crate) limits: Limits,
    pub(crate) began: Instant,
    pub(crate) vdso: Vdso,
    pub(crate) affinity: Affinity,
    /// What `rdtsc` last read.
    pub(crate) cycles: Cell<u64>,
    tracees: RefCell<Vec<(NodeId, Weak<Tracee>)>>,
    facts: RefCell<BTreeMap<Vec<u8>, Rc<Facts>>>,
    /// The host's files that guests have read.
    pub(crate) files_read: RefCell<BTreeSet<Vec<u8>>>,
    /// The host's files that guests have looked for, there or not, and the folders that they listed.
    pub(crate) paths_seen: RefCell<BTreeSet<Vec<u8>>>,
    last_read: RefCell<Option<(Vec<u8>, File)>>,
}

pub(crate) fn on_host<R>(embedder: &dyn Embedder, work: impl FnOnce() -> R) -> R {
    let (mut work, mut result) = (Some(work), None);
    embedder.on_host(&mut || result = work.take().map(|work| work()));
    result.expect("the work ran")
}

impl Context {
    pub(crate) fn new(embedder: &'static dyn Embedder, limits: Limits) -> io::Result<Self> {
        Ok(Self {
            embedder,
            limits,
            began: Instant::now(),
            vdso: Vdso::new()?,
            affinity: Affinity::new(),
            cycles: Cell::new(0),
            tracees: RefCell::default(),
            facts: RefCell::default(),
            files_read: RefCell::default(),
            paths_seen: RefCell::default(),
            last_read: RefCell::default(),
        })
    }

    #[inline]
    pub(crate) fn on_host<R>(&self, work: impl FnOnce() -> R) -> R {
        on_host(self.embedder, work)
    }

    /// Ends the run if `work` fails, as a guest must never see an error of the host's.
    #[inline]
    pub(crate) fn must<R>(&self, what: impl Display, work: impl FnOnce() -> io::Result<R>) -> R {
        let done =
            self.on_host(|| work().map_err(|error| format!("Seedbed cannot {what}: {error}")));
        done.unwrap_or_else(|words| self.embedder.end_run(Ending::Environment(words)))
    }

    pub(crate) fn add_tracee(&self, node: NodeId, tracee: Tracee) -> Rc<Tracee> {
        let (tracee, mut all) = (Rc::new(tracee), self.tracees.borrow_mut());
        all.retain(|(_, other)| other.strong_count() > 0);
        all.push((node, Rc::downgrade(&tracee)));
        tracee
    }

    /// Kills the real processes of each node that `is_ended` takes.
    pub(crate) fn kill_tracees(&self, is_ended: impl Fn(NodeId) -> bool) {
        // A run may end at any point, and then `PTRACE_O_EXITKILL` sees to them.
        for (node, tracee) in self.tracees.try_borrow().iter().flat_map(|all| all.iter()) {
            tracee
                .upgrade()
                .filter(|_| is_ended(*node))
                .inspect(|it| it.kill());
        }
    }

    pub(crate) fn facts(&self, path: &[u8]) -> io::Result<Rc<Facts>> {
        if let Some(known) = self.facts.borrow().get(path) {
            return Ok(known.clone());
        }
        let facts = Rc::new(Facts::of_installed(path)?);
        self.facts.borrow_mut().insert(path.into(), facts.clone());
        Ok(facts)
    }

    pub(crate) fn read_file(&self, path: &[u8], offset: u64, buffer: &mut [u8]) {
        self.must(
            format_args!("read {}", cache::as_path(path).display()),
            || {
                let open = match self.last_read.take() {
                    Some(open) if open.0 == path => open,
                    _ => {
                        self.files_read.borrow_mut().insert(path.into());
                        (path.into(), File::open(cache::as_path(path))?)
                    }
                };
                self.last_read
                    .borrow_mut()
                    .insert(open)
                    .1
                    .read_exact_at(buffer, offset)
            },
        );
    }
}
