//! Carries out runs on all cores, and hands their results back in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};

use crate::claim::Claim;
use crate::executor::{Error, Executor, Result};
use crate::failure::{Cause, Failure};
use crate::job::Job;
use crate::result::RunResult;

/// Several claims may be searched at once. Together they keep to one run for each core.
static RUNS_UNDER_WAY: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// What the engine tells its caller on the way to a verdict.
pub enum Progress<'a> {
    /// A search has made this run, whose log and exports are the caller's to write.
    Ran(&'a RunResult),
    /// A run's process died so, perhaps killed from outside, and the run is tried once more.
    Retrying(&'a Failure),
    /// The smallest run so far that fails with the violation of this name.
    Minimized(&'a str, &'a RunResult),
}

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub claim: &'a Claim,
    pub executor: &'a dyn Executor,
    pub cores: usize,
    /// For the runs of a search.
    pub log_filter: Option<&'a str>,
    pub listener: &'a (dyn Fn(Progress<'_>) -> Result + Sync),
}

impl Runner<'_> {
    pub fn run(&self, job: &Job) -> Result<RunResult> {
        let mut result = self.execute(job)?;
        if let Some(failure) = &result.failure
            && matches!(failure.cause, Cause::Died(..))
        {
            (self.listener)(Progress::Retrying(failure))?;
            result = self.execute(job)?;
        }
        match result.cause() {
            Some(Cause::Environment(reason)) => Err(Error::Environment(reason.clone())),
            _ => Ok(result),
        }
    }

    fn execute(&self, job: &Job) -> Result<RunResult> {
        let (under_way, freed) = &RUNS_UNDER_WAY;
        let lock = || under_way.lock().unwrap_or_else(PoisonError::into_inner);
        *freed
            .wait_while(lock(), |runs| *runs >= self.cores)
            .unwrap_or_else(PoisonError::into_inner) += 1;
        let result = self.executor.execute(job);
        *lock() -= 1;
        freed.notify_one();
        result
    }

    /// The first of `jobs` whose result is wanted, with its place among them.
    pub fn find(
        &self,
        jobs: impl Iterator<Item = Job> + Send,
        mut is_wanted: impl FnMut(&RunResult) -> bool,
    ) -> Result<Option<(usize, RunResult)>> {
        self.each(
            jobs.enumerate(),
            |(place, job)| Ok((place, self.run(&job)?)),
            |done| {
                Ok(match is_wanted(&done.1) {
                    true => ControlFlow::Break(done),
                    false => ControlFlow::Continue(()),
                })
            },
        )
    }

    /// Does `work` on all cores, and gives `visit` each output in the order of the inputs, until
    /// it breaks. The result is thus the same on any number of cores.
    pub fn each<In, Out: Send, T>(
        &self,
        inputs: impl Iterator<Item = In> + Send,
        work: impl Fn(In) -> Result<Out> + Sync,
        mut visit: impl FnMut(Out) -> Result<ControlFlow<T>>,
    ) -> Result<Option<T>> {
        let mut visit_all = |outputs: &mut dyn Iterator<Item = Result<Out>>| {
            for output in outputs {
                if let ControlFlow::Break(found) = visit(output?)? {
                    return Ok(Some(found));
                }
            }
            Ok(None)
        };
        let threads = self.cores.min(inputs.size_hint().1.unwrap_or(usize::MAX));
        if threads <= 1 {
            return visit_all(&mut inputs.map(work));
        }
        let inputs = Mutex::new(Some(inputs.enumerate()));
        let queue = || inputs.lock().unwrap_or_else(PoisonError::into_inner);
        let (next_input, work) = (|| queue().as_mut()?.next(), &work);
        let (give, outputs) = mpsc::channel();
        let (givers, mut found) = (Mutex::new(vec![give; threads]), Ok(None));
        let worker = || {
            let give = givers.lock().unwrap_or_else(PoisonError::into_inner).pop();
            while let (Some(give), Some((place, input))) = (&give, next_input()) {
                let _ = give.send((place, work(input)));
            }
        };
        beside_threads(threads, &worker, &mut || {
            let mut early = BTreeMap::new();
            let mut in_order = (0..).map_while(|due| {
                while !early.contains_key(&due) {
                    early.extend([outputs.recv().ok()?]);
                }
                early.remove(&due)
            });
            found = visit_all(&mut in_order);
            *queue() = None;
        });
        found
    }
}

/// Not generic, as each copy of the code that starts threads is slow to compile.
fn beside_threads(count: usize, worker: &(dyn Fn() + Sync), own: &mut dyn FnMut()) {
    std::thread::scope(|scope| {
        (0..count).for_each(|_| drop(scope.spawn(worker)));
        own();
    });
}
