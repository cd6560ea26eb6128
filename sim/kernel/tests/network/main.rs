//! Sockets between nodes and the faults of the network, through the kernel's own interface.

mod faults;
mod tcp;

use std::io::IoSlice;
use std::task::Waker;
use std::time::Duration;

use seedbed_kernel::*;

const SECOND: Duration = Duration::from_secs(1);

/// Two nodes, driven from outside any task.
struct Pair {
    run: Run,
    a: NodeId,
    b: NodeId,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let run = Run::new(ChoicePlan {
            seed,
            ..ChoicePlan::default()
        });
        let [a, b] = ["a", "b"].map(|name| {
            with(|kernel| {
                let node = kernel.add_node(name).unwrap();
                kernel.start(node).node
            })
        });
        Self { run, a, b }
    }

    fn pass(&mut self, time: Duration) {
        with(|kernel| {
            let until = kernel.now() + time;
            kernel.wake_at(until, Waker::noop());
            kernel.limits().time = until.since_start();
        });
        self.run.resume();
    }

    /// Runs until nothing is due, and says how long that took.
    fn settle(&mut self) -> Duration {
        let start = with(|kernel| {
            kernel.limits().time = Duration::MAX;
            kernel.now()
        });
        assert_eq!(self.run.resume(), Halt::Deadlock);
        with(|kernel| kernel.now() - start)
    }

    fn listen(&self, backlog: usize) -> SocketId {
        let listener = bound(self.b, SocketType::Stream).unwrap();
        with(|kernel| kernel.listen(listener, backlog)).unwrap();
        listener
    }

    fn dial(&self) -> SocketId {
        let client = open(self.a, SocketType::Stream);
        assert_eq!(
            with(|kernel| kernel.connect(client, &at(self.b))),
            Err(Errno::EINPROGRESS)
        );
        client
    }

    /// A connection's ends on `a` and on `b`.
    fn tcp(&mut self) -> (SocketId, SocketId) {
        let (listener, client) = (self.listen(8), self.dial());
        self.settle();
        let (server, _) = with(|kernel| kernel.accept(listener)).unwrap();
        with(|kernel| kernel.close_socket(listener)).unwrap();
        (client, server)
    }

    /// A UDP socket on `a`, and the one on `b` that it is connected to.
    fn udp(&self) -> (SocketId, SocketId) {
        let sender = open(self.a, SocketType::Datagram);
        with(|kernel| kernel.connect(sender, &at(self.b))).unwrap();
        (sender, bound(self.b, SocketType::Datagram).unwrap())
    }
}

fn at(node: NodeId) -> Address {
    Address::Ip((node.ipv4(), 80).into())
}

fn open(node: NodeId, kind: SocketType) -> SocketId {
    with(|kernel| kernel.socket(kernel.process(node), Family::Ipv4, kind)).unwrap()
}

fn bound(node: NodeId, kind: SocketType) -> Result<SocketId, Errno> {
    let socket = open(node, kind);
    with(|kernel| kernel.bind(socket, &at(node))).map(|()| socket)
}

fn send(socket: SocketId, bytes: &[u8]) -> Result<usize, Errno> {
    with(|kernel| kernel.send(socket, &[IoSlice::new(bytes)], None))
}

fn recv(socket: SocketId) -> Result<Vec<u8>, Errno> {
    let mut bytes = Vec::new();
    with(|kernel| {
        kernel.recv(socket, usize::MAX, RecvMode::Take, |piece| {
            bytes.extend(piece)
        })
    })?;
    Ok(bytes)
}

fn error(socket: SocketId) -> Option<Errno> {
    with(|kernel| kernel.take_socket_error(socket)).unwrap()
}

fn link(from: NodeId, to: NodeId) -> Links {
    Links {
        from: NodeSet::Only(vec![from]),
        to: NodeSet::Only(vec![to]),
    }
}

fn begin(fault: NetFault) -> FaultId {
    with(|kernel| {
        let id = kernel.new_fault();
        kernel.begin_net_fault(id, fault);
        id
    })
}

/// Ends a fault, which must have landed.
fn end(fault: FaultId) {
    assert!(with(|kernel| kernel.landings(fault)) > 0);
    with(|kernel| kernel.end_net_fault(fault));
}
