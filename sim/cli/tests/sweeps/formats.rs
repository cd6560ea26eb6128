//! `tests/samples` has a folder that was written for each version of the stored formats. They are
//! never written again: a change of format adds a version.

use std::path::Path;
use std::process::Command;

use crate::Desk;

fn desk_with_sample() -> Desk {
    let (desk, package) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(package.join("tests/samples/v1"));
    assert!(copy.arg(desk.path("v1")).status().unwrap().success());
    desk
}

#[test]
fn a_folder_of_version_1_still_opens() {
    let desk = desk_with_sample();
    let merged = desk.run("merge v1 --baseline v1 --out m --json").exits(1);
    let (merged, stored) = (merged.json(), desk.json("v1/summary.json"));
    assert_eq!(merged["changes"], serde_json::json!([]));
    for (at, claim) in stored["claims"].as_array().unwrap().iter().enumerate() {
        for key in ["name", "runs", "verdict", "failing_seeds", "failures"] {
            assert_eq!(merged["claims"][at][key], claim[key]);
        }
    }
    assert!(
        desk.text("m/report.html")
            .contains("cut the power of store")
    );
}

#[test]
fn a_repro_of_version_1_still_replays() {
    let desk = desk_with_sample();
    let replayed = desk.run(&format!("replay {}", desk.finding("v1", "repro")));
    replayed.exits(1).says("another build").says("lost-ack");
}

#[test]
fn a_later_version_or_a_damaged_file_is_refused_by_name() {
    for file in ["state", "summary", "details"] {
        let desk = desk_with_sample();
        let file = match file {
            "details" => desk.finding("v1", file),
            _ => format!("v1/{file}.json"),
        };
        let report = || desk.run("report v1 --baseline v1").exits(2).says(&file);
        desk.edit(&file, |json| json["version"] = 2.into());
        report().says("it has version 2");
        std::fs::write(desk.path(&file), r#"{"format": "seed"#).unwrap();
        report().says("EOF");
    }
}

#[test]
fn a_folder_cannot_name_a_file_outside_itself() {
    let desk = desk_with_sample();
    let state = desk.text("v1/state.json").replace("findings/", "../");
    std::fs::write(desk.path("v1/state.json"), state).unwrap();
    let merged = desk.run("merge v1 --out m").exits(2);
    merged.says("outside its folder");
}
