//! The DNS server on a program's node, which answers from the kernel's names (RFC 1035).
//!
//! It knows `A` and `AAAA` records, and nothing of it is cached.

use std::future::poll_fn;
use std::io::IoSlice;
use std::net::{IpAddr, Ipv4Addr};
use std::task::Poll;

use seedbed_kernel::{
    Address, Family, LookupError, NodeId, Origin, Process, Readiness, RecvMode, SocketType,
    spawn_urgent, with,
};

use crate::guest::Answer;

/// Where systemd-resolved listens.
pub(crate) const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);
const HEADER: usize = 12;
const LARGEST_QUERY: usize = 4096;
const A: u16 = 1;
const AAAA: u16 = 28;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;

/// Serves the names that the programs of `life` look up.
pub fn start_resolver(life: Process) -> Answer<()> {
    let socket = with(|kernel| {
        let socket = kernel.socket(life, Family::Ipv4, SocketType::Datagram)?;
        // The node's own server may want the port too.
        kernel.set_socket_options(socket, |options| options.reuse_address = true)?;
        (kernel.bind(socket, &Address::Ip((ADDRESS, 53).into()))).map(|()| socket)
    })?;
    let serve = poll_fn(move |cx| {
        loop {
            let mut query = Vec::new();
            let take = |bytes: &[u8]| query.extend(bytes);
            let Ok(got) = with(|kernel| kernel.recv(socket, LARGEST_QUERY, RecvMode::Take, take))
            else {
                with(|kernel| kernel.watch(socket, Readiness::READABLE, cx.waker()));
                return Poll::<()>::Pending;
            };
            if let Some(reply) = reply(life.node, &query) {
                let _lost =
                    with(|kernel| kernel.send(socket, &[IoSlice::new(&reply)], got.from.as_ref()));
            }
        }
    });
    spawn_urgent(life, Origin::Named("the name server".into()), serve).detach();
    Ok(())
}

/// `None` for a query that cannot be read.
fn reply(node: NodeId, query: &[u8]) -> Option<Vec<u8>> {
    let (mut labels, mut end) = (Vec::new(), HEADER);
    while let len @ 1.. = usize::from(*query.get(end)?) {
        labels.push(str::from_utf8(query.get(end + 1..=end + len)?).ok()?);
        end += 1 + len;
    }
    let mut reply = query.get(..end + 5)?.to_vec();
    let wanted = u16::from_be_bytes([reply[end + 1], reply[end + 2]]);
    let (code, found) = match with(|kernel| kernel.lookup(node, &labels.join("."))) {
        Ok(found) => (0, found),
        Err(LookupError::Temporary) => (SERVER_FAILURE, Vec::new()),
        Err(LookupError::Unknown) => (NO_SUCH_NAME, Vec::new()),
    };
    let records = found.iter().filter_map(|address| match (address, wanted) {
        (IpAddr::V4(ip), A) => Some(ip.octets().to_vec()),
        (IpAddr::V6(ip), AAAA) => Some(ip.octets().to_vec()),
        _ => None,
    });
    let records = Vec::from_iter(records.take(u8::MAX.into()));
    // An authoritative answer, from a server that recurses, to the one question.
    let count = records.len() as u8;
    reply[2..HEADER].copy_from_slice(&[0x85, 0x80 | code, 0, 1, 0, count, 0, 0, 0, 0]);
    for data in records {
        // The question's name, its type, the Internet class, and no time to live.
        reply.extend([
            0xc0,
            HEADER as u8,
            0,
            wanted as u8,
            0,
            1,
            0,
            0,
            0,
            0,
            0,
            data.len() as u8,
        ]);
        reply.extend(data);
    }
    Some(reply)
}
