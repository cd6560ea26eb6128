//! What the system-call layer needs of this host for a process.

use std::rc::Rc;

use seedbed_kernel::Origin;
use seedbed_linux::{Answer, Caller, Host, Pages, System, carry_signals};

use crate::aside::aside;
use crate::fatal::HOOKS;
use crate::image::Layout;
use crate::memory_file::MemoryFile;
use crate::raw_call::RawCall;
use crate::state::isolation;
use crate::{hardware, thread};

pub(crate) struct InProcess;

/// What takes a node's output and gives it pages, for another host to use too.
pub fn host() -> &'static dyn Host {
    &InProcess
}

/// What all processes of this run share, whatever their host.
pub fn system() -> Rc<System> {
    isolation().system.clone()
}

impl Host for InProcess {
    fn print(&self, bytes: &[u8]) {
        aside(|| HOOKS.get().map(|hooks| (hooks.output)(bytes)));
    }

    fn auxiliary_vector(&self) -> Vec<u8> {
        hardware::auxiliary_vector()
    }

    /// A static has the same address in every process.
    fn is_private(&self, address: usize) -> bool {
        Layout::get().is_static(address)
    }

    fn new_pages(&self) -> Answer<Box<dyn Pages>> {
        Ok(Box::new(MemoryFile::new()?))
    }

    fn start_courier(&self) {
        thread::spawn_thread(Origin::Named("the signal handler's thread".into()), || {
            // SAFETY: `pause` takes no pointer.
            let guest = &unsafe { RawCall::new(libc::SYS_pause, [0; 6]) };
            carry_signals(&Caller {
                guest,
                thread: isolation().caller(),
                program: None,
            })
        });
    }
}
