//! `init` adds to a package and loses nothing. `tests/new-service.sh` runs what it writes.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const PACKAGE: &str =
    "[package]\nname = \"shop\"   # ours\nversion = \"0.1.0\"\nedition = \"2024\"\n";
const MAIN: (&str, &str) = ("src/main.rs", "fn main() {}");

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn init(&self, args: &[&str], status: i32) -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-seedbed"));
        let output = command
            .args(["init", "--json"])
            .args(args)
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }
}

#[test]
fn every_line_of_a_manifest_stays_and_a_second_run_changes_nothing() {
    for rest in [
        "",
        "\n# Why.\n[dev-dependencies]\nzed='1'\n\n[profile.dev]\ndebug = 1 # less\n\n# The end.\n",
        "\n[profile.dev.package.\"*\"]\nopt-level = 3\n",
        "\n[profile.dev.package]\nseedbed-linux.opt-level = 2\n",
        "\n[profile]\ndev.debug = 1\n",
    ] {
        for end in ["\n", "\r\n"] {
            let before = format!("{PACKAGE}{rest}").replace('\n', end);
            let project = Project::new(&[("Cargo.toml", &before), MAIN]);
            let first = project.init(&["--git", "file:///seedbed"], 0);
            assert_eq!(first["changes"].as_array().unwrap().len(), 3);
            let after = project.read("Cargo.toml");
            let mut lines = after.split_inclusive('\n');
            assert!(
                before
                    .split_inclusive('\n')
                    .all(|old| lines.any(|new| new == old)),
                "{after}"
            );
            let parsed: toml_edit::DocumentMut = after.parse().unwrap();
            let level = &parsed["profile"]["dev"]["package"]["*"]["opt-level"];
            assert_eq!(
                level.as_integer(),
                Some(if rest.contains('*') { 3 } else { 1 })
            );
            assert_eq!(after.contains("line-tables-only"), !rest.contains("debug"));
            assert_eq!(
                parsed["dev-dependencies"]["seedbed"]["git"].as_str(),
                Some("file:///seedbed")
            );
            assert_eq!(project.init(&[], 0)["changes"], Value::Array(Vec::new()));
            assert_eq!(project.read("Cargo.toml"), after);
        }
    }
}

#[test]
fn a_profile_that_is_optimized_already_is_not_made_slower() {
    let manifest = format!("{PACKAGE}[profile.dev]\nopt-level = 2\ndebug = false\n");
    let project = Project::new(&[("Cargo.toml", &manifest), MAIN]);
    project.init(&[], 0);
    assert!(!project.read("Cargo.toml").contains("profile.dev.package"));
}

#[test]
fn a_test_of_the_same_name_is_kept() {
    for name in ["tests/seedbed_claims.rs", "tests/seedbed_claims/main.rs"] {
        let project = Project::new(&[("Cargo.toml", PACKAGE), MAIN, (name, "// mine")]);
        assert!(
            project.init(&[], 0)["kept"]
                .as_str()
                .unwrap()
                .ends_with(name)
        );
        assert_eq!(
            project.read("tests/seedbed_claims.rs") + &project.read("tests/seedbed_claims/main.rs"),
            "// mine"
        );
    }
}

#[test]
fn in_a_workspace_the_root_gets_the_profile_and_the_member_the_rest() {
    let root = "[workspace]\nmembers = [\"shop\"]\n[workspace.dependencies]\nseedbed.git = \"file:///seedbed\"\n";
    let project = Project::new(&[
        ("Cargo.toml", root),
        ("shop/Cargo.toml", PACKAGE),
        ("shop/src/main.rs", ""),
        ("shop/src/bin/back-office.rs", ""),
    ]);
    for (args, remedy) in [
        (&[][..], "with -p: shop"),
        (&["-p", "shop"], "with --bin: back-office, shop"),
        (
            &["-p", "shop", "--bin", "shop", "--path", "nowhere"],
            "nowhere is not a checkout",
        ),
    ] {
        let refusal = project.init(args, 2);
        assert!(
            refusal["error"].as_str().unwrap().contains(remedy),
            "{refusal}"
        );
        assert_eq!(project.read("Cargo.toml"), root);
        assert!(!project.0.path().join("shop/tests").exists());
    }
    project.init(&["-p", "shop", "--bin", "back-office"], 0);
    assert!(
        project
            .read("Cargo.toml")
            .contains("[profile.dev.package.\"*\"]\nopt-level = 1")
    );
    let member = format!("{PACKAGE}\n[dev-dependencies]\nseedbed = {{ workspace = true }}\n");
    assert_eq!(project.read("shop/Cargo.toml"), member);
    assert!(
        project
            .read("shop/tests/seedbed_back_office.rs")
            .contains("(\"src/bin/back-office.rs\")")
    );
}
