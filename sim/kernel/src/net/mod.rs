//! The network: BSD sockets on Linux's rules, over links that faults can bend.
//!
//! Every node has one IPv4 and one IPv6 address and a loopback of its own, and reaches every other
//! node in one hop. There are no routers, no multicast and no ARP, so an address that does not
//! answer is silent rather than unreachable.
//!
//! No call blocks. One that would gives `EAGAIN`, and the caller leaves a waker with
//! [`Kernel::watch`].

mod address;
mod connection;
mod datagram;
mod fault;
mod info;
mod keepalive;
mod link;
mod listener;
mod names;
mod options;
mod ports;
mod readiness;
mod socket;
mod stream;
mod tcp;
mod unix;
mod window;

pub use address::{Address, Family};
pub use fault::{Links, NetFault, NodeSet};
pub use info::{StreamInfo, StreamName, TcpState};
pub use names::LookupError;
pub use options::SocketOptions;
pub use readiness::Readiness;
pub use socket::{Received, RecvMode, SocketId, SocketType};

use std::collections::BTreeSet;

use crate::table::Table;
use crate::{Kernel, NodeId, NodeState};
use connection::{Connection, EndId};

#[derive(Default)]
pub(crate) struct Net {
    sockets: Table<socket::Socket>,
    connections: Table<Connection>,
    /// By node, made with its first socket or connection.
    hosts: Vec<Option<Box<Host>>>,
    unix_names: unix::Names,
    wire: link::Wire,
    faults: Vec<fault::Active>,
    names: names::Names,
}

/// What one node has on the network, so that its crash need not look at any other's.
#[derive(Default)]
struct Host {
    ports: ports::Ports,
    sockets: BTreeSet<SocketId>,
    ends: BTreeSet<EndId>,
}

impl Net {
    pub(crate) fn add_node(&mut self, name: &str, node: NodeId) {
        self.hosts.push(None);
        self.names.add_node(name, node);
    }

    fn host(&mut self, node: NodeId) -> &mut Host {
        self.hosts[node.index()].get_or_insert_default()
    }

    #[inline]
    fn host_of(&self, socket: &socket::Socket) -> &Host {
        let host = self.hosts[socket.node.index()].as_ref();
        host.expect("a node with a socket has a host")
    }
}

/// What the network has put on the agenda.
#[derive(Debug)]
pub(crate) struct NetAction(Due);

#[derive(Debug)]
enum Due {
    Arrival(link::Packet),
    Retransmission(EndId),
    Keepalive(EndId),
    WindowProbe(EndId),
    /// The end of a wait under `TCP_DEFER_ACCEPT`.
    Admission(EndId),
}

impl Due {
    #[inline]
    fn action(self) -> crate::agenda::Action {
        crate::agenda::Action::Net(NetAction(self))
    }
}

impl Kernel {
    #[inline(always)]
    pub(crate) fn perform_net(&mut self, action: NetAction) {
        match action.0 {
            Due::Arrival(packet) => self.arrive(packet),
            Due::Retransmission(end) => self.retransmit(end),
            Due::Keepalive(end) => self.probe(end),
            Due::WindowProbe(end) => self.probe_window(end),
            Due::Admission(end) => self.end_deferral(end),
        }
    }

    /// Closes the sockets of a process that has ended, or forgets them if the power went.
    pub(crate) fn end_sockets(&mut self, node: NodeId) {
        if self.net.hosts[node.index()].is_none() {
            return;
        }
        if self.state(node) == NodeState::Off {
            for end in self.net.host(node).ends.clone() {
                self.abort(end, crate::Errno::ECONNRESET);
            }
            self.net.host(node).ports.forget();
        }
        for socket in self.net.host(node).sockets.clone() {
            // A listener takes the connections in its queue with it.
            let _already_closed = self.close_socket(socket);
        }
    }
}
