//! Telling tasks apart.

use std::fmt;

use seedbed_kernel::try_with;

/// Names a task. No two tasks of a run have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(super) u64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of the running task, if there is one.
pub fn try_id() -> Option<Id> {
    try_with(|kernel| kernel.current_task_serial())?.map(Id)
}

/// The id of the running task.
///
/// # Panics
/// Outside a task.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("only a task of a Seedbed run has an id")
}
