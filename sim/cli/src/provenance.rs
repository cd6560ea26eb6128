//! When runs were made, and from what source, for a report that is passed on.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    /// In UTC, as RFC 3339 has it.
    date: String,
    /// The one that was checked out in the package's folder, if git could tell.
    commit: Option<String>,
    /// Whether tracked files differed from it.
    has_changes: bool,
}

impl Provenance {
    pub fn now(package_folder: Option<&Path>) -> Self {
        let git = |words: &[&str]| {
            let mut git = Command::new("git");
            git.arg("--no-optional-locks").args(words);
            let output = git
                .current_dir(package_folder?)
                .stdin(Stdio::null())
                .output();
            let output = output.ok().filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let changes = git(&["status", "--porcelain", "--untracked-files=no"]);
        Self {
            date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            commit: git(&["rev-parse", "HEAD"]),
            has_changes: changes.is_some_and(|changes| !changes.is_empty()),
        }
    }
}
