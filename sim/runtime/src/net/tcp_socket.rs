//! TCP sockets that are not connections: those being set up, and those that listen.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use seedbed_kernel::{Address, Family, SocketType};

use super::lookup::first_that_works;
use super::socket::{Socket, ip, options};
use super::{TcpStream, ToSocketAddrs};

/// What tokio asks for.
const BACKLOG: u32 = 128;

/// A TCP socket whose options can be set before it connects or listens.
#[derive(Debug)]
pub struct TcpSocket(Socket);

impl TcpSocket {
    /// An IPv4 socket.
    pub fn new_v4() -> io::Result<Self> {
        Socket::new(Family::Ipv4, SocketType::Stream).map(Self)
    }

    /// An IPv6 socket.
    pub fn new_v6() -> io::Result<Self> {
        Socket::new(Family::Ipv6, SocketType::Stream).map(Self)
    }

    pub(super) fn for_address(address: SocketAddr) -> io::Result<Self> {
        Socket::new(Family::of(address), SocketType::Stream).map(Self)
    }

    options! {
        "SO_KEEPALIVE" keepalive set_keepalive keepalive: bool,
        "SO_REUSEADDR" reuseaddr set_reuseaddr reuse_address: bool,
        "SO_REUSEPORT" reuseport set_reuseport reuse_port: bool,
        "SO_LINGER" linger set_linger linger: Option<Duration>,
        "TCP_NODELAY" nodelay set_nodelay nodelay: bool,
    }

    /// Makes closing a reset.
    pub fn set_zero_linger(&self) -> io::Result<()> {
        self.set_linger(Some(Duration::ZERO))
    }

    /// Reads `SO_SNDBUF`.
    pub fn send_buffer_size(&self) -> io::Result<u32> {
        Ok(self.0.options()?.send_buffer() as u32)
    }

    /// Sets `SO_SNDBUF`, which Linux doubles.
    pub fn set_send_buffer_size(&self, size: u32) -> io::Result<()> {
        self.0.set(|options| options.set_send_buffer(size as usize))
    }

    /// Reads `SO_RCVBUF`.
    pub fn recv_buffer_size(&self) -> io::Result<u32> {
        Ok(self.0.options()?.recv_buffer() as u32)
    }

    /// Sets `SO_RCVBUF`, which Linux doubles.
    pub fn set_recv_buffer_size(&self, size: u32) -> io::Result<()> {
        self.0.set(|options| options.set_recv_buffer(size as usize))
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local().and_then(ip)
    }

    /// The pending error, which is then cleared.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }

    /// Gives it an address. Port 0 asks for any free port.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.0.bind(&Address::Ip(addr))
    }

    /// Connects to `addr`.
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        self.0.connect(&Address::Ip(addr)).await?;
        Ok(TcpStream(self.0))
    }

    /// Listens, and queues up to `backlog` connections.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog)?;
        Ok(TcpListener(self.0))
    }
}

/// A socket that takes TCP connections.
#[derive(Debug)]
pub struct TcpListener(Socket);

impl TcpListener {
    /// Listens on the first address of `addr` that is free, with `SO_REUSEADDR`.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        let listen = |address| async move {
            let socket = TcpSocket::for_address(address)?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        first_that_works(addr, listen).await
    }

    /// Waits for a connection, and gives the address that it came from.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        std::future::poll_fn(|cx| self.poll_accept(cx)).await
    }

    /// Polls for a connection.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.0
            .poll_accept(cx)?
            .map(|(socket, peer)| Ok((TcpStream(socket), ip(peer)?)))
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local().and_then(ip)
    }

    options! {
        "IP_TTL" ttl set_ttl ttl: u32,
    }
}
