//! What was acknowledged is still there.

use std::fmt::Debug;

use super::business_key::{Attempts, Holdings, checks_by_business_key};
use crate::report::{Findings, brief};
use crate::{History, Report, Tally};

/// Every replica's final state holds a record of every acknowledged operation. Reports `lost-ack`.
///
/// Operations and records are matched by [`BusinessKey`](crate::BusinessKey), or by the closures
/// given to [`by`](Self::by). It suits records that are never removed, and does not compare their
/// contents. Give the shards of a sharded system as one replica.
#[derive(Clone, Copy, Debug)]
pub struct NoLostAck;

checks_by_business_key!(NoLostAck);

pub(super) fn judge<Op, Ret, K: Ord + Debug>(
    history: &History<Op, Ret>,
    attempts: &Attempts<K>,
    holdings: &Holdings<K>,
) -> Report {
    let mut findings = Findings::default();
    let mut acknowledged = 0;
    for (key, tries) in attempts {
        let is_ok = |index: &&usize| history.entries[**index].outcome.ok().is_some();
        let Some(&ack) = tries.iter().find(is_ok) else {
            continue;
        };
        acknowledged += 1;
        let lacking = holdings.iter().filter(|(_, held)| !held.contains_key(key));
        let lacking: Vec<&str> = lacking.map(|(node, _)| *node).collect();
        if !lacking.is_empty() {
            findings.add("lost-ack", || {
                let witness = format!(
                    "key {} was acknowledged to {} (#{ack}), but is missing from {}",
                    brief(key),
                    history.entries[ack].caller(),
                    lacking.join(", "),
                );
                (witness, vec![ack])
            });
        }
    }
    let examined = Tally::new(acknowledged, "acknowledged keys");
    Report::new("no-lost-ack", findings.into_verdict(), examined)
}
