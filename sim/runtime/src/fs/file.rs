//! Open files.

use std::future::poll_fn;
use std::io::{self, SeekFrom};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::lock::Mutex;
use seedbed_kernel::{Errno, FileId, Kernel, SyncId, try_with, with};
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

use super::background::{self, Handle, access_time};
use super::{Metadata, OpenOptions};
use crate::task::JoinHandle;
use crate::time::Sleep;

/// tokio's default.
const MAX_BUF_SIZE: usize = 2 << 20;

/// An open file or directory.
///
/// As in tokio, a write returns before it has reached the file. The next write or `flush` waits for
/// it and reports its error; [`sync_all`](Self::sync_all) waits for it and does *not*.
#[derive(Debug)]
pub struct File {
    handle: Arc<Handle>,
    progress: Mutex<Progress>,
    max_buf_size: usize,
}

#[derive(Default)]
struct Progress {
    writing: Option<JoinHandle<io::Result<()>>>,
    write_error: Option<io::Error>,
    reading: Option<Sleep>,
    seeking: Option<SeekFrom>,
    sought: u64,
}

impl Progress {
    fn poll_written(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(writing) = &mut self.writing {
            let written = ready!(Pin::new(writing).poll(cx));
            self.write_error = written.unwrap_or_else(|error| Err(error.into())).err();
            self.writing = None;
        }
        Poll::Ready(())
    }
}

/// A sync that is left to itself if its task is dropped.
struct Syncing(SyncId);

impl Drop for Syncing {
    fn drop(&mut self) {
        try_with(|kernel| kernel.forget_sync(self.0));
    }
}

impl File {
    pub(super) fn of(handle: Arc<Handle>) -> Self {
        Self {
            handle,
            progress: Mutex::default(),
            max_buf_size: MAX_BUF_SIZE,
        }
    }

    /// Opens a file for reading, or a directory for syncing.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().read(true).open(path).await
    }

    /// Opens a file for writing, and makes it or empties it.
    pub async fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options()
            .write(true)
            .create(true)
            .truncate(true)
            .open(path)
            .await
    }

    /// Makes a file that must not exist, and opens it for reading and writing.
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)
            .await
    }

    /// Options with nothing set.
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    async fn written(&self) {
        let mut progress = self.progress.lock().await;
        poll_fn(|cx| progress.poll_written(cx)).await;
    }

    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Kernel, FileId) -> Result<T, Errno> + Send + 'static,
    ) -> io::Result<T> {
        let handle = self.handle.clone();
        // The handle must outlive the kernel call, inside which it could not close.
        background::start(async move { Ok(with(|kernel| call(kernel, handle.0))?) }).await?
    }

    /// Makes a file's data and size durable, or a directory's entries.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.written().await;
        let sync = Syncing(with(|kernel| kernel.begin_sync(self.handle.0))?);
        let poll = |kernel: &mut Kernel, cx: &Context<'_>| {
            kernel.waits_for("a sync");
            kernel.poll_sync(sync.0, cx.waker())
        };
        Ok(poll_fn(|cx| with(|kernel| poll(kernel, cx))).await?)
    }

    /// The same as [`sync_all`](Self::sync_all), since times and modes are always durable here.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync_all().await
    }

    /// Cuts the file short, or extends it with zeros.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.written().await;
        self.call(move |kernel, file| kernel.truncate(file, size))
            .await
    }

    /// Describes the file. A write that has not been flushed may not show.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.call(Kernel::stat_file).await.map(Metadata)
    }

    /// Another handle, which shares this one's position.
    pub async fn try_clone(&self) -> io::Result<Self> {
        self.written().await;
        Ok(Self {
            max_buf_size: self.max_buf_size,
            ..Self::of(self.handle.clone())
        })
    }

    /// Sets the file's mode, which is kept but not enforced.
    #[cfg(unix)]
    pub async fn set_permissions(&self, perm: std::fs::Permissions) -> io::Result<()> {
        let mode = std::os::unix::fs::PermissionsExt::mode(&perm);
        self.call(move |kernel, file| kernel.set_mode(file, mode))
            .await
    }

    /// The most that one read or write moves.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }

    /// Sets the most that one read or write moves.
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        self.max_buf_size = max_buf_size;
    }
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self {
            handle,
            progress,
            max_buf_size,
        } = self.get_mut();
        let progress = progress.get_mut();
        ready!(progress.poll_written(cx));
        ready!(Pin::new(progress.reading.get_or_insert_with(access_time)).poll(cx));
        progress.reading = None;
        let room = buf.initialize_unfilled_to(buf.remaining().min(*max_buf_size));
        let len = with(|kernel| kernel.read_file(handle.0, None, room))?;
        buf.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[io::IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let mut bytes = Vec::new();
        for buf in bufs {
            bytes.extend_from_slice(&buf[..buf.len().min(self.max_buf_size - bytes.len())]);
        }
        let (handle, len) = (self.handle.clone(), bytes.len());
        let write = async move {
            Ok(with(|kernel| {
                background::write_all(kernel, handle.0, &bytes)
            })?)
        };
        self.progress.get_mut().writing = Some(background::start(write));
        Poll::Ready(Ok(len))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let progress = self.progress.get_mut();
        progress
            .poll_written(cx)
            .map(|()| progress.write_error.take().map_or(Ok(()), Err))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        let progress = self.progress.get_mut();
        if progress.writing.is_some() || progress.seeking.is_some() {
            return Err(io::Error::other(
                "the file is busy: call poll_complete before start_seek",
            ));
        }
        progress.seeking = Some(position);
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let Self {
            handle, progress, ..
        } = self.get_mut();
        let progress = progress.get_mut();
        ready!(progress.poll_written(cx));
        if let Some(position) = progress.seeking.take() {
            progress.sought = with(|kernel| kernel.seek(handle.0, position))?;
        }
        Poll::Ready(Ok(progress.sought))
    }
}

impl futures::AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = ReadBuf::new(buf);
        AsyncRead::poll_read(self, cx, &mut buf).map_ok(|()| buf.filled().len())
    }
}

impl futures::AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        AsyncWrite::poll_write(self, cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_flush(self, cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_flush(self, cx)
    }
}

impl futures::AsyncSeek for File {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        position: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        ready!(self.as_mut().poll_complete(cx))?;
        self.as_mut().start_seek(position)?;
        self.poll_complete(cx)
    }
}
