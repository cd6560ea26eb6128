//! A counter stays within what was added. After Jepsen's `counter`.

use crate::op::CounterOp;
use crate::report::Findings;
use crate::{Checker, History, Replica, Report, Tally};

/// A counter starts at 0. Every read counts all adds acknowledged before it began, and otherwise
/// only adds that began before it ended and did not fail. Reports `counter-out-of-bounds`.
///
/// Only the bounds are checked, not that some set of adds gives the exact sum.
#[derive(Clone, Copy, Debug)]
pub struct Counter;

/// A bound as it moves: each change's order in real time, and the sum up to there.
struct Bound(Vec<(u64, i128)>);

impl Bound {
    fn new(mut changes: Vec<(u64, i128)>) -> Self {
        changes.sort_unstable();
        for at in 1..changes.len() {
            changes[at].1 += changes[at - 1].1;
        }
        Self(changes)
    }

    fn before(&self, order: u64) -> i128 {
        let count = self.0.partition_point(|(at, _)| *at < order);
        self.0[..count].last().map_or(0, |(_, sum)| *sum)
    }
}

impl<State> Checker<CounterOp, i64, State> for Counter {
    fn check(&self, history: &History<CounterOp, i64>, _: &[Replica<State>]) -> Vec<Report> {
        let [[sure_up, maybe_up], [sure_down, maybe_down]] = [true, false].map(|upward| {
            let adds = history.iter().filter_map(|entry| match entry.op {
                CounterOp::Add(amount) if (amount > 0) == upward && !entry.outcome.is_failed() => {
                    Some((entry, i128::from(amount)))
                }
                _ => None,
            });
            let sure = adds.clone().map(|(add, amount)| (add.deadline(), amount));
            let maybe = adds.map(|(add, amount)| (add.invoked.order, amount));
            [Bound::new(sure.collect()), Bound::new(maybe.collect())]
        });
        let mut findings = Findings::default();
        let mut reads = 0;
        for (read, &sum) in history
            .acknowledged()
            .filter(|(entry, _)| entry.op == CounterOp::Read)
        {
            reads += 1;
            let (start, end) = (read.invoked.order, read.deadline());
            let least = sure_up.before(start) + maybe_down.before(end);
            let most = maybe_up.before(end) + sure_down.before(start);
            if !(least..=most).contains(&i128::from(sum)) {
                findings.add("counter-out-of-bounds", || {
                    let witness = format!(
                        "#{} read {sum}, but the adds allow {least} to {most}",
                        read.index
                    );
                    (witness, vec![read.index])
                });
            }
        }
        vec![Report::new(
            "counter",
            findings.into_verdict(),
            Tally::new(reads, "reads"),
        )]
    }
}
