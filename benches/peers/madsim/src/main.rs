//! Does the named work on madsim. Build it with `--cfg madsim`.

#[path = "../../shared/programs.rs"]
mod programs;
#[path = "../../shared/work.rs"]
mod work;

use std::io::Result;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use madsim::fs::File;
use madsim::net::{TcpListener, TcpStream, UdpSocket};
use madsim::runtime::Runtime;
use madsim::task::{spawn, yield_now};
use madsim::time::sleep;
use work::{LATENCY, Work};

async fn send_to(socket: &UdpSocket, bytes: &[u8], target: SocketAddr) -> Result<()> {
    socket.send_to(target, bytes).await
}

async fn append(file: &mut File, end: u64, bytes: &[u8]) -> Result<()> {
    file.write_all_at(bytes, end).await
}

fn run(work: Work, seed: u64) -> Result<()> {
    let mut config = madsim::Config::default();
    config.net.send_latency = *LATENCY.start()..*LATENCY.end();
    let runtime = Runtime::with_seed_and_config(seed, config);
    let address = |index| IpAddr::V4(Ipv4Addr::from_bits(0x0a00_0001 + index as u32));
    let nodes: Arc<[_]> = (0..work.nodes).map(address).collect();
    let start = |(index, address): (usize, &IpAddr)| {
        let node = runtime.create_node().ip(*address).build();
        node.spawn(programs::run(work, index, nodes.clone()))
    };
    let programs: Vec<_> = nodes.iter().enumerate().map(start).collect();
    runtime.block_on(async {
        for program in programs {
            program.await??;
        }
        Ok(())
    })
}

fn main() -> Result<()> {
    let work = Work::named(&std::env::args().nth(1).unwrap_or_default());
    // As `#[madsim::test]` does, each seed gets a thread.
    (0..work.runs).try_for_each(|seed| {
        let thread = std::thread::spawn(move || run(work, seed));
        thread.join().expect("the run does not panic")
    })
}
