//! What a checker answers.

use std::fmt::{self, Debug};

use serde::{Deserialize, Serialize};

use crate::Entry;

/// One checker's answer, with its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The checker's name, in kebab case.
    pub checker: String,
    /// The answer.
    pub verdict: Verdict,
    /// How much the answer rests on. The count is zero exactly when the checker had nothing to
    /// compare, and then valid shows nothing.
    pub examined: Tally,
    /// Further counts, such as the keys that were retried.
    pub details: Vec<Tally>,
    /// False for a valid verdict that means only that no anomaly was found.
    pub proved: bool,
    /// What a valid verdict rests on, where that varies.
    pub note: Option<String>,
}

/// Whether a history keeps a promise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It does.
    Valid,
    /// It does not. There is at least one violation.
    Invalid(Vec<Violation>),
    /// The checker could not tell, for this reason.
    Unknown(String),
    /// The history breaks a precondition of the checker, and says nothing about the system.
    BadInput(BadInput),
}

/// One broken promise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// A stable name, such as `not-linearizable`, `lost-ack` or `G1c`.
    pub name: String,
    /// The evidence in words. `#3` stands for the entry with index 3.
    pub witness: String,
    /// The indices of the entries involved. Those of a cycle are in the cycle's order.
    pub entries: Vec<usize>,
    /// If the entries form a cycle, why each must precede the next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cycle: Vec<Dependency>,
    /// The entry that breaks the promise, where that is not the last of `entries`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) culprit: Option<usize>,
    /// Whether the entries break it together, and none more than another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_joint: bool,
    /// What entries asked and were answered, by index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) quoted: Vec<(usize, String)>,
}

/// Why one transaction must precede another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dependency {
    /// `ww`, `wr`, `rw`, `process` or `realtime`.
    pub kind: String,
    /// The reason in words.
    pub why: String,
}

/// A broken precondition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadInput {
    /// What is wrong with the history.
    pub cause: String,
    /// The indices of the entries involved.
    pub entries: Vec<usize>,
}

/// A count and what it counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many.
    pub count: u64,
    /// Of what, in the plural. It does not vary between runs, so that counts can be added up.
    pub unit: String,
}

impl Report {
    /// A report with no details.
    pub fn new(checker: impl Into<String>, verdict: Verdict, examined: Tally) -> Self {
        Self {
            checker: checker.into(),
            verdict,
            examined,
            details: Vec::new(),
            proved: true,
            note: None,
        }
    }

    /// Adds a further count.
    #[must_use]
    pub fn detail(mut self, tally: Tally) -> Self {
        self.details.push(tally);
        self
    }

    /// Whether the verdict is [`Verdict::Valid`].
    pub fn is_valid(&self) -> bool {
        self.verdict == Verdict::Valid
    }

    /// The violations; none unless the verdict is [`Verdict::Invalid`].
    pub fn violations(&self) -> &[Violation] {
        match &self.verdict {
            Verdict::Invalid(violations) => violations,
            _ => &[],
        }
    }
}

impl Verdict {
    /// Of several verdicts, the gravest stands for all.
    pub(crate) fn gravity(&self) -> u8 {
        match self {
            Self::Valid => 0,
            Self::Unknown(_) => 1,
            Self::Invalid(_) => 2,
            Self::BadInput(_) => 3,
        }
    }

    /// Valid if there are no violations, and otherwise invalid.
    pub fn from_violations(violations: Vec<Violation>) -> Self {
        if violations.is_empty() {
            Self::Valid
        } else {
            Self::Invalid(violations)
        }
    }
}

impl Violation {
    /// A violation that involves these entries. A report marks the last as the one at fault.
    pub fn new(
        name: impl Into<String>,
        witness: impl Into<String>,
        entries: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self {
            name: name.into(),
            witness: witness.into(),
            entries: entries.into_iter().collect(),
            cycle: Vec::new(),
            culprit: None,
            is_joint: false,
            quoted: Vec::new(),
        }
    }
}

