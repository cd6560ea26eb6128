//! The loader calls the program back with its lock taken, and all nodes share that lock.

use std::ffi::{c_int, c_void};

use crate::globals::unswitched;

type Callback = *const c_void;

define!(dl_iterate_phdr => dl_iterate_phdr);

unsafe extern "C-unwind" fn dl_iterate_phdr(callback: Callback, data: *mut c_void) -> c_int {
    type Real = unsafe extern "C-unwind" fn(Callback, *mut c_void) -> c_int;
    // SAFETY: that is its signature, and the program passes what its manual page asks for.
    unswitched(|| unsafe { real!(dl_iterate_phdr as Real)(callback, data) })
}
