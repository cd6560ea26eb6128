//! A grow-only set keeps its elements. After Jepsen's `set` and `set-full`.

use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::op::SetOp;
use crate::report::{Findings, brief};
use crate::{Checker, Entry, History, Replica, Report, Tally, Verdict};

type SetEntry<V> = Entry<SetOp<V>, Vec<V>>;

/// The last read to complete has every element that was acknowledged before it began, and none
/// that nobody tried to add. Reports `lost` and `unexpected`. Earlier reads are not examined.
#[derive(Clone, Copy, Debug)]
pub struct Set;

/// Like [`Set`], but every read counts: an element that any read returned must also last, and no
/// read may repeat an element (`duplicated`). An element may go missing for a while and come back.
#[derive(Clone, Copy, Debug)]
pub struct SetFull;

impl<V: Eq + Hash + Debug, State> Checker<SetOp<V>, Vec<V>, State> for Set {
    fn check(&self, history: &History<SetOp<V>, Vec<V>>, _: &[Replica<State>]) -> Vec<Report> {
        let last = reads(history).max_by_key(|(read, _)| read.deadline());
        vec![judge("set", history, last.as_slice(), Findings::default())]
    }
}

impl<V: Eq + Hash + Debug, State> Checker<SetOp<V>, Vec<V>, State> for SetFull {
    fn check(&self, history: &History<SetOp<V>, Vec<V>>, _: &[Replica<State>]) -> Vec<Report> {
        let reads: Vec<_> = reads(history).collect();
        let mut findings = Findings::default();
        for (read, elements) in &reads {
            let mut seen = FxHashSet::default();
            if let Some(twice) = elements.iter().find(|element| !seen.insert(*element)) {
                findings.add("duplicated", || {
                    (
                        format!("#{} read {} twice", read.index, brief(twice)),
                        vec![read.index],
                    )
                });
            }
        }
        vec![judge("set-full", history, &reads, findings)]
    }
}

pub(super) fn reads<V>(
    history: &History<SetOp<V>, Vec<V>>,
) -> impl Iterator<Item = (&SetEntry<V>, &Vec<V>)> {
    history
        .acknowledged()
        .filter(|(entry, _)| matches!(entry.op, SetOp::Read))
}

/// Everything known before the last of `reads` began must be in it.
fn judge<V: Eq + Hash + Debug>(
    name: &str,
    history: &History<SetOp<V>, Vec<V>>,
    reads: &[(&SetEntry<V>, &Vec<V>)],
    mut findings: Findings,
) -> Report {
    let Some(&(last, kept)) = reads.last() else {
        let verdict = Verdict::Unknown("the set was never read".into());
        return Report::new(name, verdict, Tally::new(0, "elements"));
    };
    // Each element, with the entry that first showed it to be there.
    let mut elements: Vec<(&V, Option<&SetEntry<V>>)> = Vec::new();
    let mut places = FxHashMap::default();
    let adds = history.iter().filter_map(|entry| match &entry.op {
        SetOp::Add(element) => Some((entry, element)),
        SetOp::Read => None,
    });
    let sightings = reads
        .iter()
        .flat_map(|&(read, seen)| seen.iter().map(move |element| (read, element)));
    for (entry, element) in adds.chain(sightings) {
        let place = *places.entry(element).or_insert_with(|| {
            if matches!(entry.op, SetOp::Read) {
                findings.add("unexpected", || {
                    let witness = format!(
                        "#{} read {}, which nobody added",
                        entry.index,
                        brief(element)
                    );
                    (witness, vec![entry.index])
                });
            }
            elements.push((element, None));
            elements.len() - 1
        });
        let known = &mut elements[place].1;
        if entry.outcome.ok().is_some()
            && known.is_none_or(|known| entry.deadline() < known.deadline())
        {
            *known = Some(entry);
        }
    }

    let kept: FxHashSet<&V> = kept.iter().collect();
    let (mut examined, mut too_late) = (0, 0);
    for (element, known) in elements {
        let Some(known) = known else { continue };
        if kept.contains(element) {
            examined += 1;
        } else if known.deadline() > last.invoked.order {
            too_late += 1;
        } else {
            examined += 1;
            findings.add("lost", || {
                let (element, known, last) = (brief(element), known.index, last.index);
                let witness = format!("{element} was there when #{known} completed, but the last read, #{last}, began later and lacks it");
                (witness, vec![known, last])
            });
        }
    }
    let verdict = match findings.into_verdict() {
        Verdict::Valid if examined == 0 && too_late > 0 => {
            Verdict::Unknown("the set was not read after any add was acknowledged".into())
        }
        verdict => verdict,
    };
    Report::new(name, verdict, Tally::new(examined, "elements")).detail(Tally::new(
        too_late,
        "elements added too late for the last read",
    ))
}
