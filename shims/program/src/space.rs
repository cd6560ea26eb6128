//! A guest's address space: a real process, on which its threads take turns.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use seedbed_kernel::NodeId;
use seedbed_linux::{PAGE, Registers};

use crate::context::Context;
use crate::embedder::Ending;
use crate::spin::{Found, Spin, look_for_spin};
use crate::tracee::{Resume, Stop, Tracee};
use crate::vdso;

/// A process's CPU time comes in signals of this length, which it never sees.
const TICK: Duration = Duration::from_millis(10);

/// A thread's floating-point and vector registers, while another's are in the processor.
pub(crate) type SavedState = Rc<RefCell<Vec<u8>>>;

/// Why a thread has stopped running.
pub(crate) enum Outcome {
    Stop(Stop),
    Spin(Spin),
    /// It has met a limit.
    Overrun(Ending),
}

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

    /// `has_spun` says that the thread may well still be in a spin loop.
    pub(crate) fn run(
        &self,
        registers: &Cell<Registers>,
        state: &SavedState,
        has_spun: bool,
    ) -> io::Result<Outcome> {
        if !self.is_resident(state) {
            self.load_state(state, &state.borrow())?;
        }
        self.tracee.set_registers(registers.get())?;
        let (mut outcome, mut ticks) = (if has_spun { self.look()? } else { None }, 0_u32);
        loop {
            if let Some(outcome) = outcome {
                registers.set(self.tracee.registers()?);
                return Ok(outcome);
            }
            self.context.affinity.before_resuming(&self.tracee);
            outcome = match self.tracee.resume(Resume::ToCall)? {
                Stop::Signal(libc::SIGPROF) => {
                    // The first tick may come at once, and most silent threads are only computing.
                    let overrun = self.overrun(TICK * ticks)?;
                    let is_suspect =
                        ticks.is_power_of_two() || matches!(overrun, Some(Ending::Stuck));
                    ticks += 1;
                    if is_suspect { self.look()? } else { None }.or(overrun.map(Outcome::Overrun))
                }
                Stop::Signal(_) => None,
                stop => Some(Outcome::Stop(stop)),
            };
        }
    }

    fn look(&self) -> io::Result<Option<Outcome>> {
        Ok(match look_for_spin(&self.tracee)? {
            Found::Spin(spin) => Some(Outcome::Spin(spin)),
            Found::Stop(stop) => Some(Outcome::Stop(stop)),
            Found::Work => None,
        })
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
