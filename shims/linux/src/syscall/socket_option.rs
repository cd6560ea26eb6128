//! `getsockopt` and `setsockopt`. An option that is not here is unknown, as to an old kernel.

use std::time::Duration;

use libc::{IPPROTO_IP as V4, IPPROTO_IPV6 as V6, IPPROTO_TCP as TCP, SOL_SOCKET as SOCKET};
use seedbed_kernel::{Errno, Family, SocketOptions, SocketType, StreamInfo, TcpState, with};

use super::time;
use crate::abi::{Timeval, USER};
use crate::call::Call;
use crate::descriptor::socket::Socket;
use crate::guest::Answer;

const UNKNOWN: Errno = Errno(libc::ENOPROTOOPT);

pub(super) fn set(call: &Call) -> Answer {
    set_on(call, call.open(call.int(0))?.socket()?).map(|()| 0)
}

pub(super) fn get(call: &Call) -> Answer {
    get_from(call, call.open(call.int(0))?.socket()?).map(|()| 0)
}

/// Options that the shim keeps: hints with no effect here, and requests for control messages.
fn is_remembered((level, name): (i32, i32)) -> bool {
    use libc::*;
    let names: &[i32] = match level {
        SOCKET => &[SO_PRIORITY, SO_MARK, SO_OOBINLINE, SO_BUSY_POLL],
        TCP => &[
            TCP_QUICKACK,
            TCP_CORK,
            TCP_FASTOPEN,
            TCP_MAXSEG,
            TCP_NOTSENT_LOWAT,
        ],
        V4 => &[
            IP_PKTINFO,
            IP_RECVTOS,
            IP_MULTICAST_TTL,
            IP_MULTICAST_LOOP,
            IP_BIND_ADDRESS_NO_PORT,
        ],
        V6 => &[
            IPV6_RECVPKTINFO,
            IPV6_RECVTCLASS,
            IPV6_MULTICAST_HOPS,
            IPV6_MULTICAST_LOOP,
        ],
        _ => &[],
    };
    names.contains(&name)
}

/// Options that are several names for one of the kernel's, so the shim keeps what was said.
const ON_FRAGMENTS: [(i32, i32); 3] = [
    (V4, libc::IP_MTU_DISCOVER),
    (V6, libc::IPV6_MTU_DISCOVER),
    (V6, libc::IPV6_DONTFRAG),
];
const ON_ERRORS: [(i32, i32); 2] = [(V4, libc::IP_RECVERR), (V6, libc::IPV6_RECVERR)];

/// Linux counts this wait in repeats of its handshake, which come after 1, 3, 7 … seconds.
fn deferral(seconds: i32) -> Option<Duration> {
    let (mut total, mut wait) = (0, 1);
    for _ in 0..u8::MAX {
        if total < seconds {
            total += wait;
            wait = (2 * wait).min(120);
        }
    }
    (total > 0).then(|| Duration::from_secs(total as u64))
}

/// `struct tcp_info`, as far as `tcpi_notsent_bytes`. What the model lacks is zero: it has no
/// congestion window, and its acknowledgements take no time.
fn tcp_info(info: StreamInfo) -> Vec<u8> {
    const SEGMENT: u64 = 1448;
    let mut bytes = vec![0; 148];
    (bytes[0], bytes[2]) = (info.state as u8, info.retransmissions as u8);
    for (offset, len, value) in [
        (16, 4, SEGMENT),
        (20, 4, SEGMENT),
        (24, 4, info.in_flight.div_ceil(SEGMENT)),
        (56, 4, info.silence.as_millis() as u64),
        (120, 8, info.acknowledged),
        (128, 8, info.received),
        (144, 4, info.unsent),
    ] {
        bytes[offset..][..len].copy_from_slice(&value.to_le_bytes()[..len]);
    }
    bytes
}

fn family(socket: &Socket) -> Answer<Family> {
    Ok(with(|kernel| kernel.socket_kind(socket.id))?.0)
}

