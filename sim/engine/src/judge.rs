//! A search from its first run to its verdict: a test, one seed, or a replay.
//!
//! Each is a sweep of one shard that stops as soon as a run settles the matter.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::claim::{Bounds, Search};
use crate::doubt::{doubts, is_removable};
use crate::executor::{Error, Result};
use crate::finding::investigate;
use crate::plan::{Plan, numbered};
use crate::relog::relog;
use crate::repro::{self, Repro};
use crate::runner::Runner;
use crate::search::trial::Trials;
use crate::search::{exhaustive, guided};
use crate::tally::{Group, Start, Tally};
use crate::verdict::{Basis, Coverage, Status, Verdict, decide, decisive};

/// How many further seeds may be tried for evidence that is missing.
const FURTHER_SEEDS: u64 = 200;
/// Clients that have tried so often in vain, as at a wrong port, will fare no better in those.
const HOPELESS_ATTEMPTS: u64 = 200;
/// How many runs may fail in another way while the expected violation is looked for.
const MOST_OTHER_FAILURES: u64 = 50;

/// What is asked of a search.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// With a name, whether that violation is found. With `None`, whether the runs hold.
    pub expected: Option<&'a str>,
    /// How long to minimize the failure, if at all.
    pub minimize_for: Option<Duration>,
}

impl<'a> Question<'a> {
    fn trials(self, runner: &Runner<'a>) -> Trials<'a> {
        let settles = move |group: &Group| {
            let is_side_effect = self.expected.is_some() && group.failure.cause.is_forgivable();
            group.is_expected || group.is_flaky() || !is_side_effect
        };
        Trials::new(*runner, move |tally| {
            tally.failed_runs >= MOST_OTHER_FAILURES || tally.groups.iter().any(settles)
        })
    }

    fn answer(self, trials: Trials, basis: Basis) -> Result<Verdict> {
        let (runner, mut tally) = (trials.runner, trials.tally);
        for group in &mut tally.groups {
            group.is_expected &= self.expected.is_some();
        }
        let finding = match decisive(&tally) {
            Some(place) => investigate(&runner, &mut tally.groups[place], self.minimize_for)?,
            None => None,
        };
        let is_complete = match &basis {
            Basis::Cases(_, untried) => untried.is_none() && !tally.has_lost_cases,
            Basis::Repro(replayed) => replayed.misses.is_empty(),
            Basis::Unedited => false,
            _ => true,
        };
        let coverage = Coverage {
            is_complete: is_complete || finding.is_some(),
            sought_expected: is_complete || matches!(basis, Basis::Cases(..)),
            extent: basis.extent(),
        };
        Ok(Verdict {
            status: decide(&tally, self.expected, coverage),
            expected: self.expected.map(Into::into),
            basis,
            tally,
            finding,
            relogged: None,
            replays: Vec::new(),
        })
    }

    /// `repeats` checks that a run which holds is deterministic. One that fails is always confirmed.
    pub fn of_seed(self, runner: &Runner<'a>, seed: u64, repeats: bool) -> Result<Verdict> {
        let mut trials = self.trials(runner);
        match repeats {
            true => trials.seeds(std::iter::once(seed))?,
            false => trials.seed_alone(seed)?,
        }
        self.answer(trials, Basis::Seed(seed))
    }

    pub fn of_repro(self, runner: &Runner<'a>, path: &Path, repro: &Repro) -> Result<Verdict> {
        let mut trials = self.trials(runner);
        let replayed = repro::replay(&mut trials, path, repro)?;
        let mut verdict = self.answer(trials, Basis::Repro(replayed))?;
        let is_varied = verdict
            .group()
            .is_some_and(|it| it.start != Start::Variation(0));
        if let Some(finding) = &mut verdict.finding {
            finding
                .left_out
                .take_if(|_| is_varied && self.minimize_for.is_none());
            verdict.relogged = relog(runner, finding)?;
        }
        Ok(verdict)
    }

    /// Whether `whole` holds without the steps that have these numbers, which says something only
    /// if it does not hold with them.
    pub fn of_edit(self, runner: &Runner<'a>, whole: &Plan, without: &[usize]) -> Result<Verdict> {
        let edited = numbered::without(whole, without).map_err(Error::BadInput)?;
        let judge = |plan, basis| {
            let mut trials = self.trials(runner);
            repro::under_schedules(&mut trials, plan)?;
            self.answer(trials, basis)
        };
        let unedited = judge(whole, Basis::Unedited)?;
        if unedited.status != Status::Failed {
            return Ok(unedited);
        }
        let mut verdict = judge(&edited, Basis::Edited)?;
        if let Some(finding) = &mut verdict.finding {
            finding.left_out = Some(without.into());
        }
        Ok(verdict)
    }
}

/// What `cargo test` does: replays the claim's saved repros, and then makes its own search.
pub fn test(runner: &Runner, saved: &[(PathBuf, Repro)]) -> Result<Verdict> {
    if runner.claim.own_runs() == 0 {
        return Err(Error::BadInput(
            "`runs` is 0, which would test nothing".into(),
        ));
    }
    let question = Question {
        expected: runner.claim.expected.as_deref(),
        minimize_for: None,
    };
    let (mut replays, mut found) = (Vec::new(), None);
    for (path, repro) in saved {
        let replay = question.of_repro(runner, path, repro)?;
        match replay.status {
            // It showed the expected violation, and the next may still show another.
            Status::Passed if replay.finding.is_some() => found = Some(replay),
            // If the expected violation is missing here, the search may yet find it.
            Status::Passed | Status::Failed if replay.tally.groups.is_empty() => {
                replays.push(replay);
            }
            _ => return Ok(replay),
        }
    }
    let verdict = found.map_or_else(|| own_search(runner, question), Ok)?;
    Ok(Verdict { replays, ..verdict })
}

fn own_search<'a>(runner: &Runner<'a>, question: Question<'a>) -> Result<Verdict> {
    let (claim, mut trials) = (runner.claim, question.trials(runner));
    let (first, runs) = (claim.first_seed, claim.own_runs());
    let seeds = |from: u64, count| (0..count).map(move |nth| from.wrapping_add(nth));
    let mut basis = Basis::Seeds;
    match claim.search {
        Search::Swarm | Search::Uniform => trials.seeds(seeds(first, runs))?,
        Search::Guided => guided::explore(&mut trials, first, runs)?,
        Search::Exhaustive(search) => {
            let bounds = Bounds::of(search);
            basis = Basis::Cases(bounds, exhaustive::all(&mut trials, bounds, first, runs)?);
        }
    }
    if matches!(basis, Basis::Seeds) && claim.expected.is_none() && lacks_runs(&trials.tally) {
        trials.seeds_while(seeds(first.wrapping_add(runs), FURTHER_SEEDS), lacks_runs)?;
    }
    let minimize_for = claim.budget_for(trials.tally.has_expected());
    Question {
        minimize_for,
        ..question
    }
    .answer(trials, basis)
}

/// Whether there are doubts, and further runs could remove them all.
fn lacks_runs(tally: &Tally) -> bool {
    let (evidence, doubts) = (&tally.evidence, doubts(&tally.evidence));
    let is_unreachable =
        evidence.ok == 0 && evidence.failed + evidence.unknown >= HOPELESS_ATTEMPTS;
    !is_unreachable && !doubts.is_empty() && doubts.iter().all(is_removable)
}
