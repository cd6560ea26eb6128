//! A primary, and a backup that pulls its entries over TCP.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use datagram_rpc::call;
use seedbed::check::workload::unique;
use seedbed::net::{TcpListener, TcpStream};
use seedbed::task::spawn_local;
use seedbed::time::{sleep, timeout};
use seedbed::{Faults, Node, Outcome, Result, Sim};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    /// It waits for ever on a connection that the other side has forgotten.
    NoTimeout,
}

type Log = Rc<RefCell<Vec<u64>>>;

/// Appends a number if it is given one, and otherwise lists them.
async fn answer(log: Log) -> Result {
    datagram_rpc::serve(async |number: Option<u64>| {
        log.borrow_mut().extend(number);
        Ok(number.is_none().then(|| log.borrow().clone()))
    })
    .await
}

async fn ship(log: Log, mut stream: TcpStream) -> Result {
    loop {
        let next = stream.read_u64().await? as usize;
        sleep(PAUSE).await;
        let entries = log.borrow()[next..].to_vec();
        let words = [entries.len() as u64].into_iter().chain(entries);
        stream
            .write_all(&words.flat_map(u64::to_be_bytes).collect::<Vec<_>>())
            .await?;
    }
}

async fn primary() -> Result {
    let (log, listener) = (Log::default(), TcpListener::bind("0.0.0.0:1").await?);
    spawn_local(answer(log.clone()));
    loop {
        spawn_local(ship(log.clone(), listener.accept().await?.0));
    }
}

async fn follow(log: &Log, patience: Duration) -> Result {
    let mut stream = timeout(PAUSE * 5, TcpStream::connect("primary:1")).await??;
    loop {
        let fetch = async {
            let next = log.borrow().len() as u64;
            stream.write_u64(next).await?;
            for _ in 0..stream.read_u64().await? {
                let entry = stream.read_u64().await?;
                log.borrow_mut().push(entry);
            }
            Result::<()>::Ok(())
        };
        timeout(patience, fetch).await??;
    }
}

async fn backup(bug: Option<Bug>) {
    let log = Log::default();
    spawn_local(answer(log.clone()));
    let patience = if bug == Some(Bug::NoTimeout) {
        Duration::MAX
    } else {
        PAUSE * 5
    };
    loop {
        let _ = follow(&log, patience).await;
        sleep(PAUSE).await;
    }
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let nodes = [
        sim.node("primary")
            .task(async |_| primary().await)
            .start()
            .await?,
        sim.node("backup")
            .task(async move |_| backup(bug).await)
            .start()
            .await?,
    ];
    let faults = Faults::on(nodes)
        .partitions()
        .pauses()
        .resets()
        .half_open()
        .packet_loss();
    let workload = sim
        .workload(unique())
        .operations(20)
        .timeout(PAUSE * 3)
        .faults(faults);
    let history = workload
        .run(async |_, number| call::<()>("primary", &number).await.map(Outcome::Ok))
        .await?;
    let list = async |node: Node| call::<Vec<u64>>(node.name(), &()).await;
    let settled = sim
        .quiesce(nodes, list)
        .timeout(Duration::from_secs(10))
        .await?;
    settled.check(&history, seedbed::check::NoLostAck)
}
