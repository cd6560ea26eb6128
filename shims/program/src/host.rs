//! What the system-call layer needs of this host for a process.

use seedbed_kernel::report_panic;
use seedbed_linux::{Answer, Host, Pages};

/// Passes most of it on to the run's own.
pub(crate) struct ProgramHost(pub(crate) &'static dyn Host);

/// The message and the place of a Rust program's panic, if `output` is std's report of one.
fn panic_in(output: &[u8]) -> Option<(&str, &str)> {
    let report = str::from_utf8(output.trim_ascii_start().strip_prefix(b"thread '")?).ok()?;
    let (heading, message) = report.split_once(":\n")?;
    let (_, place) = heading.split_once(" panicked at ")?;
    Some((message.trim_end(), place))
}

impl Host for ProgramHost {
    fn print(&self, bytes: &[u8]) {
        self.0.print(bytes);
        // A thread or a task that panics leaves its process running, and nothing else would tell.
        if let Some((message, place)) = panic_in(bytes) {
            report_panic(message, Some(place.into()));
        }
    }

    /// Each process has its own, which the layer keeps.
    fn auxiliary_vector(&self) -> Vec<u8> {
        Vec::new()
    }

    fn is_private(&self, _: usize) -> bool {
        true
    }

    fn new_pages(&self) -> Answer<Box<dyn Pages>> {
        self.0.new_pages()
    }

    fn start_courier(&self) {
        unreachable!("a program has a timekeeper instead")
    }
}
