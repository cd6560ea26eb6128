//! A node that upgrades its data in stages, and after a restart takes up the one that it was in.

use std::time::Duration;

use seedbed::time::sleep;
use seedbed::{Faults, Result, Sim};
use seedbed_probe::{always, state};
use serde::{Deserialize, Serialize};

use super::{load, save};

const STAGES: [&str; 4] = ["copy", "verify", "switch", "clean up"];
const STAGE_TAKES: Duration = Duration::from_millis(40);
const BETWEEN_UPGRADES: Duration = Duration::from_millis(600);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    /// Each interrupted stage leaves a lock, and the table has room for one too few.
    LockTableTooSmall,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The stage that is under way.
    stage: Option<usize>,
    /// The stages of this upgrade that were interrupted.
    locks: Vec<usize>,
}

async fn upgrade(bug: Option<Bug>) -> Result {
    let room = STAGES.len() - usize::from(bug == Some(Bug::LockTableTooSmall));
    let mut progress: Progress = load().await?;
    let interrupted = progress
        .stage
        .filter(|stage| !progress.locks.contains(stage));
    progress.locks.extend(interrupted);
    always!(progress.locks.len() <= room, "locks-fit");
    loop {
        for (stage, name) in STAGES.iter().enumerate().skip(progress.stage.unwrap_or(0)) {
            progress.stage = Some(stage);
            save(&progress).await?;
            state!(
                "upgrade",
                format_args!("{}, locks {:?}", *name, progress.locks)
            );
            sleep(STAGE_TAKES).await;
        }
        progress = Progress::default();
        save(&progress).await?;
        sleep(BETWEEN_UPGRADES).await;
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let node = sim
        .node("node")
        .task(async move |_| upgrade(bug).await)
        .start()
        .await?;
    sim.require("locks-fit");
    sim.run_faults(
        Faults::on(node).kills().power_loss().pauses(),
        Duration::from_secs(10),
    )
    .await
}
