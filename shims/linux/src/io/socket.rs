//! Sending, receiving and closing on a socket.

use std::cell::Cell;
use std::io::IoSlice;
use std::net::Shutdown;
use std::time::Duration;

use seedbed_kernel::{
    Address, Errno, Family, Readiness, Received, RecvMode, SocketType, TcpState, with,
};

use super::ready::{signal_if_broken, when_ready, write_all};
use crate::abi::IoVec;
use crate::call::{Caller, after};
use crate::descriptor::open::Open;
use crate::descriptor::socket::Socket;
use crate::guest::{Answer, Buffers};
use crate::wait::Wait;

#[inline(always)]
fn take(socket: &Socket, buffers: &mut Buffers, mode: RecvMode) -> Answer<Received> {
    let (room, mut copied) = (buffers.room(), Ok(0));
    let put = |bytes: &[u8]| copied = copied.and_then(|_| buffers.put(bytes));
    let got = with(|kernel| kernel.recv(socket.id, room, mode, put));
    copied.and(got)
}

/// What most reads are: on a stream, with no flags and no wish for the sender's address.
#[inline]
pub(crate) fn read_stream(
    caller: &Caller,
    open: &Open,
    socket: &Socket,
    buffers: &mut Buffers,
) -> Answer {
    when_ready(
        caller,
        open,
        Wait::SocketRead,
        socket.read_timeout.get(),
        || {
            let (room, mut copied) = (buffers.room(), Ok(0));
            let put = |bytes: &[u8]| copied = copied.and_then(|_| buffers.put(bytes));
            let len = with(|kernel| kernel.read(socket.id, room, RecvMode::Take, put));
            copied.and(len)
        },
    )
}

/// Sends the caller's `pieces` as one.
#[inline]
pub(crate) fn send_pieces(
    caller: &Caller,
    open: &Open,
    pieces: &[IoVec],
    to: Option<&Address>,
    flags: i32,
) -> Answer {
    let bytes = |piece: &IoVec| caller.follow(piece.base).bytes(piece.len);
    if let [piece] = pieces {
        return send(caller, open, &mut [IoSlice::new(&bytes(piece)?)], to, flags);
    }
    let pieces = pieces.iter().map(bytes).collect::<Answer<Vec<_>>>()?;
    let mut data = Vec::from_iter(pieces.iter().map(|piece| IoSlice::new(piece)));
    send(caller, open, &mut data, to, flags)
}

fn patience(flags: i32, timeout: &Cell<Option<Duration>>) -> Option<Duration> {
    if flags & libc::MSG_DONTWAIT == 0 {
        timeout.get()
    } else {
        Some(Duration::ZERO)
    }
}

#[inline]
pub(crate) fn send(
    caller: &Caller,
    open: &Open,
    mut data: &mut [IoSlice<'_>],
    to: Option<&Address>,
    flags: i32,
) -> Answer {
    let socket = open.socket()?;
    let total = data.iter().map(|piece| piece.len()).sum();
    let sent = write_all(
        caller,
        open,
        Wait::SocketWrite,
        patience(flags, &socket.write_timeout),
        total,
        |_| {
            let sent = with(|kernel| kernel.send(socket.id, data, to))?;
            IoSlice::advance_slices(&mut data, sent);
            Ok(sent)
        },
    );
    if socket.kind == SocketType::Stream && flags & libc::MSG_NOSIGNAL == 0 {
        return signal_if_broken(caller, sent);
    }
    sent
}

#[inline(always)]
pub(crate) fn receive(
    caller: &Caller,
    open: &Open,
    buffers: &mut Buffers,
    flags: i32,
) -> Answer<Received> {
    let socket = open.socket()?;
    let mode = if flags & libc::MSG_PEEK == 0 {
        RecvMode::Take
    } else {
        RecvMode::Peek
    };
    let patience = patience(flags, &socket.read_timeout);
    if flags & libc::MSG_WAITALL != 0 && socket.kind == SocketType::Stream {
        return receive_all(caller, open, socket, buffers, mode, patience);
    }
    let got = when_ready(caller, open, Wait::SocketRead, patience, || {
        take(socket, buffers, mode)
    })?;
    // A datagram socket that is shut gives its end only to a read that would have waited.
    let is_end = socket.kind == SocketType::Datagram && got.from.is_none();
    if is_end && (open.nonblocking.get() || patience == Some(Duration::ZERO)) {
        return Err(Errno::EAGAIN);
    }
    Ok(got)
}

/// `MSG_WAITALL`. An error that comes after some data is left for the next call.
fn receive_all(
    caller: &Caller,
    open: &Open,
    socket: &Socket,
    buffers: &mut Buffers,
    mode: RecvMode,
    patience: Option<Duration>,
) -> Answer<Received> {
    let unread = || with(|kernel| kernel.bytes_to_read(socket.id)).unwrap_or(0);
    let is_over = || {
        with(|kernel| kernel.bytes_to_read(socket.id)).is_err()
            || open
                .readiness()
                .intersects(Readiness::READ_CLOSED | Readiness::HANGUP)
    };
    let mut len = 0;
    let waited = when_ready(caller, open, Wait::SocketRead, patience, || {
        if mode == RecvMode::Take && unread() > 0 {
            len += take(socket, buffers, mode)?.len;
        }
        let is_done = unread() >= buffers.room() || is_over();
        is_done.then_some(()).ok_or(Errno::EAGAIN)
    });
    if len > 0 {
        Ok(Received {
            len,
            full_len: len,
            ..Received::default()
        })
    } else if unread() > 0 {
        take(socket, buffers, mode)
    } else {
        waited.and_then(|()| take(socket, buffers, mode))
    }
}

/// What the last `close` does under `SO_LINGER`, even if the socket does not block: it waits
/// until the peer has everything. A task cannot wait.
pub(crate) fn linger(caller: &Caller, socket: &Socket) -> Answer<()> {
    let limit = with(|kernel| kernel.socket_options(socket.id))?.linger;
    let Some(limit) = limit.filter(|limit| !limit.is_zero()) else {
        return Ok(());
    };
    let is_tcp = socket.kind == SocketType::Stream
        && with(|kernel| kernel.socket_kind(socket.id))?.0 != Family::Unix;
    // With unread data the close is a reset.
    let is_orderly = with(|kernel| kernel.bytes_to_read(socket.id))? == 0;
    if is_tcp && is_orderly && caller.thread.can_block {
        with(|kernel| kernel.shutdown(socket.id, Shutdown::Write))?;
        caller.until(Wait::Linger, Some(after(limit)), |waker| {
            with(|kernel| {
                kernel.watch(socket.id, Readiness::WRITABLE, waker);
                let state = kernel.stream_info(socket.id).unwrap_or_default().state;
                (!matches!(state, TcpState::FinWait1 | TcpState::LastAck)).then_some(())
            })
        });
    }
    Ok(())
}
