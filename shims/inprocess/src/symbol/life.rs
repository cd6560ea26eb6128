//! `exit`, its handlers and `abort`. glibc's would run every node's handlers, and keep a lock for
//! good. And the start of unwinding, which no panic hook can hide.

use std::ffi::{c_int, c_void};

use seedbed_kernel::Exit;

use crate::globals::{GLOBALS, unswitched};
use crate::image::{self, Layout};
use crate::state::isolation;
use crate::{crash, exit};

define!(exit => exit);
define!(__cxa_atexit => at_exit);
define!(abort => abort);
define!(pthread_create => create_thread);
define!(_Unwind_RaiseException => unwind);

/// A shared library's statics outlive the process, so its handlers stay glibc's and never run.
unsafe extern "C" fn at_exit(
    function: unsafe extern "C" fn(usize),
    argument: usize,
    library: usize,
) -> c_int {
    if GLOBALS.isolated.get() && (library == 0 || Layout::get().is_executable(library)) {
        let handlers = &isolation().running_program().exit_handlers;
        crate::aside::on_side_heap(|| handlers.borrow_mut().push((function, argument)));
        return 0;
    }
    type Real = unsafe extern "C" fn(unsafe extern "C" fn(usize), usize, usize) -> c_int;
    // SAFETY: that is the real signature, and the arguments are the caller's own.
    unsafe { real!(__cxa_atexit as Real)(function, argument, library) }
}

/// Does what `exit` does before the process ends, in glibc's order. Task nodes share one program.
pub(crate) fn clean_up() {
    let program = isolation().running_program();
    if !program.has_own_image() || GLOBALS.aside.get() {
        return;
    }
    let next = || program.exit_handlers.borrow_mut().pop();
    // SAFETY: that is glibc's signature, and the program asked for each of these calls.
    unsafe {
        real!(__call_tls_dtors as extern "C" fn())();
        std::iter::from_fn(next).for_each(|(function, argument)| function(argument));
        image::destruct();
    }
    super::streams::flush_own();
}

extern "C" fn exit(status: c_int) -> ! {
    if GLOBALS.isolated.get() {
        clean_up();
        exit::end(Exit::Code(status & 0xff));
    }
    // SAFETY: that is the signature of `exit`.
    unsafe { real!(exit as extern "C" fn(c_int) -> !)(status) }
}

extern "C" fn abort() -> ! {
    if GLOBALS.isolated.get() {
        crash::claim_failure();
        exit::end(Exit::Signal(libc::SIGABRT));
    }
    // SAFETY: that is the signature of `abort`.
    unsafe { real!(abort as extern "C" fn() -> !)() }
}

unsafe extern "C-unwind" fn unwind(exception: *mut c_void) -> c_int {
    if GLOBALS.isolated.get() {
        crash::claim_failure();
        exit::notice_unwinding();
    }
    // SAFETY: that is the unwinder's signature, and the argument is the caller's own.
    unsafe {
        real!(_Unwind_RaiseException as unsafe extern "C-unwind" fn(*mut c_void) -> c_int)(
            exception,
        )
    }
}

/// `clone` comes from inside glibc, so this is the first place where a new thread can run.
unsafe extern "C" fn create_thread(a: usize, b: usize, c: usize, d: usize) -> c_int {
    type Create = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
    // glibc keeps what it allocates here with the stack, which another node may get next.
    // SAFETY: that is the signature of `pthread_create`, whose arguments are passed on.
    let errno = unswitched(|| unsafe { real!(pthread_create as Create)(a, b, c, d) });
    if GLOBALS.isolated.get() && GLOBALS.serving.get().is_none() {
        crate::gate::offer_switch();
    }
    errno
}
