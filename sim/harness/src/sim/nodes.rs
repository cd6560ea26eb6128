//! Reaching into a node from the test. Its disk is reached past its faults, whether or not it is up.

use std::path::Path;
use std::pin::pin;

use futures::future::{Either, select};
use seedbed_kernel::{NodeId, Origin, with};

use super::handle::Sim;
use crate::error::{Error, Result};
use crate::node::{self, handle::Node};

impl Sim {
    /// Waits until the [`ready`](crate::Builder::ready) check of each node succeeds, as after a
    /// restart. A node without one only gets to run until it first waits.
    pub async fn wait_until_ready(&self, nodes: impl IntoIterator<Item = Node>) -> Result {
        node::wait_until_ready(&self.nodes, nodes).await
    }

    /// Runs `future` as a task on `node`, with that node's sockets, disk and clocks.
    ///
    /// # Errors
    /// If the node is down, or goes down first.
    #[track_caller]
    pub fn run_on<F: Future + 'static>(
        &self,
        node: Node,
        future: F,
    ) -> impl Future<Output = Result<F::Output>> + use<F> {
        let (nodes, origin) = (self.nodes.clone(), Origin::caller());
        async move {
            nodes.get(node.id).inspect(|one| one.is_used.set(true));
            let process = with(|kernel| kernel.process(node.id));
            let task = seedbed_kernel::spawn(process, origin, future);
            let stop = nodes.until(|| !with(|kernel| kernel.is_alive(process)));
            match select(task, pin!(stop)).await {
                Either::Left((output, _)) => Ok(output),
                Either::Right(_) => Err(Error::violation(
                    "node-down",
                    format!("{node} went down before the task ended"),
                )),
            }
        }
    }

    /// Whether the program on `node` is alive, even if paused.
    pub fn is_running(&self, node: Node) -> bool {
        self.nodes.get(node.id).is_some_and(|one| one.is_running())
    }

    /// Waits until the program that is now on `node` has ended, however it ends.
    pub async fn stopped(&self, node: Node) {
        let process = with(|kernel| kernel.process(node.id));
        let has_ended = || !with(|kernel| kernel.is_alive(process));
        self.nodes.until(has_ended).await;
    }

    /// Cuts the power of `node` for good, and takes it out of its cluster.
    pub fn remove(&self, node: Node) {
        let machine = self.nodes.get(node.id);
        if machine.is_some_and(|machine| !machine.is_removed.replace(true)) {
            self.journal.note_step(format_args!("remove {node}"));
            self.nodes.power_off(node.id);
        }
    }

    /// What `node` has written to its standard output and error, over all its starts: at least
    /// the last MiB. Only the Linux shim captures it.
    pub fn output(&self, node: Node) -> String {
        self.journal.log.output_of(node.id)
    }

    /// Puts a file, and the folders above it, durably on the disk of `node`.
    pub fn write_file(
        &self,
        node: Node,
        path: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
    ) -> Result {
        node::write_file(node.id, path.as_ref(), contents.as_ref())
    }

    /// The bytes of a file on `node`, synced or not.
    pub fn read_file(&self, node: Node, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        node::read_file(node.id, path.as_ref())
    }

    /// The names in a folder on `node`, sorted.
    pub fn list_files(&self, node: Node, folder: impl AsRef<Path>) -> Result<Vec<String>> {
        node::list_files(node.id, folder.as_ref())
    }

    /// Like [`Builder::copy_from_host`](crate::Builder::copy_from_host), for the test's own node.
    pub fn copy_from_host(&self, path: impl AsRef<Path>) -> Result {
        let package_dir = self.nodes.package_dir;
        node::copy_from_host(&self.journal, package_dir, NodeId::TEST, path.as_ref())
    }
}
