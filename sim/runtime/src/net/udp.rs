//! UDP.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::task::{Context, Poll};

use seedbed_kernel::{Address, Family, SocketType};

use super::ToSocketAddrs;
use super::lookup::{first, first_that_works, literal};
use super::socket::{Socket, ip, options};

/// A UDP socket.
#[derive(Debug)]
pub struct UdpSocket(Socket);

super::datagram::datagram!(UdpSocket, SocketAddr, ip);

impl UdpSocket {
    /// Binds to the first address of `addr` that is free.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        let bind = |address| async move {
            let socket = Socket::new(Family::of(address), SocketType::Datagram)?;
            socket.bind(&Address::Ip(address))?;
            Ok(Self(socket))
        };
        first_that_works(addr, bind).await
    }

    /// Makes `addr` the peer: the default target, and the only sender that is heard.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        first_that_works(addr, |address| async move {
            self.0.connect(&Address::Ip(address)).await
        })
        .await
    }

    /// Sends a datagram to the first address of `addr`.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        let target = Address::Ip(match literal(&addr) {
            Some(target) => target,
            // Boxed, or every sender would hold room for a lookup.
            None => Box::pin(first(addr)).await?,
        });
        poll_fn(|cx| self.0.poll_send(cx, &[IoSlice::new(buf)], Some(&target))).await
    }

    /// Polls to send a datagram to `target`.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0
            .poll_send(cx, &[IoSlice::new(buf)], Some(&Address::Ip(target)))
    }

    /// Sends a datagram to `target`.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.0
            .try_send(&[IoSlice::new(buf)], Some(&Address::Ip(target)))
    }

    options! {
        "SO_BROADCAST" broadcast set_broadcast broadcast: bool,
        "IP_TTL" ttl set_ttl ttl: u32,
    }
}
