//! Sending and receiving, with addresses and control messages.

use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{Address, Errno, Received, SocketType, with};

use super::{address, time};
use crate::abi::{IoVec, Message, Messages};
use crate::call::{Call, after};
use crate::descriptor::open::Open;
use crate::descriptor::socket::Socket;
use crate::guest::{Answer, Buffers, Ptr};
use crate::io::{rights, socket};

/// A control message's length, level and type. Its data follows, padded to a word.
const CONTROL_HEADER: usize = 16;
const INTERFACE: [u8; 4] = 2i32.to_ne_bytes();

#[inline]
fn vet(call: &Call, open: &Open, flags: i32) -> Answer<i32> {
    if flags & libc::MSG_OOB != 0 {
        call.refuse("for urgent data");
    } else if flags & libc::MSG_MORE != 0 && open.socket()?.kind == SocketType::Datagram {
        call.refuse("for a datagram in parts (`MSG_MORE`)");
    } else if flags & libc::MSG_FASTOPEN != 0 && open.socket()?.kind == SocketType::Stream {
        // As where `net.ipv4.tcp_fastopen` is 0.
        return Err(Errno::EOPNOTSUPP);
    }
    Ok(flags)
}

pub(super) fn send_to(call: &Call) -> Answer {
    let (open, piece) = (
        call.open(call.int(0))?,
        IoVec {
            base: call.word(1),
            len: call.word(2),
        },
    );
    open.socket()?;
    let to = (call.word(4) != 0).then(|| address::read(call, call.word(4), call.int(5) as u32));
    let flags = vet(call, &open, call.int(3))?;
    socket::send_pieces(call, &open, &[piece], to.transpose()?.as_ref(), flags)
}

#[inline(always)]
fn receive(
    call: &Call,
    open: &Open,
    pieces: &mut [IoVec],
    flags: i32,
) -> Answer<(usize, Received)> {
    let mut buffers = Buffers::new(call.guest, pieces);
    // There is never urgent data.
    if flags & libc::MSG_OOB != 0 {
        return Err(Errno::EINVAL);
    } else if flags & libc::MSG_ERRQUEUE != 0 {
        return take_refused(open.socket()?, &mut buffers);
    }
    let got = socket::receive(call, open, &mut buffers, flags)?;
    Ok((
        if flags & libc::MSG_TRUNC == 0 {
            got.len
        } else {
            got.full_len
        },
        got,
    ))
}

/// The datagram that found nobody, as if from where it was sent.
#[cold]
fn take_refused(socket: &Socket, buffers: &mut Buffers) -> Answer<(usize, Received)> {
    let (bytes, target) = with(|kernel| kernel.take_refused(socket.id))?;
    let len = buffers.put(&bytes)?;
    let got = Received {
        len,
        full_len: bytes.len(),
        from: Some(target),
        ..Received::default()
    };
    Ok((len, got))
}

/// A `sock_extended_err` for ICMP's "port unreachable", and then who sent that.
fn refusal(got: &Received) -> Vec<(i32, i32, Vec<u8>)> {
    let Some(Address::Ip(target)) = got.from else {
        return Vec::new();
    };
    let icmp = match target.ip().to_canonical() {
        IpAddr::V4(_) => [libc::SO_EE_ORIGIN_ICMP, 3, 3, 0],
        IpAddr::V6(_) => [libc::SO_EE_ORIGIN_ICMP6, 1, 4, 0],
    };
    let sender = address::encode(&Address::Ip((target.ip(), 0).into()));
    let data = [
        &libc::ECONNREFUSED.to_ne_bytes()[..],
        &icmp,
        &[0; 8],
        &sender,
    ]
    .concat();
    match target.ip() {
        IpAddr::V4(_) => vec![(libc::IPPROTO_IP, libc::IP_RECVERR, data)],
        IpAddr::V6(_) => vec![(libc::IPPROTO_IPV6, libc::IPV6_RECVERR, data)],
    }
}

pub(super) fn receive_from(call: &Call) -> Answer {
    let (open, piece) = (
        call.open(call.int(0))?,
        IoVec {
            base: call.word(1),
            len: call.word(2),
        },
    );
    let found = open.socket()?;
    if (found.kind, call.int(3), call.word(4)) == (SocketType::Stream, 0, 0) {
        return socket::read_stream(
            call,
            &open,
            found,
            &mut Buffers::new(call.guest, &mut [piece]),
        );
    }
    let (len, got) = receive(call, &open, &mut [piece], call.int(3))?;
    address::write(got.from.as_ref(), call.ptr(4), call.ptr(5)).map(|()| len)
}

