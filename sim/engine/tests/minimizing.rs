//! How many runs the minimizer spends, on a system that is only a function of its plan.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use seedbed_engine::claim::Claim;
use seedbed_engine::confirm::confirm;
use seedbed_engine::executor::{Executor, Result};
use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::job::Job;
use seedbed_engine::minimize::minimize;
use seedbed_engine::plan::{
    Fault, Kind, Operation, Phase, Plan, Switch, SwitchPoint, Target, TimedFault,
};
use seedbed_engine::result::RunResult;
use seedbed_engine::runner::{Progress, Runner};
use serde_json::value::to_raw_value;

const AMPLE: Duration = Duration::from_secs(600);

/// Fails with the cause that `fate` gives, and counts its runs.
struct System<F> {
    fate: F,
    runs: AtomicUsize,
}

impl<F: Fn(&Job) -> Option<Cause> + Sync> Executor for System<F> {
    fn execute(&self, job: &Job) -> Result<RunResult> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        let mut drawn = job.plan.clone();
        for operation in drawn.operations_mut() {
            (operation.value, operation.shrinks) = (to_raw_value(&0).ok(), String::new());
        }
        Ok(RunResult {
            trace: Some(drawn.size().total() as u64),
            failure: (self.fate)(job).map(Failure::new),
            landed: (0..drawn.faults().count()).collect(),
            drawn,
            ..RunResult::default()
        })
    }

    fn build(&self) -> Option<String> {
        None
    }
}

/// An operation each millisecond, and a kill of the nth node each four.
fn plan(operations: u64, faults: u64) -> Plan {
    let operation = |nth| Operation {
        at: Duration::from_millis(nth),
        client: 0,
        value: to_raw_value(&0).ok(),
        seed: nth,
        shrinks: String::new(),
    };
    let fault = |nth: u64| TimedFault {
        at: Duration::from_millis(4 * nth),
        fault: Fault::new(Kind::Kill, Target::Nodes(vec![nth.to_string()])),
    };
    let phase = Phase {
        operations: (0..operations).map(operation).collect(),
        faults: (0..faults).map(fault).collect(),
        liveness: None,
    };
    Plan {
        phases: vec![phase],
        ..Plan::default()
    }
}

/// The smallest plan, and after how many runs it had that size.
fn minimized(
    plan: Plan,
    cores: usize,
    fate: impl Fn(&Job) -> Option<Cause> + Sync,
) -> (Plan, usize) {
    let (claim, runs) = (Claim::new("package", "claim"), AtomicUsize::new(0));
    let (system, best) = (System { fate, runs }, Mutex::new((usize::MAX, 0)));
    let listener = |progress: Progress<'_>| {
        if let Progress::Minimized(_, run) = progress {
            let now = (
                run.drawn.size().total(),
                system.runs.load(Ordering::Relaxed),
            );
            let best = &mut *best.lock().unwrap();
            *best = now.min(*best);
        }
        Ok(())
    };
    let runner = Runner {
        claim: &claim,
        executor: &system,
        cores,
        log_filter: None,
        listener: &listener,
    };
    let first = runner.run(&claim.job(plan)).unwrap();
    let name = first.cause().unwrap().name();
    let minimum = minimize(&runner, &first, name, AMPLE).unwrap();
    (minimum.run.unwrap().drawn, best.into_inner().unwrap().1)
}

fn broken_if(is_broken: bool) -> Option<Cause> {
    is_broken.then(|| Cause::violation("broken", ""))
}

fn has_operation(job: &Job, seed: u64) -> bool {
    job.plan.operations().any(|one| one.seed == seed)
}

#[test]
fn a_failure_that_needs_one_fault_and_no_operation_gets_there_in_a_few_runs() {
    for culprit in 0..10 {
        let target = Target::Nodes(vec![culprit.to_string()]);
        let fate = |job: &Job| broken_if(job.plan.faults().any(|it| it.fault.target == target));
        let (plan, runs) = minimized(plan(40, 10), 1, fate);
        assert_eq!((plan.size().operations, plan.size().faults), (0, 1));
        assert!(runs <= 10, "{runs} runs for fault {culprit}");
    }
}

#[test]
fn a_failure_that_any_earlier_edit_loses_is_cut_to_its_shortest_prefix_in_a_few_runs() {
    let fate =
        |job: &Job| broken_if(job.plan.seed == 0 && (0..37).all(|it| has_operation(job, it)));
    let (plan, runs) = minimized(plan(400, 0), 1, fate);
    assert_eq!(plan.size().total(), 37);
    assert!(runs <= 16, "{runs} runs");
}

