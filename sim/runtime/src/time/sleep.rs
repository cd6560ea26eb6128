//! Waiting for a deadline.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use seedbed_kernel::{TimerId, try_with, with};

use super::Instant;

/// Waits for `duration` on the current node's clock.
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    sleep_until(Instant::now().deadline_after(duration))
}

/// Waits until the current node's clock reads `deadline`.
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        deadline,
        timer: None,
        has_waited: false,
    }
}

/// The future of [`sleep`] and [`sleep_until`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    deadline: Instant,
    timer: Option<TimerId>,
    /// Even a deadline that has passed yields once, or a loop of them would starve other tasks.
    has_waited: bool,
}

impl Sleep {
    /// When it ends.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether the deadline has come.
    pub fn is_elapsed(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Moves the deadline, even after it has come.
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        self.deadline = deadline;
        self.has_waited = false;
        // Whoever was waiting is woken at the new deadline, without having to poll again.
        self.timer = self.timer.and_then(|timer| {
            with(|kernel| {
                let waker = kernel.cancel_timer(timer)?;
                let reading = deadline
                    .into_std()
                    .saturating_duration_since(kernel.instant_origin());
                Some(kernel.wake_at(
                    kernel.monotonic_deadline(kernel.current_node(), reading),
                    waker,
                ))
            })
        });
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (poll, _stale_waker) = with(|kernel| {
            let reading = self
                .deadline
                .into_std()
                .saturating_duration_since(kernel.instant_origin());
            let due = kernel.monotonic_deadline(kernel.current_node(), reading);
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
