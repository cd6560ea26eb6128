//! What a process node has for itself, and what the test shares with task nodes.

use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::rc::Rc;

use seedbed_linux::Process;

use crate::arena::ProcessMemory;
use crate::image::{Image, Layout};

unsafe extern "C" {
    pub(crate) static mut environ: *const *const c_char;
}

/// A function, and its argument.
pub(crate) type ExitHandler = (unsafe extern "C" fn(usize), usize);

pub(crate) struct Program {
    pub(crate) process: Rc<Process>,
    pub(crate) exit_handlers: RefCell<Vec<ExitHandler>>,
    /// How many keys of thread-specific data it has.
    pub(crate) keys: Cell<u32>,
    pub(crate) threads_started: Cell<usize>,
    /// Its statics while it is not running.
    pub(crate) image: RefCell<Image>,
    pub(crate) memory: ProcessMemory,
    environment: Cell<*const *const c_char>,
    own_image: bool,
}

impl Program {
    pub(crate) fn new(process: Rc<Process>) -> Self {
        Self {
            own_image: !process.is_shared(),
            process,
            exit_handlers: RefCell::default(),
            keys: Cell::new(0),
            threads_started: Cell::new(0),
            image: RefCell::default(),
            memory: ProcessMemory::default(),
            environment: Cell::new(std::ptr::null()),
        }
    }

    /// False for the program of the test and its task nodes.
    #[inline]
    pub(crate) fn has_own_image(&self) -> bool {
        self.own_image
    }

    /// Whether it is a process node's, and has started a second thread.
    #[inline]
    pub(crate) fn is_threaded(&self) -> bool {
        self.own_image && self.threads_started.get() > 1
    }

    /// Saves the statics, which must be its own, and puts those of `next` in place.
    pub(crate) fn hand_over(&self, next: &Self) {
        let layout = Layout::get();
        layout.save(&mut self.image.borrow_mut());
        // SAFETY: a program's threads and tasks run only while it is resident, and the simulator's
        // own code in between uses only statics that are not swapped.
        unsafe {
            self.environment.set(environ);
            layout.load(&next.image.borrow());
            environ = next.environment.get();
        }
    }
}
