//! Describing nodes before they start.

use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::process::{ExitCode, Termination};
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::Exit;
use seedbed_runtime::net::TcpStream;

use super::cluster::Cluster;
use super::handle::Sim;
use crate::error::{Ending, Result};
use crate::node::handle::{Node, Peers};
use crate::node::spec::{Entry, ForNode, Policy, Spec, node_fn};
use crate::node::wait_until_ready;

/// As many as glibc's `cpu_set_t` holds.
const MAX_CORES: usize = 1024;

/// Describes a [`Node`], or every node of a [`Cluster`].
///
/// Without an entry point, a node is an idle machine for [`Sim::run_on`].
#[must_use = "nothing runs until `start` is awaited"]
pub struct Builder<T> {
    sim: Sim,
    name: String,
    count: usize,
    version: String,
    spec: Spec,
    makes: PhantomData<T>,
}

impl<T> std::fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut builder = f.debug_struct("Builder");
        builder.field("name", &self.name).finish_non_exhaustive()
    }
}

fn owned_args<A: IntoIterator<Item: AsRef<OsStr>>>(
    args: impl Fn(Node) -> A + 'static,
) -> ForNode<OsString> {
    Box::new(move |node| Vec::from_iter(args(node).into_iter().map(|arg| arg.as_ref().into())))
}

impl Sim {
    /// Begins to describe one node.
    pub fn node(&self, name: impl Into<String>) -> Builder<Node> {
        Builder::new(self, name.into(), 1)
    }

    /// Begins to describe `count` nodes, called `name-0`, `name-1` and so on.
    pub fn cluster(&self, name: impl Into<String>, count: usize) -> Builder<Cluster> {
        Builder::new(self, name.into(), count)
    }
}

impl<T> Builder<T> {
    fn new(sim: &Sim, name: String, count: usize) -> Self {
        Self {
            sim: sim.clone(),
            name,
            count,
            version: String::new(),
            spec: Spec::default(),
            makes: PhantomData,
        }
    }

    fn entry(mut self, entry: Entry) -> Self {
        self.spec.entries.push((self.version.clone(), entry));
        self
    }

    /// Runs `entry` as an async task at each start. It uses Seedbed's [`net`](crate::net),
    /// [`fs`](crate::fs) and [`time`](crate::time), directly or through the tokio drop-in.
    pub fn task<R: Ending>(self, entry: impl AsyncFn(Node) -> R + 'static) -> Self {
        self.entry(Entry::Task(node_fn(entry)))
    }

    /// Runs `main` as a program at each start, with its own threads, statics and descriptors.
    /// It can use real tokio, std and C libraries.
    pub fn process<R: Termination>(self, main: impl Fn() -> R + 'static) -> Self {
        if let Err(why) = crate::host::vet_captures(&main) {
            self.sim
                .journal
                .fail(self.sim.journal.misuse(why).failure());
        }
        self.entry(Entry::Process(Rc::new(move || {
            // No thread is held in Seedbed's code, so `main` must not be inlined into this.
            let status = std::hint::black_box(&main as &dyn Fn() -> R)().report();
            Exit::Code(
                (0..=u8::MAX)
                    .find(|code| ExitCode::from(*code) == status)
                    .map_or(1, i32::from),
            )
        })))
    }

    /// Runs an executable at each start, with any children that it starts: static or dynamic, in
    /// any language. A bare name is looked up on the test's `PATH`, and a relative path starts at
    /// the package's folder. It can read the host's installed files, and writes to the node's disk.
    ///
    /// The node ends when this first process does, so it must not put itself in the background.
    pub fn program(self, path: impl AsRef<OsStr>) -> Self {
        self.entry(Entry::Program(path.as_ref().into()))
    }

