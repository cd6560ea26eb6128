use serde_json::json;

use crate::{Desk, another_build};

fn shards(desk: &Desk, sweep: &str) {
    for shard in 0..3 {
        let ran = desk.run(&format!("sweep {sweep} --shard {shard}/3 --out {shard}"));
        assert_ne!(ran.status, Some(2), "{}", ran.err);
    }
}

#[test]
fn three_shards_merged_equal_the_unsharded_sweep() {
    let desk = Desk::new();
    let sweep = "_store two_causes known_bug lands_no_fault --seeds 5..45";
    desk.run(&format!("sweep {sweep} --out whole")).exits(1);
    shards(&desk, sweep);
    desk.run("merge 2 0 1 --out merged").exits(1);
    let summary = desk.text("whole/summary.json");
    assert_eq!(desk.text("merged/summary.json"), summary);

    let summary = desk.json("whole/summary.json");
    let claims = summary["claims"].as_array().unwrap().iter();
    let failures = claims.flat_map(|claim| claim["failures"].as_array().unwrap());
    let repros: Vec<_> = failures.flat_map(|one| one["repro"].as_str()).collect();
    assert_eq!(repros.len(), 4);
    for repro in repros {
        let [merged, whole] = ["merged", "whole"].map(|dir| desk.text(&format!("{dir}/{repro}")));
        assert_eq!(merged, whole);
    }
}

#[test]
fn a_repeated_shard_counts_once_and_a_missing_one_is_named() {
    let desk = Desk::new();
    shards(&desk, "excused --seeds 0..30");
    let partial = desk.run("merge 0 2 0 --out partial").exits(3);
    partial.says("shard 1/3 is missing").says("counts once");
    let claim = desk.claim("partial");
    assert_eq!(claim["runs"], 20);
    assert_eq!(claim["verdict"], "inconclusive");
    assert_eq!(claim["missing_shards"], json!(["1/3"]));

    desk.run("merge partial 1 2 --out whole").exits(0);
    assert_eq!(desk.claim("whole")["runs"], 30);
}

#[test]
fn two_copies_of_a_shard_that_disagree_are_flaky() {
    let desk = Desk::new();
    for copy in ["found", "other"] {
        let line = format!("sweep known_bug_is_found --seeds 0..20 --out {copy}");
        desk.run(&line).exits(0);
    }
    let state = desk.json("other/state.json");
    type Edit = fn(&mut serde_json::Value);
    let edits: [(Edit, _); 3] = [
        (|part| part["tally"]["groups"] = json!([]), 1),
        (
            |part| part["tally"]["groups"][0]["outcome"] = json!({"flaky": "x"}),
            1,
        ),
        // Stopped before it came to the failure.
        (
            |part| {
                (part["done"], part["is_finished"]) = (json!([]), json!(false));
                part["tally"]["groups"] = json!([]);
            },
            0,
        ),
    ];
    for (edit, status) in edits {
        desk.edit("other/state.json", |other| {
            *other = state.clone();
            edit(&mut other["claims"][0]["parts"][0]);
        });
        for order in ["found other", "other found"] {
            let merged = desk.run(&format!("merge {order} --out m")).exits(status);
            merged.says(["1 passed", "1 flaky"][status as usize]);
        }
    }
}

#[test]
fn a_shard_that_lacks_a_claim_is_missing_for_that_claim() {
    let desk = Desk::new();
    desk.run("sweep excused durable --seeds 0..40 --shard 0/2 --out 0");
    desk.run("sweep excused --seeds 0..40 --shard 1/2 --out 1");
    let merged = desk.run("merge 0 1 --out merged").exits(3);
    merged.says("shard 1/2 is missing").says("1 passed");
}

#[test]
fn one_shard_cannot_tell_that_an_expected_violation_is_gone() {
    let desk = Desk::new();
    shards(&desk, "known_bug_is_gone --seeds 0..6");
    assert_eq!(desk.claim("0")["verdict"], "inconclusive");
    desk.run("merge 0 1 2 --out merged").exits(1);
}

#[test]
fn mixed_builds_and_overlapping_seeds_are_refused() {
    let desk = Desk::new();
    another_build(&desk);
    let sweep = |rest: &str| desk.run(&format!("sweep excused {rest}")).exits(0);
    sweep("--seeds 0..8 --shard 0/2 --out a");
    sweep("--seeds 0..8 --shard 1/2 --out b --binaries rebuilt");
    sweep("--seeds 3..9 --out c");
    sweep("--seeds 9..12 --out d");
    desk.run("merge a b --out m").exits(2).says("mixed builds");
    desk.run("merge a c --out m").exits(2).says("a run twice");
    assert!(!desk.path("m").exists());
    desk.run("merge c d --out m").exits(0);
    assert_eq!(desk.claim("m")["seeds"], json!([[3, 12]]));
}
