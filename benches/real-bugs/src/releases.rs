//! The known bugs, and the newest releases.

use Kind::{Replicated, Server, Store};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Store,
    Replicated,
    Server,
}

#[derive(Clone, Copy)]
pub struct Release {
    pub kind: Kind,
    /// The package that links it.
    pub set: &'static str,
    pub name: &'static str,
}

pub struct Bug {
    pub name: &'static str,
    pub buggy: Release,
    pub fixed: Release,
    /// Words in the verdict or the steps that tell this bug's failure from others. One that begins
    /// with `!` must be absent. The search does not see them.
    pub symptom: &'static [&'static str],
    /// The most runs from each starting seed, if those of its kind are too few.
    pub runs: Option<u64>,
}

impl Bug {
    const fn within(mut self, runs: u64) -> Self {
        self.runs = Some(runs);
        self
    }
}

const fn release(kind: Kind, set: &'static str, name: &'static str) -> Release {
    Release { kind, set, name }
}

/// A buggy release, and a later one with its set.
const fn pair(kind: Kind, buggy: &'static str, set: &'static str, fixed: &'static str) -> Pair {
    (release(kind, "buggy", buggy), release(kind, set, fixed))
}

const fn bug(name: &'static str, (buggy, fixed): Pair, symptom: &'static [&'static str]) -> Bug {
    Bug {
        name,
        buggy,
        fixed,
        symptom,
        runs: None,
    }
}

type Pair = (Release, Release);

const CANOPYDB: Pair = pair(Store, "canopydb-0.2.2", "fixed", "canopydb-0.2.3");
/// 3.1.7 fixes the first bug and has the second, which looks the same to a client.
const FJALL_6: Pair = pair(Store, "fjall-3.1.6", "current", "fjall-3.1.13");
const FJALL_7: Pair = (release(Store, "fixed", "fjall-3.1.7"), FJALL_6.1);
const REDB_1: Pair = pair(Store, "redb-1.0.0", "fixed", "redb-1.0.5");
const REDB_2: Pair = pair(Store, "redb-2.1.1", "fixed", "redb-2.1.3");
const REDB_4: Pair = pair(Store, "redb-4.1.0", "fixed", "redb-4.2.0");
const SURREALKV_3: Pair = pair(Store, "surrealkv-0.3.7", "fixed", "surrealkv-0.4.0");
const SURREALKV_21: Pair = pair(Store, "surrealkv-0.21.2", "fixed", "surrealkv-0.21.3");
const OMNIPAXOS: Pair = pair(Replicated, "omnipaxos-0.2.3", "current", "omnipaxos-0.2.4");
const OPENRAFT: Pair = pair(Replicated, "openraft-0.9.24", "fixed", "openraft-0.9.25");
const OPENRAFT_LOGS: Pair = pair(Replicated, "openraft", "fixed", "openraft");
const ETCD: Pair = pair(Server, "etcd-3.4.16", "fixed", "etcd-3.4.23");
const POSTGRESQL: Pair = pair(Server, "postgresql-12.3", "current", "postgresql-18");
const REDIS: Pair = pair(Server, "redis-server-7.0.0", "fixed", "redis-server-7.0.4");

const LOST: &str = "FAILED: lost-ack";
const LOST_TO_CRASHES: &[&str] = &[LOST, "!with EIO", "!fill the disk"];
const LOST_AT_ONCE: &[&str] = &[LOST, "before the service exits = 1"];
const LOST_AFTER_AN_ERROR: &[&str] = &[LOST, "before the service exits = 3"];
const IN_REPAIR: &[&str] = &[
    "FAILED: panic",
    "!with EIO",
    "!fill the disk",
    "!raw_file_len",
];
const SHORT_FILE: &str = "raw_file_len()? >= header.layout().len()";

pub const BUGS: &[Bug] = &[
    bug("canopydb/empty-log", CANOPYDB, LOST_TO_CRASHES),
    bug("fjall/dropped-error", FJALL_6, LOST_AT_ONCE),
    bug("fjall/not-poisoned", FJALL_7, LOST_AFTER_AN_ERROR),
    bug("redb-1/recovery", REDB_1, &["btree.rs", "unreachable code"]),
    bug(
        "redb-1/reopening",
        REDB_1,
        &["page_manager.rs", "left == right"],
    ),
    bug("redb-2/failed-commit", REDB_2, &["needs_recovery"]),
    bug("redb-2/repair", REDB_2, IN_REPAIR),
    bug("redb-2/corruption", REDB_2, &["DB corrupted"]),
    bug("redb-4/failed-commit", REDB_4, &["needs_recovery"]),
    bug("redb-4/growth", REDB_4, &[SHORT_FILE]),
    bug("redb-4/second-crash", REDB_4, &[LOST]),
    bug(
        "surrealkv/record-id",
        SURREALKV_3,
        &["store: Error: Invalid transaction record ID"],
    ),
    bug(
        "surrealkv/compaction",
        SURREALKV_21,
        &["SSTable error: invalid table"],
    ),
    bug(
        "omnipaxos/decided-index",
        OMNIPAXOS,
        &["FAILED: commit-taken-back"],
    ),
    bug("openraft/black-box", OPENRAFT, &["FAILED"]),
    bug(
        "openraft/logs",
        OPENRAFT_LOGS,
        &["FAILED: commit-without-quorum"],
    ),
    bug("etcd/early-answer", ETCD, &[LOST]),
    bug("postgresql/cycle", POSTGRESQL, &["G2-item"]).within(400),
    bug("redis/manifest", REDIS, &[LOST]),
];

pub const CURRENT: &[Release] = &[
    release(Store, "current", "canopydb-0.2.5"),
    release(Store, "current", "fjall-3.1.13"),
    release(Store, "current", "jammdb-0.11.0"),
    release(Store, "current", "nebari-0.5.5"),
    release(Store, "current", "okaywal-0.3.1"),
    release(Store, "current", "persy-1.8.1"),
    release(Store, "current", "redb-5.0.1"),
    release(Store, "current", "sled-0.34.7"),
    release(Store, "current", "surrealkv-1.2.0"),
    release(Replicated, "current", "omnipaxos-0.2.4"),
    release(Server, "current", "postgresql-18"),
    release(Server, "current", "redis-server-8.8"),
];
