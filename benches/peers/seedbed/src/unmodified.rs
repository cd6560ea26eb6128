//! The programs on real tokio, for process nodes.
#![expect(clippy::duplicate_mod, reason = "one source is built on two runtimes")]

#[path = "../../shared/like_tokio.rs"]
mod like_tokio;
#[path = "../../shared/programs.rs"]
pub mod programs;

use like_tokio::{append, send_to};
use tokio::fs::File;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::{spawn, yield_now};
use tokio::time::sleep;
