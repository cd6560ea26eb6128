//! The end of the running process.

use seedbed_kernel::{Exit, Halt, halt, report_panic, with};

use crate::fatal::{self, Fatal};
use crate::globals::{GLOBALS, unswitched};
use crate::state::isolation;

/// Reports a panic of the running thread that the hook did not see.
pub(crate) fn notice_unwinding() {
    let thread = isolation().running_thread();
    if thread.is_some_and(|thread| !thread.panic_reported.take()) && std::thread::panicking() {
        let words = "(the program's own panic hook took the message, or it called `resume_unwind`)";
        unswitched(|| report_panic(words, None));
    }
}

/// Ends the calling process.
pub(crate) fn end(exit: Exit) -> ! {
    let thread = isolation()
        .running_thread()
        .filter(|_| !GLOBALS.aside.get());
    let process = seedbed_kernel::try_with(|kernel| kernel.current_process());
    let (Some(thread), Some(process)) = (thread, process) else {
        // A task is on the scheduler's own stack, so there is no going on without it.
        fatal::end_run(Fatal::Exit(exit))
    };
    notice_unwinding();
    unswitched(|| halt(Halt::Exit(process, exit)));
    with(|kernel| kernel.waits_for("the end of its process"));
    thread.finish()
}
