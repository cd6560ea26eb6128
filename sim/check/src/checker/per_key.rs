//! One checker for each of many independent objects, as `jepsen.independent` does it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use crate::op::Keyed;
use crate::report::brief;
use crate::{Checker, History, Replica, Report, Verdict};

/// Splits a history of [`Keyed`] operations by key, runs a checker on each part, and merges the
/// reports. A budget applies to each key anew. Entries keep their index in the whole history.
#[derive(Clone, Copy, Debug)]
pub struct PerKey<C>(pub C);

impl<K, Op, Ret, State, C> Checker<Keyed<K, Op>, Ret, State> for PerKey<C>
where
    K: Ord + Debug,
    Op: Clone,
    Ret: Clone,
    C: Checker<Op, Ret>,
{
    fn check(&self, history: &History<Keyed<K, Op>, Ret>, _: &[Replica<State>]) -> Vec<Report> {
        let mut parts: BTreeMap<&K, Vec<_>> = BTreeMap::new();
        for entry in history {
            parts.entry(&entry.op.key).or_default().push(entry);
        }
        let mut merged: Option<Vec<Report>> = None;
        for (key, part) in parts {
            let entries = part
                .iter()
                .map(|entry| entry.restated(entry.op.op.clone(), Ret::clone));
            let mut reports = History {
                entries: entries.collect(),
            }
            .check(&self.0);
            reports
                .iter_mut()
                .for_each(|report| name_key(&mut report.verdict, key));
            match &mut merged {
                Some(merged) => merged
                    .iter_mut()
                    .zip(reports)
                    .for_each(|(all, one)| merge(all, one)),
                None => merged = Some(reports),
            }
        }
        merged.unwrap_or_else(|| History::default().check(&self.0))
    }
}

fn name_key(verdict: &mut Verdict, key: &impl Debug) {
    let name = |text: &mut String| *text = format!("for key {}, {text}", brief(key));
    match verdict {
        Verdict::Valid => {}
        Verdict::Invalid(violations) => {
            violations.iter_mut().for_each(|one| name(&mut one.witness))
        }
        Verdict::Unknown(reason) => name(reason),
        Verdict::BadInput(bad) => name(&mut bad.cause),
    }
}

fn merge(all: &mut Report, one: Report) {
    const MOST_OF_A_NAME: usize = 10;
    all.examined.count += one.examined.count;
    for tally in one.details {
        match all.details.iter_mut().find(|sum| sum.unit == tally.unit) {
            Some(sum) => sum.count += tally.count,
            None => all.details.push(tally),
        }
    }
    if !one.proved {
        (all.proved, all.note) = (false, one.note);
    }
    match (&mut all.verdict, one.verdict) {
        (Verdict::Invalid(violations), Verdict::Invalid(more)) => {
            for violation in more {
                if violations
                    .iter()
                    .filter(|shown| shown.name == violation.name)
                    .count()
                    < MOST_OF_A_NAME
                {
                    violations.push(violation);
                }
            }
        }
        (so_far, verdict) if verdict.gravity() > so_far.gravity() => *so_far = verdict,
        _ => {}
    }
}
