//! A kernel socket that closes when it is dropped, and turns "not yet" into a wait.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll};

use seedbed_kernel::{
    Address, Errno, Family, Kernel, Readiness, Received, RecvMode, SocketId, SocketOptions,
    SocketType, try_with, with,
};
use tokio::io::{Interest, ReadBuf, Ready};

/// As in tokio, a task whose socket is always ready yields after this many calls.
const BUDGET: u8 = 128;

#[derive(Debug)]
pub(super) struct Socket {
    id: SocketId,
    calls_without_waiting: AtomicU8,
}

/// The address of an IP socket.
#[inline(always)]
pub(super) fn ip(address: Address) -> io::Result<SocketAddr> {
    Ok(address.ip().ok_or(Errno::EAFNOSUPPORT)?)
}

#[inline(always)]
fn recv_into(
    kernel: &mut Kernel,
    id: SocketId,
    buf: &mut ReadBuf<'_>,
    mode: RecvMode,
) -> Result<Received, Errno> {
    kernel.recv(id, buf.remaining(), mode, |bytes| buf.put_slice(bytes))
}

impl Socket {
    fn of(id: SocketId) -> Self {
        Self {
            id,
            calls_without_waiting: AtomicU8::new(0),
        }
    }

    pub(super) fn new(family: Family, kind: SocketType) -> io::Result<Self> {
        Ok(Self::of(with(|kernel| {
            kernel.socket(kernel.current_process(), family, kind)
        })?))
    }

    pub(super) fn pair(kind: SocketType) -> io::Result<[Self; 2]> {
        Ok(with(|kernel| kernel.socket_pair(kernel.current_process(), kind))?.map(Self::of))
    }

    pub(super) fn call<T>(
        &self,
        call: impl FnOnce(&mut Kernel, SocketId) -> Result<T, Errno>,
    ) -> io::Result<T> {
        Ok(with(|kernel| call(kernel, self.id))?)
    }

    #[inline(always)]
    fn poll<T>(
        &self,
        cx: &mut Context<'_>,
        interest: Readiness,
        what: &'static str,
        call: impl FnOnce(&mut Kernel) -> Result<T, Errno>,
    ) -> Poll<io::Result<T>> {
        let calls = self.calls_without_waiting.load(Relaxed);
        self.calls_without_waiting.store(0, Relaxed);
        if calls == BUDGET {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        with(|kernel| match call(kernel) {
            Err(Errno::EAGAIN) => {
                kernel.watch(self.id, interest, cx.waker());
                kernel.waits_for(what);
                Poll::Pending
            }
            result => {
                self.calls_without_waiting.store(calls + 1, Relaxed);
                Poll::Ready(result.map_err(Into::into))
            }
        })
    }

    pub(super) fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
    ) -> Poll<io::Result<Ready>> {
        let (reads, writes) = (interest.is_readable(), interest.is_writable());
        let conditions = [
            (reads, Readiness::READABLE, Ready::READABLE),
            (
                reads,
                Readiness::READ_CLOSED | Readiness::HANGUP,
                Ready::READ_CLOSED,
            ),
            (writes, Readiness::WRITABLE, Ready::WRITABLE),
            (writes, Readiness::HANGUP, Ready::WRITE_CLOSED),
            (interest.is_error(), Readiness::ERROR, Ready::ERROR),
        ];
        let asked = || conditions.iter().filter(|(wanted, ..)| *wanted);
        let watched = asked().fold(Readiness::NONE, |all, (_, condition, _)| all | *condition);
        self.poll(cx, watched, "a socket to be ready", |kernel| {
            let now = kernel.readiness(self.id);
            let met = asked().filter(|(_, condition, _)| now.intersects(*condition));
            met.map(|(.., ready)| *ready)
                .reduce(|all, ready| all | ready)
                .ok_or(Errno::EAGAIN)
        })
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        poll_fn(|cx| self.poll_ready(cx, interest)).await
    }

