//! The processor's counter of cycles, which both hosts emulate `rdtsc` with.

use seedbed_kernel::{Kernel, Purpose};

const JITTER: Purpose = Purpose::named("cycle counter");

/// What the running node reads after `last`. A cycle is a nanosecond. Collectors of timing jitter
/// refuse a counter that has none.
pub fn next_cycles(kernel: &mut Kernel, last: u64) -> u64 {
    let node = kernel.current_node();
    let now = (kernel.monotonic(node).as_nanos() as u64).max(last);
    now + 1 + kernel.choose(node, JITTER, 256)
}
