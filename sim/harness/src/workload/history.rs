//! A workload's history, and turning checkers' reports into the run's verdict.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;

use seedbed_check::{self as check, Checker, ExactlyOnce, Replica, Report, Verdict};
use seedbed_engine::evidence::Evidence;
use seedbed_engine::failure::{Cause, Violation};
use serde::Serialize;

use crate::error::Result;
use crate::host::aside;
use crate::journal::Journal;

/// What a workload's clients invoked and saw. A claim that never checks it is inconclusive.
#[must_use = "a history that is never checked makes the claim inconclusive"]
pub struct History<Op, Ret> {
    journal: Rc<Journal>,
    entries: check::History<Op, Ret>,
    /// Shared with its translations.
    was_checked: Rc<Cell<bool>>,
    /// How many operations the run had begun when this history ended.
    operations_begun: u64,
}

impl<Op, Ret> History<Op, Ret> {
    pub(super) fn new(
        journal: &Rc<Journal>,
        entries: check::History<Op, Ret>,
        operations_begun: u64,
    ) -> Self {
        Self {
            journal: journal.clone(),
            entries,
            was_checked: Rc::default(),
            operations_begun,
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
        let (journal, was_checked) = (self.journal.clone(), self.was_checked.clone());
        History {
            journal,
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
                return Err(self.journal.misuse(format!(
                    "{} must end in .edn, .json or .jsonl",
                    path.display()
                )));
            }
        };
        aside(|| {
            let mut text = Vec::new();
            check::file::write(&self.entries, format, &mut text)?;
            self.journal.export(path.into(), String::from_utf8(text)?);
            Ok(())
        })
    }

    pub(super) fn count_as_checked(&self) {
        self.journal.evidence().histories_checked += u64::from(!self.was_checked.replace(true));
    }

    /// `replicas` were read when the run had begun so many operations.
    pub(crate) fn judge_final<State>(
        &self,
        checker: &impl Checker<Op, Ret, State>,
        replicas: &[Replica<State>],
        operations_begun: u64,
    ) -> Result {
        if self.operations_begun > operations_begun {
            let words = "this state was read before the workload ended; quiesce after it";
            return Err(self.journal.misuse(words));
        }
        self.judge(checker, replicas)
    }

    fn judge<State>(
        &self,
        checker: &impl Checker<Op, Ret, State>,
        replicas: &[Replica<State>],
    ) -> Result {
        let reports = aside(|| checker.check(&self.entries, replicas));
        self.journal
            .timeline
            .judged(&self.entries, &reports, !replicas.is_empty());
        self.journal.answers.judged(&self.entries, &reports);
        if !reports.is_empty() {
            self.count_as_checked();
        }
        let cause = aside(|| weigh(&reports, &mut self.journal.evidence()));
        cause.map_or(Ok(()), |cause| Err(self.journal.fatal(cause)))
    }
}

/// Adds the reports to the evidence, and gathers every violation in them.
fn weigh(reports: &[Report], evidence: &mut Evidence) -> Option<Cause> {
    let (mut violations, mut bad_input) = (Vec::new(), None);
    for report in reports {
        evidence.note_examined(
            &report.checker,
            report.examined.count,
            &report.examined.unit,
        );
        for retried in report
            .details
            .iter()
            .filter(|it| it.unit == ExactlyOnce::RETRIED)
        {
            *evidence.retried_keys.get_or_insert(0) += retried.count;
        }
        match &report.verdict {
            Verdict::Valid => {}
            Verdict::Invalid(found) => violations.extend(found.iter().map(|one| Violation {
                name: one.name.clone(),
                witness: one.witness.clone(),
                operations: one.entries.clone(),
            })),
            Verdict::Unknown(reason) => {
                evidence.undecided = Some(format!("{} could not decide: {reason}", report.checker));
            }
            Verdict::BadInput(bad) => bad_input = Some(Cause::BadHistory(bad.cause.clone())),
        }
    }
    (!violations.is_empty())
        .then_some(Cause::Violations(violations))
        .or(bad_input)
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
