//! The programs on Seedbed's own API, for task nodes.

#[path = "../../shared/like_tokio.rs"]
mod like_tokio;
#[path = "../../shared/programs.rs"]
pub mod programs;

use like_tokio::{append, send_to};
use seedbed::fs::File;
use seedbed::net::{TcpListener, TcpStream, UdpSocket};
use seedbed::task::{spawn, yield_now};
use seedbed::time::sleep;
