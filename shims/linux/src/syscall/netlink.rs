//! `NETLINK_ROUTE`, as far as programs list their interfaces and addresses with it: `rtnetlink(7)`.
//!
//! A node has a loopback and one other interface. It has no routes, and nothing ever changes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use seedbed_kernel::{Errno, NodeId};

use crate::abi::{IoVec, Message};
use crate::call::Call;
use crate::descriptor::open::{Object, Replies};
use crate::guest::{Answer, Buffers};

/// A message's length, type, flags, sequence number and port.
const HEADER: usize = 16;
const ADDRESS: usize = size_of::<libc::sockaddr_nl>();

pub(super) fn open(call: &Call) -> Answer {
    match call.int(2) {
        libc::NETLINK_ROUTE => call.install(Object::Netlink(Replies::default()), call.int(1)),
        _ => call.lack("netlink, other than for interfaces", libc::EPROTONOSUPPORT),
    }
}

/// Answers a call on a socket with `usual`, unless that is a netlink socket.
#[inline]
pub(super) fn or(call: &Call, usual: fn(&Call) -> Answer) -> Answer {
    let open = call.program.and_then(|_| call.open(call.int(0)).ok());
    match open.as_ref().map(|open| &open.object) {
        Some(Object::Netlink(replies)) => serve(call, replies),
        _ => usual(call),
    }
}

fn serve(call: &Call, replies: &Replies) -> Answer {
    let tell_address = |port: i32, into: usize, len: usize| {
        let address = [libc::AF_NETLINK, port, 0];
        call.follow(into).write_if_given(address)?;
        call.follow(len).write_if_given(ADDRESS as u32)
    };
    let (base, len) = (call.word(1), call.word(2));
    match call.number {
        libc::SYS_bind | libc::SYS_setsockopt => Ok(0),
        libc::SYS_getsockname => tell_address(call.process().id, base, len).map(|()| 0),
        libc::SYS_sendto => request(call, replies, &[IoVec { base, len }]),
        libc::SYS_recvfrom => {
            let len = receive(call, replies, &mut [IoVec { base, len }], call.int(3))?;
            tell_address(0, call.word(4), call.word(5)).map(|()| len)
        }
        number => {
            let message = call.ptr::<Message>(1).read()?;
            let mut pieces = call.follow(message.pieces).pieces(message.count)?;
            if number == libc::SYS_sendmsg {
                return request(call, replies, &pieces);
            }
            let len = receive(call, replies, &mut pieces, call.int(2))?;
            tell_address(0, message.name, 0)?;
            call.ptr(1).write(Message {
                name_len: ADDRESS as u32,
                control_len: 0,
                flags: 0,
                ..message
            })?;
            Ok(len)
        }
    }
}

fn receive(call: &Call, replies: &Replies, pieces: &mut [IoVec], flags: i32) -> Answer {
    let mut replies = replies.borrow_mut();
    let next = replies.front().ok_or(Errno::EAGAIN)?;
    let (len, whole) = (Buffers::new(call.guest, pieces).put(next)?, next.len());
    replies.pop_front_if(|_| flags & libc::MSG_PEEK == 0);
    Ok(if flags & libc::MSG_TRUNC == 0 {
        len
    } else {
        whole
    })
}

fn request(call: &Call, replies: &Replies, pieces: &[IoVec]) -> Answer {
    let bytes = pieces
        .iter()
        .map(|piece| call.follow(piece.base).bytes(piece.len));
    let bytes = bytes.collect::<Answer<Vec<_>>>()?.concat();
    let (header, rest) = bytes.split_first_chunk::<HEADER>().ok_or(Errno::EINVAL)?;
    let [kind, flags] = [4, 6].map(|at| u16::from_ne_bytes([header[at], header[at + 1]]));
    let (node, family) = (call.thread.node(), rest.first().copied().unwrap_or(0));
    let (answer, bodies) = match kind {
        _ if i32::from(flags) & libc::NLM_F_DUMP == 0 => {
            call.refuse("for netlink, other than to list")
        }
        libc::RTM_GETLINK => (libc::RTM_NEWLINK, links(node).into()),
        libc::RTM_GETADDR => (libc::RTM_NEWADDR, addresses(node, family)),
        _ => (0, Vec::new()),
    };
    let bodies = bodies.into_iter().map(|body| (answer, body));
    for (kind, body) in bodies.chain([(libc::NLMSG_DONE as u16, vec![0; 4])]) {
        let fields = [
            &((HEADER + body.len()) as u32).to_ne_bytes()[..],
            &kind.to_ne_bytes(),
            &(libc::NLM_F_MULTI as u16).to_ne_bytes(),
            &header[8..12],
            &call.process().id.to_ne_bytes(),
            &body,
        ];
        replies.borrow_mut().push_back(fields.concat());
    }
    Ok(bytes.len())
}

fn attribute(kind: u16, data: &[u8]) -> Vec<u8> {
    let len = 4 + data.len();
    let mut bytes = [&(len as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), data].concat();
    bytes.resize(len.next_multiple_of(4), 0);
    bytes
}

fn links(node: NodeId) -> [Vec<u8>; 2] {
    let [a, b, c, d] = node.ipv4().octets();
    [
        (
            1_i32,
            &b"lo\0"[..],
            libc::ARPHRD_LOOPBACK,
            libc::IFF_LOOPBACK,
            65_536_i32,
            [0; 6],
        ),
        (
            2,
            b"eth0\0",
            libc::ARPHRD_ETHER,
            libc::IFF_BROADCAST,
            1_500,
            [2, 0, a, b, c, d],
        ),
    ]
    .map(|(index, name, kind, flags, largest, hardware)| {
        let info = [
            i32::from(kind) << 16,
            index,
            flags | libc::IFF_UP | libc::IFF_RUNNING,
            0,
        ];
        let fields = [
            bytemuck::bytes_of(&info).into(),
            attribute(libc::IFLA_IFNAME, name),
            attribute(libc::IFLA_MTU, &largest.to_ne_bytes()),
            attribute(libc::IFLA_ADDRESS, &hardware),
        ];
        fields.concat()
    })
}

fn addresses(node: NodeId, wanted: u8) -> Vec<Vec<u8>> {
    let all: [(IpAddr, u8, i32); 4] = [
        (Ipv4Addr::LOCALHOST.into(), 8, 1),
        (node.ipv4().into(), 8, 2),
        (Ipv6Addr::LOCALHOST.into(), 128, 1),
        (node.ipv6().into(), 8, 2),
    ];
    let describe = |(ip, prefix, index): (IpAddr, u8, i32)| {
        let (family, octets) = match ip {
            IpAddr::V4(ip) => (libc::AF_INET as u8, ip.octets().to_vec()),
            IpAddr::V6(ip) => (libc::AF_INET6 as u8, ip.octets().to_vec()),
        };
        let scope = if ip.is_loopback() {
            libc::RT_SCOPE_HOST
        } else {
            libc::RT_SCOPE_UNIVERSE
        };
        let info = [
            [family, prefix, libc::IFA_F_PERMANENT as u8, scope],
            index.to_ne_bytes(),
        ];
        let local = if ip.is_ipv4() {
            attribute(libc::IFA_LOCAL, &octets)
        } else {
            Vec::new()
        };
        ([0, family].contains(&wanted))
            .then(|| [info.concat(), attribute(libc::IFA_ADDRESS, &octets), local].concat())
    };
    all.into_iter().filter_map(describe).collect()
}
