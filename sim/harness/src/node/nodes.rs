//! The nodes of a run: starting them, holding them down, and their programs' own endings.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use seedbed_engine::failure::{Cause, Crashes, Failure};
use seedbed_engine::text;
use seedbed_kernel::{Exit, NodeId, Origin, Process, with};
use seedbed_runtime::time::sleep;
use tokio::sync::Notify;

use super::furnish::furnish;
use super::handle::{Node, Peers};
use super::machine::Machine;
use super::spec::{Entry, Policy, Spec};
use crate::error::Result;
use crate::host::{self, Programs};
use crate::journal::Journal;
use crate::kernel::{failure, name_of, now, test_process};
use crate::probe::{self, Probes};
use crate::real_tokio::RealTokio;

pub(crate) const SIGTERM: i32 = 15;
const RESTART_DELAY: Duration = Duration::from_millis(100);
const MAX_NAME_BYTES: usize = 63;

pub(crate) struct Nodes {
    pub(crate) journal: Rc<Journal>,
    pub(crate) probes: Rc<Probes>,
    pub(crate) real_tokio: RealTokio,
    pub(crate) programs: Programs,
    /// Where the host's files are copied from.
    pub(crate) package_dir: &'static str,
    machines: RefCell<BTreeMap<NodeId, Rc<Machine>>>,
    /// Told whenever a node starts or stops, or a fault moves on.
    changes: Notify,
    /// Set after the verdict, when undoing a fault must no longer restart anything.
    is_closed: Cell<bool>,
}

/// Keeps a node from starting. Dropping the last one starts it.
pub(crate) struct Hold(Rc<Nodes>, Rc<Machine>);

impl Drop for Hold {
    fn drop(&mut self) {
        let Self(nodes, machine) = self;
        machine.holds.update(|holds| holds - 1);
        if machine.holds.get() == 0 && !machine.is_removed.get() && !nodes.is_closed.get() {
            // A start that is refused fails the run by itself.
            let _ = nodes.boot(machine);
        }
    }
}

pub(crate) fn ending(exit: &Exit) -> Cause {
    match *exit {
        Exit::Code(code) => Cause::Exit(code),
        Exit::Signal(signal) => Cause::Signal(signal),
    }
}

impl Nodes {
    pub(crate) fn new(
        journal: &Rc<Journal>,
        probes: &Rc<Probes>,
        package_dir: &'static str,
    ) -> Self {
        Self {
            journal: journal.clone(),
            probes: probes.clone(),
            real_tokio: RealTokio::default(),
            programs: Programs::default(),
            package_dir,
            machines: RefCell::default(),
            changes: Notify::new(),
            is_closed: Cell::new(false),
        }
    }

