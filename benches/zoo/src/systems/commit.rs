//! Two-phase commit: a coordinator and two participants, who ask after what stays in doubt.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use datagram_rpc::{Endpoint, call};
use seedbed::check::NoLostAck;
use seedbed::check::workload::unique;
use seedbed::task::spawn_local;
use seedbed::time::{sleep, timeout};
use seedbed::{Faults, Outcome, Result, Sim};
use seedbed_probe::always;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{load, save};

const PARTICIPANTS: [&str; 2] = ["participant-0", "participant-1"];
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    /// The coordinator tells the participants first, and writes its decision down afterwards.
    DecisionSavedLate,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Run(u64),
    Prepare(u64),
    Commit(u64),
    WasCommitted(u64),
    List,
}

async fn tell_all(request: &Request) -> bool {
    for participant in PARTICIPANTS {
        if !matches!(
            timeout(PATIENCE, call(participant, request)).await,
            Ok(Ok(()))
        ) {
            return false;
        }
    }
    true
}

/// It does one thing at a time, so what it has not committed when it is asked is aborted.
async fn coordinator(bug: Option<Bug>) -> Result {
    let mut committed: BTreeSet<u64> = load().await?;
    datagram_rpc::serve(async |request| match request {
        Request::Run(id) if tell_all(&Request::Prepare(id)).await => {
            committed.insert(id);
            if bug == Some(Bug::DecisionSavedLate) {
                tell_all(&Request::Commit(id)).await;
                save(&committed).await?;
            } else {
                save(&committed).await?;
                tell_all(&Request::Commit(id)).await;
            }
            Ok(true)
        }
        Request::WasCommitted(id) => Ok(committed.contains(&id)),
        _ => Ok(false),
    })
    .await
}

/// Each transaction's outcome, or `None` while it is in doubt.
type Outcomes = BTreeMap<u64, Option<bool>>;

/// The test's own record of what any participant has decided.
type Decisions = Rc<RefCell<BTreeMap<u64, bool>>>;

async fn decide(outcomes: &Mutex<Outcomes>, all: &Decisions, id: u64, outcome: bool) -> Result {
    let mut outcomes = outcomes.lock().await;
    outcomes.insert(id, Some(outcome));
    save(&*outcomes).await?;
    always!(
        *all.borrow_mut().entry(id).or_insert(outcome) == outcome,
        "one-outcome"
    );
    Ok(())
}

async fn participant(all: Decisions) -> Result {
    let outcomes = Rc::new(Mutex::new(load::<Outcomes>().await?));
    let (own, own_all) = (outcomes.clone(), all.clone());
    spawn_local(async move {
        loop {
            sleep(PATIENCE * 3).await;
            let known = own.lock().await.clone();
            for (id, _) in known.into_iter().filter(|(_, outcome)| outcome.is_none()) {
                if let Ok(Ok(outcome)) =
                    timeout(PATIENCE, call("coordinator", &Request::WasCommitted(id))).await
                {
                    decide(&own, &own_all, id, outcome)
                        .await
                        .expect("the disk works");
                }
            }
        }
    });
    let endpoint = Endpoint::server().await?;
    loop {
        let (request, client) = endpoint.next().await?;
        let mut committed: Option<Vec<u64>> = None;
        match request {
            Request::Prepare(id) => {
                let mut outcomes = outcomes.lock().await;
                outcomes.entry(id).or_default();
                save(&*outcomes).await?;
            }
            Request::Commit(id) => decide(&outcomes, &all, id, true).await?,
            _ => {
                let outcomes = outcomes.lock().await;
                committed = Some(
                    outcomes
                        .keys()
                        .copied()
                        .filter(|id| outcomes[id] == Some(true))
                        .collect(),
                );
            }
        }
        endpoint.answer(client, &committed).await?;
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let all = Decisions::default();
    let participants = sim
        .cluster("participant", 2)
        .task(async move |_| participant(all.clone()).await)
        .start()
        .await?;
    let leader = sim
        .node("coordinator")
        .task(async move |_| coordinator(bug).await)
        .start()
        .await?;
    let nodes = [participants.nodes(), vec![leader]].concat();
    let run = async |_: &mut (), id| -> Result<_> {
        let is_committed = call("coordinator", &Request::Run(id)).await?;
        Ok(if is_committed {
            Outcome::Ok(())
        } else {
            Outcome::Failed("aborted".into())
        })
    };
    let workload = sim.workload(unique()).operations(20).timeout(PATIENCE * 5);
    let history = workload
        .faults(Faults::on(nodes).kills().power_loss().partitions().pauses())
        .run(run)
        .await?;
    let list = async |node: seedbed::Node| call::<Vec<u64>>(node.name(), &Request::List).await;
    sim.quiesce(participants, list)
        .await?
        .check(&history, NoLostAck)
}
