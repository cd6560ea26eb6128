//! Why one run went wrong, as data. Sweep folders store it: add to it, but change nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const NO_PROGRESS: &str = "no-progress";
const SIGABRT: i32 = 6;

/// How std's messages begin for a panic that nobody wrote as a check.
const ACCIDENTS: [&str; 6] = [
    "called `",
    "index out of",
    "attempt to",
    "range ",
    "not yet impl",
    "RefCell",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub node: Option<String>,
    /// The task or thread that was running, where the cause does not say.
    pub task: Option<String>,
    pub time: Option<Duration>,
    /// Its place in the source, which tells panics and errors of one name apart.
    pub place: Option<String>,
    /// Innermost first, if they were asked for.
    pub callers: Option<Vec<Frame>>,
    pub blame: Blame,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// Broken promises, at least one, as a checker, a probe or the claim found them.
    Violations(Vec<Violation>),
    Invariant {
        name: String,
        error: Box<Cause>,
        states: Vec<NodeState>,
    },
    /// An error, and then each that caused it.
    Error(Vec<String>),
    /// A claim, an entry point, a check or an invariant returned `false`.
    False,
    NoAnswer(Duration),
    Panic(String),
    Exit(i32),
    Signal(i32),

    Deadlock(Vec<Wait>),
    /// These threads wait for each other, whatever the rest do.
    SomeDeadlocked(Vec<Wait>),
    OutOfTime(Duration, Vec<Wait>),
    /// So many steps without a pause. The busiest task is first.
    Livelock(u64, Vec<Wait>),
    EndlessLoop(Duration),
    NotReady {
        node: String,
        after: Duration,
        last: Box<Failure>,
        crashes: Vec<Crashes>,
    },
    NotSettled {
        after: Duration,
        obstacle: Obstacle,
        crashes: Vec<Crashes>,
    },
    NoProgress(Box<Stall>),
    /// The program was still running this long after `SIGTERM`.
    SlowStop(Duration, Vec<Wait>),

    /// In real time.
    Hang(Duration),
    OutOfMemory(u64),
    /// The run's process ended with this status before it could report, and wrote this last.
    Died(String, String),
    /// The same plan gave another run.
    Flaky,

    BadHistory(String),
    /// The test asked for something impossible.
    Misuse(String),
    /// A pinned operation, fault or setting means nothing to this build.
    StalePlan(String),
    NotSimulated(String),
    /// A limit or a defect of Seedbed's own.
    OwnLimit(String),
    /// The machine refused something.
    Environment(String),

    /// A sweep's folder of version 1 has only words.
    Described {
        name: String,
        words: String,
        is_forgivable: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Violation {
    pub name: String,
    /// What shows it, in the words of whoever found it.
    pub witness: String,
    /// The indices in the history of the operations involved.
    pub operations: Vec<usize>,
}

impl Violation {
    /// Whether it only says again what one of `all` does: two checkers miss a key that is lost.
    pub fn repeats_one_of(&self, all: &[Self]) -> bool {
        let is_own = |index: &usize| self.operations.contains(index);
        let is_same_key = |other: &Self| other.operations.first().is_some_and(is_own);
        let mut lost = all.iter().filter(|other| other.name == "lost-ack");
        self.name == "missing-effect" && lost.any(is_same_key)
    }
}

/// The value that a node last gave to a `state!`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeState {
    pub node: String,
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// File and line, if the build has debug symbols.
    pub place: Option<String>,
}

/// A task or thread that has not ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wait {
    pub node: String,
    pub task: String,
    /// `None` if it waits for another task.
    pub waits_for: Option<String>,
    pub polls: u64,
    /// The address of the lock that it waits for, and the thread that holds it.
    pub lock: Option<u64>,
    pub holder: Option<String>,
    pub callers: Vec<Frame>,
}

/// How often a node's program has ended by itself since the last fault, and why it last did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crashes {
    pub node: String,
    pub count: u64,
    pub last: Failure,
}

/// What kept the system from settling.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    Unreadable(String, Box<Failure>),
    BusyDisk(String),
    /// A node, and the name of its work.
    BackgroundWork(String, String),
    Workload,
    Changing(String),
    Late,
    /// The convergence checker's witness.
    Diverged(String),
    BrokenRule,
    /// One of the last two, and the states that it was about.
    Among(Box<Obstacle>, Vec<SharedState>),
}

/// The `Debug` form of a state, and the nodes that hold it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedState {
    pub nodes: Vec<String>,
    pub state: String,
}

/// A system that made no progress once its faults had healed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stall {
    pub within: Duration,
    pub had_faults: bool,
    /// The nodes that were left broken, if only a quorum was healed.
    pub left_broken: Vec<String>,
    pub unserved: Unserved,
    /// How many fresh operations were tried, and the last error that one met.
    pub attempts: u64,
    pub last_error: Option<String>,
    pub crashes: Vec<Crashes>,
    pub waits: Vec<Wait>,
    /// Whether those are only the threads that wait for each other in a circle.
    #[serde(default)]
    pub is_deadlock: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unserved {
    /// No operation was acknowledged.
    All,
    /// None of this kind was answered.
    Kind(String),
    /// None of this client's was.
    Client(usize),
    /// This node's program kept crashing.
    Node(String),
}

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blame {
    /// The system broke a promise, crashed or hung.
    #[default]
    System,
    /// The test asked for something impossible, or its own code went wrong.
    Test,
    /// The history is not one that the checker can judge.
    History,
    /// The machine refused something, or the program needs what is not simulated.
    Environment,
    /// Seedbed met a limit or a defect of its own.
    Seedbed,
}

