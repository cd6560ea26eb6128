//! The host's files that a run's programs ran or read. They belong to its build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::hash_bytes;

/// Each file's hash, by its path.
pub type Programs = BTreeMap<String, String>;

fn hash(path: &Path) -> Option<String> {
    Some(format!("{:016x}", hash_bytes(&std::fs::read(path).ok()?)))
}

pub(super) fn record(files: &[PathBuf]) -> Programs {
    let entry = |path: &PathBuf| Some((path.to_string_lossy().into(), hash(path)?));
    files.iter().filter_map(entry).collect()
}

/// The paths of those that have changed, or are gone.
pub(super) fn changed(recorded: &Programs) -> Vec<String> {
    let changed = recorded
        .iter()
        .filter(|(path, then)| hash(path.as_ref()).as_ref() != Some(then));
    changed.map(|(path, _)| path.clone()).collect()
}
