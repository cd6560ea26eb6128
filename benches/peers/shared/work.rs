//! The pieces of work, by name. Every simulator and the suite read this one table.

use std::ops::RangeInclusive;
use std::time::Duration;

pub const LATENCY: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    /// That many tasks each yield once a round.
    Yield(u64),
    /// That many tasks each sleep for 1 to 100 ms a round.
    Sleep(u64),
    /// Node 0 echoes 64 bytes for each other node, once a round.
    Echo,
    /// Each node sends a datagram to another, once in that many milliseconds.
    Gossip(u64),
    /// 4 KiB are appended to a file and synced, once a round.
    Append,
    /// Node 0 sends an entry to each other node and waits for their answers, once a round.
    Replicate,
    /// That many tasks wait for a timer that outlasts the node's program.
    Wait(u64),
    /// One block is written, once a round, with no sync. Only on Seedbed.
    Overwrite,
    /// A process of 10 MB is killed and started, once a round. Only on Seedbed.
    Restart,
}

#[derive(Clone, Copy)]
pub struct Work {
    pub program: Program,
    pub nodes: usize,
    pub rounds: u64,
    pub runs: u64,
}

impl Work {
    pub fn named(name: &str) -> Self {
        let (program, nodes, rounds) = match name {
            "polls" => (Program::Yield(100), 1, 10_000),
            "timers" => (Program::Sleep(1_000), 1, 1_000),
            "tcp" | "tcp-unmodified" => (Program::Echo, 11, 30_000),
            "gossip-5" => (Program::Gossip(100), 5, 60_000),
            "gossip-1000" => (Program::Gossip(100), 1_000, 100),
            "gossip-10000" => (Program::Gossip(100), 10_000, 100),
            "gossip-2000" => (Program::Gossip(100), 2_000, 50),
            "gossip-20000" => (Program::Gossip(100), 20_000, 50),
            "processes-20" => (Program::Gossip(100), 20, 500),
            "processes-200" => (Program::Gossip(100), 200, 500),
            "idle" => (Program::Gossip(1_000), 5, 86_400),
            "idle-10-days" => (Program::Gossip(1_000), 5, 864_000),
            "disk" => (Program::Append, 1, 20_000),
            "disk-200000" => (Program::Append, 1, 200_000),
            "seeds" => (Program::Replicate, 5, 1_250),
            "nothing" => (Program::Wait(0), 1, 0),
            "idle-tasks" => (Program::Wait(100_000), 1, 0),
            "idle-nodes" => (Program::Wait(0), 10_000, 0),
            "overwrites" => (Program::Overwrite, 1, 100_000),
            "overwrites-1000000" => (Program::Overwrite, 1, 1_000_000),
            "restarts" => (Program::Restart, 1, 100),
            "restarts-1000" => (Program::Restart, 1, 1_000),
            _ => panic!("no work is called {name:?}"),
        };
        Self {
            program,
            nodes,
            rounds,
            runs: if name == "seeds" { 100 } else { 1 },
        }
    }
}
