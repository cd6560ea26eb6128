//! Waiting for a deadline.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use seedbed_kernel::{Kernel, TimerId, try_with, with};

use super::Instant;
use super::instant::FAR_FUTURE;

/// Waits for `duration` on the current node's clock.
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    let now = with(|kernel| kernel.monotonic(kernel.current_node()));
    Sleep::until(now + duration.min(FAR_FUTURE))
}

/// Waits until the current node's clock reads `deadline`.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::until(with(|kernel| reading_at(deadline, kernel)))
}

fn reading_at(instant: Instant, kernel: &Kernel) -> Duration {
    instant - Instant::from_std(kernel.instant_origin())
}

/// The future of [`sleep`] and [`sleep_until`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    /// A reading of the clock, as arithmetic on std's `Instant` is slow.
    deadline: Duration,
    timer: Option<TimerId>,
    /// Even a deadline that has passed yields once, or a loop of them would starve other tasks.
    has_waited: bool,
}

impl Sleep {
    #[inline]
    fn until(deadline: Duration) -> Self {
        Self {
            deadline,
            timer: None,
            has_waited: false,
        }
    }

    /// When it ends.
    pub fn deadline(&self) -> Instant {
        Instant::from_std(with(|kernel| kernel.instant_origin()) + self.deadline)
    }

    /// Whether the deadline has come.
    pub fn is_elapsed(&self) -> bool {
        Instant::now() >= self.deadline()
    }

    /// Moves the deadline, even after it has come.
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        with(|kernel| {
            self.deadline = reading_at(deadline, kernel);
            self.has_waited = false;
            // Whoever was waiting is woken at the new deadline, without having to poll again.
            let waker = self.timer.and_then(|timer| kernel.cancel_timer(timer));
            let due = kernel.monotonic_deadline(kernel.current_node(), self.deadline);
            self.timer = waker.map(|waker| kernel.wake_at(due, waker));
        });
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (poll, _stale_waker) = with(|kernel| {
            let due = kernel.monotonic_deadline(kernel.current_node(), self.deadline);
            if std::mem::replace(&mut self.has_waited, true) && due <= kernel.now() {
                return (
                    Poll::Ready(()),
                    self.timer
                        .take()
                        .and_then(|timer| kernel.cancel_timer(timer)),
                );
            }
            kernel.waits_for("a timer");
            if self
                .timer
                .is_some_and(|timer| kernel.timer_will_wake(timer, cx.waker()))
            {
                return (Poll::Pending, None);
            }
            let stale = self.timer.replace(kernel.wake_at(due, cx.waker().clone()));
            (
                Poll::Pending,
                stale.and_then(|timer| kernel.cancel_timer(timer)),
            )
        });
        poll
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            drop(try_with(|kernel| kernel.cancel_timer(timer)));
        }
    }
}
