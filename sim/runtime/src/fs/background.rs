//! Calls on the disk that take time, and the open files that they use.

use std::io;
use std::path::Path;

use seedbed_kernel::{Errno, FileId, Kernel, OpenFlags, Place, try_with, with};

use crate::path::to_bytes;
use crate::task::{JoinHandle, spawn};
use crate::time::{Sleep, sleep};

/// The usual umask.
pub(super) const UMASK: u32 = 0o022;

/// Waits for as long as one call on the current node's disk takes.
pub(super) fn access_time() -> Sleep {
    sleep(with(|kernel| kernel.disk_delay(kernel.current_node())))
}

/// Starts `work`, which begins after the time of one call.
pub(super) fn start<T: Send + 'static>(
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> JoinHandle<io::Result<T>> {
    spawn(async {
        access_time().await;
        work.await
    })
}

/// Makes one call, in the background.
pub(super) async fn call<T: Send + 'static>(
    call: impl FnOnce(&mut Kernel) -> Result<T, Errno> + Send + 'static,
) -> io::Result<T> {
    start(async { Ok(with(call)?) }).await?
}

/// Makes one call on `path`, in the background.
pub(super) async fn call_on<T: Send + 'static>(
    path: impl AsRef<Path>,
    on_place: impl FnOnce(&mut Kernel, Place<'_>) -> Result<T, Errno> + Send + 'static,
) -> io::Result<T> {
    let path = to_bytes(path);
    call(move |kernel| on_place(kernel, Place::new(kernel.current_node(), &path))).await
}

/// Opens `place` for as long as `using` takes.
pub(super) fn while_open<T>(
    kernel: &mut Kernel,
    place: Place<'_>,
    flags: OpenFlags,
    using: impl FnOnce(&mut Kernel, FileId) -> Result<T, Errno>,
) -> Result<T, Errno> {
    let file = kernel.open(place, flags)?;
    let result = using(kernel, file);
    kernel.close_file(file).and(result)
}

/// Writes all of `bytes`, through any short writes.
pub(super) fn write_all(kernel: &mut Kernel, file: FileId, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        bytes = &bytes[kernel.write_file(file, None, bytes)?..];
    }
    Ok(())
}

/// An open file that closes when it is dropped.
#[derive(Debug)]
pub(super) struct Handle(pub(super) FileId);

impl Drop for Handle {
    fn drop(&mut self) {
        try_with(|kernel| kernel.close_file(self.0));
    }
}
