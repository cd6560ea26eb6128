//! Locks and leases exclude each other, and fencing tokens keep late holders out.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::compared;
use crate::op::LeaseOp;
use crate::report::Findings;
use crate::{Checker, Entry, History, Replica, Report, Tally, When};

type LeaseEntry = Entry<LeaseOp, Option<u64>>;

/// No two processes hold the lock at once (`two-holders`), each grant's token is above all
/// earlier ones (`token-not-increasing`), and the resource accepts no token below one that it has
/// accepted (`stale-token`). A holder that acquires again may keep its token.
///
/// A process holds the lock from its acknowledged acquire until it begins a release that does not
/// fail, its term runs out, or its last operation ends unknown, as when it crashes.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    term: Duration,
}

impl Lease {
    /// A lock that is held until it is released.
    pub fn until_released() -> Self {
        Self::lasting(Duration::MAX)
    }

    /// A lease that is good for `term` from the invocation of its acquire. With a term of zero,
    /// only the tokens are checked.
    pub fn lasting(term: Duration) -> Self {
        Self { term }
    }
}

struct Hold<'a> {
    acquire: &'a LeaseEntry,
    granted: &'a When,
    expires: Duration,
    released: u64,
}

impl Hold<'_> {
    fn lasts_past(&self, moment: &When) -> bool {
        moment.order < self.released && moment.time < self.expires
    }
}

impl<State> Checker<LeaseOp, Option<u64>, State> for Lease {
    fn check(&self, history: &History<LeaseOp, Option<u64>>, _: &[Replica<State>]) -> Vec<Report> {
        let mut findings = Findings::default();
        let holds = self.holds(history);
        let mut current: Vec<&Hold> = Vec::new();
        for hold in &holds {
            let process = hold.acquire.process;
            current.retain(|other| other.lasts_past(hold.granted));
            let rival = current
                .iter()
                .find(|other| other.acquire.process != process && hold.lasts_past(other.granted));
            if let Some(rival) = rival {
                findings.add("two-holders", || {
                    let (first, second) = (rival.acquire.index, hold.acquire.index);
                    let witness = format!(
                        "#{second} gave {} the lock while {} held it from #{first}",
                        hold.acquire.caller(),
                        rival.acquire.caller()
                    );
                    (witness, vec![first, second])
                });
                // The verdict is settled, and keeping every holder would take quadratic time.
                current.drain(..current.len().saturating_sub(16));
            }
            current
                .retain(|other| other.acquire.process != process || other.expires > hold.expires);
            current.push(hold);
        }
        let grants = check_tokens(
            history,
            LeaseOp::Acquire,
            "token-not-increasing",
            &mut findings,
        );
        let writes = check_tokens(history, LeaseOp::Write, "stale-token", &mut findings);
        let has_rivals = !self.term.is_zero()
            && holds
                .iter()
                .any(|hold| hold.acquire.process != holds[0].acquire.process);
        let rivals = if has_rivals { holds.len() } else { 0 };
        let examined = rivals.max(compared(grants)) + compared(writes);
        let examined = Tally::new(examined, "grants and fenced writes beside another");
        let report = Report::new("lease", findings.into_verdict(), examined);
        vec![
            report
                .detail(Tally::new(grants, "tokens"))
                .detail(Tally::new(writes, "fenced writes")),
        ]
    }
}

impl Lease {
    /// In the order in which they were granted.
    fn holds<'a>(&self, history: &'a History<LeaseOp, Option<u64>>) -> Vec<Hold<'a>> {
        let mut holds = Vec::new();
        let mut next_release = FxHashMap::default();
        for entry in history.iter().rev() {
            let at = entry.invoked.order;
            let crashed = if entry.outcome.is_unknown() {
                at
            } else {
                u64::MAX
            };
            let released = next_release.entry(entry.process).or_insert(crashed);
            match (&entry.op, entry.outcome.ok().and(entry.completed.as_ref())) {
                (LeaseOp::Release, _) if !entry.outcome.is_failed() => *released = at,
                (LeaseOp::Acquire, Some(granted)) => holds.push(Hold {
                    acquire: entry,
                    granted,
                    expires: entry.invoked.time.saturating_add(self.term),
                    released: *released,
                }),
                _ => {}
            }
        }
        holds.sort_by_key(|hold| hold.granted.order);
        holds
    }
}

/// Checks that the tokens of `op` never go down in real time, and counts them.
fn check_tokens(
    history: &History<LeaseOp, Option<u64>>,
    op: LeaseOp,
    name: &str,
    findings: &mut Findings,
) -> usize {
    let uses = history.acknowledged().filter(|(entry, _)| entry.op == op);
    let uses: Vec<(&LeaseEntry, u64)> = uses
        .filter_map(|(entry, token)| Some((entry, (*token)?)))
        .collect();
    let mut by_deadline = uses.clone();
    by_deadline.sort_by_key(|(entry, _)| entry.deadline());
    let mut completed = by_deadline.into_iter().peekable();
    let mut highest: Option<(&LeaseEntry, u64)> = None;
    let mut owners = FxHashMap::default();
    for &(entry, token) in &uses {
        while let Some(done) = completed.next_if(|(done, _)| done.deadline() < entry.invoked.order)
        {
            highest = highest.filter(|highest| highest.1 >= done.1).or(Some(done));
        }
        let owner = *owners.entry(token).or_insert(entry);
        let shared =
            (op == LeaseOp::Acquire && owner.process != entry.process).then_some((owner, token));
        if let Some((earlier, its_token)) = highest.filter(|highest| highest.1 > token).or(shared) {
            findings.add(name, || {
                let (earlier, later) = (earlier.index, entry.index);
                let witness = format!(
                    "#{later} succeeded with token {token}, though #{earlier} had token {its_token}"
                );
                (witness, vec![earlier, later])
            });
        }
    }
    uses.len()
}
