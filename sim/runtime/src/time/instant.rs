//! Readings of the monotonic clock.

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;

use seedbed_kernel::with;

/// Thirty years, which stands for a deadline that does not fit in an `Instant`.
pub(super) const FAR_FUTURE: Duration = Duration::from_secs(30 * 365 * 86_400);

/// A reading of a node's monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(std::time::Instant);

impl Instant {
    /// Reads the current node's clock.
    #[inline]
    #[track_caller]
    pub fn now() -> Self {
        Self(with(|kernel| {
            kernel.instant_origin() + kernel.monotonic(kernel.current_node())
        }))
    }

    /// Wraps std's reading, which is only simulated with the Linux shim.
    pub fn from_std(std: std::time::Instant) -> Self {
        Self(std)
    }

    /// The same reading as std's type.
    pub fn into_std(self) -> std::time::Instant {
        self.0
    }

    /// How long after `earlier` this is, or zero.
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// How long after `earlier` this is, unless it is before.
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// How long after `earlier` this is, or zero.
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// How long ago this was, or zero.
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// `duration` later, if that can be represented.
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    /// `duration` earlier, if that can be represented.
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }

    pub(super) fn deadline_after(self, duration: Duration) -> Self {
        self.checked_add(duration)
            .unwrap_or_else(|| self + FAR_FUTURE)
    }
}

impl From<std::time::Instant> for Instant {
    fn from(std: std::time::Instant) -> Self {
        Self(std)
    }
}

impl From<Instant> for std::time::Instant {
    fn from(instant: Instant) -> Self {
        instant.0
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration)
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        self.0 -= duration;
    }
}
