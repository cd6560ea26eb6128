//! Runs each node of the echo work alone, one after another, against peers that answer at once.
//! No simulator that runs real tokio can take less time.

mod calls;
#[path = "../../shared/like_tokio.rs"]
mod like_tokio;
#[path = "../../shared/programs.rs"]
mod programs;
#[expect(dead_code, reason = "the latency is for the simulators")]
#[path = "../../shared/work.rs"]
mod work;

use std::net::Ipv4Addr;

use like_tokio::{append, send_to};
use tokio::fs::File;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::{spawn, yield_now};
use tokio::time::sleep;
use work::Work;

fn main() -> std::io::Result<()> {
    let work = Work::named("tcp-unmodified");
    for index in 0..work.nodes {
        calls::begin_node(index == 0);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let program = programs::run(work, index, [Ipv4Addr::LOCALHOST.into()].into());
        runtime.enable_all().build()?.block_on(program)?;
    }
    Ok(())
}