impl Cause {
    pub fn violation(name: impl Into<String>, witness: impl Into<String>) -> Self {
        Self::Violations(vec![Violation {
            name: name.into(),
            witness: witness.into(),
            operations: Vec::new(),
        }])
    }

    /// What a claim can `expect`. Of several violations, the first.
    pub fn name(&self) -> &str {
        match self {
            Self::Violations(all) => all.first().map_or("error", |first| &first.name),
            Self::Invariant { name, .. } | Self::Described { name, .. } => name,
            Self::Error(_) | Self::False | Self::NoAnswer(_) => "error",
            Self::Panic(_) => "panic",
            Self::Exit(_) => "exit",
            Self::Signal(SIGABRT) => "abort",
            Self::Signal(_) | Self::Died(..) => "crash",
            Self::Deadlock(_) | Self::SomeDeadlocked(_) => "deadlock",
            Self::OutOfTime(..) => "out-of-time",
            Self::Livelock(..) => "livelock",
            Self::EndlessLoop(_) => "endless-loop",
            Self::NotReady { .. } => "not-ready",
            Self::NotSettled { .. } => "not-settled",
            Self::NoProgress(_) => NO_PROGRESS,
            Self::SlowStop(..) => "slow-stop",
            Self::Hang(_) => "hang",
            Self::OutOfMemory(_) => "out-of-memory",
            Self::Flaky => "flaky",
            Self::BadHistory(_) => "bad-history",
            Self::Misuse(_) => "bad-test",
            Self::StalePlan(_) => "stale-plan",
            Self::NotSimulated(_) => "not-simulated",
            Self::OwnLimit(_) => "own-limit",
            Self::Environment(_) => "environment",
        }
    }

    /// Whether the host's clock or memory decided where the run ended, so that no other run can
    /// be compared with it.
    pub fn is_cut_short(&self) -> bool {
        matches!(
            self,
            Self::Hang(_) | Self::OutOfMemory(_) | Self::Died(..) | Self::OwnLimit(_)
        )
    }

    /// Whether each run that ends so uses up a whole limit.
    pub fn is_costly(&self) -> bool {
        self.is_cut_short() || matches!(self, Self::EndlessLoop(_) | Self::Livelock(..))
    }

    /// Whether it says nothing about the claim, one way or the other.
    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::StalePlan(_) | Self::OwnLimit(_))
    }

    /// Whether a bug that the claim expects could have this as a side effect worth searching past.
    pub fn is_forgivable(&self) -> bool {
        match self {
            Self::Described { is_forgivable, .. } => *is_forgivable,
            Self::Misuse(_) => false,
            _ => !self.is_costly() && !self.is_undecided(),
        }
    }

    /// Whether a failure of the same name may be taken for the same bug.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NoProgress(one), Self::NoProgress(other)) => {
                one.crashes.is_empty() == other.crashes.is_empty()
            }
            _ => true,
        }
    }

    pub fn waits(&self) -> &[Wait] {
        match self {
            Self::Deadlock(waits)
            | Self::SomeDeadlocked(waits)
            | Self::OutOfTime(_, waits)
            | Self::Livelock(_, waits)
            | Self::SlowStop(_, waits) => waits,
            Self::NoProgress(stall) => &stall.waits,
            _ => &[],
        }
    }
}

impl Failure {
    /// One of which nothing more is known.
    pub fn new(cause: Cause) -> Self {
        let failure = Self {
            cause,
            node: None,
            task: None,
            time: None,
            place: None,
            callers: None,
            blame: Blame::System,
        };
        failure.blamed(false)
    }

    /// `is_in_test` says that it arose in the test's own code, while the system ran elsewhere.
    pub fn blamed(self, is_in_test: bool) -> Self {
        use Cause::*;
        let is_accident = |message: &str| ACCIDENTS.iter().any(|start| message.starts_with(start));
        let blame = match &self.cause {
            Environment(_) | NotSimulated(_) => Blame::Environment,
            OwnLimit(_) => Blame::Seedbed,
            BadHistory(_) => Blame::History,
            Misuse(_) | StalePlan(_) => Blame::Test,
            Panic(message) if is_in_test && is_accident(message) => Blame::Test,
            Error(_) | False | NoAnswer(_) | Exit(_) | Signal(_) | EndlessLoop(_) if is_in_test => {
                Blame::Test
            }
            _ => Blame::System,
        };
        Self { blame, ..self }
    }

    /// One for each kind of violation that the run showed.
    pub fn names(&self) -> Vec<&str> {
        let mut names = vec![self.cause.name()];
        if let Cause::Violations(all) = &self.cause {
            for violation in all {
                if !names.contains(&&*violation.name) {
                    names.push(&violation.name);
                }
            }
        }
        names
    }

    pub fn is(&self, name: &str) -> bool {
        self.names().contains(&name)
    }
}
