//! A thread's turns: running it to its next stop, and acting on that.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use seedbed_kernel::{is_halting, with};
use seedbed_linux::{Caller, End, Registers};

use crate::context::Context;
use crate::embedder::Ending;
use crate::space::{Outcome, SavedState, Space};
use crate::spin::Spin;
use crate::tracee::Stop;
use crate::{instruction, symbol};

/// What a call counts for towards the run's limit on steps. It takes far longer than a poll.
const STEPS_OF_A_CALL: u64 = 4;
const TRAP_FLAG: usize = 1 << 8;

pub(crate) struct Turns<'a> {
    pub(crate) context: &'static Context,
    pub(crate) caller: Caller<'a>,
    pub(crate) is_threaded: &'a Cell<bool>,
    pub(crate) registers: &'a Cell<Registers>,
    pub(crate) place: &'a RefCell<Option<(Rc<Space>, SavedState)>>,
}

impl Turns<'_> {
    #[inline]
    fn in_space<R>(&self, work: impl FnOnce(&Space, &SavedState) -> std::io::Result<R>) -> R {
        let place = self.place.borrow();
        let (space, state) = place.as_ref().expect("it has executed its program");
        self.context.must("run a program", || work(space, state))
    }

    pub(crate) fn run(&self) -> ! {
        let mut has_spun = false;
        loop {
            seedbed_linux::before_resuming(&self.caller);
            let outcome = self.run_to_stop(has_spun);
            has_spun = matches!(outcome, Outcome::Spin(_));
            match outcome {
                Outcome::Stop(Stop::Fault {
                    signal,
                    code,
                    address,
                }) if !self.emulate(signal) => {
                    if !seedbed_linux::handles_fault(&self.caller, signal) {
                        self.note_place(&format!("gets signal {signal} for address {address:#x}"));
                    }
                    seedbed_linux::raise_fault(&self.caller, signal, code, address);
                }
                Outcome::Stop(Stop::Call) => self.serve(),
                Outcome::Stop(_) => self.give_way_if(with(|kernel| kernel.overdue())),
                Outcome::Spin(spin) => self.wait_out(spin),
                Outcome::Overrun(why) => self.give_up(why),
            }
        }
    }

    fn run_to_stop(&self, has_spun: bool) -> Outcome {
        let (node, vdso) = (self.caller.thread.node(), &self.context.vdso);
        vdso.set_clocks(with(|kernel| kernel.peek_clocks(node)));
        let outcome = self.in_space(|space, state| space.run(self.registers, state, has_spun));
        let [monotonic, wall] = vdso.readings();
        with(|kernel| {
            // A fault of a clock lands when it is read.
            (monotonic > 0).then(|| kernel.uptime(node));
            (wall > 0).then(|| kernel.wall(node));
            kernel.count_steps(STEPS_OF_A_CALL + monotonic + wall);
        });
        outcome
    }

    /// Puts a line in the node's log, as Linux does in its own.
    fn note_place(&self, what: &str) {
        let (thread, rip) = (self.caller.thread.describe(), self.registers.get().rip);
        let line = self.in_space(|space, _| {
            let place =
                symbol::describe(&space.tracee, rip).unwrap_or("code that is in no file".into());
            Ok(format!("seedbed: {thread} {what} in {place}\n"))
        });
        self.context.embedder.host().print(line.as_bytes());
    }

    fn wait_out(&self, spin: Spin) {
        let is_over = || self.in_space(|space, _| Ok(spin.is_over(&space.tracee)));
        if !seedbed_linux::wait_in_spin(&self.caller, is_over) {
            self.note_place("is spinning");
            self.context.embedder.end_run(Ending::Stuck)
        }
    }

    /// A loop that waits for a thread which the simulator keeps from running is not the program's fault.
    fn give_up(&self, why: Ending) -> ! {
        let thread = self.caller.thread;
        self.note_place("is running");
        self.context.embedder.end_run(match why {
            Ending::Stuck if with(|kernel| kernel.has_ready_task(thread.node())) => Ending::OwnLimit(format!(
                "{} looped without a system call while another thread of its node was ready, and \
                 may have been waiting for that one. If so, call `sched_yield` in that loop",
                thread.describe()
            )),
            why => why,
        })
    }

    fn emulate(&self, signal: i32) -> bool {
        let (mut registers, mut cycles) = (self.registers.get(), self.context.cycles.get());
        let mut lengths = (2..=instruction::LONGEST).rev();
        let code = lengths.find_map(|len| self.caller.guest.read(registers.rip, len).ok());
        let is_done = instruction::emulate(
            signal,
            &code.unwrap_or_default(),
            &mut registers,
            &mut cycles,
        );
        self.context.cycles.set(cycles);
        self.registers.set(registers);
        is_done
    }

    fn serve(&self) {
        let mut call = self.registers.get();
        // `syscall` leaves the return address there, and `int 0x80` does not.
        if call.rcx != call.rip {
            (self.caller.guest).end(End::Refused(
                "system calls of 32 bits are not simulated".into(),
            ))
        }
        // It leaves the flags here, which would tell whether it was being stepped.
        call.r11 &= !TRAP_FLAG;
        self.registers.set(call);
        self.switch_by_chance();
        let answer = seedbed_linux::serve_program(&self.caller);
        // A thread that has been woken or started may run before this one goes on.
        if let (libc::SYS_futex | libc::SYS_clone | libc::SYS_fork, Ok(1..)) =
            (call.orig_rax as i64, answer)
        {
            self.switch_by_chance();
        }
        // A fault that is aimed at this very moment strikes before the caller hears of it.
        self.give_way_if(with(|kernel| kernel.urgent_task_ready()) || is_halting());
    }

    fn switch_by_chance(&self) {
        if let Some(span) = self
            .is_threaded
            .get()
            .then(|| self.context.embedder.hold_at_call())
            .flatten()
        {
            with(|kernel| kernel.hold_running_task(span));
            self.caller.guest.block();
        }
        self.give_way_if(with(|kernel| kernel.overdue() || kernel.offers_switch()));
    }

    fn give_way_if(&self, should: bool) {
        if should {
            self.caller.thread.waker().wake_by_ref();
            self.caller.guest.block();
        }
    }
}
