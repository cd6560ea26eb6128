//! A set of numbers on openraft. What it acknowledges must be in a majority of the logs, and stay.

mod log;
mod machine;
mod server;
mod wire;

use std::io::Cursor;
use std::rc::Rc;

use seedbed::check::NoLostAck;
use seedbed::proptest::prelude::any;
use seedbed::{Error, Faults, Node, Outcome, Result, Sim};

use wire::{Connection, Request};

openraft::declare_raft_types!(pub Numbers: D = u32, R = ());

/// Gives the node that leads or may know who does, if this one does not lead.
async fn add_at(node: Node, number: u32) -> Result<std::result::Result<(), Option<usize>>> {
    let request = Request::Add(number);
    Ok(Connection::to(node.name()).ask(&request).await?)
}

async fn numbers(node: Node) -> std::io::Result<Vec<u32>> {
    Connection::to(node.name()).ask(&Request::List).await
}

/// How many logs have ever held `number`, which is at least how many hold it now.
fn copies(sim: &Sim, nodes: &[Node], number: u32) -> usize {
    let payload = log::payload_text(number);
    let holds = |log: Vec<u8>| String::from_utf8_lossy(&log).contains(&payload);
    let logs = nodes
        .iter()
        .flat_map(|node| sim.read_file(*node, log::PATH));
    logs.map(holds).filter(|held| *held).count()
}

#[seedbed::claim]
pub async fn openraft_commits_only_on_a_majority(sim: Sim) -> Result {
    let voters = sim.setting("voters", [3, 5, 7]);
    commits_only_on_a_majority(sim, voters).await
}

#[seedbed::claim]
pub async fn five_voters_commit_only_on_a_majority(sim: Sim) -> Result {
    commits_only_on_a_majority(sim, 5).await
}

async fn commits_only_on_a_majority(sim: Sim, voters: usize) -> Result {
    let cluster = sim
        .cluster("raft", voters)
        .process(server::main)
        .args(|node| [node.name(), node.peers()])
        .ready_on_port(wire::PORT)
        .start()
        .await?;
    let (observer, nodes) = (sim.clone(), Rc::<[Node]>::from(cluster.nodes()));
    let add = async move |asked: &mut usize, number| -> Result<_> {
        for _ in 0..2 {
            match add_at(nodes[*asked], number).await? {
                Ok(()) => return Ok(Outcome::Ok(copies(&observer, &nodes, number))),
                Err(leader) => *asked = leader.unwrap_or((*asked + 1) % voters),
            }
        }
        // A leader that is deposed also answers so, and its entry may yet commit.
        Ok(Outcome::Unknown("no leader took it".into()))
    };
    let faults = Faults::on(&cluster).partitions().latency().packet_loss();
    let history = sim
        .workload(any::<u32>())
        .clients(8, move |process| process as usize % voters)
        .operations(400)
        .faults(faults.pauses().power_loss())
        .run(add)
        .await?;
    for (index, entry) in history.iter().enumerate() {
        if let Some(copies) = entry.outcome.ok().filter(|copies| **copies <= voters / 2) {
            let words =
                format!("#{index} was acknowledged while {copies} of {voters} logs held it");
            return Err(Error::violation("commit-without-quorum", words));
        }
    }
    let settled = sim.quiesce(&cluster, numbers).await?;
    settled.check(&history, NoLostAck)
}
