//! What the server promises, checked on the simulator.

use std::io;
use std::time::Duration;

use seedbed::{Fault, Moment, Node, Policy, Sim};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::server::{PATIENCE, serve};

const SECOND: Duration = Duration::from_secs(1);

async fn start(sim: &Sim) -> seedbed::Result<Node> {
    let server = sim
        .node("chat")
        .task(async |_| serve("0.0.0.0:7000", "history".as_ref()).await);
    server
        .on_exit(Policy::Allow)
        .ready_on_port(7000)
        .start()
        .await
}

struct Client(BufReader<TcpStream>);

impl Client {
    async fn join() -> io::Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect("chat:7000").await?)))
    }

    async fn say(&mut self, line: &str) -> io::Result<()> {
        self.0.write_all(format!("{line}\n").as_bytes()).await
    }

    /// The lines that come before a second of silence, or the end.
    async fn hear(&mut self) -> Vec<String> {
        let (mut lines, mut heard) = ((&mut self.0).lines(), Vec::new());
        while let Ok(Ok(Some(line))) = timeout(SECOND, lines.next_line()).await {
            heard.push(line);
        }
        heard
    }
}

#[seedbed::test]
async fn everyone_hears_every_line_in_the_same_order(sim: Sim) -> seedbed::Result {
    start(&sim).await?;
    let mut clients = JoinSet::new();
    for name in ["a", "b", "c"] {
        clients.spawn(async move {
            let mut client = Client::join().await.unwrap();
            for number in 0..3 {
                client.say(&format!("{name}{number}")).await.unwrap();
            }
            client.hear().await
        });
    }
    let heard = clients.join_all().await;
    assert_eq!(heard[0].len(), 9);
    assert!(heard.iter().all(|lines| *lines == heard[0]), "{heard:?}");
    Ok(())
}

#[seedbed::test]
async fn a_line_that_was_heard_survives_power_loss(sim: Sim) -> seedbed::Result {
    let server = start(&sim).await?;
    let mut client = Client::join().await?;
    client.say("first").await?;
    assert_eq!(client.hear().await, ["first"]);

    // This line spans sectors, so the power can go with only some of it written.
    let long = "long ".repeat(300);
    let outage = sim
        .inject(
            Fault::power_loss(server)
                .after(Moment::Write)
                .lasting(SECOND),
        )
        .await?;
    client.say(&long).await?;
    outage.over().await;
    sleep(SECOND).await;

    let mut client = Client::join().await?;
    client.say("last").await?;
    let heard = client.hear().await;
    assert!(
        heard == ["first", "last"] || heard == ["first", &long, "last"],
        "{heard:?}"
    );
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn a_client_that_does_not_read_is_dropped_and_holds_nobody_up(sim: Sim) -> seedbed::Result {
    start(&sim).await?;
    let (mut deaf, mut talker) = (Client::join().await?, Client::join().await?);
    for _ in 0..4 {
        for _ in 0..50 {
            talker.say(&"x".repeat(4000)).await?;
        }
        assert_eq!(talker.hear().await.len(), 50);
    }
    sleep(PATIENCE).await;
    assert!(deaf.hear().await.len() < 200);
    Ok(())
}

#[seedbed::test]
async fn an_interrupt_stops_the_server_and_closes_its_connections(sim: Sim) -> seedbed::Result {
    let server = start(&sim).await?;
    let mut client = Client::join().await?;
    sleep(SECOND).await;
    sim.inject(Fault::signal(server, 2)).await?;
    assert!(client.0.fill_buf().await?.is_empty());
    sleep(SECOND).await;
    assert!(!sim.is_running(server));
    Ok(())
}
