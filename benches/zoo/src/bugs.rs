//! The planted bugs, and their corrected twins.

use durable_log::Bug as LogBug;
use seedbed::{Claim, Result, Sim};

use crate::systems::{commit, lease, migration, paxos, replication, tasks, threads, wal};

pub struct System {
    pub name: &'static str,
    pub twin: fn() -> Claim,
    pub bugs: &'static [Planted],
}

pub struct Planted {
    pub name: &'static str,
    pub claim: fn() -> Claim,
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
    ($list:ident = $($system:ident: $body:path, $correct:expr => {
        $($name:ident: $switch:expr, $minimum:literal;)*
    })*) => {
        pub static $list: &[System] = &[$(System {
            name: stringify!($system),
            twin: systems!(@claim $system, $body, $correct),
            bugs: &[$(Planted {
                name: stringify!($name),
                claim: systems!(@claim $name, $body, $switch),
                known_minimum: $minimum,
            }),*],
        }),*];
    };
}

// The comment above each bug gives its smallest known failure.
systems! {
    ZOO =
    raft: raft_kv::store_keeps_its_promises, None => {
        // A put, and power loss on all.
        ack_before_sync: Some(raft_kv::Bug::AckBeforeSync), 2;
        // The leader is cut off; a put elsewhere; a get from it.
        deposed_leader_reads: Some(raft_kv::Bug::ReadFromDeposedLeader), 3;
        // A voter restarts during the first election.
        vote_forgotten: Some(raft_kv::Bug::ForgetVote), 1;
    }
    paxos: paxos::claim, None => {
        // Two proposals at once, with duplication.
        replies_counted_twice: Some(paxos::Bug::RepliesCountedTwice), 3;
        // Two proposals at once, and a restart between the promise to one and the other's accept.
        promise_forgotten: Some(paxos::Bug::PromiseForgotten), 3;
    }
    commit: commit::claim, None => {
        // A transaction, and a crash of the coordinator between its two messages.
        decision_saved_late: Some(commit::Bug::DecisionSavedLate), 2;
    }
    wal: wal::claim, None => {
        // Two adds, and power loss during the fold.
        rename_before_sync: Some(wal::Bug::RenameBeforeSync), 3;
        no_directory_sync: Some(wal::Bug::NoDirectorySync), 3;
        // An add, the fault that spoils it, and a restart.
        sync_retried: Some(wal::Bug::SyncRetried), 3;
        short_write_ignored: Some(wal::Bug::ShortWriteIgnored), 3;
        // An add that power loss tears; its retry; a restart.
        torn_tail_kept: Some(wal::Bug::TornTailKept), 3;
        // An add; a kill before its sync; its retry; power loss before any other add.
        recovery_not_synced: Some(wal::Bug::RecoveryNotSynced), 3;
        // An add; another that power loss tears; a crash during the repair.
        repair_in_place: Some(wal::Bug::RepairInPlace), 4;
    }
    refactor: refactor::the_rewrite_answers_alike, refactor::Tombstone::NotText => {
        // A put of nothing, a restart, and a get.
        empty_value_is_tombstone: refactor::Tombstone::Empty, 3;
    }
    migration: migration::claim, None => {
        // A crash in each of the four stages of one upgrade.
        lock_table_too_small: Some(migration::Bug::LockTableTooSmall), 4;
    }
    ledger: ledger::posts_each_transfer_once, None => {
        // A transfer, and a crash before its answer.
        dedup_not_atomic: Some(ledger::Bug::DedupNotAtomic), 2;
        // Two transfers, and a crash between the compaction and the answer.
        compaction_drops_dedup: Some(ledger::Bug::CompactionDropsDedup), 3;
    }
    lease: lease::claim, None => {
        // One jump, one restart, one delay.
        expiry_by_wall_clock: Some(lease::Bug::ExpiryByWallClock), 1;
        no_wait_after_restart: Some(lease::Bug::NoWaitAfterRestart), 1;
        counted_from_grant: Some(lease::Bug::CountedFromGrant), 1;
        // A holder pauses; the other writes; the store restarts; the first writes before the other.
        fence_not_durable: Some(lease::Bug::FenceNotDurable), 2;
    }
    dns: dns_race::every_endpoint_resolves, dns_race::Check::WithEachUpdate => {
        // One pause, which ends between another enactor's update and its clean-up.
        checked_once: dns_race::Check::Once, 1;
    }
    tasks: tasks::claim, None => {
        // A read and a write at once, and a read.
        stale_cache_fill: Some(tasks::Bug::StaleFill), 3;
        // Seventeen pushes and a pop.
        ring_overwrites: Some(tasks::Bug::RingOverwrites), 18;
    }
    threads: threads::claim, None => {
        // One batch: of two transfers; of a scan, and two reloads that both fall between two rows.
        lock_order: Some(threads::Bug::LockOrder), 1;
        buffer_reused: Some(threads::Bug::BufferReused), 1;
    }
    retries: retry_storm::recovers_from_an_outage, retry_storm::Retries::Careful => {
        // One pause.
        retry_storm: retry_storm::Retries::Eager, 1;
    }
    replication: replication::claim, None => {
        // The primary forgets the connection; an append.
        no_timeout: Some(replication::Bug::NoTimeout), 2;
    }
}

// The mistakes that storage code makes most, in an unmodified server under a claim's defaults.
systems! {
    ORDINARY =
    log: durable_log::keeps_what_it_acknowledged, None => {
        // Enough adds to fill a sector, and power loss during the last.
        log_torn_record_trusted: Some(LogBug::TornRecordTrusted), 32;
        // An add, and power loss.
        log_ack_before_sync: Some(LogBug::AckBeforeSync), 2;
        // An add, a restart, and power loss during or after the checkpoint that follows.
        log_file_not_synced: Some(LogBug::FileNotSynced), 3;
        log_folder_not_synced: Some(LogBug::FolderNotSynced), 3;
        // An add, its failed sync, and power loss.
        log_sync_retried: Some(LogBug::SyncRetried), 3;
        // An add, a crash, and another during the recovery.
        log_emptied_early: Some(LogBug::LogEmptiedEarly), 3;
    }
}

pub fn all_systems() -> impl Iterator<Item = &'static System> {
    ZOO.iter().chain(ORDINARY)
}
