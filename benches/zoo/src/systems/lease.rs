//! A lease server, two workers that take turns, and a store that fences off stale holders.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use datagram_rpc::call;
use seedbed::time::{Instant, sleep, timeout};
use seedbed::{Faults, Node, Result, Sim};
use seedbed_probe::always;

use super::{load, save};

const LEASE: Duration = Duration::from_millis(500);
/// How long a worker counts on a lease.
const TRUSTED: Duration = Duration::from_millis(400);
const RETRY: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    ExpiryByWallClock,
    NoWaitAfterRestart,
    CountedFromGrant,
    FenceNotDurable,
}

async fn server(bug: Option<Bug>) -> Result {
    let mut token: u64 = load().await?;
    let now = || (Instant::now(), SystemTime::now());
    // It may have granted one just before it stopped.
    let mut granted = (token > 0 && bug != Some(Bug::NoWaitAfterRestart)).then(now);
    datagram_rpc::serve(async |()| {
        let age = |(instant, wall): (Instant, SystemTime)| match bug {
            Some(Bug::ExpiryByWallClock) => wall.elapsed().unwrap_or_default(),
            _ => instant.elapsed(),
        };
        if granted.is_some_and(|granted| age(granted) < LEASE) {
            return Ok(None);
        }
        token += 1;
        save(&token).await?;
        granted = Some(now());
        Ok(Some(token))
    })
    .await
}

/// What the test sees, by true time.
#[derive(Default)]
struct Truth {
    trusted_until: BTreeMap<usize, Duration>,
    last_writer: u64,
}

async fn store(truth: &RefCell<Truth>, bug: Option<Bug>) -> Result {
    let mut fence: u64 = load().await?;
    datagram_rpc::serve(async |token: u64| {
        if token > fence && bug != Some(Bug::FenceNotDurable) {
            save(&token).await?;
        }
        fence = fence.max(token);
        if token == fence {
            let last = std::mem::replace(&mut truth.borrow_mut().last_writer, token);
            always!(last <= token, "writes-in-token-order");
        }
        Ok(())
    })
    .await
}

async fn worker(sim: &Sim, node: Node, truth: &RefCell<Truth>, bug: Option<Bug>) {
    loop {
        let asked = Instant::now();
        if let Ok(Ok(Some::<u64>(token))) = timeout(LEASE, call("server", &())).await {
            let end = if bug == Some(Bug::CountedFromGrant) {
                Instant::now()
            } else {
                asked
            } + TRUSTED;
            if Instant::now() < end {
                let until = &mut truth.borrow_mut().trusted_until;
                until.remove(&node.index());
                always!(
                    until.values().all(|other| *other <= sim.elapsed()),
                    "one-holder"
                );
                until.insert(node.index(), sim.elapsed() + (end - Instant::now()));
            }
            while Instant::now() < end {
                sleep(RETRY).await;
                let _ = timeout(RETRY, call::<()>("store", &token)).await;
            }
        }
        sleep(RETRY).await;
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let (truth, own) = (Rc::<RefCell<Truth>>::default(), sim.clone());
    let seen = truth.clone();
    let mut nodes = vec![
        sim.node("server")
            .task(async move |_| server(bug).await)
            .start()
            .await?,
        sim.node("store")
            .task(async move |_| store(&seen, bug).await)
            .start()
            .await?,
    ];
    let workers = sim
        .cluster("worker", 2)
        .task(async move |node| worker(&own, node, &truth, bug).await);
    nodes.extend(workers.start().await?.nodes());
    sim.require("one-holder");
    sim.require("writes-in-token-order");
    let faults = Faults::on(nodes)
        .kills()
        .pauses()
        .partitions()
        .clock_jumps()
        .latency();
    sim.run_faults(faults, Duration::from_secs(10)).await
}
