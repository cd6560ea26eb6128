//! Claims for the command to sweep. Most fail on purpose, so `cargo test` does not run them.

mod drawn;
mod fated;
mod replicated;
mod runaway;
mod store;

use seedbed::check::Invariant;
use seedbed::time::Duration;
use seedbed::{Doubt, Error, Exhaustive, Fault, Outcome, Result, Search, Sim};

/// So that a busy machine finds what an idle one does.
const AMPLE: Duration = Duration::from_secs(600);
/// Harmful in HTML, XML, Markdown, a shell or a terminal, unless it stays text.
const MARKUP: &str = "</script><img src=x onerror=alert(1)>]]> | `$(false)` '\" \u{1b}[2J\n```";

#[seedbed::test]
async fn canary_fails_one_seed_in_a_hundred(sim: Sim) {
    assert_ne!(sim.setting("roll", 0..100), 37, "the canary");
}

/// Expecting its failure, it leaves no repro in the source tree when libtest runs it.
#[seedbed::test(expect = "panic")]
async fn twin_of_the_bird(sim: Sim) {
    assert_ne!(sim.setting("roll", 0..100), 37);
}

#[seedbed::test(minimize_for = AMPLE)]
async fn failures_have_two_causes(sim: Sim) {
    let roll = sim.setting("roll", 0..10);
    assert_ne!(roll, 3, "the first cause");
    assert_ne!(roll, 7, "the second cause");
}

#[seedbed::test]
async fn four_sites_and_a_setting(sim: Sim) {
    sim.setting("size", 0..3);
    for _ in 0..4 {
        let _fired = seedbed_probe::buggify!("a rare path");
    }
}

#[seedbed::test]
async fn durable_store_keeps_what_it_acknowledged(sim: Sim) -> Result {
    store::keeps_what_it_acknowledged(&sim, true).await
}

#[seedbed::test(minimize_for = AMPLE)]
async fn hasty_store_keeps_what_it_acknowledged(sim: Sim) -> Result {
    store::keeps_what_it_acknowledged(&sim, false).await
}

#[seedbed::test(expect = "lost-ack")]
async fn known_bug_is_found(sim: Sim) -> Result {
    store::keeps_what_it_acknowledged(&sim, false).await
}

#[seedbed::test(expect = "lost-ack", runs = 6)]
async fn known_bug_is_gone() {}

#[seedbed::test(expect = "panic", step_limit = 1000)]
async fn expected_panic_or_a_livelock(sim: Sim) {
    assert!(sim.setting("spins", [false, true]));
    loop {
        seedbed::task::yield_now().await;
    }
}

#[seedbed::test(search = Search::Exhaustive(Exhaustive::new()))]
async fn searched_by_cases() {}

#[seedbed::test]
async fn nothing_is_acknowledged_under_a_fault(sim: Sim) -> Result {
    sim.may_stop("it is never started again");
    let idle = sim.node("idle").task(store::idle).start().await?;
    for outcome in [Outcome::Ok(()), Outcome::Failed("down".into())] {
        let call = async move |_: &mut (), _| outcome.clone();
        let history = sim.workload(0..9u8).operations(1).run(call).await?;
        history.check(Invariant::of_results("anything", |_, _| Ok(())))?;
        seedbed::time::sleep(Duration::from_secs(1)).await;
        sim.inject(Fault::kill(idle)).await?;
    }
    Ok(())
}

#[seedbed::test]
async fn hollow_claim_lands_no_fault(sim: Sim) -> Result {
    let idle = sim.node("idle").task(store::idle).start().await?;
    sim.inject(Fault::isolate(idle)).await?;
    Ok(())
}

#[seedbed::test]
async fn excused_claim_lands_no_fault(sim: Sim) -> Result {
    sim.waive(Doubt::NeverLanded("partition"), MARKUP);
    let idle = sim.node("idle").task(store::idle).start().await?;
    sim.inject(Fault::isolate(idle)).await?;
    if sim.elapsed() > Duration::from_secs(3600) {
        seedbed_probe::reachable!("an hour has passed");
    }
    seedbed_probe::sometimes!(sim.elapsed() > Duration::from_secs(60), "a slow start");
    Ok(())
}

#[seedbed::test]
async fn markup_stays_text(sim: Sim) -> Result {
    let speak = async |_| {
        tracing::info!("{MARKUP}");
        println!("{MARKUP}");
        std::future::pending::<()>().await;
    };
    sim.node("speaker").task(speak).start().await?;
    seedbed::time::sleep(Duration::from_secs(1)).await;
    Err(Error::violation(MARKUP, MARKUP))
}

#[cfg(target_os = "linux")]
#[seedbed::test]
async fn flaky_claim_reads_the_host(sim: Sim) -> Result {
    const RANDOM: &str = "/proc/sys/kernel/random/uuid";
    sim.copy_from_host(RANDOM)?;
    seedbed::fs::write("/copy", seedbed::fs::read(RANDOM).await?).await?;
    Ok(())
}

#[seedbed::claim]
async fn claim_for_a_main() {}

#[test]
fn ordinary_test() {
    let _never_run = claim_for_a_main();
    panic!("a sweep must not run this");
}
