//! What TCP and Unix streams share: reading, writing and splitting.

/// The methods and traits that both halves of a stream have. `$type` has a method `socket`.
macro_rules! endpoint {
    ($type:ty, $address:ty, $convert:expr) => {
        impl $type {
            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<$address> {
                self.socket().local().and_then($convert)
            }

            /// The address of the other end.
            pub fn peer_addr(&self) -> io::Result<$address> {
                self.socket().peer().and_then($convert)
            }

            /// Waits until the socket is ready for any of `interest`.
            pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
                self.socket().ready(interest).await
            }
        }
    };
}

macro_rules! reader {
    ($type:ty) => {
        impl $type {
            /// Waits until a read would not block.
            pub async fn readable(&self) -> io::Result<()> {
                self.ready(Interest::READABLE).await.map(drop)
            }

            /// Polls until a read would not block.
            pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.socket()
                    .poll_ready(cx, Interest::READABLE)
                    .map_ok(drop)
            }

            /// Reads what has arrived, or fails with `WouldBlock`.
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                Ok(self.socket().try_recv(buf, RecvMode::Take)?.len)
            }

            /// Like [`try_read`](Self::try_read), into several buffers.
            pub fn try_read_vectored(&self, bufs: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
                let mut bytes = vec![0; bufs.iter().map(|buf| buf.len()).sum()];
                let len = self.try_read(&mut bytes)?;
                io::Read::read_vectored(&mut &bytes[..len], bufs)
            }

            /// Like [`try_read`](Self::try_read), onto the end of `buf`.
            pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                let room = buf.chunk_mut().len();
                let read = self.socket().call(|kernel, id| {
                    kernel.recv(id, room, RecvMode::Take, |bytes| buf.put_slice(bytes))
                });
                Ok(read?.len)
            }

            /// Waits for data, and reads it without consuming it.
            pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.socket()
                    .recv(buf, RecvMode::Peek, |got| Ok(got.len))
                    .await
            }

            /// Polls for data, and reads it without consuming it.
            pub fn poll_peek(
                &self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<usize>> {
                self.socket().poll_read(cx, buf, RecvMode::Peek)
            }
        }

        impl tokio::io::AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                self.socket()
                    .poll_read(cx, buf, RecvMode::Take)
                    .map_ok(drop)
            }
        }

        impl futures::AsyncRead for $type {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.socket()
                    .poll_read(cx, &mut ReadBuf::new(buf), RecvMode::Take)
            }
        }
    };
}

/// The methods that tokio's and futures' `AsyncWrite` share. They differ in the name of `$close`.
macro_rules! write_methods {
    ($close:ident) => {
        #[inline]
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.socket().poll_send(cx, &[io::IoSlice::new(buf)], None)
        }

        fn poll_write_vectored(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bufs: &[io::IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            self.socket().poll_send(cx, bufs, None)
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn $close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(self.socket().finish_writing())
        }
    };
}

macro_rules! writer {
    ($type:ty) => {
        impl $type {
            /// Waits until a write would not block.
            pub async fn writable(&self) -> io::Result<()> {
                self.ready(Interest::WRITABLE).await.map(drop)
            }

            /// Polls until a write would not block.
            pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.socket()
                    .poll_ready(cx, Interest::WRITABLE)
                    .map_ok(drop)
            }

            /// Writes what there is room for, or fails with `WouldBlock`.
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.try_write_vectored(&[io::IoSlice::new(buf)])
            }

            /// Like [`try_write`](Self::try_write), from several buffers.
            pub fn try_write_vectored(&self, bufs: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.socket().try_send(bufs, None)
            }
        }

        impl tokio::io::AsyncWrite for $type {
            write_methods!(poll_shutdown);

            fn is_write_vectored(&self) -> bool {
                true
            }
        }

        impl futures::AsyncWrite for $type {
            write_methods!(poll_close);
        }
    };
}

/// Makes `$stream`, a newtype of `Socket`, a stream, and declares its four halves beside it.
macro_rules! stream {
    ($stream:ident, $address:ty, $convert:expr) => {
        pub use halves::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};

        mod halves {
            use std::pin::Pin;
            use std::sync::Arc;
            use std::task::{Context, Poll};
            use std::{fmt, io};

            use seedbed_kernel::RecvMode;
            use tokio::io::{Interest, ReadBuf, Ready};

            use super::*;
            use crate::net::stream::{endpoint, half, reader, write_methods, writer};

            /// The reading half of a borrowed stream.
            #[derive(Debug)]
            pub struct ReadHalf<'a>(&'a $stream);

            /// The writing half of a borrowed stream.
            #[derive(Debug)]
            pub struct WriteHalf<'a>(&'a $stream);

            /// The reading half of a stream.
            #[derive(Debug)]
            pub struct OwnedReadHalf(Arc<$stream>);

            /// The writing half of a stream. Dropping it ends that direction.
            #[derive(Debug)]
            pub struct OwnedWriteHalf(Arc<$stream>, OnDrop);

            #[derive(Debug, PartialEq)]
            enum OnDrop {
                Finish,
                Nothing,
            }

            /// The two halves were of different streams.
            #[derive(Debug)]
            pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

            impl fmt::Display for ReuniteError {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.write_str("the two halves are of different streams")
                }
            }

            impl std::error::Error for ReuniteError {}

            impl $stream {
                #[inline]
                fn socket(&self) -> &Socket {
                    &self.0
                }

                /// The pending error, which is then cleared.
                pub fn take_error(&self) -> io::Result<Option<io::Error>> {
                    self.0.take_error()
                }

                /// Two halves that can be used at the same time.
                pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                    (ReadHalf(self), WriteHalf(self))
                }

                /// Two halves that can go to different tasks.
                pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                    let stream = Arc::new(self);
                    (
                        OwnedReadHalf(stream.clone()),
                        OwnedWriteHalf(stream, OnDrop::Finish),
                    )
                }
            }

            impl OwnedReadHalf {
                /// Puts the stream together again.
                pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                    if !Arc::ptr_eq(&self.0, &other.0) {
                        return Err(ReuniteError(self, other));
                    }
                    other.forget();
                    Ok(Arc::into_inner(self.0).expect("a stream has only two halves"))
                }
            }

            impl OwnedWriteHalf {
                /// Puts the stream together again.
                pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                    other.reunite(self)
                }

                /// Drops this half, and leaves its direction open.
                pub fn forget(mut self) {
                    self.1 = OnDrop::Nothing;
                }
            }

            impl Drop for OwnedWriteHalf {
                fn drop(&mut self) {
                    if self.1 == OnDrop::Finish {
                        self.socket().finish_writing_quietly();
                    }
                }
            }

            endpoint!($stream, $address, $convert);
            reader!($stream);
            writer!($stream);
            half!(ReadHalf<'_>, reader, $stream, $address, $convert);
            half!(WriteHalf<'_>, writer, $stream, $address, $convert);
            half!(OwnedReadHalf, reader, $stream, $address, $convert);
            half!(OwnedWriteHalf, writer, $stream, $address, $convert);
        }
    };
}

macro_rules! half {
    ($type:ty, $role:ident, $stream:ident, $address:ty, $convert:expr) => {
        impl $type {
            #[inline]
            fn socket(&self) -> &Socket {
                self.0.socket()
            }
        }

        impl AsRef<$stream> for $type {
            fn as_ref(&self) -> &$stream {
                &self.0
            }
        }

        endpoint!($type, $address, $convert);
        $role!($type);
    };
}

pub(super) use {endpoint, half, reader, stream, write_methods, writer};
