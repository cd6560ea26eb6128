//! Both planted bugs are found, and the correct ledger holds.

use ledger::{Bug, posts_each_transfer_once};
use seedbed::{Result, Sim};

#[seedbed::test]
async fn each_transfer_is_posted_once(sim: Sim) -> Result {
    posts_each_transfer_once(sim, None).await
}

#[seedbed::test(expect = "duplicate-effect")]
async fn a_crash_between_posting_and_dedup_record_posts_twice(sim: Sim) -> Result {
    posts_each_transfer_once(sim, Some(Bug::DedupNotAtomic)).await
}

#[seedbed::test(expect = "duplicate-effect")]
async fn a_retry_after_compaction_posts_twice(sim: Sim) -> Result {
    posts_each_transfer_once(sim, Some(Bug::CompactionDropsDedup)).await
}
