//! `getsockopt` and `setsockopt`. An option that is not here is unknown, as to an old kernel.

use std::time::Duration;

use libc::{IPPROTO_IP as V4, IPPROTO_IPV6 as V6, IPPROTO_TCP as TCP, SOL_SOCKET as SOCKET};
use seedbed_kernel::{Errno, Family, SocketOptions, SocketType, with};

use super::{identity, time};
use crate::descriptor::{self, socket::Socket};
use crate::guest::{Answer, Call};

const UNKNOWN: Errno = Errno(libc::ENOPROTOOPT);

pub(super) fn serve(call: &Call) -> Option<Answer> {
    let serve = match call.number {
        libc::SYS_setsockopt => set,
        libc::SYS_getsockopt => get,
        _ => return None,
    };
    Some(
        descriptor::get(call.int(0))
            .and_then(|open| serve(call, open.socket()?))
            .map(|()| 0),
    )
}

/// Options that the shim keeps: hints with no effect here, and requests for control messages.
fn is_remembered(option: (i32, i32)) -> bool {
    matches!(
        option,
        (
            SOCKET,
            libc::SO_PRIORITY | libc::SO_MARK | libc::SO_OOBINLINE | libc::SO_BUSY_POLL
        ) | (
            TCP,
            libc::TCP_QUICKACK | libc::TCP_CORK | libc::TCP_DEFER_ACCEPT | libc::TCP_FASTOPEN
        ) | (
            TCP,
            libc::TCP_MAXSEG | libc::TCP_NOTSENT_LOWAT | libc::TCP_SYNCNT
        ) | (
            V4,
            libc::IP_PKTINFO | libc::IP_RECVTOS | libc::IP_MTU_DISCOVER | libc::IP_RECVERR
        ) | (
            V4,
            libc::IP_MULTICAST_TTL | libc::IP_MULTICAST_LOOP | libc::IP_BIND_ADDRESS_NO_PORT
        ) | (
            V6,
            libc::IPV6_RECVPKTINFO
                | libc::IPV6_RECVTCLASS
                | libc::IPV6_MTU_DISCOVER
                | libc::IPV6_RECVERR
        ) | (
            V6,
            libc::IPV6_DONTFRAG | libc::IPV6_MULTICAST_HOPS | libc::IPV6_MULTICAST_LOOP
        )
    )
}

fn set(call: &Call, socket: &Socket) -> Answer<()> {
    let option = (call.int(1), call.int(2));
    let is_long_enough = |len: usize| {
        if call.int(4) >= len as i32 {
            Ok(())
        } else {
            Err(Errno::EINVAL)
        }
    };
    let change = |change: &dyn Fn(&mut SocketOptions)| {
        with(|kernel| kernel.set_socket_options(socket.id, change))
    };
    is_long_enough(size_of::<i32>())?;
    let value: i32 = call.ptr(3).read()?;
    let (on, seconds) = (value != 0, Duration::from_secs(value as u64));
    match option {
        (SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO) => {
            is_long_enough(size_of::<libc::timeval>())?;
            let timeout = if option.1 == libc::SO_RCVTIMEO {
                &socket.read_timeout
            } else {
                &socket.write_timeout
            };
            time::timeval_duration(call.ptr(3))
                .map(|time| timeout.set(Some(time).filter(|time| !time.is_zero())))
        }
        (SOCKET, libc::SO_LINGER) => {
            is_long_enough(size_of::<libc::linger>())?;
            let seconds = call.ptr::<libc::linger>(3).read()?.l_linger;
            change(&|options| {
                options.linger = on.then(|| Duration::from_secs((seconds as u32).into()))
            })
        }
        (SOCKET, libc::SO_REUSEADDR) => change(&|options| options.reuse_address = on),
        (SOCKET, libc::SO_REUSEPORT) => change(&|options| options.reuse_port = on),
        (SOCKET, libc::SO_BROADCAST) => change(&|options| options.broadcast = on),
        (SOCKET, libc::SO_KEEPALIVE) => change(&|options| options.keepalive = on),
        (SOCKET, libc::SO_SNDBUF) => {
            change(&|options| options.set_send_buffer(value as u32 as usize))
        }
        (SOCKET, libc::SO_RCVBUF) => {
            change(&|options| options.set_recv_buffer(value as u32 as usize))
        }
        (TCP, _) if socket.kind != SocketType::Stream => Err(UNKNOWN),
        (TCP, libc::TCP_KEEPIDLE | libc::TCP_KEEPINTVL | libc::TCP_KEEPCNT)
            if !(1..=32_767).contains(&value) =>
        {
            Err(Errno::EINVAL)
        }
        (TCP, libc::TCP_NODELAY) => change(&|options| options.nodelay = on),
        (TCP, libc::TCP_KEEPIDLE) => change(&|options| options.keepalive_idle = seconds),
        (TCP, libc::TCP_KEEPINTVL) => change(&|options| options.keepalive_interval = seconds),
        (TCP, libc::TCP_KEEPCNT) => change(&|options| options.keepalive_probes = value as u32),
        (TCP, libc::TCP_USER_TIMEOUT) if value < 0 => Err(Errno::EINVAL),
        (TCP, libc::TCP_USER_TIMEOUT) => change(&|options| {
            options.user_timeout = on.then(|| Duration::from_millis(value as u64))
        }),
        (V4, libc::IP_TTL) | (V6, libc::IPV6_UNICAST_HOPS) if !(1..=255).contains(&value) => {
            Err(Errno::EINVAL)
        }
        (V4, libc::IP_TTL) | (V6, libc::IPV6_UNICAST_HOPS) => {
            change(&|options| options.ttl = value as u32)
        }
        (V4, libc::IP_TOS) | (V6, libc::IPV6_TCLASS) => {
            change(&|options| options.tos = value as u8)
        }
        (V6, libc::IPV6_V6ONLY) => change(&|options| options.v6_only = on),
        (V4, libc::IP_ADD_MEMBERSHIP) | (V6, libc::IPV6_ADD_MEMBERSHIP) => {
            super::refuse(call, "for multicast")
        }
        _ if is_remembered(option) => {
            socket.flags.borrow_mut().insert(option, value);
            Ok(())
        }
        _ => Err(UNKNOWN),
    }
}

