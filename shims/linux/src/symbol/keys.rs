//! Keys of thread-specific data. glibc has 1,024 for all nodes, and std takes one at each start, so
//! a process's keys are deleted when it ends.

use std::cell::RefCell;
use std::ffi::c_int;

use libc::pthread_key_t as Key;

use crate::globals::{GLOBALS, isolation};
use crate::image::Layout;

define!(pthread_key_create => create);
define!(pthread_key_delete => delete);

#[derive(Default)]
pub(crate) struct Keys(RefCell<Vec<Key>>);

impl Keys {
    pub(crate) fn delete_all(&self) {
        for key in self.0.take() {
            delete(key);
        }
    }
}

fn own_keys() -> Option<&'static RefCell<Vec<Key>>> {
    (GLOBALS.isolated.get() && !GLOBALS.aside.get()).then(|| &isolation().running_program().keys.0)
}

unsafe extern "C" fn create(key: *mut Key, destructor: usize) -> c_int {
    // SAFETY: that is the real signature, and the program gave a place for the key.
    unsafe {
        let errno = real!(pthread_key_create as unsafe extern "C" fn(*mut Key, usize) -> c_int)(
            key, destructor,
        );
        // A shared library's statics outlive the process, and so must its keys.
        let is_own = |address| Layout::get().is_executable(address);
        if let Some(keys) = own_keys().filter(|_| errno == 0)
            && (is_own(destructor) || is_own(key as usize))
        {
            keys.borrow_mut().push(*key);
        }
        errno
    }
}

extern "C" fn delete(key: Key) -> c_int {
    if let Some(keys) = own_keys() {
        keys.borrow_mut().retain(|own| *own != key);
    }
    // SAFETY: that is the real signature. glibc refuses a key that is not in use.
    unsafe { real!(pthread_key_delete as extern "C" fn(Key) -> c_int)(key) }
}
