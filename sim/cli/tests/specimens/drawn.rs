//! One failure for each thing that the report draws.

use std::cell::Cell;
use std::rc::Rc;

use seedbed::check::model::Register;
use seedbed::check::op::RegisterOp;
use seedbed::check::{Linearizable, workload};
use seedbed::net::UdpSocket;
use seedbed::time::{Duration, sleep};
use seedbed::{Error, Node, Outcome, Result, Sim};

const SECOND: Duration = Duration::from_secs(1);

#[seedbed::test(minimize_for = crate::AMPLE)]
async fn forgetful_register_is_linearizable(sim: Sim) -> Result {
    let forget = async |(): &mut (), _: RegisterOp| {
        sleep(Duration::from_millis(300)).await;
        Outcome::Ok(None)
    };
    let operations = sim.workload(workload::register()).operations(10);
    let history = operations.run(forget).await?;
    history.check(Linearizable::new(Register::new()))
}

#[seedbed::test(minimize_for = Duration::ZERO)]
async fn load_recovers(sim: Sim) -> Result {
    let is_up = Rc::new(Cell::new(true));
    let seen = is_up.clone();
    let request =
        async move |_| -> Result { seen.get().then_some(()).ok_or(Error::violation("down", "")) };
    let load = sim.load(10, SECOND, request)?;
    sleep(Duration::from_millis(8_600)).await;
    let idle = sim.node("idle").task(crate::store::idle).start().await?;
    sim.inject(seedbed::Fault::kill(idle)).await?;
    is_up.set(false);
    load.recovers(0.9, 2 * SECOND).await
}

async fn listen(_: Node) -> Result {
    let socket = UdpSocket::bind("0.0.0.0:1").await?;
    loop {
        socket.recv(&mut [0]).await?;
    }
}

async fn send(to: &str, times: u32) -> Result {
    let socket = UdpSocket::bind("0.0.0.0:0").await?;
    for _ in 0..times {
        sleep(Duration::from_millis(1)).await;
        socket.send_to(&[0], to).await?;
    }
    Ok(())
}

/// The victim hears from the culprit alone, while two bystanders talk.
#[seedbed::test(minimize_for = Duration::ZERO)]
async fn bystanders_are_not_causes(sim: Sim) -> Result {
    let fall = async |_| -> Result {
        let socket = UdpSocket::bind("0.0.0.0:1").await?;
        socket.recv(&mut [0]).await?;
        panic!("struck");
    };
    let strike = async |_| -> Result {
        sleep(SECOND).await;
        send("victim:1", 1).await?;
        std::future::pending().await
    };
    let talk = async |_| send("hearer:1", u32::MAX).await;
    sim.node("victim").task(fall).start().await?;
    sim.node("hearer").task(listen).start().await?;
    sim.node("talker").task(talk).start().await?;
    sim.node("culprit").task(strike).start().await?;
    std::future::pending().await
}

/// A race is decided within the first second, and shows only in the fifth.
#[seedbed::test(minimize_for = crate::AMPLE)]
async fn race_is_won_by_the_first(sim: Sim) -> Result {
    race(sim, 20).await
}

/// The same, with more events after it than a timeline keeps.
#[seedbed::test(minimize_for = crate::AMPLE)]
async fn early_race_has_a_long_sequel(sim: Sim) -> Result {
    race(sim, 1_700).await
}

async fn race(sim: Sim, later_sends: u32) -> Result {
    let socket = UdpSocket::bind("0.0.0.0:1").await?;
    let racer = async move |node: Node| -> Result {
        sleep(SECOND).await;
        let socket = UdpSocket::bind("0.0.0.0:0").await?;
        socket.send_to(node.name().as_bytes(), "test:1").await?;
        sleep(SECOND).await;
        send("test:1", later_sends).await?;
        std::future::pending().await
    };
    sim.cluster("racer", 2).task(racer).start().await?;
    let mut winner = [0; 7];
    socket.recv(&mut winner).await?;
    sleep(4 * SECOND).await;
    assert_eq!(&winner, b"racer-0");
    Ok(())
}

/// Over a million events: each round has two polls, a send, a delivery and a receipt.
#[seedbed::test(minimize_for = Duration::ZERO)]
async fn long_run_ends_well(sim: Sim) -> Result {
    sim.node("hearer").task(listen).start().await?;
    send("hearer:1", 250_000).await?;
    Err(Error::violation("too-long", "it went on and on"))
}

#[seedbed::test(minimize_for = Duration::ZERO)]
async fn queue_never_fills(sim: Sim) -> Result {
    sim.invariant("has-room", |sim| sim.states("right digits").is_empty());
    let fill = async |_| {
        seedbed_probe::state!("right digits", 9);
        std::future::pending::<()>().await;
    };
    sim.node("queue").task(fill).start().await.map(drop)
}

/// Its known bug also shows in a way that nobody expects.
#[seedbed::test(expect = "wrong-sum")]
async fn tolerated_bug_has_a_side_effect(sim: Sim) -> Result {
    assert!(sim.setting("is calm", [true, false]));
    Err(Error::violation("wrong-sum", "it was 5"))
}
