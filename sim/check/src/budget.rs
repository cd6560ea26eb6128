//! Limits on a search, so that a hard history ends in unknown and not in a hang.

use std::time::{Duration, Instant};

/// How much a checker may spend before it answers unknown.
///
/// Work and memory are counted by the checker, so they give the same answer on every machine and
/// inside the simulator. Time is the wall clock, which stands still inside the simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    work: u64,
    memory: usize,
    time: Option<Duration>,
    /// Set when several checks share one time limit.
    started: Option<Instant>,
}

impl Default for Budget {
    /// 500 million steps, 1 GiB and no time limit.
    fn default() -> Self {
        Self {
            work: 500_000_000,
            memory: 1 << 30,
            time: None,
            started: None,
        }
    }
}

impl Budget {
    /// Limits the steps of the search. A step takes a few nanoseconds in a release build.
    #[must_use]
    pub fn work(mut self, steps: u64) -> Self {
        self.work = steps;
        self
    }

    /// Limits the memory that the search holds, beyond the history and tables of its size.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// Limits the wall-clock time.
    #[must_use]
    pub fn time(mut self, limit: Duration) -> Self {
        self.time = Some(limit);
        self
    }

    /// Starts the clock now, for every check that is given the result.
    pub(crate) fn running(mut self) -> Self {
        self.started = Some(Instant::now());
        self
    }

    /// What is left beside `bytes` that are held elsewhere.
    pub(crate) fn beside(self, bytes: usize) -> Self {
        self.memory(self.memory.saturating_sub(bytes))
    }

    pub(crate) fn start(self) -> Meter {
        Meter {
            budget: self,
            deadline: self
                .time
                .and_then(|limit| self.started.unwrap_or_else(Instant::now).checked_add(limit)),
            spent: 0,
            kept: 0,
            next_look: 0,
        }
    }
}

/// The budget that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exhausted {
    Work,
    Memory,
    Time,
}

impl Exhausted {
    pub fn reason(self) -> String {
        let budget = match self {
            Self::Work => "work",
            Self::Memory => "memory",
            Self::Time => "time",
        };
        format!(
            "the {budget} budget ran out; raise it, or check a shorter or less concurrent history"
        )
    }
}

/// A budget being spent.
pub struct Meter {
    budget: Budget,
    deadline: Option<Instant>,
    spent: u64,
    kept: usize,
    next_look: u64,
}

impl Meter {
    const STEPS_BETWEEN_LOOKS_AT_THE_CLOCK: u64 = 4096;

    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.spent += steps as u64;
        if self.spent < self.next_look {
            return Ok(());
        }
        if self.spent > self.budget.work {
            return Err(Exhausted::Work);
        }
        if self.deadline.is_some_and(|end| Instant::now() >= end) {
            return Err(Exhausted::Time);
        }
        let next = self.spent + Self::STEPS_BETWEEN_LOOKS_AT_THE_CLOCK;
        self.next_look = next.min(self.budget.work);
        Ok(())
    }

    /// Sets aside memory that is held from now to the end.
    pub(crate) fn keep(&mut self, bytes: usize) {
        self.kept += bytes;
    }

    /// Checks that the search may hold this many bytes, beside those that are kept.
    pub(crate) fn hold(&self, bytes: usize) -> Result<(), Exhausted> {
        if self.kept + bytes > self.budget.memory {
            return Err(Exhausted::Memory);
        }
        Ok(())
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent
    }
}
