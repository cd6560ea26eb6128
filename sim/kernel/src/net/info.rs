//! What a program can ask of a socket's state.

use std::time::Duration;

use super::SocketId;
use super::connection::{EndId, Phase};
use super::socket::Role;
use crate::{Errno, Kernel};

/// The states of TCP that a program can see, with Linux's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TcpState {
    /// Both directions are open.
    Established = 1,
    /// It is connecting.
    SynSent = 2,
    /// It has finished sending, and the peer has yet to acknowledge that.
    FinWait1 = 4,
    /// It has finished sending, and the peer has not.
    FinWait2 = 5,
    /// It has no connection.
    #[default]
    Close = 7,
    /// The peer has finished sending.
    CloseWait = 8,
    /// Both have finished, and its own end is not yet acknowledged.
    LastAck = 9,
    /// It takes connections.
    Listen = 10,
}

/// The part of `TCP_INFO` that the model has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its state.
    pub state: TcpState,
    /// How often in a row it has had to send again.
    pub retransmissions: u32,
    /// The bytes that it has sent, and that are not acknowledged. A FIN counts as one.
    pub in_flight: u64,
    /// The bytes that wait for room at the peer.
    pub unsent: u64,
    /// The bytes that the peer has acknowledged.
    pub acknowledged: u64,
    /// The bytes that have arrived.
    pub received: u64,
    /// How long ago anything came from the peer.
    pub silence: Duration,
}

/// Names one way of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamName(EndId);

impl Kernel {
    /// The way out of a connected socket and how much it has written, and the way in and how much
    /// it has read.
    pub fn stream_progress(&self, socket: SocketId) -> Option<[(StreamName, u64); 2]> {
        let Role::Stream(id) = self.net.socket(socket).ok()?.role else {
            return None;
        };
        let (out, incoming) = (&self.net.end(id).out, &self.net.end(id.peer()).out);
        Some([
            (StreamName(id), out.written),
            (StreamName(id.peer()), incoming.read),
        ])
    }

    /// Describes a socket. One that is not a stream is [`TcpState::Close`].
    pub fn stream_info(&self, socket: SocketId) -> Result<StreamInfo, Errno> {
        let id = match self.net.socket(socket)?.role {
            Role::Stream(id) => id,
            Role::Listener(_) => {
                return Ok(StreamInfo {
                    state: TcpState::Listen,
                    ..StreamInfo::default()
                });
            }
            _ => return Ok(StreamInfo::default()),
        };
        let (end, incoming) = (self.net.end(id), &self.net.end(id.peer()).out);
        let is_delivered = end.out.acknowledged == end.out.end();
        let state = match (end.phase, end.out.finished, incoming.fin_arrived()) {
            (Phase::Connecting, ..) => TcpState::SynSent,
            (Phase::Open, false, false) => TcpState::Established,
            (Phase::Open, false, true) => TcpState::CloseWait,
            (Phase::Open, true, false) if is_delivered => TcpState::FinWait2,
            (Phase::Open, true, false) => TcpState::FinWait1,
            (Phase::Open, true, true) if !is_delivered => TcpState::LastAck,
            _ => TcpState::Close,
        };
        Ok(StreamInfo {
            state,
            retransmissions: end.retry.attempts,
            in_flight: end.out.sent - end.out.acknowledged,
            unsent: end.out.written.saturating_sub(end.out.sent),
            acknowledged: end.out.acknowledged,
            received: incoming.arrived,
            silence: self.now() - end.last_heard,
        })
    }
}
