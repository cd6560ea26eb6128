//! Making, naming, connecting and accepting sockets.

use std::net::Shutdown;

use seedbed_kernel::{Address, Errno, Family, Kernel, Readiness, SocketId, SocketType, with};

use super::{address, netlink};
use crate::call::Call;
use crate::descriptor::open::Object;
use crate::descriptor::socket::Socket;
use crate::guest::Answer;
use crate::io::ready::when_ready;
use crate::wait::Wait;

pub(super) fn bind(call: &Call) -> Answer {
    let id = call.open(call.int(0))?.socket()?.id;
    let address = address::read(call, call.word(1), call.int(2) as u32)?;
    with(|kernel| kernel.bind(id, &address)).map(|()| 0)
}

pub(super) fn listen(call: &Call) -> Answer {
    on_socket(call, |kernel, id| {
        kernel.listen(id, call.int(1) as u32 as usize)
    })
    .map(|()| 0)
}

pub(super) fn local_address(call: &Call) -> Answer {
    tell(call, |kernel, id| kernel.local_address(id))
}

pub(super) fn peer_address(call: &Call) -> Answer {
    tell(call, |kernel, id| kernel.peer_address(id))
}

fn on_socket<T>(call: &Call, act: impl FnOnce(&mut Kernel, SocketId) -> Answer<T>) -> Answer<T> {
    let id = call.open(call.int(0))?.socket()?.id;
    with(|kernel| act(kernel, id))
}

fn family_and_kind(call: &Call) -> (Family, SocketType) {
    let family = match call.int(0) {
        libc::AF_INET => Family::Ipv4,
        libc::AF_INET6 => Family::Ipv6,
        libc::AF_UNIX => Family::Unix,
        other => call.refuse(&format!("for address family {other}")),
    };
    match (
        call.int(1) & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC),
        call.int(2),
    ) {
        (libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => (family, SocketType::Stream),
        (libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => (family, SocketType::Datagram),
        // Rust's std reports a failed `exec` over a pair of these.
        (libc::SOCK_SEQPACKET, 0)
            if call.number == libc::SYS_socketpair && call.program.is_some() =>
        {
            call.note_lack("the bounds of messages on `SOCK_SEQPACKET`");
            (family, SocketType::Stream)
        }
        (kind, protocol) => {
            call.refuse(&format!("for socket type {kind} with protocol {protocol}"))
        }
    }
}

pub(super) fn open(call: &Call) -> Answer {
    if call.int(0) == libc::AF_NETLINK && call.program.is_some() {
        return netlink::open(call);
    } else if call.int(2) == libc::IPPROTO_MPTCP {
        return call.lack("Multipath TCP", libc::EPROTONOSUPPORT);
    }
    let (family, kind) = family_and_kind(call);
    let id = with(|kernel| kernel.socket(kernel.current_process(), family, kind))?;
    call.install(Object::Socket(Socket::new(id, kind)), call.int(1))
}

pub(super) fn open_pair(call: &Call) -> Answer {
    let (Family::Unix, kind) = family_and_kind(call) else {
        return Err(Errno::EOPNOTSUPP);
    };
    let ids = with(|kernel| kernel.socket_pair(kernel.current_process(), kind))?;
    call.install_pair(
        ids.map(|id| Object::Socket(Socket::new(id, kind))),
        call.int(1),
        call.ptr(3),
    )
}

pub(super) fn connect(call: &Call) -> Answer {
    let open = call.open(call.int(0))?;
    let (socket, peer) = (
        open.socket()?,
        address::read(call, call.word(1), call.int(2) as u32)?,
    );
    let wait = |attempt: &dyn Fn(&mut Kernel) -> Answer<()>| {
        when_ready(
            call,
            &open,
            Wait::Connect,
            socket.write_timeout.get(),
            || with(attempt),
        )
    };
    let outcome = |kernel: &mut Kernel| match kernel.readiness(socket.id) {
        Readiness::NONE => Err(Errno::EAGAIN),
        _ => kernel.connect(socket.id, &peer),
    };
    match wait(&|kernel| kernel.connect(socket.id, &peer)) {
        Err(Errno::EINPROGRESS | Errno::EALREADY) if !open.nonblocking.get() => wait(&outcome)
            .map_err(|errno| {
                if errno == Errno::EAGAIN {
                    Errno::EINPROGRESS
                } else {
                    errno
                }
            }),
        other => other,
    }
    .map(|()| 0)
}

pub(super) fn accept(call: &Call, flags: i32) -> Answer {
    let open = call.open(call.int(0))?;
    // A connection stays in the queue while the process has no number for it.
    call.process().descriptors.lowest_free(0)?;
    let listener = open.socket()?;
    let next = || with(|kernel| kernel.accept(listener.id));
    let (id, peer) = when_ready(call, &open, Wait::Accept, listener.read_timeout.get(), next)?;
    let socket = Socket::new(id, SocketType::Stream);
    socket.read_timeout.set(listener.read_timeout.get());
    socket.write_timeout.set(listener.write_timeout.get());
    socket.flags.replace(listener.flags.borrow().clone());
    address::write(Some(&peer), call.ptr(1), call.ptr(2))?;
    call.install(Object::Socket(socket), flags)
}

pub(super) fn shutdown(call: &Call) -> Answer {
    call.open(call.int(0))?.socket()?;
    let how = match call.int(1) {
        libc::SHUT_RD => Shutdown::Read,
        libc::SHUT_WR => Shutdown::Write,
        libc::SHUT_RDWR => Shutdown::Both,
        _ => return Err(Errno::EINVAL),
    };
    on_socket(call, |kernel, id| kernel.shutdown(id, how)).map(|()| 0)
}

fn tell(call: &Call, ask: impl FnOnce(&mut Kernel, SocketId) -> Answer<Address>) -> Answer {
    address::write(Some(&on_socket(call, ask)?), call.ptr(1), call.ptr(2)).map(|()| 0)
}
