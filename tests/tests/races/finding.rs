//! The servers' races are found, shown and replayed.

use serde_json::Value;

use super::servers::{self, SERVERS};
use super::*;

fn read_repro(verdict: &Verdict) -> Value {
    serde_json::from_slice(&std::fs::read(verdict.repro().unwrap()).unwrap()).unwrap()
}

#[test]
fn each_race_is_found_in_the_default_runs() {
    for (_, violation, claim, _) in SERVERS {
        failure(claim(), violation);
    }
}

#[test]
fn no_twin_fails_or_leaves_a_client_waiting() {
    for (name, .., twin) in SERVERS {
        let (verdict, _) = judged(twin().runs(10), Status::Passed);
        assert_eq!(verdict.evidence().unknown(), 0, "{name}");
        let text = verdict.to_string();
        assert!(text.contains("at locks, atomics"), "{text}");
        assert!(!text.contains("not controlled"), "{text}");
    }
}

#[test]
fn a_minimized_race_shows_its_thread_function_and_line() {
    let claim = servers::two_critical_sections().minimize_for(Duration::from_secs(600));
    let (verdict, _folder) = judged(claim, Status::Failed);
    let repro = read_repro(&verdict);
    assert_eq!(repro["version"], 2);
    assert_eq!(repro["plan"]["switches"].as_array().unwrap().len(), 1);
    let mut words = verdict.steps().iter().map(|step| &step.words);
    let hold = words.find(|it| it.starts_with("hold thread")).unwrap();
    assert!(hold.contains("take_under_lock"), "{hold}");
    if cfg!(debug_assertions) {
        let (_, line) = hold
            .trim_end_matches(')')
            .split_once("servers.rs:")
            .unwrap();
        let mut source = include_str!("servers.rs").lines();
        let line = source.nth(line.parse::<usize>().unwrap() - 1).unwrap();
        assert!(line.contains("NEXT.lock()"), "{line}");
    }
}

#[seedbed::claim(minimize_for = Duration::ZERO, runs = 1)]
async fn fails_at_its_end(sim: Sim) -> Result {
    servers::tickets_are_unique(sim, servers::take_under_lock::<true>).await?;
    Err(seedbed::Error::violation("the-end", "it always comes"))
}

#[test]
fn pinned_switches_give_the_run_that_drew_them() {
    // A failure is confirmed from the plan that it drew, and is flaky if that gives another run.
    let switches = |seed| {
        let (verdict, _folder) = judged(fails_at_its_end().first_seed(seed), Status::Failed);
        let repro = read_repro(&verdict);
        repro["plan"]["switches"].as_array().map_or(0, Vec::len)
    };
    assert!((0..6).map(switches).sum::<usize>() > 200);
}

#[test]
fn a_repro_gains_no_switch_in_its_own_run_and_a_search_around_it_draws_some() {
    let claim = || servers::two_critical_sections().minimize_for(Duration::ZERO);
    let (found, folder) = judged(claim(), Status::Failed);
    let replay = |repro: &Value| {
        std::fs::write(found.repro().unwrap(), repro.to_string()).unwrap();
        claim().runs(1).regressions(folder.path()).run()
    };
    let mut repro = read_repro(&found);
    assert_eq!(replay(&repro).traces().len(), 1);

    // As a repro from before there were switches would be.
    repro["plan"].as_object_mut().unwrap().remove("switches");
    (repro["version"], repro["needs"], repro["build"]) = (1.into(), Value::Null, Value::Null);
    let verdict = replay(&repro);
    assert_eq!(verdict.failure_name(), Some("duplicate"), "{verdict}");
    assert!(verdict.traces().len() > 1, "{verdict}");
}
