//! A node's life: starting it, holding it down, and its program's own endings.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{Exit, NodeId, NodeState, Origin, Process, with};

use super::builder::{Entry, Policy, Spec};
use super::{Node, intern};
use crate::run::halt::exit_failure;
use crate::run::report::Failure;
use crate::{Error, Result, Sim, platform, time};

const RESTART_DELAY: Duration = Duration::from_millis(100);
const MAX_NAME_BYTES: usize = 63;

pub(crate) struct Machine {
    pub(crate) node: Node,
    pub(super) spec: Rc<Spec>,
    /// Which entry point it starts next.
    version: Cell<usize>,
    /// How many faults keep it down.
    holds: Cell<usize>,
    /// The life that has been told to stop, whose ending is no failure.
    pub(crate) asked_to_stop: Cell<Option<Process>>,
    pub(crate) removed: Cell<bool>,
}

impl Machine {
    pub(crate) fn zone(&self) -> Option<&str> {
        let zones = &self.spec.zones;
        Some(&zones[self.node.index.checked_rem(zones.len())?])
    }

    pub(crate) fn is_running(&self) -> bool {
        with(|kernel| kernel.state(self.node.id)) == NodeState::Running
    }

    pub(crate) fn version_named(&self, name: &str) -> Option<usize> {
        self.spec
            .entries
            .iter()
            .position(|(version, _)| version == name)
    }

    pub(crate) fn set_version(&self, version: usize) {
        self.version.set(version);
    }
}

/// Keeps a node from starting. Dropping the last one starts it.
pub(crate) struct Hold(Sim, Rc<Machine>);

impl Hold {
    pub(crate) fn new(sim: &Sim, machine: &Rc<Machine>) -> Self {
        machine.holds.update(|holds| holds + 1);
        Self(sim.clone(), machine.clone())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Self(sim, machine) = self;
        machine.holds.update(|holds| holds - 1);
        let may_start = machine.holds.get() == 0 && !machine.removed.get() && !sim.0.closed.get();
        if may_start && let Err(error) = sim.boot(machine.node) {
            sim.fail(error.into());
        }
    }
}

impl Sim {
    pub(crate) fn machine(&self, node: NodeId) -> Option<Rc<Machine>> {
        self.0.machines.borrow().get(&node).cloned()
    }

