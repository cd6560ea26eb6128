//! Reaching into a node from the test.

use std::pin::pin;

use futures::future::{Either, select};
use seedbed_kernel::{Origin, with};

use super::Node;
use crate::{Error, Result, Sim};

impl Sim {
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
        let (sim, origin) = (self.clone(), Origin::caller());
        async move {
            let process = with(|kernel| kernel.process(node.id));
            let task = seedbed_kernel::spawn(process, origin, future);
            match select(
                task,
                pin!(sim.until(|| !with(|kernel| kernel.is_alive(process)))),
            )
            .await
            {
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
        self.machine(node.id)
            .is_some_and(|machine| machine.is_running())
    }

    /// Waits until the program that is now on `node` has ended, however it ends.
    pub async fn stopped(&self, node: Node) {
        let process = with(|kernel| kernel.process(node.id));
        self.until(|| !with(|kernel| kernel.is_alive(process)))
            .await;
    }

    /// What `node` has written to its standard output and error, over all its starts: at least
    /// the last MiB. Only the Linux shim captures it.
    pub fn output(&self, node: Node) -> String {
        self.0.log.output_of(node.id)
    }
}
