//! Programs that trust connections and names too far.

use std::io;

use seedbed::net::{TcpListener, TcpStream, lookup_host};
use seedbed::time::timeout;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

twins! {
    reset: a_pooled_connection_serves_a_request(),
    half_open: a_subscriber_notices_that_it_was_dropped(),
    bandwidth: a_download_that_makes_progress_finishes(),
    name_failure: a_client_starts(),
    name_change: a_client_follows_its_service(),
}

const DOWNLOAD: usize = 200_000;

/// Sends as many bytes as each request asks for.
async fn serve(_: Node) -> io::Result<()> {
    async fn attend(mut client: TcpStream) -> io::Result<()> {
        loop {
            let len = client.read_u32().await?;
            client.write_all(&vec![0; len as usize]).await?;
        }
    }
    let listener = TcpListener::bind("0.0.0.0:80").await?;
    loop {
        seedbed::task::spawn(attend(listener.accept().await?.0));
    }
}

async fn server(trial: &Trial, name: &str) -> Result<Node> {
    trial
        .sim
        .node(name)
        .task(serve)
        .ready_on_port(80)
        .start()
        .await
}

async fn request(stream: &mut TcpStream) -> io::Result<u8> {
    stream.write_u32(1).await?;
    stream.read_u8().await
}

/// A connection that has served one request, and `fault` on its server after that.
async fn connection(trial: &Trial, fault: fn(Node) -> Fault) -> Result<TcpStream> {
    let server = server(trial, "server").await?;
    let mut stream = TcpStream::connect("server:80").await?;
    request(&mut stream).await?;
    trial.strike(fault(server)).await?;
    Ok(stream)
}

/// The twin connects again.
async fn a_pooled_connection_serves_a_request(trial: Trial) -> Result {
    let mut answer = request(&mut connection(&trial, Fault::reset).await?).await;
    if answer.is_err() && trial.careful {
        answer = request(&mut TcpStream::connect("server:80").await?).await;
    }
    promise(answer.is_ok(), "the request failed")
}

/// The twin sends a heartbeat, and does not just listen.
async fn a_subscriber_notices_that_it_was_dropped(trial: Trial) -> Result {
    let mut stream = connection(&trial, Fault::half_open).await?;
    if trial.careful {
        stream.write_u32(0).await?;
    }
    let noticed = timeout(600 * SECOND, stream.read_u8()).await.is_ok();
    promise(
        noticed || request(&mut stream).await.is_ok(),
        "it waited on a dead connection",
    )
}

/// The twin limits the time between reads, and not the time of the whole.
async fn a_download_that_makes_progress_finishes(trial: Trial) -> Result {
    let mut stream = connection(&trial, |server| Fault::bandwidth(server, 20_000)).await?;
    stream.write_u32(DOWNLOAD as u32).await?;
    let mut buffer = vec![0; DOWNLOAD];
    for piece in buffer.chunks_mut(if trial.careful { 1000 } else { DOWNLOAD }) {
        promise(
            timeout(5 * SECOND, stream.read_exact(piece)).await.is_ok(),
            "it gave up on a live download",
        )?;
    }
    Ok(())
}

/// The twin tries the lookup again.
async fn a_client_starts(trial: Trial) -> Result {
    server(&trial, "server").await?;
    let client = trial.node("client").await?;
    trial
        .strike(Fault::name_failure(client).lasting(3 * SECOND))
        .await?;
    for _ in 0..if trial.careful { 10 } else { 1 } {
        if trial
            .sim
            .run_on(client, TcpStream::connect("server:80"))
            .await?
            .is_ok()
        {
            return Ok(());
        }
        sleep(SECOND).await;
    }
    promise(false, "it never connected")
}

/// The twin looks the name up each time.
async fn a_client_follows_its_service(trial: Trial) -> Result {
    let (old, new) = (server(&trial, "old").await?, server(&trial, "new").await?);
    trial.sim.point_name("service", [old.ip()]);
    let cached: Vec<_> = lookup_host("service:80").await?.collect();
    let current = if trial.faulty { new } else { old };
    trial.sim.point_name("service", [current.ip()]);
    let stream = if trial.careful {
        TcpStream::connect("service:80").await
    } else {
        TcpStream::connect(&cached[..]).await
    };
    promise(
        stream?.peer_addr()?.ip() == current.ip(),
        "it went to the old address",
    )
}
