//! Standard output and error, which are hashed into the trace and kept for the report.

use seedbed_kernel::{EventKind, hash_bytes, with};

use crate::aside;
use crate::globals::isolation;
use crate::guest::{Answer, Call, Errno};

pub(super) fn serve(call: Call) -> Option<Answer> {
    Some(match call.number {
        libc::SYS_write if matches!(call.int(0), 1 | 2) => {
            call.ptr(1).bytes(call.word(2)).map(write)
        }
        libc::SYS_openat | libc::SYS_statx => Err(Errno(libc::ENOENT)),
        _ => return None,
    })
}

pub(super) fn write(bytes: &[u8]) -> usize {
    let words = format_args!("wrote {} bytes of output", bytes.len());
    with(|kernel| {
        kernel.record(
            kernel.current_node(),
            EventKind::Output,
            hash_bytes(bytes),
            words,
        )
    });
    aside(|| isolation().hooks.get().map(|hooks| (hooks.output)(bytes)));
    bytes.len()
}
