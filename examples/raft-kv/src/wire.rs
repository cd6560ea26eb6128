//! What replicas and clients send each other, one message a datagram.

use std::io;
use std::net::SocketAddr;

use seedbed::net::UdpSocket;
use serde::{Deserialize, Serialize};

pub const PORT: u16 = 7000;
pub const LARGEST_DATAGRAM: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Get { key: u8 },
    Put { key: u8, value: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// What a get read. A put has none.
    Value(Option<u64>),
    /// Nothing was done.
    NotLeader,
    /// The value of every put that the replica has applied, in order.
    Applied(Vec<u64>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Raft(Vec<u8>),
    Request { id: u64, op: Op },
    Inspect { id: u64 },
    Reply { id: u64, answer: Answer },
}

impl Message {
    pub async fn send(&self, socket: &UdpSocket, to: SocketAddr) -> io::Result<()> {
        socket
            .send_to(&postcard::to_stdvec(self).map_err(io::Error::other)?, to)
            .await
            .map(drop)
    }

    pub async fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(Self, SocketAddr)> {
        let (len, from) = socket.recv_from(buffer).await?;
        Ok((
            postcard::from_bytes(&buffer[..len]).map_err(io::Error::other)?,
            from,
        ))
    }
}
