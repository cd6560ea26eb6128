//! `epoll`, built as Linux builds it: an event puts its descriptor on a list, and a wait asks each
//! one there what it is ready for. A level-triggered one that is ready goes back on the list.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use seedbed_kernel::{Errno, Readiness, Waiters, try_with};

use super::bell::ready_if;
use crate::abi::EpollEvent;
use crate::guest::Answer;

const ALWAYS_REPORTED: u32 = (libc::EPOLLERR | libc::EPOLLHUP) as u32;
const EXCLUSIVE: u32 = libc::EPOLLEXCLUSIVE as u32;
const GOES_WITH_EXCLUSIVE: u32 = ALWAYS_REPORTED
    | EXCLUSIVE
    | (libc::EPOLLIN | libc::EPOLLOUT | libc::EPOLLWAKEUP | libc::EPOLLET) as u32;

/// A descriptor, and the address of its description, which stays in the set for as long as a
/// duplicate is open.
type Key = (i32, usize);

/// What a set can watch.
pub(crate) trait Member {
    /// Which of the `events` of `poll` or `epoll` hold. It also asks to hear of the next.
    fn poll(&self, events: u32, waker: &Waker) -> u32;

    fn as_set(&self) -> Option<&Epoll>;
}

#[derive(Default)]
pub(crate) struct Epoll {
    interests: RefCell<BTreeMap<Key, Interest>>,
    list: Arc<List>,
}

struct Interest {
    /// Closing the description takes it out of the set.
    open: Weak<dyn Member>,
    /// Zero once a one-shot has fired.
    events: u32,
    data: u64,
    entry: Arc<Entry>,
    waker: Waker,
}

#[derive(Default)]
struct List(Mutex<Listed>);

/// The lock is never contended, but each use of it is slow, so the two share one.
#[derive(Default)]
struct Listed {
    entries: VecDeque<Key>,
    waiters: Waiters,
}

struct Entry {
    key: Key,
    is_listed: AtomicBool,
    list: Arc<List>,
}

impl List {
    fn lock(&self) -> MutexGuard<'_, Listed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wake for Entry {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        try_with(|_| {
            let mut listed = self.list.lock();
            if !self.is_listed.load(Relaxed) {
                self.is_listed.store(true, Relaxed);
                listed.entries.push_back(self.key);
            }
            listed.waiters.wake_all();
        });
    }
}

impl Interest {
    /// What there is to report. It also asks to hear of the next event.
    fn poll(&self) -> u32 {
        let Some(open) = self.open.upgrade().filter(|_| self.events != 0) else {
            return 0;
        };
        open.poll(self.events, &self.waker)
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        // Its waker may outlive it, and must not list a later owner of the number.
        if self.entry.is_listed.swap(true, Relaxed) {
            (self.entry.list.lock().entries).retain(|key| *key != self.entry.key);
        }
    }
}

impl Epoll {
    pub(crate) fn control(
        &self,
        operation: i32,
        fd: i32,
        open: Rc<dyn Member>,
        event: EpollEvent,
    ) -> Answer<()> {
        let is_exclusive = event.events & EXCLUSIVE != 0;
        if is_exclusive
            && (operation != libc::EPOLL_CTL_ADD
                || open.as_set().is_some()
                || event.events & !GOES_WITH_EXCLUSIVE != 0)
        {
            return Err(Errno::EINVAL);
        } else if operation == libc::EPOLL_CTL_ADD
            && open.as_set().is_some_and(|set| set.leads_to(self))
        {
            return Err(Errno::ELOOP);
        }
        let (mut interests, key) = (self.interests.borrow_mut(), (fd, Rc::as_ptr(&open).addr()));
        let is_closed = |_: &Key, interest: &mut Interest| interest.open.strong_count() == 0;
        interests
            .extract_if((fd, 0)..=(fd, usize::MAX), is_closed)
            .for_each(drop);
        match (operation, interests.get(&key)) {
            (libc::EPOLL_CTL_ADD, None) => {}
            (libc::EPOLL_CTL_ADD, Some(_)) => return Err(Errno::EEXIST),
            (libc::EPOLL_CTL_MOD, Some(known)) if known.events & EXCLUSIVE == 0 => {
                drop(interests.remove(&key))
            }
            (libc::EPOLL_CTL_MOD, None) => return Err(Errno::ENOENT),
            (libc::EPOLL_CTL_DEL, _) => {
                return interests.remove(&key).map(drop).ok_or(Errno::ENOENT);
            }
            _ => return Err(Errno::EINVAL),
        }
        let entry = Arc::new(Entry {
            key,
            is_listed: AtomicBool::new(false),
            list: self.list.clone(),
        });
        let interest = Interest {
            open: Rc::downgrade(&open),
            events: event.events | ALWAYS_REPORTED,
            data: event.data,
            waker: entry.clone().into(),
            entry,
        };
        if interest.poll() != 0 {
            interest.waker.wake_by_ref();
        }
        interests.insert(key, interest);
        Ok(())
    }

    fn leads_to(&self, other: &Self) -> bool {
        let interests = self.interests.borrow();
        let mut members = interests
            .values()
            .filter_map(|interest| interest.open.upgrade());
        std::ptr::eq(self, other)
            || members.any(|member| member.as_set().is_some_and(|set| set.leads_to(other)))
    }

    /// Hands at most `room` events to `report`, with each one's place, and says how many. With none,
    /// `waker` hears of the next.
    pub(crate) fn collect(
        &self,
        room: usize,
        waker: &Waker,
        mut report: impl FnMut(usize, EpollEvent) -> Answer<()>,
    ) -> Answer {
        let (mut interests, mut count) = (self.interests.borrow_mut(), 0);
        let mut listed = self.list.lock();
        let Some(first) = listed.entries.pop_front() else {
            listed.waiters.add(waker);
            return Ok(0);
        };
        let others = listed.entries.len();
        drop(listed);
        for nth in 0..=others {
            let key = match nth {
                0 => Some(first),
                _ => self.list.lock().entries.pop_front_if(|_| count < room),
            };
            let Some(key) = key else {
                break;
            };
            let Some(interest) = interests.get_mut(&key) else {
                continue;
            };
            interest.entry.is_listed.store(false, Relaxed);
            let events = interest.poll();
            if events == 0 {
                continue;
            }
            report(
                count,
                EpollEvent {
                    events,
                    data: interest.data,
                },
            )?;
            count += 1;
            if interest.events & libc::EPOLLONESHOT as u32 != 0 {
                interest.events = 0;
            } else if interest.events & libc::EPOLLET as u32 == 0 {
                interest.waker.wake_by_ref();
            }
        }
        if count == 0 {
            self.watch(waker);
        }
        Ok(count)
    }

    pub(super) fn readiness(&self) -> Readiness {
        let interests = self.interests.borrow();
        let listed = self.list.lock().entries.clone();
        ready_if(
            listed
                .iter()
                .filter_map(|key| interests.get(key))
                .any(|interest| interest.poll() != 0),
            Readiness::READABLE,
        )
    }

    pub(crate) fn watch(&self, waker: &Waker) {
        self.list.lock().waiters.add(waker);
    }
}
