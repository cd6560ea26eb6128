//! Waiting for nodes to be of use.

use std::time::Duration;

use humantime::format_duration;

use super::Node;
use crate::time::{sleep, timeout};
use crate::{Error, Result, Sim};

const DEADLINE: Duration = Duration::from_secs(60);
const ATTEMPT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

impl Sim {
    /// Waits until the [`ready`](crate::Builder::ready) check of each node succeeds, as after a
    /// restart. A node without one only gets to run until it first waits.
    pub async fn wait_until_ready(&self, nodes: impl IntoIterator<Item = Node>) -> Result {
        let _calm = self.calm();
        // Time moves only once every task waits.
        sleep(Duration::from_micros(1)).await;
        let deadline = self.elapsed() + DEADLINE;
        for node in nodes {
            let Some(check) = self
                .machine(node.id)
                .and_then(|machine| machine.spec.ready.clone())
            else {
                continue;
            };
            let mut pause = FIRST_PAUSE;
            loop {
                let last = match timeout(ATTEMPT, self.with_real_tokio(check(node))).await {
                    Ok(Ok(())) => break,
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => format!("no answer in {}", format_duration(ATTEMPT)),
                };
                if self.elapsed() >= deadline {
                    let words = format!(
                        "{node} was not ready after {}: {last}",
                        format_duration(DEADLINE)
                    );
                    return Err(Error::violation("not-ready", words));
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
        Ok(())
    }
}