    pub(super) fn add_machine(
        &self,
        name: &str,
        index: usize,
        peers: &'static str,
        spec: &Rc<Spec>,
    ) -> Result<Node> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        let is_host_name = name.starts_with(char::is_alphabetic) && name.chars().all(is_plain);
        if !is_host_name || name.len() > MAX_NAME_BYTES || name == "localhost" {
            let rule = "begin with a letter, and use at most 63 letters, digits, `-`, `.` and `_`";
            return Err(Error::misuse(format!(
                "{name:?} cannot be a node's host name: {rule}"
            )));
        }
        let id = with(|kernel| kernel.add_node(name));
        let id =
            id.ok_or_else(|| Error::misuse(format!("there is already a node called {name}")))?;
        if let Some(cores) = spec.cores.and_then(NonZeroUsize::new) {
            with(|kernel| kernel.set_cores(id, cores));
        }
        with(|kernel| {
            // A disk is only made when it is first needed.
            if spec.tears_bytes || spec.sync_keeps_name {
                let disk = kernel.disk_settings(id);
                (disk.tears_bytes, disk.sync_keeps_name) = (spec.tears_bytes, spec.sync_keeps_name);
            }
        });
        let node = Node {
            id,
            name: intern(name),
            index,
            peers,
        };
        let machine = Machine {
            node,
            spec: spec.clone(),
            version: Cell::new(0),
            holds: Cell::new(0),
            asked_to_stop: Cell::new(None),
            removed: Cell::new(false),
        };
        self.furnish(&machine)?;
        self.0.machines.borrow_mut().insert(id, Rc::new(machine));
        Ok(node)
    }

    /// Puts on a blank disk what the node starts with.
    pub(crate) fn furnish(&self, machine: &Machine) -> Result {
        machine
            .spec
            .host_paths
            .iter()
            .try_for_each(|path| self.copy_host_path(machine.node.id, path))?;
        machine
            .spec
            .files
            .iter()
            .try_for_each(|(path, contents)| self.write_file(machine.node, path, contents))
    }

    /// Starts the node's program afresh.
    pub(super) fn boot(&self, node: Node) -> Result {
        let Some(machine) = self.machine(node.id) else {
            return Ok(());
        };
        let (process, spec) = (with(|kernel| kernel.start(node.id)), &machine.spec);
        self.0.changes.notify_waiters();
        match spec
            .entries
            .get(machine.version.get())
            .map(|(_, entry)| entry.clone())
        {
            None => Ok(()),
            Some(Entry::Task(entry)) => {
                let (sim, entry) = (self.clone(), entry(node));
                let program = async move {
                    let failure = match entry.await {
                        Ok(()) => sim.on_exit(process, &Exit::Code(0)),
                        Err(error) => sim.on_ending(process, |spec| spec.on_error, error.into()),
                    };
                    failure.into_iter().for_each(|failure| sim.fail(failure));
                };
                seedbed_kernel::spawn(process, Origin::Named("the entry point".into()), program)
                    .detach();
                Ok(())
            }
            Some(Entry::Process(main)) => {
                let args = [node.name.into()]
                    .into_iter()
                    .chain(spec.args.iter().flat_map(|args| args(node)));
                let env = spec.env.iter().flat_map(|env| env(node));
                platform::start_process(process, args.collect(), env.collect(), main).map_err(
                    |reason| {
                        Error::violation(
                            crate::run::report::ENVIRONMENT,
                            format!("{node}: {reason}"),
                        )
                    },
                )
            }
        }
    }

    pub(crate) fn kill(&self, node: NodeId) {
        platform::before_stop(node);
        with(|kernel| kernel.kill(node));
        self.0.changes.notify_waiters();
    }

    pub(crate) fn power_off(&self, node: NodeId) {
        platform::before_stop(node);
        with(|kernel| kernel.power_off(node));
        self.0.changes.notify_waiters();
    }

    /// Cuts the power of `node` for good, and takes it out of its cluster.
    pub fn remove(&self, node: Node) {
        if self
            .machine(node.id)
            .is_some_and(|machine| !machine.removed.replace(true))
        {
            self.note_step(format_args!("remove {node}"));
            self.power_off(node.id);
        }
    }

    pub(crate) fn on_exit(&self, process: Process, exit: &Exit) -> Option<Failure> {
        let policy = |spec: &Spec| {
            if *exit == Exit::Code(0) {
                spec.on_exit
            } else {
                spec.on_error
            }
        };
        self.on_ending(process, policy, exit_failure(exit))
    }

    fn on_ending(
        &self,
        process: Process,
        policy: impl Fn(&Spec) -> Policy,
        failure: Failure,
    ) -> Option<Failure> {
        let failure = failure.on(process.node);
        let Some(machine) = self.machine(process.node) else {
            return Some(failure);
        };
        if !with(|kernel| kernel.is_alive(process)) {
            return None;
        }
        let was_asked = machine.asked_to_stop.get() == Some(process) && failure.is("exit");
        match if was_asked {
            Policy::Allow
        } else {
            policy(&machine.spec)
        } {
            Policy::Fail => return Some(failure),
            Policy::Restart => self.fail_stop(&machine, &failure),
            Policy::Allow => self.kill(process.node),
        }
        None
    }

    pub(crate) fn on_panic(&self, process: Process, failure: Failure) -> Option<Failure> {
        let failure = failure.on(process.node);
        match self
            .machine(process.node)
            .map(|machine| (machine.spec.on_panic, machine))
        {
            None | Some((Policy::Fail, _)) => return Some(failure),
            Some((Policy::Restart, machine)) => self.fail_stop(&machine, &failure),
            Some((Policy::Allow, _)) => {}
        }
        None
    }

    fn fail_stop(&self, machine: &Rc<Machine>, cause: &Failure) {
        self.0.evidence.borrow_mut().fail_stops += 1;
        self.note_step(format_args!(
            "{} stops, as its policy allows: {}",
            machine.node, cause.message
        ));
        let hold = Hold::new(self, machine);
        self.kill(machine.node.id);
        let restart = async move {
            time::sleep(RESTART_DELAY).await;
            drop(hold);
        };
        seedbed_kernel::spawn_urgent(
            self.test_process(),
            Origin::Named("a restart".into()),
            restart,
        )
        .detach();
    }
}
