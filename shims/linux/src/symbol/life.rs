//! `exit` and `abort`. glibc's would run every node's exit handlers, and keep a lock for good.

use std::ffi::c_int;

use seedbed_kernel::Exit;

use crate::globals::GLOBALS;
use crate::process;

define!(exit => exit);
define!(abort => abort);

extern "C" fn exit(status: c_int) -> ! {
    if GLOBALS.isolated.get() {
        process::end(Exit::Code(status & 0xff));
    }
    // SAFETY: that is the signature of `exit`.
    unsafe { real!(exit as extern "C" fn(c_int) -> !)(status) }
}

extern "C" fn abort() -> ! {
    if GLOBALS.isolated.get() {
        process::end(Exit::Signal(libc::SIGABRT));
    }
    // SAFETY: that is the signature of `abort`.
    unsafe { real!(abort as extern "C" fn() -> !)() }
}
