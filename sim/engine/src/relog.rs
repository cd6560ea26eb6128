//! Finds a failure again with more logging in process and program nodes.
//!
//! Their loggers are their own code, which reads `RUST_LOG`. So more logging is another run, and it
//! may take a search to meet the same failure there.

use std::time::Instant;

use crate::executor::Result;
use crate::finding::Finding;
use crate::job::Job;
use crate::result::RunResult;
use crate::runner::{Progress, Runner};
use crate::search::around::variation;
use crate::text;
use crate::verdict::{Relog, Relogged};

const MOST_RUNS: u64 = 500;

/// `None` unless the runner's filter asks for something of such nodes. The listener gets the log.
pub fn relog(runner: &Runner, finding: &Finding) -> Result<Option<Relogged>> {
    let (claim, exact, start) = (runner.claim, &finding.run, Instant::now());
    let directives = runner.log_filter.unwrap_or_default().split(',');
    let directives = directives.filter(|one| one.split('=').next() != Some("seedbed"));
    let filter = Vec::from_iter(directives).join(",");
    let is_costly = exact.cause().is_some_and(|cause| cause.is_cut_short());
    if filter.is_empty() || !exact.has_own_loggers || is_costly {
        return Ok(None);
    }
    let job = |nth| Job {
        log_filter: runner.log_filter.map(Into::into),
        node_log_filter: Some(filter.clone()),
        ..variation(claim, &exact.drawn, &exact.hits, nth)
    };
    let mut runs = 0;
    let is_alike = |run: &RunResult| {
        runs += 1;
        run.fails_like(exact, &finding.name)
    };
    let most = if exact.drawn.case.is_some() {
        1
    } else {
        MOST_RUNS
    };
    let numbers = (0..most).take_while(|nth| *nth == 0 || start.elapsed() < claim.minimize_for);
    let outcome = match runner.find(numbers.map(job), is_alike)? {
        None => Relog::Missed,
        Some((_, run)) if run.trace == exact.trace && run.log.ends_with(&exact.log) => {
            Relog::Unchanged
        }
        Some((_, mut run)) => {
            run.log.insert_str(0, &text::relog_heading(&filter));
            (runner.listener)(Progress::Ran(&run))?;
            Relog::Found(run.trace)
        }
    };
    Ok(Some(Relogged {
        filter,
        runs,
        outcome,
    }))
}