pub(super) fn send_one(call: &Call) -> Answer {
    send_message(call, &*call.open(call.int(0))?, call.ptr(1), call.int(2))
}

pub(super) fn receive_one(call: &Call) -> Answer {
    receive_message(call, &*call.open(call.int(0))?, call.ptr(1), call.int(2))
}

fn pieces(call: &Call, message: &Message) -> Answer<Vec<IoVec>> {
    if message.count > libc::UIO_MAXIOV as usize {
        return Err(Errno::EMSGSIZE);
    }
    call.follow(message.pieces).pieces(message.count)
}

fn send_message(call: &Call, open: &Open, header: Ptr<'_, Message>, flags: i32) -> Answer {
    let (socket, message) = (open.socket()?, header.read()?);
    let is_named = message.name != 0 && message.name_len > 0;
    let to = is_named
        .then(|| address::read(call, message.name, message.name_len))
        .transpose()?;
    let (data, flags) = (pieces(call, &message)?, vet(call, open, flags)?);
    let (tos, passed) = read_controls(
        call,
        &call.follow(message.control).bytes(message.control_len)?,
    )?;

    let set_tos = |mut tos: u8| {
        with(|kernel| {
            kernel.set_socket_options(socket.id, |options| {
                std::mem::swap(&mut options.tos, &mut tos)
            })
        })
        .map(|()| tos)
    };
    let usual = tos.map(set_tos).transpose()?;
    let send = || socket::send_pieces(call, open, &data, to.as_ref(), flags);
    let sent = match socket.kind {
        _ if passed.is_empty() => send(),
        SocketType::Stream => rights::send(call, socket, passed, send),
        SocketType::Datagram => call.refuse("for passing descriptors in a datagram"),
    };
    usual.map(set_tos).transpose().and(sent)
}

/// The type of service and the descriptors to pass. No other control message changes what is sent,
/// as a node has one address of each family.
fn read_controls(call: &Call, mut control: &[u8]) -> Answer<(Option<u8>, Vec<Rc<Open>>)> {
    let (mut tos, mut passed) = (None, Vec::new());
    while let Some(header) = control.first_chunk::<CONTROL_HEADER>() {
        let (words, _) = header.as_chunks();
        let [len, _, level, kind] = [0, 1, 2, 3].map(|place| i32::from_ne_bytes(words[place]));
        let data = control
            .get(CONTROL_HEADER..len as usize)
            .ok_or(Errno::EINVAL)?;
        match (level, kind) {
            (libc::IPPROTO_IP, libc::IP_TOS) | (libc::IPPROTO_IPV6, libc::IPV6_TCLASS) => {
                tos = data.first().copied()
            }
            (libc::SOL_SOCKET, libc::SCM_RIGHTS) => {
                for fd in data.as_chunks().0 {
                    passed.push(call.open(i32::from_ne_bytes(*fd))?);
                }
            }
            (libc::IPPROTO_IP, libc::IP_PKTINFO | libc::IP_TTL)
            | (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO | libc::IPV6_HOPLIMIT) => {}
            _ => call.refuse(&format!("with control message {kind} of level {level}")),
        }
        control = control
            .get((len as usize).next_multiple_of(8)..)
            .unwrap_or_default();
    }
    Ok((tos, passed))
}

/// The control messages that the socket has asked for: level, type and data.
fn controls(socket: &Socket, got: &Received) -> Vec<(i32, i32, Vec<u8>)> {
    use libc::{IPPROTO_IP as V4, IPPROTO_IPV6 as V6};
    let offered = match got.to.map(|to| to.to_canonical()) {
        None => Vec::new(),
        Some(IpAddr::V4(to)) => vec![
            (
                V4,
                libc::IP_PKTINFO,
                libc::IP_PKTINFO,
                [INTERFACE, to.octets(), to.octets()].concat(),
            ),
            (
                V6,
                libc::IPV6_RECVPKTINFO,
                libc::IPV6_PKTINFO,
                [&to.to_ipv6_mapped().octets()[..], &INTERFACE].concat(),
            ),
            (V4, libc::IP_RECVTOS, libc::IP_TOS, vec![got.tos]),
        ],
        Some(IpAddr::V6(to)) => vec![
            (
                V6,
                libc::IPV6_RECVPKTINFO,
                libc::IPV6_PKTINFO,
                [&to.octets()[..], &INTERFACE].concat(),
            ),
            (
                V6,
                libc::IPV6_RECVTCLASS,
                libc::IPV6_TCLASS,
                i32::from(got.tos).to_ne_bytes().into(),
            ),
        ],
    };
    let asked = offered
        .into_iter()
        .filter(|(level, option, ..)| socket.flag(*level, *option) != 0);
    asked
        .map(|(level, _, kind, data)| (level, kind, data))
        .collect()
}