#[test]
fn candidates_run_at_once_and_give_what_one_core_does() {
    let fate = |job: &Job| broken_if([7, 50, 51].iter().all(|it| has_operation(job, *it)));
    // Each value is shrunk by runs that lack it. The first of those waits for a second to begin.
    let (begun, changed) = (Mutex::new(0), Condvar::new());
    let meeting = |job: &Job| {
        if job.wants_plan {
            let mut begun = begun.lock().unwrap();
            *begun += 1;
            changed.notify_all();
            let waited = changed.wait_timeout_while(begun, AMPLE, |begun| *begun < 2);
            assert!(!waited.unwrap().1.timed_out());
        }
        fate(job)
    };
    let json = |(plan, _): (Plan, usize)| serde_json::to_string(&plan).unwrap();
    let alone = json(minimized(plan(100, 20), 1, fate));
    assert_eq!(json(minimized(plan(100, 20), 4, meeting)), alone);
}

#[test]
fn an_endless_loop_is_minimized_with_a_part_of_the_cpu_limit() {
    let (whole, at_whole) = (Claim::new("", "").limits.cpu, AtomicUsize::new(0));
    let fate = |job: &Job| {
        at_whole.fetch_add(usize::from(job.limits.cpu * 10 > whole), Ordering::Relaxed);
        has_operation(job, 30).then_some(Cause::EndlessLoop(job.limits.cpu))
    };
    let (plan, _) = minimized(plan(50, 0), 1, fate);
    assert_eq!((plan.size().total(), at_whole.into_inner()), (1, 1));
}

#[test]
fn a_failure_that_few_schedules_show_is_met_again_in_the_ending_of_its_plan() {
    let fate = |job: &Job| {
        let (seed, size) = (job.plan.seed, job.plan.size().operations);
        let is_lucky = if seed == 0 {
            has_operation(job, 0) && size > 300
        } else {
            seed % 25 == 0
        };
        broken_if(is_lucky && (290..=300).all(|it| has_operation(job, it)))
    };
    let (plan, _) = minimized(plan(400, 0), 1, fate);
    assert_eq!(plan.size().total(), 11);
}

#[test]
fn faults_that_only_bring_another_to_its_moment_go_once_that_one_is_moved() {
    let culprit = Target::Nodes(vec!["2".into()]);
    let fate = |job: &Job| {
        let own = job.plan.faults().find(|it| it.fault.target == culprit);
        let is_late = own.is_some_and(|it| it.at > Duration::from_millis(20));
        broken_if(is_late || job.plan.size().faults == 3)
    };
    let (plan, _) = minimized(plan(0, 3), 1, fate);
    assert_eq!(plan.size().total(), 1);
}

#[test]
fn a_step_that_only_once_outlasts_the_cpu_limit_is_given_as_the_reason_for_a_difference() {
    let (fate, runs) = (|_: &Job| None, AtomicUsize::new(0));
    let runner = Runner {
        claim: &Claim::new("package", "claim"),
        executor: &System { fate, runs },
        cores: 1,
        log_filter: None,
        listener: &|_| Ok(()),
    };
    let names_the_limit = |cause| {
        let confirmed = confirm(&runner, &plan(1, 0), Some(0), &Failure::new(cause), "name");
        format!("{:?}", confirmed.unwrap().unwrap_err()).contains("`cpu_limit`")
    };
    assert!(names_the_limit(Cause::EndlessLoop(AMPLE)));
    assert!(!names_the_limit(Cause::Hang(AMPLE)));
}

#[test]
fn holds_that_matter_only_by_their_sum_become_one() {
    let hold = |nth| Switch {
        node: "server".into(),
        point: SwitchPoint::Call,
        nth,
        from: Duration::ZERO,
        phase: None,
        lasting: Duration::from_millis(4),
    };
    let switches = Vec::from_iter((1..=3).map(hold));
    let fate = |job: &Job| {
        let held: Duration = job.plan.switches.iter().map(|it| it.lasting).sum();
        (held.as_millis() >= 12).then(|| Cause::violation("lost", "it is"))
    };
    let (smallest, _) = minimized(
        Plan {
            switches,
            ..plan(1, 0)
        },
        1,
        fate,
    );
    assert_eq!(smallest.switches.len(), 1);
}
