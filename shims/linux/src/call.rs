//! A system call's arguments, who makes it, and how it waits.

use std::ops::Deref;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use bytemuck::Pod;
use seedbed_kernel::{Errno, with};

use crate::descriptor::open::{Object, Open};
use crate::guest::{Answer, End, Guest, Ptr};
use crate::process::{Process, System, Thread};
use crate::program::Program;
use crate::wait::Wait;

/// How a [`refusal`] ends, for a call that would make a process.
pub const NO_PROCESSES: &str = "to start a process from a linked `main`. Run the node's executable \
    with `.program(path)`, which can, or give each program a node of its own";

/// The running thread.
#[derive(Clone, Copy)]
pub struct Caller<'call> {
    /// Its host's side.
    pub guest: &'call dyn Guest,
    /// This crate's side.
    pub thread: &'call Thread,
    /// Its host's side again, if it belongs to a separate executable.
    pub program: Option<&'call dyn Program>,
}

/// A system call.
pub struct Call<'call> {
    /// Who makes it.
    pub caller: Caller<'call>,
    /// Which one it is.
    pub number: i64,
    /// Its arguments.
    pub args: [usize; 6],
    /// The caller may hold a lock that other nodes need, so the disk takes no time over this call.
    pub is_from_library: bool,
}

/// The name of the system call with this number.
pub fn call_name(number: i64) -> &'static str {
    syscalls::x86_64::Sysno::new(number as usize).map_or("unknown", |known| known.name())
}

/// Says that the call with this number cannot be made `how`.
pub fn refusal(number: i64, how: &str) -> String {
    format!(
        "the system call `{}` ({number}) is not simulated {how}",
        call_name(number)
    )
}

/// The node's monotonic clock, `timeout` from now.
#[inline]
pub(crate) fn after(timeout: Duration) -> Duration {
    (with(|kernel| kernel.uptime(kernel.current_node())) + timeout).into()
}

impl<'call> Deref for Call<'call> {
    type Target = Caller<'call>;

    #[inline]
    fn deref(&self) -> &Caller<'call> {
        &self.caller
    }
}

impl<'call> Call<'call> {
    #[inline]
    pub(crate) fn word(&self, index: usize) -> usize {
        self.args[index]
    }

    #[inline]
    pub(crate) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    /// An argument that is a set of flags, of which Linux knows only `known`.
    pub(crate) fn flags(&self, index: usize, known: i32) -> Answer<i32> {
        Some(self.int(index))
            .filter(|flags| flags & !known == 0)
            .ok_or(Errno::EINVAL)
    }

    /// An argument that the manual page declares as a pointer to `T`.
    #[inline]
    pub(crate) fn ptr<T: Pod>(&self, index: usize) -> Ptr<'call, T> {
        self.follow(self.args[index])
    }

    /// Ends the run, as the call cannot be made `how`.
    pub(crate) fn refuse(&self, how: &str) -> ! {
        self.guest.end(End::Refused(refusal(self.number, how)))
    }

    /// For a call that only a separate executable can make.
    pub(crate) fn program(&self) -> &'call dyn Program {
        self.program.unwrap_or_else(|| {
            self.refuse("for a linked `main`. Run the node's executable with `.program(path)`")
        })
    }

    /// Answers as a kernel built without `feature`. The program then runs other code than it does
    /// in production, so the verdict says so.
    pub(crate) fn lack(&self, feature: &'static str, errno: i32) -> Answer {
        self.note_lack(feature);
        Err(Errno(errno))
    }

    pub(crate) fn note_lack(&self, feature: &'static str) {
        self.system().lacked.borrow_mut().insert(feature);
    }

    /// Waits for as long as the node's disk takes over a call, if the caller safely can.
    pub(crate) fn wait_for_disk(&self) {
        if !self.is_from_library && self.thread.can_block {
            let delay = with(|kernel| kernel.disk_delay(kernel.current_node()));
            self.until(Wait::Disk, Some(after(delay)), |_| None::<()>);
        }
    }
}

impl<'call> Caller<'call> {
    #[inline]
    pub(crate) fn process(&self) -> &'call Process {
        &self.thread.process
    }

    #[inline]
    pub(crate) fn system(&self) -> &'call System {
        &self.process().system
    }

    /// A pointer that was found in its memory.
    #[inline]
    pub(crate) fn follow<T: Pod>(&self, address: usize) -> Ptr<'call, T> {
        Ptr::new(self.guest, address)
    }

    /// What `fd` stands for in its process.
    #[inline]
    pub(crate) fn open(&self, fd: i32) -> Answer<Rc<Open>> {
        self.process().descriptors.get(fd)
    }

    /// Gives `object` the lowest free descriptor. `flags` may have `O_NONBLOCK` and `O_CLOEXEC`,
    /// which every family of calls gives the same bits.
    pub(crate) fn install(&self, object: Object, flags: i32) -> Answer {
        let open = Open::new(object, flags & libc::O_NONBLOCK != 0);
        (self.process().descriptors).insert(open, 0, flags & libc::O_CLOEXEC != 0)
    }

    /// Installs both or neither, and tells the caller their numbers.
    pub(crate) fn install_pair(
        &self,
        [one, other]: [Object; 2],
        flags: i32,
        numbers: Ptr<'_, [i32; 2]>,
    ) -> Answer {
        let descriptors = &self.process().descriptors;
        let first = descriptors.lowest_free(0)?;
        numbers.write([first as i32, descriptors.lowest_free(first + 1)? as i32])?;
        self.install(one, flags)
            .and(self.install(other, flags))
            .map(|_| 0)
    }

    /// Tries `attempt` until it gives an answer, or the node's monotonic clock reaches `deadline`,
    /// or a signal interrupts it, for which `serve` then answers.
    /// An attempt that gives none leaves the waker with whatever could change that.
    pub(crate) fn until<T>(
        &self,
        what: Wait,
        deadline: Option<Duration>,
        mut attempt: impl FnMut(&Waker) -> Option<T>,
    ) -> Option<T> {
        let (thread, waker) = (self.thread, self.thread.waker());
        loop {
            if let Some(answer) = attempt(waker) {
                return Some(answer);
            }
            let timer = with(|kernel| {
                let due = deadline.map(|end| kernel.monotonic_deadline(kernel.current_node(), end));
                let is_late = due.is_some_and(|due| due <= kernel.now());
                // `poll` and `select` look for a signal even when their time is up.
                let heeds = thread.signals.are_due() && (!is_late || what == Wait::Poll);
                if heeds && thread.is_interrupted(what, due.is_some()) || is_late {
                    return None;
                }
                kernel.waits_for(what.words());
                Some(due.map(|due| (due, kernel.wake_at(due, waker))))
            })?;
            if !thread.can_block {
                self.would_block_a_task(what.words())
            }
            thread.wait.set(Some((what, timer.map(|(due, _)| due))));
            self.guest.block();
            thread.wait.set(None);
            if let Some((_, timer)) = timer {
                drop(with(|kernel| kernel.cancel_timer(timer)));
            }
        }
    }

    fn would_block_a_task(&self, what: &str) -> ! {
        self.guest.end(End::Refused(format!(
            "an async task blocked on {what}, which would stop the whole simulation. Use the async \
             form from `seedbed::{{time, net, fs}}`, move the call into `spawn_blocking`, or run the \
             node with `.process(main)`"
        )))
    }
}
