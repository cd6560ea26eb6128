//! Unix sockets: their names, and how their streams differ from TCP's.
//!
//! Data and closes reach the peer at once, and no fault touches them. A front that passes
//! descriptors keeps them itself.

use std::collections::BTreeMap;
use std::net::Shutdown;

use super::connection::{End, EndId, Phase};
use super::socket::Role;
use super::{Address, Family, Net, Readiness, SocketId, SocketType};
use crate::{Errno, Follow, Kernel, NodeId, Place, Process};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// The inode of a socket file, which outlasts the socket.
    File(u64),
    Abstract(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Names(BTreeMap<(NodeId, Name), SocketId>);

impl Names {
    pub(super) fn release(&mut self, socket: SocketId) {
        self.0.retain(|_, holder| *holder != socket);
    }
}

impl Net {
    pub(super) fn shut_unix(&mut self, id: EndId, how: Shutdown) {
        let (end, peer) = self.pair(id);
        let flows = [
            (&mut end.out, Shutdown::Read),
            (&mut peer.out, Shutdown::Write),
        ];
        for (flow, _) in flows.into_iter().filter(|(_, spared_by)| how != *spared_by) {
            flow.finished = true;
            flow.arrived = flow.end();
        }
        self.wake(id.peer(), Readiness::ALL);
    }

    pub(super) fn close_unix(&mut self, id: EndId, abrupt: bool) {
        self.shut_unix(id, Shutdown::Both);
        let (end, peer) = self.pair(id);
        end.phase = Phase::Gone;
        if let Some(socket) = peer.socket.filter(|_| abrupt) {
            self.sockets[socket.0].error = Some(Errno::ECONNRESET);
        }
    }

    fn unix_end(&self, socket: SocketId) -> End {
        let socket = &self.sockets[socket.0];
        let address = socket.bound.clone().unwrap_or(Address::Unnamed);
        End::new(
            Some(socket.node),
            address,
            socket.options,
            crate::Time::START,
        )
    }

    fn attach(&mut self, socket: SocketId, id: EndId) {
        self.sockets[socket.0].role = Role::Stream(id);
        let end = self.end_mut(id);
        (end.phase, end.socket) = (Phase::Open, Some(socket));
    }
}

impl Kernel {
    /// Two Unix sockets that are connected to each other.
    pub fn socket_pair(
        &mut self,
        process: Process,
        kind: SocketType,
    ) -> Result<[SocketId; 2], Errno> {
        let one = self.socket(process, Family::Unix, kind)?;
        let other = self.socket(process, Family::Unix, kind)?;
        let net = &mut self.net;
        if kind == SocketType::Stream {
            let id = net.add_connection(net.unix_end(one), net.unix_end(other));
            net.attach(one, id);
            net.attach(other, id.peer());
        } else {
            for (socket, partner) in [(one, other), (other, one)] {
                let mailbox = net.sockets[socket.0].mailbox()?;
                (mailbox.peer, mailbox.partner) = (Some(Address::Unnamed), Some(partner));
            }
        }
        Ok([one, other])
    }

    pub(super) fn bind_unix(&mut self, socket: SocketId, address: &Address) -> Result<(), Errno> {
        let node = self.net.sockets[socket.0].node;
        if self.local_address(socket)? != Address::Unnamed {
            let mut exists = |path| self.stat(Place::new(node, path), Follow::No).is_ok();
            let is_taken = matches!(address, Address::Path(path) if exists(path));
            return Err(if is_taken {
                Errno::EADDRINUSE
            } else {
                Errno::EINVAL
            });
        }
        let name = match address {
            Address::Path(path) => match self.make_socket_file(Place::new(node, path)) {
                Err(Errno::EEXIST) => return Err(Errno::EADDRINUSE),
                made => Name::File(made?),
            },
            Address::Abstract(name) => Name::Abstract(name.clone()),
            Address::Ip(_) | Address::Unnamed => return Err(Errno::EINVAL),
        };
        if *self.net.unix_names.0.entry((node, name)).or_insert(socket) != socket {
            return Err(Errno::EADDRINUSE);
        }
        self.net.sockets[socket.0].bound = Some(address.clone());
        if let Role::Stream(end) = self.net.sockets[socket.0].role {
            self.net.end_mut(end).address = address.clone();
        }
        Ok(())
    }

    pub(super) fn unix_socket_at(
        &mut self,
        node: NodeId,
        address: &Address,
        kind: SocketType,
    ) -> Result<SocketId, Errno> {
        let name = match address {
            Address::Path(path) => {
                Name::File(self.stat(Place::new(node, path), Follow::Yes)?.inode)
            }
            Address::Abstract(name) => Name::Abstract(name.clone()),
            Address::Ip(_) | Address::Unnamed => return Err(Errno::EINVAL),
        };
        let found = *self
            .net
            .unix_names
            .0
            .get(&(node, name))
            .ok_or(Errno::ECONNREFUSED)?;
        if self.net.sockets[found.0].kind() != kind {
            return Err(Errno::EPROTOTYPE);
        }
        Ok(found)
    }

    pub(super) fn connect_unix(
        &mut self,
        socket: SocketId,
        address: &Address,
    ) -> Result<(), Errno> {
        let listener =
            self.unix_socket_at(self.net.sockets[socket.0].node, address, SocketType::Stream)?;
        let net = &mut self.net;
        if !net.sockets[listener.0].listens() {
            return Err(Errno::ECONNREFUSED);
        } else if net.sockets[listener.0].queue_is_full() {
            return Err(Errno::EAGAIN);
        }
        match net.sockets[socket.0].role {
            Role::Idle => {}
            Role::Stream(_) => return Err(Errno::EISCONN),
            _ => return Err(Errno::EINVAL),
        }
        let id = net.add_connection(net.unix_end(socket), net.unix_end(listener));
        net.attach(socket, id);
        self.enqueue(listener, id.peer());
        Ok(())
    }
}