fn first_byte(pieces: &[IoVec]) -> Option<IoVec> {
    let first = pieces.iter().find(|piece| piece.len > 0)?;
    Some(IoVec { len: 1, ..*first })
}

fn receive_message(call: &Call, open: &Open, header: Ptr<'_, Message>, flags: i32) -> Answer {
    let mut message = header.read()?;
    let (mut pieces, socket) = (pieces(call, &message)?, open.socket()?);
    // A read ends with the bytes that descriptors came with, so it is sized only once some are here.
    if rights::progress(socket).is_some() && flags & libc::MSG_ERRQUEUE == 0 {
        let probe = libc::MSG_PEEK | flags & libc::MSG_DONTWAIT;
        receive(call, open, &mut Vec::from_iter(first_byte(&pieces)), probe)?;
    }
    if let Some(bytes) = rights::next(call, socket) {
        let mut left = bytes.end as usize;
        for piece in &mut pieces {
            piece.len = piece.len.min(left);
            left -= piece.len;
        }
    }
    let (len, got) = receive(call, open, &mut pieces, flags)?;
    if let Some(name) = call.follow(message.name).given() {
        message.name_len = address::copy(got.from.as_ref(), name, message.name_len)?;
    }
    message.flags = if got.full_len > got.len {
        libc::MSG_TRUNC
    } else {
        0
    };
    let mut used = 0;
    message.flags |= flags & libc::MSG_ERRQUEUE;
    let mut controls = match flags & libc::MSG_ERRQUEUE {
        0 => controls(socket, &got),
        _ => refusal(&got),
    };
    let (passed, mut numbers) = (rights::take(call, socket), Vec::new());
    for open in passed {
        let has_room = CONTROL_HEADER + numbers.len() + size_of::<i32>() <= message.control_len;
        let close_on_exec = flags & libc::MSG_CMSG_CLOEXEC != 0;
        match has_room.then(|| call.process().descriptors.insert(open, 0, close_on_exec)) {
            Some(Ok(fd)) => numbers.extend((fd as i32).to_ne_bytes()),
            _ => message.flags |= libc::MSG_CTRUNC,
        }
    }
    if !numbers.is_empty() {
        controls.push((libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers));
    }
    for (level, kind, data) in controls {
        let bytes = [
            &(CONTROL_HEADER + data.len()).to_ne_bytes()[..],
            &level.to_ne_bytes(),
            &kind.to_ne_bytes(),
            &data,
        ]
        .concat();
        if used + bytes.len() > message.control_len {
            message.flags |= libc::MSG_CTRUNC;
            break;
        }
        call.follow(message.control)
            .at(used)
            .put(&bytes, bytes.len())?;
        used = (used + bytes.len())
            .next_multiple_of(8)
            .min(message.control_len);
    }
    message.control_len = used;
    header.write(message).map(|()| len)
}

pub(super) fn send_several(call: &Call) -> Answer {
    several(call, None, send_message)
}

pub(super) fn receive_several(call: &Call) -> Answer {
    several(
        call,
        time::duration_if_given(call.ptr(4))?.map(after),
        receive_message,
    )
}

/// An error is reported only if it comes first. The deadline is looked at only after a message.
fn several(
    call: &Call,
    deadline: Option<Duration>,
    one: fn(&Call, &Open, Ptr<'_, Message>, i32) -> Answer,
) -> Answer {
    let (open, mut flags) = (call.open(call.int(0))?, call.int(3));
    let count = (call.int(2) as u32 as usize).min(libc::UIO_MAXIOV as usize);
    for place in 0..count {
        let entry = call.ptr::<Messages>(1).at(place);
        match one(call, &open, call.follow(entry.address()), flags) {
            Ok(len) => entry.write(Messages {
                len: len as u32,
                ..entry.read()?
            })?,
            Err(errno) => return if place == 0 { Err(errno) } else { Ok(place) },
        }
        if deadline.is_some_and(|deadline| deadline <= after(Duration::ZERO)) {
            return Ok(place + 1);
        } else if flags & libc::MSG_WAITFORONE != 0 {
            flags |= libc::MSG_DONTWAIT;
        }
    }
    Ok(count)
}
