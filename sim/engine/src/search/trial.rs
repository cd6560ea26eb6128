//! The runs of any search: tried on all cores, now and then twice, and tallied in order.

use std::ops::ControlFlow;

use crate::confirm;
use crate::difference::Difference;
use crate::executor::Result;
use crate::job::Job;
use crate::result::RunResult;
use crate::runner::{Progress, Runner};
use crate::tally::{Start, Tally};

/// One run in this many is repeated, to check that it is the same.
const REPEAT_ONE_IN: u64 = 20;

/// A search under way.
pub struct Trials<'a> {
    pub runner: Runner<'a>,
    pub tally: Tally,
    /// Asked after each run.
    is_enough: Box<dyn FnMut(&Tally) -> bool + 'a>,
    is_stopped: bool,
    repeats: Repeats,
}

/// Which runs are made twice, to check that they are deterministic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Repeats {
    None,
    Sample,
    SampleAndNext,
}

impl<'a> Trials<'a> {
    /// However few its runs, the first is checked to be deterministic.
    pub fn new(runner: Runner<'a>, is_enough: impl FnMut(&Tally) -> bool + 'a) -> Self {
        Self {
            runner,
            tally: Tally::default(),
            is_enough: Box::new(is_enough),
            is_stopped: false,
            repeats: Repeats::SampleAndNext,
        }
    }

    /// For a part of a larger search, whose first run is another part's.
    pub fn continued(self) -> Self {
        Self {
            repeats: Repeats::Sample,
            ..self
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Runs one seed once, as whoever asks for it may be timing or debugging it.
    pub fn seed_alone(&mut self, seed: u64) -> Result {
        self.repeats = Repeats::None;
        self.seeds(std::iter::once(seed))
    }

    pub fn seeds(&mut self, seeds: impl Iterator<Item = u64> + Send) -> Result {
        self.seeds_while(seeds, |_| true)
    }

    pub(crate) fn seeds_while(
        &mut self,
        seeds: impl Iterator<Item = u64> + Send,
        mut go_on: impl FnMut(&Tally) -> bool,
    ) -> Result {
        let claim = self.runner.claim;
        let jobs = seeds.map(|seed| (Start::Seed(seed), claim.job(claim.seeded(seed))));
        self.try_all(jobs, |tally, _, _| go_on(tally))
    }

    /// `learn` sees each run once it is in the tally, and says whether to go on with these jobs.
    pub(crate) fn try_all(
        &mut self,
        jobs: impl Iterator<Item = (Start, Job)> + Send,
        mut learn: impl FnMut(&mut Tally, &Start, &RunResult) -> bool,
    ) -> Result {
        if self.is_stopped {
            return Ok(());
        }
        let (runner, first) = (self.runner, self.repeats);
        let later = first.min(Repeats::Sample);
        self.repeats = later;
        let work = |(place, (start, job))| {
            sample(&runner, start, job, if place == 0 { first } else { later })
        };
        runner.each(jobs.enumerate(), work, |(start, run, difference)| {
            (runner.listener)(Progress::Ran(&run))?;
            let expected = runner.claim.expected.as_deref();
            self.tally.record(start.clone(), &run, difference, expected);
            let goes_on = learn(&mut self.tally, &start, &run);
            self.is_stopped = (self.is_enough)(&self.tally);
            Ok(match goes_on && !self.is_stopped {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        })?;
        Ok(())
    }
}

fn sample(
    runner: &Runner,
    start: Start,
    job: Job,
    repeats: Repeats,
) -> Result<(Start, RunResult, Option<Difference>)> {
    let job = Job {
        log_filter: runner.log_filter.map(Into::into),
        ..job
    };
    let mut run = runner.run(&job)?;
    // The log that is wanted is that of the repro's own run, or of the one that fails.
    if matches!(start, Start::Variation(1..)) && run.failure.is_none() {
        run.log.clear();
    }
    // Decided by the run itself, and not by the order in which runs are asked for.
    let number = match start {
        Start::Seed(number) | Start::Branch(number) | Start::Variation(number) => number,
        Start::Case(..) => run.trace.unwrap_or_default(),
    };
    let is_due = match repeats {
        Repeats::None => false,
        Repeats::Sample => number.is_multiple_of(REPEAT_ONE_IN),
        Repeats::SampleAndNext => true,
    };
    let is_lost_case = matches!(start, Start::Case(..)) && run.open_choices.is_none();
    let difference = match run.cause() {
        None if is_lost_case => Some(Difference::Choices(())),
        Some(cause) if cause.is_costly() => None,
        _ if is_due => confirm::repeat(runner, job, &run)?,
        _ => None,
    };
    Ok((start, run, difference))
}
