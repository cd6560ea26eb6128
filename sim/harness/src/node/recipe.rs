//! All that goes into preparing a node's disk, and so names the result.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::files::Tree;

#[derive(Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub(crate) node: String,
    pub(crate) cores: Option<usize>,
    /// The day before the run's, since the Unix epoch, so that nothing on the disk is from the future.
    pub(crate) day: u64,
    pub(crate) files: Tree,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) commands: Vec<(PathBuf, Vec<OsString>)>,
}

pub(crate) const DAY_SECONDS: u64 = 86_400;
