//! Descriptors that are passed over a Unix stream with `SCM_RIGHTS`.

use std::ops::Range;
use std::rc::Rc;

use seedbed_kernel::{Errno, Family, SocketType, StreamName, with};

use crate::call::Caller;
use crate::descriptor::open::Open;
use crate::descriptor::socket::Socket;
use crate::guest::Answer;

/// Each way of a Unix stream, and how far it has got: what it has sent, and what it has received.
pub(crate) fn progress(socket: &Socket) -> Option<[(StreamName, u64); 2]> {
    let is_unix =
        with(|kernel| kernel.socket_kind(socket.id)) == Ok((Family::Unix, SocketType::Stream));
    is_unix.then(|| with(|kernel| kernel.stream_progress(socket.id)))?
}

/// Has `send` send bytes, with which `rights` then go.
pub(crate) fn send(
    caller: &Caller,
    socket: &Socket,
    rights: Vec<Rc<Open>>,
    send: impl FnOnce() -> Answer,
) -> Answer {
    let [(stream, start), _] = progress(socket).ok_or(Errno::ENOTCONN)?;
    // They are there before the send waits, as the reader may come first.
    let in_flight = &caller.system().rights;
    in_flight
        .borrow_mut()
        .insert((stream, start), (u64::MAX, rights));
    let (sent, mut all) = (send(), in_flight.borrow_mut());
    match sent {
        Ok(len @ 1..) => all
            .get_mut(&(stream, start))
            .into_iter()
            .for_each(|it| it.0 = start + len as u64),
        _ => drop(all.remove(&(stream, start))),
    }
    sent
}

/// The unread bytes that the next descriptors came with, counted from the first unread one. Those
/// whose bytes a plain read has taken are closed.
pub(crate) fn next(caller: &Caller, socket: &Socket) -> Option<Range<u64>> {
    let mut all = caller.system().rights.borrow_mut();
    let [_, (stream, read)] = all.first_key_value().and_then(|_| progress(socket))?;
    all.extract_if((stream, 0)..(stream, read), |_, _| true)
        .for_each(drop);
    let ((_, start), (end, _)) = all.range((stream, read)..=(stream, u64::MAX)).next()?;
    Some(start - read..end - read)
}

/// Takes those that came with the bytes that have just been read.
pub(crate) fn take(caller: &Caller, socket: &Socket) -> Vec<Rc<Open>> {
    let mut all = caller.system().rights.borrow_mut();
    let Some([_, (stream, read)]) = all.first_key_value().and_then(|_| progress(socket)) else {
        return Vec::new();
    };
    let taken = all.extract_if((stream, 0)..(stream, read), |_, _| true);
    taken.flat_map(|(_, (_, rights))| rights).collect()
}
