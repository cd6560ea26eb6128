//! Unknown stays unknown.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use seedbed::task::spawn_local;
use seedbed::time::sleep;
use seedbed::{Error, History, Outcome, Result, Sim, Status};

use crate::assert_verdict;
use crate::hollow::anything_goes;

const NEVER_COMPLETED: &str = "(outcome unknown): never completed";

#[seedbed::test(runs = 10)]
async fn only_the_tests_word_makes_an_outcome_failed(sim: Sim) -> Result {
    let call = async |_: &mut (), way: u8| -> Result<Outcome<()>> {
        match way {
            0 => std::future::pending().await,
            1 => Err(Error::violation("refused", "connection refused")),
            2 => Ok(Outcome::Failed("refused".into())),
            _ => Ok(Outcome::Ok(())),
        }
    };
    let history: History<u8, ()> = sim.workload(0..4u8).operations(20).run(call).await?;
    for entry in history.iter() {
        assert_eq!(entry.outcome.is_unknown(), entry.op < 2);
        assert_eq!(entry.outcome.is_failed(), entry.op == 2);
    }
    history.check(anything_goes())
}

#[seedbed::test(runs = 5)]
async fn a_client_dropped_in_mid_call_is_unknown_and_comes_back_as_another(sim: Sim) -> Result {
    let alive = Rc::new(());
    let (token, calls) = (Rc::downgrade(&alive), Cell::new(0));
    let workload = sim.workload(0..9u8).operations(2);
    let workload = workload.clients(1, move |_| token.upgrade().unwrap());
    let call = async move |client: &mut Rc<()>, _| {
        if calls.replace(1) == 0 {
            sleep(Duration::from_secs(60)).await;
        }
        Outcome::Ok(Rc::strong_count(client))
    };
    let history = workload.run(call).await?;
    let [dropped, next] = history.iter().collect::<Vec<_>>()[..] else {
        panic!("not two entries: {history:?}")
    };
    assert!(dropped.outcome.is_unknown());
    // The claim's own token and one client's: the first client is gone.
    assert_eq!(next.outcome.ok(), Some(&2));
    assert_ne!(dropped.process, next.process);
    history.check(anything_goes())
}

#[seedbed::test(runs = 5)]
async fn each_attempt_is_an_entry_with_the_same_operation(sim: Sim) -> Result {
    let call = async |attempts: &mut u8, _| {
        *attempts += 1;
        match attempts {
            ..3 => Outcome::Unknown("no reply".into()),
            _ => Outcome::Ok(()),
        }
    };
    let workload = sim.workload(0..u64::MAX).operations(1).clients(1, |_| 0);
    let history = workload.retry_unknown(9).run(call).await?;
    let unknown: Vec<_> = history.iter().map(|one| one.outcome.is_unknown()).collect();
    assert_eq!(unknown, [true, true, false]);
    let first = history.iter().next().unwrap().op;
    assert!(history.iter().all(|entry| entry.op == first));
    history.check(anything_goes())
}

#[test]
fn a_client_that_crashes_leaves_its_operation_unknown() {
    #[seedbed::claim]
    async fn crashing(sim: Sim) -> Result {
        let call = async |_: &mut (), _| -> Outcome<()> { panic!("the client crashed") };
        let workload = sim.workload(0..9u8).operations(1);
        workload.run(call).await?.check(anything_goes())
    }
    let words = ["the client crashed", NEVER_COMPLETED];
    assert_verdict(crashing(), Status::Failed, &words);
}

#[test]
fn a_run_that_ends_in_mid_call_leaves_its_operation_unknown() {
    #[seedbed::claim]
    async fn dropping(sim: Sim) -> Result {
        let call = async |_: &mut (), _| std::future::pending::<Outcome<()>>().await;
        let workload = sim.workload(0..9u8).operations(1).timeout(Duration::MAX);
        let running = spawn_local(workload.run(call));
        sleep(Duration::from_secs(60)).await;
        assert!(running.is_finished(), "this shows the steps");
        Ok(())
    }
    assert_verdict(dropping(), Status::Failed, &[NEVER_COMPLETED]);
}