    /// Runs a slow step, such as `initdb`, once for all runs, which begin with the disk that it
    /// leaves. Steps run in order, in a simulation of their own, with the node's files and
    /// environment, and each must exit with 0. They run again when any of that, or a program, changes.
    pub fn prepare<A>(mut self, path: impl AsRef<OsStr>, args: impl Fn(Node) -> A + 'static) -> Self
    where
        A: IntoIterator<Item: AsRef<OsStr>>,
    {
        (self.spec.preparations).push((path.as_ref().into(), owned_args(args)));
        self
    }

    /// Names the next entry point, for [`Fault::version_change`](crate::Fault::version_change). Nodes
    /// begin with the first that was given.
    pub fn version(self, name: impl Into<String>) -> Self {
        Self {
            version: name.into(),
            ..self
        }
    }

    /// Adds to the arguments of a process or a program. A process's own name is the node's, and a
    /// program's is its path.
    pub fn args<A>(mut self, args: impl Fn(Node) -> A + 'static) -> Self
    where
        A: IntoIterator<Item: AsRef<OsStr>>,
    {
        self.spec.args.push(owned_args(args));
        self
    }

    /// Adds to the environment of a process or a program, which inherits nothing from the host.
    pub fn env<E, K, V>(mut self, variables: impl Fn(Node) -> E + 'static) -> Self
    where
        E: IntoIterator<Item = (K, V)>,
        K: AsRef<OsStr>,
        V: AsRef<OsStr>,
    {
        let owned = |(name, value): (K, V)| (name.as_ref().into(), value.as_ref().into());
        self.spec.env.push(Box::new(move |node| {
            variables(node).into_iter().map(owned).collect()
        }));
        self
    }

    /// Puts a file, and the folders above it, durably on each node's disk before its first start.
    pub fn file(mut self, path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        self.spec.files.push((path.into(), contents.into()));
        self
    }

    /// Copies a file or folder of the host to the same path on each node's disk. A relative path
    /// starts at the package's folder on the host, and at the root on the node.
    pub fn copy_from_host(mut self, path: impl Into<PathBuf>) -> Self {
        self.spec.host_paths.push(path.into());
        self
    }

    /// Lets power loss tear a write at any byte. By default a 512-byte sector is written whole.
    pub fn torn_bytes(mut self) -> Self {
        self.spec.tears_bytes = true;
        self
    }

    /// Makes syncing a file make its name durable too, as ext4 does. By default, as in POSIX, that
    /// takes a sync of its directory.
    pub fn sync_keeps_name(mut self) -> Self {
        self.spec.sync_keeps_name = true;
        self
    }

    /// How many cores each node has: two by default.
    pub fn cores(mut self, cores: usize) -> Self {
        self.spec.cores = Some(cores);
        self
    }

    /// Deals the nodes out among zones, which [`Target::zone`](crate::Target::zone) fails together.
    pub fn zones(mut self, zones: impl IntoIterator<Item: Into<String>>) -> Self {
        self.spec.zones = zones.into_iter().map(Into::into).collect();
        self
    }

    /// Has `start` wait until `check` succeeds for each node. It runs on the test's node, again
    /// and again, and the run fails as `not-ready` after a simulated minute.
    pub fn ready<R: Ending>(mut self, check: impl AsyncFn(Node) -> R + 'static) -> Self {
        self.spec.ready = Some(node_fn(check));
        self
    }

    /// A [`ready`](Self::ready) check that connects to a TCP port.
    pub fn ready_on_port(self, port: u16) -> Self {
        self.ready(async move |node| TcpStream::connect((node.ip(), port)).await.map(drop))
    }

    /// The policy for a program that ends successfully.
    pub fn on_exit(mut self, policy: Policy) -> Self {
        self.spec.on_exit = policy;
        self
    }

    /// The policy for a program that returns an error, exits with a status other than 0, or aborts.
    pub fn on_error(mut self, policy: Policy) -> Self {
        self.spec.on_error = policy;
        self
    }

    /// The policy for a panic in any task or thread, and for a crash of a program's child.
    pub fn on_panic(mut self, policy: Policy) -> Self {
        self.spec.on_panic = policy;
        self
    }

    /// Fails the run as `slow-stop` if the program is still running `limit` after a
    /// [graceful stop](crate::Fault::graceful_stop) began. By default it is killed after 30
    /// seconds, and the verdict says so.
    pub fn must_stop_within(mut self, limit: Duration) -> Self {
        self.spec.must_stop_within = Some(limit);
        self
    }

    fn mistake(&self) -> Option<String> {
        let Spec {
            entries,
            args,
            env,
            cores,
            ..
        } = &self.spec;
        let has = |name: &String| entries.iter().filter(|(own, _)| own == name).count();
        let has_process = entries
            .iter()
            .any(|(_, entry)| !matches!(entry, Entry::Task(_)));
        let unused_env = if self.spec.preparations.is_empty() {
            env.len()
        } else {
            0
        };
        Some(if entries.iter().any(|(version, _)| has(version) > 1) {
            "it has two entry points; give each its own `version`".into()
        } else if !self.version.is_empty() && has(&self.version) == 0 {
            format!("no entry point follows `version({:?})`", self.version)
        } else if !has_process && args.len() + unused_env > 0 {
            "only a process node or a program has `args` and `env`; a task can capture its settings"
                .into()
        } else if cores.is_some_and(|cores| !(1..=MAX_CORES).contains(&cores)) {
            format!("a node has from 1 to {MAX_CORES} cores")
        } else if self.count == 0 {
            "it has no nodes".into()
        } else {
            return None;
        })
    }

    fn check(&self) -> Result {
        let refusal = |why| {
            self.sim
                .journal
                .misuse(format!("cannot start {}: {why}", self.name))
        };
        self.mistake().map(refusal).map_or(Ok(()), Err)
    }
}

impl Builder<Node> {
    /// Starts the node, and waits until it is ready.
    pub async fn start(self) -> Result<Node> {
        self.check()?;
        let (nodes, peers) = (
            &self.sim.nodes,
            Peers::new(std::slice::from_ref(&self.name)),
        );
        let machine = nodes.add(&self.name, 0, peers, &Rc::new(self.spec))?;
        nodes.boot(&machine)?;
        wait_until_ready(nodes, [machine.node]).await?;
        Ok(machine.node)
    }
}

impl Builder<Cluster> {
    /// Starts the nodes, and waits until all are ready.
    pub async fn start(self) -> Result<Cluster> {
        self.check()?;
        let cluster = Cluster::new(self.sim, &self.name, Rc::new(self.spec));
        cluster.grow(self.count).await?;
        Ok(cluster)
    }
}
