//! The claims that isolate one cost each.

use std::time::Duration;

use anyhow::{Result, ensure};
use seedbed::{Policy, Sim, Status};
use serde::{Deserialize, Serialize};

use crate::member;

pub const CALLS: u64 = 200_000;
pub const STARTS: u64 = 200;
pub const IDLE: Duration = Duration::from_secs(120);

const ETCD: &str = "../../target/servers/etcd-3.4.16/bin/etcd";
/// Long enough for an election.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Trial {
    Start,
    Starts,
    Calls,
    StartEtcd,
    IdleEtcd,
}

/// `dd` makes two calls for each byte.
async fn copy(sim: Sim, bytes: u64) -> seedbed::Result {
    let node = sim.node("dd").program("dd").on_exit(Policy::Allow);
    let node = node.args(|_| ["if=/dev/zero", "of=/dev/null", "bs=1"]);
    let node = node.args(move |_| [format!("count={bytes}")]);
    let node = node.start().await?;
    sim.stopped(node).await;
    assert!(sim.output(node).contains(&format!("{bytes}+0 records out")));
    Ok(())
}

async fn leave_etcd(sim: Sim, span: Duration) -> seedbed::Result {
    let cluster = sim.cluster("etcd", 3).program(ETCD).args(member::flags);
    let cluster = cluster.start().await?;
    seedbed::time::sleep(span).await;
    assert!(sim.output(cluster.node(0)).contains("elected leader"));
    Ok(())
}

#[seedbed::claim]
async fn start(sim: Sim) -> seedbed::Result {
    copy(sim, 0).await
}

#[seedbed::claim]
async fn calls(sim: Sim) -> seedbed::Result {
    copy(sim, CALLS / 2).await
}

#[seedbed::claim]
async fn start_etcd(sim: Sim) -> seedbed::Result {
    leave_etcd(sim, SETTLING).await
}

#[seedbed::claim]
async fn idle_etcd(sim: Sim) -> seedbed::Result {
    leave_etcd(sim, SETTLING + IDLE).await
}

impl Trial {
    pub fn cpu_seconds(&self) -> Result<f64> {
        apart::run(self).map(|((), seconds)| seconds)
    }

    pub fn run_here(&self) -> Result<()> {
        let claim = match self {
            Self::Start | Self::Starts => start(),
            Self::Calls => calls(),
            Self::StartEtcd => start_etcd(),
            Self::IdleEtcd => idle_etcd(),
        };
        // Seed 0 would be run twice.
        let runs = if matches!(self, Self::Starts) {
            STARTS
        } else {
            1
        };
        let verdict = claim.first_seed(1).runs(runs).run();
        ensure!(verdict.status() == Status::Passed, "{verdict}");
        Ok(())
    }
}