    pub(super) fn bind(&self, address: &Address) -> io::Result<()> {
        self.call(|kernel, id| kernel.bind(id, address))
    }

    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.call(|kernel, id| kernel.listen(id, backlog as usize))
    }

    pub(super) fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(Self, Address)>> {
        let accepted = self.poll(
            cx,
            Readiness::READABLE,
            "a connection to accept",
            |kernel| kernel.accept(self.id),
        );
        accepted.map_ok(|(id, peer)| (Self::of(id), peer))
    }

    pub(super) async fn connect(&self, address: &Address) -> io::Result<()> {
        match with(|kernel| kernel.connect(self.id, address)) {
            Err(Errno::EINPROGRESS) => {}
            result => return Ok(result?),
        }
        let outcome = |kernel: &mut Kernel| match kernel.take_socket_error(self.id)? {
            Some(error) => Err(error),
            None if kernel.readiness(self.id) == Readiness::NONE => Err(Errno::EAGAIN),
            None => Ok(()),
        };
        poll_fn(|cx| {
            self.poll(
                cx,
                Readiness::WRITABLE,
                "a TCP connection to be made",
                outcome,
            )
        })
        .await
    }

    /// Like [`poll_recv`](Self::poll_recv), without the large answer that a stream has no use for.
    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
        mode: RecvMode,
    ) -> Poll<io::Result<usize>> {
        self.poll(cx, Readiness::READABLE, "data on a socket", |kernel| {
            kernel.read(self.id, buf.remaining(), mode, |bytes| buf.put_slice(bytes))
        })
    }

    #[inline(always)]
    pub(super) fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
        mode: RecvMode,
    ) -> Poll<io::Result<Received>> {
        self.poll(cx, Readiness::READABLE, "data on a socket", |kernel| {
            recv_into(kernel, self.id, buf, mode)
        })
    }

    /// `keep` picks what is wanted of the answer, which is slow to move whole.
    pub(super) fn recv<T>(
        &self,
        buf: &mut [u8],
        mode: RecvMode,
        keep: impl Fn(Received) -> io::Result<T>,
    ) -> impl Future<Output = io::Result<T>> {
        poll_fn(move |cx| self.poll_recv(cx, &mut ReadBuf::new(buf), mode)?.map(&keep))
    }

    pub(super) fn try_recv(&self, buf: &mut [u8], mode: RecvMode) -> io::Result<Received> {
        self.call(|kernel, id| recv_into(kernel, id, &mut ReadBuf::new(buf), mode))
    }

    #[inline]
    pub(super) fn poll_send(
        &self,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
        to: Option<&Address>,
    ) -> Poll<io::Result<usize>> {
        self.poll(
            cx,
            Readiness::WRITABLE,
            "room to write to a socket",
            |kernel| kernel.send(self.id, data, to),
        )
    }

    pub(super) async fn send(&self, buf: &[u8], to: Option<&Address>) -> io::Result<usize> {
        poll_fn(|cx| self.poll_send(cx, &[IoSlice::new(buf)], to)).await
    }

    pub(super) fn try_send(&self, data: &[IoSlice<'_>], to: Option<&Address>) -> io::Result<usize> {
        self.call(|kernel, id| kernel.send(id, data, to))
    }

    /// As in tokio, a connection that is over already is no error.
    pub(super) fn finish_writing(&self) -> io::Result<()> {
        self.call(|kernel, id| match kernel.shutdown(id, Shutdown::Write) {
            Err(Errno::ENOTCONN) => Ok(()),
            result => result,
        })
    }

    /// For destructors, which may run after the run is over.
    pub(super) fn finish_writing_quietly(&self) {
        try_with(|kernel| kernel.shutdown(self.id, Shutdown::Write));
    }

    pub(super) fn local(&self) -> io::Result<Address> {
        self.call(|kernel, id| kernel.local_address(id))
    }

    pub(super) fn peer(&self) -> io::Result<Address> {
        self.call(|kernel, id| kernel.peer_address(id))
    }

    pub(super) fn take_error(&self) -> io::Result<Option<io::Error>> {
        Ok(self.call(Kernel::take_socket_error)?.map(Into::into))
    }

    pub(super) fn options(&self) -> io::Result<SocketOptions> {
        self.call(|kernel, id| kernel.socket_options(id))
    }

    pub(super) fn set(&self, change: impl FnOnce(&mut SocketOptions)) -> io::Result<()> {
        self.call(|kernel, id| kernel.set_socket_options(id, change))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        try_with(|kernel| kernel.close_socket(self.id));
    }
}

/// A getter and a setter for each named field of the socket's options.
macro_rules! options {
    ($($name:literal $get:ident $set:ident $field:ident: $type:ty,)*) => {$(
        #[doc = concat!("Reads `", $name, "`.")]
        pub fn $get(&self) -> std::io::Result<$type> {
            Ok(self.0.options()?.$field)
        }

        #[doc = concat!("Sets `", $name, "`.")]
        pub fn $set(&self, value: $type) -> std::io::Result<()> {
            self.0.set(|options| options.$field = value)
        }
    )*};
}
pub(super) use options;
