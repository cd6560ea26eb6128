//! Lamport's Paxos on three acceptors, one instance for each slot. The clients are the proposers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use datagram_rpc::Endpoint;
use seedbed::check::workload::unique;
use seedbed::time::timeout;
use seedbed::{Faults, Node, Outcome, Result, Sim};
use serde::{Deserialize, Serialize};

use super::{all_true, load, save};

const MAJORITY: usize = 2;
const RESEND_AFTER: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    RepliesCountedTwice,
    PromiseForgotten,
}

/// A prepare, or with a value an accept.
#[derive(Serialize, Deserialize)]
struct Request {
    slot: u64,
    ballot: u64,
    value: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Slot {
    promised: u64,
    /// The ballot and its value.
    accepted: Option<(u64, u64)>,
}

async fn acceptor(node: Node, bug: Option<Bug>) -> Result {
    let mut slots: BTreeMap<u64, Slot> = load().await?;
    datagram_rpc::serve(
        async |Request {
                   slot,
                   ballot,
                   value,
               }| {
            let known = slots.entry(slot).or_default();
            if ballot < known.promised {
                return Ok(None);
            }
            known.promised = ballot;
            known.accepted = value.map(|value| (ballot, value)).or(known.accepted);
            let accepted = known.accepted;
            if value.is_some() || bug != Some(Bug::PromiseForgotten) {
                save(&slots).await?;
            }
            Ok(Some((node.index(), accepted)))
        },
    )
    .await
}

struct Proposers {
    acceptors: Vec<Node>,
    ballots: Cell<u64>,
    decided: RefCell<BTreeMap<u64, u64>>,
    bug: Option<Bug>,
}

impl Proposers {
    /// What a majority had accepted, or `None` if one of them has promised a higher ballot.
    async fn round(&self, request: Request) -> Result<Option<Vec<Option<(u64, u64)>>>> {
        let endpoint = Endpoint::client().await?;
        let (mut voters, mut accepted) = (Vec::new(), Vec::new());
        loop {
            for node in self
                .acceptors
                .iter()
                .filter(|node| !voters.contains(&node.index()))
            {
                endpoint.ask(node.name(), &request).await?;
            }
            while let Ok(answer) = timeout(RESEND_AFTER, endpoint.next::<Option<_>>()).await {
                let Some((voter, vote)) = answer?.0 else {
                    return Ok(None);
                };
                if self.bug == Some(Bug::RepliesCountedTwice) || !voters.contains(&voter) {
                    voters.push(voter);
                    accepted.push(vote);
                }
                if voters.len() >= MAJORITY {
                    return Ok(Some(accepted));
                }
            }
        }
    }

    /// Returns whether the value that was decided agrees with every earlier decision.
    async fn propose(&self, own: u64) -> Result<Outcome<bool>> {
        self.ballots.update(|ballot| ballot + 1);
        let (slot, ballot) = (self.decided.borrow().len() as u64, self.ballots.get());
        let Some(votes) = self
            .round(Request {
                slot,
                ballot,
                value: None,
            })
            .await?
        else {
            return Ok(Outcome::Failed("outbid".into()));
        };
        let value = votes
            .into_iter()
            .flatten()
            .max()
            .map_or(own, |(_, value)| value);
        Ok(
            match self
                .round(Request {
                    slot,
                    ballot,
                    value: Some(value),
                })
                .await?
            {
                Some(_) => {
                    Outcome::Ok(*self.decided.borrow_mut().entry(slot).or_insert(value) == value)
                }
                None => Outcome::Unknown("outbid".into()),
            },
        )
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let cluster = sim
        .cluster("acceptor", 3)
        .task(async move |node| acceptor(node, bug).await)
        .start()
        .await?;
    let proposers = Proposers {
        acceptors: cluster.nodes(),
        ballots: 0.into(),
        decided: RefCell::default(),
        bug,
    };
    let history = sim
        .workload(unique())
        .operations(40)
        .timeout(Duration::from_millis(500))
        .faults(
            Faults::on(cluster)
                .kills()
                .partitions()
                .packet_loss()
                .duplication()
                .reordering(),
        )
        .run(async move |_, value| proposers.propose(value).await)
        .await?;
    history.check(all_true("one-decision"))
}
