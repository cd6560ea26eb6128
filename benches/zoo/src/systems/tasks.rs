//! One server, whose tasks share a cached register and a ring of jobs.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use datagram_rpc::{Endpoint, call};
use seedbed::check::{Linearizable, Model, workload};
use seedbed::proptest::prelude::*;
use seedbed::task::spawn_local;
use seedbed::time::sleep;
use seedbed::{Faults, Outcome, Result, Sim};
use serde::{Deserialize, Serialize};

const DATABASE_TRIP: Duration = Duration::from_micros(200);
const RING: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    /// A read fills the cache with what it fetched, though a write has come between.
    StaleFill,
    /// The ring does not grow when it is full.
    RingOverwrites,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Op {
    Read,
    Write(u64),
    Push(u64),
    Pop,
}

struct Specification;

impl Model for Specification {
    type State = VecDeque<u64>;
    type Op = Op;
    type Ret = Option<u64>;

    fn initial(&self) -> Self::State {
        VecDeque::new()
    }

    fn step(
        &self,
        state: &Self::State,
        op: &Op,
        ret: Option<&Self::Ret>,
    ) -> impl IntoIterator<Item = Self::State> {
        let (mut state, mut answer) = (state.clone(), None);
        match *op {
            Op::Read => answer = state.front().copied(),
            Op::Write(value) => state = [value].into(),
            Op::Push(value) => state.push_back(value),
            Op::Pop => answer = state.pop_front(),
        }
        ret.is_none_or(|ret| *ret == answer).then_some(state)
    }

    fn key(&self, op: &Op) -> impl Ord {
        matches!(op, Op::Push(_) | Op::Pop)
    }
}

#[derive(Default)]
struct Server {
    database: Cell<Option<u64>>,
    cache: Cell<Option<Option<u64>>>,
    writes: Cell<u64>,
    jobs: RefCell<VecDeque<u64>>,
}

impl Server {
    async fn handle(&self, op: Op, bug: Option<Bug>) -> Option<u64> {
        match op {
            Op::Read if self.cache.get().is_some() => return self.cache.get()?,
            Op::Read => {
                let (writes, value) = (self.writes.get(), self.database.get());
                sleep(DATABASE_TRIP).await;
                if writes == self.writes.get() || bug == Some(Bug::StaleFill) {
                    self.cache.set(Some(value));
                }
                return value;
            }
            Op::Write(value) => {
                self.database.set(Some(value));
                self.writes.update(|writes| writes + 1);
                self.cache.set(None);
            }
            Op::Push(job) => {
                let jobs = &mut *self.jobs.borrow_mut();
                if jobs.len() == RING && bug == Some(Bug::RingOverwrites) {
                    jobs.pop_front();
                }
                jobs.push_back(job);
            }
            Op::Pop => return self.jobs.borrow_mut().pop_front(),
        }
        None
    }
}

async fn serve(bug: Option<Bug>) -> Result {
    let (endpoint, server) = (Endpoint::server().await?, Rc::new(Server::default()));
    loop {
        let ((op, client), endpoint, server) =
            (endpoint.next().await?, endpoint.clone(), server.clone());
        spawn_local(async move { endpoint.answer(client, &server.handle(op, bug).await).await });
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let node = sim
        .node("server")
        .task(async move |_| serve(bug).await)
        .start()
        .await?;
    let ops = prop_oneof![
        Just(Op::Read),
        workload::unique().prop_map(Op::Write),
        workload::unique().prop_map(Op::Push),
        Just(Op::Pop),
    ];
    let workload = sim
        .workload(ops)
        .operations(60)
        .timeout(Duration::from_secs(60));
    let workload = workload.faults(Faults::on(node).slow_nodes().latency());
    let history = workload
        .run(async |_, op| call("server", &op).await.map(Outcome::Ok))
        .await?;
    history.check(Linearizable::new(Specification))
}
