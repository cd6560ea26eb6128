//! A claim from the outside: many runs, and the verdict on them.

mod command;
pub(crate) mod declared;
pub(crate) mod exhaustive;
mod explain;
mod failed;
mod flaky;
mod guided;
mod minimize;
mod replay;
mod repro;
mod runner;
pub(crate) mod search;
pub mod sweep;
mod tally;
mod variables;
pub(crate) mod verdict;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::run::Limits;
use declared::Declared;
use search::Search;
use variables::{Mode, Variables};
use verdict::{Status, Verdict};

const DEFAULT_RUNS: u64 = 100;
/// A claim that expects a violation stops at the first, so it can afford to look for longer.
const DEFAULT_RUNS_EXPECTING: u64 = 2_000;
const DEFAULT_CASES: u64 = 10_000;

/// One promise of a system, and how hard to try to falsify it.
///
/// [`#[seedbed::test]`](macro@crate::test) makes one and runs it, and takes these methods as
/// options. [`#[seedbed::claim]`](macro@crate::claim) makes one for a `main` to run.
#[derive(Clone, Debug)]
#[must_use = "a claim does nothing until it is run"]
pub struct Claim {
    declared: &'static Declared,
    runs: Option<u64>,
    first_seed: u64,
    search: Search,
    expected: Option<String>,
    minimize_for: Duration,
    regressions: PathBuf,
    limits: Limits,
}

impl Claim {
    fn new(declared: &'static Declared) -> Self {
        Self {
            declared,
            runs: None,
            first_seed: 0,
            search: Search::default(),
            expected: None,
            minimize_for: Duration::from_secs(20),
            regressions: Path::new(declared.package_dir).join("seedbed-regressions"),
            limits: Limits {
                time: Duration::from_secs(3600),
                steps: 3_000_000,
                cpu: Duration::from_secs(5),
            },
        }
    }

    /// How many runs to try: 100 by default, 2,000 with [`expect`](Self::expect), and up to 10,000
    /// in an exhaustive search. `SEEDBED_RUNS` overrides it.
    pub fn runs(self, runs: u64) -> Self {
        Self {
            runs: Some(runs),
            ..self
        }
    }

    /// The seed of the first run: 0 by default. Further runs count up from it.
    pub fn first_seed(self, first_seed: u64) -> Self {
        Self { first_seed, ..self }
    }

    /// How to look for a failure: [`Search::Swarm`] by default.
    pub fn search(self, search: Search) -> Self {
        Self { search, ..self }
    }

    /// Passes when some run fails with the violation called `name`, as for a planted or known bug.
    /// It is red if none does. Runs that fail in other ways meanwhile are noted.
    pub fn expect(self, name: impl Into<String>) -> Self {
        Self {
            expected: Some(name.into()),
            ..self
        }
    }

    /// How much real time minimizing a failure may take: 20 seconds by default.
    pub fn minimize_for(self, budget: Duration) -> Self {
        Self {
            minimize_for: budget,
            ..self
        }
    }

    /// Where repros are saved and replayed from: `seedbed-regressions` by default. A relative
    /// path starts at the package's folder.
    pub fn regressions(self, folder: impl AsRef<Path>) -> Self {
        Self {
            regressions: Path::new(self.declared.package_dir).join(folder),
            ..self
        }
    }

    /// The simulated time after which a run fails as `out-of-time`: an hour by default.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limits.time = limit;
        self
    }

    /// How many steps may pass without every task waiting, before a run fails as a `livelock`:
    /// three million by default.
    pub fn step_limit(mut self, limit: u64) -> Self {
        self.limits.steps = limit;
        self
    }

    /// How much CPU time one step may use, before a run fails as an `endless-loop`: five seconds
    /// by default.
    pub fn cpu_limit(mut self, limit: Duration) -> Self {
        self.limits.cpu = limit;
        self
    }

    /// Replays the saved repros, tries the seeds on all cores, and prints the verdict.
    pub fn run(self) -> Verdict {
        sweep::serve::if_asked(&self);
        let verdict = Variables::read().and_then(|variables| self.judge(variables));
        let verdict = verdict.unwrap_or_else(|mistake| self.verdict(Status::BadInput, mistake));
        verdict.print();
        verdict
    }

    fn own_runs(&self) -> u64 {
        self.runs.unwrap_or(match (self.search, &self.expected) {
            (Search::Exhaustive(_), _) => DEFAULT_CASES,
            (_, Some(_)) => DEFAULT_RUNS_EXPECTING,
            (_, None) => DEFAULT_RUNS,
        })
    }

    fn judge(&self, variables: Variables) -> Result<Verdict, String> {
        let claim = Self {
            runs: variables.runs.or(self.runs),
            ..self.clone()
        };
        let runner = runner::Runner::new(&claim, variables.log_filter);
        match variables.mode {
            Mode::Replay(path) => replay::alone(&runner, &path),
            Mode::Seed(seed) => Ok(search::one_seed(&runner, seed)),
            Mode::Search => match claim.own_runs() {
                0 => Err("`runs` is 0, which would test nothing".into()),
                runs => Ok(match replay::saved(&runner)? {
                    Ok(notes) => search::all(&runner, runs).with_notes(notes),
                    Err(verdict) => verdict,
                }),
            },
        }
    }
}
