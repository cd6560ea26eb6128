//! `tests/samples` has a folder that was written for each version of the stored formats. They are
//! never written again: a change of format adds a version.

use std::path::Path;
use std::process::Command;

use crate::Desk;

fn desk_with_sample() -> Desk {
    let (desk, package) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(package.join("tests/samples/v1/."));
    assert!(copy.arg(desk.path(".")).status().unwrap().success());
    desk
}

#[test]
fn a_folder_of_version_1_still_opens() {
    let desk = desk_with_sample();
    for (folder, shown) in [("seeds", "cut the power of store"), ("cases", "the canary")] {
        let line = format!("merge {folder} --baseline {folder} --out {folder}-2 --json");
        let mut merged = desk.run(&line).exits(1).json();
        let mut stored = desk.json(&format!("{folder}/summary.json"));
        assert_eq!(merged["changes"].take(), serde_json::json!([]));
        // Sentences may be reworded.
        for summary in [&mut merged, &mut stored] {
            for claim in summary["claims"].as_array_mut().unwrap() {
                claim["evidence"]["words"].take();
                for key in ["doubts", "unverified"] {
                    claim[key] = claim[key].as_array().unwrap().len().into();
                }
            }
        }
        assert_eq!(merged, stored);
        assert!(
            desk.text(&format!("{folder}-2/report.html"))
                .contains(shown)
        );
    }
}

#[test]
fn evidence_that_this_version_does_not_know_is_not_skipped() {
    let desk = desk_with_sample();
    desk.edit("seeds/state.json", |state| {
        state["claims"][0]["parts"][0]["tally"]["grounds"]["novel"] = 1.into();
    });
    desk.run("report seeds")
        .exits(2)
        .says("unknown field `novel`");
}

#[test]
fn a_history_of_version_1_is_still_judged() {
    let desk = desk_with_sample();
    for extension in ["edn", "json", "jsonl"] {
        let line = format!("check history.{extension} --model cas-register --json");
        let checked = desk.run(&line).exits(1).json();
        assert_eq!(checked["operations"], 5);
        assert_eq!(
            checked["reports"][0]["violations"][0]["lines"],
            serde_json::json!([1, 7, 9])
        );
    }
}

#[test]
fn a_repro_of_version_1_still_replays() {
    let desk = desk_with_sample();
    let replayed = desk.run(&format!("replay {}", desk.finding("seeds", "repro")));
    replayed.exits(1).says("lost-ack");
    let case = desk.run(&format!("replay {}", desk.finding("cases", "repro")));
    case.exits(1).says("the canary");
}

#[test]
fn a_later_version_or_a_damaged_file_is_refused_by_name() {
    for file in ["state", "summary", "details"] {
        let desk = desk_with_sample();
        let file = match file {
            "details" => desk.finding("seeds", file),
            _ => format!("seeds/{file}.json"),
        };
        let report = || {
            desk.run("report seeds --baseline seeds")
                .exits(2)
                .says(&file)
        };
        desk.edit(&file, |json| json["version"] = 2.into());
        report().says("it has version 2");
        std::fs::write(desk.path(&file), r#"{"format": "seed"#).unwrap();
        report().says("EOF");
    }
}

#[test]
fn a_folder_cannot_name_a_file_outside_itself() {
    let desk = desk_with_sample();
    let state = desk.text("seeds/state.json").replace("findings/", "../");
    std::fs::write(desk.path("seeds/state.json"), state).unwrap();
    let merged = desk.run("merge seeds --out m").exits(2);
    merged.says("outside its folder");
}