    pub(crate) fn get(&self, node: NodeId) -> Option<Rc<Machine>> {
        self.machines.borrow().get(&node).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Rc<Machine>> {
        self.machines.borrow().values().cloned().collect()
    }

    /// With none, whatever is under test runs in the claim itself.
    pub(crate) fn is_empty(&self) -> bool {
        self.machines.try_borrow().is_ok_and(|all| all.is_empty())
    }

    pub(crate) fn is_removed(&self, node: NodeId) -> bool {
        self.get(node).is_some_and(|one| one.is_removed.get())
    }

    pub(crate) fn crashes_since(&self, since: Duration) -> Vec<Crashes> {
        let machines = self.machines.borrow();
        let kept = machines.values().filter(|one| !one.is_removed.get());
        kept.filter_map(|one| one.crashes_since(since)).collect()
    }

    /// Waits until `holds`, which may only depend on nodes' lives and faults' stages.
    pub(crate) async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            with(|kernel| kernel.waits_for("a node to stop or a fault to end"));
            self.changes.notified().await;
        }
    }

    pub(crate) fn note_change(&self) {
        self.changes.notify_waiters();
    }

    pub(crate) fn add(
        &self,
        name: &str,
        index: usize,
        peers: Peers,
        spec: &Rc<Spec>,
    ) -> Result<Rc<Machine>> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        let is_host_name = name.starts_with(char::is_alphabetic) && name.chars().all(is_plain);
        if !is_host_name || name.len() > MAX_NAME_BYTES || name == "localhost" {
            let rule = "begin with a letter, and use at most 63 letters, digits, `-`, `.` and `_`";
            let words = format!("{name:?} cannot be a node's host name: {rule}");
            return Err(self.journal.misuse(words));
        }
        let taken = || {
            self.journal
                .misuse(format!("there is already a node called {name}"))
        };
        let id = with(|kernel| kernel.add_node(name)).ok_or_else(taken)?;
        with(|kernel| {
            if let Some(cores) = spec.cores.and_then(NonZeroUsize::new) {
                kernel.set_cores(id, cores);
            }
            // A disk is only made when it is first needed.
            if spec.tears_bytes || spec.sync_keeps_name {
                let disk = kernel.disk_settings(id);
                (disk.tears_bytes, disk.sync_keeps_name) = (spec.tears_bytes, spec.sync_keeps_name);
            }
        });
        let machine = Rc::new(Machine::new(
            Node::new(id, name, index, peers),
            spec.clone(),
        ));
        self.furnish(&machine)?;
        self.machines.borrow_mut().insert(id, machine.clone());
        Ok(machine)
    }

    /// Puts on a blank disk what the node starts with.
    pub(crate) fn furnish(&self, machine: &Machine) -> Result {
        furnish(&self.journal, &self.programs, self.package_dir, machine)
    }

    /// Starts the node's program afresh.
    pub(crate) fn boot(self: &Rc<Self>, machine: &Machine) -> Result {
        let (node, spec) = (machine.node, &machine.spec);
        self.programs.stop(node.id);
        let process = with(|kernel| kernel.start(node.id));
        let refused = |reason| {
            self.journal
                .fatal(Cause::Environment(format!("{node}: {reason}")))
        };
        machine.started_at.set(now());
        self.note_change();
        match machine.entry() {
            None => Ok(()),
            Some(Entry::Task(entry)) => {
                let (nodes, entry) = (self.clone(), entry(node));
                let program = async move {
                    let failure = match entry.await {
                        Ok(()) => nodes.on_exit(process, &Exit::Code(0)),
                        Err(error) => nodes.on_ending(process, error.failure()),
                    };
                    failure.into_iter().for_each(|one| nodes.journal.fail(one));
                };
                let origin = Origin::Named("the entry point".into());
                seedbed_kernel::spawn(process, origin, program).detach();
                Ok(())
            }
            Some(Entry::Process(main)) => {
                let args = [node.name().into()].into_iter().chain(spec.args_of(node));
                let main = Rc::new(move || {
                    probe::install();
                    main()
                });
                let env = self.journal.logging_in(spec.env_of(node));
                host::start_process(process, args.collect(), env, main).map_err(refused)
            }
            Some(Entry::Program(name)) => {
                let names = [&name]
                    .into_iter()
                    .chain(spec.preparations.iter().map(|it| &it.0));
                let paths = names.map(|name| self.programs.find(name, self.package_dir));
                let paths = paths
                    .collect::<std::result::Result<Vec<_>, _>>()
                    .map_err(refused)?;
                let args = spec.args_of(node).collect();
                let env = self.journal.logging_in(spec.env_of(node));
                self.programs
                    .start(process, &paths, args, env)
                    .map_err(refused)
            }
        }
    }

    pub(crate) fn hold(self: &Rc<Self>, machine: &Rc<Machine>) -> Hold {
        machine.holds.update(|holds| holds + 1);
        Hold(self.clone(), machine.clone())
    }

    pub(crate) fn kill(&self, node: NodeId) {
        self.programs.stop(node);
        host::before_stop(node);
        with(|kernel| kernel.kill(node));
        self.note_change();
    }

    pub(crate) fn power_off(&self, node: NodeId) {
        self.programs.stop(node);
        host::before_stop(node);
        with(|kernel| kernel.power_off(node));
        self.note_change();
    }

    /// The run's failure, unless the node's policy allows this.
    pub(crate) fn on_exit(self: &Rc<Self>, process: Process, exit: &Exit) -> Option<Failure> {
        self.on_ending(process, failure(ending(exit)))
    }

    fn on_ending(self: &Rc<Self>, process: Process, mut failure: Failure) -> Option<Failure> {
        failure.node = Some(name_of(process.node).to_string());
        let Some(machine) = self.get(process.node) else {
            return Some(failure);
        };
        if !with(|kernel| kernel.is_alive(process)) {
            return None;
        }
        let policy = match failure.cause {
            // A program may clean up, and then let the signal end it.
            Cause::Exit(_) | Cause::Signal(SIGTERM)
                if machine.asked_to_stop.get() == Some(process) =>
            {
                self.kill(process.node);
                return None;
            }
            Cause::Exit(0) => machine.spec.on_exit,
            _ => machine.spec.on_error,
        };
        match policy {
            Policy::Fail => return Some(failure),
            Policy::Restart => self.fail_stop(&machine, &failure),
            Policy::Allow => self.kill(process.node),
        }
        // A program may well be meant to end, and start again, over and over.
        if !matches!(failure.cause, Cause::Exit(0)) {
            machine.note_crash(failure);
        }
        None
    }

    /// The run's failure, unless the node's policy allows this.
    pub(crate) fn on_panic(self: &Rc<Self>, process: Process, failure: Failure) -> Option<Failure> {
        let machine = self.get(process.node);
        let Some(machine) = machine.filter(|one| one.spec.on_panic != Policy::Fail) else {
            return Some(failure);
        };
        if machine.spec.on_panic == Policy::Restart {
            self.fail_stop(&machine, &failure);
        }
        machine.note_crash(failure);
        None
    }

    fn fail_stop(self: &Rc<Self>, machine: &Rc<Machine>, cause: &Failure) {
        self.journal.evidence().fail_stops += 1;
        let (node, why) = (machine.node, text::message(cause));
        (self.journal).note_step(format_args!("{node} stops, as its policy allows: {why}"));
        let hold = self.hold(machine);
        self.kill(node.id);
        let restart = async move {
            sleep(RESTART_DELAY).await;
            drop(hold);
        };
        let origin = Origin::Named("a restart".into());
        seedbed_kernel::spawn_urgent(test_process(), origin, restart).detach();
    }

    /// Entry points hold on to the run.
    pub(crate) fn close(&self) {
        self.is_closed.set(true);
        drop(self.machines.take());
    }
}
