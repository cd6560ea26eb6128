//! Checkers of the state in which a system settled.

use seedbed_check::{
    Checker, Convergence, ExactlyOnce, History, Invariant, NoLostAck, Outcome, Recorder, Replica,
    Report, Verdict,
};

/// Payment 1 is acknowledged on its retry, 2 fails and 3 stays unknown.
fn payments() -> History<u64, ()> {
    let recorder = Recorder::new();
    recorder
        .invoke(0, 1)
        .complete(Outcome::Unknown("timeout".into()));
    recorder.invoke(0, 1).complete(Outcome::Ok(()));
    recorder
        .invoke(0, 2)
        .complete(Outcome::Failed("refused".into()));
    drop(recorder.invoke(0, 3));
    recorder.history()
}

fn names(reports: &[Report]) -> Vec<&str> {
    let violations = reports.iter().flat_map(Report::violations);
    violations
        .map(|violation| violation.name.as_str())
        .collect()
}

fn settled_on(records: &[u64]) -> Vec<Report> {
    let replicas = [
        Replica::new("a", vec![1]),
        Replica::new("b", records.to_vec()),
    ];
    (NoLostAck, ExactlyOnce).check(&payments(), &replicas)
}

#[test]
fn an_unknown_operation_may_be_present_or_absent() {
    assert!(settled_on(&[1]).iter().all(Report::is_valid));
    assert!(settled_on(&[3, 1]).iter().all(Report::is_valid));
}

#[test]
fn every_checker_in_a_tuple_reports_its_violations() {
    assert_eq!(names(&settled_on(&[])), ["lost-ack", "missing-effect"]);
    assert_eq!(settled_on(&[])[0].violations()[0].entries, [1]);
    assert_eq!(
        names(&settled_on(&[1, 1, 2, 9])),
        ["duplicate-effect", "failed-effect", "unexpected-effect"]
    );
}

#[test]
fn retries_after_an_unknown_outcome_are_counted() {
    let detail = &settled_on(&[1])[1].details[0];
    assert_eq!(
        (detail.count, detail.unit.as_str()),
        (1, ExactlyOnce::RETRIED)
    );
}

#[test]
fn no_final_state_is_never_a_pass() {
    let by_closures = NoLostAck::by(|id: &u64| Some(*id), |ids: &Vec<u64>| ids.clone());
    let rule = Invariant::of_state("anything", |_, _| Ok(()));
    let reports = (by_closures, ExactlyOnce, Convergence, rule).check(&payments(), &[]);
    assert_eq!(reports.len(), 4);
    assert!(
        reports
            .iter()
            .all(|report| matches!(report.verdict, Verdict::Unknown(_)))
    );
}

#[test]
fn replicas_that_differ_and_broken_invariants_are_named() {
    let replicas = [
        Replica::new("a", 1),
        Replica::new("b", 1),
        Replica::new("c", -1),
    ];
    let positive = Invariant::of_state("positive", |_, sum: &i32| match sum {
        0.. => Ok(()),
        _ => Err(format!("the sum is {sum}")),
    });
    let even = Invariant::of_results("even", |id: &u64, _| Err(format!("{id} is odd")));
    let reports = (Convergence, positive, even).check(&payments(), &replicas);
    assert_eq!(names(&reports), ["diverged", "positive", "even"]);
    assert_eq!(reports[1].violations()[0].witness, "on c: the sum is -1");
    assert!(Convergence.check(&payments(), &replicas[..2])[0].is_valid());
}
