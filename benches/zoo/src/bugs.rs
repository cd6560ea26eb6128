//! The planted bugs, and their corrected twins.

use seedbed::{Claim, Result, Sim};

use crate::systems::{commit, lease, migration, paxos, replication, tasks, threads, wal};

pub struct System {
    pub name: &'static str,
    pub twin: fn() -> Claim,
    pub bugs: &'static [Planted],
}

pub struct Planted {
    pub name: &'static str,
    pub area: &'static str,
    pub claim: fn() -> Claim,
    /// Whether it needs three or more events to coincide.
    pub deep: bool,
    /// The fewest operations and faults that are known to show it.
    pub known_minimum: usize,
}

macro_rules! systems {
    (@claim $name:ident, $body:path, $switch:expr) => {{
        #[seedbed::claim]
        async fn $name(sim: Sim) -> Result {
            $body(sim, $switch).await
        }
        $name
    }};
    ($($system:ident: $body:path, $correct:expr => {
        $($name:ident: $switch:expr, $area:literal, $deep:ident, $minimum:literal;)*
    })*) => {
        pub static SYSTEMS: &[System] = &[$(System {
            name: stringify!($system),
            twin: systems!(@claim $system, $body, $correct),
            bugs: &[$(Planted {
                name: stringify!($name),
                area: $area,
                claim: systems!(@claim $name, $body, $switch),
                deep: $deep,
                known_minimum: $minimum,
            }),*],
        }),*];
    };
}

const DEEP: bool = true;
const SHALLOW: bool = false;

// The comment above each bug gives its smallest known failure.
systems! {
    raft: raft_kv::store_keeps_its_promises, None => {
        // A put, and power loss on all.
        ack_before_sync: Some(raft_kv::Bug::AckBeforeSync), "consensus", SHALLOW, 2;
        // The leader is cut off; a put elsewhere; a get from it.
        deposed_leader_reads: Some(raft_kv::Bug::ReadFromDeposedLeader), "consensus", SHALLOW, 3;
        // An election is caused, and a voter restarts during it.
        vote_forgotten: Some(raft_kv::Bug::ForgetVote), "consensus", SHALLOW, 2;
    }
    paxos: paxos::claim, None => {
        // Two proposals at once, with duplication.
        replies_counted_twice: Some(paxos::Bug::RepliesCountedTwice), "consensus", SHALLOW, 3;
        // Two proposals at once, and a restart between the promise to one and the other's accept.
        promise_forgotten: Some(paxos::Bug::PromiseForgotten), "consensus", DEEP, 3;
    }
    commit: commit::claim, None => {
        // A transaction, and a crash of the coordinator between its two messages.
        decision_saved_late: Some(commit::Bug::DecisionSavedLate), "consensus", SHALLOW, 2;
    }
    wal: wal::claim, None => {
        // Two adds, and power loss during the fold.
        rename_before_sync: Some(wal::Bug::RenameBeforeSync), "storage", SHALLOW, 3;
        no_directory_sync: Some(wal::Bug::NoDirectorySync), "storage", SHALLOW, 3;
        // An add, the fault that spoils it, and a restart.
        sync_retried: Some(wal::Bug::SyncRetried), "storage", SHALLOW, 3;
        short_write_ignored: Some(wal::Bug::ShortWriteIgnored), "storage", SHALLOW, 3;
        // An add that power loss tears; its retry; a restart.
        torn_tail_kept: Some(wal::Bug::TornTailKept), "storage", DEEP, 3;
        // An add; a kill before its sync; its retry; power loss before any other add.
        recovery_not_synced: Some(wal::Bug::RecoveryNotSynced), "storage", DEEP, 3;
        // An add; another that power loss tears; a crash during the repair.
        repair_in_place: Some(wal::Bug::RepairInPlace), "storage", DEEP, 4;
    }
    refactor: refactor::the_rewrite_answers_alike, refactor::Tombstone::NotText => {
        // A put of nothing, a restart, and a get.
        empty_value_is_tombstone: refactor::Tombstone::Empty, "storage", SHALLOW, 3;
    }
    migration: migration::claim, None => {
        // A crash in each of the four stages of one upgrade.
        lock_table_too_small: Some(migration::Bug::LockTableTooSmall), "storage", DEEP, 4;
    }
    ledger: ledger::posts_each_transfer_once, None => {
        // A transfer, and a crash before its answer.
        dedup_not_atomic: Some(ledger::Bug::DedupNotAtomic), "idempotency", SHALLOW, 2;
        // Two transfers, and a crash between the compaction and the answer.
        compaction_drops_dedup: Some(ledger::Bug::CompactionDropsDedup), "idempotency", SHALLOW, 3;
    }
    lease: lease::claim, None => {
        // One jump, one restart, one delay.
        expiry_by_wall_clock: Some(lease::Bug::ExpiryByWallClock), "leases", SHALLOW, 1;
        no_wait_after_restart: Some(lease::Bug::NoWaitAfterRestart), "leases", SHALLOW, 1;
        counted_from_grant: Some(lease::Bug::CountedFromGrant), "leases", SHALLOW, 1;
        // A holder pauses; the other writes; the store restarts; the first writes before the other.
        fence_not_durable: Some(lease::Bug::FenceNotDurable), "leases", DEEP, 2;
    }
    dns: dns_race::every_endpoint_resolves, dns_race::Check::WithEachUpdate => {
        // One pause, which ends between another enactor's update and its clean-up.
        checked_once: dns_race::Check::Once, "races", SHALLOW, 1;
    }
    tasks: tasks::claim, None => {
        // A read and a write at once, and a read.
        stale_cache_fill: Some(tasks::Bug::StaleFill), "races", SHALLOW, 3;
        // Seventeen pushes and a pop.
        ring_overwrites: Some(tasks::Bug::RingOverwrites), "storage", SHALLOW, 18;
    }
    threads: threads::claim, None => {
        // One batch: of two transfers; of a scan, and two reloads that both fall between two rows.
        lock_order: Some(threads::Bug::LockOrder), "races", SHALLOW, 1;
        buffer_reused: Some(threads::Bug::BufferReused), "races", DEEP, 1;
    }
    retries: retry_storm::recovers_from_an_outage, retry_storm::Retries::Careful => {
        // One pause.
        retry_storm: retry_storm::Retries::Eager, "liveness", SHALLOW, 1;
    }
    replication: replication::claim, None => {
        // The primary forgets the connection; an append.
        no_timeout: Some(replication::Bug::NoTimeout), "liveness", SHALLOW, 2;
    }
}
