//! A real Redis under kills, power loss and partitions. `examples/servers.sh` runs these.

use std::io;

use seedbed::check::{NoLostAck, workload::unique};
use seedbed::net::TcpStream;
use seedbed::{Faults, Node, Outcome, Result, Sim};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

type Reply = Lines<BufReader<TcpStream>>;

async fn next_line(reply: &mut Reply) -> io::Result<String> {
    match reply
        .next_line()
        .await?
        .ok_or(io::ErrorKind::UnexpectedEof)?
    {
        error if error.starts_with('-') => Err(io::Error::other(error)),
        line => Ok(line),
    }
}

/// Gives the first line of the reply, and the rest.
async fn ask(command: &str) -> io::Result<(String, Reply)> {
    let mut stream = TcpStream::connect("redis:6379").await?;
    stream
        .write_all(format!("{command}\r\n").as_bytes())
        .await?;
    let mut reply = BufReader::new(stream).lines();
    Ok((next_line(&mut reply).await?, reply))
}

async fn members(_: Node) -> Result<Vec<u64>> {
    let ((count, mut reply), mut members) = (ask("SORT numbers ALPHA").await?, Vec::new());
    for _ in 0..count[1..].parse()? {
        let _length = next_line(&mut reply).await?;
        let member = next_line(&mut reply).await?;
        // The log has no checksums, so Redis can load a torn, unacknowledged write with its zeros.
        if !member.ends_with('\0') {
            members.push(member.parse()?);
        }
    }
    Ok(members)
}

async fn no_acknowledged_write_is_lost(sim: Sim, appendfsync: &'static str) -> Result {
    let redis = sim
        .node("redis")
        .program("redis-server")
        .args(|_| ["--protected-mode", "no", "--appendonly", "yes"])
        .args(move |_| ["--appendfsync", appendfsync])
        // Power loss can leave zeros at the end of the log. By default Redis then refuses to start.
        .args(|_| ["--aof-load-corrupt-tail-max-size", "65536"])
        .ready(async |_| ask("PING").await.map(drop))
        .start()
        .await?;
    let add = async |_: &mut (), number| {
        ask(&format!("SADD numbers {number}"))
            .await
            .map(|_| Outcome::Ok(()))
    };
    let faults = Faults::on(redis).kills().power_loss().partitions();
    let history = sim.workload(unique()).faults(faults).run(add).await?;
    sim.quiesce(redis, members)
        .await?
        .check(&history, NoLostAck)
}

#[seedbed::test(runs = 20)]
#[ignore = "needs Redis: see examples/servers.sh"]
async fn with_appendfsync_always_no_write_is_lost(sim: Sim) -> Result {
    no_acknowledged_write_is_lost(sim, "always").await
}

#[seedbed::test(expect = "lost-ack")]
#[ignore = "needs Redis: see examples/servers.sh"]
async fn with_appendfsync_everysec_a_write_is_lost(sim: Sim) -> Result {
    no_acknowledged_write_is_lost(sim, "everysec").await
}