impl BadInput {
    /// Two entries wrote `what`, which a checker needs to be written once.
    pub(crate) fn repeated(what: String, first: usize, second: usize) -> Self {
        let cause = format!(
            "{what} is written by #{first} and again by #{second}, but this checker needs unique values"
        );
        Self::new(cause, [first, second])
    }

    /// A broken precondition that involves these entries.
    pub fn new(cause: impl Into<String>, entries: impl IntoIterator<Item = usize>) -> Self {
        Self {
            cause: cause.into(),
            entries: entries.into_iter().collect(),
        }
    }
}

impl Tally {
    /// `count` of `unit`.
    pub fn new(count: usize, unit: impl Into<String>) -> Self {
        Self {
            count: count as u64,
            unit: unit.into(),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.count, self.unit)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.witness)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, reason) = match &self.verdict {
            Verdict::Valid => ("valid", self.note.as_ref()),
            Verdict::Invalid(_) => ("invalid", None),
            Verdict::Unknown(reason) => ("unknown", Some(reason)),
            Verdict::BadInput(bad) => ("bad input", Some(&bad.cause)),
        };
        write!(f, "{}: {word} (examined {}", self.checker, self.examined)?;
        for detail in &self.details {
            write!(f, ", {detail}")?;
        }
        f.write_str(")")?;
        if let Some(reason) = reason {
            write!(f, ": {reason}")?;
        }
        self.violations()
            .iter()
            .try_for_each(|violation| write!(f, "\n{violation}"))
    }
}

/// Collects violations, spelling out the first few of each name and counting the rest.
#[derive(Default)]
pub(crate) struct Findings {
    violations: Vec<Violation>,
    counts: Vec<(String, usize)>,
}

impl Findings {
    const SHOWN: usize = 3;

    /// `explain` gives the witness and its entries, and runs only if they will be shown.
    pub fn add(&mut self, name: &str, explain: impl FnOnce() -> (String, Vec<usize>)) {
        self.add_with(name, || {
            let (witness, entries) = explain();
            Violation::new(name, witness, entries)
        });
    }

    /// Adds a violation that one entry shows by itself.
    pub fn add_entry<Op: Debug, Ret: Debug>(
        &mut self,
        name: &str,
        entry: &Entry<Op, Ret>,
        why: impl FnOnce() -> String,
    ) {
        self.add_with(name, || Violation {
            quoted: vec![(entry.index, entry.words())],
            ..Violation::new(name, format!("{entry}: {}", why()), [entry.index])
        });
    }

    pub fn add_with(&mut self, name: &str, violation: impl FnOnce() -> Violation) {
        let known = self.counts.iter().position(|(other, _)| *other == name);
        let at = known.unwrap_or_else(|| {
            self.counts.push((name.to_owned(), 0));
            self.counts.len() - 1
        });
        self.counts[at].1 += 1;
        if self.counts[at].1 <= Self::SHOWN {
            self.violations.push(violation());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn into_verdict(mut self) -> Verdict {
        for (name, count) in self.counts {
            let last = self.violations.iter_mut().rfind(|shown| shown.name == name);
            if let Some(last) = last.filter(|_| count > Self::SHOWN) {
                last.witness += &format!("\n  (and {} more like it)", count - Self::SHOWN);
            }
        }
        Verdict::from_violations(self.violations)
    }
}

/// A value's `Debug` form, with the middle of a long one left out.
pub(crate) fn brief(value: &(impl Debug + ?Sized)) -> String {
    const EACH_END: usize = 80;
    let text = format!("{value:?}");
    if text.len() <= 3 * EACH_END {
        return text;
    }
    let head = text.floor_char_boundary(EACH_END);
    let tail = text.ceil_char_boundary(text.len() - EACH_END);
    format!("{} ... {}", &text[..head], &text[tail..])
}
