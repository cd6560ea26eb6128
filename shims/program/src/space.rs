//! A guest's address space: a real process, on which its threads take turns.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use seedbed_kernel::NodeId;
use seedbed_linux::{PAGE, Registers};

use crate::context::Context;
use crate::embedder::Ending;
use crate::tracee::{Stop, Tracee};
use crate::vdso;

/// A process's CPU time comes in signals of this length, which it never sees.
const TICK: Duration = Duration::from_millis(100);

/// A thread's floating-point and vector registers, while another's are in the processor.
pub(crate) type SavedState = Rc<RefCell<Vec<u8>>>;

/// All of this needs the real kernel in reach, and so does dropping it.
pub(crate) struct Space {
    pub(crate) context: &'static Context,
    node: NodeId,
    pub(crate) tracee: Rc<Tracee>,
    /// Any of a thread's, for their segments and flags.
    usual: Registers,
    /// The thread whose state is in the processor.
    resident: RefCell<Weak<RefCell<Vec<u8>>>>,
    /// Where the next mapping goes, if the program leaves that to us.
    pub(crate) next_mapping: Cell<usize>,
}

impl Space {
    pub(crate) fn new(
        context: &'static Context,
        node: NodeId,
        tracee: Tracee,
        next_mapping: usize,
    ) -> io::Result<Self> {
        Ok(Self {
            context,
            node,
            usual: tracee.registers()?,
            tracee: context.add_tracee(node, tracee),
            resident: RefCell::default(),
            next_mapping: Cell::new(next_mapping),
        })
    }

    /// Runs the stub at `rip`.
    pub(crate) fn run_stub(
        &self,
        rip: usize,
        number: i64,
        [rdi, rsi, rdx, r10, r8, r9]: [usize; 6],
    ) -> io::Result<Registers> {
        self.context.affinity.before_resuming(&self.tracee);
        let rax = number as usize;
        self.tracee.run_stub(Registers {
            rip,
            rax,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..self.usual
        })
    }

    /// Has the real kernel carry out a call. Gives its result or its negated error.
    pub(crate) fn call(&self, number: i64, args: [usize; 6]) -> io::Result<isize> {
        Ok(self.run_stub(vdso::call_stub(), number, args)?.rax as isize)
    }

    pub(crate) fn start_ticks(&self) -> io::Result<()> {
        let period = [0, TICK.as_micros() as u64];
        self.context
            .vdso
            .set_argument(bytemuck::bytes_of(&[period, period]));
        let args = [libc::ITIMER_PROF as usize, vdso::ARGUMENT, 0, 0, 0, 0];
        succeeded(self.call(libc::SYS_setitimer, args)?).map(drop)
    }

    pub(crate) fn fork(&self) -> io::Result<Self> {
        // The copy is the run's own child, and is traced as this one is.
        let flags = libc::CLONE_PARENT | libc::CLONE_PTRACE | libc::SIGCHLD;
        let id = succeeded(self.call(libc::SYS_clone, [flags as usize, 0, 0, 0, 0, 0])?)?;
        let copy = Self::new(
            self.context,
            self.node,
            Tracee::adopt(id as i32)?,
            self.next_mapping.get(),
        )?;
        copy.start_ticks().map(|()| copy)
    }

    fn is_resident(&self, state: &SavedState) -> bool {
        self.resident.borrow().as_ptr() == Rc::as_ptr(state)
    }

    /// The state that is in the processor, for a thread that is to have it.
    pub(crate) fn take_state(&self) -> SavedState {
        let state = SavedState::default();
        self.resident.replace(Rc::downgrade(&state));
        state
    }

    pub(crate) fn state_of(&self, state: &SavedState) -> io::Result<Vec<u8>> {
        if self.is_resident(state) {
            self.tracee.save_state(&mut state.borrow_mut())?;
        }
        Ok(state.borrow().clone())
    }

    /// Puts `bytes` in the processor as `state`.
    pub(crate) fn load_state(&self, state: &SavedState, bytes: &[u8]) -> io::Result<()> {
        if let Some(other) = self
            .resident
            .borrow()
            .upgrade()
            .filter(|_| !self.is_resident(state))
        {
            self.tracee.save_state(&mut other.borrow_mut())?;
        }
        self.tracee.load_state(bytes)?;
        self.resident.replace(Rc::downgrade(state));
        Ok(())
    }

    /// Runs a thread until a call or a fault, or until it meets a limit.
    pub(crate) fn run(
        &self,
        registers: &Cell<Registers>,
        state: &SavedState,
    ) -> io::Result<Result<Stop, Ending>> {
        if !self.is_resident(state) {
            self.load_state(state, &state.borrow())?;
        }
        self.tracee.set_registers(registers.get())?;
        let mut used = Duration::ZERO;
        loop {
            self.context.affinity.before_resuming(&self.tracee);
            let outcome = match self.tracee.resume(false)? {
                Stop::Signal(libc::SIGPROF) => {
                    // The first tick may come at once.
                    let overrun = self.overrun(used)?;
                    used += TICK;
                    overrun.map(Err)
                }
                Stop::Signal(_) => None,
                stop => Some(Ok(stop)),
            };
            if let Some(outcome) = outcome {
                registers.set(self.tracee.registers()?);
                return Ok(outcome);
            }
        }
    }

    fn overrun(&self, used: Duration) -> io::Result<Option<Ending>> {
        let (limits, sizes) = (self.context.limits, self.tracee.proc_file("statm")?);
        let pages = sizes
            .split(' ')
            .nth(1)
            .and_then(|resident| resident.parse().ok());
        Ok(if pages.unwrap_or(0u64) > limits.memory / PAGE as u64 {
            Some(Ending::OutOfMemory)
        } else if used >= limits.cpu {
            Some(Ending::Stuck)
        } else {
            (self.context.began.elapsed() > limits.real_time).then_some(Ending::Hang)
        })
    }
}

pub(crate) fn succeeded(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as i32))
}
