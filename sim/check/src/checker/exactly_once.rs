//! However often an operation is retried, it takes effect at most once.

use std::collections::BTreeSet;
use std::fmt::Debug;

use super::business_key::{Attempts, Holdings, checks_by_business_key};
use crate::report::{Findings, brief};
use crate::{History, Report, Tally, Violation};

/// Every replica holds exactly one record of an acknowledged key, at most one of a key whose
/// outcome is unknown, and none of a key that only failed or that nobody attempted.
///
/// Reports `duplicate-effect`, `missing-effect`, `failed-effect` and `unexpected-effect`. Keys are
/// found as for [`NoLostAck`](crate::NoLostAck). The final state must keep repeats: a list, not a
/// set.
#[derive(Clone, Copy, Debug)]
pub struct ExactlyOnce;

impl ExactlyOnce {
    /// The unit of the report's detail that counts keys tried again after an unknown outcome.
    /// While it is zero, deduplication has not been put to the test.
    #[doc(hidden)]
    pub const RETRIED: &'static str = "keys retried after an unknown outcome";
}

checks_by_business_key!(ExactlyOnce);

pub(super) fn judge<Op, Ret, K: Ord + Debug>(
    history: &History<Op, Ret>,
    attempts: &Attempts<K>,
    holdings: &Holdings<K>,
) -> Report {
    let mut findings = Findings::default();
    let mut retried = 0;
    for (key, tries) in attempts {
        let mut outcomes = tries.iter().map(|&index| &history.entries[index].outcome);
        let acknowledged = outcomes.clone().any(|outcome| outcome.ok().is_some());
        let only_failed = outcomes.clone().all(|outcome| outcome.is_failed());
        outcomes.next_back();
        retried += usize::from(outcomes.any(|outcome| outcome.is_unknown()));

        let wrong = holdings.iter().find_map(|(node, held)| {
            let count = held.get(key).copied().unwrap_or(0);
            let (name, fate) = match count {
                0 if acknowledged => ("missing-effect", "was acknowledged"),
                1.. if only_failed => ("failed-effect", "failed every time"),
                2.. => ("duplicate-effect", "must take effect once"),
                _ => return None,
            };
            Some((name, fate, node, count))
        });
        if let Some((name, fate, node, count)) = wrong {
            findings.add_with(name, || {
                let shown: Vec<String> = tries.iter().take(8).map(|i| format!("#{i}")).collect();
                let (key, shown) = (brief(key), shown.join(", "));
                let witness = format!("key {key} ({shown}) {fate}, but {node} has {count} of it");
                Violation {
                    is_joint: true,
                    ..Violation::new(name, witness, tries.clone())
                }
            });
        }
    }
    let mut unexpected = BTreeSet::new();
    for (node, held) in holdings {
        for key in held.keys().filter(|key| !attempts.contains_key(key)) {
            unexpected.insert(key);
            findings.add("unexpected-effect", || {
                let witness = format!("{node} has key {}, which nobody attempted", brief(key));
                (witness, Vec::new())
            });
        }
    }
    let examined = Tally::new(attempts.len() + unexpected.len(), "keys");
    Report::new("exactly-once", findings.into_verdict(), examined)
        .detail(Tally::new(retried, ExactlyOnce::RETRIED))
}
