//! Asking the CPU for memory ahead of its use.

const CACHE_LINE: usize = 64;
/// What a poll touches of a large future is anyone's guess.
const MOST_BYTES: usize = 6 * CACHE_LINE;

/// Starts to bring the beginning of `value` into the cache. It changes nothing but speed.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    let (mut offset, len) = (0, size_of_val(value).min(MOST_BYTES));
    while offset < len {
        prefetch_line(start.wrapping_add(offset));
        offset += CACHE_LINE;
    }
    prefetch_line(start.wrapping_add(len.saturating_sub(1)));
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[expect(
    unsafe_code,
    reason = "with many tasks, each poll began with a cache miss"
)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}
