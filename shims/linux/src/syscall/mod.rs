//! System calls, one file for each family. Each `serve` gives `None` for a call of another.

mod entropy;
pub(crate) mod futex;
mod identity;
pub(crate) mod memory;
mod output;
pub(crate) mod signal;
mod thread;
mod time;

use crate::fatal::{self, Fatal};
use crate::guest::{Answer, Call};

const FAMILIES: [fn(Call) -> Option<Answer>; 7] = [
    time::serve,
    futex::serve,
    output::serve,
    thread::serve,
    signal::serve,
    entropy::serve,
    identity::serve,
];

pub(crate) fn dispatch(call: Call) -> Answer {
    FAMILIES
        .iter()
        .find_map(|serve| serve(call))
        .unwrap_or_else(|| refuse(call, "at all"))
}

/// Ends the run, as the call cannot be made `how`.
pub(crate) fn refuse(call: Call, how: &str) -> ! {
    let name =
        syscalls::x86_64::Sysno::new(call.number as usize).map_or("unknown", |known| known.name());
    fatal::end_run(Fatal::Refused(format!(
        "the system call `{name}` ({}) is not simulated {how}",
        call.number
    )))
}

/// A C struct of integers.
trait Plain: Copy {}
impl Plain for libc::sysinfo {}

/// For structs whose padding fields are private.
fn zeroed<T: Plain>() -> T {
    // SAFETY: all zeros is a valid value of a struct of integers.
    unsafe { std::mem::zeroed() }
}
