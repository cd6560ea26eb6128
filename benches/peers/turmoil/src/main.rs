//! Does the named work on turmoil.

#[path = "../../shared/like_tokio.rs"]
mod like_tokio;
#[path = "../../shared/programs.rs"]
mod programs;
#[path = "../../shared/work.rs"]
mod work;

use std::sync::Arc;
use std::time::Duration;

use like_tokio::{append, send_to};
use tokio::task::{spawn, yield_now};
use tokio::time::sleep;
use turmoil::fs::shim::tokio::fs::File;
use turmoil::net::{TcpListener, TcpStream, UdpSocket};
use work::{LATENCY, Work};

fn main() -> turmoil::Result {
    let work = Work::named(&std::env::args().nth(1).unwrap_or_default());
    // A longer tick is faster. Messages arrive only on a tick, so with a network it can be no
    // longer than the longest latency.
    let tick = match work.nodes {
        1 => Duration::from_secs(1),
        _ => *LATENCY.end(),
    };
    for seed in 0..work.runs {
        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .simulation_duration(Duration::MAX)
            .tick_duration(tick)
            .min_message_latency(*LATENCY.start())
            .max_message_latency(*LATENCY.end())
            .build();
        let address = |index| sim.lookup(format!("node-{index}"));
        let nodes: Arc<[_]> = (0..work.nodes).map(address).collect();
        for (index, address) in nodes.iter().enumerate() {
            let program = programs::run(work, index, nodes.clone());
            sim.client(*address, async { Ok(program.await?) });
        }
        sim.run()?;
    }
    Ok(())
}
