//! Judges a file by a built-in model.

use std::io::Read;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::drain::DrainedQueue;
use super::judge::judge;
use super::lists::Lists;
use super::nil_reads::NilRead;
use super::operation::{Operation, Plain, Vocabulary};
use super::pairing::{Loaded, load};
use super::steps::Registers;
use super::{Checked, Error, ModelName, Value, vocabulary};
use crate::checker::sequential::Sequential;
use crate::checker::set::{MustBeRead, Promise};
use crate::model::{Kv, Log, MultiRegister, Mutex, Register};
use crate::op::Step;
use crate::{
    Bank, Budget, Checker, Comments, Counter, Entry, Guarantee, Isolation, Lease, Linearizable,
    ListAppend, LogPrefix, LongFork, RwRegister, Session, UniqueIds,
};

/// How to judge a history file. A setting that the model does not have is ignored.
#[derive(Clone, Debug)]
pub struct Check {
    model: ModelName,
    levels: Vec<Isolation>,
    budget: Budget,
    initial: Option<Value>,
    nil_read: NilRead,
    bank: Bank,
    accounts: Option<Vec<Value>>,
    lease_term: Option<Duration>,
    group_size: Option<usize>,
    set_full: Promise,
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
            nil_read: NilRead::Unset,
            accounts: None,
            lease_term: None,
            group_size: None,
            set_full: Promise::EveryRead,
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

    /// Lets a register's read of nil match any state, as Knossos does. By default it means that
    /// the register is unset.
    #[must_use]
    pub fn nil_read_matches_any(mut self) -> Self {
        self.nil_read = NilRead::AnyState;
        self
    }

    /// Judges `set-full` as [`SetFullLinearizable`](crate::SetFullLinearizable).
    #[must_use]
    pub fn linearizable_set(mut self) -> Self {
        self.set_full = Promise::FreshReads;
        self
    }

    /// Makes it an error for a read of `long-fork` to have any other number of keys.
    #[must_use]
    pub fn group_size(mut self, keys: usize) -> Self {
        self.group_size = Some(keys);
        self
    }

    /// Names the accounts of `bank`. A name stands for a number, a keyword and a string alike, as
    /// JSON has only strings for keys. By default they are those of the first read.
    #[must_use]
    pub fn accounts(mut self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let spellings = names.into_iter().flat_map(|name| {
            let name = name.to_string();
            let text = [Value::Text, Value::Keyword].map(|kind| kind(name.clone().into()));
            text.into_iter().chain(name.parse())
        });
        self.accounts = Some(spellings.collect());
        self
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
        match self.model {
            ModelName::ListAppend => self.run_lists(input, budget),
            ModelName::RwRegister | ModelName::MultiRegister | ModelName::LongFork => {
                self.run_registers(input, budget)
            }
            _ => self.run_plain(load(input, &mut Plain::default(), budget)?, budget),
        }
    }

    fn at_each_level<C>(&self, checker: impl Fn(Isolation) -> C) -> Vec<C> {
        match &*self.levels {
            [] => vec![checker(Isolation::StrictSerializable)],
            levels => levels.iter().copied().map(checker).collect(),
        }
    }

    fn run_lists(&self, input: &mut dyn Read, budget: Budget) -> Result<Checked, Error> {
        let mut lists = Lists::default();
        let loaded = load(input, &mut lists, budget)?;
        let keys = std::mem::take(&mut lists.objects).keys;
        let left = budget.beside(loaded.bytes);
        let checkers =
            self.at_each_level(|level| lists.checker(ListAppend::new(level).budget(left)));
        judge(self.model, loaded, keys, &checkers)
    }

    fn run_registers(&self, input: &mut dyn Read, budget: Budget) -> Result<Checked, Error> {
        let mut steps = Registers::default();
        let mut loaded = load(input, &mut steps, budget)?;
        let (keys, left) = (steps.objects.keys, budget.beside(loaded.bytes));
        match self.model {
            ModelName::MultiRegister => {
                let initial = self
                    .initial
                    .clone()
                    .map_or(Some(Value::Int(0)), Value::non_nil);
                let model = initial.map_or_else(MultiRegister::new, MultiRegister::starting_at);
                loaded
                    .assumptions
                    .extend(self.nil_read.apply_to_steps(&mut loaded.history));
                judge(
                    self.model,
                    loaded,
                    keys,
                    &[Linearizable::new(model).budget(left)],
                )
            }
            ModelName::LongFork => {
                if let Some(size) = self.group_size {
                    check_group_size(&loaded, size)?;
                }
                judge(self.model, loaded, keys, &[LongFork])
            }
            _ => {
                let checkers = self.at_each_level(|level| RwRegister::new(level).budget(left));
                judge(self.model, loaded, keys, &checkers)
            }
        }
    }

