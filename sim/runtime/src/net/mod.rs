//! Sockets on the current node's simulated network.

mod datagram;
mod lookup;
mod socket;
mod stream;
mod tcp_socket;
mod tcp_stream;
mod udp;
mod unix_socket;

pub use lookup::{ToSocketAddrs, lookup_host};
pub use tcp_socket::{TcpListener, TcpSocket};
pub use tcp_stream::TcpStream;
pub use udp::UdpSocket;
pub use unix_socket::{UnixDatagram, UnixListener, UnixStream};

/// The halves of a [`TcpStream`].
pub mod tcp {
    pub use super::tcp_stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
}

/// The halves of a [`UnixStream`], and Unix addresses.
pub mod unix {
    pub use super::unix_socket::{
        OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, SocketAddr, WriteHalf,
    };
}
