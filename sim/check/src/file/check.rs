//! Judges a file by a built-in model.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use super::lists::Lists;
use super::operation::{Operation, Plain, Vocabulary};
use super::pairing::{Loaded, load};
use super::steps::Registers;
use super::{Error, ModelName, Value, vocabulary};
use crate::model::{Kv, Log, MultiRegister, Mutex, Queue, Register};
use crate::op::{Keyed, Step};
use crate::{
    Bank, Budget, Checker, Comments, Counter, Guarantee, History, Invariant, Isolation, Lease,
    Linearizable, ListAppend, LogPrefix, LongFork, PerKey, Report, RwRegister, Session, Set,
    SetFull, Tally, UniqueIds, Verdict, Witness,
};

/// How to judge a history file. A setting that the model does not have is ignored.
#[derive(Clone, Debug)]
pub struct Check {
    model: ModelName,
    levels: Vec<Isolation>,
    budget: Budget,
    initial: Option<Value>,
    bank: Bank,
    lease_term: Option<Duration>,
}

/// The judgement of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// How many operations clients invoked.
    pub operations: usize,
    /// One for each level or guarantee, and otherwise one. None has bad input: that is an error.
    pub reports: Vec<Report>,
    /// The line of the invocation, for each entry that a violation involves.
    pub lines: BTreeMap<usize, u64>,
    /// Every report's violations, each with its operations.
    #[doc(hidden)]
    pub witnesses: Vec<Witness>,
}

impl Checked {
    /// The gravest verdict: invalid, then unknown, then valid.
    pub fn verdict(&self) -> &Verdict {
        let verdicts = self.reports.iter().map(|report| &report.verdict);
        verdicts
            .max_by_key(|verdict| verdict.gravity())
            .unwrap_or(&Verdict::Valid)
    }

    /// The names of the violations, sorted, each once.
    pub fn anomalies(&self) -> Vec<&str> {
        let violations = self.reports.iter().flat_map(Report::violations);
        let mut names: Vec<&str> = violations
            .map(|violation| violation.name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl Check {
    /// Judges by `model`, within the default [`Budget`].
    pub fn new(model: ModelName) -> Self {
        Self {
            model,
            levels: Vec::new(),
            budget: Budget::default(),
            initial: None,
            bank: Bank::new(),
            lease_term: None,
        }
    }

    /// Adds a level for transactions to be checked at. With none, it is strict serializable.
    #[must_use]
    pub fn level(mut self, level: Isolation) -> Self {
        self.levels.push(level);
        self
    }

    /// Sets the budget. Its time and memory cover reading the file, too.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Sets what registers start with: by default nil, and 0 for `multi-register`.
    #[must_use]
    pub fn initial(self, value: Value) -> Self {
        Self {
            initial: Some(value),
            ..self
        }
    }

    /// Sets the rules for `bank`.
    #[must_use]
    pub fn bank(self, bank: Bank) -> Self {
        Self { bank, ..self }
    }

    /// Sets how long a `lease` lasts. By default it lasts until it is released.
    #[must_use]
    pub fn lease_term(self, term: Duration) -> Self {
        Self {
            lease_term: Some(term),
            ..self
        }
    }

    /// Reads a history and judges it.
    pub fn run(&self, mut input: impl Read) -> Result<Checked, Error> {
        let budget = self.budget.running();
        let input: &mut dyn Read = &mut input;
        let job = Job {
            model: self.model,
            budget,
        };
        let levels = if self.levels.is_empty() {
            &[Isolation::StrictSerializable]
        } else {
            &*self.levels
        };
        match self.model {
            ModelName::ListAppend => {
                let mut lists = Lists::default();
                let loaded = load(input, &mut lists, budget)?;
                let keys = std::mem::take(&mut lists.objects).keys;
                let left = budget.beside(loaded.bytes);
                let checker = |&level| lists.checker(ListAppend::new(level).budget(left));
                job.judge(
                    loaded,
                    keys,
                    &levels.iter().map(checker).collect::<Vec<_>>(),
                )
            }
            ModelName::RwRegister => job.transactions(input, |left| {
                levels
                    .iter()
                    .map(|&level| RwRegister::new(level).budget(left))
                    .collect()
            }),
            ModelName::MultiRegister => {
                let initial = self
                    .initial
                    .clone()
                    .map_or(Some(Value::Int(0)), Value::non_nil);
                let model = initial.map_or_else(MultiRegister::new, MultiRegister::starting_at);
                job.transactions(input, |left| vec![Linearizable::new(model).budget(left)])
            }
            ModelName::LongFork => job.transactions(input, |_| vec![LongFork]),
            _ => self.run_plain(job, load(input, &mut Plain::default(), budget)?),
        }
    }

    fn run_plain(&self, job: Job, raw: Loaded<Operation, Value>) -> Result<Checked, Error> {
        use vocabulary::*;
        fn linearizable<M>(model: M, budget: Budget) -> Linearizable<M> {
            Linearizable::new(model).budget(budget)
        }
        let left = job.budget.beside(2 * raw.bytes);
        let register = Register::starting_at(self.initial.clone().unwrap_or_default());
        let session = match self.model {
            ModelName::Register => return job.plain(raw, &REGISTER, linearizable(register, left)),
            ModelName::CasRegister => {
                return job.plain(raw, &CAS_REGISTER, linearizable(register, left));
            }
            ModelName::Kv => return job.plain(raw, &KV, linearizable(Kv::new(), left)),
            ModelName::Mutex => return job.plain(raw, &MUTEX, linearizable(Mutex, left)),
            ModelName::Queue => return job.plain(raw, &QUEUE, linearizable(Queue::new(), left)),
            ModelName::Log => return job.plain(raw, &LOG, linearizable(Log::new(), left)),
            ModelName::Set => return job.plain(raw, &SET, Set),
            ModelName::SetFull => return job.plain(raw, &SET, SetFull),
            ModelName::Counter => return job.plain(raw, &COUNTER, Counter),
            ModelName::Bank => return job.plain(raw, &BANK, self.bank),
            ModelName::UniqueIds => return job.plain(raw, &UNIQUE_IDS, UniqueIds),
            ModelName::Comments => return job.plain(raw, &COMMENTS, Comments),
            ModelName::Sequential => {
                return job.plain(
                    raw,
                    &SEQUENTIAL,
                    Invariant::of_results("sequential", no_row_is_skipped),
                );
            }
            ModelName::LogPrefix => return job.plain(raw, &LOG, LogPrefix),
            ModelName::Lease => {
                if self.lease_term.is_some()
                    && raw.history.len() > 1
                    && raw.history.iter().all(|entry| entry.invoked.time.is_zero())
                {
                    return Err(Error::at(
                        raw.lines[0][0],
                        "a lease's term needs entries with a time, in nanoseconds",
                    ));
                }
                return job.plain(
                    raw,
                    &LEASE,
                    self.lease_term
                        .map_or(Lease::until_released(), Lease::lasting),
                );
            }
            ModelName::ReadYourWrites => Session::new([Guarantee::ReadYourWrites]),
            ModelName::MonotonicReads => Session::new([Guarantee::MonotonicReads]),
            ModelName::MonotonicWrites => Session::new([Guarantee::MonotonicWrites]),
            ModelName::WritesFollowReads => Session::new([Guarantee::WritesFollowReads]),
            ModelName::Session => Session::all(),
            ModelName::ListAppend
            | ModelName::RwRegister
            | ModelName::MultiRegister
            | ModelName::LongFork => {
                unreachable!("transactions have their own decoder")
            }
        };
        match raw.history.iter().any(|entry| *entry.op.f == *"add") {
            true => job.plain(raw, &UNORDERED_LOG, session.unordered()),
            false => job.plain(raw, &LOG, session),
        }
    }
}

/// Jepsen's `sequential` test reads rows in the reverse of the order in which they were written.
#[allow(
    clippy::ptr_arg,
    reason = "an invariant is given the result's own type"
)]
fn no_row_is_skipped<Op>(_: &Op, rows: &Vec<Value>) -> Result<(), String> {
    match rows
        .iter()
        .skip_while(|row| **row == Value::Nil)
        .any(|row| *row == Value::Nil)
    {
        true => Err("a row is visible without one that its process wrote before".into()),
        false => Ok(()),
    }
}

#[derive(Clone, Copy)]
struct Job {
    model: ModelName,
    budget: Budget,
}

impl Job {
    fn transactions<C: Checker<Vec<Step<Value, Value>>, Vec<Option<Value>>>>(
        self,
        input: &mut dyn Read,
        checkers: impl FnOnce(Budget) -> Vec<C>,
    ) -> Result<Checked, Error> {
        let mut steps = Registers::default();
        let loaded = load(input, &mut steps, self.budget)?;
        let checkers = checkers(self.budget.beside(loaded.bytes));
        self.judge(loaded, steps.objects.keys, &checkers)
    }

