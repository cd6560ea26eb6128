//! TCP connections.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::lookup::first_that_works;
use super::socket::{Socket, ip, options};
use super::{TcpSocket, ToSocketAddrs};

/// A TCP connection. Dropping it closes it, with a reset if data is unread.
#[derive(Debug)]
pub struct TcpStream(pub(super) Socket);

super::stream::stream!(TcpStream, SocketAddr, ip);

impl TcpStream {
    /// Connects to the first address of `addr` that answers.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        first_that_works(addr, |address| async move {
            TcpSocket::for_address(address)?.connect(address).await
        })
        .await
    }

    options! {
        "TCP_NODELAY" nodelay set_nodelay nodelay: bool,
        "SO_LINGER" linger set_linger linger: Option<Duration>,
        "IP_TTL" ttl set_ttl ttl: u32,
    }

    /// Makes closing a reset.
    pub fn set_zero_linger(&self) -> io::Result<()> {
        self.set_linger(Some(Duration::ZERO))
    }
}
