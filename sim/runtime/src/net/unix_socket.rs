//! Unix sockets, whose paths are on the current node's disk. They work on every platform.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll};

use seedbed_kernel::{Address, Family, SocketType};

use super::socket::Socket;
use crate::path::{from_bytes, to_bytes};

/// The size of `sun_path`.
const MAX_ADDRESS: usize = 108;

/// The address of a Unix socket.
#[derive(Clone, Debug)]
pub struct SocketAddr {
    path: Option<PathBuf>,
    name: Option<Vec<u8>>,
}

impl SocketAddr {
    /// Whether the socket was never bound.
    pub fn is_unnamed(&self) -> bool {
        self.path.is_none() && self.name.is_none()
    }

    /// Its path, if it has one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Its name in the abstract namespace, if it has one.
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.name.as_deref()
    }
}

fn unix(address: Address) -> io::Result<SocketAddr> {
    let (path, name) = match address {
        Address::Path(path) => (Some(from_bytes(path).into()), None),
        Address::Abstract(name) => (None, Some(name)),
        Address::Unnamed | Address::Ip(_) => (None, None),
    };
    Ok(SocketAddr { path, name })
}

/// A path that starts with a zero byte is a name in the abstract namespace.
fn address(path: impl AsRef<Path>) -> io::Result<Address> {
    match &to_bytes(&path)[..] {
        [0, name @ ..] if name.len() < MAX_ADDRESS => Ok(Address::Abstract(name.to_vec())),
        bytes if bytes.len() < MAX_ADDRESS => Ok(Address::Path(bytes.to_vec())),
        _ => {
            let words = format!(
                "the path of a Unix socket must be shorter than {MAX_ADDRESS} bytes: {}",
                path.as_ref().display()
            );
            Err(io::Error::new(io::ErrorKind::InvalidInput, words))
        }
    }
}

fn bound(kind: SocketType, path: impl AsRef<Path>) -> io::Result<Socket> {
    let socket = Socket::new(Family::Unix, kind)?;
    socket.bind(&address(path)?)?;
    Ok(socket)
}

/// A connection between two Unix sockets.
#[derive(Debug)]
pub struct UnixStream(Socket);

super::stream::stream!(UnixStream, SocketAddr, unix);

impl UnixStream {
    /// Connects to the listener at `path`.
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let (address, socket) = (
            address(path)?,
            Socket::new(Family::Unix, SocketType::Stream)?,
        );
        socket.connect(&address).await?;
        Ok(Self(socket))
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        Ok(Socket::pair(SocketType::Stream)?.map(Self).into())
    }
}

/// A Unix socket that takes connections. Its file stays when it is dropped.
#[derive(Debug)]
pub struct UnixListener(Socket);

impl UnixListener {
    /// Listens at `path`, which must not exist.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = bound(SocketType::Stream, path)?;
        socket.listen(u32::MAX)?;
        Ok(Self(socket))
    }

    /// Waits for a connection, and gives the address that it came from.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        std::future::poll_fn(|cx| self.poll_accept(cx)).await
    }

    /// Polls for a connection.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        self.0
            .poll_accept(cx)?
            .map(|(socket, peer)| Ok((UnixStream(socket), unix(peer)?)))
    }

    /// The address that it listens at.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local().and_then(unix)
    }

    /// The pending error, which is then cleared.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }
}

/// A Unix socket that carries separate messages.
#[derive(Debug)]
pub struct UnixDatagram(Socket);

super::datagram::datagram!(UnixDatagram, SocketAddr, unix);

impl UnixDatagram {
    /// A socket at `path`, which must not exist.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        bound(SocketType::Datagram, path).map(Self)
    }

    /// A socket with no address.
    pub fn unbound() -> io::Result<Self> {
        Socket::new(Family::Unix, SocketType::Datagram).map(Self)
    }

    /// Two sockets that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        Ok(Socket::pair(SocketType::Datagram)?.map(Self).into())
    }

    /// Makes the socket at `path` the peer.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        let address = address(path)?;
        self.0.call(|kernel, id| kernel.connect(id, &address))
    }

    /// Sends a datagram to the socket at `target`.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = address(target)?;
        self.0.send(buf, Some(&target)).await
    }

    /// Sends a datagram to the socket at `target`, or fails with `WouldBlock`.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        self.0
            .try_send(&[IoSlice::new(buf)], Some(&address(target)?))
    }

    /// Ends one direction, or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.call(|kernel, id| kernel.shutdown(id, how))
    }
}
