//! What the nodes run. Each simulator supplies the names that `super` is asked for.
//!
//! A program ends only when it has done and checked all of its rounds.

use std::io::{ErrorKind, Result};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{File, TcpListener, TcpStream, UdpSocket, append, send_to, sleep, spawn, yield_now};
use crate::work::{Program, Work};

const PORT: u16 = 7000;
const OWN_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), PORT);
/// Long enough for every node to have bound its socket.
const START: Duration = Duration::from_millis(100);

pub async fn run(work: Work, index: usize, nodes: Arc<[IpAddr]>) -> Result<()> {
    let (rounds, others) = (work.rounds, work.nodes - 1);
    match work.program {
        Program::Yield(tasks) => in_tasks(tasks, |_| keep_yielding(rounds)).await,
        Program::Sleep(tasks) => in_tasks(tasks, |task| keep_sleeping(task, rounds)).await,
        Program::Echo if index == 0 => Box::pin(serve_echoes(others, rounds)).await,
        Program::Echo => Box::pin(ask_for_echoes(nodes[0], rounds)).await,
        Program::Gossip(period) => Box::pin(gossip(index, nodes, period, rounds)).await,
        Program::Append => Box::pin(keep_appending(rounds)).await,
        Program::Replicate if index == 0 => Box::pin(lead(others, rounds)).await,
        Program::Replicate => {
            Box::pin(async { echo(connect(nodes[0]).await?, rounds).await }).await
        }
        Program::Wait(tasks) => {
            (0..tasks).for_each(|_| drop(spawn(sleep(2 * START))));
            sleep(START).await;
            Ok(())
        }
        Program::Overwrite | Program::Restart => Err(ErrorKind::Unsupported.into()),
    }
}

async fn in_tasks<F>(count: u64, task: impl Fn(u64) -> F) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    for handle in Vec::from_iter((0..count).map(task).map(spawn)) {
        handle.await?;
    }
    Ok(())
}

async fn keep_yielding(rounds: u64) {
    for _ in 0..rounds {
        yield_now().await;
    }
}

async fn keep_sleeping(mut state: u64, rounds: u64) {
    for _ in 0..rounds {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        sleep(Duration::from_millis(1 + (state >> 33) % 100)).await;
    }
}

async fn connect(node: IpAddr) -> Result<TcpStream> {
    sleep(START).await;
    TcpStream::connect(SocketAddr::new(node, PORT)).await
}

async fn accept(count: usize) -> Result<Vec<TcpStream>> {
    let (listener, mut streams) = (TcpListener::bind(OWN_ADDRESS).await?, Vec::new());
    while streams.len() < count {
        streams.push(listener.accept().await?.0);
    }
    Ok(streams)
}

/// madsim sends nothing until a flush.
async fn write(stream: &mut TcpStream, message: &[u8; 64]) -> Result<()> {
    stream.write_all(message).await?;
    stream.flush().await
}

async fn expect(stream: &mut TcpStream, message: &[u8; 64]) -> Result<()> {
    let mut answer = [0; 64];
    stream.read_exact(&mut answer).await?;
    assert_eq!(answer, *message);
    Ok(())
}

async fn echo(mut stream: TcpStream, rounds: u64) -> Result<()> {
    let mut message = [0; 64];
    for _ in 0..rounds {
        stream.read_exact(&mut message).await?;
        write(&mut stream, &message).await?;
    }
    // turmoil stops a node's network when its program ends.
    sleep(START).await;
    Ok(())
}

async fn serve_echoes(clients: usize, rounds: u64) -> Result<()> {
    let streams = accept(clients).await?.into_iter();
    for handle in Vec::from_iter(streams.map(|stream| spawn(echo(stream, rounds)))) {
        handle.await??;
    }
    Ok(())
}

async fn ask_for_echoes(server: IpAddr, rounds: u64) -> Result<()> {
    let mut stream = connect(server).await?;
    for round in 0..rounds {
        write(&mut stream, &[round as u8; 64]).await?;
        expect(&mut stream, &[round as u8; 64]).await?;
    }
    Ok(())
}

async fn lead(followers: usize, rounds: u64) -> Result<()> {
    let mut streams = accept(followers).await?;
    for round in 0..rounds {
        for stream in &mut streams {
            write(stream, &[round as u8; 64]).await?;
        }
        for stream in &mut streams {
            expect(stream, &[round as u8; 64]).await?;
        }
    }
    Ok(())
}

/// In each round, every node is the target of exactly one other.
async fn gossip(index: usize, nodes: Arc<[IpAddr]>, period: u64, rounds: u64) -> Result<()> {
    let socket = Arc::new(UdpSocket::bind(OWN_ADDRESS).await?);
    let sender = socket.clone();
    let sending = spawn(async move {
        for round in 0..rounds as usize {
            sleep(Duration::from_millis(period)).await;
            let target = nodes[(index + 1 + round % (nodes.len() - 1)) % nodes.len()];
            send_to(&sender, &[round as u8; 64], (target, PORT).into()).await?;
        }
        Result::Ok(())
    });
    let mut message = [0; 64];
    for _ in 0..rounds {
        assert_eq!(socket.recv_from(&mut message).await?.0, 64);
    }
    sending.await?
}

async fn keep_appending(rounds: u64) -> Result<()> {
    let mut file = File::create("/log").await?;
    for round in 0..rounds {
        append(&mut file, round * 4096, &[round as u8; 4096]).await?;
        file.sync_all().await?;
    }
    assert_eq!(file.metadata().await?.len(), rounds * 4096);
    Ok(())
}