fn get(call: &Call, socket: &Socket) -> Answer<()> {
    let option = (call.int(1), call.int(2));
    let options = with(|kernel| kernel.socket_options(socket.id))?;
    let timeval = |timeout: Option<Duration>| {
        let time = timeout.unwrap_or_default();
        [time.as_secs(), time.subsec_micros().into()]
            .map(u64::to_ne_bytes)
            .concat()
    };
    let ints = |values: &[i32]| {
        values
            .iter()
            .flat_map(|value| value.to_ne_bytes())
            .collect()
    };
    let bytes = match option {
        (SOCKET, libc::SO_RCVTIMEO) => timeval(socket.read_timeout.get()),
        (SOCKET, libc::SO_SNDTIMEO) => timeval(socket.write_timeout.get()),
        (SOCKET, libc::SO_LINGER) => ints(
            &options
                .linger
                .map_or([0, 0], |time| [1, time.as_secs() as i32]),
        ),
        (SOCKET, libc::SO_PEERCRED) => ints(&[
            identity::process_id(),
            identity::USER as i32,
            identity::USER as i32,
        ]),
        _ => ints(&[number(option, socket, &options)?]),
    };
    let len = bytes.len().min(call.ptr::<u32>(4).read()? as usize);
    call.ptr(3).bytes_mut(len)?.copy_from_slice(&bytes[..len]);
    call.ptr(4).write(len as u32)
}

fn number(option: (i32, i32), socket: &Socket, options: &SocketOptions) -> Answer<i32> {
    Ok(match option {
        (SOCKET, libc::SO_ERROR) => {
            with(|kernel| kernel.take_socket_error(socket.id))?.map_or(0, |errno| errno.0)
        }
        (SOCKET, libc::SO_TYPE) if socket.kind == SocketType::Stream => libc::SOCK_STREAM,
        (SOCKET, libc::SO_TYPE) => libc::SOCK_DGRAM,
        (SOCKET, libc::SO_DOMAIN) => match with(|kernel| kernel.socket_kind(socket.id))?.0 {
            Family::Ipv4 => libc::AF_INET,
            Family::Ipv6 => libc::AF_INET6,
            Family::Unix => libc::AF_UNIX,
        },
        (SOCKET, libc::SO_REUSEADDR) => options.reuse_address.into(),
        (SOCKET, libc::SO_REUSEPORT) => options.reuse_port.into(),
        (SOCKET, libc::SO_BROADCAST) => options.broadcast.into(),
        (SOCKET, libc::SO_KEEPALIVE) => options.keepalive.into(),
        (SOCKET, libc::SO_SNDBUF) => options.send_buffer() as i32,
        (SOCKET, libc::SO_RCVBUF) => options.recv_buffer() as i32,
        (TCP, libc::TCP_NODELAY) => options.nodelay.into(),
        (TCP, libc::TCP_KEEPIDLE) => options.keepalive_idle.as_secs() as i32,
        (TCP, libc::TCP_KEEPINTVL) => options.keepalive_interval.as_secs() as i32,
        (TCP, libc::TCP_KEEPCNT) => options.keepalive_probes as i32,
        (TCP, libc::TCP_USER_TIMEOUT) => {
            options.user_timeout.unwrap_or_default().as_millis() as i32
        }
        (V4, libc::IP_TTL) | (V6, libc::IPV6_UNICAST_HOPS) => options.ttl as i32,
        (V4, libc::IP_TOS) | (V6, libc::IPV6_TCLASS) => options.tos.into(),
        (V6, libc::IPV6_V6ONLY) => options.v6_only.into(),
        _ if is_remembered(option) => socket.flag(option.0, option.1),
        _ => return Err(UNKNOWN),
    })
}
