//! Why a file could not be judged.

use super::{MOST_ENTRY_BYTES, MOST_NESTING};

/// A file that cannot be read, or is not a history of the model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The content is at fault.
    #[error("line {line}: {cause}")]
    #[non_exhaustive]
    Input {
        /// Where, counting from 1.
        line: u64,
        /// What is wrong there.
        cause: String,
    },
}

impl Error {
    pub(super) fn at(line: u64, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::Input { line, cause }
    }
}

/// Why a parser stopped.
#[derive(Debug)]
pub(super) enum Syntax {
    /// The bytes ran out inside the form.
    Incomplete,
    /// What is wrong, and at which byte.
    Bad(usize, String),
}

pub(super) fn too_deep() -> String {
    format!("an entry is nested more than {MOST_NESTING} deep")
}

pub(super) fn too_long() -> String {
    format!(
        "an entry or line is longer than {} MiB",
        MOST_ENTRY_BYTES >> 20
    )
}
