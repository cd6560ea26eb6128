//! One replica: the glue between the `raft` crate, the log and the network.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use protobuf::Message as _;
use raft::eraftpb::{self, Entry, MessageType};
use raft::storage::MemStorage;
use raft::{RawNode, StateRole};
use seedbed::net::{UdpSocket, lookup_host};
use seedbed::time::{Duration, MissedTickBehavior, interval};
use seedbed::{Node, Result};

use crate::ballots::Ballots;
use crate::log::Log;
use crate::logger::logger;
use crate::wire::{Answer, LARGEST_DATAGRAM, Message, Op, PORT};

const TICK: Duration = Duration::from_millis(40);

/// A mistake to plant in the glue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The log is synced at the next tick, after its entries have been acknowledged.
    AckBeforeSync,
    /// A leader answers reads without asking a majority whether it still leads.
    ReadFromDeposedLeader,
    /// Recovery restores the term, but not the vote.
    ForgetVote,
}

struct Replica {
    raft: RawNode<MemStorage>,
    log: Log,
    socket: UdpSocket,
    /// By Raft id, less one.
    peers: Vec<SocketAddr>,
    values: BTreeMap<u8, u64>,
    applied: Vec<u64>,
    /// Who waits for which request.
    clients: BTreeMap<u64, (SocketAddr, Op)>,
    /// Reads that are safe once the log is applied up to an index.
    reads: Vec<(u64, u64)>,
    bug: Option<Bug>,
    ballots: Ballots,
}

pub async fn serve(node: Node, bug: Option<Bug>, ballots: Ballots) -> Result {
    let mut peers = Vec::new();
    for name in node.peers().split(',') {
        peers.extend(lookup_host((name, PORT)).await?);
    }
    let socket = UdpSocket::bind((node.ip(), PORT)).await?;
    let storage = MemStorage::new_with_conf_state((1..=peers.len() as u64, []));
    let log = Log::recover(&storage).await?;
    if bug == Some(Bug::ForgetVote) {
        storage.wl().mut_hard_state().vote = 0;
    }
    let config = raft::Config {
        id: node.index() as u64 + 1,
        heartbeat_tick: 2,
        election_tick: 5,
        max_size_per_msg: LARGEST_DATAGRAM as u64 / 2,
        ..raft::Config::default()
    };
    let raft = RawNode::new(&config, storage, &logger())?;
    let (values, applied, clients, reads) = Default::default();
    Replica {
        raft,
        log,
        socket,
        peers,
        values,
        applied,
        clients,
        reads,
        bug,
        ballots,
    }
    .run()
    .await
}

impl Replica {
    async fn run(mut self) -> Result {
        let (mut ticks, mut buffer) = (interval(TICK), vec![0; LARGEST_DATAGRAM]);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    self.raft.tick();
                    self.log.sync().await?;
                }
                received = Message::receive(&self.socket, &mut buffer) => {
                    let (message, from) = received?;
                    self.handle(message, from).await?;
                }
            }
            while self.raft.has_ready() {
                self.advance().await?;
            }
        }
    }

    async fn handle(&mut self, message: Message, from: SocketAddr) -> Result {
        match message {
            Message::Raft(bytes) => self
                .raft
                .step(eraftpb::Message::parse_from_bytes(&bytes)?)?,
            Message::Inspect { id } => {
                Message::Reply {
                    id,
                    answer: Answer::Applied(self.applied.clone()),
                }
                .send(&self.socket, from)
                .await?
            }
            Message::Request { id, .. } if !self.is_established_leader() => {
                Message::Reply {
                    id,
                    answer: Answer::NotLeader,
                }
                .send(&self.socket, from)
                .await?;
            }
            Message::Request { id, op } => {
                self.clients.insert(id, (from, op));
                match op {
                    Op::Put { .. } => self
                        .raft
                        .propose(Vec::new(), postcard::to_stdvec(&(id, op))?)?,
                    Op::Get { .. } if self.bug == Some(Bug::ReadFromDeposedLeader) => {
                        self.answer(id).await?
                    }
                    Op::Get { .. } => self.raft.read_index(id.to_le_bytes().into()),
                }
            }
            Message::Reply { .. } => {}
        }
        Ok(())
    }

    fn is_established_leader(&self) -> bool {
        self.raft.raft.state == StateRole::Leader && self.raft.raft.commit_to_current_term()
    }

    /// Does what Raft asks for, in the order that its safety needs.
    async fn advance(&mut self) -> Result {
        let mut ready = self.raft.ready();
        self.send(ready.take_messages()).await?;
        self.apply(ready.take_committed_entries()).await?;
        for read in ready.take_read_states() {
            self.reads.push((
                read.index,
                u64::from_le_bytes(read.request_ctx[..].try_into()?),
            ));
        }

        self.raft.store().wl().append(ready.entries())?;
        self.log.append(ready.entries(), ready.hs()).await?;
        let is_put_off = self.bug == Some(Bug::AckBeforeSync) && !ready.entries().is_empty();
        if ready.must_sync() && !is_put_off {
            self.log.sync().await?;
        }
        self.send(ready.take_persisted_messages()).await?;

        let mut rest = self.raft.advance(ready);
        self.send(rest.take_messages()).await?;
        self.apply(rest.take_committed_entries()).await?;
        self.raft.advance_apply();
        let applied = self.raft.raft.raft_log.applied;
        for (_, id) in self
            .reads
            .extract_if(.., |(index, _)| *index <= applied)
            .collect::<Vec<_>>()
        {
            self.answer(id).await?;
        }
        Ok(())
    }

    async fn send(&self, messages: Vec<eraftpb::Message>) -> Result {
        for message in messages {
            match message.msg_type {
                MessageType::MsgRequestVote => {
                    self.ballots
                        .cast(message.term, message.from, message.from)?
                }
                MessageType::MsgRequestVoteResponse if !message.reject => {
                    self.ballots.cast(message.term, message.from, message.to)?
                }
                _ => {}
            }
            Message::Raft(message.write_to_bytes()?)
                .send(&self.socket, self.peers[message.to as usize - 1])
                .await?;
        }
        Ok(())
    }

    async fn apply(&mut self, entries: Vec<Entry>) -> Result {
        // A new leader's first entry is empty.
        for entry in entries.iter().filter(|entry| !entry.data.is_empty()) {
            if let (id, Op::Put { key, value }) = postcard::from_bytes(&entry.data)? {
                self.values.insert(key, value);
                self.applied.push(value);
                self.answer(id).await?;
            }
        }
        Ok(())
    }

    async fn answer(&mut self, id: u64) -> Result {
        let Some((client, op)) = self.clients.remove(&id) else {
            return Ok(());
        };
        let value = match op {
            Op::Get { key } => self.values.get(&key).copied(),
            Op::Put { .. } => None,
        };
        Ok(Message::Reply {
            id,
            answer: Answer::Value(value),
        }
        .send(&self.socket, client)
        .await?)
    }
}
