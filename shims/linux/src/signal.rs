//! What a process and a thread know of signals. Signal 1 is bit 0 of a set.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use crate::abi::USER;
use crate::wait::Wait;

pub(crate) const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
pub(crate) const STOPS: u64 =
    bit(libc::SIGSTOP) | bit(libc::SIGTSTP) | bit(libc::SIGTTIN) | bit(libc::SIGTTOU);
const IGNORED_BY_DEFAULT: u64 =
    bit(libc::SIGCHLD) | bit(libc::SIGURG) | bit(libc::SIGWINCH) | bit(libc::SIGCONT);

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Action {
    pub(crate) handler: usize,
    flags: u64,
    pub(crate) restorer: usize,
    pub(crate) mask: u64,
}

/// On the node's monotonic clock. A period of zero is once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Alarm {
    pub(crate) due: Duration,
    pub(crate) period: Duration,
}

/// Why a signal came: `si_code`, and the two words that follow it in a `siginfo_t`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Info {
    pub(crate) code: i32,
    /// A process and its user, a timer, or an address.
    pub(crate) source: u64,
    /// A child's status, or a timer's value.
    pub(crate) value: u64,
}

/// A handler that a program is to run when its call returns.
pub(crate) struct Stacked {
    pub(crate) signal: i32,
    pub(crate) action: Action,
    pub(crate) info: Info,
    /// The mask that its return brings back.
    pub(crate) afterwards: u64,
}

/// One that `timer_create` has made.
#[derive(Clone, Copy)]
pub(crate) struct Timer {
    pub(crate) clock: libc::clockid_t,
    pub(crate) alarm: Option<Alarm>,
    pub(crate) signal: Option<i32>,
    /// The thread to send it to, if not the whole process.
    pub(crate) thread: Option<i32>,
    pub(crate) value: u64,
}

#[derive(Default)]
pub(crate) struct ProcessSignals {
    pub(crate) actions: RefCell<BTreeMap<i32, Action>>,
    pub(crate) alarm: Cell<Option<Alarm>>,
    /// The id of its courier, once that has been started.
    pub(crate) courier: Cell<Option<i32>>,
    /// How often the kernel had caught each signal when the courier last looked.
    pub(crate) seen: RefCell<BTreeMap<i32, u64>>,
    /// What a program has in place of a courier.
    pub(crate) timekeeper: RefCell<Option<Waker>>,
    pub(crate) timers: RefCell<BTreeMap<i32, Timer>>,
    /// For each signal, why it last came.
    infos: RefCell<BTreeMap<i32, Info>>,
}

#[derive(Default)]
pub(crate) struct ThreadSignals {
    pub(crate) mask: Cell<u64>,
    /// Those that were sent to it, and those that were sent to its process and left to it.
    pub(crate) pending: [Cell<u64>; 2],
    /// Set when a signal ends a wait: whether `SA_RESTART` would make the call again.
    pub(crate) interrupted: Cell<Option<bool>>,
    pub(crate) stacked: RefCell<Vec<Stacked>>,
    pub(crate) alternate_stack: RefCell<Range<usize>>,
}

pub(crate) const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

pub(crate) fn lowest(set: u64) -> Option<i32> {
    (set != 0).then(|| set.trailing_zeros() as i32 + 1)
}

impl Action {
    pub(crate) fn has(self, flag: i32) -> bool {
        self.flags & u64::from(flag as u32) != 0
    }

    pub(crate) fn is_handler(self) -> bool {
        self.handler > libc::SIG_IGN
    }

    pub(crate) fn ignores(self, signal: i32) -> bool {
        self.handler == libc::SIG_IGN
            || self.handler == libc::SIG_DFL && IGNORED_BY_DEFAULT & bit(signal) != 0
    }

    /// Whether its signal ends such a wait, and if so whether `SA_RESTART` makes the call again, as
    /// in `signal(7)`.
    pub(crate) fn interruption(self, wait: Wait, has_deadline: bool) -> Option<bool> {
        match wait {
            Wait::Disk | Wait::Sync | Wait::Linger | Wait::Exec => None,
            Wait::Vfork => (!self.is_handler()).then_some(false),
            // It cannot be made again, so the handler runs when it is over.
            Wait::Connect if !has_deadline && self.has(libc::SA_RESTART) => None,
            Wait::Sleep | Wait::Epoll | Wait::Poll | Wait::Signal => Some(false),
            _ => Some(!has_deadline),
        }
    }
}

impl Info {
    pub(crate) fn from(code: i32, process: i32) -> Self {
        Self {
            code,
            source: process as u64 | u64::from(USER) << 32,
            value: 0,
        }
    }

    pub(crate) fn encode(self, signal: i32) -> [u64; 16] {
        let mut words = [0; _];
        words[..4].copy_from_slice(&[
            signal as u64,
            self.code as u32 as u64,
            self.source,
            self.value,
        ]);
        words
    }
}

impl Alarm {
    /// What is left of it once it has rung at `now`.
    pub(crate) fn next(self, now: Duration) -> Option<Self> {
        let due = now.saturating_add(self.period);
        (!self.period.is_zero()).then_some(Self { due, ..self })
    }
}

impl ProcessSignals {
    pub(crate) fn note(&self, signal: i32, info: Info) {
        self.infos.borrow_mut().insert(signal, info);
    }

    pub(crate) fn take_info(&self, signal: i32) -> Info {
        self.infos.borrow_mut().remove(&signal).unwrap_or_default()
    }

    pub(crate) fn action(&self, signal: i32) -> Action {
        // std ignores `SIGPIPE` before `main`.
        let handler = [libc::SIG_DFL, libc::SIG_IGN][usize::from(signal == libc::SIGPIPE)];
        let set = self.actions.borrow().get(&signal).copied();
        set.unwrap_or(Action {
            handler,
            ..Action::default()
        })
    }
}

impl ThreadSignals {
    pub(crate) fn has_stacked(&self) -> bool {
        !self.stacked.borrow().is_empty()
    }

    #[inline]
    pub(crate) fn all_pending(&self) -> u64 {
        self.pending[0].get() | self.pending[1].get()
    }

    /// Whether a signal is pending and not blocked.
    #[inline]
    pub(crate) fn are_due(&self) -> bool {
        self.all_pending() & !self.mask.get() != 0
    }

    pub(crate) fn blocks(&self, signal: i32) -> bool {
        self.mask.get() & bit(signal) != 0
    }

    pub(crate) fn forget(&self, signal: i32) {
        for set in &self.pending {
            set.update(|set| set & !bit(signal));
        }
    }

    pub(crate) fn take(&self, among: u64) -> Option<i32> {
        let take = |set: &Cell<u64>| {
            lowest(set.get() & among).inspect(|it| set.update(|set| set & !bit(*it)))
        };
        self.pending.iter().find_map(take)
    }
}
