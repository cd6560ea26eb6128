//! A workload's history, and turning checkers' reports into the run's verdict.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;

use seedbed_check::{self as check, Checker, Replica, Report, Verdict};
use serde::Serialize;

use crate::platform::aside;
use crate::run::report::Failure;
use crate::{Error, Result, Sim};

/// What a workload's clients invoked and saw. A claim that never checks it is inconclusive.
#[must_use = "a history that is never checked makes the claim inconclusive"]
pub struct History<Op, Ret> {
    sim: Sim,
    entries: check::History<Op, Ret>,
    /// Shared with its translations.
    was_checked: Rc<Cell<bool>>,
    /// How many operations the run had begun when this history ended.
    pub(crate) operations_begun: u64,
}

impl<Op, Ret> History<Op, Ret> {
    pub(super) fn new(sim: &Sim, entries: check::History<Op, Ret>) -> Self {
        Self {
            sim: sim.clone(),
            entries,
            was_checked: Rc::default(),
            operations_begun: sim.0.operations_begun.get(),
        }
    }

    /// Runs a checker that needs no final state, or a tuple of them. A violation fails the run
    /// even if the error is dropped.
    ///
    /// A checker of final states does not compile here, or else cannot decide. It goes to
    /// [`Settled::check`](crate::Settled::check).
    ///
    /// ```compile_fail,E0277
    /// # fn claim(history: seedbed::History<u64, ()>) {
    /// history.check(seedbed::check::NoLostAck);
    /// # }
    /// ```
    pub fn check(&self, checker: impl Checker<Op, Ret>) -> Result {
        self.judge(&checker, &[])
    }

    /// The same history in another vocabulary, such as that of a built-in model.
    pub fn map<O, R>(&self, op: impl Fn(&Op) -> O, ret: impl Fn(&Ret) -> R) -> History<O, R> {
        let (sim, was_checked) = (self.sim.clone(), self.was_checked.clone());
        History {
            sim,
            entries: self.entries.map(op, ret),
            was_checked,
            operations_begun: self.operations_begun,
        }
    }

    /// Writes the history to `path` on the host when the run ends, for `cargo seedbed check` or
    /// Jepsen's tools: as EDN, JSON or JSON Lines, going by the extension. Each run overwrites it.
    pub fn export(&self, path: impl AsRef<Path>) -> Result
    where
        Op: Serialize,
        Ret: Serialize,
    {
        let path = path.as_ref();
        let format = match path.extension().and_then(|extension| extension.to_str()) {
            Some("edn") => check::file::Format::Edn,
            Some("json") => check::file::Format::Json,
            Some("jsonl") => check::file::Format::JsonLines,
            _ => {
                return Err(Error::misuse(format!(
                    "{} must end in .edn, .json or .jsonl",
                    path.display()
                )));
            }
        };
        aside(|| {
            let mut text = Vec::new();
            check::file::write(&self.entries, format, &mut text)?;
            self.sim
                .0
                .exports
                .borrow_mut()
                .push((path.into(), String::from_utf8(text)?));
            Ok(())
        })
    }

    pub(super) fn count_as_checked(&self) {
        self.sim.0.evidence.borrow_mut().histories_checked +=
            u64::from(!self.was_checked.replace(true));
    }

    pub(crate) fn judge<State>(
        &self,
        checker: &impl Checker<Op, Ret, State>,
        replicas: &[Replica<State>],
    ) -> Result {
        let reports = aside(|| checker.check(&self.entries, replicas));
        let timeline = &self.sim.0.timeline;
        timeline.judged(&self.entries, &reports, !replicas.is_empty());
        if !reports.is_empty() {
            self.count_as_checked();
        }
        let Some(failure) = aside(|| self.sim.weigh(&reports)) else {
            return Ok(());
        };
        let error = Error::violation(&failure.names[0], &failure.message);
        self.sim.fail(failure);
        Err(error)
    }
}

impl Sim {
    /// Adds the reports to the evidence, and gathers every violation in them.
    fn weigh(&self, reports: &[Report]) -> Option<Failure> {
        let evidence = &mut *self.0.evidence.borrow_mut();
        let mut found = Vec::new();
        for report in reports {
            evidence.note_report(report);
            match &report.verdict {
                Verdict::Valid => {}
                Verdict::Invalid(violations) => found.extend(
                    violations
                        .iter()
                        .map(|broken| (&*broken.name, &broken.witness)),
                ),
                Verdict::Unknown(reason) => {
                    evidence.undecided =
                        Some(format!("{} could not decide: {reason}", report.checker))
                }
                Verdict::BadInput(bad) => found.push(("bad-history", &bad.cause)),
            }
        }
        let words = |(name, witness): &(&str, &String)| {
            if found.len() > 1 {
                format!("{name}: {witness}")
            } else {
                witness.to_string()
            }
        };
        let mut failure = Failure::new(
            found.first()?.0,
            found.iter().map(words).collect::<Vec<_>>().join("\n"),
        );
        for (name, _) in &found {
            if !failure.is(name) {
                failure.names.push(name.to_string());
            }
        }
        Some(failure)
    }
}

impl<Op, Ret> Deref for History<Op, Ret> {
    type Target = check::History<Op, Ret>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<Op: Debug, Ret: Debug> Debug for History<Op, Ret> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(f)
    }
}
