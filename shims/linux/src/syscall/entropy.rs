//! Random bytes, from the node's own stream.

use seedbed_kernel::with;

use crate::globals::isolation;
use crate::guest::{Answer, Call};

pub(super) fn serve(call: &Call) -> Option<Answer> {
    (call.number == libc::SYS_getrandom).then(|| Ok(fill(call.ptr(0).bytes_mut(call.word(1))?)))
}

pub(super) fn fill(bytes: &mut [u8]) -> usize {
    isolation().entropy_calls.update(|calls| calls + 1);
    with(|kernel| kernel.entropy(kernel.current_node(), bytes));
    bytes.len()
}
