//! Failures with several nodes, logs and lost messages, for the report to explain.

use seedbed::check::model::Register;
use seedbed::check::op::RegisterOp;
use seedbed::check::{ExactlyOnce, Linearizable, workload};
use seedbed::net::UdpSocket;
use seedbed::time::{Duration, sleep};
use seedbed::{Error, Faults, Node, Outcome, Result, Sim};

const PATIENCE: Duration = Duration::from_millis(200);

/// Sends a number, and gives the answer. 0 stands for none.
async fn ask(node: &str, number: u64) -> Result<u64> {
    let (socket, mut answer) = (UdpSocket::bind("0.0.0.0:0").await?, [0; 8]);
    socket.send_to(&number.to_le_bytes(), (node, 1)).await?;
    socket.recv(&mut answer).await?;
    Ok(u64::from_le_bytes(answer))
}

/// The primary passes each write on, and does not wait to hear that it arrived.
async fn hold_a_copy(node: Node) -> Result {
    let (socket, mut held, mut asked) = (UdpSocket::bind("0.0.0.0:1").await?, [0; 8], [0; 8]);
    loop {
        let (_, from) = socket.recv_from(&mut asked).await?;
        let is_write = asked != [0; 8];
        if is_write {
            held = asked;
            tracing::info!("\u{1b}[32mholds\u{1b}[0m {}", u64::from_le_bytes(held));
        }
        if is_write && node.name() == "primary" {
            socket.send_to(&held, "backup:1").await?;
            sleep(Duration::from_millis(50)).await;
        }
        if from.port() != 1 {
            socket.send_to(&held, from).await?;
        }
    }
}

#[seedbed::test(minimize_for = crate::AMPLE)]
async fn backup_reads_are_fresh(sim: Sim) -> Result {
    sim.node("primary").task(hold_a_copy).start().await?;
    let backup = sim.node("backup").task(hold_a_copy).start().await?;
    let call = async |(): &mut (), op| -> Result<_> {
        Ok(Outcome::Ok(match op {
            RegisterOp::Write(value) => ask("primary", value).await.map(|_| None)?,
            _ => Some(ask("backup", 0).await?).filter(|held| *held != 0),
        }))
    };
    let workload = sim.workload(workload::register()).clients(1, |_| ());
    let workload = workload.operations(20).timeout(PATIENCE);
    let history = workload
        .faults(Faults::on(backup).partitions())
        .run(call)
        .await?;
    history.check(Linearizable::new(Register::new()))
}

/// The first attempt is posted and never answered, and so is its retry posted too.
#[seedbed::test(minimize_for = crate::AMPLE)]
async fn retried_posting_counts_once(sim: Sim) -> Result {
    let posted = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let (node, books) = (sim.node("books").task(crate::store::idle), posted.clone());
    let node = node.start().await?;
    let post = async move |(): &mut (), id: u64| {
        let is_first = !books.borrow().contains(&id);
        books.borrow_mut().push(id);
        sleep(if is_first { 2 * PATIENCE } else { PATIENCE / 2 }).await;
        Outcome::Ok(())
    };
    let workload = sim
        .workload(workload::unique())
        .operations(3)
        .timeout(PATIENCE);
    let history = workload.retry_unknown(1).run(post).await?;
    let read = async |_| Ok::<_, Error>(posted.borrow().clone());
    sim.quiesce(node, read).await?.check(&history, ExactlyOnce)
}
