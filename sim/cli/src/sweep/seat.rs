//! One core's hold on one claim. It outlives any worker that a run takes with it.

use anyhow::{Result, bail};
use seedbed::__sweep::{Bounds, Profile, Ran, Reply, Request, Start, Symptom};

use crate::claims::Claim;
use crate::claims::worker::{Limits, Lost, Worker, is_stopping};
use crate::folder::state::{Scope, Tally};
use crate::output::remark;

/// An exhaustive search is cut into this many slices, which are then handed out as seeds are.
pub const SLICES: u64 = 256;

pub struct Seat<'a> {
    claim: &'a Claim,
    limits: Limits,
    worker: Option<Worker>,
    profile: Profile,
}

impl<'a> Seat<'a> {
    pub fn new(claim: &'a Claim, limits: Limits) -> Self {
        Self {
            claim,
            limits,
            worker: None,
            profile: Profile::default(),
        }
    }

    /// Runs the seed, or the slice, with this number.
    pub fn sweep(&mut self, scope: &Scope, number: u64) -> Result<(Tally, &Profile)> {
        self.worker()?;
        let tally = match scope.bounds(&self.profile) {
            Some(bounds) => self.slice(bounds, number)?,
            None => {
                let start = Start::Seed(number);
                Tally::of_run(start.clone(), self.run(&start)?, &self.profile)
            }
        };
        Ok((tally, &self.profile))
    }

    /// The cases that begin with one in every [`SLICES`] departures from the plain run.
    fn slice(&mut self, bounds: Bounds, slice: u64) -> Result<Tally> {
        let (mut tally, mut cases) = (Tally::default(), vec![Vec::new()]);
        while let Some(case) = cases.pop() {
            let start = Start::Case(bounds, case.clone());
            let ran = self.run(&start)?;
            let further = ran.further.iter().zip(0..);
            let further = further.filter(|(_, nth)| !case.is_empty() || nth % SLICES == slice);
            cases.extend(further.map(|(departure, _)| [&case[..], &[*departure]].concat()));
            // Every slice runs the plain case to learn the others, and the first one counts it.
            if slice == 0 || !case.is_empty() {
                tally.add(&Tally::of_run(start, ran, &self.profile));
            }
        }
        Ok(tally)
    }

    fn worker(&mut self) -> Result<&mut Worker> {
        if self.worker.is_none() {
            let worker = Worker::start(self.claim, self.limits)?;
            self.profile = worker.profile.clone();
            self.worker = Some(worker);
        }
        Ok(self.worker.as_mut().expect("it was just started"))
    }

    /// A process may have been killed from outside, which says nothing about the claim.
    fn run(&mut self, start: &Start) -> Result<Ran> {
        let mishap = match self.attempt(start) {
            Ok(Ran {
                failure: Some(failure),
                ..
            }) if was_killed(&failure) => failure.message,
            Err(error) if !is_stopping() => format!("{error:#}"),
            first => return first,
        };
        remark(format_args!("{}: trying again: {mishap}", self.claim.name));
        self.attempt(start)
    }

    fn attempt(&mut self, start: &Start) -> Result<Ran> {
        let error = match self.worker()?.ask(&Request::Run(start.clone())) {
            Ok(Reply::Ran(ran)) => {
                // Without the Linux shim, the loop's thread would spin on.
                let spins = |failure: &Symptom| failure.cause.violation == "endless-loop";
                self.worker
                    .take_if(|_| ran.failure.as_ref().is_some_and(spins));
                return Ok(*ran);
            }
            Ok(reply) => bail!("a run was answered with {reply:?}"),
            Err(error) => error,
        };
        self.worker = None;
        match error.downcast()? {
            Lost::Run(symptom) => Ok(Ran {
                failure: Some(symptom),
                ..Ran::default()
            }),
            stopped => Err(stopped.into()),
        }
    }
}

fn was_killed(failure: &Symptom) -> bool {
    let ending = failure.message.lines().next().unwrap_or_default();
    let mut signals = ["(SIGKILL)", "(SIGTERM)", "(SIGINT)"].into_iter();
    failure.cause.violation == "crash" && signals.any(|signal| ending.contains(signal))
}
