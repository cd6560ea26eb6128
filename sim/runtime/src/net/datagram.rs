//! What UDP and Unix datagram sockets share.

/// The methods of `$type`, a newtype of `Socket`, but for those that take an address.
macro_rules! datagram {
    ($type:ty, $address:ty, $convert:expr) => {
        const _: () = {
            use std::task::{Context, Poll};

            use seedbed_kernel::{Address, Received, RecvMode};
            use tokio::io::{Interest, ReadBuf, Ready};

            #[inline(always)]
            fn with_sender(received: Received) -> io::Result<(usize, $address)> {
                Ok((
                    received.len,
                    $convert(received.from.unwrap_or(Address::Unnamed))?,
                ))
            }

            impl $type {
                /// The address that it is bound to.
                pub fn local_addr(&self) -> io::Result<$address> {
                    self.0.local().and_then($convert)
                }

                /// The address that it is connected to.
                pub fn peer_addr(&self) -> io::Result<$address> {
                    self.0.peer().and_then($convert)
                }

                /// The pending error, which is then cleared.
                pub fn take_error(&self) -> io::Result<Option<io::Error>> {
                    self.0.take_error()
                }

                /// Waits until the socket is ready for any of `interest`.
                pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
                    self.0.ready(interest).await
                }

                /// Waits until a datagram has arrived.
                pub async fn readable(&self) -> io::Result<()> {
                    self.ready(Interest::READABLE).await.map(drop)
                }

                /// Waits until a send would not block.
                pub async fn writable(&self) -> io::Result<()> {
                    self.ready(Interest::WRITABLE).await.map(drop)
                }

                /// Polls until a datagram has arrived.
                pub fn poll_recv_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                    self.0.poll_ready(cx, Interest::READABLE).map_ok(drop)
                }

                /// Polls until a send would not block.
                pub fn poll_send_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                    self.0.poll_ready(cx, Interest::WRITABLE).map_ok(drop)
                }

                /// Sends a datagram to the peer.
                pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0.send(buf, None).await
                }

                /// Polls to send a datagram to the peer.
                pub fn poll_send(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &[u8],
                ) -> Poll<io::Result<usize>> {
                    self.0.poll_send(cx, &[io::IoSlice::new(buf)], None)
                }

                /// Sends a datagram to the peer, or fails with `WouldBlock`.
                pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0.try_send(&[io::IoSlice::new(buf)], None)
                }

                /// Waits for a datagram. What does not fit in `buf` is lost.
                pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0.recv(buf, RecvMode::Take, |got| Ok(got.len)).await
                }

                /// Polls for a datagram.
                pub fn poll_recv(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut ReadBuf<'_>,
                ) -> Poll<io::Result<()>> {
                    self.0.poll_recv(cx, buf, RecvMode::Take).map_ok(drop)
                }

                /// Takes a datagram, or fails with `WouldBlock`.
                pub fn try_recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    Ok(self.0.try_recv(buf, RecvMode::Take)?.len)
                }

                /// Waits for a datagram, and says who sent it.
                pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0.recv(buf, RecvMode::Take, with_sender).await
                }

                /// Polls for a datagram, and says who sent it.
                pub fn poll_recv_from(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut ReadBuf<'_>,
                ) -> Poll<io::Result<$address>> {
                    self.0
                        .poll_recv(cx, buf, RecvMode::Take)?
                        .map(|received| Ok(with_sender(received)?.1))
                }

                /// Takes a datagram and says who sent it, or fails with `WouldBlock`.
                pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    with_sender(self.0.try_recv(buf, RecvMode::Take)?)
                }

                /// Like [`recv`](Self::recv), but leaves the datagram where it is.
                pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0.recv(buf, RecvMode::Peek, |got| Ok(got.len)).await
                }

                /// Like [`recv_from`](Self::recv_from), but leaves the datagram where it is.
                pub async fn peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0.recv(buf, RecvMode::Peek, with_sender).await
                }
            }
        };
    };
}
pub(super) use datagram;
