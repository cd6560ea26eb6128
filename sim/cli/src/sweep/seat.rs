//! One core's hold on one claim. It outlives any worker that a run takes with it.

use std::sync::Mutex;

use anyhow::{Result, bail};
use seedbed::__sweep::{Bounds, Profile, Ran, Reply, Request, Start, Symptom};

use crate::claims::Claim;
use crate::claims::worker::{Limits, Lost, Worker, is_stopping};
use crate::folder::state::Tally;
use crate::output::remark;

/// An exhaustive search is cut into this many slices, which are then handed out as seeds are.
/// A folder names slices by number, so how they are cut is part of its format.
pub const SLICES: u64 = 256;

/// The run of a claim's plain case, which every slice starts from.
pub type Plain = Mutex<Option<Ran>>;

pub struct Seat<'a> {
    claim: &'a Claim,
    plain: &'a Plain,
    limits: Limits,
    worker: Option<Worker>,
    profile: Profile,
}

impl<'a> Seat<'a> {
    pub fn new(claim: &'a Claim, plain: &'a Plain, limits: Limits) -> Self {
        Self {
            claim,
            plain,
            limits,
            worker: None,
            profile: Profile::default(),
        }
    }

    /// Starts the claim, if it is not running.
    pub fn profile(&mut self) -> Result<&Profile> {
        self.worker()?;
        Ok(&self.profile)
    }

    pub fn seed(&mut self, seed: u64, repeats: bool) -> Result<Tally> {
        let ran = self.run(&Start::Seed(seed), repeats)?;
        Ok(Tally::of_run(Start::Seed(seed), ran, &self.profile))
    }

    /// The cases that begin with one in every [`SLICES`] departures from the plain run. A slice
    /// may take hours, so `found` hears of each failure at once.
    pub fn slice(&mut self, bounds: Bounds, slice: u64, found: impl Fn(&Tally)) -> Result<Tally> {
        let (mut tally, mut cases) = (Tally::default(), vec![Vec::new()]);
        while let Some(case) = cases.pop() {
            let start = Start::Case(bounds, case.clone());
            let ran = match case.is_empty() {
                true => self.plain(&start)?,
                false => self.run(&start, false)?,
            };
            let further = ran.further.iter().flatten().zip(0..);
            let further = further.filter(|(_, nth)| !case.is_empty() || slice_of(*nth) == slice);
            cases.extend(further.map(|(departure, _)| [&case[..], &[*departure]].concat()));
            let one = Tally::of_run(start, ran, &self.profile);
            if one.failed_runs > 0 {
                found(&one.uncounted());
            }
            if slice == 0 || !case.is_empty() {
                tally.add(&one);
            }
        }
        Ok(tally)
    }

    fn plain(&mut self, start: &Start) -> Result<Ran> {
        let mut known = self.plain.lock().expect("no worker's thread has panicked");
        match &*known {
            Some(ran) => Ok(ran.clone()),
            None => Ok(known.insert(self.run(start, true)?).clone()),
        }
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
    fn run(&mut self, start: &Start, repeats: bool) -> Result<Ran> {
        let request = Request::Run {
            start: start.clone(),
            repeats,
            logs: false,
        };
        let mishap = match self.attempt(&request) {
            Ok(Ran {
                failure: Some(failure),
                ..
            }) if was_killed(&failure) => failure.message,
            Err(error) if !is_stopping() => format!("{error:#}"),
            first => return first,
        };
        remark(format_args!("{}: trying again: {mishap}", self.claim.name));
        self.attempt(&request)
    }

    fn attempt(&mut self, request: &Request) -> Result<Ran> {
        let error = match self.worker()?.ask(request) {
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

/// Neighbouring departures go to distant slices, so that even a few spread over all the shards.
fn slice_of(departure: u64) -> u64 {
    departure.reverse_bits() >> (u64::BITS - SLICES.ilog2())
}

fn was_killed(failure: &Symptom) -> bool {
    let ending = failure.message.lines().next().unwrap_or_default();
    let mut signals = ["(SIGKILL)", "(SIGTERM)", "(SIGINT)"].into_iter();
    failure.cause.violation == "crash" && signals.any(|signal| ending.contains(signal))
}