    /// Inline, so that only a crate which judges files compiles all these checkers.
    #[inline]
    fn run_plain(&self, raw: Loaded<Operation, Value>, budget: Budget) -> Result<Checked, Error> {
        use vocabulary::*;
        fn linearizable<M>(model: M, budget: Budget) -> Linearizable<M> {
            Linearizable::new(model).budget(budget)
        }
        let left = budget.beside(2 * raw.bytes);
        let session = match self.model {
            ModelName::Register | ModelName::CasRegister => {
                let has_cas = self.model == ModelName::CasRegister;
                let vocabulary = if has_cas { CAS_REGISTER } else { REGISTER };
                let (mut loaded, keys) = vocabulary.translate(raw)?;
                loaded
                    .assumptions
                    .extend(self.nil_read.apply(&mut loaded.history));
                let register = Register::starting_at(self.initial.clone().unwrap_or_default());
                return judge(self.model, loaded, keys, &[linearizable(register, left)]);
            }
            ModelName::Kv => {
                // The model tells the keys apart itself.
                let (loaded, _) = KV.translate(raw)?;
                return judge(
                    self.model,
                    loaded,
                    Vec::new(),
                    &[linearizable(Kv::new(), left)],
                );
            }
            ModelName::Mutex => return self.plain(raw, &MUTEX, linearizable(Mutex, left)),
            ModelName::Queue => return self.plain(raw, &QUEUE, DrainedQueue(left)),
            ModelName::Log => return self.plain(raw, &LOG, linearizable(Log::new(), left)),
            ModelName::Set => return self.plain(raw, &SET, MustBeRead(Promise::FinalRead)),
            ModelName::SetFull => return self.plain(raw, &SET, MustBeRead(self.set_full)),
            ModelName::Counter => return self.plain(raw, &COUNTER, Counter),
            ModelName::Bank => {
                return match self.accounts.clone() {
                    Some(accounts) => self.plain(raw, &BANK, self.bank.accounts(accounts)),
                    None => self.plain(raw, &BANK, self.bank),
                };
            }
            ModelName::UniqueIds => return self.plain(raw, &UNIQUE_IDS, UniqueIds),
            ModelName::Comments => return self.plain(raw, &COMMENTS, Comments),
            ModelName::Sequential => return self.plain(raw, &SEQUENTIAL, Sequential),
            ModelName::LogPrefix => return self.plain(raw, &LOG, LogPrefix),
            ModelName::Lease => {
                let is_timeless = |entry: &Entry<_, _>| {
                    entry
                        .completed
                        .as_ref()
                        .unwrap_or(&entry.invoked)
                        .time
                        .is_zero()
                };
                if self.lease_term.is_some()
                    && raw.history.len() > 1
                    && raw.history.iter().all(is_timeless)
                {
                    return Err(Error::at(
                        raw.lines[0][0],
                        "a lease's term needs entries with a time, in nanoseconds",
                    ));
                }
                return self.plain(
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
            true => self.plain(raw, &UNORDERED_LOG, session.unordered()),
            false => self.plain(raw, &LOG, session),
        }
    }

    fn plain<Op: Clone, Ret: Clone + Default>(
        &self,
        raw: Loaded<Operation, Value>,
        vocabulary: &Vocabulary<Op, Ret>,
        checker: impl Checker<Op, Ret>,
    ) -> Result<Checked, Error> {
        let (loaded, keys) = vocabulary.translate(raw)?;
        judge(self.model, loaded, keys, &[checker])
    }
}

fn check_group_size<Ret>(
    loaded: &Loaded<Vec<Step<Value, Value>>, Ret>,
    size: usize,
) -> Result<(), Error> {
    for (entry, _) in loaded.history.acknowledged() {
        let keys = entry.op.iter().filter_map(|step| match step {
            Step::Read(key) => Some(key),
            Step::Write(..) => None,
        });
        let keys = keys.collect::<FxHashSet<_>>().len();
        if keys != 0 && keys != size {
            let cause = format!("the group size is {size}, but this read's is {keys}");
            return Err(Error::at(loaded.lines[entry.index][1], cause));
        }
    }
    Ok(())
}
