//! Seeded cases, and random timings from which histories are made.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use seedbed_check::{History, Outcome, Recorder};

/// Runs `weight` times the usual number of cases, and gives the share for which `test` said true.
pub fn for_all<S: Strategy>(
    weight: f64,
    cases: S,
    test: impl Fn(S::Value) -> Result<bool, TestCaseError>,
) -> f64 {
    let mut config = Config::default();
    config.cases = (f64::from(config.cases) * weight) as u32;
    config.failure_persistence = None;
    let total = f64::from(config.cases);
    let hits = Cell::new(0.0);
    let rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let result = TestRunner::new_with_rng(config, rng).run(&cases, |case| {
        hits.set(hits.get() + f64::from(test(case)?));
        Ok(())
    });
    if let Err(error) = result {
        panic!("{error}");
    }
    hits.get() / total
}

/// What became of an attempt, and what its client was told.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub invoked: i32,
    pub completed: i32,
    /// When it took effect, if it did.
    pub effect: Option<i32>,
    pub told: Told,
    pub process: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Told {
    Ok,
    Failed,
    Unknown,
}

/// Attempts that begin within `span` and last up to 12. Of a hundred, `unknown` end unknown, and
/// `lies` take effect at any time or never, whatever the client was told.
pub fn timing(span: i32, unknown: u32, lies: u32) -> impl Strategy<Value = Timing> {
    let draws = (0..span, 0..12, 0..40, 0..100_u32, 0..100_u32, 0..3_u64);
    draws.prop_map(move |(invoked, length, delay, fate, honesty, process)| {
        let told = match fate {
            _ if fate >= 100 - unknown => Told::Unknown,
            90.. | 0..82 => Told::Ok,
            _ => Told::Failed,
        };
        let effect = match told {
            _ if honesty >= 100 - lies => (delay < 30).then_some(invoked + delay - 15),
            Told::Ok => Some(invoked + delay % (length + 1)),
            Told::Failed => None,
            Told::Unknown => (delay < 25).then_some(invoked + delay),
        };
        Timing {
            invoked,
            completed: invoked + length,
            effect,
            told,
            process,
        }
    })
}

/// Records attempts in the order of their times. One with no result failed, unless it is unknown.
pub fn record<Op: Clone, Ret: Clone>(attempts: &[(Timing, Op, Option<Ret>)]) -> History<Op, Ret> {
    let events = attempts
        .iter()
        .zip(0..)
        .flat_map(|((timing, ..), at)| [(timing.invoked, false, at), (timing.completed, true, at)]);
    let mut events: Vec<(i32, bool, usize)> = events.collect();
    events.sort_unstable();
    let recorder = Recorder::new();
    let mut pending: Vec<_> = attempts.iter().map(|_| None).collect();
    for (_, _, at) in events {
        let (timing, op, ret) = &attempts[at];
        match pending[at].take() {
            None => pending[at] = Some(recorder.invoke(timing.process, op.clone())),
            Some(attempt) => attempt.complete(match (timing.told, ret) {
                (Told::Ok, Some(ret)) => Outcome::Ok(ret.clone()),
                (Told::Unknown, _) => Outcome::Unknown("timeout".into()),
                _ => Outcome::Failed("refused".into()),
            }),
        }
    }
    recorder.history()
}

/// Whether `first` was acknowledged before `second` began.
pub fn precedes<Op, Ret>(
    first: &seedbed_check::Entry<Op, Ret>,
    second: &seedbed_check::Entry<Op, Ret>,
) -> bool {
    let end = first.outcome.ok().and(first.completed.as_ref());
    end.is_some_and(|end| end.order < second.invoked.order)
}

/// The entries, one a line, with their places in real time.
pub fn listing<Op: std::fmt::Debug, Ret: std::fmt::Debug>(history: &History<Op, Ret>) -> String {
    let lines = history.iter().map(|entry| {
        let end = entry.completed.as_ref().map(|end| end.order);
        format!("\n{}..{end:?} {entry}", entry.invoked.order)
    });
    lines.collect()
}