fn set_on(call: &Call, socket: &Socket) -> Answer<()> {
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
    if option.0 != SOCKET && family(socket)? == Family::Unix {
        return Err(Errno::EOPNOTSUPP);
    }
    is_long_enough(size_of::<i32>())?;
    let value: i32 = call.ptr(3).read()?;
    let (on, seconds) = (value != 0, Duration::from_secs(value as u64));
    match option {
        (SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO) => {
            is_long_enough(size_of::<Timeval>())?;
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
            let seconds = call.ptr::<i32>(3).at(1).read()?;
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
        (TCP, libc::TCP_KEEPIDLE | libc::TCP_KEEPINTVL) if !(1..=32_767).contains(&value) => {
            Err(Errno::EINVAL)
        }
        (TCP, libc::TCP_SYNCNT | libc::TCP_KEEPCNT) if !(1..=127).contains(&value) => {
            Err(Errno::EINVAL)
        }
        (TCP, libc::TCP_SYNCNT) => change(&|options| options.syn_retries = value as u32),
        (TCP, libc::TCP_DEFER_ACCEPT) => change(&|options| options.defer_accept = deferral(value)),
        (TCP, libc::TCP_NODELAY) => change(&|options| options.nodelay = on),
        (TCP, libc::TCP_KEEPIDLE) => change(&|options| options.keepalive_idle = seconds),
        (TCP, libc::TCP_KEEPINTVL) => change(&|options| options.keepalive_interval = seconds),
        (TCP, libc::TCP_KEEPCNT) => change(&|options| options.keepalive_probes = value as u32),
        (TCP, libc::TCP_USER_TIMEOUT) if value < 0 => Err(Errno::EINVAL),
        (TCP, libc::TCP_USER_TIMEOUT) => change(&|options| {
            options.user_timeout = on.then(|| Duration::from_millis(value as u64))
        }),
        (V4, libc::IP_TTL) | (V6, libc::IPV6_UNICAST_HOPS) if value == -1 => {
            change(&|options| options.ttl = 64)
        }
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
            call.refuse("for multicast")
        }
        _ if ON_FRAGMENTS.contains(&option) || ON_ERRORS.contains(&option) => {
            socket.flags.borrow_mut().insert(option, value);
            let said = |(level, name)| socket.flag(level, name);
            let [v4, v6, never] = ON_FRAGMENTS.map(said);
            let forbids = |mode| matches!(mode, libc::IP_PMTUDISC_DO | libc::IP_PMTUDISC_PROBE);
            change(&|options| {
                options.dont_fragment = forbids(v4) || forbids(v6) || never != 0;
                options.queues_errors = ON_ERRORS.map(said) != [0, 0];
            })
        }
        _ if is_remembered(option) => {
            socket.flags.borrow_mut().insert(option, value);
            Ok(())
        }
        _ => Err(UNKNOWN),
    }
}

fn get_from(call: &Call, socket: &Socket) -> Answer<()> {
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
        (level, _) if level != SOCKET && family(socket)? == Family::Unix => {
            return Err(Errno::EOPNOTSUPP);
        }
        (TCP, _) if socket.kind != SocketType::Stream => return Err(Errno::EOPNOTSUPP),
        (SOCKET, libc::SO_RCVTIMEO) => timeval(socket.read_timeout.get()),
        (SOCKET, libc::SO_SNDTIMEO) => timeval(socket.write_timeout.get()),
        (SOCKET, libc::SO_LINGER) => ints(
            &options
                .linger
                .map_or([0, 0], |time| [1, time.as_secs() as i32]),
        ),
        (SOCKET, libc::SO_PEERCRED) => ints(&[call.process().id, USER as i32, USER as i32]),
        (TCP, libc::TCP_INFO) => tcp_info(with(|kernel| kernel.stream_info(socket.id))?),
        _ => ints(&[number(option, socket, &options)?]),
    };
    let room = usize::try_from(call.ptr::<i32>(4).read()?).or(Err(Errno::EINVAL))?;
    let len = call.ptr(3).put(&bytes, room)?;
    call.ptr(4).write(len as u32)
}

fn number(option: (i32, i32), socket: &Socket, options: &SocketOptions) -> Answer<i32> {
    Ok(match option {
        (SOCKET, libc::SO_ERROR) => {
            with(|kernel| kernel.take_socket_error(socket.id))?.map_or(0, |errno| errno.0)
        }
        (SOCKET, libc::SO_TYPE) if socket.kind == SocketType::Stream => libc::SOCK_STREAM,
        (SOCKET, libc::SO_TYPE) => libc::SOCK_DGRAM,
        (SOCKET, libc::SO_DOMAIN) => match family(socket)? {
            Family::Ipv4 => libc::AF_INET,
            Family::Ipv6 => libc::AF_INET6,
            Family::Unix => libc::AF_UNIX,
        },
        (SOCKET, libc::SO_PROTOCOL) => match (family(socket)?, socket.kind) {
            (Family::Unix, _) => 0,
            (_, SocketType::Stream) => TCP,
            (_, SocketType::Datagram) => libc::IPPROTO_UDP,
        },
        (SOCKET, libc::SO_ACCEPTCONN) => {
            (with(|kernel| kernel.stream_info(socket.id))?.state == TcpState::Listen).into()
        }
        (SOCKET, libc::SO_REUSEADDR) => options.reuse_address.into(),
        (SOCKET, libc::SO_REUSEPORT) => options.reuse_port.into(),
        (SOCKET, libc::SO_BROADCAST) => options.broadcast.into(),
        (SOCKET, libc::SO_KEEPALIVE) => options.keepalive.into(),
        (SOCKET, libc::SO_SNDBUF) => options.send_buffer() as i32,
        (SOCKET, libc::SO_RCVBUF) => options.recv_buffer() as i32,
        (TCP, libc::TCP_SYNCNT) => options.syn_retries as i32,
        (TCP, libc::TCP_DEFER_ACCEPT) => options.defer_accept.unwrap_or_default().as_secs() as i32,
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
        _ if is_remembered(option)
            || ON_FRAGMENTS.contains(&option)
            || ON_ERRORS.contains(&option) =>
        {
            socket.flag(option.0, option.1)
        }
        _ => return Err(UNKNOWN),
    })
}