    fn plain<Op: Clone, Ret: Clone + Default>(
        self,
        raw: Loaded<Operation, Value>,
        vocabulary: &Vocabulary<Op, Ret>,
        checker: impl Checker<Op, Ret>,
    ) -> Result<Checked, Error> {
        let (loaded, mut keys) = vocabulary.translate(raw)?;
        if self.model == ModelName::Kv {
            keys.clear();
        }
        self.judge(loaded, keys, &[checker])
    }

    /// Where entries have keys, each key is judged apart.
    fn judge<Op: Clone, Ret: Clone>(
        self,
        loaded: Loaded<Op, Ret>,
        keys: Vec<Value>,
        checkers: &[impl Checker<Op, Ret>],
    ) -> Result<Checked, Error> {
        let Loaded {
            history,
            lines,
            exhausted,
            ..
        } = loaded;
        let operations = history.len();
        let reports: Vec<Report> = if let Some(budget) = exhausted {
            let verdict = Verdict::Unknown(format!("while the file was read, {}", budget.reason()));
            vec![Report::new(
                self.model.to_string(),
                verdict,
                Tally::new(0, "operations"),
            )]
        } else if keys.iter().all(|key| *key == Value::Nil) {
            checkers
                .iter()
                .flat_map(|checker| history.check(checker))
                .collect()
        } else {
            let keyed = history.iter().map(|entry| {
                let key = keys.get(entry.index).cloned().unwrap_or_default();
                entry.restated(
                    Keyed {
                        key,
                        op: entry.op.clone(),
                    },
                    Ret::clone,
                )
            });
            let history = History {
                entries: keyed.collect(),
            };
            checkers
                .iter()
                .flat_map(|checker| history.check(PerKey(checker)))
                .collect()
        };
        for report in &reports {
            if let Verdict::BadInput(bad) = &report.verdict {
                let places = bad
                    .entries
                    .iter()
                    .map(|&entry| format!("#{entry} is on line {}", lines[entry][0]));
                let cause = format!("{} ({})", bad.cause, places.collect::<Vec<_>>().join(", "));
                return Err(Error::at(
                    bad.entries.last().map_or(1, |&entry| lines[entry][0]),
                    cause,
                ));
            }
        }
        let violations = || reports.iter().flat_map(Report::violations);
        let involved = violations().flat_map(|violation| &violation.entries);
        let witnesses = violations().map(|found| history.witness(found)).collect();
        let lines = involved.map(|&entry| (entry, lines[entry][0])).collect();
        Ok(Checked {
            operations,
            reports,
            lines,
            witnesses,
        })
    }
}
