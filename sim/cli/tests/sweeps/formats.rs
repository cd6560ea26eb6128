//! `tests/samples` has a folder that was written for each version of the stored formats. They are
//! never written again: a change of format adds a version.

use std::path::Path;
use std::process::Command;

use seedbed_engine::repro::Repro;
use serde_json::Value;

use crate::Desk;

fn desk_with_version(version: u32) -> Desk {
    let (desk, package) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut copy = Command::new("cp");
    let sample = package.join(format!("tests/samples/v{version}/."));
    copy.arg("-R").arg(sample).arg(desk.path("."));
    assert!(copy.status().unwrap().success());
    desk
}

/// A later version may add fields, and raise `version`.
fn assert_keeps(now: &Value, stored: &Value, place: &str) {
    match stored {
        Value::Object(fields) if now.is_object() => {
            for (key, field) in fields.iter().filter(|(key, _)| *key != "version") {
                assert_keeps(&now[key], field, &format!("{place}.{key}"));
            }
        }
        Value::Array(items) if now.as_array().map(Vec::len) == Some(items.len()) => {
            for (index, item) in items.iter().enumerate() {
                assert_keeps(&now[index], item, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, stored, "at {place}"),
    }
}

/// Sentences may be reworded.
fn without_sentences(mut summary: Value) -> Value {
    for claim in summary["claims"].as_array_mut().unwrap() {
        claim["evidence"]["words"].take();
        for key in ["doubts", "unverified"] {
            claim[key] = claim[key].as_array().unwrap().len().into();
        }
    }
    summary
}

/// The `repro` or the `details` of each failure in the folder `seeds`.
fn stored_findings(desk: &Desk, file: &str) -> Vec<String> {
    let summary = desk.json("seeds/summary.json");
    let claims = summary["claims"].as_array().unwrap().iter();
    let failures = claims.flat_map(|claim| claim["failures"].as_array().unwrap());
    let paths = failures.filter_map(|failure| failure[file].as_str());
    let paths = Vec::from_iter(paths.map(|path| format!("seeds/{path}")));
    assert!(!paths.is_empty());
    paths
}

#[test]
fn a_folder_of_version_2_opens_whole() {
    let desk = desk_with_version(2);
    let merge = desk.run("merge seeds --baseline seeds --out merged --json");
    let mut summary = merge.exits(1).json();
    assert_eq!(summary["changes"].take(), serde_json::json!([]));
    let stored = without_sentences(desk.json("seeds/summary.json"));
    assert_keeps(&without_sentences(summary), &stored, "summary");

    let [state, stored] = ["merged", "seeds"].map(|it| desk.json(&format!("{it}/state.json")));
    assert_eq!(stored["version"], 2);
    for key in ["claims", "provenance"] {
        assert_keeps(&state[key], &stored[key], key);
    }

    let page = desk.text("merged/report.html");
    let stories = page.split(r#"<script type="application/json">"#).skip(1);
    let stories = stories.map(|rest| rest.split_once("</script>").unwrap().0);
    let stories: Vec<Value> = stories.map(|it| it.parse().unwrap()).collect();
    for file in stored_findings(&desk, "details") {
        let mut stored = desk.json(&file);
        stored["format"].take();
        let story = stories.iter().find(|it| it["words"] == stored["words"]);
        assert_keeps(story.expect(&file), &stored, &file);
    }
}

#[test]
fn a_repro_of_version_2_is_read_whole_and_still_replays() {
    let desk = desk_with_version(2);
    let mut files = stored_findings(&desk, "repro");
    files.extend(["rare-moments-and-liveness.json", "switch.json"].map(String::from));
    for file in files {
        let (stored, read) = (desk.json(&file), Repro::load(&desk.path(&file)).unwrap());
        assert_keeps(&read.text().parse().unwrap(), &stored, &file);
        // The claim with the switch is that of docs/races.md, and no specimen.
        if stored["package"] == "cargo-seedbed" {
            let replayed = desk.run(&format!("replay {file}")).exits(1);
            replayed.says(stored["violation"].as_str().unwrap());
        }
    }
}

#[test]
fn a_folder_of_version_1_still_opens() {
    let desk = desk_with_version(1);
    for (folder, shown) in [("seeds", "cut the power of store"), ("cases", "the canary")] {
        let line = format!("merge {folder} --baseline {folder} --out {folder}-2 --json");
        let mut merged = desk.run(&line).exits(1).json();
        let stored = desk.json(&format!("{folder}/summary.json"));
        assert_eq!(merged["changes"].take(), serde_json::json!([]));
        assert_eq!(without_sentences(merged), without_sentences(stored));
        assert!(
            desk.text(&format!("{folder}-2/report.html"))
                .contains(shown)
        );
    }
}

#[test]
fn evidence_that_this_version_does_not_know_is_not_skipped() {
    let desk = desk_with_version(1);
    desk.edit("seeds/state.json", |state| {
        state["claims"][0]["parts"][0]["tally"]["grounds"]["novel"] = 1.into();
    });
    desk.run("report seeds")
        .exits(2)
        .says("unknown field `novel`");
}

#[test]
fn a_history_of_version_1_is_still_judged() {
    let desk = desk_with_version(1);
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
    let desk = desk_with_version(1);
    let replayed = desk.run(&format!("replay {}", desk.finding("seeds", "repro")));
    replayed.exits(1).says("lost-ack");
    let case = desk.run(&format!("replay {}", desk.finding("cases", "repro")));
    case.exits(1).says("the canary");
}

#[test]
fn a_later_version_or_a_damaged_file_is_refused_by_name() {
    for file in ["state", "summary", "details"] {
        let desk = desk_with_version(1);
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
    let desk = desk_with_version(1);
    let state = desk.text("seeds/state.json").replace("findings/", "../");
    std::fs::write(desk.path("seeds/state.json"), state).unwrap();
    let merged = desk.run("merge seeds --out m").exits(2);
    merged.says("outside its folder");
}
