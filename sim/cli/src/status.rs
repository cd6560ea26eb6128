//! The exit statuses, which scripts rely on.

use std::process::ExitCode;

pub const HELP: &str = "Exit status: 0 holds, 1 violated, 2 bad input or usage, 3 undecided.";

#[derive(Clone, Copy)]
pub enum Status {
    Holds = 0,
    Violated = 1,
    BadInput = 2,
    Undecided = 3,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}
